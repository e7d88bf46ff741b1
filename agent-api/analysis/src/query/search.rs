//! Finding a node by a piece of its text, and one part of a node.

use axiom_schema::graph::NodeKind;
use axiom_schema::{Id, nearest};
use axiom_syntax::graph::StoredNode;
use schemars::JsonSchema;
use serde::Serialize;

use super::QueryContext;
use super::parts::{NodePart, Nodes};
use crate::error::QueryError;
use crate::index::Index;

const USUAL_LIMIT: u32 = 50;

/// One page of the nodes that match.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct NodePage {
    nodes: Nodes,
    /// How many nodes match, on all pages together.
    total: usize,
    /// The fields on this page that match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    field_ids: Vec<Id>,
    /// The `cursor` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<Id>,
}

/// A run of nodes. A cursor is the id of a page's first node, so it outlives edits and the process.
pub(super) struct Page<'a> {
    pub ids: &'a [Id],
    pub next_cursor: Option<Id>,
}

impl<'a> Page<'a> {
    /// `all` is in document order.
    pub(super) fn of(
        index: &Index,
        all: &'a [Id],
        limit: Option<u32>,
        cursor: Option<Id>,
    ) -> Result<Self, QueryError> {
        let gone = |cursor| {
            QueryError::Query(format!(
                "the cursor `{cursor}` is at no node; start again without one"
            ))
        };
        let first =
            cursor.map(|cursor| index.order(cursor).ok_or_else(|| gone(cursor))).transpose()?;
        let rest = &all[all.partition_point(|id| index.order(*id) < first)..];
        let (ids, later) = rest.split_at(rest.len().min(limit.unwrap_or(USUAL_LIMIT) as usize));
        Ok(Self { ids, next_cursor: later.first().copied() })
    }
}

/// Going through upper case joins `ß` with `ss` and `ς` with `σ`.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

/// The text that is looked for, already [`folded`].
struct SearchText(String);

impl SearchText {
    fn is_in(&self, id: Id, name: Option<&str>) -> bool {
        [Some(id.as_str()), name].into_iter().flatten().any(|text| folded(text).contains(&self.0))
    }

    fn fields_of(&self, node: &StoredNode) -> impl Iterator<Item = Id> {
        let fields = node.as_entity().into_iter().flat_map(|entity| &entity.fields);
        fields.filter(|field| self.is_in(field.id.0, field.name.as_deref())).map(|field| field.id.0)
    }

    fn matches(&self, node: &StoredNode) -> bool {
        self.is_in(node.key(), node.name.as_deref()) || self.fields_of(node).next().is_some()
    }
}

impl QueryContext<'_> {
    pub(super) fn find_nodes(
        &self,
        text: Option<&str>,
        kind: Option<NodeKind>,
        limit: Option<u32>,
        cursor: Option<Id>,
    ) -> Result<NodePage, QueryError> {
        if let Some(kind @ NodeKind::Unknown(word)) = kind
            && self.index.nodes_of(kind).next().is_none()
        {
            return Err(QueryError::Query(
                match nearest(word.as_str(), NodeKind::WORDS.iter().copied()) {
                    Some(near) => format!("`{word}` is no kind of node; did you mean `{near}`?"),
                    None => format!("`kind` must be one of {}", NodeKind::WORDS.join(", ")),
                },
            ));
        }
        let wanted = text.filter(|text| !text.is_empty()).map(|text| SearchText(folded(text)));
        let matching = |node: &StoredNode| {
            wanted.as_ref().is_none_or(|it| it.matches(node)).then_some(node.key())
        };
        let all: Vec<_> = match kind {
            Some(kind) => self.index.nodes_of(kind).filter_map(|node| matching(node)).collect(),
            None => self.index.graph().nodes().filter_map(|(_, node)| matching(node)).collect(),
        };
        let page = Page::of(self.index, &all, limit, cursor)?;
        let nodes = || page.ids.iter().filter_map(|id| self.index.node(*id));
        let fields: Vec<_> =
            wanted.iter().flat_map(|it| nodes().flat_map(|node| it.fields_of(node))).collect();
        Ok(NodePage {
            nodes: nodes().map(|node| self.found(node)).collect(),
            total: all.len(),
            field_ids: fields,
            next_cursor: page.next_cursor,
        })
    }

    pub(super) fn part(&self, id: Id, pointer: String) -> Result<Option<NodePart>, QueryError> {
        if !pointer.is_empty() && !pointer.starts_with('/') {
            return Err(QueryError::Query(
                "`pointer` must start with `/`, as in `/guards/0/condition`".to_owned(),
            ));
        }
        Ok(self.index.node(id).map(|node| NodePart { whole: self.found(node), pointer }))
    }
}
