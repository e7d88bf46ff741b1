//! The messages between a client and an authority. `V` is the type of an application's values.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Diagnostic, Id, json};

/// The largest integer that every JSON reader holds exactly.
const MAX_REVISION: u64 = (1 << 53) - 1;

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
    EventResultKind = "event-result",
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
    #[schemars(with = "u64", range(max = MAX_REVISION), skip_serializing_if = "Option::is_none")]
    pub since_revision: Option<u64>,
    pub credential: Option<String>,
}

fn revision<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let number = f64::deserialize(deserializer).ok();
    let whole = number.filter(|number| number.fract() == 0.0 && (0.0..=MAX_REVISION as f64).contains(number));
    let refusal = || serde::de::Error::custom("sinceRevision must be an integer from 0 to 2^53 - 1");
    whole.map(|number| Some(number as u64)).ok_or_else(refusal)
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
#[non_exhaustive]
pub enum Request<V> {
    Invoke(InvokeRequest<V>),
    Snapshot(SnapshotRequest),
    Event(EventRequest<V>),
}

/// What a client sends. Unknown keys are ignored.
#[derive(Deserialize, JsonSchema)]
#[serde(bound = "V: Deserialize<'de> + Default", expecting = "a request object")]
#[schemars(bound = "V: JsonSchema", rename = "Request")]
struct Envelope<V> {
    #[serde(rename = "protocol")]
    _protocol: Protocol,
    #[serde(flatten)]
    request: Request<V>,
}

impl<V: DeserializeOwned + Default> Request<V> {
    /// Reads a request, or gives the answer to a malformed one.
    pub fn parse(text: &str) -> Result<Self, ErrorResponse> {
        let envelope = json::parse::<Envelope<V>>(text.trim_start_matches('\u{feff}'));
        envelope.map(|envelope| envelope.request).map_err(|error| ErrorResponse::malformed(error.to_string()))
    }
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
    pub revision: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    /// This is the answer to an earlier request with the same id.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
}

impl<V> InvokeResult<V> {
    pub fn new(ok: bool, diagnostics: Vec<Diagnostic>, changes: Vec<(Id, V)>, revision: u64) -> Self {
        let (kind, protocol, changes) = (ResultKind::Only, Protocol::Only, States(changes));
        Self {
            kind,
            protocol,
            ok,
            diagnostics,
            changes,
            failed: Vec::new(),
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
        Self { kind: EventResultKind::Only, protocol: Protocol::Only, ok: diagnostics.is_empty(), diagnostics }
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
    Event(EventResult),
    Error(ErrorResponse),
}

/// The JSON Schema of any request or response.
pub fn protocol_schema() -> serde_json::Value {
    /// A request to an authority, or its response.
    #[derive(JsonSchema)]
    #[serde(untagged)]
    #[schemars(title = "Axiom protocol")]
    #[expect(dead_code, reason = "only its schema is used")]
    enum Message {
        Request(Envelope<serde_json::Value>),
        Response(Response<serde_json::Value>),
    }
    schemars::schema_for!(Message).to_value()
}
