//! The findings, through the public API.

mod lints;
mod migrations;
mod pages;
mod tables;
mod workflows;
