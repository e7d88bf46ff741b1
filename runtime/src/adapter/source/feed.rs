//! What passes between a source and its subscription.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axiom_schema::{Diagnostic, Id};
use schemars::JsonSchema;
use serde::Serialize;
use smol_str::SmolStr;

use super::{Bookmark, Offer, Session, Unreadable};
use crate::Value;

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

/// What one trigger did. A trigger that was not enabled has no firing.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Firing {
    pub trigger_id: Id,
    pub action_id: Id,
    pub ok: bool,
    pub diagnostics: Vec<Diagnostic>,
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
    pub(crate) fn bare(status: DeliveryStatus, code: Option<&'static str>) -> Self {
        Self { status, code, diagnostics: Vec::new(), firings: Vec::new() }
    }
}

/// The source's callback. Dropping it answers `stopped`.
#[derive(Default)]
pub(crate) struct Acknowledgement(Option<Box<dyn FnOnce(DeliveryOutcome) + Send>>);

impl Acknowledgement {
    pub(crate) fn send(&mut self, outcome: impl FnOnce() -> DeliveryOutcome) {
        let Some(send) = self.0.take() else { return };
        if catch_unwind(AssertUnwindSafe(|| send(outcome()))).is_err() {
            tracing::error!("a source panicked while it acknowledged a delivery");
        }
    }
}

impl Drop for Acknowledgement {
    fn drop(&mut self) {
        self.send(|| DeliveryOutcome::bare(DeliveryStatus::Stopped, None));
    }
}

pub(crate) struct Delivery {
    pub payload: Value,
    pub key: Option<SmolStr>,
    /// Why the message is no JSON that can be read. The payload is then its text.
    pub unreadable: Option<Box<str>>,
    /// Set if it must not be applied once one before it has been refused.
    pub sequence: Option<Sequence>,
    pub bookmark: Option<Box<Bookmark>>,
    pub acknowledgement: Acknowledgement,
}

impl Delivery {
    pub(crate) fn new(
        payload: Value,
        acknowledge: impl FnOnce(DeliveryOutcome) + Send + 'static,
    ) -> Self {
        let acknowledgement = Acknowledgement(Some(Box::new(acknowledge)));
        Self {
            payload,
            key: None,
            unreadable: None,
            sequence: None,
            bookmark: None,
            acknowledgement,
        }
    }
}

/// What a source can tell its subscription.
pub(crate) enum FeedMessage {
    Delivery(Delivery),
    SessionBegan(Session),
    ConnectionLost(String),
}

/// Deliveries that must be applied in their order. It remembers whether one of them has been
/// refused.
#[derive(Clone, Default)]
pub(crate) struct Sequence(Arc<AtomicBool>);

impl Sequence {
    pub(crate) fn is_broken(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// How one connection of a source reaches its subscription, from any thread.
#[derive(Clone)]
pub struct Feed {
    send: Arc<dyn Fn(FeedMessage) + Send + Sync>,
    sequence: Option<Sequence>,
}

impl Feed {
    pub(crate) fn new(send: impl Fn(FeedMessage) + Send + Sync + 'static) -> Self {
        Self { send: Arc::new(send), sequence: None }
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
        let sequence = self.sequence.clone();
        let acknowledge = move |outcome: DeliveryOutcome| {
            if let Some(sequence) = sequence
                && outcome.status == DeliveryStatus::Refused
            {
                sequence.0.store(true, Relaxed);
            }
            acknowledge(outcome);
        };
        (self.send)(FeedMessage::Delivery(Delivery {
            key: offer.key.map(SmolStr::from),
            unreadable,
            sequence: self.sequence.clone(),
            bookmark: offer.bookmark.map(Box::new),
            ..Delivery::new(payload, acknowledge)
        }));
    }

    /// Tells what the broker has said of its session, so that one which it has lost or shortened is
    /// noticed.
    pub fn session_began(&self, session: Session) {
        (self.send)(FeedMessage::SessionBegan(session));
    }

    pub fn connection_lost(&self, reason: impl Into<String>) {
        (self.send)(FeedMessage::ConnectionLost(reason.into()));
    }
}
