//! An answer, which points at the nodes that it holds and writes them only when it is serialized.

use std::sync::Arc;

use axiom_syntax::graph::StoredNode;
use schemars::JsonSchema;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::edges::Edge;
use crate::presentation::Resolved;

/// How each node in an answer is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Detail {
    /// The whole node, as it is stored.
    #[default]
    Full,
    /// Its `id`, `kind` and `name`.
    Summary,
    /// Its id, as a bare string.
    Id,
    /// The whole node, with its expressions, locations and types as compact text.
    Compact,
}

/// What a query found. Later edits do not change it.
#[derive(Clone, Debug)]
pub struct Answer {
    pub(super) reply: Reply,
    pub(super) detail: Detail,
}

#[derive(Clone, Debug)]
pub(super) enum Reply {
    Value(Value),
    Node(Arc<StoredNode>),
    /// What a pointer leads to in a node.
    Part(Arc<StoredNode>, String),
    Nodes(Vec<Arc<StoredNode>>),
    Edges(Vec<Edge>),
    /// Written as a map by node id.
    Looks(Vec<Arc<Resolved>>),
    List(Vec<Reply>),
    Record(Vec<(&'static str, Reply)>),
}

impl Reply {
    pub(super) fn value(value: impl Into<Value>) -> Self {
        Self::Value(value.into())
    }

    /// The node, or `null`.
    pub(super) fn node(node: Option<&Arc<StoredNode>>) -> Self {
        node.cloned().map_or(Self::Value(Value::Null), Self::Node)
    }

    pub(super) fn nodes<'a>(nodes: impl IntoIterator<Item = &'a Arc<StoredNode>>) -> Self {
        Self::Nodes(nodes.into_iter().cloned().collect())
    }

    /// Ids that stay ids, whatever the detail.
    pub(super) fn ids(ids: impl IntoIterator<Item = impl Into<axiom_schema::Id>>) -> Self {
        Self::Value(ids.into_iter().map(|id| id.into().as_str()).collect())
    }
}

impl Serialize for Answer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        axiom_schema::with_stack(|| Detailed(&self.reply, self.detail).serialize(serializer))
    }
}

struct Detailed<'a, T>(&'a T, Detail);

impl Serialize for Detailed<'_, Reply> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(reply, detail) = *self;
        match reply {
            Reply::Value(value) => value.serialize(serializer),
            Reply::Node(node) => Detailed(&**node, detail).serialize(serializer),
            Reply::Part(node, pointer) => {
                let node = node.to_value();
                let node = if detail == Detail::Compact {
                    axiom_syntax::compact::node_open_at(&node, pointer)
                } else {
                    node
                };
                node.pointer(pointer).serialize(serializer)
            }
            Reply::Nodes(nodes) => {
                serializer.collect_seq(nodes.iter().map(|node| Detailed(&**node, detail)))
            }
            Reply::Edges(edges) => edges.serialize(serializer),
            Reply::Looks(looks) => {
                serializer.collect_map(looks.iter().map(|look| (look.node_id, look)))
            }
            Reply::List(items) => {
                serializer.collect_seq(items.iter().map(|item| Detailed(item, detail)))
            }
            Reply::Record(members) => serializer
                .collect_map(members.iter().map(|(key, member)| (key, Detailed(member, detail)))),
        }
    }
}

impl Serialize for Detailed<'_, StoredNode> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(node, detail) = *self;
        match detail {
            Detail::Full => node.serialize(serializer),
            Detail::Compact => axiom_syntax::compact::node(&node.to_value()).serialize(serializer),
            Detail::Id => node.key().serialize(serializer),
            Detail::Summary => {
                let mut map = serializer.serialize_map(None)?;
                map.serialize_entry("id", &node.key())?;
                map.serialize_entry("kind", node.kind().as_str())?;
                if let Some(name) = &node.name {
                    map.serialize_entry("name", name)?;
                }
                map.end()
            }
        }
    }
}
