//! `removeNode` and `removeField` with `cascade`: what cannot exist without the node or the field,
//! and the mentions that can simply go.

use std::sync::Arc;

use axiom_analysis::index::{Index, List};
use axiom_analysis::references::{Name, Reference};
use axiom_analysis::rule::Wanted;
use axiom_schema::graph::{Def, Kind, Location, Node, NodeKind, ObjectEntry, Op, ProjectedField};
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Finding, Id, Mention};
use axiom_syntax::graph::StoredNode;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::OperationError;
use super::edit::{Edited, Editor};
use super::policies::PolicyTrim;
use crate::table::Table;

impl Editor<'_> {
    pub(super) fn remove_with_dependents(&mut self, id: Id) -> Edited<Vec<Id>> {
        self.target(id, Wanted::Node)?;
        let removal = Removal::plan(self.index(), id)?;
        self.carry_out_removal(id, removal, None)
    }

    pub(super) fn remove_field_with_dependents(&mut self, id: FieldId) -> Edited<Vec<Id>> {
        self.entity_declaring(id)?;
        let index = self.index();
        let users = index.nodes_on(List::Mentioning(id.0));
        let only_about = users.filter(|node| node.needs(id.0) || edits_field(node, id));
        let removed = with_dependents(index, only_about.map(|node| node.key()).collect());
        let removal = Removal::of(index, id.0, removed, Some(id))?;
        self.carry_out_removal(id.0, removal, Some(id))
    }

    fn carry_out_removal(
        &mut self,
        id: Id,
        removal: Removal,
        field: Option<FieldId>,
    ) -> Edited<Vec<Id>> {
        let Removal { nodes, trims, policies } = removal;
        let before = self.database().verdict();
        for trim in trims {
            let node = self.target(trim.node.key(), Wanted::Node)?;
            self.edit(node, |node, _| *node = trim.trimmed)?;
        }
        for trim in policies {
            self.trim_policy(trim)?;
        }
        for id in &nodes {
            self.remove_node(*id)?;
        }
        if let Some(field) = field {
            self.remove_field(field)?;
        }

        // Some rules need a node without mentioning it: a subscription needs some server state, for
        // one.
        let (errors, index) = (self.errors_since(&before), self.index());
        let Some(Finding { code, message, .. }) = errors.first() else { return Ok(nodes) };
        let places = errors.iter().map(|error| Reference::of_finding(index, error)).collect();
        Err(OperationError::about(
            &format!("removing `{id}` would give {code} ({message})"),
            places,
        ))
    }
}

/// All the edits that removing one node takes.
pub struct Removal {
    /// That node, then the others in document order.
    pub nodes: Vec<Id>,
    pub trims: Vec<Trim>,
    policies: Vec<PolicyTrim>,
}

/// A node that stays, and loses some mentions.
pub struct Trim {
    pub node: Arc<StoredNode>,
    /// The node without those mentions.
    pub trimmed: Node,
}

impl Removal {
    /// Refuses if a node that stays has a mention that it cannot do without.
    pub fn plan(index: &Index, id: Id) -> Edited<Self> {
        Self::of(index, id, with_dependents(index, vec![id]), None)
    }

    /// `id` is the node or the `field` that was asked for.
    fn of(index: &Index, id: Id, removed: FxHashSet<Id>, field: Option<FieldId>) -> Edited<Self> {
        // Mentions in policies that cannot be read would be left behind.
        index.graph().policies_page()?;
        let mut names = names_lost(index, &removed);
        names.extend(field.map(|field| (field.0, Name::new(index, field.0))));
        let is_lost = |mention: &Mention| {
            !mention.role.is_declaration()
                && names.get(&mention.id).is_some_and(|name| name.is_meant(mention))
        };
        let holders = names.keys().flat_map(|id| index.list(List::Mentioning(*id)));
        let holders: FxHashSet<_> = holders.filter(|id| !removed.contains(id)).collect();

        let (mut trims, mut undecided) = (Vec::new(), Vec::new());
        for node in in_order(index, holders).into_iter().filter_map(|id| index.node(id)) {
            let mut trimmed = Node::clone(node);
            trimmed.drop_optional_mentions(&|id| names.contains_key(&id));
            if let Some(field) = field {
                drop_field(&mut trimmed, field);
            }
            trimmed.for_each_mention(|mention| {
                if is_lost(&mention) {
                    undecided.push(Reference::in_node(index.graph(), node.key(), &mention));
                }
            });
            if trimmed != ***node {
                trims.push(Trim { node: node.clone(), trimmed });
            }
        }
        // An edge goes with either of its ends. Beyond that, the header and the stored edges
        // mention only entities and their fields.
        if field.is_some()
            || removed
                .iter()
                .any(|id| index.node(*id).is_some_and(|node| node.kind() == NodeKind::Entity))
        {
            let frame = index.graph().frame();
            let edges = frame
                .edges
                .iter()
                .filter(|edge| !removed.contains(&edge.from) && !removed.contains(&edge.to));
            undecided.extend(
                [
                    Reference::in_header(index.graph(), is_lost),
                    Reference::in_edges(index.graph(), edges, is_lost),
                ]
                .concat(),
            );
        }
        for place in unnamed_uses(index, &removed) {
            if !undecided.contains(&place) {
                undecided.push(place);
            }
        }
        let policies = PolicyTrim::plan(index, names.keys().copied(), is_lost, &mut undecided);
        if !undecided.is_empty() {
            return Err(OperationError::about(
                &format!("removing `{id}` leaves mentions that need a decision"),
                undecided,
            ));
        }
        let mut nodes = in_order(index, removed);
        nodes.sort_by_key(|other| *other != id);
        Ok(Self { nodes, trims, policies })
    }
}

fn leads_through(location: &Location, field: FieldId) -> bool {
    location
        .steps()
        .any(|step| matches!(step, Location::Field { field_id, .. } if *field_id == field))
}

fn edits_field(node: &Node, field: FieldId) -> bool {
    node.facts().binding.is_some_and(|location| leads_through(location, field))
}

/// Takes away all that only gives the field a value.
fn drop_field(node: &mut Node, field: FieldId) {
    if node.as_migration().is_some() {
        return;
    }
    node.for_each_mut(|value: &mut Value, _| {
        value.as_object_mut().map(|record| record.shift_remove(field.as_str()));
    });
    node.for_each_mut(|entries: &mut Vec<ObjectEntry>, _| {
        entries.retain(|it| it.field_id != field)
    });
    node.for_each_mut(|fields: &mut Vec<ProjectedField>, _| fields.retain(|it| it.id != field));
    node.for_each_mut(|operations: &mut Vec<Op>, _| {
        operations.retain(|op| {
            !(op.is_mutation() && op.target().is_some_and(|it| leads_through(it, field)))
        });
    });
}

/// A read policy and a table's state serve the nodes that name their entity. Without the one, those
/// would reach every row; without the other, they would turn to a hidden table that nothing guards.
fn unnamed_uses(index: &Index, removed: &FxHashSet<Id>) -> Vec<Reference> {
    let mut places = Vec::new();
    for node in in_order(index, removed.iter().copied()).into_iter().filter_map(|id| index.node(id))
    {
        let entity = match &node.def {
            Def::ReadPolicy(policy) => Some(policy.entity_id),
            Def::State(state) => state.table_entity(),
            _ => None,
        };
        let Some(entity) = entity.filter(|entity| !removed.contains(entity)) else { continue };
        let mut table = Table::of(index, entity);
        table.users.retain(|user| !removed.contains(user));
        if node.as_read_policy().is_some() {
            // Writes are guarded only in a declared table, and that stands for all of them.
            table.users.retain(|user| index.node(*user).is_some_and(|it| it.as_action().is_none()));
            let state = table.state.filter(|state| !removed.contains(state));
            places.extend(state.map(|state| Reference::at(index.graph(), state, "/table")));
        }
        places.extend(table.uses(index, entity));
    }
    places
}

fn in_order(index: &Index, ids: impl IntoIterator<Item = Id>) -> Vec<Id> {
    let mut ids: Vec<_> = ids.into_iter().collect();
    ids.sort_by_key(|id| index.order(*id));
    ids
}

fn with_dependents(index: &Index, mut pending: Vec<Id>) -> FxHashSet<Id> {
    let mut removed = FxHashSet::default();
    let mut counts = FxHashMap::default();
    // Counts one more member of the list as removed, and tells whether that was its last.
    let mut is_last_on = |list: List| {
        let left = counts.entry(list).or_insert_with(|| index.list(list).len());
        *left -= 1;
        *left == 0
    };
    while let Some(id) = pending.pop() {
        let Some(node) = index.node(id).filter(|_| removed.insert(id)) else { continue };
        for lost in field_ids(node).chain([id]) {
            let dependents =
                index.nodes_on(List::Mentioning(lost)).filter(|other| other.needs(lost));
            pending.extend(dependents.map(|other| other.key()));
        }
        let children: FxHashSet<_> =
            node.as_ui().into_iter().flat_map(|ui| ui.children()).copied().collect();
        // A UI node goes once nothing shows it.
        for child in children {
            let is_ui = index.node(child).is_some_and(|child| child.kind().is_ui());
            if is_last_on(List::Parents(child))
                && is_ui
                && index.list(List::RoutesShowing(child)).len() == 0
            {
                pending.push(child);
            }
        }
        // A subscription that no trigger listens to is an error.
        if let Some(event) = node.facts().listens_to
            && is_last_on(List::TriggersOn(event))
        {
            for feed in index.nodes_on(List::Mentioning(event)) {
                if feed.kind() == NodeKind::Subscription && feed.needs(event) {
                    pending.push(feed.key());
                }
            }
        }
    }
    removed
}

fn field_ids(node: &StoredNode) -> impl Iterator<Item = Id> {
    node.as_entity().into_iter().flat_map(|entity| &entity.fields).map(|field| field.id.0)
}

/// The removed nodes, and those of their fields and parameters that nothing else declares.
fn names_lost(index: &Index, removed: &FxHashSet<Id>) -> FxHashMap<Id, Name> {
    let nodes = removed.iter().filter_map(|id| index.node(*id));
    let inner: FxHashSet<_> = nodes
        .flat_map(|node| field_ids(node).chain(node.parameters().iter().map(|it| it.id)))
        .collect();
    let is_lost = |id: &Id| {
        index.node(*id).is_none()
            && index.list(List::Declaring(*id)).all(|it| removed.contains(&it))
    };
    inner
        .into_iter()
        .filter(is_lost)
        .chain(removed.iter().copied())
        .map(|id| (id, Name::new(index, id)))
        .collect()
}
