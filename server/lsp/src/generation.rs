//! Telling whether an application is still the one that something was worked out from.

use std::sync::atomic::{AtomicU64, Ordering};

/// Differs between any two projects, even if one replaces the other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ProjectId(u64);

impl ProjectId {
    pub(super) fn next() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(COUNT.fetch_add(1, Ordering::Relaxed))
    }
}

/// One version of one application. It changes with any of the application's files.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Generation {
    pub project: ProjectId,
    pub revision: u64,
}
