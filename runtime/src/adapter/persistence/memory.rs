//! A store in memory.

use std::collections::{HashMap, VecDeque};

use axiom_schema::Id;
use indexmap::IndexMap;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{
    Commit, CommitOutcome, Completion, Entry, EntryKey, Persistence, RevisedState, Stored, Version,
};
use crate::{RowId, StateWrite, Value};

/// The log keeps about this many rows and entries.
const LOG_WEIGHT: usize = 4096;

/// A store that outlives an authority, but not the process. It answers at once.
#[derive(Default)]
pub struct MemoryPersistence {
    contents: Mutex<Contents>,
    is_shared: bool,
}

#[derive(Default)]
struct Contents {
    version: Version,
    states: IndexMap<Id, Rows, FxBuildHasher>,
    entries: HashMap<EntryKey, Entry>,
    log: VecDeque<Commit>,
    log_weight: usize,
}

#[derive(Default)]
struct Rows {
    revision: u64,
    by_id: FxHashMap<i64, Value>,
}

impl MemoryPersistence {
    /// A store that several authorities may use at once.
    pub fn shared() -> Self {
        Self { is_shared: true, ..Self::default() }
    }
}

impl Contents {
    fn write(&mut self, RevisedState { revision, write }: &RevisedState) {
        let rows = self.states.entry(write.state_id).or_default();
        rows.revision = *revision;
        if write.replace {
            rows.by_id = FxHashMap::with_capacity_and_hasher(write.rows.len(), FxBuildHasher);
        }
        // Member rows are left out, since each row comes with its long lists in it.
        for (id, value) in write.rows.iter().filter(|(id, _)| !id.is_member()) {
            match value {
                Some(value) => rows.by_id.insert(id.0, value.clone()),
                None => rows.by_id.remove(&id.0),
            };
        }
    }

    fn commit(&mut self, commit: Commit) -> CommitOutcome {
        if commit.base != self.version {
            return CommitOutcome::Conflict;
        }
        if commit.is_empty() {
            return CommitOutcome::Durable;
        }
        for state in &commit.states {
            self.write(state);
        }
        for (key, entry) in &commit.entries {
            match entry {
                Some(entry) => self.entries.insert(key.clone(), entry.clone()),
                None => self.entries.remove(key),
            };
        }
        self.version = commit.version;
        self.log_weight += weight(&commit);
        self.log.push_back(commit);
        while self.log_weight > LOG_WEIGHT
            && let Some(oldest) = self.log.pop_front()
        {
            self.log_weight -= weight(&oldest);
        }
        CommitOutcome::Durable
    }
}

fn weight(commit: &Commit) -> usize {
    commit.entries.len()
        + commit.states.iter().map(|state| 1 + state.write.rows.len()).sum::<usize>()
}

impl Persistence for MemoryPersistence {
    fn load(&self, done: Completion<Stored>) {
        let contents = self.contents.lock();
        let states = contents.states.iter().map(|(&state_id, stored)| {
            let mut rows: Vec<_> =
                stored.by_id.iter().map(|(id, value)| (RowId(*id), Some(value.clone()))).collect();
            rows.sort_unstable_by_key(|(id, _)| id.0);
            RevisedState {
                revision: stored.revision,
                write: StateWrite { state_id, replace: true, rows },
            }
        });
        let entries =
            contents.entries.iter().map(|(key, entry)| (key.clone(), entry.clone())).collect();
        let stored = Stored { version: contents.version, states: states.collect(), entries };
        drop(contents);
        done.succeed(stored);
    }

    fn load_entries(&self, keys: Vec<EntryKey>, done: Completion<Stored>) {
        let contents = self.contents.lock();
        let entry = |key: &EntryKey| Some((key.clone(), contents.entries.get(key)?.clone()));
        let entries = keys.iter().filter_map(entry).collect();
        let stored = Stored { version: contents.version, states: Vec::new(), entries };
        drop(contents);
        done.succeed(stored);
    }

    fn commit(&self, commit: Commit, done: Completion<CommitOutcome>) {
        let outcome = self.contents.lock().commit(commit);
        done.succeed(outcome);
    }

    fn changes_since(&self, version: Version, done: Completion<Option<Vec<Commit>>>) {
        let contents = self.contents.lock();
        let reach = contents.log.front().map_or(contents.version, |oldest| oldest.base);
        let first = contents.log.partition_point(|commit| commit.version <= version);
        let commits = (reach <= version).then(|| contents.log.range(first..).cloned().collect());
        drop(contents);
        done.succeed(commits);
    }

    fn changes_after_revision(&self, revision: u64, done: Completion<Option<Vec<Commit>>>) {
        let base = self
            .contents
            .lock()
            .log
            .iter()
            .map(|commit| commit.base)
            .rfind(|base| base.revision <= revision);
        self.changes_since(base.unwrap_or_default(), done);
    }

    fn is_shared(&self) -> bool {
        self.is_shared
    }
}
