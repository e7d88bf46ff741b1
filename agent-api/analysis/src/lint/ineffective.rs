//! What is written down and does nothing.

use axiom_schema::graph::{Def, InvocationSource, Kind, Persistence, State, Widget};
use axiom_schema::shape::{Shape, ShapeError, ShapeErrorKind, Unknown};
use axiom_syntax::graph::a_kind;

use crate::checker::Check;
use crate::index::List;
use crate::rule::{
    INEFFECTIVE_SETTING, INVALID_QUERY_SETTING, MIGRATION_CANNOT_RUN, MISSPELT_KEY, RawFindings,
    Rule, TYPE_CONFUSION, UNKNOWN_WORD, UNUSED_NODE,
};

pub(super) fn node(cx: &mut Check) {
    for error in cx.stored.shape_errors() {
        if let Some(rule) = rule_of_fatal_word(&cx.node.def, error) {
            let raw = cx.findings.report_error(rule, cx.node, error);
            raw.finding.help.get_or_insert_with(|| format!("Use {}.", error.expected));
        } else {
            spelling(&mut cx.findings, cx.node, std::slice::from_ref(error));
        }
    }
    settings(cx);
    if is_unused(cx) {
        cx.report(
            &UNUSED_NODE,
            &cx.node.id,
            format!("`{}` is {} that nothing mentions", cx.id, a_kind(cx.node.kind())),
        );
    }
}

/// The rule, if the error is about an unknown word for which no default stands in.
fn rule_of_fatal_word(def: &Def, error: &ShapeError) -> Option<&'static Rule> {
    if error.kind != ShapeErrorKind::UnknownWord(Unknown::Linted) {
        return None;
    }
    match (def, &error.pointer.split('/').collect::<Vec<_>>()[1..]) {
        (Def::Query(_) | Def::Relationship(_), [.., "function" | "strategy" | "cardinality"]) => {
            Some(&INVALID_QUERY_SETTING)
        }
        (Def::Migration(_), ["operations", _] | ["operations", _, "kind"]) => {
            Some(&MIGRATION_CANNOT_RUN)
        }
        _ => None,
    }
}

/// Reports the keys and words that decoding `root` did not know, and that validation lets pass.
pub(crate) fn spelling(findings: &mut RawFindings, root: &impl Shape, shape_errors: &[ShapeError]) {
    for error in shape_errors {
        let lint = match error.kind {
            ShapeErrorKind::MisspeltKey => &MISSPELT_KEY,
            ShapeErrorKind::UnknownWord(Unknown::Linted) => &UNKNOWN_WORD,
            ShapeErrorKind::UnknownWord(Unknown::Untypable) => &TYPE_CONFUSION,
            _ => continue,
        };
        let help = &mut findings.report_error(lint, root, error).finding.help;
        help.get_or_insert_with(|| format!("Use {}.", error.expected));
    }
}

fn is_unused(cx: &Check) -> bool {
    if !cx.node.facts().is_passive
        || cx.read.any(List::Mentioning(cx.id))
        || cx.read.is_in_policies(cx.id)
    {
        return false;
    }
    // Queries and record locations use a table by naming its entity.
    if let Some(entity_id) = cx.node.as_state().and_then(State::table_entity) {
        return !cx.read.any(List::UsingRowsOf(entity_id));
    }
    let Some(entity) = cx.node.as_entity() else { return true };
    // An entity is also in use through its fields. It mentions its identity field itself, which
    // does not count.
    let is_read = |id| {
        cx.read.first(List::Mentioning(id)).is_some_and(|first| first != cx.id)
            || cx.read.last(List::Mentioning(id)).is_some_and(|last| last != cx.id)
    };
    cx.read.principal_entity_id() != Some(cx.id)
        && !entity.fields.iter().any(|field| is_read(field.id.0))
}

/// Reports the members that Axiom 0.9 accepts and never acts on.
fn settings(cx: &mut Check) {
    let lint = &INEFFECTIVE_SETTING;
    match &cx.node.def {
        Def::Entity(entity) => {
            for field in &entity.fields {
                if let Some(value) = &field.default_value {
                    cx.report(lint, value, "`defaultValue` is never applied")
                        .field(field.id)
                        .help("Remove it, and give the value wherever a record is built.");
                }
            }
        }
        Def::State(state) => {
            if let Some(persistence @ Persistence::Remote { .. }) = &state.persistence {
                cx.report(lint, persistence, "`remote` persistence saves nothing")
                    .help("Give the state server authority, or use `local-storage`.");
            }
        }
        Def::Action(action) => {
            if let Some(invocation) = &action.invocation
                && !cx.read.flow(cx.id).is_server_action
                && cx.read.action(cx.id).is_some_and(|own| own.allows_client != own.allows_system)
            {
                cx.report(
                    lint,
                    invocation,
                    "only a server enforces `invocation`, and this is a client action",
                )
                .help("Remove it, or give the state that the action writes server authority.");
            }
            if let Some(result) = &action.result {
                if !cx.read.flow(cx.id).is_server_action {
                    cx.report(lint, result, "only a server action answers with its `result`")
                        .help("Remove it. To read without writing, use a query.");
                } else if !action.allows(InvocationSource::Client) {
                    let message = "no client can call this action, and a trigger or an `invoke` \
                         drops its `result`";
                    cx.report(lint, result, message);
                }
            }
        }
        Def::IntegrationOperation(operation) if operation.client_safe => {
            cx.report(
                lint,
                &operation.client_safe,
                "`clientSafe` changes nothing: an integration always runs on the server",
            );
        }
        Def::Relationship(link) if link.required => {
            let message = "`required` counts only for the schema's fingerprint; no link is checked";
            cx.report(lint, &link.required, message)
                .help("To demand a linked row, test for it in a guard or a constraint.");
        }
        Def::Ui(ui) => {
            if let Widget::Input(input) = &ui.widget
                && let Some(id) =
                    input.options.as_ref().and_then(|options| options.scope_id.as_ref())
            {
                cx.report(
                    lint,
                    id,
                    format!("`{id}` is never bound: options have no expression that could read it"),
                );
            }
        }
        _ => {}
    }
}
