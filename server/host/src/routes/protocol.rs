//! `POST /axiom`.

use axiom_runtime::Value;
use axiom_schema::json;
use axiom_schema::protocol::{self, Request};
use axum::extract::{self, State};
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::answer::{self, HttpError, is_transient};
use super::budget::MAX_BUFFERED_BYTES;
use super::capacity::text;
use super::credentials::Credentials;
use super::{Shared, queries};
use crate::connections::Connection;
use crate::driver::RunOn::CallerIfIdle;

/// What a request may ask of this transport, beside the protocol's own keys.
#[derive(Deserialize)]
struct Options {
    changes: Option<Changes>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Changes {
    States,
    Rows,
}

pub(super) async fn answer(
    State(host): Shared,
    request: extract::Request,
) -> Result<Response, HttpError> {
    let (head, body) = request.into_parts();
    let (bytes, body_permit) = host.capacity.read(&head.headers, body).await?;
    let text = json::well_formed(text(&bytes)?);
    let mut request = match Request::<Value>::parse(&text) {
        Ok(request) => request,
        Err(error) => {
            let is_json = text.is_empty() || json::parse::<IgnoredAny>(&text).is_ok();
            return Ok(answer::json(
                if is_json { StatusCode::OK } else { StatusCode::BAD_REQUEST },
                &error,
            ));
        }
    };
    // A query's answer has only one form, which spares its request a second reading.
    let is_query = matches!(request, Request::Query(_));
    let wants_rows = !is_query && wants_rows(&text)?;
    let credentials = Credentials::read(&head.headers)?;
    let (subject, is_partial, credential) = match &mut request {
        Request::Invoke(it) => (Some(it.action_id.as_str()), false, Some(&mut it.credential)),
        Request::Query(it) => (Some(it.query_id.as_str()), false, Some(&mut it.credential)),
        Request::Snapshot(it) => (None, it.since_revision.is_some(), Some(&mut it.credential)),
        Request::Workflow(call) => (None, false, Some(call.credential_mut())),
        Request::Event(_) => (None, false, None),
    };
    if let Some(credential) = credential {
        *credential = credentials.with(credential.take())?.into_credential();
    }
    drop(bytes);
    let reservation = host.budget.reserve((subject, is_partial, wants_rows)).await;
    let connection = Connection::of(&head.extensions);
    Ok(if let Request::Query(request) = request {
        let mut response = queries::run(&host.capacity, body_permit, request).await?;
        match queries::json_of_page(&mut response, MAX_BUFFERED_BYTES) {
            Some(json) => reservation.send_small(StatusCode::OK, json),
            None => reservation.send(connection, status(&response), response),
        }
    } else if wants_rows {
        let answer = host
            .capacity
            .ask_at(CallerIfIdle, body_permit, |authority, reply| {
                authority.request_rows(request, reply)
            })
            .await?;
        reservation.send(connection, status(&answer.response), answer)
    } else {
        let response = host
            .capacity
            .ask_at(CallerIfIdle, body_permit, |authority, reply| authority.request(request, reply))
            .await?;
        reservation.send(connection, status(&response), response)
    })
}

fn wants_rows(request: &str) -> Result<bool, HttpError> {
    match json::parse_shallow::<Options>(request) {
        Ok(options) => Ok(matches!(options.changes, Some(Changes::Rows))),
        Err(_) => Err(HttpError::malformed("`changes` must be \"states\" or \"rows\".")),
    }
}

pub(super) fn status(response: &protocol::Response<Value>) -> StatusCode {
    let diagnostics = match response {
        protocol::Response::Result(result) => &result.diagnostics[..],
        protocol::Response::Query(result) => &result.diagnostics,
        protocol::Response::Workflow(result) => &result.diagnostics,
        protocol::Response::Error(error) => &error.diagnostics,
        _ => &[],
    };
    if diagnostics.iter().any(is_transient) {
        StatusCode::SERVICE_UNAVAILABLE
    } else {
        StatusCode::OK
    }
}
