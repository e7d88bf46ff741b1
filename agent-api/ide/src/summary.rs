//! A node in a few lines, for a hover.

use axiom_analysis::index::Index;
use axiom_schema::graph::{Def, Expr, InvocationSource, Kind as _, Node};
use axiom_schema::shape::{Part, Shape};
use axiom_schema::shortened;
use axiom_syntax::compact;
use axiom_syntax::graph::StoredNode;

use crate::symbols::{Declared, declared_in, step_detail, steps_in, with_type};

/// How many ids a list names, and how many fields an entity shows.
pub(crate) const MOST_NAMED: usize = 12;
pub(crate) const LONGEST_FORM: usize = 600;

pub(crate) fn member_line(member: &Declared) -> String {
    let marks = match (member.is_required, member.is_unique) {
        (true, true) => " (required, unique)",
        (true, false) => " (required)",
        (false, true) => " (unique)",
        (false, false) => "",
    };
    with_type(member.id, member.value_type) + marks
}

/// The side that owns a state or runs an action, and what else limits it.
pub(crate) fn authority(index: &Index, node: &StoredNode) -> Option<String> {
    let (is_server, marks) = match &node.def {
        Def::State(state) => (
            state.is_server(),
            [
                (state.server_only, "server-only"),
                (state.table, "table"),
                (state.derivation.is_some(), "derived"),
                (state.draft, "draft"),
                (state.ephemeral, "ephemeral"),
            ],
        ),
        Def::Action(action) => {
            let is_server = index.flow(node.key()).is_server_action;
            let is_system_only = !action.allows(InvocationSource::Client);
            let has_rule = action.authorization.is_some() || action.authorization_policy.is_some();
            (
                is_server,
                [
                    (is_system_only, "system-only"),
                    (is_server && !is_system_only && !has_rule, "without authorization"),
                    (has_rule, "with authorization"),
                    (action.bypass_read_policy, "bypasses read policies"),
                    (action.destructive, "destructive"),
                ],
            )
        }
        _ => return None,
    };
    let mut text = format!("Authority: {}", if is_server { "server" } else { "client" });
    for (applies, mark) in marks {
        if applies {
            text += &format!(", {mark}");
        }
    }
    Some(text)
}

/// The kind, the id and the type, then the fields or parameters, then what the node computes.
pub(crate) fn heading(node: &StoredNode) -> String {
    let mut lines =
        vec![with_type(format_args!("{} {}", node.kind(), node.key()), node.facts().value_type)];
    for member in declared_in(node).take(MOST_NAMED) {
        lines.push(format!("  {}", member_line(&member)));
    }
    if declared_in(node).nth(MOST_NAMED).is_some() {
        lines.push("  …".to_owned());
    }
    lines.extend(rows_line(node));
    lines.extend(step_lines(node));
    if let Some((lead, formula)) = main_expression(node)
        && let Some(pointer) = node.pointers([Part::of(formula)]).into_values().next()
        && let Some(form) = node.to_value().pointer(&pointer).and_then(compact::expression)
    {
        lines.push(format!("{lead} {}", shortened(&form, LONGEST_FORM)));
    }
    lines.join("\n")
}

/// The steps of a workflow, or the operations of a migration.
fn step_lines(node: &Node) -> Vec<String> {
    let steps =
        steps_in(node).iter().map(|step| format!("step {}: {}", step.id, step_detail(step)));
    let operations = node.as_migration().into_iter().flat_map(|migration| &migration.operations);
    let operations = operations.map(|op| {
        let mark = if op.is_destructive() { " (destructive)" } else { "" };
        format!("{} {}{mark}", op.change.kind(), op.id)
    });
    let mut lines: Vec<_> = steps.chain(operations).take(MOST_NAMED + 1).collect();
    if let Some(first_hidden) = lines.get_mut(MOST_NAMED) {
        *first_hidden = "…".to_owned();
    }
    lines
}

/// Which rows the node is about.
fn rows_line(node: &Node) -> Option<String> {
    Some(match &node.def {
        Def::Query(query) => format!("for {} in {}", query.row_scope_id, query.source),
        Def::ReadPolicy(policy) => format!("for {} in {}", policy.row_scope_id, policy.entity_id),
        Def::Migration(migration) => {
            format!("from schema {} to {}", migration.from_schema?, migration.to_schema?)
        }
        Def::Relationship(link) => {
            let [from, to] =
                [&link.from, &link.to].map(|end| format!("{}.{}", end.entity_id, end.field_id));
            format!("{from} {} {to}", link.cardinality)
        }
        _ => return None,
    })
}

/// The expression that says most about the node, with the word that leads up to it.
fn main_expression(node: &Node) -> Option<(&'static str, &Expr)> {
    Some(match &node.def {
        Def::Constraint(rule) => ("=", &rule.expression),
        Def::TransitionConstraint(rule) => ("=", &rule.expression),
        Def::Action(action) => ("result", action.result.as_deref()?),
        Def::Query(query) => ("where", query.filter.as_ref()?),
        Def::ReadPolicy(policy) => ("where", &policy.predicate),
        Def::AuthorizationPolicy(policy) => ("allow", policy.allow.as_ref()?),
        _ => ("=", node.facts().formula?),
    })
}
