//! Triggers that a timer fires. The store says where each stands, so a restart neither starves one
//! nor repeats it.
//!
//! A tick moves its schedule on in the commit that holds its action's writes. On a shared store
//! every instance ticks, and the first to commit takes the period.

use axiom_schema::graph::{Overlap, When};
use rustc_hash::FxHashMap;

use super::Authority;
use super::core::{Core, RECHECK_MS};
use super::dispatch::{Dispatch, DispatchEnd, Origin, trigger_report};
use crate::adapter::{EntryKey, Fact, Firing, ReportKind, Schedule, Timer};

#[derive(Default)]
pub(super) struct TimedTriggers {
    timers: Vec<Timer>,
    /// The triggers with a tick in flight, and whether another tick is queued behind it.
    in_flight: FxHashMap<usize, bool>,
    /// By trigger: the wait before a tick that was cut short is made again.
    repeats: FxHashMap<usize, Timer>,
    /// The wait before the first schedules are offered to the store again.
    saving: Option<Timer>,
}

/// An `interval` or a `delay` trigger.
#[derive(Clone, Copy)]
struct Timed {
    /// Among the IR's triggers.
    position: usize,
    period_ms: f64,
    is_interval: bool,
    /// Whether a tick that comes while another is in flight waits for it, and is not skipped.
    queues: bool,
}

/// One firing of a timer.
#[derive(Clone, Copy)]
struct Tick {
    trigger: Timed,
    at_unix_ms: f64,
    /// It may have been begun before, by this process or the last, and that commit may have been
    /// stored after all.
    is_repeat: bool,
}

fn unix_ms(core: &Core) -> f64 {
    core.clock().unix_ms() as f64
}

impl TimedTriggers {
    /// Arms every timer for the rest of its period, and fires those that were missed.
    pub(super) fn start(&mut self, core: &mut Core) {
        let (now_ms, mut unscheduled) = (unix_ms(core), Vec::new());
        for position in 0..core.program.ir().triggers.len() {
            let Some(trigger) = Timed::at(core, position) else { continue };
            let passed_ms = match trigger.schedule(core) {
                Some(schedule) if !schedule.is_spent => (now_ms - schedule.since_unix_ms).max(0.0),
                // Instances that start together fire a delay once between them.
                Some(_) if !trigger.is_interval && trigger.is_leased(core) => continue,
                _ => {
                    unscheduled.push(trigger);
                    0.0
                }
            };
            let period_ms = trigger.period_ms;
            let is_missed = passed_ms > 0.0 && passed_ms >= period_ms;
            let wait_ms = if is_missed { period_ms } else { period_ms - passed_ms };
            let handle = core.handle();
            let tick = move || {
                handle.post(move |authority| authority.timers.tick(&mut authority.core, trigger));
            };
            if trigger.is_interval {
                self.timers.push(core.adapters.timers.every(wait_ms, period_ms, tick));
            } else if !is_missed {
                self.timers.push(core.adapters.timers.after(wait_ms, tick));
            }
            if is_missed {
                self.fire(core, Tick { trigger, at_unix_ms: now_ms, is_repeat: true });
            }
        }
        if !unscheduled.is_empty() && core.settings.stores_timers {
            save_first_schedules(core, unscheduled, now_ms);
        }
    }

    pub(super) fn stop(&mut self) {
        *self = Self::default();
    }

    fn tick(&mut self, core: &mut Core, trigger: Timed) {
        self.fire(core, Tick { trigger, at_unix_ms: unix_ms(core), is_repeat: false });
    }

    fn fire(&mut self, core: &mut Core, tick: Tick) {
        let position = tick.trigger.position;
        match self.in_flight.get_mut(&position) {
            Some(_) if tick.is_repeat => {}
            Some(is_followed) if tick.trigger.queues => *is_followed = true,
            Some(_) => core.report(|| {
                let code = Some("TRIGGER_OVERLAP_SKIPPED");
                trigger_report(core, position, ReportKind::TriggerSkippedOverlap, code)
            }),
            None => {
                self.in_flight.insert(position, false);
                core.queue.push(Box::new(Dispatch::of_trigger(position, tick)));
            }
        }
    }

    fn end(&mut self, core: &mut Core, tick: Tick, ending: &DispatchEnd) {
        let trigger = tick.trigger;
        if self.in_flight.remove(&trigger.position) == Some(true) {
            return self.tick(core, trigger);
        }
        // A daily job must not miss its day because the store failed, or because the instance that
        // was firing it died.
        let is_unsettled = match ending {
            DispatchEnd::Aborted(_) => !core.admission.is_stopped(),
            DispatchEnd::Duplicate => !tick.has_fired(core),
            _ => false,
        };
        let waited_ms = unix_ms(core) + RECHECK_MS - tick.at_unix_ms;
        if is_unsettled && (!trigger.is_interval || waited_ms < trigger.period_ms / 2.0) {
            let repeat = move |authority: &mut Authority| {
                authority.timers.fire(&mut authority.core, Tick { is_repeat: true, ..tick });
            };
            self.repeats.insert(trigger.position, core.after(RECHECK_MS, repeat));
        }
    }
}

/// The start does not wait for this, since a full disk should not keep a server from answering
/// reads.
fn save_first_schedules(core: &mut Core, triggers: Vec<Timed>, since_unix_ms: f64) {
    let to_stage = triggers.clone();
    let stage = move |Authority { core, .. }: &mut Authority| {
        let is_of_earlier_start = |it: &Schedule| it.is_spent && it.since_unix_ms <= since_unix_ms;
        for trigger in &to_stage {
            if trigger.schedule(core).is_none_or(is_of_earlier_start) {
                trigger.stage(core, Schedule { since_unix_ms, is_spent: false, lease: None });
            }
        }
    };
    core.queue.chore("schedule", stage, move |authority, saved| {
        if saved.is_err() && !authority.core.admission.is_stopped() {
            authority.timers.saving = Some(authority.core.after(RECHECK_MS, move |authority| {
                save_first_schedules(&mut authority.core, triggers, since_unix_ms);
            }));
        }
    });
}

impl Timed {
    /// `None` for a trigger that no timer fires.
    fn at(core: &Core, position: usize) -> Option<Self> {
        match core.program.ir().triggers[position].when {
            When::Interval { every_ms, overlap, .. } => Some(Self {
                position,
                period_ms: if every_ms > 0.0 { every_ms } else { 1.0 },
                is_interval: true,
                queues: matches!(overlap, Some(Overlap::Queue)),
            }),
            When::Delay { after_ms } => {
                Some(Self { position, period_ms: after_ms, is_interval: false, queues: false })
            }
            _ => None,
        }
    }

    fn key(self, core: &Core) -> EntryKey {
        EntryKey::of_timer(core.program.ir().triggers[self.position].id)
    }

    fn schedule(self, core: &Core) -> Option<&Schedule> {
        let Fact::Schedule(schedule) = core.ledger.get(&self.key(core))? else { return None };
        Some(schedule)
    }

    fn stage(self, core: &mut Core, schedule: Schedule) {
        core.stage_fact(self.key(core), Some(Fact::Schedule(schedule)));
    }

    /// Whether another instance is firing it.
    fn is_leased(self, core: &Core) -> bool {
        let lease = self.schedule(core).and_then(|schedule| schedule.lease.as_ref());
        lease.is_some_and(|lease| core.instance.must_respect(lease))
    }
}

impl Tick {
    /// Whether the store shows a firing for this tick's period.
    fn has_fired(self, core: &Core) -> bool {
        let Some(schedule) = self.trigger.schedule(core) else { return false };
        if !self.trigger.is_interval {
            return schedule.is_spent;
        }
        // Timers and clocks differ a little between instances, so a tick counts for the period that
        // it is nearest to.
        let period_ms = self.trigger.period_ms;
        let is_early = self.at_unix_ms < schedule.since_unix_ms + period_ms / 2.0;
        let was_clock_set_back =
            schedule.since_unix_ms > unix_ms(core) + period_ms + core.settings.lease_ms;
        is_early && !was_clock_set_back
    }
}

impl Origin for Tick {
    const KIND: &str = "tick";

    fn preempt(&self, core: &Core) -> Option<DispatchEnd> {
        let may_be_taken = core.commits.is_shared() || self.is_repeat;
        let is_taken = may_be_taken && (self.has_fired(core) || self.trigger.is_leased(core));
        is_taken.then_some(DispatchEnd::Duplicate)
    }

    /// Moves the schedule on if the tick has ended. One that waits for an adapter only takes a
    /// lease, to keep other instances away.
    fn decided(&mut self, authority: &mut Authority, ending: Option<&DispatchEnd>) {
        let (core, Self { trigger, at_unix_ms, .. }) = (&mut authority.core, *self);
        if !core.settings.stores_timers || matches!(ending, Some(DispatchEnd::Duplicate)) {
            return;
        }
        let (is_shared, period_ms) = (core.commits.is_shared(), trigger.period_ms);
        let due_ms = trigger.schedule(core).map_or(at_unix_ms, |it| it.since_unix_ms + period_ms);
        if ending.is_some() {
            // Counting from when it was due keeps several instances from firing more often than one
            // would.
            let is_on_time = is_shared && (at_unix_ms - due_ms).abs() <= period_ms / 2.0;
            let since_unix_ms = if is_on_time { due_ms } else { at_unix_ms };
            let lease = (is_shared && !trigger.is_interval).then(|| core.instance.lease(0.0));
            trigger.stage(core, Schedule { since_unix_ms, is_spent: !trigger.is_interval, lease });
        } else if is_shared {
            let lease = Some(core.instance.lease(core.settings.call_timeout_ms));
            trigger.stage(
                core,
                Schedule { since_unix_ms: due_ms - period_ms, is_spent: false, lease },
            );
        }
    }

    fn end(self, authority: &mut Authority, ending: DispatchEnd, _: Vec<Firing>) {
        authority.timers.end(&mut authority.core, self, &ending);
    }
}
