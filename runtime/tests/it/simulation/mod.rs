//! An application, a world whose every call can be held or failed, and a host that drives an
//! authority in it.

mod crashes;
mod host;
mod ir;
mod outside;
mod races;
mod seeds;

pub use axiom_runtime::adapter::{BlobLifecycle, EffectStatus, ReportKind};
pub use axiom_runtime::authority::{DeliveryStatus::*, Handling, Settings, SubscriptionState};
pub use host::*;
pub use ir::*;
pub use outside::*;

pub use crate::support::{Json, json};
