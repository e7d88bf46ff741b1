//! The salsa database: one input for each node or fact that was ever read, and the queries that
//! cut a node down to what its readers see.
//!
//! The queries that build on these stand with their subjects: types, presentation, edges, findings
//! and compiled nodes.

mod reader;

use std::cell::RefCell;
use std::sync::Arc;

use axiom_schema::Id;
use axiom_schema::evolution::version_of;
use axiom_syntax::graph::{Declaration, Frame, Graph, Order, PoliciesFile, StoredNode};
use rustc_hash::FxHashMap;
use salsa::Setter;

pub use reader::Reader;
pub(crate) use reader::Recorded;

use crate::index::{FieldDeclaration, Flow, Index, Key};
use crate::signature::Aspect;

/// The value under a [`Key`]. An aspect of a node has none, since it is derived.
pub(crate) enum Fact {
    Node(Option<Arc<StoredNode>>),
    Flow(Flow),
    Fields(Box<[FieldDeclaration]>),
    Members(Box<[(Order, Id)]>),
    Id(Option<Id>),
    Count(usize),
    Version(u32),
    Frame(Arc<Frame>),
    PoliciesFile(Option<Arc<PoliciesFile>>),
    Declaration(Option<Arc<Declaration>>),
}

impl Fact {
    pub(crate) fn under(key: Key, index: &Index) -> Self {
        let graph = index.graph();
        match key {
            Key::Node(id) | Key::Aspect(id, _) => Self::Node(index.node(id).cloned()),
            Key::Flow(id) => Self::Flow(index.flow(id)),
            Key::Field(id) => Self::Fields(index.field_declarations(id).into()),
            Key::All(list) => Self::Members(index.members(list).into()),
            Key::Any(list) => Self::Count(index.list(list).len().min(1)),
            Key::First(list) => Self::Id(index.list(list).next()),
            Key::Last(list) => Self::Id(index.list(list).next_back()),
            Key::Frame | Key::Theme => Self::Frame(graph.frame().clone()),
            Key::Principal => Self::Id(graph.header().principal_entity_id),
            Key::SchemaVersion => Self::Version(version_of(graph.header().schema_version)),
            Key::ServerActionCount => Self::Count(index.server_action_count()),
            Key::PoliciesFile => Self::PoliciesFile(graph.policy_file().cloned()),
            Key::Declaration(id) => {
                Self::Declaration(graph.declaration(id).map(|it| it.declaration.clone()))
            }
            Key::InPolicies(id) => Self::Count(index.is_in_policies(id).into()),
        }
    }

    /// Whether only a place has changed, which the index reports and no query can see.
    fn has_only_moved(&self, new: &Self) -> bool {
        match (self, new) {
            (Self::Node(Some(old)), Self::Node(Some(new))) => Arc::ptr_eq(old, new),
            (Self::Members(old), Self::Members(new)) => {
                old.iter().map(|(_, id)| id).eq(new.iter().map(|(_, id)| id))
            }
            (Self::Declaration(Some(old)), Self::Declaration(Some(new))) => old.text == new.text,
            _ => false,
        }
    }
}

#[salsa::input]
pub(crate) struct Input {
    #[returns(copy)]
    pub key: Key,
    #[returns(ref)]
    pub fact: Fact,
}

impl Input {
    /// The node, if this is the input for one that exists.
    pub(crate) fn node(self, db: &dyn Db) -> Option<&Arc<StoredNode>> {
        if let Fact::Node(node) = self.fact(db) { node.as_ref() } else { None }
    }
}

#[salsa::db]
pub(crate) trait Db: salsa::Database {
    /// The input for a key, made on first use.
    fn input(&self, key: Key) -> Input;
}

/// An index, and the inputs that follow it.
#[salsa::db]
pub(crate) struct Inputs {
    storage: salsa::Storage<Self>,
    index: Index,
    by_key: RefCell<FxHashMap<Key, Input>>,
}

#[salsa::db]
impl salsa::Database for Inputs {}

#[salsa::db]
impl Db for Inputs {
    fn input(&self, key: Key) -> Input {
        let mut by_key = self.by_key.borrow_mut();
        *by_key.entry(key).or_insert_with(|| Input::new(self, key, Fact::under(key, &self.index)))
    }
}

impl Inputs {
    pub(crate) fn new(index: Index) -> Self {
        Self { storage: salsa::Storage::default(), index, by_key: RefCell::default() }
    }

    pub(crate) fn index(&self) -> &Index {
        &self.index
    }

    pub(crate) fn count(&self) -> usize {
        self.by_key.borrow().len()
    }

    /// Drops every input and every memo. That is the only way to have salsa free an input.
    pub(crate) fn clear(&mut self) {
        (self.storage, self.by_key) = Default::default();
    }

    /// Moves to `graph`. Returns the keys under which something has changed.
    pub(crate) fn switch_to(&mut self, graph: &Graph) -> Vec<Key> {
        let changed = self.index.switch_to(graph);
        for key in &changed {
            let Some(&input) = self.by_key.get_mut().get(key) else { continue };
            let fact = Fact::under(*key, &self.index);
            if !input.fact(self).has_only_moved(&fact) {
                input.set_fact(self).to(fact);
            }
        }
        changed
    }
}

/// A node, compared by one aspect alone. After an edit that leaves the aspect as it was, salsa
/// finds the new value equal to the old, and does not run its readers again. They may therefore
/// hold an older version of the node, of which only that aspect is sure to be up to date.
struct Seen(Aspect, Option<Arc<StoredNode>>);

impl PartialEq for Seen {
    fn eq(&self, other: &Self) -> bool {
        let [one, other] = [self, other].map(|seen| seen.1.as_ref().map(|node| &***node));
        self.0.is_same(one, other)
    }
}

#[salsa::tracked(returns(ref))]
fn body(db: &dyn Db, node: Input) -> Seen {
    Seen(Aspect::Body, node.node(db).cloned())
}

#[salsa::tracked(returns(ref))]
fn signature(db: &dyn Db, node: Input) -> Seen {
    Seen(Aspect::Signature, body(db, node).1.clone())
}

#[salsa::tracked(returns(ref))]
fn children(db: &dyn Db, node: Input) -> Seen {
    Seen(Aspect::Children, body(db, node).1.clone())
}
