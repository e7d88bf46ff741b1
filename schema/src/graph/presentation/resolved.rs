//! The whole look of a UI node, as the client IR and the queries give it.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::json;

use super::{Presentation, grammar};
use crate::Id;
use crate::graph::{keywords, records};
use crate::shape::{Decoder, Entries, Json, Path, Shape, Target};

keywords! {
    /// The layer that has decided one member of a look.
    #[schemars(inline)]
    Origin { RendererDefault, Theme, Inherited, Inferred, Node, Responsive }
}

records! {
    /// Whose look it is, and where its parts come from.
    pub struct Provenance {
        #[shape(names = Node)]
        pub node_id: Id,
        /// Whether it has `rendererOverrides`, which nothing can check.
        pub opaque: bool,
        /// By the dotted path of a member, such as `layout.gap`.
        pub origins: Entries<Origin>,
    }
}

/// A look with the theme, the node's parents and its behaviour taken in. In JSON the members of its
/// two halves stand in one object.
#[derive(Clone, Debug, PartialEq)]
pub struct ResolvedPresentation {
    pub presentation: Presentation,
    pub provenance: Provenance,
}

impl Shape for ResolvedPresentation {
    const EXPECTED: &'static str = Provenance::EXPECTED;

    fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self {
        Self { presentation: Presentation::of(json), provenance: decoder.record(json, at) }
    }

    fn encode(&self, old: Option<&Self>, mut target: Target) {
        target.reborrow().write(&self.provenance, old.map(|old| &old.provenance));
        let blank = Presentation::default();
        let before = old.map_or(&blank, |old| &old.presentation);
        target.write(&self.presentation, Some(before));
    }

    fn fallback() -> Self {
        Self { presentation: Presentation::fallback(), provenance: Provenance::fallback() }
    }
}

impl JsonSchema for ResolvedPresentation {
    fn schema_name() -> Cow<'static, str> {
        "ResolvedPresentation".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = grammar::PRESENTATION
            .described("The whole look of a UI node, with the origin of each part.")
            .to_value();
        let provenance = Provenance::json_schema(generator).to_value();
        for (key, property) in provenance["properties"].as_object().into_iter().flatten() {
            schema["properties"][key] = property.clone();
        }
        schema["required"] = json!(provenance["required"]);
        schema.try_into().expect("it is still an object")
    }
}
