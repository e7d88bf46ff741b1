//! What every WebSocket route needs: the handshake, reading a message, and closing.

use aws_lc_rs::{constant_time, digest};
use axum::http::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL,
    SEC_WEBSOCKET_VERSION, UPGRADE,
};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures::future::BoxFuture;
use futures::{SinkExt, StreamExt};
use tokio::time::{Instant, timeout_at};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message, Utf8Bytes};

use super::answer::HttpError;
use crate::connections::{Connection, TimedSocket};

const SUBPROTOCOL: &str = "axiom.json";
const STALLED: &str = "STREAM_STALLED";
const PROOF: &str = "axiom.csrf.";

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

    /// `converse` gets the socket once the answer has been sent.
    pub(super) fn accept(
        self,
        connection: &Connection,
        converse: impl FnOnce(&mut TimedSocket) -> BoxFuture<'_, ()> + Send + 'static,
    ) -> Response {
        connection.take_over(converse);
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
pub(super) struct Close(Option<CloseFrame>);

impl Close {
    pub(super) fn with(code: CloseCode, reason: &str) -> Self {
        Self(Some(CloseFrame { code, reason: reason.into() }))
    }

    pub(super) fn too_large() -> Self {
        Self::with(CloseCode::Size, "FRAME_TOO_LARGE")
    }

    pub(super) fn stalled() -> Self {
        Self::with(CloseCode::Policy, STALLED)
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.0.as_ref().is_some_and(|frame| frame.reason == STALLED)
    }

    pub(super) async fn send(self, socket: &mut Socket<'_>) {
        _ = if self.0.is_some() { socket.close(self.0).await } else { socket.flush().await };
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

pub(super) type Socket<'a> = WebSocketStream<&'a mut TimedSocket>;

/// An idle socket keeps a buffer of `read_bytes`.
pub(super) async fn open(
    socket: &mut TimedSocket,
    read_bytes: usize,
    max_frame_bytes: usize,
) -> Socket<'_> {
    let config = WebSocketConfig::default()
        .read_buffer_size(read_bytes)
        .max_message_size(Some(max_frame_bytes))
        .max_frame_size(Some(max_frame_bytes));
    WebSocketStream::from_raw_socket(socket, Role::Server, Some(config)).await
}

/// Waits for a message until `deadline`, and gives its text. A ping or a pong has none. A message
/// that has arrived counts, however late it is read.
pub(super) async fn receive(
    socket: &mut Socket<'_>,
    deadline: Option<Instant>,
) -> Result<Option<Utf8Bytes>, Close> {
    let message = match deadline {
        Some(deadline) => timeout_at(deadline, socket.next()).await,
        None => Ok(socket.next().await),
    };
    match message.map_err(|_| Close::stalled())?.ok_or(Close(None))?? {
        Message::Text(text) => Ok(Some(text)),
        Message::Binary(_) => Err(Close::with(CloseCode::Unsupported, "MALFORMED_REQUEST")),
        Message::Close(_) => Err(Close(None)),
        _ => Ok(None),
    }
}
