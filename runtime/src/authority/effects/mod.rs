//! Effects, from the commit that asks for one to the event that tells its outcome.
//!
//! The *outbox* is the store's table of the effects that have not got that far. This component
//! works through it: each effect is [taken up](Effects::take_up), waits for a slot, is attempted
//! until it is finished, and has its outcome dispatched.

mod attempt;
mod log;
mod outcome;
mod slots;

use std::collections::HashMap;
use std::sync::Arc;

use axiom_schema::Diagnostic;

use self::log::EffectLog;
use self::slots::Slots;
use super::Authority;
use super::core::{Core, Group};
use super::dispatch::Events;
use super::integrations::Integrations;
use crate::adapter::{EffectRecord, EntryKey, Timer};

/// An effect that this instance has taken up.
struct Task {
    /// Its place in the log.
    log_number: usize,
    /// Whether an earlier process or another instance began an attempt.
    is_resumed: bool,
    /// How many attempts this instance knows to have failed in a way that allows another.
    repeatable_attempts: u32,
    /// Nothing is under way for it, so it stays as it is until it is taken up again.
    is_idle: bool,
    /// The wait before its next step.
    timer: Option<Timer>,
}

pub(super) struct Effects {
    integrations: Arc<Integrations>,
    events: Arc<Events>,
    tasks: HashMap<EntryKey, Task>,
    slots: Slots,
    log: EffectLog,
}

impl Effects {
    pub(super) fn new(integrations: Arc<Integrations>, events: Arc<Events>) -> Self {
        let (tasks, slots, log) = Default::default();
        Self { integrations, events, tasks, slots, log }
    }

    /// Moves on an effect whose record is durable.
    pub(super) fn take_up(
        &mut self,
        core: &mut Core,
        key: EntryKey,
        record: &EffectRecord,
        is_resumed: bool,
    ) {
        let task = self.tasks.entry(key.clone()).or_insert_with(|| Task {
            log_number: self.log.push(record.clone()),
            is_resumed,
            repeatable_attempts: 0,
            is_idle: false,
            timer: None,
        });
        task.is_idle = false;
        if record.is_finished() {
            return self.dispatch_outcome(core, key, record);
        }
        let not_before_ms = core.ledger.effect(&key).and_then(|it| it.not_before_unix_ms);
        match not_before_ms.and_then(|at_ms| at_ms.checked_sub(core.clock().unix_ms())) {
            Some(wait_ms) => self.wait(core, key, wait_ms as f64, Self::queue_attempt),
            None => self.queue_attempt(core, key),
        }
    }

    /// Cancels every wait. The effects stay in the outbox for the next start.
    pub(super) fn stop(&mut self) {
        self.slots.forget_waiting();
        for task in self.tasks.values_mut() {
            task.timer = None;
        }
    }

    /// Whether the effect is in the outbox, and no instance is working on it.
    fn is_unattended(&self, core: &Core, key: &EntryKey) -> bool {
        let task = self.tasks.get(key);
        if task.is_some_and(|task| !task.is_idle) {
            return false;
        }
        let Some(outbound) = core.ledger.effect(key) else { return false };
        let is_held = core.settings.holds_earlier_effects
            && task.is_none()
            && outbound.record.awaits_integration();
        !is_held && !core.instance.must_respect(&outbound.lease)
    }

    /// Has `then` go on with the effect after a delay, unless the authority stops first.
    fn wait(
        &mut self,
        core: &Core,
        key: EntryKey,
        delay_ms: f64,
        then: impl FnOnce(&mut Self, &mut Core, EntryKey) + Send + 'static,
    ) {
        let Some(task) = self.tasks.get_mut(&key).filter(|_| !core.admission.is_stopped()) else {
            return;
        };
        let go_on =
            |authority: &mut Authority| then(&mut authority.effects, &mut authority.core, key);
        task.timer = Some(core.after(delay_ms, go_on));
    }

    fn set_idle(&mut self, key: &EntryKey) {
        if let Some(task) = self.tasks.get_mut(key) {
            task.is_idle = true;
        }
    }

    fn update_log(&mut self, key: &EntryKey, record: &EffectRecord) {
        if let Some(task) = self.tasks.get(key) {
            self.log.update(task.log_number, record);
        }
    }
}

/// Takes up every effect in the store that nobody is working on.
pub(super) fn resume(
    core: &mut Core,
    then: impl FnOnce(&mut Authority, Result<(), Diagnostic>) + Send + 'static,
) {
    let find = |authority: &mut Authority| {
        let Authority { core, effects, .. } = authority;
        let mut found = Vec::new();
        for key in core.ledger.group(Group::Effects) {
            if effects.is_unattended(core, key)
                && let Some(outbound) = core.ledger.effect(key)
            {
                found.push((key.clone(), Arc::clone(outbound)));
            }
        }
        found
    };
    core.queue.chore("effect-resume", find, move |authority, found| {
        let found = match found {
            Ok(found) => found,
            Err(why) => return then(authority, Err(why)),
        };
        let Authority { core, effects, .. } = authority;
        effects.tasks.retain(|key, task| !task.is_idle || core.ledger.get(key).is_some());
        for (key, outbound) in found {
            // It may have been taken up while this chore waited for its commit.
            if effects.is_unattended(core, &key) {
                effects.take_up(core, key, &outbound.record, outbound.record.attempts > 0);
            }
        }
        then(authority, Ok(()));
    });
}

/// The effect that is next on the object which `key`'s effect is about.
fn first_unfinished(core: &Core, key: &EntryKey) -> Option<EntryKey> {
    let is_unfinished =
        |key: &EntryKey| core.ledger.effect(key).is_some_and(|it| !it.record.is_finished());
    core.ledger.scope_of(key).find(is_unfinished)
}

impl Authority {
    /// The newest effects that this instance committed or resumed, oldest first.
    pub fn effect_log(&self) -> Vec<EffectRecord> {
        self.effects.log.records().cloned().collect()
    }

    /// The part of the effect log that is about blobs.
    pub fn blob_log(&self) -> Vec<EffectRecord> {
        self.effects.log.records().filter(|record| record.storage.is_some()).cloned().collect()
    }
}
