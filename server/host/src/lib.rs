//! Serves an authority over HTTP, as a deployment says.
//!
//! `driver` owns the authority's thread, `routes` turns requests into its jobs, `connections` owns
//! the sockets, and `lifecycle` starts and ends them all.

#![warn(unreachable_pub)]

mod admin;
mod connections;
pub mod deployment;
mod development;
mod driver;
mod lifecycle;
mod logs;
mod routes;
mod setup;
mod traces;

pub use admin::Admin;
pub use lifecycle::{runtime, serve};
pub use setup::{DeliveryId, HttpSettings, Setup, SweepSettings, Webhook};
