//! The expressions in workflows and migrations. Axiom applies none of the ordinary rules to them,
//! so what those rules find there is a lint.

use axiom_schema::graph::Expr;

use crate::checker::Check;
use crate::rule::{self, RawFinding};

impl Check<'_> {
    pub(super) fn unvalidated_expression(&mut self, expr: &Expr) {
        let earlier = std::mem::take(&mut self.findings);
        self.expression(expr);
        let found = std::mem::replace(&mut self.findings, earlier);
        let is_in_migration = self.node.as_migration().is_some();
        // A transform reads and builds the records of an older schema.
        let is_about_schema = |raw: &RawFinding| {
            [&rule::DANGLING_FIELD_REF, &rule::DANGLING_NODE_REF].contains(&raw.rule)
        };
        self.findings.adopt(found, |raw| {
            let is_kept = !(is_in_migration && is_about_schema(raw));
            make_lint(raw);
            is_kept
        });
        expr.for_each(&mut |part| {
            if let Expr::ExpressionRef { expression_id: id, .. } = part
                && self.read.flow(*id).is_impure
            {
                let place = if is_in_migration { "a transform" } else { "a step" };
                let message = format!(
                    "`{id}` reads a state or calls `now` or `uuid`, which fails in {place}"
                );
                self.report(&rule::IMPURE_NAMED_EXPRESSION, id, message);
            }
        });
    }
}

fn make_lint(raw: &mut RawFinding) {
    let is = |other: &rule::Rule| raw.rule == other;
    if is(&rule::DANGLING_FIELD_REF) || is(&rule::INVALID_GROUP_FIELD) {
        raw.recast(&rule::FIELD_OF_OTHER_ENTITY);
    } else if is(&rule::INVALID_EXPRESSION_REF) || is(&rule::UNKNOWN_EXPRESSION_DEF) {
        raw.recast(&rule::REF_OUT_OF_SCOPE);
    } else if is(&rule::MISSING_EXPRESSION_ARGUMENT) {
        raw.recast(&rule::MISSING_ARGUMENT);
    } else if is(&rule::UNKNOWN_EXPRESSION_ARGUMENT) {
        raw.recast(&rule::UNKNOWN_ARGUMENT).warning();
    } else if is(&rule::SCOPE_SHADOWING) || is(&rule::SCOPE_COLLIDES_WITH_NODE) {
        raw.recast(&rule::NAME_COLLISION);
    } else if is(&rule::ASSIGNMENT_TYPE_MISMATCH) {
        // The two branches of a conditional may differ where any value will do.
        raw.recast(&rule::TYPE_CONFUSION).warning();
    } else if !raw.rule.is_lint() {
        raw.recast(&rule::TYPE_CONFUSION);
    }
}
