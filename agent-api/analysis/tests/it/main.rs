//! The findings, through the public API.

mod lints;
mod pages;
mod tables;
