//! The rows of every state, and what is remembered about them.

use std::collections::BTreeSet;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use smol_str::SmolStr;

use super::identities::Identities;
use super::lookup::Lookup;
use super::memo::Tally;
use super::run::{Entry, Outcome};
use super::watch::{Source, Subject, Watches};
use crate::rows::{MemberRows, changed_members};
use crate::value::Table;
use crate::{List, Program, RowId, StateWrite, Value};

#[derive(Clone, Default)]
pub(super) struct Rows {
    /// The value, unless it is a collection.
    pub whole: Option<Value>,
    pub table: Arc<Table>,
}

impl Rows {
    pub(super) fn value(&self) -> Value {
        self.whole.clone().unwrap_or_else(|| List::of_table(self.table.clone()).into())
    }

    pub(super) fn get(&self, row: RowId) -> Option<&Value> {
        if row == RowId::WHOLE { self.whole.as_ref() } else { self.table.rows().get(&row) }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (RowId, &Value)> {
        let whole = self.whole.iter().map(|value| (RowId::WHOLE, value));
        whole.chain(self.table.rows().iter().map(|(row, value)| (*row, value)))
    }

    pub(super) fn put(&mut self, row: RowId, value: Option<Value>) -> Option<Value> {
        match row {
            RowId::WHOLE => std::mem::replace(&mut self.whole, value),
            _ => Arc::make_mut(&mut self.table).put(row, value),
        }
    }
}

#[derive(Default)]
pub(super) struct State {
    pub rows: Rows,
    /// Until it is, persistence lacks even the rows of the initial value.
    pub is_persisted: bool,
    /// The indexes and tallies over it that have been built.
    indexes: Vec<usize>,
    pub tallies: Vec<usize>,
    /// A derived state's value.
    pub cached: Option<Outcome>,
    /// The [period](Store::period) in which it was last computed.
    pub computed_in: u64,
    /// A derived state's value when `changes` was last worked out, if it had one.
    pub shown: Option<Value>,
}

pub(super) struct Store {
    program: Arc<Program>,
    pub states: Vec<State>,
    pub weight: u64,
    pub watches: Watches,
    indexes: Vec<Option<BTreeSet<(u64, RowId)>>>,
    pub tallies: Vec<Option<Tally>>,
    pub lookups: Vec<Lookup>,
    pub identities: Identities,
    /// Every row and every constraint without an entity that is not known to be valid. What is
    /// invalid stays here.
    pub suspect_rows: BTreeSet<(usize, RowId)>,
    pub suspect_rules: BTreeSet<usize>,
    /// Whether something is suspect for a reason other than the next action: a start, a rollback,
    /// or another instance.
    pub is_unsettled: bool,
    /// Counts the budgets that have been granted.
    pub period: u64,
    #[cfg(test)]
    pub steps_spent: u64,
    /// The observable derived states that have no `shown` value, because they failed.
    pub failed_views: BTreeSet<usize>,
    /// The observable derived states whose `shown` may be out of date.
    pub stale_views: BTreeSet<usize>,
    /// The volatile states that are cached now.
    pub volatile: Vec<usize>,
}

fn indexed_key<'v>(row: &'v Value, field: &Option<SmolStr>) -> &'v Value {
    field.as_ref().map_or(row, |field| row.field(field))
}

impl Store {
    pub(super) fn new(program: Arc<Program>) -> Self {
        let (ir, shortcuts) = (program.ir(), &program.shortcuts);
        let is_view = |state: &usize| {
            program.states[*state].derivation.is_some()
                && program.states[*state].observable.is_some()
        };
        let mut store = Self {
            program: program.clone(),
            states: ir.states.iter().map(|_| State::default()).collect(),
            weight: 0,
            watches: Watches::default(),
            indexes: vec![None; shortcuts.indexes.len()],
            tallies: shortcuts.tallies.iter().map(|_| None).collect(),
            lookups: vec![Lookup::Searched(0); shortcuts.lookups],
            identities: Identities::default(),
            is_unsettled: true,
            period: 0,
            #[cfg(test)]
            steps_spent: 0,
            failed_views: BTreeSet::new(),
            suspect_rows: BTreeSet::new(),
            suspect_rules: (0..ir.constraints.len())
                .filter(|&rule| ir.constraints[rule].entity_id.is_none())
                .collect(),
            stale_views: (0..ir.states.len()).filter(is_view).collect(),
            volatile: Vec::new(),
        };
        for (position, state) in
            ir.states.iter().enumerate().filter(|(_, state)| state.derivation.is_none())
        {
            for (row, value) in StateWrite::whole(state.id, &program.initial(position)).rows {
                store.put(position, row, value);
            }
        }
        store
    }

    pub(super) fn load(&mut self, state: usize, write: &StateWrite) {
        if write.replace {
            for row in self.states[state].rows.iter().map(|(row, _)| row).collect::<Vec<_>>() {
                self.put(state, row, None);
            }
        }
        let members = MemberRows::of(write);
        for (row, value) in write.rows.iter().filter(|(row, _)| !row.is_member()) {
            let value = value
                .as_ref()
                .map(|value| members.fill(*row, value, self.states[state].rows.get(*row)));
            self.put(state, *row, value);
        }
        (self.states[state].is_persisted, self.is_unsettled) = (true, true);
    }

    pub(super) fn restore(&mut self, entry: Entry) {
        self.is_unsettled |= !entry.is_empty();
        for ((state, row), value) in entry {
            self.put(state, row, value);
        }
        self.drop_volatile();
    }

    /// Sets or deletes one row, forgets all that depended on it, and returns what it held.
    pub(super) fn put(&mut self, state: usize, row: RowId, new: Option<Value>) -> Option<Value> {
        // First, because a cache that shares the table would have the write copy part of it.
        self.wake(Source::State(state as u32));
        let old = self.states[state].rows.put(row, new.clone());
        self.weight = self.weight + new.as_ref().map_or(0, Value::weight)
            - old.as_ref().map_or(0, Value::weight);
        if self.program.states[state].has_instances {
            let values = [old.as_ref(), new.as_ref()];
            self.suspect((state, row), new.is_some(), values);
            for (member, value) in changed_members(row, old.as_ref(), new.as_ref()) {
                self.suspect((state, member), value.is_some(), values);
            }
        }
        for built in 0..self.states[state].indexes.len() {
            self.update_index(self.states[state].indexes[built], row, old.as_ref(), new.as_ref());
        }
        for built in 0..self.states[state].tallies.len() {
            let tally = self.states[state].tallies[built];
            self.watches.forget(Subject::Share(tally as u32, row));
            self.withdraw(tally, row, new.is_some());
            self.wake(Source::Tally(tally as u32));
        }
        old
    }

    /// Notes that a row or a member row has changed. The values are those of the row, or of the
    /// member's owner.
    fn suspect(&mut self, row: (usize, RowId), exists: bool, [old, new]: [Option<&Value>; 2]) {
        self.watches.forget(Subject::Row(row.0 as u32, row.1));
        match exists {
            true => self.suspect_rows.insert(row),
            false => self.suspect_rows.remove(&row),
        };
        if !self.program.transition_constraints.is_empty() {
            self.identities.replace_row(&self.program, row, old, new);
        }
    }

    fn update_index(&mut self, index: usize, row: RowId, old: Option<&Value>, new: Option<&Value>) {
        if row == RowId::WHOLE {
            // The state stops or starts being a collection, which concerns even searches that found
            // nothing.
            return self.wake(Source::Shape(index as u32));
        }
        let field = &self.program.shortcuts.indexes[index].1;
        let [old, new] = [old, new].map(|value| value.map(|value| indexed_key(value, field)));
        let is_same_key = old == new;
        let old = old.map(Value::fingerprint);
        let new = if is_same_key { None } else { new.map(Value::fingerprint) };
        if let Some(entries) = self.indexes[index].as_mut().filter(|_| !is_same_key) {
            old.inspect(|key| _ = entries.remove(&(*key, row)));
            entries.extend(new.map(|key| (key, row)));
        }
        for key in [old, new].into_iter().flatten() {
            self.wake(Source::Key(index as u32, key));
        }
    }

    /// In order, the rows whose indexed field has this fingerprint.
    pub(super) fn look_up(&mut self, index: usize, key: u64) -> impl Iterator<Item = RowId> {
        let entries = self.built_index(index).range((key, RowId::WHOLE)..);
        entries.take_while(move |entry| entry.0 == key).map(|entry| entry.1)
    }

    pub(super) fn built_index(&mut self, index: usize) -> &BTreeSet<(u64, RowId)> {
        let (state, field) = &self.program.shortcuts.indexes[index];
        self.indexes[index].get_or_insert_with(|| {
            let state = &mut self.states[*state];
            state.indexes.push(index);
            state
                .rows
                .table
                .rows()
                .iter()
                .map(|(row, value)| (indexed_key(value, field).fingerprint(), *row))
                .collect()
        })
    }

    /// Forgets what can change while no state does.
    pub(super) fn drop_volatile(&mut self) {
        self.volatile.drain(..).for_each(|state| self.states[state].cached = None);
    }

    fn withdraw(&mut self, tally: usize, row: RowId, exists: bool) {
        if let Some(tally) = &mut self.tallies[tally] {
            tally.withdraw(row, exists && row != RowId::WHOLE);
        }
    }

    /// Forgets every result that depends on `changed`, however indirectly.
    fn wake(&mut self, changed: Source) {
        let mut changed: SmallVec<[Source; 4]> = smallvec![changed];
        while let Some(source) = changed.pop() {
            while let Some(subject) = self.watches.take_one(source) {
                match subject {
                    Subject::Row(state, row) => _ = self.suspect_rows.insert((state as usize, row)),
                    Subject::Rule(rule) => _ = self.suspect_rules.insert(rule as usize),
                    Subject::Derived(state) => {
                        self.states[state as usize].cached = None;
                        if self.program.states[state as usize].observable.is_some() {
                            self.stale_views.insert(state as usize);
                        }
                        changed.push(Source::State(state));
                    }
                    Subject::Lookup(lookup) => {
                        self.lookups[lookup as usize] = Lookup::Searched(0);
                        changed.push(Source::Lookup(lookup));
                    }
                    Subject::Share(tally, row) => {
                        self.withdraw(tally as usize, row, true);
                        changed.push(Source::Tally(tally));
                    }
                }
            }
        }
    }
}
