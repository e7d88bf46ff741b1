//! The order of work in which conformance fixtures were recorded.

use crate::authority::{Deferrable, TurnOrder};

/// One turn at a time: each lasts through its queries and its commit.
#[derive(Debug, Default)]
pub struct Lockstep {
    is_waiting_for_query: bool,
}

impl TurnOrder for Lockstep {
    /// All that one advance of the clock has fired is queued before any of it takes a turn.
    fn jobs_per_turn(&self) -> usize {
        usize::MAX
    }

    fn may_begin_turn(&self, uncommitted: usize) -> bool {
        uncommitted == 0 && !self.is_waiting_for_query
    }

    fn suspend(&mut self) {
        self.is_waiting_for_query = true;
    }

    fn resume(&mut self) -> bool {
        std::mem::take(&mut self.is_waiting_for_query)
    }

    fn defers(&self, what: Deferrable) -> bool {
        match what {
            // It comes after all that the same advance fired, its own deadline included.
            Deferrable::OperationAnswer => true,
            // It comes after a request that follows the same advance.
            Deferrable::KeyedDelivery => true,
        }
    }
}
