//! Writes a typed value as JSON, over the JSON that an earlier version of it was read from.
//!
//! The two versions are compared part by part, and only the JSON of a part that differs is touched.
//! So unknown keys, key order, explicit `null`s and defaults, and malformed parts all stay.

use std::any::Any;
use std::borrow::Cow;

use rustc_hash::FxHashMap;
use serde_json::{Map, Value};

use super::{Path, Record, Shape, decode_value, pair_items};
use crate::{Id, with_stack};

/// A change lies inside a part that is malformed, so writing it would lose what stands there.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the value at {pointer} is not {expected}")]
pub struct EncodeError {
    pointer: String,
    expected: &'static str,
}

#[derive(Default)]
pub struct Encoder {
    /// What [`Self::quote`] has decoded, each with its JSON.
    quotes: Vec<(Box<dyn Any>, Value)>,
    first_error: Option<EncodeError>,
}

impl Encoder {
    /// Decodes JSON that is to become a part of a value. Wherever this encoder then finds that part
    /// added, it writes `json` itself, with its unknown keys, its key order and its errors. A part
    /// that takes the place of another is not added: it is written over the JSON of that one.
    pub fn quote<T: Shape>(&mut self, json: Value) -> T {
        let (typed, _) = decode_value::<T>(&json);
        self.quotes.push((Box::new(typed.clone()), json));
        typed
    }

    /// The JSON of a value that has none yet. Members that have their default are left out.
    pub fn encode<T: Shape>(&mut self, value: &T) -> Value {
        let mut json = Value::Null;
        with_stack(|| {
            Target { json: &mut json, at: &Path::Root, encoder: self }.write(value, None)
        });
        json
    }

    /// The JSON of `new`, given the `json` that `old` was decoded from.
    pub fn encode_over<T: Shape>(
        &mut self,
        new: &T,
        old: &T,
        mut json: Value,
    ) -> Result<Value, EncodeError> {
        with_stack(|| {
            Target { json: &mut json, at: &Path::Root, encoder: self }.write(new, Some(old));
        });
        self.first_error.take().map_or(Ok(json), Err)
    }

    fn quoted<T: Shape>(&self, part: &T) -> Option<&Value> {
        let found = self.quotes.iter().rfind(|(typed, _)| typed.downcast_ref() == Some(part));
        found.map(|(_, json)| json)
    }

    fn refuse(&mut self, at: &Path, expected: &'static str) {
        self.first_error.get_or_insert_with(|| EncodeError { pointer: at.to_string(), expected });
    }
}

/// The place in the JSON to which one part is written.
pub struct Target<'a> {
    pub(crate) json: &'a mut Value,
    at: &'a Path<'a>,
    encoder: &'a mut Encoder,
}

impl Target<'_> {
    pub(crate) fn write<T: Shape>(self, new: &T, old: Option<&T>) {
        if old == Some(new) {
            return;
        }
        // A part that was missing or `null` decoded to a default, and has no JSON to keep.
        let old = old.filter(|_| !self.json.is_null());
        // Quotes are found by value, and an edit can make an existing part equal to one. That part
        // must keep its own JSON, so only a part without an earlier version is looked up.
        if old.is_none()
            && let Some(quoted) = self.encoder.quoted(new)
        {
            return self.json.clone_from(quoted);
        }
        new.encode(old, self);
    }

    /// The same place, for writing to it more than once.
    pub(crate) fn reborrow(&mut self) -> Target<'_> {
        Target { json: self.json, at: self.at, encoder: self.encoder }
    }

    pub(crate) fn set(self, value: impl Into<Value>) {
        *self.json = value.into();
    }

    pub(crate) fn record<T: Record>(self, new: &T, old: Option<&T>) {
        let Self { json, at, encoder } = self;
        if old.is_none() {
            *json = Map::new().into();
        }
        let Value::Object(members) = json else { return encoder.refuse(at, "an object") };
        new.write_members(old, &mut MemberWriter { members, at, encoder, of_old_kind: Map::new() });
    }

    pub(super) fn list<T: Shape>(self, new: &[T], old: Option<&[T]>) {
        let Self { json, at, encoder } = self;
        let mut written = match (old, json.take()) {
            (None, _) => Vec::new(),
            (Some(_), Value::Array(items)) => items,
            (Some(_), _) => return encoder.refuse(at, "a list"),
        };
        let old = old.unwrap_or_default();
        let origins =
            pair_items(old, new, T::eq, |item| Cow::Owned(Encoder::default().encode(item)));
        let mut items = Vec::with_capacity(new.len());
        for (index, (item, origin)) in new.iter().zip(origins).enumerate() {
            let json = items.push_mut(origin.map_or(Value::Null, |from| written[from].take()));
            Target { json, at: &at.index(index), encoder }
                .write(item, origin.map(|from| &old[from]));
        }
        *json = items.into();
    }

    pub(super) fn entries<T: Shape>(self, new: &[(Id, T)], old: Option<&[(Id, T)]>) {
        let Self { json, at, encoder } = self;
        let mut written = match (old, json.take()) {
            (None, _) => Map::new(),
            (Some(_), Value::Object(members)) => members,
            (Some(_), _) => return encoder.refuse(at, "an object"),
        };
        let old = old.unwrap_or_default();
        let old_values: FxHashMap<Id, &T> = old.iter().map(|(key, value)| (*key, value)).collect();
        let new_values: FxHashMap<Id, &T> = new.iter().map(|(key, value)| (*key, value)).collect();
        let mut members = Map::new();
        for (position, (key, _)) in new.iter().enumerate() {
            // Of a repeated key the last value counts, at the position of the first.
            if members.contains_key(key.as_str()) {
                continue;
            }
            let value = new_values[key];
            // A new key with the value and the position of one that is gone is a rename.
            let origin = match old.get(position) {
                Some((gone, same))
                    if !old_values.contains_key(key)
                        && !new_values.contains_key(gone)
                        && same == value =>
                {
                    gone
                }
                _ => key,
            };
            let kept = written.get_mut(origin.as_str()).map(Value::take);
            let json = members.entry(key.as_str()).or_insert(kept.unwrap_or_default());
            Target { json, at: &at.key(key.as_str()), encoder }
                .write(value, old_values.get(origin).copied());
        }
        *json = members.into();
    }
}

/// One object that is being encoded.
pub(crate) struct MemberWriter<'a> {
    members: &'a mut Map<String, Value>,
    at: &'a Path<'a>,
    encoder: &'a mut Encoder,
    /// While the object changes its `kind`: the members of the old kind that the new one has not
    /// written yet, freshly encoded.
    of_old_kind: Map<String, Value>,
}

impl MemberWriter<'_> {
    pub(crate) fn write<T: Shape>(&mut self, key: &'static str, new: &T, old: Option<&T>) {
        if old == Some(new) {
            return;
        }
        if T::absent().as_ref() == Some(new) {
            self.members.shift_remove(key);
            return;
        }
        if let Some(before) = self.of_old_kind.shift_remove(key)
            && self.members.contains_key(key)
            && before == Encoder::default().encode(new)
        {
            return;
        }
        let json = self.members.entry(key).or_insert(Value::Null);
        Target { json, at: &self.at.key(key), encoder: self.encoder }.write(new, old);
    }

    /// A member that is already written stays, even if it changes to its default.
    pub(crate) fn write_unless_default<T: Shape + Default>(
        &mut self,
        key: &'static str,
        new: &T,
        old: Option<&T>,
    ) {
        if old.is_none() && *new == T::default() {
            self.members.shift_remove(key);
        } else {
            self.write(key, new, old);
        }
    }

    pub(crate) fn write_kind(&mut self, tag: &str, kind: &str) {
        self.of_old_kind.shift_remove(tag);
        if let Some(written) = self.members.get_mut(tag) {
            *written = kind.into();
        } else if !kind.is_empty() {
            // By convention the tag comes first, or second after an `id`.
            let position = usize::from(self.members.keys().next().is_some_and(|key| key == "id"));
            self.members.shift_insert(position, tag.into(), kind.into());
        }
    }

    /// Replaces the members of one kind by those of another. Unknown keys stay, and so does the
    /// JSON of a member that both kinds have with the same value.
    pub(crate) fn change_kind<T: Record>(&mut self, new: &T, old: &T) {
        if let Value::Object(members) = Encoder::default().encode(old) {
            self.of_old_kind = members;
        }
        new.write_members(None, self);
        for (key, _) in std::mem::take(&mut self.of_old_kind) {
            self.members.shift_remove(&key);
        }
    }
}
