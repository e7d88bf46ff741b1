//! Mistakes that Axiom 0.9 accepts. Validation's one walk over a node calls in here.
//!
//! The default commit gate refuses a new error, so a lint is an error only where the graph is
//! certainly wrong.

mod access;
mod anonymous;
mod arguments;
mod authority;
mod cycle;
mod dates;
mod fit;
mod ineffective;
mod integers;
mod operands;
mod outside;
mod records;
mod routes;
mod scope;
mod seed;
mod writes;

use axiom_schema::Severity;
use axiom_schema::graph::{Expr, Location, Op};
use rustc_hash::FxHashSet;

pub(crate) use ineffective::spelling;

use crate::check::Check;
use crate::rule::Flaw;

crate::rule::rules! {
    ALL, lints: true;
    Error AUTHORITY_MISMATCH,
    Error DEPENDENCY_CYCLE,
    Error DUPLICATE_IDENTITY,
    Error FIELD_OF_OTHER_ENTITY,
    Error IMPOSSIBLE_WRITE,
    Error INCOMPLETE_RECORD,
    Error INVALID_DATE,
    Error MISSING_ARGUMENT,
    Error PRINCIPAL_READ_ON_CLIENT,
    Error REF_OUT_OF_SCOPE,
    Error ROUNDED_INTEGER,
    Error SERVER_ONLY_LEAK,
    Error TYPE_CONFUSION,
    Warning AUTHORIZATION_ADMITS_ANONYMOUS,
    Warning BLOB_NEVER_COMMITTED,
    Warning BYTES_IN_STATE,
    Warning CLIENT_STATE_ON_SERVER,
    Warning FORGEABLE_SYSTEM_ACTION,
    Warning HIDDEN_DESTRUCTIVE_ACTION,
    Warning INEFFECTIVE_SETTING,
    Warning INVALID_PRESENTATION_VALUE,
    Warning MISSPELT_KEY,
    Warning NAME_COLLISION,
    Warning NON_BOOLEAN_CONDITION,
    Warning RAW_IO_IN_GRAPH,
    Warning REPEATED_ENTRY,
    Warning SELECTOR_NOT_IDENTITY,
    Warning SERVER_ONLY_CLIENT_STATE,
    Warning SHADOWED_ROUTE,
    Warning STORAGE_WITHOUT_ACCESS_RULE,
    Warning UNKNOWN_WORD,
    Warning UNMATCHED_PATH,
    Warning UNUSED_NODE,
}

/// Called once the node's own checks are done, with the locals of its start in scope.
pub(crate) fn node(cx: &mut Check) {
    access::node(cx);
    arguments::node(cx);
    authority::node(cx);
    cycle::node(cx);
    fit::node(cx);
    ineffective::node(cx);
    operands::node(cx);
    outside::node(cx);
    records::node(cx);
    routes::node(cx);
    scope::node(cx);
    seed::node(cx);
}

/// Called for every expression, sub-expressions too, with its locals in scope.
pub(crate) fn expression(cx: &mut Check, expr: &Expr) {
    match expr {
        Expr::Literal { value } => {
            outside::data_urls(cx, value);
            integers::constant(cx, value);
        }
        Expr::Ref { target_id } => scope::reference(cx, target_id),
        Expr::Field { source, field_id } => records::read(cx, source, field_id),
        Expr::Object { entity_id, entries } => records::object(cx, *entity_id, entries),
        Expr::ExpressionRef { expression_id, arguments } => {
            arguments::types(cx, *expression_id, arguments)
        }
        _ => operands::expression(cx, expr),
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
}

/// Called for each whole location.
pub(crate) fn location(cx: &mut Check, location: &Location) {
    writes::selectors(cx, location);
}

/// Drops each lint at a place where validation has an error, or where that lint was already raised.
pub(crate) fn drop_repeats(flaws: &mut Vec<Flaw>) {
    if flaws.len() < 2 {
        return;
    }
    let errors = flaws
        .iter()
        .filter(|flaw| !flaw.rule.is_lint() && flaw.finding.severity == Severity::Error);
    let refused: FxHashSet<_> = errors.map(|flaw| flaw.finding.pointer.clone()).collect();
    let mut seen = FxHashSet::default();
    flaws.retain(|Flaw { rule, finding, .. }| {
        !rule.is_lint()
            || (!refused.contains(&finding.pointer)
                && seen.insert((rule.code(), finding.pointer.clone(), finding.message.clone())))
    });
}
