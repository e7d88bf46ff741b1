//! Tests through the public API.
mod lints;
mod text;
