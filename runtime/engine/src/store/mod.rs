//! The rows of every state, and what is remembered about them. Every change goes through
//! [`Store::put`], which keeps the two in step.

mod identities;
mod shared_map;
mod tally;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use smol_str::SmolStr;

use identities::Identities;
pub(crate) use identities::for_each_identified;
use shared_map::SharedSet;
pub(crate) use tally::{Share, Tally};
use watch::Watches;
pub(crate) use watch::{Source, Subject};

use crate::error::Outcome;
use crate::rows::{MemberRows, changed_members};
use crate::{List, Program, RowId, StateWrite, Table, Value};

/// What each row that a transaction changed held when the transaction opened, by state and row.
pub(crate) type OldRows = BTreeMap<(usize, RowId), Option<Value>>;

/// Each row of a state, under the fingerprint of its key.
type Index = SharedSet<(u64, RowId)>;

/// An index over a computed list. It is built whole, and dropped when anything that it read
/// changes.
#[derive(Clone)]
pub(crate) enum Lookup {
    /// Not built yet. The list has been searched in full this many times since it last changed.
    Searched(u8),
    Built(Arc<Keyed>),
    /// The source is no list, or the key of a member fails.
    Unusable,
}

/// The members under the fingerprints of their keys. Those that share one keep their order.
pub(crate) struct Keyed(pub Vec<(u64, Value)>);

#[derive(Clone, Default)]
pub(crate) struct Rows {
    /// The value, unless it is a collection.
    pub whole: Option<Value>,
    pub table: Arc<Table>,
}

impl Rows {
    pub(crate) fn value(&self) -> Value {
        self.whole.clone().unwrap_or_else(|| List::of_table(self.table.clone()).into())
    }

    pub(crate) fn get(&self, row: RowId) -> Option<&Value> {
        if row == RowId::WHOLE { self.whole.as_ref() } else { self.table.rows().get(&row) }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (RowId, &Value)> {
        let whole = self.whole.iter().map(|value| (RowId::WHOLE, value));
        whole.chain(self.table.rows().iter().map(|(row, value)| (*row, value)))
    }

    pub(crate) fn put(&mut self, row: RowId, value: Option<Value>) -> Option<Value> {
        match row {
            RowId::WHOLE => std::mem::replace(&mut self.whole, value),
            _ => Arc::make_mut(&mut self.table).put(row, value),
        }
    }
}

/// What is held for one state of the application.
#[derive(Clone, Default)]
pub(crate) struct Held {
    pub rows: Rows,
    /// Whether it has been written or loaded. Until then a database lacks even its initial rows, so
    /// the first write lists them all.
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

#[derive(Clone)]
pub(crate) struct Store {
    program: Arc<Program>,
    pub states: Vec<Held>,
    pub weight: u64,
    pub watches: Watches,
    indexes: Vec<Option<Index>>,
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
    /// Counts the budgets of steps that have been granted. A derived state uses it to tell its
    /// first computation under one budget from a later one.
    pub period: u64,
    #[cfg(test)]
    pub steps_spent: u64,
    /// The observable derived states that have no `shown` value, because they failed.
    pub failed_views: BTreeSet<usize>,
    /// The observable derived states whose `shown` may be out of date.
    pub stale_views: BTreeSet<usize>,
    /// The cached states whose value can change while no stored state does.
    pub volatile: Vec<usize>,
}

fn indexed_key<'v>(row: &'v Value, field: &Option<SmolStr>) -> &'v Value {
    field.as_ref().map_or(row, |field| row.field(field))
}

impl Store {
    pub(crate) fn new(program: Arc<Program>) -> Self {
        let (ir, shortcuts) = (program.ir(), &program.shortcuts);
        let is_view = |state: &usize| {
            program.states[*state].derivation.is_some()
                && program.states[*state].observable.is_some()
        };
        let mut store = Self {
            states: ir.states.iter().map(|_| Held::default()).collect(),
            indexes: vec![None; shortcuts.indexes.len()],
            tallies: shortcuts.tallies.iter().map(|_| None).collect(),
            lookups: vec![Lookup::Searched(0); shortcuts.lookups],
            suspect_rules: (0..ir.constraints.len())
                .filter(|&rule| ir.constraints[rule].entity_id.is_none())
                .collect(),
            stale_views: (0..ir.states.len()).filter(is_view).collect(),
            ..Self::without_states(Arc::clone(&program))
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

    /// For code that reads no state.
    pub(crate) fn without_states(program: Arc<Program>) -> Self {
        Self {
            program,
            states: Vec::new(),
            weight: 0,
            watches: Watches::default(),
            indexes: Vec::new(),
            tallies: Vec::new(),
            lookups: Vec::new(),
            identities: Identities::default(),
            suspect_rows: BTreeSet::new(),
            suspect_rules: BTreeSet::new(),
            is_unsettled: true,
            period: 0,
            #[cfg(test)]
            steps_spent: 0,
            failed_views: BTreeSet::new(),
            stale_views: BTreeSet::new(),
            volatile: Vec::new(),
        }
    }

    pub(crate) fn load(&mut self, state: usize, write: &StateWrite) {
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

    pub(crate) fn restore(&mut self, old_rows: OldRows) {
        self.is_unsettled |= !old_rows.is_empty();
        for ((state, row), value) in old_rows {
            self.put(state, row, value);
        }
        self.drop_volatile();
    }

    /// Sets or deletes one row, forgets all that depended on it, and returns what it held.
    pub(crate) fn put(&mut self, state: usize, row: RowId, new: Option<Value>) -> Option<Value> {
        // Caches are dropped before the write, because one that still shared the table would make
        // the write copy part of it.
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
        if exists {
            self.suspect_rows.insert(row);
        } else {
            self.suspect_rows.remove(&row);
        }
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
            if let Some(key) = old {
                entries.remove(&(key, row));
            }
            if let Some(key) = new {
                entries.insert((key, row), ());
            }
        }
        for key in [old, new].into_iter().flatten() {
            self.wake(Source::Key(index as u32, key));
        }
    }

    /// In order, the rows whose indexed field has this fingerprint.
    pub(crate) fn look_up(&mut self, index: usize, key: u64) -> impl Iterator<Item = RowId> {
        let entries = self.built_index(index).range((key, RowId::WHOLE)..);
        entries.map_while(move |(&(found, row), ())| (found == key).then_some(row))
    }

    pub(crate) fn built_index(&mut self, index: usize) -> &Index {
        let (state, field) = &self.program.shortcuts.indexes[index];
        self.indexes[index].get_or_insert_with(|| {
            let state = &mut self.states[*state];
            state.indexes.push(index);
            let rows = state.rows.table.rows().iter();
            rows.map(|(row, value)| ((indexed_key(value, field).fingerprint(), *row), ())).collect()
        })
    }

    /// Forgets the cached values that depend on the principal or on a draw.
    pub(crate) fn drop_volatile(&mut self) {
        for state in self.volatile.drain(..) {
            self.states[state].cached = None;
        }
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
