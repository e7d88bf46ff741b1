//! Offering an event to the instances that wait for it, in the commit that ends its dispatch.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use axiom_schema::Id;

use super::{Instances, find, now, stage};
use crate::Value;
use crate::adapter::{EntryKey, Fact, StoredInstance};
use crate::authority::core::Core;

/// Stands among the triggers that a message has passed, once it has been offered. So a message
/// that comes again for a trigger which failed moves no instance twice.
pub(in crate::authority) const OFFERED: &str = "axiom_workflows";

/// An event that has been accepted. While this lives, no timeout that the event came before fires.
pub(in crate::authority) struct Arrival {
    event_id: Id,
    at: i64,
    tick: u64,
}

/// Tells whether a wait began before an event, which a clock cannot. It counts for the whole
/// process, since a store in memory hands its instances from one authority to the next as they are.
pub(super) fn next_tick() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

#[derive(Default)]
pub(super) struct Arrivals(Vec<Weak<Arrival>>);

impl Instances {
    /// `None` if no workflow waits for this event. `undone` is its arrival in a turn that did not
    /// commit: the waits before it have been staged again since.
    pub(in crate::authority) fn accept(
        &mut self,
        core: &mut Core,
        event_id: Id,
        undone: Option<&Arrival>,
    ) -> Option<Arc<Arrival>> {
        if !self.definitions.awaits(event_id) && !self.index(core).has_waits_for(event_id) {
            return None;
        }
        let at = undone.map_or_else(|| now(core), |it| it.at);
        Some(Arc::new(Arrival { event_id, at, tick: next_tick() }))
    }

    /// The dispatch of this event waits for an adapter, so its offer comes in a later turn.
    pub(in crate::authority) fn hold_timeouts_for(&mut self, arrival: &Arc<Arrival>) {
        self.arrivals.0.retain(|it| it.strong_count() > 0);
        self.arrivals.0.push(Arc::downgrade(arrival));
    }

    /// Whether an event that was accepted before this deadline has yet to be offered.
    pub(in crate::authority) fn is_on_its_way(&self, event_id: Id, deadline: i64) -> bool {
        let mut open = self.arrivals.0.iter().filter_map(Weak::upgrade);
        open.any(|arrival| arrival.event_id == event_id && arrival.at < deadline)
    }

    /// Moves every instance that the payload matches, and that waited when it arrived.
    pub(in crate::authority) fn offer(
        &mut self,
        core: &mut Core,
        arrival: &Arrival,
        payload: &Value,
    ) {
        let (program, now, mut event_seq) = (Arc::clone(&core.program), now(core), None);
        for (_, id, definition) in self.index(core).candidates(arrival.event_id, payload) {
            let is_match = |it: &&Arc<StoredInstance>| {
                it.tick < arrival.tick && definition.matches(&it.instance, payload, arrival.at)
            };
            let Some(stored) = find(core, &id).filter(is_match) else { continue };
            let mut stored = StoredInstance::clone(stored);
            let event_seq = *event_seq.get_or_insert_with(|| stage_next_number(core));
            definition.take_event(&program, &mut stored.instance, (payload, event_seq), now);
            stage(core, &id, stored, 0.0);
        }
    }
}

/// Only an event that moves an instance gets a number, so that any other writes nothing.
fn stage_next_number(core: &mut Core) -> u64 {
    let key = EntryKey::of_event_count();
    let number =
        if let Some(Fact::EventCount(count)) = core.ledger.get(&key) { count + 1 } else { 1 };
    core.stage_fact(key, Some(Fact::EventCount(number)));
    number
}
