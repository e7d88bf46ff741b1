//! What a store keeps of workflows.
//!
//! A migration rewrites the `values` and the `principal` of an unfinished instance, and carries a
//! rename into its `workflow_id`, its `step` and its definition. A definition that is rewritten has
//! another name, under which it is stored anew. Every index is derived from these when they are
//! loaded.

use std::sync::Arc;

use axiom_engine::workflow::{HistoryEntry, Instance};
use axiom_schema::graph::Workflow;
use axiom_schema::shape::{Encoder, decode_value};
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, format_smolstr};
use xxhash_rust::xxh3::xxh3_64;

use super::{EntryKey, Lease, Table};

/// An instance, under its id in `Table::Instances`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StoredInstance {
    pub instance: Instance,
    /// The name of the definition that it is pinned to.
    pub definition: SmolStr,
    /// The `idempotencyKey` of its start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_key: Option<Box<str>>,
    /// The system started it, so no read policy guards what its steps write.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_of_system: bool,
    /// On a shared store, it keeps the other authorities from a running instance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<Box<Lease>>,
    /// Its place among the changes and events of this process, or 0 if it was read from a store.
    #[serde(skip)]
    pub tick: u64,
}

/// The steps, inputs and bindings of a workflow, under its name in `Table::Definitions`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct PinnedDefinition(serde_json::Value);

/// Older entries of an instance's history, in `Table::Histories`. They are moved there so that a
/// transition does not write a long history again.
pub(crate) type EarlierHistory = Arc<[HistoryEntry]>;

impl PinnedDefinition {
    /// The policies are left out, since those of the current graph apply.
    pub(crate) fn new(workflow: &Workflow) -> Self {
        let steps =
            Workflow { start_policy: None, instance_access_policy: None, ..workflow.clone() };
        Self(Encoder::default().encode(&steps))
    }

    pub(crate) fn workflow(&self) -> Workflow {
        decode_value(&self.0).0
    }

    /// A hash of its content.
    pub(crate) fn name(&self) -> SmolStr {
        format_smolstr!("{:016x}", xxh3_64(self.0.to_string().as_bytes()))
    }
}

impl EntryKey {
    pub(crate) fn of_instance(id: SmolStr) -> Self {
        Self { table: Table::Instances, scope: SmolStr::default(), key: id }
    }

    pub(crate) fn of_definition(name: SmolStr) -> Self {
        Self { table: Table::Definitions, scope: SmolStr::default(), key: name }
    }

    /// `first` is the number of its first entry.
    pub(crate) fn of_earlier_history(instance_id: SmolStr, first: u32) -> Self {
        Self { table: Table::Histories, scope: instance_id, key: format_smolstr!("{first}") }
    }

    /// Where the events that have moved an instance are counted.
    pub(crate) fn of_event_count() -> Self {
        Self { table: Table::Histories, scope: SmolStr::default(), key: SmolStr::default() }
    }
}
