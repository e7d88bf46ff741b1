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
use crate::connections::Line;

const FIRST_PROBE_PAUSE: Duration = Duration::from_millis(10);

/// A peer that has ended its side of the connection may have gone, or may only have no more to say.
/// Only a write can tell, so from then on heartbeats come early, at pauses that double.
struct Probe {
    line: Arc<Line>,
    pause: Duration,
}

impl Probe {
    async fn due(&mut self) {
        self.line.input_ended().await;
        tokio::time::sleep(self.pause).await;
        self.pause = self.pause.saturating_mul(2);
    }
}

/// The body is asked for more only when the socket has taken what came before, so nothing piles up
/// for a slow reader.
pub(super) fn respond(listener: Listener, line: Arc<Line>) -> Response {
    let transport = listener.route.policy.transport;
    let (media_type, greeting, heartbeat) = match transport {
        Transport::Sse => ("text/event-stream", "retry: 1000\n\n", ":\n\n"),
        _ => ("application/x-ndjson", "", "\n"),
    };
    let probe = Probe { line, pause: FIRST_PROBE_PAUSE };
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
        // Or nginx would hold frames back.
        ("x-accel-buffering", "no"),
        // The connection has the stream's stall timeout now.
        ("connection", "close"),
    ];
    let body = stream::iter([Bytes::from(greeting)]).chain(chunks).map(Ok::<_, Infallible>);
    (headers, Body::from_stream(body)).into_response()
}
