//! Tests through the public API.
#![recursion_limit = "256"]

mod any_value;
mod build;
mod compile;
mod editor;
mod lints;
mod pages;
mod policies;
mod presentation;
mod review;
mod text;
mod transactions;
