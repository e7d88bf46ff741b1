//! Server-sent events and NDJSON: a stream as the body of an answer.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axiom_schema::protocol::ErrorResponse;
use axiom_schema::transport::Transport;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{StreamExt, stream};

use super::batch::wrap;
use super::listener::{Listener, Output};
use crate::connections::Connection;

const FIRST_PROBE_PAUSE: Duration = Duration::from_millis(10);

/// A peer that has ended its side of the connection may have gone, or may only have no more to say.
/// Only a write can tell, so from then on heartbeats come early, at pauses that double.
struct Probe {
    connection: Arc<Connection>,
    pause: Duration,
}

impl Probe {
    async fn due(&mut self) {
        self.connection.input_ended().await;
        tokio::time::sleep(self.pause).await;
        self.pause = self.pause.saturating_mul(2);
    }
}

/// The body is asked for more only when the socket has taken what came before, so nothing piles up
/// for a slow reader.
pub(super) fn respond(listener: Listener, connection: Arc<Connection>) -> Response {
    let transport = listener.route.policy.transport;
    let (media_type, greeting, heartbeat) = match transport {
        Transport::Sse => ("text/event-stream", "retry: 1000\n\n", ":\n\n"),
        _ => ("application/x-ndjson", "", "\n"),
    };
    let probe = Probe { connection, pause: FIRST_PROBE_PAUSE };
    let chunks = stream::unfold(Some((listener, probe)), move |open| async move {
        let (mut listener, mut probe) = open?;
        tokio::select! {
            biased;
            () = listener.due() => {}
            () = probe.due() => {}
        }
        Some(match listener.next().await {
            Ok(Output::Frames(delivery)) => (delivery.bytes(), Some((listener, probe))),
            Ok(Output::Heartbeat) => (heartbeat.into(), Some((listener, probe))),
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
        // Without this, nginx would hold frames back.
        ("x-accel-buffering", "no"),
        // The connection has taken on the stream's stall timeout, so it is not used again.
        ("connection", "close"),
    ];
    let body = stream::iter([Bytes::from(greeting)]).chain(chunks).map(Ok::<_, Infallible>);
    (headers, Body::from_stream(body)).into_response()
}
