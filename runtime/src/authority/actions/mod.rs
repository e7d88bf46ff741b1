//! Invoking an action. The engine's [`step`] decides what happens. This module finds the answers to
//! its questions, and stages what it applied.

mod inserts;
mod intents;
mod questions;

use axiom_engine::{Applied, Call, Caller, Detail, Question, Step, Waiting, step};
use axiom_schema::{Diagnostic, Id};
use smallvec::SmallVec;

use super::Authority;
use super::blobs::Claims;
use super::core::{Core, FollowUp};
use super::lists::Lists;
use super::mutations::MutationRecord;
use crate::adapter::{Budget, Report, ReportKind};
use crate::telemetry::Span;
use crate::{StateWrite, Value};

/// Who starts an action, and what the authority must know of them beyond what the engine does.
#[derive(Clone, Default)]
pub(super) struct Invoker {
    pub caller: Caller,
    pub trigger_id: Option<Id>,
    /// How many effect outcomes led here.
    pub depth: u32,
    pub request_id: Option<String>,
    pub is_dry_run: bool,
    /// The step of a trace that led here. Once the invocation has begun, its own step.
    pub trace: Option<Span>,
}

/// An invocation that has waited for an adapter, with all that it has learned so far.
#[derive(Clone)]
pub(super) struct Suspended {
    waiting: Box<Waiting>,
    invocation: Invocation,
}

#[derive(Clone)]
struct Invocation {
    invoker: Invoker,
    started_ms: f64,
    /// The blobs that the arguments refer to. They are pinned at the first question.
    claims: Option<Claims>,
    /// Shared by all its queries, and made for the first.
    budget: Option<Budget>,
}

/// How far one turn has brought an invocation.
pub(super) enum Progress {
    /// It cannot go on without an adapter's answer.
    Waits(Box<OpenQuestion>),
    Ended(Ending),
}

/// A question that is to be [put](OpenQuestion::put) once the turn that asked it is durable.
pub(super) struct OpenQuestion {
    question: Question,
    suspended: Suspended,
}

#[derive(Default)]
pub(super) struct Ending {
    pub ok: bool,
    pub diagnostics: Vec<Diagnostic>,
    pub changes: Vec<(Id, Value)>,
    pub failed: Vec<Id>,
    /// The action's `result`.
    pub value: Option<Value>,
    pub lists: Option<Lists>,
    /// The weight of the values in `changes`, `value` and `lists`.
    pub weight: u64,
    /// The action itself gave this answer, so a repeat of the request should get it too.
    pub is_final: bool,
}

impl Ending {
    pub(super) fn of_errors(diagnostics: Vec<Diagnostic>) -> Self {
        Self { diagnostics, ..Self::default() }
    }
}

pub(super) fn begin(
    authority: &mut Authority,
    action_id: &str,
    arguments: &Value,
    mut invoker: Invoker,
) -> Progress {
    let core = &mut authority.core;
    invoker.trace = core.adapters.telemetry.span(invoker.trace);
    let started_ms = if core.is_reporting() { core.clock().elapsed_ms() } else { 0.0 };
    core.draws.skip_transaction_ids(1);
    let call = Call::new(action_id, arguments, &invoker.caller, &mut core.draws);
    let outcome = step(&mut core.state, call);
    let invocation = Invocation { invoker, started_ms, claims: None, budget: None };
    invocation.act_on(authority, action_id, outcome)
}

pub(super) fn resume(authority: &mut Authority, suspended: Suspended) -> Progress {
    let Suspended { waiting, invocation } = suspended;
    let (core, action_id) = (&mut authority.core, waiting.action_id());
    let outcome = step(&mut core.state, Call::resume(waiting, &mut core.draws));
    invocation.act_on(authority, action_id.as_str(), outcome)
}

impl Invocation {
    fn act_on(self, authority: &mut Authority, action_id: &str, outcome: Step) -> Progress {
        let ending = match outcome {
            Step::Asks(waiting, question) => return self.wait(authority, waiting, question),
            Step::Refused(diagnostics) => {
                authority.core.stage_report(|core| Report {
                    diagnostics: diagnostics.clone(),
                    ..self.report(core, ReportKind::Reject, action_id, false)
                });
                return Progress::Ended(Ending::of_errors(diagnostics));
            }
            Step::Aborted(why) => Ending::of_errors(vec![why]),
            Step::Failed(diagnostics) => {
                Ending { is_final: true, ..Ending::of_errors(diagnostics) }
            }
            Step::Applied(applied) => self.keep(authority, action_id, applied),
        };
        if !ending.ok {
            self.stage_report(&mut authority.core, action_id, &ending, &[]);
        }
        Progress::Ended(ending)
    }

    fn wait(
        mut self,
        authority: &mut Authority,
        mut waiting: Box<Waiting>,
        question: Question,
    ) -> Progress {
        let Authority { core, blobs, .. } = authority;
        let claims =
            self.claims.get_or_insert_with(|| blobs.claim(core, waiting.blob_references()));
        // The stores are asked in an earlier turn, but access is judged in the turn in which the
        // action runs, since it depends on state. It is judged before the action, or storing a
        // reference would satisfy a rule that grants access to whatever the state refers to.
        if matches!(question, Question::BlobAccess) && claims.are_looked_up() {
            waiting.answer_blob_access(claims.hold(core, &self.invoker.caller));
            return resume(authority, Suspended { waiting, invocation: self });
        }
        let suspended = Suspended { waiting, invocation: self };
        Progress::Waits(Box::new(OpenQuestion { question, suspended }))
    }

    /// Stages what the action did, unless this is a dry run or there is no room for its work.
    fn keep(&self, authority: &mut Authority, action_id: &str, applied: Applied) -> Ending {
        let (core, invoker) = (&mut authority.core, &self.invoker);
        let id = core.program.action_id(action_id).expect("the action has run");
        let has_work_to_commit = applied.has_work_to_commit();
        let Applied {
            transaction_id,
            writes,
            intents,
            starts,
            changes,
            failed,
            stale,
            invoked,
            value,
            undo,
        } = applied;
        let has_room = intents::check(core, &intents, invoker)
            .and_then(|()| authority.instances.check_room(core, &starts));
        if let Err(mut why) = has_room {
            core.state.undo(undo);
            why.action_id = Some(id);
            return Ending::of_errors(vec![why]);
        }

        let mut ending =
            Ending { ok: true, is_final: true, changes, failed, value, ..Ending::default() };
        ending.weight = ending
            .changes
            .iter()
            .map(|(_, value)| value)
            .chain(&ending.value)
            .map(Value::weight)
            .sum();
        if invoker.caller.detail == Detail::Rows {
            ending.add_rows(core, &writes, stale);
        }
        if invoker.is_dry_run {
            core.state.undo(undo);
            return ending;
        }
        authority.reads.stage_invalidation(core, invoked.into_iter().chain([id]));
        if !has_work_to_commit {
            self.stage_report(core, action_id, &ending, &[]);
            return ending;
        }

        let state_ids: SmallVec<_> = writes.iter().map(|write| write.state_id).collect();
        let revision = core.commits.stage_action(writes, undo);
        self.stage_report(core, action_id, &ending, &state_ids);
        for intent in intents {
            intents::stage(core, intent, &transaction_id, invoker);
        }
        for start in starts {
            authority.instances.stage_start(core, start, &invoker.caller, None);
        }
        core.commits.stage_follow_up(FollowUp::Mutation(MutationRecord {
            transaction_id,
            action_id: id,
            trigger_id: invoker.trigger_id,
            principal: core.program.identity(&invoker.caller.principal).cloned(),
            revision,
            state_ids,
        }));
        ending
    }

    /// Reports an invocation whose caller was admitted.
    fn stage_report(&self, core: &mut Core, action_id: &str, ending: &Ending, committed: &[Id]) {
        core.stage_report(|core| Report {
            request_id: self.invoker.request_id.clone(),
            duration_ms: Some(core.clock().elapsed_ms() - self.started_ms),
            revision: Some(core.commits.revision()),
            committed: committed.to_vec(),
            diagnostics: ending.diagnostics.clone(),
            ..self.report(core, ReportKind::Invoke, action_id, ending.ok)
        });
    }

    fn report(&self, core: &Core, kind: ReportKind, action_id: &str, ok: bool) -> Report {
        Report {
            kind,
            trace: self.invoker.trace,
            action_id: core.program.action_id(action_id),
            ok: Some(ok),
            principal: core.program.identity(&self.invoker.caller.principal).cloned(),
            ..Report::default()
        }
    }
}

impl Ending {
    /// Adds the written rows of the observable collections, for a caller who follows those.
    fn add_rows(&mut self, core: &Core, writes: &[StateWrite], stale: Vec<Id>) {
        let is_shown = |write: &&StateWrite| {
            (write.replace || !write.rows.is_empty()) && core.state.shows_rows(write.state_id)
        };
        self.lists = Some(Lists::new(writes.iter().filter(is_shown).cloned(), stale));
        for (_, value) in writes.iter().flat_map(|write| &write.rows) {
            self.weight += value.as_ref().map_or(0, Value::weight);
        }
    }
}
