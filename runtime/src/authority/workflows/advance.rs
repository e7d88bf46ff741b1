//! The turn of one instance: its timer, or one attempt of its action.
//!
//! What the action writes commits together with the transitions that record it. So it commits
//! exactly once, whatever crashes and whoever else tries.

use std::sync::Arc;

use axiom_engine::Caller;
use axiom_engine::workflow::{Definition, Status};
use axiom_schema::graph::StepDef;
use axiom_schema::{Diagnostic, Id};
use smol_str::SmolStr;

use super::start;
use crate::adapter::StoredInstance;
use crate::authority::Authority;
use crate::authority::actions::{self, Invoker, OpenQuestion, Progress, Suspended};
use crate::authority::codes::BUSY;
use crate::authority::core::{Core, RECHECK_MS, Work};
use crate::authority::instances::{self, Lane};
use crate::{Program, Value};

pub(super) struct Advance {
    id: SmolStr,
    lane: Lane,
    /// An attempt that has waited for an adapter, and the instance's revision when it began to.
    suspended: Option<(u32, Suspended)>,
    decision: Option<Decision>,
}

enum Decision {
    /// It has moved, or there was nothing to do. The status is `None` if it is gone.
    Ends(Option<Status>),
    Waits(u32, Box<OpenQuestion>),
    /// It cannot move yet.
    Rests,
}

impl Advance {
    pub(super) fn new(id: SmolStr, lane: Lane) -> Self {
        Self { id, lane, suspended: None, decision: None }
    }

    fn advance(&self, authority: &mut Authority) -> Decision {
        let Authority { core, instances, .. } = authority;
        let Some(before) = instances::find(core, &self.id).cloned() else {
            return Decision::Ends(None);
        };
        let (now, unmoved) = (instances::now(core), Decision::Ends(Some(before.instance.status)));
        instances.index(core);
        let Some(definition) = instances.definition_of(&before).cloned() else { return unmoved };
        let is_superseded = match &self.suspended {
            Some((revision, _)) => *revision != before.instance.revision(),
            None => before.lease.as_ref().is_some_and(|lease| core.instance.must_respect(lease)),
        };
        if is_superseded {
            return unmoved;
        }
        if let Some(StepDef::WaitEvent { event: Some(id), .. }) =
            definition.step_of(&before.instance)
            && before.instance.until.is_some_and(|it| it <= now && instances.is_on_its_way(*id, it))
        {
            return Decision::Rests;
        }

        let mut stored = StoredInstance::clone(&before);
        definition.advance(&mut stored.instance, now);
        let fits_lane = |id: &Id| matches!(self.lane, Lane::Outside) || !core.program.may_ask(*id);
        let due = definition.due_action(&stored.instance, now).filter(fits_lane);
        let progress = match due.filter(|_| definition.suits(&core.program, &stored.instance)) {
            Some(action_id) => self.attempt(authority, &definition, &mut stored, action_id, now),
            None => None,
        };
        let core = &mut authority.core;
        match progress {
            Some(Progress::Waits(question)) => {
                let revision = stored.instance.revision();
                if revision != before.instance.revision() || core.commits.is_shared() {
                    instances::stage(core, &self.id, stored, core.settings.call_timeout_ms);
                }
                return Decision::Waits(revision, question);
            }
            // The authority had no room for what the action asked for, which is not its failure.
            Some(Progress::Ended(ending))
                if ending.diagnostics.iter().any(|it| it.code == BUSY) =>
            {
                return Decision::Rests;
            }
            Some(Progress::Ended(ending)) => {
                let end = if ending.ok { Ok(()) } else { Err(&ending.diagnostics[..]) };
                definition.end_attempt(&mut stored.instance, end, now);
            }
            None if stored.instance.revision() == before.instance.revision() => return unmoved,
            None => {}
        }
        let status = stored.instance.status;
        instances::stage(core, &self.id, stored, 0.0);
        Decision::Ends(Some(status))
    }

    /// `None` if the arguments cannot be had, which has failed the instance.
    fn attempt(
        &self,
        authority: &mut Authority,
        definition: &Arc<Definition>,
        stored: &mut StoredInstance,
        action_id: Id,
        now: i64,
    ) -> Option<Progress> {
        if let Some((_, suspended)) = &self.suspended {
            return Some(actions::resume(authority, suspended.clone()));
        }
        let arguments = Value::Record(definition.begin_attempt(&mut stored.instance, now)?);
        let invoker = Invoker { caller: caller_of(&authority.core, stored), ..Invoker::default() };
        Some(actions::begin(authority, action_id.as_str(), &arguments, invoker))
    }

    /// Makes the instance due again after a while. It keeps its place in its lane, so that a store
    /// which fails is not asked for every instance in turn.
    fn rest(self, authority: &mut Authority) {
        let Self { id, lane, .. } = self;
        let Authority { core, workflows, .. } = authority;
        if let Some(reply) = workflows.starters.remove(&id) {
            start::answer_as_running(id.clone(), reply);
        }
        if !workflows.is_running {
            return;
        }
        let own_id = id.clone();
        let timer = core.after(RECHECK_MS, move |authority| {
            authority.workflows.resting.remove(&own_id);
            give_back(authority, &own_id, lane);
        });
        workflows.resting.insert(id, timer);
    }
}

fn caller_of(core: &Core, stored: &StoredInstance) -> Caller {
    let starter = core.client(stored.instance.principal.clone());
    Caller { is_system: true, acts_for_client: !stored.is_of_system, ..starter }
}

fn give_back(authority: &mut Authority, id: &SmolStr, lane: Lane) {
    authority.workflows.busy[lane as usize] -= 1;
    authority.instances.give_back(&mut authority.core, id);
}

impl Work for Advance {
    fn kind(&self) -> &'static str {
        "workflow"
    }

    fn subject(&self, _: &Program) -> Option<Id> {
        None
    }

    fn waits_in_line(&self) -> bool {
        true
    }

    fn decide(&mut self, authority: &mut Authority) {
        self.decision = Some(self.advance(authority));
    }

    fn conclude(mut self: Box<Self>, authority: &mut Authority) {
        match self.decision.take().expect("work is decided before it is concluded") {
            Decision::Ends(status) => {
                start::note_turn(authority, &self.id, status);
                give_back(authority, &self.id, self.lane);
            }
            Decision::Waits(revision, question) => {
                question.put(authority, move |authority, suspended| {
                    self.suspended = Some((revision, suspended));
                    authority.core.queue.resume(self);
                });
            }
            Decision::Rests => self.rest(authority),
        }
    }

    /// A commit that failed is no attempt, so the turn is made again.
    fn abort(self: Box<Self>, authority: &mut Authority, _: Diagnostic) {
        self.rest(authority);
    }
}
