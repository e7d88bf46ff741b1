//! Triggers that a timer fires. The store says where each stands, so a restart neither starves one
//! nor repeats it.
//!
//! A tick moves its schedule on in the commit that holds its action's writes. On a shared store
//! every instance ticks, and the first to commit takes the period.

use axiom_schema::graph::{Overlap, When};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::Authority;
use super::dispatch::{Dispatch, Origin, Verdict};
use super::pipeline::RECHECK_MS;
use crate::adapter::{EntryKey, Fact, Lease, ReportKind, Schedule, Table, Timer};

#[derive(Default)]
pub(super) struct Ticks {
    timers: Vec<Timer>,
    /// The triggers with a tick in flight, and whether another is to follow it.
    in_flight: FxHashMap<usize, bool>,
    /// By trigger: the wait before a tick that was cut short is made again.
    repeats: FxHashMap<usize, Timer>,
    /// The wait before the first schedules are offered to the store again.
    saving: Option<Timer>,
}

/// One firing of a timer.
#[derive(Clone, Copy)]
pub(super) struct Tick {
    at_unix_ms: f64,
    /// It may have been begun before, by this process or the last, and that commit may have been
    /// stored after all.
    is_repeat: bool,
}

#[derive(Clone, Copy)]
struct Period {
    ms: f64,
    repeats: bool,
}

impl Authority {
    fn period(&self, position: usize) -> Option<Period> {
        match self.program.ir().triggers[position].when {
            When::Interval { every_ms, .. } => {
                Some(Period { ms: if every_ms > 0.0 { every_ms } else { 1.0 }, repeats: true })
            }
            When::Delay { after_ms } => Some(Period { ms: after_ms, repeats: false }),
            _ => None,
        }
    }

    fn schedule_key(&self, position: usize) -> EntryKey {
        let trigger_id = self.program.ir().triggers[position].id;
        EntryKey {
            table: Table::Timers,
            scope: SmolStr::default(),
            key: SmolStr::new_static(trigger_id.as_str()),
        }
    }

    fn schedule(&self, position: usize) -> Option<&Schedule> {
        if let Some(Fact::Schedule(it)) = self.ledger.get(&self.schedule_key(position)) {
            Some(it)
        } else {
            None
        }
    }

    fn unix_ms(&self) -> f64 {
        self.counters.clock.unix_ms() as f64
    }

    pub(super) fn arm_triggers(&mut self) {
        let (now_ms, mut unscheduled) = (self.unix_ms(), Vec::new());
        for position in 0..self.program.ir().triggers.len() {
            let Some(period) = self.period(position) else { continue };
            let passed_ms = match self.schedule(position) {
                Some(schedule) if !schedule.is_spent => (now_ms - schedule.since_unix_ms).max(0.0),
                // Instances that start together fire a delay once between them.
                Some(schedule) if !period.repeats && self.is_leased(schedule) => continue,
                _ => {
                    unscheduled.push(position);
                    0.0
                }
            };
            let is_missed = passed_ms > 0.0 && passed_ms >= period.ms;
            let wait_ms = if is_missed { period.ms } else { period.ms - passed_ms };
            let handle = self.handle();
            let tick = move || handle.post(move |authority| authority.tick(position));
            if period.repeats {
                self.ticks.timers.push(self.adapters.timers.every(wait_ms, period.ms, tick));
            } else if !is_missed {
                self.ticks.timers.push(self.adapters.timers.after(wait_ms, tick));
            }
            if is_missed {
                self.fire_tick(position, Tick { at_unix_ms: now_ms, is_repeat: true });
            }
        }
        if !unscheduled.is_empty() && self.settings.stores_timers {
            self.save_first_schedules(unscheduled, now_ms);
        }
    }

    /// The start does not wait for this, since a full disk should not keep a server from answering
    /// reads.
    fn save_first_schedules(&mut self, positions: Vec<usize>, since_unix_ms: f64) {
        let own_positions = positions.clone();
        let stage = move |authority: &mut Self| {
            for &position in &own_positions {
                let is_of_an_earlier_start =
                    |it: &Schedule| it.is_spent && it.since_unix_ms <= since_unix_ms;
                if authority.schedule(position).is_none_or(is_of_an_earlier_start) {
                    let schedule = Schedule { since_unix_ms, is_spent: false, lease: None };
                    authority.stage_fact(
                        authority.schedule_key(position),
                        Some(Fact::Schedule(schedule)),
                    );
                }
            }
        };
        self.chore(stage, move |authority, saved| {
            if saved.is_err() && !authority.is_stopped() {
                let again = move |authority: &mut Self| {
                    authority.save_first_schedules(positions, since_unix_ms)
                };
                authority.ticks.saving = Some(authority.after(RECHECK_MS, again));
            }
        });
    }

    fn tick(&mut self, position: usize) {
        self.fire_tick(position, Tick { at_unix_ms: self.unix_ms(), is_repeat: false });
    }

    fn fire_tick(&mut self, position: usize, tick: Tick) {
        let queues = matches!(
            self.program.ir().triggers[position].when,
            When::Interval { overlap: Some(Overlap::Queue), .. }
        );
        match self.ticks.in_flight.get_mut(&position) {
            Some(_) if tick.is_repeat => {}
            Some(follows) if queues => *follows = true,
            Some(_) => self.report(|| {
                self.trigger_report(
                    position,
                    ReportKind::TriggerSkippedOverlap,
                    Some("TRIGGER_OVERLAP_SKIPPED"),
                )
            }),
            None => {
                self.ticks.in_flight.insert(position, false);
                self.enqueue(Box::new(Dispatch::of_trigger(position, Origin::Tick(tick))));
            }
        }
    }

    /// Whether the tick's period has had its firing, or another instance is making that.
    pub(super) fn is_tick_taken(&self, position: usize, tick: Tick) -> bool {
        (self.pipeline.is_shared || tick.is_repeat)
            && (self.has_fired(position, tick)
                || self.schedule(position).is_some_and(|it| self.is_leased(it)))
    }

    fn has_fired(&self, position: usize, tick: Tick) -> bool {
        let (Some(schedule), Some(period)) = (self.schedule(position), self.period(position))
        else {
            return false;
        };
        if !period.repeats {
            return schedule.is_spent;
        }
        // Timers and clocks differ a little between instances, so a tick counts for the period that
        // it is nearest to.
        let is_early = tick.at_unix_ms < schedule.since_unix_ms + period.ms / 2.0;
        let was_clock_set_back =
            schedule.since_unix_ms > self.unix_ms() + period.ms + self.settings.lease_ms;
        is_early && !was_clock_set_back
    }

    fn is_leased(&self, schedule: &Schedule) -> bool {
        schedule.lease.as_ref().is_some_and(|lease| self.is_anothers(lease))
    }

    /// Moves the schedule on if the tick has ended. One that waits for an adapter only keeps other
    /// instances away.
    pub(super) fn stage_tick(&mut self, position: usize, tick: Tick, has_ended: bool) {
        let Some(period) = self.period(position).filter(|_| self.settings.stores_timers) else {
            return;
        };
        let due_unix_ms =
            self.schedule(position).map_or(tick.at_unix_ms, |it| it.since_unix_ms + period.ms);
        let schedule = if has_ended {
            // Counting from when it was due keeps several instances from firing more often than one
            // would.
            let is_on_time =
                self.pipeline.is_shared && (tick.at_unix_ms - due_unix_ms).abs() <= period.ms / 2.0;
            let since_unix_ms = if is_on_time { due_unix_ms } else { tick.at_unix_ms };
            let lease = (self.pipeline.is_shared && !period.repeats).then(|| self.lease(0.0));
            Schedule { since_unix_ms, is_spent: !period.repeats, lease }
        } else if self.pipeline.is_shared {
            let lease = Some(self.lease(self.settings.call_timeout_ms));
            Schedule { since_unix_ms: due_unix_ms - period.ms, is_spent: false, lease }
        } else {
            return;
        };
        self.stage_fact(self.schedule_key(position), Some(Fact::Schedule(schedule)));
    }

    pub(super) fn end_tick(&mut self, position: usize, tick: Tick, verdict: &Verdict) {
        if self.ticks.in_flight.remove(&position) == Some(true) {
            return self.tick(position);
        }
        // The store has failed, or the instance that is firing the trigger may die. A daily job
        // must not miss its day.
        let is_unsettled = match verdict {
            Verdict::Aborted(_) => !self.is_stopped(),
            Verdict::Duplicate => !self.has_fired(position, tick),
            _ => false,
        };
        let waited_ms = self.unix_ms() + RECHECK_MS - tick.at_unix_ms;
        if is_unsettled
            && self
                .period(position)
                .is_some_and(|period| !period.repeats || waited_ms < period.ms / 2.0)
        {
            let repeat = move |authority: &mut Self| {
                authority.fire_tick(position, Tick { is_repeat: true, ..tick })
            };
            let timer = self.after(RECHECK_MS, repeat);
            self.ticks.repeats.insert(position, timer);
        }
    }

    /// A lease for work that should take `busy_ms`.
    pub(super) fn lease(&self, busy_ms: f64) -> Lease {
        let until_unix_ms =
            self.counters.clock.unix_ms().saturating_add((busy_ms + self.settings.lease_ms) as u64);
        Lease { holder: self.instance.clone(), until_unix_ms }
    }

    pub(super) fn is_anothers(&self, lease: &Lease) -> bool {
        self.pipeline.is_shared
            && lease.holder != self.instance
            && lease.until_unix_ms > self.counters.clock.unix_ms()
    }
}
