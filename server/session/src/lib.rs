//! A graph on disk, and all that can be done with it. The command line, the language server and the
//! MCP server are front ends over this crate.
//!
//! From the bottom up:
//!
//! - [`store`] reads and saves a graph's files, and [`files`] finds them.
//! - A [`Session`] holds one client's open graph and the authorities that run it.
//! - [`methods`] is the table of calls on a session, which [`rpc`] serves over [`stdio`].
//! - [`script`] and [`scenario`] are the files that change a graph and that test it.
//! - [`apply`], [`check`], [`compile`], [`diff`], [`drawing`], [`merge`], [`query`], [`split`] and
//!   [`starter`] each do the work of one command, and return what there is to print.

#![warn(unreachable_pub)]

pub mod apply;
mod authorities;
pub mod check;
pub mod compile;
mod compiled;
mod cursors;
pub mod diff;
pub mod drawing;
mod error;
pub mod files;
mod follow;
pub mod huge_pages;
pub mod interrupt;
pub mod locate;
pub mod merge;
pub mod methods;
pub mod params;
mod portable;
pub mod query;
mod recording;
pub mod rpc;
pub mod rules;
pub mod scenario;
pub mod script;
mod session;
pub mod split;
pub mod starter;
pub mod stdio;
pub mod store;
mod tables;
pub mod wording;

pub use compiled::Compiled;
pub use error::{CallError, CallErrorKind};
pub use session::{OpenGraph, Session};

/// The stack of a thread that handles requests: enough to recurse over the deepest JSON that is
/// accepted. Only the pages that get touched cost memory.
pub const STACK_BYTES: usize = 256 << 20;

/// The stack of a thread that works for one of those. It is smaller, since a cap on memory counts
/// a stack in full, but large enough that `axiom_schema::with_stack` need not allocate another.
pub const HELPER_STACK_BYTES: usize = 64 << 20;
