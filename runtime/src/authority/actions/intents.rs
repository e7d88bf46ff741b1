//! The effects that an action asks for, on their way into the outbox.

use axiom_engine::Intent;
use axiom_schema::Diagnostic;
use smol_str::SmolStr;

use super::{Invoker, inserts};
use crate::Value;
use crate::adapter::{
    EffectRecord, EffectStatus, Outbound, Report, ReportKind, StorageTarget, TransactionOutcome,
};
use crate::authority::blobs;
use crate::authority::codes::BUSY;
use crate::authority::core::{Core, Group};

/// Whether the authority can take on all of these effects.
pub(super) fn check(core: &Core, intents: &[Intent], invoker: &Invoker) -> Result<(), Diagnostic> {
    let limit = core.settings.max_pending_effects;
    if !intents.is_empty() && core.ledger.group(Group::Effects).len() + intents.len() > limit {
        let message = format!("No more than {limit} effects may be unfinished.");
        return Err(Diagnostic::error(BUSY, message));
    }
    for intent in intents {
        match &intent.storage {
            Some(target) => blobs::check_not_swept(core, target)?,
            None => inserts::check(core, intent, invoker)?,
        }
    }
    Ok(())
}

pub(super) fn stage(core: &mut Core, intent: Intent, transaction_id: &SmolStr, invoker: &Invoker) {
    let rows = inserts::rows(core, &intent, &invoker.caller.principal);
    let storage = intent.storage.map(|storage| StorageTarget {
        storage_id: storage.storage_id,
        operation: storage.operation,
        key: storage.key,
    });
    let record = EffectRecord {
        id: intent.id,
        transaction_id: transaction_id.clone(),
        action_id: intent.action_id,
        outcome: TransactionOutcome::Committed,
        operation_id: intent.operation_id,
        arguments: Value::Record(intent.arguments),
        storage,
        idempotency_key: intent.idempotency_key,
        succeeded_event_id: intent.succeeded_event_id,
        failed_event_id: intent.failed_event_id,
        status: EffectStatus::Pending,
        attempts: 0,
        dispatch_depth: invoker.depth,
        result: None,
        last_error: None,
    };
    core.stage_report(|_| Report::of_effect(ReportKind::EffectRequested, &record));
    let outbound = Outbound::new(record, core.instance.lease(0.0), invoker.trace);
    match rows {
        Some(rows) => inserts::stage(core, outbound, rows, invoker.trigger_id),
        None => core.stage_effect(outbound),
    }
}
