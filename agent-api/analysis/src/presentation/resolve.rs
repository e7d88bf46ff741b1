//! Works out the whole look of a node, and where each part of it came from.

use std::sync::Arc;

use axiom_schema::Id;
use axiom_schema::graph::presentation::{
    Adaptation, Align, Control, Density, FormatKind, HeadingLevel, Justify, Layer, Layout,
    LayoutKind, Size, Sizing, Style, Token, Treatment, UxRole, Verbatim,
};
use axiom_schema::graph::{Primitive, Theme, Type, Ui, Widget};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Serialize, Serializer};

use super::layers;
use super::tree::Tree;
use crate::db::{Db, Input, Inputs, Reader};
use crate::index::Key;
use crate::signature::{Outline, heading_level_of, severity_role};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Origin {
    RendererDefault,
    Theme,
    Inherited,
    Inferred,
    Node,
    Responsive,
}

/// The look of one UI node.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Resolved {
    pub node_id: Id,
    #[serde(flatten)]
    pub look: Layer,
    #[serde(serialize_with = "as_map")]
    pub responsive: Vec<(Box<str>, Adaptation)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    renderer_overrides: Option<Verbatim>,
    opaque: bool,
    origins: Origins,
}

fn as_map<S: Serializer>(
    entries: &[(Box<str>, Adaptation)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entries.iter().map(|(device, adaptation)| (device, adaptation)))
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Origins {
    /// By the prefix and the key of a member.
    members: IndexMap<(&'static str, &'static str), Origin, rustc_hash::FxBuildHasher>,
    devices: Vec<Box<str>>,
}

impl Serialize for Origins {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let members =
            self.members.iter().map(|((prefix, key), origin)| (format!("{prefix}{key}"), *origin));
        let devices =
            self.devices.iter().map(|device| (format!("responsive.{device}"), Origin::Responsive));
        serializer.collect_map(members.chain(devices))
    }
}

/// The layers applied so far.
#[derive(Clone, Default, PartialEq)]
struct Stack {
    look: Layer,
    origins: Origins,
    /// Once a layer above the theme has stated `wrap`, a later layout kind no longer brings its
    /// own.
    is_wrap_stated: bool,
}

impl Stack {
    fn apply(&mut self, layer: &Layer, origin: Origin) {
        let mut note = |prefix, key| _ = self.origins.members.insert((prefix, key), origin);
        self.look.style.overlay(&layer.style, |key| note("", key));
        self.look.sizing.overlay(&layer.sizing, |key| note("sizing.", key));
        if !self.is_wrap_stated {
            self.look.layout.overlay(&default_wrap(&layer.layout), |key| note("layout.", key));
        }
        self.look.layout.overlay(&layer.layout, |key| note("layout.", key));
        self.is_wrap_stated |= layer.layout.wrap.is_some();
    }

    fn style(&mut self, style: Style, origin: Origin) {
        self.apply(&Layer { style, ..Layer::default() }, origin);
    }
}

/// The `wrap` that comes with the layout's kind, if it states one.
fn default_wrap(layout: &Layout) -> Layout {
    let wraps =
        |kind: &Token<_>| matches!(kind.known(), Some(LayoutKind::Horizontal | LayoutKind::Grid));
    Layout { wrap: layout.kind.as_ref().map(|kind| wraps(kind).into()), ..Layout::default() }
}

/// What every node starts from: the renderer's defaults and the theme's.
#[derive(PartialEq)]
struct Defaults {
    stack: Stack,
    buttons: Layout,
}

#[salsa::tracked(returns(ref))]
fn defaults(db: &dyn Db) -> Defaults {
    let (mut stack, mut buttons) = (Stack::default(), Layout::default());
    stack.apply(&renderer_defaults(), Origin::RendererDefault);
    for theme in std::iter::once(Theme::standard()).chain(Reader::tracked(db).theme()) {
        stack.apply(&theme.defaults, Origin::Theme);
        buttons.overlay(&theme.buttons, |_| ());
    }
    Defaults { stack, buttons }
}

/// What a node's look takes from its ancestors. A chain of them can be long and can loop, so
/// [`Resolver`] works this out without recursion, and hands it to the query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Ancestry {
    /// The nearest one that declares a density.
    density_from: Option<Id>,
    /// Whether the node is a button that submits the form around it.
    submits: bool,
}

fn declared_density(ui: &Ui) -> Option<&Token<Density>> {
    ui.presentation.as_ref()?.layer.style.density.as_ref()
}

#[salsa::tracked(returns(ref), no_eq)]
fn resolved(db: &dyn Db, node: Input, ancestry: Ancestry) -> Option<Arc<Resolved>> {
    let (read, defaults) = (&Reader::tracked(db), defaults(db));
    let node = node.node(db)?;
    let (id, ui) = (node.key(), node.as_ui()?);
    let declared = ui.presentation.as_deref();
    let mut stack = defaults.stack.clone();
    let inherited = ancestry.density_from.and_then(|id| declared_density(read.body(id)?.as_ui()?));
    stack.style(Style { density: inherited.cloned(), ..Style::default() }, Origin::Inherited);
    stack.apply(&layers::of_kind(&ui.widget, &defaults.buttons), Origin::Inferred);
    let inferred = inferred(read, ui, ancestry.submits);
    let purpose =
        declared.and_then(|own| own.layer.style.ux_role.as_ref()).or(inferred.ux_role.as_ref());
    if let Some(Token::Known(purpose)) = purpose {
        stack.apply(&layers::of_purpose(*purpose), Origin::Inferred);
    }
    stack.style(inferred, Origin::Inferred);
    if let Some(declared) = declared {
        stack.apply(&declared.layer, Origin::Node);
    }
    if declared.is_none_or(|own| own.layer.style.heading_level.is_none())
        && let Some(level @ HeadingLevel::Level(_)) =
            stack.look.style.text_role.as_ref().map(heading_level_of)
    {
        stack.style(
            Style { heading_level: Some(level.into()), ..Style::default() },
            Origin::Inferred,
        );
    }

    let Stack { look, mut origins, .. } = stack;
    let devices = declared.map_or(&[][..], |own| &own.responsive).iter();
    origins.devices.extend(devices.clone().map(|(device, _)| device.clone()));
    let responsive =
        devices.map(|(device, change)| (device.clone(), adapted(&look, change))).collect();
    let renderer_overrides = declared.and_then(|own| own.renderer_overrides.clone());
    let opaque = renderer_overrides.is_some();
    Some(Arc::new(Resolved { node_id: id, look, responsive, renderer_overrides, opaque, origins }))
}

/// What follows from the node's behaviour.
fn inferred(read: &Reader, ui: &Ui, submits: bool) -> Style {
    let mut style = Style { ux_role: severity_role(ui).map(Token::Known), ..Style::default() };
    let outline = Outline::of(ui);
    for (applies, purpose) in [
        (submits, UxRole::PrimaryAction),
        (Tree::new(read).is_destructive(&outline), UxRole::DestructiveAction),
    ] {
        if applies {
            style.overlay(&layers::of_purpose(purpose).style, |_| ());
            style.ux_role = Some(purpose.into());
        }
    }
    if let Widget::FieldDisplay { field_id, .. } = &ui.widget
        && let Some(field) = read.field(*field_id)
        && let Type::Primitive { primitive } = field.value_type.less_one_optional()
    {
        style.format = match primitive {
            Primitive::Boolean => Some(FormatKind::Boolean.into()),
            Primitive::Date => Some(FormatKind::Date.into()),
            Primitive::Datetime => Some(FormatKind::Datetime.into()),
            _ => None,
        };
    }
    style
}

/// Resolves nodes of one graph. It remembers what they inherit, so resolving all of them takes
/// linear time.
pub(crate) struct Resolver<'a> {
    tree: Tree<'a>,
    inputs: &'a Inputs,
    /// [`Ancestry::density_from`] for each node that was asked about.
    inherited: FxHashMap<Id, Option<Id>>,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(inputs: &'a Inputs, read: &'a Reader<'a>) -> Self {
        Self { tree: Tree::new(read), inputs, inherited: FxHashMap::default() }
    }

    fn ui(&self, id: Id) -> Option<&'a Ui> {
        self.inputs.index().node(id)?.as_ui()
    }

    /// Nothing unless `id` is a UI node.
    pub(crate) fn resolve(&mut self, id: Id) -> Option<Arc<Resolved>> {
        let submits = self.tree.submits(id, &Outline::of(self.ui(id)?));
        let ancestry = Ancestry { density_from: self.density_from(id), submits };
        resolved(self.inputs, self.inputs.input(Key::Node(id)), ancestry).clone()
    }

    fn density_from(&mut self, id: Id) -> Option<Id> {
        let mut chain = IndexSet::<Id, rustc_hash::FxBuildHasher>::default();
        let mut next = Some(id);
        while let Some(node) = next.filter(|node| !self.inherited.contains_key(node)) {
            if let (start, false) = chain.insert_full(node) {
                let mut cycle: Vec<_> = chain.drain(start..).collect();
                let entry = self.entry_to(&cycle);
                cycle.rotate_left(entry);
                self.hand_down(None, cycle);
                break;
            }
            next = self.tree.parent(node);
        }
        self.hand_down(next, chain);
        self.inherited[&id]
    }

    /// Settles `chain`, in which each node is followed by its parent, and the last is a child of
    /// `parent`.
    fn hand_down(
        &mut self,
        mut parent: Option<Id>,
        chain: impl IntoIterator<Item = Id, IntoIter: DoubleEndedIterator>,
    ) {
        for id in chain.into_iter().rev() {
            let density_from = parent.and_then(|parent| {
                declared_density(self.ui(parent)?).map(|_| parent).or(self.inherited[&parent])
            });
            self.inherited.insert(id, density_from);
            parent = Some(id);
        }
    }

    /// Chooses where to break a cycle of UI nodes that contain one another, and returns a position
    /// in `cycle`. A node inherits its density from its parent, so one node of the cycle has to be
    /// treated as having no parent: the caller takes the one before this position.
    ///
    /// Each node of the cycle is taken together with its descendants outside the cycle, and the
    /// group with the earliest node in the document wins. The choice depends on the graph alone, so
    /// a node looks the same whichever nodes were resolved before it.
    fn entry_to(&self, cycle: &[Id]) -> usize {
        let mut seen: FxHashSet<Id> = cycle.iter().copied().collect();
        let earliest_below = |position: &usize| {
            let mut below = vec![cycle[*position]];
            let mut expanded = 0;
            while let Some(&id) = below.get(expanded) {
                let children = self.ui(id).into_iter().flat_map(Ui::children).copied();
                let own = children.filter(|child| {
                    self.ui(*child).is_some() && self.tree.parent(*child) == Some(id)
                });
                below.extend(own.filter(|child| seen.insert(*child)));
                expanded += 1;
            }
            below.into_iter().map(|id| self.inputs.index().order(id)).min()
        };
        (0..cycle.len()).min_by_key(earliest_below).unwrap_or_default()
    }
}

/// Only what the theme's defaults leave open; they state all the rest.
fn renderer_defaults() -> Layer {
    Layer {
        style: Style {
            heading_level: Some(HeadingLevel::None.into()),
            treatment: Some(Treatment::Plain.into()),
            control: Some(Control::Default.into()),
            ..Style::default()
        },
        layout: Layout {
            kind: Some(LayoutKind::Vertical.into()),
            align: Some(Align::Stretch.into()),
            justify: Some(Justify::Start.into()),
            ..Layout::default()
        },
        sizing: Sizing {
            width: Some(Size::Fill.into()),
            height: Some(Size::Content.into()),
            ..Sizing::default()
        },
    }
}

/// `change`, with its layout and sizing completed from the node's own.
fn adapted(look: &Layer, change: &Adaptation) -> Adaptation {
    let layout = change.layout.as_ref().map(|upper| {
        let mut layout = look.layout.clone();
        layout.overlay(&default_wrap(upper), |_| ());
        layout.overlay(upper, |_| ());
        layout
    });
    let sizing = change.sizing.as_ref().map(|upper| {
        let mut sizing = look.sizing.clone();
        sizing.overlay(upper, |_| ());
        sizing
    });
    Adaptation { layout, sizing, ..change.clone() }
}
