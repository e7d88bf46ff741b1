//! Tests through the public API.
#![recursion_limit = "256"]

mod any_value;
mod compile;
mod desk;
mod editor;
mod encoding;
mod files;
mod policies;
mod presentation;
mod review;
mod schemas;
mod support;
mod text;
mod transactions;
