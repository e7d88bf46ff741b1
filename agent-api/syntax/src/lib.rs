//! The text of an application: JSON and compact text, lowered to the typed model with its places.
//!
//! This crate does not know what a node means.

#![warn(unreachable_pub)]

pub mod compact;
pub mod equality;
pub mod exact;
pub mod graph;
pub mod include;
pub mod markers;
pub mod parallel;
pub mod tree;
pub mod whole;
