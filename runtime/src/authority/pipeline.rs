//! The way from a decision to the store. One commit is in flight at a time, and the turns that end
//! meanwhile form the next. If it is not stored, they are all undone, and the authority catches up
//! with the store before it decides again.

use std::mem::take;
use std::sync::{Arc, Weak};

use axiom_schema::{Diagnostic, Id};
use rustc_hash::FxHashMap;

use super::inbox::Patience;
use super::inserts::{Refused, Staged};
use super::turns::Ticket;
use super::{Authority, MutationRecord};
use crate::StateWrite;
use crate::adapter::{
    AdapterError, Commit, CommitOutcome, Entry, EntryKey, Fact, Insert, Outbound, Report,
    ReportKind, RevisedState, Stored, Timer, Version,
};
use crate::engine::{Engine, Undo};
use crate::policy::cache::Cache;

pub(super) const PERSISTENCE_FAILED: &str = "PERSISTENCE_FAILED";
const MAX_TURNS_PER_COMMIT: usize = 1024;
/// Each is a statement, which the other writers wait for.
const MAX_INSERTS_PER_COMMIT: usize = 64;
/// How often a store is looked at when it is shared, or after it failed.
pub(super) const RECHECK_MS: f64 = 1000.0;

enum Reversal {
    Action(Undo),
    Entry(EntryKey, Option<Entry>),
    StateRevision(Id, Option<u64>),
}

/// What may happen only once a commit is durable.
pub(super) enum Sequel {
    Mutation(MutationRecord),
    Effect(EntryKey, Arc<Outbound>),
    Report(Box<Report>),
    /// Of the cache of this operation.
    Invalidation(Id),
}

#[derive(Default)]
struct Batch {
    tickets: Vec<Ticket>,
    reversals: Vec<Reversal>,
    sequels: Vec<Sequel>,
    inserts: Vec<Staged>,
}

#[derive(Default, PartialEq)]
enum Freshness {
    #[default]
    Unloaded,
    Behind,
    CatchingUp,
    Current,
}

#[derive(Default)]
pub(super) struct Pipeline {
    pub is_shared: bool,
    freshness: Freshness,
    durable: Version,
    /// The revision that includes all that is staged.
    pub revision: u64,
    /// The revision that last wrote each state. A state that the store has never held is absent.
    pub state_revisions: FxHashMap<Id, u64>,
    /// Rises whenever the engine's state may have changed.
    pub epoch: u64,
    staged: Commit,
    open: Batch,
    sent: Option<Batch>,
    /// An empty batch, kept for its buffers.
    spare: Batch,
    /// Whether the last commit held one turn, with no other work waiting.
    was_alone: bool,
    failures_in_a_row: u32,
    pub recheck: Option<Timer>,
    /// What the store has refused of the turn that is being decided.
    pub refused: Vec<Refused>,
}

impl Pipeline {
    pub(super) fn new(is_shared: bool) -> Self {
        Self { is_shared, ..Self::default() }
    }

    /// How many decisions wait for the store.
    pub(super) fn len(&self) -> usize {
        self.open.tickets.len() + self.sent.as_ref().map_or(0, |batch| batch.tickets.len())
    }

    pub(super) fn has_room(&self) -> bool {
        let Batch { tickets, inserts, .. } = &self.open;
        // A refused turn ends its commit, so that later refusals cannot undo the turns before it
        // again and again.
        tickets.len() < MAX_TURNS_PER_COMMIT
            && inserts.len() < MAX_INSERTS_PER_COMMIT
            && tickets.last().is_none_or(|last| last.refused.is_empty())
    }

    pub(super) fn is_stale(&self) -> bool {
        self.freshness != Freshness::Current
    }

    pub(super) fn park(&mut self, ticket: Ticket) {
        self.open.tickets.push(ticket);
    }

    pub(super) fn stage_insert(&mut self, insert: Insert, in_turn: impl FnOnce(usize) -> Staged) {
        self.staged.inserts.push(insert);
        self.open.inserts.push(in_turn(self.open.tickets.len()));
    }

    pub(super) fn stage_sequel(&mut self, sequel: Sequel) {
        self.open.sequels.push(sequel);
    }
}

impl Authority {
    /// The newest revision that is known to be durable.
    pub fn revision(&self) -> u64 {
        self.pipeline.durable.revision
    }

    /// Stages what an action did, as the next revision.
    pub(super) fn stage_action(&mut self, writes: Vec<StateWrite>, undo: Undo) -> u64 {
        let pipeline = &mut self.pipeline;
        pipeline.revision += 1;
        pipeline.epoch += 1;
        pipeline.open.reversals.push(Reversal::Action(undo));
        let revision = pipeline.revision;
        for write in writes {
            let before = pipeline.state_revisions.insert(write.state_id, revision);
            pipeline.open.reversals.push(Reversal::StateRevision(write.state_id, before));
            pipeline.staged.states.push(RevisedState { revision, write });
        }
        revision
    }

    /// Stages an entry, or its removal.
    pub(super) fn stage_fact(&mut self, key: EntryKey, fact: Option<Fact>) {
        let entry = fact.map(|fact| self.ledger.entry_for(&key, fact));
        let mut stored = entry.clone();
        if let Some(Entry { fact: Fact::Receipt(_, exact), .. }) = &mut stored {
            *exact = Weak::new();
        }
        let before = self.ledger.set(&key, entry);
        self.pipeline.open.reversals.push(Reversal::Entry(key.clone(), before));
        self.pipeline.staged.entries.push((key, stored));
    }

    /// Stages an entry, and the removal of all but the newest `window` of its scope.
    pub(super) fn stage_within(&mut self, window: usize, key: &EntryKey, fact: Fact) {
        self.stage_fact(key.clone(), Some(fact));
        let scope = self.ledger.scope_of(key);
        let surplus = scope.len().saturating_sub(window);
        for old in scope.take(surplus).collect::<smallvec::SmallVec<[_; 1]>>() {
            self.stage_fact(old, None);
        }
    }

    pub(super) fn stage_report(&mut self, report: impl FnOnce(&Self) -> Report) {
        if self.is_reporting() {
            let report = Box::new(report(self));
            self.pipeline.stage_sequel(Sequel::Report(report));
        }
    }

    /// Sends what is staged, unless a commit is in flight. Says whether there was anything.
    pub(super) fn send_commit(&mut self) -> bool {
        let pipeline = &mut self.pipeline;
        if pipeline.sent.is_some() || pipeline.open.tickets.is_empty() {
            return false;
        }
        pipeline.sent = Some(std::mem::replace(&mut pipeline.open, take(&mut pipeline.spare)));
        let mut commit = take(&mut pipeline.staged);
        // An action can move the revision only by writing a state, an entry or an insert.
        let sequence = pipeline.durable.sequence + u64::from(!commit.is_empty());
        let version = Version { revision: pipeline.revision, sequence };
        (commit.base, commit.version) = (pipeline.durable, version);
        if commit.is_empty() && !pipeline.is_shared {
            self.conclude_sent(version);
            return true;
        }
        let store = Arc::clone(&self.adapters.persistence);
        // The first of a crowd is alone too, but the commit before it was not.
        let is_alone = self.pending() == 1;
        let in_place = std::mem::replace(&mut self.pipeline.was_alone, is_alone)
            && is_alone
            && self.settings.may_block;
        self.ask(
            Patience::Store,
            |done| {
                if in_place {
                    store.commit_in_place(commit, done)
                } else {
                    store.commit(commit, done)
                }
            },
            move |authority, outcome| match outcome {
                Ok(CommitOutcome::Durable) => authority.conclude_sent(version),
                Ok(CommitOutcome::Conflict) => authority.retry_undone(),
                Err(failure) => authority.fail_undone(&failure),
            },
        );
        true
    }

    fn conclude_sent(&mut self, version: Version) {
        let Some(mut batch) = self.pipeline.sent.take() else { return };
        if std::mem::replace(&mut self.pipeline.durable, version) != version {
            self.pipeline.failures_in_a_row = 0;
        }
        batch.reversals.clear();
        for sequel in batch.sequels.drain(..) {
            match sequel {
                Sequel::Mutation(record) => self.log_mutation(record),
                Sequel::Effect(key, outbound) => self.take_up_effect(key, &outbound.record, false),
                Sequel::Invalidation(operation_id) => self.invalidate(operation_id),
                Sequel::Report(report) => self.report(|| *report),
            }
        }
        batch.inserts.drain(..).for_each(|staged| self.conclude_insert(staged));
        batch.tickets.drain(..).for_each(|ticket| ticket.work.conclude(self));
        self.pipeline.spare = batch;
        self.wake_streams();
    }

    /// Takes back every decision that is not durable, and returns them oldest first.
    fn undo_all(&mut self) -> Vec<Ticket> {
        let pipeline = &mut self.pipeline;
        let (mut sent, open) = (pipeline.sent.take().unwrap_or_default(), take(&mut pipeline.open));
        for reversal in sent.reversals.into_iter().chain(open.reversals).rev() {
            match reversal {
                Reversal::Action(undo) => self.engine.undo(undo),
                Reversal::Entry(key, entry) => drop(self.ledger.set(&key, entry)),
                Reversal::StateRevision(id, Some(revision)) => {
                    pipeline.state_revisions.insert(id, revision);
                }
                Reversal::StateRevision(id, None) => drop(pipeline.state_revisions.remove(&id)),
            }
        }
        (pipeline.staged, pipeline.revision) = (Commit::default(), pipeline.durable.revision);
        (pipeline.freshness, pipeline.epoch) = (Freshness::Behind, pipeline.epoch + 1);
        sent.tickets.extend(open.tickets);
        sent.tickets
    }

    /// The turns up to the refused one count as having lost a conflict, which keeps them in one
    /// commit.
    fn retry_refused(&mut self, turn: usize, refused: Refused) {
        let mut tickets = self.undo_all();
        tickets[turn].refused.push(refused);
        tickets[..=turn].iter_mut().for_each(|ticket| ticket.conflicts = ticket.conflicts.max(1));
        tickets.into_iter().rev().for_each(|ticket| self.requeue(ticket));
    }

    fn retry_undone(&mut self) {
        let mut inserts = self.pipeline.sent.iter().flat_map(|batch| &batch.inserts);
        if let Some((turn, refused)) =
            inserts.find_map(|staged| Some((staged.turn, staged.refused()?)))
        {
            return self.retry_refused(turn, refused);
        }
        let conflict = Diagnostic::error(
            "CONCURRENCY_CONFLICT",
            "Other instances kept committing first. Try again.",
        );
        let (ok, revision, code) =
            (Some(false), Some(self.revision()), Some("CONCURRENCY_CONFLICT"));
        self.report(|| Report {
            kind: ReportKind::Conflict,
            ok,
            revision,
            code,
            ..Report::default()
        });
        let retries = self.settings.conflict_retries;
        let (again, spent): (Vec<_>, _) =
            self.undo_all().into_iter().partition(|ticket| ticket.conflicts < retries);
        for ticket in again.into_iter().rev() {
            // A refusal may have been due to a neighbour's row, which may not be inserted this
            // time.
            self.requeue(Ticket { conflicts: ticket.conflicts + 1, refused: Vec::new(), ..ticket });
        }
        // The commit that won may be a failed one that was stored late, with effects that nobody
        // else will start.
        self.recheck_later();
        spent.into_iter().for_each(|ticket| ticket.work.abort(self, conflict.clone()));
    }

    fn fail_undone(&mut self, failure: &AdapterError) {
        let why = self.note_store_failure(failure);
        self.undo_all().into_iter().for_each(|ticket| ticket.work.abort(self, why.clone()));
        // The commit may have been stored after all, with effects that nobody else will start.
        if self.pipeline.failures_in_a_row == 1 { self.recheck() } else { self.recheck_later() }
    }

    fn note_store_failure(&mut self, failure: &AdapterError) -> Diagnostic {
        self.pipeline.failures_in_a_row = self.pipeline.failures_in_a_row.saturating_add(1);
        let why = Diagnostic::error(PERSISTENCE_FAILED, format!("The store failed: {failure}"));
        let (kind, code) = (ReportKind::PersistenceFailed, Some(PERSISTENCE_FAILED));
        self.report(|| Report { kind, code, diagnostics: vec![why.clone()], ..Report::default() });
        why
    }

    /// Catches up with the store, and takes up the effects and the retries that nobody is working
    /// on.
    pub(super) fn recheck(&mut self) {
        self.pipeline.recheck = None;
        self.resume_effects(|authority, outcome| {
            authority.take_up_retries();
            if outcome.is_err() || authority.pipeline.is_shared {
                authority.recheck_later();
            }
        });
    }

    pub(super) fn recheck_later(&mut self) {
        if self.pipeline.recheck.is_none() && !self.is_stopped() {
            self.pipeline.recheck = Some(self.after(RECHECK_MS, Self::recheck));
        }
    }

    /// Asks the store for what this instance lacks, unless it has asked already. Says whether it
    /// did.
    pub(super) fn catch_up(&mut self) -> bool {
        let (store, durable) = (Arc::clone(&self.adapters.persistence), self.pipeline.durable);
        match std::mem::replace(&mut self.pipeline.freshness, Freshness::CatchingUp) {
            Freshness::CatchingUp => return false,
            Freshness::Unloaded => self.ask(
                Patience::Store,
                |done| store.load(done),
                |authority, stored| match stored {
                    Ok(stored) => authority.load(stored),
                    Err(failure) => authority.fail_catching_up(Freshness::Unloaded, &failure),
                },
            ),
            Freshness::Behind | Freshness::Current => {
                self.ask(
                    Patience::Store,
                    |done| store.changes_since(durable, done),
                    Self::take_in_changes,
                );
            }
        }
        true
    }

    fn take_in_changes(&mut self, changes: Result<Option<Vec<Commit>>, AdapterError>) {
        match changes {
            Ok(Some(commits)) => {
                self.pipeline.freshness = Freshness::Current;
                commits.into_iter().for_each(|commit| {
                    self.take_in(commit.version, &commit.states, commit.entries)
                });
            }
            Ok(None) => self.pipeline.freshness = Freshness::Unloaded,
            Err(failure) => self.fail_catching_up(Freshness::Behind, &failure),
        }
    }

    /// Takes what the host has read of the store, so that the start asks only for what has changed
    /// since. It does nothing once the authority has begun to read for itself.
    pub fn preload(&mut self, stored: Stored) {
        if self.pipeline.freshness == Freshness::Unloaded {
            self.load(stored);
            self.pipeline.freshness = Freshness::Behind;
        }
    }

    fn load(&mut self, Stored { version, states, entries }: Stored) {
        (self.engine, self.ledger) = (Engine::new(Arc::clone(&self.program)), Default::default());
        self.pipeline.state_revisions.clear();
        // The store may have gone back in time.
        self.reads.caches.values_mut().for_each(Cache::invalidate);
        self.pipeline.freshness = Freshness::Current;
        self.counters.transactions += states.len() as u64;
        self.take_in(
            version,
            &states,
            entries.into_iter().map(|(key, entry)| (key, Some(entry))).collect(),
        );
        self.engine.settle();
    }

    fn take_in(
        &mut self,
        version: Version,
        states: &[RevisedState],
        entries: Vec<(EntryKey, Option<Entry>)>,
    ) {
        for RevisedState { revision, write } in states {
            self.engine.apply(write);
            self.pipeline.state_revisions.insert(write.state_id, *revision);
        }
        for (key, entry) in entries {
            self.ledger.set(&key, entry);
        }
        (self.pipeline.durable, self.pipeline.revision) = (version, version.revision);
        self.pipeline.epoch += 1;
    }

    fn fail_catching_up(&mut self, freshness: Freshness, failure: &AdapterError) {
        self.pipeline.freshness = freshness;
        let why = self.note_store_failure(failure);
        self.abort_queued(&why);
        self.recheck_later();
    }
}
