//! The seal of a store says under which declarations its data was last accepted.
//!
//! If a value does not fit a declaration that has not changed since, a release that checked less
//! let it in, and it must not stop the start. If the declaration has changed, the same value shows
//! that the graph does not suit the data.

use std::collections::HashSet;

use axiom_schema::Id;
use xxhash_rust::xxh3::xxh3_64;

use crate::Program;
use crate::program::Fields;

/// The declarations of an application that differ from those under which some data was accepted.
#[derive(Default)]
pub(super) struct Changes {
    pub states: HashSet<Id>,
    pub fields: Fields,
    pub constraints: HashSet<Id>,
    /// Set for the result of a migration: the entities whose identities it may have changed.
    pub rekeyed: Option<HashSet<Id>>,
}

enum Declaration {
    State(Id),
    Field(Id, Id),
    Constraint(Id),
}

impl Program {
    /// What a store keeps to say that its data was accepted under these types and constraints. It
    /// is the digest of the whole, followed by that of each declaration. A store of format 1 has
    /// only the first.
    pub fn seal(&self) -> String {
        let mut words = vec![format!("{:032x}", self.digests.whole)];
        words.extend(self.declarations().iter().map(|(_, digest)| format!("{digest:016x}")));
        words.join(" ")
    }

    /// Whether the seal is of these very types and constraints.
    pub(super) fn is_sealed_by(&self, seal: &str) -> bool {
        seal.starts_with(&format!("{:032x}", self.digests.whole))
    }

    /// `None` for a seal of format 1 from another application, which does not tell what changed.
    pub(super) fn changes_since(&self, seal: &str) -> Option<Changes> {
        let mut changes = Changes::default();
        if self.is_sealed_by(seal) {
            return Some(changes);
        }
        let sealed: HashSet<_> =
            seal.split_once(' ')?.1.split(' ').map(|it| u64::from_str_radix(it, 16).ok()).collect();
        for (declaration, _) in
            self.declarations().into_iter().filter(|(_, it)| !sealed.contains(&Some(*it)))
        {
            match declaration {
                Declaration::State(id) => changes.states.insert(id),
                Declaration::Field(entity, field) => changes.fields.insert((entity, field)),
                Declaration::Constraint(id) => changes.constraints.insert(id),
            };
        }
        Some(changes)
    }

    /// Each declaration, with a digest that leaves out names, messages and initial values. Stores
    /// keep these digests, so changing the hashed text would make every declaration look changed.
    fn declarations(&self) -> Vec<(Declaration, u64)> {
        let (ir, mut all) = (self.ir(), Vec::new());
        let mut add = |declaration, text: String| all.push((declaration, xxh3_64(text.as_bytes())));
        for state in ir.states.iter().filter(|state| state.derivation.is_none()) {
            add(
                Declaration::State(state.id),
                format!("state {} {} {}", state.id, state.value_type, state.draft),
            );
        }
        for entity in &ir.entities {
            let mut keys: Vec<_> = entity.fields.iter().map(|field| field.id.as_str()).collect();
            keys.sort_unstable();
            add(
                Declaration::Field(entity.id, entity.id),
                format!("entity {} {}", entity.id, keys.join(" ")),
            );
            for field in &entity.fields {
                let unique = if field.unique { " unique" } else { "" };
                let text = format!(
                    "field {} {} {} {}{unique}",
                    entity.id, field.id, field.value_type, field.required
                );
                add(Declaration::Field(entity.id, field.id.into()), text);
            }
        }
        let rules = ir.constraints.iter().zip(&self.digests.constraints);
        all.extend(rules.map(|(rule, digest)| (Declaration::Constraint(rule.id), *digest)));
        all
    }
}
