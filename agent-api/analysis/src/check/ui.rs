//! The structure and references of UI nodes.

use axiom_schema::Id;
use axiom_schema::graph::{Arguments, Dialog, Form, Input, Kind, NodeKind, Text, Ui, Widget};
use serde_json::json;

use super::not_a;
use crate::checker::Check;
use crate::presentation::Tree;
use crate::rule::{self, Wanted};
use crate::signature::Signature;

impl Check<'_> {
    pub(super) fn ui(&mut self, ui: &Ui) {
        if !self.read.flow(self.id).is_reachable {
            self.report(
                &rule::UNREACHABLE_UI_NODE,
                &self.node.id,
                format!("no route shows `{}`", self.id),
            );
        }
        for child in ui.children() {
            let found = self.read.kind(*child);
            if !found.is_some_and(NodeKind::is_ui) {
                self.report(&rule::INVALID_UI_CHILD, child, not_a(*child, found, "a UI node"))
                    .unknown(*child, Wanted::Ui);
            }
        }
        if let Widget::Input(input) = &ui.widget {
            self.expressions(&ui.visible_when);
            return self.input(input);
        }
        ui.for_each_expression(&mut |expr| self.expression(expr));
        match &ui.widget {
            Widget::FieldDisplay { field_id, .. } => _ = self.expect_field(field_id),
            Widget::Form(form) => self.form(form),
            Widget::Button(button) => {
                self.expect_action(&button.action_id);
                self.required_arguments(&button.action_id, &button.arguments);
                self.no_stray_arguments(button.action_id, &button.arguments);
            }
            Widget::Diagnostic { action_id, .. } => self.expect_action(action_id),
            Widget::Dialog(dialog) => self.dialog(dialog),
            Widget::View { .. }
            | Widget::Container { .. }
            | Widget::Text { .. }
            | Widget::Repeat { .. }
            | Widget::Input(_)
            | Widget::Conditional { .. }
            | Widget::Unknown(_) => {}
        }
    }

    fn expect_action(&mut self, id: &Id) {
        self.expect_kind(id, NodeKind::Action, &rule::INVALID_ACTION_REF);
    }

    fn input(&mut self, input: &Input) {
        let Some(location) = input.location() else {
            self.report(
                &rule::UNKNOWN_STATE_REF,
                self.node,
                "this input has no `binding.location`",
            )
            .help("Bind it to a location in client state.");
            return;
        };
        self.location(location);
        if let Some(options) = &input.options {
            self.expression(&options.source);
            for id in std::iter::once(&options.value_field_id).chain(&options.label_field_id) {
                self.expect_field(id);
            }
        }
    }

    fn form(&mut self, form: &Form) {
        if let Some(action_id) = &form.submit_action_id {
            self.expect_action(action_id);
            if form.submit_button_id.is_none() {
                self.required_arguments(action_id, &Arguments::default());
            }
        }
        let Some(button_id) = &form.submit_button_id else { return };
        if !self.expect_kind(button_id, NodeKind::Button, &rule::INVALID_UI_CHILD) {
            return;
        }
        if Tree::new(self.read).contains(self.id, *button_id) == Some(false) {
            self.report(
                &rule::INVALID_UI_CHILD,
                button_id,
                format!("the submit button `{button_id}` is not inside this form"),
            )
            .help("Add the button to the form's children.");
        }
        if let (Some(action_id), Some(Signature::Ui(button))) =
            (&form.submit_action_id, self.read.signature(*button_id))
            && let Some(other) = button.action_id.filter(|other| other != action_id)
        {
            self.report(
                &rule::INVALID_ACTION_REF,
                action_id,
                format!("the form submits `{action_id}`, but its submit button runs `{other}`"),
            )
            .help("Name the same action in both, or leave `submitActionId` out.");
        }
    }

    fn dialog(&mut self, dialog: &Dialog) {
        let rule = &rule::INVALID_DIALOG;
        self.expect_action(&dialog.close_action_id);
        if matches!(&dialog.title, Text::Plain(title) if axiom_schema::graph::is_blank(title)) {
            self.report(rule, &dialog.title, "this dialog has an empty title")
                .details(json!({"reason": "empty-title"}))
                .help("Give it a title: a screen reader announces it.");
        }
        for (target, belongs_inside, reason, message) in [
            (
                &dialog.initial_focus_id,
                true,
                "focus-target-outside",
                "is not inside the dialog, so it cannot take the focus",
            ),
            (
                &dialog.return_focus_id,
                false,
                "return-focus-inside",
                "is inside the dialog, so it is gone once that closes",
            ),
        ] {
            let Some(target) = target else { continue };
            if self.read.kind(*target).is_none() {
                self.report(rule, target, format!("there is no node `{target}` to focus"))
                    .details(json!({"reason": "unknown-focus-target", "target": target}))
                    .unknown(*target, Wanted::Ui);
            } else if Tree::new(self.read).contains(self.id, *target) == Some(!belongs_inside) {
                self.report(rule, target, format!("`{target}` {message}"))
                    .details(json!({"reason": reason, "target": target}));
            }
        }
        if let (Some(false), Some(target)) = (dialog.modal, &dialog.initial_focus_id) {
            self.report(rule, target, "a dialog that is not modal should not take the focus")
                .warning()
                .details(json!({"reason": "non-modal-initial-focus"}))
                .help("Make it modal, or remove `initialFocusId`.");
        }
    }
}
