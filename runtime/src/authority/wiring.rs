//! What the authority looks up in a Server IR, worked out once.

use std::sync::Arc;

use axiom_schema::graph::{LifecycleEvent, Retry, RetryPolicy, Type, When};
use axiom_schema::ir::ServerIr;
use axiom_schema::{Diagnostic, FieldId, Id};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Program;
use crate::adapter::Adapters;
use crate::policy::outbound::Rule;

pub(super) struct EventWiring {
    pub id: Id,
    /// `None` if the graph lacks the event, which something that was stored under an earlier graph
    /// may still name.
    pub payload_type: Option<Type>,
    /// Positions in the IR's triggers.
    pub triggers: Vec<usize>,
    /// Whether a trigger's action may have to wait for an adapter.
    pub may_wait: bool,
}

pub(super) struct Wiring {
    pub events: FxHashMap<&'static str, Arc<EventWiring>>,
    /// Positions in the IR's storages.
    pub storages: FxHashMap<&'static str, usize>,
    /// Positions in the IR's integration operations.
    pub operations: FxHashMap<Id, usize>,
    /// By operation id.
    pub outbound: FxHashMap<Id, Rule>,
    pub startup_triggers: Vec<usize>,
    pub identity_field_id: Option<FieldId>,
    /// The entities whose records are, or may hold, references to blobs.
    blob_holders: FxHashSet<Id>,
}

impl Wiring {
    pub(super) fn new(program: &Program) -> Self {
        let ir = program.ir();
        let fired_at = |moment| {
            let fires = move |when: &When| matches!(when, When::Lifecycle { event, .. } if *event == moment);
            (0..ir.triggers.len()).filter(move |&position| fires(&ir.triggers[position].when))
        };
        let principal = ir.principal_entity_id.and_then(|id| program.entity(id));
        let mut wiring = Self {
            events: FxHashMap::default(),
            storages: ir.storages.iter().map(|storage| storage.id.as_str()).zip(0..).collect(),
            operations: ir.integration_operations.iter().map(|(id, _)| *id).zip(0..).collect(),
            outbound: Rule::all(program),
            startup_triggers: fired_at(LifecycleEvent::ApplicationStart)
                .chain(fired_at(LifecycleEvent::RuntimeReady))
                .collect(),
            identity_field_id: principal.and_then(|(_, entity)| entity.identity_field_id),
            blob_holders: blob_holders(ir),
        };
        let mut bound = FxHashMap::<_, Vec<usize>>::default();
        for (position, trigger) in ir.triggers.iter().enumerate() {
            bound.entry(trigger.event_id()).or_default().push(position);
        }
        for event in &ir.events {
            let triggers = bound.remove(&Some(event.id)).unwrap_or_default();
            let may_wait = triggers
                .iter()
                .filter_map(|&at| program.action(ir.triggers[at].action_id.as_str()))
                .any(|action| {
                    let mut types = action
                        .parameters
                        .iter()
                        .filter_map(|parameter| parameter.value_type.as_ref());
                    !action.queries.is_empty()
                        || types.any(|declared| wiring.may_hold_blobs(declared))
                });
            let wired = EventWiring {
                id: event.id,
                payload_type: Some(event.payload_type.clone()),
                triggers,
                may_wait,
            };
            wiring.events.insert(event.id.as_str(), Arc::new(wired));
        }
        wiring
    }

    pub(super) fn event(&self, id: Id) -> Arc<EventWiring> {
        let lost = || {
            Arc::new(EventWiring { id, payload_type: None, triggers: Vec::new(), may_wait: false })
        };
        self.events.get(id.as_str()).cloned().unwrap_or_else(lost)
    }

    pub(super) fn may_hold_blobs(&self, declared: &Type) -> bool {
        declared.core().entity().is_some_and(|id| self.blob_holders.contains(&id))
    }
}

fn blob_holders(ir: &ServerIr) -> FxHashSet<Id> {
    let mut containers = FxHashMap::<Id, Vec<Id>>::default();
    for entity in &ir.entities {
        for held in entity.fields.iter().filter_map(|field| field.value_type.core().entity()) {
            containers.entry(held).or_default().push(entity.id);
        }
    }
    let mut holders = FxHashSet::default();
    let mut unvisited: Vec<_> = ir.storages.iter().map(|storage| storage.blob_entity_id).collect();
    while let Some(entity) = unvisited.pop() {
        holders.insert(entity);
        unvisited.extend(containers.remove(&entity).unwrap_or_default());
    }
    holders
}

pub(super) fn check_adapters(
    program: &Program,
    adapters: &Adapters,
) -> Result<(), Vec<Diagnostic>> {
    let ir = program.ir();
    let missing = |code: &'static str, id: Id, message: String| {
        let mut diagnostic = Diagnostic::error(code, message);
        diagnostic.node_id = Some(id);
        diagnostic
    };
    let is_inserted =
        |id| adapters.persistence.takes_inserts() && program.insert_batch(id).is_some();
    let used: FxHashSet<_> = ir
        .integration_operations
        .values()
        .filter(|it| !is_inserted(it.id))
        .map(|operation| operation.integration_id)
        .collect();
    let integrations = (ir.integrations.iter().map(|integration| integration.id))
        .filter(|id| used.contains(id) && !adapters.integrations.contains_key(id))
        .map(|id| {
            missing(
                "INTEGRATION_ADAPTER_MISSING",
                id,
                format!("The integration `{id}` has no adapter."),
            )
        });
    let sources = (ir
        .subscriptions
        .iter()
        .filter(|node| !adapters.sources.contains_key(&node.integration_id)))
    .map(|node| missing_source(node.id));
    let stores = (ir
        .storages
        .iter()
        .map(|storage| storage.id)
        .filter(|id| !adapters.blob_stores.contains_key(id)))
    .map(|id| missing("BLOB_STORE_MISSING", id, format!("The storage `{id}` has no store.")));
    let batches = (ir.integration_operations.values())
        .filter(|node| {
            program.policies().batch_policy.iter().any(|policy| policy.operation_id == node.id)
        })
        .filter(|node| {
            adapters
                .integrations
                .get(&node.integration_id)
                .is_some_and(|adapter| !adapter.takes_batches())
        })
        .map(|node| {
            missing(
                "BATCH_UNSUPPORTED",
                node.id,
                format!("The adapter of `{}` takes no batches.", node.id),
            )
        });
    let diagnostics: Vec<_> = integrations.chain(sources).chain(stores).chain(batches).collect();
    if diagnostics.is_empty() { Ok(()) } else { Err(diagnostics) }
}

pub(crate) fn missing_source(id: Id) -> Diagnostic {
    let mut diagnostic = Diagnostic::error(
        "SUBSCRIPTION_ADAPTER_MISSING",
        format!("The subscription `{id}` has no source."),
    );
    diagnostic.node_id = Some(id);
    diagnostic
}

/// A retry policy with its defaults filled in.
#[derive(Clone, Copy)]
pub(super) struct Backoff {
    pub max_attempts: u32,
    delay_ms: f64,
    doubles: bool,
    longest_ms: f64,
}

impl Backoff {
    /// Outlasts any outage.
    pub(super) const ENDLESS: Self =
        Self { max_attempts: u32::MAX, delay_ms: 250.0, doubles: true, longest_ms: 30_000.0 };

    pub(super) fn of_effects(retry: Option<&Retry>) -> Self {
        Self::new(retry, RetryPolicy::None, 3.0)
    }

    pub(super) fn of_reconnects(retry: Option<&Retry>) -> Self {
        Self::new(retry, RetryPolicy::Exponential, 5.0)
    }

    fn new(retry: Option<&Retry>, policy: RetryPolicy, max_attempts: f64) -> Self {
        let policy = retry.map_or(policy, |retry| retry.policy);
        let max_attempts = retry.and_then(|retry| retry.max_attempts).unwrap_or(max_attempts);
        Self {
            max_attempts: if policy == RetryPolicy::None {
                1
            } else {
                (max_attempts.ceil() as u32).max(1)
            },
            delay_ms: retry.and_then(|retry| retry.delay_ms).unwrap_or(1000.0),
            doubles: policy == RetryPolicy::Exponential,
            longest_ms: f64::INFINITY,
        }
    }

    /// The wait after this attempt has failed, or `None` if it was the last.
    pub(super) fn delay_after(self, attempt: u32) -> Option<f64> {
        let factor = if self.doubles { 2_f64.powf(f64::from(attempt) - 1.0) } else { 1.0 };
        (attempt < self.max_attempts)
            .then(|| (self.delay_ms * factor).max(0.0).min(self.longest_ms))
    }
}
