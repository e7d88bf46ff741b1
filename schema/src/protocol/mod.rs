//! The messages between a client and an authority. `V` is the type of an application's values.

mod live;
mod query;
mod workflow;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::live::{
    LiveChange, LiveClientFrame, LiveDelta, LiveMessage, LiveRequest, LiveServerFrame,
};
pub use self::query::{
    QueryAggregate, QueryGroup, QueryPage, QueryRequest, QueryResult, offset, page_size,
};
pub use self::workflow::{
    InspectWorkflows, InstanceRequest, StartWorkflow, WorkflowCall, WorkflowResult, limit,
};
use crate::{Diagnostic, Id, json};

/// The largest integer that every JSON reader holds exactly.
const MAX_INTEGER: u64 = (1 << 53) - 1;

macro_rules! constants {
    ($($name:ident = $text:literal,)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[schemars(inline)]
        enum $name {
            #[serde(rename = $text)]
            Only,
        }
    )*};
}

constants! {
    Protocol = "axiom.protocol.v1",
    ResultKind = "result",
    SnapshotKind = "snapshot",
    QueryResultKind = "query-result",
    EventResultKind = "event-result",
    WorkflowResultKind = "workflow-result",
    ErrorKind = "error",
}

/// Runs an action.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", bound = "V: Deserialize<'de> + Default")]
#[schemars(bound = "V: JsonSchema", rename = "InvokeRequest")]
pub struct InvokeRequest<V> {
    pub action_id: String,
    /// By parameter id.
    #[serde(default)]
    #[schemars(with = "Option<BTreeMap<String, V>>", !default)]
    pub arguments: V,
    pub credential: Option<String>,
    /// Makes the request safe to repeat: a repeat gets the first answer and runs nothing.
    pub request_id: Option<String>,
}

/// Reads the observable states.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotRequest {
    /// Leaves out the stored states that have not changed since.
    #[serde(default, deserialize_with = "revision")]
    #[schemars(range(max = MAX_INTEGER), skip_serializing_if = "Option::is_none")]
    pub since_revision: Option<u64>,
    pub credential: Option<String>,
}

fn revision<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let refusal = "sinceRevision must be an integer from 0 to 2^53 - 1";
    whole_number(deserializer, MAX_INTEGER as f64, refusal)
}

/// Reads null, or an integer from 0 to `max` in any of its spellings.
fn whole_number<'de, D: Deserializer<'de>>(
    deserializer: D,
    max: f64,
    refusal: &str,
) -> Result<Option<u64>, D::Error> {
    match Option::<f64>::deserialize(deserializer) {
        Ok(None) => Ok(None),
        Ok(Some(number)) if number.fract() == 0.0 && (0.0..=max).contains(&number) => {
            Ok(Some(number as u64))
        }
        _ => Err(serde::de::Error::custom(refusal)),
    }
}

/// Raises an event. Only a host that has verified its origin may send one.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", bound = "V: Deserialize<'de> + Default")]
#[schemars(bound = "V: JsonSchema", rename = "EventRequest")]
pub struct EventRequest<V> {
    pub event_id: String,
    #[serde(default)]
    #[schemars(!default)]
    pub payload: V,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case", bound = "V: Deserialize<'de> + Default")]
#[schemars(bound = "V: JsonSchema", rename = "RequestBody")]
pub enum Request<V> {
    Invoke(InvokeRequest<V>),
    Snapshot(SnapshotRequest),
    Query(QueryRequest<V>),
    Workflow(WorkflowCall<V>),
    Event(EventRequest<V>),
}

/// What a client sends. Unknown keys are ignored.
#[derive(Deserialize, JsonSchema)]
#[serde(bound = "V: Deserialize<'de> + Default", expecting = "a request object")]
#[schemars(bound = "V: JsonSchema", rename = "Request")]
struct Envelope<V> {
    #[serde(rename = "protocol")]
    _protocol: Protocol,
    /// How the answer gives collections; `states` if left out.
    // The transport reads this key, and chooses the form of the answer.
    #[serde(default, rename = "changes")]
    #[schemars(with = "Option<ChangeForm>", !default)]
    _changes: IgnoredAny,
    #[serde(flatten)]
    request: Request<V>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
enum ChangeForm {
    /// The whole of each state.
    States,
    /// Stored collections row by row, in `rows`. An invocation only names the derived ones, in
    /// `stale`.
    Rows,
}

impl<V: DeserializeOwned + Default> Request<V> {
    /// Reads a request, or gives the answer to a malformed one.
    pub fn parse(text: &str) -> Result<Self, ErrorResponse> {
        parse_request(text).map(|envelope: Envelope<V>| envelope.request)
    }
}

fn parse_request<T: DeserializeOwned>(text: &str) -> Result<T, ErrorResponse> {
    let text = text.trim_start_matches('\u{feff}');
    let request = json::parse(text).map_err(|error| ErrorResponse::malformed(error.to_string()))?;
    check_values(text)?;
    Ok(request)
}

/// Refuses an argument or a payload with an integer that would be rounded. Unknown keys may hold
/// any.
fn check_values(request: &str) -> Result<(), ErrorResponse> {
    if json::check_integers(request).is_ok() {
        return Ok(());
    }
    let members = json::members(request).unwrap_or_default();
    for (key, values) in members.iter().filter(|(key, _)| key == "arguments" || key == "payload") {
        if let Err(error) = json::check_integers(values) {
            let offset = values.as_ptr().addr() - request.as_ptr().addr() + error.offset;
            let json::SyntaxError { line, column, message, .. } =
                json::SyntaxError::at(request, offset, error.message);
            return Err(ErrorResponse::malformed(format!(
                "in `{key}`, at line {line} column {column}: {message}"
            )));
        }
    }
    Ok(())
}

/// Whole values, by state id.
#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(inline)]
pub struct States<V>(#[schemars(with = "BTreeMap<String, V>")] pub Vec<(Id, V)>);

impl<V: Serialize> Serialize for States<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(id, value)| (id, value)))
    }
}

/// The answer to an invocation.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InvokeResult<V> {
    kind: ResultKind,
    protocol: Protocol,
    pub ok: bool,
    pub diagnostics: Vec<Diagnostic>,
    /// The observable states that now differ.
    pub changes: States<V>,
    /// The observable derived states that now have no value, because their derivation fails.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<Id>,
    /// The action's `result`, if it declares one and has succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<V>,
    pub revision: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    /// This is the answer to an earlier request with the same id.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
}

impl<V> InvokeResult<V> {
    pub fn new(
        ok: bool,
        diagnostics: Vec<Diagnostic>,
        changes: Vec<(Id, V)>,
        revision: u64,
    ) -> Self {
        let (kind, protocol, changes) = (ResultKind::Only, Protocol::Only, States(changes));
        Self {
            kind,
            protocol,
            ok,
            diagnostics,
            changes,
            failed: Vec::new(),
            value: None,
            revision,
            request_id: None,
            replayed: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Snapshot<V> {
    pub revision: u64,
    pub states: States<V>,
    /// The derived states that are not in `states`, because their derivation fails.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<Id>,
    /// Stored states that have not changed since the revision asked for are left out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

/// The answer to a snapshot request.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct SnapshotResult<V> {
    kind: SnapshotKind,
    protocol: Protocol,
    pub snapshot: Snapshot<V>,
}

impl<V> SnapshotResult<V> {
    pub fn new(revision: u64, states: Vec<(Id, V)>, failed: Vec<Id>, partial: bool) -> Self {
        let snapshot = Snapshot { revision, states: States(states), failed, partial };
        Self { kind: SnapshotKind::Only, protocol: Protocol::Only, snapshot }
    }
}

/// The answer to an event.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct EventResult {
    kind: EventResultKind,
    protocol: Protocol,
    /// The event was dispatched, whatever its triggers then did.
    pub ok: bool,
    pub diagnostics: Vec<Diagnostic>,
}

impl EventResult {
    pub fn new(diagnostics: Vec<Diagnostic>) -> Self {
        Self {
            kind: EventResultKind::Only,
            protocol: Protocol::Only,
            ok: diagnostics.is_empty(),
            diagnostics,
        }
    }
}

/// The answer to a request that could not be taken.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ErrorResponse {
    kind: ErrorKind,
    protocol: Protocol,
    pub diagnostics: Vec<Diagnostic>,
}

impl ErrorResponse {
    pub fn new(diagnostic: Diagnostic) -> Self {
        Self { kind: ErrorKind::Only, protocol: Protocol::Only, diagnostics: vec![diagnostic] }
    }

    pub fn malformed(message: impl Into<String>) -> Self {
        Self::new(Diagnostic::error("MALFORMED_REQUEST", message))
    }
}

/// What an authority answers.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Response<V> {
    Result(InvokeResult<V>),
    Snapshot(SnapshotResult<V>),
    Query(QueryResult<V>),
    Workflow(WorkflowResult<V>),
    Event(EventResult),
    Error(ErrorResponse),
}

/// The keys that a result or a snapshot gains when its request has `"changes": "rows"`.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct RowKeys {
    /// With `"changes": "rows"`: the stored collections, by state id.
    rows: BTreeMap<String, RowChanges>,
    /// With `"changes": "rows"`: the collections that may have changed, and that only a snapshot
    /// tells.
    stale: Vec<Id>,
}

/// How to bring a copy of a collection up to date. The collection is its rows in the order of their
/// ids.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct RowChanges {
    /// Empty the copy first.
    replace: bool,
    /// The new and the changed rows, each as its id and its value.
    put: Vec<(u64, serde_json::Value)>,
    /// The ids of the rows that are gone.
    delete: Vec<u64>,
}

/// The JSON Schema of any request, response or frame.
pub fn protocol_schema() -> serde_json::Value {
    /// A request to an authority, its response, or a frame of a live query.
    #[derive(JsonSchema)]
    #[serde(untagged)]
    #[schemars(title = "Axiom protocol")]
    #[expect(dead_code, reason = "only its schema is used")]
    enum Message {
        Request(Envelope<serde_json::Value>),
        Response(Response<serde_json::Value>),
        ClientFrame(LiveClientFrame<serde_json::Value>),
        ServerFrame(LiveServerFrame<serde_json::Value>),
    }
    let mut generator = schemars::SchemaGenerator::default();
    let row_keys = RowKeys::json_schema(&mut generator).to_value();
    let mut schema = generator.into_root_schema_for::<Message>().to_value();
    for answer in ["InvokeResult", "SnapshotResult"] {
        for key in ["rows", "stale"] {
            schema["$defs"][answer]["properties"][key] = row_keys["properties"][key].clone();
        }
    }
    schema
}
