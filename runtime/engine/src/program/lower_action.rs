//! From the IR's actions and triggers to code.

use axiom_schema::graph::{
    BlobEffect, Expr, InsertPosition, InvocationSource, Location, Op, Selector, Type,
};
use axiom_schema::ir::{ActionNode, TriggerNode};
use axiom_schema::{Diagnostic, Id};

use super::lower_expression::Lowering;
use super::{
    ActionCode, Code, Instruction, Place, QueryOperation, Root, Rules, Step, StorageOperation,
    TriggerCode, key_of,
};

impl Lowering<'_> {
    pub(super) fn action(&mut self, action: &ActionNode) -> ActionCode {
        let authorization = action.authorization.as_deref().map(|rule| self.root([], rule));
        let rules = Rules { policy: self.allow(action.authorization_policy), authorization };
        self.within(action.parameters.iter().map(|parameter| parameter.id));
        let queries = action.operations.iter().filter_map(|op| self.query_operation(op)).collect();
        let guards = (action.preconditions.iter().enumerate())
            .map(|(index, condition)| {
                (self.expression(condition), action.failure_modes.get(index).cloned())
            })
            .collect();
        ActionCode {
            id: action.id,
            parameters: action.parameters.to_vec(),
            allows_client: action.allows(InvocationSource::Client),
            allows_system: action.allows(InvocationSource::System),
            rules,
            bypasses_read_policy: action.bypass_read_policy,
            queries,
            guards,
            body: self.body(&action.operations),
            postconditions: action
                .postconditions
                .iter()
                .map(|condition| self.expression(condition))
                .collect(),
            result: action.result.as_deref().map(|result| self.expression(result)),
        }
    }

    pub(super) fn trigger(&mut self, trigger: &TriggerNode) -> TriggerCode {
        // No `ref` has an empty target, so without an event the local is out of reach.
        self.within([if trigger.event_id().is_some() { trigger.id } else { Id::new("") }]);
        let enabled_when =
            trigger.enabled_when.as_ref().map(|condition| self.expression(condition));
        TriggerCode { enabled_when, arguments: self.arguments(&trigger.arguments) }
    }

    /// Lowers a query, and makes its answer the next local.
    fn query_operation(&mut self, op: &Op) -> Option<QueryOperation> {
        let (query, bind_as) = match *op {
            Op::IntegrationQuery { operation_id, ref arguments, bind_as, timeout_ms } => (
                QueryOperation::Integration {
                    operation_id,
                    arguments: self.arguments(arguments),
                    timeout_ms,
                },
                bind_as,
            ),
            Op::BlobMetadata { storage_id, ref blob_key, bind_as } => (
                QueryOperation::BlobMetadata { storage_id, key: self.expression(blob_key) },
                bind_as,
            ),
            Op::Query { query_id, ref arguments, bind_as } => {
                (QueryOperation::Table { query_id, arguments: self.arguments(arguments) }, bind_as)
            }
            _ => return None,
        };
        self.scope.push(bind_as);
        Some(query)
    }

    fn body(&mut self, operations: &[Op]) -> Vec<Instruction> {
        let is_query = |op: &Op| {
            matches!(op, Op::IntegrationQuery { .. } | Op::BlobMetadata { .. } | Op::Query { .. })
        };
        let lower = |op| {
            self.instruction(op).unwrap_or_else(|| {
                failing("MUTATION_FAILED", "the target cannot be written".into())
            })
        };
        operations.iter().filter(|op| !is_query(op)).map(lower).collect()
    }

    /// `None` if the target is not a location of the right kind.
    fn instruction(&mut self, op: &Op) -> Option<Instruction> {
        Some(match op {
            Op::Set { target, value } => Instruction::Set {
                target: self.place(target)?,
                value: self.written(value, self.type_at(target)),
            },
            Op::Insert { target, value, position } => Instruction::Insert {
                target: self.place(target)?,
                value: self.written(value, self.type_at(target).and_then(Type::item)),
                at_start: *position == Some(InsertPosition::Start),
            },
            Op::Remove { target } => {
                let mut collection = self.place(target)?;
                let selector =
                    collection.steps.pop().filter(|step| !matches!(step, Step::Field(_)))?;
                Instruction::Remove { collection, selector }
            }
            Op::ForEach { collection, scope_id, operations } => Instruction::ForEach {
                collection: self.expression(collection),
                body: self.binding(*scope_id, |this| this.body(operations)),
            },
            Op::Invoke { action_id, arguments } => {
                Instruction::Invoke { action_id: *action_id, arguments: self.arguments(arguments) }
            }
            Op::IntegrationEffect { operation_id, arguments, idempotency_key, outcome } => {
                Instruction::Effect {
                    operation_id: *operation_id,
                    arguments: self.arguments(arguments),
                    idempotency_key: idempotency_key.as_ref().map(|key| self.expression(key)),
                    outcome: outcome.clone(),
                }
            }
            Op::StartWorkflow { workflow_id, arguments } => Instruction::StartWorkflow {
                workflow_id: *workflow_id,
                arguments: self.arguments(arguments),
            },
            Op::BlobCommit(effect) => self.blob(StorageOperation::Commit, effect),
            Op::BlobDelete(effect) => self.blob(StorageOperation::Delete, effect),
            Op::Navigate { path: Some(path), .. } if !path.is_empty() => Instruction::Navigate,
            Op::Navigate { .. } => failing("ROUTE_NOT_FOUND", "an authority has no routes".into()),
            Op::Native { implementation_id, .. } => failing(
                "NATIVE_OPERATION_MISSING",
                format!("an authority has no native code for `{implementation_id}`"),
            ),
            _ => failing("UNSUPPORTED_OPERATION", "the operation is of no known kind".into()),
        })
    }

    /// A value for a place of the `declared` type.
    fn written(&mut self, value: &Expr, declared: Option<&Type>) -> Code {
        let mut code = self.expression(value);
        if let Some(declared) = declared {
            self.put_in_utc(&mut code, declared, &mut vec![None; self.scope.len()]);
        }
        code
    }

    fn blob(&mut self, operation: StorageOperation, effect: &BlobEffect) -> Instruction {
        let (storage_id, key, outcome) =
            (effect.storage_id, self.expression(&effect.blob_key), effect.outcome.clone());
        Instruction::Blob { storage_id, operation, key, outcome }
    }

    fn place(&mut self, location: &Location) -> Option<Place> {
        let mut place = match location {
            Location::State { state_id } => {
                let root = match self.state(*state_id) {
                    Some(state) if self.ir.states[state].derivation.is_some() => {
                        Root::Derived(state)
                    }
                    Some(state) => Root::Stored(state),
                    None => Root::Unknown(*state_id),
                };
                return Some(Place { root, steps: Vec::new(), keeps_identity: false });
            }
            Location::ProviderRecord { source_entity_id, .. } => {
                let root = Root::Stored(*self.names.tables.get(source_entity_id)?);
                Place { root, steps: Vec::new(), keeps_identity: true }
            }
            _ => self.place(location.parent()?)?,
        };
        let step = match location {
            Location::Field { field_id, .. } => Step::Field(key_of(*field_id)),
            Location::CollectionItem { selector: Selector::Index { index }, .. } => {
                Step::Position(self.expression(index))
            }
            Location::CollectionItem {
                selector: Selector::Identity { field_id, value }, ..
            }
            | Location::ProviderRecord {
                identity_field_id: field_id, identity_value: value, ..
            } => {
                let (field, value) = (key_of(*field_id), self.expression(value));
                let index = match place.root {
                    Root::Stored(state) if place.steps.is_empty() => {
                        self.index(state, Some(&field))
                    }
                    _ => None,
                };
                Step::Identity { draws: self.purity.of_code(&value).draws, field, value, index }
            }
            _ => return None,
        };
        place.steps.push(step);
        Some(place)
    }
}

fn failing(code: &'static str, message: String) -> Instruction {
    Instruction::Error(Diagnostic::error(code, message).into())
}
