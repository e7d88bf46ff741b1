//! The `axiom` binary, driven as its users drive it.

mod apply;
mod check;
mod commands;
mod compile;
mod files;
mod generated;
mod protocol;
mod support;
mod transactions;
