//! `POST /axiom`.

use axiom_runtime::Value;
use axiom_schema::json;
use axiom_schema::protocol::{self, Request};
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Shared;
use super::answer::{self, Refusal, is_passing};
use super::gate::text;
use crate::driver::Place::HereIfIdle;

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

pub(super) async fn answer(State(host): Shared, body: Body) -> Result<Response, Refusal> {
    let (bytes, room) = host.gate.read(body).await?;
    let text = json::well_formed(text(&bytes)?);
    let request = match Request::<Value>::parse(&text) {
        Ok(request) => request,
        Err(error) => {
            let is_json = text.is_empty() || json::parse::<IgnoredAny>(&text).is_ok();
            return Ok(answer::json(if is_json { StatusCode::OK } else { StatusCode::BAD_REQUEST }, &error));
        }
    };
    let options = json::parse_shallow::<Options>(&text);
    let options = options.map_err(|_| Refusal::malformed("`changes` must be \"states\" or \"rows\"."))?;
    drop(bytes);
    Ok(if let Some(Changes::Rows) = options.changes {
        let answer =
            host.gate.ask_at(HereIfIdle, room, |authority, reply| authority.request_rows(request, reply)).await?;
        host.gate.send(status(&answer.response), answer).await
    } else {
        let response = host.gate.ask_at(HereIfIdle, room, |authority, reply| authority.request(request, reply)).await?;
        host.gate.send(status(&response), response).await
    })
}

pub(super) fn status(response: &protocol::Response<Value>) -> StatusCode {
    let diagnostics = match response {
        protocol::Response::Result(result) => &result.diagnostics[..],
        protocol::Response::Error(error) => &error.diagnostics,
        _ => &[],
    };
    if diagnostics.iter().any(is_passing) { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK }
}
