//! `outbound`: the attempts, the deadline and the circuits of the calls to one integration, and the
//! limit on how many run at a time.
//!
//! Nothing is called, completed or cancelled while the lock is held, because any of those may call
//! back into this module.

mod circuit;
mod rule;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use axiom_engine::Sender;
use axiom_schema::Id;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

pub use self::circuit::CircuitState;
use self::circuit::{Circuit, Health, Pass};
use self::rule::{BUDGET_EXHAUSTED, BUSY, CANCELLED, CIRCUIT_OPEN, outcome};
pub(crate) use self::rule::{CODES, INDETERMINATE, Rule, indeterminate};
use super::HostServices;
use crate::adapter::{
    AdapterError, Adapters, Budget, Cancellation, Completion, Integration, Interest, OperationCall,
    Timer,
};
use crate::{Program, Value};

/// How many calls to one integration are under way at a time.
pub(crate) const MAX_CONCURRENT_CALLS: usize = 16;
/// A caller arms its own deadline a moment before we arm ours. A cancellation that comes this close
/// to our deadline is therefore a timeout.
const SAME_MOMENT_MS: f64 = 1.0;

/// Puts the policies in front of the integrations that have any.
pub(crate) fn install(
    program: &Arc<Program>,
    rules: &FxHashMap<Id, Rule>,
    adapters: &mut Adapters,
) -> Circuits {
    let (host, mut guards) = (HostServices::of(adapters), FxHashMap::default());
    for (id, adapter) in &mut adapters.integrations {
        if rules.values().any(|rule| rule.integration_id == *id) {
            let guard = Arc::new(Guard {
                adapter: Arc::clone(adapter),
                program: Arc::clone(program),
                rules: rules.clone(),
                host: host.clone(),
                state: Mutex::default(),
            });
            guards.insert(*id, Arc::clone(&guard));
            *adapter = Arc::new(GuardedIntegration(guard));
        }
    }
    Circuits(guards)
}

/// By integration id.
pub(crate) struct Circuits(FxHashMap<Id, Arc<Guard>>);

impl Circuits {
    pub(crate) fn state(&self, rule: &Rule) -> Option<CircuitState> {
        let guard = self.0.get(&rule.integration_id)?;
        let now_ms = guard.host.now_ms();
        Some(guard.state.lock().circuits.entry(rule.policy.operation_id).or_default().state(now_ms))
    }
}

struct GuardedIntegration(Arc<Guard>);

impl Integration for GuardedIntegration {
    fn query(&self, call: OperationCall, done: Completion<Value>) {
        self.0.submit(true, call, done);
    }

    fn effect(&self, call: OperationCall, done: Completion<Value>) {
        self.0.submit(false, call, done);
    }
}

/// Applies the policies of one integration to its calls.
struct Guard {
    adapter: Arc<dyn Integration>,
    program: Arc<Program>,
    rules: FxHashMap<Id, Rule>,
    host: HostServices,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    calls: FxHashMap<u64, Call>,
    last_id: u64,
    /// The calls that wait until fewer than `MAX_CONCURRENT_CALLS` are running.
    waiting: BTreeSet<u64>,
    running: usize,
    /// Keeps a long queue of calls that end at once from recursing.
    is_admitting: bool,
    circuits: FxHashMap<Id, Circuit>,
}

/// A call with all its attempts. It counts as running while it has a pass from its circuit.
struct Call {
    request: OperationCall,
    is_query: bool,
    done: Completion<Value>,
    started_ms: f64,
    deadline_ms: f64,
    _deadline: Timer,
    has_waited: bool,
    pass: Option<Pass>,
    attempts: u64,
    attempt: Option<Interest>,
    backoff: Option<Timer>,
}

impl Guard {
    fn submit(
        self: &Arc<Self>,
        is_query: bool,
        mut request: OperationCall,
        done: Completion<Value>,
    ) {
        let Some(rule) = self.rules.get(&request.operation_id) else {
            return self.send(is_query, request, done);
        };
        let (started_ms, cancellation) = (self.host.now_ms(), request.cancellation.clone());
        let timeout_ms = request.timeout_ms.min(rule.policy.timeout_ms() as f64);
        request.trace = self.host.telemetry.span(request.trace);
        // The items of a batch carry their own keys.
        let key = if request.batch.is_some() {
            Ok(None)
        } else {
            rule.idempotency_key(&request.arguments)
        };
        if let Ok(Some(key)) = &key {
            request.idempotency_key = Some(key.clone());
        }
        let mut state = self.state.lock();
        let is_refused =
            state.circuits.get(&request.operation_id).is_some_and(|it| it.refuses(started_ms));
        let error = key.err().or_else(|| is_refused.then(circuit_open));
        state.last_id += 1;
        let (id, own) = (state.last_id, Arc::clone(self));
        let call = Call {
            request,
            is_query,
            done,
            started_ms,
            deadline_ms: started_ms + timeout_ms,
            _deadline: self.host.after(timeout_ms, is_query, move || own.expire(id)),
            has_waited: state.running + state.waiting.len() >= MAX_CONCURRENT_CALLS,
            pass: None,
            attempts: 0,
            attempt: None,
            backoff: None,
        };
        state.calls.insert(id, call);
        if let Some(error) = error {
            drop(state);
            return self.finish(id, Err(error), Health::Unknown);
        }
        state.waiting.insert(id);
        drop(state);
        let own = Arc::clone(self);
        cancellation.on_cancel(move || own.cancel(id));
        self.admit();
    }

    fn send(&self, is_query: bool, request: OperationCall, done: Completion<Value>) {
        if is_query {
            self.adapter.query(request, done)
        } else {
            self.adapter.effect(request, done)
        }
    }

    /// Starts as many calls as the limit allows, oldest first.
    fn admit(self: &Arc<Self>) {
        let mut guard = self.state.lock();
        if std::mem::replace(&mut guard.is_admitting, true) {
            return;
        }
        while guard.running < MAX_CONCURRENT_CALLS
            && let Some(id) = guard.waiting.pop_first()
        {
            let (state, now_ms) = (&mut *guard, self.host.now_ms());
            // A call that is out of time is left to its timer.
            let Some(call) = state
                .calls
                .get_mut(&id)
                .filter(|call| !call.has_waited || now_ms < call.deadline_ms)
            else {
                continue;
            };
            call.pass = state.circuits.entry(call.request.operation_id).or_default().admit(now_ms);
            let has_pass = call.pass.is_some();
            state.running += usize::from(has_pass);
            drop(guard);
            if has_pass {
                self.attempt(id)
            } else {
                self.finish(id, Err(circuit_open()), Health::Unknown)
            }
            guard = self.state.lock();
        }
        guard.is_admitting = false;
    }

    fn attempt(self: &Arc<Self>, id: u64) {
        let (mut state, now_ms) = (self.state.lock(), self.host.now_ms());
        let Some(call) = state.calls.get_mut(&id) else { return };
        if !call.request.budget.spend() {
            let health = if call.attempts > 0 { Health::Failing } else { Health::Unknown };
            drop(state);
            let message =
                format!("One invocation may make {} outbound attempts.", Budget::ATTEMPTS);
            return self.finish(
                id,
                Err(AdapterError::new(BUDGET_EXHAUSTED, message).retryable(false)),
                health,
            );
        }
        let (cancellation, interest) = Cancellation::new();
        (call.attempts, call.attempt) = (call.attempts + 1, Some(interest));
        let (trace, timeout_ms) =
            (self.host.telemetry.span(call.request.trace), call.deadline_ms - now_ms);
        let is_repeat = call.request.is_repeat || call.attempts > 1;
        let request =
            OperationCall { cancellation, trace, timeout_ms, is_repeat, ..call.request.clone() };
        let (is_query, operation_id, own) = (call.is_query, request.operation_id, Arc::clone(self));
        drop(state);
        let cancellation = request.cancellation.clone();
        let done = Completion::new(move |answer| {
            let (telemetry, duration_ms) = (&own.host.telemetry, own.host.now_ms() - now_ms);
            let outcome = if cancellation.is_cancelled() { "cancelled" } else { outcome(&answer) };
            telemetry.end(trace, "outbound.attempt", operation_id.as_str(), outcome, duration_ms);
            own.end_attempt(id, answer);
        });
        // A panic drops the completion, which fails the attempt.
        _ = catch_unwind(AssertUnwindSafe(|| self.send(is_query, request, done)));
    }

    fn end_attempt(self: &Arc<Self>, id: u64, answer: Result<Value, AdapterError>) {
        let error = match answer {
            Err(error) if error.retryable != Some(false) => error,
            answer => return self.finish(id, answer, Health::Answering),
        };
        let mut state = self.state.lock();
        let Some(call) = state.calls.get_mut(&id) else { return };
        let may_retry =
            !call.request.is_single_attempt && call.pass.is_some_and(|pass| !pass.is_probe);
        let left_ms = call.deadline_ms - self.host.now_ms();
        let delay_ms = self.rules[&call.request.operation_id].backoff_after(call.attempts);
        // If the service asks for a pause that passes the deadline, the call ends. The error
        // carries that pause to whoever repeats the call.
        let delay_ms = delay_ms.map(|delay_ms| delay_ms.max(error.retry_after_ms.unwrap_or(0.0)));
        let Some(delay_ms) = delay_ms.filter(|delay_ms| may_retry && *delay_ms < left_ms) else {
            drop(state);
            return self.finish(id, Err(error), Health::Failing);
        };
        let (attempt, own) = (call.attempt.take(), Arc::clone(self));
        call.backoff = Some(self.host.after(delay_ms, call.is_query, move || own.attempt(id)));
        drop(state);
        drop(attempt);
    }

    fn expire(self: &Arc<Self>, id: u64) {
        let error =
            AdapterError::new(AdapterError::TIMED_OUT, "The service did not answer in time.");
        self.finish(id, Err(error.retryable(true)), Health::Failing);
    }

    fn cancel(self: &Arc<Self>, id: u64) {
        let Some(deadline_ms) = self.state.lock().calls.get(&id).map(|call| call.deadline_ms)
        else {
            return;
        };
        if self.host.now_ms() + SAME_MOMENT_MS >= deadline_ms {
            return self.expire(id);
        }
        self.close(
            id,
            Err(AdapterError::new(CANCELLED, "Nobody waits for the answer.")),
            Health::Unknown,
        );
        // The waiting calls are started later and not here, because a stop cancels one call after
        // another and should send none of those that wait.
        if !self.state.lock().waiting.is_empty() {
            let own = Arc::clone(self);
            self.host.after(0.0, true, move || own.admit()).detach();
        }
    }

    fn finish(self: &Arc<Self>, id: u64, answer: Result<Value, AdapterError>, health: Health) {
        self.close(id, answer, health);
        self.admit();
    }

    fn close(&self, id: u64, answer: Result<Value, AdapterError>, mut health: Health) {
        let (mut state, now_ms) = (self.state.lock(), self.host.now_ms());
        let Some(call) = state.calls.remove(&id) else { return };
        let (operation_id, telemetry) = (call.request.operation_id, &self.host.telemetry);
        let (rule, subject) = (&self.rules[&operation_id], operation_id.as_str());
        let is_late = answer.as_ref().is_err_and(|error| error.code == AdapterError::TIMED_OUT);
        // The service is not to blame for time that went by in our own queue.
        if is_late && call.has_waited {
            health = Health::Unknown;
        }
        state.waiting.remove(&id);
        if let Some(pass) = call.pass {
            state.running -= 1;
            let circuit = state.circuits.entry(operation_id).or_default();
            let (was_closed, reopens_ms) =
                (circuit.is_closed(), now_ms + rule.policy.reset_after_ms() as f64);
            circuit.hand_back(pass, health, rule.policy.circuit_threshold(), reopens_ms);
            telemetry.level("outbound.circuit_open", subject, usize::from(!circuit.is_closed()));
            match (was_closed, circuit.is_closed()) {
                (true, false) => tracing::warn!(operationId = subject, "a circuit opened"),
                (false, true) => tracing::info!(operationId = subject, "a circuit closed"),
                _ => {}
            }
        }
        drop(state);
        drop((call.attempt, call.backoff));
        let answer = match answer {
            Ok(value) if !call.is_query && call.request.is_result_read => {
                self.accept_result(operation_id, value)
            }
            Err(_) if is_late && call.attempts == 0 => Err(busy()),
            answer => answer.map_err(|error| rule.conclude(error)),
        };
        telemetry.end(
            call.request.trace,
            "outbound.call",
            subject,
            outcome(&answer),
            now_ms - call.started_ms,
        );
        call.done.complete(answer);
    }

    /// Checks the type of an effect's result. The authority itself checks that of a query's answer.
    fn accept_result(&self, operation_id: Id, value: Value) -> Result<Value, AdapterError> {
        let Some(operation) = self.program.operation(operation_id) else { return Ok(value) };
        let fit_error = match self.program.accept(&value, &operation.result_type, Sender::Outside) {
            Ok(accepted) => return Ok(accepted),
            Err(mut fit_errors) => fit_errors.swap_remove(0),
        };
        let message = format!(
            "The answer does not fit its type: `answer{}` {}.",
            fit_error.pointer, fit_error.message
        );
        Err(AdapterError::new("INTEGRATION_RESULT_INVALID", message).retryable(false))
    }
}

fn circuit_open() -> AdapterError {
    AdapterError::new(CIRCUIT_OPEN, "The service keeps failing, so nothing was sent.")
        .retryable(true)
}

fn busy() -> AdapterError {
    let message = format!(
        "{MAX_CONCURRENT_CALLS} other calls were under way until the deadline, so nothing was sent."
    );
    AdapterError::new(BUSY, message).retryable(true)
}
