//! A store's contents as one JSON file, which belongs to no store and no version of the graph.

use std::collections::HashSet;
use std::sync::Arc;

use axiom_runtime::adapter::{
    Commit, CommitOutcome, Entry, EntryKey, Import, Persistence, Profile, Purpose, RevisedState,
    Stored, Table, Version,
};
use axiom_runtime::migration::{GateStatus, Stamp, Status, Verdict, gate_of};
use axiom_runtime::{Program, RowId, StateWrite, StoredDataReport, Value};
use axiom_schema::json::{self, SyntaxError};
use axiom_schema::{Id, with_stack};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::Xxh3;

use super::adopt::set_retired_aside;
use super::codec::text;
use super::codec::value::{Exact, without_markers};
use super::{DataError, wait};

const FORMAT: &str = "axiom.data.v3";
/// It has no schema and no workflows. Data without them is still written in it, so that an earlier
/// axiom can read it.
const SECOND_FORMAT: &str = "axiom.data.v2";
/// The earliest format, which has no seal and fewer kinds of bookkeeping.
const FIRST_FORMAT: &str = "axiom.data.v1";
/// Stands for the seal that a store of format 1 had, of a graph that is not known.
const FIRST_FORMAT_SEAL: &str = "unknown";
/// A client holds a revision in a double, and the application needs room to go on.
const MAX_REVISION: u64 = 1 << 52;
const UNWRITTEN: u64 = RevisedState::UNWRITTEN;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct File<'a> {
    #[serde(rename = "format")]
    _format: String,
    #[serde(default)]
    revision: u64,
    /// It stands apart from the bookkeeping, since data that lost it would be migrated twice.
    schema: Option<Stamp>,
    #[serde(borrow)]
    states: &'a RawValue,
    #[serde(default)]
    bookkeeping: Vec<(EntryKey, Entry)>,
    seal: Option<Seal>,
}

/// Says under which declarations a store accepted these very states. An import takes them as that
/// store's next start would, so whatever committed can be restored. States that were edited are
/// judged afresh.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Seal {
    states: String,
    declarations: String,
    /// The states that hold only their seed, which a graph may still drop.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unwritten: Vec<Id>,
}

/// A digest of the values, so that saving the file with another layout does not change it.
fn digest(states: &[RevisedState]) -> String {
    let mut digest = Xxh3::new();
    for RevisedState { write, .. } in states {
        digest.update(text(&write.state_id).as_bytes());
        for (row, value) in &write.rows {
            digest.update(if *row == RowId::WHOLE { b"=" } else { b"," });
            digest.update(text(&value.as_ref().map(Exact)).as_bytes());
        }
    }
    format!("{:032x}", digest.digest128())
}

/// State, unfinished effects, dead letters, delivery keys, receipts, timers, workflow instances,
/// and the stamp of the schema.
pub struct Export(Stored);

/// What an import may discard.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Replacing {
    Nothing,
    /// What the store holds, unless it has gained anything since the export was made.
    Older,
    Anything,
}

fn is_bookkeeping(key: &EntryKey) -> bool {
    !matches!(key.table, Table::Seal | Table::Schema) || *key == Profile::key()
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
        stored.drop_retired();
        // A lock or a checkpoint is about one store, and so is the token of a lock.
        let stamp = Status::of(&stored).stamp.map(|stamp| Stamp { token: None, ..stamp });
        stored.entries.retain(|(key, _)| key.table != Table::Schema);
        stored.entries.extend(stamp.map(Stamp::into_entry));
        // The rest of the profile is about one store. The storages belong with the references.
        let storage_ids = Profile::of(&stored)
            .and_then(|it| it.storage_ids.clone())
            .filter(|ids| !ids.is_empty());
        stored.entries.retain(|(key, _)| *key != Profile::key());
        if storage_ids.is_some() {
            stored.entries.push(Profile { storage_ids, ..Profile::default() }.into_entry());
        }
        stored.entries.sort_by_cached_key(|(key, _)| text(key));
        stored.states.sort_by_key(|state| state.write.state_id.as_str());
        Self(stored)
    }

    /// Writes a line for each row, for `grep` and `diff`. The same contents give the same text.
    pub fn to_json(&self) -> String {
        let state = |RevisedState { write, .. }: &RevisedState| {
            let value = match &write.rows[..] {
                [(RowId::WHOLE, Some(value))] => text(&Exact(value)),
                rows => lines(
                    ['[', ']'],
                    "    ",
                    rows.iter().flat_map(|row| &row.1).map(|row| text(&Exact(row))),
                ),
            };
            format!("{}: {value}", text(&write.state_id))
        };
        with_stack(|| {
            let bookkeeping =
                self.0.entries.iter().filter(|(key, _)| is_bookkeeping(key)).map(text);
            let is_of_second_format = !self.0.entries.iter().any(|(key, _)| {
                matches!(
                    key.table,
                    Table::Schema | Table::Instances | Table::Definitions | Table::Histories
                )
            });
            let format = if is_of_second_format { SECOND_FORMAT } else { FORMAT };
            let mut members = vec![
                format!(r#""format": "{format}""#),
                format!(r#""revision": {}"#, self.0.version.revision),
            ];
            members
                .extend(Status::of(&self.0).stamp.map(|it| format!(r#""schema": {}"#, text(&it))));
            members.extend([
                format!(
                    r#""states": {}"#,
                    lines(['{', '}'], "  ", self.0.states.iter().map(state))
                ),
                format!(r#""bookkeeping": {}"#, lines(['[', ']'], "  ", bookkeeping)),
            ]);
            if let Some(declarations) = self.0.seal() {
                let unwritten = self.0.states.iter().filter(|state| state.revision == UNWRITTEN);
                let unwritten = unwritten.map(|state| state.write.state_id).collect();
                let seal = Seal {
                    states: digest(&self.0.states),
                    declarations: declarations.into(),
                    unwritten,
                };
                members.push(format!(r#""seal": {}"#, text(&seal)));
            }
            lines(['{', '}'], "", members.into_iter())
        })
    }

    /// Reads an export. `source` must have no byte order mark.
    pub fn parse(source: &str) -> Result<Self, SyntaxError> {
        let offset = |part: &str| part.as_ptr().addr() - source.as_ptr().addr();
        let at = |part: &str, message: String| SyntaxError::at(source, offset(part), message);
        let within = |part: &str, error: SyntaxError| at(&part[error.offset..], error.message);

        // A later format may have keys that this one does not.
        let members = json::members(source)?;
        let member =
            |name: &str| members.iter().find(|(key, _)| key == name).map(|(_, value)| *value);
        let Some(format) = member("format") else {
            return Err(at(
                source,
                format!(
                    "this is not what `axiom data export` writes: it lacks `\"format\": \
                     \"{FORMAT}\"`"
                ),
            ));
        };
        let name = json::parse_shallow::<String>(format).unwrap_or_default();
        if ![FORMAT, SECOND_FORMAT, FIRST_FORMAT].contains(&name.as_str()) {
            let message = format!(
                "unknown format {format:.60}; this axiom reads \"{FORMAT}\", so use a newer one"
            );
            return Err(at(format, message));
        }
        let File { revision, schema, states, mut bookkeeping, seal, .. } = json::parse(source)?;
        if revision > MAX_REVISION {
            return Err(at(
                member("revision").unwrap_or(source),
                "the revision is above the limit of 2^52".into(),
            ));
        }
        let (mut stored, mut seen) = (Stored::default(), HashSet::new());
        bookkeeping.retain(|(key, _)| is_bookkeeping(key));
        if schema.as_ref().is_some_and(|stamp| stamp.version == 0) {
            return Err(at(
                member("schema").unwrap_or(source),
                "schema versions start at 1".into(),
            ));
        }
        bookkeeping.extend(schema.map(Stamp::into_entry));
        (stored.version.revision, stored.entries) = (revision, bookkeeping);
        for (id, part) in
            json::members(states.get()).map_err(|error| within(states.get(), error))?
        {
            if !seen.insert(id.clone()) {
                return Err(at(part, format!("the state `{id:.100}` is given twice")));
            }
            let value: Value = json::parse_exact(part).map_err(|error| within(part, error))?;
            let write = with_stack(|| StateWrite::whole(Id::new(&id), &without_markers(&value)));
            stored.states.push(RevisedState { revision: revision.max(UNWRITTEN + 1), write });
        }
        let Self(mut stored) = Self::of(stored);
        if let Some(seal) = seal.filter(|seal| with_stack(|| digest(&stored.states)) == seal.states)
        {
            stored.entries.push(Entry::of_seal(&seal.declarations));
            for state in &mut stored.states {
                if seal.unwritten.contains(&state.write.state_id) {
                    state.revision = UNWRITTEN;
                }
            }
        } else if name == FIRST_FORMAT && member("revision").and(member("bookkeeping")).is_some() {
            // A store wrote it, and not a person.
            stored.entries.push(Entry::of_seal(FIRST_FORMAT_SEAL));
        }
        Ok(Self(stored))
    }

    /// Drops the seeds of states that the graph lacks.
    pub fn for_program(mut self, program: &Program) -> Self {
        if self.other_schema(program).is_none() {
            set_retired_aside(&mut self.0, program);
        }
        self
    }

    /// The schema version of the data, unless it is that of the graph.
    pub fn other_schema(&self, program: &Program) -> Option<u32> {
        let Verdict { persisted_version, required_version, .. } = self.verdict(program);
        persisted_version.filter(|version| *version != required_version)
    }

    /// The time plays no part, since an export has no lock.
    fn verdict(&self, program: &Program) -> Verdict {
        gate_of(program, &self.0, 0)
    }

    /// Checks that the data fits the graph. Gives the rows that are taken although no action could
    /// write them. Data of an older schema needs only a path, and is checked when it is migrated.
    pub fn check(&self, program: &Arc<Program>) -> Result<StoredDataReport, DataError> {
        if self.other_schema(program).is_none() {
            return self.0.judge(program).map_err(DataError::Unfit);
        }
        match self.verdict(program) {
            Verdict { status: GateStatus::MigrationRequired, .. } => {
                Ok(StoredDataReport::default())
            }
            verdict => Err(DataError::Schema(Box::new(verdict))),
        }
    }

    /// How many states, and how many rows.
    pub fn size(&self) -> (usize, usize) {
        (self.0.states.len(), self.0.states.iter().map(|state| state.write.rows.len()).sum())
    }

    /// Refuses to discard more of what a store holds than `replacing` allows.
    pub fn may_replace(&self, held: &Stored, replacing: Replacing) -> Result<(), DataError> {
        let (own, latest) = (self.0.version.revision, held.version.revision);
        let commits = match Profile::of(held)
            .and_then(|it| it.last_import)
            .filter(|it| own < it.store_revision)
        {
            Some(import) => {
                latest.saturating_sub(import.store_revision)
                    + import.file_revision.saturating_sub(own)
            }
            None => latest.saturating_sub(own),
        };
        let exported: HashSet<_> = self.0.entries.iter().map(|(key, _)| key).collect();
        let is_new_letter =
            |key: &EntryKey| key.table == Table::DeadLetters && !exported.contains(key);
        let dead_letters = held.entries.iter().filter(|(key, _)| is_new_letter(key)).count();
        // A server that has only started has stored nothing that a new store would lack.
        let is_work = |key: &EntryKey| {
            !matches!(key.table, Table::Seal | Table::Schema | Table::Timers | Table::Sources)
        };
        let is_occupied =
            held.version.revision > UNWRITTEN || held.entries.iter().any(|(key, _)| is_work(key));
        match replacing {
            Replacing::Nothing if is_occupied => Err(DataError::Occupied),
            Replacing::Older if commits > 0 || dead_letters > 0 => {
                Err(DataError::Newer { commits, dead_letters })
            }
            _ => Ok(()),
        }
    }

    /// Makes this all that the store holds, in one commit, and seals it for `program` without a
    /// check. Data of an older schema keeps its own stamp and seal. `purpose` is what the store is
    /// for, if the caller knows.
    pub fn import(
        self,
        store: &dyn Persistence,
        program: &Program,
        replacing: Replacing,
        purpose: Option<Purpose>,
    ) -> Result<(), DataError> {
        let before = wait(|done| store.load(done))?;
        self.may_replace(&before, replacing)?;
        let is_current = self.other_schema(program).is_none();
        let Self(mut after) = self;
        if is_current {
            let stamp = Status::of(&after).stamp.unwrap_or(Stamp::at(1)).for_program(program);
            after.entries.retain(|(key, _)| key.table != Table::Schema);
            after.entries.extend(program.ir().declares_schema().then(|| stamp.into_entry()));
            after.entries.push(Entry::of_seal(&program.seal()));
        }
        let Profile { store_id, purpose: earlier_purpose, .. } =
            Profile::of(&before).cloned().unwrap_or_default();
        let was_deployed = earlier_purpose.filter(|it| *it == Purpose::Deployment);
        // The revision must rise, since clients ignore one that is lower than theirs.
        let revision = after.version.revision.max(before.version.revision + 1);
        let mut profile = Profile {
            store_id,
            purpose: purpose.or(was_deployed),
            storage_ids: Profile::of(&after).and_then(|it| it.storage_ids.clone()),
            last_import: Some(Import {
                file_revision: after.version.revision,
                store_revision: revision,
            }),
            retired_state_ids: Vec::new(),
        };

        let given: HashSet<_> = after.states.iter().map(|state| state.write.state_id).collect();
        let mut states = Vec::new();
        for id in
            before.states.iter().map(|state| state.write.state_id).filter(|id| !given.contains(id))
        {
            states.push(match program.initial_value(id).filter(|_| is_current) {
                Some(seed) => RevisedState { revision, write: StateWrite::whole(id, &seed) },
                None => {
                    profile.retired_state_ids.push(id);
                    RevisedState {
                        revision: UNWRITTEN,
                        write: StateWrite::whole(id, &Vec::new().into()),
                    }
                }
            });
        }
        // A client of the store that was there must learn of every state, written or not.
        let stays_unwritten =
            |state: &RevisedState| state.revision == UNWRITTEN && before.states.is_empty();
        for state in after.states {
            states.push(if stays_unwritten(&state) {
                state
            } else {
                RevisedState { revision, ..state }
            });
        }
        let entries = after.entries.into_iter().chain([profile.into_entry()]);
        let entries = entries.map(|(key, entry)| (key, Some(entry)));

        let mut commit = Commit::default();
        (commit.base, commit.version) =
            (before.version, Version { revision, sequence: before.version.sequence + 1 });
        commit.states = states;
        commit.entries =
            before.entries.into_iter().map(|(key, _)| (key, None)).chain(entries).collect();
        match wait(|done| store.commit(commit, done))? {
            CommitOutcome::Durable => Ok(()),
            CommitOutcome::Conflict => Err(DataError::Busy),
        }
    }
}
