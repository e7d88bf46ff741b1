//! The far end of a subscription.

use std::panic::{AssertUnwindSafe, catch_unwind};

use axiom_schema::Id;

use super::{Completion, Feed};
use crate::Record;

/// What a subscription listens to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SourceRequest {
    pub subscription_id: Id,
    /// The feed's name, which the adapter maps to a topic or an address.
    pub source: String,
    pub arguments: Record,
    /// A source that keeps no more deliveries than this unanswered never meets the backpressure policy.
    pub max_queued: usize,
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
