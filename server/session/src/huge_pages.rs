//! Whether the process uses Linux's transparent huge pages, which the allocator asks for.
//!
//! They cost about 30 MiB, and make an action on a million rows a fifth faster. Work on a graph
//! gains little, so the process goes without them until it is about to hold an application's data.

use std::sync::atomic::{AtomicBool, Ordering};

/// Stays false if whoever started the process had turned them off, so that they stay off.
static IS_SUSPENDED: AtomicBool = AtomicBool::new(false);

/// Memory that is first touched from now on gets ordinary pages.
pub fn suspend() {
    #[cfg(target_os = "linux")]
    if rustix::thread::transparent_huge_pages_are_disabled() == Ok(false) {
        let is_done = rustix::thread::disable_transparent_huge_pages(true).is_ok();
        IS_SUSPENDED.store(is_done, Ordering::Relaxed);
    }
}

/// Undoes [`suspend`].
pub fn resume() {
    if IS_SUSPENDED.swap(false, Ordering::Relaxed) {
        // A failure costs only speed.
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(false);
    }
}
