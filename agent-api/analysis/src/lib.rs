//! What a graph means: names, types, findings, edges, queries and compilers, derived by salsa at a
//! cost that follows the change.
//!
//! This crate does not know how a graph is edited.

#![warn(unreachable_pub)]

mod check;
pub mod checker;
pub mod compile;
pub mod database;
pub mod db;
pub mod edges;
mod entrances;
pub mod error;
mod history;
pub mod index;
mod lint;
pub mod loader;
pub mod picture;
mod presentation;
pub mod presenter;
pub mod query;
pub mod references;
pub mod rule;
mod signature;
mod steps;
mod tables;
pub mod timers;
pub mod totals;
pub mod types;
pub mod verdict;
pub mod walk;

pub use tables::authorization_policy_of;
