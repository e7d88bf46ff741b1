//! What a transaction changed: rows for the store, and whole values for the caller. An observable
//! derived state is called a *view* here.

use axiom_schema::Id;

use super::Run;
use crate::rows::{Apart, changed_members};
use crate::{Detail, RowId, Shown, StateWrite, Value};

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
                let mut rows = Vec::new();
                for (row, old) in self.touched(state) {
                    let new = current.get(row);
                    let members = changed_members(row, old, new);
                    let is_unchanged = members.is_empty()
                        && match (old, new) {
                            (Some(old), Some(new)) => old.is_identical(new),
                            _ => old.is_none() && new.is_none(),
                        };
                    if !is_unchanged {
                        rows.push((row, new.cloned()));
                        rows.extend(members);
                    }
                }
                rows
            };
            writes.push(StateWrite { state_id: self.program.ir().states[state].id, replace, rows });
        }
        (writes, first_persisted)
    }

    /// The observable states that differ from before the action, in the order in which they are
    /// observed.
    pub(super) fn changes(&mut self, detail: Detail) -> Vec<(Id, Value)> {
        let states = &self.program.states;
        let mut changed = self.refresh_views(detail);
        let is_small = |state: usize| {
            self.store.states[state].rows.whole.is_some() && !self.is_huge_record(state)
        };
        let written = self
            .transaction
            .written
            .iter()
            .filter(|&&state| detail != Detail::Rows || is_small(state));
        changed.extend(
            written.filter(|&&state| states[state].observable.is_some() && self.differs(state)),
        );
        changed.sort_by_key(|&state| states[state].observable);
        let value = |state: usize| match states[state].derivation {
            Some(_) => self.store.states[state].shown.clone(),
            None => Some(self.store.states[state].rows.value()),
        };
        changed
            .into_iter()
            .filter_map(|state| Some((self.program.ir().states[state].id, value(state)?)))
            .collect()
    }

    /// The observable derived states that had no value when they were last read for a caller.
    pub(super) fn failed_views(&self, detail: Detail) -> Vec<Id> {
        let is_read = |state: &usize| detail != Detail::Rows || !self.program.is_list(*state);
        let mut failed: Vec<_> = self.store.failed_views.iter().copied().filter(is_read).collect();
        failed.sort_by_key(|&state| self.program.states[state].observable);
        failed.into_iter().map(|state| self.program.ir().states[state].id).collect()
    }

    /// The observable states that were written, and that are a record with a long list in it.
    pub(super) fn huge_records(&self) -> impl Iterator<Item = Id> {
        let is_told = |state: &&usize| {
            self.program.states[**state].observable.is_some() && self.is_huge_record(**state)
        };
        self.transaction
            .written
            .iter()
            .filter(is_told)
            .map(|&state| self.program.ir().states[state].id)
    }

    fn is_huge_record(&self, state: usize) -> bool {
        let whole = self.store.states[state].rows.whole.as_ref();
        whole.is_some_and(|record| !Apart::all_in(RowId::WHOLE, record).is_empty())
    }

    /// Reads the observable derived states that may have changed since the last call, and returns
    /// those that did. That work has a budget of its own, so that it takes nothing from the action.
    pub(super) fn refresh_views(&mut self, detail: Detail) -> Vec<usize> {
        let is_read = |state: &usize| detail != Detail::Rows || !self.program.is_list(*state);
        let mut stale: Vec<_> = self.store.stale_views.extract_if(.., is_read).collect();
        stale.sort_by_key(|&state| self.program.states[state].observable);
        self.renew_budget();
        let mut room = self.room_to_show();
        stale.retain(|&state| self.refresh_view(state, &mut room));
        self.renew_budget();
        stale
    }

    /// Reads one view, takes its weight out of `room`, and says whether it has changed. One that is
    /// heavier than `room` counts as failed.
    fn refresh_view(&mut self, state: usize, room: &mut u64) -> bool {
        let value = self.derived(state).ok();
        let is_too_big = value.as_ref().is_some_and(|value| value.weight() > *room);
        // No watch will tell when such a view is worth reading again, so it stays stale.
        if is_too_big
            || self.program.states[state].is_volatile
            || self.store.states[state].cached.is_none()
        {
            self.store.stale_views.insert(state);
        }
        let value = value.filter(|_| !is_too_big);
        if let Some(value) = &value {
            *room -= value.weight();
            self.store.failed_views.remove(&state);
        } else {
            self.store.failed_views.insert(state);
        }
        std::mem::replace(&mut self.store.states[state].shown, value.clone()) != value
    }

    /// Reads each state as if it were the only one. A derived state that would pass the bound on
    /// the work or the weight of all of them counts as failed.
    pub(crate) fn snapshot(&mut self, ids: impl Iterator<Item = Id>) -> Shown {
        let (program, mut room) = (self.program, self.room_to_show());
        let mut shown = Shown { values: Vec::new(), failed: Vec::new() };
        for (id, state) in ids.filter_map(|id| Some((id, program.state_position(id.as_str())?))) {
            self.store.drop_volatile();
            // A volatile state is computed anew for each of its readers, and each time on a budget
            // of its own.
            self.store.period += 1;
            let weight = |value: &Value| {
                if program.states[state].derivation.is_some() { value.weight() } else { 0 }
            };
            match self.state_value(state) {
                Ok(value) if weight(&value) <= room => {
                    room -= weight(&value);
                    shown.values.push((id, value));
                }
                _ => shown.failed.push(id),
            }
        }
        shown
    }

    /// Takes the collections out of `stale_views`, so that any which is there after the action was
    /// disturbed by it. Each is returned with whether a watch would notice such a disturbance.
    pub(super) fn set_lists_aside(&mut self) -> Vec<(usize, bool)> {
        let (program, states) = (self.program, &self.store.states);
        let is_watched =
            |state: usize| !program.states[state].is_volatile && states[state].cached.is_some();
        let lists = self.store.stale_views.extract_if(.., |&state| program.is_list(state));
        lists.map(|state| (state, is_watched(state))).collect()
    }

    /// The observable derived collections that the action may have changed.
    pub(super) fn stale_lists(&mut self, set_aside: Vec<(usize, bool)>) -> Vec<Id> {
        let (program, views) = (self.program, &mut self.store.stale_views);
        views
            .extend(set_aside.iter().filter(|(_, is_watched)| !is_watched).map(|(state, _)| state));
        let stale = views
            .iter()
            .filter(|&&state| program.is_list(state))
            .map(|&state| program.ir().states[state].id);
        let stale = stale.collect();
        views.extend(set_aside.iter().map(|(state, _)| state));
        stale
    }

    /// Each row of the state that was written, with what it held at first.
    fn touched(&self, state: usize) -> impl Iterator<Item = (RowId, Option<&Value>)> {
        let rows = self.transaction.old_rows.range((state, RowId::WHOLE)..=(state, RowId::LAST));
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
        for (row, old) in self.touched(state) {
            before.put(row, old.cloned());
        }
        before.value() != current.value()
    }
}
