//! Blobs: uploads and downloads, the references to them among an action's arguments, and the sweep
//! of uploads that no action took.

mod access;
mod claims;
mod forms;
mod marks;
mod owners;
mod storage;
mod sweep;
mod transfers;

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use smol_str::SmolStr;

pub(super) use self::claims::Claims;
pub use self::forms::FormPass;
pub(super) use self::marks::check_not_swept;
pub(super) use self::storage::{Storage, stored_reference};

#[derive(Default)]
pub(super) struct Blobs {
    /// The keys that invocations in progress refer to, and that a sweep must therefore spare.
    pins: Vec<Weak<SmolStr>>,
}

impl Blobs {
    /// The key is pinned for as long as the result lives.
    fn pin(&mut self, key: SmolStr) -> Arc<SmolStr> {
        // Dead pins are cleared only when the list is full, which keeps the cost of a pin constant.
        if self.pins.len() == self.pins.capacity() {
            self.pins.retain(|pin| pin.strong_count() > 0);
            self.pins.reserve(self.pins.len());
        }
        let key = Arc::new(key);
        self.pins.push(Arc::downgrade(&key));
        key
    }

    fn pinned_keys(&self) -> HashSet<SmolStr> {
        self.pins.iter().filter_map(Weak::upgrade).map(|key| SmolStr::clone(&key)).collect()
    }
}
