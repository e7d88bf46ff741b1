//! Workflows: work that waits for time or for events, and outlives a restart.

use std::sync::Arc;

use schemars::JsonSchema;

use super::{
    Arguments, Call, Entry, Exposure, Expr, Facts, Kind, QueryParameters, Runs, Type, records,
};
use crate::Id;
use crate::shape::{Entries, Shape};

records! {
    /// Steps without a loop. Each start makes an instance, whose place among the steps is stored.
    /// Its expressions see the inputs, the bindings and `PRINCIPAL`, and no state.
    pub struct Workflow {
        /// Fixed at the start.
        #[serde(default)]
        pub inputs: QueryParameters,
        #[serde(default)]
        pub bindings: Arc<[WorkflowBinding]>,
        /// The first step.
        #[schemars(required)]
        #[shape(names = Step)]
        pub entry: Option<Id>,
        /// Their order has no meaning.
        #[serde(default)]
        #[shape(always)]
        pub steps: Vec<WorkflowStep>,
        /// Who may start it. If left out, no client may, but an action's `start-workflow` does.
        #[shape(keeps_empty, names = AuthorizationPolicy)]
        pub start_policy: Option<Id>,
        /// Who may inspect or cancel an instance. If left out, only the caller who started it.
        #[shape(keeps_empty, names = AuthorizationPolicy)]
        pub instance_access_policy: Option<Id>,
    }

    /// A value that an instance takes from an event. It is null until then.
    pub struct WorkflowBinding {
        #[shape(names = Declaration)]
        pub id: Id,
        #[schemars(required)]
        pub value_type: Option<Type>,
        /// The step whose `bind` assigns it.
        #[schemars(required)]
        #[shape(names = Step)]
        pub produced_by: Option<Id>,
    }

    /// One place in a workflow.
    pub struct WorkflowStep {
        /// Unique within its workflow.
        #[shape(names = Binder)]
        pub id: Id,
        #[serde(flatten)]
        pub def: StepDef,
    }

    /// A length of time.
    pub struct Duration {
        /// More than 0.
        #[schemars(required)]
        pub seconds: Option<f64>,
    }

    /// How a step tries its action again after a failure that may pass, such as a timeout.
    pub struct StepRetry {
        /// The first attempt counts.
        #[schemars(required)]
        pub max_attempts: Option<f64>,
        #[schemars(required)]
        pub initial_delay_seconds: Option<f64>,
        /// Each delay is this many times the one before.
        #[schemars(required)]
        pub backoff_multiplier: Option<f64>,
        #[schemars(required)]
        pub max_delay_seconds: Option<f64>,
    }
}

/// What a step does.
#[derive(Clone, Debug, PartialEq, Shape, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[shape(unknown = Validated, tagged_by = r#type)]
pub enum StepDef {
    /// A `type` that does not exist; empty if there was none.
    #[serde(skip)]
    Unknown(Id),
    /// Runs an action as the system, for the caller who started the instance.
    Action {
        #[schemars(required)]
        #[shape(names = Action)]
        action: Option<Id>,
        #[serde(default)]
        #[shape(names = Parameter)]
        arguments: Arguments,
        /// One attempt if left out.
        retry: Option<StepRetry>,
        #[schemars(required)]
        #[shape(keeps_empty, names = Step)]
        next: Option<Id>,
        /// Where to go if the action fails. If left out, the instance fails.
        #[shape(keeps_empty, names = Step)]
        on_error: Option<Id>,
    },
    /// Waits for an event that comes after this step has begun. `EVENT` is its payload.
    WaitEvent {
        #[schemars(required)]
        #[shape(names = Event)]
        event: Option<Id>,
        /// Any payload matches if this is left out.
        r#where: Option<Expr>,
        /// The values of bindings, by binding id.
        #[serde(default)]
        #[shape(names = Parameter)]
        bind: Arguments,
        /// For ever if left out.
        timeout: Option<Duration>,
        #[schemars(required)]
        #[shape(keeps_empty, names = Step)]
        next: Option<Id>,
        /// Where to go at the timeout. If left out, the instance fails.
        #[shape(keeps_empty, names = Step)]
        on_timeout: Option<Id>,
    },
    /// Waits for a time. It has either `after` or `at`.
    Timer {
        after: Option<Duration>,
        /// A datetime, or milliseconds since 1970.
        at: Option<Expr>,
        #[schemars(required)]
        #[shape(keeps_empty, names = Step)]
        next: Option<Id>,
    },
    /// Goes one of two ways.
    Branch {
        #[schemars(required)]
        when: Option<Expr>,
        #[schemars(required)]
        #[shape(keeps_empty, names = Step)]
        then: Option<Id>,
        #[schemars(required)]
        #[shape(keeps_empty, names = Step)]
        r#else: Option<Id>,
    },
    /// Ends the instance as completed.
    Complete {
        /// Shown to those who may inspect the instance.
        output: Option<Entries<Expr>>,
    },
    /// Ends the instance as failed.
    Fail {
        /// Shown to those who may inspect the instance.
        error: Option<Entries<Expr>>,
    },
}

impl StepRetry {
    /// Whether all four numbers are given, and make sense together.
    pub fn is_valid(&self) -> bool {
        let at_least = |number: Option<f64>, least| number.is_some_and(|number| number >= least);
        at_least(self.max_attempts, 1.0)
            && at_least(self.initial_delay_seconds, 0.0)
            && at_least(self.backoff_multiplier, 1.0)
            && at_least(self.max_delay_seconds, self.initial_delay_seconds.unwrap_or_default())
    }
}

impl StepDef {
    /// Its `where`, `at` or `when`, and its `arguments`, `bind`, `output` or `error`.
    pub fn single_and_named(&self) -> (Option<&Expr>, Option<&Entries<Expr>>) {
        match self {
            Self::Action { arguments, .. } => (None, Some(arguments)),
            Self::WaitEvent { r#where, bind, .. } => (r#where.as_ref(), Some(bind)),
            Self::Timer { at: single, .. } | Self::Branch { when: single, .. } => {
                (single.as_ref(), None)
            }
            Self::Complete { output: named } | Self::Fail { error: named } => {
                (None, named.as_ref())
            }
            Self::Unknown(_) => (None, None),
        }
    }

    /// The value of its `type`.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Action { .. } => "action",
            Self::WaitEvent { .. } => "wait-event",
            Self::Timer { .. } => "timer",
            Self::Branch { .. } => "branch",
            Self::Complete { .. } => "complete",
            Self::Fail { .. } => "fail",
            Self::Unknown(word) => word.as_str(),
        }
    }
}

impl WorkflowStep {
    /// The steps that it can lead to, as far as they are written.
    pub fn successors(&self) -> impl Iterator<Item = &Id> {
        let (first, second) = match &self.def {
            StepDef::Action { next, on_error: other, .. }
            | StepDef::WaitEvent { next, on_timeout: other, .. }
            | StepDef::Branch { then: next, r#else: other, .. } => (next.as_ref(), other.as_ref()),
            StepDef::Timer { next, .. } => (next.as_ref(), None),
            StepDef::Complete { .. } | StepDef::Fail { .. } | StepDef::Unknown(_) => (None, None),
        };
        first.into_iter().chain(second)
    }

    /// Its outermost expressions.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let (single, named) = self.def.single_and_named();
        single.into_iter().chain(named.into_iter().flat_map(Entries::values))
    }

    /// The `output` or `error` that it shows to those who may inspect the instance.
    pub fn shown(&self) -> impl Iterator<Item = &Expr> {
        let is_end = matches!(self.def, StepDef::Complete { .. } | StepDef::Fail { .. });
        self.expressions().filter(move |_| is_end)
    }

    pub fn action_id(&self) -> Option<&Id> {
        if let StepDef::Action { action, .. } = &self.def { action.as_ref() } else { None }
    }

    pub fn event_id(&self) -> Option<&Id> {
        if let StepDef::WaitEvent { event, .. } = &self.def { event.as_ref() } else { None }
    }
}

impl Workflow {
    pub fn step(&self, id: Id) -> Option<&WorkflowStep> {
        self.steps.iter().find(|step| step.id == id)
    }

    pub fn policy_ids(&self) -> impl Iterator<Item = &Id> {
        self.start_policy.iter().chain(&self.instance_access_policy)
    }
}

impl Kind for Workflow {
    fn facts(&self) -> Facts<'_> {
        Facts {
            parameters: &self.inputs,
            value_type: None,
            formula: None,
            children: None,
            binding: None,
            entry: self.start_policy.map(|_| Entry::Client),
            admission: None,
            listens_to: None,
            raises: None,
            runs: Runs::OnServer,
            exposure: Exposure::Nothing,
            is_passive: false,
        }
    }

    fn for_each_expression<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.steps.iter().flat_map(WorkflowStep::expressions).for_each(visit);
    }

    fn for_each_condition<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        for step in &self.steps {
            if let StepDef::WaitEvent { r#where: Some(condition), .. }
            | StepDef::Branch { when: Some(condition), .. } = &step.def
            {
                visit(condition);
            }
        }
    }

    fn for_each_call<'a>(&'a self, visit: &mut impl FnMut(Call<'a>)) {
        for step in &self.steps {
            if let StepDef::Action { action: Some(action), arguments, .. } = &step.def {
                visit(Call::with(action, arguments));
            }
        }
    }

    fn needs(&self, _: Id) -> bool {
        false
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}
