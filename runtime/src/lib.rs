//! Runs a Server IR: the engine that evaluates and checks an action, and the authority around it.

#![warn(unreachable_pub)]

pub mod adapter;
pub mod authority;
mod engine;
mod objections;
mod policy;
mod program;
mod rows;
pub mod stream;
pub mod telemetry;
pub mod testbed;
mod value;

pub use engine::StorageOperation;
pub use objections::StoredDataReport;
pub use program::Program;
pub use rows::{RowId, StateWrite};
pub use value::{KeyOrder, List, Record, Value};
