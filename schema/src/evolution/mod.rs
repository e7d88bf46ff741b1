//! How the schema of stored data changes: what a schema is, how two differ, and what leads from one
//! to the next. The analysis asks this of graphs, and the runtime of a store and a Server IR.

mod coverage;
mod diff;
mod plan;
mod projection;

pub use coverage::Coverage;
pub use diff::{DiffClass, DiffEntry, DiffKind, SchemaDiff};
pub use plan::{DestructiveStep, MigrationPlan, PlanStep, Transformation, path};
pub use projection::{
    ProjectedEnd, ProjectedEntity, ProjectedMember, ProjectedPolicy, ProjectedRelationship,
    ProjectedState, Projection,
};

/// The version that a `schemaVersion` declares. One that is left out, or is no version, counts
/// as 1.
pub fn version_of(declared: Option<f64>) -> u32 {
    declared.and_then(crate::graph::schema_version).unwrap_or(1)
}

/// The order of JavaScript's `sort`, on which a fingerprint depends.
fn by_code_units(one: &str, other: &str) -> std::cmp::Ordering {
    one.encode_utf16().cmp(other.encode_utf16())
}
