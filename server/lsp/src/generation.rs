//! Telling whether a text is still the one that something was worked out from.

use std::sync::atomic::{AtomicU64, Ordering};

/// A number that differs between any two texts, and changes with each edit. A graph's also changes
/// with its policies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Generation(u64);

impl Generation {
    pub(super) fn next() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(COUNT.fetch_add(1, Ordering::Relaxed))
    }
}
