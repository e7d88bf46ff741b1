//! The look that a kind of node, or a purpose, brings with it.

use axiom_schema::graph::presentation::{
    Align, Bounded, Emphasis, Icon, Justify, Layer, Layout, LayoutKind, Padding, Role, Size,
    Spacing, Surface, UxRole,
};
use axiom_schema::graph::{ContainerLayout, Widget};

/// Builds a layer.
#[derive(Default)]
struct Row(Layer);

macro_rules! setters {
    ($($name:ident($type:ty) => $part:ident.$field:ident;)*) => {$(
        fn $name(mut self, value: $type) -> Self {
            self.0.$part.$field = Some(value.into());
            self
        }
    )*};
}

impl Row {
    setters! {
        kind(LayoutKind) => layout.kind;
        gap(Spacing) => layout.gap;
        align(Align) => layout.align;
        justify(Justify) => layout.justify;
        wrap(bool) => layout.wrap;
        width(Size) => sizing.width;
        max_width(Bounded) => sizing.max_width;
        role(Role) => style.role;
        emphasis(Emphasis) => style.emphasis;
        surface(Surface) => style.surface;
        icon(Icon) => style.icon;
    }

    fn padding(mut self, horizontal: Spacing, vertical: Spacing) -> Self {
        self.0.style.padding =
            Some(Padding { horizontal: horizontal.into(), vertical: vertical.into() });
        self
    }

    fn column(gap: Spacing) -> Self {
        Self::default().kind(LayoutKind::Vertical).gap(gap).width(Size::Fill)
    }

    fn line(gap: Spacing) -> Self {
        Self::column(gap).kind(LayoutKind::Horizontal).align(Align::Center).wrap(true)
    }

    fn notice(role: Role, icon: Icon) -> Self {
        Self::line(Spacing::Small)
            .padding(Spacing::Medium, Spacing::Small)
            .surface(Surface::Inset)
            .role(role)
            .icon(icon)
    }
}

/// `buttons` is the theme's layout for buttons.
pub(crate) fn of_kind(widget: &Widget, buttons: &Layout) -> Layer {
    use Spacing::{Large, Medium, Small, Xsmall};
    let blank = Row::default();
    let row = match widget {
        Widget::View { .. } => Row::column(Large),
        Widget::Container { layout, .. } => blank.width(Size::Fill).kind(match layout {
            Some(ContainerLayout::Horizontal) => LayoutKind::Horizontal,
            Some(ContainerLayout::Stack) => LayoutKind::Stack,
            _ => LayoutKind::Vertical,
        }),
        Widget::Form(_) => Row::column(Medium).padding(Large, Large).surface(Surface::Raised),
        Widget::Repeat { .. } => Row::column(Small),
        Widget::Conditional { .. } => Row::column(Medium),
        Widget::Diagnostic { .. } | Widget::Input(_) => Row::column(Xsmall),
        Widget::FieldDisplay { .. } => Row::line(Xsmall).width(Size::Content),
        Widget::Text { .. } => blank.width(Size::Content),
        Widget::Button(_) => Row(Layer { layout: buttons.clone(), ..Layer::default() })
            .wrap(false)
            .padding(Spacing::None, Spacing::None)
            .width(Size::Content)
            .role(Role::Secondary),
        Widget::Dialog(_) | Widget::Unknown(_) => blank,
    };
    row.0
}

pub(crate) fn of_purpose(purpose: UxRole) -> Layer {
    use Spacing::{Large, Medium, Small, Xlarge};
    let blank = Row::default();
    let row = match purpose {
        UxRole::PrimaryAction => blank.role(Role::Primary).emphasis(Emphasis::Strong),
        UxRole::SecondaryAction => blank.role(Role::Secondary),
        UxRole::DestructiveAction => blank.role(Role::Destructive),
        UxRole::NavigationAction => blank.role(Role::Tertiary),
        UxRole::ContentRegion => Row::column(Large),
        UxRole::Toolbar => {
            Row::line(Small).justify(Justify::Start).padding(Small, Small).surface(Surface::Base)
        }
        UxRole::ActionGroup => Row::line(Small).justify(Justify::End),
        UxRole::NavigationGroup => Row::line(Small).justify(Justify::Start),
        UxRole::FormSection => Row::column(Small).surface(Surface::Transparent),
        UxRole::HeaderRegion => Row::line(Medium)
            .justify(Justify::Between)
            .padding(Large, Medium)
            .surface(Surface::Base),
        UxRole::FooterRegion => Row::line(Medium)
            .justify(Justify::Start)
            .padding(Medium, Medium)
            .emphasis(Emphasis::Subtle),
        UxRole::Sidebar => Row::column(Small)
            .padding(Medium, Medium)
            .surface(Surface::Subtle)
            .max_width(Bounded::Narrow),
        UxRole::EmptyState => Row::column(Small)
            .align(Align::Center)
            .justify(Justify::Center)
            .padding(Large, Xlarge)
            .surface(Surface::Subtle)
            .emphasis(Emphasis::Subtle),
        UxRole::ErrorState => Row::notice(Role::Destructive, Icon::Error),
        UxRole::WarningState => Row::notice(Role::Warning, Icon::Warning),
        UxRole::SuccessState => Row::notice(Role::Success, Icon::Success),
        UxRole::InformationalState => Row::notice(Role::Informational, Icon::Information),
    };
    row.0
}
