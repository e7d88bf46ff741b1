//! One call of an integration operation, and what ties it to its cause.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use axiom_schema::Id;
use parking_lot::Mutex;
use serde::Serialize;
use smol_str::SmolStr;

use crate::Record;
use crate::telemetry::Span;

/// One call of an integration operation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OperationCall {
    pub operation_id: Id,
    pub arguments: Record,
    /// In place of `arguments`. The answer is a list of `{itemId, value}` or `{itemId, failure}`.
    pub batch: Option<Batch>,
    /// After this long the authority counts the call as failed, and discards its answer.
    pub timeout_ms: f64,
    /// For an effect: the same on every attempt, across restarts too.
    pub idempotency_key: Option<SmolStr>,
    /// For an effect: an earlier process began an attempt, and may have carried it out.
    pub is_resumed: bool,
    /// For an effect: an earlier attempt, by any process, bore the same idempotency key.
    pub is_repeat: bool,
    /// False for an effect whose result no event passes on, so that any answer which says "done"
    /// will do.
    pub is_result_read: bool,
    /// What the other side should take as its parent. There is none without `serverTelemetry`.
    pub trace: Option<Span>,
    pub cancellation: Cancellation,
    pub(crate) budget: Budget,
    /// Overrides the `attempts` of an `outbound` policy.
    pub(crate) is_single_attempt: bool,
}

impl OperationCall {
    /// A call with a budget of its own, which nobody cancels.
    pub(crate) fn new(operation_id: Id, arguments: Record, timeout_ms: f64) -> Self {
        Self {
            operation_id,
            arguments,
            batch: None,
            timeout_ms,
            idempotency_key: None,
            is_resumed: false,
            is_repeat: false,
            is_result_read: true,
            trace: None,
            cancellation: Cancellation::default(),
            budget: Budget::default(),
            is_single_attempt: false,
        }
    }
}

/// Calls of one operation that travel together.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Batch {
    /// Follows the integration's origin.
    pub path: String,
    pub items: Vec<BatchItem>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BatchItem {
    /// Its position in the request, from 1.
    pub item_id: SmolStr,
    pub input: Record,
}

/// The outbound attempts that one invocation has made. Clones share the count.
#[derive(Clone, Debug, Default)]
pub(crate) struct Budget(Arc<AtomicU32>);

impl Budget {
    pub(crate) const ATTEMPTS: u32 = 16;

    /// Pays for one attempt, if there is one left.
    pub(crate) fn spend(&self) -> bool {
        self.0
            .fetch_update(Relaxed, Relaxed, |spent| (spent < Self::ATTEMPTS).then_some(spent + 1))
            .is_ok()
    }
}

type Listeners = Vec<Box<dyn FnOnce() + Send>>;

/// Tells an adapter that nobody waits for its answer any longer, which is also so once the answer
/// has come.
#[derive(Clone, Default)]
pub struct Cancellation(Option<Arc<Mutex<Option<Listeners>>>>);

/// Held by whoever waits for the answer. Dropping it cancels the call.
#[must_use]
pub(crate) struct Interest(Arc<Mutex<Option<Listeners>>>);

impl Cancellation {
    pub(crate) fn new() -> (Self, Interest) {
        let listeners = Arc::new(Mutex::new(Some(Vec::new())));
        (Self(Some(Arc::clone(&listeners))), Interest(listeners))
    }

    /// `listener` runs on the thread that cancels, or here if that has happened. It must not block.
    pub fn on_cancel(&self, listener: impl FnOnce() + Send + 'static) {
        let Some(listeners) = &self.0 else { return };
        if let Some(listeners) = &mut *listeners.lock() {
            return listeners.push(Box::new(listener));
        }
        listener();
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.as_ref().is_some_and(|listeners| listeners.lock().is_none())
    }
}

impl fmt::Debug for Cancellation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Cancellation").field(&self.is_cancelled()).finish()
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        let listeners = self.0.lock().take();
        for listener in listeners.into_iter().flatten() {
            listener();
        }
    }
}
