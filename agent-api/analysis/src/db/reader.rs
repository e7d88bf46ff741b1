//! The only way for a check or a memoised query to see the graph.

use std::cell::RefCell;
use std::sync::Arc;

use axiom_schema::evolution::version_of;
use axiom_schema::graph::{Node, NodeKind, Parameter, Theme};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::{DeclarationId, PolicyKey, TransportPolicy};
use rustc_hash::FxHashSet;

use super::{Db, Fact, Input};
use crate::index::{FieldDeclaration, Fingerprint, Flow, Index, Key, List};
use crate::signature::{ActionSignature, Aspect, Signature, StateSignature};

/// Ask for the least that answers the question: a node is checked again whenever an answer that it
/// got changes.
pub struct Reader<'db> {
    source: Source<'db>,
    /// `None` where nobody will ask what was read.
    reads: Option<RefCell<Vec<Fingerprint>>>,
}

#[derive(Clone, Copy)]
enum Source<'db> {
    /// Outside salsa. Several threads can read it at once.
    Index(&'db Index),
    Salsa(&'db dyn Db),
}

/// The value of a query, with what was read to get it. The reads are part of the memo, so they are
/// known even when salsa does not run the query again.
#[derive(Clone, PartialEq)]
pub(crate) struct Recorded<T> {
    pub value: T,
    /// Sorted, each once.
    pub reads: Arc<[Fingerprint]>,
}

/// Records a read of `$key`, and answers it from the index or from its input. The fact under a key
/// is always of the one variant that `Fact::under` gives that key.
macro_rules! read {
    ($reader:expr, $key:expr, |$index:ident| $direct:expr, $fact:pat => $memoised:expr) => {{
        $reader.record($key);
        match $reader.source {
            Source::Index($index) => $direct,
            Source::Salsa(db) => match db.input($key).fact(db) {
                $fact => $memoised,
                _ => unreachable!("a key has one sort of fact"),
            },
        }
    }};
}

impl<'db> Reader<'db> {
    /// For work that is neither memoised nor followed.
    pub(crate) fn direct(index: &'db Index) -> Self {
        Self { source: Source::Index(index), reads: None }
    }

    /// For work that is not memoised, and whose reads are wanted: see [`Self::take_reads`].
    pub(crate) fn recording(index: &'db Index) -> Self {
        Self { source: Source::Index(index), reads: Some(RefCell::default()) }
    }

    /// For a query that only salsa follows.
    pub(crate) fn tracked(db: &'db dyn Db) -> Self {
        Self { source: Source::Salsa(db), reads: None }
    }

    /// Runs the body of a query that the reverse index follows too.
    pub(crate) fn recorded<T>(db: &'db dyn Db, work: impl FnOnce(&Self) -> T) -> Recorded<T> {
        let read = Self { source: Source::Salsa(db), reads: Some(RefCell::default()) };
        let value = work(&read);
        Recorded { value, reads: read.take_reads(|reads| reads.into()) }
    }

    /// Hands over what was read since the last call: sorted, each once.
    pub(crate) fn take_reads<T>(&self, take: impl FnOnce(&[Fingerprint]) -> T) -> T {
        let Some(reads) = &self.reads else { return take(&[]) };
        let mut reads = reads.borrow_mut();
        reads.sort_unstable();
        reads.dedup();
        let taken = take(&reads);
        reads.clear();
        taken
    }

    /// Something derived from a node: by the salsa query `memoised`, or outside salsa by `direct`.
    /// Both must give the same.
    pub(crate) fn derived<T: Clone + 'db>(
        &self,
        id: Id,
        memoised: impl FnOnce(&'db dyn Db, Input) -> &'db Recorded<T>,
        direct: impl FnOnce() -> T,
    ) -> T {
        let Source::Salsa(db) = self.source else { return direct() };
        let Recorded { value, reads } = memoised(db, db.input(Key::Node(id)));
        if let Some(own) = &self.reads {
            own.borrow_mut().extend_from_slice(reads);
        }
        value.clone()
    }

    fn record(&self, key: Key) {
        if let Some(reads) = &self.reads {
            reads.borrow_mut().push(key.fingerprint());
        }
    }

    /// Only `aspect` of the node is sure to be up to date, so nothing else of it may be handed out.
    fn node(&self, id: Id, aspect: Aspect) -> Option<&'db Node> {
        self.record(Key::Aspect(id, aspect));
        let node = match self.source {
            Source::Index(index) => index.node(id),
            Source::Salsa(db) => {
                let query = match aspect {
                    Aspect::Body => super::body,
                    Aspect::Signature => super::signature,
                    Aspect::Children => super::children,
                };
                query(db, db.input(Key::Node(id))).1.as_ref()
            }
        };
        node.map(|node| &***node)
    }

    /// A node, for its `def` alone: any edit to that checks the reader again, and the rest may be
    /// out of date.
    pub(crate) fn body(&self, id: Id) -> Option<&'db Node> {
        self.node(id, Aspect::Body)
    }

    pub fn kind(&self, id: Id) -> Option<NodeKind> {
        self.node(id, Aspect::Signature).map(|node| node.kind())
    }

    pub(crate) fn signature(&self, id: Id) -> Option<Signature<'db>> {
        self.node(id, Aspect::Signature).map(|node| Signature::of(node).1)
    }

    pub(crate) fn state(&self, id: Id) -> Option<StateSignature<'db>> {
        if let Signature::State(state) = self.signature(id)? { Some(state) } else { None }
    }

    pub(crate) fn action(&self, id: Id) -> Option<ActionSignature<'db>> {
        if let Signature::Action(action) = self.signature(id)? { Some(action) } else { None }
    }

    /// A UI node's primary children and its alternative ones; nothing if `id` is not a UI node.
    pub fn children(&self, id: Id) -> Option<(&'db [Id], &'db [Id])> {
        Some(self.node(id, Aspect::Children)?.as_ui()?.child_lists())
    }

    pub(crate) fn flow(&self, id: Id) -> Flow {
        read!(self, Key::Flow(id), |index| index.flow(id), Fact::Flow(flow) => *flow)
    }

    /// Every declaration of a field id, in document order. A valid graph has at most one.
    pub(crate) fn field_declarations(&self, id: FieldId) -> &'db [FieldDeclaration] {
        read!(self, Key::Field(id), |index| index.field_declarations(id), Fact::Fields(it) => it)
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

    pub fn all(&self, list: List) -> impl Iterator<Item = &'db Id> + use<'db> {
        let members: &[_] =
            read!(self, Key::All(list), |index| index.members(list), Fact::Members(it) => it);
        members.iter().map(|(_, id)| id)
    }

    pub fn any(&self, list: List) -> bool {
        read!(self, Key::Any(list), |index| index.list(list).len(), Fact::Count(it) => *it) > 0
    }

    pub fn first(&self, list: List) -> Option<Id> {
        read!(self, Key::First(list), |index| index.list(list).next(), Fact::Id(id) => *id)
    }

    pub fn last(&self, list: List) -> Option<Id> {
        read!(self, Key::Last(list), |index| index.list(list).next_back(), Fact::Id(id) => *id)
    }

    /// The theme as declared.
    pub fn theme(&self) -> Option<&'db Theme> {
        let frame = read!(self, Key::Theme, |index| index.graph().frame(), Fact::Frame(it) => it);
        frame.header.theme.as_ref()
    }

    pub fn principal_entity_id(&self) -> Option<Id> {
        read!(
            self,
            Key::Principal,
            |index| index.graph().header().principal_entity_id,
            Fact::Id(id) => *id
        )
    }

    pub(crate) fn schema_version(&self) -> u32 {
        read!(
            self,
            Key::SchemaVersion,
            |index| version_of(index.graph().header().schema_version),
            Fact::Version(version) => *version
        )
    }

    pub(crate) fn server_action_count(&self) -> usize {
        read!(
            self,
            Key::ServerActionCount,
            |index| index.server_action_count(),
            Fact::Count(count) => *count
        )
    }

    /// The first declaration with this key and target.
    pub fn policy(&self, key: PolicyKey, target: Id) -> Option<&'db TransportPolicy> {
        let id = DeclarationId::new(key, target);
        let declaration = read!(
            self,
            Key::Declaration(id),
            |index| index.graph().declaration(id).map(|listed| &listed.declaration),
            Fact::Declaration(declaration) => declaration.as_ref()
        );
        declaration.map(|declaration| &declaration.policy)
    }

    /// Whether a declaration mentions the id.
    pub fn is_in_policies(&self, id: Id) -> bool {
        read!(self, Key::InPolicies(id), |index| index.is_in_policies(id), Fact::Count(n) => *n > 0)
    }

    /// Every UI node that contains `id` by any path, nearest first. It reads no further than it is
    /// asked to.
    pub fn ancestors(&self, id: Id) -> impl Iterator<Item = Id> {
        let mut seen = FxHashSet::from_iter([id]);
        let (mut found, mut expanded, mut given) = (vec![id], 0, 1);
        std::iter::from_fn(move || {
            while given == found.len() {
                let parents = self.all(List::Parents(*found.get(expanded)?));
                found.extend(parents.filter(|parent| seen.insert(**parent)));
                expanded += 1;
            }
            given += 1;
            Some(found[given - 1])
        })
    }
}
