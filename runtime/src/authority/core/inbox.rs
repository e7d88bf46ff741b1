//! How answers, timers and other threads reach the authority.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};

use super::Core;
use super::order::Deferrable;
use crate::adapter::{AdapterError, Completion, Timer};
use crate::authority::Authority;
use crate::authority::codes::STOPPED;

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
pub(in crate::authority) enum Deadline {
    /// For the store, and through a stop too: only the store knows what became of a commit.
    Never,
    UntilStopped,
    /// `Settings::call_timeout_ms`.
    Lookup,
    /// For a query or an effect. `is_declared` tells the application's own `timeoutMs` from a
    /// default.
    Operation {
        timeout_ms: f64,
        is_declared: bool,
    },
}

struct OpenCall {
    then: Continuation,
    deadline: Deadline,
    _timer: Option<Timer>,
}

pub(super) struct Inbox {
    handle: Handle,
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

impl Core {
    pub(in crate::authority) fn handle(&self) -> Handle {
        self.inbox.handle.clone()
    }

    /// Runs `job` later, unless the timer is dropped first.
    pub(in crate::authority) fn after(
        &self,
        delay_ms: f64,
        job: impl FnOnce(&mut Authority) + Send + 'static,
    ) -> Timer {
        let handle = self.handle();
        self.adapters.timers.after(delay_ms, move || handle.post(job))
    }

    /// Runs `job` at a time of day, or earlier, so it must look at the clock itself.
    pub(in crate::authority) fn at(
        &self,
        unix_ms: i64,
        job: impl FnOnce(&mut Authority) + Send + 'static,
    ) -> Timer {
        let delay_ms = unix_ms as f64 - self.clock().unix_ms() as f64;
        self.after(delay_ms.clamp(0.0, self.settings.clock_check_ms.unwrap_or(f64::MAX)), job)
    }

    /// Calls an adapter. `then` runs once, and never within this call. It gets whichever comes
    /// first: the answer, or an error for the deadline, a panic or a stop.
    pub(in crate::authority) fn ask<T: Send + 'static>(
        &mut self,
        deadline: Deadline,
        call: impl FnOnce(Completion<T>),
        then: impl FnOnce(&mut Authority, Result<T, AdapterError>) + Send + 'static,
    ) {
        let handle = self.handle();
        if self.admission.is_stopped() && deadline != Deadline::Never {
            return handle.post(|authority| then(authority, Err(stopped())));
        }
        self.inbox.last_call += 1;
        let id = self.inbox.last_call;
        let then: Continuation = Box::new(|authority, answer| {
            let downcast = |any: Box<dyn Any + Send>| match any.downcast() {
                Ok(value) => Ok(*value),
                Err(_) => Err(AdapterError::abandoned()),
            };
            then(authority, answer.and_then(downcast));
        });
        let _timer = arm(self, id, deadline);
        self.inbox.calls.insert(id, OpenCall { then, deadline, _timer });

        let is_deferred = matches!(deadline, Deadline::Operation { .. })
            && self.queue.order.defers(Deferrable::OperationAnswer);
        let done = Completion::new(move |answer: Result<T, AdapterError>| {
            let close = move |authority: &mut Authority| {
                close_call(authority, id, answer.map(|value| Box::new(value) as _))
            };
            if is_deferred {
                handle.post(|authority| authority.core.inbox.handle.post(close));
            } else {
                handle.post(close);
            }
        });
        if catch_unwind(AssertUnwindSafe(|| call(done))).is_err() {
            let error = AdapterError::abandoned();
            self.inbox.handle.post(move |authority| close_call(authority, id, Err(error)));
        }
    }
}

/// The timer that fails a call at its deadline, if it has one.
fn arm(core: &Core, id: u64, deadline: Deadline) -> Option<Timer> {
    let (timeout_ms, is_awaited) = match deadline {
        Deadline::Never | Deadline::UntilStopped => return None,
        Deadline::Lookup => (core.settings.call_timeout_ms, false),
        Deadline::Operation { timeout_ms, is_declared } => (timeout_ms, is_declared),
    };
    let handle = core.handle();
    Some(core.adapters.timers.once(timeout_ms, is_awaited, move || {
        let message = format!("No answer came within {timeout_ms} ms.");
        let error = AdapterError::new(AdapterError::TIMED_OUT, message).retryable(true);
        handle.post(move |authority| close_call(authority, id, Err(error)));
    }))
}

fn close_call(authority: &mut Authority, id: u64, answer: Answer) {
    if let Some(OpenCall { then, .. }) = authority.core.inbox.calls.remove(&id) {
        then(authority, answer);
    }
}

/// Fails every open call, except those to the store.
pub(super) fn give_up_calls(authority: &mut Authority) {
    let calls = &mut authority.core.inbox.calls;
    let given_up: Vec<_> = calls.extract_if(.., |_, it| it.deadline != Deadline::Never).collect();
    for (_, call) in given_up {
        (call.then)(authority, Err(stopped()));
    }
}

fn stopped() -> AdapterError {
    AdapterError::new(STOPPED, "The authority has stopped.")
}
