//! All that a host is started with.

use std::sync::Arc;

use axiom_runtime::Program;
use axiom_runtime::adapter::{Adapters, Stored};
use axiom_runtime::authority::Settings;

use crate::{Admin, HttpSettings, SweepSettings};

/// An application with its adapters and settings. The host sets the adapters' `waker`, and their
/// `reports` unless that is set already.
#[non_exhaustive]
pub struct Setup {
    pub program: Arc<Program>,
    /// The adapters' timers must run on a `SystemClock`.
    pub adapters: Adapters,
    pub settings: Settings,
    pub http: HttpSettings,
    pub sweep: SweepSettings,
    pub admin: Option<Admin>,
    /// What has been read of the store already, which spares the start reading it again.
    pub loaded: Option<Stored>,
}

impl Setup {
    /// A setup in which every setting has its default.
    pub fn new(program: Arc<Program>, adapters: Adapters) -> Self {
        let (settings, http, sweep) = Default::default();
        Self { program, adapters, settings, http, sweep, admin: None, loaded: None }
    }
}
