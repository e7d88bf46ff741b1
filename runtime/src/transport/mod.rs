//! The transport policies that stand between an authority and its integrations. They do no I/O, and
//! wait only on `Timers`.

pub(crate) mod batch;
pub(crate) mod cache;
pub(crate) mod outbound;

use std::sync::Arc;

use crate::adapter::{Adapters, Timer, Timers};
use crate::telemetry::Telemetry;

/// What a policy needs from the host.
#[derive(Clone)]
pub(crate) struct HostServices {
    timers: Timers,
    waker: Option<Arc<dyn Fn() + Send + Sync>>,
    pub telemetry: Telemetry,
}

impl HostServices {
    pub(crate) fn of(adapters: &Adapters) -> Self {
        Self {
            timers: adapters.timers.clone(),
            waker: adapters.waker.clone(),
            telemetry: adapters.telemetry.clone(),
        }
    }

    pub(crate) fn now_ms(&self) -> f64 {
        self.timers.clock().elapsed_ms()
    }

    /// Arms a timer from any thread. `is_awaited` says that a caller waits for it, so a virtual
    /// clock jumps there.
    pub(crate) fn after(
        &self,
        delay_ms: f64,
        is_awaited: bool,
        fire: impl FnOnce() + Send + 'static,
    ) -> Timer {
        let timer = self.timers.once(delay_ms, is_awaited, fire);
        // The host may be asleep until a later timer is due, and must learn of this one.
        if let Some(wake) = &self.waker {
            wake();
        }
        timer
    }
}
