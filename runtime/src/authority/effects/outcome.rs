//! The end of an effect. It stays in the outbox until its outcome event has run.

use std::sync::Arc;

use axiom_engine::EFFECT_RESULT_FIELD;
use axiom_schema::{Diagnostic, Id};

use super::{Effects, first_unfinished};
use crate::adapter::{
    AdapterError, Cause, DeadLetter, EffectRecord, EffectStatus, EntryKey, Fact, Firing, Outbound,
    Report, ReportKind, Undelivered,
};
use crate::authority::codes::{BLOB_OPERATION_FAILED, PAYLOAD_INVALID};
use crate::authority::core::{Core, RECHECK_MS, recheck};
use crate::authority::dispatch::{Dispatch, DispatchEnd, Origin, pointer_of};
use crate::authority::{Authority, dead_letters};
use crate::{Program, Value};

impl Effects {
    /// Commits the answer to an effect's last attempt, and then dispatches its outcome.
    pub(super) fn finish(
        &mut self,
        core: &mut Core,
        key: EntryKey,
        answer: Result<Value, AdapterError>,
    ) {
        let (subject, result) = (key.clone(), answer.clone());
        let stage = move |authority: &mut Authority| {
            stage_finish(&mut authority.core, &subject, result.clone())
        };
        core.queue.chore("effect-finish", stage, |authority, finished| {
            let Authority { core, effects, .. } = authority;
            match finished {
                Ok(Some(record)) => {
                    effects.update_log(&key, &record);
                    core.report(|| final_report(&record));
                    effects.dispatch_outcome(core, key.clone(), &record);
                    if record.storage.is_some() {
                        effects.unblock_after(core, &key);
                    }
                }
                // Another instance finished it, or our own earlier commit was stored after all.
                Ok(None) => {
                    effects.set_idle(&key);
                    recheck(authority);
                }
                // The answer is known, so only the commit is tried again and not the attempt.
                Err(_) => effects.wait(core, key, RECHECK_MS, |effects, core, key| {
                    effects.finish(core, key, answer);
                }),
            }
        });
    }

    pub(super) fn dispatch_outcome(
        &mut self,
        core: &mut Core,
        key: EntryKey,
        record: &EffectRecord,
    ) {
        let Some(event_id) = outcome_event_id(record) else {
            self.tasks.remove(&key);
            return;
        };
        let (event, payload) = (self.events.named(event_id), payload_of(&core.program, record));
        let mut dispatch = Dispatch::of_event(event, payload, Outcome(key.clone()));
        dispatch.trace = core.ledger.effect(&key).and_then(|outbound| outbound.trace);
        dispatch.depth = record.dispatch_depth + 1;
        dispatch.mark = Some((key, usize::MAX));
        core.queue.push(Box::new(dispatch));
    }

    /// Lets the next effect on the same object go.
    fn unblock_after(&mut self, core: &mut Core, key: &EntryKey) {
        if let Some(next) = first_unfinished(core, key)
            && let Some(task) = self.tasks.get_mut(&next).filter(|task| task.is_idle)
        {
            task.is_idle = false;
            self.queue_attempt(core, next);
        }
    }
}

/// The outcome event of the effect under this key.
struct Outcome(EntryKey);

impl Origin for Outcome {
    const KIND: &str = "outcome";

    fn end(self, authority: &mut Authority, ending: DispatchEnd, _: Vec<Firing>) {
        match ending {
            DispatchEnd::Aborted(_) => return authority.effects.set_idle(&self.0),
            DispatchEnd::Invalid(why) => authority.core.report(|| Report {
                kind: ReportKind::EffectOutcomeRejected,
                code: Some(PAYLOAD_INVALID),
                effect_id: Some(self.0.key.clone()),
                pointer: pointer_of(&why),
                diagnostics: vec![why],
                ..Report::default()
            }),
            DispatchEnd::Applied | DispatchEnd::Duplicate | DispatchEnd::Failed => {}
        }
        authority.effects.tasks.remove(&self.0);
    }
}

/// Returns the finished record, or `None` if the effect was finished already.
fn stage_finish(
    core: &mut Core,
    key: &EntryKey,
    answer: Result<Value, AdapterError>,
) -> Option<EffectRecord> {
    let outbound = core.ledger.effect(key).filter(|outbound| !outbound.record.is_finished())?;
    let (mut record, trace) = (outbound.record.clone(), outbound.trace);
    match answer {
        Ok(result) => (record.status, record.result) = (EffectStatus::Succeeded, Some(result)),
        Err(error) => (record.status, record.last_error) = (EffectStatus::Failed, Some(error)),
    }
    let fact = outcome_event_id(&record).map(|_| {
        let lease = core.instance.lease(core.settings.call_timeout_ms);
        Fact::Effect(Arc::new(Outbound::new(record.clone(), lease, trace)))
    });
    core.stage_fact(key.clone(), fact);
    if let Some(error) = &record.last_error {
        let (code, message) = (error.code.to_string(), error.message.clone());
        let cause = Cause { code, pointer: None, message };
        let letter_key = DeadLetter::key(record.id.clone());
        dead_letters::stage(core, letter_key, cause, Undelivered::Effect(record.clone()));
    }
    Some(record)
}

fn outcome_event_id(record: &EffectRecord) -> Option<Id> {
    if record.status == EffectStatus::Succeeded {
        record.succeeded_event_id
    } else {
        record.failed_event_id
    }
}

/// A payload with every field that an outcome has. The event takes those that its entity declares.
fn payload_of(program: &Program, record: &EffectRecord) -> Value {
    let integration_id = match &record.storage {
        None => program.operation(record.operation_id).map(|operation| operation.integration_id),
        // A storage has no integration, so its own id stands in.
        Some(target) => Some(target.storage_id),
    };
    let error = record.last_error.as_ref();
    let fields = [
        ("field_effect_id", Some(Value::Text(record.id.clone()))),
        ("field_effect_operation_id", Some(record.operation_id.as_str().into())),
        ("field_effect_integration_id", integration_id.map(|id| id.as_str().into())),
        ("field_effect_idempotency_key", record.idempotency_key.clone().map(Value::Text)),
        ("field_effect_correlation_id", Some(Value::Text(record.transaction_id.clone()))),
        (EFFECT_RESULT_FIELD, error.is_none().then(|| record.result.clone().unwrap_or_default())),
        ("field_effect_code", error.map(|error| (*error.code).into())),
        ("field_effect_message", error.map(|error| error.message.as_str().into())),
        ("field_effect_retryable", error.map(|error| (error.retryable == Some(true)).into())),
    ];
    Value::Record(fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}

fn final_report(record: &EffectRecord) -> Report {
    match &record.last_error {
        Some(error) => error_report(ReportKind::EffectFailed, record, error),
        None => Report::of_effect(ReportKind::EffectSucceeded, record),
    }
}

pub(super) fn error_report(
    kind: ReportKind,
    record: &EffectRecord,
    error: &AdapterError,
) -> Report {
    let code = if record.storage.is_some() { BLOB_OPERATION_FAILED } else { "EFFECT_FAILED" };
    let diagnostics =
        vec![Diagnostic::error(code, error.message.clone()).with("code", &error.code)];
    Report { code: Some(code), diagnostics, ..Report::of_effect(kind, record) }
}
