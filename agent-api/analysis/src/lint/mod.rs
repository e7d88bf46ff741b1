//! Lints: the findings about graphs that Axiom 0.9 accepts. Validation's one walk over a node calls
//! in here.
//!
//! The default commit gate refuses a new error, so a lint is an error only where the graph is
//! certainly wrong.

mod access;
mod anonymous;
mod arguments;
mod authority;
mod authorization;
mod bindings;
mod callers;
mod cycle;
mod dates;
mod fit;
mod functions;
mod ignored_rules;
mod ineffective;
mod integers;
mod leaks;
mod migrations;
mod operands;
mod outside;
mod queries;
mod restarts;
mod routes;
mod row_flow;
mod row_writes;
mod scope;
mod seed;
mod shown_fields;
mod tables;
mod triggers;
mod workflow_leaks;
mod workflows;
mod writes;

use axiom_schema::Severity;
use axiom_schema::graph::{Expr, Function, Location, Op};
use rustc_hash::FxHashSet;

use crate::checker::Check;
use crate::rule::RawFinding;

pub(crate) use ineffective::spelling;
pub(crate) use migrations::schema_version;
pub(crate) use workflows::step;

/// Called once the node's own checks are done, with the locals of its start in scope.
pub(crate) fn node(cx: &mut Check) {
    access::node(cx);
    // The calls and conditions of a workflow are checked with the names of their step in scope.
    let is_workflow = cx.node.as_workflow().is_some();
    if !is_workflow {
        arguments::node(cx);
    }
    authority::node(cx);
    authorization::node(cx);
    cycle::node(cx);
    fit::node(cx);
    ignored_rules::node(cx);
    ineffective::node(cx);
    leaks::node(cx);
    migrations::node(cx);
    if !is_workflow {
        operands::node(cx);
    }
    outside::node(cx);
    queries::node(cx);
    shown_fields::node(cx);
    routes::node(cx);
    row_writes::node(cx);
    scope::node(cx);
    seed::node(cx);
    tables::node(cx);
    triggers::node(cx);
    workflow_leaks::node(cx);
    workflows::node(cx);
}

/// Called for every expression, sub-expressions too, with its locals in scope.
pub(crate) fn expression(cx: &mut Check, expr: &Expr) {
    match expr {
        Expr::Literal { value } => {
            outside::data_urls(cx, value);
            integers::constant(cx, value);
        }
        Expr::Ref { target_id } => scope::reference(cx, target_id),
        // The records in a transform are those of an older schema.
        Expr::Field { .. } | Expr::Object { .. } if cx.node.as_migration().is_some() => {}
        Expr::Field { source, field_id } => fit::records::read(cx, source, field_id),
        Expr::Object { entity_id, entries } => fit::records::object(cx, *entity_id, entries),
        Expr::ExpressionRef { expression_id, arguments } => {
            arguments::types(cx, *expression_id, arguments)
        }
        _ => operands::expression(cx, expr),
    }
    match expr {
        Expr::Every(search) => queries::needs_every_member(cx, &search.source),
        Expr::Call { function: Function::Sum, arguments } if !arguments.is_empty() => {
            queries::needs_every_member(cx, &arguments[0]);
        }
        _ => {}
    }
}

/// Called for the predicate of a search, with its member in scope.
pub(crate) fn predicate(cx: &mut Check, predicate: &Expr) {
    operands::condition(cx, predicate);
}

/// Called for a rule that stands outside the graph and says who may get in.
pub(crate) fn access_rule(cx: &mut Check, rule: &Expr) {
    access::admits_anonymous(cx, rule);
    operands::condition(cx, rule);
}

pub(crate) fn operation(cx: &mut Check, op: &Op) {
    arguments::operation(cx, op);
    authority::operation(cx, op);
    outside::operation(cx, op);
    routes::operation(cx, op);
    writes::operation(cx, op);
    if let Op::ForEach { collection, .. } = op {
        queries::needs_every_member(cx, collection);
    }
}

/// Called for each whole location.
pub(crate) fn location(cx: &mut Check, location: &Location) {
    writes::selectors(cx, location);
}

/// Drops each lint at a place where validation has an error, or where that lint was already raised.
pub(crate) fn drop_repeats(findings: &mut Vec<RawFinding>) {
    if findings.len() < 2 {
        return;
    }
    let errors = findings
        .iter()
        .filter(|raw| !raw.rule.is_lint() && raw.finding.severity == Severity::Error);
    let refused: FxHashSet<_> = errors.map(|raw| raw.finding.pointer.clone()).collect();
    let mut seen = FxHashSet::default();
    findings.retain(|RawFinding { rule, finding, .. }| {
        !rule.is_lint()
            || (!refused.contains(&finding.pointer)
                && seen.insert((rule.code(), finding.pointer.clone(), finding.message.clone())))
    });
}
