//! Firing triggers: those of an event, or one by itself. How far an event has got is committed with what its triggers
//! did, so neither a retry nor a redelivery fires a trigger twice.

use std::sync::Arc;

use axiom_schema::protocol::EventResult;
use axiom_schema::{Diagnostic, Id};
use schemars::JsonSchema;
use serde::Serialize;
use smallvec::SmallVec;

use super::call::{Call, Ending, Invoker, Step};
use super::delivery::Receiving;
use super::query::Question;
use super::turns::Work;
use super::wiring::EventWiring;
use super::{Authority, DeliveryStatus};
use crate::Value;
use crate::adapter::{EntryKey, Fact, Outbound, Progress, Report, ReportKind, Table};
use crate::policy::outbound::INDETERMINATE;
use crate::telemetry::Span;

pub(super) const PAYLOAD_INVALID: &str = "EVENT_PAYLOAD_INVALID";
/// How many actions deep a chain of effect outcomes may go.
const MAX_DEPTH: u32 = 8;
const EVENT_KEY_WINDOW: usize = 4096;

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

/// What became of a verified event.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct EventOutcome {
    #[serde(flatten)]
    pub result: EventResult,
    pub firings: Vec<Firing>,
    /// A sender should try again unless this is `Applied`, `Duplicate` or `Rejected`.
    #[serde(skip)]
    pub status: DeliveryStatus,
}

/// Identifies an event that may be sent more than once.
#[derive(Clone, Debug)]
pub struct EventKey {
    /// Chosen by the host, such as a webhook's path. Each channel remembers its newest 4,096 keys.
    pub channel: String,
    pub key: String,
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
    Tick,
    /// A position in the list of startup triggers.
    Startup(usize),
}

enum Subject {
    Event(Arc<EventWiring>),
    Trigger(usize),
}

#[derive(Clone, Default)]
struct Cursor {
    has_begun: bool,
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
        let (payload, depth, trace, mark, cursor, call, draft) = Default::default();
        Self {
            subject: Subject::Trigger(trigger),
            origin,
            payload,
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
        // The ledger is asked on every turn: a twin of this event, or another instance, may have gone further.
        match self.recorded_progress(authority) {
            Some(Progress::Complete) if cursor.firings.iter().any(|firing| firing.ok) => {
                return Draft::Ends(Verdict::Applied);
            }
            Some(Progress::Complete) => return Draft::Ends(Verdict::Duplicate),
            Some(Progress::Partial(passed)) => cursor.passed = passed.into(),
            None => {}
        }
        let passed_before = cursor.passed.len();
        let refusal = if std::mem::replace(&mut cursor.has_begun, true) { None } else { self.refuse(authority) };
        let draft = refusal.map_or_else(|| self.fire_all(authority, cursor), Draft::Ends);
        self.stage_progress(authority, &draft, (cursor.passed.len() > passed_before).then_some(&cursor.passed));
        draft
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
            (_, _, Some(passed)) => {
                authority.stage_within(*window, key, Fact::Dispatch(Progress::Partial(passed.to_vec())))
            }
            (_, _, None) => {}
        }
    }

    /// Why no trigger may fire, if there is a reason.
    fn refuse(&self, authority: &mut Authority) -> Option<Verdict> {
        let event = match (&self.subject, &self.origin) {
            (Subject::Event(event), _) => event,
            (Subject::Trigger(trigger), Origin::Tick) => {
                return (!authority.lease_timer(*trigger)).then_some(Verdict::Duplicate);
            }
            (Subject::Trigger(_), _) => return None,
        };
        let report = |kind| Report { kind, event_id: Some(event.id), ..Report::default() };
        authority.stage_report(|_| report(ReportKind::EventReceived));
        if let Some(misfit) = authority.program.misfits(&self.payload, &event.payload_type).into_iter().next() {
            let message =
                format!("This is not a `{}` event: `payload{}` {}.", event.id, misfit.pointer, misfit.message);
            return Some(Verdict::Invalid(Diagnostic::error(PAYLOAD_INVALID, message).with("pointer", misfit.pointer)));
        }
        if self.depth >= MAX_DEPTH && !event.triggers.is_empty() {
            for &trigger in &event.triggers {
                authority.report_failed_firing(trigger, "EVENT_DISPATCH_DEPTH_EXCEEDED", &[]);
            }
            return Some(Verdict::Failed);
        }
        authority.stage_report(|_| report(ReportKind::EventDispatched));
        None
    }

    fn fire_all(&self, authority: &mut Authority, cursor: &mut Cursor) -> Draft {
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
                    None => authority.fire(position, &self.payload, self.depth, self.trace),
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
                            authority.report_failed_firing(position, "TRIGGER_INVOCATION_FAILED", &diagnostics);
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
                let is_in_doubt = cursor.firings.iter().flat_map(|firing| &firing.diagnostics).any(is_indeterminate);
                return Draft::Ends(if is_in_doubt { Verdict::Failed } else { Verdict::Applied });
            }
            (cursor.next, cursor.failed_attempts) = (0, cursor.failed_attempts + 1);
            if cursor.failed_attempts >= self.max_attempts {
                return Draft::Ends(Verdict::Failed);
            }
        }
    }

    fn end(self, authority: &mut Authority, verdict: Verdict) {
        if let (Verdict::Applied, Subject::Event(event)) = (&verdict, &self.subject) {
            authority.stream_event(event.id, &self.payload);
        }
        let firings = self.cursor.firings;
        match (self.origin, self.subject, self.mark) {
            (Origin::Event(reply), ..) => reply(event_outcome(verdict, firings)),
            (Origin::Delivery(receiving), ..) => authority.end_delivery(receiving, verdict, firings),
            (Origin::Outcome, _, Some((key, _))) => authority.end_outcome(&key, verdict),
            (Origin::Tick, Subject::Trigger(trigger), _) => authority.end_tick(trigger),
            (Origin::Startup(position), ..) => authority.fire_startup_trigger(position + 1, Ok(())),
            (Origin::Outcome | Origin::Tick, ..) => unreachable!("an outcome has a mark, and a tick has a trigger"),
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
        self.draft = Some((cursor, draft));
        if let Origin::Delivery(receiving) = &mut self.origin {
            authority.release_early(receiving);
        }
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

/// Such a trigger has failed, and yet must not fire again.
fn is_indeterminate(diagnostic: &Diagnostic) -> bool {
    diagnostic.details.as_ref().and_then(|details| details.get("code")).is_some_and(|code| code == INDETERMINATE)
}

fn event_outcome(verdict: Verdict, firings: Vec<Firing>) -> EventOutcome {
    let status = verdict.status();
    let diagnostics = if let Verdict::Invalid(why) | Verdict::Aborted(why) = verdict { vec![why] } else { Vec::new() };
    EventOutcome { result: EventResult::new(diagnostics), firings, status }
}

impl Authority {
    /// Raises an event whose origin the host has verified. With a key, a repeat fires only the triggers that have not
    /// succeeded yet.
    pub fn event(
        &mut self,
        event_id: &str,
        payload: Value,
        key: Option<EventKey>,
        reply: impl FnOnce(EventOutcome) + Send + 'static,
    ) {
        let event = self.wiring.events.get(event_id).cloned().ok_or_else(|| {
            let hint = axiom_schema::nearest(event_id, self.wiring.events.keys().copied());
            let hint = hint.map(|id| format!(" Did you mean `{id}`?")).unwrap_or_default();
            Verdict::Invalid(Diagnostic::error(PAYLOAD_INVALID, format!("There is no event `{event_id:.200}`.{hint}")))
        });
        let key = key.map(|EventKey { channel, key }| EntryKey {
            table: Table::Events,
            scope: channel.into(),
            key: key.into(),
        });
        let trace = self.incoming_trace;
        self.admit_trusted(move |authority, admission| match admission.map_err(Verdict::Aborted).and(event) {
            Ok(event) => {
                let mut dispatch = Dispatch::of_event(event, payload, Origin::Event(Box::new(reply)));
                (dispatch.trace, dispatch.mark) = (trace, key.map(|key| (key, EVENT_KEY_WINDOW)));
                authority.enqueue(Box::new(dispatch));
            }
            Err(verdict) => reply(event_outcome(verdict, Vec::new())),
        });
    }

    /// `None` if the trigger is not enabled.
    fn fire(&mut self, position: usize, payload: &Value, depth: u32, trace: Option<Span>) -> Option<Step> {
        let (program, locals, nobody) = (Arc::clone(&self.program), std::slice::from_ref(payload), &Value::Null);
        let (trigger, code) = (&program.ir().triggers[position], &program.triggers[position]);
        let condition =
            code.enabled_when.as_ref().map(|code| self.engine.evaluate(code, locals, self.counters.caller(nobody)));
        let arguments = match condition {
            Some(Ok(is_enabled)) if !is_enabled.is_truthy() => return None,
            Some(Err(failure)) => Err(failure),
            _ => self.engine.evaluate_arguments(&code.arguments, locals, self.counters.caller(nobody)),
        };
        self.stage_report(|authority| authority.trigger_report(position, ReportKind::TriggerFired, None));
        Some(match arguments {
            Ok(arguments) => {
                let invoker =
                    Invoker { is_system: true, trigger_id: Some(trigger.id), depth, trace, ..Invoker::default() };
                self.begin_call(trigger.action_id.as_str(), &Value::Record(arguments), invoker)
            }
            Err(mut failure) => {
                failure.node_id.get_or_insert(trigger.id);
                Step::Ended(Ending { diagnostics: vec![failure], ..Ending::default() })
            }
        })
    }

    fn report_failed_firing(&mut self, position: usize, code: &'static str, diagnostics: &[Diagnostic]) {
        self.stage_report(|authority| Report {
            diagnostics: diagnostics.to_vec(),
            ..authority.trigger_report(position, ReportKind::TriggerInvocationFailed, Some(code))
        });
    }

    pub(super) fn trigger_report(&self, position: usize, kind: ReportKind, code: Option<&'static str>) -> Report {
        let trigger = &self.program.ir().triggers[position];
        Report { kind, code, trigger_id: Some(trigger.id), action_id: Some(trigger.action_id), ..Report::default() }
    }
}
