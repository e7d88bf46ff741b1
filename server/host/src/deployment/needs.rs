//! What a plan needs from a deployment.

use axiom_runtime::Program;
use axiom_schema::Id;
use axiom_schema::graph::Op;
use axiom_schema::ir::{ServerIr, StorageNode};
use indexmap::{IndexMap, IndexSet};
use serde::de::IgnoredAny;

use super::file::{Grants, Outline};

/// The resource that stands for every `serverCache`.
pub(super) const CACHE: &str = "cache";

/// The parts of the file that bind resources.
#[derive(Clone, Copy)]
pub(super) enum Section {
    Storages,
    Integrations,
    Sources,
}

impl Section {
    pub(super) const ALL: [Self; 3] = [Self::Storages, Self::Integrations, Self::Sources];

    pub(super) fn key(self) -> &'static str {
        ["storages", "integrations", "sources"][self as usize]
    }

    pub(super) fn bound(self, outline: &Outline) -> &IndexMap<String, IgnoredAny> {
        [&outline.storages, &outline.integrations, &outline.sources][self as usize]
    }

    /// The resources that need a provider here.
    pub(super) fn needed(self, program: &Program) -> IndexSet<Id> {
        let ir = program.ir();
        match self {
            Self::Storages => ir.storages.iter().map(|storage| storage.id).collect(),
            Self::Integrations => {
                // The store itself carries out a batched insert.
                let inserts = &program.policies().insert_batch;
                let is_insert = |id: Id| inserts.iter().any(|policy| policy.operation_id == id);
                let operations = ir.integration_operations.values().filter(|it| !is_insert(it.id));
                operations.map(|it| it.integration_id).collect()
            }
            Self::Sources => {
                ir.subscriptions.iter().map(|subscription| subscription.integration_id).collect()
            }
        }
    }
}

/// The grants that a program needs. An authority can reach no other operation, so grants are
/// checked only once, at the start.
pub(super) fn grants(program: &Program) -> Grants {
    let ir = program.ir();
    let operations =
        ir.integration_operations.values().map(|it| (it.integration_id, it.id.as_str()));
    let subscriptions = ir.subscriptions.iter().map(|it| (it.integration_id, it.id.as_str()));
    let stores =
        ir.storages.iter().flat_map(|storage| of_store(ir, storage).map(|name| (storage.id, name)));
    let mut grants = Grants::new();
    for (resource, operation) in operations.chain(subscriptions).chain(stores) {
        grants.entry(resource.to_string()).or_default().push(operation.to_owned());
    }
    let policies = program.policies();
    let is_batched = |id: Id| policies.batch_policy.iter().any(|policy| policy.operation_id == id);
    for operation in ir.integration_operations.values().filter(|operation| is_batched(operation.id))
    {
        grants
            .entry(operation.integration_id.to_string())
            .or_default()
            .push(format!("{}.batch", operation.id));
    }
    if has_cache(program) {
        let of_cache = grants.entry(CACHE.to_owned()).or_default();
        of_cache.push("lookup".to_owned());
        if policies.server_cache.iter().any(|policy| !policy.invalidate_on.is_empty()) {
            of_cache.push("invalidate".to_owned());
        }
    }
    grants
}

pub(super) fn has_cache(program: &Program) -> bool {
    !program.policies().server_cache.is_empty()
}

fn of_store(ir: &ServerIr, storage: &StorageNode) -> impl Iterator<Item = &'static str> {
    let is_used = |is_wanted: fn(&Op) -> bool| {
        let mut operations = ir.actions.values().flat_map(|action| action.all_operations());
        operations.any(|op| is_wanted(op) && op.storage_id() == Some(&storage.id))
    };
    let uses = [
        ("stage", storage.upload_authorization.is_some()),
        ("commit", is_used(|op| matches!(op, Op::BlobCommit(_)))),
        // Every download and every reference in an argument is looked up.
        ("metadata", true),
        ("read", storage.read_authorization.is_some()),
        ("delete", is_used(|op| matches!(op, Op::BlobDelete(_)))),
    ];
    uses.into_iter().filter_map(|(name, is_needed)| is_needed.then_some(name))
}

/// Each grant of `one` that `other` lacks, as a resource and an operation.
pub(super) fn difference<'a>(
    one: &'a Grants,
    other: &'a Grants,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let is_in_other =
        |resource: &str, operation| other.get(resource).is_some_and(|all| all.contains(operation));
    one.iter().flat_map(move |(resource, operations)| {
        let lacking = operations.iter().filter(move |operation| !is_in_other(resource, *operation));
        lacking.map(move |operation| (resource.as_str(), operation.as_str()))
    })
}
