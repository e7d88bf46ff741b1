//! Workflows, and the operation that starts one.

use axiom_schema::graph::{
    Arguments, Duration, Expr, NodeKind, StepDef, StepRetry, Type, Workflow, WorkflowBinding,
    WorkflowStep,
};
use axiom_schema::shape::{Shape, ShapeErrorKind};
use axiom_schema::{Id, reserved};
use axiom_syntax::graph::a_kind;
use axiom_syntax::tree::CURSOR;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde_json::json;

use super::access::varies;
use crate::checker::{Check, listed, missing_arguments, stray_arguments};
use crate::lint;
use crate::rule::{self, Rule, Wanted};
use crate::signature::Signature;
use crate::steps::{Steps, has_id};
use crate::types::Local;
use crate::walk::Ids;

/// What the check of one workflow has gathered.
struct Gathered<'w> {
    steps: Steps<'w>,
    bindings: FxHashMap<Id, &'w WorkflowBinding>,
    /// The names that every step sees.
    names: IndexMap<Id, Option<Type>, FxBuildHasher>,
    /// The keys of the `bind`s so far, each with its step.
    bound: FxHashMap<Id, Id>,
    /// The positions of the steps whose `retry` has a part of the wrong shape.
    malformed_retries: FxHashSet<usize>,
}

impl Check<'_> {
    pub(super) fn workflow(&mut self, workflow: &Workflow) {
        self.named_authorization_policy(&workflow.start_policy);
        self.named_authorization_policy(&workflow.instance_access_policy);
        let steps = Steps::of(workflow);
        for step in &workflow.steps {
            self.step_head(step, &steps);
        }
        let rule = &rule::WORKFLOW_ENTRY_NOT_FOUND;
        self.required_step(&workflow.entry, self.node, "entry", &steps, rule);
        let mut bindings = FxHashMap::default();
        for binding in workflow.bindings.iter() {
            let id = &binding.id;
            if !std::ptr::eq(*bindings.entry(*id).or_insert(binding), binding) {
                let message = format!("this workflow already has a binding `{id}`");
                self.report(&rule::WORKFLOW_DUPLICATE_BINDING, id, message);
            }
            let rule = &rule::WORKFLOW_STEP_NOT_FOUND;
            self.required_step(&binding.produced_by, binding, "producedBy", &steps, rule);
            if let Some(declared) = &binding.value_type {
                self.declared_type(declared, None);
            }
        }
        self.parameter_types(&workflow.inputs);

        let (names, malformed_retries) = (self.names_in(workflow), self.malformed_retries());
        let mut gathered =
            Gathered { steps, bindings, names, bound: FxHashMap::default(), malformed_retries };
        for (position, step) in workflow.steps.iter().enumerate().filter(|(_, it)| has_id(it)) {
            self.step_body(position, step, &mut gathered);
            self.step_expressions(step, &gathered);
        }
        self.paths(workflow, &gathered.steps);
    }

    fn names_in(&self, workflow: &Workflow) -> IndexMap<Id, Option<Type>, FxBuildHasher> {
        let starter = self
            .read
            .principal_entity_id()
            .map(|entity_id| Type::Optional { value_type: Type::Entity { entity_id }.into() });
        let inputs = workflow.inputs.iter().map(|it| (it.id, it.value_type.clone()));
        let bindings = workflow.bindings.iter().map(|it| (it.id, it.value_type.clone()));
        inputs.chain(bindings).chain([(Id::new(reserved::WORKFLOW_PRINCIPAL), starter)]).collect()
    }

    /// A number of the wrong shape decodes to 0, which some parts of a `retry` may be.
    fn malformed_retries(&self) -> FxHashSet<usize> {
        let errors = self.stored.shape_errors().iter();
        let malformed = errors.filter(|error| error.kind == ShapeErrorKind::Malformed);
        let position = |pointer: &str| -> Option<usize> {
            pointer.strip_prefix("/steps/")?.split_once("/retry")?.0.parse().ok()
        };
        malformed.filter_map(|error| position(&error.pointer)).collect()
    }

    fn step_head(&mut self, step: &WorkflowStep, steps: &Steps) {
        let id = &step.id;
        if !has_id(step) {
            self.report(&rule::WORKFLOW_INVALID_STEP, step, "a step is an object with an `id`");
            return;
        }
        let repeated = (!steps.is_first(step)).then(|| "an earlier step".to_owned());
        if let Some(other) = repeated.or_else(|| self.read.kind(*id).map(a_kind)) {
            let message = format!("`{id}` is already the id of {other}");
            self.report(&rule::WORKFLOW_DUPLICATE_STEP_ID, id, message);
        }
        if let StepDef::Unknown(word) = step.def {
            let (message, below) = match word.as_str() {
                "" => ("this step has no `type`".to_owned(), ""),
                word => (format!("`{word}` is not a type of step"), "/type"),
            };
            self.report(&rule::WORKFLOW_INVALID_STEP, step, message)
                .below(below)
                .help(format!("Set `type` to one of {}.", StepDef::KINDS.join(", ")))
                .suggest(word.as_str(), StepDef::KINDS.iter().copied());
        }
    }

    /// `id` is the member `key` of `holder`.
    fn required_step(
        &mut self,
        id: &Option<Id>,
        holder: &impl Shape,
        key: &str,
        steps: &Steps,
        rule: &'static Rule,
    ) {
        match id {
            Some(id) => self.expect_step(id, steps, rule),
            None => _ = self.report(rule, holder, format!("`{key}` must name a step")),
        }
    }

    fn expect_step(&mut self, id: &Id, steps: &Steps, rule: &'static Rule) {
        if steps.get(*id).is_none() {
            let message = match id.as_str() {
                "" => "expected the id of a step".to_owned(),
                id => format!("this workflow has no step `{id}`"),
            };
            let wanted = Wanted::Step(self.id);
            self.report(rule, id, message).unknown(*id, wanted);
        }
    }

    fn step_body(&mut self, position: usize, step: &WorkflowStep, gathered: &mut Gathered) {
        for id in step.successors() {
            self.expect_step(id, &gathered.steps, &rule::WORKFLOW_STEP_NOT_FOUND);
        }
        match &step.def {
            StepDef::Action { action, retry, .. } => {
                self.step_target(step, action, NodeKind::Action, &rule::WORKFLOW_ACTION_NOT_FOUND);
                let is_wrong = |retry: &&StepRetry| {
                    !retry.is_valid() || gathered.malformed_retries.contains(&position)
                };
                if let Some(retry) = retry.as_ref().filter(is_wrong) {
                    let message = "`retry` needs a `maxAttempts` and a `backoffMultiplier` of at \
                         least 1, an `initialDelaySeconds` of at least 0, and a `maxDelaySeconds` \
                         of at least that";
                    self.report(&rule::WORKFLOW_INVALID_RETRY_POLICY, retry, message);
                }
            }
            StepDef::WaitEvent { event, timeout, bind, .. } => {
                self.step_target(step, event, NodeKind::Event, &rule::WORKFLOW_EVENT_NOT_FOUND);
                self.duration(timeout);
                for (key, _) in bind.iter() {
                    self.bind_key(step.id, key, gathered);
                }
            }
            StepDef::Timer { after, at, .. } if after.is_some() == at.is_some() => {
                let message = "a timer has either `after` or `at`";
                self.report(&rule::WORKFLOW_INVALID_TIMER, step, message);
            }
            StepDef::Timer { after, .. } => self.duration(after),
            StepDef::Branch { .. }
            | StepDef::Complete { .. }
            | StepDef::Fail { .. }
            | StepDef::Unknown(_) => {}
        }
    }

    fn step_target(
        &mut self,
        step: &WorkflowStep,
        id: &Option<Id>,
        kind: NodeKind,
        rule: &'static Rule,
    ) {
        match id {
            Some(id) => _ = self.expect_kind(id, kind, rule),
            None => _ = self.report(rule, step, format!("this step names no `{kind}`")),
        }
    }

    fn duration(&mut self, duration: &Option<Duration>) {
        if let Some(duration) = duration
            && !duration.seconds.is_some_and(|seconds| seconds > 0.0)
        {
            let message = "expected `seconds`, with a number above 0";
            self.report(&rule::WORKFLOW_INVALID_TIMER, duration, message);
        }
    }

    fn bind_key(&mut self, step: Id, key: &Id, gathered: &mut Gathered) {
        match gathered.bindings.get(key) {
            None => {
                let (message, wanted) =
                    (format!("this workflow has no binding `{key}`"), Wanted::Value(self.id));
                self.report(&rule::WORKFLOW_BINDING_NOT_FOUND, key, message).unknown(*key, wanted);
            }
            Some(binding) if binding.produced_by != Some(step) => {
                let message = format!("the `producedBy` of `{key}` is not this step, `{step}`");
                self.report(&rule::WORKFLOW_DUPLICATE_BINDING, key, message);
            }
            Some(_) => {}
        }
        if let Some(earlier) = gathered.bound.insert(*key, step) {
            let message = format!("`{earlier}` already binds `{key}`");
            self.report(&rule::WORKFLOW_DUPLICATE_BINDING, key, message);
        }
    }

    fn step_expressions(&mut self, step: &WorkflowStep, gathered: &Gathered) {
        // A name is found by a search of the locals, so only those that the step reads become one.
        let mut named = Ids::default();
        for root in step.expressions() {
            root.for_each_ref(|id| _ = named.insert(*id));
        }
        if named.iter().any(|id| id.as_str() == CURSOR) {
            named = gathered.names.keys().rev().copied().collect();
        }
        let local = |id: Id| Some(Local::new(id, gathered.names.get(&id)?.clone()));
        self.locals.extend(named.into_iter().filter_map(local));
        if let StepDef::WaitEvent { event, .. } = step.def {
            let payload = event.and_then(|id| self.payload_type(id));
            self.locals.push(Local::new(Id::new(reserved::WORKFLOW_EVENT), payload));
        }
        for root in step.expressions() {
            self.step_scope(root);
            self.unvalidated_expression(root);
        }
        lint::step(self, step, |id| gathered.bindings.get(&id)?.value_type.as_ref());
        self.locals.clear();
    }

    fn step_scope(&mut self, root: &Expr) {
        let mut members = FxHashSet::default();
        root.for_each(&mut |expr| match expr {
            Expr::Ref { target_id: id } if !self.is_local(*id) => {
                let (message, help) = why_out_of_scope(self, *id, members.contains(id));
                let wanted = Wanted::Value(self.id);
                let raw = self.report(&rule::WORKFLOW_EXPRESSION_SCOPE, id, message);
                match help {
                    Some(help) => raw.help(help),
                    None => raw.unknown(*id, wanted),
                };
            }
            Expr::Call { function, .. } if varies(*function) => {
                let message =
                    format!("`{function}` would give a step that is run again another value");
                self.report(&rule::WORKFLOW_NONDETERMINISTIC, function, message);
            }
            _ => members.extend(expr.iteration().map(|each| *each.scope_id)),
        });
    }

    fn paths(&mut self, workflow: &Workflow, steps: &Steps) {
        let reachable = steps.reachable();
        let named = || workflow.steps.iter().filter(|step| has_id(step));
        for WorkflowStep { id, .. } in named().filter(|step| !reachable.contains(&step.id)) {
            let message = format!("no path leads from `entry` to `{id}`");
            self.report(&rule::WORKFLOW_UNREACHABLE_STEP, id, message);
        }
        if let Some((id, next)) = steps.link_back() {
            let message = format!("`{id}` leads back to `{next}`");
            self.report(&rule::WORKFLOW_CYCLE_NOT_ALLOWED, next, message);
            return;
        }
        let mut ending = FxHashSet::default();
        for step in steps.last_first().into_iter().filter_map(|id| steps.get(id)) {
            let is_end = matches!(
                step.def,
                StepDef::Complete { .. }
                    | StepDef::Fail { .. }
                    | StepDef::WaitEvent { timeout: None, .. }
            );
            if is_end || step.successors().any(|next| ending.contains(next)) {
                ending.insert(step.id);
            }
        }
        for WorkflowStep { id, .. } in named() {
            if reachable.contains(id) && !ending.contains(id) {
                let message = format!("no path leads from `{id}` to an end");
                self.report(&rule::WORKFLOW_NO_TERMINAL, id, message);
            }
        }
    }

    pub(super) fn start_workflow(&mut self, id: &Id, arguments: &Arguments) {
        self.expect_kind(id, NodeKind::Workflow, &rule::WORKFLOW_NOT_FOUND);
        self.expressions(arguments.values());
        let Some(Signature::Workflow { inputs }) = self.read.signature(*id) else { return };
        let (rule, missing) =
            (&rule::WORKFLOW_ARGUMENT_MISMATCH, missing_arguments(inputs, arguments));
        if !missing.is_empty() {
            self.report(rule, id, format!("`{id}` requires {}", listed(&missing)))
                .details(json!({"workflowId": id, "missing": missing}));
        }
        for key in stray_arguments(inputs, arguments) {
            self.stray_argument(rule, *id, inputs, key)
                .details(json!({"workflowId": id, "argument": key}));
        }
    }
}

/// The message, and the help unless the id may be misspelt.
fn why_out_of_scope(cx: &Check, id: Id, is_member: bool) -> (String, Option<&'static str>) {
    let (reason, help) = match id.as_str() {
        _ if is_member => (
            "is the member of an iteration, which a step cannot name",
            "Move the iteration into a named expression, and pass that the collection.",
        ),
        reserved::PRINCIPAL => ("has no value in a step", "Did you mean `PRINCIPAL`?"),
        reserved::WORKFLOW_EVENT => (
            "has a value only in the `where` and `bind` of a `wait-event` step",
            "Keep what is needed of the payload in a binding, and read that.",
        ),
        _ if cx.read.state(id).is_some() => (
            "is a state, and a step cannot read one",
            "Read it in the step's action, or pass its value as an input.",
        ),
        _ => return (format!("`{id}` is no input or binding of this workflow"), None),
    };
    (format!("`{id}` {reason}"), Some(help))
}
