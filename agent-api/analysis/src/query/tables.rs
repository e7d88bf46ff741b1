//! What a query reads, what can change its result, and how it is run.

use axiom_schema::graph::{
    EdgeKind, Expr, LiveCapability, NodeKind, Query, RelationshipUse, SortKey,
};
use axiom_schema::{FieldId, Id};
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::QueryContext;
use super::authorization::Protection;
use super::parts::{AsWritten, Nodes};
use crate::index::List;
use crate::tables::explain_scan;
use crate::walk::Ids;

/// A query with its defaults filled in, and all that bears on it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct QueryExplanation {
    query_id: Id,
    source: Id,
    parameters: Vec<AsWritten>,
    #[serde(skip_serializing_if = "Option::is_none")]
    filter: Option<AsWritten>,
    #[serde(skip_serializing_if = "Option::is_none")]
    read_policy_predicate: Option<AsWritten>,
    sort: Vec<AsWritten>,
    /// The field that orders the rows which `sort` leaves tied.
    #[serde(skip_serializing_if = "Option::is_none")]
    identity_tie_breaker: Option<FieldId>,
    relationships: Vec<ExplainedUse>,
    #[serde(skip_serializing_if = "Option::is_none")]
    projection: Option<ExplainedProjection>,
    aggregates: Vec<AsWritten>,
    group_by: Vec<AsWritten>,
    pagination: ExplainedPagination,
    /// Its source, then the entities that it joins.
    entities: Vec<Id>,
    /// The fields that its clauses mention.
    fields: Vec<FieldId>,
    invalidating_actions: Vec<Id>,
    authorization: Protection,
    live_capability: LiveCapability,
    /// How it finds its rows. Left out if its source is no entity.
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<ExplainedPlan>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct ExplainedUse {
    relationship_id: Id,
    /// Null if there is no such relationship.
    cardinality: Option<&'static str>,
    bind_as: Id,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct ExplainedProjection {
    entity_id: Id,
    fields: Vec<FieldId>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct ExplainedPagination {
    strategy: &'static str,
    max_page_size: AsWritten<f64>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct ExplainedPlan {
    /// For each index that serves it, the fields that are looked up by equality. An empty list
    /// stands for the whole table.
    indexes: Vec<Vec<FieldId>>,
    /// Whether the indexes hold the rows in the query's order, so that a page costs only its rows.
    ordered: bool,
    /// Why it may read the whole table, if it may.
    #[serde(skip_serializing_if = "Option::is_none")]
    scan: Option<ExplainedScan>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(inline)]
struct ExplainedScan {
    /// `read-policy`, `filter` or `sort`.
    cause: &'static str,
    reason: &'static str,
    help: &'static str,
}

/// The members of a list, as they are written.
fn items(list: Value) -> Vec<Value> {
    if let Value::Array(items) = list { items } else { Vec::new() }
}

fn as_written(items: Vec<Value>) -> Vec<AsWritten> {
    items.into_iter().map(AsWritten::from).collect()
}

fn fill_in(object: &mut Value, key: &str, value: impl Into<Value>) {
    if let Value::Object(members) = object {
        members.insert(key.to_owned(), value.into());
    }
}

fn fill_in_order(written: &mut Value, key: &SortKey) {
    fill_in(written, "direction", if key.is_descending() { "desc" } else { "asc" });
    fill_in(written, "nulls", if key.has_nulls_first() { "first" } else { "last" });
}

/// Without a fraction, if it is whole.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 { (value as i64).into() } else { value.into() }
}

impl<'db> QueryContext<'db> {
    pub(super) fn query(&self, id: Id) -> Option<&'db Query> {
        self.index.node(id)?.as_query()
    }

    /// The entities that have a table which no state declares.
    pub(super) fn hidden_tables(&self) -> impl Iterator<Item = Id> {
        self.index.list(List::Kind(NodeKind::Entity)).filter(|id| self.read.has_hidden_table(*id))
    }

    pub(super) fn relationships_for(&self, entity: Id) -> Nodes {
        self.only(NodeKind::Relationship, self.index.list(List::UsingRowsOf(entity)))
    }

    pub(super) fn query_parameters(&self, id: Id) -> Vec<AsWritten> {
        let node = self.index.node(id).filter(|node| node.as_query().is_some());
        node.map(|node| as_written(items(node.to_value()["parameters"].take()))).unwrap_or_default()
    }

    pub(super) fn query_entities(&self, id: Id) -> Ids {
        self.query(id).map(|query| self.read.entities_of(query)).unwrap_or_default()
    }

    /// One for each use, so one that is used twice is given twice.
    pub(super) fn query_relationships(&self, id: Id) -> Nodes {
        let uses = self.query(id).into_iter().flat_map(|query| &query.relationships);
        uses.filter_map(|used| self.node_of(NodeKind::Relationship, used.relationship_id)).collect()
    }

    pub(super) fn query_fields(&self, id: Id) -> Vec<FieldId> {
        let mut fields = IndexSet::new();
        for clause in self.query(id).into_iter().flat_map(Query::clauses) {
            clause.for_each(&mut |expr| match expr {
                Expr::Field { field_id, .. } => _ = fields.insert(*field_id),
                Expr::Object { entries, .. } => fields.extend(entries.iter().map(|it| it.field_id)),
                _ => {}
            });
        }
        fields.into_iter().collect()
    }

    /// In document order.
    pub(super) fn actions_invalidating(&self, query: Id) -> Vec<Id> {
        let mut writers = Ids::default();
        for entity in self.query_entities(query) {
            for place in self.states_for(entity).chain([entity]) {
                writers.extend(self.edges.sources(place, &[EdgeKind::Writes]));
            }
        }
        self.edges.in_order(self.of_kind(NodeKind::Action, writers))
    }

    pub(super) fn queries_invalidated_by(&self, action: Id) -> Ids {
        let mut entities = Ids::default();
        for id in self.of_kind(NodeKind::Action, [action]) {
            for place in self.edges.targets(id, &[EdgeKind::Writes]) {
                match self.state(place) {
                    Some(_) => entities.extend(self.edges.targets(place, &[EdgeKind::References])),
                    None => _ = entities.insert(place),
                }
            }
        }
        entities.into_iter().flat_map(|entity| self.edges.queries_reading(entity)).collect()
    }

    pub(super) fn identity_of(&self, entity: Id) -> Option<FieldId> {
        self.index.node(entity)?.as_entity()?.identity_field_id
    }

    pub(super) fn live_capability(&self, query: &Query) -> LiveCapability {
        let has_identity = self.identity_of(query.source).is_some();
        query.live_capability(has_identity, |id| self.state(id).is_some())
    }

    pub(super) fn explain_query(&self, id: Id) -> Option<QueryExplanation> {
        let (query, mut written) = (self.query(id)?, self.index.node(id)?.to_value());
        let [mut parameters, mut sort, aggregates, group_by] =
            ["parameters", "sort", "aggregate", "groupBy"].map(|key| items(written[key].take()));
        for (written, parameter) in parameters.iter_mut().zip(query.parameters.iter()) {
            fill_in(written, "required", parameter.required);
        }
        for (written, key) in sort.iter_mut().zip(&query.sort) {
            fill_in_order(written, key);
        }
        let explained_use = |&RelationshipUse { relationship_id, bind_as, .. }| ExplainedUse {
            relationship_id,
            cardinality: self.read.relationship(relationship_id).map(|it| it.cardinality.as_str()),
            bind_as,
        };
        let read_policy = self.read.read_policy_for(query);
        Some(QueryExplanation {
            query_id: id,
            source: query.source,
            parameters: as_written(parameters),
            filter: query.filter.as_ref().map(|_| written["filter"].take().into()),
            read_policy_predicate: read_policy.and_then(|id| self.property(id, "predicate")),
            sort: as_written(sort),
            identity_tie_breaker: self.identity_of(query.source),
            relationships: query.relationships.iter().map(explained_use).collect(),
            projection: query.projection.as_ref().map(|projection| ExplainedProjection {
                entity_id: projection.entity_id,
                fields: projection.fields.iter().map(|field| field.id).collect(),
            }),
            aggregates: as_written(aggregates),
            group_by: as_written(group_by),
            pagination: ExplainedPagination {
                strategy: query.strategy().as_str(),
                max_page_size: number(query.max_page_size()).into(),
            },
            entities: self.query_entities(id).into_iter().collect(),
            fields: self.query_fields(id),
            invalidating_actions: self.actions_invalidating(id),
            authorization: self.query_protection(query),
            live_capability: self.live_capability(query),
            plan: self.read.index_plan(query).map(|plan| ExplainedPlan {
                indexes: plan.keys,
                ordered: plan.is_ordered,
                scan: (plan.scan.map(explain_scan)).map(|(cause, reason, help)| ExplainedScan {
                    cause,
                    reason,
                    help,
                }),
            }),
        })
    }
}
