//! An authority in a scripted world, driven one call at a time: for trying a change, and for
//! scenarios.

mod blobs;
mod check_state;
mod drive;
mod lockstep;
mod migrate;
mod queries;
mod scripted;
mod setup;
mod workflows;
mod world;

use std::collections::HashMap;
use std::sync::Arc;

use axiom_schema::protocol::{InvokeRequest, InvokeResult, Response, SnapshotRequest};
use axiom_schema::{Diagnostic, Id};
use parking_lot::Mutex;

pub use blobs::{BlobAnswer, Swept};
pub use check_state::{StateCheck, StateError};
pub use drive::Advanced;
pub use lockstep::Lockstep;
pub use scripted::{ScriptedIntegration, ScriptedSource};
pub use world::{BlobScript, InitialState, IntegrationScript, Principals, SourceScript, World};

use crate::adapter::{EffectRecord, MemoryPersistence, Persistence};
use crate::authority::{
    Authority, DeliveryOutcome, EventOutcome, InvokeOptions, LiveStream, MAX_HELD_BACK,
    MutationRecord, OperationStatus, Settings, SubscriptionRecord,
};
use crate::{Program, Value};
use drive::{Allowance, Slot};
use setup::Environment;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Moves only in `advance`, or to a timer that an answer waits for. Each timer's work ends
    /// before the next fires.
    Virtual,
    Real,
    /// The clock, the id counter and the order of conformance fixtures.
    Conformance,
    /// As `Conformance`, from 1,000,000 ms after 1970 on.
    WorkflowFixture,
}

impl Clock {
    fn is_of_fixture(self) -> bool {
        matches!(self, Self::Conformance | Self::WorkflowFixture)
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("The authority did not start: {}", messages(.0))]
    StartFailed(Vec<Diagnostic>),
    /// An answer waits for something that will not happen.
    #[error("{0}")]
    Stalled(String),
    #[error("{0}")]
    Limit(String),
    /// The call names something that does not exist, or makes no sense.
    #[error("{0}")]
    Refused(String),
}

fn messages(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(|it| it.message.as_str()).collect::<Vec<_>>().join(" ")
}

/// Unless it says otherwise, a method that takes `&mut self` answers after all work that is due has
/// finished.
pub struct Testbed {
    authority: Authority,
    environment: Environment,
    clock: Clock,
    queued: Vec<Slot<Response<Value>>>,
    /// By subscription id.
    live_streams: HashMap<String, LiveStream>,
}

impl Testbed {
    pub fn start(program: Arc<Program>, world: World, clock: Clock) -> Result<Self, Error> {
        Self::start_on(Arc::new(MemoryPersistence::default()), program, world, clock)
    }

    /// `store` must be empty, and answer each call before it returns.
    pub fn start_on(
        store: Arc<dyn Persistence>,
        program: Arc<Program>,
        world: World,
        clock: Clock,
    ) -> Result<Self, Error> {
        let environment =
            Environment::new(store, &program, world, clock).map_err(Error::StartFailed)?;
        Self::start_in(environment, program, clock)
    }

    fn start_in(
        environment: Environment,
        program: Arc<Program>,
        clock: Clock,
    ) -> Result<Self, Error> {
        let mut testbed = Self {
            authority: authority_on(&environment, program, clock)?,
            environment,
            clock,
            queued: Vec::new(),
            live_streams: HashMap::new(),
        };
        testbed.start_authority()?;
        Ok(testbed)
    }

    fn start_authority(&mut self) -> Result<(), Error> {
        let error = match self.call(|authority, reply| authority.start(reply)) {
            Ok(started) => return started.map_err(Error::StartFailed),
            Err(error) => error,
        };
        self.stop()?;
        // A required subscription is down, and this clock will not move for its next attempt.
        let errors = self.authority.required_subscription_errors();
        Err(if matches!(error, Error::Stalled(_)) && !errors.is_empty() {
            Error::StartFailed(errors)
        } else {
            error
        })
    }

    /// Stops, then starts again on the same store, blobs, scripts and clock. Timers begin anew.
    pub fn restart(&mut self) -> Result<(), Error> {
        self.stop()?;
        self.restart_as(Arc::clone(self.program()))
    }

    /// The authority must have stopped.
    fn restart_as(&mut self, program: Arc<Program>) -> Result<(), Error> {
        let mut next = authority_on(&self.environment, program, self.clock)?;
        next.follow_subscriptions_of(&self.authority);
        self.authority = next;
        self.start_authority()
    }

    /// Drops the work that has not had its turn. State and logs stay readable.
    pub fn stop(&mut self) -> Result<(), Error> {
        self.authority.stop(|| ());
        self.settle()
    }

    pub fn program(&self) -> &Arc<Program> {
        self.authority.program()
    }

    pub fn invoke(
        &mut self,
        request: InvokeRequest<Value>,
        options: InvokeOptions,
    ) -> Result<InvokeResult<Value>, Error> {
        self.call(|authority, reply| authority.invoke(request, options, reply))
    }

    /// Raises an event as if its origin had been verified.
    pub fn event(&mut self, event_id: &str, payload: Value) -> Result<EventOutcome, Error> {
        self.call(|authority, reply| authority.event(event_id, payload, None, reply))
    }

    pub fn snapshot(&mut self, request: SnapshotRequest) -> Result<Response<Value>, Error> {
        if self.authority.is_stopped() {
            return Ok(Response::Snapshot(self.authority.observe(request.since_revision)));
        }
        self.call(|authority, reply| authority.snapshot(request, reply))
    }

    /// Any state, server-only ones too. It runs no work, so it answers after a limit was passed as
    /// well.
    pub fn get_state(&mut self, state_id: &str) -> Result<Value, Error> {
        match self.authority.read_state(state_id) {
            Some(Ok(value)) => Ok(value),
            Some(Err(why)) => {
                let Diagnostic { code, message, .. } = why;
                Err(Error::Refused(format!(
                    "`{state_id}` has no value, since its derivation fails: {message} ({code})"
                )))
            }
            None => Err(unknown(
                "state",
                state_id,
                self.program().ir().states.iter().map(|state| state.id),
            )),
        }
    }

    /// Offers each payload and waits for its outcome, or with `burst` offers them all at once.
    pub fn deliver(
        &mut self,
        subscription_id: &str,
        payloads: Vec<Value>,
        burst: bool,
    ) -> Result<Vec<DeliveryOutcome>, Error> {
        self.subscription_status(subscription_id)?;
        if burst && payloads.len() > MAX_HELD_BACK {
            return Err(Error::Limit(format!(
                "A burst may have at most {MAX_HELD_BACK} payloads."
            )));
        }
        let (count, allowance) = (payloads.len(), &mut Allowance::default());
        allowance.add_inputs(count);
        self.settle_within(allowance)?;
        let outcomes = Arc::new(Mutex::new(Vec::with_capacity(count)));
        for (position, payload) in payloads.into_iter().enumerate() {
            let answered = Arc::clone(&outcomes);
            self.authority.deliver(subscription_id, payload, move |outcome| {
                answered.lock().push((position, outcome))
            });
            if !burst || position + 1 == count {
                self.wait_for(allowance, || (outcomes.lock().len() > position).then_some(()))?;
            }
        }
        let mut outcomes = std::mem::take(&mut *outcomes.lock());
        outcomes.sort_unstable_by_key(|(position, _)| *position);
        Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
    }

    /// Connects a subscription that does not start by itself, or has failed.
    pub fn activate(&mut self, subscription_id: &str) -> Result<(), Error> {
        self.subscription_status(subscription_id)?;
        if !self.authority.activate(subscription_id) {
            return Err(Error::Refused("The authority has stopped. Restart it first.".into()));
        }
        self.settle()
    }

    /// Has the subscription's source lose its connection, if it has one.
    pub fn disconnect(&mut self, subscription_id: &str) -> Result<(), Error> {
        self.environment
            .source
            .disconnect(self.subscription_status(subscription_id)?.subscription_id);
        self.settle()
    }

    pub fn subscription_log(&self) -> Vec<SubscriptionRecord> {
        self.authority.subscription_log()
    }

    pub fn subscription_status(&self, subscription_id: &str) -> Result<SubscriptionRecord, Error> {
        let known = self.program().ir().subscriptions.iter().map(|subscription| subscription.id);
        self.authority
            .subscription_status(subscription_id)
            .ok_or_else(|| unknown("subscription", subscription_id, known))
    }

    /// `None` unless the policies declare `serverTelemetry`. A restart empties it.
    pub fn telemetry(&self) -> Option<crate::telemetry::Snapshot> {
        self.authority.telemetry().snapshot()
    }

    pub fn operation_status(&mut self, operation_id: &str) -> Result<OperationStatus, Error> {
        let status = self.authority.operation_status(operation_id);
        let known =
            self.program().ir().integration_operations.values().map(|operation| operation.id);
        status.ok_or_else(|| unknown("integration operation", operation_id, known))
    }

    pub fn effect_log(&self) -> Vec<EffectRecord> {
        self.authority.effect_log()
    }

    pub fn blob_log(&self) -> Vec<EffectRecord> {
        self.authority.blob_log()
    }

    pub fn mutation_log(&self) -> Vec<MutationRecord> {
        self.authority.mutation_log()
    }

    /// Sends an invocation, and neither waits nor settles. `drain` gives its answer.
    pub fn queue_invoke(&mut self, request: InvokeRequest<Value>) {
        let reply = self.next_in_queue();
        self.authority
            .invoke(request, InvokeOptions::default(), |result| reply(Response::Result(result)));
    }

    /// Sends an event, and neither waits nor settles. `drain` gives its answer.
    pub fn queue_event(&mut self, event_id: &str, payload: Value) {
        let reply = self.next_in_queue();
        self.authority
            .event(event_id, payload, None, |outcome| reply(Response::Event(outcome.result)));
    }

    fn next_in_queue(&mut self) -> impl FnOnce(Response<Value>) + Send + use<> {
        self.queued.push_mut(Slot::new()).filler()
    }

    /// Settles, and waits for the answer to each queued request, in the order they were sent.
    pub fn drain(&mut self) -> Vec<Result<Response<Value>, Error>> {
        let (queued, allowance) = (std::mem::take(&mut self.queued), &mut Allowance::default());
        allowance.add_inputs(queued.len());
        let mut settled = self.settle_within(allowance);
        let answer = |slot: Slot<_>| match slot.take() {
            Some(answer) => Ok(answer),
            None => settled
                .clone()
                .and_then(|()| self.wait_for(allowance, || slot.take()))
                .inspect_err(|error| settled = Err(error.clone())),
        };
        queued.into_iter().map(answer).collect()
    }
}

fn authority_on(
    environment: &Environment,
    program: Arc<Program>,
    clock: Clock,
) -> Result<Authority, Error> {
    let settings = Settings {
        requires_principal: environment.requires_principal
            && program.ir().principal_entity_id.is_some(),
        anonymous_needs_rule: environment.requires_principal,
        page_limit: environment.page_limit,
        // Principals are fixed here, and a timer would make a long `advance` slow.
        live_check_ms: None,
        clock_check_ms: None,
        is_alone: true,
        // A scenario may look at an instance however much later it likes.
        keep_ended_instances_ms: None,
        stores_timers: false,
        max_pending_requests: 1_000_000,
        ..Settings::default()
    };
    let mut authority = Authority::new(program, environment.adapters.clone(), settings)
        .map_err(Error::StartFailed)?;
    if clock.is_of_fixture() {
        authority.set_turn_order(Lockstep::default());
    }
    Ok(authority)
}

fn unknown(kind: &str, id: &str, known: impl Iterator<Item = Id>) -> Error {
    let hint =
        axiom_schema::nearest(id, known.map(Id::as_str)).map(|id| format!(" Did you mean `{id}`?"));
    Error::Refused(format!("The authority has no {kind} `{id:.200}`.{}", hint.unwrap_or_default()))
}
