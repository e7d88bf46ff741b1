//! How a graph changes: transactions, refactorings, diffs and merges.
//!
//! This crate knows no editors and no files.

#![warn(unreachable_pub)]

mod align;
pub mod diff;
pub mod merge;
mod revisions;
mod table;
pub mod transaction;
mod transform;
pub mod workspace;
