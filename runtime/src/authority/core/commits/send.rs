//! Sending a commit, and what follows when it is stored, loses a conflict or fails.

use std::mem::{replace, take};
use std::sync::Arc;

use axiom_schema::Diagnostic;

use super::catch_up::{note_store_error, recheck};
use super::{FollowUp, Freshness, Reversal, StagedInsert};
use crate::adapter::{AdapterError, Commit, CommitOutcome, Fact, Report, ReportKind, Version};
use crate::authority::Authority;
use crate::authority::core::Core;
use crate::authority::core::inbox::Deadline;
use crate::authority::core::queue::{InsertError, Turn};

const CONFLICT: &str = "CONCURRENCY_CONFLICT";

/// Sends what is staged, unless a commit is in flight. Says whether there was anything.
pub(in crate::authority::core) fn send(authority: &mut Authority) -> bool {
    let commits = &mut authority.core.commits;
    if commits.sent.is_some() || commits.open.turns.is_empty() {
        return false;
    }
    commits.sent = Some(replace(&mut commits.open, take(&mut commits.spare)));
    let mut commit = take(&mut commits.staged);
    // An empty commit leaves the version as it is: an action moves the revision only if it stages a
    // state, an entry or an insert.
    let sequence = commits.durable.sequence + u64::from(!commit.is_empty());
    let version = Version { revision: commits.revision, sequence };
    (commit.base, commit.version) = (commits.durable, version);
    authority.on_send(version);
    let core = &mut authority.core;
    // On a shared store even a read is sent, to learn whether another instance has committed.
    if commit.is_empty() && !core.commits.is_shared {
        conclude(authority, version);
        return true;
    }
    // Committing on this thread saves two thread switches, but holds up all other work. So it is
    // done only if one piece of work is pending, and that was so at the last commit too: the first
    // of a burst of requests is also the only one pending.
    let is_alone = core.pending() == 1;
    let was_alone = replace(&mut core.commits.was_alone, is_alone);
    let in_place = is_alone && was_alone && core.settings.may_block;
    let store = Arc::clone(&core.adapters.persistence);
    let call = |done| {
        if in_place { store.commit_in_place(commit, done) } else { store.commit(commit, done) }
    };
    core.ask(Deadline::Never, call, move |authority, outcome| match outcome {
        Ok(CommitOutcome::Durable) => conclude(authority, version),
        Ok(CommitOutcome::Conflict) => match refused_insert(&authority.core) {
            Some((turn, error)) => retry_without_insert(&mut authority.core, turn, error),
            None => retry_after_conflict(authority),
        },
        Err(error) => fail(authority, &error),
    });
    true
}

fn conclude(authority: &mut Authority, version: Version) {
    let commits = &mut authority.core.commits;
    let Some(mut batch) = commits.sent.take() else { return };
    if replace(&mut commits.durable, version) != version {
        commits.errors_in_a_row = 0;
    }
    batch.reversals.clear();
    for (position, follow_up) in batch.follow_ups.drain(..) {
        let _entered = batch.turns.get(position).map(|turn| turn.span.enter());
        authority.on_durable(follow_up);
    }
    for staged in batch.inserts.drain(..) {
        batch.turns[staged.turn].span.in_scope(|| conclude_insert(authority, staged));
    }
    for turn in batch.turns.drain(..) {
        turn.conclude(authority);
    }
    authority.core.commits.spare = batch;
    authority.on_commit();
}

/// The store has put the insert's result into the effect's entry, so the ledger does the same.
fn conclude_insert(authority: &mut Authority, staged: StagedInsert) {
    let StagedInsert { insert, mut outbound, .. } = staged;
    let core = &mut authority.core;
    outbound.record.result = insert.answer.get().cloned().and_then(Result::ok);
    let outbound = Arc::new(outbound);
    if core.ledger.effect(&insert.key).is_some() {
        let entry = core.ledger.entry_for(&insert.key, Fact::Effect(Arc::clone(&outbound)));
        core.ledger.set(&insert.key, Some(entry));
    }
    core.report(|| Report::of_effect(ReportKind::EffectSucceeded, &outbound.record));
    authority.on_durable(FollowUp::Effect(insert.key, outbound));
}

/// Takes back every decision that is not durable, and returns the turns oldest first.
fn undo_all(core: &mut Core) -> Vec<Turn> {
    let commits = &mut core.commits;
    let (mut sent, open) = (commits.sent.take().unwrap_or_default(), take(&mut commits.open));
    for reversal in sent.reversals.into_iter().chain(open.reversals).rev() {
        match reversal {
            Reversal::Action(undo) => core.state.undo(undo),
            Reversal::Entry(key, entry) => _ = core.ledger.set(&key, entry),
            Reversal::StateRevision(id, Some(before)) => {
                commits.state_revisions.insert(id, before);
            }
            Reversal::StateRevision(id, None) => _ = commits.state_revisions.remove(&id),
        }
    }
    commits.staged = Commit::default();
    commits.revision = commits.durable.revision;
    commits.freshness = Freshness::Behind;
    sent.turns.extend(open.turns);
    sent.turns
}

/// The first insert of the commit in flight that the store refused, and the position of its turn.
fn refused_insert(core: &Core) -> Option<(usize, InsertError)> {
    for StagedInsert { turn, trigger_id, insert, .. } in &core.commits.sent.as_ref()?.inserts {
        if let Some(Err(error)) = insert.answer.get() {
            let message = format!("`{}` inserted nothing: {}.", insert.operation_id, error.message);
            let why = Diagnostic::error("INSERT_REFUSED", message).with("code", &error.code);
            return Some((*turn, InsertError { trigger_id: *trigger_id, why }));
        }
    }
    None
}

/// Every turn is decided again, since a later one may have read what the refused action wrote. This
/// time that action fails like any other.
fn retry_without_insert(core: &mut Core, position: usize, error: InsertError) {
    let mut turns = undo_all(core);
    turns[position].insert_errors.push(error);
    // Counting a conflict keeps the turns up to the refused one together in the next commit.
    for turn in &mut turns[..=position] {
        turn.conflicts = turn.conflicts.max(1);
    }
    for turn in turns.into_iter().rev() {
        core.queue.put_back(turn);
    }
}

fn retry_after_conflict(authority: &mut Authority) {
    let core = &mut authority.core;
    core.report(|| Report {
        kind: ReportKind::Conflict,
        ok: Some(false),
        revision: Some(core.commits.durable.revision),
        code: Some(CONFLICT),
        ..Report::default()
    });
    let retries = core.settings.conflict_retries;
    let (again, spent): (Vec<_>, Vec<_>) =
        undo_all(core).into_iter().partition(|turn| turn.conflicts < retries);
    for mut turn in again.into_iter().rev() {
        turn.conflicts += 1;
        // An insert may have been refused because of another turn's row, which may not be inserted
        // this time.
        turn.insert_errors.clear();
        core.queue.put_back(turn);
    }
    // The commit that won may be one of ours that failed and was stored late, with effects that
    // nobody else will start.
    core.recheck_later();
    let why = Diagnostic::error(CONFLICT, "Other instances kept committing first. Try again.");
    for turn in spent {
        turn.abort(authority, &why);
    }
}

fn fail(authority: &mut Authority, error: &AdapterError) {
    let why = note_store_error(&mut authority.core, error);
    for turn in undo_all(&mut authority.core) {
        turn.abort(authority, &why);
    }
    // The commit may have been stored after all, with effects that nobody else will start.
    if authority.core.commits.errors_in_a_row == 1 {
        recheck(authority);
    } else {
        authority.core.recheck_later();
    }
}
