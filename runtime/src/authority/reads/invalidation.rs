//! What empties a cache: the success of an action that its `invalidateOn` names, and each attempt
//! of that action's effects.

use axiom_schema::Id;
use axiom_schema::graph::Op;
use axiom_schema::ir::ServerIr;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Reads;
use crate::Program;
use crate::authority::core::{Core, FollowUp};

/// For each action, the operations whose caches it empties.
#[derive(Default)]
pub(super) struct Invalidators {
    on_success: FxHashMap<Id, Vec<Id>>,
    /// An effect names the action that holds it, which may be one that a listed action invoked.
    on_effect: FxHashMap<Id, Vec<Id>>,
}

impl Invalidators {
    pub(super) fn new(program: &Program) -> Self {
        let mut all = Self::default();
        for policy in &program.policies().server_cache {
            for &action in &policy.invalidate_on {
                all.on_success.entry(action).or_default().push(policy.operation_id);
            }
            for action in with_invoked(program.ir(), &policy.invalidate_on) {
                all.on_effect.entry(action).or_default().push(policy.operation_id);
            }
        }
        all
    }
}

/// These actions, and all that they can invoke.
fn with_invoked(ir: &ServerIr, actions: &[Id]) -> FxHashSet<Id> {
    let nodes: FxHashMap<_, _> = ir.actions.values().map(|action| (action.id, action)).collect();
    let (mut reached, mut unvisited) = (FxHashSet::default(), actions.to_vec());
    while let Some(id) = unvisited.pop() {
        let Some(action) = nodes.get(&id) else { continue };
        if !reached.insert(id) {
            continue;
        }
        for operation in action.all_operations() {
            if let Op::Invoke { action_id, .. } = operation {
                unvisited.push(*action_id);
            }
        }
    }
    reached
}

impl Reads {
    /// Empties the caches that name one of these actions, once their success is durable.
    pub(in crate::authority) fn stage_invalidation(
        &self,
        core: &mut Core,
        actions: impl IntoIterator<Item = Id>,
    ) {
        let mut emptied = FxHashSet::<Id>::default();
        for action in actions {
            if let Some(operations) = self.invalidators.on_success.get(&action) {
                emptied.extend(operations);
            }
        }
        for operation_id in emptied {
            core.commits.stage_follow_up(FollowUp::Invalidation(operation_id));
        }
    }

    /// An action changes the outside only after its commit, so an answer that was cached between
    /// the commit and the effect is out of date too.
    pub(in crate::authority) fn invalidate_after_effect(&mut self, core: &Core, action_id: Id) {
        let emptied = self.invalidators.on_effect.get(&action_id).cloned();
        for operation_id in emptied.unwrap_or_default() {
            self.invalidate(core, operation_id);
        }
    }

    pub(in crate::authority) fn invalidate(&mut self, core: &Core, operation_id: Id) {
        if let Some(cache) = self.caches.get_mut(&operation_id) {
            cache.invalidate();
        }
        core.adapters.telemetry.count("cache.invalidation", operation_id.as_str(), "ok");
        self.note_cache_levels(core, operation_id);
    }

    pub(in crate::authority) fn empty_caches(&mut self) {
        for cache in self.caches.values_mut() {
            cache.invalidate();
        }
    }

    pub(super) fn note_cache_levels(&mut self, core: &Core, operation_id: Id) {
        let Some(cache) = self.caches.get_mut(&operation_id) else { return };
        let status = cache.status(core.clock().elapsed_ms());
        core.adapters.telemetry.level("cache.entries", operation_id.as_str(), status.entries);
        core.adapters.telemetry.level("cache.bytes", operation_id.as_str(), status.bytes);
    }
}
