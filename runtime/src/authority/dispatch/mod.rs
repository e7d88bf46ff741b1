//! Firing triggers: those of an event, or one by itself.
//!
//! A message that can come more than once has a *mark*, an entry that records how far its dispatch
//! has got. The mark is committed with what the triggers did, so neither a retry nor a redelivery
//! fires a trigger twice. The workflows that wait for an event get it after its triggers.

mod events;
mod letters;
mod origin;

use std::sync::Arc;

use axiom_engine::{Caller, FitError, Sender};
use axiom_schema::{Diagnostic, Id};
use smallvec::SmallVec;

pub(super) use self::events::{Event, Events};
pub(super) use self::origin::{DispatchEnd, Origin};
use super::Authority;
use super::actions::{self, Ending, Invoker, OpenQuestion, Suspended};
use super::codes::PAYLOAD_INVALID;
use super::core::{Core, Work};
use super::instances::{Arrival, OFFERED};
use crate::adapter::{
    EntryKey, Fact, Firing, Outbound, Progress, Report, ReportKind, Table, Undelivered,
};
use crate::telemetry::Span;
use crate::transport::outbound::INDETERMINATE;
use crate::{Program, Value};

const DEPTH_EXCEEDED: &str = "EVENT_DISPATCH_DEPTH_EXCEEDED";
/// How many actions deep a chain of effect outcomes may go.
const MAX_DEPTH: u32 = 8;

enum Subject {
    Event(Arc<Event>),
    /// A position in the IR's triggers.
    Trigger(usize),
}

/// How far a dispatch has got.
#[derive(Clone, Default)]
struct Cursor {
    /// The payload as the triggers see it. It is set once the dispatch has begun.
    accepted: Option<Value>,
    failed_attempts: u32,
    /// A position among the subject's triggers.
    next: usize,
    /// The triggers that are not to fire again.
    passed: SmallVec<[Id; 2]>,
    firings: Vec<Firing>,
}

enum Decision {
    Waits(Box<OpenQuestion>),
    Ends(DispatchEnd),
}

pub(super) struct Dispatch<O> {
    subject: Subject,
    origin: O,
    payload: Value,
    /// Why the message is not JSON that can be read. The payload is then its text.
    pub unreadable: Option<Box<str>>,
    /// How many effect outcomes led here.
    pub depth: u32,
    pub trace: Option<Span>,
    /// How often the triggers that fail are fired.
    pub max_attempts: u32,
    /// The key of its mark, and how many marks of that scope are kept.
    pub mark: Option<(EntryKey, usize)>,
    /// Set from its first turn on, if a workflow may wait for the event.
    arrival: Option<Arc<Arrival>>,
    /// Where it stood when its last turn became durable.
    cursor: Cursor,
    /// The next trigger's invocation, if that has waited for an adapter.
    suspended: Option<Box<Suspended>>,
    decision: Option<(Cursor, Decision)>,
}

impl<O: Origin> Dispatch<O> {
    pub(super) fn of_event(event: Arc<Event>, payload: Value, origin: O) -> Self {
        Self::new(Subject::Event(event), payload, origin)
    }

    pub(super) fn of_trigger(trigger: usize, origin: O) -> Self {
        Self::new(Subject::Trigger(trigger), Value::Null, origin)
    }

    fn new(subject: Subject, payload: Value, origin: O) -> Self {
        Self {
            subject,
            origin,
            payload,
            unreadable: None,
            depth: 0,
            trace: None,
            max_attempts: 1,
            mark: None,
            arrival: None,
            cursor: Cursor::default(),
            suspended: None,
            decision: None,
        }
    }

    fn triggers(&self) -> &[usize] {
        match &self.subject {
            Subject::Event(event) => &event.triggers,
            Subject::Trigger(trigger) => std::slice::from_ref(trigger),
        }
    }

    fn advance(&self, authority: &mut Authority, cursor: &mut Cursor) -> Decision {
        let core = &mut authority.core;
        if let Some(ending) = self.origin.preempt(core) {
            return Decision::Ends(ending);
        }
        // The ledger is asked on every turn, because a repeat of this message or another instance
        // may have gone further.
        let letter = self.dead_letter(core);
        match self.recorded_progress(core) {
            Some(Progress::Complete) => {
                if let Some((key, _)) = letter {
                    core.stage_fact(key, None);
                }
                let has_fired = cursor.firings.iter().any(|firing| firing.ok);
                return Decision::Ends(if has_fired {
                    DispatchEnd::Applied
                } else {
                    DispatchEnd::Duplicate
                });
            }
            Some(Progress::Partial(passed)) => cursor.passed = passed.into(),
            None => {}
        }
        // A dead letter records the passed triggers too, since it outlasts the mark of its message
        // and some messages have no mark.
        if let Some((_, letter)) = &letter
            && let Undelivered::Message(message) = &letter.subject
        {
            for id in &message.passed {
                if !cursor.passed.contains(id) {
                    cursor.passed.push(*id);
                }
            }
        }
        let passed_before = cursor.passed.len();
        let decision = match cursor.accepted.take().map_or_else(|| self.begin(core), Ok) {
            Ok(payload) => {
                let decision = self.fire_all(authority, cursor, &payload);
                cursor.accepted = Some(payload);
                decision
            }
            Err(ending) => Decision::Ends(ending),
        };
        self.offer(authority, cursor, &decision);
        let newly_passed = (cursor.passed.len() > passed_before).then_some(&cursor.passed[..]);
        self.stage_progress(&mut authority.core, &decision, newly_passed);
        if let Subject::Event(event) = &self.subject {
            self.stage_letter(&mut authority.core, event.id, &decision, cursor, letter);
        }
        decision
    }

    /// Offers the event to the workflows that wait for it, once, and whatever its triggers did.
    fn offer(&self, authority: &mut Authority, cursor: &mut Cursor, decision: &Decision) {
        let (Some(arrival), Subject::Event(event)) = (&self.arrival, &self.subject) else { return };
        let Authority { core, instances, .. } = authority;
        if let Decision::Waits(_) = decision {
            return instances.hold_timeouts_for(arrival);
        }
        let offered = Id::new(OFFERED);
        // A chain of outcomes that is too deep fires no trigger, but its payload may fit.
        let accepted = || self.accept_payload(&core.program, event).ok();
        if !cursor.passed.contains(&offered)
            && let Some(payload) = cursor.accepted.clone().or_else(accepted)
        {
            cursor.passed.push(offered);
            instances.offer(core, arrival, &payload);
        }
    }

    fn recorded_progress(&self, core: &Core) -> Option<Progress> {
        let (key, _) = self.mark.as_ref()?;
        match core.ledger.get(key) {
            Some(Fact::Dispatch(progress)) => Some(progress.clone()),
            // The mark of an outcome is the entry of its effect, which goes when the event has run.
            Some(Fact::Effect(outbound)) => Some(Progress::Partial(outbound.fired.clone())),
            None if key.table == Table::Effects => Some(Progress::Complete),
            _ => None,
        }
    }

    /// `passed` has all the triggers that have passed, if this turn added any.
    fn stage_progress(&self, core: &mut Core, decision: &Decision, passed: Option<&[Id]>) {
        let Some((key, window)) = &self.mark else { return };
        match (core.ledger.effect(key), decision, passed) {
            (Some(_), Decision::Ends(_), _) => core.stage_fact(key.clone(), None),
            (Some(outbound), _, Some(passed)) => {
                let outbound = Outbound { fired: passed.to_vec(), ..Outbound::clone(outbound) };
                core.stage_fact(key.clone(), Some(Fact::Effect(Arc::new(outbound))));
            }
            (None, Decision::Ends(DispatchEnd::Applied), _) => {
                core.stage_within(*window, key, Fact::Dispatch(Progress::Complete));
            }
            (None, _, Some(passed)) => {
                core.stage_within(*window, key, Fact::Dispatch(Progress::Partial(passed.to_vec())));
            }
            (_, _, None) => {}
        }
    }

    /// The payload as the triggers see it, or why none of them may fire.
    fn begin(&self, core: &mut Core) -> Result<Value, DispatchEnd> {
        let Subject::Event(event) = &self.subject else { return Ok(Value::Null) };
        let report = |kind| Report { kind, event_id: Some(event.id), ..Report::default() };
        core.stage_report(|_| report(ReportKind::EventReceived));
        let payload = self.accept_payload(&core.program, event).map_err(DispatchEnd::Invalid)?;
        if self.depth >= MAX_DEPTH && !event.triggers.is_empty() {
            for &trigger in &event.triggers {
                report_failed_firing(core, trigger, DEPTH_EXCEEDED, &[]);
            }
            return Err(DispatchEnd::Failed);
        }
        core.stage_report(|_| report(ReportKind::EventDispatched));
        Ok(payload)
    }

    fn accept_payload(&self, program: &Program, event: &Event) -> Result<Value, Diagnostic> {
        let id = event.id;
        if let Some(why) = &self.unreadable {
            let message = format!("The message cannot be read: {why}.");
            return Err(Diagnostic::error("MESSAGE_UNREADABLE", message));
        }
        let Some(declared) = &event.payload_type else {
            return Err(Diagnostic::error(PAYLOAD_INVALID, format!("There is no event `{id}`.")));
        };
        program.accept(&self.payload, declared, Sender::Outside).map_err(|errors| {
            let FitError { pointer, message, .. } = &errors[0];
            let message = format!("This is not a `{id}` event: `payload{pointer}` {message}.");
            Diagnostic::error(PAYLOAD_INVALID, message).with("pointer", pointer)
        })
    }

    /// Goes through the triggers once for each attempt, until all have passed.
    fn fire_all(
        &self,
        authority: &mut Authority,
        cursor: &mut Cursor,
        payload: &Value,
    ) -> Decision {
        let mut suspended = self.suspended.clone();
        loop {
            while let Some(&trigger) = self.triggers().get(cursor.next) {
                let waits = self.fire_next(authority, cursor, trigger, payload, suspended.take());
                if let Some(question) = waits {
                    return Decision::Waits(question);
                }
                cursor.next += 1;
            }
            if cursor.firings.iter().all(|firing| cursor.passed.contains(&firing.trigger_id)) {
                let is_in_doubt = cursor.firings.iter().any(|it| is_indeterminate(&it.diagnostics));
                return Decision::Ends(if is_in_doubt {
                    DispatchEnd::Failed
                } else {
                    DispatchEnd::Applied
                });
            }
            (cursor.next, cursor.failed_attempts) = (0, cursor.failed_attempts + 1);
            if cursor.failed_attempts >= self.max_attempts {
                return Decision::Ends(DispatchEnd::Failed);
            }
        }
    }

    /// Fires the trigger at this position of the IR unless it has passed, and notes the result in
    /// the cursor. Returns the question if its action must wait.
    fn fire_next(
        &self,
        authority: &mut Authority,
        cursor: &mut Cursor,
        position: usize,
        payload: &Value,
        suspended: Option<Box<Suspended>>,
    ) -> Option<Box<OpenQuestion>> {
        let trigger = &authority.core.program.ir().triggers[position];
        let (trigger_id, action_id) = (trigger.id, trigger.action_id);
        if cursor.passed.contains(&trigger_id) {
            return None;
        }
        if cursor.failed_attempts > 0 {
            cursor.firings.retain(|firing| firing.trigger_id != trigger_id);
        }
        let progress = match suspended {
            Some(suspended) => Some(actions::resume(authority, *suspended)),
            None => self.invoke(authority, position, payload),
        };
        match progress {
            Some(actions::Progress::Waits(question)) => return Some(question),
            Some(actions::Progress::Ended(Ending { ok, diagnostics, .. })) => {
                if ok || is_indeterminate(&diagnostics) {
                    cursor.passed.push(trigger_id);
                }
                if !ok {
                    let code = "TRIGGER_INVOCATION_FAILED";
                    report_failed_firing(&mut authority.core, position, code, &diagnostics);
                }
                cursor.firings.reserve_exact(self.triggers().len() - cursor.next);
                cursor.firings.push(Firing { trigger_id, action_id, ok, diagnostics });
            }
            None => cursor.passed.push(trigger_id),
        }
        None
    }

    /// Invokes the action of a trigger. `None` if the trigger is not enabled.
    fn invoke(
        &self,
        authority: &mut Authority,
        position: usize,
        payload: &Value,
    ) -> Option<actions::Progress> {
        let core = &mut authority.core;
        let arguments =
            core.state.trigger_arguments(position, payload, &mut core.draws).transpose()?;
        core.stage_report(|core| trigger_report(core, position, ReportKind::TriggerFired, None));
        let trigger = &core.program.ir().triggers[position];
        let (trigger_id, action_id) = (trigger.id, trigger.action_id);
        Some(match arguments {
            Ok(arguments) => {
                let invoker = Invoker {
                    caller: Caller { is_system: true, ..authority.core.client(Value::Null) },
                    trigger_id: Some(trigger_id),
                    depth: self.depth,
                    trace: self.trace,
                    ..Invoker::default()
                };
                actions::begin(authority, action_id.as_str(), &Value::Record(arguments), invoker)
            }
            Err(mut why) => {
                why.node_id.get_or_insert(trigger_id);
                actions::Progress::Ended(Ending::of_errors(vec![why]))
            }
        })
    }

    fn end(self, authority: &mut Authority, ending: DispatchEnd) {
        if let (DispatchEnd::Applied, Subject::Event(event), Some(payload)) =
            (&ending, &self.subject, &self.cursor.accepted)
        {
            authority.streams.publish(event.id, payload);
        }
        self.origin.end(authority, ending, self.cursor.firings);
    }
}

impl<O: Origin> Work for Dispatch<O> {
    fn kind(&self) -> &'static str {
        O::KIND
    }

    fn subject(&self, program: &Program) -> Option<Id> {
        match &self.subject {
            Subject::Event(event) => event.payload_type.is_some().then_some(event.id),
            Subject::Trigger(trigger) => Some(program.ir().triggers[*trigger].id),
        }
    }

    fn waits_in_line(&self) -> bool {
        O::WAITS_IN_LINE
    }

    fn decide(&mut self, authority: &mut Authority) {
        if let (None, Subject::Event(event)) = (&self.suspended, &self.subject) {
            let undone = self.arrival.as_deref();
            self.arrival = authority.instances.accept(&mut authority.core, event.id, undone);
        }
        let mut cursor = self.cursor.clone();
        let decision = self.advance(authority, &mut cursor);
        let ending = if let Decision::Ends(ending) = &decision { Some(ending) } else { None };
        self.origin.decided(authority, ending);
        self.decision = Some((cursor, decision));
    }

    fn conclude(mut self: Box<Self>, authority: &mut Authority) {
        let (cursor, decision) =
            self.decision.take().expect("work is decided before it is concluded");
        self.cursor = cursor;
        match decision {
            Decision::Ends(ending) => self.end(authority, ending),
            Decision::Waits(question) => question.put(authority, |authority, suspended| {
                self.suspended = Some(Box::new(suspended));
                authority.core.queue.resume(self);
            }),
        }
    }

    fn abort(self: Box<Self>, authority: &mut Authority, why: Diagnostic) {
        self.end(authority, DispatchEnd::Aborted(why));
    }
}

/// The part of a payload that a rejection is about.
pub(super) fn pointer_of(rejection: &Diagnostic) -> Option<String> {
    Some(rejection.details.as_ref()?.get("pointer")?.as_str()?.to_owned())
}

/// Whether an action failed on an unsafe query that may have been carried out. Its trigger has
/// failed, and yet must not fire again.
fn is_indeterminate(diagnostics: &[Diagnostic]) -> bool {
    let mut codes = diagnostics.iter().filter_map(|it| it.details.as_ref()?.get("code"));
    codes.any(|code| code == INDETERMINATE)
}

fn report_failed_firing(
    core: &mut Core,
    position: usize,
    code: &'static str,
    diagnostics: &[Diagnostic],
) {
    core.stage_report(|core| Report {
        diagnostics: diagnostics.to_vec(),
        ..trigger_report(core, position, ReportKind::TriggerInvocationFailed, Some(code))
    });
}

pub(super) fn trigger_report(
    core: &Core,
    position: usize,
    kind: ReportKind,
    code: Option<&'static str>,
) -> Report {
    let trigger = &core.program.ir().triggers[position];
    Report {
        kind,
        code,
        trigger_id: Some(trigger.id),
        action_id: Some(trigger.action_id),
        ..Report::default()
    }
}
