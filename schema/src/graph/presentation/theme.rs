//! The theme, and its completion from the default one.

use std::sync::LazyLock;

use serde_json::Value;

use super::{GrammarError, Layer, Layout, Read, Style, grammar};
use crate::shape::{self, Decoder, Json, Path, Shape, Target};

/// The application's look, as it declares it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Theme {
    pub declared: Value,
    /// What every node starts from.
    pub defaults: Box<Layer>,
    /// How a button arranges its icon and label.
    pub buttons: Layout,
    pub errors: Box<[GrammarError]>,
}

impl Theme {
    /// The theme of an application that declares none.
    pub fn standard() -> &'static Self {
        static STANDARD: LazyLock<Theme> = LazyLock::new(|| {
            shape::decode(include_str!("default-theme.json")).expect("the default theme is JSON").0
        });
        &STANDARD
    }

    /// The declared theme over the default one. Unknown keys survive, and nothing is normalized.
    pub fn completed(declared: Option<&Self>) -> Value {
        let mut theme = Self::standard().declared.clone();
        if let Some(declared) = declared.filter(|theme| theme.declared.is_object()) {
            crate::with_stack(|| Self::merge(&mut theme, &declared.declared));
        }
        theme
    }

    /// Merges two objects key by key, at every depth. Any other value of `upper` replaces, null and
    /// arrays too.
    pub fn merge(lower: &mut Value, upper: &Value) {
        match (lower, upper) {
            (Value::Object(lower), Value::Object(upper)) => {
                for (key, value) in upper {
                    Self::merge(lower.entry(key).or_insert(Value::Null), value);
                }
            }
            (lower, upper) => lower.clone_from(upper),
        }
    }
}

impl Shape for Theme {
    const EXPECTED: &'static str = "an object";

    fn decode(json: &Json, _: &Path, _: &mut Decoder) -> Self {
        let [defaults, buttons] =
            ["defaults", "buttons"].map(|key| json.member(key).unwrap_or(&Json::Null));
        let Style { density, emphasis, text_role, surface, padding, .. } = Style::of(defaults);
        let Layout { gap, align, justify, .. } = Layout::of(buttons);
        Self {
            declared: json.to_value(),
            defaults: Box::new(Layer {
                style: Style { density, emphasis, text_role, surface, padding, ..Style::default() },
                layout: Layout { gap: Read::member(defaults, "gap"), ..Layout::default() },
                ..Layer::default()
            }),
            buttons: Layout {
                kind: Read::member(buttons, "layout"),
                gap,
                align,
                justify,
                ..Layout::default()
            },
            errors: grammar::THEME.errors(json, "theme"),
        }
    }

    /// The other members follow from `declared`, so an edit of a theme changes that one.
    fn encode(&self, _: Option<&Self>, target: Target) {
        target.set(self.declared.clone());
    }

    fn fallback() -> Self {
        Self::default()
    }
}
