//! A store's contents as one JSON file, which belongs to no store and no version of the graph.

use std::collections::HashSet;
use std::sync::Arc;

use axiom_runtime::adapter::{
    Commit, CommitOutcome, Entry, EntryKey, Persistence, RevisedState, Stored, Table, Version,
};
use axiom_runtime::{Program, RowId, StateWrite, Value};
use axiom_schema::json::{self, SyntaxError};
use axiom_schema::{Id, with_stack};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::codec::text;
use super::codec::value::{Exact, without_markers};
use super::{DataError, wait};

const FORMAT: &str = "axiom.data.v1";
/// A client holds a revision in a double, and the application needs room to go on.
const MAX_REVISION: u64 = 1 << 52;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct File<'a> {
    #[serde(rename = "format")]
    _format: String,
    #[serde(default)]
    revision: u64,
    #[serde(borrow)]
    states: &'a RawValue,
    #[serde(default)]
    bookkeeping: Vec<(EntryKey, Entry)>,
}

/// State, unfinished effects, delivery keys and receipts.
pub struct Export(Stored);

/// A timer's lease and the seal are about the processes on one store.
fn travels((key, _): &(EntryKey, Entry)) -> bool {
    !matches!(key.table, Table::Timers | Table::Seal)
}

/// A JSON list or object with a line for each member.
fn lines([open, close]: [char; 2], indent: &str, members: impl Iterator<Item = String>) -> String {
    let mut text = String::from(open);
    for member in members {
        text.extend(["\n  ", indent, &member, ","]);
    }
    if text.ends_with(',') {
        text.pop();
        text.extend(["\n", indent]);
    }
    text.push(close);
    text
}

impl Export {
    pub fn of(mut stored: Stored) -> Self {
        stored.entries.retain(travels);
        stored.entries.sort_by_cached_key(|(key, _)| text(key));
        stored.states.sort_by_key(|state| state.write.state_id.as_str());
        Self(stored)
    }

    /// With a line for each row, for `grep` and `diff`. The same contents give the same text.
    pub fn to_json(&self) -> String {
        let state = |RevisedState { write, .. }: &RevisedState| {
            let value = match &write.rows[..] {
                [(RowId::WHOLE, Some(value))] => text(&Exact(value)),
                rows => lines(['[', ']'], "    ", rows.iter().flat_map(|row| &row.1).map(|row| text(&Exact(row)))),
            };
            format!("{}: {value}", text(&write.state_id))
        };
        with_stack(|| {
            let members = [
                format!(r#""format": "{FORMAT}""#),
                format!(r#""revision": {}"#, self.0.version.revision),
                format!(r#""states": {}"#, lines(['{', '}'], "  ", self.0.states.iter().map(state))),
                format!(r#""bookkeeping": {}"#, lines(['[', ']'], "  ", self.0.entries.iter().map(text))),
            ];
            lines(['{', '}'], "", members.into_iter())
        })
    }

    /// `source` has no BOM.
    pub fn parse(source: &str) -> Result<Self, SyntaxError> {
        let offset = |part: &str| part.as_ptr().addr() - source.as_ptr().addr();
        let at = |part: &str, message: String| SyntaxError::at(source, offset(part), message);
        let within = |part: &str, error: SyntaxError| at(&part[error.offset..], error.message);

        // A later format may have keys that this one does not.
        let members = json::members(source)?;
        let member = |name: &str| members.iter().find(|(key, _)| key == name).map(|(_, value)| *value);
        let Some(format) = member("format") else {
            return Err(at(
                source,
                format!("this is not what `axiom data export` writes: it lacks `\"format\": \"{FORMAT}\"`"),
            ));
        };
        if !json::parse_shallow::<String>(format).is_ok_and(|format| format == FORMAT) {
            let message = format!("unknown format {format:.60}; this axiom reads \"{FORMAT}\", so use a newer one");
            return Err(at(format, message));
        }
        let File { revision, states, bookkeeping, .. } = json::parse(source)?;
        if revision > MAX_REVISION {
            return Err(at(member("revision").unwrap_or(source), "the revision is above the limit of 2^52".into()));
        }
        let (mut stored, mut seen) = (Stored::default(), HashSet::new());
        (stored.version.revision, stored.entries) = (revision, bookkeeping);
        for (id, part) in json::members(states.get()).map_err(|error| within(states.get(), error))? {
            if !seen.insert(id.clone()) {
                return Err(at(part, format!("the state `{id:.100}` is given twice")));
            }
            let value: Value = json::parse(part).map_err(|error| within(part, error))?;
            let write = with_stack(|| StateWrite::whole(Id::new(&id), &without_markers(&value)));
            stored.states.push(RevisedState { revision, write });
        }
        Ok(Self::of(stored))
    }

    pub fn check(&self, program: &Arc<Program>) -> Result<(), DataError> {
        program.check_stored(&self.0).map_err(DataError::Unfit)
    }

    /// How many states, and how many rows.
    pub fn size(&self) -> (usize, usize) {
        (self.0.states.len(), self.0.states.iter().map(|state| state.write.rows.len()).sum())
    }

    /// Makes this all that the store holds, in one commit, and seals it for `program` without a check.
    pub fn import(self, store: &dyn Persistence, program: &Program, may_replace: bool) -> Result<(), DataError> {
        let (before, Self(after)) = (wait(|done| store.load(done))?, self);
        if !may_replace && (!before.states.is_empty() || before.entries.iter().any(travels)) {
            return Err(DataError::Occupied);
        }
        // Clients take a lower revision for old news.
        let revision = after.version.revision.max(before.version.revision + 1);
        let given: HashSet<_> = after.states.iter().map(|state| state.write.state_id).collect();
        // A store cannot forget a state, so one that the graph lacks is left empty.
        let reset = |id| StateWrite::whole(id, &program.initial_value(id).unwrap_or_else(|| Vec::new().into()));
        let others = before.states.iter().map(|state| state.write.state_id).filter(|id| !given.contains(id));
        let writes = others.map(reset).chain(after.states.into_iter().map(|state| state.write));
        let entries = after.entries.into_iter().chain([program.seal()]).map(|(key, entry)| (key, Some(entry)));

        let mut commit = Commit::default();
        (commit.base, commit.version) = (before.version, Version { revision, sequence: before.version.sequence + 1 });
        commit.states = writes.map(|write| RevisedState { revision, write }).collect();
        commit.entries = before.entries.into_iter().map(|(key, _)| (key, None)).chain(entries).collect();
        match wait(|done| store.commit(commit, done))? {
            CommitOutcome::Durable => Ok(()),
            CommitOutcome::Conflict => Err(DataError::Busy),
        }
    }
}
