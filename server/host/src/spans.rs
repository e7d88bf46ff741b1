//! A `tracing` span for each request, at the debug level. Nothing that a caller chose is in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::Method;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use tracing::level_filters::LevelFilter;
use tracing::{Instrument, debug_span};

use crate::paths::OTHER;

/// A request may have any word as its method, so only these are named.
const METHODS: [Method; 7] = [
    Method::GET,
    Method::HEAD,
    Method::POST,
    Method::PUT,
    Method::PATCH,
    Method::DELETE,
    Method::OPTIONS,
];

/// Numbers the requests of both ports, so that the lines of concurrent ones can be told apart.
static NEXT_ID: AtomicU64 = AtomicU64::new(1);

/// Runs each request of `router` in a span. `literal_paths` are the routes that it serves without a
/// pattern, and whose paths may be logged.
pub(crate) fn with_spans(router: Router, literal_paths: Vec<String>) -> Router {
    // A layer allocates for each request, so there is none unless a span can be logged.
    if LevelFilter::current() < LevelFilter::DEBUG {
        return router;
    }
    router.layer(from_fn_with_state(literal_paths.into(), run_in_span))
}

async fn run_in_span(
    State(literal_paths): State<Arc<[String]>>,
    request: Request,
    next: Next,
) -> Response {
    let method = request.method();
    let path = request.uri().path();
    let route = match request.extensions().get::<MatchedPath>() {
        Some(pattern) => pattern.as_str(),
        None if literal_paths.iter().any(|literal| literal == path) => path,
        None => OTHER,
    };
    let span = debug_span!(
        "request",
        method = if METHODS.contains(method) { method.as_str() } else { OTHER },
        route,
        id = NEXT_ID.fetch_add(1, Ordering::Relaxed),
    );
    next.run(request).instrument(span).await
}
