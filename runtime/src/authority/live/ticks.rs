//! What is done on a timer while a stream is open: asking a shared store for the commits of other
//! instances, and checking callers although nothing has changed.

use std::collections::BTreeSet;

use crate::adapter::Timer;
use crate::authority::codes::PERSISTENCE_FAILED;
use crate::authority::{Authority, Settings};

const TICK_MS: f64 = 250.0;

pub(super) struct Ticks {
    timer: Option<Timer>,
    /// Each tick checks the streams of one slot, so the checks are spread over their whole period.
    /// `None` if no timer checks callers.
    slot_count: Option<u64>,
    /// Each stream's slot and number.
    slots: BTreeSet<(u64, u64)>,
    next_slot: u64,
    is_polling: bool,
    is_store_away: bool,
}

impl Ticks {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            timer: None,
            slot_count: settings.live_check_ms.map(|ms| ((ms / TICK_MS) as u64).max(1)),
            slots: BTreeSet::new(),
            next_slot: 0,
            is_polling: false,
            is_store_away: false,
        }
    }

    fn place_of(&self, number: u64) -> (u64, u64) {
        (number % self.slot_count.unwrap_or(1), number)
    }

    pub(super) fn remove(&mut self, number: u64) {
        self.slots.remove(&self.place_of(number));
        if self.slots.is_empty() {
            self.timer = None;
        }
    }
}

pub(super) fn add(authority: &mut Authority, number: u64) {
    let Authority { core, live, .. } = authority;
    let ticks = &mut live.ticks;
    ticks.slots.insert(ticks.place_of(number));
    if ticks.timer.is_none() && (ticks.slot_count.is_some() || core.commits.is_shared()) {
        ticks.timer = Some(core.after(TICK_MS, tick));
    }
}

fn tick(authority: &mut Authority) {
    let Authority { core, live, .. } = authority;
    let ticks = &mut live.ticks;
    if ticks.slots.is_empty() {
        return;
    }
    ticks.timer = Some(core.after(TICK_MS, tick));
    if let Some(slot_count) = ticks.slot_count {
        let slot = ticks.next_slot;
        ticks.next_slot = (slot + 1) % slot_count;
        for &(_, number) in ticks.slots.range((slot, 0)..(slot + 1, 0)) {
            live.checks.add_by_time(&mut live.streams, number);
        }
    }
    // Any turn finds out whether the store has moved on, so this one does nothing else.
    if core.commits.is_shared() && !std::mem::replace(&mut ticks.is_polling, true) {
        core.queue.chore(
            "live-poll",
            |_| (),
            |authority, outcome| {
                let is_store_away = outcome.is_err_and(|why| why.code == PERSISTENCE_FAILED);
                end_poll(authority, is_store_away);
            },
        );
    }
}

/// Silence would pass for "nothing has changed", so each stream is told of an outage, once.
fn end_poll(authority: &mut Authority, is_store_away: bool) {
    let live = &mut authority.live;
    live.ticks.is_polling = false;
    if !std::mem::replace(&mut live.ticks.is_store_away, is_store_away) && is_store_away {
        for stream in live.streams.values() {
            stream.tell_failure("The store is out of reach.");
        }
    }
}
