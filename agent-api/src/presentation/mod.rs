//! How UI nodes look: resolution, and the findings about it.

mod conflicts;
mod layers;
mod mistakes;
mod resolve;
mod structure;
mod tree;

use axiom_schema::graph::{Action, Def, Header, Op};

pub(crate) use resolve::{Resolved, Resolver};
pub(crate) use tree::{Children, NESTED_REGIONS, Outline, Tree};

use crate::check::Check;
use crate::db::List;
use crate::rule::{self, Flaws, Rule};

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
                mistakes::report(&mut cx.flaws, &ui.presentation, &presentation.mistakes);
            }
            conflicts::check(cx, ui);
            structure::check(cx, ui);
        }
        Def::Action(action) => check_marking(cx, action),
        _ => {}
    }
}

pub(crate) fn check_theme(flaws: &mut Flaws, header: &Header) {
    if let Some(theme) = &header.theme {
        mistakes::report(flaws, theme, &theme.mistakes);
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
        (&crate::lint::HIDDEN_DESTRUCTIVE_ACTION, op, how)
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
