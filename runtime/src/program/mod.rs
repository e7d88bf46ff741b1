//! A Server IR, admitted and lowered to what the engine runs.

mod accept;
mod admission;
mod code;
mod lower_action;
mod lower_expression;
mod purity;
mod shortcut;
#[cfg(test)]
mod tests;
mod types;

use axiom_schema::graph::{Primitive, Type};
use axiom_schema::ir::{ServerIr, StateNode};
use axiom_schema::policy::Policies;
use axiom_schema::{Diagnostic, Id, with_stack};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

pub(crate) use accept::Sender;
pub(crate) use code::*;
use lower_expression::Lowering;
use shortcut::Shortcuts;
pub(crate) use types::Misfit;

use crate::objections::data_digest;
use crate::{KeyOrder, Value};

/// An application that is ready to run. Any number of authorities may share one.
pub struct Program {
    ir: ServerIr,
    policies: Policies,
    pub(crate) data_digest: u128,
    pub(crate) keys: KeyOrder,
    names: Names,
    actions: FxHashMap<&'static str, ActionCode>,
    /// Each of these lists has the order of the IR's.
    pub(crate) states: Vec<StateCode>,
    pub(crate) entities: Vec<EntityRules>,
    pub(crate) definitions: Vec<Code>,
    pub(crate) constraints: Vec<Code>,
    pub(crate) transition_constraints: Vec<Code>,
    pub(crate) triggers: Vec<TriggerCode>,
    pub(crate) subscription_arguments: Vec<Arguments>,
    pub(crate) storages: Vec<StorageCode>,
    /// In the order of the policies' streams.
    pub(crate) stream_rules: Vec<Option<Code>>,
    pub(crate) shortcuts: Shortcuts,
}

pub(crate) struct StateCode {
    pub derivation: Option<Code>,
    /// Whether its value can change while no state does.
    pub is_volatile: bool,
    /// Its place among the observable states.
    pub observable: Option<usize>,
    /// Whether it can hold records that rules check.
    pub has_instances: bool,
}

/// Positions of the rules over one entity.
#[derive(Default)]
pub(crate) struct EntityRules {
    pub constraints: Vec<usize>,
    pub transition_constraints: Vec<usize>,
}

/// The position of each node in the IR's list of its kind.
struct Names {
    states: FxHashMap<&'static str, usize>,
    entities: FxHashMap<Id, usize>,
    definitions: FxHashMap<Id, usize>,
}

impl Program {
    /// Reads a Server IR, or says what is wrong with its contract or its structure.
    pub fn admit(ir_text: &str, keys: KeyOrder) -> Result<Self, Vec<Diagnostic>> {
        Self::admit_with_policies(ir_text, "{}", keys)
    }

    /// Also reads the text of a policies file. Whether its declarations suit the application is not checked here.
    pub fn admit_with_policies(ir_text: &str, policies_text: &str, keys: KeyOrder) -> Result<Self, Vec<Diagnostic>> {
        with_stack(|| {
            let (ir, policies) = (admission::read(ir_text)?, admission::read_policies(policies_text)?);
            Ok(Self::lower(ir, policies, data_digest(ir_text), keys, true))
        })
    }

    pub fn policies(&self) -> &Policies {
        &self.policies
    }

    /// The policy by which the store carries out this effect operation, if it has one.
    pub fn insert_batch(&self, operation_id: Id) -> Option<&axiom_schema::policy::InsertBatch> {
        self.policies.insert_batch.iter().find(|policy| policy.operation_id == operation_id)
    }

    pub fn ir(&self) -> &ServerIr {
        &self.ir
    }

    pub(crate) fn action(&self, id: &str) -> Option<&ActionCode> {
        self.actions.get(id)
    }

    /// Whether the state at this position is declared a collection.
    pub(crate) fn is_list(&self, state: usize) -> bool {
        matches!(self.ir.states[state].value_type.bare(), axiom_schema::graph::Type::Collection { .. })
    }

    pub(crate) fn state_position(&self, id: &str) -> Option<usize> {
        self.names.states.get(id).copied()
    }

    /// The same application with no index, tally or lasting cache, to hold the engine against.
    #[cfg(test)]
    pub(crate) fn naive(&self) -> Self {
        Self::lower(self.ir.clone(), self.policies.clone(), self.data_digest, self.keys, false)
    }

    fn lower(ir: ServerIr, policies: Policies, data_digest: u128, keys: KeyOrder, takes_shortcuts: bool) -> Self {
        let named = || ir.expression_defs.iter().flat_map(|definitions| definitions.iter());
        let names = Names {
            states: ir.states.iter().map(|state| state.id.as_str()).zip(0..).collect(),
            entities: ir.entities.iter().map(|entity| entity.id).zip(0..).collect(),
            definitions: named().map(|(id, _)| *id).zip(0..).collect(),
        };
        let mut lower = Lowering::new(&ir, &names, keys, takes_shortcuts);
        let observable: FxHashMap<Id, usize> = ir.observable_state_ids.iter().copied().zip(0..).collect();
        let states = (ir.states.iter().enumerate())
            .map(|(position, state)| StateCode {
                derivation: state.derivation.as_ref().map(|derivation| lower.root([], derivation)),
                is_volatile: !takes_shortcuts || lower.purity.of_state(position).is_volatile(),
                observable: observable.get(&state.id).copied(),
                has_instances: state.is_canonical() && state.value_type.core().entity().is_some(),
            })
            .collect();
        let definitions =
            named().map(|(_, def)| lower.root(def.parameters.iter().map(|each| each.id), &def.expression)).collect();
        let actions = ir.actions.iter().map(|(id, action)| (id.as_str(), lower.action(action))).collect();
        let constraints = ir.constraints.iter().map(|rule| lower.root(rule.entity_id, &rule.expression)).collect();
        let transition_constraints = (ir.transition_constraints.iter())
            .map(|rule| lower.root([rule.previous_scope_id, rule.proposed_scope_id], &rule.expression))
            .collect();
        let triggers = ir.triggers.iter().map(|trigger| lower.trigger(trigger)).collect();
        let subscription_arguments =
            ir.subscriptions.iter().map(|feed| lower.within([]).arguments(&feed.arguments)).collect();
        let storages = (ir.storages.iter())
            .map(|storage| StorageCode {
                read: storage.read_authorization.as_ref().map(|rule| lower.root([storage.id], rule)),
                upload: storage.upload_authorization.as_ref().map(|rule| lower.root([], rule)),
            })
            .collect();
        let stream_rules = (policies.stream_policy.iter())
            .map(|stream| stream.authorization.as_ref().map(|rule| lower.root([], rule)))
            .collect();
        Self {
            shortcuts: lower.shortcuts,
            entities: rules_by_entity(&ir, &names),
            ir,
            policies,
            data_digest,
            keys,
            names,
            actions,
            states,
            definitions,
            constraints,
            transition_constraints,
            triggers,
            subscription_arguments,
            storages,
            stream_rules,
        }
    }
}

fn rules_by_entity(ir: &ServerIr, names: &Names) -> Vec<EntityRules> {
    let mut entities: Vec<_> = ir.entities.iter().map(|_| EntityRules::default()).collect();
    for (position, rule) in ir.constraints.iter().enumerate() {
        if let Some(&entity) = rule.entity_id.and_then(|id| names.entities.get(&id)) {
            entities[entity].constraints.push(position);
        }
    }
    for (position, rule) in ir.transition_constraints.iter().enumerate() {
        if let Some(&entity) = names.entities.get(&rule.entity_id)
            && ir.entities[entity].identity_field_id.is_some()
        {
            entities[entity].transition_constraints.push(position);
        }
    }
    entities
}

/// What a stored state holds before anything is written to it.
pub(crate) fn initial_value(state: &StateNode) -> Value {
    match (&state.initial_value, &state.value_type) {
        (Some(seed), _) => seed.into(),
        (None, Type::Collection { .. }) => Vec::new().into(),
        (None, Type::Primitive { primitive: Primitive::Number }) => 0.0.into(),
        (None, Type::Primitive { primitive: Primitive::Boolean }) => false.into(),
        (None, Type::Primitive { .. }) => "".into(),
        (None, Type::Enum { values }) => values.first().map_or("", String::as_str).into(),
        (None, _) => Value::Null,
    }
}

/// An id as the key of a record.
fn key_of(id: impl Into<Id>) -> SmolStr {
    SmolStr::new_static(id.into().as_str())
}
