//! Tests through the public API.
mod lints;
mod presentation;
mod text;
