//! How answers, timers and other threads reach the authority.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};

use super::Authority;
use super::lifecycle::STOPPED;
use crate::adapter::{AdapterError, Completion, Timer};

pub(super) type Job = Box<dyn FnOnce(&mut Authority) + Send>;
type Answer = Result<Box<dyn Any + Send>, AdapterError>;
type Continuation = Box<dyn FnOnce(&mut Authority, Answer) + Send>;

/// Reaches an authority from any thread.
#[derive(Clone)]
pub struct Handle {
    sender: mpsc::Sender<Job>,
    waker: Option<Arc<dyn Fn() + Send + Sync>>,
}

impl Handle {
    /// Has the authority's host run `job` when it next settles. If the authority is gone, the job
    /// is dropped.
    pub fn post(&self, job: impl FnOnce(&mut Authority) + Send + 'static) {
        if self.sender.send(Box::new(job)).is_ok()
            && let Some(wake) = &self.waker
        {
            wake();
        }
    }
}

/// How long the authority waits for an adapter.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patience {
    /// To the end, through a stop too: only the store knows what became of a commit.
    Store,
    /// Until the authority stops.
    Transfer,
    /// `Settings::call_timeout_ms`.
    Lookup,
    /// A query or an effect. `is_declared` tells the application's own deadline from a safety net.
    Operation { timeout_ms: f64, is_declared: bool },
}

struct OpenCall {
    then: Continuation,
    patience: Patience,
    _deadline: Option<Timer>,
}

pub(super) struct Inbox {
    pub handle: Handle,
    receiver: mpsc::Receiver<Job>,
    calls: BTreeMap<u64, OpenCall>,
    last_call: u64,
}

impl Inbox {
    pub(super) fn new(waker: Option<Arc<dyn Fn() + Send + Sync>>) -> Self {
        let (sender, receiver) = mpsc::channel();
        Self { handle: Handle { sender, waker }, receiver, calls: BTreeMap::new(), last_call: 0 }
    }

    pub(super) fn next(&self) -> Option<Job> {
        self.receiver.try_recv().ok()
    }

    pub(super) fn open_calls(&self) -> usize {
        self.calls.len()
    }
}

impl Authority {
    pub fn handle(&self) -> Handle {
        self.inbox.handle.clone()
    }

    pub(super) fn after(
        &self,
        delay_ms: f64,
        job: impl FnOnce(&mut Self) + Send + 'static,
    ) -> Timer {
        let handle = self.handle();
        self.adapters.timers.after(delay_ms, move || handle.post(job))
    }

    /// Calls an adapter. `then` runs once and never within this call, with the first of: the
    /// answer, the deadline, a panic, a stop.
    pub(super) fn ask<T: Send + 'static>(
        &mut self,
        patience: Patience,
        call: impl FnOnce(Completion<T>),
        then: impl FnOnce(&mut Self, Result<T, AdapterError>) + Send + 'static,
    ) {
        let handle = self.handle();
        if self.is_stopped() && patience != Patience::Store {
            return handle.post(|authority| then(authority, Err(stopped())));
        }
        self.inbox.last_call += 1;
        let id = self.inbox.last_call;
        let then: Continuation = Box::new(|authority, answer| {
            then(
                authority,
                answer.and_then(|any| {
                    any.downcast().map(|value| *value).map_err(|_| AdapterError::abandoned())
                }),
            );
        });
        let _deadline = self.deadline(id, patience);
        self.inbox.calls.insert(id, OpenCall { then, patience, _deadline });
        // In lockstep an operation's answer yields to all that the same advance fired, its own
        // deadline included.
        let yields = self.settings.is_lockstep && matches!(patience, Patience::Operation { .. });
        let done =
            Completion::new(move |answer: Result<T, AdapterError>| {
                let close = move |authority: &mut Self| {
                    authority.close_call(id, answer.map(|value| Box::new(value) as _))
                };
                handle.post(move |authority| {
                    if yields { authority.inbox.handle.post(close) } else { close(authority) }
                });
            });
        if catch_unwind(AssertUnwindSafe(|| call(done))).is_err() {
            self.inbox
                .handle
                .post(move |authority| authority.close_call(id, Err(AdapterError::abandoned())));
        }
    }

    fn deadline(&self, id: u64, patience: Patience) -> Option<Timer> {
        let (timeout_ms, is_awaited) = match patience {
            Patience::Store | Patience::Transfer => return None,
            Patience::Lookup => (self.settings.call_timeout_ms, false),
            Patience::Operation { timeout_ms, is_declared } => (timeout_ms, is_declared),
        };
        let handle = self.handle();
        Some(self.adapters.timers.once(timeout_ms, is_awaited, move || {
            let failure = AdapterError::new(
                AdapterError::TIMED_OUT,
                format!("No answer came within {timeout_ms} ms."),
            )
            .retryable(true);
            handle.post(move |authority| authority.close_call(id, Err(failure)));
        }))
    }

    fn close_call(&mut self, id: u64, answer: Answer) {
        if let Some(OpenCall { then, .. }) = self.inbox.calls.remove(&id) {
            then(self, answer);
        }
    }

    pub(super) fn give_up_calls(&mut self) {
        let calls: Vec<_> =
            self.inbox.calls.extract_if(.., |_, call| call.patience != Patience::Store).collect();
        for (_, call) in calls {
            (call.then)(self, Err(stopped()));
        }
    }
}

fn stopped() -> AdapterError {
    AdapterError::new(STOPPED, "The authority has stopped.")
}
