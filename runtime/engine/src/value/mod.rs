//! The values that an application computes with. They are immutable and shared, so a clone costs
//! nothing.

mod compare;
mod json;
mod list;
mod long;
mod record;
mod row_id;
#[cfg(test)]
mod tests;
mod text;
mod wire;

use smol_str::SmolStr;

pub(crate) use compare::Key;
pub use list::{List, Table};
pub(crate) use long::{KEY_BOUND, LONG, LongList};
pub use record::Record;
pub use row_id::RowId;
pub use text::KeyOrder;

/// A JSON value, except that a number may be NaN or infinite. `==` compares structure and ignores
/// key order.
#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    Text(SmolStr),
    List(List),
    Record(Record),
}

/// How big a value would be if nothing in it were shared. Sharing lets a few steps build a value
/// too big to print or too deep to drop, so every container knows this without being walked.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    /// One for each value, and one for every eight bytes of text.
    pub weight: u32,
    pub depth: u32,
}

impl Size {
    fn of_members<'a>(members: impl Iterator<Item = &'a Value>) -> Self {
        members.map(Value::size).fold(Self { weight: 1, depth: 1 }, |total, member| Self {
            weight: total.weight.saturating_add(member.weight),
            depth: total.depth.max(member.depth + 1),
        })
    }
}

impl Value {
    /// The member `key`, if this is a record that has it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.as_record()?.get(key)
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether the value passes as a condition.
    pub fn is_truthy(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(flag) => *flag,
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::Text(text) => !text.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Record(_) => true,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    pub fn as_record(&self) -> Option<&Record> {
        if let Self::Record(record) = self { Some(record) } else { None }
    }

    /// The member `key`, or null.
    pub fn field(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&Self::Null)
    }

    /// What sort of value this is, for a message that must not quote it.
    pub fn description(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(number) if number.is_finite() => "a number",
            Self::Number(_) => "not a finite number",
            Self::Text(_) => "a string",
            Self::List(_) => "a collection",
            Self::Record(_) => "a record",
        }
    }

    pub(crate) fn size(&self) -> Size {
        match self {
            Self::Text(text) => {
                Size { weight: u32::try_from(text.len() / 8 + 1).unwrap_or(u32::MAX), depth: 0 }
            }
            Self::List(list) => list.size(),
            Self::Record(record) => record.size(),
            _ => Size { weight: 1, depth: 0 },
        }
    }

    /// One for each value within it, and one for every eight bytes of text. Limits count in this
    /// unit, and it is known without a walk.
    pub fn weight(&self) -> u64 {
        self.size().weight.into()
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Null => formatter.write_str("null"),
            Self::Bool(flag) => flag.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
            Self::List(list) => list.fmt(formatter),
            Self::Record(record) => record.fmt(formatter),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $case:ident),*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$case(source.into())
            }
        }
    )*};
}

value_from!(
    bool => Bool, f64 => Number, &str => Text, String => Text, SmolStr => Text,
    Vec<Value> => List, List => List, Record => Record
);
