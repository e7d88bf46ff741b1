//! Questions about a graph. One that names an id costs what its answer holds, not what the graph
//! does.

mod access;
mod actions;
mod authorization;
mod evolution;
mod fields;
mod impact;
mod live;
mod overview;
mod parts;
mod policies;
mod presentation;
mod reach;
mod search;
mod structure;
mod table;
mod table_access;
mod tables;
#[cfg(test)]
mod tests;
mod ways;
mod workflows;

use std::sync::Arc;

use axiom_schema::graph::{EdgeKind, Expr, NodeKind, State};
use axiom_schema::{FieldId, Id, with_stack};
use axiom_syntax::compact;
use axiom_syntax::graph::StoredNode;
use serde::{Serialize, Serializer};

use crate::database::Database;
use crate::db::Reader;
use crate::edges::{Edges, READ};
use crate::error::QueryError;
use crate::index::{Index, List};
use crate::verdict::Verdict;
use crate::walk::Ids;
use parts::{AsWritten, FoundNode, Nodes};
use table::AnyResult;

pub use evolution::Previous;
pub use parts::Detail;
pub use table::Query;

/// What a query found, which [`Query::result_schema`] describes. Later edits do not change it.
#[derive(Clone, Debug)]
pub struct Answer(AnyResult);

impl Serialize for Answer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        with_stack(|| self.0.serialize(serializer))
    }
}

/// Answers from the graph that the database is switched to.
pub fn answer(
    database: &mut Database,
    query: &Query,
    detail: Detail,
) -> Result<Answer, QueryError> {
    let needs_checking =
        matches!(query, Query::GetOverview {} | Query::GetPresentationWarnings { .. });
    let verdict = if needs_checking { database.verdict() } else { Verdict::default() };
    with_stack(|| {
        let (read, edges, index) = (&database.reader(), Edges::new(database), database.index());
        query.clone().result(&QueryContext { edges, index, read, verdict, detail }).map(Answer)
    })
}

/// The nodes that read a state or a field, and those that write it, in document order.
pub fn readers_and_writers(database: &Database, id: Id) -> [Vec<Id>; 2] {
    let (read, edges, index) = (&database.reader(), Edges::new(database), database.index());
    let cx = QueryContext { edges, index, read, verdict: Verdict::default(), detail: Detail::Id };
    let found = match cx.state(id) {
        Some(_) => [READ, &[EdgeKind::Writes]].map(|kinds| cx.edges.sources(id, kinds).collect()),
        None => [cx.field_readers(FieldId(id)), cx.field_writers(FieldId(id))],
    };
    found.map(|ids| cx.edges.in_order(ids))
}

/// What one query works with.
struct QueryContext<'db> {
    edges: Edges<'db>,
    index: &'db Index,
    read: &'db Reader<'db>,
    /// Empty unless the query is about findings.
    verdict: Verdict,
    detail: Detail,
}

impl<'db> QueryContext<'db> {
    fn state(&self, id: Id) -> Option<&'db State> {
        self.index.node(id)?.as_state()
    }

    fn found(&self, node: &Arc<StoredNode>) -> FoundNode {
        FoundNode { node: node.clone(), detail: self.detail }
    }

    fn node_of(&self, kind: NodeKind, id: Id) -> Option<FoundNode> {
        self.index.node(id).filter(|node| node.kind() == kind).map(|node| self.found(node))
    }

    fn of_kind(
        &self,
        kind: NodeKind,
        ids: impl IntoIterator<Item = Id>,
    ) -> impl Iterator<Item = Id> {
        ids.into_iter().filter(move |id| self.edges.kind(*id) == Some(kind))
    }

    /// The nodes that mention `id` and pass the test, in document order.
    fn mentioning(&self, id: Id, test: impl Fn(&StoredNode) -> bool) -> impl Iterator<Item = Id> {
        self.index
            .nodes_on(List::Mentioning(id))
            .filter(move |node| test(node))
            .map(|node| node.key())
    }

    /// Each node once, in the order given.
    fn nodes(&self, ids: impl IntoIterator<Item = Id>) -> Nodes {
        let nodes = Ids::from_iter(ids).into_iter().filter_map(|id| self.index.node(id));
        nodes.map(|node| self.found(node)).collect()
    }

    /// Each node once, in document order.
    fn sorted(&self, ids: impl IntoIterator<Item = Id>) -> Nodes {
        self.nodes(self.edges.in_order(ids))
    }

    fn only(&self, kind: NodeKind, ids: impl IntoIterator<Item = Id>) -> Nodes {
        self.nodes(self.of_kind(kind, ids))
    }

    fn all(&self, kind: NodeKind) -> Nodes {
        self.matching(kind, |_| true)
    }

    fn matching(&self, kind: NodeKind, test: impl Fn(&StoredNode) -> bool) -> Nodes {
        self.index.nodes_of(kind).filter(|node| test(node)).map(|node| self.found(node)).collect()
    }

    fn states(&self, test: impl Fn(&State) -> bool) -> Nodes {
        self.matching(NodeKind::State, |node| node.as_state().is_some_and(&test))
    }

    /// As compact text. `rule` is a member of the node `id`.
    fn rule_text(&self, id: Id, rule: &Expr) -> Option<String> {
        let node = self.index.node(id)?;
        let json = node.with_written(|node| Some(node.members().get(rule)?.to_value()))?;
        Some(compact::expression(&json).unwrap_or_else(|| json.to_string()))
    }

    /// One key of a node, as it is written.
    fn property<T>(&self, id: Id, key: &str) -> Option<AsWritten<T>> {
        Some(self.index.node(id)?.to_value().get_mut(key)?.take().into())
    }
}
