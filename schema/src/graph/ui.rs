//! Routes and the kinds of UI node.

use std::sync::Arc;

use schemars::JsonSchema;

use super::{
    Arguments, Expr, Location, Parameter, Presentation, RuleSeverity, keywords, records, tagged,
};
use crate::shape::{Decoder, Json, Path, Shape, Visitor};
use crate::{FieldId, Id, Role};

keywords! {
    /// How a container arranges its children, unless its presentation says otherwise.
    ContainerLayout { Vertical, Horizontal, Stack }
}

keywords! {
    /// The control that suits an input, unless its presentation says otherwise.
    InputHint { Text, Email, Number, Password, Date, Checkbox, Multiline, Select }
}

/// Fixed text, or an expression that gives it.
#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[serde(untagged)]
pub enum Text {
    Plain(String),
    Computed(Expr),
}

impl Text {
    pub fn expression(&self) -> Option<&Expr> {
        if let Self::Computed(expr) = self { Some(expr) } else { None }
    }
}

impl Shape for Text {
    const EXPECTED: &'static str = "a string or an expression";

    fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self {
        match json {
            Json::String(text) => Self::Plain(text.to_string()),
            Json::Object(_) => Self::Computed(Expr::decode(json, at, decoder)),
            _ => decoder.mismatch(json, at),
        }
    }

    fn fallback() -> Self {
        Self::Plain(String::new())
    }

    fn walk(&self, at: &Path, role: Role, visitor: &mut impl Visitor) {
        if let Self::Computed(expr) = self {
            expr.visit(at, role, visitor);
        }
    }
}

records! {
    /// An address that shows a view.
    pub struct Route {
        /// Segments between slashes; `:name` binds the parameter with that name.
        pub path: String,
        #[shape(names = View)]
        pub view_id: Id,
        #[serde(default)]
        pub parameters: Arc<[Parameter]>,
    }

    /// What an input edits.
    pub struct Binding {
        pub location: Option<Location>,
    }

    /// The choices that an input offers.
    pub struct InputOptions {
        /// A collection of records.
        pub source: Expr,
        /// Carried along, never bound.
        #[shape(names = Binder)]
        pub scope_id: Option<Id>,
        /// The field that is written when a record is chosen.
        #[shape(names = Field)]
        pub value_field_id: FieldId,
        /// The field that is shown; the value if left out.
        #[shape(names = Field)]
        pub label_field_id: Option<FieldId>,
    }

    /// Inputs that are submitted together.
    pub struct Form {
        /// The value being edited.
        pub target: Expr,
        #[shape(names = Child)]
        pub children: Vec<Id>,
        #[shape(names = Action)]
        pub submit_action_id: Option<Id>,
        /// `Submit` if left out.
        pub submit_label: Option<String>,
        /// A button inside the form, which submits it and supplies the arguments.
        #[shape(names = Node)]
        pub submit_button_id: Option<Id>,
    }

    /// A control that edits a location in client state.
    pub struct Input {
        pub binding: Option<Binding>,
        pub input_hint: Option<InputHint>,
        pub options: Option<Box<InputOptions>>,
        pub label: Option<String>,
        pub placeholder: Option<String>,
    }

    /// A control that runs an action.
    pub struct Button {
        pub label: Option<Text>,
        #[shape(names = Action)]
        pub action_id: Id,
        #[serde(default)]
        #[shape(names = Parameter)]
        pub arguments: Arguments,
        /// Marks a button that loses data.
        #[serde(default)]
        pub destructive: bool,
    }

    /// Content that opens above the page.
    pub struct Dialog {
        pub open_when: Expr,
        pub title: Text,
        pub description: Option<Text>,
        #[shape(names = Child)]
        pub children: Vec<Id>,
        /// Runs when the dialog is dismissed.
        #[shape(names = Action)]
        pub close_action_id: Id,
        /// `true` if left out.
        pub modal: Option<bool>,
        /// A node inside the dialog.
        #[shape(verbatim, names = Node)]
        pub initial_focus_id: Option<Id>,
        /// A node outside the dialog.
        #[shape(verbatim, names = Node)]
        pub return_focus_id: Option<Id>,
    }

    /// A part of the user interface.
    pub struct Ui {
        /// Always visible if left out.
        pub visible_when: Option<Expr>,
        pub presentation: Option<Box<Presentation>>,
        #[serde(flatten)]
        pub widget: Widget,
    }
}

tagged! {
    /// What a UI node is.
    pub enum Widget {
        /// A page.
        View {
            #[shape(names = Child)]
            children: Vec<Id>,
        },
        /// A group of nodes.
        Container {
            #[shape(names = Child)]
            children: Vec<Id>,
            layout: Option<ContainerLayout>,
        },
        /// Text.
        Text { value: Text },
        /// A template shown once for each member. Inside it, a `ref` to the repeat's own id is the
        /// member.
        Repeat {
            source: Expr,
            #[shape(names = Child)]
            template_id: Id,
            /// Shown when there is no member.
            #[shape(names = Child)]
            empty_template_id: Option<Id>,
            /// A label.
            item_alias: Option<String>,
        },
        /// One field of a record.
        FieldDisplay {
            source: Expr,
            #[shape(names = Field)]
            field_id: FieldId,
            label: Option<String>,
        },
        /// Inputs that are submitted together.
        Form(Form),
        /// A control that edits a location in client state.
        Input(Input),
        /// A control that runs an action.
        Button(Button),
        /// One of two lists of nodes.
        Conditional {
            condition: Expr,
            #[shape(names = Child)]
            when_true: Vec<Id>,
            #[serde(default)]
            #[shape(names = Child)]
            when_false: Vec<Id>,
        },
        /// Why an action last failed.
        Diagnostic {
            #[shape(names = Action)]
            action_id: Id,
            /// The lowest severity shown; `error` if left out.
            severity: Option<RuleSeverity>,
        },
        /// Content that opens above the page.
        Dialog(Box<Dialog>),
    }
}

impl Route {
    /// The pieces of the path between slashes, without empty ones.
    pub fn segments(&self) -> impl Iterator<Item = &str> {
        self.path.split('/').filter(|segment| !segment.is_empty())
    }
}

impl Input {
    pub fn location(&self) -> Option<&Location> {
        self.binding.as_ref()?.location.as_ref()
    }
}

impl Ui {
    /// The children that are shown in the ordinary case, and those shown instead of them.
    pub fn child_lists(&self) -> (&[Id], &[Id]) {
        match &self.widget {
            Widget::View { children }
            | Widget::Container { children, .. }
            | Widget::Form(Form { children, .. }) => (children, &[]),
            Widget::Dialog(dialog) => (&dialog.children, &[]),
            Widget::Repeat { template_id, empty_template_id, .. } => {
                (std::slice::from_ref(template_id), empty_template_id.as_slice())
            }
            Widget::Conditional { when_true, when_false, .. } => (when_true, when_false),
            Widget::Text { .. }
            | Widget::FieldDisplay { .. }
            | Widget::Input(_)
            | Widget::Button(_)
            | Widget::Diagnostic { .. }
            | Widget::Unknown(_) => (&[], &[]),
        }
    }

    pub fn children(&self) -> impl DoubleEndedIterator<Item = &Id> {
        let (primary, alternative) = self.child_lists();
        primary.iter().chain(alternative)
    }

    /// Every expression in the node, `visibleWhen` first.
    pub fn expressions(&self) -> Vec<&Expr> {
        let mut found: Vec<_> = self.visible_when.iter().collect();
        match &self.widget {
            Widget::Text { value } => found.extend(value.expression()),
            Widget::Repeat { source: expr, .. }
            | Widget::FieldDisplay { source: expr, .. }
            | Widget::Form(Form { target: expr, .. })
            | Widget::Conditional { condition: expr, .. } => found.push(expr),
            Widget::Input(input) => {
                found.extend(input.location().into_iter().flat_map(Location::expressions));
                found.extend(input.options.as_ref().map(|options| &options.source));
            }
            Widget::Button(button) => {
                found.extend(button.label.as_ref().and_then(Text::expression));
                found.extend(button.arguments.values());
            }
            Widget::Dialog(dialog) => {
                found.push(&dialog.open_when);
                found.extend(
                    std::iter::once(&dialog.title)
                        .chain(&dialog.description)
                        .filter_map(Text::expression),
                );
            }
            Widget::View { .. }
            | Widget::Container { .. }
            | Widget::Diagnostic { .. }
            | Widget::Unknown(_) => {}
        }
        found
    }
}

/// Whitespace as JavaScript has it: Unicode's, with U+FEFF and without U+0085.
pub fn is_whitespace(character: char) -> bool {
    character == '\u{feff}' || (character.is_whitespace() && character != '\u{85}')
}

/// Whether a label or title shows nothing.
pub fn is_blank(text: &str) -> bool {
    text.chars().all(is_whitespace)
}
