//! The shapes of scalars and containers.

use std::borrow::Cow;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::{Decoder, Json, Members, Part, Path, Record, Shape, Visitor};
use crate::{FieldId, Id, Mention, Role};

macro_rules! scalar {
    ($($name:ty, $expected:literal, $pattern:pat => $value:expr;)*) => {$(
        impl Shape for $name {
            const EXPECTED: &'static str = $expected;

            fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self {
                if let $pattern = json { $value } else { decoder.mismatch(json, at) }
            }

            fn fallback() -> Self {
                Self::default()
            }
        }
    )*};
}

scalar! {
    bool, "a boolean", Json::Bool(flag) => *flag;
    f64, "a number", Json::Number(number) => number.as_f64().unwrap_or_default();
    String, "a string", Json::String(text) => text.to_string();
    Opaque, "an object", Json::Object(_) => Opaque;
}

macro_rules! identifier {
    ($($name:ident, $expected:literal;)*) => {$(
        impl Shape for $name {
            const EXPECTED: &'static str = $expected;

            fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self {
                json.as_str().map_or_else(|| decoder.mismatch(json, at), Self::new)
            }

            fn fallback() -> Self {
                Self::new("")
            }

            fn is_blank(json: &Json) -> bool {
                matches!(json, Json::Null) || json.as_str() == Some("")
            }

            fn walk(&self, path: &Path, role: Role, visitor: &mut impl Visitor) {
                visitor.mention(Mention { id: (*self).into(), role, is_key: false, path });
            }
        }
    )*};
}

identifier! {
    Id, "a string (an id)";
    FieldId, "a string (a field id)";
}

impl From<FieldId> for Id {
    fn from(field: FieldId) -> Self {
        field.0
    }
}

/// An object whose content nothing here reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, JsonSchema)]
#[schemars(inline, with = "serde_json::Map<String, Value>")]
pub struct Opaque;

impl Shape for Value {
    const EXPECTED: &'static str = "any JSON value";

    fn decode(json: &Json, _: &Path, _: &mut Decoder) -> Self {
        json.to_value()
    }

    fn fallback() -> Self {
        Self::Null
    }

    fn walk(&self, at: &Path, role: Role, visitor: &mut impl Visitor) {
        match self {
            Self::Array(items) => visit_items(items, at, role, visitor),
            Self::Object(members) => {
                for (key, value) in members {
                    let path = &at.key(key);
                    if role != Role::Nothing {
                        visitor.mention(Mention { id: Id::new(key), role, is_key: true, path });
                    }
                    value.visit(path, role, visitor);
                }
            }
            _ => {}
        }
    }
}

fn visit_items(items: &[impl Shape], at: &Path, role: Role, visitor: &mut impl Visitor) {
    for (index, item) in items.iter().enumerate() {
        item.visit(&at.index(index), role, visitor);
    }
}

impl<T: Shape> Shape for Option<T> {
    const EXPECTED: &'static str = T::EXPECTED;

    fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self {
        Some(T::decode(json, at, decoder))
    }

    fn fallback() -> Self {
        None
    }

    fn absent() -> Option<Self> {
        Some(None)
    }

    fn is_blank(json: &Json) -> bool {
        T::is_blank(json)
    }

    fn visit(&self, at: &Path, role: Role, visitor: &mut impl Visitor) {
        if let Some(value) = self {
            visitor.part(Part::of(self), at);
            value.visit(at, role, visitor);
        }
    }
}

macro_rules! pointer {
    ($($name:ident),*) => {$(
        impl<T: Shape> Shape for $name<T> {
            const EXPECTED: &'static str = T::EXPECTED;

            fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self {
                Self::new(T::decode(json, at, decoder))
            }

            fn fallback() -> Self {
                Self::new(T::fallback())
            }

            fn walk(&self, at: &Path, role: Role, visitor: &mut impl Visitor) {
                T::visit(self, at, role, visitor);
            }
        }
    )*};
}

pointer!(Box, Arc);

impl<T: Record> Record for Box<T> {
    fn from_members(members: &mut Members) -> Self {
        Self::new(T::from_members(members))
    }
}

macro_rules! list {
    ($($name:ty),*) => {$(
        impl<T: Shape> Shape for $name {
            const EXPECTED: &'static str = "an array";

            fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self {
                let Json::Array(items) = json else { return decoder.mismatch(json, at) };
                items.iter().enumerate().map(|(index, item)| T::decode(item, &at.index(index), decoder)).collect()
            }

            fn fallback() -> Self {
                Self::default()
            }

            fn walk(&self, at: &Path, role: Role, visitor: &mut impl Visitor) {
                visit_items(self, at, role, visitor);
            }
        }
    )*};
}

list!(Vec<T>, Arc<[T]>);

/// An object keyed by ids, in the order it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Entries<T>(Vec<(Id, T)>);

impl<T> Entries<T> {
    pub fn get(&self, key: Id) -> Option<&T> {
        self.0.iter().rfind(|(found, _)| *found == key).map(|(_, value)| value)
    }

    pub fn iter(&self) -> std::slice::Iter<'_, (Id, T)> {
        self.0.iter()
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.0.iter().map(|(_, value)| value)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T> FromIterator<(Id, T)> for Entries<T> {
    fn from_iter<I: IntoIterator<Item = (Id, T)>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl<T> Default for Entries<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Shape> Shape for Entries<T> {
    const EXPECTED: &'static str = "an object";

    fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self {
        let Json::Object(members) = json else { return decoder.mismatch(json, at) };
        Self(
            members
                .iter()
                .map(|(key, value)| (Id::new(key), T::decode(value, &at.key(key), decoder)))
                .collect(),
        )
    }

    fn fallback() -> Self {
        Self::default()
    }

    fn walk(&self, at: &Path, role: Role, visitor: &mut impl Visitor) {
        for (key, value) in &self.0 {
            let path = &at.key(key.as_str());
            visitor.part(Part::of(key), path);
            visitor.mention(Mention { id: *key, role, is_key: true, path });
            value.visit(path, Role::Nothing, visitor);
        }
    }
}

impl<T: JsonSchema> JsonSchema for Entries<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Entries_of_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "additionalProperties": generator.subschema_for::<T>()})
    }
}
