//! The authority: the only way into and out of an application's state.
//!
//! It is a state machine with no thread of its own. A host submits work, fires timers and calls
//! [`Authority::settle`]; every answer comes through a callback, from within `settle` or the call
//! that submitted the work.

mod blobs;
mod call;
mod claims;
mod dead_letters;
mod delivery;
mod dispatch;
mod feed;
mod fetch;
mod forms;
mod inbox;
mod inserts;
mod ledger;
mod lifecycle;
mod lists;
mod outbox;
mod outcome;
mod owners;
mod pipeline;
mod public;
mod query;
mod reads;
mod receipts;
mod request;
mod round;
mod sessions;
mod slots;
mod streams;
mod subscription;
mod sweep;
mod ticks;
mod traces;
mod turns;
mod wiring;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};
use schemars::JsonSchema;
use serde::Serialize;
use smallvec::SmallVec;
use smol_str::{SmolStr, ToSmolStr, format_smolstr};

pub use dead_letters::Handling;
pub(crate) use delivery::MAX_HELD_BACK;
pub use dispatch::{EventKey, EventOutcome, Firing};
pub use feed::{DeliveryOutcome, DeliveryStatus, Feed};
pub use forms::FormPass;
pub use inbox::Handle;
pub(crate) use lists::Lists;
pub use lists::RowResponse;
pub use public::{public_diagnostic, public_response};
pub use reads::OperationStatus;
pub(crate) use receipts::ExactAnswer;
pub use request::InvokeOptions;
pub use subscription::{LastFailure, SubscriptionRecord, SubscriptionState};
pub(crate) use wiring::missing_source;

use crate::adapter::{Adapters, Clock, Report};
use crate::engine::{Caller, Draws, Engine};
pub use crate::policy::batch::BatchStatus;
pub use crate::policy::cache::CacheStatus;
use crate::policy::outbound;
pub use crate::policy::outbound::CircuitState;
use crate::telemetry::{Span, Telemetry};
use crate::{Program, Value};

const MUTATION_LOG_LENGTH: usize = 1000;

/// The bounds and choices of a deployment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Withholds snapshots and `changes` from anonymous callers.
    pub requires_principal: bool,
    /// In a graph with a principal entity, anonymous callers reach only an action or an event's
    /// stream whose own rule admits them.
    pub anonymous_needs_rule: bool,
    /// Beyond this many unanswered requests, the next gets `AUTHORITY_BUSY`.
    pub max_pending_requests: usize,
    /// Beyond this, the receipts of commits go before their 24 hours are over.
    pub max_receipt_bytes: usize,
    /// How many refusals are kept for replay, for each caller.
    pub refusals_per_caller: usize,
    /// Beyond this many dead letters, or this many bytes of them, the oldest goes.
    pub max_dead_letters: usize,
    pub max_dead_letter_bytes: usize,
    /// For a query that declares none, and for authenticating, connecting and looking up a blob.
    pub call_timeout_ms: f64,
    /// For one attempt of an effect.
    pub effect_timeout_ms: f64,
    pub max_concurrent_effects: usize,
    /// Beyond this many unfinished effects, an action that asks for another gets `AUTHORITY_BUSY`.
    pub max_pending_effects: usize,
    /// How often a turn is run again because another instance committed first.
    pub conflict_retries: u32,
    /// How long an instance that has gone quiet keeps its effects. It must cover the skew between
    /// instances' clocks.
    pub lease_ms: f64,
    /// The order of conformance fixtures: a turn lasts through its queries and its commit.
    pub is_lockstep: bool,
    /// Whether a store may block the host's thread for a commit while the authority has nothing
    /// else to do.
    pub may_block: bool,
    /// How long a subscription that is out of attempts waits before it starts anew, if it is
    /// required or declares no `reconnect`. Without it, it stays failed.
    pub restart_subscriptions_after_ms: Option<f64>,
    /// Whether timed triggers go on across a restart. If not, each start arms them anew, as Axiom
    /// 0.9 does.
    pub stores_timers: bool,
    /// Whether the effects of a storage without `retry` are tried until they succeed or the store
    /// refuses for good.
    pub retries_storage_effects: bool,
    /// Leaves the integrations' unfinished effects in the store, for a host whose integrations are
    /// stubs.
    pub holds_earlier_effects: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            requires_principal: false,
            max_pending_requests: 10_000,
            anonymous_needs_rule: false,
            max_receipt_bytes: 256 << 20,
            refusals_per_caller: 256,
            max_dead_letters: 10_000,
            max_dead_letter_bytes: 64 << 20,
            call_timeout_ms: 30_000.0,
            effect_timeout_ms: 60_000.0,
            max_concurrent_effects: 64,
            max_pending_effects: 100_000,
            conflict_retries: 32,
            lease_ms: 10_000.0,
            is_lockstep: false,
            may_block: false,
            restart_subscriptions_after_ms: None,
            stores_timers: true,
            retries_storage_effects: false,
            holds_earlier_effects: false,
        }
    }
}

impl Settings {
    /// The defaults of a server. It faces strangers, and outages that no script ends.
    pub fn for_server(program: &Program) -> Self {
        Self {
            requires_principal: program.ir().principal_entity_id.is_some(),
            anonymous_needs_rule: true,
            restart_subscriptions_after_ms: Some(5000.0),
            retries_storage_effects: true,
            ..Self::default()
        }
    }
}

/// An action that committed. It holds no value of the application but the caller's identity.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MutationRecord {
    #[schemars(with = "String")]
    pub transaction_id: SmolStr,
    pub action_id: Id,
    /// Absent if a caller invoked the action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub principal: Option<Value>,
    pub revision: u64,
    #[schemars(with = "Vec<Id>")]
    state_ids: SmallVec<[Id; 2]>,
}

pub(crate) struct Counters {
    clock: Arc<dyn Clock>,
    transactions: u64,
}

impl Draws for Counters {
    fn now(&mut self) -> SmolStr {
        self.clock.now().to_smolstr()
    }

    fn uuid(&mut self) -> SmolStr {
        self.clock.uuid()
    }

    fn transaction_id(&mut self) -> SmolStr {
        self.transactions += 1;
        format_smolstr!("tx_{}", self.transactions)
    }
}

impl Counters {
    pub(crate) fn new(clock: Arc<dyn Clock>) -> Self {
        Self { clock, transactions: 0 }
    }

    pub(crate) fn caller<'a>(&'a mut self, principal: &'a Value) -> Caller<'a> {
        Caller { principal, draws: self }
    }
}

/// One running application. Deep values recurse, so drive it inside `axiom_schema::with_stack`.
///
/// Dropping it is a crash: nothing more is stored, deliveries are answered `stopped`, and requests
/// not at all.
pub struct Authority {
    program: Arc<Program>,
    wiring: Arc<wiring::Wiring>,
    adapters: Adapters,
    settings: Settings,
    /// Names this authority in leases.
    instance: SmolStr,
    /// The engine and the ledger run ahead of the store by what the pipeline holds.
    engine: Engine,
    ledger: ledger::Ledger,
    pipeline: pipeline::Pipeline,
    counters: Counters,
    life: lifecycle::Life,
    inbox: inbox::Inbox,
    queues: turns::Queues,
    outbox: outbox::Outbox,
    receipts: receipts::Receipts,
    retries: dead_letters::Retries,
    reads: reads::Reads,
    rounds: round::Rounds,
    circuits: outbound::Circuits,
    ticks: ticks::Ticks,
    subscriptions: Vec<subscription::Subscription>,
    streams: Vec<streams::Stream>,
    pins: claims::Pins,
    mutations: VecDeque<MutationRecord>,
    /// Set within [`traced`](Self::traced).
    incoming_trace: Option<Span>,
}

impl Authority {
    /// Fails if an adapter is missing. Nothing happens until [`start`](Self::start).
    pub fn new(
        program: Arc<Program>,
        mut adapters: Adapters,
        settings: Settings,
    ) -> Result<Self, Vec<Diagnostic>> {
        wiring::check_adapters(&program, &adapters)?;
        if !adapters.telemetry.is_on() {
            adapters.telemetry = Telemetry::new(program.policies(), adapters.timers.clock());
        }
        let wiring = Arc::new(wiring::Wiring::new(&program));
        let circuits = outbound::install(&program, &wiring.outbound, &mut adapters);
        Ok(Self {
            instance: uuid::Uuid::new_v4().to_smolstr(),
            engine: Engine::new(Arc::clone(&program)),
            ledger: Default::default(),
            pipeline: pipeline::Pipeline::new(adapters.persistence.is_shared()),
            counters: Counters::new(Arc::clone(adapters.timers.clock())),
            life: Default::default(),
            inbox: inbox::Inbox::new(adapters.waker.clone()),
            queues: Default::default(),
            outbox: Default::default(),
            receipts: Default::default(),
            retries: Default::default(),
            reads: reads::Reads::new(&program, &wiring),
            rounds: Default::default(),
            circuits,
            ticks: Default::default(),
            subscriptions: program
                .ir()
                .subscriptions
                .iter()
                .map(|node| subscription::Subscription::new(node, &wiring))
                .collect(),
            streams: streams::of(&program, &**adapters.timers.clock()),
            pins: Default::default(),
            mutations: VecDeque::new(),
            incoming_trace: None,
            program,
            wiring,
            adapters,
            settings,
        })
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// Any state, server-only ones too, or why its derivation fails. It includes the turns whose
    /// commit is still on its way to the store.
    pub fn read_state(&mut self, state_id: &str) -> Option<Result<Value, Diagnostic>> {
        self.engine.read(state_id, self.counters.caller(&Value::Null))
    }

    /// As [`read_state`](Self::read_state), and `None` for a derivation that fails.
    pub fn state(&mut self, state_id: &str) -> Option<Value> {
        self.read_state(state_id)?.ok()
    }

    /// The newest actions that this instance committed, oldest first.
    pub fn mutation_log(&self) -> Vec<MutationRecord> {
        self.mutations.iter().cloned().collect()
    }

    fn log_mutation(&mut self, record: MutationRecord) {
        if self.mutations.len() == MUTATION_LOG_LENGTH {
            self.mutations.pop_front();
        }
        self.mutations.push_back(record);
    }

    fn is_reporting(&self) -> bool {
        self.adapters.reports.is_some() || self.adapters.telemetry.is_on()
    }

    fn report(&self, report: impl FnOnce() -> Report) {
        let Some(report) = self.is_reporting().then(report) else { return };
        self.observe_report(&report);
        let Some(sink) = &self.adapters.reports else { return };
        if catch_unwind(AssertUnwindSafe(|| sink.report(report))).is_err() {
            tracing::error!("the report sink panicked");
        }
    }
}
