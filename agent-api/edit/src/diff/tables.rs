//! The risks to a table's rows, and to the read policy that guards them. They are judged by entity,
//! since a read policy applies without being named and a hidden table has no node.

use axiom_analysis::index::{Index, List};
use axiom_analysis::walk::Ids;
use axiom_schema::Id;
use axiom_schema::graph::{Def, Entity, ReadPolicy};
use axiom_syntax::graph::{Graph, NodeChange};
use indexmap::IndexMap;

use super::RiskCode::*;
use super::affected::Affected;
use super::risks::RiskFinder;
use super::spelling::Spelling;
use super::successors::Successors;
use super::types::Clash;
use crate::table::{Table, links};

/// An entity's table in the old graph.
pub(super) struct OldTable {
    pub table: Table,
    /// Whether the state that is its table in the new graph was sent whole to every client.
    pub was_observable: bool,
}

/// The old tables that a change may concern, by entity. They are gathered first, because the
/// database holds one graph at a time.
pub(super) struct OldTables(pub IndexMap<Id, OldTable>);

impl OldTables {
    pub(super) fn concerned(
        changes: &[NodeChange],
        old: &Index,
        new: &Graph,
        affected: &Affected,
        successors: &Successors,
    ) -> Self {
        let mut entities = affected.entities.clone();
        for change in changes {
            for (graph, placed) in [(old.graph(), change.before), (new, change.after)] {
                let named = placed.map(|placed| tables_named(graph, &placed.node.def));
                entities.extend(named.into_iter().flatten().map(|id| successors.predecessor(id)));
            }
        }
        // An unchanged query reads another table once one of its relationships leads elsewhere.
        for node in affected.nodes.iter().filter_map(|id| old.node(*id)) {
            if let Some(query) = node.as_query() {
                entities.insert(query.source);
            }
        }
        let mut tables = IndexMap::new();
        for entity in entities {
            let is_made_table = |id: Id| {
                let after = new.node(successors.of(id)).and_then(|node| node.as_state());
                after.is_some_and(|state| state.table_entity() == Some(successors.of(entity)))
            };
            let was_observable = old.nodes_on(List::TypedBy(entity)).any(|node| {
                node.as_state().is_some_and(|it| it.is_observable()) && is_made_table(node.key())
            });
            tables.insert(entity, OldTable { table: Table::of(old, entity), was_observable });
        }
        Self(tables)
    }
}

fn tables_named(graph: &Graph, def: &Def) -> Vec<Id> {
    match def {
        Def::State(state) => Vec::from_iter(state.table_entity()),
        Def::Action(action) => {
            Ids::from_iter(action.record_entities().copied()).into_iter().collect()
        }
        Def::Query(query) => {
            let joined = links(graph, query).into_iter().map(|(_, link)| link.to.entity_id);
            joined.chain([query.source]).collect()
        }
        Def::Relationship(link) => vec![link.from.entity_id, link.to.entity_id],
        Def::ReadPolicy(policy) => vec![policy.entity_id],
        Def::Entity(_)
        | Def::Constraint(_)
        | Def::TransitionConstraint(_)
        | Def::Route(_)
        | Def::Expression(_)
        | Def::Integration
        | Def::IntegrationOperation(_)
        | Def::Event(_)
        | Def::Trigger(_)
        | Def::Subscription(_)
        | Def::Storage(_)
        | Def::AuthorizationPolicy(_)
        | Def::Migration(_)
        | Def::Workflow(_)
        | Def::Ui(_)
        | Def::Unknown(_) => Vec::new(),
    }
}

pub(super) fn read_policy(graph: &Graph, id: Id) -> Option<&ReadPolicy> {
    graph.node(id)?.as_read_policy()
}

fn entity(graph: &Graph, id: Id) -> Option<&Entity> {
    graph.node(id)?.as_entity()
}

impl RiskFinder<'_> {
    /// `new` is the table of the entity's successor.
    pub(super) fn table(&mut self, entity_id: Id, old: &Table, new: &Table) {
        if let Some(policy) = old.read_policy {
            self.read_policy(entity_id, policy, new.read_policy);
        }
        if let Some(state) = old.state.map(|id| self.successors.of(id))
            && self.types.new.node(state).is_some()
            && new.state != Some(state)
        {
            self.id = state;
            let message = format!(
                "it is no longer the table of `{entity_id}`, so no read policy guards its writes, \
                 and queries do not read it"
            );
            self.report(AccessWidened, message);
        }
        if old.is_hidden()
            && let Some(clash) = self.hidden_rows_clash(entity_id, new)
        {
            self.id = entity_id;
            self.unfit("the rows of its hidden table", clash);
        }
    }

    fn read_policy(&mut self, entity_id: Id, old_id: Id, new_id: Option<Id>) {
        let Some(new_id) = new_id else {
            self.id = self.successors.of(old_id);
            let fate = match read_policy(self.types.new, self.id) {
                Some(moved) => format!("is now that of `{}`", moved.entity_id),
                None => "is gone".to_owned(),
            };
            let message =
                format!("this read policy {fate}, so none hides the rows of `{entity_id}`");
            return self.report(AccessWidened, message);
        };
        let [old, new] = [(self.types.old, old_id), (self.types.new, new_id)].map(|(graph, id)| {
            let policy = read_policy(graph, id)?;
            Some(Spelling::with_row(self.successors, policy.row_scope_id).of(&policy.predicate))
        });
        if old != new {
            self.id = new_id;
            let message = format!("the predicate that guards the rows of `{entity_id}` differs");
            self.report(AccessChanged, message);
        }
    }

    /// The server stores a hidden table under its entity's id.
    fn hidden_rows_clash(&self, entity_id: Id, new: &Table) -> Option<Clash> {
        let (kept_under, successor) =
            (self.types.migrated.fate(entity_id)?, self.successors.of(entity_id));
        if successor != kept_under {
            let reason = format!("they are kept under its id, which is now `{successor}`");
            return Some(Clash::new(reason, "Rename it with `renameId`."));
        }
        let step = format!(r#"{{"kind": "remove-entity", "entityId": "{kept_under}"}}"#);
        let deletion = format!("To delete them, use `addMigrationStep` with {step}.");
        if let Some(state) = new.state {
            let reason = format!("its table is now `{state}`, which does not have them");
            return Some(Clash::new(reason, format!("Export and import them. {deletion}")));
        }
        if !new.is_hidden() {
            return Some(Clash::new("nothing names that table any more, so it is gone", deletion));
        }
        self.types.rows_clash(entity_id).or_else(|| self.new_unique(entity_id, kept_under))
    }

    /// Why stored rows may break a `unique` that they did not have to keep.
    pub(super) fn new_unique(&self, old_id: Id, new_id: Id) -> Option<Clash> {
        let (old, new) = (entity(self.types.old, old_id)?, entity(self.types.new, new_id)?);
        let old = self.types.migrated.entity(old_id, old, new);
        for field in new.fields.iter().filter(|field| field.unique) {
            if old.field(field.id).is_some_and(|before| !before.unique) {
                let reason = format!("the field `{}` becomes unique, and may repeat", field.id);
                return Some(Clash::repeating(reason, field.id));
            }
        }
        None
    }

    pub(super) fn lost_unique(&mut self, old: &Entity, new: &Entity) {
        for before in old.fields.iter().filter(|field| field.unique) {
            let id = self.successors.of_field(before.id);
            if new.field(id).is_some_and(|after| !after.unique) {
                self.report(RuleRemoved, format!("the field `{id}` is no longer `unique`"));
            }
        }
    }
}
