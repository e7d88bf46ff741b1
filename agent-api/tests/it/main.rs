//! Tests through the public API.
#![recursion_limit = "256"]

mod any_value;
mod compile;
mod editor;
mod policies;
mod presentation;
mod review;
mod text;
mod transactions;
