//! Real databases, object stores, brokers and identities, behind the adapter traits of
//! `axiom_runtime`.
//!
//! Each kind of adapter has one enum of settings, as a deployment file writes them, whose `open`
//! makes the adapter.

#![warn(unreachable_pub)]

mod authentication;
mod file_lock;
mod integration;
mod persistence;
mod remote;
mod scripted;
mod setup;
mod source;
mod storage;

pub use authentication::AuthenticationConfig;
pub use integration::IntegrationConfig;
pub use persistence::{
    Adopted, DataError, Export, PersistenceConfig, PostgresConfig, Replacing, ScratchStore, adopt,
    check_files, dead_letters, handle_dead_letters, wait,
};
pub use setup::{Context, Env, SetupError};
pub use source::SourceConfig;
pub use storage::{S3Config, StorageConfig};
