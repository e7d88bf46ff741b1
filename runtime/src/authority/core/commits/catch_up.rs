//! Bringing the state in memory up to what the store holds.

use std::sync::Arc;

use axiom_engine::State;
use axiom_schema::Diagnostic;

use super::{Freshness, barrier};
use crate::adapter::{
    AdapterError, Commit, Entry, EntryKey, Report, ReportKind, RevisedState, Stored, Version,
};
use crate::authority::Authority;
use crate::authority::codes::PERSISTENCE_FAILED;
use crate::authority::core::inbox::Deadline;
use crate::authority::core::{Core, queue};
use crate::migration::Status;

/// How often a store is looked at when it is shared, or after it failed.
pub(in crate::authority) const RECHECK_MS: f64 = 1000.0;

/// Has the components look in the store for work that nobody is attending to.
pub(in crate::authority) fn recheck(authority: &mut Authority) {
    authority.core.commits.recheck = None;
    authority.on_recheck();
}

impl Core {
    /// Schedules a [`recheck`], unless one is scheduled already.
    pub(in crate::authority) fn recheck_later(&mut self) {
        if self.commits.recheck.is_none() && !self.admission.is_stopped() {
            self.commits.recheck = Some(self.after(RECHECK_MS, recheck));
        }
    }
}

/// Asks the store for what this instance lacks, unless it has asked already. Says whether it did.
pub(in crate::authority::core) fn catch_up(core: &mut Core) -> bool {
    let (store, durable) = (Arc::clone(&core.adapters.persistence), core.commits.durable);
    match std::mem::replace(&mut core.commits.freshness, Freshness::CatchingUp) {
        Freshness::CatchingUp => return false,
        Freshness::Unloaded => core.ask(
            Deadline::Never,
            |done| store.load(done),
            |authority, stored| match stored {
                Ok(stored) if authority.is_serving() && retires(&mut authority.core, &stored) => {}
                Ok(stored) => load(authority, stored),
                Err(error) => fail(authority, Freshness::Unloaded, &error),
            },
        ),
        Freshness::Behind | Freshness::Current => {
            core.ask(Deadline::Never, |done| store.changes_since(durable, done), take_in_changes);
        }
    }
    true
}

fn take_in_changes(authority: &mut Authority, changes: Result<Option<Vec<Commit>>, AdapterError>) {
    let core = &mut authority.core;
    match changes {
        Ok(Some(commits)) => {
            core.commits.freshness = Freshness::Current;
            for commit in commits {
                let written =
                    commit.entries.iter().filter_map(|(key, it)| Some((key, it.as_ref()?)));
                if barrier::retires(core, written) {
                    return;
                }
                take_in(core, commit.version, &commit.states, commit.entries);
            }
            barrier::look(core);
        }
        // The store's log does not reach back far enough. After a migration it does not, and then
        // a load would be in vain.
        Ok(None) => {
            let store = Arc::clone(&core.adapters.persistence);
            let call = |done| store.load_entries(Status::keys(), done);
            core.ask(Deadline::Never, call, |authority, stored| match stored {
                Ok(stored) if retires(&mut authority.core, &stored) => {}
                Ok(_) => authority.core.commits.freshness = Freshness::Unloaded,
                Err(error) => fail(authority, Freshness::Behind, &error),
            });
        }
        Err(error) => fail(authority, Freshness::Behind, &error),
    }
}

fn retires(core: &mut Core, stored: &Stored) -> bool {
    barrier::retires(core, stored.entries.iter().map(|(key, entry)| (key, entry)))
}

pub(in crate::authority) fn preload(authority: &mut Authority, stored: Stored) {
    if authority.core.commits.freshness == Freshness::Unloaded {
        load(authority, stored);
        authority.core.commits.freshness = Freshness::Behind;
    }
}

fn load(authority: &mut Authority, Stored { version, states, entries }: Stored) {
    let core = &mut authority.core;
    core.state = State::new(Arc::clone(&core.program));
    core.ledger = Default::default();
    core.commits.state_revisions.clear();
    core.commits.freshness = Freshness::Current;
    core.draws.skip_transaction_ids(states.len() as u64);
    take_in(core, version, &states, entries.into_iter().map(|(key, entry)| (key, Some(entry))));
    core.state.settle();
    barrier::look(core);
    authority.on_load();
}

fn take_in(
    core: &mut Core,
    version: Version,
    states: &[RevisedState],
    entries: impl IntoIterator<Item = (EntryKey, Option<Entry>)>,
) {
    for RevisedState { revision, write } in states {
        core.state.apply(write);
        core.commits.state_revisions.insert(write.state_id, *revision);
    }
    for (key, entry) in entries {
        core.ledger.set(&key, entry);
    }
    (core.commits.durable, core.commits.revision) = (version, version.revision);
}

fn fail(authority: &mut Authority, freshness: Freshness, error: &AdapterError) {
    authority.core.commits.freshness = freshness;
    let why = note_store_error(&mut authority.core, error);
    queue::abort_all(authority, &why);
    authority.core.recheck_later();
}

/// Counts and reports the error, and gives the diagnostic for the work that it aborts.
pub(super) fn note_store_error(core: &mut Core, error: &AdapterError) -> Diagnostic {
    core.commits.errors_in_a_row = core.commits.errors_in_a_row.saturating_add(1);
    let why = Diagnostic::error(PERSISTENCE_FAILED, format!("The store failed: {error}"));
    core.report(|| Report {
        kind: ReportKind::PersistenceFailed,
        code: Some(PERSISTENCE_FAILED),
        diagnostics: vec![why.clone()],
        ..Report::default()
    });
    why
}
