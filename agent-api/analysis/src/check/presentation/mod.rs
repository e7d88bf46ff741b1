//! The findings about how UI nodes look.

mod conflicts;
mod structure;
mod tokens;

use axiom_schema::graph::{Action, Def, Header, Op};

use crate::checker::Check;
use crate::index::List;
use crate::rule::{self, RawFindings, Rule};

/// Validation's rules about presentation.
pub(crate) static RULES: &[&Rule] = &[
    &rule::CONFLICTING_SIZING,
    &rule::DESTRUCTIVE_ACTION_PRESENTED_AS_SUCCESS,
    &rule::DESTRUCTIVE_ACTION_UNMARKED,
    &rule::EMPTY_STATE_WITHOUT_RECOVERY_ACTION,
    &rule::EXCESSIVE_HORIZONTAL_ACTIONS,
    &rule::FORM_INPUT_MISSING_LABEL,
    &rule::FORM_WITHOUT_PRIMARY_ACTION,
    &rule::INTERACTIVE_ELEMENT_MISSING_LABEL,
    &rule::INVALID_HEADING_STRUCTURE,
    &rule::MULTIPLE_PRIMARY_ACTIONS,
    &rule::OPAQUE_PRESENTATION,
    &rule::PRESENTATION_SEMANTIC_CONFLICT,
    &rule::RIGID_HORIZONTAL_LAYOUT,
    &rule::UNKNOWN_PRESENTATION_TOKEN,
];

pub(crate) fn check_node(cx: &mut Check) {
    match &cx.node.def {
        Def::Ui(ui) => {
            if let Some(presentation) = &ui.presentation {
                tokens::report(&mut cx.findings, &ui.presentation, &presentation.errors);
            }
            conflicts::check(cx, ui);
            structure::check(cx, ui);
        }
        Def::Action(action) => check_marking(cx, action),
        _ => {}
    }
}

pub(crate) fn check_theme(findings: &mut RawFindings, header: &Header) {
    if let Some(theme) = &header.theme {
        tokens::report(findings, theme, &theme.errors);
    }
}

/// An action that removes data from behind a button should say so.
fn check_marking(cx: &mut Check, action: &Action) {
    if action.destructive {
        return;
    }
    let is_removal = |op: &&Op| matches!(op, Op::Remove { .. });
    let removes = |op: &&Op| match op {
        Op::Invoke { action_id, .. } => cx.read.flow(*action_id).removes_members,
        _ => is_removal(op),
    };
    let (rule, op, how) = if let Some(op) = action.operations.iter().find(is_removal) {
        (&rule::DESTRUCTIVE_ACTION_UNMARKED, op, "")
    } else if let Some(op) = action.all_operations().find(removes) {
        let how = if is_removal(&op) { " inside a `for-each`" } else { " through an `invoke`" };
        (&crate::rule::HIDDEN_DESTRUCTIVE_ACTION, op, how)
    } else {
        return;
    };
    if cx.read.any(List::ButtonsFor(cx.id)) {
        cx.report(
            rule,
            op,
            format!(
                "a button runs `{}`, which removes data{how} and is not marked destructive",
                cx.id
            ),
        );
    }
}
