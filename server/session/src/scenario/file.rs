//! What a scenario says. Every object is closed, since a misspelt key would be a check that never
//! runs.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use axiom_runtime::adapter::BlobLifecycle;
use axiom_runtime::testbed::{
    BlobScript, InitialState, IntegrationScript, Principals, SourceScript,
};
use axiom_runtime::{Record, Value};
use axiom_schema::json::even_if_null;
use axiom_schema::protocol;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::tables::{Dataset, page_limit};

/// The conformance formats that have the keys of a scenario.
pub(super) const FORMATS: [&str; 4] =
    ["axiom.conformance.v1", "axiom.conformance.v2", "axiom.conformance.v3", QUERY_FORMAT];

/// In this format, each step waits for its answer.
pub(super) const QUERY_FORMAT: &str = "axiom.conformance.v4";

pub(super) const ONE_APPLICATION: &str = "give either `graph` or `serverIR`";

pub(super) const OWN_POLICIES: &str =
    "`policies` goes with `serverIR`; a graph brings those beside it";

macro_rules! closed {
    ($($(#[$meta:meta])* struct $name:ident $fields:tt)*) => {$(
        #[derive(Default, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        $(#[$meta])*
        pub(super) struct $name $fields
    )*};
}

closed! {
    /// An application, a scripted outside world, things to do, and what to expect.
    #[schemars(title = "Axiom scenario")]
    struct Scenario {
        /// For editors.
        #[serde(rename = "$schema")]
        _schema: Option<String>,
        /// Makes this a conformance fixture, which runs on that format's clock and counter.
        #[serde(rename = "conformance")]
        #[schemars(extend("enum" = FORMATS))]
        pub format: Option<String>,
        /// The file's name if left out.
        #[serde(rename = "name")]
        _name: Option<String>,
        #[serde(rename = "description")]
        _description: Option<String>,
        /// Topics; never interpreted.
        #[serde(rename = "covers")]
        _covers: Option<Vec<String>>,
        /// A graph file, relative to this one. Give this or `serverIR`.
        pub graph: Option<PathBuf>,
        #[serde(rename = "serverIR")]
        #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
        pub server_ir: Option<Box<RawValue>>,
        /// The policies of `serverIR`, as in a policies file. A graph brings those beside it.
        #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
        pub policies: Option<Box<RawValue>>,
        /// The principal record of each credential. Any other credential is anonymous.
        #[serde(default)]
        pub principals: Principals,
        /// As under `axiom serve`: an anonymous caller reads no state, and reaches only what a rule
        /// opens to it.
        #[serde(default)]
        pub requires_principal: bool,
        /// What persistence holds at the start.
        #[serde(default)]
        pub initial_state: Vec<InitialState>,
        /// The rows that each table starts with, by entity id, in place of its seed.
        #[serde(default)]
        pub dataset: Dataset,
        /// The most rows that a page of any query has; 100 if left out.
        #[serde(default, deserialize_with = "page_limit")]
        #[schemars(!default)]
        pub page_limit: Option<NonZeroUsize>,
        /// The scripted answers of each integration.
        pub external_adapters: Option<IndexMap<String, IntegrationScript>>,
        /// The script of each subscription's source.
        pub external_subscriptions: Option<IndexMap<String, SourceScript>>,
        /// The objects and failures of each store.
        pub blob_stores: Option<IndexMap<String, BlobScript>>,
        /// Sent before the steps, each after the answer to the one before.
        #[serde(default)]
        pub invocations: Vec<Invocation>,
        /// Sends all the invocations at once.
        #[serde(default)]
        pub concurrent: bool,
        #[serde(default)]
        pub steps: Vec<Step>,
        pub expect: Option<Totals>,
        /// The whole final value of each state that is listed. An entity's id stands for its table.
        #[serde(default)]
        pub expected_state: IndexMap<String, Value>,
        /// Restarts the authority at the end, and checks `expectedState` again.
        #[serde(default)]
        pub restart_and_reassert: bool,
    }

    struct Totals {
        /// How many invocations and `invoke` steps are answered with `ok: true`.
        pub committed_count: Option<u32>,
    }

    struct Invocation {
        pub action_id: String,
        /// By parameter id.
        pub arguments: Option<Record>,
        pub credential: Option<String>,
        pub request_id: Option<String>,
        pub expect: Option<ExpectedResponse>,
    }

    struct ExpectedResponse {
        pub ok: Option<bool>,
        /// Each is the code of some diagnostic. `[]` demands that there are none.
        pub diagnostic_codes: Option<Vec<String>>,
        /// Each is the failure mode of some diagnostic. `[]` demands that there are none.
        pub failure_modes: Option<Vec<String>>,
        /// Exactly the observable states that changed, in any order. An event has none to compare.
        pub changed_states: Option<Vec<String>>,
        /// Exactly the observable derived states that the answer names as failing, in any order.
        pub failed_states: Option<Vec<String>>,
        pub replayed: Option<bool>,
        /// Exactly the action's `result`.
        #[serde(default, deserialize_with = "even_if_null")]
        pub value: Option<Value>,
    }

    struct QueryStep {
        pub query_id: String,
        /// By parameter id.
        pub arguments: Option<Record>,
        pub credential: Option<String>,
        /// `$prev` is the `nextCursor` of the query before this one, and `$3` that of step 3,
        /// counted from 0.
        pub cursor: Option<String>,
        #[serde(default, deserialize_with = "protocol::page_size")]
        #[schemars(!default)]
        pub page_size: Option<u64>,
        #[serde(default, deserialize_with = "protocol::offset")]
        #[schemars(!default)]
        pub offset: Option<u64>,
        pub expect: Option<ExpectedQueryResult>,
    }

    struct ExpectedQueryResult {
        pub ok: Option<bool>,
        /// Each is the code of some diagnostic. `[]` demands that there are none.
        pub diagnostic_codes: Option<Vec<String>>,
        /// Exactly the items of the page, in order.
        pub items: Option<Vec<Value>>,
        /// Exactly the totals, in order: each is `{values}`, or `{key, values}` for a group.
        pub aggregate_rows: Option<Vec<Value>>,
        pub has_more: Option<bool>,
        pub has_next_cursor: Option<bool>,
    }

    struct ExpectedAccess {
        pub ok: Option<bool>,
        /// Each is the code of the refusal. `[]` demands that there is none.
        pub diagnostic_codes: Option<Vec<String>>,
    }

    struct ExpectedBlob {
        pub present: bool,
        pub lifecycle: Option<BlobLifecycle>,
    }

    #[derive(Serialize)]
    struct ExpectedSubscription {
        pub state: Option<String>,
        pub attempts: Option<u64>,
        pub received: Option<u64>,
        pub applied: Option<u64>,
        pub rejected: Option<u64>,
        pub failed: Option<u64>,
        pub dropped: Option<u64>,
        pub queued: Option<u64>,
        pub last_delivery_at: Option<String>,
        /// Only the keys that are given are compared.
        pub last_failure: Option<Record>,
    }

    struct Upload {
        pub storage_id: String,
        pub media_type: String,
        /// The content, as UTF-8.
        pub text: String,
        pub filename: Option<String>,
        pub credential: Option<String>,
        pub expect: Option<ExpectedAccess>,
        /// The upload succeeds, and gets this key.
        pub expect_key: Option<String>,
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    tag = "kind",
    deny_unknown_fields,
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
pub(super) enum Step {
    /// Queues a request to run an action.
    Invoke(Invocation),
    /// Queues a verified external event.
    Event {
        event_id: String,
        payload: Value,
        /// Ignored.
        #[serde(rename = "credential")]
        _credential: Option<String>,
        expect: Option<ExpectedResponse>,
    },
    /// Runs a query as a client.
    Query(QueryStep),
    /// Moves the clock.
    Advance {
        #[schemars(range(min = 0))]
        ms: f64,
    },
    /// Checks a subscription's state and counters.
    ExpectSubscription { subscription_id: String, expect: ExpectedSubscription },
    /// Stages an object.
    UploadBlob(Upload),
    /// Asks whether a caller may read an object.
    ReadBlob {
        storage_id: String,
        blob_key: String,
        credential: Option<String>,
        expect: Option<ExpectedAccess>,
    },
    /// Checks what a store holds.
    ExpectBlob { storage_id: String, blob_key: String, expect: ExpectedBlob },
    /// Calls an `authority/…` method, as over JSON-RPC.
    Call {
        method: String,
        /// `authorityId` is this scenario's if left out. A `cursor` is named as in a `query` step.
        params: Option<Record>,
        /// What the result must match. Of an object, only the keys that are given are compared.
        #[serde(default, deserialize_with = "even_if_null")]
        expect: Option<Value>,
    },
}

/// An empty credential or request id counts as left out.
pub(super) fn given(word: Option<String>) -> Option<String> {
    word.filter(|word| !word.is_empty())
}

impl Step {
    /// Enough to recognize it by.
    pub(super) fn summary(&self) -> String {
        match self {
            Self::Invoke(invocation) => format!("invoke {}", invocation.action_id),
            Self::Event { event_id, .. } => format!("event {event_id}"),
            Self::Query(query) => format!("query {}", query.query_id),
            Self::Advance { ms } => format!("advance {ms}"),
            Self::ExpectSubscription { subscription_id, .. } => {
                format!("expect-subscription {subscription_id}")
            }
            Self::UploadBlob(upload) => format!("upload-blob {}", upload.storage_id),
            Self::ReadBlob { storage_id, blob_key, .. } => {
                format!("read-blob {storage_id} {blob_key}")
            }
            Self::ExpectBlob { storage_id, blob_key, .. } => {
                format!("expect-blob {storage_id} {blob_key}")
            }
            Self::Call { method, .. } => format!("call {method}"),
        }
    }
}
