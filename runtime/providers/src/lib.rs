//! Real databases, object stores, brokers and identities, behind the adapter traits of `axiom_runtime`.
//!
//! Each kind of adapter has one enum of settings, as a deployment file writes them, whose `open` makes the adapter.

mod setup;
mod storage;

pub use setup::{Context, Env, SetupError};
pub use storage::{S3Config, StorageConfig};
