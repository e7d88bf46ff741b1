//! The parts that the answers of many queries are made of.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;

use axiom_schema::Id;
use axiom_schema::graph::presentation::ResolvedPresentation;
use axiom_syntax::compact;
use axiom_syntax::graph::StoredNode;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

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

/// A node in an answer. It shares the graph's node, and writes it only when it is serialized.
#[derive(Clone, Debug)]
pub(super) struct FoundNode {
    pub node: Arc<StoredNode>,
    pub detail: Detail,
}

pub(super) type Nodes = Vec<FoundNode>;

/// With `summary`, these keys alone. With `full` or `compact`, also the rest of the node, which
/// `axiom schema graph` describes.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct NodeSummary<'a> {
    id: Id,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
}

impl Serialize for FoundNode {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let node = &self.node;
        match self.detail {
            Detail::Full => node.serialize(serializer),
            Detail::Compact => compact::node(&node.to_value()).serialize(serializer),
            Detail::Id => node.key().serialize(serializer),
            Detail::Summary => {
                let (kind, name) = (node.kind().as_str(), node.name.as_deref());
                NodeSummary { id: node.key(), kind, name }.serialize(serializer)
            }
        }
    }
}

impl JsonSchema for FoundNode {
    fn schema_name() -> Cow<'static, str> {
        "FoundNode".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A node, written as `detail` says.",
            "anyOf": [
                {"description": "With `id`, the node's id.", "type": "string"},
                generator.subschema_for::<NodeSummary>(),
            ],
        })
    }
}

/// A whole node, or what a pointer leads to in one.
#[derive(Clone, Debug)]
pub(super) struct NodePart {
    pub whole: FoundNode,
    /// Empty for the whole node.
    pub pointer: String,
}

impl Serialize for NodePart {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { whole, pointer } = self;
        if pointer.is_empty() {
            return whole.serialize(serializer);
        }
        let mut node = whole.node.to_value();
        if whole.detail == Detail::Compact {
            node = compact::node_open_at(&node, pointer);
        }
        node.pointer(pointer).serialize(serializer)
    }
}

impl JsonSchema for NodePart {
    fn schema_name() -> Cow<'static, str> {
        "NodePart".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "anyOf": [
                generator.subschema_for::<FoundNode>(),
                {"description": "With `pointer`, whatever JSON stands there, or `null`."},
            ],
        })
    }
}

/// JSON as the graph has it, unknown keys included. `T` only gives its schema.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent, bound = "")]
pub(super) struct AsWritten<T = Map<String, Value>> {
    json: Value,
    #[serde(skip)]
    schema: PhantomData<fn() -> T>,
}

impl<T: JsonSchema> JsonSchema for AsWritten<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

impl<T> From<Value> for AsWritten<T> {
    fn from(json: Value) -> Self {
        Self { json, schema: PhantomData }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct Look(#[schemars(with = "ResolvedPresentation")] pub Arc<Resolved>);
