//! Warnings about a node together with what it contains.

use axiom_schema::graph::presentation::{HeadingLevel, Layout, LayoutKind, UxRole};
use axiom_schema::graph::{NodeKind, Ui, Widget};
use serde_json::json;

use crate::checker::{Check, listed};
use crate::presentation::layers;
use crate::presentation::tree::{Children, Tree};
use crate::rule;
use crate::signature::{Outline, heading_level_of};

const MOST_BUTTONS_IN_A_ROW: usize = 5;
const FEWEST_CHILDREN_TO_OVERFLOW: usize = 3;

pub(super) fn check(cx: &mut Check, ui: &Ui) {
    let mut tree = Tree::new(cx.read);
    // Only a button or a diagnostic has a purpose that it does not declare, and none of these rules
    // is about those.
    let purpose = ui
        .presentation
        .as_ref()
        .and_then(|declared| declared.layer.style.ux_role.as_ref()?.known().copied());
    check_row(cx, ui, purpose);
    if purpose == Some(UxRole::EmptyState)
        && tree
            .contents(cx.id, Children::All)
            .all(|found| found.is_some_and(|(_, outline)| outline.action_id.is_none()))
    {
        let message = "this empty state has no button to lead out of it";
        cx.report(&rule::EMPTY_STATE_WITHOUT_RECOVERY_ACTION, &ui.presentation, message)
            .below("/uxRole");
    }
    if matches!(ui.widget, Widget::Form(_)) || purpose == Some(UxRole::ActionGroup) {
        check_primary_actions(cx, &mut tree, ui);
    }
    if matches!(ui.widget, Widget::View { .. }) {
        check_headings(cx, &tree);
    }
}

fn check_row(cx: &mut Check, ui: &Ui, purpose: Option<UxRole>) {
    if ui.children().nth(FEWEST_CHILDREN_TO_OVERFLOW - 1).is_none() {
        return;
    }
    let declared = ui.presentation.as_deref();
    let kind = declared
        .and_then(|declared| declared.layer.layout.kind.clone())
        .or_else(|| layers::of_purpose(purpose?).layout.kind)
        .or_else(|| layers::of_kind(&ui.widget, &Layout::default()).layout.kind);
    if kind != Some(LayoutKind::Horizontal.into()) {
        return;
    }
    let read = cx.read;
    let kinds = || ui.children().filter_map(|child| read.kind(*child));
    let buttons = kinds().filter(|kind| *kind == NodeKind::Button).count();
    if buttons > MOST_BUTTONS_IN_A_ROW {
        let message = format!(
            "{buttons} buttons stand in one row; more than {MOST_BUTTONS_IN_A_ROW} are hard to scan"
        );
        cx.report(&rule::EXCESSIVE_HORIZONTAL_ACTIONS, &cx.node.id, message)
            .details(json!({"controls": buttons, "limit": MOST_BUTTONS_IN_A_ROW}));
    }
    if let Some(declared) = declared
        && declared.layer.layout.wrap == Some(false.into())
        && declared.responsive.iter().all(|(device, _)| &**device != "compact")
        && let children @ FEWEST_CHILDREN_TO_OVERFLOW.. =
            kinds().filter(|kind| kind.is_ui()).count()
    {
        let message =
            format!("{children} children stand in a row that cannot wrap, even on a small screen");
        cx.report(&rule::RIGID_HORIZONTAL_LAYOUT, &ui.presentation, message)
            .below("/layout/wrap")
            .details(json!({"children": children}));
    }
}

fn check_primary_actions(cx: &mut Check, tree: &mut Tree, ui: &Ui) {
    let submit_action = tree.submit_action(&Outline::of(ui));
    let Some(contents) = tree.contents(cx.id, Children::All).collect::<Option<Vec<_>>>() else {
        return;
    };
    let actions = tree.actions(submit_action, contents, UxRole::PrimaryAction);
    if actions.len() > 1 {
        let message = format!("`{}` has several primary actions: {}", cx.id, listed(&actions));
        cx.report(&rule::MULTIPLE_PRIMARY_ACTIONS, &cx.node.id, message)
            .details(json!({"actionIds": Vec::from_iter(actions)}));
    } else if actions.is_empty() && matches!(ui.widget, Widget::Form(_)) {
        cx.report(
            &rule::FORM_WITHOUT_PRIMARY_ACTION,
            &cx.node.id,
            format!("nothing submits the form `{}`", cx.id),
        );
    }
}

fn check_headings(cx: &mut Check, tree: &Tree) {
    let themed = cx
        .read
        .theme()
        .and_then(|theme| theme.defaults.style.text_role.as_ref())
        .map(heading_level_of);
    let Some(contents) = tree.contents(cx.id, Children::Primary).collect::<Option<Vec<_>>>() else {
        return;
    };
    let headings = contents.into_iter().filter_map(|(id, outline)| {
        let HeadingLevel::Level(level) = outline.heading_level.or_else(|| themed.clone())? else {
            return None;
        };
        Some((id, level.as_f64()?, level))
    });
    let headings: Vec<_> = headings.collect();
    let levels = || headings.iter().map(|(_, _, level)| level).collect::<Vec<_>>();
    let top = headings.iter().filter(|(_, depth, _)| *depth == 1.0).count();
    if !headings.is_empty() && top != 1 {
        let message =
            format!("`{}` has {top} headings of level 1; a page needs exactly one", cx.id);
        cx.report(&rule::INVALID_HEADING_STRUCTURE, &cx.node.id, message)
            .details(json!({"levels": levels(), "primaryHeadings": top}));
    }
    if let Some([(_, _, from), (id, _, to)]) =
        headings.windows(2).find(|pair| pair[1].1 > pair[0].1 + 1.0)
    {
        let message =
            format!("the headings of `{}` jump from level {from} to level {to} at `{id}`", cx.id);
        cx.report(&rule::INVALID_HEADING_STRUCTURE, &cx.node.id, message)
            .details(json!({"levels": levels(), "from": from, "to": to}));
    }
}
