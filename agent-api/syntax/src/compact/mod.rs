//! Compact text: expressions, locations and types on one line. `docs/reference/compact.md` gives
//! the grammar.

mod parameter;
mod parse;
mod print;
mod respell;
mod scan;
#[cfg(test)]
mod tests;
mod tree;
mod within;
mod words;

use std::borrow::Cow;

use axiom_schema::graph::{Expr, Location, Type};
use schemars::JsonSchema;
use serde_json::Value;

pub use parameter::Expanded;
pub use respell::{with_id_renamed, with_value_renamed};
pub use within::{expand, node, node_open_at, plain_node};

/// What a text spells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Expression,
    Location,
    Type,
}

impl Form {
    const ALL: [Self; 3] = [Self::Expression, Self::Location, Self::Type];

    /// The one key of the object that holds the text.
    fn key(self) -> &'static str {
        match self {
            Self::Expression => "$expr",
            Self::Location => "$loc",
            Self::Type => "$type",
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Expression => "an expression",
            Self::Location => "a location",
            Self::Type => "a type",
        }
    }

    fn schema_name(self) -> Cow<'static, str> {
        match self {
            Self::Expression => Expr::schema_name(),
            Self::Location => Location::schema_name(),
            Self::Type => Type::schema_name(),
        }
    }

    fn kinds(self) -> &'static [&'static str] {
        match self {
            Self::Expression => Expr::KINDS,
            Self::Location => Location::KINDS,
            Self::Type => Type::KINDS,
        }
    }

    fn line(self, value: &Value) -> Option<String> {
        let is_one = self.kinds().contains(&value.get("kind")?.as_str()?);
        is_one.then(|| print::print(self, value).unwrap_or_else(|| print::plain(value)))
    }
}

/// An expression on one line without control characters: as compact text, or as JSON where the text
/// would lose something. `None` if the value has no `kind` of an expression.
pub fn expression(value: &Value) -> Option<String> {
    Form::Expression.line(value)
}

/// Any JSON on one line, with text for whatever looks like an expression, a location or a type. It
/// is for people, and cannot be parsed again.
pub fn readable(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(readable).collect::<Vec<_>>().join(", "))
        }
        Value::Object(members) => {
            Form::ALL.into_iter().find_map(|form| print::print(form, value)).unwrap_or_else(|| {
                let shown = members
                    .iter()
                    .map(|(key, value)| format!("{}: {}", Value::from(&**key), readable(value)));
                format!("{{{}}}", shown.collect::<Vec<_>>().join(", "))
            })
        }
        scalar => print::plain(scalar),
    }
}

/// Like [`expression`], for a location.
pub fn location(value: &Value) -> Option<String> {
    Form::Location.line(value)
}
