//! Tests through the public API.
mod any_value;
mod build;
mod compile;
mod editor;
mod lints;
mod pages;
mod presentation;
mod review;
mod text;
mod transactions;
