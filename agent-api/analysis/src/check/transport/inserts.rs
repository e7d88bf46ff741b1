//! `insertBatch`: an effect that is one insert.

use axiom_schema::FieldId;
use axiom_schema::graph::{OperationMode, Parameter, Type};
use axiom_schema::shape::Shape;
use axiom_schema::transport::{ColumnValue, InsertBatch};
use axiom_syntax::graph::PolicyKey;
use serde_json::json;

use super::{Check, listed, spelling};
use crate::rule::{self, POLICY_TYPE_MISMATCH};

const MAX_COLUMNS: usize = 128;

impl<'a> Check<'a> {
    pub(super) fn insert_batch(&mut self, insert: &InsertBatch) {
        let InsertBatch { operation_id: id, table, values, fields, .. } = insert;
        for name in table.splitn(2, '.') {
            self.sql_name(table, name);
        }
        for (column, _) in values.iter() {
            self.sql_name(column, column.as_str());
        }
        for column in fields.values() {
            self.sql_name(column, column);
        }
        let count = values.iter().len();
        if !(1..=MAX_COLUMNS).contains(&count) {
            self.report(
                &rule::POLICY_OUT_OF_BOUNDS,
                values,
                format!("`values` has 1 to {MAX_COLUMNS} columns, not {count}"),
            )
            .details(json!({"least": 1, "most": MAX_COLUMNS}));
        }
        if self.read.policy(PolicyKey::Outbound, *id).is_some() {
            self.report(
                &rule::POLICY_CONFLICT,
                id,
                format!("`{id}` cannot be both an insert and an `outbound` call"),
            );
        }
        let Some((parameters, result_type)) =
            self.policy_operation(id, Some(OperationMode::Effect))
        else {
            return;
        };
        self.columns(insert, parameters);
        self.returned_fields(insert, result_type);
    }

    fn sql_name(&mut self, part: &impl Shape, name: &str) {
        if !spelling::is_sql_name(name) {
            self.report(
                &rule::INVALID_POLICY_VALUE,
                part,
                format!("`{name}` is not the name of a table or a column"),
            )
            .help("Use up to 63 ASCII letters, digits and underscores, with no digit first.");
        }
    }

    fn columns(&mut self, insert: &InsertBatch, parameters: &'a [Parameter]) {
        let input = &insert.input_field;
        let item_entity =
            self.policy_parameter(input, insert.operation_id, parameters).and_then(|parameter| {
                let found = match &parameter.value_type {
                    Some(Type::Collection { item_type }) if parameter.required => {
                        item_type.entity()
                    }
                    _ => None,
                };
                if found.is_none() {
                    self.report(
                        &POLICY_TYPE_MISMATCH,
                        input,
                        format!("`{input}` is not a required collection of records"),
                    );
                }
                found
            });
        for value in insert.values.values() {
            match (value, item_entity) {
                (ColumnValue::Principal { field }, _) => _ = self.principal_field(field),
                (ColumnValue::Item { field }, Some(entity_id)) => {
                    if let Some((_, false)) = self.policy_field(field, *field, entity_id) {
                        let message = format!(
                            "a column takes a required field, and an item may lack `{field}`"
                        );
                        self.report(&POLICY_TYPE_MISMATCH, field, message).field(*field);
                    }
                }
                _ => {}
            }
        }
    }

    fn returned_fields(
        &mut self,
        InsertBatch { operation_id: id, fields, .. }: &InsertBatch,
        result_type: &Type,
    ) {
        if fields.is_empty() {
            return;
        }
        let Some(entity_id) = result_type.item().and_then(Type::entity) else {
            let message = format!(
                "`fields` gives a collection of records, and the result of `{id}` is {result_type}"
            );
            self.report(&POLICY_TYPE_MISMATCH, fields, message);
            return;
        };
        for (field, _) in fields.iter() {
            self.policy_field(field, FieldId(*field), entity_id);
        }
        let declared = self
            .read
            .body(entity_id)
            .and_then(|node| node.as_entity())
            .into_iter()
            .flat_map(|it| &it.fields);
        let missing: Vec<_> = declared
            .filter(|field| field.required && fields.get(field.id.0).is_none())
            .map(|field| field.id)
            .collect();
        if !missing.is_empty() {
            let message =
                format!("no column gives {}, which `{entity_id}` requires", listed(&missing));
            self.report(&POLICY_TYPE_MISMATCH, fields, message)
                .details(json!({"missing": missing}));
        }
    }
}
