//! How the authority's thread waits for work.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// About the time in which a caller on the same host reads an answer and asks again.
const LINGER: Duration = Duration::from_micros(200);
/// So a server whose callers pause spins for about 1 µs a request.
const MAX_SKIPPED: u32 = 255;

#[derive(Default)]
struct Bell {
    has_rung: AtomicBool,
    sleeper: OnceLock<Thread>,
}

#[derive(Default)]
pub(crate) struct Rest {
    bell: Arc<Bell>,
    /// How many waits go without a spin after one that was in vain, and how many of those are left.
    backoff: u32,
    skips_left: u32,
}

impl Rest {
    pub fn waker(&self) -> Arc<dyn Fn() + Send + Sync> {
        let bell = Arc::clone(&self.bell);
        Arc::new(move || {
            bell.has_rung.swap(true, Ordering::AcqRel);
            bell.sleeper.get().into_iter().for_each(Thread::unpark);
        })
    }

    /// Returns once the waker has been called since the last return, or after `limit`, or for no reason.
    pub fn sleep(&self, limit: Duration) {
        self.bell.sleeper.get_or_init(thread::current);
        if !self.hear() {
            thread::park_timeout(limit);
        }
    }

    /// As `sleep`, but it spins first for as long as that has paid, since waking an idle core takes longer than an
    /// action does.
    pub fn linger(&mut self, limit: Duration) {
        if self.hear() {
            return;
        }
        if self.skips_left > 0 {
            self.skips_left -= 1;
        } else if self.spin() {
            return self.backoff /= 2;
        } else {
            self.backoff = MAX_SKIPPED.min(2 * self.backoff + 1);
            self.skips_left = self.backoff;
        }
        self.sleep(limit);
    }

    fn hear(&self) -> bool {
        self.bell.has_rung.swap(false, Ordering::AcqRel)
    }

    fn spin(&self) -> bool {
        let start = Instant::now();
        while !self.bell.has_rung.load(Ordering::Relaxed) && start.elapsed() < LINGER {
            std::hint::spin_loop();
        }
        // A late ring means that this thread lost its core, perhaps to the very thread that it waited for.
        start.elapsed() < LINGER && self.hear()
    }
}
