//! The risks in who may invoke an action or run a query.

use axiom_analysis::authorization_policy_of;
use axiom_analysis::walk::reads_caller;
use axiom_schema::graph::{
    AuthorizationPolicy, BinaryOperator, Expr, Function, Node, UnaryOperator,
};
use axiom_schema::{Id, reserved};
use axiom_syntax::graph::Graph;

use super::RiskCode::*;
use super::risks::RiskFinder;
use super::wording::Wording;

/// The rules that a caller of one action or query must pass.
#[derive(Clone, Copy)]
pub(super) struct CallerRules<'a> {
    pub authorization: Option<&'a Expr>,
    pub policy_id: Option<Id>,
}

impl<'a> CallerRules<'a> {
    pub(super) fn of(node: &'a Node) -> Self {
        Self {
            authorization: node.as_action().and_then(|action| action.authorization.as_deref()),
            policy_id: authorization_policy_of(node),
        }
    }

    pub(super) fn is_empty(self) -> bool {
        self.authorization.is_none() && self.policy_id.is_none()
    }

    /// Without any rule, a server admits only known callers.
    pub(super) fn may_admit_anonymous(self, graph: &Graph) -> bool {
        let admits = |id| allow(graph, id).is_some_and(may_admit_anonymous);
        !self.is_empty()
            && self.authorization.is_none_or(may_admit_anonymous)
            && self.policy_id.is_none_or(admits)
    }
}

/// `None` denies everyone.
fn allow(graph: &Graph, policy_id: Id) -> Option<&Expr> {
    graph.node(policy_id)?.as_authorization_policy()?.allow.as_ref()
}

impl RiskFinder<'_> {
    /// `is_public` says whether clients can reach the new node at all.
    pub(super) fn callers(&mut self, old_node: &Node, new_node: &Node, is_public: bool) {
        let (old, new) = (CallerRules::of(old_node), CallerRules::of(new_node));
        let gone = |key: &str| match new.is_empty() {
            true => format!("its `{key}` is gone, so anyone may run it"),
            false => format!("its `{key}` is gone, so only its other rule limits who may run it"),
        };
        match (old.authorization, new.authorization) {
            (Some(_), None) => self.report(AccessWidened, gone("authorization")),
            (Some(old), Some(new)) => self.access_rule("authorization", old, new),
            (None, _) => {}
        }
        match (old.policy_id, new.policy_id) {
            (Some(_), None) => self.report(AccessWidened, gone("authorizationPolicy")),
            (Some(before), Some(after)) => self.policy_in_use(
                "authorizationPolicy",
                [before, after],
                [old_node.id, new_node.id],
            ),
            (None, _) => {}
        }
        if old.is_empty()
            && is_public
            && self.had_known_callers()
            && new.may_admit_anonymous(self.types.new)
        {
            let key = if new.policy_id.is_some() { "authorizationPolicy" } else { "authorization" };
            let message =
                format!("it needed a known caller, and its new `{key}` may admit anonymous ones");
            self.report(AccessWidened, message);
        }
    }

    /// An edit of an authorization policy itself is reported once, there.
    pub(super) fn policy_in_use(&mut self, key: &str, [before, after]: [Id; 2], user_ids: [Id; 2]) {
        let (old, new) = (allow(self.types.old, before), allow(self.types.new, after));
        if self.successors.of(before) != after && !self.is_same_allow(old, new) {
            let message = format!("its `{key}` is `{after}`, in place of `{before}`");
            return self.report(AccessChanged, message);
        }
        let [old_id, new_id] = user_ids;
        if let Some((old, new)) = old.zip(new).filter(|_| old_id != new_id)
            && (tests_passed(old, old_id) != tests_passed(new, new_id) || computes_with_id(new))
        {
            self.report(AccessChanged, format!("`{after}` goes by its id, which differs"));
        }
    }

    pub(super) fn authorization_policy(
        &mut self,
        old: &AuthorizationPolicy,
        new: Option<&AuthorizationPolicy>,
    ) {
        match new {
            None => self.report(AccessWidened, "this authorization policy is gone"),
            Some(new) if !self.is_same_allow(old.allow.as_ref(), new.allow.as_ref()) => {
                self.report(AccessChanged, "its `allow` differs");
            }
            Some(_) => {}
        }
    }

    fn is_same_allow(&self, old: Option<&Expr>, new: Option<&Expr>) -> bool {
        let [old, new] = [old, new].map(|allow| {
            let policy = AuthorizationPolicy { allow: allow.cloned() };
            Wording::of(&policy)
        });
        old.is_like(&new, |old, new| self.successors.is_kept(old, new))
    }

    /// Once callers have a principal entity, a server admits anonymous ones only where a rule does.
    pub(super) fn had_known_callers(&self) -> bool {
        self.types.old.header().principal_entity_id.is_some()
    }

    /// Whether a first rule lets more callers in.
    pub(super) fn opens_to_anonymous(&self, rule: &Expr) -> bool {
        self.had_known_callers() && may_admit_anonymous(rule)
    }
}

/// For each test of `axiom_resource.id` against constants, whether `id` is among them.
fn tests_passed(allow: &Expr, id: Id) -> Vec<bool> {
    let mut passed = Vec::new();
    allow.for_each(&mut |expr| {
        let candidates = expr.resource_candidates();
        passed.extend(candidates.map(|all| all.into_iter().any(|text| *text == id.as_str())));
    });
    passed
}

/// Whether the resource's id is used in a way that a rename cannot follow, as in `starts-with`.
fn computes_with_id(allow: &Expr) -> bool {
    let (mut uses, mut understood) = (0, 0);
    allow.for_each_ref(|id| uses += usize::from(id.as_str() == reserved::RESOURCE));
    allow.for_each(&mut |expr| {
        let is_kind = expr.field_of_resource().is_some_and(|field| field.as_str() == "kind");
        understood += usize::from(is_kind || expr.resource_candidates().is_some());
    });
    uses > understood
}

fn may_admit_anonymous(rule: &Expr) -> bool {
    may_give(rule, true)
}

/// Whether the rule may have this truth value for an anonymous caller. A test of such a caller's
/// fields has neither: it is unknown.
fn may_give(rule: &Expr, truth: bool) -> bool {
    use BinaryOperator::{And, Eq, Neq, Or};
    let is_caller = |expr: &Expr| *expr == Expr::Ref { target_id: Id::new(reserved::PRINCIPAL) };
    let is_null = |expr: &Expr| matches!(expr, Expr::Literal { value } if value.is_null());
    match rule {
        Expr::Literal { value } => (**value != false && !value.is_null()) == truth,
        Expr::Unary { operator: UnaryOperator::Not, operand } => may_give(operand, !truth),
        Expr::Binary { operator: operator @ (And | Or), left, right } => {
            let does_one_decide = (*operator == Or) == truth;
            match does_one_decide {
                true => may_give(left, truth) || may_give(right, truth),
                false => may_give(left, truth) && may_give(right, truth),
            }
        }
        Expr::Binary { operator: operator @ (Eq | Neq), left, right }
            if (is_caller(left) && is_null(right)) || (is_null(left) && is_caller(right)) =>
        {
            (*operator == Eq) == truth
        }
        Expr::Conditional { when_true, when_false, .. } => {
            may_give(when_true, truth) || may_give(when_false, truth)
        }
        Expr::Call { function: Function::Required | Function::NonEmpty, .. }
            if reads_caller(rule) =>
        {
            !truth
        }
        Expr::Call { function: Function::IsEmpty, .. } if reads_caller(rule) => truth,
        _ => !is_unknown(rule),
    }
}

/// `coalesce` puts a value in the place of a caller who is missing.
fn is_unknown(expr: &Expr) -> bool {
    match expr {
        Expr::Ref { target_id } => target_id.as_str() == reserved::PRINCIPAL,
        Expr::Call { function: Function::Coalesce, .. } => false,
        _ => {
            let mut has_unknown = false;
            expr.for_each_operand(|operand| has_unknown |= is_unknown(operand));
            has_unknown
        }
    }
}
