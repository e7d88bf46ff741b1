//! Read policies and authorization policies.

use axiom_schema::graph::{AuthorizationPolicy, Expr, Function, NodeKind, ReadPolicy, Type};
use axiom_schema::{Id, reserved};
use rustc_hash::FxHashSet;
use serde_json::json;

use crate::checker::{Check, listed};
use crate::tables::{INVOKE_ACTION, READ_QUERY, START_WORKFLOW, USE_INSTANCE};
use crate::types::Local;
use crate::{lint, rule};

/// All that an `allow` can name.
const ALLOW_SCOPE: [&str; 3] = [reserved::PRINCIPAL, reserved::OPERATION, reserved::RESOURCE];

/// Every value of `axiom_operation` that Axiom 1.0 knows, so that a misspelt one is found.
const OPERATIONS: [&str; 14] = [
    INVOKE_ACTION,
    READ_QUERY,
    START_WORKFLOW,
    USE_INSTANCE[0],
    USE_INSTANCE[1],
    USE_INSTANCE[2],
    "record.read",
    "record.mutate",
    "state.read",
    "state.mutate",
    "live.open",
    "live.resume",
    "subscription.open",
    "event.ingress",
];

/// There is no function `random`, but Axiom 1.0 refuses it with those whose result varies.
pub(super) fn varies(function: Function) -> bool {
    matches!(function, Function::Now | Function::Uuid) || function.as_str() == "random"
}

impl Check<'_> {
    /// Leaves the row in scope.
    pub(super) fn read_policy(&mut self, policy: &ReadPolicy) {
        let ReadPolicy { entity_id, row_scope_id, predicate } = policy;
        let row = self.record_type(entity_id, &rule::UNKNOWN_QUERY_ENTITY);
        if let Some(first) = self.read.read_policy_of(*entity_id).filter(|first| *first != self.id)
        {
            let message = format!("`{first}` is already the read policy of `{entity_id}`");
            self.report(&rule::DUPLICATE_READ_POLICY, entity_id, message)
                .details(json!({"entityId": entity_id, "first": first}));
        }
        self.bind(row_scope_id, Local::new(*row_scope_id, row));
        self.row_condition(predicate, &rule::INVALID_READ_POLICY);
        self.no_state_in([predicate], "a read policy");
    }

    pub(super) fn named_authorization_policy(&mut self, id: &Option<Id>) {
        if let Some(id) = id {
            let rule = &rule::AUTHORIZATION_UNKNOWN_POLICY;
            self.expect_kind(id, NodeKind::AuthorizationPolicy, rule);
        }
    }

    /// Leaves the operation and the resource in scope.
    pub(super) fn authorization_policy(&mut self, policy: &AuthorizationPolicy) {
        let operation = Type::Enum { values: OPERATIONS.map(str::to_owned).into() };
        self.locals.extend([
            Local::new(Id::new(reserved::OPERATION), Some(operation)),
            Local::new(Id::new(reserved::RESOURCE), None),
        ]);
        let Some(allow) = &policy.allow else {
            let message = "this authorization policy has no `allow`";
            self.report(&rule::AUTHORIZATION_INVALID_POLICY, self.node, message);
            return;
        };
        allow.for_each(&mut |expr| self.note_expression(expr));
        if !self.is_written_out(allow) {
            return;
        }
        let is_in_scope = self.allow_scope(allow);
        self.deterministic(allow);
        // Axiom 1.0 checks no more than that. The lints find the rest.
        if is_in_scope {
            allow.for_each(&mut |expr| lint::expression(self, expr));
        }
    }

    /// Reports the first part that is of no known kind, or stands for a named expression.
    fn is_written_out(&mut self, allow: &Expr) -> bool {
        let mut first = None;
        allow.for_each(&mut |expr| {
            if matches!(expr, Expr::Unknown(_) | Expr::ExpressionRef { .. }) {
                first.get_or_insert(expr);
            }
        });
        let rule = &rule::AUTHORIZATION_INVALID_POLICY;
        match first {
            None => return true,
            Some(expr @ Expr::Unknown(kind)) => {
                self.unknown_kind(rule, expr, "expression", *kind, Expr::KINDS)
            }
            Some(expr) => self.report(rule, expr, "`allow` cannot use a named expression"),
        };
        false
    }

    /// Returns whether every name has a value.
    fn allow_scope(&mut self, allow: &Expr) -> bool {
        let mut strangers = FxHashSet::default();
        allow.for_each_ref(|id| {
            if !ALLOW_SCOPE.contains(&id.as_str()) && strangers.insert(*id) {
                let message = format!("`allow` sees only {}, not `{id}`", listed(ALLOW_SCOPE));
                self.report(&rule::AUTHORIZATION_INVALID_SCOPE, id, message)
                    .suggest(id.as_str(), ALLOW_SCOPE);
            }
        });
        strangers.is_empty()
    }

    fn deterministic(&mut self, allow: &Expr) {
        let mut seen = FxHashSet::default();
        allow.for_each(&mut |expr| {
            let Expr::Call { function, .. } = expr else { return };
            if varies(*function) && seen.insert(*function) {
                let message = format!("`{function}` would give one caller different answers");
                self.report(&rule::AUTHORIZATION_NONDETERMINISTIC, function, message);
            }
        });
    }
}
