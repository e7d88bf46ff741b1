//! Which effect is attempted next. Each attempt takes one of a limited number of *slots*.

use std::collections::{HashMap, VecDeque};

use axiom_schema::Id;

use crate::adapter::EntryKey;
use crate::transport::outbound::MAX_CONCURRENT_CALLS;

/// The integration of an effect, if that effect is under an `outbound` policy.
pub(super) type LaneId = Option<Id>;

#[derive(Default)]
pub(super) struct Slots {
    ready: VecDeque<(EntryKey, LaneId)>,
    busy: usize,
    lanes: HashMap<Id, Lane>,
}

/// The effects of one integration. Those beyond the calls that it takes at a time are held here,
/// where no deadline runs and no attempt is on record.
#[derive(Default)]
struct Lane {
    busy: usize,
    held: VecDeque<EntryKey>,
}

impl Slots {
    pub(super) fn queue(&mut self, key: EntryKey, lane_id: LaneId) {
        self.ready.push_back((key, lane_id));
    }

    /// Takes a slot for the next effect, unless `most` are busy.
    pub(super) fn take(&mut self, most: usize) -> Option<(EntryKey, LaneId)> {
        while self.busy < most {
            let (key, lane_id) = self.ready.pop_front()?;
            if let Some(id) = lane_id {
                let lane = self.lanes.entry(id).or_default();
                if lane.busy == MAX_CONCURRENT_CALLS {
                    lane.held.push_back(key);
                    continue;
                }
                lane.busy += 1;
            }
            self.busy += 1;
            return Some((key, lane_id));
        }
        None
    }

    pub(super) fn free(&mut self, lane_id: LaneId) {
        self.busy -= 1;
        if let Some(lane) = lane_id.and_then(|id| self.lanes.get_mut(&id)) {
            lane.busy -= 1;
            if let Some(key) = lane.held.pop_front() {
                self.ready.push_front((key, lane_id));
            }
        }
    }

    pub(super) fn forget_waiting(&mut self) {
        self.ready.clear();
        for lane in self.lanes.values_mut() {
            lane.held.clear();
        }
    }
}
