//! Validation, queries, transactions and compilers over an Axiom graph, at a cost that follows the
//! change.
//!
//! This crate knows no files, no wire and no async, and it never runs an application.

#![warn(unreachable_pub)]

mod align;
mod check;
mod compact;
mod compile;
mod db;
mod diff;
mod edges;
pub mod editor;
mod exact;
mod graph;
mod lint;
pub mod markers;
mod merge;
pub mod picture;
mod presentation;
mod query;
mod references;
mod revisions;
mod rule;
mod syntax;
mod transaction;
mod whole;
mod workspace;

pub use compile::{CompileTarget, Ir};
pub use db::{Target, validate};
pub use diff::{Change, ChangeKind, Diff, Risk, RiskCode};
pub use graph::{Graph, PolicyKey, Unreadable, in_policies};
pub use markers::Side;
pub use merge::{Branches, Clash, Marked, Merge, Unmergeable};
pub use query::{Answer, Detail, Query};
pub use references::Reference;
pub use rule::Rule;
pub use transaction::{
    AnyReport, ChangeSet, CommitOptions, Conflict, Gate, GraphProperty, Operation, Outcome,
    ReportForm, RunOptions, StoredChange, TransactionId, WorkspaceError,
};
pub use workspace::{Unsaved, Workspace};
