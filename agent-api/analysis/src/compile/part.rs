//! A compiled document as a tree that points at nodes, and the forms in which they are copied out.

use std::sync::Arc;

use axiom_schema::Id;
use axiom_syntax::graph::StoredNode;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::edges::Edge;
use crate::presentation::Resolved;

pub(super) enum Part {
    Value(Value),
    Record(Vec<(&'static str, Part)>),
    List(Vec<Copied>),
    /// Each node under its id.
    Map(Vec<Copied>),
    /// Each field of these entities under its id.
    Fields(Vec<Copied>),
    Edges(Vec<Edge>),
    /// Each under its node's id.
    Looks(Vec<Arc<Resolved>>),
}

impl Part {
    pub(super) fn of(value: impl Serialize) -> Self {
        Self::Value(json!(value))
    }

    pub(super) fn has_no_nodes(&self) -> bool {
        matches!(self, Self::List(nodes) | Self::Map(nodes) if nodes.is_empty())
    }
}

/// A node, less its authoring metadata.
#[derive(Clone)]
pub(super) struct Copied {
    pub node: Arc<StoredNode>,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// With every key, known or not. An action's guards are normalized.
    Whole,
    /// What a client needs to offer a server action.
    Stub,
    Without(&'static [&'static str]),
}

const STUB_KEYS: [&str; 9] = [
    "id",
    "kind",
    "name",
    "parameters",
    "destructive",
    "requiresConfirmation",
    "confirmationMessage",
    "confirmation",
    "metadata",
];

impl Copied {
    pub(super) fn whole(node: &Arc<StoredNode>) -> Self {
        Self { node: node.clone(), form: Form::Whole }
    }

    fn members(&self) -> Map<String, Value> {
        let Value::Object(mut members) = self.node.to_value() else { return Map::new() };
        if let Some(Value::Object(metadata)) = members.get_mut("metadata")
            && metadata.shift_remove("axiomAuthoring").is_some()
            && metadata.is_empty()
        {
            members.shift_remove("metadata");
        }
        match self.form {
            Form::Whole if self.node.as_action().is_some() => normalize_guards(&mut members),
            Form::Whole => {}
            Form::Without(keys) => members.retain(|key, _| !keys.contains(&key.as_str())),
            Form::Stub => {
                let declared =
                    STUB_KEYS.into_iter().filter_map(|key| members.shift_remove_entry(key));
                let kept = declared.filter(|(_, value)| !value.is_null() && value != "");
                return kept.chain([("operations".to_owned(), json!([]))]).collect();
            }
        }
        members
    }
}

/// Spells the effective guards as `preconditions` and `failureModes` of equal length.
fn normalize_guards(action: &mut Map<String, Value>) {
    let list = |key| action.get(key).and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let mode = |declared: Option<&Value>| {
        declared
            .filter(|mode| !mode.is_null())
            .cloned()
            .unwrap_or_else(|| json!({"code": "precondition-failed"}))
    };
    let (conditions, modes): (Vec<_>, Vec<_>) = match list("guards") {
        [] => {
            let paired = |(at, condition): (usize, &Value)| {
                (condition.clone(), mode(list("failureModes").get(at)))
            };
            list("preconditions").iter().enumerate().map(paired).unzip()
        }
        guards => guards
            .iter()
            .map(|guard| (guard["condition"].clone(), mode(guard.get("failureMode"))))
            .unzip(),
    };
    action.insert("preconditions".to_owned(), conditions.into());
    action.insert("failureModes".to_owned(), modes.into());
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct IndexedField<'a> {
    entity_id: Id,
    field: &'a Value,
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Value(value) => value.serialize(serializer),
            Self::Record(members) => {
                serializer.collect_map(members.iter().map(|(key, part)| (key, part)))
            }
            Self::List(nodes) => serializer.collect_seq(nodes.iter().map(Copied::members)),
            Self::Map(nodes) => {
                serializer.collect_map(nodes.iter().map(|copy| (copy.node.key(), copy.members())))
            }
            Self::Edges(edges) => edges.serialize(serializer),
            Self::Looks(looks) => {
                serializer.collect_map(looks.iter().map(|look| (look.node_id, look)))
            }
            Self::Fields(entities) => {
                let mut map = serializer.serialize_map(None)?;
                for Copied { node, .. } in entities {
                    for field in node.to_value()["fields"].as_array().into_iter().flatten() {
                        map.serialize_entry(
                            &field["id"],
                            &IndexedField { entity_id: node.key(), field },
                        )?;
                    }
                }
                map.end()
            }
        }
    }
}
