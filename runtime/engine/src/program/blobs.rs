//! Which types can hold references to blobs.

use axiom_schema::Id;
use axiom_schema::graph::Type;
use axiom_schema::ir::ServerIr;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Program;

impl Program {
    /// Whether a value of this type can be, or hold, a reference to a blob.
    pub fn may_hold_blobs(&self, declared: &Type) -> bool {
        declared.core().entity().is_some_and(|id| self.blob_holders.contains(&id))
    }
}

/// The blob entities of all storages, and every entity that holds one of those at any depth.
pub(super) fn holders(ir: &ServerIr) -> FxHashSet<Id> {
    let mut containers = FxHashMap::<Id, Vec<Id>>::default();
    for entity in &ir.entities {
        for held in entity.fields.iter().filter_map(|field| field.value_type.core().entity()) {
            containers.entry(held).or_default().push(entity.id);
        }
    }
    let mut holders = FxHashSet::default();
    let mut unvisited: Vec<_> = ir.storages.iter().map(|storage| storage.blob_entity_id).collect();
    while let Some(entity) = unvisited.pop() {
        holders.insert(entity);
        unvisited.extend(containers.remove(&entity).unwrap_or_default());
    }
    holders
}
