//! The one way for an event to come in over HTTP: signed, and applied once.

use std::collections::HashMap;

use aws_lc_rs::{digest, hmac};
use axiom_providers::SetupError;
use axiom_runtime::Value;
use axiom_runtime::authority::{DeliveryStatus, EventKey, EventOutcome, public_response};
use axiom_schema::graph::Type;
use axiom_schema::ir::ServerIr;
use axiom_schema::protocol::{self, EventResult};
use axiom_schema::{Diagnostic, IntegerCheck, json};
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, Uri};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::Shared;
use super::answer::{self, HttpError};
use super::capacity::text;
use crate::{DeliveryId, Webhook, paths};

/// The webhooks of a deployment, by path.
pub(crate) struct Webhooks(HashMap<String, (Webhook, IntegerCheck)>);

impl Webhooks {
    pub(crate) fn new(webhooks: &[Webhook], ir: &ServerIr) -> Result<Self, SetupError> {
        let mut by_path = HashMap::new();
        for webhook in webhooks {
            let invalid = |why: &str| SetupError(format!("the webhook {:?} {why}", webhook.path));
            let payload_type = webhook.check(ir).map_err(|why| invalid(&why))?;
            if by_path.contains_key(&webhook.path) {
                return Err(invalid("is declared twice"));
            }
            let integers = IntegerCheck::new(ir, payload_type);
            by_path.insert(webhook.path.clone(), (webhook.clone(), integers));
        }
        Ok(Self(by_path))
    }
}

impl Webhook {
    /// Gives the type of its event's payload. An error completes the sentence "The webhook …".
    fn check<'a>(&self, ir: &'a ServerIr) -> Result<&'a Type, String> {
        if !paths::is_plain(&self.path) {
            return Err(
                "needs a path like \"/hooks/payments\", in ASCII and without a query".into()
            );
        }
        if paths::is_reserved(&self.path) {
            return Err("has a path that the server uses itself".into());
        }
        let Some(event) = ir.events.iter().find(|event| event.id == self.event_id) else {
            return Err(format!("raises `{}`, which is no event of the graph", self.event_id));
        };
        if self.secret.is_empty() {
            return Err("has an empty secret".into());
        }
        let id_header = match &self.delivery_id {
            DeliveryId::Header(name) | DeliveryId::SignedHeader(name) => Some(name),
            DeliveryId::Field(_) => None,
        };
        for name in id_header.into_iter().chain([&self.signature_header]) {
            if HeaderName::try_from(name.as_str()).is_err() {
                return Err(format!("names the header {name:?}, which no request can have"));
            }
        }
        Ok(&event.payload_type)
    }

    fn is_signed(&self, headers: &HeaderMap, body: &[u8]) -> bool {
        let Some(given) = headers.get(&self.signature_header).map(|value| value.as_bytes()) else {
            return false;
        };
        let given = given.strip_prefix(b"sha256=").unwrap_or(given);
        let Some(tag) = hex::decode(given).ok().or_else(|| BASE64_STANDARD.decode(given).ok())
        else {
            return false;
        };
        let key = hmac::Key::new(hmac::HMAC_SHA256, &self.secret);
        // `verify` compares in constant time.
        match &self.delivery_id {
            DeliveryId::SignedHeader(name) => (headers.get(name)).is_some_and(|id| {
                hmac::verify(&key, &[id.as_bytes(), b".", body].concat(), &tag).is_ok()
            }),
            _ => hmac::verify(&key, body, &tag).is_ok(),
        }
    }

    /// The payload and the key of its id, or why it has none. The cause quotes nothing.
    fn read(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        integers: &IntegerCheck,
    ) -> Result<(Value, EventKey), String> {
        let text = json::well_formed(text(body).map_err(|_| "it is not UTF-8")?);
        let payload: Value = json::parse(&text).map_err(|error| error.to_string())?;
        integers.check(&text)?;
        let key = self.key_of(self.delivery_id(headers, &text, &payload)?);
        Ok((payload, key))
    }

    /// The key under which a delivery is remembered. It is a digest, so that an id of any length
    /// and any bytes can be stored.
    fn key_of(&self, id: &[u8]) -> EventKey {
        EventKey {
            channel: self.path.clone(),
            key: hex::encode(digest::digest(&digest::SHA256, id)),
        }
    }

    fn id_header<'a>(&self, headers: &'a HeaderMap) -> Option<&'a [u8]> {
        let (DeliveryId::Header(name) | DeliveryId::SignedHeader(name)) = &self.delivery_id else {
            return None;
        };
        headers.get(name).map(|id| id.as_bytes()).filter(|id| !id.is_empty())
    }

    fn delivery_id<'a>(
        &self,
        headers: &'a HeaderMap,
        text: &'a str,
        payload: &'a Value,
    ) -> Result<&'a [u8], String> {
        let (id, kind, name) = match &self.delivery_id {
            DeliveryId::Header(name) | DeliveryId::SignedHeader(name) => {
                (self.id_header(headers), "header", name)
            }
            DeliveryId::Field(name) => {
                let id = match payload.get(name) {
                    Some(Value::Number(_)) => {
                        let digits = json::member(text, name);
                        if digits.is_some_and(json::is_rounded_integer) {
                            return Err(format!("at `body/{name}`, {}", json::ROUNDED_INTEGER));
                        }
                        digits
                    }
                    id => id.and_then(Value::as_text),
                };
                (id.map(str::as_bytes), "field", name)
            }
        };
        id.filter(|id| !id.is_empty())
            .ok_or_else(|| format!("the {kind} `{name}` must hold the delivery's id"))
    }
}

pub(super) async fn receive(
    State(host): Shared,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, HttpError> {
    let Some((webhook, integers)) =
        host.webhooks.0.get(uri.path()).filter(|_| method == Method::POST)
    else {
        return Ok(answer::not_found());
    };
    let event_id = webhook.event_id.as_str();
    let (bytes, body_permit) = host.capacity.read(&headers, body).await?;
    if !webhook.is_signed(&headers, &bytes) {
        tracing::warn!(eventId = event_id, "a webhook's signature is missing or wrong");
        let message = "The signature is missing or wrong.";
        return Err(HttpError::new(
            StatusCode::UNAUTHORIZED,
            "WEBHOOK_VERIFICATION_FAILED",
            message,
        ));
    }
    let EventOutcome { mut result, status, .. } = match webhook.read(&headers, &bytes, integers) {
        Ok((payload, key)) => {
            host.capacity
                .ask(body_permit, move |authority, reply| {
                    authority.event(event_id, payload, Some(key), reply)
                })
                .await?
        }
        Err(why) => {
            tracing::warn!(eventId = event_id, cause = why, "a webhook's body cannot be read");
            let key = webhook.key_of(webhook.id_header(&headers).unwrap_or(&bytes));
            let text = String::from_utf8_lossy(&bytes).into_owned();
            let message = format!("The delivery cannot be read: {why}.");
            let kept = host.capacity.ask(body_permit, move |authority, reply| {
                authority.unreadable_event(event_id, (&text, &why), key, reply)
            });
            match kept.await? {
                EventOutcome { status: DeliveryStatus::Rejected, .. } => {
                    return Err(HttpError::malformed(message));
                }
                outcome => outcome,
            }
        }
    };
    let status = match status {
        DeliveryStatus::Applied | DeliveryStatus::Duplicate => StatusCode::OK,
        DeliveryStatus::Rejected => StatusCode::BAD_REQUEST,
        DeliveryStatus::Failed => {
            let message = "An action failed. Send the delivery again under the same id.";
            result =
                EventResult::new(vec![Diagnostic::error("TRIGGER_INVOCATION_FAILED", message)]);
            StatusCode::INTERNAL_SERVER_ERROR
        }
        DeliveryStatus::Dropped | DeliveryStatus::Refused | DeliveryStatus::Stopped => {
            StatusCode::SERVICE_UNAVAILABLE
        }
    };
    Ok(answer::json(status, &public_response(protocol::Response::Event(result))))
}
