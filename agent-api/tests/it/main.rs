//! Tests through the public API.
mod any_value;
mod lints;
mod presentation;
mod text;
