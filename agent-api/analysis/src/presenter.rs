//! Adds the help to a finding when it is shown. "Did you mean" depends on every id of the graph, so
//! a check that worked it out would have to run again after every edit.

use axiom_schema::graph::NodeKind;
use axiom_schema::shape::Shape;
use axiom_schema::{Finding, Id, Role, nearest, reserved};
use rustc_hash::FxHashMap;

use crate::index::{Index, List};
use crate::rule::{RawFinding, Wanted, did_you_mean};

/// How many ids one report may compare. Past it, a graph with thousands of unknown ids gets the
/// general advice.
const COMPARISONS: usize = 500_000;

pub struct Presenter<'a> {
    index: &'a Index,
    suggestions: FxHashMap<(Id, Wanted), Option<&'static str>>,
    comparisons: usize,
}

impl<'a> Presenter<'a> {
    pub fn new(index: &'a Index) -> Self {
        Self { index, suggestions: FxHashMap::default(), comparisons: 0 }
    }

    pub fn show(&mut self, raw: &RawFinding) -> Finding {
        let mut finding = raw.finding.clone();
        let suggestion =
            raw.unknown.and_then(|(id, wanted)| self.nearest(id, wanted)).map(did_you_mean);
        finding.help = suggestion.or(finding.help).or_else(|| Some(raw.rule.mend()));
        finding
    }

    /// The known id that `id` is most likely a misspelling of.
    pub fn nearest(&mut self, id: Id, wanted: Wanted) -> Option<&'static str> {
        if !self.suggestions.contains_key(&(id, wanted)) && self.comparisons < COMPARISONS {
            let candidates = axiom_schema::with_stack(|| self.candidates(wanted));
            self.comparisons += candidates.len();
            self.suggestions
                .insert((id, wanted), nearest(id.as_str(), candidates.into_iter().map(Id::as_str)));
        }
        *self.suggestions.get(&(id, wanted))?
    }

    fn candidates(&self, wanted: Wanted) -> Vec<Id> {
        let index = self.index;
        let all = index.graph().nodes().map(|(_, node)| node);
        let workflow = |id| index.node(id).and_then(|node| node.as_workflow());
        match wanted {
            Wanted::Kind(kind) => index.list(List::Kind(kind)).collect(),
            Wanted::Ui => all.filter(|node| node.kind().is_ui()).map(|node| node.key()).collect(),
            Wanted::Node => all.map(|node| node.key()).collect(),
            Wanted::Field => {
                let entities = index.nodes_of(NodeKind::Entity).filter_map(|node| node.as_entity());
                entities.flat_map(|entity| &entity.fields).map(|field| field.id.0).collect()
            }
            Wanted::Step(owner) => {
                workflow(owner).into_iter().flat_map(|it| &it.steps).map(|step| step.id).collect()
            }
            Wanted::Value(owner) => {
                if let Some(workflow) = workflow(owner) {
                    let inputs = workflow.inputs.iter().map(|input| input.id);
                    let bindings = workflow.bindings.iter().map(|binding| binding.id);
                    let given = [reserved::WORKFLOW_PRINCIPAL, reserved::WORKFLOW_EVENT];
                    return inputs.chain(bindings).chain(given.map(Id::new)).collect();
                }
                let mut found = vec![Id::new(reserved::PRINCIPAL)];
                found.extend(
                    [NodeKind::State, NodeKind::Repeat]
                        .into_iter()
                        .flat_map(|kind| index.list(List::Kind(kind))),
                );
                found.extend(
                    index
                        .nodes_of(NodeKind::Route)
                        .flat_map(|route| route.parameters())
                        .map(|parameter| parameter.id),
                );
                if let Some(owner) = index.node(owner) {
                    owner.for_each_mention(|mention| {
                        if matches!(mention.role, Role::Declaration | Role::Binder | Role::Entity) {
                            found.push(mention.id);
                        }
                    });
                }
                found
            }
        }
    }
}
