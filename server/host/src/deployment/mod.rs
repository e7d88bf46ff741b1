//! `deployment.json`: binds one server plan to providers, and grants it their operations.

mod plan;

pub use plan::Plan;
