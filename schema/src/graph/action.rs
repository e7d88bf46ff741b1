use std::sync::Arc;

use super::{
    Call, Entry, Exposure, Expr, Facts, Kind, Op, OutcomeEvents, Parameter, Runs, keywords, records,
};
use crate::Id;
use crate::shape::Shape;

keywords! {
    /// Who starts an action: a `client`, or the `system` through a trigger.
    InvocationSource { Client, System }
}

keywords! {
    /// How grave a confirmation looks.
    ConfirmationSeverity { Informational, Warning, Destructive }
}

records! {
    /// What a caller is told when a guard refuses.
    pub struct FailureMode {
        /// For programs.
        #[serde(default)]
        pub code: String,
        /// For people.
        pub message: Option<String>,
    }

    /// A condition that must hold before an action changes anything.
    pub struct Guard {
        pub condition: Expr,
        pub failure_mode: Option<FailureMode>,
    }

    /// Who may start an action.
    pub struct Invocation {
        /// Both if left out. It may not be empty.
        pub allowed_sources: Option<Vec<InvocationSource>>,
    }

    /// The wording of the question that is asked before an action runs.
    pub struct Confirmation {
        pub title: Option<String>,
        pub description: Option<String>,
        pub confirm_label: Option<String>,
        pub cancel_label: Option<String>,
        pub severity: Option<ConfirmationSeverity>,
    }

    /// A change of state that happens whole or not at all.
    pub struct Action {
        #[serde(default)]
        pub parameters: Arc<[Parameter]>,
        /// Checked in order; the first that fails refuses the action.
        #[serde(default)]
        pub guards: Vec<Guard>,
        /// The other spelling of guards, paired by position with `failureModes`. Use one spelling
        /// only.
        #[serde(default)]
        pub preconditions: Vec<Expr>,
        #[serde(default)]
        pub failure_modes: Vec<FailureMode>,
        /// Run in order.
        #[serde(default)]
        #[shape(always)]
        pub operations: Vec<Op>,
        /// Must hold after the operations, or all is rolled back.
        #[serde(default)]
        pub postconditions: Vec<Expr>,
        /// Who may run a server action. It sees `axiom_principal` and state, not parameters. If
        /// left out, every known caller may; the literal `true` admits anonymous ones too.
        // Boxed, since an action is the largest kind, and every node takes its room.
        pub authorization: Option<Box<Expr>>,
        /// Must allow the caller too, if there is one.
        #[shape(keeps_empty, names = AuthorizationPolicy)]
        pub authorization_policy: Option<Id>,
        /// Lets it, and the actions that it invokes, write rows that a read policy hides from the
        /// caller.
        #[serde(default)]
        pub bypass_read_policy: bool,
        /// Evaluated after the writes of a server action. The caller alone gets it, as `value`.
        pub result: Option<Box<Expr>>,
        pub invocation: Option<Invocation>,
        /// Marks an action that loses data.
        #[serde(default)]
        pub destructive: bool,
        /// Has the client ask first.
        #[serde(default)]
        pub requires_confirmation: bool,
        pub confirmation_message: Option<String>,
        pub confirmation: Option<Box<Confirmation>>,
    }
}

impl Action {
    /// The conditions of the effective guards.
    pub fn conditions(&self) -> impl Iterator<Item = &Expr> {
        let preconditions = if self.guards.is_empty() { &self.preconditions[..] } else { &[] };
        self.guards.iter().map(|guard| &guard.condition).chain(preconditions)
    }

    pub fn allows(&self, source: InvocationSource) -> bool {
        let sources =
            self.invocation.as_ref().and_then(|invocation| invocation.allowed_sources.as_ref());
        sources.is_none_or(|sources| sources.contains(&source))
    }

    /// Every operation in the order it is written, those inside a `for-each` too.
    pub fn all_operations(&self) -> impl Iterator<Item = &Op> {
        let (mut current, mut outer) = (self.operations.iter(), Vec::new());
        std::iter::from_fn(move || {
            loop {
                let Some(op) = current.next() else {
                    current = outer.pop()?;
                    continue;
                };
                if let Op::ForEach { operations, .. } = op {
                    outer.push(std::mem::replace(&mut current, operations.iter()));
                }
                return Some(op);
            }
        })
    }

    /// The actions that it invokes itself.
    pub fn callees(&self) -> impl Iterator<Item = &Id> {
        self.all_operations().filter_map(|op| {
            if let Op::Invoke { action_id, .. } = op { Some(action_id) } else { None }
        })
    }

    /// The entity of each record location that it writes itself.
    pub fn record_entities(&self) -> impl Iterator<Item = &Id> {
        self.all_operations().filter_map(|op| op.target()?.record_entity())
    }

    /// Every expression that running it may evaluate.
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let rules =
            self.conditions().chain(&self.postconditions).chain(self.authorization.as_deref());
        rules.chain(self.all_operations().flat_map(Op::expressions)).chain(self.result.as_deref())
    }
}

impl Kind for Action {
    fn facts(&self) -> Facts<'_> {
        Facts {
            parameters: &self.parameters,
            value_type: None,
            formula: None,
            children: None,
            binding: None,
            entry: self.allows(InvocationSource::Client).then_some(Entry::Client),
            admission: self.authorization.as_deref(),
            listens_to: None,
            raises: None,
            runs: Runs::ByItsOperations,
            exposure: Exposure::StubIfOnServer,
            is_passive: true,
        }
    }

    fn for_each_expression<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.expressions().for_each(visit);
    }

    fn for_each_condition<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.conditions()
            .chain(&self.postconditions)
            .chain(self.authorization.as_deref())
            .for_each(visit);
    }

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, _: Id) -> bool {
        false
    }

    fn drop_optional_mentions(&mut self, is_removed: &impl Fn(Id) -> bool) {
        self.for_each_mut(|outcome: &mut OutcomeEvents, _| {
            outcome.succeeded_event_id.take_if(|id| is_removed(*id));
            outcome.failed_event_id.take_if(|id| is_removed(*id));
        });
    }

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}
