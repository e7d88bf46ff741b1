//! Runs a Server IR: the engine that evaluates and checks an action, and the authority around it.

mod engine;
mod program;
mod rows;
mod value;

pub use engine::StorageOperation;
pub use program::Program;
pub use rows::{RowId, StateWrite};
pub use value::{KeyOrder, List, Record, Value};
