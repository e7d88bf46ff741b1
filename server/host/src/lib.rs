//! Serves an authority over HTTP, as a deployment says.

mod setup;

pub use setup::{DeliveryId, HttpSettings, Setup, SweepSettings, Webhook};
