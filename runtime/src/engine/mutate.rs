//! `set`, `insert` and `remove`. A location that leads through a row of a state changes that row alone.

use axiom_schema::Diagnostic;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::run::{Fault, Outcome, Run};
use crate::program::{Code, Place, Root, Step};
use crate::{List, Record, RowId, Value};

const UNRESOLVED: &str = "LOCATION_RESOLUTION_FAILED";

/// A step whose selector has been evaluated.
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
            Self::Identity { field, value, .. } => member.as_record().is_some() && member.field(field).equals(value),
            Self::Position(sought) => *sought == Some(position),
        }
    }

    /// It names no identity, which may be a value that the caller is not to see.
    fn missed(&self) -> Fault {
        let message = match self {
            Self::Identity { field, .. } => format!("no member of the collection has that `{field}`"),
            _ => "the collection has no member at that index".into(),
        };
        Diagnostic::error(UNRESOLVED, message).into()
    }
}

/// What a failure to evaluate becomes inside a mutation.
fn in_mutation<T>(outcome: Outcome<T>) -> Outcome<T> {
    outcome.map_err(|fault| match fault {
        Fault::Failed(cause) => Diagnostic::error("MUTATION_FAILED", cause.message.clone()).into(),
        _ => fault,
    })
}

impl Run<'_> {
    pub(super) fn set(&mut self, target: &Place, value: &Code) -> Outcome<()> {
        let value = in_mutation(self.evaluate(value))?;
        let hops = self.resolve(target)?;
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
        let mut members = self.members_at(target.root, &hops)?;
        let value = in_mutation(self.evaluate(value))?;
        self.count_as_written(&value)?;
        members.insert(if at_start { 0 } else { members.len() }, value);
        self.replace(target.root, &hops, members.into())
    }

    pub(super) fn remove(&mut self, collection: &Place, selector: &Step) -> Outcome<()> {
        let hops = self.resolve(collection)?;
        let draws = matches!(selector, Step::Identity { draws: true, .. });
        if let Some(state) = self.table_at(collection.root).filter(|_| hops.is_empty() && !draws) {
            let has_records = self.store.states[state].rows.iter().any(|(_, row)| row.as_record().is_some());
            if !has_records && matches!(selector, Step::Identity { .. }) {
                return Ok(());
            }
            let hop = self.hop(selector)?;
            let Some(row) = self.find_row(state, &hop)? else { return Ok(()) };
            self.put(state, row, None)?;
        } else {
            let mut members = self.members_at(collection.root, &hops)?;
            let Some(position) = self.find_removed(&members, selector)? else { return Ok(()) };
            members.remove(position);
            self.replace(collection.root, &hops, members.into())?;
        }
        // The language evaluates an identity once more, which can fail or draw.
        if let Step::Identity { .. } = selector { self.hop(selector).map(drop) } else { Ok(()) }
    }

    /// An identity is evaluated for each record that is examined.
    fn find_removed(&mut self, members: &[Value], selector: &Step) -> Outcome<Option<usize>> {
        if let Step::Position(_) = selector {
            let hop = self.hop(selector)?;
            return Ok((0..members.len()).find(|&position| hop.selects(position, &members[position])));
        }
        for (position, member) in members.iter().enumerate().filter(|(_, member)| member.as_record().is_some()) {
            if self.hop(selector)?.selects(position, member) {
                return Ok(Some(position));
            }
        }
        Ok(None)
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
                    return Err(Diagnostic::error(UNRESOLVED, "the index is not a whole number").into());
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

    fn find_row(&mut self, state: usize, hop: &Hop) -> Outcome<Option<RowId>> {
        let table = self.store.states[state].rows.table.clone();
        let (row, steps) = match hop {
            Hop::Position(position) => position.and_then(|position| table.at(position)).unzip(),
            Hop::Identity { value, index: Some(index), .. } => {
                let is_selected = |row: &RowId| table.rows().get(row).is_some_and(|member| hop.selects(0, member));
                (self.store.look_up(*index, value.fingerprint()).find(is_selected), Some(value.weight() as usize))
            }
            _ => (
                table.rows().iter().find(|(_, member)| hop.selects(0, member)).map(|(row, _)| *row),
                Some(table.rows().len()),
            ),
        };
        self.spend(steps.unwrap_or(0) as u64)?;
        Ok(row)
    }

    fn root_value(&mut self, root: Root) -> Outcome {
        match root {
            Root::Stored(state) => Ok(self.store.states[state].rows.value()),
            Root::Derived(state) => in_mutation(self.derived(state)),
            Root::Unknown(_) => Ok(Value::Null),
        }
    }

    /// The members of the collection at a location; none if there is no such thing.
    fn members_at(&mut self, root: Root, hops: &[Hop]) -> Outcome<Vec<Value>> {
        let (start, hops) = match (self.table_at(root), hops) {
            (Some(state), [first, rest @ ..]) => {
                let row = self.find_row(state, first)?;
                (row.and_then(|row| self.store.states[state].rows.get(row)).cloned().unwrap_or_default(), rest)
            }
            _ => (self.root_value(root)?, hops),
        };
        let found = hops.iter().try_fold(&start, |value, hop| match hop {
            Hop::Field(field) => value.get(field),
            _ => value.as_list()?.iter().enumerate().find(|(at, member)| hop.selects(*at, member)).map(|found| found.1),
        });
        let members: Vec<_> = found.and_then(Value::as_list).into_iter().flat_map(List::iter).cloned().collect();
        self.spend(members.len() as u64)?;
        Ok(members)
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
        let (code, id, problem) = match root {
            Root::Stored(state) => return self.replace_state(state, value),
            Root::Derived(state) => ("DERIVED_STATE_WRITE", self.program.ir().states[state].id, "is derived"),
            Root::Unknown(id) => ("UNKNOWN_STATE", id, "is no state of this authority"),
        };
        let mut refusal = Diagnostic::error(code, format!("`{id}` {problem}, and cannot be written"));
        refusal.node_id = Some(id);
        Err(refusal.into())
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
        let mut members: Vec<_> = old.as_list().into_iter().flat_map(List::iter).cloned().collect();
        self.spend(members.len() as u64)?;
        let position = (0..members.len()).find(|&at| hop.selects(at, &members[at])).ok_or_else(|| hop.missed())?;
        members[position] = self.rebuilt(&members[position], rest, value)?;
        Ok(members.into())
    }

    /// Keeps as many rows as it easily can: all that are in place, or else those that a filter would have left.
    fn replace_state(&mut self, state: usize, value: Value) -> Outcome<()> {
        self.mark_written(state);
        let old = self.store.states[state].rows.clone();
        self.spend(old.table.rows().len() as u64)?;
        let Value::List(list) = value else {
            old.table.rows().keys().try_for_each(|row| self.put(state, *row, None))?;
            return self.put(state, RowId::WHOLE, Some(value));
        };
        let is_positional = old.whole.is_none() && old.table.rows().len() == list.len();
        let mut members = list.iter().peekable();
        for (row, held) in old.iter() {
            if row == RowId::WHOLE || members.next_if(|member| member.is_identical(held)).is_none() {
                let member = members.next_if(|_| is_positional).cloned();
                member.iter().try_for_each(|member| self.count_as_written(member))?;
                self.put(state, row, member)?;
            }
        }
        members.try_for_each(|member| {
            self.count_as_written(member)?;
            self.put(state, self.store.states[state].rows.table.after_last(), Some(member.clone()))
        })
    }

    fn mark_written(&mut self, state: usize) {
        self.transaction.written.insert(state);
        self.store.drop_volatile();
    }

    fn put(&mut self, state: usize, row: RowId, value: Option<Value>) -> Outcome<()> {
        /// Changing a row costs about as much as this many expressions.
        const STEPS: u64 = 10;
        self.spend(STEPS)?;
        let value = value.map(|value| self.built(value)).transpose()?;
        self.mark_written(state);
        let old = self.store.put(state, row, value);
        self.transaction.entry.entry((state, row)).or_insert(old);
        Ok(())
    }
}
