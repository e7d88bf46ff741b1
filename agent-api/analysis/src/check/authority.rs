//! What belongs to the server, what to the client, and what may cross.

use axiom_schema::graph::{
    Action, Def, Expr, Form, Kind, LifecycleEvent, Location, Node, NodeKind, State, Subscription,
    Trigger, Ui, When, Widget,
};
use axiom_schema::{Id, reserved};
use rustc_hash::FxHashSet;
use serde_json::json;

use crate::checker::Check;
use crate::index::List;
use crate::rule;

impl Check<'_> {
    pub(super) fn authority(&mut self) {
        match &self.node.def {
            Def::Action(action) => self.action_authority(action),
            Def::State(state) => self.derivation_authority(state),
            Def::Trigger(trigger) => self.trigger_authority(trigger),
            Def::Subscription(subscription) => self.subscription_authority(subscription),
            Def::Ui(ui) => self.ui_authority(ui),
            Def::Entity(_)
            | Def::Constraint(_)
            | Def::TransitionConstraint(_)
            | Def::Route(_)
            | Def::Expression(_)
            | Def::Integration
            | Def::IntegrationOperation(_)
            | Def::Event(_)
            | Def::Storage(_)
            | Def::Query(_)
            | Def::Relationship(_)
            | Def::ReadPolicy(_)
            | Def::AuthorizationPolicy(_)
            | Def::Migration(_)
            | Def::Workflow(_)
            | Def::Unknown(_) => {}
        }
    }

    fn action_authority(&mut self, action: &Action) {
        let flow = self.read.flow(self.id);
        if let Some(authorization) = &action.authorization {
            if self.read.principal_entity_id().is_none() {
                let message =
                    "this action has `authorization`, but the graph does not say what a caller is";
                self.report(&rule::AUTHORIZATION_WITHOUT_PRINCIPAL, authorization, message);
            }
            if !flow.is_server_action {
                self.report(
                    &rule::PRINCIPAL_REFERENCE_ON_CLIENT,
                    authorization,
                    "this action runs on the client, where `authorization` is not enforced",
                )
                .details(json!({"scope": reserved::PRINCIPAL}))
                .help(
                    "Remove the rule, or give the state that the action writes server authority.",
                );
            }
        }
        if flow.is_server_action && flow.reads_client_state {
            self.client_reads();
        }
    }

    /// Reports each client state that this server action reads, at the mention that first leads to
    /// it.
    fn client_reads(&mut self) {
        let mut seen = FxHashSet::from_iter([self.id]);
        for mention in self.read_links(self.node) {
            let mut pending = vec![*mention];
            while let Some(id) = pending.pop() {
                if !seen.insert(id) {
                    continue;
                }
                if self.read.state(id).is_some_and(|state| !state.is_server) {
                    let way = if id == *mention {
                        String::new()
                    } else {
                        format!(", through `{mention}`")
                    };
                    self.report(
                        &rule::SERVER_DEPENDS_ON_CLIENT_STATE,
                        mention,
                        format!("this server action reads the client state `{id}`{way}"),
                    )
                    .details(json!({"stateId": id, "authority": "server"}));
                }
                if self.read.flow(id).reads_client_state {
                    pending.extend(
                        self.read.body(id).into_iter().flat_map(|node| self.read_links(node)),
                    );
                }
            }
        }
    }

    /// The states, named expressions and actions whose reads are also the node's.
    fn read_links<'n>(&self, node: &'n Node) -> Vec<&'n Id> {
        let mut links = Vec::new();
        for root in node.expressions() {
            root.for_each(&mut |expr| match expr {
                Expr::Ref { target_id: id } if self.read.state(*id).is_some() => links.push(id),
                Expr::ExpressionRef { expression_id: id, .. }
                    if self.read.kind(*id) == Some(NodeKind::Expression) =>
                {
                    links.push(id)
                }
                _ => {}
            });
        }
        links.extend(
            node.as_action()
                .into_iter()
                .flat_map(Action::callees)
                .filter(|id| self.read.action(**id).is_some()),
        );
        links
    }

    fn derivation_authority(&mut self, state: &State) {
        let Some(derivation) = &state.derivation else { return };
        self.no_principal([derivation]);
        if !state.is_server() {
            return self.no_hidden_state(derivation);
        }
        derivation.for_each_ref(|id| {
            if self.read.state(*id).is_some_and(|state| !state.is_server) {
                self.report(
                    &rule::SERVER_DEPENDS_ON_CLIENT_STATE,
                    id,
                    format!("this server state is derived from the client state `{id}`"),
                )
                .details(json!({"stateId": id}));
            }
        });
    }

    fn no_principal<'e>(&mut self, all: impl IntoIterator<Item = &'e Expr>) {
        let mut first = None;
        for expr in all {
            expr.for_each_ref(|id| {
                first = first.or((id.as_str() == reserved::PRINCIPAL).then_some(id))
            });
        }
        if let Some(id) = first {
            self.report(
                &rule::PRINCIPAL_REFERENCE_ON_CLIENT,
                id,
                "the caller is known only to server actions and their rules",
            )
            .details(json!({"scope": reserved::PRINCIPAL}));
        }
    }

    fn no_hidden_state(&mut self, expr: &Expr) {
        expr.for_each_ref(|id| self.not_hidden(id));
    }

    pub(super) fn not_hidden(&mut self, id: &Id) {
        if self.read.state(*id).is_some_and(|state| state.is_server_only) {
            self.report(
                &rule::SERVER_ONLY_STATE_OBSERVED,
                id,
                format!("`{id}` is `serverOnly`, so a client never has it"),
            )
            .details(json!({"stateId": id}));
        }
    }

    /// Axiom 0.9 looks at some of a node's expressions only. The lints cover the rest.
    fn ui_authority(&mut self, ui: &Ui) {
        let (shown, read_from) =
            match &ui.widget {
                Widget::Text { value } => (value.expression(), None),
                Widget::Repeat { source: expr, .. }
                | Widget::Conditional { condition: expr, .. } => (Some(expr), None),
                Widget::FieldDisplay { source: expr, .. }
                | Widget::Form(Form { target: expr, .. }) => (None, Some(expr)),
                _ => (None, None),
            };
        self.no_principal(ui.visible_when.iter().chain(shown));
        for expr in ui.visible_when.iter().chain(shown).chain(read_from) {
            self.no_hidden_state(expr);
        }
        if let Some(root) = ui.facts().binding.and_then(Location::root) {
            if self.read.state(*root).is_some_and(|state| state.is_server) {
                self.report(
                    &rule::CLIENT_WRITE_TO_SERVER_STATE,
                    root,
                    format!("an input cannot write the server state `{root}`"),
                )
                .details(json!({"stateId": root}));
            }
            self.not_hidden(root);
        }
    }

    fn trigger_authority(&mut self, trigger: &Trigger) {
        let id = &trigger.action_id;
        let Some(action) = self.read.action(*id) else { return };
        let is_server = self.read.flow(*id).is_server_action;
        let (kind, wrong_side) = match trigger.when {
            When::Event { .. } => {
                ("event", (!is_server).then_some(("client", "events are raised on the server")))
            }
            When::Lifecycle {
                event: LifecycleEvent::RouteEnter | LifecycleEvent::RouteLeave,
                ..
            } => ("lifecycle", is_server.then_some(("server", "routes change on the client"))),
            When::Schedule { .. } => {
                ("schedule", (!is_server).then_some(("client", "schedules run on the server")))
            }
            When::Lifecycle { .. } => ("lifecycle", None),
            When::Interval { .. } => ("interval", None),
            When::Delay { .. } => ("delay", None),
            When::Unknown(kind) => (kind.as_str(), None),
        };
        if let Some((authority, reason)) = wrong_side {
            self.report(
                &rule::TRIGGER_WRONG_AUTHORITY,
                id,
                format!("`{id}` is a {authority} action, but {reason}"),
            )
            .details(json!({"actionId": id, "authority": authority}));
        }
        if !action.allows_system {
            self.report(
                &rule::TRIGGER_TARGET_SOURCE_MISMATCH,
                id,
                format!("a trigger runs as `system`, which `{id}` does not allow"),
            )
            .details(json!({"actionId": id}));
        }
        if !is_server {
            let browser_only = !matches!(trigger.when, When::Unknown(_));
            let (target, host) =
                if browser_only { ("browser", "a browser") } else { ("any", "a client") };
            self.report(
                &rule::CLIENT_TRIGGER_UNSUPPORTED,
                &trigger.when,
                format!("`{id}` is a client action, and {host} runs no `{kind}` trigger"),
            )
            .details(json!({"actionId": id, "kind": kind, "target": target}))
            .browser_only = browser_only;
        }
    }

    fn subscription_authority(&mut self, subscription: &Subscription) {
        if !self.read.any(List::ServerStates) {
            self.report(
                &rule::SUBSCRIPTION_WITHOUT_AUTHORITY,
                &self.node.id,
                "a subscription runs on the server, and this graph has no server state",
            );
        }
        let id = &subscription.event_id;
        if !self.read.any(List::TriggersOn(*id)) && !self.read.any(List::WorkflowsWaitingFor(*id)) {
            self.report(
                &rule::SUBSCRIPTION_EVENT_UNREACHABLE,
                id,
                format!("no trigger listens to `{id}`, so every delivery would be lost"),
            )
            .details(json!({"eventId": id}));
        }
    }
}
