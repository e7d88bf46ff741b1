//! Leases, by which instances that share a store keep away from each other's effects and timers.

use std::sync::Arc;

use smol_str::{SmolStr, ToSmolStr};

use crate::adapter::Lease;
use crate::clock::Clock;

/// This authority, as one of those that use its store.
pub(in crate::authority) struct Instance {
    name: SmolStr,
    clock: Arc<dyn Clock>,
    is_store_shared: bool,
    lease_ms: f64,
}

impl Instance {
    pub(super) fn new(clock: Arc<dyn Clock>, is_store_shared: bool, lease_ms: f64) -> Self {
        Self { name: uuid::Uuid::new_v4().to_smolstr(), clock, is_store_shared, lease_ms }
    }

    pub(in crate::authority) fn name(&self) -> &str {
        &self.name
    }

    /// A lease for work that should take `busy_ms`.
    pub(in crate::authority) fn lease(&self, busy_ms: f64) -> Lease {
        let until_unix_ms = self.clock.unix_ms().saturating_add((busy_ms + self.lease_ms) as u64);
        Lease { holder: self.name.clone(), until_unix_ms }
    }

    /// Whether another instance holds the lease, and it has not run out.
    pub(in crate::authority) fn must_respect(&self, lease: &Lease) -> bool {
        self.is_of_another(lease) && lease.until_unix_ms > self.clock.unix_ms()
    }

    /// If the store is not shared, any other holder is an earlier process, which does not count.
    pub(in crate::authority) fn is_of_another(&self, lease: &Lease) -> bool {
        self.is_store_shared && lease.holder != self.name
    }
}
