//! Which effect is attempted next.

use std::collections::{HashMap, VecDeque};

use axiom_schema::Id;

use crate::adapter::EntryKey;
use crate::policy::outbound::PLACES;

/// The integration of an effect that is under an `outbound` policy.
pub(super) type LaneId = Option<Id>;

#[derive(Default)]
pub(super) struct Slots {
    ready: VecDeque<(EntryKey, LaneId)>,
    busy: usize,
    lanes: HashMap<Id, Lane>,
}

/// The effects beyond an integration's places wait here, where no deadline runs and no attempt is
/// on record.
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
            match lane_id.map(|id| self.lanes.entry(id).or_default()) {
                Some(lane) if lane.busy == PLACES => lane.held.push_back(key),
                lane => {
                    lane.into_iter().for_each(|lane| lane.busy += 1);
                    self.busy += 1;
                    return Some((key, lane_id));
                }
            }
        }
        None
    }

    pub(super) fn free(&mut self, lane_id: LaneId) {
        self.busy -= 1;
        if let Some(lane) = lane_id.and_then(|id| self.lanes.get_mut(&id)) {
            lane.busy -= 1;
            lane.held.pop_front().into_iter().for_each(|key| self.ready.push_front((key, lane_id)));
        }
    }

    pub(super) fn forget_waiting(&mut self) {
        self.ready.clear();
        self.lanes.values_mut().for_each(|lane| lane.held.clear());
    }
}
