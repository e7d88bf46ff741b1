//! What becomes of each stored state: it is rewritten, moved to another id, or dropped.

use axiom_engine::migrate::{Rewriter, Trace, Written, hidden_table_entity, hidden_table_of};
use axiom_schema::Id;
use axiom_schema::evolution::Projection;
use indexmap::{IndexMap, IndexSet};

use super::error::{FAILED, MigrationError};
use super::report::MovedState;
use crate::adapter::RevisedState;
use crate::{Program, StateWrite};

/// The states of a store after a migration.
#[derive(Default)]
pub(super) struct States {
    /// Each with whether the store has it otherwise.
    pub kept: IndexMap<Id, (RevisedState, bool)>,
    /// The ids under which the store has a state that is now elsewhere, or gone.
    pub vacated: IndexSet<Id>,
    pub moved: Vec<MovedState>,
    /// Those that hold data, which no operation deletes and the graph has no place for.
    pub dropped: Vec<Id>,
}

pub(super) struct StatePass<'a> {
    pub program: &'a Program,
    pub rewriter: &'a Rewriter,
    pub source: Option<&'a Projection>,
}

impl StatePass<'_> {
    pub(super) fn run(
        &self,
        states: Vec<RevisedState>,
        written: &mut Written,
        trace: &mut Trace,
        mut on_row: impl FnMut(),
    ) -> Result<States, MigrationError> {
        let (mut result, mut homeless) = (States::default(), Vec::new());
        for mut state in states {
            let old_id = state.write.state_id;
            let is_changed = self.rewriter.state(&mut state.write, trace, &mut on_row)?;
            match self.rewriter.state_after(old_id) {
                Some(id) if self.program.initial_value(id).is_some() => {
                    result.keep(state, id, is_changed)?;
                }
                Some(id) if !state.write.is_blank() => homeless.push((state, id)),
                _ => _ = result.vacated.insert(old_id),
            }
        }
        let tables: Vec<_> =
            homeless.iter().map(|(state, id)| self.table_for(&state.write, *id, &result)).collect();
        for ((state, id), table) in homeless.into_iter().zip(&tables) {
            let old_id = state.write.state_id;
            result.vacated.insert(old_id);
            // Of two states that could have been the table, nothing tells which one was.
            let is_only =
                |it: &(Id, Id)| tables.iter().filter(|other| **other == Some(*it)).count() == 1;
            let Some((entity_id, table)) = table.filter(is_only) else {
                result.dropped.push(id);
                continue;
            };
            match result.kept.get_mut(&table).filter(|(held, _)| !held.write.is_blank()) {
                Some((held, is_changed)) => {
                    held.write.append(state.write);
                    *is_changed = true;
                    written.merge_of(entity_id);
                    result.moved.push(MovedState { from: old_id, to: table });
                }
                None => result.keep(state, table, true)?,
            }
        }
        Ok(result)
    }

    /// The entity and its new table, if these rows were its table: a hidden one that a state now
    /// declares, or a declared one that is now hidden.
    fn table_for(&self, write: &StateWrite, id: Id, states: &States) -> Option<(Id, Id)> {
        if let Some(entity_id) = hidden_table_entity(id) {
            return Some((entity_id, self.program.table_of(entity_id)?));
        }
        let entity_id = match self.source.and_then(|source| source.state(write.state_id)) {
            Some(state) => self.rewriter.renamed(state.value_type.item()?.bare().entity()?),
            None => self.rewriter.entity_of(write.value().as_list()?.iter().next()?)?,
        };
        let table =
            self.program.table_of(entity_id).filter(|it| *it == hidden_table_of(entity_id))?;
        // A store that has the hidden table already had no declared one.
        (!states.kept.contains_key(&table)).then_some((entity_id, table))
    }
}

impl States {
    fn keep(
        &mut self,
        mut state: RevisedState,
        id: Id,
        is_changed: bool,
    ) -> Result<(), MigrationError> {
        let old_id = std::mem::replace(&mut state.write.state_id, id);
        if old_id != id {
            self.vacated.insert(old_id);
            self.moved.push(MovedState { from: old_id, to: id });
        }
        let is_held = self.kept.get(&id).map(|(held, _)| !held.write.is_blank());
        match is_held {
            Some(true) if !state.write.is_blank() => {
                let message = format!("two stored states hold data, and both would become `{id}`");
                return Err(MigrationError::new(FAILED, message));
            }
            Some(true) => self.kept[&id].1 = true,
            _ => {
                let is_changed = is_changed || old_id != id || is_held.is_some();
                self.kept.insert(id, (state, is_changed));
            }
        }
        Ok(())
    }
}
