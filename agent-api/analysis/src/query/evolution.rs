//! The schema of the stored data, how it differs from an older graph's, and what that touches.

use std::borrow::Cow;
use std::collections::BTreeSet;

use axiom_schema::evolution::{
    self, Coverage, DiffClass, DiffEntry, ProjectedEnd, ProjectedPolicy, Projection, SchemaDiff,
};
use axiom_schema::graph::{Def, EdgeKind, Migration, MigrationOp, NodeKind};
use axiom_schema::shape::Encoder;
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::Graph;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};

use super::QueryContext;
use super::parts::AsWritten;
use crate::compile::{fingerprint_of, projection_of};
use crate::error::QueryError;
use crate::index::List;
use crate::walk::Ids;

/// The older graph that a query compares with. Its parameter may name a file or a revision, which
/// this crate cannot reach, so the caller reads it and hands it to [`Previous::set`].
#[derive(Clone, Debug, Default)]
pub struct Previous(Option<Box<Projection>>);

impl Previous {
    pub fn set(&mut self, graph: &Graph) {
        self.0 = Some(projection_of(graph).into());
    }
}

impl<'de> Deserialize<'de> for Previous {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self(None))
    }
}

impl JsonSchema for Previous {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Previous".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object"})
    }
}

/// All of a graph that decides the shape of its stored data. Its lists are sorted by id.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct SchemaInspection {
    /// Whether each version below the graph's has a migration to the next.
    chain_complete: bool,
    schema_version: u32,
    schema_fingerprint: String,
    entities: Vec<InspectedEntity>,
    /// All states that are not ephemeral.
    persisted_states: Vec<InspectedState>,
    relationships: Vec<InspectedRelationship>,
    read_policies: Vec<InspectedReadPolicy>,
    /// In the order of their versions.
    migrations: Vec<InspectedMigration>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct InspectedEntity {
    id: Id,
    identity_field_id: Option<FieldId>,
    field_count: usize,
    required_field_count: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(inline)]
struct InspectedState {
    id: Id,
    derived: bool,
    /// `server` or `client`.
    authority: Id,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(inline)]
struct InspectedRelationship {
    id: Id,
    from: ProjectedEnd,
    to: ProjectedEnd,
    cardinality: Id,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct InspectedReadPolicy {
    id: Id,
    entity_id: Id,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct InspectedMigration {
    id: Id,
    #[serde(flatten)]
    extent: Extent,
    destructive_operation_count: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Extent {
    /// Null if it is no version.
    from_schema: Option<u32>,
    to_schema: Option<u32>,
    operation_count: usize,
}

impl Extent {
    fn of(migration: &Migration) -> Self {
        Self {
            from_schema: migration.source(),
            to_schema: migration.to_schema.and_then(axiom_schema::graph::schema_version),
            operation_count: migration.operations.len(),
        }
    }
}

/// What the change from an older schema needs, and which nodes it concerns.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct MigrationImpact {
    from_version: u32,
    to_version: u32,
    diff: SchemaDiff,
    verdict: DiffClass,
    /// Whether the migrations speak of all that needs one. Only a dry run shows that the data fits.
    covered: bool,
    /// `step` one version apart, `chain` further apart, and else `none`.
    coverage_mode: &'static str,
    /// The differences that need a migration and have none.
    uncovered: Vec<DiffEntry>,
    /// The operations that match no difference.
    unmatched: Vec<AsWritten>,
    steps: Vec<ImpactStep>,
    data_loss_possible: bool,
    #[serde(flatten)]
    affected: Affected,
    /// The read policies that are added, moved or removed.
    authorization_changes: Vec<Id>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct ImpactStep {
    migration_id: Id,
    #[serde(flatten)]
    extent: Extent,
}

type Sorted = BTreeSet<&'static str>;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Affected {
    affected_entities: Sorted,
    affected_fields: Sorted,
    affected_queries: Sorted,
    affected_actions: Sorted,
    affected_read_policies: Sorted,
    affected_constraints: Sorted,
    affected_ui_nodes: Sorted,
    #[serde(default, skip_serializing_if = "Sorted::is_empty")]
    affected_workflows: Sorted,
}

/// Refuses a schema with a type that could not be read, which can be neither hashed nor
/// compared.
fn check_types(projection: &Projection, graph: &str) -> Result<(), QueryError> {
    let fields = projection.entities.iter().flat_map(|entity| &entity.fields);
    let states = projection.states.iter().map(|state| (state.id, &state.value_type));
    let mut types = fields.map(|field| (field.id.0, &field.value_type)).chain(states);
    match types.find(|(_, value_type)| serde_json::to_value(value_type).is_err()) {
        Some((id, _)) => {
            Err(QueryError::Query(format!("the type of `{id}` in {graph} is malformed")))
        }
        None => Ok(()),
    }
}

impl<'db> QueryContext<'db> {
    fn projection(&self) -> Result<Projection, QueryError> {
        let projection = projection_of(self.index.graph());
        check_types(&projection, "the graph").map(|()| projection)
    }

    fn migrations(&self) -> impl Iterator<Item = (Id, &'db Migration)> {
        let nodes = self.index.nodes_of(NodeKind::Migration);
        nodes.filter_map(|node| Some((node.key(), node.as_migration()?)))
    }

    pub(super) fn inspect_schema(&self) -> Result<SchemaInspection, QueryError> {
        let projection = self.projection()?;
        let migration = |(id, migration): (Id, &Migration)| InspectedMigration {
            id,
            extent: Extent::of(migration),
            destructive_operation_count: (migration.operations.iter())
                .filter(|op| op.is_destructive())
                .count(),
        };
        let mut migrations: Vec<_> = self.migrations().map(migration).collect();
        migrations.sort_by_key(|it| it.extent.from_schema);
        let entities = projection.entities.iter().map(|entity| InspectedEntity {
            id: entity.id,
            identity_field_id: entity.identity_field_id,
            field_count: entity.fields.len(),
            required_field_count: entity.fields.iter().filter(|field| field.required).count(),
        });
        let states = projection.states.iter().map(|state| InspectedState {
            id: state.id,
            derived: state.derived,
            authority: state.authority,
        });
        let relationships = projection.relationships.iter().map(|link| InspectedRelationship {
            id: link.id,
            from: link.from,
            to: link.to,
            cardinality: link.cardinality,
        });
        let policy = |&ProjectedPolicy { id, entity_id }| InspectedReadPolicy { id, entity_id };
        Ok(SchemaInspection {
            chain_complete: (1..projection.schema_version)
                .all(|version| self.read.any(List::MigrationsFrom(version))),
            schema_version: projection.schema_version,
            schema_fingerprint: fingerprint_of(self.index.graph(), &projection),
            entities: entities.collect(),
            persisted_states: states.collect(),
            relationships: relationships.collect(),
            read_policies: projection.read_policies.iter().map(policy).collect(),
            migrations,
        })
    }

    pub(super) fn diff_schema(&self, previous: &Previous) -> Result<SchemaDiff, QueryError> {
        let old = previous.0.as_ref().ok_or_else(|| {
            QueryError::Query("give the older graph as `previous`, or a `transactionId`".into())
        })?;
        check_types(old, "`previous`")?;
        Ok(SchemaDiff::between(old, &self.projection()?))
    }

    pub(super) fn migration_impact(
        &self,
        previous: &Previous,
    ) -> Result<MigrationImpact, QueryError> {
        let diff = self.diff_schema(previous)?;
        let (from, to) = (diff.from_version, diff.to_version);
        let path = evolution::path(self.migrations(), from, to);
        let (coverage_mode, covered, coverage) = match (to.checked_sub(from), path.as_deref()) {
            (Some(1), Some([(_, migration)])) => {
                let coverage = Coverage::of(&diff, &migration.operations);
                ("step", coverage.is_whole(), coverage)
            }
            (Some(1), _) => {
                let coverage = Coverage::of(&diff, &[]);
                ("step", coverage.is_whole(), coverage)
            }
            (Some(2..), Some(_)) => ("chain", true, Coverage::default()),
            (Some(2..), None) => ("chain", false, Coverage::of(&diff, &[])),
            _ => ("none", from == to, Coverage::of(&diff, &[])),
        };
        let written = |op: &MigrationOp| Encoder::default().encode(op).into();
        let step = |(migration_id, it)| ImpactStep { migration_id, extent: Extent::of(it) };
        Ok(MigrationImpact {
            from_version: from,
            to_version: to,
            verdict: diff.verdict,
            covered,
            coverage_mode,
            uncovered: coverage.uncovered.into_iter().cloned().collect(),
            unmatched: coverage.unmatched.into_iter().map(written).collect(),
            steps: path.into_iter().flatten().map(step).collect(),
            data_loss_possible: !diff.destructive.is_empty(),
            affected: self.affected_by(&diff)?,
            authorization_changes: diff.entries.iter().filter_map(|it| it.read_policy_id).collect(),
            diff,
        })
    }

    fn affected_by(&self, diff: &SchemaDiff) -> Result<Affected, QueryError> {
        use EdgeKind::{Binds, Reads, References, Writes};
        let entities = Ids::from_iter(diff.entries.iter().filter_map(|entry| entry.entity_id));
        let fields = Ids::from_iter(diff.entries.iter().filter_map(|it| Some(it.field_id?.0)));
        let states = Ids::from_iter(diff.entries.iter().filter_map(|entry| entry.state_id));
        let mut nodes = Ids::default();
        for edge in self.edges.all()? {
            let is_concerned = entities.contains(&edge.to)
                || states.contains(&edge.to)
                || edge.fields.iter().any(|field| fields.contains(&field.0));
            if is_concerned && matches!(edge.kind, Reads | Writes | References | Binds) {
                nodes.extend([edge.from, edge.to]);
            }
        }
        // An edge names a field only where its record can be traced to a state.
        for field in fields.iter().copied().map(FieldId) {
            nodes.extend(self.field_readers(field).into_iter().chain(self.field_writers(field)));
        }
        for subject in entities.iter().chain(&fields) {
            nodes.extend(self.index.list(List::Mentioning(*subject)));
        }
        let mut affected = Affected {
            affected_entities: entities.iter().map(|id| id.as_str()).collect(),
            affected_fields: fields.iter().map(|id| id.as_str()).collect(),
            ..Affected::default()
        };
        for node in nodes.into_iter().filter_map(|id| self.index.node(id)) {
            let list = match node.def {
                Def::Query(_) => &mut affected.affected_queries,
                Def::Action(_) => &mut affected.affected_actions,
                Def::ReadPolicy(_) => &mut affected.affected_read_policies,
                Def::Constraint(_) | Def::TransitionConstraint(_) => {
                    &mut affected.affected_constraints
                }
                Def::Ui(_) => &mut affected.affected_ui_nodes,
                Def::Workflow(_) => &mut affected.affected_workflows,
                _ => continue,
            };
            list.insert(node.key().as_str());
        }
        Ok(affected)
    }
}
