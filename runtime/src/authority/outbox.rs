//! Effects, from the commit that asks for one to its last attempt. Each attempt is recorded before
//! it is made.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};
use smol_str::SmolStr;

use super::Authority;
use super::call::Invoker;
use super::inbox::Patience;
use super::ledger::Group;
use super::outcome::failure_report;
use super::pipeline::Sequel;
use super::query::unknown_operation;
use super::slots::{LaneId, Slots};
use super::wiring::Backoff;
use crate::adapter::{
    AdapterError, BlobInfo, Cancellation, Completion, EffectRecord, EffectStatus, EntryKey, Fact,
    OperationCall, Outbound, Report, ReportKind, StorageTarget, Table, Timer, TransactionOutcome,
};
use crate::engine::Intent;
use crate::policy::outbound::indeterminate;
use crate::{StorageOperation, Value};

const LOG_LENGTH: usize = 1000;

/// An effect that this instance has taken up.
pub(super) struct Task {
    /// Counted from the first record that was ever logged.
    log_position: usize,
    is_resumed: bool,
    /// How many attempts this instance knows to have failed in a way that allows another.
    repeatable_attempts: u32,
    /// Nothing will move it on until it is driven again.
    pub is_idle: bool,
    pub timer: Option<Timer>,
}

#[derive(Default)]
pub(super) struct Outbox {
    pub tasks: HashMap<EntryKey, Task>,
    slots: Slots,
    log: VecDeque<EffectRecord>,
    pruned: usize,
}

impl Outbox {
    pub(super) fn cancel_retries(&mut self) {
        self.slots.forget_waiting();
        self.tasks.values_mut().for_each(|task| task.timer = None);
    }

    pub(super) fn update_log(&mut self, key: &EntryKey, record: &EffectRecord) {
        let position =
            self.tasks.get(key).and_then(|task| task.log_position.checked_sub(self.pruned));
        if let Some(logged) = position.and_then(|position| self.log.get_mut(position)) {
            logged.clone_from(record);
        }
    }

    pub(super) fn set_idle(&mut self, key: &EntryKey) {
        self.tasks.get_mut(key).into_iter().for_each(|task| task.is_idle = true);
    }
}

enum Attempt {
    Begun(Arc<Outbound>),
    /// An earlier effect on the same object is unfinished.
    Blocked,
    /// It is unsafe, and nobody knows what became of an earlier attempt.
    Indeterminate,
    /// Another instance has it, or has finished it.
    Gone,
}

/// Effects on one object share a scope, which orders them.
pub(super) fn object_scope(storage_id: Id, key: &str) -> SmolStr {
    smol_str::format_smolstr!("{}:{storage_id}/{key}", storage_id.as_str().len())
}

pub(super) fn effect_key(record: &EffectRecord) -> EntryKey {
    let scope = record.storage.as_ref().map(|target| object_scope(target.storage_id, &target.key));
    EntryKey { table: Table::Effects, scope: scope.unwrap_or_default(), key: record.id.clone() }
}

pub(super) fn effect_report(kind: ReportKind, record: &EffectRecord) -> Report {
    let (action_id, effect_id, operation_id) =
        (Some(record.action_id), Some(record.id.clone()), Some(record.operation_id));
    Report {
        kind,
        action_id,
        effect_id,
        operation_id,
        attempt: Some(record.attempts).filter(|n| *n > 0),
        ..Report::default()
    }
}

impl Authority {
    /// The newest effects that this instance committed or resumed, oldest first.
    pub fn effect_log(&self) -> Vec<EffectRecord> {
        self.outbox.log.iter().cloned().collect()
    }

    /// The part of the effect log that is about blobs.
    pub fn blob_log(&self) -> Vec<EffectRecord> {
        self.outbox.log.iter().filter(|record| record.storage.is_some()).cloned().collect()
    }

    pub(super) fn stage_effect(
        &mut self,
        intent: Intent,
        transaction_id: &SmolStr,
        invoker: &Invoker,
    ) {
        let rows = self.rows_to_insert(&intent, &invoker.principal);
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
        self.stage_report(|_| effect_report(ReportKind::EffectRequested, &record));
        let outbound = Outbound::new(record, self.lease(0.0), invoker.trace);
        match rows {
            Some(rows) => {
                self.stage_insert(effect_key(&outbound.record), outbound, rows, invoker.trigger_id)
            }
            None => self.stage_outbound(outbound),
        }
    }

    /// Puts an effect in the outbox. It is attempted once that is durable.
    pub(super) fn stage_outbound(&mut self, outbound: Outbound) {
        let (key, outbound) = (effect_key(&outbound.record), Arc::new(outbound));
        self.stage_fact(key.clone(), Some(Fact::Effect(Arc::clone(&outbound))));
        self.pipeline.stage_sequel(Sequel::Effect(key, outbound));
    }

    pub(super) fn outbound(&self, key: &EntryKey) -> Option<&Arc<Outbound>> {
        if let Some(Fact::Effect(outbound)) = self.ledger.get(key) { Some(outbound) } else { None }
    }

    /// Takes up every effect in the store that nobody is working on.
    pub(super) fn resume_effects(
        &mut self,
        then: impl FnOnce(&mut Self, Result<(), Diagnostic>) + Send + 'static,
    ) {
        let is_unattended = |authority: &Self, key: &EntryKey| {
            let task = authority.outbox.tasks.get(key);
            let is_free = |outbound: &Arc<Outbound>| {
                let is_held = authority.settings.holds_earlier_effects
                    && task.is_none()
                    && outbound.record.awaits_integration();
                !is_held && !authority.is_anothers(&outbound.lease)
            };
            task.is_none_or(|task| task.is_idle) && authority.outbound(key).is_some_and(is_free)
        };
        let find = move |authority: &mut Self| -> Vec<_> {
            let keys =
                authority.ledger.group(Group::Effects).filter(|key| is_unattended(authority, key));
            keys.filter_map(|key| Some((key.clone(), Arc::clone(authority.outbound(key)?))))
                .collect()
        };
        self.chore(find, move |authority, found| {
            let outcome = found.map(|found| {
                let ledger = &authority.ledger;
                authority
                    .outbox
                    .tasks
                    .retain(|key, task| !task.is_idle || ledger.get(key).is_some());
                for (key, outbound) in found {
                    if is_unattended(authority, &key) {
                        authority.take_up_effect(
                            key,
                            &outbound.record,
                            outbound.record.attempts > 0,
                        );
                    }
                }
            });
            then(authority, outcome);
        });
    }

    /// Moves on an effect whose record is durable.
    pub(super) fn take_up_effect(
        &mut self,
        key: EntryKey,
        record: &EffectRecord,
        is_resumed: bool,
    ) {
        let outbox = &mut self.outbox;
        let task = outbox.tasks.entry(key.clone()).or_insert_with(|| {
            if outbox.log.len() == LOG_LENGTH {
                outbox.log.pop_front();
                outbox.pruned += 1;
            }
            outbox.log.push_back(record.clone());
            Task {
                log_position: outbox.pruned + outbox.log.len() - 1,
                is_resumed,
                repeatable_attempts: 0,
                is_idle: false,
                timer: None,
            }
        });
        task.is_idle = false;
        if record.is_finished() {
            return self.dispatch_outcome(key, record);
        }
        let not_before_ms = self.outbound(&key).and_then(|outbound| outbound.not_before_unix_ms);
        match not_before_ms.and_then(|at_ms| at_ms.checked_sub(self.counters.clock.unix_ms())) {
            Some(wait_ms) => self.wait_with(key, wait_ms as f64, Self::queue_attempt),
            None => self.queue_attempt(key),
        }
    }

    /// Stores a wait that the service has asked for, so that a restart or another instance keeps to
    /// it too.
    fn store_wait(&mut self, key: EntryKey, wait_ms: f64) {
        let not_before_unix_ms = Some(self.counters.clock.unix_ms().saturating_add(wait_ms as u64));
        let stage = move |authority: &mut Self| {
            if let Some(outbound) =
                authority.outbound(&key).filter(|it| !authority.is_anothers(&it.lease))
            {
                let outbound = Outbound { not_before_unix_ms, ..Outbound::clone(outbound) };
                authority.stage_fact(key.clone(), Some(Fact::Effect(Arc::new(outbound))));
            }
        };
        self.chore(stage, |_, _| ());
    }

    fn queue_attempt(&mut self, key: EntryKey) {
        let rule = self
            .outbound(&key)
            .and_then(|outbound| self.wiring.outbound.get(&outbound.record.operation_id));
        let lane_id = rule.map(|rule| rule.integration_id);
        self.outbox.slots.queue(key, lane_id);
        self.fill_slots();
    }

    fn fill_slots(&mut self) {
        while !self.is_stopped()
            && let Some((key, lane_id)) =
                self.outbox.slots.take(self.settings.max_concurrent_effects)
        {
            let subject = key.clone();
            self.chore(
                move |authority| authority.stage_attempt(&subject),
                move |authority, attempt| {
                    match attempt {
                        Ok(Attempt::Begun(outbound)) => {
                            return authority.attempt(key, outbound, lane_id);
                        }
                        Ok(Attempt::Indeterminate) => authority
                            .finish_effect(key, Err(indeterminate("An attempt was cut short."))),
                        Ok(Attempt::Gone) => drop(authority.outbox.tasks.remove(&key)),
                        Ok(Attempt::Blocked) | Err(_) => authority.outbox.set_idle(&key),
                    }
                    authority.free_slot(lane_id);
                },
            );
        }
    }

    fn free_slot(&mut self, lane_id: LaneId) {
        self.outbox.slots.free(lane_id);
        self.fill_slots();
    }

    /// The effect that is next on the object which `key`'s effect is about.
    pub(super) fn first_unfinished(&self, key: &EntryKey) -> Option<EntryKey> {
        self.ledger
            .scope_of(key)
            .find(|key| self.outbound(key).is_some_and(|outbound| !outbound.record.is_finished()))
    }

    fn backoff(&self, record: &EffectRecord) -> Option<Backoff> {
        let retry = match &record.storage {
            Some(target) => {
                &self.program.ir().storages
                    [*self.wiring.storages.get(target.storage_id.as_str())?]
                .retry
            }
            None => &self.operation(record.operation_id)?.retry,
        };
        // The caller has been told that the file is kept, and nobody can download it until its
        // commit succeeds.
        if retry.is_none() && record.storage.is_some() && self.settings.retries_storage_effects {
            return Some(Backoff::ENDLESS);
        }
        Some(Backoff::of_effects(retry.as_ref()))
    }

    fn stage_attempt(&mut self, key: &EntryKey) -> Attempt {
        let Some(outbound) = self
            .outbound(key)
            .filter(|it| !it.record.is_finished() && !self.is_anothers(&it.lease))
        else {
            return Attempt::Gone;
        };
        if outbound.record.storage.is_some() && self.first_unfinished(key).as_ref() != Some(key) {
            return Attempt::Blocked;
        }
        let operation_id = outbound.record.operation_id;
        if self.wiring.outbound.get(&operation_id).is_some_and(|rule| rule.is_unsafe)
            && outbound.record.attempts
                > self.outbox.tasks.get(key).map_or(0, |task| task.repeatable_attempts)
        {
            return Attempt::Indeterminate;
        }
        let Some(backoff) = self.backoff(&outbound.record) else {
            return Attempt::Begun(Arc::clone(outbound));
        };
        let mut outbound = Outbound::clone(outbound);
        // A last attempt that a crash cut short may never have been made, so it is made again under
        // the same number.
        let attempts = outbound.record.attempts.saturating_add(1).min(backoff.max_attempts);
        (outbound.record.status, outbound.record.attempts) = (EffectStatus::Running, attempts);
        let timeout_ms = self.safety_net_ms(operation_id, self.settings.effect_timeout_ms);
        outbound.lease = self.lease(timeout_ms + backoff.delay_after(attempts).unwrap_or(0.0));
        let outbound = Arc::new(outbound);
        self.stage_fact(key.clone(), Some(Fact::Effect(Arc::clone(&outbound))));
        Attempt::Begun(outbound)
    }

    fn attempt(&mut self, key: EntryKey, outbound: Arc<Outbound>, lane_id: LaneId) {
        let (record, operation_id) = (&outbound.record, outbound.record.operation_id);
        let timeout_ms = self.safety_net_ms(operation_id, self.settings.effect_timeout_ms);
        let (trace, started_ms) =
            (self.adapters.telemetry.span(outbound.trace), self.counters.clock.elapsed_ms());
        self.outbox.update_log(&key, record);
        self.report(|| effect_report(ReportKind::EffectAttempted, record));
        let (backoff, attempts, action_id) =
            (self.backoff(record), record.attempts, record.action_id);
        let store = record
            .storage
            .as_ref()
            .and_then(|target| Some((self.blob_store(target.storage_id).ok()?, target)));
        let integration = self.integration(record.operation_id);
        let is_resumed = self.outbox.tasks.get(&key).is_some_and(|task| task.is_resumed);
        let attempted = Arc::clone(&outbound);
        let is_result_read = self.is_result_read(record);
        let (cancellation, interest) = Cancellation::new();
        let call = |done: Completion<Value>| match (store, integration) {
            (Some((store, StorageTarget { operation: StorageOperation::Commit, key, .. })), _) => {
                store.commit(key, done.map(|info: BlobInfo| info.blob_ref()));
            }
            (Some((store, StorageTarget { key, .. })), _) => {
                let result = Value::Text(key.clone());
                store.delete(key, done.map(|()| result));
            }
            (None, Some(integration)) => {
                let arguments = record.arguments.as_record().cloned().unwrap_or_default();
                let declared_key = record.idempotency_key.clone().filter(|key| !key.is_empty());
                let idempotency_key = declared_key.or_else(|| Some(record.id.clone()));
                let call = OperationCall::new(record.operation_id, arguments, timeout_ms);
                let is_repeat = is_resumed || outbound.is_retried || attempts > 1;
                let call = OperationCall { is_resumed, is_repeat, is_result_read, ..call };
                integration
                    .effect(OperationCall { idempotency_key, trace, cancellation, ..call }, done);
            }
            (None, None) => done.fail(unknown_operation(record.operation_id)),
        };
        self.ask(
            Patience::Operation { timeout_ms, is_declared: false },
            call,
            move |authority, answer| {
                drop(interest);
                authority.invalidate_after_effect(action_id);
                let answer =
                    answer.map_err(|failure| authority.conclude_failure(operation_id, failure));
                let outcome = if answer.is_ok() { "ok" } else { "failed" };
                let duration_ms = authority.counters.clock.elapsed_ms() - started_ms;
                authority.adapters.telemetry.end(
                    trace,
                    "effect.attempt",
                    operation_id.as_str(),
                    outcome,
                    duration_ms,
                );
                let may_retry = answer
                    .as_ref()
                    .is_err_and(|failure: &AdapterError| failure.retryable != Some(false));
                match backoff
                    .and_then(|backoff| backoff.delay_after(attempts))
                    .filter(|_| may_retry)
                {
                    Some(delay_ms) => {
                        let asked_ms =
                            answer.as_ref().err().and_then(|failure| failure.retry_after_ms);
                        if let Some(asked_ms) = asked_ms {
                            authority.store_wait(key.clone(), asked_ms);
                        }
                        let delay_ms = delay_ms.max(asked_ms.unwrap_or(0.0));
                        if let Some(task) = authority.outbox.tasks.get_mut(&key) {
                            task.repeatable_attempts = attempts;
                        }
                        if let Err(failure) = &answer {
                            authority.report(|| {
                                failure_report(
                                    ReportKind::EffectAttemptFailed,
                                    &attempted.record,
                                    failure,
                                )
                            });
                        }
                        authority.wait_with(key, delay_ms, Self::queue_attempt);
                    }
                    None => authority.finish_effect(key, answer),
                }
                authority.free_slot(lane_id);
            },
        );
    }

    pub(super) fn wait_with(
        &mut self,
        key: EntryKey,
        delay_ms: f64,
        then: impl FnOnce(&mut Self, EntryKey) + Send + 'static,
    ) {
        let subject = key.clone();
        let timer = (!self.is_stopped())
            .then(|| self.after(delay_ms, |authority| then(authority, subject)));
        if let Some(task) = self.outbox.tasks.get_mut(&key) {
            task.timer = timer;
        }
    }

    /// Lets the next effect on the same object go.
    pub(super) fn unblock_after(&mut self, key: &EntryKey) {
        if let Some(next) = self.first_unfinished(key)
            && let Some(task) = self.outbox.tasks.get_mut(&next).filter(|task| task.is_idle)
        {
            task.is_idle = false;
            self.queue_attempt(next);
        }
    }
}
