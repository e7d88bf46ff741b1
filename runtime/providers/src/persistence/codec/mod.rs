//! Converts between what an authority commits and the text that a database keeps. No text that is
//! written here holds a NUL.
//!
//! A change to any of these forms is a new format of every store.

pub(super) mod value;

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use axiom_runtime::adapter::{
    AdapterError, Commit, Entry, EntryKey, RevisedState, Stored, Table, Version,
};
use axiom_runtime::{RowId, StateWrite};
use axiom_schema::{Id, json, with_stack};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use smol_str::SmolStr;

use value::Exact;

/// A store's log keeps at most this many commits, and about this many bytes.
pub(crate) const LOG_COMMITS: i64 = 1024;
pub(crate) const LOG_BYTES: i64 = 16 << 20;
/// A state that is replaced by more rows than this is written in parts, and not logged.
const BULK_ROWS: usize = 20_000;
const BULK_PART_ROWS: usize = 4096;

/// The net effect of a commit. Each state, row and entry appears once, so one statement can write
/// them all.
#[derive(Default)]
pub(crate) struct Encoded<'a> {
    /// By the state's stored name.
    pub states: BTreeMap<String, StateChange>,
    /// By the entry's stored key, which has no bound on its length. `None` deletes.
    pub entries: BTreeMap<String, Option<String>>,
    /// What `decode_commit` reads. A commit that is bigger than the log has none: whoever lacks it
    /// loads afresh.
    pub log: Option<String>,
    /// Big writes whose states are emptied in `states`. Their rows are to be inserted afterwards,
    /// from [`bulk_rows`], so that their text is never in memory all at once.
    pub bulk: Vec<&'a StateWrite>,
}

#[derive(Default)]
pub(crate) struct StateChange {
    pub revision: u64,
    /// Whether every stored row is deleted first.
    pub replace: bool,
    /// `None` deletes.
    pub rows: BTreeMap<i64, Option<String>>,
}

#[derive(Serialize, Deserialize)]
struct Logged {
    base: Version,
    version: Version,
    states: Vec<LoggedState>,
    entries: Vec<(Key, Option<Box<RawValue>>)>,
}

#[derive(Serialize, Deserialize)]
struct LoggedState {
    id: Id,
    revision: u64,
    replace: bool,
    rows: Vec<LoggedRow>,
}

/// The value is in a list of one, which tells a row that holds null from a deleted one.
type LoggedRow = (i64, Option<[Box<RawValue>; 1]>);

#[derive(Serialize, Deserialize)]
struct Key(Table, SmolStr, SmolStr);

impl From<Key> for EntryKey {
    fn from(Key(table, scope, key): Key) -> Self {
        Self { table, scope, key }
    }
}

pub(crate) fn encode(commit: &Commit) -> Encoded<'_> {
    let writes = || commit.states.iter().map(|state| &state.write);
    let is_alone = |id: Id| writes().filter(|other| other.state_id == id).count() == 1;
    let is_bulk =
        |it: &&StateWrite| it.replace && it.rows.len() > BULK_ROWS && is_alone(it.state_id);
    let bulk: Vec<_> = writes().filter(is_bulk).collect();
    let logged = with_stack(|| logged(commit, &bulk));
    let log = bulk.is_empty().then(|| text(&logged)).filter(|log| log.len() <= LOG_BYTES as usize);
    let into_text = |raw: Box<RawValue>| Box::<str>::from(raw).into_string();
    let mut encoded = Encoded { log, bulk, ..Encoded::default() };
    for LoggedState { id, revision, replace, rows } in logged.states {
        let change = encoded.states.entry(state_name(id)).or_default();
        if replace {
            change.rows.clear();
        }
        (change.revision, change.replace) = (revision, change.replace || replace);
        change.rows.extend(
            rows.into_iter().map(|(row, value)| (row, value.map(|[value]| into_text(value)))),
        );
    }
    encoded
        .entries
        .extend(logged.entries.into_iter().map(|(key, entry)| (text(&key), entry.map(into_text))));
    encoded
}

/// The stored name of a bulk write's state, and its rows a few thousand at a time.
pub(crate) fn bulk_rows(write: &StateWrite) -> (String, impl Iterator<Item = Vec<(i64, String)>>) {
    let parts = write.rows.chunks(BULK_PART_ROWS).map(|rows| {
        let part = StateWrite { state_id: write.state_id, replace: true, rows: rows.to_vec() };
        let row = |(row, value): (RowId, Option<_>)| Some((row.0, text(&Exact(&value?))));
        with_stack(|| part.taken_apart().into_iter().filter_map(row).collect())
    });
    (state_name(write.state_id), parts)
}

fn logged(commit: &Commit, bulk: &[&StateWrite]) -> Logged {
    let rows = |write: &StateWrite| {
        let is_bulk = bulk.iter().any(|other| other.state_id == write.state_id);
        if is_bulk { Vec::new() } else { write.taken_apart() }
    };
    let state = |RevisedState { revision, write }: &RevisedState| LoggedState {
        id: write.state_id,
        revision: *revision,
        replace: write.replace,
        rows: rows(write)
            .into_iter()
            .map(|(row, value)| (row.0, value.map(|it| [raw(&Exact(&it))])))
            .collect(),
    };
    let entry = |(key, entry): &(EntryKey, Option<Entry>)| {
        (Key(key.table, key.scope.clone(), key.key.clone()), entry.as_ref().map(raw))
    };
    let (states, entries) =
        (commit.states.iter().map(state).collect(), commit.entries.iter().map(entry).collect());
    Logged { base: commit.base, version: commit.version, states, entries }
}

/// The text under which a store keeps an entry.
pub(crate) fn key_text(key: &EntryKey) -> String {
    text(&Key(key.table, key.scope.clone(), key.key.clone()))
}

fn raw(value: &impl Serialize) -> Box<RawValue> {
    to_raw_value(value).expect("every key is a string")
}

pub(super) fn text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string")
}

/// The id as it stands between the quotes of a JSON string.
fn state_name(id: Id) -> String {
    let quoted = text(&id);
    quoted[1..quoted.len() - 1].to_owned()
}

/// The error for stored text that cannot be read. It leaves out the parser's message, which may
/// quote the data.
fn damaged(what: impl Display) -> AdapterError {
    AdapterError::new(
        "STORE_DAMAGED",
        format!("{what} cannot be read: the store is damaged, or a newer axiom wrote it"),
    )
}

pub(crate) fn decode_commit(log: &str) -> Result<Commit, AdapterError> {
    let decode = || -> Result<Commit, json::SyntaxError> {
        let (logged, mut commit) = (json::parse_shallow::<Logged>(log)?, Commit::default());
        (commit.base, commit.version) = (logged.base, logged.version);
        for LoggedState { id: state_id, revision, replace, rows } in logged.states {
            let row = |(row, raw): LoggedRow| {
                Ok((RowId(row), raw.map(|[raw]| value::parse(raw.get())).transpose()?))
            };
            let rows = rows.into_iter().map(row).collect::<Result<_, json::SyntaxError>>()?;
            commit
                .states
                .push(RevisedState { revision, write: StateWrite { state_id, replace, rows } });
        }
        for (key, entry) in logged.entries {
            commit
                .entries
                .push((key.into(), entry.map(|raw| json::parse_shallow(raw.get())).transpose()?));
        }
        Ok(commit)
    };
    with_stack(decode).map_err(|_| damaged("a commit in the log"))
}

/// Gathers what a store holds: first its states, then their rows and the entries, in any order.
#[derive(Default)]
pub(crate) struct Loader {
    stored: Stored,
    positions: HashMap<String, usize>,
}

pub(crate) fn decode_stored<E: From<AdapterError>>(
    version: Version,
    fill: impl FnOnce(&mut Loader) -> Result<(), E>,
) -> Result<Stored, E> {
    with_stack(|| {
        let mut loader = Loader::default();
        fill(&mut loader)?;
        let mut stored = loader.stored;
        stored.version = version;
        for RevisedState { write, .. } in &mut stored.states {
            write.rows.sort_unstable_by_key(|(row, _)| *row);
            write
                .put_together()
                .map_err(|row| damaged(format_args!("row {} of `{}`", row.0, write.state_id)))?;
        }
        Ok(stored)
    })
}

impl Loader {
    pub(super) fn state(&mut self, name: &str, revision: u64) -> Result<(), AdapterError> {
        let state_id = json::parse_shallow(&format!("\"{name}\""))
            .map_err(|_| damaged("the name of a state"))?;
        self.positions.insert(name.to_owned(), self.stored.states.len());
        let write = StateWrite { state_id, replace: true, rows: Vec::new() };
        self.stored.states.push(RevisedState { revision, write });
        Ok(())
    }

    pub(super) fn row(&mut self, state: &str, row: i64, value: &str) -> Result<(), AdapterError> {
        let found = self.positions.get(state).zip(value::parse(value).ok());
        let (position, value) =
            found.ok_or_else(|| damaged(format_args!("row {row} of `{state}`")))?;
        self.stored.states[*position].write.rows.push((RowId(row), Some(value)));
        Ok(())
    }

    pub(super) fn entry(&mut self, key: &str, entry: &str) -> Result<(), AdapterError> {
        let key: Key = json::parse_shallow(key).map_err(|_| damaged("the key of an entry"))?;
        let entry = json::parse_shallow(entry)
            .map_err(|_| damaged(format_args!("an entry of {}", text(&key.0))))?;
        self.stored.entries.push((key.into(), entry));
        Ok(())
    }
}
