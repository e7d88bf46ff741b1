//! From a part of a typed value to the text that it was read from.

use std::any::Any;
use std::borrow::Cow;
use std::ops::Deref;

use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Json, Path, Shape};
use crate::json;

/// A typed value, which it derefs to, with its JSON text. It serializes as that text, so a copy
/// made from it keeps unknown keys and key order.
pub struct Written<'a, T> {
    typed: &'a T,
    text: &'a str,
}

impl<'a, T: Shape> Written<'a, T> {
    /// `typed` was decoded from `text`, which has been through [`json::well_formed`].
    pub fn new(typed: &'a T, text: &'a str) -> Self {
        Self { typed, text }
    }

    pub fn typed(&self) -> &'a T {
        self.typed
    }

    pub fn text(&self) -> &'a str {
        self.text
    }

    pub fn to_value(&self) -> Value {
        json::parse(self.text).expect("the text was decoded")
    }

    /// A value that is not written as an object has none.
    pub fn members(&self) -> WrittenMembers<'a, T> {
        WrittenMembers { typed: self.typed, texts: json::members(self.text).unwrap_or_default() }
    }
}

impl<T> Deref for Written<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.typed
    }
}

impl<T> Serialize for Written<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        JsonText { text: self.text, more: None }.serialize(serializer)
    }
}

/// The members of a [`Written`] object.
pub struct WrittenMembers<'a, T> {
    typed: &'a T,
    texts: Vec<(Cow<'a, str>, &'a str)>,
}

impl<'a, T: Shape> WrittenMembers<'a, T> {
    /// `member` must be a reference into the typed object, since its address gives its key. `None`
    /// if it is left out or `null`.
    pub fn get<M: Shape>(&self, member: &'a M) -> Option<Written<'a, M>> {
        let mut found = None;
        self.typed.for_each_part(|part: &dyn Any, at| {
            let Path::Key(Path::Root, key) = at else { return matches!(at, Path::Root) };
            if part.downcast_ref::<M>().is_some_and(|part| std::ptr::eq(part, member)) {
                found = self.texts.iter().rfind(|(written, _)| written == key);
            }
            // What a `Box` holds comes next, at the same path.
            true
        });
        found.filter(|(_, text)| *text != "null").map(|(_, text)| Written { typed: member, text })
    }

    /// The items of a member that is a list.
    pub fn items<Item: Shape>(&self, member: &'a Vec<Item>) -> Vec<Written<'a, Item>> {
        let Some(list) = self.get(member) else { return Vec::new() };
        let texts: Vec<&RawValue> = json::parse_shallow(list.text).unwrap_or_default();
        member.iter().zip(texts).map(|(typed, text)| Written { typed, text: text.get() }).collect()
    }
}

/// JSON text without repeated keys, which serializes as the value that it spells. That is quicker
/// than going through a `Value`, and unlike a `RawValue` it follows the serializer's layout.
///
/// The text must have been decoded before, since its depth is not checked again, and it must be
/// serialized inside [`json::with_stack`].
pub struct JsonText<'a> {
    pub text: &'a str,
    /// An object whose members the one in `text` gets too. A member that it already has is replaced
    /// where it stands.
    pub more: Option<&'a str>,
}

impl Serialize for JsonText<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (text, more) = (json::well_formed(self.text), self.more.map(json::well_formed));
        let mut tree: Json = json::parse_shallow(&text).map_err(S::Error::custom)?;
        if let (Json::Object(members), Some(more)) = (&mut tree, &more)
            && let Json::Object(added) = json::parse_shallow(more).map_err(S::Error::custom)?
        {
            for (key, value) in added {
                match members.iter_mut().find(|(found, _)| *found == key) {
                    Some((_, old)) => *old = value,
                    None => members.push((key, value)),
                }
            }
        }
        tree.serialize(serializer)
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => flag.serialize(serializer),
            Self::Number(number) => number.serialize(serializer),
            Self::String(text) => text.serialize(serializer),
            Self::Array(items) => serializer.collect_seq(items.iter()),
            Self::Object(members) => {
                serializer.collect_map(members.iter().map(|(key, value)| (key, value)))
            }
        }
    }
}
