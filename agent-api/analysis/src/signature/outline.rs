//! The signature of a UI node.

use axiom_schema::Id;
use axiom_schema::graph::presentation::{HeadingLevel, TextRole, Token, UxRole};
use axiom_schema::graph::{Kind, RuleSeverity, Ui, Widget};

/// What the checks of other nodes may know of a UI node. It holds conclusions, not declarations, so
/// that most edits of a node's look recheck nothing else.
#[derive(PartialEq)]
pub(crate) struct Outline {
    /// A button's action.
    pub action_id: Option<Id>,
    pub is_marked_destructive: bool,
    /// The declared purpose, or the one that the node's kind alone implies.
    pub ux_role: Option<Token<UxRole>>,
    /// Nothing if it is left to the theme.
    pub heading_level: Option<HeadingLevel>,
    /// A form's `submitActionId` and `submitButtonId`.
    pub submission: Option<(Option<Id>, Option<Id>)>,
    /// Whether its kind can have children. It spares a walk a read of each leaf.
    pub is_branch: bool,
    /// Whether some rule judges it together with all that it contains.
    pub is_region: bool,
}

impl Outline {
    pub(crate) fn of(ui: &Ui) -> Self {
        let style = ui.presentation.as_ref().map(|presentation| &presentation.layer.style);
        let mut outline = Self {
            action_id: None,
            is_marked_destructive: false,
            ux_role: style
                .and_then(|style| style.ux_role.clone())
                .or_else(|| severity_role(ui).map(Token::Known)),
            heading_level: style.and_then(|style| match &style.heading_level {
                Some(level) => Some(level.known().cloned().unwrap_or(HeadingLevel::None)),
                None => style.text_role.as_ref().map(heading_level_of),
            }),
            submission: None,
            is_branch: ui.facts().children.is_some(),
            is_region: matches!(
                style.and_then(|style| style.ux_role.as_ref()?.known()),
                Some(UxRole::ActionGroup | UxRole::EmptyState | UxRole::FormSection)
            ),
        };
        match &ui.widget {
            Widget::Button(button) => {
                outline.action_id = Some(button.action_id);
                outline.is_marked_destructive = button.destructive;
            }
            Widget::Form(form) => {
                outline.submission = Some((form.submit_action_id, form.submit_button_id));
                outline.is_region = true;
            }
            Widget::View { .. } | Widget::Dialog(_) => outline.is_region = true,
            Widget::Container { .. }
            | Widget::Text { .. }
            | Widget::Repeat { .. }
            | Widget::FieldDisplay { .. }
            | Widget::Input(_)
            | Widget::Conditional { .. }
            | Widget::Diagnostic { .. }
            | Widget::Unknown(_) => {}
        }
        outline
    }
}

/// The purpose of a diagnostic node.
pub(crate) fn severity_role(ui: &Ui) -> Option<UxRole> {
    let Widget::Diagnostic { severity, .. } = &ui.widget else { return None };
    Some(if *severity == Some(RuleSeverity::Warning) {
        UxRole::WarningState
    } else {
        UxRole::ErrorState
    })
}

pub(crate) fn heading_level_of(text_role: &Token<TextRole>) -> HeadingLevel {
    match text_role.known() {
        Some(TextRole::Display) => HeadingLevel::Level(1.into()),
        Some(TextRole::Title) => HeadingLevel::Level(2.into()),
        Some(TextRole::Heading) => HeadingLevel::Level(3.into()),
        _ => HeadingLevel::None,
    }
}
