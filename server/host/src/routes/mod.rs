//! The public port.

mod answer;
mod blobs;
mod browser;
mod budget;
mod capacity;
mod credentials;
mod head;
mod live;
mod multipart;
mod protocol;
mod queries;
mod ranges;
mod streams;
mod unread;
mod webhooks;
mod websocket;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::{Html, IntoResponse};
use axum::routing::{get, post};
use bytes::Bytes;

pub(crate) use answer::json;
pub(crate) use browser::{names_loopback, origins};
pub(crate) use multipart::Forms;
pub(crate) use streams::Streams;
pub(crate) use webhooks::Webhooks;

use crate::driver::Driver;
use crate::paths::{BLOBS, LIVE};
use crate::{HttpSettings, logs};

const READINESS_TIMEOUT: Duration = Duration::from_secs(5);

struct Host {
    capacity: capacity::Capacity,
    budget: Arc<budget::AnswerBudget>,
    live: live::Channels,
    webhooks: Webhooks,
    origins: Vec<HeaderValue>,
    is_loopback_only: bool,
}

type Shared = State<Arc<Host>>;

pub(crate) fn router(
    driver: Arc<Driver>,
    settings: &HttpSettings,
    webhooks: Webhooks,
    forms: &Forms,
    streams: Streams,
    origins: Vec<HeaderValue>,
    max_waiting: usize,
) -> Router {
    let telemetry = driver.telemetry.clone();
    let capacity = capacity::Capacity::new(driver, settings, max_waiting);
    let host = Arc::new(Host {
        capacity,
        budget: Arc::default(),
        live: live::Channels::new(settings),
        webhooks,
        origins,
        is_loopback_only: settings.is_loopback_only,
    });
    let mut router = Router::new()
        .route("/axiom", post(protocol::answer))
        .route(LIVE, get(live::connect))
        .route(&format!("{BLOBS}{{*object}}"), post(blobs::upload).get(blobs::download));
    router = forms.add_routes(router);
    if let Some(page) = settings.page.clone().map(Bytes::from) {
        let page = get(move || std::future::ready(Html(page.clone())));
        router = router.route("/", page.clone()).route("/index.html", page);
    }
    router = router
        .route_layer(from_fn_with_state(Arc::clone(&host), browser::require_allowed_origin))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .method_not_allowed_fallback(async || answer::not_found())
        // A webhook's path is the deployment's text, which must not be read as a pattern.
        .fallback(webhooks::receive);
    if !host.origins.is_empty() {
        router = router.layer(browser::cors(&host.origins));
    }
    router = streams.add_to(router, &host, &telemetry);
    router.layer(from_fn(unread::announce_close)).layer(from_fn(logs::log_request)).with_state(host)
}

async fn readiness(State(host): Shared) -> impl IntoResponse {
    let probe = host.capacity.ask((), |authority, reply| authority.probe(reply));
    match tokio::time::timeout(READINESS_TIMEOUT, probe).await {
        Ok(Ok(Ok(()))) => (StatusCode::OK, "ready\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    }
}
