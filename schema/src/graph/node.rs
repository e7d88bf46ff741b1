use std::any::Any;

use super::{
    Action, AuthorizationPolicy, Call, Constraint, Entity, Event, Exposure, Expr, ExpressionDef,
    Facts, IntegrationOperation, Kind, Metadata, Migration, Op, Parameter, Query, ReadPolicy,
    Relationship, Route, Runs, State, Storage, Subscription, TransitionConstraint, Trigger, Ui,
    Widget, Workflow, keywords, records, tagged,
};
use crate::Id;
use crate::shape::Shape;

/// Declares `NodeKind`, whose variants are named as those of `Def` and of `Widget`, and passes
/// [`Kind`] on from a node to what it defines. A variant that is left out does not compile.
macro_rules! kinds {
    (semantic: $($def:ident $(($inner:ident))?),*; ui: $($widget:ident),*;) => {
        keywords! {
            /// The semantic kinds of node, then those of the user interface.
            NodeKind { $($def,)* $($widget,)* }
        }

        impl NodeKind {
            pub fn is_ui(self) -> bool {
                matches!(self, $(Self::$widget)|*)
            }
        }

        impl Node {
            pub fn kind(&self) -> NodeKind {
                match &self.def {
                    $(Def::$def { .. } => NodeKind::$def,)*
                    Def::Unknown(kind) => NodeKind::Unknown(*kind),
                    Def::Ui(ui) => match ui.widget {
                        $(Widget::$widget { .. } => NodeKind::$widget,)*
                        Widget::Unknown(kind) => NodeKind::Unknown(kind),
                    },
                }
            }
        }

        /// Evaluates `$answer` with `$kind` bound to the definition, or `$empty` if the node has no
        /// members of its own. It is a `match`, so that no call goes through a `dyn Kind`.
        macro_rules! ask {
            ($of:expr, |$kind:ident| $answer:expr, $empty:expr) => {
                match $of {
                    $($(Def::$def($kind) => { let _: &$inner = &*$kind; $answer })?)*
                    Def::Ui($kind) => $answer,
                    Def::Integration | Def::Unknown(_) => $empty,
                }
            };
        }
    };
}

kinds! {
    semantic: Entity(Entity), State(State), Action(Action), Constraint(Constraint),
        TransitionConstraint(TransitionConstraint), Route(Route), Expression(ExpressionDef),
        Integration, IntegrationOperation(IntegrationOperation), Event(Event), Trigger(Trigger),
        Subscription(Subscription), Storage(Storage), Query(Query), Relationship(Relationship),
        ReadPolicy(ReadPolicy), AuthorizationPolicy(AuthorizationPolicy),
        Migration(Migration), Workflow(Workflow);
    ui: View, Container, Text, Repeat, FieldDisplay, Form, Input, Button, Conditional, Diagnostic,
        Dialog;
}

records! {
    /// One part of an application.
    pub struct Node {
        /// Equal to the node's key in `nodes`.
        #[shape(names = Declaration)]
        pub id: Id,
        /// A label. Nothing refers to a node by name.
        pub name: Option<String>,
        /// Free-form. What stands under `axiomAuthoring` is left out of compiled documents.
        pub metadata: Option<Metadata>,
        #[serde(flatten)]
        pub def: Def,
    }
}

tagged! {
    /// What a node defines.
    #[shape(unknown = Validated)]
    pub enum Def {
        /// A kind of record.
        Entity(Entity),
        /// A named value, stored or derived.
        State(State),
        /// A change of state that happens whole or not at all.
        Action(Action),
        /// A condition that every committed state must meet.
        Constraint(Constraint),
        /// A condition on how a record may change.
        TransitionConstraint(TransitionConstraint),
        /// An address that shows a view.
        Route(Route),
        /// An expression with a name.
        Expression(ExpressionDef),
        /// An outside system. The host decides how it is reached.
        Integration,
        /// One thing that an integration can be asked or made to do.
        IntegrationOperation(IntegrationOperation),
        /// Something that happened, with a typed payload.
        Event(Event),
        /// Runs an action as the system.
        Trigger(Trigger),
        /// A standing feed from an integration.
        Subscription(Subscription),
        /// A store of binary objects.
        Storage(Storage),
        /// A read of a table: filtered, sorted and paged, or added up.
        // Boxed, since every node takes the room of the largest kind.
        Query(Box<Query>),
        /// A link from the rows of one table to those of another.
        Relationship(Relationship),
        /// Which rows of a table each caller may read and write.
        ReadPolicy(ReadPolicy),
        /// Who may invoke an action, run a query or use a workflow.
        AuthorizationPolicy(AuthorizationPolicy),
        /// How stored data goes from one schema version to the next.
        Migration(Migration),
        /// Work that waits for time or for events, and outlives a restart.
        Workflow(Workflow),
        #[serde(untagged)]
        Ui(Ui),
    }
}

macro_rules! views {
    ($($view:ident: $case:ident($def:ty)),* $(,)?) => {$(
        pub fn $view(&self) -> Option<&$def> {
            if let Def::$case(def) = &self.def { Some(def) } else { None }
        }
    )*};
}

impl Node {
    views! {
        as_entity: Entity(Entity),
        as_state: State(State),
        as_action: Action(Action),
        as_constraint: Constraint(Constraint),
        as_transition_constraint: TransitionConstraint(TransitionConstraint),
        as_route: Route(Route),
        as_expression: Expression(ExpressionDef),
        as_integration_operation: IntegrationOperation(IntegrationOperation),
        as_event: Event(Event),
        as_trigger: Trigger(Trigger),
        as_subscription: Subscription(Subscription),
        as_storage: Storage(Storage),
        as_query: Query(Query),
        as_relationship: Relationship(Relationship),
        as_read_policy: ReadPolicy(ReadPolicy),
        as_authorization_policy: AuthorizationPolicy(AuthorizationPolicy),
        as_migration: Migration(Migration),
        as_workflow: Workflow(Workflow),
        as_ui: Ui(Ui),
    }

    pub fn as_widget(&self) -> Option<&Widget> {
        self.as_ui().map(|ui| &ui.widget)
    }

    /// The parameters that it declares.
    pub fn parameters(&self) -> &[Parameter] {
        self.facts().parameters
    }

    /// Every outermost expression that the node may evaluate.
    pub fn expressions(&self) -> Vec<&Expr> {
        let mut found = Vec::new();
        self.for_each_expression(&mut |expr| found.push(expr));
        found
    }

    /// The actions that it starts itself, other than through an operation.
    pub fn started_actions(&self) -> Vec<Id> {
        let mut found = Vec::new();
        self.for_each_call(&mut |call| found.push(*call.callee));
        found
    }

    /// Visits the calls of [`Kind::for_each_call`], and then those of every operation and
    /// expression that is written in the node.
    pub fn for_each_written_call(&self, mut visit: impl FnMut(Call)) {
        self.for_each_call(&mut visit);
        self.for_each_part(|part: &dyn Any, _| {
            if let Some(call) = part.downcast_ref().and_then(Op::call) {
                visit(call);
            } else if let Some(Expr::ExpressionRef { expression_id, arguments }) =
                part.downcast_ref()
            {
                visit(Call::with(expression_id, arguments));
            }
            true
        });
    }
}

/// The facts of an integration, which has only an id, and of a node of an unknown kind.
const NO_FACTS: Facts = Facts {
    parameters: &[],
    value_type: None,
    formula: None,
    children: None,
    binding: None,
    entry: None,
    admission: None,
    listens_to: None,
    raises: None,
    runs: Runs::Anywhere,
    exposure: Exposure::Nothing,
    is_passive: false,
};

impl Kind for Node {
    fn facts(&self) -> Facts<'_> {
        ask!(&self.def, |kind| kind.facts(), NO_FACTS)
    }

    fn for_each_expression<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        ask!(&self.def, |kind| kind.for_each_expression(visit), ());
    }

    fn for_each_condition<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        ask!(&self.def, |kind| kind.for_each_condition(visit), ());
    }

    fn for_each_call<'a>(&'a self, visit: &mut impl FnMut(Call<'a>)) {
        ask!(&self.def, |kind| kind.for_each_call(visit), ());
    }

    fn needs(&self, id: Id) -> bool {
        ask!(&self.def, |kind| kind.needs(id), false)
    }

    fn drop_optional_mentions(&mut self, is_removed: &impl Fn(Id) -> bool) {
        ask!(&mut self.def, |kind| kind.drop_optional_mentions(is_removed), ());
    }

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        ask!(&mut self.def, |kind| kind.children_mut(), None)
    }
}
