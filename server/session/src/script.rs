//! Transaction scripts: `NAME.axiom-tx.json`.

use axiom_agent_api::{Gate, Operation, RunOptions};
use axiom_schema::json::{self, SyntaxError};
use axiom_schema::shape::{self, ShapeErrorKind};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use serde_json::Value;

use crate::error::CallError;
use crate::locate::{Position, position};
use crate::params::{check_wide_integers, explain};

pub const EXTENSION: &str = ".axiom-tx.json";

/// Operations that are validated and committed together.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transaction {
    /// For editors.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    /// Run in order.
    pub operations: Vec<Operation>,
    /// Why the change is made.
    pub reason: Option<String>,
    /// Who makes it.
    pub(crate) actor: Option<String>,
    /// What the result must satisfy; `strict` if left out.
    pub gate: Option<Gate>,
    /// `true` raises `schemaVersion`, and adds the migration that the operations imply.
    pub migrate: Option<bool>,
}

impl Transaction {
    pub fn into_parts(self) -> (Vec<Operation>, RunOptions) {
        let mut options = RunOptions::default();
        (options.commit.reason, options.commit.actor, options.commit.gate) =
            (self.reason, self.actor, self.gate.unwrap_or_default());
        options.commit.migrate = self.migrate;
        (self.operations, options)
    }
}

pub struct Script {
    pub transactions: Vec<Transaction>,
    /// Whether it was written as a list, even of one.
    pub is_list: bool,
}

impl Script {
    /// Reads a script, or says what is wrong with it and where. `text` has no BOM.
    pub fn parse(text: &str) -> Result<Self, (CallError, Position)> {
        let (value, shape_errors) = shape::decode::<Value>(text).map_err(
            |SyntaxError { message, line, column, .. }| {
                (CallError::invalid_params(message), Position { line, column })
            },
        )?;
        // Reading on would silently drop one of the two values.
        if let Some(repeat) =
            shape_errors.into_iter().find(|error| error.kind == ShapeErrorKind::DuplicateKey)
        {
            let position = position(text, &repeat.pointer);
            let error = CallError::invalid_params(repeat.message).with("pointer", repeat.pointer);
            return Err((error, position));
        }
        let is_list = value.is_array();
        if let Some(message) = axiom_schema::with_stack(|| other_document(value)) {
            return Err((CallError::invalid_params(message), Position::START));
        }
        if let Err(error) = check_wide_integers(text) {
            let position = position(text, error.pointer().unwrap_or_default());
            return Err((error, position));
        }
        let transactions =
            if is_list { json::parse(text) } else { json::parse(text).map(|only| vec![only]) };
        transactions.map(|transactions| Self { transactions, is_list }).map_err(|cause| {
            let error = explain(text, &cause, |generator| form_schema(is_list, generator));
            let position = match error.pointer() {
                Some(pointer) => position(text, pointer),
                None => Position { line: cause.line, column: cause.column },
            };
            (error, position)
        })
    }
}

/// The message for a document that is often given in place of a script, if `value` is one.
fn other_document(value: Value) -> Option<&'static str> {
    if value.get("nodes").is_some() {
        Some("this is a graph, not a transaction script; the graph comes first, then the script")
    } else {
        let is_operation = value.get(0).unwrap_or(&value).get("op").is_some();
        is_operation.then_some(r#"a script holds its operations in a list: {"operations": […]}"#)
    }
}

fn form_schema(is_list: bool, generator: &mut SchemaGenerator) -> Value {
    if is_list {
        generator.subschema_for::<Vec<Transaction>>()
    } else {
        generator.subschema_for::<Transaction>()
    }
    .into()
}

/// The JSON Schema of a script file.
pub fn schema() -> Value {
    let mut generator = SchemaGenerator::default();
    serde_json::json!({
        "$schema": generator.settings().meta_schema,
        "title": "Axiom transaction script",
        "description": "One transaction, or a list of them that is applied all or nothing.",
        "anyOf": [form_schema(false, &mut generator), form_schema(true, &mut generator)],
        "$defs": generator.take_definitions(true),
    })
}
