//! What an authority was asked and what it answered, kept so that it can become a scenario.

use std::sync::Arc;

use axiom_runtime::testbed::Testbed;
use axiom_schema::{Id, json};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::compiled::Compiled;
use crate::cursors::{CursorKind, Cursors, GivenCursors, QUERY};
use crate::error::{CallError, CallErrorKind};
use crate::tables::name_of;

const MAX_CALLS: usize = 10_000;

/// The most that is kept of the scripted world and the calls together. The final state may take as
/// much again.
const MAX_BYTES: usize = 16 << 20;

/// A larger answer or state is not made an expectation.
const MAX_EXPECTED_BYTES: usize = 1 << 20;

/// The parameters of `authority/start` that a scenario has too.
const WORLD_KEYS: [&str; 8] = [
    "requiresPrincipal",
    "principals",
    "initialState",
    "dataset",
    "pageLimit",
    "externalAdapters",
    "externalSubscriptions",
    "blobStores",
];

/// The calls to one authority. They are kept as text and parsed only when a scenario is asked for,
/// so recording costs a call no more than a copy.
#[derive(Default)]
pub(crate) struct Recording {
    /// `None` if the authority is not recorded, because a replay could not give the same answers.
    start: Option<Start>,
    calls: Vec<Call>,
    bytes: usize,
    /// Why the recording has ended, if it has. The calls that were kept before that still replay.
    ending: Option<&'static str>,
}

struct Start {
    params: String,
    compiled: Arc<Compiled>,
    /// Each stored state before the first call. It shares its parts with the authority's own.
    states: Vec<(Id, axiom_runtime::Value)>,
}

struct Call {
    method: &'static str,
    params: String,
    answer: Option<Box<RawValue>>,
    /// Kept even if the answer is too large to be, since a later call may use them.
    cursors: Option<GivenCursors>,
}

/// What a scenario is to run.
pub(crate) enum Application {
    File(String),
    /// A file, and what it compiles to. The scenario names it only if that is what the authority
    /// runs.
    FileIfSame(String, Arc<Compiled>),
    Embedded,
}

impl Recording {
    /// `params` are those of the `authority/start` that has made `testbed`, on the virtual clock.
    pub(crate) fn begin(&mut self, params: String, compiled: Arc<Compiled>, testbed: &mut Testbed) {
        self.bytes = params.len();
        if self.bytes <= MAX_BYTES {
            self.start = Some(Start { params, compiled, states: stored_states(testbed) });
        }
    }

    /// Keeps the calls so far, and records no more.
    pub(crate) fn end(&mut self, why: &'static str) {
        self.ending.get_or_insert(why);
    }

    /// Runs `call` and records it. `call` gives its answer, and perhaps a summary for the scenario
    /// to expect in its place.
    pub(crate) fn record_call(
        &mut self,
        method: &'static str,
        params: String,
        call: impl FnOnce(&str) -> Result<(Box<RawValue>, Option<Box<RawValue>>), CallError>,
    ) -> Result<Box<RawValue>, CallError> {
        if self.start.is_none() || self.ending.is_some() {
            return Ok(call(&params)?.0);
        }
        // This is set before the call and cleared after it, so that a panic ends the recording too.
        self.ending = Some("the next one failed after it had begun, which no step can expect");
        let (answer, summary) = call(&params).inspect_err(|error| {
            if matches!(
                error.kind,
                CallErrorKind::InvalidParams | CallErrorKind::Refused("QUERY_REFUSED")
            ) {
                self.ending = None;
            }
        })?;
        let expected = Some(summary.as_ref().unwrap_or(&answer))
            .filter(|it| it.get().len() <= MAX_EXPECTED_BYTES);
        self.bytes += params.len() + expected.map_or(0, |it| it.get().len());
        let cursors = GivenCursors::in_answer(method, answer.get());
        self.bytes += cursors.iter().flat_map(|it| &it.cursors).map(String::len).sum::<usize>();
        self.ending = (self.calls.len() == MAX_CALLS || self.bytes > MAX_BYTES)
            .then_some("the recording was full");
        if self.ending.is_none() {
            self.calls.push(Call { method, params, answer: expected.cloned(), cursors });
        }
        Ok(answer)
    }

    /// The recording as a scenario. `testbed` is the authority that was recorded, and gives the
    /// final state.
    pub(crate) fn scenario(
        &self,
        testbed: &mut Testbed,
        name: Option<String>,
        application: Application,
    ) -> Result<Map<String, Value>, CallError> {
        let Some(Start { params, compiled, states }) = &self.start else {
            let causes = format!(
                "it runs on the real clock, or was started with more than {} MiB",
                MAX_BYTES >> 20
            );
            return Err(CallError::refused(
                "QUERY_REFUSED",
                format!("this authority is not recorded: {causes}"),
            ));
        };
        let mut notes = Vec::new();
        let application = match application {
            Application::File(path) => ("graph", path.into()),
            Application::FileIfSame(path, saved) if saved == *compiled => ("graph", path.into()),
            _ => {
                let advice = "give `graph` in place of `serverIR` to test a file";
                notes.push(format!(
                    "No saved graph was the one that ran, so this holds a compiled copy; \
                     {advice}."
                ));
                ("serverIR", read(compiled.ir.get())?)
            }
        };
        if let Some(why) = self.ending {
            notes.push(format!("It stops after call {}: {why}.", self.calls.len()));
        }

        let mut scenario = Map::new();
        if let Some(name) = name {
            scenario.insert("name".to_owned(), name.into());
        }
        if !notes.is_empty() {
            scenario.insert("description".to_owned(), notes.join(" ").into());
        }
        scenario.insert(application.0.to_owned(), application.1);
        if application.0 == "serverIR" && compiled.policies != "{}" {
            scenario.insert("policies".to_owned(), read(&compiled.policies)?);
        }
        for (key, value) in read::<Map<String, Value>>(params)? {
            if WORLD_KEYS.contains(&key.as_str()) && !value.is_null() {
                scenario.insert(key, value);
            }
        }
        let (mut steps, mut cursors) = (Vec::new(), Cursors::default());
        for (index, call) in self.calls.iter().enumerate() {
            steps.push(call.step(&cursors)?);
            if let Some(given) = &call.cursors {
                cursors.note(index, given.clone());
            }
        }
        scenario.insert("steps".to_owned(), steps.into());
        if self.ending.is_none() {
            scenario.insert("expectedState".to_owned(), changed_states(testbed, states)?.into());
        }
        Ok(scenario)
    }
}

impl Call {
    /// An invocation becomes a `call` step: an `invoke` step only queues, so the work would not run
    /// in the same order.
    fn step(&self, cursors: &Cursors) -> Result<Value, CallError> {
        let mut params: Map<String, Value> = read(&self.params)?;
        if let Some(kind) = CursorKind::taken_by(self.method)
            && let Some(Value::String(cursor)) = params.get_mut("cursor")
        {
            *cursor = cursors.name(kind, cursor);
        }
        if self.method == QUERY {
            return self.query_step(params);
        }
        let mut step = json!({"kind": "call", "method": self.method});
        if !params.is_empty() {
            step["params"] = params.into();
        }
        let Some(answer) = &self.answer else { return Ok(step) };
        let mut expected: Value = read(answer.get())?;
        // A state is the application's own value, so all of it is expected, even if it is `null`.
        if self.method != "authority/getState" {
            keep_outcome(&mut expected);
            if expected.is_null() {
                return Ok(step);
            }
        }
        step["expect"] = expected;
        Ok(step)
    }

    /// A `query` step compares whole rows, so it also fails when a query comes to show more fields.
    fn query_step(&self, params: Map<String, Value>) -> Result<Value, CallError> {
        let mut step = Map::from_iter([("kind".to_owned(), "query".into())]);
        step.extend(params);
        let Some(answer) = &self.answer else { return Ok(step.into()) };
        let mut answer: Value = read(answer.get())?;
        let mut expected = json!({"ok": answer["ok"]});
        if let Some(page) = answer.get_mut("page") {
            expected["items"] = page["items"].take();
            expected["hasMore"] = page["hasMore"].take();
        } else if let Some(aggregate) = answer.get_mut("aggregate") {
            expected["aggregateRows"] = aggregate["rows"].take();
        } else {
            let diagnostics = answer["diagnostics"].as_array().into_iter().flatten();
            expected["diagnosticCodes"] = diagnostics.map(|it| it["code"].clone()).collect();
        }
        step.insert("expect".to_owned(), expected);
        Ok(step.into())
    }
}

/// Drops the envelope, the wording and the cursors of an answer, which may change while the
/// application stays right.
fn keep_outcome(answer: &mut Value) {
    let answer = match answer {
        Value::Object(answer) => answer,
        Value::Array(items) => return items.iter_mut().for_each(keep_outcome),
        _ => return,
    };
    answer.shift_remove("waitingReason");
    if answer.shift_remove("protocol").is_some() {
        answer.shift_remove("kind");
    }
    for (key, part) in answer {
        match (key.as_str(), part) {
            ("outcomes" | "firings", Value::Array(parts)) => {
                for item in parts.iter_mut() {
                    keep_outcome(item);
                }
            }
            ("diagnostics", Value::Array(diagnostics)) => {
                for item in diagnostics.iter_mut() {
                    keep_cause(item);
                }
            }
            ("diagnostic" | "error", diagnostic @ Value::Object(_)) => keep_cause(diagnostic),
            ("messages", Value::Array(messages)) => {
                for message in messages.iter_mut().filter_map(Value::as_object_mut) {
                    message.retain(|key, _| key != "cursor" && key != "message");
                }
            }
            _ => {}
        }
    }
}

fn keep_cause(diagnostic: &mut Value) {
    let mut cause = json!({"code": diagnostic["code"]});
    if let Some(mode) = diagnostic.pointer("/details/failureMode") {
        cause["details"] = json!({"failureMode": mode});
    }
    *diagnostic = cause;
}

fn stored_states(testbed: &mut Testbed) -> Vec<(Id, axiom_runtime::Value)> {
    let program = Arc::clone(testbed.program());
    let stored = program.ir().states.iter().filter(|state| state.derivation.is_none());
    stored.filter_map(|it| Some((it.id, testbed.get_state(it.id.as_str()).ok()?))).collect()
}

/// The stored states that the calls have changed. Any other is not expected, so that an edit of its
/// seed, or of what the start writes, leaves the scenario right.
fn changed_states(
    testbed: &mut Testbed,
    at_start: &[(Id, axiom_runtime::Value)],
) -> Result<Map<String, Value>, CallError> {
    let (mut states, mut bytes_left) = (Map::new(), MAX_BYTES);
    for (id, before) in at_start {
        let now = testbed.get_state(id.as_str()).ok();
        let Some(value) = now.filter(|value| value != before) else { continue };
        let text = serde_json::to_string(&value)?;
        if text.len() <= MAX_EXPECTED_BYTES.min(bytes_left) {
            bytes_left -= text.len();
            states.insert(name_of(id.as_str()).to_owned(), read(&text)?);
        }
    }
    Ok(states)
}

fn read<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, CallError> {
    json::parse(text).map_err(|error| CallError::refused("LIMIT_EXCEEDED", error.message))
}
