//! The authority: the only way into and out of an application's state.
//!
//! It is a state machine with no thread of its own. A host submits work, fires timers and calls
//! [`Authority::settle`]. Every answer comes through a callback, from within `settle` or from the
//! call that submitted the work.
//!
//! The `core` module takes turns and makes commits, and knows no component. Each component keeps
//! its state in private fields, has the core do what must be durable, and declares its own public
//! methods of [`Authority`]. A component uses only those that come before it in that struct.
//!
//! To add a component, give it a module and a field here. It queues its work with `Queue::chore`,
//! or as a `Work` of its own, and keeps what must outlive a restart with `Core::stage_fact`. To
//! fire triggers it implements `dispatch::Origin`. The private methods at the end of this file are
//! all that the core tells the components, and `lifecycle` starts and stops them.

mod actions;
mod backoff;
mod blobs;
mod callers;
mod codes;
mod core;
mod cursors;
mod dead_letters;
mod dispatch;
mod effects;
mod events;
mod instances;
mod integrations;
mod lifecycle;
mod lists;
mod live;
mod mutations;
mod needs;
mod public;
mod queries;
mod reads;
mod receipts;
mod requests;
mod retries;
mod schedules;
mod settings;
mod slices;
mod snapshots;
mod streams;
mod subscriptions;
#[cfg(test)]
mod tests;
mod timers;
mod workflows;

use std::sync::Arc;

use axiom_schema::Diagnostic;

pub use self::blobs::FormPass;
use self::core::{Core, FollowUp};
pub use self::core::{Deferrable, Handle, TurnOrder};
pub use self::events::{EventKey, EventOutcome};
pub use self::lists::RowResponse;
pub use self::live::{LiveNews, LiveStatus, LiveStream, LiveTotals, apply_live_changes, live_key};
pub use self::mutations::MutationRecord;
pub(crate) use self::needs::missing_source;
pub use self::public::{public_diagnostic, public_response};
pub use self::queries::{QueryRun, QueryStart};
pub use self::reads::OperationStatus;
pub use self::requests::InvokeOptions;
pub use self::retries::Handling;
pub use self::settings::Settings;
pub(crate) use self::subscriptions::MAX_HELD_BACK;
pub use self::subscriptions::{LastError, SubscriptionRecord, SubscriptionState};
pub use self::workflows::{
    Asker, CancelledWorkflow, StartedWorkflow, WorkflowHistoryEntry, WorkflowView,
};
use crate::adapter::{Adapters, Stored, Version};
pub use crate::adapter::{DeliveryOutcome, DeliveryStatus, Feed, Firing};
use crate::telemetry::{Span, Telemetry};
pub use crate::transport::batch::BatchStatus;
pub use crate::transport::cache::CacheStatus;
pub use crate::transport::outbound::CircuitState;
use crate::{Program, Value};

/// One running application. Deep values recurse, so drive it inside `axiom_schema::with_stack`.
///
/// Dropping it is a crash: nothing more is stored, deliveries are answered `stopped`, and requests
/// are not answered at all.
pub struct Authority {
    core: Core,
    mutations: mutations::MutationLog,
    receipts: receipts::Receipts,
    streams: streams::Streams,
    cursors: cursors::Cursors,
    scans: queries::Scans,
    live: live::Live,
    slices: slices::Slices,
    instances: instances::Instances,
    blobs: blobs::Blobs,
    reads: reads::Reads,
    events: Arc<dispatch::Events>,
    effects: effects::Effects,
    timers: timers::TimedTriggers,
    schedules: schedules::Schedules,
    workflows: workflows::Workflows,
    subscriptions: subscriptions::Subscriptions,
    retries: retries::Retries,
    lifecycle: lifecycle::Lifecycle,
}

impl Authority {
    /// Fails if an adapter is missing. Nothing happens until [`start`](Self::start).
    pub fn new(
        program: Arc<Program>,
        mut adapters: Adapters,
        settings: Settings,
    ) -> Result<Self, Vec<Diagnostic>> {
        needs::check_adapters(&program, &adapters)?;
        if !adapters.telemetry.is_on() {
            adapters.telemetry = Telemetry::new(program.policies(), adapters.timers.clock());
        }
        let integrations = Arc::new(integrations::Integrations::install(&program, &mut adapters));
        let events = Arc::new(dispatch::Events::new(&program));
        Ok(Self {
            mutations: Default::default(),
            receipts: Default::default(),
            streams: streams::Streams::new(&program, &**adapters.timers.clock()),
            cursors: Default::default(),
            scans: Default::default(),
            live: live::Live::new(&settings),
            slices: Default::default(),
            instances: instances::Instances::new(&program),
            blobs: Default::default(),
            reads: reads::Reads::new(&program, Arc::clone(&integrations)),
            effects: effects::Effects::new(integrations, Arc::clone(&events)),
            timers: Default::default(),
            schedules: Default::default(),
            workflows: Default::default(),
            subscriptions: subscriptions::Subscriptions::new(&program, &events),
            retries: Default::default(),
            lifecycle: Default::default(),
            events,
            core: Core::new(program, adapters, settings),
        })
    }

    /// Replaces the usual order of work. Call it while no work is [pending](Self::pending).
    pub fn set_turn_order(&mut self, order: impl TurnOrder + 'static) {
        self.core.queue.order = Box::new(order);
    }

    /// Takes what the host has read of the store, so that the start asks only for what has changed
    /// since. It does nothing once the authority has begun to read for itself.
    pub fn preload(&mut self, stored: Stored) {
        self::core::preload(self, stored);
    }

    /// Does all that can be done without waiting for an adapter or a timer.
    pub fn settle(&mut self) {
        while self.step() {}
    }

    /// Reads the inbox and runs one turn or slice, so that a host can do its own work between
    /// turns. Returns false once there is nothing left to do.
    pub fn step(&mut self) -> bool {
        let has_taken_turn = self::core::take_turn(self);
        let has_taken_slice = slices::take_slice(self, has_taken_turn);
        let has_queued = workflows::look(self);
        self.lifecycle.finish_stopping(&self.core);
        has_taken_turn || has_taken_slice || has_queued
    }

    /// How much work is queued, or waits for an adapter. A host that drains waits for 0 before it
    /// stops.
    pub fn pending(&self) -> usize {
        self.core.pending() + self.scans.len() + usize::from(self.live.has_work())
    }

    /// Changes [`Settings::may_block`], for a host that runs the authority on more than one thread.
    pub fn set_may_block(&mut self, may_block: bool) {
        self.core.settings.may_block = may_block;
    }

    pub fn handle(&self) -> Handle {
        self.core.handle()
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.core.program
    }

    pub fn telemetry(&self) -> &Telemetry {
        &self.core.adapters.telemetry
    }

    /// The invocations and events that `submit` asks for are steps under `parent`.
    pub fn traced(&mut self, parent: Option<Span>, submit: impl FnOnce(&mut Self)) {
        self.core.admission.trace = parent;
        submit(self);
        self.core.admission.trace = None;
    }

    /// The newest revision that is known to be durable.
    pub fn revision(&self) -> u64 {
        self.core.commits.durable_revision()
    }

    /// Whether other instances commit to the same store.
    pub fn shares_store(&self) -> bool {
        self.core.commits.is_shared()
    }

    /// Any state, server-only ones too, or why its derivation fails. It includes the turns whose
    /// commit is still on its way to the store.
    pub fn read_state(&mut self, state_id: &str) -> Option<Result<Value, Diagnostic>> {
        self.core.state.read(state_id, &mut self.core.draws)
    }

    /// As [`read_state`](Self::read_state), and `None` for a derivation that fails.
    pub fn state(&mut self, state_id: &str) -> Option<Value> {
        self.core.value_of(state_id)
    }

    /// The newest actions that this instance committed, oldest first.
    pub fn mutation_log(&self) -> Vec<MutationRecord> {
        self.mutations.records()
    }

    /// Something that a turn staged has become durable. The turn has not been answered yet.
    fn on_durable(&mut self, follow_up: FollowUp) {
        let core = &mut self.core;
        match follow_up {
            FollowUp::Mutation(record) => self.mutations.push(record),
            FollowUp::Effect(key, outbound) => {
                self.effects.take_up(core, key, &outbound.record, false);
            }
            FollowUp::Invalidation(operation_id) => self.reads.invalidate(core, operation_id),
            FollowUp::Report(report) => core.report(|| *report),
        }
    }

    /// A commit is about to be sent, and the state holds nothing later.
    fn on_send(&mut self, version: Version) {
        self.live.note_sent(&mut self.core, version);
    }

    /// A commit is durable, and all its turns have been answered.
    fn on_commit(&mut self) {
        self.streams.wake(self.core.commits.durable_revision());
        self.live.note_durable();
    }

    /// The whole store has been read anew, and may have gone back in time.
    fn on_load(&mut self) {
        self.reads.empty_caches();
        self.live.note_load();
        self.instances.note_load();
        self.workflows.release_starters();
    }

    /// The store may hold work that nobody is attending to, because a commit was in doubt or
    /// another instance has gone away.
    fn on_recheck(&mut self) {
        workflows::recheck(self);
        effects::resume(&mut self.core, |authority, outcome| {
            retries::take_up(authority);
            let core = &mut authority.core;
            // An authority before this one may have left a lease on an effect.
            let may_find_more =
                !core.settings.is_alone || core.ledger.oldest(core::Group::Effects).is_some();
            if outcome.is_err() || core.commits.is_shared() && may_find_more {
                core.recheck_later();
            }
        });
    }
}
