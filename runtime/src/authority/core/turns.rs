//! The scheduler: what an authority does in one step.

use super::{commits, queue};
use crate::authority::{Authority, codes};

/// Runs the jobs in the inbox, decides one piece of work, and sends a commit if one is due. Says
/// whether there was anything to do.
pub(in crate::authority) fn take_turn(authority: &mut Authority) -> bool {
    let has_run_jobs = run_jobs(authority);
    let has_decided = decide_next(authority);
    // An instance that lost a conflict can count on winning only its next commit, so that commit
    // waits until it holds all the work that was undone.
    let is_filling_commit = has_decided && authority.core.queue.has_undone();
    let has_sent = !is_filling_commit && commits::send(authority);
    has_run_jobs || has_decided || has_sent
}

fn run_jobs(authority: &mut Authority) -> bool {
    let limit = authority.core.queue.order.jobs_per_turn();
    let mut count = 0;
    while count < limit
        && let Some(job) = authority.core.inbox.next()
    {
        job(authority);
        count += 1;
    }
    count > 0
}

fn decide_next(authority: &mut Authority) -> bool {
    let core = &mut authority.core;
    if core.queue.len() == 0 {
        return false;
    }
    if core.admission.is_stopped() {
        queue::abort_all(authority, &codes::stopped());
        return true;
    }
    if !core.commits.has_room() {
        return false;
    }
    if core.commits.is_stale() {
        return commits::catch_up(core);
    }
    if commits::refuse_if_barred(authority) {
        return true;
    }
    let core = &mut authority.core;
    let may_begin =
        core.admission.is_serving() && core.queue.order.may_begin_turn(core.commits.len());
    let Some(mut turn) = core.queue.pop(may_begin) else { return false };
    turn.span = tracing::debug_span!(
        parent: turn.request_span.id().or_else(|| tracing::Span::current().id()),
        "turn",
        kind = turn.work.kind(),
        subject = turn.work.subject(&core.program).map(|id| id.as_str()),
        revision = core.commits.revision(),
        conflicts = turn.conflicts,
    );
    core.commits.begin_turn(&mut turn);
    turn.span.in_scope(|| turn.work.decide(authority));
    authority.core.commits.end_turn(turn);
    true
}
