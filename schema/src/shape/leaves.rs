//! The shapes of scalars and containers.

use std::borrow::Cow;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::{
    Decoder, Json, MemberWriter, Members, Part, Path, Record, Shape, Target, Visitor, VisitorMut,
};
use crate::{FieldId, Id, Mention, Role};

macro_rules! scalar {
    ($($name:ty, $expected:literal, $pattern:pat => $value:expr, $encode:expr;)*) => {$(
        impl Shape for $name {
            const EXPECTED: &'static str = $expected;

            fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self {
                if let $pattern = json { $value } else { decoder.mismatch(json, at) }
            }

            fn encode(&self, _: Option<&Self>, target: Target) {
                target.set($encode(self));
            }

            fn fallback() -> Self {
                Self::default()
            }
        }
    )*};
}

scalar! {
    bool, "a boolean", Json::Bool(flag) => *flag, bool::clone;
    f64, "a number", Json::Number(number) => number.as_f64().unwrap_or_default(), number;
    String, "a string", Json::String(text) => text.to_string(), String::as_str;
    Opaque, "an object", Json::Object(_) => Opaque, |_| serde_json::Map::new();
}

/// A whole number is written without a point.
fn number(number: &f64) -> Value {
    /// A double holds every integer up to this.
    const EXACT: f64 = (1_u64 << 53) as f64;
    let is_whole = number.fract() == 0.0 && number.abs() <= EXACT;
    if is_whole { Value::from(*number as i64) } else { Value::from(*number) }
}

macro_rules! identifier {
    ($($name:ident, $expected:literal;)*) => {$(
        impl Shape for $name {
            const EXPECTED: &'static str = $expected;

            fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self {
                json.as_str().map_or_else(|| decoder.mismatch(json, at), Self::new)
            }

            fn encode(&self, _: Option<&Self>, target: Target) {
                target.set(self.as_str());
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

    fn encode(&self, _: Option<&Self>, target: Target) {
        target.set(self.clone());
    }

    fn fallback() -> Self {
        Self::Null
    }

    fn walk_mut(&mut self, at: &Path, visitor: VisitorMut) {
        match self {
            Self::Array(items) => visit_items_mut(items, at, visitor),
            Self::Object(members) => {
                for (key, value) in members {
                    value.visit_mut(&at.key(key), visitor);
                }
            }
            _ => {}
        }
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

fn visit_items_mut(items: &mut [impl Shape], at: &Path, visitor: VisitorMut) {
    for (index, item) in items.iter_mut().enumerate() {
        item.visit_mut(&at.index(index), visitor);
    }
}

impl<T: Shape> Shape for Option<T> {
    const EXPECTED: &'static str = T::EXPECTED;

    fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self {
        Some(T::decode(json, at, decoder))
    }

    fn encode(&self, old: Option<&Self>, target: Target) {
        match self {
            Some(value) => target.write(value, old.and_then(Self::as_ref)),
            None => target.set(Value::Null),
        }
    }

    fn fallback() -> Self {
        None
    }

    fn walk_mut(&mut self, at: &Path, visitor: VisitorMut) {
        if let Some(value) = self {
            value.visit_mut(at, visitor);
        }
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
    ($($name:ident: $inner_mut:path),*) => {$(
        impl<T: Shape> Shape for $name<T> {
            const EXPECTED: &'static str = T::EXPECTED;

            fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self {
                Self::new(T::decode(json, at, decoder))
            }

            fn encode(&self, old: Option<&Self>, target: Target) {
                target.write::<T>(self, old.map(|old| &**old));
            }

            fn fallback() -> Self {
                Self::new(T::fallback())
            }

            fn walk_mut(&mut self, at: &Path, visitor: VisitorMut) {
                T::visit_mut($inner_mut(self), at, visitor);
            }

            fn walk(&self, at: &Path, role: Role, visitor: &mut impl Visitor) {
                T::visit(self, at, role, visitor);
            }
        }
    )*};
}

pointer!(Box: Box::as_mut, Arc: Arc::make_mut);

impl<T: Record> Record for Box<T> {
    fn from_members(members: &mut Members) -> Self {
        Self::new(T::from_members(members))
    }

    fn write_members(&self, old: Option<&Self>, writer: &mut MemberWriter) {
        T::write_members(self, old.map(|old| &**old), writer);
    }
}

macro_rules! list {
    ($($name:ty: $items_mut:path),*) => {$(
        impl<T: Shape> Shape for $name {
            const EXPECTED: &'static str = "an array";

            fn decode(json: &Json, at: &Path, decoder: &mut Decoder) -> Self {
                let Json::Array(items) = json else { return decoder.mismatch(json, at) };
                let items = items.iter().enumerate();
                items.map(|(index, item)| T::decode(item, &at.index(index), decoder)).collect()
            }

            fn encode(&self, old: Option<&Self>, target: Target) {
                target.list(self, old.map(|old| &old[..]));
            }

            fn walk_mut(&mut self, at: &Path, visitor: VisitorMut) {
                visit_items_mut($items_mut(self), at, visitor);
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

list!(Vec<T>: Vec::as_mut_slice, Arc<[T]>: Arc::make_mut);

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

    /// Adds an entry at the end, unless there is one with this key.
    pub fn insert_if_absent(&mut self, key: Id, value: T) {
        if self.get(key).is_none() {
            self.0.push((key, value));
        }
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

    fn encode(&self, old: Option<&Self>, target: Target) {
        target.entries(&self.0, old.map(|old| &old.0[..]));
    }

    fn walk_mut(&mut self, at: &Path, visitor: VisitorMut) {
        for (key, value) in &mut self.0 {
            value.visit_mut(&at.key(key.as_str()), visitor);
        }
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
