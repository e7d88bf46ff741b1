//! Telling whether a text is still the one that something was worked out from.

use std::sync::atomic::{AtomicU64, Ordering};

/// Differs between any two texts, and after each edit, of a graph's policies too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Generation(u64);

impl Generation {
    pub(super) fn next() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(COUNT.fetch_add(1, Ordering::Relaxed))
    }
}
