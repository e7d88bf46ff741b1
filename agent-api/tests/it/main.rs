//! Tests through the public API.
#![recursion_limit = "256"]

mod any_value;
mod compile;
mod editor;
mod files;
mod policies;
mod presentation;
mod review;
mod support;
mod text;
mod transactions;
