//! Workflows, without a store or a clock: a [`Definition`] takes an [`Instance`] from step to step.
//!
//! Each change of an instance is a *transition*, and adds one entry to its history. Whoever holds
//! the instance invokes its actions, and says how they ended.

mod access;
mod compatibility;
mod definition;
mod instance;
mod transitions;

pub use crate::applied::WorkflowStart;
pub use access::InstanceOperation;
pub use definition::Definition;
pub use instance::{HistoryEntry, Instance, Status, Transition};
pub use transitions::ActionEnd;
