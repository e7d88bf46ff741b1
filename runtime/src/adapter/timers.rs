//! Timers that fire when the host says so. An authority and its scripted adapters share them, so
//! they have one order.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Clock;

enum Callback {
    Once(Box<dyn FnOnce() + Send>),
    Every(f64, Arc<dyn Fn() + Send + Sync>),
}

struct Armed {
    callback: Callback,
    is_awaited: bool,
}

#[derive(Default)]
struct Schedule {
    /// By due time, then age. The bits of a float that is not negative sort as the float does.
    armed: BTreeMap<(u64, u64), Armed>,
    due_bits: FxHashMap<u64, u64>,
    last_id: u64,
}

impl Schedule {
    fn arm(&mut self, id: u64, due_ms: f64, armed: Armed) {
        self.due_bits.insert(id, due_ms.to_bits());
        self.armed.insert((due_ms.to_bits(), id), armed);
    }
}

/// A clock with its timers. Clones share both.
#[derive(Clone)]
pub struct Timers {
    clock: Arc<dyn Clock>,
    schedule: Arc<Mutex<Schedule>>,
}

/// Cancels its timer when dropped.
#[must_use]
pub struct Timer {
    schedule: Weak<Mutex<Schedule>>,
    id: u64,
}

impl Timer {
    /// Lets it fire without an owner.
    pub(crate) fn detach(mut self) {
        self.schedule = Weak::new();
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let Some(schedule) = self.schedule.upgrade() else { return };
        let mut schedule = schedule.lock();
        let armed = schedule
            .due_bits
            .remove(&self.id)
            .and_then(|due| schedule.armed.remove(&(due, self.id)));
        // The lock is released first, because the callback may own other timers, whose drop takes
        // it again.
        drop(schedule);
        drop(armed);
    }
}

impl Timers {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        Self { clock, schedule: Arc::default() }
    }

    pub fn clock(&self) -> &Arc<dyn Clock> {
        &self.clock
    }

    pub fn after(&self, delay_ms: f64, fire: impl FnOnce() + Send + 'static) -> Timer {
        self.once(delay_ms, false, fire)
    }

    /// `is_awaited` says that some caller's answer waits for this timer, so a virtual clock should
    /// jump to it.
    pub(crate) fn once(
        &self,
        delay_ms: f64,
        is_awaited: bool,
        fire: impl FnOnce() + Send + 'static,
    ) -> Timer {
        self.arm(delay_ms, Armed { callback: Callback::Once(Box::new(fire)), is_awaited })
    }

    /// Fires after `first_ms`, and then once in each period.
    pub(crate) fn every(
        &self,
        first_ms: f64,
        period_ms: f64,
        fire: impl Fn() + Send + Sync + 'static,
    ) -> Timer {
        self.arm(
            first_ms,
            Armed { callback: Callback::Every(period_ms, Arc::new(fire)), is_awaited: false },
        )
    }

    fn arm(&self, delay_ms: f64, armed: Armed) -> Timer {
        let due_ms = self.clock.elapsed_ms() + delay_ms.max(0.0);
        let mut schedule = self.schedule.lock();
        schedule.last_id += 1;
        let id = schedule.last_id;
        schedule.arm(id, due_ms, armed);
        Timer { schedule: Arc::downgrade(&self.schedule), id }
    }

    /// When the earliest timer is due, on the scale of `Clock::elapsed_ms`.
    pub fn next_due_ms(&self) -> Option<f64> {
        self.schedule.lock().armed.keys().next().map(|(due, _)| f64::from_bits(*due))
    }

    pub(crate) fn next_awaited_ms(&self) -> Option<f64> {
        self.schedule
            .lock()
            .armed
            .iter()
            .find(|(_, armed)| armed.is_awaited)
            .map(|((due, _), _)| f64::from_bits(*due))
    }

    /// How often the repeating timers fire from now until `until_ms`.
    pub(crate) fn ticks_until(&self, until_ms: f64) -> f64 {
        let ticks = |((due, _), armed): (&(u64, u64), &Armed)| match armed.callback {
            Callback::Every(period_ms, _) => {
                ((until_ms - f64::from_bits(*due)) / period_ms).floor() + 1.0
            }
            Callback::Once(_) => 0.0,
        };
        self.schedule.lock().armed.range(..=(until_ms.to_bits(), u64::MAX)).map(ticks).sum()
    }

    /// Fires the earliest timer that is due by `until_ms`, the oldest on a tie, and says whether
    /// there was one.
    pub fn fire_next(&self, until_ms: f64) -> bool {
        self.fire(until_ms, |due_ms, period_ms| due_ms + period_ms)
    }

    /// Fires every timer that is due now. A repeating timer fires once, however many periods it has
    /// missed.
    pub fn fire_due(&self) {
        let now_ms = self.clock.elapsed_ms();
        let following =
            |due_ms: f64, period_ms: f64| now_ms + (period_ms - (now_ms - due_ms) % period_ms);
        while self
            .fire(now_ms, |due_ms, period_ms| following(due_ms, period_ms).max(now_ms.next_up()))
        {
        }
    }

    fn fire(&self, until_ms: f64, next_due_ms: impl Fn(f64, f64) -> f64) -> bool {
        let mut schedule = self.schedule.lock();
        let Some(first) =
            schedule.armed.first_entry().filter(|first| f64::from_bits(first.key().0) <= until_ms)
        else {
            return false;
        };
        let ((due, id), armed) = first.remove_entry();
        match armed.callback {
            Callback::Once(fire) => {
                schedule.due_bits.remove(&id);
                drop(schedule);
                fire();
            }
            Callback::Every(period_ms, ref fire) => {
                let fire = Arc::clone(fire);
                schedule.arm(id, next_due_ms(f64::from_bits(due), period_ms), armed);
                drop(schedule);
                fire();
            }
        }
        true
    }
}
