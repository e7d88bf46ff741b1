//! A stream over a WebSocket, which also takes invocations: one at a time.

use axiom_runtime::Value;
use axiom_schema::protocol::{self, ErrorResponse, InvokeRequest, InvokeResult, Request};
use axiom_schema::{Diagnostic, json};
use axum::http::StatusCode;
use futures::SinkExt;
use tokio::time::Instant;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use super::HttpError;
use super::listener::{End, Listener, Output};
use crate::connections::TimedSocket;
use crate::routes::websocket::{self, Close, Socket, receive};

const INDETERMINATE: &str = "outbound_indeterminate";
const READ_BUFFER_BYTES: usize = 8 << 10;

impl From<End> for Close {
    fn from(end: End) -> Self {
        let code = match &end {
            End::Spent => CloseCode::Normal,
            End::Draining => CloseCode::Away,
            End::Refused(HttpError(StatusCode::FORBIDDEN, _)) => CloseCode::Policy,
            End::Refused(_) => CloseCode::Again,
        };
        Self::with(code, &end.into_diagnostic().code)
    }
}

pub(super) async fn converse(socket: &mut TimedSocket, listener: Listener) {
    let max_frame_bytes = listener.route.policy.max_frame_bytes() as usize;
    let mut socket = websocket::open(socket, READ_BUFFER_BYTES, max_frame_bytes).await;
    let Err(close) = exchange(&mut socket, listener).await;
    close.send(&mut socket).await;
}

async fn exchange(
    socket: &mut Socket<'_>,
    mut listener: Listener,
) -> Result<std::convert::Infallible, Close> {
    let mut pong_due = None;
    loop {
        tokio::select! {
            message = receive(socket, pong_due) => {
                pong_due = None;
                if let Some(text) = message? {
                    socket.send(answer(&listener, &text).await?).await?;
                }
            }
            () = listener.due() => match listener.next().await? {
                Output::Frames(delivery) => {
                    for frame in delivery.frames() {
                        let text = frame.try_into().expect("a frame is UTF-8");
                        socket.feed(Message::Text(text)).await?;
                    }
                    socket.flush().await?;
                }
                Output::Heartbeat => {
                    socket.send(Message::Ping(Default::default())).await?;
                    pong_due.get_or_insert(Instant::now() + listener.route.stall_timeout());
                }
            },
        }
    }
}

async fn answer(listener: &Listener, text: &str) -> Result<Message, Close> {
    listener.authorize().await?;
    let response = match Request::<Value>::parse(&json::well_formed(text)) {
        Ok(Request::Invoke(request)) => invoke(listener, request).await?,
        Ok(_) => {
            protocol::Response::Error(ErrorResponse::malformed("A stream takes only invocations."))
        }
        Err(error) => protocol::Response::Error(error),
    };
    listener.authorize_output().await?;
    let text = serde_json::to_string(&response).expect("an answer has only text keys");
    if text.len() as u64 > listener.route.policy.max_frame_bytes() {
        Err(Close::too_large())
    } else {
        Ok(text.into())
    }
}

/// Runs an invocation. Its answer has no `changes`, since those come as frames.
async fn invoke(
    listener: &Listener,
    mut request: InvokeRequest<Value>,
) -> Result<protocol::Response<Value>, Close> {
    let route = &listener.route;
    if let Err(why) = admit(listener, &mut request) {
        let mut result = InvokeResult::new(false, vec![why], Vec::new(), listener.revision());
        result.request_id = request.request_id;
        return Ok(protocol::Response::Result(result));
    }
    let answer = route
        .host
        .capacity
        .ask((), |authority, reply| authority.request_rows(Request::Invoke(request), reply));
    let mut response = answer.await.map_err(End::Refused)?.response;
    if let protocol::Response::Result(result) = &mut response {
        result.changes.0.clear();
        if result.diagnostics.iter().any(is_indeterminate) {
            return Err(Close::with(CloseCode::Error, INDETERMINATE));
        }
    }
    Ok(response)
}

/// Refuses an action that the stream does not list. Then gives the request the credential that
/// the connection was opened with, if any. A request that brings a different one is refused.
fn admit(listener: &Listener, request: &mut InvokeRequest<Value>) -> Result<(), Diagnostic> {
    if listener.route.policy.action_ids.iter().all(|id| id.as_str() != request.action_id) {
        return Err(Diagnostic::error(
            "UNKNOWN_SERVER_ACTION",
            "This stream does not take that action.",
        ));
    }
    let credentials = listener
        .credentials
        .clone()
        .with(request.credential.take())
        .map_err(|HttpError(_, why)| why)?;
    request.credential = credentials.into_credential();
    Ok(())
}

fn is_indeterminate(diagnostic: &Diagnostic) -> bool {
    let cause = diagnostic.details.as_ref().and_then(|details| details.get("code"));
    diagnostic.code == INDETERMINATE || cause.is_some_and(|code| code == INDETERMINATE)
}
