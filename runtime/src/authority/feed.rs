//! What passes between a source and its subscription.

use std::panic::{AssertUnwindSafe, catch_unwind};

use axiom_schema::Diagnostic;
use schemars::JsonSchema;
use serde::Serialize;
use smol_str::SmolStr;

use super::{Authority, Firing, Handle};
use crate::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DeliveryStatus {
    /// Every trigger has succeeded, and that is durable.
    Applied,
    /// An earlier delivery with its key was applied.
    Duplicate,
    /// The payload does not fit the event.
    Rejected,
    /// A trigger failed on every attempt.
    Failed,
    /// Discarded under a lossy policy.
    Dropped,
    /// Not taken this time: the queue is full, or the store failed. The source should offer it again.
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
        if self.0.take().is_some_and(|send| catch_unwind(AssertUnwindSafe(|| send(outcome()))).is_err()) {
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
    pub acknowledgement: Acknowledgement,
}

/// How one connection of a source reaches its subscription, from any thread.
#[derive(Clone)]
pub struct Feed {
    handle: Handle,
    index: usize,
    generation: u64,
}

impl Feed {
    pub(super) fn new(handle: Handle, index: usize, generation: u64) -> Self {
        Self { handle, index, generation }
    }

    /// Hands over a delivery. `key` identifies it if the payload's own field does not. `acknowledge` is called once,
    /// when its fate is durable, and must not block.
    pub fn deliver(
        &self,
        payload: Value,
        key: Option<&str>,
        acknowledge: impl FnOnce(DeliveryOutcome) + Send + 'static,
    ) {
        let (key, acknowledgement) = (key.map(SmolStr::from), Acknowledgement(Some(Box::new(acknowledge))));
        self.while_current(|authority, index| authority.receive(index, Delivery { payload, key, acknowledgement }));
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
