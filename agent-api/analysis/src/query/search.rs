//! Finding a node by a piece of its text, and one part of a node.

use axiom_schema::graph::NodeKind;
use axiom_schema::{Id, nearest};
use axiom_syntax::graph::StoredNode;
use serde_json::{Value, json};

use super::{Inquiry, Reply};
use crate::error::QueryError;
use crate::index::Index;

const USUAL_LIMIT: u32 = 50;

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
    match text.is_ascii() {
        true => text.to_ascii_lowercase(),
        false => text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect(),
    }
}

struct Needle(String);

impl Needle {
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

impl Inquiry<'_> {
    pub(super) fn find_nodes(
        &self,
        text: Option<&str>,
        kind: Option<NodeKind>,
        limit: Option<u32>,
        cursor: Option<Id>,
    ) -> Result<Reply, QueryError> {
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
        let needle = text.filter(|text| !text.is_empty()).map(|text| Needle(folded(text)));
        let matching = |node: &StoredNode| {
            needle.as_ref().is_none_or(|it| it.matches(node)).then_some(node.key())
        };
        let all: Vec<_> = match kind {
            Some(kind) => self.index.nodes_of(kind).filter_map(|node| matching(node)).collect(),
            None => self.index.graph().nodes().filter_map(|(_, node)| matching(node)).collect(),
        };
        let page = Page::of(self.index, &all, limit, cursor)?;
        let nodes = || page.ids.iter().filter_map(|id| self.index.node(*id));
        let fields: Vec<_> =
            needle.iter().flat_map(|it| nodes().flat_map(|node| it.fields_of(node))).collect();
        let mut members =
            vec![("nodes", Reply::nodes(nodes())), ("total", Reply::value(all.len()))];
        members.extend((!fields.is_empty()).then(|| ("fieldIds", Reply::ids(fields))));
        members.extend(page.next_cursor.map(|id| ("nextCursor", Reply::Value(json!(id)))));
        Ok(Reply::Record(members))
    }

    pub(super) fn part(&self, id: Id, pointer: &str) -> Result<Reply, QueryError> {
        if !pointer.is_empty() && !pointer.starts_with('/') {
            return Err(QueryError::Query(
                "`pointer` must start with `/`, as in `/guards/0/condition`".to_owned(),
            ));
        }
        Ok(match self.index.node(id) {
            None => Reply::Value(Value::Null),
            Some(node) if pointer.is_empty() => Reply::Node(node.clone()),
            Some(node) => Reply::Part(node.clone(), pointer.to_owned()),
        })
    }
}
