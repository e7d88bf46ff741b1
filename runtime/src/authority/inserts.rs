//! Effects that are carried out inside their action's commit, as `insertBatch` declares.
//!
//! The store names the first insert of a commit that it refuses. Every turn is then decided again,
//! since a later one may have read what the refused action wrote, and this time that action fails
//! like any other.

use std::sync::Arc;

use axiom_schema::transport::{ColumnValue, InsertBatch};
use axiom_schema::{Diagnostic, Id};

use super::Authority;
use super::call::Invoker;
use super::outbox::effect_report;
use crate::Value;
use crate::adapter::{
    EffectStatus, EntryKey, Fact, Insert, MAX_INSERT_BYTES, Outbound, ReportKind,
};
use crate::engine::Intent;

/// An insert that waits for the store.
pub(super) struct Staged {
    /// The position of its turn in the batch.
    pub turn: usize,
    trigger_id: Option<Id>,
    insert: Insert,
    outbound: Outbound,
}

/// Why an action of some turn must fail. One turn can fire several triggers.
pub(super) struct Refused {
    trigger_id: Option<Id>,
    why: Diagnostic,
}

impl Staged {
    pub(super) fn refused(&self) -> Option<Refused> {
        let failure = self.insert.answer.get()?.as_ref().err()?;
        let message =
            format!("`{}` inserted nothing: {}.", self.insert.operation_id, failure.message);
        let why = Diagnostic::error("INSERT_REFUSED", message).with("code", &failure.code);
        Some(Refused { trigger_id: self.trigger_id, why })
    }
}

impl Authority {
    fn insert_policy(&self, intent: &Intent) -> Option<&InsertBatch> {
        self.program.insert_batch(intent.operation_id).filter(|_| intent.storage.is_none())
    }

    pub(super) fn refuse_insert(
        &self,
        intent: &Intent,
        invoker: &Invoker,
    ) -> Option<Box<Diagnostic>> {
        let (policy, id) = (self.insert_policy(intent)?, intent.operation_id);
        let refusal = |code: &'static str, why: String| {
            Some(Box::new(Diagnostic::error(code, format!("`{id}` inserted nothing: {why}."))))
        };
        let items = intent.arguments.get(policy.input_field.as_str()).unwrap_or(&Value::Null);
        let parameter = self
            .operation(id)?
            .parameters
            .iter()
            .find(|parameter| parameter.id == policy.input_field);
        let misfits =
            parameter.and_then(|it| Some(self.program.misfits(items, it.value_type.as_ref()?)));
        let (count, most) =
            (items.as_list().map_or(0, |list| list.len() as u64), policy.max_items());
        let lacking = policy.values.values().find_map(|value| match value {
            ColumnValue::Principal { field }
                if invoker.principal.field(field.as_str()).is_blank() =>
            {
                Some(field)
            }
            _ => None,
        });
        if let Some(field) = lacking {
            refusal("AUTHORIZATION_DENIED", format!("the caller has no `{field}`"))
        } else if invoker.request_id.is_none() && !invoker.is_system && !invoker.is_dry_run {
            refusal(
                "REQUEST_ID_REQUIRED",
                "the request needs a `requestId`, so that a repeat inserts nothing".into(),
            )
        } else if !(1..=most).contains(&count) {
            refusal("LIMIT_EXCEEDED", format!("it takes 1 to {most} items, and was given {count}"))
        } else if let Some(misfit) = misfits.iter().flatten().next() {
            refusal(
                "TYPE_MISMATCH",
                format!("`{}{}` {}", policy.input_field, misfit.pointer, misfit.message),
            )
        } else if items.canonical().len() > MAX_INSERT_BYTES {
            refusal(
                "LIMIT_EXCEEDED",
                format!("its items may take at most {MAX_INSERT_BYTES} bytes"),
            )
        } else {
            let refused = self
                .pipeline
                .refused
                .iter()
                .find(|refused| refused.trigger_id == invoker.trigger_id)?;
            Some(Box::new(refused.why.clone()))
        }
    }

    /// The rows, if the store is to carry out this effect. In a scenario it is a scripted effect
    /// like any other.
    pub(super) fn rows_to_insert(&self, intent: &Intent, principal: &Value) -> Option<Arc<str>> {
        let policy =
            self.insert_policy(intent).filter(|_| self.adapters.persistence.takes_inserts())?;
        let row = |item: &Value| {
            let cells = policy.values.iter().map(|(column, value)| match value {
                ColumnValue::Item { field } => {
                    (column.as_str(), item.field(field.as_str()).clone())
                }
                ColumnValue::Principal { field } => {
                    (column.as_str(), principal.field(field.as_str()).clone())
                }
                ColumnValue::Unknown(_) => (column.as_str(), Value::Null),
            });
            Value::Record(cells.collect())
        };
        let items = intent.arguments.get(policy.input_field.as_str())?.as_list()?;
        Some(Value::from(items.iter().map(row).collect::<Vec<_>>()).canonical().into())
    }

    /// The effect is staged as one that has succeeded, since it is stored only if it has.
    pub(super) fn stage_insert(
        &mut self,
        key: EntryKey,
        mut outbound: Outbound,
        rows: Arc<str>,
        trigger_id: Option<Id>,
    ) {
        (outbound.record.status, outbound.record.attempts) = (EffectStatus::Succeeded, 1);
        outbound.lease = self.lease(self.settings.call_timeout_ms);
        if outbound.record.succeeded_event_id.is_some() {
            self.stage_fact(key.clone(), Some(Fact::Effect(Arc::new(outbound.clone()))));
        }
        let (operation_id, program) = (outbound.record.operation_id, Arc::clone(&self.program));
        let insert = Insert { operation_id, rows, program, key, answer: Arc::default() };
        self.pipeline.stage_insert(insert.clone(), |turn| Staged {
            turn,
            trigger_id,
            insert,
            outbound,
        });
    }

    /// The rows are durable, and so is their result: the ledger learns what the store already
    /// holds.
    pub(super) fn conclude_insert(&mut self, Staged { insert, mut outbound, .. }: Staged) {
        outbound.record.result = insert.answer.get().cloned().and_then(Result::ok);
        let outbound = Arc::new(outbound);
        if self.outbound(&insert.key).is_some() {
            let entry = self.ledger.entry_for(&insert.key, Fact::Effect(Arc::clone(&outbound)));
            self.ledger.set(&insert.key, Some(entry));
        }
        self.report(|| effect_report(ReportKind::EffectSucceeded, &outbound.record));
        self.take_up_effect(insert.key, &outbound.record, false);
    }
}
