//! The way from a decision to the store.
//!
//! One commit is in flight at a time, and the turns that end meanwhile form the next. If a commit
//! is not stored, all of those turns are undone, and the authority catches up with the store before
//! it decides again.

mod barrier;
mod catch_up;
mod send;

use std::mem::take;
use std::sync::Arc;

use axiom_engine::Undo;
use axiom_schema::{Diagnostic, Id};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::barrier::Barrier;
pub(super) use self::barrier::refuse_if_barred;
pub(super) use self::catch_up::catch_up;
pub(in crate::authority) use self::catch_up::{RECHECK_MS, preload, recheck};
pub(super) use self::send::send;
use super::Core;
use super::queue::{InsertError, Turn};
use crate::StateWrite;
use crate::adapter::{
    Commit, Entry, EntryKey, Fact, Insert, Outbound, Report, RevisedState, Timer, Version,
};
use crate::authority::mutations::MutationRecord;

const MAX_TURNS_PER_COMMIT: usize = 1024;
/// Each insert is a statement in the commit's transaction, which other writers must wait for.
const MAX_INSERTS_PER_COMMIT: usize = 64;

/// What may happen only once a commit is durable.
pub(in crate::authority) enum FollowUp {
    Mutation(MutationRecord),
    Effect(EntryKey, Arc<Outbound>),
    Report(Box<Report>),
    /// Empties the cache of this operation.
    Invalidation(Id),
}

/// How to take back one staged change.
enum Reversal {
    Action(Undo),
    Entry(EntryKey, Option<Entry>),
    StateRevision(Id, Option<u64>),
}

/// An effect that the store carries out inside the commit.
struct StagedInsert {
    /// The position of its turn in the batch.
    turn: usize,
    trigger_id: Option<Id>,
    insert: Insert,
    outbound: Outbound,
}

/// The turns of one commit.
#[derive(Default)]
struct Batch {
    turns: Vec<Turn>,
    reversals: Vec<Reversal>,
    /// Each with the position of its turn.
    follow_ups: Vec<(usize, FollowUp)>,
    inserts: Vec<StagedInsert>,
}

/// How the state in memory stands to the store.
#[derive(Default, PartialEq)]
enum Freshness {
    #[default]
    Unloaded,
    Behind,
    CatchingUp,
    Current,
}

#[derive(Default)]
pub(in crate::authority) struct Commits {
    is_shared: bool,
    freshness: Freshness,
    barrier: Barrier,
    durable: Version,
    /// The revision that includes all that is staged.
    revision: u64,
    /// The revision that last wrote each state. A state that the store has never held is absent.
    state_revisions: FxHashMap<Id, u64>,
    /// What the turns of `open` have staged.
    staged: Commit,
    open: Batch,
    sent: Option<Batch>,
    /// An empty batch, kept so that its buffers can be used again.
    spare: Batch,
    /// Whether the last commit held one turn, with no other work waiting.
    was_alone: bool,
    errors_in_a_row: u32,
    recheck: Option<Timer>,
    /// What the store refused in earlier tries of the turn that is being decided.
    insert_errors: Vec<InsertError>,
}

impl Commits {
    pub(super) fn new(is_shared: bool) -> Self {
        Self { is_shared, ..Self::default() }
    }

    /// Whether other instances commit to the same store.
    pub(in crate::authority) fn is_shared(&self) -> bool {
        self.is_shared
    }

    /// The revision that includes all that is staged.
    pub(in crate::authority) fn revision(&self) -> u64 {
        self.revision
    }

    pub(in crate::authority) fn durable_revision(&self) -> u64 {
        self.durable.revision
    }

    /// The revision that last wrote a state, if any has.
    pub(in crate::authority) fn revision_of(&self, state_id: Id) -> Option<u64> {
        self.state_revisions.get(&state_id).copied()
    }

    /// Why the store refused the insert of this trigger's action, or of the invoked one, in an
    /// earlier try of the turn that is being decided.
    pub(in crate::authority) fn insert_error(&self, trigger_id: Option<Id>) -> Option<&Diagnostic> {
        let error = self.insert_errors.iter().find(|error| error.trigger_id == trigger_id)?;
        Some(&error.why)
    }

    /// Stages what an action did as the next revision, and returns that.
    pub(in crate::authority) fn stage_action(
        &mut self,
        writes: Vec<StateWrite>,
        undo: Undo,
    ) -> u64 {
        self.revision += 1;
        let revision = self.revision;
        self.open.reversals.push(Reversal::Action(undo));
        for write in writes {
            let before = self.state_revisions.insert(write.state_id, revision);
            self.open.reversals.push(Reversal::StateRevision(write.state_id, before));
            self.staged.states.push(RevisedState { revision, write });
        }
        revision
    }

    /// `outbound` is the record of the effect that the insert carries out.
    pub(in crate::authority) fn stage_insert(
        &mut self,
        insert: Insert,
        outbound: Outbound,
        trigger_id: Option<Id>,
    ) {
        self.staged.inserts.push(insert.clone());
        let turn = self.open.turns.len();
        self.open.inserts.push(StagedInsert { turn, trigger_id, insert, outbound });
    }

    pub(in crate::authority) fn stage_follow_up(&mut self, follow_up: FollowUp) {
        self.open.follow_ups.push((self.open.turns.len(), follow_up));
    }

    /// How many decided turns wait for the store.
    pub(super) fn len(&self) -> usize {
        self.open.turns.len() + self.sent.as_ref().map_or(0, |batch| batch.turns.len())
    }

    pub(super) fn has_room(&self) -> bool {
        let Batch { turns, inserts, .. } = &self.open;
        // A turn whose insert was refused ends its commit. Otherwise each later refused insert
        // would undo it, and the turns before it, once more.
        turns.len() < MAX_TURNS_PER_COMMIT
            && inserts.len() < MAX_INSERTS_PER_COMMIT
            && turns.last().is_none_or(|last| last.insert_errors.is_empty())
    }

    /// Whether the authority must catch up with the store before it decides anything.
    pub(super) fn is_stale(&self) -> bool {
        self.freshness != Freshness::Current
    }

    pub(super) fn begin_turn(&mut self, turn: &mut Turn) {
        self.insert_errors = take(&mut turn.insert_errors);
    }

    pub(super) fn end_turn(&mut self, mut turn: Turn) {
        turn.insert_errors = take(&mut self.insert_errors);
        self.open.turns.push(turn);
    }

    pub(super) fn cancel_recheck(&mut self) {
        self.recheck = None;
    }
}

impl Core {
    /// Stages an entry, or its removal. The ledger shows the change at once.
    pub(in crate::authority) fn stage_fact(&mut self, key: EntryKey, fact: Option<Fact>) {
        let entry = fact.map(|fact| self.ledger.entry_for(&key, fact));
        let mut stored = entry.clone();
        // A store in memory hands this very entry to other instances, to whom the number of an
        // answer that this one holds would mean another answer.
        if let Some(Entry { fact: Fact::Receipt(_, exact_answer), .. }) = &mut stored {
            *exact_answer = None;
        }
        let before = self.ledger.set(&key, entry);
        self.commits.open.reversals.push(Reversal::Entry(key.clone(), before));
        self.commits.staged.entries.push((key, stored));
    }

    /// Stages an entry, and the removal of all but the newest `window` entries of its scope.
    pub(in crate::authority) fn stage_within(&mut self, window: usize, key: &EntryKey, fact: Fact) {
        self.stage_fact(key.clone(), Some(fact));
        let scope = self.ledger.scope_of(key);
        let surplus = scope.len().saturating_sub(window);
        for old in scope.take(surplus).collect::<SmallVec<[_; 1]>>() {
            self.stage_fact(old, None);
        }
    }

    /// Puts an effect in the outbox. It is attempted once that is durable.
    pub(in crate::authority) fn stage_effect(&mut self, outbound: Outbound) {
        let (key, outbound) = (outbound.record.key(), Arc::new(outbound));
        self.stage_fact(key.clone(), Some(Fact::Effect(Arc::clone(&outbound))));
        self.commits.stage_follow_up(FollowUp::Effect(key, outbound));
    }

    /// Reports something once the turn that is being decided is durable.
    pub(in crate::authority) fn stage_report(&mut self, report: impl FnOnce(&Self) -> Report) {
        if self.is_reporting() {
            let report = Box::new(report(self));
            self.commits.stage_follow_up(FollowUp::Report(report));
        }
    }
}
