//! The manual is true: its commands run, its examples are valid, and its links lead somewhere.

mod commands;
mod examples;
mod links;
mod page;
mod released;
#[path = "../it/support.rs"]
#[allow(dead_code, reason = "the other test binaries use the rest")]
mod support;
