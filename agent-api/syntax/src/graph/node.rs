use std::ops::Deref;

use axiom_schema::Id;
use axiom_schema::graph::Node;
use axiom_schema::json::{self, SyntaxError};
use axiom_schema::shape::{self, EncodeError, Encoder, Shape, ShapeError, ShapeErrorKind, Written};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::layout::Member;
use super::respell::respelled;

/// A member of the document: its text, which is what gets saved, and the typed view of that text,
/// which it derefs to.
pub struct Stored<T> {
    member: Member,
    typed: T,
    shape_errors: Box<[ShapeError]>,
}

pub type StoredNode = Stored<Node>;

impl<T: Shape> Stored<T> {
    pub fn new(member: Member) -> Result<Self, SyntaxError> {
        let (typed, shape_errors) = shape::decode(member.value())?;
        Ok(Self { member, typed, shape_errors: shape_errors.into() })
    }

    /// The JSON that this has once its typed view is `changed`. Whatever is the same in both views
    /// keeps its JSON, and so does all that neither holds.
    pub fn encoded(&self, changed: &T, encoder: &mut Encoder) -> Result<Value, EncodeError> {
        encoder.encode_over(changed, &self.typed, self.to_value())
    }

    /// Calls `read` with the typed view and its text, for copying parts as they are written.
    pub fn with_written<R>(&self, read: impl FnOnce(Written<T>) -> R) -> R {
        read(Written::new(&self.typed, &json::well_formed(self.member.value())))
    }

    /// This with `to` for each mention that `is_meant`, stored under `key`. `None` if that changes
    /// nothing.
    pub fn renamed(
        &self,
        is_meant: impl Fn(&axiom_schema::Mention) -> bool,
        key: Id,
        to: Id,
    ) -> Result<Option<Self>, SyntaxError> {
        let respelled = respelled(self.member.value(), is_meant, to, |visit| {
            self.typed.for_each_mention(visit)
        });
        if respelled.is_none() && key == self.key() {
            return Ok(None);
        }
        Self::new(self.member.with_text(key, respelled.as_deref().unwrap_or(self.member.value())))
            .map(Some)
    }
}

impl<T> Stored<T> {
    /// The id that it is stored under. The `id` inside a broken one may differ, so lookups and
    /// answers use this.
    pub fn key(&self) -> Id {
        self.member.key
    }

    pub fn member(&self) -> &Member {
        &self.member
    }

    /// All of its JSON, unknown keys included.
    pub fn to_value(&self) -> Value {
        self.member.to_value()
    }

    /// Whether both have the same JSON, however it is laid out.
    pub fn same_as(&self, other: &Self) -> bool
    where
        T: PartialEq,
    {
        // The typed views are at hand, and tell most pairs apart.
        self.member.value() == other.member.value()
            || (self.typed == other.typed
                && self.member.to_exact_value() == other.member.to_exact_value())
    }

    pub fn shape_errors(&self) -> &[ShapeError] {
        &self.shape_errors
    }

    /// Whether the typed view holds placeholders.
    pub fn is_malformed(&self) -> bool {
        self.shape_errors.iter().any(|error| error.kind == ShapeErrorKind::Malformed)
    }

    pub fn has_repeated_key(&self) -> bool {
        self.shape_errors.iter().any(|error| error.kind == ShapeErrorKind::DuplicateKey)
    }
}

impl<T> Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.typed
    }
}

impl<T> std::fmt::Debug for Stored<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.member.value())
    }
}

impl<T> Serialize for Stored<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        axiom_schema::with_stack(|| self.to_value().serialize(serializer))
    }
}
