use super::{
    Action, Constraint, Entity, Event, Expr, ExpressionDef, IntegrationOperation, Parameter, Route,
    State, Storage, Subscription, TransitionConstraint, Trigger, Ui, Widget, keywords, records,
    tagged,
};
use crate::Id;
use crate::shape::Opaque;

/// Declares `NodeKind`, whose variants are named as those of `Def` and of `Widget`. One that is
/// left out does not compile.
macro_rules! kinds {
    (semantic: $($def:ident),*; ui: $($widget:ident),*;) => {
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
    };
}

kinds! {
    semantic: Entity, State, Action, Constraint, TransitionConstraint, Route, Expression, Integration,
        IntegrationOperation, Event, Trigger, Subscription, Storage;
    ui: View, Container, Text, Repeat, FieldDisplay, Form, Input, Button, Conditional, Diagnostic, Dialog;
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
        pub metadata: Option<Opaque>,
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
        as_ui: Ui(Ui),
    }

    pub fn as_widget(&self) -> Option<&Widget> {
        self.as_ui().map(|ui| &ui.widget)
    }

    /// The parameters that it declares.
    pub fn parameters(&self) -> &[Parameter] {
        match &self.def {
            Def::Action(Action { parameters, .. })
            | Def::Route(Route { parameters, .. })
            | Def::Expression(ExpressionDef { parameters, .. })
            | Def::IntegrationOperation(IntegrationOperation { parameters, .. }) => parameters,
            _ => &[],
        }
    }

    /// Every outermost expression that the node may evaluate.
    pub fn expressions(&self) -> Vec<&Expr> {
        match &self.def {
            Def::State(state) => state.derivation.iter().collect(),
            Def::Action(action) => action.expressions().collect(),
            Def::Constraint(Constraint { expression, .. })
            | Def::TransitionConstraint(TransitionConstraint { expression, .. })
            | Def::Expression(ExpressionDef { expression, .. }) => vec![expression],
            Def::Trigger(trigger) => {
                trigger.arguments.values().chain(&trigger.enabled_when).collect()
            }
            Def::Subscription(subscription) => subscription.arguments.values().collect(),
            Def::Storage(storage) => {
                storage.read_authorization.iter().chain(&storage.upload_authorization).collect()
            }
            Def::Ui(ui) => ui.expressions(),
            Def::Entity(_)
            | Def::Route(_)
            | Def::Integration
            | Def::IntegrationOperation(_)
            | Def::Event(_)
            | Def::Unknown(_) => Vec::new(),
        }
    }
}
