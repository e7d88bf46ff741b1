//! What protects each action and query, and what its rules say about one caller.

use axiom_engine::constant::{self, AccessRules};
use axiom_engine::{Decision, RuleResult};
use axiom_schema::graph::{Action, Def, Expr, NodeKind, Query, Workflow};
use axiom_schema::{FieldId, Id, reserved};
use axiom_syntax::graph::StoredNode;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::QueryContext;
use crate::check;
use crate::index::List;
use crate::steps::actions_of;
use crate::tables::{
    INVOKE_ACTION, READ_QUERY, START_WORKFLOW, USE_INSTANCE, authorization_policy_of,
};
use crate::walk::{Ids, closure, definitions_in};

/// The rules that stand between a caller and an action or a query.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Protection {
    kind: ProtectionKind,
    /// The authorization policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    policy_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    read_policy_id: Option<Id>,
}

/// `policy` is an authorization policy, and `legacy` an action's `authorization`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
enum ProtectionKind {
    Policy,
    LegacyExpression,
    #[serde(rename = "policy+legacy")]
    PolicyAndLegacy,
    ReadPolicy,
    #[serde(rename = "policy+read-policy")]
    PolicyAndReadPolicy,
    /// Only the caller who started the instance.
    OwnerFingerprint,
    Public,
}

/// The authorization policies, and what protects each action and query.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct AuthorizationAnalysis {
    /// Whether there is an authorization policy, or a node that names one.
    uses_authorization_vocabulary: bool,
    policies: Vec<AuthorizationPolicySummary>,
    /// Every action, then every query, then the four operations on each workflow.
    operations: Vec<ProtectedOperation>,
    workflows: Vec<WorkflowAuthorization>,
    /// The operations whose protection is `public`.
    unprotected: Vec<Operation>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct AuthorizationPolicySummary {
    policy_id: Id,
    principal_fields: Vec<FieldId>,
    resource_fields: Vec<FieldId>,
    reads_operation: bool,
    /// `always-allow` or `always-deny` if `allow` is a literal, and otherwise null.
    constant: Option<&'static str>,
    summary: String,
    /// Validation's errors about it, each as `[CODE] message`.
    problems: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct Operation {
    /// A value of `axiom_operation`, such as `action.invoke`.
    operation: &'static str,
    node_id: Id,
    node_kind: &'static str,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(inline)]
struct ProtectedOperation {
    #[serde(flatten)]
    operation: Operation,
    protection: Protection,
    /// Whether its protection is `public`.
    unresolved: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct WorkflowAuthorization {
    workflow_id: Id,
    /// `policy`, or `public` if only actions and the host can start it, and no rule is asked.
    start: ProtectionKind,
    start_policy_id: Option<Id>,
    /// `policy` or `owner-fingerprint`.
    instance_access: ProtectionKind,
    instance_access_policy_id: Option<Id>,
    action_dependencies: Vec<StepAuthorization>,
    /// Those of its actions that have a rule of their own.
    privilege_review_actions: Vec<Id>,
}

/// What protects an action that a workflow runs.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct StepAuthorization {
    action_id: Id,
    protection: Protection,
}

/// What the rules of an action or a query say about one caller.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct DecisionExplanation {
    operation: &'static str,
    /// `ALLOW` or `DENY`.
    decision: &'static str,
    /// `no-policy`, `allowed`, `policy-denied`, `policy-error`, `legacy-denied` or `legacy-error`.
    reason: &'static str,
    /// The authorization policy, or null.
    policy_id: Option<Id>,
    policy_result: Option<ExplainedResult>,
    /// What the action's `authorization` gave, or null.
    legacy_result: Option<ExplainedResult>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
struct ExplainedResult {
    /// Always true.
    evaluated: bool,
    /// False if the rule failed.
    ok: bool,
    /// False if it turns on something that the caller lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Value>,
}

impl From<RuleResult> for ExplainedResult {
    fn from(result: RuleResult) -> Self {
        let value = match result {
            RuleResult::Value(value) => Some(json!(value)),
            RuleResult::Unknown => Some(false.into()),
            RuleResult::Error(_) => None,
        };
        Self { evaluated: true, ok: value.is_some(), value }
    }
}

impl Protection {
    /// By an authorization policy alone, or else by `otherwise`.
    fn by(policy_id: Option<Id>, otherwise: ProtectionKind) -> Self {
        let kind = if policy_id.is_some() { ProtectionKind::Policy } else { otherwise };
        Self { kind, policy_id, read_policy_id: None }
    }

    /// Those of a workflow's start and of its instances.
    fn of_workflow(workflow: &Workflow) -> [Self; 2] {
        [
            Self::by(workflow.start_policy, ProtectionKind::Public),
            Self::by(workflow.instance_access_policy, ProtectionKind::OwnerFingerprint),
        ]
    }
}

fn action_protection(action: &Action) -> Protection {
    let kind = match (action.authorization_policy, &action.authorization) {
        (Some(_), Some(_)) => ProtectionKind::PolicyAndLegacy,
        (Some(_), None) => ProtectionKind::Policy,
        (None, Some(_)) => ProtectionKind::LegacyExpression,
        (None, None) => ProtectionKind::Public,
    };
    Protection { kind, policy_id: action.authorization_policy, read_policy_id: None }
}

/// The fields that are read straight from what has this name, sorted.
fn fields_read_from(allow: Option<&Expr>, name: &str) -> Vec<FieldId> {
    let mut fields = Vec::new();
    if let Some(allow) = allow {
        allow.for_each(&mut |expr| {
            if let Expr::Field { source, field_id } = expr
                && matches!(**source, Expr::Ref { target_id } if target_id.as_str() == name)
            {
                fields.push(*field_id);
            }
        });
    }
    fields.sort_unstable();
    fields.dedup();
    fields
}

impl QueryContext<'_> {
    pub(super) fn query_protection(&self, query: &Query) -> Protection {
        let read_policy_id = query.read_policy_id.or(self.read.read_policy_of(query.source));
        let kind = match (query.authorization_policy, read_policy_id) {
            (Some(_), Some(_)) => ProtectionKind::PolicyAndReadPolicy,
            (Some(_), None) => ProtectionKind::Policy,
            (None, Some(_)) => ProtectionKind::ReadPolicy,
            (None, None) => ProtectionKind::Public,
        };
        Protection { kind, policy_id: query.authorization_policy, read_policy_id }
    }

    /// Each action of the steps once, and those among them that are not public.
    pub(super) fn step_authorization(
        &self,
        workflow: &Workflow,
    ) -> (Vec<StepAuthorization>, Vec<Id>) {
        let (mut all, mut protected) = (Vec::new(), Vec::new());
        for action_id in Ids::from_iter(actions_of(workflow)) {
            let unknown = Protection::by(None, ProtectionKind::Public);
            let protection = self.action(action_id).map_or(unknown, action_protection);
            protected.extend((protection.kind != ProtectionKind::Public).then_some(action_id));
            all.push(StepAuthorization { action_id, protection });
        }
        (all, protected)
    }

    fn workflow_authorization(&self, node: &StoredNode) -> Option<WorkflowAuthorization> {
        let workflow = node.as_workflow()?;
        let [start, instances] = Protection::of_workflow(workflow);
        let (action_dependencies, privilege_review_actions) = self.step_authorization(workflow);
        Some(WorkflowAuthorization {
            workflow_id: node.key(),
            start: start.kind,
            start_policy_id: start.policy_id,
            instance_access: instances.kind,
            instance_access_policy_id: instances.policy_id,
            action_dependencies,
            privilege_review_actions,
        })
    }

    /// What can be done to the node, and what protects each of those.
    fn protections(&self, node: &StoredNode) -> Vec<(&'static str, Protection)> {
        match &node.def {
            Def::Action(action) => vec![(INVOKE_ACTION, action_protection(action))],
            Def::Query(query) => vec![(READ_QUERY, self.query_protection(query))],
            Def::Workflow(workflow) => {
                let [start, instances] = Protection::of_workflow(workflow);
                let uses = USE_INSTANCE.map(|operation| (operation, instances.clone()));
                std::iter::once((START_WORKFLOW, start)).chain(uses).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn analyze_authorization(&self) -> AuthorizationAnalysis {
        let (mut operations, mut unprotected) = (Vec::new(), Vec::new());
        let kinds = [NodeKind::Action, NodeKind::Query, NodeKind::Workflow];
        for node in kinds.into_iter().flat_map(|kind| self.index.nodes_of(kind)) {
            for (operation, protection) in self.protections(node) {
                let operation =
                    Operation { operation, node_id: node.key(), node_kind: node.kind().as_str() };
                let unresolved = protection.kind == ProtectionKind::Public;
                unprotected.extend(unresolved.then_some(operation));
                operations.push(ProtectedOperation { operation, protection, unresolved });
            }
        }
        let workflows = self.index.nodes_of(NodeKind::Workflow);
        let policies = self.index.nodes_on(List::Kind(NodeKind::AuthorizationPolicy));
        let policies: Vec<_> = policies.map(|node| self.summarize(node)).collect();
        AuthorizationAnalysis {
            uses_authorization_vocabulary: !policies.is_empty()
                || operations.iter().any(|it| it.protection.policy_id.is_some()),
            policies,
            operations,
            workflows: workflows.filter_map(|node| self.workflow_authorization(node)).collect(),
            unprotected,
        }
    }

    fn summarize(&self, node: &StoredNode) -> AuthorizationPolicySummary {
        let allow = self.read.allow_of(node.key());
        let reads_operation = allow.is_some_and(|it| it.refers_to(Id::new(reserved::OPERATION)));
        let (constant, summary) = match allow {
            Some(Expr::Literal { value }) if **value == true => {
                (Some("always-allow"), "Allows every caller.".to_owned())
            }
            Some(Expr::Literal { .. }) => (Some("always-deny"), "Allows nobody.".to_owned()),
            _ => match allow.and_then(|allow| self.rule_text(node.key(), allow)) {
                Some(text) => (None, format!("Allows a caller if {text}.")),
                None => (None, "Allows nobody, since it has no `allow`.".to_owned()),
            },
        };
        let errors = check::node(self.read, node).into_iter().filter(|raw| !raw.rule.is_lint());
        AuthorizationPolicySummary {
            policy_id: node.key(),
            principal_fields: fields_read_from(allow, reserved::PRINCIPAL),
            resource_fields: fields_read_from(allow, reserved::RESOURCE),
            reads_operation,
            constant,
            summary,
            problems: errors
                .map(|raw| format!("[{}] {}", raw.finding.code, raw.finding.message))
                .collect(),
        }
    }

    pub(super) fn explain_decision(
        &self,
        [action_id, query_id, workflow_id]: [Option<Id>; 3],
        principal: &Value,
        resource: &Value,
    ) -> Option<DecisionExplanation> {
        let (node, operation) = match (action_id, query_id) {
            (Some(id), _) => (self.node_of(NodeKind::Action, id)?.node, INVOKE_ACTION),
            (_, Some(id)) => (self.node_of(NodeKind::Query, id)?.node, READ_QUERY),
            _ => (self.node_of(NodeKind::Workflow, workflow_id?)?.node, START_WORKFLOW),
        };
        let policy_id =
            authorization_policy_of(&node).or(node.as_workflow().and_then(|it| it.start_policy));
        let authorization = node.as_action().and_then(|action| action.authorization.as_deref());
        let definition = |id| self.index.node(id).and_then(|node| node.as_expression());
        let used = closure(authorization.map(definitions_in).unwrap_or_default(), |id| {
            definition(id).map(|it| definitions_in(&it.expression)).unwrap_or_default()
        });
        let rules = AccessRules {
            policy: policy_id.map(|id| self.read.allow_of(id)),
            authorization,
            definitions: used
                .iter()
                .filter_map(|id| Some((*id, definition(*id)?.clone())))
                .collect(),
        };
        let decision = constant::decision(rules, operation, &principal.into(), &resource.into());
        // No client may start a workflow that has no `startPolicy`.
        let is_closed = operation == START_WORKFLOW && policy_id.is_none();
        let (is_allowed, reason) = (decision.is_allowed() && !is_closed, decision.reason());
        let Decision { policy, authorization } = decision;
        Some(DecisionExplanation {
            operation,
            decision: if is_allowed { "ALLOW" } else { "DENY" },
            reason,
            policy_id,
            policy_result: policy.map(ExplainedResult::from),
            legacy_result: authorization.map(ExplainedResult::from),
        })
    }
}
