//! The risks in workflows: who may start and inspect one, what its steps do as the system, and what
//! becomes of the instances that wait.

use axiom_analysis::checker::listed;
use axiom_analysis::index::{Index, List};
use axiom_analysis::walk::Ids;
use axiom_schema::graph::{Action, Arguments, Expr, Node, Op, Passes, StepDef, Type, Workflow};
use axiom_schema::shape::Shape;
use axiom_schema::{Id, Role, reserved};
use axiom_syntax::graph::Graph;

use super::RiskCode::*;
use super::bypass::action;
use super::meanings::Meanings;
use super::risks::{RiskFinder, is_public};
use super::types::Use;
use super::wording::Wording;

/// Whether a step gives its starter more than a call of their own would.
fn is_privileged(graph: &Graph, id: Id) -> bool {
    action(graph, id).is_some_and(|action| !is_public(action))
}

fn privileged_actions(graph: &Graph, workflow: &Workflow) -> Ids {
    let actions = workflow.steps.iter().filter_map(|step| step.action_id().copied());
    actions.filter(|id| is_privileged(graph, *id)).collect()
}

fn started_by(action: &Action) -> impl Iterator<Item = Id> {
    action.all_operations().filter_map(|op| match op {
        Op::StartWorkflow { workflow_id, .. } => Some(*workflow_id),
        _ => None,
    })
}

/// What ends up in the view of an instance, each part by its key.
fn shown(workflow: &Workflow) -> impl Iterator<Item = &(Id, Expr)> {
    let maps = workflow.steps.iter().filter_map(|step| match &step.def {
        StepDef::Complete { output: map } | StepDef::Fail { error: map } => map.as_ref(),
        _ => None,
    });
    maps.flat_map(|map| map.iter())
}

/// Whether some action fills this input from a state that no client is sent.
fn is_fed_a_secret(index: &Index, workflow: Id, input: Id) -> bool {
    let is_secret =
        |id| index.node(id).and_then(|it| it.as_state()).is_some_and(|it| it.server_only);
    let mut is_found = false;
    for starter in index.nodes_on(List::Mentioning(workflow)) {
        for op in starter.as_action().into_iter().flat_map(Action::all_operations) {
            if let Op::StartWorkflow { workflow_id, arguments } = op
                && *workflow_id == workflow
                && let Some(argument) = arguments.get(input)
            {
                argument.for_each_ref(|id| is_found |= is_secret(*id));
            }
        }
    }
    is_found
}

impl RiskFinder<'_> {
    /// The risks to those who used the old workflow: its clients, and its instances that wait.
    pub(super) fn workflow(&mut self, node: &Node, old: &Workflow) {
        let (id, graph) = (self.id, self.types.new);
        if old.start_policy.is_some() {
            match graph.node(id).and_then(|it| it.as_workflow()) {
                None => self.report(ClientBreaking, "clients start this workflow, and it is gone"),
                Some(new) if new.start_policy.is_none() => {
                    self.report(ClientBreaking, "clients may no longer start it");
                }
                Some(new) => self.parameters(&old.inputs, &new.inputs),
            }
        }
        if let Some(lost) = self.lost_to_instances(node) {
            let message = format!("its instances that wait could not go on: {lost}");
            return self.report(StoredStateIncompatible, message);
        }
        // An instance keeps the types that it started with, but its records are those of the graph.
        let inputs = old.inputs.iter().map(|it| (it.id, &it.value_type));
        for (holder, value_type) in
            inputs.chain(old.bindings.iter().map(|it| (it.id, &it.value_type)))
        {
            let entity = value_type.as_ref().and_then(|it| it.core().entity());
            if let Some(clash) = entity.and_then(|entity| self.types.rows_clash(entity)) {
                return self.unfit(&format!("the `{holder}` of instances that wait"), clash);
            }
        }
    }

    /// An instance follows the steps that it started with, so it needs all that those name.
    fn lost_to_instances(&self, node: &Node) -> Option<String> {
        let (old, new, migrated) = (self.types.old, self.types.new, self.types.migrated);
        let is_kept = |id: Id| {
            let kind = old.node(id).map(|it| it.kind());
            kind.is_none() || kind == new.node(migrated.new_id(id)).map(|it| it.kind())
        };
        let mut lost = (!is_kept(self.id)).then_some(self.id);
        node.for_each_mention(|mention| {
            let is_needed = matches!(mention.role, Role::Action | Role::Event | Role::Expression);
            if is_needed && !is_kept(mention.id) {
                lost.get_or_insert(mention.id);
            }
        });
        let mut why = lost.map(|id| format!("they name `{id}`, which is gone"));
        node.for_each_written_call(|call| {
            if let (None, Passes::Arguments(arguments)) = (&why, call.passes) {
                why = self.fault_of_old_call(*call.callee, arguments);
            }
        });
        why
    }

    fn fault_of_old_call(&self, id: Id, arguments: &Arguments) -> Option<String> {
        let migrated = self.types.migrated;
        let (before, callee) =
            (self.types.old.node(id)?, self.types.new.node(migrated.new_id(id))?);
        for (key, _) in arguments.iter() {
            let Some(new) = callee.parameters().iter().find(|it| it.id == migrated.new_id(*key))
            else {
                return Some(format!("they name `{key}`, which is gone"));
            };
            let old = before.parameters().iter().find(|it| it.id == *key);
            let types = old.and_then(|it| it.value_type.as_ref()).zip(new.value_type.as_ref());
            // A migration follows an enum's values into the steps, and rewrites records.
            let primitives = types.filter(|(old, new)| {
                [old, new].iter().any(|it| matches!(it.core(), Type::Primitive { .. }))
            });
            if let Some(why) =
                primitives.and_then(|(old, new)| self.types.clash(old, new, Use::Sent))
            {
                return Some(format!("they pass `{key}`, and {why}"));
            }
        }
        let is_passed = |id: Id| arguments.iter().any(|(key, _)| migrated.new_id(*key) == id);
        let needs_all = callee.as_expression().is_some();
        let mut needed = callee.parameters().iter().filter(|it| it.required || needs_all);
        let missing = needed.find(|it| !is_passed(it.id))?;
        Some(format!("they do not pass `{}`, which `{id}` requires", missing.id))
    }

    /// `changed` has the nodes of the new graph that were added or may mean something else.
    pub(super) fn workflow_access(&mut self, index: &Index, meanings: &Meanings, changed: &Ids) {
        for node in changed.iter().filter_map(|id| index.node(*id)) {
            let before = self.types.old.node(self.successors.predecessor(node.key()));
            self.id = node.key();
            if let Some(new) = node.as_workflow() {
                let old = before.and_then(|it| it.as_workflow());
                self.workflow_policies(old, new);
                self.privileged_steps(index, meanings, old, new);
                self.outputs_of_instances(index, meanings, old, new);
            } else if let Some(new) = node.as_action().filter(|it| is_public(it)) {
                self.new_starts(before.and_then(|it| it.as_action()), new);
            }
        }
    }

    fn workflow_policies(&mut self, old: Option<&Workflow>, new: &Workflow) {
        let ids = [self.successors.predecessor(self.id), self.id];
        match (old.and_then(|it| it.start_policy), new.start_policy) {
            (None, Some(_)) => {
                let reached = privileged_actions(self.types.new, new);
                let through = match reached.is_empty() {
                    true => String::new(),
                    false => format!(", and through it run the system's {}", listed(&reached)),
                };
                let message = format!("with `startPolicy`, clients can start it{through}");
                self.report(AccessWidened, message);
            }
            (Some(before), Some(after)) => self.policy_in_use("startPolicy", [before, after], ids),
            (_, None) => {}
        }
        let key = "instanceAccessPolicy";
        match (old.and_then(|it| it.instance_access_policy), new.instance_access_policy) {
            (None, Some(_)) => {
                let message =
                    format!("with `{key}`, others than its starter may inspect or cancel");
                self.report(AccessWidened, message);
            }
            (Some(before), Some(after)) => self.policy_in_use(key, [before, after], ids),
            (Some(_), None) => {
                let message = format!("its `{key}` is gone, so any starter may inspect or cancel");
                self.report(AccessChanged, message);
            }
            (None, None) => {}
        }
    }

    /// A workflow that is new, or newly open, is reported by what starts it.
    fn privileged_steps(
        &mut self,
        index: &Index,
        meanings: &Meanings,
        old: Option<&Workflow>,
        new: &Workflow,
    ) {
        let Some(old) = old else { return };
        let is_started =
            index.nodes_on(List::Mentioning(self.id)).any(|it| it.as_action().is_some());
        let actions = privileged_actions(self.types.new, new);
        if actions.is_empty() || !is_started && old.start_policy.and(new.start_policy).is_none() {
            return;
        }
        let had: Ids =
            old.steps.iter().filter_map(|it| Some(self.successors.of(*it.action_id()?))).collect();
        let gained: Vec<_> = actions.iter().filter(|id| !had.contains(*id)).collect();
        if !gained.is_empty() {
            let message = format!("its starter now reaches the system's {}", listed(gained));
            return self.report(AccessWidened, message);
        }
        if !meanings.is_same(&logic(old), &logic(new)) {
            let message =
                format!("it runs the system's {}, and its steps differ", listed(&actions));
            self.report(AccessChanged, message);
        }
    }

    fn outputs_of_instances(
        &mut self,
        index: &Index,
        meanings: &Meanings,
        old: Option<&Workflow>,
        new: &Workflow,
    ) {
        let before: Vec<_> = old.into_iter().flat_map(shown).map(|it| Wording::of(&it.1)).collect();
        let is_unknown_to_viewer = |id: Id| match id.as_str() {
            reserved::WORKFLOW_PRINCIPAL => new.instance_access_policy.is_some(),
            _ => new.bindings.iter().any(|it| it.id == id) || is_fed_a_secret(index, self.id, id),
        };
        let mut told = Ids::default();
        for (_, value) in shown(new) {
            if !before.iter().any(|old| meanings.is_same(old, &Wording::of(value))) {
                value.for_each_ref(|id| told.extend(is_unknown_to_viewer(*id).then_some(*id)));
            }
        }
        if !told.is_empty() {
            let message = format!("who inspects an instance now learns of {}", listed(&told));
            self.report(AccessChanged, message);
        }
    }

    fn new_starts(&mut self, old: Option<&Action>, new: &Action) {
        let graph = self.types.new;
        let old = old.filter(|old| is_public(old));
        let had: Ids =
            old.into_iter().flat_map(started_by).map(|it| self.successors.of(it)).collect();
        for id in started_by(new).filter(|id| !had.contains(id)).collect::<Ids>() {
            let workflow = graph.node(id).and_then(|it| it.as_workflow());
            let reached = workflow.map(|it| privileged_actions(graph, it)).unwrap_or_default();
            if !reached.is_empty() {
                let message =
                    format!("it starts `{id}`, which runs the system's {}", listed(&reached));
                self.report(AccessWidened, message);
            }
        }
    }
}

/// The steps, with their ids as local names, so that renaming one changes nothing.
fn logic(workflow: &Workflow) -> Wording {
    let mut wording = Wording::default();
    for step in &workflow.steps {
        wording.add_name(step.id, Role::Binder);
    }
    if let Some(entry) = workflow.entry {
        wording.add_name(entry, Role::Step);
    }
    wording.add(&workflow.steps);
    wording
}
