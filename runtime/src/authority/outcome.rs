//! The end of an effect. It stays in the store until its outcome event has run.

use std::sync::Arc;

use axiom_schema::graph::Type;
use axiom_schema::{Diagnostic, FieldId, Id};

use super::Authority;
use super::blobs::OPERATION_FAILED;
use super::dispatch::{Dispatch, Origin, PAYLOAD_INVALID, Verdict};
use super::outbox::effect_report;
use super::pipeline::RECHECK_MS;
use crate::Value;
use crate::adapter::{EffectRecord, EffectStatus, EntryKey, Fact, Failure, Outbound, Report, ReportKind};

const INTEGRATION_ID: &str = "field_effect_integration_id";
const RESULT: &str = "field_effect_result";

fn outcome_event_id(record: &EffectRecord) -> Option<Id> {
    if record.status == EffectStatus::Succeeded { record.succeeded_event_id } else { record.failed_event_id }
}

impl Authority {
    pub(super) fn finish_effect(&mut self, key: EntryKey, answer: Result<Value, Failure>) {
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
                Err(_) => authority.wait_with(key, RECHECK_MS, |authority, key| authority.finish_effect(key, answer)),
            },
        );
    }

    fn stage_finish(&mut self, key: &EntryKey, answer: Result<Value, Failure>) -> Option<EffectRecord> {
        let outbound = self.outbound(key).filter(|outbound| !outbound.record.is_finished())?;
        let (mut record, trace) = (outbound.record.clone(), outbound.trace);
        match answer {
            Ok(result) => (record.status, record.result) = (EffectStatus::Succeeded, Some(result)),
            Err(failure) => (record.status, record.last_error) = (EffectStatus::Failed, Some(failure)),
        }
        let kept = || Outbound {
            record: record.clone(),
            lease: self.lease(self.settings.call_timeout_ms),
            fired: Vec::new(),
            trace,
        };
        let fact = outcome_event_id(&record).map(|_| Fact::Effect(Arc::new(kept())));
        self.stage_fact(key.clone(), fact);
        Some(record)
    }

    pub(super) fn dispatch_outcome(&mut self, key: EntryKey, record: &EffectRecord) {
        let Some(event_id) = outcome_event_id(record) else { return drop(self.outbox.tasks.remove(&key)) };
        let Some(event) = self.wiring.events.get(event_id.as_str()).cloned() else {
            // The effect is older than the application, which has lost the event.
            let (subject, why) =
                (key.clone(), Diagnostic::error(PAYLOAD_INVALID, format!("There is no event `{event_id}`.")));
            return self.chore(
                move |authority| authority.stage_fact(subject.clone(), None),
                move |authority, removal| {
                    authority.end_outcome(&key, removal.map_or_else(Verdict::Aborted, |()| Verdict::Invalid(why)));
                },
            );
        };
        let payload = self.outcome_payload(record, &event.payload_type);
        let mut dispatch = Dispatch::of_event(event, payload, Origin::Outcome);
        dispatch.trace = self.outbound(&key).and_then(|outbound| outbound.trace);
        (dispatch.depth, dispatch.mark) = (record.dispatch_depth + 1, Some((key, usize::MAX)));
        self.enqueue(Box::new(dispatch));
    }

    pub(super) fn end_outcome(&mut self, key: &EntryKey, verdict: Verdict) {
        match verdict {
            Verdict::Aborted(_) => return self.outbox.set_idle(key),
            Verdict::Invalid(why) => self.report(|| Report {
                kind: ReportKind::EffectOutcomeDiscarded,
                code: Some(PAYLOAD_INVALID),
                effect_id: Some(key.key.clone()),
                diagnostics: vec![why],
                ..Report::default()
            }),
            _ => {}
        }
        self.outbox.tasks.remove(key);
    }

    /// Whether the event of the effect's success declares a field for its result.
    pub(super) fn is_result_read(&self, record: &EffectRecord) -> bool {
        let event = record.succeeded_event_id.and_then(|id| self.wiring.events.get(id.as_str()));
        event.is_some_and(|event| self.declares(&event.payload_type, RESULT))
    }

    fn declares(&self, payload_type: &Type, field_id: &str) -> bool {
        let entity = payload_type.bare().entity().and_then(|id| self.program.entity(id));
        entity.is_some_and(|(_, entity)| entity.field(FieldId::new(field_id)).is_some())
    }

    fn outcome_payload(&self, record: &EffectRecord, declared: &Type) -> Value {
        let integration_id = match &record.storage {
            None => self.operation(record.operation_id).map(|operation| operation.integration_id),
            // A storage has no integration, so it stands for one where the event's type asks for that.
            Some(target) => (declared.bare().entity().and_then(|id| self.program.entity(id)))
                .and_then(|(_, entity)| entity.field(FieldId::new(INTEGRATION_ID)).map(|_| target.storage_id)),
        };
        let failure = record.last_error.as_ref();
        let fields = [
            ("field_effect_id", Some(Value::Text(record.id.clone()))),
            ("field_effect_operation_id", Some(record.operation_id.as_str().into())),
            (INTEGRATION_ID, integration_id.map(|id| id.as_str().into())),
            ("field_effect_idempotency_key", record.idempotency_key.clone().map(Value::Text)),
            ("field_effect_correlation_id", Some(Value::Text(record.transaction_id.clone()))),
            (RESULT, failure.is_none().then(|| record.result.clone().unwrap_or_default())),
            ("field_effect_code", failure.map(|failure| (*failure.code).into())),
            ("field_effect_message", failure.map(|failure| failure.message.as_str().into())),
            ("field_effect_retryable", failure.map(|failure| (failure.retryable == Some(true)).into())),
        ];
        Value::Record(fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
    }
}

fn final_report(record: &EffectRecord) -> Report {
    let Some(failure) = &record.last_error else { return effect_report(ReportKind::EffectSucceeded, record) };
    let code = if record.storage.is_some() { OPERATION_FAILED } else { "EFFECT_FAILED" };
    let diagnostics = vec![Diagnostic::error(code, failure.message.clone()).with("code", &failure.code)];
    Report { code: Some(code), diagnostics, ..effect_report(ReportKind::EffectFailed, record) }
}
