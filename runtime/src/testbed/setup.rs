//! From a world's description to its adapters.

use std::collections::HashMap;
use std::sync::Arc;

use axiom_engine::PageLimit;
use axiom_schema::ir::SubscriptionNode;
use axiom_schema::{Diagnostic, Id};

use super::drive::Slot;
use super::world::{BlobScript, BlobSeed, InitialState, World};
use super::{Clock, ScriptedIntegration, ScriptedSource};
use crate::adapter::{
    self, Adapters, BlobInfo, Commit, CommitOutcome, Completion, KnownCredentials, MemoryBlobStore,
    Persistence, RevisedState, SystemClock, Timers, Version, VirtualClock,
};
use crate::authority::missing_source;
use crate::migration::Stamp;
use crate::{Program, StateWrite, Value};

const MAX_REVISION: u64 = (1 << 53) - 1;

/// The adapters of a testbed, which outlast a restart of its authority.
pub(super) struct Environment {
    pub adapters: Adapters,
    pub principals: HashMap<String, Value>,
    pub requires_principal: bool,
    pub page_limit: usize,
    /// Absent on the real clock.
    pub virtual_clock: Option<Arc<VirtualClock>>,
    pub source: Arc<ScriptedSource>,
    pub stores: HashMap<Id, Arc<MemoryBlobStore>>,
}

impl Environment {
    pub(super) fn new(
        store: Arc<dyn Persistence>,
        program: &Program,
        world: World,
        clock: Clock,
    ) -> Result<Self, Vec<Diagnostic>> {
        let ir = program.ir();
        let World {
            principals,
            mut initial_state,
            dataset,
            external_adapters,
            external_subscriptions,
            blob_stores,
            ..
        } = world;
        let virtual_clock = match clock {
            Clock::Virtual => Some(Arc::new(VirtualClock::default())),
            Clock::Conformance => Some(Arc::new(VirtualClock::conformance())),
            Clock::WorkflowFixture => {
                Some(Arc::new(VirtualClock::conformance().starting_at(1_000_000)))
            }
            Clock::Real => None,
        };
        let time: Arc<dyn adapter::Clock> = virtual_clock
            .clone()
            .map_or_else(|| Arc::new(SystemClock::default()) as _, |it| it as _);
        let timers = Timers::new(Arc::clone(&time));
        let page_limit = world.page_limit.unwrap_or(PageLimit::default().0);
        if page_limit == 0 {
            return Err(vec![Diagnostic::error(
                "LIMIT_EXCEEDED",
                "`pageLimit` must be 1 or more.",
            )]);
        }
        for (entity_id, rows) in dataset {
            match Id::existing(&entity_id).and_then(|id| program.table_of(id)) {
                Some(table) => initial_state.push(InitialState {
                    state_id: table.to_string(),
                    value: rows.into(),
                    revision: 0,
                }),
                // A conformance fixture may seed an entity that none of its queries reads.
                None if clock.is_of_fixture() => {}
                None => return Err(vec![no_table(&entity_id)]),
            }
        }
        seed(&*store, program, initial_state).map_err(|why| vec![why])?;
        let mut adapters = Adapters::new(store, timers.clone());

        // A conformance fixture names every integration, and need name no subscription or store.
        let is_fixture = clock.is_of_fixture();
        let scripts = external_adapters.or_else(|| is_fixture.then(Default::default));
        for id in ir.integrations.iter().map(|integration| integration.id) {
            if let Some(script) = scripts
                .as_ref()
                .map_or_else(|| Some(Default::default()), |all| all.get(id.as_str()).cloned())
            {
                adapters
                    .integrations
                    .insert(id, Arc::new(ScriptedIntegration::new(script, timers.clone())));
            }
        }

        if let Some(scripts) = external_subscriptions.as_ref().filter(|_| !is_fixture) {
            let is_unscripted = |node: &&SubscriptionNode| {
                !scripts.contains_key(node.id.as_str())
                    && !node.source.as_ref().is_some_and(|name| scripts.contains_key(name))
            };
            let missing: Vec<_> = ir
                .subscriptions
                .iter()
                .filter(is_unscripted)
                .map(|node| missing_source(node.id))
                .collect();
            if !missing.is_empty() {
                return Err(missing);
            }
        }
        let source =
            Arc::new(ScriptedSource::new(external_subscriptions.unwrap_or_default(), timers));
        adapters.sources.extend(
            ir.subscriptions.iter().map(|node| (node.integration_id, Arc::clone(&source) as _)),
        );

        let mut stores = HashMap::new();
        for id in ir.storages.iter().map(|storage| storage.id) {
            let script = blob_stores.as_ref().and_then(|all| all.get(id.as_str()).cloned());
            if let Some(script) =
                script.or_else(|| (is_fixture || blob_stores.is_none()).then(Default::default))
            {
                stores.insert(id, Arc::new(stocked(script, Arc::clone(&time))));
            }
        }
        adapters.blob_stores.extend(stores.iter().map(|(id, store)| (*id, Arc::clone(store) as _)));
        let mut environment = Self {
            adapters,
            principals: HashMap::new(),
            requires_principal: world.requires_principal,
            page_limit,
            virtual_clock,
            source,
            stores,
        };
        environment.set_principals(program, principals.into_iter().collect());
        Ok(environment)
    }

    pub(super) fn set_principals(&mut self, program: &Program, principals: HashMap<String, Value>) {
        self.principals.clone_from(&principals);
        let is_strict = self.requires_principal && program.ir().principal_entity_id.is_some();
        self.adapters.authenticator = Some(if is_strict {
            Arc::new(KnownCredentials(principals))
        } else {
            Arc::new(principals)
        });
    }
}

fn no_table(entity_id: &str) -> Diagnostic {
    let message = format!("`dataset` names `{entity_id:.200}`, which is no entity with a table.");
    Diagnostic::error("UNKNOWN_QUERY_ENTITY", message)
}

fn seed(
    store: &dyn Persistence,
    program: &Program,
    states: Vec<InitialState>,
) -> Result<(), Diagnostic> {
    let mut commit = Commit::default();
    for InitialState { state_id, value, revision } in states {
        if revision > MAX_REVISION {
            let message =
                format!("The revision of `{state_id}` in `initialState` is above 2^53 - 1.");
            return Err(Diagnostic::error("LIMIT_EXCEEDED", message));
        }
        commit.version = Version { revision: commit.version.revision.max(revision), sequence: 1 };
        let value = program.state_in_utc(&state_id, &value);
        commit
            .states
            .push(RevisedState { revision, write: StateWrite::whole(Id::new(&state_id), &value) });
    }
    // Data without a stamp would be taken for that of the first schema.
    if !commit.is_empty() && program.ir().declares_schema() {
        let (key, stamp) = Stamp::at(1).for_program(program).into_entry();
        commit.entries.push((key, Some(stamp)));
    }
    let slot = Slot::new();
    store.commit(commit, Completion::new(slot.filler()));
    let error = match slot.take() {
        Some(Ok(CommitOutcome::Durable)) => return Ok(()),
        Some(Ok(CommitOutcome::Conflict)) => "it is not empty".to_owned(),
        Some(Err(error)) => error.message,
        None => "it does not answer at once".to_owned(),
    };
    Err(Diagnostic::error("PERSISTENCE_FAILED", format!("The store cannot be used: {error}")))
}

fn stocked(script: BlobScript, clock: Arc<dyn adapter::Clock>) -> MemoryBlobStore {
    let store = MemoryBlobStore::new(clock, script.fail_on.unwrap_or_default());
    for BlobSeed { key, media_type, filename, text, lifecycle } in script.objects {
        store.seed(
            BlobInfo { key, media_type, filename, lifecycle, ..BlobInfo::default() },
            text.as_bytes(),
        );
    }
    store
}
