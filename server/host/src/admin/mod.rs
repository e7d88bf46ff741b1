//! The operator's port: telemetry, subscriptions, live queries, dead letters and workflows. None of
//! it is on the public one.

mod dead_letters;
mod live_queries;
mod prometheus;
mod workflows;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{Digest, SHA256, digest};
use axiom_providers::SetupError;
use axiom_runtime::authority::SubscriptionRecord;
use axiom_runtime::telemetry::Snapshot;
use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use crate::connections::Connections;
use crate::driver::Driver;
use crate::routes::{json, names_loopback};
use crate::{HttpSettings, spans};

const MIN_TOKEN_BYTES: usize = 16;
const MAX_CONNECTIONS: usize = 64;

type AdminError = (StatusCode, &'static str);
const NOT_SERVING: AdminError =
    (StatusCode::SERVICE_UNAVAILABLE, "The server is starting or stopping.\n");
const UNAVAILABLE: AdminError =
    (StatusCode::SERVICE_UNAVAILABLE, "The server is stopping, or its store has failed.\n");

/// A bound admin port.
pub struct Admin {
    listener: TcpListener,
    address: SocketAddr,
    token: Option<Digest>,
}

impl Admin {
    pub const TOKEN_VARIABLE: &str = "AXIOM_ADMIN_TOKEN";

    /// Without a token, the address must be loopback.
    pub fn bind(address: SocketAddr, token: Option<&str>) -> Result<Self, SetupError> {
        let (token, variable) = (token.map(str::trim), Self::TOKEN_VARIABLE);
        if token.map_or(!address.ip().is_loopback(), |token| token.len() < MIN_TOKEN_BYTES) {
            return Err(SetupError(format!(
                "set {variable} to a secret of at least {MIN_TOKEN_BYTES} characters, or leave it \
                 unset and give --admin a loopback address"
            )));
        }
        let bound = TcpListener::bind(address).and_then(|listener| {
            listener.set_nonblocking(true)?;
            let token = token.map(|token| digest(&SHA256, token.as_bytes()));
            Ok(Self { address: listener.local_addr()?, listener, token })
        });
        bound.map_err(|error| {
            SetupError(format!(
                "cannot listen on {address}: {error}; choose another address with --admin"
            ))
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub(crate) fn accept(self, driver: Arc<Driver>) -> Result<Connections, SetupError> {
        let router = Router::new()
            .route("/metrics", get(metrics))
            .route("/telemetry", get(telemetry))
            .route("/subscriptions", get(subscriptions))
            .route("/subscriptions/{id}/activate", post(activate))
            .route("/live-queries", get(live_queries::summary))
            .merge(dead_letters::routes())
            .merge(workflows::routes())
            .layer(from_fn_with_state(self.token, admit))
            .with_state(driver);
        let listener = tokio::net::TcpListener::from_std(self.listener);
        let listener = listener
            .map_err(|error| SetupError(format!("cannot listen on {}: {error}", self.address)))?;
        Ok(Connections::accept(
            listener,
            spans::with_spans(router, Vec::new()),
            &HttpSettings { max_connections: MAX_CONNECTIONS, ..Default::default() },
        ))
    }
}

async fn admit(
    State(token): State<Option<Digest>>,
    request: Request,
    next: Next,
) -> Result<Response, AdminError> {
    let headers = request.headers();
    if let Some(token) = token {
        let given =
            headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
        // Comparing digests takes the same time whatever the length of the token.
        let given = digest(&SHA256, given.unwrap_or_default());
        if verify_slices_are_equal(given.as_ref(), token.as_ref()).is_err() {
            return Err((
                StatusCode::UNAUTHORIZED,
                "Send the admin token as `Authorization: Bearer TOKEN`.\n",
            ));
        }
    // Any page that the operator visits can send a request to loopback.
    } else if headers.contains_key(ORIGIN) || !headers.get(HOST).is_none_or(names_loopback) {
        return Err((
            StatusCode::FORBIDDEN,
            "Without a token, this port answers as localhost, and to no web page.\n",
        ));
    }
    Ok(next.run(request).await)
}

fn snapshot(driver: &Driver) -> Result<Snapshot, AdminError> {
    let off = (
        StatusCode::NOT_FOUND,
        "Telemetry is off. Add `\"serverTelemetry\": {}` to the policies.\n",
    );
    driver.telemetry.snapshot().ok_or(off)
}

async fn metrics(State(driver): State<Arc<Driver>>) -> Result<impl IntoResponse, AdminError> {
    Ok(([(CONTENT_TYPE, prometheus::MEDIA_TYPE)], prometheus::page(&snapshot(&driver)?)))
}

async fn telemetry(State(driver): State<Arc<Driver>>) -> Result<Response, AdminError> {
    Ok(json(StatusCode::OK, &snapshot(&driver)?))
}

async fn subscriptions(State(driver): State<Arc<Driver>>) -> Result<Response, AdminError> {
    let records = driver
        .ask(|authority, reply| reply(authority.subscription_log()))
        .await
        .ok_or(NOT_SERVING)?;
    Ok(json(StatusCode::OK, &records.into_iter().map(without_payloads).collect::<Vec<_>>()))
}

async fn activate(
    State(driver): State<Arc<Driver>>,
    Path(id): Path<String>,
) -> Result<Response, AdminError> {
    let asked = driver.ask(move |authority, reply| {
        reply((authority.activate(&id), authority.subscription_status(&id)))
    });
    match asked.await {
        Some((true, Some(record))) => Ok(json(StatusCode::OK, &without_payloads(record))),
        Some((_, None)) => Err((
            StatusCode::NOT_FOUND,
            "There is no such subscription. GET /subscriptions lists them.\n",
        )),
        _ => Err(NOT_SERVING),
    }
}

/// Withholds the message of a failed delivery, which can quote its payload. The message of a failed
/// connection is kept, since the log has it too.
fn without_payloads(mut record: SubscriptionRecord) -> SubscriptionRecord {
    let of_connections = ["SUBSCRIPTION_START_FAILED", "SUBSCRIPTION_CONNECTION_LOST"];
    if let Some(error) =
        record.last_failure.as_mut().filter(|last| !of_connections.contains(&last.code))
    {
        error.message = "(withheld)".into();
    }
    record
}
