//! The choices that an authority makes about the order of its work.

/// Decides in what order an authority does its work. The defaults are those of a server, where
/// turns overlap: one that waits for a query or for its commit holds up no other.
pub trait TurnOrder: Send {
    /// How many jobs of the inbox may run between two turns. The limit keeps a flood of them from
    /// starving the turns.
    fn jobs_per_turn(&self) -> usize {
        4096
    }

    /// Whether a turn may begin while this many pieces of work wait for their commit.
    fn may_begin_turn(&self, _uncommitted: usize) -> bool {
        true
    }

    /// A turn has left the queue to wait for a query.
    fn suspend(&mut self) {}

    /// Such a turn has its answer. Says whether it goes to the front of the queue.
    fn resume(&mut self) -> bool {
        false
    }

    /// Whether this is held back until the jobs that are already in the inbox have run.
    fn defers(&self, _what: Deferrable) -> bool {
        false
    }
}

/// What a [`TurnOrder`] may hold back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Deferrable {
    /// The answer to a query or an effect.
    OperationAnswer,
    /// A delivery to a subscription that has `deduplicateBy`.
    KeyedDelivery,
}

pub(super) struct Overlapping;

impl TurnOrder for Overlapping {}
