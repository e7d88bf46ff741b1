//! What a component says about the dispatches that it starts.

use axiom_schema::{Diagnostic, Id};

use crate::adapter::{DeliveryStatus, EntryKey, Firing};
use crate::authority::Authority;
use crate::authority::codes::STOPPED;
use crate::authority::core::Core;

/// How a dispatch ended.
pub(in crate::authority) enum DispatchEnd {
    /// Every trigger has succeeded.
    Applied,
    /// There was nothing left to do.
    Duplicate,
    /// The payload does not fit the event.
    Invalid(Diagnostic),
    /// A trigger failed.
    Failed,
    /// The store failed or the authority stopped, so it is worth another try.
    Aborted(Diagnostic),
}

impl DispatchEnd {
    pub(in crate::authority) fn status(&self) -> DeliveryStatus {
        match self {
            Self::Applied => DeliveryStatus::Applied,
            Self::Duplicate => DeliveryStatus::Duplicate,
            Self::Invalid(_) => DeliveryStatus::Rejected,
            Self::Failed => DeliveryStatus::Failed,
            Self::Aborted(why) if why.code == STOPPED => DeliveryStatus::Stopped,
            Self::Aborted(_) => DeliveryStatus::Refused,
        }
    }
}

/// The reason for a dispatch, and whoever waits for it to end.
pub(in crate::authority) trait Origin: Send + 'static {
    /// Names the sort of turn in its tracing span.
    const KIND: &str;
    /// If false, the dispatch is a chore, which can run before the authority is serving.
    const WAITS_IN_LINE: bool = true;
    /// Whether a message that fails is kept as a dead letter even if it has no mark.
    const KEEPS_UNMARKED_MESSAGES: bool = true;

    /// Asked at the start of each turn. If it gives an ending, the dispatch fires nothing more.
    fn preempt(&self, _: &Core) -> Option<DispatchEnd> {
        None
    }

    /// The subscription that the message came from, for its dead letter.
    fn subscription_id(&self) -> Option<Id> {
        None
    }

    /// The dead letter that already holds the message.
    fn dead_letter_key(&self) -> Option<&EntryKey> {
        None
    }

    /// Called at the end of each turn, so that more can be staged in the same commit. There is no
    /// ending if a trigger waits for an adapter. After a conflict it is called again.
    fn decided(&mut self, _: &mut Authority, _: Option<&DispatchEnd>) {}

    /// The ending is durable, unless it is `Aborted`.
    fn end(self, authority: &mut Authority, ending: DispatchEnd, firings: Vec<Firing>);
}
