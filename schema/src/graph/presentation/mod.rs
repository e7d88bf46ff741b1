//! How UI nodes look. None of it affects behaviour.
//!
//! Any JSON may stand where a presentation or a theme belongs. Decoding keeps what it understands
//! as typed values, passes other tokens through, and lists what is outside the grammar as
//! [`GrammarError`]s.

mod encode;
mod form;
mod grammar;
mod resolved;
mod theme;
mod tokens;

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::Value;

use crate::shape::{Decoder, Json, Path, Shape, Target};
use tokens::Read;

pub use form::{GrammarError, GrammarErrorKind};
pub use resolved::{Origin, Provenance, ResolvedPresentation};
pub use theme::Theme;
pub use tokens::*;

/// Declares objects in which every member may be left unstated.
macro_rules! stated {
    ($($(#[$meta:meta])* $name:ident { $($key:literal $field:ident: $type:ty,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize)]
        pub struct $name {$(
            #[serde(rename = $key, skip_serializing_if = "Option::is_none")]
            pub $field: Option<$type>,
        )*}

        impl $name {
            fn of(object: &Json) -> Self {
                Self { $($field: Read::member(object, $key),)* }
            }

            /// Takes over what `upper` states, and calls `stated` with the key of each such member.
            pub fn overlay(&mut self, upper: &Self, mut stated: impl FnMut(&'static str)) {$(
                if upper.$field.is_some() {
                    self.$field.clone_from(&upper.$field);
                    stated($key);
                }
            )*}
        }
    )*};
}

stated! {
    /// The members of a presentation that a later layer replaces whole.
    Style {
        "role" role: Role,
        "emphasis" emphasis: Token<Emphasis>,
        "density" density: Token<Density>,
        "textRole" text_role: Token<TextRole>,
        "headingLevel" heading_level: Token<HeadingLevel>,
        "uxRole" ux_role: Token<UxRole>,
        "surface" surface: Token<Surface>,
        "treatment" treatment: Token<Treatment>,
        "icon" icon: Token<Icon>,
        "accessibleLabel" accessible_label: Token<Box<str>>,
        "description" description: Token<Box<str>>,
        "padding" padding: Padding,
        "format" format: Format,
        "control" control: Token<Control>,
    }

    /// How children are arranged.
    Layout {
        "kind" kind: Token<LayoutKind>,
        "gap" gap: Token<Spacing>,
        "align" align: Token<Align>,
        "justify" justify: Token<Justify>,
        "wrap" wrap: Token<bool>,
        "columns" columns: Verbatim,
    }

    Sizing {
        "width" width: Token<Size>,
        "height" height: Token<Size>,
        "minWidth" min_width: Token<Bounded>,
        "maxWidth" max_width: Token<Bounded>,
    }
}

impl Layout {
    /// What `layout` and its shorthand `gap` state in `owner`, if it has either.
    fn within(owner: &Json) -> Option<Self> {
        let (layout, gap) = (owner.member("layout"), Read::member(owner, "gap"));
        let mut found = match layout {
            Some(kind @ Json::String(_)) => Self { kind: Read::read(kind), ..Self::default() },
            Some(object) => Self::of(object),
            None => gap.is_some().then(Self::default)?,
        };
        found.gap = found.gap.or(gap);
        Some(found)
    }
}

impl Read for Sizing {
    fn read(json: &Json) -> Option<Self> {
        matches!(json, Json::Object(_)).then(|| Self::of(json))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Padding {
    pub horizontal: Token<Spacing>,
    pub vertical: Token<Spacing>,
}

impl Read for Padding {
    fn read(json: &Json) -> Option<Self> {
        let axes = match json {
            Json::String(_) => [Token::read(json), Token::read(json)],
            _ => ["horizontal", "vertical"].map(|axis| Token::member(json, axis)),
        };
        axes.iter().any(Option::is_some).then(|| {
            let [horizontal, vertical] = axes.map(|axis| axis.unwrap_or(Spacing::None.into()));
            Self { horizontal, vertical }
        })
    }
}

/// A value that only a renderer reads.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Verbatim(Arc<Value>);

impl Verbatim {
    pub fn value(&self) -> &Value {
        &self.0
    }
}

impl Read for Verbatim {
    fn read(json: &Json) -> Option<Self> {
        Some(Self(json.to_value().into()))
    }
}

/// How a value is written out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Format {
    #[serde(skip)]
    pub kind: Option<FormatKind>,
    pub declared: Verbatim,
}

impl From<FormatKind> for Format {
    fn from(kind: FormatKind) -> Self {
        Self { kind: Some(kind), declared: Verbatim(serde_json::json!({"kind": kind}).into()) }
    }
}

impl Read for Format {
    fn read(json: &Json) -> Option<Self> {
        Some(Self { kind: Read::member(json, "kind"), declared: Read::read(json)? })
    }
}

/// What one source says of a node's look, with aliases and shorthands expanded.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Layer {
    #[serde(flatten)]
    pub style: Style,
    pub layout: Layout,
    pub sizing: Sizing,
}

/// What differs on one class of device.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Adaptation {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<Layout>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sizing: Option<Sizing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub padding: Option<Padding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub density: Option<Density>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<Token<bool>>,
}

impl Read for Adaptation {
    fn read(json: &Json) -> Option<Self> {
        matches!(json, Json::Object(_)).then(|| Self {
            layout: Layout::within(json),
            sizing: Read::member(json, "sizing"),
            padding: Read::member(json, "padding"),
            density: Read::member(json, "density"),
            hidden: Read::member(json, "hidden"),
        })
    }
}

/// How a UI node looks, as it declares it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Presentation {
    pub layer: Arc<Layer>,
    /// By device.
    pub responsive: Box<[(Box<str>, Adaptation)]>,
    /// An object with at least one key.
    pub renderer_overrides: Option<Verbatim>,
    /// Found by decoding. Encoding ignores them.
    pub errors: Box<[GrammarError]>,
}

impl Presentation {
    /// What `json` says, without looking for errors.
    fn of(json: &Json) -> Self {
        let mut style = Style::of(json);
        // Children inherit density, so an unknown one is dropped before it spreads.
        style.density.take_if(|density| density.known().is_none());
        let layout = Layout::within(json).unwrap_or_default();
        let devices = json.member("responsive").map_or(&[][..], Json::members).iter();
        let overrides =
            json.member("rendererOverrides").filter(|overrides| !overrides.members().is_empty());
        Self {
            layer: Arc::new(Layer {
                style,
                layout,
                sizing: Read::member(json, "sizing").unwrap_or_default(),
            }),
            responsive: devices
                .filter_map(|(device, json)| Some((device.as_ref().into(), Read::read(json)?)))
                .collect(),
            renderer_overrides: overrides.and_then(Read::read),
            errors: Box::default(),
        }
    }
}

/// A layer is larger than most nodes, and an application uses the same few looks over and over. So
/// one that equals a layer which this thread decoded a moment ago shares its memory.
fn shared(layer: Arc<Layer>) -> Arc<Layer> {
    const REMEMBERED: usize = 64;
    thread_local!(static RECENT: RefCell<Vec<Arc<Layer>>> = RefCell::default());

    RECENT.with_borrow_mut(|recent| {
        if let Some(known) = recent.iter().rfind(|known| **known == layer) {
            return known.clone();
        }
        if recent.len() == REMEMBERED {
            recent.remove(0);
        }
        recent.push_mut(layer).clone()
    })
}

impl Shape for Presentation {
    const EXPECTED: &'static str = "an object";

    fn decode(json: &Json, _: &Path, _: &mut Decoder) -> Self {
        let (read, errors) = (Self::of(json), grammar::PRESENTATION.errors(json, "presentation"));
        // Two values outside the grammar can be equal, yet have their keys in another order.
        let layer = if errors.is_empty() { shared(read.layer) } else { read.layer };
        Self { layer, errors, ..read }
    }

    fn encode(&self, old: Option<&Self>, target: Target) {
        encode::write_presentation(self, old, target.json);
    }

    fn fallback() -> Self {
        Self::default()
    }
}

macro_rules! described_by {
    ($($name:ident: $form:path, $description:literal;)*) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                $form.described($description)
            }
        }
    )*};
}

described_by! {
    Presentation: grammar::PRESENTATION, "How a UI node looks. It never affects behaviour.";
    Adaptation: grammar::ADAPTATION, "What differs on one class of device.";
    Theme: grammar::THEME,
        "The application's look. What it leaves out comes from the default theme.";
}
