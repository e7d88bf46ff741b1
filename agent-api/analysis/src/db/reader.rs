//! The only way for a memoised query to see the graph. Every read is recorded.

use std::cell::RefCell;
use std::sync::Arc;

use axiom_schema::graph::{Node, NodeKind, Parameter, Theme};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::{DeclarationId, PolicyKey, StoredNode, TransportPolicy};
use rustc_hash::FxHashSet;

use super::flow::Flow;
use super::index::{Index, List};
use super::inputs::{Db, Inputs, SlotNumber};
use super::key::{Fact, FieldDeclaration, Key};
use super::signature::{ActionSignature, Signature, StateSignature};

/// Ask for the least that answers the question: a node is checked again whenever an answer that it
/// got changes.
pub struct Reader<'db> {
    db: &'db dyn Db,
    reads: RefCell<Vec<SlotNumber>>,
    /// Set where nothing is memoised, so that a fact which the index has at hand needs no input.
    direct: Option<&'db Index>,
}

/// The fact under a key, which is always of the one variant that `Key::fact` gives that key.
macro_rules! read {
    ($reader:expr, $key:expr, $variant:ident) => {
        match $reader.fact($key) {
            Fact::$variant(fact) => fact,
            _ => unreachable!("a key has one sort of fact"),
        }
    };
}

impl<'db> Reader<'db> {
    pub(super) fn new(db: &'db dyn Db) -> Self {
        Self { db, reads: RefCell::new(Vec::with_capacity(32)), direct: None }
    }

    /// For work whose result is not memoised.
    pub(super) fn unrecorded(inputs: &'db Inputs) -> Self {
        Self { db: inputs, reads: RefCell::default(), direct: Some(&inputs.index) }
    }

    pub(super) fn into_reads(self) -> Arc<[SlotNumber]> {
        let mut reads = self.reads.into_inner();
        reads.sort_unstable();
        reads.dedup();
        reads.into()
    }

    fn fact(&self, key: Key) -> &'db Fact {
        let (number, input) = self.db.slot(key);
        if self.direct.is_none() {
            self.reads.borrow_mut().push(number);
        }
        input.fact(self.db)
    }

    fn node(&self, key: fn(Id) -> Key, id: Id) -> Option<&'db Arc<StoredNode>> {
        self.direct.map_or_else(|| read!(self, key(id), Node).as_ref(), |index| index.node(id))
    }

    /// A node, for its `def` alone: any edit to that checks the reader again, and the rest may be
    /// out of date.
    pub fn body(&self, id: Id) -> Option<&'db Node> {
        self.node(Key::Body, id).map(|node| &***node)
    }

    pub fn kind(&self, id: Id) -> Option<NodeKind> {
        self.node(Key::Signature, id).map(|node| node.kind())
    }

    pub(crate) fn signature(&self, id: Id) -> Option<Signature<'db>> {
        self.node(Key::Signature, id).map(|node| Signature::of(node).1)
    }

    pub(crate) fn state(&self, id: Id) -> Option<StateSignature<'db>> {
        if let Signature::State(state) = self.signature(id)? { Some(state) } else { None }
    }

    pub(crate) fn action(&self, id: Id) -> Option<ActionSignature<'db>> {
        if let Signature::Action(action) = self.signature(id)? { Some(action) } else { None }
    }

    /// A UI node's primary children and its alternative ones; nothing if `id` is not a UI node.
    pub fn children(&self, id: Id) -> Option<(&'db [Id], &'db [Id])> {
        Some(self.node(Key::Children, id)?.as_ui()?.child_lists())
    }

    pub(crate) fn flow(&self, id: Id) -> Flow {
        self.direct.map_or_else(|| *read!(self, Key::Flow(id), Flow), |index| index.flow(id))
    }

    /// Every declaration of a field id, in document order. A valid graph has at most one.
    pub(crate) fn field_declarations(&self, id: FieldId) -> &'db [FieldDeclaration] {
        read!(self, Key::Field(id), Fields)
    }

    /// The declaration that counts when a field is looked up by its id alone.
    pub(crate) fn field(&self, id: FieldId) -> Option<&'db FieldDeclaration> {
        self.field_declarations(id).last()
    }

    pub(crate) fn field_of(&self, entity_id: Id, id: FieldId) -> Option<&'db FieldDeclaration> {
        self.field_declarations(id).iter().find(|field| field.entity_id == entity_id)
    }

    /// The declaration that counts when a parameter is looked up by its id alone.
    pub fn parameter(&self, id: Id) -> Option<&'db Parameter> {
        let lists =
            [List::ExpressionsDeclaring(id), List::RoutesDeclaring(id), List::ActionsDeclaring(id)];
        let owner = lists.into_iter().find_map(|list| self.last(list))?;
        self.signature(owner)?.parameters().iter().rfind(|parameter| parameter.id == id)
    }

    pub fn all(&self, list: List) -> &'db [Id] {
        read!(self, Key::All(list), Ids)
    }

    pub fn any(&self, list: List) -> bool {
        self.direct
            .map_or_else(|| *read!(self, Key::Any(list), Count), |index| index.list(list).len())
            > 0
    }

    pub fn first(&self, list: List) -> Option<Id> {
        self.direct
            .map_or_else(|| *read!(self, Key::First(list), Id), |index| index.list(list).next())
    }

    pub fn last(&self, list: List) -> Option<Id> {
        self.direct
            .map_or_else(|| *read!(self, Key::Last(list), Id), |index| index.list(list).next_back())
    }

    /// The theme as declared.
    pub fn theme(&self) -> Option<&'db Theme> {
        read!(self, Key::Theme, Frame).header.theme.as_ref()
    }

    pub fn principal_entity_id(&self) -> Option<Id> {
        *read!(self, Key::Principal, Id)
    }

    pub(crate) fn server_action_count(&self) -> usize {
        *read!(self, Key::ServerActionCount, Count)
    }

    /// The first declaration with this key and target.
    pub fn policy(&self, key: PolicyKey, target: Id) -> Option<&'db TransportPolicy> {
        read!(self, Key::TransportPolicy(DeclarationId::new(key, target)), TransportPolicy)
            .as_ref()
            .map(|(_, it)| &it.policy)
    }

    /// Whether a declaration mentions the id.
    pub fn is_in_policies(&self, id: Id) -> bool {
        self.direct.map_or_else(
            || *read!(self, Key::InPolicies(id), Count) > 0,
            |index| index.is_in_policies(id),
        )
    }

    /// Every UI node that contains `id` by any path, nearest first. It reads no further than it is
    /// asked to.
    pub fn ancestors(&self, id: Id) -> impl Iterator<Item = Id> {
        let mut seen = FxHashSet::from_iter([id]);
        let (mut found, mut expanded, mut given) = (vec![id], 0, 1);
        std::iter::from_fn(move || {
            while given == found.len() {
                let parents = self.all(List::Parents(*found.get(expanded)?));
                found.extend(parents.iter().filter(|parent| seen.insert(**parent)));
                expanded += 1;
            }
            given += 1;
            Some(found[given - 1])
        })
    }
}
