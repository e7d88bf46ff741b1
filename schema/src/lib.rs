//! The vocabulary of Axiom: the typed graph, findings, and the JSON Schemas generated from them.
//!
//! This crate does no I/O and judges nothing beyond the shape of a value.

#![warn(unreachable_pub)]

mod diagnostic;
pub mod evolution;
mod file;
mod finding;
pub mod graph;
mod id;
mod integers;
pub mod ir;
pub mod json;
pub mod protocol;
pub mod schedule;
pub mod shape;
mod spelling;
pub mod times;
pub mod transport;

pub use diagnostic::Diagnostic;
pub use file::{FileId, FileSpan, NODES_EXTENSION};
pub use finding::{DeltaReport, Finding, Report, Severity};
pub use id::{FieldId, Id, reserved};
pub use integers::IntegerCheck;
pub use json::with_stack;
pub use protocol::protocol_schema;
pub use shape::{Mention, Role};
pub use spelling::{nearest, shortened};

/// The JSON Schema of a graph file.
pub fn graph_schema() -> serde_json::Value {
    schemars::schema_for!(graph::Document).to_value()
}

/// The JSON Schema of a file that a graph includes.
pub fn nodes_schema() -> serde_json::Value {
    schemars::schema_for!(graph::NodesFile).to_value()
}

/// The JSON Schema of the Server IR, for every contract.
pub fn server_ir_schema() -> serde_json::Value {
    schemars::schema_for!(ir::ServerIr).to_value()
}

/// The JSON Schema of the client IR.
pub fn client_ir_schema() -> serde_json::Value {
    schemars::schema_for!(ir::ClientIr).to_value()
}

/// The JSON Schema of a policies file.
pub fn policies_schema() -> serde_json::Value {
    schemars::schema_for!(transport::Policies).to_value()
}
