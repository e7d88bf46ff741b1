//! Runs the instances of workflows, and answers what callers ask about them.
//!
//! After each step the authority looks at the index of instances. It gives a turn to each that has
//! something to do, and arms one timer for the next. A turn reads its instance from the ledger, so
//! it does not matter who else has moved it: a cancellation, an event or another authority.

mod access;
mod advance;
mod calls;
mod retention;
mod start;
mod view;

use std::collections::HashMap;
use std::mem::take;

use axiom_schema::{Diagnostic, Id};
use smol_str::SmolStr;

pub use self::access::Asker;
use self::advance::Advance;
pub(super) use self::calls::answer_request;
pub use self::view::{CancelledWorkflow, StartedWorkflow, WorkflowHistoryEntry, WorkflowView};
use super::Authority;
use super::instances::{self, Lane};
use crate::Value;
use crate::adapter::{Report, ReportKind, Timer};

/// How many instances of each lane are advanced at once. A request waits behind at most as many.
const LANES: [(Lane, usize); 2] = [(Lane::Inside, 256), (Lane::Outside, 256)];

#[derive(Default)]
pub(super) struct Workflows {
    is_running: bool,
    /// How many instances of each lane are being advanced.
    busy: [usize; 2],
    /// The time of the next look, and its timer.
    alarm: Option<(i64, Timer)>,
    must_look: bool,
    /// The instances that could not be advanced, each with the wait before its next turn.
    resting: HashMap<SmolStr, Timer>,
    retention: retention::Retention,
    /// Who waits for each new instance to stop running.
    starters: HashMap<SmolStr, start::Reply>,
}

/// Resumes the instances, and reports those that this graph cannot carry on.
pub(super) fn start(authority: &mut Authority) {
    let Authority { core, instances, workflows, .. } = authority;
    (workflows.is_running, workflows.must_look) = (true, true);
    for (id, count) in instances.index(core).stranded().collect::<Vec<_>>() {
        let message = format!(
            "{count} unfinished instance(s) of `{id}` need a workflow, an action, a parameter, an \
             event, a field or a named expression that the graph lacks. They wait until it is back \
             or they are cancelled."
        );
        core.report(|| Report {
            kind: ReportKind::WorkflowIncompatible,
            workflow_id: Some(id),
            diagnostics: vec![Diagnostic::error("INCOMPATIBLE_AUTHORITY", message)],
            ..Report::default()
        });
    }
    retention::unpin_unused(authority);
}

impl Workflows {
    pub(super) fn stop(&mut self) {
        (self.is_running, self.alarm) = (false, None);
        self.resting.clear();
        self.release_starters();
    }

    /// Answers those who wait for an instance with what is known to be durable: that it has begun.
    pub(super) fn release_starters(&mut self) {
        for (id, reply) in take(&mut self.starters) {
            start::answer_as_running(id, reply);
        }
    }
}

/// Answers those who wait for an instance that another authority has moved on, or has cancelled.
pub(super) fn recheck(authority: &mut Authority) {
    let Authority { core, instances, workflows, .. } = authority;
    let is_left = |id: &SmolStr, _: &mut _| !start::is_attended(core, instances, id);
    for (id, reply) in workflows.starters.extract_if(is_left) {
        start::answer_as_running(id, reply);
    }
}

impl Authority {
    /// Offers an event to the instances that wait for it, with no check and no trigger.
    pub(crate) fn offer_event(&mut self, event_id: &str, payload: Value) {
        let Some(event_id) = Id::existing(event_id) else { return };
        let offer = move |Authority { core, instances, .. }: &mut Self| {
            if let Some(arrival) = instances.accept(core, event_id, None) {
                instances.offer(core, &arrival, &payload);
            }
        };
        self.core.queue.request("event", offer, |_, _| {});
    }
}

/// Queues the work that is due. Says whether there was any.
pub(super) fn look(authority: &mut Authority) -> bool {
    let Authority { core, instances, workflows, .. } = authority;
    if !workflows.is_running || !(instances.take_change(core) | take(&mut workflows.must_look)) {
        return false;
    }
    let (now, mut next, mut has_queued) = (instances::now(core), None, false);
    let index = instances.index(core);
    for (lane, limit) in LANES {
        let busy = &mut workflows.busy[lane as usize];
        while *busy < limit
            && let Some(id) = index.take_due(lane, now)
        {
            (*busy, has_queued) = (*busy + 1, true);
            core.queue.push(Box::new(Advance::new(id, lane)));
        }
        // A full lane is looked at again when one of its turns ends.
        next = earlier(next, index.next_due(lane).filter(|_| *busy < limit));
    }
    match workflows.retention.next_due(core, index) {
        Some(due) if due <= now => {
            workflows.retention.queue_removal(core);
            has_queued = true;
        }
        due => next = earlier(next, due),
    }
    // An alarm that is too early costs one look, which is less than arming one for each change.
    if let Some(next) = next.filter(|next| workflows.alarm.as_ref().is_none_or(|it| *next < it.0)) {
        let timer = core.at(next, |authority| {
            (authority.workflows.alarm, authority.workflows.must_look) = (None, true);
        });
        workflows.alarm = Some((next, timer));
    }
    has_queued
}

fn earlier(one: Option<i64>, other: Option<i64>) -> Option<i64> {
    one.into_iter().chain(other).min()
}
