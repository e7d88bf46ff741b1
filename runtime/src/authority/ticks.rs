//! Triggers that a timer fires.

use axiom_schema::graph::{Overlap, When};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::Authority;
use super::dispatch::{Dispatch, Origin};
use crate::adapter::{EntryKey, Fact, Lease, ReportKind, Table, Timer};

#[derive(Default)]
pub(super) struct Ticks {
    timers: Vec<Timer>,
    /// The triggers with a tick in flight, and whether another is to follow it.
    in_flight: FxHashMap<usize, bool>,
}

impl Authority {
    pub(super) fn arm_triggers(&mut self) {
        for (position, trigger) in self.program.ir().triggers.iter().enumerate() {
            let handle = self.handle();
            let tick = move || handle.post(move |authority| authority.tick(position));
            match trigger.when {
                When::Interval { every_ms, .. } => self.ticks.timers.push(self.adapters.timers.every(every_ms, tick)),
                When::Delay { after_ms } => self.ticks.timers.push(self.adapters.timers.after(after_ms, tick)),
                _ => {}
            }
        }
    }

    fn tick(&mut self, position: usize) {
        let queues =
            matches!(self.program.ir().triggers[position].when, When::Interval { overlap: Some(Overlap::Queue), .. });
        match self.ticks.in_flight.get_mut(&position) {
            Some(follows) if queues => *follows = true,
            Some(_) => self.report(|| {
                self.trigger_report(position, ReportKind::TriggerSkippedOverlap, Some("TRIGGER_OVERLAP_SKIPPED"))
            }),
            None => {
                self.ticks.in_flight.insert(position, false);
                self.enqueue(Box::new(Dispatch::of_trigger(position, Origin::Tick)));
            }
        }
    }

    pub(super) fn end_tick(&mut self, position: usize) {
        if self.ticks.in_flight.remove(&position) == Some(true) {
            self.tick(position);
        }
    }

    /// Whether this instance is the one that fires the trigger. It stays so for as long as it keeps firing it.
    pub(super) fn lease_timer(&mut self, position: usize) -> bool {
        if !self.pipeline.is_shared {
            return true;
        }
        let trigger = &self.program.ir().triggers[position];
        let key = EntryKey { table: Table::Timers, scope: SmolStr::default(), key: trigger.id.as_str().into() };
        if matches!(self.ledger.get(&key), Some(Fact::Lease(lease)) if self.is_anothers(lease)) {
            return false;
        }
        let period_ms = if let When::Interval { every_ms, .. } = trigger.when { every_ms } else { 0.0 };
        self.stage_fact(key, Some(Fact::Lease(self.lease(period_ms))));
        true
    }

    /// A lease for work that should take `busy_ms`.
    pub(super) fn lease(&self, busy_ms: f64) -> Lease {
        let until_unix_ms = self.counters.clock.unix_ms().saturating_add((busy_ms + self.settings.lease_ms) as u64);
        Lease { holder: self.instance.clone(), until_unix_ms }
    }

    pub(super) fn is_anothers(&self, lease: &Lease) -> bool {
        self.pipeline.is_shared && lease.holder != self.instance && lease.until_unix_ms > self.counters.clock.unix_ms()
    }
}
