//! A scripted outside world, as a scenario describes it.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Value;
use crate::adapter::{BlobErrors, BlobLifecycle};

/// Each credential's principal. Any other credential is anonymous.
pub type Principals = IndexMap<String, Value>;

/// Where one of the three adapter keys is left out, everything of that class gets an idle adapter.
/// Where it is given, it must name them all.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct World {
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub principals: Principals,
    /// Treats anonymous callers as `axiom serve` does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub requires_principal: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub initial_state: Vec<InitialState>,
    /// The rows of each table before the start, by entity id. They are not checked.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub dataset: IndexMap<String, Vec<Value>>,
    /// The most items that a query gives at once; 100 if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub page_limit: Option<usize>,
    /// By integration id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_adapters: Option<IndexMap<String, IntegrationScript>>,
    /// By subscription id, or else by source name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_subscriptions: Option<IndexMap<String, SourceScript>>,
    /// By storage id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blob_stores: Option<IndexMap<String, BlobScript>>,
}

/// What the store holds for one state before the start.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InitialState {
    pub(super) state_id: String,
    pub(super) value: Value,
    /// The store starts at the highest one given.
    #[serde(default)]
    pub(super) revision: u64,
}

/// Each call takes the next response of its list, and the last one repeats.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IntegrationScript {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) query: Vec<ScriptedResponse>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) effect: Vec<ScriptedResponse>,
    /// Whole replies to batches. Without any, each item of a batch takes a response of `query`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) batch: Vec<ScriptedResponse>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ScriptedResponse {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<ScriptedResult>,
    /// The call never answers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub never_settle: bool,
    /// How long the result takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolve_after_ms: Option<f64>,
}

/// A `value` if `ok`; otherwise a `code`, a `message` and perhaps `retryable`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ScriptedResult {
    pub ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retryable: Option<bool>,
}

/// What a subscription's source does by itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceScript {
    #[serde(default)]
    pub(super) entries: Vec<SourceEntry>,
}

/// `afterMs` counts from the connection. `attempt` picks one successful connection, from 1; without
/// it, every one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(
    tag = "kind",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase",
    deny_unknown_fields
)]
pub(super) enum SourceEntry {
    /// Fails one of the first attempts to connect.
    ConnectFailure {
        #[serde(skip_serializing_if = "Option::is_none")]
        message: Option<String>,
    },
    /// Hands over a delivery, and does not wait for its outcome.
    Deliver {
        payload: Value,
        #[serde(skip_serializing_if = "Option::is_none")]
        delivery_key: Option<String>,
        #[serde(default)]
        after_ms: f64,
        #[serde(skip_serializing_if = "Option::is_none")]
        attempt: Option<usize>,
    },
    /// Loses the connection.
    Disconnect {
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        #[serde(default)]
        after_ms: f64,
        #[serde(skip_serializing_if = "Option::is_none")]
        attempt: Option<usize>,
    },
}

/// What a blob store holds at the start, and how it fails.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BlobScript {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) objects: Vec<BlobSeed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) fail_on: Option<BlobErrors>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct BlobSeed {
    pub key: String,
    pub media_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filename: Option<String>,
    /// Its bytes, as UTF-8.
    #[serde(default)]
    pub text: String,
    #[serde(default)]
    pub lifecycle: BlobLifecycle,
}
