//! How the authority's thread hears of work.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

#[derive(Default)]
pub(super) struct Bell {
    has_rung: AtomicBool,
    is_muffled: AtomicBool,
    sleeper: OnceLock<Thread>,
}

impl Bell {
    pub(super) fn ring(&self) {
        self.has_rung.store(true, SeqCst);
        if !self.is_muffled.load(SeqCst) {
            self.sleeper.get().into_iter().for_each(Thread::unpark);
        }
    }

    pub(super) fn has_rung(&self) -> bool {
        self.has_rung.load(SeqCst)
    }

    /// To call before looking for work, so that what comes after the look rings anew.
    pub(super) fn reset(&self) {
        self.has_rung.store(false, SeqCst);
    }

    /// Returns once it has rung since the last reset, or after `limit`, or for no reason.
    pub(super) fn sleep(&self, limit: Duration) {
        self.sleeper.get_or_init(thread::current);
        if !self.has_rung() {
            thread::park_timeout(limit);
        }
    }

    /// Lets the thread sleep through `work`, and wakes it afterwards for a ring that `work` has not
    /// reset.
    pub(super) fn muffled(&self, work: impl FnOnce()) {
        self.is_muffled.store(true, SeqCst);
        work();
        self.is_muffled.store(false, SeqCst);
        if self.has_rung() {
            self.ring();
        }
    }
}
