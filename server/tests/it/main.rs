//! The `axiom` binary, driven as its users drive it.

mod apply;
mod authority;
mod check;
mod commands;
mod compact;
mod compile;
mod examples;
mod feed;
mod files;
mod finding;
mod generated;
mod help;
mod history;
mod limits;
mod lsp;
mod mcp;
mod pictures;
mod policies;
mod protocol;
mod recording;
mod refactorings;
mod released;
mod review;
mod scenarios;
mod support;
mod transactions;
