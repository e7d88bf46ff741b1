//! Carries out operations.
//!
//! An operation that refactors changes the typed node, and the encoder writes the difference over
//! the node's JSON. An operation that stores what its caller wrote, errors and unknown keys
//! included, changes the JSON itself.

use std::sync::Arc;

use axiom_analysis::database::Database;
use axiom_analysis::index::{Index, List};
use axiom_analysis::presenter::Presenter;
use axiom_analysis::rule::Wanted;
use axiom_analysis::verdict::{Base, Verdict};
use axiom_schema::graph::{Change, Expr, Kind, Node, NodeKind, Theme};
use axiom_schema::json::{self, pointer_step};
use axiom_schema::shape::{Encoder, ShapeErrorKind};
use axiom_schema::{FieldId, Finding, Id};
use axiom_syntax::compact::{expand, plain_node};
use axiom_syntax::graph::{StoredNode, a_kind};
use serde_json::{Value, json};

use super::error::OperationError;
use super::operation::Object;
use super::record::Record;
use super::step::{Origin, Step};
use super::{Draft, Gate, Operation, WorkspaceError, random_id};

pub(super) type Edited<T = Value> = Result<T, OperationError>;

const ENTITY_KEYS: [&str; 5] = ["id", "kind", "name", "fields", "identityFieldId"];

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

/// Applies operations to a draft. An error may leave the draft half edited; the whole draft is then
/// dropped.
pub(super) struct Editor<'a> {
    pub draft: Draft,
    database: &'a mut Database,
}

impl<'a> Editor<'a> {
    pub(super) fn new(draft: Draft, database: &'a mut Database) -> Self {
        Self { draft, database }
    }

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

    /// The database, switched to the draft with all its edits so far.
    pub(super) fn database(&mut self) -> &mut Database {
        self.database.switch_to(self.draft.graph());
        self.database
    }

    pub(super) fn index(&mut self) -> &Index {
        self.database().index()
    }

    /// The errors and error lints that the draft has, and did not have when `before` was its
    /// verdict.
    pub(super) fn errors_since(&mut self, before: &Verdict) -> Vec<Finding> {
        let database = self.database();
        let (after, base) = (database.verdict(), Base { verdict: before, renames: &[] });
        Gate::NoNewErrors.blocking(&after, base, database.index())
    }

    pub(super) fn unknown(&mut self, reason: String, id: Id, wanted: Wanted) -> OperationError {
        OperationError::suggesting(reason, Presenter::new(self.index()).nearest(id, wanted))
    }

    fn existing(&mut self, id: Id, wanted: Wanted) -> Edited<Arc<StoredNode>> {
        let node = self.draft.graph().node(id).cloned();
        node.ok_or_else(|| {
            let owner = self.index().list(List::EntitiesDeclaring(FieldId(id))).next_back();
            match owner {
                // The nearest node would be a wrong guess, and an agent may act on it.
                Some(entity) => format!("`{id}` is a field of `{entity}`, not a node").into(),
                None => self.unknown(format!("there is no node `{id}`"), id, wanted),
            }
        })
    }

    /// A node that is about to change.
    pub(super) fn target(&mut self, id: Id, wanted: Wanted) -> Edited<Arc<StoredNode>> {
        if self.draft.is_repeated(id) {
            return Err(format!(
                "the file has two nodes `{id}`; remove or rename one of them there"
            )
            .into());
        }
        let node = self.existing(id, wanted)?;
        let needed = match wanted {
            Wanted::Kind(kind) if node.kind() != kind => a_kind(kind),
            Wanted::Ui if !node.kind().is_ui() => "a UI node".to_owned(),
            _ => return Ok(node),
        };
        Err(self.unknown(format!("`{id}` is {}, not {needed}", a_kind(node.kind())), id, wanted))
    }

    pub(super) fn ui_node(&mut self, id: Id) -> Edited<Arc<StoredNode>> {
        self.target(id, Wanted::Ui)
    }

    /// A node that gets the JSON it already has keeps its text too.
    fn rewritten(&self, node: &Arc<StoredNode>, json: &Value) -> Edited<Arc<StoredNode>> {
        let written = self.draft.graph().rewrite_node(node, &*plain_node(node.key(), json)?)?;
        Ok(if !node.has_repeated_key() && node.same_as(&written) { node.clone() } else { written })
    }

    /// The node with the JSON that `to_json` gives, not yet staged.
    fn replaced(
        &self,
        node: &Arc<StoredNode>,
        to_json: impl FnOnce() -> Edited,
    ) -> Edited<Arc<StoredNode>> {
        let id = node.key();
        if let Some(repeat) =
            node.shape_errors().iter().find(|error| error.kind == ShapeErrorKind::DuplicateKey)
        {
            let reason = format!(
                "`{id}` has the key at {} twice, and an edit would lose one value",
                repeat.pointer
            );
            return Err(format!("{reason}; replace the node with updateNode").into());
        }
        let json = to_json()
            .map_err(|it| OperationError { reason: format!("in `{id}`, {}", it.reason), ..it })?;
        self.rewritten(node, &json)
    }

    /// The node as `change` leaves it, not yet staged. What `change` adds from a caller's JSON, it
    /// gets from [`Encoder::quote`], so that it is stored as the caller wrote it.
    pub(super) fn edited(
        &self,
        node: &Arc<StoredNode>,
        change: impl FnOnce(&mut Node, &mut Encoder),
    ) -> Edited<Arc<StoredNode>> {
        self.replaced(node, || {
            let (mut changed, mut encoder) = (Node::clone(node), Encoder::default());
            change(&mut changed, &mut encoder);
            Ok(node.encoded(&changed, &mut encoder).map_err(|error| error.to_string())?)
        })
    }

    /// Stages [`Self::edited`].
    pub(super) fn edit(
        &mut self,
        node: Arc<StoredNode>,
        change: impl FnOnce(&mut Node, &mut Encoder),
    ) -> Edited<()> {
        let after = self.edited(&node, change)?;
        self.draft.update_node(node, after);
        Ok(())
    }

    /// Stages a change to a part of the node that may be any JSON.
    pub(super) fn edit_json(
        &mut self,
        node: Arc<StoredNode>,
        change: impl FnOnce(&mut Value) -> Edited<()>,
    ) -> Edited<()> {
        let after = self.replaced(&node, || {
            let mut json = node.to_value();
            change(&mut json)?;
            Ok(json)
        })?;
        self.draft.update_node(node, after);
        Ok(())
    }

    pub(super) fn add_node(&mut self, mut node: Object, file: Option<&str>) -> Edited<Id> {
        let prefix = node.get("kind").and_then(Value::as_str).unwrap_or("node").to_owned();
        let id = ensure_id(&mut node, &prefix)?;
        if let Some(taken) = self.draft.graph().node(id) {
            return Err(format!(
                "the id `{id}` is taken by {}; updateNode replaces a node",
                a_kind(taken.kind())
            )
            .into());
        }
        let written = self.draft.graph().write_node(id, &*plain_node(id, &node.into())?, None)?;
        if written.as_migration().is_some() {
            let mark = Step::implied(Change::Unknown(Id::new("")));
            self.log(Step { origin: Origin::Node(id), ..mark });
        }
        self.place_new_node(written, file)?;
        Ok(id)
    }

    fn add_as(&mut self, kind: NodeKind, mut node: Object) -> Edited<Id> {
        node.insert("kind".into(), kind.as_str().into());
        ensure_id(&mut node, &kind.as_str().replace('-', "_"))?;
        self.add_node(node, None)
    }

    fn add_entity(&mut self, mut entity: Object) -> Edited<Id> {
        if let Some(key) = entity.keys().find(|key| !ENTITY_KEYS.contains(&key.as_str())) {
            let reason = format!("addEntity takes no `{key}` (addNode stores any key)");
            return Err(OperationError::suggesting(
                reason,
                axiom_schema::nearest(key, ENTITY_KEYS),
            ));
        }
        entity.retain(|_, value| !value.is_null());
        entity.entry("fields").or_insert_with(|| json!([]));
        self.add_as(NodeKind::Entity, entity)
    }

    fn add_child(
        &mut self,
        kind: NodeKind,
        members: [(&str, Value); 4],
        parent: Id,
        position: Option<i64>,
    ) -> Edited<Id> {
        let mut node = Object::new();
        for (key, value) in members {
            put(&mut node, key, value);
        }
        let id = self.add_as(kind, node)?;
        self.append_child(parent, id, position).map(|()| id)
    }

    fn update_node(&mut self, node: Object) -> Edited<()> {
        let id = given_id(&node)?
            .ok_or_else(|| "the node has no `id` to say which one it replaces".to_owned())?;
        let before = self.target(id, Wanted::Node)?;
        let after = self.rewritten(&before, &node.into())?;
        self.draft.update_node(before, after);
        Ok(())
    }

    pub(super) fn remove_node(&mut self, id: Id) -> Edited<()> {
        match self.target(id, Wanted::Node)?.kind() {
            NodeKind::State => _ = self.imply(Change::RemoveState { state_id: id }),
            NodeKind::Entity => _ = self.imply(Change::RemoveEntity { entity_id: id }),
            _ => {}
        }
        // Switching the database for each of many removals would cost more than it saves. Its list
        // of edges holds as long as it has the same frame.
        let (index, frame) = (self.database.index(), self.draft.graph().frame());
        let edges = if Arc::ptr_eq(index.graph().frame(), frame) {
            index.stored_edges_at(id)
        } else {
            &frame.edges
        };
        let touching: Vec<_> = edges
            .iter()
            .filter(|edge| edge.from == id || edge.to == id)
            .map(|edge| edge.key())
            .collect();
        for edge in touching {
            self.remove_edge(edge)?;
        }
        self.draft.remove_node(id);
        Ok(())
    }

    fn append_child(&mut self, parent: Id, child: Id, position: Option<i64>) -> Edited<()> {
        let node = self.ui_node(parent)?;
        let mut changed = Node::clone(&node);
        let Some(children) = changed.children_mut() else {
            let reason = format!(
                "`{parent}` is {}; only a view, container, form or dialog has `children`",
                a_kind(node.kind())
            );
            return Err(reason.into());
        };
        let length = children.len() as i64;
        let index = match position {
            Some(from_end @ ..0) => length + from_end,
            Some(from_start) => from_start,
            None => length,
        };
        children.insert(index.clamp(0, length) as usize, child);

        // `children` is required, so a node without the list is broken and gets no new one.
        let text = json::well_formed(node.member().value());
        let has_list = json::member(&text, "children").is_some_and(|list| list.starts_with('['));
        if !has_list && !node.has_repeated_key() {
            return Err(format!("in `{parent}`, there is no list at /children").into());
        }
        self.edit(node, |node, _| *node = changed)
    }

    fn add_edge(&mut self, from: Id, to: Id, kind: &str) -> Edited<Id> {
        self.existing(from, Wanted::Node)?;
        self.existing(to, Wanted::Node)?;
        let id = Id::new(&random_id("edge"));
        let edge = self
            .draft
            .graph()
            .frame()
            .write_edge(id, &json!({"id": id, "from": from, "to": to, "kind": kind}))?;
        let Some(stored) = self.draft.edge_like(&edge).cloned() else {
            self.draft.add_edge(edge, None);
            return Ok(id);
        };
        self.draft.records.push(Record::KeepEdge(stored.clone()));
        Ok(stored.key())
    }

    fn remove_edge(&mut self, id: Id) -> Edited<()> {
        let positions: Vec<_> = self.draft.edges_named(id).map(|(position, _)| position).collect();
        match positions[..] {
            [] => {}
            [position] => self.draft.remove_edge(position),
            _ => {
                return Err(format!(
                    "the file has two edges `{id}`; remove or rename one of them there"
                )
                .into());
            }
        }
        Ok(())
    }

    fn has_repeat_within(&self, key: &str) -> bool {
        let inside = format!("{}/", pointer_step(key));
        let mut shape_errors = self.draft.graph().frame().header_errors.iter();
        shape_errors.any(|error| {
            error.kind == ShapeErrorKind::DuplicateKey && error.pointer.starts_with(&inside)
        })
    }

    fn merge_theme(&mut self, patch: Object) -> Edited<()> {
        if self.has_repeat_within("theme") {
            return Err(
                "the theme has a key twice, and merging would lose one value; use setTheme"
                    .to_owned()
                    .into(),
            );
        }
        let mut theme = self.draft.graph().frame().property("theme").unwrap_or_default();
        Theme::merge(&mut theme, &patch.into());
        self.set_property("theme", Some(theme))
    }

    pub(super) fn set_property(&mut self, name: &str, value: Option<Value>) -> Edited<()> {
        let (graph, key) = (self.draft.graph(), Id::new(name));
        let mut written = graph.frame().properties(key).map(|(_, member)| member);
        let current = written.next().filter(|_| !self.has_repeat_within(name));
        if written.next().is_some() {
            return Err(
                format!("the file has the key `{key}` twice; remove one of them there").into()
            );
        }
        drop(written);
        let after = value.map(|value| match current {
            Some(member) if member.to_value() == value => member.clone(),
            Some(member) => graph.style().rewritten(member, &value),
            None => graph.style().member(key, &value, 1),
        });
        Ok(self.draft.set_property(key, after, None)?)
    }
}

fn given_id(object: &Object) -> Edited<Option<Id>> {
    match object.get("id") {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(id)) => Ok(Some(Id::new(id))),
        Some(_) => Err("`id` must be a string".to_owned().into()),
    }
}

pub(super) fn ensure_id(object: &mut Object, prefix: &str) -> Edited<Id> {
    let id = given_id(object)?.unwrap_or_else(|| Id::new(&random_id(prefix)));
    object.insert("id".into(), json!(id));
    Ok(id)
}

/// Expanded at once, so that an error in it is refused even if no node would take it.
pub(super) fn plain_expression(parameter: &str, written: Option<Object>) -> Edited<Option<Value>> {
    let Some(written) = written.map(Value::from) else { return Ok(None) };
    Ok(Some(
        expand::<Expr>(&written).map_err(|bad| format!("in `{parameter}`, {bad}"))?.into_owned(),
    ))
}

/// Sets a key where it stands, or with `null` removes it.
pub(super) fn put(object: &mut Object, key: &str, value: impl Into<Value>) {
    match value.into() {
        Value::Null => object.shift_remove(key),
        value => object.insert(key.to_owned(), value),
    };
}
