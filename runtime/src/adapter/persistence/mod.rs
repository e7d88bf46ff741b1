//! The durable store: rows of state and the authority's bookkeeping, changed together by
//! compare-and-set.

mod insert;
mod memory;
mod stored;

use std::sync::mpsc;

use serde::{Deserialize, Serialize};

pub use insert::Insert;
pub(crate) use insert::MAX_INSERT_BYTES;
pub use memory::MemoryPersistence;

use super::{AdapterError, Completion, Entry, EntryKey};
use crate::StateWrite;

/// A point in a store's history. An empty store is at the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    /// What clients see. It counts the actions that wrote state or asked for an effect.
    pub revision: u64,
    /// Counts commits, those that hold only bookkeeping too.
    pub sequence: u64,
}

/// Rows of one state, and the revision that wrote them.
#[derive(Clone, Debug)]
pub struct RevisedState {
    pub revision: u64,
    pub write: StateWrite,
}

impl RevisedState {
    /// The revision of a state that holds its seed. Every action's is higher.
    pub const UNWRITTEN: u64 = 0;
}

/// The work of one or more turns. It is stored whole or not at all.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Commit {
    /// Where the store must be.
    pub base: Version,
    /// Where it is afterwards. It equals `base` in an empty commit, which only compares and is not
    /// logged.
    pub version: Version,
    /// To apply in order.
    pub states: Vec<RevisedState>,
    /// To apply in order. `None` deletes.
    pub entries: Vec<(EntryKey, Option<Entry>)>,
    /// To carry out first and in order, each followed by [`answer_insert`](Self::answer_insert).
    /// They are not logged.
    pub inserts: Vec<Insert>,
}

impl Commit {
    pub fn is_empty(&self) -> bool {
        self.states.is_empty() && self.entries.is_empty() && self.inserts.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitOutcome {
    Durable,
    /// The store was not at `base`, or refused an insert, and nothing was written.
    Conflict,
}

/// All that a store holds, at one version.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stored {
    pub version: Version,
    /// One replacing write for each state that was ever written, its rows in order.
    pub states: Vec<RevisedState>,
    /// In any order.
    pub entries: Vec<(EntryKey, Entry)>,
}

/// An authority makes one call at a time, and sets no deadline: a store bounds its own waits.
pub trait Persistence: Send + Sync {
    fn load(&self, done: Completion<Stored>);

    /// The store's version with those of these entries that it has, and no state. It costs nothing
    /// like a load, so this is how to learn of a migration whose commit is too big for the log.
    fn load_entries(&self, keys: Vec<EntryKey>, done: Completion<Stored>) {
        self.load(done.map(move |mut stored: Stored| {
            stored.entries.retain(|(key, _)| keys.contains(key));
            Stored { states: Vec::new(), ..stored }
        }));
    }

    /// A name by which [`has_left`](Self::has_left) can tell another process that this one has
    /// died. `None` if the store cannot tell.
    fn presence(&self, done: Completion<Option<String>>) {
        done.succeed(None);
    }

    /// Whether the process that had this [presence](Self::presence) has left the store. It spares
    /// the wait for a lease, and nothing but a wait may depend on it.
    fn has_left(&self, _presence: &str, done: Completion<bool>) {
        done.succeed(false);
    }

    /// Compares `commit.base` and writes, in one transaction. An error may leave open whether the
    /// commit was stored: the authority asks `changes_since` afterwards.
    fn commit(&self, commit: Commit, done: Completion<CommitOutcome>);

    /// As [`commit`](Self::commit), when the authority has nothing else to do. This call may block,
    /// which spares it two switches between threads.
    fn commit_in_place(&self, commit: Commit, done: Completion<CommitOutcome>) {
        self.commit(commit, done);
    }

    /// The commits after `version`, oldest first, or `None` if the log no longer reaches back that
    /// far.
    fn changes_since(&self, version: Version, done: Completion<Option<Vec<Commit>>>);

    /// At least the commits that hold a later revision, or `None` if the log cannot tell. It lets a
    /// stream resume with the rows that it missed, in place of whole collections. It may come while
    /// another call is open.
    fn changes_after_revision(&self, _revision: u64, done: Completion<Option<Vec<Commit>>>) {
        done.succeed(None);
    }

    /// Called at a clean stop. It leaves the store's files such that a plain copy of them holds
    /// every commit.
    fn checkpoint(&self, done: Completion<()>) {
        done.succeed(());
    }

    /// Whether other authorities write to this store too. If so, even a read is compared with the
    /// store before it is answered, and effects and timers are leased.
    fn is_shared(&self) -> bool {
        false
    }

    /// Whether it carries out `Commit::inserts`. Any other store is given none.
    fn takes_inserts(&self) -> bool {
        false
    }
}

/// Makes a call of an adapter, and blocks until it answers.
pub fn wait<T: Send + 'static>(call: impl FnOnce(Completion<T>)) -> Result<T, AdapterError> {
    let (sender, answer) = mpsc::channel();
    call(Completion::new(move |outcome| drop(sender.send(outcome))));
    answer.recv().expect("a dropped completion answers too")
}
