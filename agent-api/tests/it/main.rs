//! Tests through the public API.
mod lints;
mod presentation;
mod text;
mod any_value;
