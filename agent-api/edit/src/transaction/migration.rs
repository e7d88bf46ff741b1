//! The migration of a commit: made from the transaction's steps, and held against its change.

use axiom_analysis::database::Database;
use axiom_analysis::index::List;
use axiom_analysis::rule::Wanted;
use axiom_schema::evolution::{Projection, SchemaDiff, version_of};
use axiom_schema::graph::{Change, Def, MigrationOp, Node, NodeKind};
use axiom_schema::json::pointer_step;
use axiom_schema::shape::{Encoder, Shape};
use axiom_schema::{Finding, Id, Severity};
use axiom_syntax::compact;
use axiom_syntax::graph::{Graph, Placed, StoredNode};
use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::edit::{Edited, Editor};
use super::kept::{Kept, is_stored};
use super::names::unused_id;
use super::record::Place;
use super::step::{Origin, Step};
use super::{Draft, WorkspaceError};
use crate::diff::Diff;
use crate::transform::{old_fields_read, removed_fields};

/// The migration that a commit adds.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AddedMigration {
    pub id: Id,
    pub from_schema: u32,
    pub to_schema: u32,
    /// Its steps, with compact text.
    pub operations: Vec<Value>,
    /// The steps that lose data, and so run only once they are approved.
    pub needs_approval: Vec<Id>,
}

/// A draft that is ready for its gate.
pub(crate) struct Completed {
    pub draft: Draft,
    pub migration: Option<AddedMigration>,
    /// Why stored data stands in the way of the commit.
    pub refusals: Vec<Finding>,
}

fn version(graph: &Graph) -> u32 {
    version_of(graph.header().schema_version)
}

/// `id` is a node of `graph`, or was one.
fn refusal(
    code: &'static str,
    graph: &Graph,
    id: Option<Id>,
    message: String,
    help: String,
) -> Finding {
    let present = id.filter(|id| graph.node(*id).is_some());
    let pointer =
        present.map_or("/nodes".into(), |id| format!("/nodes{}", pointer_step(id.as_str())));
    let mut finding = Finding::new(code, Severity::Error, message, pointer);
    finding.file = present.map_or(graph.frame().document_file, |id| graph.file_of(id));
    (finding.node_id, finding.help) = (id, Some(help));
    finding
}

/// A difference for which a server refuses a store that is at the same version. It sees every
/// entity, and the states that it stores.
fn schema_break(before: &Graph, after: &Graph) -> Option<String> {
    let is_seen = |node: &&Node| node.as_state().is_none_or(is_stored);
    let [old, new] = [false, true].map(|is_after| {
        let sides =
            before.changes_to(after).filter_map(|it| if is_after { it.after } else { it.before });
        Projection::of_nodes(1, sides.map(|placed| &**placed.node).filter(is_seen))
    });
    SchemaDiff::between(&old, &new).first_unsafe_change()
}

/// The first words of a step's id.
fn summary(change: &Change) -> String {
    let verb = change.kind().split('-').next().unwrap_or_default();
    let subject = match change {
        Change::RenameEnumValue { from, .. } => Some(from.as_str()),
        Change::RenameId { from: id, .. }
        | Change::TransformState { state_id: id, .. }
        | Change::RemoveState { state_id: id } => Some(id.as_str()),
        _ => change.field_ids().first().map(|id| id.0).or(change.entity_id()).map(Id::as_str),
    };
    // An approval is typed in a shell.
    let words = subject.unwrap_or("relationship").split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).fold(verb.to_owned(), |all, word| all + "_" + word)
}

/// The steps of the draft, with those of `written` in their place, less the implied ones whose work
/// a written one does.
fn all_steps(logged: &[Step], written: Option<&StoredNode>) -> Vec<Step> {
    let own = written.and_then(|node| node.as_migration()).map_or(&[][..], |it| &it.operations);
    let is_mark = |step: &Step| written.is_some_and(|node| step.origin == Origin::Node(node.key()));
    let (earlier, later) = logged.split_at(logged.iter().position(is_mark).unwrap_or(logged.len()));
    // A field that a written step reads has to be there until then.
    let read: Vec<_> =
        own.iter().filter_map(|op| op.change.transform()).flat_map(old_fields_read).collect();
    let (postponed, mut steps): (Vec<_>, Vec<_>) = (earlier.iter().cloned())
        .partition(|step| removed_fields(&step.op.change).iter().any(|id| read.contains(id)));
    steps.extend(own.iter().map(|op| Step::written(op.clone(), Value::Null)));
    steps.extend(postponed.into_iter().chain(later.iter().cloned()));
    steps.retain(|step| !matches!(step.origin, Origin::Node(_)));

    let by_hand: Vec<_> = steps.iter().filter(|it| it.origin != Origin::Implied).cloned().collect();
    steps.retain(|step| {
        step.origin != Origin::Implied || !by_hand.iter().any(|it| it.covers(&step.op.change))
    });
    steps
}

impl Draft {
    /// Adds the migration that the draft needs if `migrate` says so, and judges what it leaves of
    /// stored data. The draft was started from `base`.
    pub(crate) fn completed(
        &self,
        base: &Graph,
        migrate: Option<bool>,
        database: &mut Database,
    ) -> Result<Completed, WorkspaceError> {
        let mut completed =
            Completed { draft: self.clone(), migration: None, refusals: Vec::new() };
        let (from, to) = (version(base), version(self.graph()));
        let has_written_steps = self.steps.iter().any(|it| matches!(it.origin, Origin::Written(_)));
        if migrate != Some(true) && has_written_steps {
            let message = "the transaction has a step for a migration, and adds none".to_owned();
            let help = "Commit with `migrate: true`.".to_owned();
            completed.refusals.push(refusal("MIGRATION_REQUIRED", base, None, message, help));
            return Ok(completed);
        }
        if migrate == Some(false) || migrate.is_none() && (from, to) == (1, 1) {
            return Ok(completed);
        }
        let mut added = base.changes_to(self.graph()).filter(|change| change.before.is_none());
        let written = added.find_map(|change| {
            let node = &change.after?.node;
            (node.as_migration()?.source() == Some(from)).then_some(node)
        });
        let steps = all_steps(&self.steps, written.map(|node| &**node));

        database.switch_to(base);
        let mut kept = Kept::new(database.index());
        let mut stored = steps.clone();
        stored.retain(|step| {
            let is_idle = matches!(step.op.change, Change::AddField { populate: None, .. });
            (kept.is_concerned_by(&step.op.change) && !is_idle) || step.origin != Origin::Implied
        });
        let reason = match stored.iter().find(|it| !it.is_inert() || it.origin != Origin::Implied) {
            Some(step) => {
                Some(format!("stored data needs the step `{}`", summary(&step.op.change)))
            }
            None if from > 1 => schema_break(base, self.graph()),
            None => None,
        };

        if to < from {
            let message =
                format!("`schemaVersion` falls to {to}, and no store at {from} would start");
            let help = "If no store has got that far, commit with `migrate: false`.".to_owned();
            completed.refusals.push(refusal("MIGRATION_REQUIRED", base, None, message, help));
            return Ok(completed);
        }
        if let Some(reason) = reason.as_ref().filter(|_| migrate.is_none() && from == to) {
            let message = format!("the change needs a migration: {reason}");
            let help = "Commit with `migrate: true`, which adds one. If no store has data of the \
                        present schema, `migrate: false` commits without.";
            completed.refusals.push(refusal(
                "MIGRATION_REQUIRED",
                base,
                None,
                message,
                help.into(),
            ));
            return Ok(completed);
        }
        let is_needed = reason.is_some() || written.is_some() || to > from;
        if migrate == Some(true) && is_needed && (from..=from.saturating_add(1)).contains(&to) {
            let mut editor = Editor::new(completed.draft, database);
            let added = editor.add_migration(from, stored, written.map(|node| node.key()));
            completed.migration =
                Some(added.map_err(|it| WorkspaceError::Migration(it.to_string()))?);
            completed.draft = editor.draft;
            completed.draft.steps = steps;
        }
        let graph = completed.draft.graph();
        for risk in Diff::through(database, base, graph).risks {
            let Some(mut help) = risk.remedy else { continue };
            if migrate.is_none() {
                help += " A step is added only with `migrate: true`.";
            }
            let message = format!("no step covers `{}`: {}", risk.node_id, risk.message);
            let finding = refusal("MIGRATION_INCOMPLETE", graph, Some(risk.node_id), message, help);
            completed.refusals.push(finding);
        }
        Ok(completed)
    }
}

impl Editor<'_> {
    /// `written` is the migration from this version that the transaction has added itself.
    fn add_migration(
        &mut self,
        from: u32,
        mut steps: Vec<Step>,
        written: Option<Id>,
    ) -> Edited<AddedMigration> {
        let to = from.checked_add(1).ok_or_else(|| "`schemaVersion` is at its limit".to_owned())?;
        let title = steps.iter().find(|step| !step.is_inert()).map(|step| summary(&step.op.change));
        self.name_steps(&mut steps, to);
        if version(self.draft.graph()) != to {
            self.set_schema_version(to)?;
        }
        let id = match written {
            Some(id) => id,
            None => {
                let wanted = format!("migration_{to}_{}", title.as_deref().unwrap_or("schema"));
                let id = unused_id(self.index(), &wanted, &[]);
                // Migrations stay together, in the file of the last one.
                let last = self.index().list(List::Kind(NodeKind::Migration)).next_back();
                let file = last.and_then(|id| self.draft.graph().file_of(id).included());
                let node = json!({
                    "id": id, "kind": "migration", "fromSchema": from, "toSchema": to,
                    "operations": steps.iter().map(Step::to_json).collect::<Vec<_>>(),
                });
                let node = self.draft.graph().write_node(id, &node, file)?;
                self.draft.add_node(node, Place::end_of(file));
                id
            }
        };
        let node = self.target(id, Wanted::Node)?;
        let operations: Vec<_> = steps.iter().map(|step| step.op.clone()).collect();
        let needs_approval = operations.iter().filter(|op| op.is_destructive()).map(|op| op.id);
        let needs_approval = needs_approval.collect();
        if node.as_migration().is_some_and(|migration| migration.operations != operations) {
            self.edit(node, |node, encoder| {
                for step in steps.iter().filter(|step| step.origin != Origin::Written(Value::Null))
                {
                    encoder.quote::<MigrationOp>(step.to_json());
                }
                if let Def::Migration(migration) = &mut node.def {
                    migration.operations = operations;
                }
            })?;
        }
        let mut shown = compact::node(&self.target(id, Wanted::Node)?.to_value());
        let operations = serde_json::from_value(shown["operations"].take()).unwrap_or_default();
        Ok(AddedMigration { id, from_schema: from, to_schema: to, operations, needs_approval })
    }

    /// Gives each step that has none an id that no step of any migration has.
    fn name_steps(&mut self, steps: &mut [Step], version: u32) {
        let migrations =
            self.index().nodes_of(NodeKind::Migration).filter_map(|it| it.as_migration());
        let ids = migrations.flat_map(|it| it.all_operations()).map(|op| op.id);
        let mut taken: FxHashSet<_> = ids.chain(steps.iter().map(|step| step.op.id)).collect();
        for step in steps.iter_mut().filter(|step| step.op.id.as_str().is_empty()) {
            let wanted = format!("v{version}_{}", summary(&step.op.change));
            let numbered = (2..).map(|number| format!("{wanted}_{number}"));
            let mut ids = [wanted.clone()].into_iter().chain(numbered).map(|id| Id::new(&id));
            step.op.id = ids.find(|id| taken.insert(*id)).expect("the numbers never end");
        }
    }

    /// A new key goes beside `version`, and not behind all the nodes.
    fn set_schema_version(&mut self, version: u32) -> Edited<()> {
        let (graph, key) = (self.draft.graph(), Id::new("schemaVersion"));
        let beside = graph.frame().properties(Id::new("version")).next().map(|(at, _)| at + 1);
        if beside.is_none() || graph.frame().properties(key).next().is_some() {
            return self.set_property(key.as_str(), Some(version.into()));
        }
        let member = graph.style().member(key, &version.into(), 1);
        Ok(self.draft.set_property(key, Some(member), beside)?)
    }

    /// The `toType` of a `transform-field` must be the type that its field has now, however old the
    /// step is. It converts nothing, so it follows each field that has changed since `before`.
    pub(super) fn keep_transforms_valid(&mut self, before: &Graph) -> Edited<()> {
        let after = self.draft.graph().clone();
        let is_entity =
            |node: Option<&Placed>| node.is_some_and(|it| it.node.as_entity().is_some());
        if version(&after) == 1 || !before.changes_to(&after).any(|change| is_entity(change.after))
        {
            return Ok(());
        }
        let mut changed = Vec::new();
        let migrations = self.index().nodes_of(NodeKind::Migration);
        for node in migrations.filter(|node| before.node(node.key()).is_some()) {
            let mut migration = Node::clone(node);
            migration.for_each_mut(|op: &mut MigrationOp, _| {
                let Change::TransformField { entity_id, field_id, to_type, .. } = &mut op.change
                else {
                    return;
                };
                let [old, new] = [before, &after].map(|graph| {
                    Some(&graph.node(*entity_id)?.as_entity()?.field(*field_id)?.value_type)
                });
                if let Some(new) = new.filter(|_| old != new) {
                    to_type.clone_from(new);
                }
            });
            changed.push((node.clone(), migration));
        }
        self.stage_all(changed)
    }
}

impl Step {
    fn to_json(&self) -> Value {
        match &self.origin {
            Origin::Written(json @ Value::Object(_)) => {
                let mut json = json.clone();
                json["id"] = json!(self.op.id);
                json
            }
            _ => Encoder::default().encode(&self.op),
        }
    }
}
