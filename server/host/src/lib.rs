//! Serves an authority over HTTP, as a deployment says.
//!
//! `driver` owns the authority's thread, `routes` turns requests into its jobs, `connections` owns
//! the sockets, and `lifecycle` starts and ends them all. `admin` is the operator's port. `logs`,
//! `spans` and `traces` observe requests.

#![warn(unreachable_pub)]

mod admin;
mod connections;
pub mod deployment;
mod descriptors;
mod development;
mod driver;
mod lifecycle;
mod logs;
mod paths;
mod routes;
mod settings;
mod setup;
mod spans;
mod traces;

pub use admin::Admin;
pub use lifecycle::{runtime, serve};
pub use settings::{DeliveryId, HttpSettings, SweepSettings, Webhook};
pub use setup::Setup;
