//! How an instance moves. Times are milliseconds since 1970.

use axiom_schema::graph::{Duration, StepDef, StepRetry};
use axiom_schema::{Diagnostic, Id, times};
use smol_str::SmolStr;

use super::definition::StepCode;
use super::{Definition, Instance, Status, Transition, WorkflowStart};
use crate::{FitError, Program, Record, Sender, Value};

/// The failures of an action after which another attempt may go differently.
const RETRYABLE: [&str; 4] = [
    "CONCURRENCY_CONFLICT",
    "AUTHORITY_UNREACHABLE",
    "INTEGRATION_TIMEOUT",
    "INTEGRATION_UNAVAILABLE",
];

/// The largest time that every JSON reader holds exactly.
const LAST_TIME: f64 = ((1_u64 << 53) - 1) as f64;

/// How an attempt of a step's action ended.
pub type ActionEnd<'a> = Result<(), &'a [Diagnostic]>;

fn record<const N: usize>(entries: [(&'static str, Value); N]) -> Value {
    Value::Record(
        entries.map(|(key, value)| (SmolStr::new_static(key), value)).into_iter().collect(),
    )
}

fn text(id: Id) -> Value {
    SmolStr::new_static(id.as_str()).into()
}

fn number(time: i64) -> Value {
    (time as f64).into()
}

/// It is rounded up, so that no wait ends early.
fn time_of(ms: f64) -> i64 {
    ms.ceil().clamp(-LAST_TIME, LAST_TIME) as i64
}

fn after(now: i64, seconds: f64) -> i64 {
    // The fraction is cut to microseconds first, or 1.1 s would round up to 1101 ms.
    time_of(now as f64 + (seconds * 1e6).round() / 1e3)
}

fn end_of(duration: &Option<Duration>, now: i64) -> Option<i64> {
    Some(after(now, duration.as_ref()?.seconds?))
}

fn error(message: String) -> Diagnostic {
    Diagnostic::error("EXPRESSION_EVALUATION_FAILED", message)
}

impl Definition {
    /// A new instance, taken to its first wait, action or end.
    pub fn start(&self, start: WorkflowStart, principal: Value, now: i64) -> Instance {
        let mut instance = Instance {
            workflow_id: start.workflow_id,
            status: Status::Running,
            step: self.source.entry.unwrap_or_else(|| Id::new("")),
            values: start.inputs,
            principal,
            attempt: 0,
            until: None,
            created_at: now,
            failure: Value::Null,
            output: Value::Null,
            history: Vec::new(),
            earlier_entries: 0,
        };
        instance.note(Transition::Started, now, Value::Null);
        self.advance(&mut instance, now);
        instance
    }

    /// Makes every transition that needs no action and no event.
    pub fn advance(&self, instance: &mut Instance, now: i64) {
        // Admission allows no cycle, but a stored definition has not passed it in this process.
        for _ in 0..=2 * self.source.steps.len() {
            let is_due = instance.until.is_some_and(|until| until <= now);
            let Some((def, code)) = self.step(instance.step) else { return };
            let moved = match (instance.status, def) {
                (_, StepDef::Action { .. }) => return,
                (Status::Running, _) => self.arrive(instance, def, code, now),
                (Status::Waiting, _) if is_due => {
                    end_wait(instance, def, now);
                    continue;
                }
                _ => return,
            };
            if let Err(why) = moved {
                return break_down(instance, why, now);
            }
        }
        if instance.status == Status::Running {
            break_down(instance, error("its steps form a cycle".into()), now);
        }
    }

    fn arrive(
        &self,
        instance: &mut Instance,
        def: &StepDef,
        code: &StepCode,
        now: i64,
    ) -> Result<(), Diagnostic> {
        let locals = self.locals(instance, &Value::Null);
        let single = || code.single.as_ref().map_or(Ok(Value::Null), |it| it.evaluate(&locals));
        match def {
            StepDef::Branch { then, r#else, .. } => {
                let next = if single()?.is_truthy() { *then } else { *r#else };
                let detail = record([("to", next.map(text).unwrap_or_default())]);
                instance.note(Transition::BranchChosen, now, detail);
                go_to(instance, next);
            }
            StepDef::Complete { output } => {
                if output.is_some() {
                    instance.output = code.record(&locals)?.into();
                }
                instance.note(Transition::Completed, now, Value::Null);
                instance.end(Status::Completed);
            }
            StepDef::Fail { error } => {
                instance.failure = match error {
                    Some(_) => code.record(&locals)?.into(),
                    None => record([("reason", "workflow-fail-step".into())]),
                };
                instance.note(Transition::Failed, now, Value::Null);
                instance.end(Status::Failed);
            }
            StepDef::Timer { after, .. } => {
                let target = end_of(after, now).map_or_else(|| moment(&single()?), Ok)?;
                instance.note(
                    Transition::StepActivated,
                    now,
                    record([("targetAt", number(target))]),
                );
                (instance.status, instance.until) = (Status::Waiting, Some(target));
            }
            StepDef::WaitEvent { event, timeout, .. } => {
                let detail = record([("event", event.map(text).unwrap_or_default())]);
                instance.note(Transition::StepActivated, now, detail);
                (instance.status, instance.until) = (Status::Waiting, end_of(timeout, now));
            }
            StepDef::Action { .. } | StepDef::Unknown(_) => {
                return Err(error("the step is of no known type".into()));
            }
        }
        Ok(())
    }

    /// Whether an instance that waits for this event, which was accepted at `accepted_at`, takes
    /// it.
    pub fn matches(&self, instance: &Instance, payload: &Value, accepted_at: i64) -> bool {
        let Some((StepDef::WaitEvent { .. }, code)) = self.step(instance.step) else {
            return false;
        };
        let holds = |condition: &crate::Formula| {
            condition.evaluate(&self.locals(instance, payload)).is_ok_and(|it| it.is_truthy())
        };
        instance.status == Status::Waiting
            && instance.until.is_none_or(|deadline| accepted_at < deadline)
            && code.single.as_ref().is_none_or(holds)
    }

    /// Gives an instance an event that it [matches](Self::matches), and advances it.
    pub fn take_event(
        &self,
        program: &Program,
        instance: &mut Instance,
        (payload, event_seq): (&Value, u64),
        now: i64,
    ) {
        let Some((StepDef::WaitEvent { next, .. }, code)) = self.step(instance.step) else {
            return;
        };
        match self.bound(program, instance, code, payload) {
            Ok(values) => instance.values = values,
            Err(why) => return break_down(instance, why, now),
        }
        let detail = record([("eventSeq", (event_seq as f64).into())]);
        instance.note(Transition::EventMatched, now, detail);
        go_to(instance, *next);
        self.advance(instance, now);
    }

    /// The instance's values, with those of the step's `bind`.
    fn bound(
        &self,
        program: &Program,
        instance: &Instance,
        code: &StepCode,
        payload: &Value,
    ) -> Result<Record, Diagnostic> {
        let mut values = instance.values.clone();
        for (key, value) in code.record(&self.locals(instance, payload))?.iter() {
            let value = match self.value_types().find(|(id, _)| id.as_str() == key) {
                Some((_, declared)) => {
                    program.accept(value, declared, Sender::Outside).map_err(|errors| {
                        let FitError { pointer, message, .. } = &errors[0];
                        error(format!("`{key}{pointer}` {message}"))
                    })?
                }
                None => value.clone(),
            };
            if !value.is_null() {
                values = values.with(key, value);
            }
        }
        Ok(values)
    }

    /// The action that the instance is to attempt by now, if there is one.
    pub fn due_action(&self, instance: &Instance, now: i64) -> Option<Id> {
        let StepDef::Action { action, .. } = self.step_of(instance)? else { return None };
        let is_due = !instance.status.has_ended() && instance.until.is_none_or(|it| it <= now);
        action.filter(|_| is_due)
    }

    /// Begins an attempt of the [due action](Self::due_action), and gives its arguments. If they
    /// cannot be had, the instance has failed. An attempt that was cut short keeps its number.
    pub fn begin_attempt(&self, instance: &mut Instance, now: i64) -> Option<Record> {
        let (_, code) = self.step(instance.step)?;
        if !instance.is_attempting() {
            (instance.status, instance.until) = (Status::Running, None);
            instance.attempt = instance.attempt.saturating_add(1);
            instance.note_attempt(Transition::StepActivated, now, Value::Null);
        }
        let arguments = code.record(&self.locals(instance, &Value::Null));
        arguments.map_err(|why| break_down(instance, why, now)).ok()
    }

    /// Records how the attempt ended, and advances the instance.
    pub fn end_attempt(&self, instance: &mut Instance, end: ActionEnd, now: i64) {
        let Some(StepDef::Action { action, retry, next, on_error, .. }) = self.step_of(instance)
        else {
            return;
        };
        let Err(diagnostics) = end else {
            instance.note_attempt(Transition::StepSucceeded, now, Value::Null);
            go_to(instance, *next);
            return self.advance(instance, now);
        };
        let may_pass = diagnostics.iter().any(is_retryable);
        let delay = retry.as_ref().and_then(|retry| delay_after(retry, instance.attempt));
        if let Some(seconds) = delay.filter(|_| may_pass) {
            let next_at = after(now, seconds);
            let detail = record([("nextAt", number(next_at))]);
            instance.note_attempt(Transition::RetryScheduled, now, detail);
            (instance.status, instance.until) = (Status::Waiting, Some(next_at));
            return;
        }
        let codes: Vec<Value> = diagnostics.iter().map(|it| (&*it.code).into()).collect();
        instance.failure = record([
            ("reason", "action-failed".into()),
            ("action", action.map(text).unwrap_or_default()),
            ("diagnostics", codes.into()),
        ]);
        if on_error.is_some() {
            instance.note_attempt(Transition::StepFailed, now, instance.failure.clone());
            go_to(instance, *on_error);
            self.advance(instance, now);
        } else {
            instance.note(Transition::Failed, now, instance.failure.clone());
            instance.end(Status::Failed);
        }
    }
}

/// A service's own failures count if its adapter says so, as for a 503.
fn is_retryable(failure: &Diagnostic) -> bool {
    let flag = failure.details.as_ref().and_then(|details| details.get("retryable"));
    RETRYABLE.contains(&&*failure.code) || flag.is_some_and(|it| *it == true)
}

/// The seconds to wait after this attempt, unless it is the last.
fn delay_after(retry: &StepRetry, attempt: u32) -> Option<f64> {
    if f64::from(attempt) >= retry.max_attempts? {
        return None;
    }
    // Zero times an infinite factor would be no number.
    let factor = retry.backoff_multiplier?.powf(f64::from(attempt) - 1.0).min(f64::MAX);
    Some((retry.initial_delay_seconds? * factor).min(retry.max_delay_seconds?))
}

/// The time that a timer's `at` names.
fn moment(value: &Value) -> Result<i64, Diagnostic> {
    let time = match value {
        Value::Number(ms) if ms.is_finite() => Some(time_of(*ms)),
        Value::Text(text) => times::in_utc(text)
            .and_then(|text| text.parse::<jiff::Timestamp>().ok())
            .map(|time| time.as_millisecond()),
        _ => None,
    };
    let found = value.description();
    time.ok_or_else(|| error(format!("`at` is {found} that is no datetime or finite number")))
}

/// Admission allows no step without a successor.
fn go_to(instance: &mut Instance, next: Option<Id>) {
    instance.step = next.unwrap_or_else(|| Id::new(""));
    (instance.status, instance.attempt, instance.until) = (Status::Running, 0, None);
}

fn end_wait(instance: &mut Instance, def: &StepDef, now: i64) {
    match *def {
        StepDef::WaitEvent { event, on_timeout, .. } => {
            instance.note(Transition::TimeoutFired, now, Value::Null);
            if on_timeout.is_some() {
                return go_to(instance, on_timeout);
            }
            let event = event.map(text).unwrap_or_default();
            instance.failure = record([("reason", "wait-event-timeout".into()), ("event", event)]);
            instance.end(Status::Failed);
        }
        StepDef::Timer { next, .. } => {
            instance.note(Transition::TimerFired, now, Value::Null);
            go_to(instance, next);
        }
        _ => go_to(instance, Some(instance.step)),
    }
}

/// Fails an instance whose expression has failed.
fn break_down(instance: &mut Instance, why: Diagnostic, now: i64) {
    let reason = || ("reason", "workflow-step-execution-error".into());
    let detail = ("detail", why.message.as_str().into());
    instance.failure = record([reason(), ("stepId", text(instance.step)), detail]);
    instance.note(Transition::Failed, now, record([reason()]));
    instance.end(Status::Failed);
}
