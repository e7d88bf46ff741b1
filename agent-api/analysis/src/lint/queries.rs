//! Queries and read policies that cannot run, that cost a whole table, or that say what is ignored.

use axiom_engine::Scan;
use axiom_schema::graph::{
    BinaryOperator, Cardinality, Def, Expr, Function, Kind, Op, Projection, Query,
};
use axiom_schema::{FieldId, Id};
use rustc_hash::FxHashSet;
use serde_json::json;

use super::fit::{self, Slot};
use crate::checker::{Check, listed};
use crate::rule::{
    COMPARISON_WITH_NULL, INCOMPLETE_RECORD, INEFFECTIVE_SETTING, INVALID_QUERY_SETTING,
    OUTSIDE_QUERY_SUBSET, QUERY_MUST_SCAN, QUERY_RESULT_CUT, REPEATED_ENTRY,
};
use crate::tables::explain_scan;

pub(super) fn node(cx: &mut Check) {
    match &cx.node.def {
        Def::Query(query) => {
            if row_expressions(cx, "a query") {
                scan(cx, query);
            }
            ignored_settings(cx, query);
            match &query.projection {
                Some(projection) if !query.is_aggregate() => self::projection(cx, projection),
                _ => repeated(cx, query.aggregate.iter().filter_map(|it| it.r#as.as_ref())),
            }
        }
        Def::ReadPolicy(_) => _ = row_expressions(cx, "a read policy"),
        Def::AuthorizationPolicy(policy) => {
            if let Some(allow) = &policy.allow {
                is_in_subset(cx, allow, "an authorization policy");
            }
        }
        _ => {}
    }
}

/// Returns whether all can be evaluated.
fn row_expressions(cx: &mut Check, owner: &str) -> bool {
    use BinaryOperator::{Eq, Gt, Gte, Lt, Lte, Neq};
    let mut can_run = true;
    cx.node.for_each_expression(&mut |root| {
        can_run &= is_in_subset(cx, root, owner);
        root.for_each(&mut |expr| {
            if let Expr::Binary { operator: Eq | Neq | Gt | Gte | Lt | Lte, left, right } = expr
                && (fit::is_null(left) || fit::is_null(right))
            {
                let message = format!("in {owner}, a comparison with null is never true");
                cx.report(&COMPARISON_WITH_NULL, expr, message);
            }
        });
    });
    can_run
}

/// Reports the outermost parts that are not.
fn is_in_subset(cx: &mut Check, expr: &Expr, owner: &str) -> bool {
    if expr.is_in_query_subset() {
        let mut are_all = true;
        expr.for_each_operand(|operand| are_all &= is_in_subset(cx, operand, owner));
        return are_all;
    }
    let rule = &OUTSIDE_QUERY_SUBSET;
    match expr {
        Expr::Call { function: function @ Function::Unknown(name), .. } => {
            cx.report(rule, function, format!("there is no function `{name}`"))
                .help("Call a function that exists.")
                .suggest(name.as_str(), Function::WORDS.iter().copied());
        }
        Expr::Call { function, .. } => {
            cx.report(rule, function, format!("{owner} cannot call `{function}`"));
        }
        Expr::ExpressionRef { .. } => {
            cx.report(rule, expr, format!("{owner} cannot use a named expression"))
                .help("Write the expression out here.");
        }
        // Validation reports it.
        Expr::Unknown(_) => {}
        _ => _ = cx.report(rule, expr, format!("{owner} cannot iterate over a collection")),
    }
    false
}

fn scan(cx: &mut Check, query: &Query) {
    let Some(scan) = cx.read.index_plan(query).and_then(|plan| plan.scan) else { return };
    let (cause, reason, help) = explain_scan(scan);
    let message = format!("this query may read every row of `{}`: {reason}", query.source);
    let raw = match (scan, &query.filter) {
        (Scan::Filter, Some(filter)) => cx.report(&QUERY_MUST_SCAN, filter, message),
        (Scan::Sort, _) => cx.report(&QUERY_MUST_SCAN, &query.sort, message),
        _ => cx.report(&QUERY_MUST_SCAN, &query.source, message),
    };
    raw.details(json!({"cause": cause})).help(help);
}

fn ignored_settings(cx: &mut Check, query: &Query) {
    let lint = &INEFFECTIVE_SETTING;
    if query.is_aggregate() {
        if !query.sort.is_empty() {
            cx.report(lint, &query.sort, "a query with `aggregate` ignores `sort`");
        }
        if let Some(projection) = &query.projection {
            cx.report(lint, projection, "a query with `aggregate` ignores `projection`");
        }
    }
    let most = query.max_page_size();
    let usual = query.pagination.as_ref().and_then(|paging| paging.default_page_size.as_ref());
    if let Some(usual) = usual.filter(|usual| most > 0.0 && **usual > most) {
        cx.report(lint, usual, format!("no page has more than {most} items"))
            .help("Lower `defaultPageSize`, or raise `maxPageSize`.");
    }
    for used in &query.relationships {
        let Some(size) = &used.max_page_size else { continue };
        let link = cx.read.relationship(used.relationship_id);
        if link.is_some_and(|link| link.cardinality == Cardinality::ToOne) {
            cx.report(lint, size, "a `to-one` relationship gives one row at most");
        } else if *size < 1.0 {
            let message =
                format!("with a `maxPageSize` of {size}, `{}` is always empty", used.bind_as);
            cx.report(&INVALID_QUERY_SETTING, size, message)
                .help("Raise it to 1 or more, or leave it out for 25.");
        }
    }
}

fn projection(cx: &mut Check, Projection { entity_id, fields }: &Projection) {
    repeated(cx, fields.iter().map(|field| &field.id));
    let Some(entity) = cx.read.body(*entity_id).and_then(|node| node.as_entity()) else { return };
    let mut missing = Vec::new();
    for declared in &entity.fields {
        match fields.iter().rfind(|field| field.id == declared.id) {
            Some(field) => fit::expression(cx, &field.value, &declared.value_type, Slot::Loose),
            None if declared.required => missing.push(declared.id),
            None => {}
        }
    }
    if let Some(first) = missing.first() {
        let message =
            format!("these items of `{entity_id}` lack the required {}", listed(&missing));
        cx.report(&INCOMPLETE_RECORD, fields, message)
            .warning()
            .field(*first)
            .details(json!({"entityId": entity_id, "missing": missing}))
            .help("Project each of them, or declare an entity with just the fields of an item.");
    }
}

fn repeated<'f>(cx: &mut Check, names: impl DoubleEndedIterator<Item = &'f FieldId>) {
    let mut seen = FxHashSet::default();
    for id in names.rev().filter(|id| !seen.insert(**id)) {
        cx.report(&REPEATED_ENTRY, id, format!("a later entry for `{id}` replaces this one"))
            .field(*id);
    }
}

/// `collection` is iterated over by something that is right only if it sees every member.
pub(super) fn needs_every_member(cx: &mut Check, collection: &Expr) {
    let mut source = collection;
    while let Some(each) = source.iteration() {
        source = each.source;
    }
    let (Expr::Ref { target_id: name }, Some(action)) = (source, cx.node.as_action()) else {
        return;
    };
    let query_id = action.operations.iter().find_map(|op| match op {
        Op::Query { query_id, bind_as, .. } if bind_as == name => Some(*query_id),
        _ => None,
    });
    if let Some(id) = query_id.filter(|id| may_be_cut(cx, *id)) {
        let message =
            format!("`{name}` holds only the first page of `{id}`, and later rows are passed over");
        cx.report(&QUERY_RESULT_CUT, name, message).details(json!({"queryId": id}));
    }
}

fn may_be_cut(cx: &Check, query_id: Id) -> bool {
    let Some(query) = cx.read.body(query_id).and_then(|node| node.as_query()) else { return false };
    // A page of one asks for the first row, and means to leave the others out.
    if query.is_aggregate() || query.max_page_size() <= 1.0 {
        return false;
    }
    let Some(source) = cx.read.body(query.source).and_then(|node| node.as_entity()) else {
        return false;
    };
    let finds_one_row = |keys: &Vec<FieldId>| keys.iter().any(|key| source.is_identified_by(*key));
    cx.read.index_plan(query).is_some_and(|plan| !plan.keys.iter().all(finds_one_row))
}
