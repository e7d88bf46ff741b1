//! Serves an authority over HTTP, as a deployment says.

pub mod deployment;
mod setup;

pub use setup::{DeliveryId, HttpSettings, Setup, SweepSettings, Webhook};
