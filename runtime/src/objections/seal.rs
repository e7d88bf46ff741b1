//! The seal of a store says under which declarations its data was last accepted.
//!
//! A misfit under a declaration that has not changed since was let in by a release that checked
//! less, and must not stop the start. The same misfit under one that has changed shows that the
//! graph no longer suits the data.

use std::collections::HashSet;

use axiom_schema::{Id, json};
use smol_str::SmolStr;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::adapter::{Entry, EntryKey, Fact, Stored, Table};
use crate::program::Fields;
use crate::{Program, Value};

/// What a seal needs of the text of a Server IR.
#[derive(Clone)]
pub(crate) struct Digests {
    /// Of all the parts that stored data is judged by.
    whole: u128,
    /// Of what each constraint demands.
    constraints: Vec<u64>,
}

impl Digests {
    pub(crate) fn of(ir_text: &str) -> Self {
        const PARTS: [&str; 6] = [
            "entities",
            "states",
            "constraints",
            "expressionDefs",
            "integrationOperations",
            "storages",
        ];
        let (mut whole, mut constraints) = (Xxh3::new(), Vec::new());
        for (key, part) in json::members(ir_text).unwrap_or_default() {
            if PARTS.contains(&key.as_ref()) {
                whole.update(part.as_bytes());
            }
            if key == "constraints" {
                for rule in json::parse::<Vec<Value>>(part).unwrap_or_default() {
                    let demand = ["entityId", "expression", "severity"]
                        .map(|key| rule.field(key).canonical());
                    constraints.push(xxh3_64(demand.concat().as_bytes()));
                }
            }
        }
        Self { whole: whole.digest128(), constraints }
    }
}

/// The declarations of an application that differ from those under which some data was accepted.
#[derive(Default)]
pub(crate) struct Changes {
    pub states: HashSet<Id>,
    pub fields: Fields,
    pub constraints: HashSet<Id>,
}

enum Declaration {
    State(Id),
    Field(Id, Id),
    Constraint(Id),
}

fn seal_key() -> EntryKey {
    EntryKey { table: Table::Seal, scope: SmolStr::default(), key: SmolStr::default() }
}

impl Stored {
    pub fn seal(&self) -> Option<&str> {
        let key = seal_key();
        match &self.entries.iter().find(|(other, _)| *other == key)?.1.fact {
            Fact::Seal(text) => Some(text),
            _ => None,
        }
    }

    pub fn add_seal(&mut self, seal: &str) {
        self.entries.push((seal_key(), Entry { serial: 0, fact: Fact::Seal(seal.into()) }));
    }
}

impl Program {
    /// The entry which says that a store's data was accepted under these types and rules. What such
    /// an application then writes is not judged by the rules again.
    pub fn seal(&self) -> (EntryKey, Entry) {
        (seal_key(), Entry { serial: 0, fact: Fact::Seal(self.seal_text().into()) })
    }

    pub fn has_sealed(&self, stored: &Stored) -> bool {
        stored.seal().is_some_and(|seal| seal == self.seal_text())
    }

    /// The digest of the whole, and then that of each declaration. A store of format 1 has the
    /// first alone.
    pub(crate) fn seal_text(&self) -> String {
        let mut words = vec![format!("{:032x}", self.digests.whole)];
        words.extend(self.declarations().iter().map(|(_, digest)| format!("{digest:016x}")));
        words.join(" ")
    }

    /// Whether the seal is of these very types and rules.
    pub(super) fn is_sealed_by(&self, seal: &str) -> bool {
        seal.starts_with(&format!("{:032x}", self.digests.whole))
    }

    /// `None` if the seal does not tell.
    pub(crate) fn changes_since(&self, seal: &str) -> Option<Changes> {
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

    /// Each with a digest that leaves out names, messages and initial values. Stores keep these
    /// digests, so if the text under one is spelled otherwise, its declaration counts as changed.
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
                let text = format!(
                    "field {} {} {} {}",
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
