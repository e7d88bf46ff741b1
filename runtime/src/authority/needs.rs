//! Whether a host has given every adapter that a program needs.

use axiom_schema::{Diagnostic, Id};
use rustc_hash::FxHashSet;

use crate::Program;
use crate::adapter::Adapters;

pub(super) fn check_adapters(
    program: &Program,
    adapters: &Adapters,
) -> Result<(), Vec<Diagnostic>> {
    let ir = program.ir();
    let mut diagnostics = Vec::new();

    // An operation that the store carries out needs no integration.
    let mut called = FxHashSet::default();
    for operation in ir.integration_operations.values() {
        if !adapters.persistence.takes_inserts() || program.insert_batch(operation.id).is_none() {
            called.insert(operation.integration_id);
        }
    }
    for id in ir.integrations.iter().map(|integration| integration.id) {
        if called.contains(&id) && !adapters.integrations.contains_key(&id) {
            let message = format!("The integration `{id}` has no adapter.");
            diagnostics.push(about(id, "INTEGRATION_ADAPTER_MISSING", message));
        }
    }
    for subscription in &ir.subscriptions {
        if !adapters.sources.contains_key(&subscription.integration_id) {
            diagnostics.push(missing_source(subscription.id));
        }
    }
    for id in ir.storages.iter().map(|storage| storage.id) {
        if !adapters.blob_stores.contains_key(&id) {
            let message = format!("The storage `{id}` has no store.");
            diagnostics.push(about(id, "BLOB_STORE_MISSING", message));
        }
    }
    for operation in ir.integration_operations.values() {
        let id = operation.id;
        let is_batched = program.policies().batch_policy.iter().any(|it| it.operation_id == id);
        let adapter = adapters.integrations.get(&operation.integration_id);
        if is_batched && adapter.is_some_and(|adapter| !adapter.takes_batches()) {
            let message = format!("The adapter of `{id}` takes no batches.");
            diagnostics.push(about(id, "BATCH_UNSUPPORTED", message));
        }
    }
    if diagnostics.is_empty() { Ok(()) } else { Err(diagnostics) }
}

pub(crate) fn missing_source(id: Id) -> Diagnostic {
    about(id, "SUBSCRIPTION_ADAPTER_MISSING", format!("The subscription `{id}` has no source."))
}

fn about(node_id: Id, code: &'static str, message: String) -> Diagnostic {
    let mut diagnostic = Diagnostic::error(code, message);
    diagnostic.node_id = Some(node_id);
    diagnostic
}
