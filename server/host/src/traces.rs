//! Records each request as a step of a W3C trace, in the application's own telemetry.

use std::sync::Arc;
use std::time::Instant;

use axiom_runtime::telemetry::{Span, Telemetry};
use axiom_schema::transport::Policies;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::HeaderName;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;

use crate::paths::route_name;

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

struct Tracer {
    telemetry: Telemetry,
    /// The paths of the forms and the streams. No other path may become a label.
    paths: Vec<String>,
}

pub(crate) fn traced(router: Router, telemetry: &Telemetry, policies: &Policies) -> Router {
    if !telemetry.is_on() {
        return router;
    }
    let forms = policies.multipart.iter().map(|form| form.path.clone());
    let paths =
        forms.chain(policies.stream_policy.iter().map(|stream| stream.path.clone())).collect();
    router.layer(from_fn_with_state(
        Arc::new(Tracer { telemetry: telemetry.clone(), paths }),
        trace_request,
    ))
}

/// Records the time until the head of the answer, which leaves out a body that is streamed.
async fn trace_request(
    State(tracer): State<Arc<Tracer>>,
    request: Request,
    next: Next,
) -> Response {
    let Tracer { telemetry, paths } = &*tracer;
    let (path, started) = (request.uri().path(), Instant::now());
    let route =
        paths.iter().find(|declared| *declared == path).map_or(route_name(path), String::as_str);
    let parent =
        request.headers().get(TRACEPARENT).and_then(|header| Span::parse(header.to_str().ok()?));
    // Only the newest events are kept, and probes would crowd out all the others.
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
