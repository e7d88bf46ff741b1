//! What protects each action and query, and what its rules say about one caller.

use axiom_engine::constant::{self, AccessRules};
use axiom_engine::{Decision, RuleResult};
use axiom_schema::graph::{Action, Expr, NodeKind, Query};
use axiom_schema::{FieldId, Id, reserved};
use axiom_syntax::graph::StoredNode;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::QueryContext;
use crate::check;
use crate::index::List;
use crate::tables::{INVOKE_ACTION, READ_QUERY, authorization_policy_of};
use crate::walk::{closure, definitions_in};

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
    Public,
}

/// The authorization policies, and what protects each action and query.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct AuthorizationAnalysis {
    /// Whether there is an authorization policy, or a node that names one.
    uses_authorization_vocabulary: bool,
    policies: Vec<AuthorizationPolicySummary>,
    /// Every action, then every query.
    operations: Vec<ProtectedOperation>,
    /// Empty, since a graph has no workflows.
    workflows: [(); 0],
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
    /// `action.invoke` or `query.read`.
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

    pub(super) fn analyze_authorization(&self) -> AuthorizationAnalysis {
        let (mut operations, mut unprotected) = (Vec::new(), Vec::new());
        for node in
            [NodeKind::Action, NodeKind::Query].iter().flat_map(|it| self.index.nodes_of(*it))
        {
            let (operation, protection) = match (node.as_action(), node.as_query()) {
                (Some(action), _) => (INVOKE_ACTION, action_protection(action)),
                (_, Some(query)) => (READ_QUERY, self.query_protection(query)),
                _ => continue,
            };
            let operation =
                Operation { operation, node_id: node.key(), node_kind: node.kind().as_str() };
            let unresolved = protection.kind == ProtectionKind::Public;
            unprotected.extend(unresolved.then_some(operation));
            operations.push(ProtectedOperation { operation, protection, unresolved });
        }
        let policies = self.index.nodes_on(List::Kind(NodeKind::AuthorizationPolicy));
        let policies: Vec<_> = policies.map(|node| self.summarize(node)).collect();
        AuthorizationAnalysis {
            uses_authorization_vocabulary: !policies.is_empty()
                || operations.iter().any(|it| it.protection.policy_id.is_some()),
            policies,
            operations,
            workflows: [],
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
        action_id: Option<Id>,
        query_id: Option<Id>,
        principal: &Value,
        resource: &Value,
    ) -> Option<DecisionExplanation> {
        let (node, operation) = match action_id {
            Some(id) => (self.node_of(NodeKind::Action, id)?.node, INVOKE_ACTION),
            None => (self.node_of(NodeKind::Query, query_id?)?.node, READ_QUERY),
        };
        let policy_id = authorization_policy_of(&node);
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
        let (is_allowed, reason) = (decision.is_allowed(), decision.reason());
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
