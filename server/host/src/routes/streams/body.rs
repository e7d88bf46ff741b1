//! Server-sent events and NDJSON: a stream as the body of an answer.

use std::convert::Infallible;

use axiom_schema::policy::Transport;
use axiom_schema::protocol::ErrorResponse;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{StreamExt, stream};

use super::batch::wrap;
use super::listener::{Listener, Output};

/// The body is asked for more only when the socket has taken what came before, so nothing piles up for a slow reader.
pub(super) fn respond(listener: Listener) -> Response {
    let transport = listener.route.policy.transport;
    let (media_type, greeting, heartbeat) = match transport {
        Transport::Sse => ("text/event-stream", "retry: 1000\n\n", ":\n\n"),
        _ => ("application/x-ndjson", "", "\n"),
    };
    let chunks = stream::unfold(Some(listener), move |listener| async move {
        let mut listener = listener?;
        listener.due().await;
        Some(match listener.next().await {
            Ok(Output::Frames(delivery)) => (delivery.bytes(), Some(listener)),
            Ok(Output::Heartbeat) => (heartbeat.into(), Some(listener)),
            Err(end) => {
                let json = serde_json::to_vec(&ErrorResponse::new(end.into_diagnostic()));
                let mut last = Vec::new();
                wrap(transport, None, &json.expect("an answer has only text keys"), &mut last);
                (last.into(), None)
            }
        })
    });
    let headers = [
        ("content-type", media_type),
        ("cache-control", "no-store"),
        ("x-content-type-options", "nosniff"),
        // Or nginx would hold frames back.
        ("x-accel-buffering", "no"),
        // The connection has the stream's stall timeout now.
        ("connection", "close"),
    ];
    let body = stream::iter([Bytes::from(greeting)]).chain(chunks).map(Ok::<_, Infallible>);
    (headers, Body::from_stream(body)).into_response()
}
