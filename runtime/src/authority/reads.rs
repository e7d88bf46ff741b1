//! The caches and batchers of an authority's query operations, and what empties a cache.

use std::sync::Arc;

use axiom_schema::Id;
use axiom_schema::graph::Op;
use axiom_schema::ir::ServerIr;
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Serialize;

use super::Authority;
use super::fetch::Asker;
use super::pipeline::Sequel;
use super::round::Seat;
use super::wiring::Wiring;
use crate::Program;
use crate::policy::batch::{BatchStatus, Batcher};
use crate::policy::cache::{Cache, CacheStatus};
use crate::policy::outbound::CircuitState;

/// A request, or the wait before one. It is cancelled when the last asker lets go of it.
pub(super) type Hold = Arc<dyn Send + Sync>;

/// What the policies of one integration operation have done. A part is absent if its policy is.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct OperationStatus {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<CacheStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<BatchStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub circuit: Option<CircuitState>,
}

#[derive(Default)]
pub(super) struct Reads {
    /// By operation, as are the batchers.
    pub caches: FxHashMap<Id, Cache<Seat>>,
    pub batchers: FxHashMap<Id, Batcher>,
    /// Everyone who still waits for an answer of an operation.
    pub wanted: FxHashMap<(Id, Asker), Option<Hold>>,
    /// A cancelled one counts until its adapter has answered.
    pub open_batches: usize,
    /// By action: the operations whose caches its success empties.
    emptied_by_success: FxHashMap<Id, Vec<Id>>,
    /// The same for the effects that an action holds.
    emptied_by_effects: FxHashMap<Id, Vec<Id>>,
}

impl Reads {
    pub(super) fn new(program: &Program, wiring: &Wiring) -> Self {
        let (mut reads, policies) = (Self::default(), program.policies());
        for policy in &policies.server_cache {
            let id = policy.operation_id;
            reads.caches.insert(id, Cache::new(policy.clone(), wiring.identity_field_id));
            for &action in &policy.invalidate_on {
                reads.emptied_by_success.entry(action).or_default().push(id);
            }
            for action in with_invoked(program.ir(), &policy.invalidate_on) {
                reads.emptied_by_effects.entry(action).or_default().push(id);
            }
        }
        for policy in &policies.batch_policy {
            let batcher = Batcher { policy: policy.clone(), status: BatchStatus::default() };
            reads.batchers.insert(policy.operation_id, batcher);
        }
        reads
    }

    pub(super) fn is_wanted(&self, operation_id: Id, asker: Asker) -> bool {
        self.wanted.contains_key(&(operation_id, asker))
    }

    pub(super) fn hold(&mut self, operation_id: Id, asker: Asker, hold: Hold) {
        self.wanted.entry((operation_id, asker)).and_modify(|held| *held = Some(hold));
    }

    pub(super) fn cancel(&mut self, operation_id: Id, asker: Asker) {
        self.wanted.remove(&(operation_id, asker));
    }

    pub(super) fn count_batch(&mut self, operation_id: Id, count: impl FnOnce(&mut BatchStatus)) {
        self.batchers.entry(operation_id).and_modify(|batcher| count(&mut batcher.status));
    }
}

/// These actions, and all that they can invoke.
fn with_invoked(ir: &ServerIr, actions: &[Id]) -> FxHashSet<Id> {
    let nodes: FxHashMap<_, _> = ir.actions.values().map(|action| (action.id, action)).collect();
    let (mut reached, mut unvisited) = (FxHashSet::default(), actions.to_vec());
    while let Some(id) = unvisited.pop() {
        if let Some(action) = nodes.get(&id).filter(|_| reached.insert(id)) {
            let callee = |op: &Op| {
                if let Op::Invoke { action_id, .. } = op { Some(*action_id) } else { None }
            };
            unvisited.extend(action.all_operations().filter_map(callee));
        }
    }
    reached
}

impl Authority {
    /// `None` if there is no such operation.
    pub fn operation_status(&mut self, operation_id: &str) -> Option<OperationStatus> {
        let id = Id::existing(operation_id).filter(|id| self.operation(*id).is_some())?;
        let now_ms = self.counters.clock.elapsed_ms();
        Some(OperationStatus {
            cache: self.reads.caches.get_mut(&id).map(|cache| cache.status(now_ms)),
            batch: self.reads.batchers.get(&id).map(|batcher| batcher.status.clone()),
            circuit: self.wiring.outbound.get(&id).and_then(|rule| self.circuits.state(rule)),
        })
    }

    /// Empties the caches that name one of these actions, once their success is certain.
    pub(super) fn stage_invalidation(&mut self, actions: impl IntoIterator<Item = Id>) {
        let emptied = actions
            .into_iter()
            .filter_map(|action| self.reads.emptied_by_success.get(&action))
            .flatten();
        for operation_id in emptied.collect::<FxHashSet<_>>() {
            self.pipeline.stage_sequel(Sequel::Invalidation(*operation_id));
        }
    }

    /// An action changes the outside only after its commit, so what was read in between is out of
    /// date too.
    pub(super) fn invalidate_after_effect(&mut self, action_id: Id) {
        let emptied = self.reads.emptied_by_effects.get(&action_id).cloned();
        emptied.into_iter().flatten().for_each(|operation_id| self.invalidate(operation_id));
    }

    pub(super) fn invalidate(&mut self, operation_id: Id) {
        self.reads.caches.entry(operation_id).and_modify(Cache::invalidate);
        self.adapters.telemetry.count("cache.invalidation", operation_id.as_str(), "ok");
        self.note_cache_levels(operation_id);
    }

    pub(super) fn note_cache_levels(&mut self, operation_id: Id) {
        let Some(cache) = self.reads.caches.get_mut(&operation_id) else { return };
        let status = cache.status(self.counters.clock.elapsed_ms());
        self.adapters.telemetry.level("cache.entries", operation_id.as_str(), status.entries);
        self.adapters.telemetry.level("cache.bytes", operation_id.as_str(), status.bytes);
    }
}
