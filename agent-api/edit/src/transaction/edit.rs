//! The editor through which operations change a draft, and the simplest of them.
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
use axiom_schema::graph::{Change, Def, Expr, Kind, Node, NodeKind, Theme};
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
use super::{Draft, Gate, random_id};

pub(super) type Edited<T = Value> = Result<T, OperationError>;

const ENTITY_KEYS: [&str; 5] = ["id", "kind", "name", "fields", "identityFieldId"];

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

    /// Logs a step, before the edit that it stands for.
    pub(super) fn log(&mut self, mut step: Step) -> Step {
        let entity = step.op.change.entity_id().and_then(|id| self.draft.graph().node(id));
        let fields = entity.and_then(|node| node.as_entity()).into_iter().flat_map(|it| &it.fields);
        step.keys = fields.map(|field| field.id).collect();
        self.draft.steps.push(step.clone());
        step
    }

    pub(super) fn imply(&mut self, change: Change) -> Step {
        self.log(Step::implied(change))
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
        let mut errors = Gate::NoNewErrors.blocking(&after, base, database.index());
        // An earlier migration may set what is gone now, until the commit adds the next one.
        let is_migration =
            |id| database.index().node(id).is_some_and(|it| it.as_migration().is_some());
        errors.retain(|error| !error.node_id.is_some_and(is_migration));
        errors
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

    pub(super) fn add_as(&mut self, kind: NodeKind, mut node: Object) -> Edited<Id> {
        node.insert("kind".into(), kind.as_str().into());
        ensure_id(&mut node, &kind.as_str().replace('-', "_"))?;
        self.add_node(node, None)
    }

    pub(super) fn add_entity(&mut self, mut entity: Object) -> Edited<Id> {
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

    pub(super) fn add_child(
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

    pub(super) fn update_node(&mut self, node: Object) -> Edited<()> {
        let id = given_id(&node)?
            .ok_or_else(|| "the node has no `id` to say which one it replaces".to_owned())?;
        let before = self.target(id, Wanted::Node)?;
        let after = self.rewritten(&before, &node.into())?;
        self.draft.update_node(before, after);
        Ok(())
    }

    pub(super) fn remove_node(&mut self, id: Id) -> Edited<()> {
        match &self.target(id, Wanted::Node)?.def {
            Def::State(_) => _ = self.imply(Change::RemoveState { state_id: id }),
            Def::Entity(entity) => {
                let field_ids = entity.fields.iter().map(|field| field.id).collect();
                _ = self.imply(Change::RemoveEntity { entity_id: id, field_ids });
            }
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

    pub(super) fn append_child(
        &mut self,
        parent: Id,
        child: Id,
        position: Option<i64>,
    ) -> Edited<()> {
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

    pub(super) fn add_edge(&mut self, from: Id, to: Id, kind: &str) -> Edited<Id> {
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

    pub(super) fn remove_edge(&mut self, id: Id) -> Edited<()> {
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

    pub(super) fn merge_theme(&mut self, patch: Object) -> Edited<()> {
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
