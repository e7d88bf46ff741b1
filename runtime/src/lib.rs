//! Runs a Server IR as a service. The [`authority`] wraps the pure engine of `axiom_engine` in
//! turns and commits, and reaches the outside through the traits in [`adapter`].

#![warn(unreachable_pub)]

pub mod adapter;
pub mod authority;
mod clock;
pub mod migration;
pub mod stream;
pub mod telemetry;
pub mod testbed;
mod transport;

pub use axiom_engine::{
    KeyOrder, List, Program, Record, RowId, StateWrite, StorageOperation, StoredDataReport, Value,
};
