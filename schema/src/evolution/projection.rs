//! All of an application that decides the shape of its stored data.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{by_code_units, version_of};
use crate::graph::{Def, Entity, Node, Relationship, RelationshipEnd, State, Type};
use crate::ir::ServerIr;
use crate::shape::{self, Shape};
use crate::{FieldId, Id};

/// Every list is sorted by id, and so are the values of each enum. Its JSON is hashed and stored,
/// so its keys must not change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Projection {
    fingerprint_version: u32,
    pub schema_version: u32,
    pub entities: Vec<ProjectedEntity>,
    /// All that are not ephemeral.
    pub states: Vec<ProjectedState>,
    pub relationships: Vec<ProjectedRelationship>,
    pub read_policies: Vec<ProjectedPolicy>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectedEntity {
    pub id: Id,
    pub identity_field_id: Option<FieldId>,
    pub fields: Vec<ProjectedMember>,
}

/// A field of an entity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProjectedMember {
    pub id: FieldId,
    #[serde(rename = "type", deserialize_with = "read_type")]
    pub value_type: Type,
    pub required: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProjectedState {
    pub id: Id,
    #[serde(rename = "type", deserialize_with = "read_type")]
    pub value_type: Type,
    pub derived: bool,
    pub draft: bool,
    /// `server` or `client`.
    pub authority: Id,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProjectedEnd {
    pub entity_id: Id,
    pub field_id: FieldId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProjectedRelationship {
    pub id: Id,
    pub from: ProjectedEnd,
    pub to: ProjectedEnd,
    pub cardinality: Id,
    pub required: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectedPolicy {
    pub id: Id,
    pub entity_id: Id,
}

fn read_type<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Type, D::Error> {
    Ok(shape::decode_value(&Value::deserialize(deserializer)?).0)
}

fn with_sorted_enums(value_type: &Type) -> Type {
    let mut sorted = value_type.clone();
    sorted.for_each_mut(|part: &mut Type, _| {
        if let Type::Enum { values } = part {
            Arc::make_mut(values).sort_by(|one, other| by_code_units(one, other));
        }
    });
    sorted
}

impl ProjectedState {
    /// Whether a server keeps its value.
    pub fn is_stored(&self) -> bool {
        self.authority.as_str() == "server" && !self.derived
    }
}

impl Projection {
    fn empty(schema_version: u32) -> Self {
        Self {
            fingerprint_version: 1,
            schema_version,
            entities: Vec::new(),
            states: Vec::new(),
            relationships: Vec::new(),
            read_policies: Vec::new(),
        }
    }

    /// That of a graph with these nodes.
    pub fn of_nodes<'a>(schema_version: u32, nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let mut projection = Self::empty(schema_version);
        for &Node { id, ref def, .. } in nodes {
            match def {
                Def::Entity(entity) => projection.add_entity(id, entity),
                Def::State(state) => projection.add_state(id, state),
                Def::Relationship(link) => projection.add_relationship(id, link),
                Def::ReadPolicy(policy) => {
                    let entity_id = policy.entity_id;
                    projection.read_policies.push(ProjectedPolicy { id, entity_id });
                }
                _ => {}
            }
        }
        projection.sorted()
    }

    /// It lacks most client states, so its fingerprint is not the one that the document declares.
    pub fn of_ir(ir: &ServerIr) -> Self {
        let mut projection = Self::empty(version_of(ir.schema_version));
        for entity in &ir.entities {
            projection.add_entity(entity.id, entity);
        }
        for state in &ir.states {
            projection.add_state(state.id, state);
        }
        for link in &ir.relationships {
            projection.add_relationship(link.id, link);
        }
        for policy in &ir.read_policies {
            let (id, entity_id) = (policy.id, policy.entity_id);
            projection.read_policies.push(ProjectedPolicy { id, entity_id });
        }
        projection.sorted()
    }

    fn add_entity(&mut self, id: Id, entity: &Entity) {
        let fields = entity.fields.iter().map(|field| ProjectedMember {
            id: field.id,
            value_type: with_sorted_enums(&field.value_type),
            required: field.required,
        });
        let identity_field_id = entity.identity_field_id;
        self.entities.push(ProjectedEntity { id, identity_field_id, fields: fields.collect() });
    }

    fn add_state(&mut self, id: Id, state: &State) {
        if !state.ephemeral {
            self.states.push(ProjectedState {
                id,
                value_type: with_sorted_enums(&state.value_type),
                derived: state.derivation.is_some(),
                draft: state.draft,
                authority: Id::new(if state.is_server() { "server" } else { "client" }),
            });
        }
    }

    fn add_relationship(&mut self, id: Id, link: &Relationship) {
        let end = |end: &RelationshipEnd| ProjectedEnd {
            entity_id: end.entity_id,
            field_id: end.field_id,
        };
        self.relationships.push(ProjectedRelationship {
            id,
            from: end(&link.from),
            to: end(&link.to),
            cardinality: Id::new(link.cardinality.as_str()),
            required: link.required,
        });
    }

    fn sorted(mut self) -> Self {
        fn sort<T>(list: &mut [T], id: impl Fn(&T) -> Id) {
            list.sort_by(|one, other| by_code_units(id(one).as_str(), id(other).as_str()));
        }
        sort(&mut self.entities, |it| it.id);
        for entity in &mut self.entities {
            sort(&mut entity.fields, |it| it.id.0);
        }
        sort(&mut self.states, |it| it.id);
        sort(&mut self.relationships, |it| it.id);
        sort(&mut self.read_policies, |it| it.id);
        self
    }

    pub fn entity(&self, id: Id) -> Option<&ProjectedEntity> {
        find(&self.entities, id, |it| it.id)
    }

    pub fn state(&self, id: Id) -> Option<&ProjectedState> {
        find(&self.states, id, |it| it.id)
    }

    pub fn to_json(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }

    /// The SHA-256 of its canonical JSON, in lowercase hex.
    pub fn fingerprint(&self) -> String {
        Self::fingerprint_of(self.to_json())
    }

    /// As [`fingerprint`](Self::fingerprint), for JSON to which unknown keys have been added.
    pub fn fingerprint_of(mut json: Value) -> String {
        make_canonical(&mut json);
        hex::encode(Sha256::digest(json.to_string()))
    }
}

/// Sorts keys and spells whole numbers as JavaScript does.
fn make_canonical(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(make_canonical),
        Value::Object(members) => {
            let mut sorted = Vec::from_iter(std::mem::take(members));
            sorted.sort_by(|(one, _), (other, _)| by_code_units(one, other));
            *members = sorted.into_iter().collect();
            members.values_mut().for_each(make_canonical);
        }
        Value::Number(number) if number.is_f64() => {
            *json = shape::Encoder::default().encode(&number.as_f64());
        }
        _ => {}
    }
}

/// Searches one of a projection's sorted lists.
pub(super) fn find<T>(list: &[T], id: Id, id_of: impl Fn(&T) -> Id) -> Option<&T> {
    let position = list.binary_search_by(|it| by_code_units(id_of(it).as_str(), id.as_str()));
    position.ok().map(|position| &list[position])
}
