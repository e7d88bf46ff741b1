//! A node's free-form `metadata`.

use schemars::JsonSchema;
use serde_json::{Map, Value};

use crate::shape::{Decoder, Json, Path, Shape, Target};

/// What stands under this key is for authoring tools alone.
const AUTHORING: &str = "axiomAuthoring";

/// Its content stays in the node's text. This notes only what the compilers must know of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, JsonSchema)]
#[schemars(inline, with = "Map<String, Value>")]
pub struct Metadata {
    has_authoring: bool,
    has_other_keys: bool,
}

impl Metadata {
    /// The same without `axiomAuthoring`. `None` if it held nothing else.
    pub fn without_authoring(self) -> Option<Self> {
        let is_emptied = self.has_authoring && !self.has_other_keys;
        (!is_emptied).then_some(Self { has_authoring: false, ..self })
    }

    /// Does what [`Self::without_authoring`] does, to the `metadata` of a JSON object.
    pub fn strip_authoring(holder: &mut Value) {
        let Some(holder) = holder.as_object_mut() else { return };
        if let Some(Value::Object(members)) = holder.get_mut("metadata")
            && members.shift_remove(AUTHORING).is_some()
            && members.is_empty()
        {
            holder.shift_remove("metadata");
        }
    }
}

impl Shape for Metadata {
    const EXPECTED: &'static str = "an object";

    fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self {
        let Json::Object(members) = json else { return decoder.mismatch(json, at) };
        Self {
            has_authoring: members.iter().any(|(key, _)| key == AUTHORING),
            has_other_keys: members.iter().any(|(key, _)| key != AUTHORING),
        }
    }

    fn encode(&self, old: Option<&Self>, target: Target) {
        let Some(members) = old.and(target.json.as_object_mut()) else {
            return target.set(Map::new());
        };
        members.retain(
            |key, _| if key == AUTHORING { self.has_authoring } else { self.has_other_keys },
        );
    }

    fn fallback() -> Self {
        Self::default()
    }
}
