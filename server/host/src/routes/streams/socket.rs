//! A stream over a WebSocket, which also takes invocations: one at a time.

use aws_lc_rs::{constant_time, digest};
use axiom_runtime::Value;
use axiom_schema::protocol::{self, ErrorResponse, InvokeRequest, InvokeResult, Request};
use axiom_schema::{Diagnostic, json};
use axum::http::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL,
    SEC_WEBSOCKET_VERSION, UPGRADE,
};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures::{SinkExt, StreamExt};
use tokio::time::{Instant, timeout_at};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::HttpError;
use super::listener::{End, Listener, Output};
use crate::connections::{Connection, TimedSocket};

const SUBPROTOCOL: &str = "axiom.json";
const PROOF: &str = "axiom.csrf.";
const INDETERMINATE: &str = "outbound_indeterminate";
const READ_BUFFER_BYTES: usize = 8 << 10;

pub(super) struct Handshake {
    accept_key: String,
    names_subprotocol: bool,
}

impl Handshake {
    /// A browser sends its cookie whichever page asks, so the page must prove that it was told the
    /// cookie's digest.
    pub(super) fn read(headers: &HeaderMap, cookie: Option<&str>) -> Result<Self, HttpError> {
        let words = |name: HeaderName| {
            headers
                .get_all(name)
                .into_iter()
                .flat_map(|line| line.to_str().unwrap_or_default().split(','))
                .map(str::trim)
        };
        let has = |name, word: &str| words(name).any(|given| given.eq_ignore_ascii_case(word));
        let is_upgrade = has(CONNECTION, "upgrade")
            && has(UPGRADE, "websocket")
            && has(SEC_WEBSOCKET_VERSION, "13");
        let key = headers.get(SEC_WEBSOCKET_KEY).filter(|_| is_upgrade);
        let key =
            key.ok_or_else(|| HttpError::malformed("This path takes a WebSocket, of version 13."))?;
        let is_proven = |cookie: &str| {
            let expected =
                BASE64_URL_SAFE_NO_PAD.encode(digest::digest(&digest::SHA256, cookie.as_bytes()));
            let mut proofs =
                words(SEC_WEBSOCKET_PROTOCOL).filter_map(|word| word.strip_prefix(PROOF));
            proofs.any(|proof| {
                constant_time::verify_slices_are_equal(proof.as_bytes(), expected.as_bytes())
                    .is_ok()
            })
        };
        if !cookie.is_none_or(is_proven) {
            let message = format!(
                "With the cookie, offer the subprotocol `{PROOF}` and its SHA-256 in base64url."
            );
            return Err(HttpError::new(StatusCode::FORBIDDEN, "CSRF_PROOF_MISSING", message));
        }
        let names_subprotocol = words(SEC_WEBSOCKET_PROTOCOL).any(|word| word == SUBPROTOCOL);
        Ok(Self { accept_key: derive_accept_key(key.as_bytes()), names_subprotocol })
    }

    pub(super) fn accept(self, listener: Listener, connection: &Connection) -> Response {
        connection.take_over(move |socket| Box::pin(converse(socket, listener)));
        let headers = [
            (CONNECTION, "upgrade"),
            (UPGRADE, "websocket"),
            (SEC_WEBSOCKET_ACCEPT, &self.accept_key),
        ];
        let subprotocol = self.names_subprotocol.then_some([(SEC_WEBSOCKET_PROTOCOL, SUBPROTOCOL)]);
        (StatusCode::SWITCHING_PROTOCOLS, subprotocol, headers).into_response()
    }
}

/// How a conversation ends: with a close frame of ours, unless the peer has gone or sent its own.
struct Close(Option<CloseFrame>);

impl Close {
    fn with(code: CloseCode, reason: &str) -> Self {
        Self(Some(CloseFrame { code, reason: reason.into() }))
    }

    fn too_large() -> Self {
        Self::with(CloseCode::Size, "FRAME_TOO_LARGE")
    }
}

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

impl From<Error> for Close {
    fn from(error: Error) -> Self {
        match error {
            Error::Capacity(_) => Self::too_large(),
            Error::Utf8(_) => Self::with(CloseCode::Invalid, "MALFORMED_REQUEST"),
            Error::Protocol(_) => Self::with(CloseCode::Protocol, "MALFORMED_REQUEST"),
            _ => Self(None),
        }
    }
}

type Socket<'a> = WebSocketStream<&'a mut TimedSocket>;

async fn converse(socket: &mut TimedSocket, listener: Listener) {
    let limit = Some(listener.route.policy.max_frame_bytes() as usize);
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_message_size(limit)
        .max_frame_size(limit);
    let mut socket = WebSocketStream::from_raw_socket(socket, Role::Server, Some(config)).await;
    let Err(Close(frame)) = exchange(&mut socket, listener).await;
    _ = if frame.is_some() { socket.close(frame).await } else { socket.flush().await };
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
                match message? {
                    Message::Text(text) => socket.send(answer(&listener, &text).await?).await?,
                    Message::Binary(_) => {
                        return Err(Close::with(CloseCode::Unsupported, "MALFORMED_REQUEST"));
                    }
                    Message::Close(_) => return Err(Close(None)),
                    _ => {}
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

/// Waits for a message until `deadline`. One that has arrived counts, however late it is read.
async fn receive(socket: &mut Socket<'_>, deadline: Option<Instant>) -> Result<Message, Close> {
    let message = match deadline {
        Some(deadline) => timeout_at(deadline, socket.next()).await,
        None => Ok(socket.next().await),
    };
    Ok(message
        .map_err(|_| Close::with(CloseCode::Policy, "STREAM_STALLED"))?
        .ok_or(Close(None))??)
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
