//! What a transaction changed: rows for persistence, whole values for the caller.

use axiom_schema::Id;

use super::Detail;
use super::run::{Fault, Outcome, Run};
use crate::{RowId, StateWrite, Value};

impl Run<'_> {
    /// The writes to commit, and the states that persistence will hold for the first time.
    pub(super) fn writes(&mut self) -> (Vec<StateWrite>, Vec<usize>) {
        let (mut writes, mut first_persisted) = (Vec::new(), Vec::new());
        for position in 0..self.transaction.written.len() {
            let state = self.transaction.written[position];
            let replace = !std::mem::replace(&mut self.store.states[state].is_persisted, true);
            let current = &self.store.states[state].rows;
            let rows = if replace {
                first_persisted.push(state);
                current.iter().map(|(row, value)| (row, Some(value.clone()))).collect()
            } else {
                let is_unchanged = |old: Option<&Value>, new: Option<&Value>| match (old, new) {
                    (Some(old), Some(new)) => old.is_identical(new),
                    _ => old.is_none() && new.is_none(),
                };
                let touched = self.touched(state).map(|(row, old)| (row, old, current.get(row)));
                touched
                    .filter(|(_, old, new)| !is_unchanged(*old, *new))
                    .map(|(row, _, new)| (row, new.cloned()))
                    .collect()
            };
            writes.push(StateWrite { state_id: self.program.ir().states[state].id, replace, rows });
        }
        (writes, first_persisted)
    }

    /// The observable states that differ from before the action, in the order in which they are observed.
    pub(super) fn changes(&mut self, detail: Detail) -> Vec<(Id, Value)> {
        let states = &self.program.states;
        let mut changed = self.refresh_views(detail);
        let is_told = |state: &&usize| detail != Detail::Rows || self.store.states[**state].rows.whole.is_some();
        let written = self.transaction.written.iter().filter(is_told);
        changed.extend(written.filter(|&&state| states[state].observable.is_some() && self.differs(state)));
        changed.sort_by_key(|&state| states[state].observable);
        let value = |state: usize| match states[state].derivation {
            Some(_) => self.store.states[state].shown.clone(),
            None => self.store.states[state].rows.value(),
        };
        changed.into_iter().map(|state| (self.program.ir().states[state].id, value(state))).collect()
    }

    /// Reads the observable derived states that may have changed since the last call, and returns those that did.
    /// That work has a budget of its own, so that it takes nothing from the action.
    pub(super) fn refresh_views(&mut self, detail: Detail) -> Vec<usize> {
        let is_read = |state: &usize| detail != Detail::Rows || !self.program.is_list(*state);
        let mut stale: Vec<_> = self.store.stale_views.extract_if(.., is_read).collect();
        stale.sort_by_key(|&state| self.program.states[state].observable);
        self.renew_budget();
        let mut room = self.room_to_show();
        stale.retain(|&state| {
            let value = Some(self.shown(state)).filter(|value| value.weight() <= room);
            if value.is_none() || self.program.states[state].is_volatile || self.store.states[state].cached.is_none() {
                self.store.stale_views.insert(state);
            }
            let value = value.inspect(|value| room -= value.weight()).unwrap_or_default();
            std::mem::replace(&mut self.store.states[state].shown, value.clone()) != value
        });
        self.renew_budget();
        stale
    }

    /// Reads each state as if it were the only one, but for a bound on the work and the weight of all of them.
    pub(super) fn snapshot(&mut self, ids: impl Iterator<Item = Id>) -> Outcome<Vec<(Id, Value)>> {
        let (program, mut states) = (self.program, Vec::new());
        let (mut steps, mut room) = (self.snapshot_budget(), self.room_to_show());
        for (id, state) in ids.filter_map(|id| Some((id, program.state_position(id.as_str())?))) {
            self.store.drop_volatile();
            self.renew_budget();
            let value = self.shown(state);
            let weight = if program.states[state].derivation.is_some() { value.weight() } else { 0 };
            steps = steps
                .checked_sub(self.steps_taken())
                .ok_or(Fault::Limit("the work of one snapshot passed its limit"))?;
            room = room.checked_sub(weight).ok_or(Fault::Limit("the derived states are too big for one snapshot"))?;
            states.push((id, value));
        }
        Ok(states)
    }

    /// Empties `stale_views`, of the collections, so that it shows which of them the action disturbs. Each comes with
    /// whether it was being watched.
    pub(super) fn set_lists_aside(&mut self) -> Vec<(usize, bool)> {
        let (program, states) = (self.program, &self.store.states);
        let is_watched = |state: usize| !program.states[state].is_volatile && states[state].cached.is_some();
        let lists = self.store.stale_views.extract_if(.., |&state| program.is_list(state));
        lists.map(|state| (state, is_watched(state))).collect()
    }

    /// The observable derived collections that the action may have changed.
    pub(super) fn stale_lists(&mut self, set_aside: Vec<(usize, bool)>) -> Vec<Id> {
        let (program, views) = (self.program, &mut self.store.stale_views);
        views.extend(set_aside.iter().filter(|(_, is_watched)| !is_watched).map(|(state, _)| state));
        let stale = views.iter().filter(|&&state| program.is_list(state)).map(|&state| program.ir().states[state].id);
        let stale = stale.collect();
        views.extend(set_aside.iter().map(|(state, _)| state));
        stale
    }

    /// Each row of the state that was written, with what it held at first.
    fn touched(&self, state: usize) -> impl Iterator<Item = (RowId, Option<&Value>)> {
        let rows = self.transaction.entry.range((state, RowId::WHOLE)..=(state, RowId::LAST));
        rows.map(|((_, row), old)| (*row, old.as_ref()))
    }

    fn differs(&self, state: usize) -> bool {
        let current = &self.store.states[state].rows;
        let (mut added, mut removed, mut has_edits) = (0, 0, false);
        for (row, old) in self.touched(state) {
            match (old, current.get(row)) {
                (None, Some(_)) => added += 1,
                (Some(_), None) => removed += 1,
                (old, new) => has_edits |= old != new,
            }
        }
        if added != removed || added == 0 {
            return added != removed || has_edits;
        }
        // As many rows came as went, so the same values may stand under other ids.
        let mut before = current.clone();
        self.touched(state).for_each(|(row, old)| _ = before.put(row, old.cloned()));
        before.value() != current.value()
    }
}
