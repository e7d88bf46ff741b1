//! Tests through the public API.
mod any_value;
mod lints;
mod pages;
mod presentation;
mod text;
mod transactions;
