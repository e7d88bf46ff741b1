//! Which steps concern something that a server stores. Only those go into a migration.

use axiom_analysis::index::{Index, List};
use axiom_analysis::walk::closure;
use axiom_schema::graph::{Change, Def, Entry, Expr, Kind, Node, NodeKind, OperationMode, State};
use axiom_schema::{FieldId, Id};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use crate::table::Table;

/// What a server stores under the graph that a transaction started from, as steps rename it.
pub(super) struct Kept<'a> {
    index: &'a Index,
    /// What an id was called at the start, if a step has given it to something else since.
    origins: FxHashMap<Id, Option<Id>>,
    /// The new fields that a step has written.
    written: FxHashSet<Id>,
    /// A step has stored records that it made, which may be of any entity.
    has_made_records: bool,
    /// The entities that the steps of the migration name.
    named: FxHashSet<Id>,
}

pub(super) fn is_stored(state: &State) -> bool {
    state.is_server() && state.derivation.is_none()
}

/// Whether the values of its types and parameters are stored.
fn stores_values(node: &Node) -> bool {
    match &node.def {
        Def::State(state) => is_stored(state),
        Def::IntegrationOperation(operation) => operation.mode == OperationMode::Effect,
        Def::Workflow(_) => true,
        _ => false,
    }
}

fn makes_records(transform: &Expr) -> bool {
    fn has_record(value: &Value) -> bool {
        value.is_object() || value.as_array().is_some_and(|items| items.iter().any(has_record))
    }
    let mut is_found = false;
    transform.for_each(&mut |part| {
        is_found |= match part {
            Expr::Literal { value } => has_record(value),
            _ => matches!(part, Expr::Object { .. }),
        };
    });
    is_found
}

impl<'a> Kept<'a> {
    pub(super) fn new(index: &'a Index) -> Self {
        let (origins, written, has_made_records, named) = Default::default();
        Self { index, origins, written, has_made_records, named }
    }

    /// It must be told of every step, in order.
    pub(super) fn is_concerned_by(&mut self, change: &Change) -> bool {
        let was_stored = |id| self.origin(id).is_some_and(|id| self.has_records(id));
        let has_records =
            change.entity_id().is_some_and(|id| self.has_made_records || was_stored(id));
        let is_written = |id: &Id| self.has_made_records || self.written.contains(id);
        let is_concerned = match change {
            Change::RenameField { from: id, .. } | Change::RemoveField { field_id: id, .. } => {
                let was_declared = self.origin(id.0).is_some_and(|id| self.owner(id).is_some());
                has_records && (was_declared || is_written(&id.0))
            }
            Change::RenameId { from, .. } => {
                self.named.contains(from) || self.origin(*from).is_some_and(|id| self.is_named(id))
            }
            Change::RenameEnumValue { holder_ids, .. } => {
                let mut origins = holder_ids.iter().filter_map(|id| self.origin(*id));
                holder_ids.iter().any(is_written) || origins.any(|id| self.holds_values(id))
            }
            Change::TransformState { state_id, .. } | Change::RemoveState { state_id } => {
                self.origin(*state_id).is_some_and(|id| self.holds_values(id))
            }
            _ => has_records,
        };
        if let Some((from, to)) = change.renaming() {
            self.origins.insert(to, self.origin(from));
            self.origins.insert(from, None);
            for ids in [&mut self.written, &mut self.named] {
                if ids.remove(&from) {
                    ids.insert(to);
                }
            }
        } else if let Change::RemoveState { state_id: id }
        | Change::RemoveEntity { entity_id: id, .. } = change
        {
            self.origins.insert(*id, None);
        } else if let Some(transform) = change.transform().filter(|_| is_concerned) {
            self.written.extend(change.field_ids().into_iter().map(|field| field.0));
            self.has_made_records |= match (change, transform) {
                // Its own keys are fields of the record that it rewrites.
                (Change::TransformRecord { .. }, Expr::Object { entries, .. }) => {
                    entries.iter().any(|entry| makes_records(&entry.value))
                }
                _ => makes_records(transform),
            };
        }
        self.named.extend(change.entity_id().filter(|_| is_concerned));
        is_concerned
    }

    fn origin(&self, id: Id) -> Option<Id> {
        self.origins.get(&id).copied().unwrap_or(Some(id))
    }

    fn owner(&self, field: Id) -> Option<Id> {
        self.index.list(List::EntitiesDeclaring(FieldId(field))).next_back()
    }

    fn has_workflows(&self) -> bool {
        self.index.list(List::Kind(NodeKind::Workflow)).len() > 0
    }

    /// An instance keeps its starter's record, and its steps may name the fields of any record.
    fn has_records(&self, entity: Id) -> bool {
        let index = self.index;
        if index.node(entity).is_none() {
            return false;
        }
        let containers = closure([entity], |id| {
            index
                .nodes_on(List::TypedBy(id))
                .filter(|it| it.as_entity().is_some())
                .map(|it| it.key())
        });
        let is_awaited = |node: &Node| node.as_event().is_some() && self.has_workflows();
        containers.into_iter().any(|id| {
            index.nodes_on(List::Mentioning(id)).any(|it| stores_values(it) || is_awaited(it))
                || Table::of(index, id).is_hidden()
                || self.has_workflows() && index.graph().header().principal_entity_id == Some(id)
        })
    }

    /// Whether values are stored under a field, a state, a parameter, an input or a binding.
    fn holds_values(&self, id: Id) -> bool {
        let mut owners = self.index.nodes_on(List::Declaring(id)).chain(self.index.node(id));
        owners.any(|node| stores_values(node))
            || self.owner(id).is_some_and(|it| self.has_records(it))
    }

    /// Whether anything is stored under the id, or an instance that waits may name it.
    fn is_named(&self, id: Id) -> bool {
        let index = self.index;
        let has_server = index.list(List::NeedingServer).len() > 0;
        let Some(node) = index.node(id) else {
            return index.nodes_on(List::Declaring(id)).any(|owner| {
                let mut bindings =
                    owner.as_workflow().into_iter().flat_map(|it| it.bindings.iter());
                let is_member = owner.parameters().iter().any(|it| it.id == id)
                    || bindings.any(|it| it.id == id);
                is_member && self.is_named(owner.key())
            });
        };
        match &node.def {
            Def::Entity(_) => self.has_records(id),
            Def::State(_) | Def::IntegrationOperation(_) | Def::Workflow(_) => stores_values(node),
            Def::Storage(_) | Def::Subscription(_) | Def::Event(_) | Def::Integration => has_server,
            Def::Trigger(trigger) => {
                node.facts().entry == Some(Entry::Timer)
                    && index.flow(trigger.action_id).is_server_action
            }
            Def::Action(_) | Def::Expression(_) | Def::AuthorizationPolicy(_) => {
                self.has_workflows()
            }
            Def::Constraint(_)
            | Def::TransitionConstraint(_)
            | Def::Route(_)
            | Def::Query(_)
            | Def::Relationship(_)
            | Def::ReadPolicy(_)
            | Def::Migration(_)
            | Def::Ui(_)
            | Def::Unknown(_) => false,
        }
    }
}
