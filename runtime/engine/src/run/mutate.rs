//! `set`, `insert` and `remove`. A location that leads through a row of a state changes that row
//! alone.

use std::collections::HashSet;

use axiom_schema::Diagnostic;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::Run;
use crate::error::{EvaluationError, Outcome};
use crate::program::{Code, Place, Root, Step};
use crate::rows::keeping_lists_apart;
use crate::store::Rows;
use crate::value::{Key, LONG};
use crate::{List, Record, RowId, Value};

const UNRESOLVED: &str = "LOCATION_RESOLUTION_FAILED";

/// A step of a location, with its selector evaluated.
enum Hop<'c> {
    Field(&'c SmolStr),
    Identity {
        field: &'c SmolStr,
        value: Value,
        index: Option<usize>,
    },
    /// `None` lies outside every collection.
    Position(Option<usize>),
}

impl Hop<'_> {
    fn selects(&self, position: usize, member: &Value) -> bool {
        match self {
            Self::Field(_) => false,
            Self::Identity { field, value, .. } => {
                member.as_record().is_some() && member.field(field).equals(value)
            }
            Self::Position(sought) => *sought == Some(position),
        }
    }

    /// The error for a hop that selects nothing. It quotes no identity, since that may be a value
    /// which the caller is not to see.
    fn missed(&self) -> EvaluationError {
        let message = match self {
            Self::Identity { field, .. } => {
                format!("no member of the collection has that `{field}`")
            }
            _ => "the collection has no member at that index".into(),
        };
        Diagnostic::error(UNRESOLVED, message).into()
    }
}

/// Whether writing `value` at the end of the hops gives the row of the first hop another identity.
fn changes_identity(hops: &[Hop], value: &Value) -> bool {
    let [Hop::Identity { field, value: identity, .. }, rest @ ..] = hops else { return false };
    match rest {
        [] => !value.field(field).is_same(identity),
        [Hop::Field(written)] => written == field && !value.is_same(identity),
        [Hop::Field(entered), ..] => entered == field,
        _ => false,
    }
}

/// What an error of evaluation becomes inside a mutation.
fn in_mutation<T>(outcome: Outcome<T>) -> Outcome<T> {
    outcome.map_err(|error| match error {
        EvaluationError::Failed(cause) => {
            Diagnostic::error("MUTATION_FAILED", cause.message.clone()).into()
        }
        _ => error,
    })
}

impl Run<'_> {
    pub(super) fn set(&mut self, target: &Place, value: &Code) -> Outcome<()> {
        let value = in_mutation(self.evaluate(value))?;
        let hops = self.resolve(target)?;
        if target.keeps_identity && changes_identity(&hops, &value) {
            let message = "a record location cannot change the identity of its row";
            return Err(Diagnostic::error("MUTATION_FAILED", message).into());
        }
        self.write(target.root, &hops, value)
    }

    pub(super) fn insert(&mut self, target: &Place, value: &Code, at_start: bool) -> Outcome<()> {
        let hops = self.resolve(target)?;
        if let Some(state) = self.table_at(target.root).filter(|_| hops.is_empty()) {
            let value = in_mutation(self.evaluate(value))?;
            let table = &self.store.states[state].rows.table;
            let row = if at_start { table.before_first() } else { table.after_last() };
            self.count_as_written(&value)?;
            return self.put(state, row, Some(value));
        }
        let list = self.list_at(target.root, &hops)?;
        let value = in_mutation(self.evaluate(value))?;
        self.count_as_written(&value)?;
        self.replace(target.root, &hops, list.with_new(value, at_start).into())
    }

    pub(super) fn remove(&mut self, collection: &Place, selector: &Step) -> Outcome<()> {
        let hops = self.resolve(collection)?;
        let draws = matches!(selector, Step::Identity { draws: true, .. });
        if let Some(state) = self.table_at(collection.root).filter(|_| hops.is_empty() && !draws) {
            let has_records =
                self.store.states[state].rows.iter().any(|(_, row)| row.as_record().is_some());
            if !has_records && matches!(selector, Step::Identity { .. }) {
                return Ok(());
            }
            let hop = self.hop(selector)?;
            let Some(row) = self.find_row(state, &hop)? else { return Ok(()) };
            self.put(state, row, None)?;
        } else {
            let list = self.list_at(collection.root, &hops)?;
            let Some(key) = self.find_removed(&list, selector)? else { return Ok(()) };
            self.replace(collection.root, &hops, list.with(key, None).into())?;
        }
        // The language evaluates the identity once more after the removal. That can fail or draw,
        // so it cannot be left out.
        if let Step::Identity { .. } = selector { self.hop(selector).map(drop) } else { Ok(()) }
    }

    /// The language evaluates the identity for each record that is examined. Unless it draws, once
    /// gives the same result.
    fn find_removed(&mut self, list: &List, selector: &Step) -> Outcome<Option<i64>> {
        let mut records = list.keyed().filter(|(_, member)| member.as_record().is_some());
        match selector {
            Step::Identity { draws: true, .. } => {
                for (key, member) in records {
                    if self.hop(selector)?.selects(0, member) {
                        return Ok(Some(key));
                    }
                }
                Ok(None)
            }
            Step::Identity { .. } if records.next().is_none() => Ok(None),
            _ => {
                let hop = self.hop(selector)?;
                Ok(self.find_member(list, &hop)?.map(|(key, _)| key))
            }
        }
    }

    /// The member of a list that a hop selects, with its key.
    fn find_member<'v>(&mut self, list: &'v List, hop: &Hop) -> Outcome<Option<(i64, &'v Value)>> {
        if let Some(long) = list.as_long() {
            let member = |key| Some((key, long.get(key)?));
            match hop {
                Hop::Position(position) => {
                    let (key, steps) = position.and_then(|position| long.key_at(position)).unzip();
                    self.spend(steps.unwrap_or(0) as u64)?;
                    return Ok(key.and_then(member));
                }
                Hop::Identity { field, value, .. } => {
                    if let Some(candidates) = long.candidates(field, value) {
                        self.spend(value.weight())?;
                        return Ok(candidates
                            .filter_map(member)
                            .find(|(_, member)| hop.selects(0, member)));
                    }
                }
                Hop::Field(_) => {}
            }
        }
        self.spend(list.len() as u64)?;
        Ok(list
            .keyed()
            .enumerate()
            .find(|(at, (_, member))| hop.selects(*at, member))
            .map(|(_, found)| found))
    }

    fn resolve<'c>(&mut self, place: &'c Place) -> Outcome<SmallVec<[Hop<'c>; 4]>> {
        place.steps.iter().map(|step| self.hop(step)).collect()
    }

    fn hop<'c>(&mut self, step: &'c Step) -> Outcome<Hop<'c>> {
        Ok(match step {
            Step::Field(field) => Hop::Field(field),
            Step::Identity { field, value, index, .. } => {
                Hop::Identity { field, value: in_mutation(self.evaluate(value))?, index: *index }
            }
            Step::Position(index) => {
                let index = in_mutation(self.number(index))?;
                if index != index.trunc() {
                    return Err(
                        Diagnostic::error(UNRESOLVED, "the index is not a whole number").into()
                    );
                }
                Hop::Position((index >= 0.0).then_some(index as usize))
            }
        })
    }

    /// The state, if it is stored and holds a collection.
    fn table_at(&self, root: Root) -> Option<usize> {
        let Root::Stored(state) = root else { return None };
        self.store.states[state].rows.whole.is_none().then_some(state)
    }

    /// The first row that the hop selects, and that no read policy hides.
    fn find_row(&mut self, state: usize, hop: &Hop) -> Outcome<Option<RowId>> {
        let table = self.store.states[state].rows.table.clone();
        let wanted = if self.is_guarded(state) { usize::MAX } else { 1 };
        let (rows, steps): (SmallVec<[RowId; 2]>, _) = match hop {
            Hop::Position(position) => {
                let (row, steps) = position.and_then(|position| table.at(position)).unzip();
                (row.into_iter().collect(), steps.unwrap_or(0))
            }
            Hop::Identity { value, index: Some(index), .. } => {
                let is_selected = |row: &RowId| {
                    table.rows().get(row).is_some_and(|member| hop.selects(0, member))
                };
                let rows = self.store.look_up(*index, value.fingerprint()).filter(is_selected);
                (rows.take(wanted).collect(), value.weight() as usize)
            }
            _ => {
                let rows = table.rows().iter().filter(|(_, member)| hop.selects(0, member));
                (rows.map(|(row, _)| *row).take(wanted).collect(), table.rows().len())
            }
        };
        self.spend(steps as u64)?;
        for row in rows {
            if !self.is_hidden(state, row)? {
                return Ok(Some(row));
            }
        }
        self.transaction.has_missed_guarded_row |= self.is_guarded(state);
        Ok(None)
    }

    fn root_value(&mut self, root: Root) -> Outcome {
        match root {
            Root::Stored(state) => Ok(self.store.states[state].rows.value()),
            Root::Derived(state) => in_mutation(self.derived(state)),
            Root::Unknown(_) => Ok(Value::Null),
        }
    }

    /// The collection at a location; an empty one if there is no such thing.
    fn list_at(&mut self, root: Root, hops: &[Hop]) -> Outcome<List> {
        let (start, hops) = match (self.table_at(root), hops) {
            (Some(state), [first, rest @ ..]) => {
                let row = self.find_row(state, first)?;
                (
                    row.and_then(|row| self.store.states[state].rows.get(row))
                        .cloned()
                        .unwrap_or_default(),
                    rest,
                )
            }
            _ => (self.root_value(root)?, hops),
        };
        let mut found = &start;
        for hop in hops {
            found = match (hop, found) {
                (Hop::Field(field), _) => found.field(field),
                (_, Value::List(list)) => {
                    self.find_member(list, hop)?.map_or(&Value::Null, |(_, member)| member)
                }
                _ => &Value::Null,
            };
        }
        let list = found.as_list().cloned().unwrap_or_else(|| Vec::new().into());
        // Any other list is about to be copied.
        self.spend(if list.as_long().is_some() { 0 } else { list.len() as u64 })?;
        Ok(list)
    }

    fn write(&mut self, root: Root, hops: &[Hop], value: Value) -> Outcome<()> {
        // The rows of a whole collection count one by one, and only if they change.
        if !hops.is_empty() || value.as_list().is_none() {
            self.count_as_written(&value)?;
        }
        self.replace(root, hops, value)
    }

    fn replace(&mut self, root: Root, hops: &[Hop], value: Value) -> Outcome<()> {
        if let (Some(state), [first @ (Hop::Identity { .. } | Hop::Position(_)), rest @ ..]) =
            (self.table_at(root), hops)
        {
            let row = self.find_row(state, first)?.ok_or_else(|| first.missed())?;
            let old = self.store.states[state].rows.get(row).cloned().unwrap_or_default();
            let new = self.rebuilt(&old, rest, value)?;
            return self.put(state, row, Some(new));
        }
        let value = if hops.is_empty() {
            value
        } else {
            self.root_value(root).and_then(|old| self.rebuilt(&old, hops, value))?
        };
        let (code, id, error) = match root {
            Root::Stored(state) => return self.replace_state(state, value),
            Root::Derived(state) => {
                ("DERIVED_STATE_WRITE", self.program.ir().states[state].id, "is derived")
            }
            Root::Unknown(id) => ("UNKNOWN_STATE", id, "is no state of this authority"),
        };
        let mut error = Diagnostic::error(code, format!("`{id}` {error}, and cannot be written"));
        error.node_id = Some(id);
        Err(error.into())
    }

    /// `old`, with `value` at the end of the hops.
    fn rebuilt(&mut self, old: &Value, hops: &[Hop], value: Value) -> Outcome {
        let Some((hop, rest)) = hops.split_first() else { return Ok(value) };
        if let Hop::Field(field) = hop {
            let member = self.rebuilt(old.field(field), rest, value)?;
            let record = old.as_record().map_or_else(Record::default, Record::clone);
            self.spend(record.len() as u64)?;
            return Ok(record.with(field, member).into());
        }
        let list = old.as_list().ok_or_else(|| hop.missed())?;
        let (key, member) = self.find_member(list, hop)?.ok_or_else(|| hop.missed())?;
        Ok(list.with(key, Some(self.rebuilt(member, rest, value)?)).into())
    }

    /// Keeps as many rows as it easily can: all that are in place, or else those that a filter
    /// would have left.
    fn replace_state(&mut self, state: usize, value: Value) -> Outcome<()> {
        self.mark_written(state);
        let mut old = self.store.states[state].rows.clone();
        self.spend(old.table.rows().len() as u64)?;
        let value = if self.is_guarded(state) {
            self.leave_out_hidden(state, &mut old, value)?
        } else {
            value
        };
        let Value::List(list) = value else {
            for row in old.table.rows().keys() {
                self.put(state, *row, None)?;
            }
            return self.put(state, RowId::WHOLE, Some(value));
        };
        let is_positional = old.whole.is_none() && old.table.rows().len() == list.len();
        let mut members = list.iter().peekable();
        for (row, held) in old.iter() {
            if row == RowId::WHOLE || members.next_if(|member| member.is_identical(held)).is_none()
            {
                let member = members.next_if(|_| is_positional).cloned();
                if let Some(member) = &member {
                    self.count_as_written(member)?;
                }
                self.put(state, row, member)?;
            }
        }
        for member in members {
            self.count_as_written(member)?;
            let row = self.store.states[state].rows.table.after_last();
            self.put(state, row, Some(member.clone()))?;
        }
        Ok(())
    }

    /// Takes the hidden rows out of what a table holds and out of what it is to hold, so that a
    /// write of the whole table leaves them as they are. A member stands for a hidden row if it has
    /// that row's identity and is hidden too. No other field is compared, or a caller could guess
    /// it.
    fn leave_out_hidden(&mut self, state: usize, old: &mut Rows, new: Value) -> Outcome {
        let code = &self.program.states[state];
        let (Some(predicate), Some((_, identity))) = (&code.write_guard, code.identity) else {
            return Ok(new);
        };
        let (table, mut hidden) = (old.table.clone(), HashSet::new());
        for (row, value) in table.rows() {
            if self.is_hidden(state, *row)? {
                hidden.insert(Key(value.field(identity)));
                old.put(*row, None);
            }
        }
        let Value::List(members) = &new else { return Ok(new) };
        let mut kept = Vec::new();
        for member in members.iter() {
            self.spend(member.field(identity).weight())?;
            if !hidden.contains(&Key(member.field(identity))) || self.shows(predicate, member)? {
                kept.push(member.clone());
            }
        }
        Ok(kept.into())
    }

    fn mark_written(&mut self, state: usize) {
        self.transaction.written.insert(state);
        self.store.drop_volatile();
    }

    fn put(&mut self, state: usize, row: RowId, value: Option<Value>) -> Outcome<()> {
        /// Changing a row costs about as much as this many expressions.
        const STEPS: u64 = 10;
        self.spend(STEPS)?;
        self.guard_write(state, row)?;
        let mut value = value.map(|value| self.built(value)).transpose()?;
        // A long list is kept apart from the start, so that the first append is cheap too. One that
        // is then replaced as a whole stays in its row, where that is cheaper.
        let is_heavy =
            |value: Option<&Value>| value.is_some_and(|value| value.weight() > LONG as u64);
        if is_heavy(value.as_ref()) && !is_heavy(self.store.states[state].rows.get(row)) {
            value = value.map(|value| keeping_lists_apart(row, value));
        }
        self.mark_written(state);
        let old = self.store.put(state, row, value);
        self.transaction.old_rows.entry((state, row)).or_insert(old);
        Ok(())
    }
}
