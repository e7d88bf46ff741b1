//! The far end of a subscription.

mod feed;

use std::panic::{AssertUnwindSafe, catch_unwind};

use axiom_schema::Id;
use serde::{Deserialize, Serialize};

pub(crate) use feed::{Acknowledgement, Delivery, FeedMessage, Sequence};
pub use feed::{DeliveryOutcome, DeliveryStatus, Feed, Firing};

use super::Completion;
use crate::{Record, Value};

/// What a subscription listens to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SourceRequest {
    pub subscription_id: Id,
    /// The feed's name, which the adapter maps to a topic or an address.
    pub source: String,
    pub arguments: Record,
    /// A source that keeps no more deliveries than this unanswered never meets the backpressure
    /// policy.
    pub max_queued: usize,
    /// That of the last delivery that was settled, in this process or an earlier one.
    pub bookmark: Option<Bookmark>,
}

/// One message of a source.
#[derive(Clone, Debug)]
pub struct Offer {
    /// An unreadable message becomes a dead letter.
    pub payload: Result<Value, Unreadable>,
    /// Identifies it, if the payload's own field does not.
    pub key: Option<String>,
    /// The place just after it. It is stored in the commit that settles the message.
    pub bookmark: Option<Bookmark>,
}

/// A message that is no JSON that can be read.
#[derive(Clone, Debug)]
pub struct Unreadable {
    pub text: String,
    pub why: String,
}

/// A source's place in a stream that can be resumed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    /// Tells the stream from others, in which `position` means nothing.
    pub stream: String,
    pub position: String,
}

/// What a broker has said of the session in which it keeps messages for a subscription that is
/// away.
#[derive(Clone, Debug, PartialEq)]
pub struct Session {
    pub name: String,
    /// Whether the broker had it already.
    pub is_resumed: bool,
    /// How long the broker will keep it, if that is less than was asked for.
    pub shortened_to_seconds: Option<u32>,
}

/// A live connection. The authority drops it to close it.
pub struct Connection(Option<Box<dyn FnOnce() + Send>>);

impl Connection {
    pub fn new(close: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(close)))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.0.take().is_some_and(|close| catch_unwind(AssertUnwindSafe(close)).is_err()) {
            tracing::error!("a source panicked while it closed a connection");
        }
    }
}

/// Makes connections. When to connect again, and how often, is the authority's decision.
pub trait Source: Send + Sync {
    /// Makes one attempt. `feed` belongs to this connection, and goes dead with it.
    fn connect(&self, request: SourceRequest, feed: Feed, done: Completion<Connection>);
}
