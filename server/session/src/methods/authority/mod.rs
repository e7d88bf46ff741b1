//! `authority/*`: trying an application against test adapters.
//!
//! The thread that reads requests only finds the authority that each is for. Parameters are
//! decoded, and answers encoded, on that authority's thread.

mod blobs;
mod calls;
mod queries;
mod record;
mod start;
mod workflows;

use std::future::ready;

use axiom_runtime::testbed::{self, Testbed};
use axiom_schema::json;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use super::{Handler, Method, Reply, Table};
use crate::error::CallError;
use crate::params::{explain, parse, parse_exact};
use crate::session::Session;

const ID: &str = "authorityId";

pub(super) fn register(table: &mut Table) {
    start::register(table);
    calls::register(table);
    queries::register(table);
    workflows::register(table);
    blobs::register(table);
    record::register(table);
    table.add_addressed::<Dispose, ()>(
        "authority/dispose",
        deferred(|session, params| {
            let (id, own) = addressed::<Dispose>(params)?;
            let Dispose {} = parse(&own)?;
            let done = session.authorities.submit(&id, 0, |_| Ok(to_raw_value(&())?))?;
            session.authorities.remove(&id);
            Ok(Box::pin(done))
        }),
    );
}

/// Frees the authority, once it has answered all earlier requests.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Dispose {}

impl Table {
    /// Adds a method that runs on an authority's thread. `P` is its parameters other than
    /// `authorityId`.
    fn add_call<P, R>(
        &mut self,
        name: &'static str,
        run: fn(&mut Testbed, P) -> Result<R, CallError>,
    ) where
        P: DeserializeOwned + JsonSchema + 'static,
        R: Serialize + JsonSchema + 'static,
    {
        self.add_call_with_summary(name, run, |_| None);
    }

    /// As [`Self::add_call`]. If `summary` gives something for an answer, a recorded scenario
    /// expects that in place of the whole answer.
    fn add_call_with_summary<P, R>(
        &mut self,
        name: &'static str,
        run: fn(&mut Testbed, P) -> Result<R, CallError>,
        summary: fn(&R) -> Option<Value>,
    ) where
        P: DeserializeOwned + JsonSchema + 'static,
        R: Serialize + JsonSchema + 'static,
    {
        let handler = deferred(move |session, params| {
            let (id, own) = addressed::<P>(params)?;
            let recording = session.authorities.recording(&id)?;
            let call = move |testbed: &mut Testbed| {
                recording.lock().record_call(name, own, |own| {
                    let answer = run(testbed, parse_exact(own)?)?;
                    Ok((
                        to_raw_value(&answer)?,
                        summary(&answer).as_ref().map(to_raw_value).transpose()?,
                    ))
                })
            };
            Ok(Box::pin(session.authorities.submit(&id, params.len(), call)?))
        });
        self.add_addressed::<P, R>(name, handler);
    }

    /// Adds a method that takes `authorityId` beside the parameters `P`.
    fn add_addressed<P: JsonSchema, R: JsonSchema>(
        &mut self,
        name: &'static str,
        handler: Handler,
    ) {
        self.0.push(Method {
            name,
            handler,
            params: |_, generator| addressed_schema::<P>(generator),
            result: |_, generator| generator.subschema_for::<R>().to_value(),
        });
    }
}

/// Makes a handler of a function that may refuse at once, and otherwise answers later.
fn deferred(
    begin: impl Fn(&mut Session, &str) -> Result<Reply, CallError> + Send + Sync + 'static,
) -> Handler {
    Box::new(move |session, params| {
        begin(session, params).unwrap_or_else(|error| Box::pin(ready(Err(error))))
    })
}

/// Splits `params` into the authority's id and the text of an object that holds the other
/// parameters.
fn addressed<P: JsonSchema>(params: &str) -> Result<(String, String), CallError> {
    let explained = |error| explain(params, &error, addressed_schema::<P>);
    let (mut id, mut own) = ("null", String::with_capacity(params.len()));
    own.push('{');
    for (key, value) in json::members(params).map_err(explained)? {
        if key == ID {
            id = value;
            continue;
        }
        if own != "{" {
            own.push(',');
        }
        own.extend([to_raw_value(&key)?.get(), ":", value]);
    }
    own.push('}');
    Ok((json::parse_shallow(id).map_err(explained)?, own))
}

fn addressed_schema<P: JsonSchema>(generator: &mut SchemaGenerator) -> Value {
    let mut schema = P::json_schema(generator).to_value();
    let mut properties = serde_json::Map::from_iter([(ID.to_owned(), json!({"type": "string"}))]);
    properties.extend(schema["properties"].as_object().cloned().unwrap_or_default());
    let required =
        [ID.into()].into_iter().chain(schema["required"].as_array().cloned().unwrap_or_default());
    schema["required"] = required.collect::<Vec<Value>>().into();
    schema["properties"] = properties.into();
    schema
}

impl From<testbed::Error> for CallError {
    fn from(error: testbed::Error) -> Self {
        let message = error.to_string();
        match error {
            testbed::Error::StartFailed(diagnostics) => {
                Self::refused("AUTHORITY_START_FAILED", message).with("diagnostics", diagnostics)
            }
            testbed::Error::Stalled(_) => Self::refused("AUTHORITY_STALLED", message),
            testbed::Error::Limit(_) => Self::refused("LIMIT_EXCEEDED", message),
            _ => Self::refused("QUERY_REFUSED", message),
        }
    }
}
