//! The lists that the index keeps, and which of them a node is on.

use axiom_schema::graph::{Change, Def, Kind, NodeKind, Op, Widget, Workflow};
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::{Order, Placed, StoredNode};
use rustc_hash::FxHashSet;

use crate::steps::{Steps, actions_of, events_of};

/// A list of nodes, in document order. Whether a node is on a list depends on that node alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum List {
    Kind(NodeKind),
    /// The nodes that mention this id, of whatever sort, other than by declaring it or by being it.
    Mentioning(Id),
    /// The nodes that have a field, parameter or scope with this id.
    Declaring(Id),
    EntitiesDeclaring(FieldId),
    ActionsDeclaring(Id),
    RoutesDeclaring(Id),
    ExpressionsDeclaring(Id),
    /// The UI nodes that have this id as a child.
    Parents(Id),
    RoutesShowing(Id),
    /// The routes with this path.
    RoutesAt(Id),
    /// The states and entities with a type that is this entity under any collections and optionals.
    TypedBy(Id),
    /// The constraints and transition constraints on this entity.
    RulesOn(Id),
    /// The routes whose path is this one once every placeholder is written `:`.
    RoutesLike(Id),
    /// The routes with this first segment, a placeholder being written `:`.
    RoutesStarting(Id),
    /// The event triggers that run this action.
    EventTriggersOf(Id),
    /// The nodes that listen to this event.
    TriggersOn(Id),
    /// The buttons that run this action.
    ButtonsFor(Id),
    /// The states that say that they are this entity's table.
    TablesOf(Id),
    ReadPoliciesOf(Id),
    /// The queries of this entity, the relationships with an end at it, and the actions with a
    /// record location of it. With one of these it has a table, if only a hidden one.
    UsingRowsOf(Id),
    /// The actions with a `start-workflow` for this workflow.
    ActionsStarting(Id),
    /// The workflows with a step that runs this action.
    WorkflowsRunning(Id),
    /// Those of them in which such a step can follow an event.
    WorkflowsRunningOnEvent(Id),
    WorkflowsWaitingFor(Id),
    /// The workflows whose `startPolicy` this is.
    WorkflowsStartedUnder(Id),
    /// The workflows whose `instanceAccessPolicy` this is.
    WorkflowsInspectedUnder(Id),
    /// The migrations that lead from this version to the next.
    MigrationsFrom(u32),
    /// The migrations with an operation of this id, in either list.
    MigrationsWithOperation(Id),
    /// The migrations whose `operations` change, rename or remove what has this id.
    MigrationsAbout(Id),
    ServerStates,
    /// The nodes that give an application a server half: server states, workflows, and those that
    /// use rows.
    NeedingServer,
    /// The actions with `authorization` or an authorization policy.
    AuthorizedActions,
    /// The actions with a native operation that declares no effects.
    OpaqueActions,
}

/// The fields, states and other ids whose stored values a step of a migration is about. An entity
/// is among them only if the step is about all of it.
pub(crate) fn subjects_of(change: &Change) -> Vec<Id> {
    let mut subjects: Vec<_> = change.field_ids().into_iter().map(Id::from).collect();
    match change {
        Change::RemoveEntity { entity_id: id, .. }
        | Change::TransformState { state_id: id, .. }
        | Change::RemoveState { state_id: id } => subjects.push(*id),
        Change::RenameId { from, to } => subjects.extend([from, to]),
        Change::RenameEnumValue { holder_ids, .. } => subjects.extend(holder_ids),
        _ => {}
    }
    subjects
}

fn without_name(segment: &str) -> &str {
    if segment.starts_with(':') { ":" } else { segment }
}

impl List {
    pub(crate) fn routes_like(route: &axiom_schema::graph::Route) -> Self {
        Self::RoutesLike(Id::new(&route.segments().map(without_name).collect::<Vec<_>>().join("/")))
    }

    pub(crate) fn routes_starting(segment: Option<&str>) -> Self {
        Self::RoutesStarting(Id::new(segment.map_or("", without_name)))
    }

    /// Calls `join` with each list that the node is on, perhaps more than once.
    pub(super) fn for_each_of(node: &StoredNode, mut join: impl FnMut(Self)) {
        join(Self::Kind(node.kind()));
        node.for_each_mention(|mention| {
            if mention.id == node.key() {
                return;
            }
            if mention.role.is_declaration() {
                join(Self::Declaring(mention.id));
            } else {
                join(Self::Mentioning(mention.id));
            }
        });

        let facts = node.facts();
        let (primary, alternative) = facts.children.unwrap_or_default();
        for child in primary.iter().chain(alternative) {
            join(Self::Parents(*child));
        }
        if let Some(event) = facts.listens_to {
            join(Self::TriggersOn(event));
            node.for_each_call(&mut |call| join(Self::EventTriggersOf(*call.callee)));
        }

        match &node.def {
            Def::Entity(entity) => {
                for field in &entity.fields {
                    join(Self::EntitiesDeclaring(field.id));
                    if let Some(held) = field.value_type.core().entity() {
                        join(Self::TypedBy(held));
                    }
                }
            }
            Def::State(state) => {
                if let Some(held) = state.value_type.core().entity() {
                    join(Self::TypedBy(held));
                }
                if state.is_server() {
                    join(Self::ServerStates);
                    join(Self::NeedingServer);
                }
                if let Some(entity) = state.table_entity() {
                    join(Self::TablesOf(entity));
                }
            }
            Def::Action(action) => {
                for parameter in facts.parameters {
                    join(Self::ActionsDeclaring(parameter.id));
                }
                if action.operations.iter().any(Op::is_opaque) {
                    join(Self::OpaqueActions);
                }
                if action.authorization.is_some() || action.authorization_policy.is_some() {
                    join(Self::AuthorizedActions);
                }
                for workflow in action.all_operations().filter_map(Op::workflow_id) {
                    join(Self::ActionsStarting(*workflow));
                }
                for entity in action.record_entities() {
                    join(Self::UsingRowsOf(*entity));
                    join(Self::NeedingServer);
                }
            }
            Def::Constraint(rule) => {
                if let Some(entity) = rule.entity_id {
                    join(Self::RulesOn(entity));
                }
            }
            Def::TransitionConstraint(rule) => join(Self::RulesOn(rule.entity_id)),
            Def::Route(route) => {
                for parameter in facts.parameters {
                    join(Self::RoutesDeclaring(parameter.id));
                }
                join(Self::RoutesShowing(route.view_id));
                join(Self::RoutesAt(Id::new(&route.path)));
                join(Self::routes_like(route));
                join(Self::routes_starting(route.segments().next()));
            }
            Def::Expression(_) => {
                for parameter in facts.parameters {
                    join(Self::ExpressionsDeclaring(parameter.id));
                }
            }
            Def::Query(query) => {
                join(Self::UsingRowsOf(query.source));
                join(Self::NeedingServer);
            }
            Def::Relationship(relationship) => {
                join(Self::UsingRowsOf(relationship.from.entity_id));
                join(Self::UsingRowsOf(relationship.to.entity_id));
            }
            Def::ReadPolicy(policy) => join(Self::ReadPoliciesOf(policy.entity_id)),
            Def::Workflow(workflow) => Self::for_each_of_workflow(workflow, join),
            Def::Migration(migration) => {
                if let Some(source) = migration.source().filter(|_| migration.is_one_step()) {
                    join(Self::MigrationsFrom(source));
                }
                for op in migration.all_operations() {
                    join(Self::MigrationsWithOperation(op.id));
                }
                for subject in migration.operations.iter().flat_map(|op| subjects_of(&op.change)) {
                    join(Self::MigrationsAbout(subject));
                }
            }
            Def::Ui(ui) => {
                if let Widget::Button(button) = &ui.widget {
                    join(Self::ButtonsFor(button.action_id));
                }
            }
            Def::Integration
            | Def::IntegrationOperation(_)
            | Def::Event(_)
            | Def::Trigger(_)
            | Def::Subscription(_)
            | Def::Storage(_)
            | Def::AuthorizationPolicy(_)
            | Def::Unknown(_) => {}
        }
    }

    fn for_each_of_workflow(workflow: &Workflow, join: impl FnMut(Self)) {
        let steps = Steps::of(workflow);
        std::iter::once(Self::NeedingServer)
            .chain(actions_of(workflow).map(Self::WorkflowsRunning))
            .chain(steps.actions_after(workflow.steps.iter()).map(Self::WorkflowsRunningOnEvent))
            .chain(events_of(workflow).map(Self::WorkflowsWaitingFor))
            .chain(workflow.start_policy.map(Self::WorkflowsStartedUnder))
            .chain(workflow.instance_access_policy.map(Self::WorkflowsInspectedUnder))
            .for_each(join);
    }

    pub(super) fn all_of(placed: Option<&Placed>) -> FxHashSet<(Self, Order)> {
        let mut lists = FxHashSet::default();
        if let Some(placed) = placed {
            Self::for_each_of(&placed.node, |list| _ = lists.insert((list, placed.order)));
        }
        lists
    }
}
