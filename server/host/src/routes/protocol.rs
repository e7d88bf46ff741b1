//! `POST /axiom`.

use axiom_runtime::Value;
use axiom_schema::json;
use axiom_schema::protocol::{self, Request};
use axum::extract::{self, State};
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Shared;
use super::answer::{self, HttpError, is_transient};
use super::capacity::text;
use super::credentials::Credentials;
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
    let options = json::parse_shallow::<Options>(&text);
    let options =
        options.map_err(|_| HttpError::malformed("`changes` must be \"states\" or \"rows\"."))?;
    let (credentials, wants_rows) =
        (Credentials::read(&head.headers)?, matches!(options.changes, Some(Changes::Rows)));
    let (action_id, is_partial) = match &mut request {
        Request::Invoke(invocation) => {
            invocation.credential =
                credentials.with(invocation.credential.take())?.into_credential();
            (Some(invocation.action_id.as_str()), false)
        }
        Request::Snapshot(snapshot) => {
            snapshot.credential = credentials.with(snapshot.credential.take())?.into_credential();
            (None, snapshot.since_revision.is_some())
        }
        _ => (None, false),
    };
    drop(bytes);
    let reservation = host.budget.reserve((action_id, is_partial, wants_rows)).await;
    let connection = Connection::of(&head.extensions);
    Ok(if wants_rows {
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

pub(super) fn status(response: &protocol::Response<Value>) -> StatusCode {
    let diagnostics = match response {
        protocol::Response::Result(result) => &result.diagnostics[..],
        protocol::Response::Error(error) => &error.diagnostics,
        _ => &[],
    };
    if diagnostics.iter().any(is_transient) {
        StatusCode::SERVICE_UNAVAILABLE
    } else {
        StatusCode::OK
    }
}
