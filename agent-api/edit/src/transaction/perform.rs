//! Hands each operation to the code that carries it out.

use axiom_analysis::database::Database;
use axiom_schema::graph::NodeKind;
use axiom_schema::{Id, json};
use serde_json::{Value, json};

use super::edit::{Edited, Editor};
use super::operation::Object;
use super::{Draft, Operation, WorkspaceError};

impl Draft {
    /// Stages all of the operations or none. Returns what each returns.
    pub(crate) fn apply(
        &mut self,
        operations: Vec<Operation>,
        database: &mut Database,
    ) -> Result<Vec<Value>, WorkspaceError> {
        let mut editor = Editor::new(Self::new(self.graph()), database);
        let mut results = Vec::new();
        for (index, operation) in operations.into_iter().enumerate() {
            results.push(editor.perform(operation).map_err(|error| error.refusing(index))?);
        }
        let last = results.len().saturating_sub(1);
        editor.keep_transforms_valid(self.graph()).map_err(|error| error.refusing(last))?;
        self.append(editor.draft);
        Ok(results)
    }
}

impl Editor<'_> {
    fn perform(&mut self, operation: Operation) -> Edited {
        use Operation::*;
        if operation.written_values().into_iter().any(json::holds_rounded_integer) {
            return Err(json::ROUNDED_INTEGER.to_owned().into());
        }
        let nothing = |()| Value::Null;
        let id = |id: Id| json!(id);
        match operation {
            AddNode { node, file } => self.add_node(node, file.as_deref()).map(id),
            AddEntity { entity } => self.add_entity(entity).map(id),
            AddState { state } => self.add_as(NodeKind::State, state).map(id),
            AddAction { action } => self.add_as(NodeKind::Action, action).map(id),
            AddConstraint { constraint } => self.add_as(NodeKind::Constraint, constraint).map(id),
            AddRoute { route } => self.add_as(NodeKind::Route, route).map(id),
            AddView { view } => self.add_as(NodeKind::View, view).map(id),
            AddContainer { container } => self.add_as(NodeKind::Container, container).map(id),
            AddText { text } => self.add_as(NodeKind::Text, text).map(id),
            AddRepeat { repeat } => self.add_as(NodeKind::Repeat, repeat).map(id),
            AddForm { form } => self.add_as(NodeKind::Form, form).map(id),
            AddConditional { conditional } => {
                self.add_as(NodeKind::Conditional, conditional).map(id)
            }
            AddInput { input } => self.add_as(NodeKind::Input, input).map(id),
            AddButton { button } => self.add_as(NodeKind::Button, button).map(id),
            AddFieldDisplay { display } => self.add_as(NodeKind::FieldDisplay, display).map(id),
            UpdateNode { node } => self.update_node(node).map(nothing),
            PatchNode { id, pointer, value, expect } => {
                self.patch(id, &pointer, value, expect).map(nothing)
            }
            MoveNode { id, before, file } => {
                self.move_node(id, before, file.as_deref()).map(nothing)
            }
            RemoveNode { id, cascade: Some(true) } => {
                self.remove_with_dependents(id).map(|removed| json!(removed))
            }
            RemoveNode { id, .. } => self.remove_node(id).map(nothing),
            RenameId { from, to, within: None } => self.rename(from, to),
            RenameId { from, to, within: Some(workflow) } => self.rename_step(workflow, from, to),
            RenameEnumValue { field_id, from, to } => self.rename_enum_value(field_id, from, to),
            AddField { entity_id, field, seed_value, constructor_value, populate } => {
                self.add_field(entity_id, field, seed_value, constructor_value, populate).map(id)
            }
            ChangeField { field_id, value_type, required, populate } => {
                self.change_field(field_id, value_type, required, populate).map(nothing)
            }
            ChangeState { state_id, value_type, populate } => {
                self.change_state(state_id, value_type, populate).map(nothing)
            }
            AddMigrationStep { operation } => self.add_migration_step(operation).map(nothing),
            AddParameter { action_id, parameter, argument } => {
                self.add_parameter(action_id, parameter, argument).map(id)
            }
            MakeTable { state_id, read_policy } => self.make_table(state_id, read_policy),
            RemoveField { field_id, cascade: Some(true) } => {
                self.remove_field_with_dependents(field_id).map(|removed| json!(removed))
            }
            RemoveField { field_id, .. } => self.remove_field(field_id).map(nothing),
            AddFieldToConstructors { entity_id, field_id, value } => {
                self.add_to_constructors(entity_id, field_id, value).map(|changed| json!(changed))
            }
            AppendChild { parent_id, child_id, position } => {
                self.append_child(parent_id, child_id, position).map(nothing)
            }
            BindField { parent_id, location, label, input_hint, id: input_id, position } => {
                let binding = Object::from_iter([("location".to_owned(), location.into())]);
                let input = [
                    ("id", json!(input_id)),
                    ("label", label.into()),
                    ("inputHint", input_hint.into()),
                    ("binding", binding.into()),
                ];
                self.add_child(NodeKind::Input, input, parent_id, position).map(id)
            }
            DisplayField { parent_id, source, field_id, label, id: display_id, position } => {
                let display = [
                    ("id", json!(display_id)),
                    ("source", source.into()),
                    ("fieldId", json!(field_id)),
                    ("label", label.into()),
                ];
                self.add_child(NodeKind::FieldDisplay, display, parent_id, position).map(id)
            }
            AddEdge { from, to, kind } => self.add_edge(from, to, &kind).map(id),
            RemoveEdge { id } => self.remove_edge(id).map(nothing),
            SetPresentation { node_id, presentation } => {
                self.set_presentation(node_id, presentation).map(nothing)
            }
            MergePresentation { node_id, patch } => {
                self.set_in_presentation(node_id, None, patch).map(nothing)
            }
            SetUxRole { node_id, ux_role } => {
                self.set_in_presentation(node_id, None, [("uxRole", ux_role)]).map(nothing)
            }
            SetDensity { node_id, density } => {
                self.set_in_presentation(node_id, None, [("density", density)]).map(nothing)
            }
            SetValueFormat { node_id, format } => {
                self.set_in_presentation(node_id, None, [("format", format)]).map(nothing)
            }
            SetResponsiveBehavior { node_id, device, r#override } => self
                .set_in_presentation(node_id, Some("responsive"), [(device, r#override)])
                .map(nothing),
            SetTheme { theme } => self.set_property("theme", theme.map(Value::from)).map(nothing),
            MergeTheme { patch } => self.merge_theme(patch).map(nothing),
            SetGraphProperty { key, value } => self.set_property(key.key(), value).map(nothing),
            SetPolicy { key, value } => self.set_policy(key, value).map(nothing),
            RemovePolicy { key, target } => self.remove_policy(key, target).map(nothing),
        }
    }
}
