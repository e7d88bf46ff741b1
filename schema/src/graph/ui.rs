//! Routes and the kinds of UI node.

use std::sync::Arc;

use schemars::JsonSchema;

use super::{
    Arguments, Call, Entry, Exposure, Expr, Facts, Kind, Location, Parameter, Passes, Presentation,
    RuleSeverity, Runs, keywords, records, tagged,
};
use crate::shape::{Decoder, Json, Path, Shape, Target, Visitor, VisitorMut};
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

    fn encode(&self, old: Option<&Self>, target: Target) {
        match self {
            Self::Plain(text) => target.set(text.as_str()),
            Self::Computed(expr) => target.write(expr, old.and_then(Self::expression)),
        }
    }

    fn fallback() -> Self {
        Self::Plain(String::new())
    }

    fn walk_mut(&mut self, at: &Path, visitor: VisitorMut) {
        if let Self::Computed(expr) = self {
            expr.visit_mut(at, visitor);
        }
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
        self.facts().children.unwrap_or_default()
    }

    pub fn children(&self) -> impl DoubleEndedIterator<Item = &Id> {
        let (primary, alternative) = self.child_lists();
        primary.iter().chain(alternative)
    }
}

impl Kind for Route {
    fn facts(&self) -> Facts<'_> {
        Facts {
            parameters: &self.parameters,
            value_type: None,
            formula: None,
            children: None,
            binding: None,
            entry: None,
            admission: None,
            listens_to: None,
            raises: None,
            runs: Runs::Anywhere,
            exposure: Exposure::Whole,
            is_passive: false,
        }
    }

    fn for_each_expression<'a>(&'a self, _: &mut impl FnMut(&'a Expr)) {}

    fn for_each_condition<'a>(&'a self, _: &mut impl FnMut(&'a Expr)) {}

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, id: Id) -> bool {
        self.view_id == id
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}

/// Every `match` here names each widget, so that a new one has to answer.
impl Kind for Ui {
    fn facts(&self) -> Facts<'_> {
        let no_alternative: &[Id] = &[];
        let (children, input) = match &self.widget {
            Widget::View { children }
            | Widget::Container { children, .. }
            | Widget::Form(Form { children, .. }) => (Some((&children[..], no_alternative)), None),
            Widget::Dialog(dialog) => (Some((&dialog.children[..], no_alternative)), None),
            Widget::Repeat { template_id, empty_template_id, .. } => {
                (Some((std::slice::from_ref(template_id), empty_template_id.as_slice())), None)
            }
            Widget::Conditional { when_true, when_false, .. } => {
                (Some((&when_true[..], &when_false[..])), None)
            }
            Widget::Input(input) => (None, Some(input)),
            Widget::Text { .. }
            | Widget::FieldDisplay { .. }
            | Widget::Button(_)
            | Widget::Diagnostic { .. }
            | Widget::Unknown(_) => (None, None),
        };
        Facts {
            parameters: &[],
            value_type: None,
            formula: None,
            children,
            binding: input.and_then(Input::location),
            entry: input.map(|_| Entry::Client),
            admission: None,
            listens_to: None,
            raises: None,
            runs: Runs::OnClient,
            exposure: Exposure::Whole,
            is_passive: false,
        }
    }

    fn for_each_expression<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        if let Some(condition) = &self.visible_when {
            visit(condition);
        }
        match &self.widget {
            Widget::Text { value } => value.expression().into_iter().for_each(visit),
            Widget::Repeat { source: expr, .. }
            | Widget::FieldDisplay { source: expr, .. }
            | Widget::Form(Form { target: expr, .. })
            | Widget::Conditional { condition: expr, .. } => visit(expr),
            Widget::Input(input) => {
                let selectors = input.location().into_iter().flat_map(Location::expressions);
                let options = input.options.as_ref().map(|options| &options.source);
                selectors.chain(options).for_each(visit);
            }
            Widget::Button(button) => {
                let label = button.label.as_ref().and_then(Text::expression);
                label.into_iter().chain(button.arguments.values()).for_each(visit);
            }
            Widget::Dialog(dialog) => {
                visit(&dialog.open_when);
                let texts = std::iter::once(&dialog.title).chain(&dialog.description);
                texts.filter_map(Text::expression).for_each(visit);
            }
            Widget::View { .. }
            | Widget::Container { .. }
            | Widget::Diagnostic { .. }
            | Widget::Unknown(_) => {}
        }
    }

    fn for_each_condition<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        if let Some(condition) = &self.visible_when {
            visit(condition);
        }
        match &self.widget {
            Widget::Conditional { condition, .. } => visit(condition),
            Widget::Dialog(dialog) => visit(&dialog.open_when),
            Widget::View { .. }
            | Widget::Container { .. }
            | Widget::Text { .. }
            | Widget::Repeat { .. }
            | Widget::FieldDisplay { .. }
            | Widget::Form(_)
            | Widget::Input(_)
            | Widget::Button(_)
            | Widget::Diagnostic { .. }
            | Widget::Unknown(_) => {}
        }
    }

    fn for_each_call<'a>(&'a self, visit: &mut impl FnMut(Call<'a>)) {
        match &self.widget {
            Widget::Button(button) => visit(Call::with(&button.action_id, &button.arguments)),
            Widget::Form(form) => {
                let passes = match form.submit_button_id {
                    Some(_) => Passes::ThroughAnother,
                    None => Passes::Nothing,
                };
                if let Some(callee) = &form.submit_action_id {
                    visit(Call { callee, passes });
                }
            }
            Widget::Dialog(dialog) => {
                visit(Call { callee: &dialog.close_action_id, passes: Passes::Nothing });
            }
            Widget::View { .. }
            | Widget::Container { .. }
            | Widget::Text { .. }
            | Widget::Repeat { .. }
            | Widget::FieldDisplay { .. }
            | Widget::Input(_)
            | Widget::Conditional { .. }
            | Widget::Diagnostic { .. }
            | Widget::Unknown(_) => {}
        }
    }

    fn needs(&self, id: Id) -> bool {
        match &self.widget {
            Widget::Button(Button { action_id, .. }) | Widget::Diagnostic { action_id, .. } => {
                *action_id == id
            }
            Widget::Repeat { template_id, .. } => *template_id == id,
            Widget::FieldDisplay { field_id, .. } => field_id.0 == id,
            Widget::Input(input) => input.location().and_then(Location::root) == Some(&id),
            Widget::View { .. }
            | Widget::Container { .. }
            | Widget::Text { .. }
            | Widget::Form(_)
            | Widget::Conditional { .. }
            | Widget::Dialog(_)
            | Widget::Unknown(_) => false,
        }
    }

    fn drop_optional_mentions(&mut self, is_removed: &impl Fn(Id) -> bool) {
        let trim = |ids: &mut Vec<Id>| ids.retain(|id| !is_removed(*id));
        let clear = |id: &mut Option<Id>| *id = id.filter(|id| !is_removed(*id));
        match &mut self.widget {
            Widget::View { children } | Widget::Container { children, .. } => trim(children),
            Widget::Form(form) => {
                trim(&mut form.children);
                clear(&mut form.submit_action_id);
                clear(&mut form.submit_button_id);
            }
            Widget::Dialog(dialog) => {
                trim(&mut dialog.children);
                clear(&mut dialog.initial_focus_id);
                clear(&mut dialog.return_focus_id);
            }
            Widget::Repeat { empty_template_id, .. } => clear(empty_template_id),
            Widget::Conditional { when_true, when_false, .. } => {
                trim(when_true);
                trim(when_false);
            }
            Widget::Text { .. }
            | Widget::FieldDisplay { .. }
            | Widget::Input(_)
            | Widget::Button(_)
            | Widget::Diagnostic { .. }
            | Widget::Unknown(_) => {}
        }
    }

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        match &mut self.widget {
            Widget::View { children }
            | Widget::Container { children, .. }
            | Widget::Form(Form { children, .. }) => Some(children),
            Widget::Dialog(dialog) => Some(&mut dialog.children),
            Widget::Text { .. }
            | Widget::Repeat { .. }
            | Widget::FieldDisplay { .. }
            | Widget::Input(_)
            | Widget::Button(_)
            | Widget::Conditional { .. }
            | Widget::Diagnostic { .. }
            | Widget::Unknown(_) => None,
        }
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
