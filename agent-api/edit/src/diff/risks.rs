//! The changes that can hurt an application that is already in use, though the new graph is valid.

use axiom_analysis::index::{Index, List};
use axiom_schema::graph::{
    Action, Def, Expr, FailureMode, InvocationSource, Node, Persistence, RuleSeverity, State,
    Storage,
};
use axiom_schema::{FileId, Id};
use axiom_syntax::graph::Graph;
use schemars::JsonSchema;
use serde::Serialize;

use super::affected::Affected;
use super::migrated::Migrated;
use super::successors::Successors;
use super::types::{Clash, Types, Use};
use super::wording::Wording;
use RiskCode::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum RiskCode {
    AccessWidened,
    AccessChanged,
    RuleRemoved,
    StoredStateIncompatible,
    ClientBreaking,
    DeliveryWeakened,
    DataLoss,
    MigrationChanged,
}

impl std::fmt::Display for RiskCode {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// A change that someone should agree to.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Risk {
    pub code: RiskCode,
    /// The node that is put at risk, whose own text may be unchanged.
    pub node_id: Id,
    /// The file that holds that node, or held it.
    pub file: FileId,
    pub message: String,
    /// What a transaction would add to cover it, if it is about data that a migration reaches.
    #[serde(skip)]
    pub(crate) remedy: Option<String>,
}

impl Risk {
    /// [`all`] gives it its file.
    fn new(code: RiskCode, node_id: Id, message: String) -> Self {
        Self { code, node_id, file: FileId::unnamed_document(), message, remedy: None }
    }
}

/// `more` adds the risks that are not found from one old node.
pub(super) fn all(
    old: &Graph,
    new: &Index,
    affected: &Affected,
    successors: &Successors,
    migrated: &Migrated,
    more: impl FnOnce(&mut RiskFinder),
) -> Vec<Risk> {
    let types = Types { old, new: new.graph(), reshaped: &affected.entities, migrated };
    let mut risks = Vec::new();
    let principals = [old, new.graph()].map(|graph| graph.header().principal_entity_id);
    if let [Some(before), Some(after)] = principals
        && before != after
        && new.node(before).is_some()
    {
        let message = format!("it describes callers now, in place of `{before}`");
        risks.push(Risk::new(AccessChanged, after, message));
    }
    if let [Some(before), None] = principals
        && new.list(List::NeedingServer).len() > 0
    {
        let message =
            "it no longer describes callers, so the server is open to anonymous ones".to_owned();
        risks.push(Risk::new(AccessWidened, before, message));
    }
    let node = |id| new.node(id).map(|node| &***node);
    for (id, before) in affected.nodes.iter().filter_map(|id| Some((*id, old.node(*id)?))) {
        // A node that was renamed is compared with its successor, so that a lost rule still shows.
        let mut finder = RiskFinder {
            id: successors.of(id),
            affected,
            successors,
            types: &types,
            risks: &mut risks,
        };
        let after = node(finder.id);
        // Clients, brokers and the server's stored data know a node by its old id alone.
        let under_old_id = node(id);
        match &before.def {
            Def::Action(old) => {
                if let Some((after, new)) = after.zip(after.and_then(Node::as_action)) {
                    finder.sources(old, new);
                    finder.callers(before, after, is_public(new));
                    finder.checks(old, new);
                }
                finder.id = id;
                let is_server = new.flow(id).is_server_action;
                finder.invocation(old, under_old_id.and_then(Node::as_action), is_server);
            }
            Def::State(old) => {
                if old.server_only
                    && after.and_then(Node::as_state).is_some_and(|new| !new.server_only)
                {
                    finder.report(
                        AccessWidened,
                        "it is no longer `serverOnly`, so clients can read it",
                    );
                }
                finder.id = id;
                // Local storage goes by a key, which need not follow the id.
                let new = if old.is_server() { under_old_id } else { after };
                if old.is_server() {
                    finder.stored_state(old);
                } else {
                    finder.browser_state(old, new.and_then(Node::as_state));
                }
                finder.observed_state(old, new.and_then(Node::as_state));
            }
            Def::Storage(old) => {
                if let Some(new) = after.and_then(Node::as_storage) {
                    finder.storage(old, new);
                }
                if under_old_id.and_then(Node::as_storage).is_none() {
                    finder.id = id;
                    finder.storage_gone(old);
                }
            }
            Def::Subscription(old) => {
                if let Some(new) = after.and_then(Node::as_subscription) {
                    finder.subscription(id, old, new);
                }
                if under_old_id.and_then(Node::as_subscription).is_none() {
                    finder.id = id;
                    finder.subscription_gone();
                }
            }
            Def::Event(old) => {
                if let Some(new) = after.and_then(Node::as_event) {
                    finder.payload("a payload", &old.payload_type, &new.payload_type);
                }
            }
            Def::IntegrationOperation(old) => {
                if let Some(new) = after.and_then(Node::as_integration_operation) {
                    finder.payload("an answer", &old.result_type, &new.result_type);
                }
            }
            Def::Constraint(_) | Def::TransitionConstraint(_) => finder.constraint(before, after),
            Def::Query(old) => {
                if let Some(after) = after.filter(|after| after.as_query().is_some()) {
                    finder.callers(before, after, true);
                }
                finder.id = id;
                finder.query_clients(old, under_old_id.and_then(Node::as_query));
            }
            Def::AuthorizationPolicy(old) => {
                finder.authorization_policy(old, after.and_then(Node::as_authorization_policy));
            }
            Def::Entity(old) => {
                if let Some(new) = after.and_then(Node::as_entity) {
                    finder.lost_unique(old, new);
                }
            }
            Def::Migration(old) => finder.migration(old, under_old_id.and_then(Node::as_migration)),
            Def::Workflow(old) => {
                finder.id = id;
                finder.workflow(before, old);
            }
            // A change to one of these is judged at the nodes that use it, or with its table.
            Def::Expression(_) | Def::Relationship(_) | Def::ReadPolicy(_) => {}
            Def::Route(_) | Def::Integration | Def::Trigger(_) | Def::Ui(_) | Def::Unknown(_) => {}
        }
    }
    let mut finder =
        RiskFinder { id: Id::new(""), affected, successors, types: &types, risks: &mut risks };
    more(&mut finder);
    finder.destructive_steps();
    if old.id() != new.graph().id() {
        finder.application_renamed();
    }
    finder.policies(old, new.graph());
    for risk in &mut risks {
        let holder = if new.node(risk.node_id).is_some() { new.graph() } else { old };
        risk.file = holder.file_of(risk.node_id);
    }
    risks
}

/// Compares the two versions of one node, and reports the risks.
pub(super) struct RiskFinder<'a> {
    /// The node that the next risk is told of.
    pub id: Id,
    pub affected: &'a Affected,
    pub successors: &'a Successors,
    pub types: &'a Types<'a>,
    risks: &'a mut Vec<Risk>,
}

impl RiskFinder<'_> {
    pub(super) fn report(&mut self, code: RiskCode, message: impl Into<String>) {
        self.risks.push(Risk::new(code, self.id, message.into()));
    }

    /// Reports stored data that the migrations leave unfit.
    pub(super) fn report_unfit(&mut self, message: String, remedy: String) {
        let risk = Risk::new(StoredStateIncompatible, self.id, message);
        self.risks.push(Risk { remedy: Some(remedy), ..risk });
    }

    pub(super) fn unfit(&mut self, subject: &str, Clash { reason, remedy }: Clash) {
        self.report_unfit(format!("{subject} may not fit: {reason}"), remedy);
    }

    fn sources(&mut self, old: &Action, new: &Action) {
        if !is_public(old) && is_public(new) {
            self.report(AccessWidened, "only the system could invoke it, and now clients can");
        }
    }

    fn checks(&mut self, old: &Action, new: &Action) {
        self.conditions("guard", guards(old), guards(new));
        self.conditions("postcondition", postconditions(old), postconditions(new));
    }

    pub(super) fn access_rule(&mut self, key: &str, old: &Expr, new: &Expr) {
        let is_declared_rename = |old, new| self.types.migrated.new_id(old) == new;
        if old != new && !Wording::of(old).is_like(&Wording::of(new), is_declared_rename) {
            return self.report(AccessChanged, format!("its `{key}` differs"));
        }
        if let Some(cause) = self.altered_formula_in(new) {
            self.report(AccessChanged, format!("its `{key}` depends on `{cause}`, which differs"));
        }
    }

    /// The named expression or derived state through which `root` may give another value.
    pub(super) fn altered_formula_in(&self, root: &Expr) -> Option<Id> {
        let mut cause = None;
        root.for_each(&mut |expr| {
            if let Expr::Ref { target_id: id } | Expr::ExpressionRef { expression_id: id, .. } =
                expr
            {
                cause = cause.or(self.affected.formulas.get(id).copied());
            }
        });
        cause
    }

    /// One was edited rather than removed if a new one has its failure code, and can fail.
    fn conditions(&mut self, noun: &str, old: Vec<Condition>, mut new: Vec<Condition>) {
        let mut take = |is_match: &dyn Fn(&Condition) -> bool| {
            new.iter().position(is_match).map(|at| new.remove(at))
        };
        let mut gone: Vec<_> = old.into_iter().enumerate().collect();
        gone.retain(|(_, old)| take(&|new| new.0 == old.0).is_none());
        gone.retain(|(_, old)| take(&|new| new.1 == old.1 && !is_true(new.0)).is_none());
        for (position, (_, code)) in gone {
            let name =
                code.map_or_else(|| format!("at position {position}"), |code| format!("`{code}`"));
            self.report(RuleRemoved, format!("the {noun} {name} is gone"));
        }
    }

    fn constraint(&mut self, old: &Node, new: Option<&Node>) {
        let Some(new) = new.filter(|new| new.kind() == old.kind()) else {
            return self.report(RuleRemoved, format!("this {} is gone", old.kind()));
        };
        match (enforced(old), enforced(new)) {
            (Some(_), None) => {
                self.report(RuleRemoved, "it is now a warning, which refuses nothing")
            }
            (Some(_), _) if admits_all(new) && !admits_all(old) => {
                self.report(RuleRemoved, "it is now `true`, which refuses nothing");
            }
            (Some(Some(entity)), Some(scope)) if scope != Some(self.successors.of(entity)) => {
                self.report(RuleRemoved, format!("it no longer checks `{entity}`"));
            }
            _ => {}
        }
    }

    fn observed_state(&mut self, old: &State, new: Option<&State>) {
        if old.is_observable() {
            let reason = match new.filter(|new| new.is_observable()) {
                None => Some("the server no longer sends it".to_owned()),
                Some(new) => self.types.clash(&old.value_type, &new.value_type, Use::Read),
            };
            if let Some(reason) = reason {
                self.report(ClientBreaking, format!("clients read this state: {reason}"));
            }
        }
    }

    fn storage(&mut self, old: &Storage, new: &Storage) {
        for (key, old, new) in [
            ("readAuthorization", &old.read_authorization, &new.read_authorization),
            ("uploadAuthorization", &old.upload_authorization, &new.upload_authorization),
        ] {
            match (old, new) {
                (None, Some(_)) => self
                    .report(AccessWidened, format!("it gains `{key}`, where it admitted nobody")),
                (Some(old), Some(new)) => self.access_rule(key, old, new),
                (_, None) => {}
            }
        }
    }
}

pub(super) fn is_public(action: &Action) -> bool {
    action.allows(InvocationSource::Client)
}

pub(super) fn is_true(condition: &Expr) -> bool {
    matches!(condition, Expr::Literal { value } if **value == true)
}

fn admits_all(rule: &Node) -> bool {
    rule.expressions().into_iter().all(is_true)
}

/// A guard or a postcondition, with its failure code.
type Condition<'a> = (&'a Expr, Option<&'a str>);

fn guards(action: &Action) -> Vec<Condition<'_>> {
    let mode = |at: usize| -> Option<&FailureMode> {
        action
            .guards
            .get(at)
            .map_or_else(|| action.failure_modes.get(at), |guard| guard.failure_mode.as_ref())
    };
    action
        .conditions()
        .enumerate()
        .map(|(at, condition)| (condition, mode(at).map(|mode| &*mode.code)))
        .collect()
}

fn postconditions(action: &Action) -> Vec<Condition<'_>> {
    action.postconditions.iter().map(|condition| (condition, None)).collect()
}

/// If the node is a rule that refuses changes, the entity that it checks, if any.
fn enforced(node: &Node) -> Option<Option<Id>> {
    let (severity, entity) = match &node.def {
        Def::Constraint(rule) => (rule.severity, rule.entity_id),
        Def::TransitionConstraint(rule) => (rule.severity, Some(rule.entity_id)),
        _ => return None,
    };
    (severity != Some(RuleSeverity::Warning)).then_some(entity)
}

/// Where the state's value outlives the application's process, if it does.
pub(super) fn storing_place(graph: &Graph, id: Id, state: &State) -> Option<String> {
    match &state.persistence {
        _ if state.derivation.is_some() => None,
        _ if state.is_server() => Some("by the server".to_owned()),
        Some(Persistence::LocalStorage { key }) if !state.ephemeral => {
            let key = key.clone().unwrap_or_else(|| format!("{}:{id}", graph.id()));
            Some(format!("in local storage under `{key}`"))
        }
        _ => None,
    }
}
