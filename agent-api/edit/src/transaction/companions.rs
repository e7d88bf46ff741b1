//! The files beside a graph that name its ids, and so must follow a change to it.

use std::sync::Arc;

use axiom_schema::Id;
use axiom_schema::graph::{Change, Def, NodeKind};
use axiom_syntax::graph::Graph;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::formula::inlined;
use super::rewriting::Rewriting;
use super::step::{Carrier, Step};

/// The new text of a file beside the graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CompanionEdit {
    /// From the document's folder.
    pub path: String,
    pub before: String,
    pub after: String,
}

/// A scenario, a script or a deployment that a change concerns.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "FollowedFile")]
pub struct Followed {
    /// From the document's folder.
    pub path: String,
    /// Whether it is rewritten with the graph.
    pub changed: bool,
    /// What is left for you to do in it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip)]
    pub edit: Option<CompanionEdit>,
}

/// All of a change that files beside the graph may have to follow.
pub struct Refactoring {
    pub steps: Vec<Rewriting>,
    /// The nodes that are gone, as they are spelt after `steps`.
    pub removed: Vec<Id>,
    /// Likewise, the parameters and inputs that a node has lost.
    pub removed_parameters: Vec<Carrier>,
    /// The edits of the change that this one reverts.
    pub reverted: Arc<[CompanionEdit]>,
    after: Graph,
}

impl std::fmt::Debug for Refactoring {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} steps", self.steps.len())
    }
}

/// Whether a scenario can name a node of this kind.
fn is_tested(kind: NodeKind) -> bool {
    use NodeKind::*;
    matches!(
        kind,
        Entity | State | Action | Query | Event | Integration | Subscription | Storage | Workflow
    )
}

/// What `id` is called after all the steps.
pub(super) fn renamed_by(steps: &[Step], id: Id) -> Id {
    let renamings = steps.iter().filter_map(|step| step.op.change.renaming());
    renamings.fold(id, |id, (from, to)| if id == from { to } else { id })
}

impl Refactoring {
    /// Whether this is a query whose items leave out some fields of their entity.
    pub fn withholds_fields(&self, query: Id) -> bool {
        let projection = self.after.node(query).and_then(|it| it.as_query()?.projection.as_ref());
        projection.is_some_and(|projection| {
            let entity = self.after.node(projection.entity_id).and_then(|node| node.as_entity());
            entity.is_some_and(|entity| entity.fields.len() > projection.fields.len())
        })
    }

    /// `None` if no file has to follow, so that none is read.
    pub(super) fn of(
        before: &Graph,
        after: &Graph,
        steps: &[Step],
        reverted: &Arc<[CompanionEdit]>,
    ) -> Option<Self> {
        let (mut removed, mut removed_parameters) = (Vec::new(), Vec::new());
        let changed = before.changes_to(after).filter_map(|change| Some(&change.before?.node));
        for old in changed.filter(|old| is_tested(old.kind())) {
            let owner = renamed_by(steps, old.key());
            let Some(new) = after.node(owner) else {
                removed.push(owner);
                continue;
            };
            for id in old.parameters().iter().map(|parameter| renamed_by(steps, parameter.id)) {
                if new.parameters().iter().all(|parameter| parameter.id != id) {
                    removed_parameters.push(Carrier { owner: Some(owner), id });
                }
            }
        }
        let mut ready = Vec::new();
        for step in steps.iter().filter(|step| !step.is_inert()) {
            let mut step = step.clone();
            if step.keys.is_empty()
                && let Some(entity) = step.op.change.entity_id()
            {
                let versions = [before.node(entity), after.node(renamed_by(steps, entity))];
                for node in versions.into_iter().flatten() {
                    let Def::Entity(entity) = &node.def else { continue };
                    step.keys.extend(entity.fields.iter().map(|field| field.id));
                }
            }
            let is_about_data = !matches!(
                step.op.change,
                Change::AddEntity { .. }
                    | Change::AddRelationship { .. }
                    | Change::RemoveRelationship { .. }
            );
            // A step that cannot be made ready is invalid, and the gate says so.
            if is_about_data && let Ok(op) = inlined(&step.op, after) {
                ready.extend(Rewriting::new(Step { op, ..step }));
            }
        }
        let is_idle = ready.is_empty() && removed.is_empty() && removed_parameters.is_empty();
        let reverted = reverted.clone();
        (!is_idle || !reverted.is_empty()).then_some(Self {
            steps: ready,
            removed,
            removed_parameters,
            reverted,
            after: after.clone(),
        })
    }
}
