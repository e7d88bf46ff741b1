//! The end of an effect. It stays in the store until its outcome event has run.

use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};

use super::Authority;
use super::blobs::OPERATION_FAILED;
use super::dispatch::{Dispatch, Origin, PAYLOAD_INVALID, Verdict, pointer_of};
use super::outbox::effect_report;
use super::pipeline::RECHECK_MS;
use crate::Value;
use crate::adapter::{
    AdapterError, Cause, DeadLetter, EffectRecord, EffectStatus, EntryKey, Fact, Outbound, Report,
    ReportKind, Undelivered,
};
use crate::program::RESULT;

fn outcome_event_id(record: &EffectRecord) -> Option<Id> {
    if record.status == EffectStatus::Succeeded {
        record.succeeded_event_id
    } else {
        record.failed_event_id
    }
}

impl Authority {
    pub(super) fn finish_effect(&mut self, key: EntryKey, answer: Result<Value, AdapterError>) {
        let (subject, result) = (key.clone(), answer.clone());
        self.chore(
            move |authority| authority.stage_finish(&subject, result.clone()),
            |authority, finished| match finished {
                Ok(Some(record)) => {
                    authority.outbox.update_log(&key, &record);
                    authority.report(|| final_report(&record));
                    authority.dispatch_outcome(key.clone(), &record);
                    if record.storage.is_some() {
                        authority.unblock_after(&key);
                    }
                }
                // Another instance finished it, or our own earlier commit was stored after all.
                Ok(None) => {
                    authority.outbox.set_idle(&key);
                    authority.recheck();
                }
                // The answer is known, so the attempt need not be made again.
                Err(_) => authority.wait_with(key, RECHECK_MS, |authority, key| {
                    authority.finish_effect(key, answer)
                }),
            },
        );
    }

    fn stage_finish(
        &mut self,
        key: &EntryKey,
        answer: Result<Value, AdapterError>,
    ) -> Option<EffectRecord> {
        let outbound = self.outbound(key).filter(|outbound| !outbound.record.is_finished())?;
        let (mut record, trace) = (outbound.record.clone(), outbound.trace);
        match answer {
            Ok(result) => (record.status, record.result) = (EffectStatus::Succeeded, Some(result)),
            Err(failure) => {
                (record.status, record.last_error) = (EffectStatus::Failed, Some(failure))
            }
        }
        let kept =
            || Outbound::new(record.clone(), self.lease(self.settings.call_timeout_ms), trace);
        let fact = outcome_event_id(&record).map(|_| Fact::Effect(Arc::new(kept())));
        self.stage_fact(key.clone(), fact);
        if let Some(failure) = &record.last_error {
            let cause = Cause {
                code: failure.code.to_string(),
                pointer: None,
                message: failure.message.clone(),
            };
            self.stage_dead_letter(
                DeadLetter::key(record.id.clone()),
                cause,
                Undelivered::Effect(record.clone()),
            );
        }
        Some(record)
    }

    pub(super) fn dispatch_outcome(&mut self, key: EntryKey, record: &EffectRecord) {
        let Some(event_id) = outcome_event_id(record) else {
            return drop(self.outbox.tasks.remove(&key));
        };
        let payload = self.outcome_payload(record);
        let mut dispatch =
            Dispatch::of_event(self.wiring.event(event_id), payload, Origin::Outcome);
        dispatch.trace = self.outbound(&key).and_then(|outbound| outbound.trace);
        (dispatch.depth, dispatch.mark) = (record.dispatch_depth + 1, Some((key, usize::MAX)));
        self.enqueue(Box::new(dispatch));
    }

    pub(super) fn end_outcome(&mut self, key: &EntryKey, verdict: Verdict) {
        match verdict {
            Verdict::Aborted(_) => return self.outbox.set_idle(key),
            Verdict::Invalid(why) => self.report(|| Report {
                kind: ReportKind::EffectOutcomeRejected,
                code: Some(PAYLOAD_INVALID),
                effect_id: Some(key.key.clone()),
                pointer: pointer_of(&why),
                diagnostics: vec![why],
                ..Report::default()
            }),
            _ => {}
        }
        self.outbox.tasks.remove(key);
    }

    pub(super) fn is_result_read(&self, record: &EffectRecord) -> bool {
        record.succeeded_event_id.is_some_and(|id| self.program.reads_result(id))
    }

    /// With every field that an outcome has. The event takes those that its entity declares.
    fn outcome_payload(&self, record: &EffectRecord) -> Value {
        let integration_id = match &record.storage {
            None => self.operation(record.operation_id).map(|operation| operation.integration_id),
            // A storage has no integration, so it stands for one.
            Some(target) => Some(target.storage_id),
        };
        let failure = record.last_error.as_ref();
        let fields = [
            ("field_effect_id", Some(Value::Text(record.id.clone()))),
            ("field_effect_operation_id", Some(record.operation_id.as_str().into())),
            ("field_effect_integration_id", integration_id.map(|id| id.as_str().into())),
            ("field_effect_idempotency_key", record.idempotency_key.clone().map(Value::Text)),
            ("field_effect_correlation_id", Some(Value::Text(record.transaction_id.clone()))),
            (RESULT, failure.is_none().then(|| record.result.clone().unwrap_or_default())),
            ("field_effect_code", failure.map(|failure| (*failure.code).into())),
            ("field_effect_message", failure.map(|failure| failure.message.as_str().into())),
            (
                "field_effect_retryable",
                failure.map(|failure| (failure.retryable == Some(true)).into()),
            ),
        ];
        Value::Record(fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
    }
}

fn final_report(record: &EffectRecord) -> Report {
    match &record.last_error {
        Some(failure) => failure_report(ReportKind::EffectFailed, record, failure),
        None => effect_report(ReportKind::EffectSucceeded, record),
    }
}

pub(super) fn failure_report(
    kind: ReportKind,
    record: &EffectRecord,
    failure: &AdapterError,
) -> Report {
    let code = if record.storage.is_some() { OPERATION_FAILED } else { "EFFECT_FAILED" };
    let diagnostics =
        vec![Diagnostic::error(code, failure.message.clone()).with("code", &failure.code)];
    Report { code: Some(code), diagnostics, ..effect_report(kind, record) }
}
