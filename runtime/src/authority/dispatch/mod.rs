//! Firing triggers: those of an event, or one by itself. How far an event has got is committed with
//! what its triggers did, so neither a retry nor a redelivery fires a trigger twice.

mod events;
mod letters;

use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};
use schemars::JsonSchema;
use serde::Serialize;
use smallvec::SmallVec;

use super::Authority;
use super::call::{Call, Ending, Invoker, Step};
use super::delivery::Receiving;
use super::pipeline::PERSISTENCE_FAILED;
use super::query::Question;
use super::ticks::Tick;
use super::turns::Work;
use super::wiring::EventWiring;
use crate::Value;
use crate::adapter::{EntryKey, Fact, Outbound, Progress, Report, ReportKind, Undelivered};
use crate::policy::outbound::INDETERMINATE;
use crate::program::{Misfit, Sender};
use crate::telemetry::Span;
use events::event_outcome;
pub use events::{EventKey, EventOutcome};

pub(super) const PAYLOAD_INVALID: &str = "EVENT_PAYLOAD_INVALID";
const UNREADABLE: &str = "MESSAGE_UNREADABLE";
const DEPTH_EXCEEDED: &str = "EVENT_DISPATCH_DEPTH_EXCEEDED";
/// How many actions deep a chain of effect outcomes may go.
const MAX_DEPTH: u32 = 8;

/// What one trigger did. A trigger that was not enabled has no firing.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Firing {
    pub trigger_id: Id,
    pub action_id: Id,
    pub ok: bool,
    pub diagnostics: Vec<Diagnostic>,
}

pub(super) enum Verdict {
    /// Every trigger has succeeded.
    Applied,
    Duplicate,
    Invalid(Diagnostic),
    Failed,
    /// It could not be carried through, for no fault of its own.
    Aborted(Diagnostic),
}

/// Who waits for the verdict.
pub(super) enum Origin {
    Event(Box<dyn FnOnce(EventOutcome) + Send>),
    Delivery(Receiving),
    /// Of the effect whose entry is the mark.
    Outcome,
    /// Another attempt at the dead letter under this key.
    Retry(EntryKey),
    Tick(Tick),
    /// A position in the list of startup triggers.
    Startup(usize),
}

enum Subject {
    Event(Arc<EventWiring>),
    Trigger(usize),
}

#[derive(Clone, Default)]
struct Cursor {
    /// The payload as the triggers see it. It is set once the dispatch has begun.
    accepted: Option<Value>,
    failed_attempts: u32,
    /// A position among the subject's triggers.
    next: usize,
    passed: SmallVec<[Id; 2]>,
    firings: Vec<Firing>,
}

enum Draft {
    Waits(Box<(Call, Question)>),
    Ends(Verdict),
}

pub(super) struct Dispatch {
    subject: Subject,
    origin: Origin,
    payload: Value,
    /// Why the message is no JSON that can be read. The payload is then its text.
    pub unreadable: Option<Box<str>>,
    pub depth: u32,
    pub trace: Option<Span>,
    pub max_attempts: u32,
    /// The entry that holds its progress, and how many of its kind are kept.
    pub mark: Option<(EntryKey, usize)>,
    /// Where it stood when its last turn became durable.
    cursor: Cursor,
    /// The next trigger's call, if that has waited for an adapter.
    call: Option<Box<Call>>,
    draft: Option<(Cursor, Draft)>,
}

impl Dispatch {
    pub(super) fn of_event(event: Arc<EventWiring>, payload: Value, origin: Origin) -> Self {
        Self { subject: Subject::Event(event), payload, ..Self::of_trigger(0, origin) }
    }

    pub(super) fn of_trigger(trigger: usize, origin: Origin) -> Self {
        let (payload, unreadable, depth, trace, mark, cursor, call, draft) = Default::default();
        Self {
            subject: Subject::Trigger(trigger),
            origin,
            payload,
            unreadable,
            depth,
            trace,
            max_attempts: 1,
            mark,
            cursor,
            call,
            draft,
        }
    }

    fn triggers(&self) -> &[usize] {
        match &self.subject {
            Subject::Event(event) => &event.triggers,
            Subject::Trigger(trigger) => std::slice::from_ref(trigger),
        }
    }

    fn advance(&self, authority: &mut Authority, cursor: &mut Cursor) -> Draft {
        if let Some(verdict) = self.yield_to_others(authority) {
            return Draft::Ends(verdict);
        }
        // The ledger is asked on every turn: a twin of this event, or another instance, may have
        // gone further.
        let letter = self.dead_letter(authority);
        match self.recorded_progress(authority) {
            Some(Progress::Complete) => {
                if let Some((key, _)) = letter {
                    authority.stage_fact(key, None);
                }
                let has_fired = cursor.firings.iter().any(|firing| firing.ok);
                return Draft::Ends(if has_fired { Verdict::Applied } else { Verdict::Duplicate });
            }
            Some(Progress::Partial(passed)) => cursor.passed = passed.into(),
            None => {}
        }
        // A dead letter outlasts the key of its message, and some messages have no key.
        if let Some(Undelivered::Message(message)) =
            letter.as_ref().map(|(_, letter)| &letter.subject)
        {
            let others: Vec<_> =
                message.passed.iter().filter(|id| !cursor.passed.contains(id)).copied().collect();
            cursor.passed.extend(others);
        }
        let passed_before = cursor.passed.len();
        let draft = match cursor.accepted.clone().map_or_else(|| self.begin(authority), Ok) {
            Ok(payload) => {
                let draft = self.fire_all(authority, cursor, &payload);
                cursor.accepted = Some(payload);
                draft
            }
            Err(verdict) => Draft::Ends(verdict),
        };
        self.stage_progress(
            authority,
            &draft,
            (cursor.passed.len() > passed_before).then_some(&cursor.passed),
        );
        match (&self.subject, &self.origin) {
            (Subject::Event(event), _) => {
                self.stage_letter(authority, event.id, &draft, cursor, letter)
            }
            (Subject::Trigger(trigger), Origin::Tick(tick)) => {
                authority.stage_tick(*trigger, *tick, matches!(draft, Draft::Ends(_)));
            }
            (Subject::Trigger(_), _) => {}
        }
        draft
    }

    /// The verdict, if this dispatch must not go on because of what became of another.
    fn yield_to_others(&self, authority: &Authority) -> Option<Verdict> {
        match (&self.origin, &self.subject) {
            (Origin::Tick(tick), Subject::Trigger(trigger)) => {
                authority.is_tick_taken(*trigger, *tick).then_some(Verdict::Duplicate)
            }
            (Origin::Retry(key), _) => {
                let is_asked =
                    authority.dead_letter(key).is_some_and(|letter| letter.is_retry_asked);
                (!is_asked).then_some(Verdict::Duplicate)
            }
            (Origin::Delivery(receiving), _) if receiving.would_overtake() => {
                let why = "An earlier delivery was refused, and must be offered again first.";
                Some(Verdict::Aborted(Diagnostic::error(PERSISTENCE_FAILED, why)))
            }
            _ => None,
        }
    }

    fn recorded_progress(&self, authority: &Authority) -> Option<Progress> {
        match (authority.ledger.get(&self.mark.as_ref()?.0), &self.origin) {
            (Some(Fact::Dispatch(progress)), _) => Some(progress.clone()),
            (Some(Fact::Effect(outbound)), _) => Some(Progress::Partial(outbound.fired.clone())),
            (None, Origin::Outcome) => Some(Progress::Complete),
            _ => None,
        }
    }

    fn stage_progress(&self, authority: &mut Authority, draft: &Draft, passed: Option<&[Id]>) {
        let Some((key, window)) = &self.mark else { return };
        match (authority.ledger.get(key), draft, passed) {
            (Some(Fact::Effect(_)), Draft::Ends(_), _) => authority.stage_fact(key.clone(), None),
            (Some(Fact::Effect(outbound)), _, Some(passed)) => {
                let outbound = Outbound { fired: passed.to_vec(), ..Outbound::clone(outbound) };
                authority.stage_fact(key.clone(), Some(Fact::Effect(Arc::new(outbound))));
            }
            (_, Draft::Ends(Verdict::Applied), _) => {
                authority.stage_within(*window, key, Fact::Dispatch(Progress::Complete))
            }
            (_, _, Some(passed)) => authority.stage_within(
                *window,
                key,
                Fact::Dispatch(Progress::Partial(passed.to_vec())),
            ),
            (_, _, None) => {}
        }
    }

    /// The payload as the triggers see it, or why none of them may fire.
    fn begin(&self, authority: &mut Authority) -> Result<Value, Verdict> {
        let Subject::Event(event) = &self.subject else { return Ok(Value::Null) };
        let report = |kind| Report { kind, event_id: Some(event.id), ..Report::default() };
        authority.stage_report(|_| report(ReportKind::EventReceived));
        let invalid = |message: String| Diagnostic::error(PAYLOAD_INVALID, message);
        let accepted = match (&self.unreadable, &event.payload_type) {
            (Some(why), _) => {
                Err(Diagnostic::error(UNREADABLE, format!("The message cannot be read: {why}.")))
            }
            (None, None) => Err(invalid(format!("There is no event `{}`.", event.id))),
            (None, Some(declared)) => authority
                .program
                .accept(&self.payload, declared, Sender::Outside)
                .map_err(|misfits| {
                    let Misfit { pointer, message, .. } = &misfits[0];
                    let message = format!(
                        "This is not a `{}` event: `payload{pointer}` {message}.",
                        event.id
                    );
                    invalid(message).with("pointer", pointer)
                }),
        };
        let payload = accepted.map_err(Verdict::Invalid)?;
        if self.depth >= MAX_DEPTH && !event.triggers.is_empty() {
            for &trigger in &event.triggers {
                authority.report_failed_firing(trigger, DEPTH_EXCEEDED, &[]);
            }
            return Err(Verdict::Failed);
        }
        authority.stage_report(|_| report(ReportKind::EventDispatched));
        Ok(payload)
    }

    fn fire_all(&self, authority: &mut Authority, cursor: &mut Cursor, payload: &Value) -> Draft {
        let (program, mut call) = (Arc::clone(&authority.program), self.call.clone());
        loop {
            while let Some(&position) = self.triggers().get(cursor.next) {
                let trigger = &program.ir().triggers[position];
                let step = match call.take() {
                    _ if cursor.passed.contains(&trigger.id) => {
                        cursor.next += 1;
                        continue;
                    }
                    Some(call) => Some(authority.continue_call(*call)),
                    None => authority.fire(position, payload, self.depth, self.trace),
                };
                if cursor.failed_attempts > 0 {
                    cursor.firings.retain(|firing| firing.trigger_id != trigger.id);
                }
                match step {
                    Some(Step::Waits(waiting)) => return Draft::Waits(waiting),
                    Some(Step::Ended(Ending { ok, diagnostics, .. })) => {
                        if ok || diagnostics.iter().any(is_indeterminate) {
                            cursor.passed.push(trigger.id);
                        }
                        if !ok {
                            authority.report_failed_firing(
                                position,
                                "TRIGGER_INVOCATION_FAILED",
                                &diagnostics,
                            );
                        }
                        cursor.firings.reserve_exact(self.triggers().len() - cursor.next);
                        cursor.firings.push(Firing {
                            trigger_id: trigger.id,
                            action_id: trigger.action_id,
                            ok,
                            diagnostics,
                        });
                    }
                    None => cursor.passed.push(trigger.id),
                }
                cursor.next += 1;
            }
            if cursor.firings.iter().all(|firing| cursor.passed.contains(&firing.trigger_id)) {
                let is_in_doubt = cursor
                    .firings
                    .iter()
                    .flat_map(|firing| &firing.diagnostics)
                    .any(is_indeterminate);
                return Draft::Ends(if is_in_doubt { Verdict::Failed } else { Verdict::Applied });
            }
            (cursor.next, cursor.failed_attempts) = (0, cursor.failed_attempts + 1);
            if cursor.failed_attempts >= self.max_attempts {
                return Draft::Ends(Verdict::Failed);
            }
        }
    }

    fn end(self, authority: &mut Authority, verdict: Verdict) {
        if let (Verdict::Applied, Subject::Event(event), Some(payload)) =
            (&verdict, &self.subject, &self.cursor.accepted)
        {
            authority.stream_event(event.id, payload);
        }
        let firings = self.cursor.firings;
        match (self.origin, self.subject, self.mark) {
            (Origin::Event(reply), ..) => reply(event_outcome(verdict, firings)),
            (Origin::Delivery(receiving), ..) => {
                authority.end_delivery(receiving, verdict, firings)
            }
            (Origin::Outcome, _, Some((key, _))) => authority.end_outcome(&key, verdict),
            (Origin::Retry(key), ..) => authority.end_retry(&key, &verdict),
            (Origin::Tick(tick), Subject::Trigger(trigger), _) => {
                authority.end_tick(trigger, tick, &verdict)
            }
            (Origin::Startup(position), ..) => authority.fire_startup_trigger(position + 1, Ok(())),
            (Origin::Outcome | Origin::Tick(_), ..) => {
                unreachable!("an outcome has a mark, and a tick has a trigger")
            }
        }
    }
}

impl Work for Dispatch {
    fn is_turn(&self) -> bool {
        !matches!(self.origin, Origin::Startup(_))
    }

    fn decide(&mut self, authority: &mut Authority) {
        let mut cursor = self.cursor.clone();
        let draft = self.advance(authority, &mut cursor);
        if let Origin::Delivery(receiving) = &mut self.origin {
            if !matches!(draft, Draft::Waits(_) | Draft::Ends(Verdict::Aborted(_))) {
                authority.stage_bookmark(receiving);
            }
            authority.release_early(receiving);
        }
        self.draft = Some((cursor, draft));
    }

    fn conclude(mut self: Box<Self>, authority: &mut Authority) {
        let (cursor, draft) = self.draft.take().expect("work is decided before it is concluded");
        self.cursor = cursor;
        match draft {
            Draft::Ends(verdict) => self.end(authority, verdict),
            Draft::Waits(waiting) => authority.put_question(*waiting, |authority, call| {
                self.call = Some(Box::new(call));
                authority.resume(self);
            }),
        }
    }

    fn abort(self: Box<Self>, authority: &mut Authority, why: Diagnostic) {
        self.end(authority, Verdict::Aborted(why));
    }
}

/// The part of a payload that a rejection is about.
pub(super) fn pointer_of(rejection: &Diagnostic) -> Option<String> {
    Some(rejection.details.as_ref()?.get("pointer")?.as_str()?.to_owned())
}

/// Such a trigger has failed, and yet must not fire again.
fn is_indeterminate(diagnostic: &Diagnostic) -> bool {
    diagnostic
        .details
        .as_ref()
        .and_then(|details| details.get("code"))
        .is_some_and(|code| code == INDETERMINATE)
}

impl Authority {
    /// `None` if the trigger is not enabled.
    fn fire(
        &mut self,
        position: usize,
        payload: &Value,
        depth: u32,
        trace: Option<Span>,
    ) -> Option<Step> {
        let (program, locals, nobody) =
            (Arc::clone(&self.program), std::slice::from_ref(payload), &Value::Null);
        let (trigger, code) = (&program.ir().triggers[position], &program.triggers[position]);
        let condition = code
            .enabled_when
            .as_ref()
            .map(|code| self.engine.evaluate(code, locals, self.counters.caller(nobody)));
        let arguments = match condition {
            Some(Ok(is_enabled)) if !is_enabled.is_truthy() => return None,
            Some(Err(failure)) => Err(failure),
            _ => self.engine.evaluate_arguments(
                &code.arguments,
                locals,
                self.counters.caller(nobody),
            ),
        };
        self.stage_report(|authority| {
            authority.trigger_report(position, ReportKind::TriggerFired, None)
        });
        Some(match arguments {
            Ok(arguments) => {
                let invoker = Invoker {
                    is_system: true,
                    trigger_id: Some(trigger.id),
                    depth,
                    trace,
                    ..Invoker::default()
                };
                self.begin_call(trigger.action_id.as_str(), &Value::Record(arguments), invoker)
            }
            Err(mut failure) => {
                failure.node_id.get_or_insert(trigger.id);
                Step::Ended(Ending { diagnostics: vec![failure], ..Ending::default() })
            }
        })
    }

    fn report_failed_firing(
        &mut self,
        position: usize,
        code: &'static str,
        diagnostics: &[Diagnostic],
    ) {
        self.stage_report(|authority| Report {
            diagnostics: diagnostics.to_vec(),
            ..authority.trigger_report(position, ReportKind::TriggerInvocationFailed, Some(code))
        });
    }

    pub(super) fn trigger_report(
        &self,
        position: usize,
        kind: ReportKind,
        code: Option<&'static str>,
    ) -> Report {
        let trigger = &self.program.ir().triggers[position];
        Report {
            kind,
            code,
            trigger_id: Some(trigger.id),
            action_id: Some(trigger.action_id),
            ..Report::default()
        }
    }
}
