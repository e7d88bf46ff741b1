//! What a write to one location touches. Where that is in doubt, the node is reported.

use axiom_schema::graph::{EdgeKind, Expr, Location, Node, NodeKind, Op};
use axiom_schema::shape::Parsed;
use axiom_schema::{FieldId, Id};
use schemars::JsonSchema;
use serde::Serialize;

use super::QueryContext;
use super::fields::Write;
use super::parts::{AsWritten, Nodes};
use crate::edges::{Edge, READ};
use crate::index::List;
use crate::walk::{Ids, closure, has_expression};

/// What a write to one location touches.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct MutationImpact {
    /// The location that was asked about, with any compact text expanded.
    location: AsWritten,
    /// For a record location, the entity.
    root_state_id: Id,
    /// The fields after the location's last selector, last step first.
    field_ids: Vec<FieldId>,
    /// The actions and inputs that may write the same place, and the actions and workflows that
    /// lead to them.
    direct_writers: Nodes,
    dependent_derived_states: Nodes,
    affected_constraints: Nodes,
    affected_transition_constraints: Nodes,
    affected_views: Nodes,
    /// The queries that read an entity which it may change.
    affected_queries: Nodes,
    /// False while any native operation declares no effects.
    analysis_complete: bool,
    /// One sentence for each such operation.
    analysis_gaps: Vec<String>,
}

/// The rules that a write to one location could break.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ProtectingRules {
    constraints: Nodes,
    transition_constraints: Nodes,
    /// The read policy that guards a client's write, if the location is in a declared table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    read_policies: Nodes,
    /// The `unique` fields whose values it may repeat.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unique_field_ids: Vec<FieldId>,
}

/// How far the new value of a state spreads.
struct Spread {
    /// The edges by which nodes read or write the state itself.
    direct: Vec<Edge>,
    derived_states: Ids,
    /// The edges by which nodes read or write one of the derived states.
    indirect: Vec<Edge>,
}

fn readers(edges: &[Edge]) -> impl Iterator<Item = Id> {
    edges.iter().filter(|edge| READ.contains(&edge.kind)).map(|edge| edge.from)
}

fn overlap(one: &[FieldId], other: &[FieldId]) -> bool {
    one.iter().any(|field| other.contains(field))
}

/// Whether a constraint does anything with its record but pick fields from it, and so may depend on
/// them all.
fn uses_whole_record(node: &Node) -> bool {
    let record = node.as_constraint().and_then(|rule| rule.entity_id);
    has_expression(node, |expr| {
        let mut is_operand = false;
        expr.for_each_operand(|operand| {
            is_operand |= matches!(operand, Expr::Ref { target_id } if Some(*target_id) == record);
        });
        is_operand && !matches!(expr, Expr::Field { .. })
    })
}

impl QueryContext<'_> {
    pub(super) fn mutation_impact(&self, location: &Parsed<Location>) -> Option<MutationImpact> {
        let write = Write::to(location)?;
        let spread = self.spread(self.read.rows_of(write.root));
        let rules = self.rules(location, &write, &spread);
        let touching = spread.direct.iter().chain(&spread.indirect).map(|edge| edge.from);
        let shown = touching.filter(|id| self.edges.kind(*id).is_some_and(NodeKind::is_ui));
        let fields = Ids::from_iter(write.trailing.iter().map(|field| field.0));
        let gaps = self.analysis_gaps();
        Some(MutationImpact {
            location: location.json().clone().into(),
            root_state_id: write.root,
            field_ids: fields.into_iter().map(FieldId).collect(),
            direct_writers: self.nodes(self.other_writers(&write, &spread)),
            dependent_derived_states: self.nodes(spread.derived_states.iter().copied()),
            affected_constraints: rules.constraints,
            affected_transition_constraints: rules.transition_constraints,
            affected_views: self.nodes(self.edges.enclosing_views(shown)),
            affected_queries: self.sorted(self.affected_queries(location, &write)),
            analysis_complete: gaps.is_empty(),
            analysis_gaps: gaps,
        })
    }

    pub(super) fn rules_protecting(&self, location: &Location) -> Option<ProtectingRules> {
        let write = Write::to(location)?;
        Some(self.rules(location, &write, &self.spread(self.read.rows_of(write.root))))
    }

    fn spread(&self, root: Id) -> Spread {
        const KINDS: &[EdgeKind] =
            &[EdgeKind::Reads, EdgeKind::Binds, EdgeKind::DerivesFrom, EdgeKind::Writes];
        let (mut direct, mut indirect) = (Vec::new(), Vec::new());
        let mut derived_states = closure([root], |state| {
            let edges = self.edges.incoming(state, Some(KINDS));
            let derived = edges
                .iter()
                .filter(|edge| edge.kind == EdgeKind::DerivesFrom)
                .map(|edge| edge.from);
            let derived: Vec<_> = self.of_kind(NodeKind::State, derived).collect();
            if state == root { &mut direct } else { &mut indirect }.extend(edges);
            derived
        });
        derived_states.shift_remove(&root);
        Spread { direct, derived_states, indirect }
    }

    /// An edge merges all of a node's writes to a state, so one that names other fields may still
    /// hide a wider write.
    fn other_writers(&self, write: &Write, spread: &Spread) -> Ids {
        let collides = |other: &Write| {
            self.read.rows_of(other.root) == self.read.rows_of(write.root)
                && (other.trailing.is_empty()
                    || overlap(&other.path, &write.trailing)
                    || overlap(&other.trailing, &write.path))
        };
        let writers =
            spread.direct.iter().filter(|edge| edge.kind == EdgeKind::Writes).filter(|edge| {
                write.trailing.is_empty()
                    || edge.fields.is_empty()
                    || overlap(&edge.fields, &write.trailing)
                    || self
                        .index
                        .node(edge.from)
                        .is_some_and(|node| Write::all_by(node).iter().any(collides))
            });
        self.with_starters(writers.map(|edge| edge.from))
    }

    /// The entities that declare a field of the location, or else that of its root.
    fn addressed_entities(&self, location: &Location, write: &Write) -> Ids {
        let named_fields = write.trailing.iter().copied().chain(location.selector_fields());
        let mut addressed = Ids::from_iter(
            named_fields.flat_map(|id| self.index.list(List::EntitiesDeclaring(id))),
        );
        if addressed.is_empty() {
            addressed.extend(self.edges.targets(write.root, &[EdgeKind::References]));
        }
        addressed
    }

    fn affected_queries(&self, location: &Location, write: &Write) -> Ids {
        let mut entities = self.addressed_entities(location, write);
        entities.extend(self.read.entity_of_table(self.read.rows_of(write.root)));
        entities.into_iter().flat_map(|entity| self.edges.queries_reading(entity)).collect()
    }

    fn unique_fields(&self, write: &Write) -> Vec<FieldId> {
        let entity_id = match self.read.state(write.root) {
            Some(state) => state.stored_rows_entity(),
            None => Some(write.root),
        };
        let entity = entity_id.and_then(|id| self.index.node(id)?.as_entity());
        let unique = entity.into_iter().flat_map(|it| &it.fields).filter(|field| field.unique);
        let is_written = |id: &FieldId| write.path.last().is_none_or(|outermost| outermost == id);
        unique.map(|field| field.id).filter(is_written).collect()
    }

    fn rules(&self, location: &Location, write: &Write, spread: &Spread) -> ProtectingRules {
        let rules_on = |entities: &Ids| {
            Ids::from_iter(entities.iter().flat_map(|id| self.index.list(List::RulesOn(*id))))
        };
        let own_rules = rules_on(&self.addressed_entities(location, write));

        // No rule checks the records inside a draft.
        let is_checked = match self.state(write.root) {
            Some(state) => !state.draft,
            None => location.record_entity().is_some(),
        };
        let outermost = self.entity_held_by(write.root).filter(|_| is_checked);
        let held = self.edges.entities_within(outermost);
        let replaced =
            self.edges.entities_within(self.entity_written(write).filter(|_| is_checked));

        let watches_write = |rule: &Id| {
            let constrains = self.edges.outgoing(*rule, Some(&[EdgeKind::Constrains]));
            write.trailing.is_empty()
                || constrains.iter().all(|edge| edge.fields.is_empty())
                || constrains.iter().any(|edge| overlap(&edge.fields, &write.path))
                || self.index.node(*rule).is_some_and(|node| uses_whole_record(node))
        };
        let constraints = (own_rules.iter().copied().filter(watches_write))
            .chain(readers(&spread.direct).filter(|rule| !own_rules.contains(rule)))
            .chain(readers(&spread.indirect))
            .chain(rules_on(&replaced));
        let transitions = own_rules
            .iter()
            .copied()
            .chain(rules_on(&held))
            .chain(readers(&spread.direct))
            .chain(readers(&spread.indirect));
        let table = self.read.state(self.read.rows_of(write.root));
        let read_policy = table.and_then(|it| self.read.read_policy_of(it.table_entity?));
        ProtectingRules {
            read_policies: self.nodes(read_policy),
            unique_field_ids: self.unique_fields(write),
            constraints: self.sorted(self.of_kind(NodeKind::Constraint, constraints)),
            transition_constraints: self
                .sorted(self.of_kind(NodeKind::TransitionConstraint, transitions)),
        }
    }

    fn analysis_gaps(&self) -> Vec<String> {
        let mut gaps = indexmap::IndexSet::<String>::new();
        for node in self.index.nodes_on(List::OpaqueActions) {
            let name = node.name.as_deref().unwrap_or(node.key().as_str());
            for op in node.as_action().into_iter().flat_map(|action| &action.operations) {
                if let Op::Native { implementation_id, declared_effects, .. } = op
                    && declared_effects.is_empty()
                {
                    gaps.insert(format!(
                        "{name} runs the native operation \"{implementation_id}\" without \
                         declaring its effects"
                    ));
                }
            }
        }
        gaps.into_iter().collect()
    }
}
