//! Wakes the authority's thread when there is work for it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

#[derive(Default)]
pub(super) struct Wakeup {
    is_signalled: AtomicBool,
    is_deferred: AtomicBool,
    sleeper: OnceLock<Thread>,
}

impl Wakeup {
    pub(super) fn signal(&self) {
        self.is_signalled.store(true, SeqCst);
        if !self.is_deferred.load(SeqCst)
            && let Some(sleeper) = self.sleeper.get()
        {
            sleeper.unpark();
        }
    }

    pub(super) fn is_signalled(&self) -> bool {
        self.is_signalled.load(SeqCst)
    }

    /// Call this before looking for work, so that no work which arrives after the look is missed.
    pub(super) fn reset(&self) {
        self.is_signalled.store(false, SeqCst);
    }

    /// Returns once there has been a signal since the last reset, or after `limit`. It may also
    /// return early.
    pub(super) fn sleep(&self, limit: Duration) {
        self.sleeper.get_or_init(thread::current);
        if !self.is_signalled() {
            thread::park_timeout(limit);
        }
    }

    /// Lets the thread sleep through `work`, and wakes it afterwards if there is a signal that
    /// `work` has not reset.
    pub(super) fn deferred(&self, work: impl FnOnce()) {
        self.is_deferred.store(true, SeqCst);
        work();
        self.is_deferred.store(false, SeqCst);
        if self.is_signalled() {
            self.signal();
        }
    }
}
