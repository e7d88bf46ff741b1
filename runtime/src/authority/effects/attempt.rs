//! The attempts of an effect. Each is recorded in the store before it is made.

use std::sync::Arc;

use super::outcome::error_report;
use super::slots::LaneId;
use super::{Effects, first_unfinished};
use crate::adapter::{
    AdapterError, BlobInfo, BlobStore, Cancellation, Completion, EffectRecord, EffectStatus,
    EntryKey, Fact, OperationCall, Outbound, Report, ReportKind, StorageTarget,
};
use crate::authority::Authority;
use crate::authority::backoff::Backoff;
use crate::authority::blobs::Storage;
use crate::authority::core::{Core, Deadline};
use crate::authority::integrations::adapter_of;
use crate::transport::outbound::indeterminate;
use crate::{StorageOperation, Value};

/// What came of trying to record an attempt.
enum Recorded {
    Begun(Arc<Outbound>),
    /// An earlier effect on the same object is unfinished.
    Blocked,
    /// The operation is unsafe to repeat, and nobody knows what became of an earlier attempt.
    Indeterminate,
    /// Another instance has the effect, or has finished it.
    Gone,
}

impl Effects {
    pub(super) fn queue_attempt(&mut self, core: &mut Core, key: EntryKey) {
        let outbound = core.ledger.effect(&key);
        let rule = outbound.and_then(|it| self.integrations.rule(it.record.operation_id));
        self.slots.queue(key, rule.map(|rule| rule.integration_id));
        self.fill_slots(core);
    }

    fn fill_slots(&mut self, core: &mut Core) {
        while !core.admission.is_stopped()
            && let Some((key, lane_id)) = self.slots.take(core.settings.max_concurrent_effects)
        {
            let subject = key.clone();
            core.queue.chore(
                "effect-attempt",
                move |authority| authority.effects.stage_attempt(&mut authority.core, &subject),
                move |Authority { core, effects, .. }, recorded| {
                    match recorded {
                        Ok(Recorded::Begun(outbound)) => {
                            return effects.attempt(core, key, outbound, lane_id);
                        }
                        Ok(Recorded::Indeterminate) => {
                            effects.finish(
                                core,
                                key,
                                Err(indeterminate("An attempt was cut short.")),
                            );
                        }
                        Ok(Recorded::Gone) => _ = effects.tasks.remove(&key),
                        Ok(Recorded::Blocked) | Err(_) => effects.set_idle(&key),
                    }
                    effects.free_slot(core, lane_id);
                },
            );
        }
    }

    fn free_slot(&mut self, core: &mut Core, lane_id: LaneId) {
        self.slots.free(lane_id);
        self.fill_slots(core);
    }

    fn stage_attempt(&self, core: &mut Core, key: &EntryKey) -> Recorded {
        let Some(outbound) = core.ledger.effect(key) else { return Recorded::Gone };
        let record = &outbound.record;
        if record.is_finished() || core.instance.must_respect(&outbound.lease) {
            return Recorded::Gone;
        }
        if record.storage.is_some() && first_unfinished(core, key).as_ref() != Some(key) {
            return Recorded::Blocked;
        }
        if self.integrations.rule(record.operation_id).is_some_and(|rule| rule.is_unsafe)
            && record.attempts > self.tasks.get(key).map_or(0, |task| task.repeatable_attempts)
        {
            return Recorded::Indeterminate;
        }
        // The graph lacks its operation or its storage, so the attempt will fail without a call.
        let Some(backoff) = backoff_of(core, record) else {
            return Recorded::Begun(Arc::clone(outbound));
        };
        // A last attempt that a crash cut short may never have been made, so it is made again under
        // the same number.
        let attempts = record.attempts.saturating_add(1).min(backoff.max_attempts);
        let busy_ms = self.timeout_ms(core, record) + backoff.delay_after(attempts).unwrap_or(0.0);
        let mut outbound = Outbound::clone(outbound);
        (outbound.record.status, outbound.record.attempts) = (EffectStatus::Running, attempts);
        outbound.lease = core.instance.lease(busy_ms);
        let outbound = Arc::new(outbound);
        core.stage_fact(key.clone(), Some(Fact::Effect(Arc::clone(&outbound))));
        Recorded::Begun(outbound)
    }

    fn timeout_ms(&self, core: &Core, record: &EffectRecord) -> f64 {
        self.integrations.timeout_ms(record.operation_id, core.settings.effect_timeout_ms)
    }

    fn attempt(
        &mut self,
        core: &mut Core,
        key: EntryKey,
        outbound: Arc<Outbound>,
        lane_id: LaneId,
    ) {
        let (record, operation_id) = (&outbound.record, outbound.record.operation_id);
        let timeout_ms = self.timeout_ms(core, record);
        let trace = core.adapters.telemetry.span(outbound.trace);
        let started_ms = core.clock().elapsed_ms();
        self.update_log(&key, record);
        core.report(|| Report::of_effect(ReportKind::EffectAttempted, record));

        let store = record.storage.as_ref().and_then(|target| {
            Some((Storage::find(core, target.storage_id.as_str()).ok()?.store(core), target))
        });
        let is_resumed = self.tasks.get(&key).is_some_and(|task| task.is_resumed);
        let is_result_read =
            record.succeeded_event_id.is_some_and(|id| core.program.reads_result(id));
        let (cancellation, interest) = Cancellation::new();
        let integration = adapter_of(core, operation_id);
        let call = |done: Completion<Value>| match (store, integration) {
            (Some((store, target)), _) => call_store(&*store, target, done),
            (None, Ok(integration)) => {
                let arguments = record.arguments.as_record().cloned().unwrap_or_default();
                let declared_key = record.idempotency_key.clone().filter(|key| !key.is_empty());
                let call = OperationCall {
                    idempotency_key: Some(declared_key.unwrap_or_else(|| record.id.clone())),
                    is_resumed,
                    is_repeat: is_resumed || outbound.is_retried || record.attempts > 1,
                    is_result_read,
                    trace,
                    cancellation,
                    ..OperationCall::new(operation_id, arguments, timeout_ms)
                };
                integration.effect(call, done);
            }
            (None, Err(error)) => done.fail(error),
        };

        let attempted = Arc::clone(&outbound);
        let deadline = Deadline::Operation { timeout_ms, is_declared: false };
        core.ask(deadline, call, move |Authority { core, reads, effects, .. }, answer| {
            drop(interest);
            reads.invalidate_after_effect(core, attempted.record.action_id);
            let answer = answer.map_err(|error| effects.integrations.conclude(operation_id, error));
            let word = if answer.is_ok() { "ok" } else { "failed" };
            let duration_ms = core.clock().elapsed_ms() - started_ms;
            let telemetry = &core.adapters.telemetry;
            telemetry.end(trace, "effect.attempt", operation_id.as_str(), word, duration_ms);
            effects.end_attempt(core, key, &attempted.record, answer);
            effects.free_slot(core, lane_id);
        });
    }

    /// Finishes the effect, or waits for its next attempt.
    fn end_attempt(
        &mut self,
        core: &mut Core,
        key: EntryKey,
        record: &EffectRecord,
        answer: Result<Value, AdapterError>,
    ) {
        let error = match answer {
            Err(error) if error.retryable != Some(false) => error,
            answer => return self.finish(core, key, answer),
        };
        let backoff = backoff_of(core, record);
        let Some(delay_ms) = backoff.and_then(|backoff| backoff.delay_after(record.attempts))
        else {
            return self.finish(core, key, Err(error));
        };
        if let Some(pause_ms) = error.retry_after_ms {
            store_pause(core, key.clone(), pause_ms);
        }
        if let Some(task) = self.tasks.get_mut(&key) {
            task.repeatable_attempts = record.attempts;
        }
        core.report(|| error_report(ReportKind::EffectAttemptFailed, record, &error));
        let delay_ms = delay_ms.max(error.retry_after_ms.unwrap_or(0.0));
        self.wait(core, key, delay_ms, Self::queue_attempt);
    }
}

fn call_store(store: &dyn BlobStore, target: &StorageTarget, done: Completion<Value>) {
    match target.operation {
        StorageOperation::Commit => {
            store.commit(&target.key, done.map(|info: BlobInfo| info.blob_ref()));
        }
        StorageOperation::Delete => {
            let result = Value::Text(target.key.clone());
            store.delete(&target.key, done.map(|()| result));
        }
    }
}

/// `None` if the graph lacks the effect's operation or storage.
fn backoff_of(core: &Core, record: &EffectRecord) -> Option<Backoff> {
    let retry = match &record.storage {
        Some(target) => &Storage::find(core, target.storage_id.as_str()).ok()?.node(core).retry,
        None => &core.program.operation(record.operation_id)?.retry,
    };
    // The caller has been told that the file is kept, and nobody can download it until its commit
    // succeeds.
    if retry.is_none() && record.storage.is_some() && core.settings.retries_storage_effects {
        return Some(Backoff::ENDLESS);
    }
    Some(Backoff::of_effects(retry.as_ref()))
}

/// Stores a pause that the service has asked for, so that a restart or another instance keeps to it
/// too.
fn store_pause(core: &mut Core, key: EntryKey, pause_ms: f64) {
    let not_before_unix_ms = Some(core.clock().unix_ms().saturating_add(pause_ms as u64));
    let stage = move |Authority { core, .. }: &mut Authority| {
        if let Some(outbound) = core.ledger.effect(&key)
            && !core.instance.must_respect(&outbound.lease)
        {
            let outbound = Outbound { not_before_unix_ms, ..Outbound::clone(outbound) };
            core.stage_fact(key.clone(), Some(Fact::Effect(Arc::new(outbound))));
        }
    };
    core.queue.chore("effect-pause", stage, |_, _| ());
}
