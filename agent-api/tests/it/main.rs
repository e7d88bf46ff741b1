//! Tests through the public API.
mod text;
