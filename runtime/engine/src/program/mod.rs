//! A Server IR, admitted and lowered to what the engine runs.

mod accept;
mod admission;
mod arguments;
mod blobs;
mod code;
mod digests;
mod fit;
mod formula;
mod hidden_tables;
mod lower_action;
mod lower_expression;
mod lower_query;
mod lower_state;
mod lower_times;
mod purity;
mod query_code;
mod results;
mod shortcut;
mod structure;
#[cfg(test)]
mod tests;
mod types;
mod workflow_admission;

use std::sync::OnceLock;

use axiom_schema::graph::{Primitive, Type};
use axiom_schema::ir::ExpressionNode;
use axiom_schema::ir::{IntegrationOperationNode, ServerIr, StateNode};
use axiom_schema::transport::Policies;
use axiom_schema::{Diagnostic, FieldId, Id, with_stack};
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

pub use accept::{FitError, Sender};
pub use code::StorageOperation;
pub(crate) use code::*;
pub(crate) use digests::Digests;
pub(crate) use fit::{Fields, FitErrorKind, FitErrorRef, TypeCheck};
pub use formula::{Formula, Formulas};
pub use hidden_tables::{hidden_table_entity, hidden_table_of};
use lower_expression::Lowering;
pub(crate) use query_code::*;
pub use results::EFFECT_RESULT_FIELD;

use crate::{KeyOrder, Value};

/// An application that is ready to run. Any number of authorities may share one.
pub struct Program {
    ir: ServerIr,
    policies: Policies,
    pub(crate) digests: Digests,
    pub(crate) keys: KeyOrder,
    names: Names,
    actions: FxHashMap<&'static str, ActionCode>,
    /// This list and those below have one item for each node of their kind, in the IR's order.
    pub(crate) states: Vec<StateCode>,
    pub(crate) entities: Vec<EntityRules>,
    pub(crate) definitions: Vec<Code>,
    pub(crate) constraints: Vec<Code>,
    /// For each constraint, whether it can read the principal.
    pub(crate) asks_who_calls: Vec<bool>,
    pub(crate) transition_constraints: Vec<Code>,
    pub(crate) triggers: Vec<TriggerCode>,
    result_readers: OnceLock<FxHashSet<Id>>,
    /// The entities whose records are, or may hold, references to blobs.
    blob_holders: FxHashSet<Id>,
    identity_field_id: Option<FieldId>,
    pub(crate) subscription_arguments: Vec<Arguments>,
    pub(crate) storages: Vec<StorageCode>,
    /// In the order of the policies' streams.
    pub(crate) stream_rules: Vec<Option<Code>>,
    pub(crate) shortcuts: Shortcuts,
    pub(crate) queries: Vec<QueryCode>,
    /// The states that are the tables which queries read.
    pub(crate) queried_states: Vec<usize>,
    pub(crate) table_indexes: Vec<IndexCode>,
    pub(crate) workflows: FxHashMap<&'static str, WorkflowCode>,
    formulas: OnceLock<Formulas>,
}

pub(crate) struct StateCode {
    pub derivation: Option<Code>,
    /// Whether its value can change while no state does.
    pub is_volatile: bool,
    /// Its place among the observable states.
    pub observable: Option<usize>,
    /// Whether it can hold records that rules check.
    pub has_instances: bool,
    /// For a stored collection of records that have an identity: their entity, and that field.
    pub identity: Option<(Id, &'static str)>,
    pub identity_index: Option<usize>,
    /// For a stored collection of records: their entity, each `unique` field, and its index.
    pub unique: Vec<(Id, FieldId, Option<usize>)>,
    pub is_table: bool,
    /// For a declared table: the predicate of its read policy.
    pub write_guard: Option<Code>,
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
    operations: FxHashMap<Id, usize>,
    queries: FxHashMap<&'static str, usize>,
    /// The state that is each entity's table.
    tables: FxHashMap<Id, usize>,
    /// The states from this position on are hidden tables.
    declared_states: usize,
}

impl Program {
    /// Reads a Server IR, or says what is wrong with its contract or its structure.
    pub fn admit(ir_text: &str, keys: KeyOrder) -> Result<Self, Vec<Diagnostic>> {
        Self::admit_with_policies(ir_text, "{}", keys)
    }

    /// Also reads the text of a policies file. Whether its declarations suit the application is not
    /// checked here.
    pub fn admit_with_policies(
        ir_text: &str,
        policies_text: &str,
        keys: KeyOrder,
    ) -> Result<Self, Vec<Diagnostic>> {
        with_stack(|| {
            let (ir, policies) =
                (admission::read(ir_text)?, admission::read_policies(policies_text)?);
            Ok(Self::lower(ir, policies, Digests::of(ir_text), keys, true))
        })
    }

    pub fn policies(&self) -> &Policies {
        &self.policies
    }

    /// The policy by which the store carries out this effect operation, if it has one.
    pub fn insert_batch(&self, operation_id: Id) -> Option<&axiom_schema::transport::InsertBatch> {
        self.policies.insert_batch.iter().find(|policy| policy.operation_id == operation_id)
    }

    /// The document that was admitted, with a state at its end for each hidden table.
    pub fn ir(&self) -> &ServerIr {
        &self.ir
    }

    pub fn formulas(&self) -> &Formulas {
        self.formulas.get_or_init(|| Formulas::of(self, &[]))
    }

    /// An IR has only the named expressions that are in use. The steps of an earlier graph, which
    /// some workflow instances follow, may name the graph's others.
    pub fn with_spare_expressions(mut self, spare: &[ExpressionNode]) -> Self {
        if !spare.is_empty() {
            self.formulas = Formulas::of(&self, spare).into();
        }
        self
    }

    /// A digest of the text of the Server IR.
    pub fn digest(&self) -> u64 {
        self.digests.text
    }

    /// The state that is an entity's table, whether the graph declares it or not.
    pub fn table_of(&self, entity_id: Id) -> Option<Id> {
        self.names.tables.get(&entity_id).map(|&state| self.ir.states[state].id)
    }

    /// The id of the query with this name, if there is one.
    pub fn query_id(&self, name: &str) -> Option<Id> {
        self.query_position(name).map(|query| self.ir.queries[query].id)
    }

    pub(crate) fn query_position(&self, id: &str) -> Option<usize> {
        self.names.queries.get(id).copied()
    }

    pub(crate) fn is_hidden_table(&self, state: usize) -> bool {
        state >= self.names.declared_states
    }

    pub fn operation(&self, id: Id) -> Option<&IntegrationOperationNode> {
        let operations = self.ir.integration_operations.iter().as_slice();
        self.names.operations.get(&id).map(|&position| &operations[position].1)
    }

    /// The field of the principal entity that identifies a caller.
    pub fn identity_field_id(&self) -> Option<FieldId> {
        self.identity_field_id
    }

    /// The value of a caller's identity field, if it has one.
    pub fn identity<'a>(&self, principal: &'a Value) -> Option<&'a Value> {
        principal.get(self.identity_field_id?.as_str()).filter(|identity| !identity.is_null())
    }

    /// The id of the action with this name, if there is one.
    pub fn action_id(&self, name: &str) -> Option<Id> {
        self.action(name).map(|action| action.id)
    }

    /// Whether a step of this action can end in a [`Question`](crate::Question).
    pub fn may_ask(&self, action_id: Id) -> bool {
        let Some(action) = self.action(action_id.as_str()) else { return false };
        let mut types = action.parameters.iter().filter_map(|it| it.value_type.as_ref());
        action.queries.iter().any(|query| !matches!(query, QueryOperation::Table { .. }))
            || types.any(|declared| self.may_hold_blobs(declared))
    }

    pub fn state(&self, id: Id) -> Option<&StateNode> {
        self.state_position(id.as_str()).map(|state| &self.ir.states[state])
    }

    /// Whether callers may see this state.
    pub fn is_observable(&self, state_id: Id) -> bool {
        let state = self.state_position(state_id.as_str());
        state.is_some_and(|state| self.states[state].observable.is_some())
    }

    /// What a stored state holds before anything is written to it. `None` for any other id.
    pub fn initial_value(&self, state_id: Id) -> Option<Value> {
        self.stored_state(state_id).map(|state| with_stack(|| self.initial(state)))
    }

    /// The position of a state that is not derived.
    pub(crate) fn stored_state(&self, id: Id) -> Option<usize> {
        self.state_position(id.as_str()).filter(|&state| self.states[state].derivation.is_none())
    }

    pub(crate) fn action(&self, id: &str) -> Option<&ActionCode> {
        self.actions.get(id)
    }

    /// Whether the state at this position is declared a collection.
    pub(crate) fn is_list(&self, state: usize) -> bool {
        matches!(self.ir.states[state].value_type.bare(), Type::Collection { .. })
    }

    /// What a stored state holds before anything is written to it.
    pub(crate) fn initial(&self, state: usize) -> Value {
        let state = &self.ir.states[state];
        match &state.initial_value {
            Some(seed) => self.in_utc(seed.into(), &state.value_type),
            None => unset_value(state),
        }
    }

    /// Whether a state holds what its type gives it for lack of an initial value, which may not be
    /// of that type.
    pub(crate) fn is_unset(&self, state: usize, value: &Value) -> bool {
        let state = &self.ir.states[state];
        let is_blank = value.is_null() || value.as_text() == Some("");
        is_blank
            && *value
                == state.initial_value.as_ref().map_or_else(|| unset_value(state), Value::from)
    }

    pub(crate) fn state_position(&self, id: &str) -> Option<usize> {
        self.names.states.get(id).copied()
    }

    /// The same application with no index, tally or lasting cache. Tests compare the two.
    #[cfg(test)]
    pub(crate) fn naive(&self) -> Self {
        let mut ir = self.ir.clone();
        ir.states.truncate(self.names.declared_states);
        Self::lower(ir, self.policies.clone(), self.digests.clone(), self.keys, false)
    }

    pub(crate) fn lower(
        mut ir: ServerIr,
        policies: Policies,
        digests: Digests,
        keys: KeyOrder,
        takes_shortcuts: bool,
    ) -> Self {
        let declared_states = ir.states.len();
        hidden_tables::add_to(&mut ir);
        let mut tables = FxHashMap::default();
        for (position, state) in ir.states.iter().enumerate() {
            if state.table || position >= declared_states {
                tables.extend(state.value_type.core().entity().map(|entity| (entity, position)));
            }
        }
        let named = || ir.expression_defs.iter().flat_map(|definitions| definitions.iter());
        let names = Names {
            states: ir.states.iter().map(|state| state.id.as_str()).zip(0..).collect(),
            entities: ir.entities.iter().map(|entity| entity.id).zip(0..).collect(),
            definitions: named().map(|(id, _)| *id).zip(0..).collect(),
            operations: ir.integration_operations.iter().map(|(id, _)| *id).zip(0..).collect(),
            queries: ir.queries.iter().map(|query| query.id.as_str()).zip(0..).collect(),
            tables,
            declared_states,
        };
        let mut lower = Lowering::new(&ir, &names, keys, takes_shortcuts);
        let observable: FxHashMap<Id, usize> =
            ir.observable_state_ids.iter().copied().zip(0..).collect();
        let mut states = Vec::new();
        for (position, state) in ir.states.iter().enumerate() {
            states.push(lower.state_code(position, observable.get(&state.id).copied()));
        }
        let definitions = named()
            .map(|(_, def)| lower.root(def.parameters.iter().map(|each| each.id), &def.expression))
            .collect();
        let actions =
            ir.actions.iter().map(|(id, action)| (id.as_str(), lower.action(action))).collect();
        let constraints: Vec<_> = ir
            .constraints
            .iter()
            .map(|rule| lower.root(rule.entity_id, &rule.expression))
            .collect();
        let asks_who_calls =
            constraints.iter().map(|code| lower.purity.of_code(code).reads_principal).collect();
        let transition_constraints = (ir.transition_constraints.iter())
            .map(|rule| {
                lower.root([rule.previous_scope_id, rule.proposed_scope_id], &rule.expression)
            })
            .collect();
        let triggers = ir.triggers.iter().map(|trigger| lower.trigger(trigger)).collect();
        let subscription_arguments = ir
            .subscriptions
            .iter()
            .map(|feed| lower.within([]).arguments(&feed.arguments))
            .collect();
        let storages = (ir.storages.iter())
            .map(|storage| StorageCode {
                read: storage
                    .read_authorization
                    .as_ref()
                    .map(|rule| lower.root([storage.id], rule)),
                upload: storage.upload_authorization.as_ref().map(|rule| lower.root([], rule)),
            })
            .collect();
        let stream_rules = (policies.stream_policy.iter())
            .map(|stream| stream.authorization.as_ref().map(|rule| lower.root([], rule)))
            .collect();
        let queries = ir.queries.iter().map(|query| lower.query(query)).collect();
        let mut workflows = FxHashMap::default();
        for (position, node) in ir.workflows.iter().enumerate() {
            let [start, access] = [node.start_policy, node.instance_access_policy]
                .map(|policy| Rules { policy: lower.allow(policy), authorization: None });
            workflows.insert(node.id.as_str(), WorkflowCode { position, start, access });
        }
        let principal = ir.principal_entity_id.and_then(|id| names.entities.get(&id));
        Self {
            identity_field_id: principal.and_then(|&entity| ir.entities[entity].identity_field_id),
            blob_holders: blobs::holders(&ir),
            shortcuts: lower.shortcuts,
            queries,
            queried_states: lower.queried_states.into_iter().collect(),
            table_indexes: lower.table_indexes,
            entities: rules_by_entity(&ir, &names),
            ir,
            policies,
            digests,
            keys,
            names,
            actions,
            states,
            definitions,
            constraints,
            asks_who_calls,
            transition_constraints,
            triggers,
            result_readers: OnceLock::new(),
            subscription_arguments,
            storages,
            stream_rules,
            workflows,
            formulas: OnceLock::new(),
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

/// What a state without an initial value starts as.
fn unset_value(state: &StateNode) -> Value {
    match &state.value_type {
        Type::Collection { .. } => Vec::new().into(),
        Type::Primitive { primitive: Primitive::Number } => 0.0.into(),
        Type::Primitive { primitive: Primitive::Boolean } => false.into(),
        Type::Primitive { .. } => "".into(),
        Type::Enum { values } => values.first().map_or("", String::as_str).into(),
        _ => Value::Null,
    }
}

/// An id as the key of a record.
fn key_of(id: impl Into<Id>) -> SmolStr {
    SmolStr::new_static(id.into().as_str())
}
