//! Adapters that follow a script.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axiom_schema::Id;
use parking_lot::Mutex;
use serde_json::json;

use super::world::{
    IntegrationScript, ScriptedResponse, ScriptedResult, SourceEntry, SourceScript,
};
use crate::Value;
use crate::adapter::{
    AdapterError, Batch, Completion, Connection, Feed, Integration, OperationCall, Source,
    SourceRequest, Timer, Timers,
};

const SCRIPTED_DISCONNECT: &str = "scripted disconnect";

/// An integration whose answers are listed beforehand.
pub struct ScriptedIntegration {
    script: IntegrationScript,
    timers: Timers,
    queries: AtomicUsize,
    effects: AtomicUsize,
    batches: AtomicUsize,
}

impl ScriptedIntegration {
    pub fn new(script: IntegrationScript, timers: Timers) -> Self {
        Self { script, timers, queries: 0.into(), effects: 0.into(), batches: 0.into() }
    }

    /// The reply to a batch, made of the next scripted response for each of its items. It takes as
    /// long as the slowest of those.
    fn itemwise(&self, batch: &Batch) -> Option<ScriptedResponse> {
        let (mut items, mut never_settle, mut resolve_after_ms) = (Vec::new(), false, None::<f64>);
        for item in &batch.items {
            let response = next(&self.script.query, &self.queries)?;
            never_settle |= response.never_settle;
            resolve_after_ms =
                resolve_after_ms.into_iter().chain(response.resolve_after_ms).reduce(f64::max);
            items.extend(response.result.map(|result| match result.into() {
                Ok::<Value, AdapterError>(value) => json!({"itemId": item.item_id, "value": value}),
                Err(error) => json!({"itemId": item.item_id, "failure": error}),
            }));
        }
        let value = Some(Value::from(&json!(items)));
        let result =
            Some(ScriptedResult { ok: true, value, code: None, message: None, retryable: None });
        Some(ScriptedResponse { result, never_settle, resolve_after_ms })
    }

    fn respond(
        &self,
        response: Option<ScriptedResponse>,
        is_awaited: bool,
        done: Completion<Value>,
    ) {
        let unscripted = |message| AdapterError::new("NOT_IMPLEMENTED", message);
        match response {
            None => done.fail(unscripted("no scripted response registered")),
            Some(ScriptedResponse { never_settle: true, .. }) => done.stay_silent(),
            Some(ScriptedResponse { result: None, .. }) => {
                done.fail(unscripted("no result scripted"))
            }
            Some(ScriptedResponse { result: Some(result), resolve_after_ms: None, .. }) => {
                done.complete(result.into())
            }
            Some(ScriptedResponse {
                result: Some(result),
                resolve_after_ms: Some(delay_ms),
                ..
            }) => {
                self.timers.once(delay_ms, is_awaited, || done.complete(result.into())).detach();
            }
        }
    }
}

fn next(responses: &[ScriptedResponse], calls: &AtomicUsize) -> Option<ScriptedResponse> {
    responses.get(calls.fetch_add(1, Relaxed)).or(responses.last()).cloned()
}

impl From<ScriptedResult> for Result<Value, AdapterError> {
    fn from(ScriptedResult { ok, value, code, message, retryable }: ScriptedResult) -> Self {
        let code = code.unwrap_or_else(|| "SCRIPTED_FAILURE".into());
        if ok {
            Ok(value.unwrap_or_default())
        } else {
            Err(AdapterError { retryable, ..AdapterError::new(code, message.unwrap_or_default()) })
        }
    }
}

impl Integration for ScriptedIntegration {
    fn query(&self, call: OperationCall, done: Completion<Value>) {
        match call.batch {
            None => self.respond(next(&self.script.query, &self.queries), true, done),
            Some(batch) if self.script.batch.is_empty() => {
                self.respond(self.itemwise(&batch), true, done)
            }
            Some(_) => self.respond(next(&self.script.batch, &self.batches), true, done),
        }
    }

    fn takes_batches(&self) -> bool {
        true
    }

    fn effect(&self, _: OperationCall, done: Completion<Value>) {
        self.respond(next(&self.script.effect, &self.effects), false, done);
    }
}

/// One connection, until either end gives it up.
struct ScriptedConnection {
    feed: Feed,
    timers: Mutex<Vec<Timer>>,
}

impl ScriptedConnection {
    fn close(&self) {
        let timers = std::mem::take(&mut *self.timers.lock());
        drop(timers);
    }

    fn lose(&self, reason: &str) {
        self.close();
        self.feed.connection_lost(reason);
    }
}

#[derive(Default)]
struct History {
    attempts: usize,
    line: std::sync::Weak<ScriptedConnection>,
}

/// A source whose failures and deliveries are listed beforehand. It never redelivers, and a restart
/// of the authority does not rewind it.
pub struct ScriptedSource {
    /// By subscription id, or else by source name.
    scripts: HashMap<String, SourceScript>,
    timers: Timers,
    histories: Mutex<HashMap<Id, History>>,
}

impl ScriptedSource {
    /// A subscription without a script connects and stays silent.
    pub fn new(scripts: impl IntoIterator<Item = (String, SourceScript)>, timers: Timers) -> Self {
        Self { scripts: scripts.into_iter().collect(), timers, histories: Mutex::default() }
    }

    /// Loses the subscription's connection, if it has one.
    pub(crate) fn disconnect(&self, subscription_id: Id) {
        let line =
            self.histories.lock().get(&subscription_id).and_then(|history| history.line.upgrade());
        if let Some(line) = line {
            line.lose(SCRIPTED_DISCONNECT);
        }
    }

    fn schedule(
        &self,
        entry: &SourceEntry,
        connection: usize,
        line: &Arc<ScriptedConnection>,
    ) -> Option<Timer> {
        let (line, applies) =
            (Arc::clone(line), |attempt: Option<usize>| attempt.is_none_or(|it| it == connection));
        match entry.clone() {
            SourceEntry::Deliver { payload, delivery_key, after_ms, attempt }
                if applies(attempt) =>
            {
                Some(self.timers.after(after_ms, move || {
                    line.feed.deliver(payload, delivery_key.as_deref(), drop)
                }))
            }
            SourceEntry::Disconnect { reason, after_ms, attempt } if applies(attempt) => {
                Some(self.timers.after(after_ms, move || {
                    line.lose(reason.as_deref().unwrap_or(SCRIPTED_DISCONNECT))
                }))
            }
            _ => None,
        }
    }
}

impl Source for ScriptedSource {
    fn connect(&self, request: SourceRequest, feed: Feed, done: Completion<Connection>) {
        let script = self
            .scripts
            .get(request.subscription_id.as_str())
            .or_else(|| self.scripts.get(&request.source));
        let entries = script.map_or(&[][..], |script| &script.entries);
        let errors: Vec<_> = (entries.iter())
            .filter_map(|entry| {
                if let SourceEntry::ConnectFailure { message } = entry {
                    Some(message)
                } else {
                    None
                }
            })
            .collect();
        let line = Arc::new(ScriptedConnection { feed, timers: Mutex::default() });
        let mut histories = self.histories.lock();
        let history = histories.entry(request.subscription_id).or_default();
        let attempts = history.attempts + 1;
        *history = History { attempts, line: Arc::downgrade(&line) };
        drop(histories);
        if let Some(message) = errors.get(attempts - 1) {
            return done.fail(AdapterError::new(
                "SUBSCRIPTION_START_FAILED",
                message.as_deref().unwrap_or("scripted connect failure"),
            ));
        }
        *line.timers.lock() = entries
            .iter()
            .filter_map(|entry| self.schedule(entry, attempts - errors.len(), &line))
            .collect();
        done.succeed(Connection::new(move || line.close()));
    }
}
