//! What passes between a source and its subscription.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axiom_schema::Diagnostic;
use schemars::JsonSchema;
use serde::Serialize;
use smol_str::SmolStr;

use super::{Authority, Firing, Handle};
use crate::Value;
use crate::adapter::{Bookmark, Offer, Session, Unreadable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DeliveryStatus {
    /// Every trigger has succeeded, and that is durable.
    Applied,
    /// An earlier delivery with its key was applied.
    Duplicate,
    /// The payload does not fit the event. It is kept as a dead letter.
    Rejected,
    /// A trigger failed on every attempt. It is kept as a dead letter.
    Failed,
    /// Discarded under a lossy policy.
    Dropped,
    /// Not taken this time: the queue is full, or the store failed. The source should offer it
    /// again.
    Refused,
    /// The subscription, or this connection of it, has ended.
    Stopped,
}

/// What became of a delivery.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct DeliveryOutcome {
    pub status: DeliveryStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<&'static str>,
    /// Why it was not dispatched.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<Diagnostic>,
    pub firings: Vec<Firing>,
}

impl DeliveryOutcome {
    pub(super) fn bare(status: DeliveryStatus, code: Option<&'static str>) -> Self {
        Self { status, code, diagnostics: Vec::new(), firings: Vec::new() }
    }
}

/// The source's callback. Dropping it answers `stopped`.
pub(super) struct Acknowledgement(pub Option<Box<dyn FnOnce(DeliveryOutcome) + Send>>);

impl Acknowledgement {
    pub(super) fn send(&mut self, outcome: impl FnOnce() -> DeliveryOutcome) {
        if self
            .0
            .take()
            .is_some_and(|send| catch_unwind(AssertUnwindSafe(|| send(outcome()))).is_err())
        {
            tracing::error!("a source panicked while it acknowledged a delivery");
        }
    }
}

impl Drop for Acknowledgement {
    fn drop(&mut self) {
        self.send(|| DeliveryOutcome::bare(DeliveryStatus::Stopped, None));
    }
}

pub(super) struct Delivery {
    pub payload: Value,
    pub key: Option<SmolStr>,
    /// Why the message is no JSON that can be read. The payload is then its text.
    pub unreadable: Option<Box<str>>,
    /// Set if it must not be applied once one before it has been refused.
    pub sequence: Option<Sequence>,
    pub bookmark: Option<Box<Bookmark>>,
    pub acknowledgement: Acknowledgement,
}

/// Deliveries that must be applied in their order. It remembers whether one of them has been
/// refused.
#[derive(Clone, Default)]
pub(super) struct Sequence(Arc<AtomicBool>);

impl Sequence {
    pub(super) fn is_broken(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// How one connection of a source reaches its subscription, from any thread.
#[derive(Clone)]
pub struct Feed {
    handle: Handle,
    index: usize,
    generation: u64,
    sequence: Option<Sequence>,
}

impl Feed {
    pub(super) fn new(handle: Handle, index: usize, generation: u64) -> Self {
        Self { handle, index, generation, sequence: None }
    }

    /// A feed that refuses every delivery after one that it has refused, so that none overtakes it.
    /// The source then takes another such feed, and offers them again in their order.
    pub fn in_order(&self) -> Self {
        Self { sequence: Some(Sequence::default()), ..self.clone() }
    }

    /// Hands over a delivery. `key` identifies it if the payload's own field does not.
    /// `acknowledge` is called once, when its fate is durable, and must not block.
    pub fn deliver(
        &self,
        payload: Value,
        key: Option<&str>,
        acknowledge: impl FnOnce(DeliveryOutcome) + Send + 'static,
    ) {
        self.offer(
            Offer { payload: Ok(payload), key: key.map(Into::into), bookmark: None },
            acknowledge,
        );
    }

    /// As [`deliver`](Self::deliver), for any message.
    pub fn offer(&self, offer: Offer, acknowledge: impl FnOnce(DeliveryOutcome) + Send + 'static) {
        let (payload, unreadable) = match offer.payload {
            Ok(payload) => (payload, None),
            Err(Unreadable { text, why }) => (text.into(), Some(why.into())),
        };
        let (key, sequence, watched) =
            (offer.key.map(SmolStr::from), self.sequence.clone(), self.sequence.clone());
        let acknowledgement = Acknowledgement(Some(Box::new(move |outcome| {
            if let Some(sequence) = watched.filter(|_| outcome.status == DeliveryStatus::Refused) {
                sequence.0.store(true, Relaxed);
            }
            acknowledge(outcome);
        })));
        let delivery = Delivery {
            payload,
            key,
            unreadable,
            sequence,
            bookmark: offer.bookmark.map(Box::new),
            acknowledgement,
        };
        self.while_current(|authority, index| authority.receive(index, delivery));
    }

    /// Tells what the broker has said of its session, so that one which it has lost or shortened is
    /// noticed.
    pub fn session_began(&self, session: Session) {
        self.while_current(|authority, index| authority.note_session(index, session));
    }

    pub fn connection_lost(&self, reason: impl Into<String>) {
        let reason = reason.into();
        self.while_current(|authority, index| authority.lose_connection(index, reason));
    }

    fn while_current(&self, job: impl FnOnce(&mut Authority, usize) + Send + 'static) {
        let Self { index, generation, .. } = *self;
        self.handle.post(move |authority| {
            if authority.subscriptions[index].generation == generation {
                job(authority, index);
            }
        });
    }
}
