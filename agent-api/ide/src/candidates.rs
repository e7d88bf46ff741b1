//! The ids that may be written at a place.

use axiom_analysis::index::List;
use axiom_analysis::types::Local;
use axiom_schema::graph::{Node, NodeKind, Type, Widget};
use axiom_schema::{Id, Role, reserved};
use axiom_syntax::graph::StoredNode;
use axiom_syntax::tree::{Step, Tree};
use rustc_hash::FxHashMap;

use crate::excerpt::callee;
use crate::symbols::{Declared, declared_in, node_detail};
use crate::{Application, Sort};

/// How many enclosing nodes are searched for repeats and routes.
const ANCESTORS: usize = 256;

/// The sort of id that a place calls for.
pub(crate) enum Slot {
    Kind(NodeKind),
    Ui,
    Node,
    /// Of this type of record, if that is known.
    Field(Option<Type>),
    /// An action, a query or a workflow, which an authorization policy may be asked about.
    Resource,
    /// In this authorization policy.
    FieldOfResource(Id),
    ParameterOf(Id),
    BindingOf(Id),
    /// One of these steps, which are those of the workflow as it is being typed.
    Step(Vec<Id>),
    /// The target of a `ref`: the locals there, and the node that it is in.
    Value(Vec<Local>, Option<Id>),
    /// The target of a `ref` in a rule of the policies.
    AccessRule,
}

impl Slot {
    /// The slot of a role that names a node.
    pub(crate) fn of(role: Role) -> Option<Self> {
        Some(Self::Kind(match role {
            Role::Entity => NodeKind::Entity,
            Role::State => NodeKind::State,
            Role::Action => NodeKind::Action,
            Role::Route => NodeKind::Route,
            Role::View => NodeKind::View,
            Role::Expression => NodeKind::Expression,
            Role::Integration => NodeKind::Integration,
            Role::IntegrationOperation => NodeKind::IntegrationOperation,
            Role::Event => NodeKind::Event,
            Role::Storage => NodeKind::Storage,
            Role::Query => NodeKind::Query,
            Role::Relationship => NodeKind::Relationship,
            Role::ReadPolicy => NodeKind::ReadPolicy,
            Role::AuthorizationPolicy => NodeKind::AuthorizationPolicy,
            Role::Workflow => NodeKind::Workflow,
            Role::Child => return Some(Self::Ui),
            Role::Node => return Some(Self::Node),
            Role::Nothing
            | Role::Declaration
            | Role::Binder
            | Role::Value
            | Role::Field
            | Role::RecordKey
            | Role::Step
            | Role::Parameter => return None,
        }))
    }
}

/// An id that could be offered. Its description is worked out only if it is.
pub(crate) enum Candidate<'a> {
    Node(&'a StoredNode),
    Inner(Declared<'a>),
    Other(Id, Sort, Option<Type>),
}

impl Candidate<'_> {
    pub(crate) fn id(&self) -> Id {
        match self {
            Self::Node(node) => node.key(),
            Self::Inner(Declared { id, .. }) | Self::Other(id, ..) => *id,
        }
    }

    /// Its sort, its detail and its name.
    pub(crate) fn description(&self) -> (Sort, Option<String>, Option<&str>) {
        match self {
            Self::Node(node) => {
                (Sort::Node(node.kind()), Some(node_detail(node)), node.name.as_deref())
            }
            Self::Inner(declared) => {
                (declared.sort, declared.value_type.map(Type::to_string), declared.name)
            }
            Self::Other(_, sort, found) => (*sort, found.as_ref().map(Type::to_string), None),
        }
    }
}

type Candidates<'a> = Box<dyn Iterator<Item = Candidate<'a>> + 'a>;

fn inner(node: &Node) -> impl Iterator<Item = Candidate<'_>> {
    declared_in(node).map(Candidate::Inner)
}

fn sees_state(node: &Node) -> bool {
    use NodeKind::{AuthorizationPolicy, Migration, Query, ReadPolicy, Workflow};
    !matches!(node.kind(), Query | ReadPolicy | AuthorizationPolicy | Workflow | Migration)
}

impl Application {
    /// Nearest first. The list is lazy, since only the start of a long one is shown.
    pub(crate) fn candidates(&self, slot: &Slot) -> Candidates<'_> {
        let index = self.index();
        let of_kind = |kind| index.nodes_of(kind).map(|node| Candidate::Node(node));
        let all = self.graph_files().flat_map(|file| file.nodes()).map(|node| &**node);
        match slot {
            Slot::Kind(kind) => Box::new(of_kind(*kind)),
            Slot::Ui => Box::new(all.filter(|node| node.kind().is_ui()).map(Candidate::Node)),
            Slot::Node => Box::new(all.map(Candidate::Node)),
            Slot::Resource => Box::new(
                [NodeKind::Action, NodeKind::Query, NodeKind::Workflow]
                    .into_iter()
                    .flat_map(of_kind),
            ),
            Slot::FieldOfResource(policy) => {
                let has_instances = index.list(List::WorkflowsInspectedUnder(*policy)).len() > 0;
                let further = reserved::INSTANCE_FIELDS.into_iter().filter(move |_| has_instances);
                let fields = reserved::RESOURCE_FIELDS.into_iter().chain(further);
                Box::new(
                    fields.map(|id| Candidate::Other(Id::new(id), Sort::Field, Some(Type::STRING))),
                )
            }
            Slot::Step(ids) => {
                Box::new(ids.clone().into_iter().map(|id| Candidate::Other(id, Sort::Step, None)))
            }
            Slot::Field(holder) => {
                match holder.as_ref().map(Type::bare) {
                    Some(Type::Entity { entity_id }) => {
                        Box::new(index.node(*entity_id).into_iter().flat_map(|node| inner(node)))
                    }
                    Some(Type::Group { key_type, item_type }) => {
                        let items = Type::Collection { item_type: item_type.clone() };
                        let fields = [
                            (reserved::GROUP_KEY, Type::clone(key_type)),
                            (reserved::GROUP_ITEMS, items),
                        ];
                        Box::new(fields.into_iter().map(|(id, found)| {
                            Candidate::Other(Id::new(id), Sort::Field, Some(found))
                        }))
                    }
                    Some(_) => Box::new(std::iter::empty()),
                    None => Box::new(index.nodes_of(NodeKind::Entity).flat_map(|node| inner(node))),
                }
            }
            Slot::ParameterOf(owner) | Slot::BindingOf(owner) => {
                let wants_bindings = matches!(slot, Slot::BindingOf(_));
                let declared = index.node(*owner).into_iter().flat_map(|node| declared_in(node));
                let wanted =
                    declared.filter(move |it| (it.sort == Sort::Binding) == wants_bindings);
                Box::new(wanted.map(Candidate::Inner))
            }
            Slot::AccessRule => {
                Box::new(self.principal().into_iter().chain(of_kind(NodeKind::State)))
            }
            Slot::Value(locals, owner) => {
                let owner = owner.and_then(|id| index.node(id));
                let declared = owner.into_iter().flat_map(|node| declared_in(node));
                let sorts: FxHashMap<_, _> = declared.map(|it| (it.id, it.sort)).collect();
                let mut near = Vec::new();
                for local in locals.iter().rev() {
                    let sort = sorts.get(&local.id).copied().unwrap_or(Sort::Scope);
                    near.push(Candidate::Other(local.id, sort, local.best.clone()));
                }
                if let Some(owner) = owner {
                    near.extend(self.around(owner));
                }
                if owner.is_some_and(|owner| !sees_state(owner)) {
                    return Box::new(near.into_iter());
                }
                Box::new(near.into_iter().chain(of_kind(NodeKind::State)))
            }
        }
    }

    fn principal(&self) -> Option<Candidate<'_>> {
        let entity_id = self.graph().header().principal_entity_id?;
        Some(Candidate::Other(
            Id::new(reserved::PRINCIPAL),
            Sort::Scope,
            Some(Type::Entity { entity_id }),
        ))
    }

    /// The names that a node has from its place: the members of repeats, the parameters of routes,
    /// the principal.
    fn around(&self, node: &StoredNode) -> Vec<Candidate<'_>> {
        let (index, read) = (self.index(), self.database.reader());
        if matches!(node.kind(), NodeKind::Expression | NodeKind::Workflow | NodeKind::Migration) {
            return Vec::new();
        }
        if !node.kind().is_ui() {
            return Vec::from_iter(self.principal());
        }
        let mut found = Vec::new();
        for outer in std::iter::once(node.key()).chain(read.ancestors(node.key())).take(ANCESTORS) {
            for parent in index.nodes_on(List::Parents(outer)) {
                if let Some(Widget::Repeat { template_id, .. }) = parent.as_widget()
                    && *template_id == outer
                {
                    found.push(Candidate::Node(parent));
                }
            }
            for route in index.nodes_on(List::RoutesShowing(outer)) {
                found.extend(inner(route));
            }
        }
        found
    }
}

/// What the key or the value at `offset`, which `trail` leads to, should name, going by the
/// names of the keys around it.
pub(crate) fn slot_by_key(tree: &Tree, trail: &[Step], offset: usize) -> Option<Slot> {
    let (step, outer) = trail.split_last()?;
    let outer_key = outer.last().and_then(|step| tree.key(step)).unwrap_or_default();
    if step.is_on_key(offset) {
        return Some(Slot::Kind(match &*outer_key {
            "arguments" | "parameters" => return callee(tree, trail).map(Slot::ParameterOf),
            "expectedState" => NodeKind::State,
            "dataset" => NodeKind::Entity,
            "externalAdapters" => NodeKind::Integration,
            "externalSubscriptions" => NodeKind::Subscription,
            "blobStores" => NodeKind::Storage,
            _ => return None,
        }));
    }
    let key = tree.key(step).unwrap_or(outer_key).to_ascii_lowercase();
    let name = match key.as_str() {
        "id" | "from" | "to" | "before" | "nodeid" => return Some(Slot::Node),
        "children" | "childid" | "parentid" | "templateid" => return Some(Slot::Ui),
        "targetid" => return Some(Slot::Value(Vec::new(), None)),
        "authorizationpolicy" => return Some(Slot::Kind(NodeKind::AuthorizationPolicy)),
        "changedstates" => "state",
        "invalidateon" => "action",
        key => key.strip_suffix("id").or(key.strip_suffix("ids"))?,
    };
    let kinds = [
        ("action", NodeKind::Action),
        ("entity", NodeKind::Entity),
        ("event", NodeKind::Event),
        ("expression", NodeKind::Expression),
        ("integration", NodeKind::Integration),
        ("operation", NodeKind::IntegrationOperation),
        ("query", NodeKind::Query),
        ("readpolicy", NodeKind::ReadPolicy),
        ("relationship", NodeKind::Relationship),
        ("route", NodeKind::Route),
        ("state", NodeKind::State),
        ("storage", NodeKind::Storage),
        ("subscription", NodeKind::Subscription),
        ("trigger", NodeKind::Trigger),
        ("view", NodeKind::View),
        ("workflow", NodeKind::Workflow),
    ];
    match kinds.into_iter().find(|(ending, _)| name.ends_with(ending)) {
        Some((_, kind)) => Some(Slot::Kind(kind)),
        None => name.ends_with("field").then_some(Slot::Field(None)),
    }
}
