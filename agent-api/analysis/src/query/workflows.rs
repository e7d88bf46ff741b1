//! The steps of a workflow, what it depends on, and who may use it.

use std::collections::BTreeSet;

use axiom_schema::Id;
use axiom_schema::graph::{NodeKind, StepDef, Workflow, WorkflowStep};
use axiom_schema::shape::Encoder;
use axiom_syntax::graph::a_kind;
use schemars::JsonSchema;
use serde::Serialize;

use super::QueryContext;
use super::authorization::StepAuthorization;
use super::parts::AsWritten;
use crate::error::QueryError;
use crate::index::List;
use crate::steps::{Steps, actions_of, events_of};

type Sorted = BTreeSet<&'static str>;

/// The shape of one workflow.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct WorkflowAnalysis {
    workflow_id: Id,
    inputs: Vec<AnalyzedInput>,
    bindings: Vec<AnalyzedBinding>,
    entry: Option<Id>,
    /// Those that can be reached, in the order in which they are declared.
    steps: Vec<AnalyzedStep>,
    action_dependencies: Sorted,
    event_dependencies: Sorted,
    terminal_outcomes: Outcomes,
    acyclic: bool,
    /// `ownership`, and `event`, `retry` and `timer` if a step can wait so.
    possible_wait_reasons: Sorted,
    /// Always `workflow-bound-principal`: each step runs for the caller who started the instance.
    authorization_context: &'static str,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(inline)]
struct AnalyzedInput {
    id: Id,
    required: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct AnalyzedBinding {
    id: Id,
    produced_by: Option<Id>,
}

/// The ids of the steps at which an instance can end.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(inline)]
struct Outcomes {
    completed: Sorted,
    failed: Sorted,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(inline)]
struct AnalyzedStep {
    id: Id,
    r#type: &'static str,
    successors: Vec<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<ActionStep>,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<WaitStep>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timer: Option<TimerStep>,
    /// `completed` or `failed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    terminal: Option<&'static str>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct ActionStep {
    action_id: Option<Id>,
    retry: bool,
    on_error: Option<Id>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct WaitStep {
    event_id: Option<Id>,
    has_where: bool,
    timeout: bool,
    on_timeout: Option<Id>,
    binds: Sorted,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct TimerStep {
    after_seconds: Option<AsWritten<f64>>,
    at: bool,
}

/// The shape of one workflow, and the rules on it and on its actions.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct WorkflowExplanation {
    #[serde(flatten)]
    analysis: WorkflowAnalysis,
    /// Without one, no client may start it.
    start_policy_id: Option<Id>,
    /// Without one, only its starter may inspect or cancel an instance.
    instance_access_policy_id: Option<Id>,
    action_authorization: Vec<StepAuthorization>,
    /// The actions with a rule of their own, which the starter must pass at each attempt.
    privilege_review_actions: Vec<Id>,
    /// The actions with a `start-workflow` for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    started_by: Vec<Id>,
}

impl AnalyzedStep {
    fn of(step: &WorkflowStep) -> Self {
        let mut analyzed = Self {
            id: step.id,
            r#type: step.def.type_name(),
            successors: step.successors().copied().collect(),
            action: None,
            event: None,
            timer: None,
            terminal: None,
        };
        match &step.def {
            StepDef::Action { action, retry, on_error, .. } => {
                let (action_id, retry, on_error) = (*action, retry.is_some(), *on_error);
                analyzed.action = Some(ActionStep { action_id, retry, on_error });
            }
            StepDef::WaitEvent { event, r#where, bind, timeout, on_timeout, .. } => {
                analyzed.event = Some(WaitStep {
                    event_id: *event,
                    has_where: r#where.is_some(),
                    timeout: timeout.is_some(),
                    on_timeout: *on_timeout,
                    binds: bind.iter().map(|(id, _)| id.as_str()).collect(),
                });
            }
            StepDef::Timer { after, at, .. } => {
                let seconds = after.as_ref().and_then(|after| after.seconds);
                let after_seconds = seconds.map(|it| Encoder::default().encode(&it).into());
                analyzed.timer = Some(TimerStep { after_seconds, at: at.is_some() });
            }
            StepDef::Complete { .. } => analyzed.terminal = Some("completed"),
            StepDef::Fail { .. } => analyzed.terminal = Some("failed"),
            StepDef::Branch { .. } | StepDef::Unknown(_) => {}
        }
        analyzed
    }
}

impl<'db> QueryContext<'db> {
    pub(super) fn workflow(&self, id: Id) -> Option<&'db Workflow> {
        self.index.node(id)?.as_workflow()
    }

    fn expect_workflow(&self, id: Id) -> Result<&'db Workflow, QueryError> {
        self.workflow(id).ok_or_else(|| {
            QueryError::Query(match self.edges.kind(id) {
                Some(kind) => format!("`{id}` is {}, not a workflow", a_kind(kind)),
                None => format!("there is no workflow `{id}`"),
            })
        })
    }

    /// The actions that its steps run, if `id` is a workflow.
    pub(super) fn step_actions(&self, id: Id) -> impl Iterator<Item = Id> {
        self.of_kind(NodeKind::Action, self.workflow(id).into_iter().flat_map(actions_of))
    }

    /// The workflows that its operations start, if `id` is an action.
    pub(super) fn workflows_started_by(&self, id: Id) -> impl Iterator<Item = Id> {
        let named = self.operations(id).filter_map(|op| op.workflow_id().copied());
        self.of_kind(NodeKind::Workflow, named)
    }

    /// The actions that an instance can go on to, once this event has ended its wait.
    pub(super) fn resumed_by(&self, event: Id) -> Vec<Id> {
        let mut actions = Vec::new();
        for id in self.index.list(List::WorkflowsWaitingFor(event)) {
            let Some(workflow) = self.workflow(id) else { continue };
            let waits = workflow.steps.iter().filter(|step| step.event_id() == Some(&event));
            actions.extend(Steps::of(workflow).actions_after(waits));
        }
        actions
    }

    pub(super) fn analyze_workflow(&self, id: Id) -> Result<WorkflowAnalysis, QueryError> {
        let workflow = self.expect_workflow(id)?;
        let steps = Steps::of(workflow);
        let reachable = steps.reachable();
        let mut analyzed = Vec::new();
        let (mut outcomes, mut waits) = (Outcomes::default(), Sorted::from(["ownership"]));
        for step in workflow.steps.iter().filter(|step| reachable.contains(&step.id)) {
            analyzed.push(AnalyzedStep::of(step));
            match step.def {
                StepDef::Action { retry: Some(_), .. } => waits.insert("retry"),
                StepDef::WaitEvent { .. } => waits.insert("event"),
                StepDef::Timer { .. } => waits.insert("timer"),
                StepDef::Complete { .. } => outcomes.completed.insert(step.id.as_str()),
                StepDef::Fail { .. } => outcomes.failed.insert(step.id.as_str()),
                StepDef::Action { .. } | StepDef::Branch { .. } | StepDef::Unknown(_) => continue,
            };
        }
        let inputs = workflow.inputs.iter();
        let bindings = workflow.bindings.iter();
        Ok(WorkflowAnalysis {
            workflow_id: id,
            inputs: inputs.map(|it| AnalyzedInput { id: it.id, required: it.required }).collect(),
            bindings: bindings
                .map(|it| AnalyzedBinding { id: it.id, produced_by: it.produced_by })
                .collect(),
            entry: workflow.entry,
            steps: analyzed,
            action_dependencies: actions_of(workflow).map(Id::as_str).collect(),
            event_dependencies: events_of(workflow).map(Id::as_str).collect(),
            terminal_outcomes: outcomes,
            acyclic: steps.link_back().is_none(),
            possible_wait_reasons: waits,
            authorization_context: "workflow-bound-principal",
        })
    }

    pub(super) fn explain_workflow(&self, id: Id) -> Result<WorkflowExplanation, QueryError> {
        let workflow = self.expect_workflow(id)?;
        let (action_authorization, privilege_review_actions) = self.step_authorization(workflow);
        Ok(WorkflowExplanation {
            analysis: self.analyze_workflow(id)?,
            start_policy_id: workflow.start_policy,
            instance_access_policy_id: workflow.instance_access_policy,
            action_authorization,
            privilege_review_actions,
            started_by: self.index.list(List::ActionsStarting(id)).collect(),
        })
    }
}
