//! A request as a step of a trace.

use std::time::Instant;

use axiom_runtime::telemetry::{Span, Telemetry};
use axum::extract::{Request, State};
use axum::http::HeaderName;
use axum::middleware::Next;
use axum::response::Response;

use crate::routes::route_name;

pub(crate) const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");

tokio::task_local! {
    static REQUEST: Option<Span>;
}

/// The step of the request that this task serves.
pub(crate) fn current() -> Option<Span> {
    REQUEST.try_with(|span| *span).ok().flatten()
}

/// Keeps `work` in this task's trace, whichever task does it.
pub(crate) fn carry<F: Future>(work: F) -> impl Future<Output = F::Output> {
    REQUEST.scope(current(), work)
}

/// The time is that until the head of the answer.
pub(crate) async fn trace_request(State(telemetry): State<Telemetry>, request: Request, next: Next) -> Response {
    let (route, started) = (route_name(request.uri().path()), Instant::now());
    let parent = request.headers().get(TRACEPARENT).and_then(|header| Span::parse(header.to_str().ok()?));
    // Probes would crowd all else out of the ring.
    let span = telemetry.span(parent).filter(|_| !matches!(route, "health" | "readiness"));
    let response = REQUEST.scope(span, next.run(request)).await;
    let outcome = match response.status().as_u16() {
        ..400 => "ok",
        400..500 => "refused",
        _ => "failed",
    };
    telemetry.end(span, "request", route, outcome, started.elapsed().as_secs_f64() * 1000.0);
    response
}
