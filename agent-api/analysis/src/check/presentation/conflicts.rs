//! Warnings about what one node declares.

use axiom_schema::Id;
use axiom_schema::graph::presentation::{
    Format, FormatKind, HeadingLevel, Presentation, Role, Style, Token, Treatment, UxRole,
};
use axiom_schema::graph::{Button, NodeKind, Op, Primitive, Text, Type, Ui, Widget, is_blank};
use axiom_syntax::graph::a_kind;
use serde_json::{Value, json};

use crate::checker::{Check, listed};
use crate::db::Reader;
use crate::presentation::layers;
use crate::presentation::tree::Tree;
use crate::rule::{self, RawFinding, Rule};
use crate::signature::Outline;

pub(super) fn check(cx: &mut Check, ui: &Ui) {
    check_label(cx, ui);
    let Some(presentation) = &ui.presentation else { return };
    let mut declared = Declared { cx, ui, style: &presentation.layer.style };
    declared.overrides(presentation);
    declared.widths(presentation);
    if let Widget::Button(button) = &ui.widget {
        declared.button(button);
    }
    declared.purpose();
    declared.members_of_other_kinds();
}

fn check_label(cx: &mut Check, ui: &Ui) {
    let (rule, label) = match &ui.widget {
        Widget::Input(input) => (&rule::FORM_INPUT_MISSING_LABEL, input.label.as_deref()),
        Widget::Button(Button { label: None, .. }) => {
            (&rule::INTERACTIVE_ELEMENT_MISSING_LABEL, None)
        }
        Widget::Button(Button { label: Some(Text::Plain(label)), .. }) => {
            (&rule::INTERACTIVE_ELEMENT_MISSING_LABEL, Some(label.as_str()))
        }
        Widget::View { .. }
        | Widget::Container { .. }
        | Widget::Text { .. }
        | Widget::Repeat { .. }
        | Widget::FieldDisplay { .. }
        | Widget::Form(_)
        | Widget::Button(_)
        | Widget::Conditional { .. }
        | Widget::Diagnostic { .. }
        | Widget::Dialog(_)
        | Widget::Unknown(_) => return,
    };
    let spoken = ui
        .presentation
        .as_ref()
        .and_then(|declared| declared.layer.style.accessible_label.as_ref()?.known());
    if label.is_none_or(is_blank) && spoken.is_none_or(|label| is_blank(label)) {
        cx.report(
            rule,
            &cx.node.id,
            format!("`{}` has neither a `label` nor an `accessibleLabel`", cx.id),
        );
    }
}

/// A node that has a `presentation`.
struct Declared<'a, 'db> {
    cx: &'a mut Check<'db>,
    ui: &'a Ui,
    style: &'a Style,
}

impl Declared<'_, '_> {
    fn report(
        &mut self,
        rule: &'static Rule,
        pointer: &str,
        message: String,
        details: Value,
    ) -> &mut RawFinding {
        self.cx.report(rule, &self.ui.presentation, message).below(pointer).details(details)
    }

    /// Reports a member that makes no sense on this node.
    fn misplaced(&mut self, pointer: &str, reason: &str, mut details: Value) -> &mut RawFinding {
        let kind = self.cx.node.kind();
        details["kind"] = kind.to_string().into();
        let message = format!("`{}` is {}, {reason}", self.cx.id, a_kind(kind));
        self.report(&rule::PRESENTATION_SEMANTIC_CONFLICT, pointer, message, details)
    }

    fn ux_role(&self) -> Option<UxRole> {
        self.style.ux_role.as_ref()?.known().copied()
    }

    fn overrides(&mut self, presentation: &Presentation) {
        if let Some(overrides) =
            presentation.renderer_overrides.as_ref().and_then(|all| all.value().as_object())
        {
            let renderers: Vec<_> = overrides.keys().collect();
            let message =
                format!("nothing can check or query what this node tells {}", listed(&renderers));
            self.report(
                &rule::OPAQUE_PRESENTATION,
                "/rendererOverrides",
                message,
                json!({"renderers": renderers}),
            );
        }
    }

    fn widths(&mut self, presentation: &Presentation) {
        let sizing = &presentation.layer.sizing;
        let Some(Token::Known(least)) = sizing.min_width else { return };
        let greatest = sizing
            .max_width
            .clone()
            .or_else(|| layers::of_purpose(self.ux_role()?).sizing.max_width);
        if let Some(Token::Known(greatest)) = greatest
            && least > greatest
        {
            let message =
                format!("the least width, `{least}`, is more than the greatest, `{greatest}`");
            let details = json!({"minWidth": least, "maxWidth": greatest});
            self.report(&rule::CONFLICTING_SIZING, "/sizing/minWidth", message, details);
        }
    }

    fn button(&mut self, Button { action_id, .. }: &Button) {
        let (mut tree, outline) = (Tree::new(self.cx.read), Outline::of(self.ui));
        let conflict = &rule::PRESENTATION_SEMANTIC_CONFLICT;
        if let Some(role @ (Role::Success | Role::Informational)) = self.style.role
            && tree.is_destructive(&outline)
        {
            let message = format!("this button is destructive, but has the role `{role}`");
            let details = json!({"actionId": action_id, "role": role});
            self.report(&rule::DESTRUCTIVE_ACTION_PRESENTED_AS_SUCCESS, "/role", message, details);
        }
        if self.ux_role() == Some(UxRole::DestructiveAction) && !tree.is_destructive(&outline) {
            let message = format!(
                "this button looks destructive, but neither it nor `{action_id}` is marked so"
            );
            self.report(
                conflict,
                "/uxRole",
                message,
                json!({"actionId": action_id, "uxRole": self.ux_role()}),
            )
            .help("Set `destructive` on the action, or choose another `uxRole`.");
        }
        if self.style.role == Some(Role::Muted)
            && tree.serves_as(self.cx.id, &outline, UxRole::PrimaryAction)
        {
            let details = json!({"uxRole": UxRole::PrimaryAction, "role": Role::Muted});
            self.report(
                conflict,
                "/role",
                "this button is the primary action, but is muted".into(),
                details,
            )
            .help("Remove `role`, or give the button another `uxRole`.");
        }
        if self.ux_role() == Some(UxRole::NavigationAction)
            && navigates(self.cx.read, *action_id) == Some(false)
        {
            let details = json!({"uxRole": UxRole::NavigationAction, "actionId": action_id});
            self.misplaced(
                "/uxRole",
                &format!("shown as navigation, but `{action_id}` does not navigate"),
                details,
            )
            .help("Add a `navigate` to the action, or choose another `uxRole`.");
        }
    }

    fn purpose(&mut self) {
        use NodeKind::{Conditional, Container, Form, Repeat, View};
        use UxRole::*;
        let Some(role) = self.ux_role() else { return };
        let kind = self.cx.node.kind();
        let suits = match role {
            PrimaryAction | SecondaryAction | DestructiveAction | NavigationAction
                if kind != NodeKind::Button =>
            {
                "a button"
            }
            FormSection | ActionGroup | NavigationGroup | Toolbar | Sidebar | ContentRegion
            | HeaderRegion | FooterRegion
                if !matches!(kind, View | Container | Form | Conditional | Repeat) =>
            {
                "a view, container, form, conditional or repeat"
            }
            _ => return,
        };
        self.misplaced("/uxRole", &format!("but `{role}` is for {suits}"), json!({"uxRole": role}));
    }

    fn members_of_other_kinds(&mut self) {
        let (style, kind) = (self.style, self.cx.node.kind());
        let shows_value = matches!(kind, NodeKind::Text | NodeKind::FieldDisplay);
        if let Some(treatment) = &style.treatment
            && !shows_value
            && *treatment != Treatment::Plain.into()
        {
            let reason = "but only a text or a field display takes a `treatment`";
            self.misplaced("/treatment", reason, json!({"treatment": treatment}));
        }
        if let Some(format) = &style.format {
            let written = &format.declared.value()["kind"];
            if !shows_value {
                let reason = "but only a text or a field display takes a `format`";
                self.misplaced("/format", reason, json!({"format": written}));
            } else if let Widget::FieldDisplay { field_id, .. } = &self.ui.widget
                && let Some(field) =
                    self.cx.read.field(*field_id).filter(|field| !fits(format, &field.value_type))
            {
                let reason =
                    format!("whose format does not fit `{field_id}`, of type {}", field.value_type);
                self.misplaced("/format", &reason, json!({"format": written, "fieldId": field_id}))
                    .help("Choose a format for the field's type, or remove it.");
            }
        }
        if let Some(control) = style.control.as_ref().filter(|_| kind != NodeKind::Input) {
            self.misplaced(
                "/control",
                "but only an input takes a `control`",
                json!({"control": control}),
            );
        }
        if let Some(Token::Known(HeadingLevel::Level(level))) = &style.heading_level
            && kind != NodeKind::Text
        {
            self.misplaced(
                "/headingLevel",
                "but only a text can be a heading",
                json!({"headingLevel": level}),
            );
        }
    }
}

/// Whether the action has a top-level `navigate`, or invokes one that has. Nothing if there is no
/// such action.
fn navigates(read: &Reader, id: Id) -> Option<bool> {
    let operations = |id| Some(&read.body(id)?.as_action()?.operations);
    let is_navigation = |op: &Op| matches!(op, Op::Navigate { .. });
    Some(operations(id)?.iter().any(|op| match op {
        Op::Invoke { action_id, .. } => {
            operations(*action_id).is_some_and(|inner| inner.iter().any(is_navigation))
        }
        _ => is_navigation(op),
    }))
}

fn fits(format: &Format, value_type: &Type) -> bool {
    use FormatKind::{Boolean, Currency, Date, Datetime, Number, Percentage};
    match (value_type.less_one_optional(), format.kind) {
        (Type::Collection { .. } | Type::Entity { .. }, kind) => kind == Some(FormatKind::Text),
        (Type::Enum { .. }, kind) => matches!(kind, Some(FormatKind::Text | Boolean)),
        (Type::Primitive { primitive }, Some(Number | Currency | Percentage)) => {
            *primitive == Primitive::Number
        }
        (Type::Primitive { primitive }, Some(Boolean)) => *primitive == Primitive::Boolean,
        (Type::Primitive { primitive }, Some(Date | Datetime)) => {
            matches!(primitive, Primitive::Date | Primitive::Datetime)
        }
        _ => true,
    }
}
