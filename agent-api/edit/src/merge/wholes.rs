//! The parts that merge as one value. Half of one from each side would do what neither side wrote.

use std::any::Any;

use axiom_schema::graph::{
    Aggregate, Expr, Guard, Location, MigrationOp, Op, RelationshipEnd, SortKey, Type, When,
};
use axiom_schema::shape::{Path, Shape, decode_value};
use rustc_hash::FxHashSet;
use serde_json::Value;

use super::Versions;

/// Members of one node or policy that only mean something together.
pub(super) const BOUND_KEYS: [&[&str]; 4] = [
    &["previousScopeId", "proposedScopeId", "expression"],
    &["method", "path"],
    &["entityId", "rowScopeId", "predicate"],
    &["from", "to", "cardinality"],
];

/// They are known by their addresses in the versions, since their pointers differ from one version
/// to the next.
#[derive(Default)]
pub(super) struct Wholes(FxHashSet<*const Value>);

impl Wholes {
    /// The typed view finds them, so a seed or metadata that only looks like an expression is not
    /// taken for one.
    pub(super) fn of<T: Shape>(versions: Versions) -> Self {
        let mut wholes = Self::default();
        // With a side absent, there is nothing to blend.
        if versions[1].is_none() || versions[2].is_none() {
            return wholes;
        }
        for version in versions.into_iter().flatten() {
            decode_value::<T>(version).0.for_each_part(|part, at| {
                let is_whole = is_whole(part, at);
                if is_whole {
                    wholes.0.extend(at.find(version).map(std::ptr::from_ref));
                }
                !is_whole
            });
        }
        wholes
    }

    pub(super) fn has_any(&self, versions: Versions) -> bool {
        versions.into_iter().flatten().any(|value| self.0.contains(&std::ptr::from_ref(value)))
    }
}

fn is_whole(part: &dyn Any, at: &Path) -> bool {
    part.is::<Expr>()
        || part.is::<Location>()
        || part.is::<Type>()
        || part.is::<Op>()
        || part.is::<MigrationOp>()
        || part.is::<Guard>()
        || part.is::<When>()
        || part.is::<Aggregate>()
        || part.is::<RelationshipEnd>()
        // Each key of these two lists means something only after those before it.
        || part.is::<Vec<SortKey>>()
        || (part.is::<Vec<Expr>>() && matches!(at, Path::Key(Path::Root, "groupBy")))
}
