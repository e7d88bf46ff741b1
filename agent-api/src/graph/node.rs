use std::ops::Deref;

use axiom_schema::Id;
use axiom_schema::graph::Node;
use axiom_schema::json::SyntaxError;
use axiom_schema::shape::{self, Shape, ShapeError, ShapeErrorKind};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::layout::Member;
use crate::references::Name;

/// A member of the document: its text, which is the truth, and the typed view of it, which it
/// derefs to.
pub(crate) struct Stored<T> {
    member: Member,
    typed: T,
    problems: Box<[ShapeError]>,
}

pub(crate) type StoredNode = Stored<Node>;

impl<T: Shape> Stored<T> {
    pub(crate) fn new(member: Member) -> Result<Self, SyntaxError> {
        let (typed, problems) = shape::decode(member.value())?;
        Ok(Self { member, typed, problems: problems.into() })
    }

    /// This with `to` for each mention of `name`, stored under `key`. `None` if that changes
    /// nothing.
    pub(crate) fn renamed(&self, name: Name, key: Id, to: Id) -> Result<Option<Self>, SyntaxError> {
        let respelled =
            name.respelled(self.member.value(), to, |visit| self.typed.for_each_mention(visit));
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
    pub(crate) fn key(&self) -> Id {
        self.member.key
    }

    pub(crate) fn member(&self) -> &Member {
        &self.member
    }

    /// All of its JSON, unknown keys included.
    pub(crate) fn to_value(&self) -> Value {
        self.member.to_value()
    }

    /// Whether both have the same JSON, however it is laid out.
    pub(crate) fn same_as(&self, other: &Self) -> bool
    where
        T: PartialEq,
    {
        // The typed views are at hand, and tell most pairs apart.
        self.member.value() == other.member.value()
            || (self.typed == other.typed
                && self.member.to_exact_value() == other.member.to_exact_value())
    }

    pub(crate) fn problems(&self) -> &[ShapeError] {
        &self.problems
    }

    /// Whether the typed view holds placeholders.
    pub(crate) fn is_malformed(&self) -> bool {
        self.problems.iter().any(|problem| problem.kind == ShapeErrorKind::Malformed)
    }

    pub(crate) fn has_repeated_key(&self) -> bool {
        self.problems.iter().any(|problem| problem.kind == ShapeErrorKind::DuplicateKey)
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
