//! Compact text: expressions, locations and types on one line. `docs/compact.md` gives the grammar.

mod print;
mod words;

use axiom_schema::graph::{Expr, Location, Type};
use serde_json::Value;

/// What a text spells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Expression,
    Location,
    Type,
}

impl Form {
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

/// An expression on one line without control characters: as compact text, or as JSON where the text would lose
/// something. `None` if the value has no `kind` of an expression.
pub(crate) fn expression(value: &Value) -> Option<String> {
    Form::Expression.line(value)
}

/// The same for a location.
pub(crate) fn location(value: &Value) -> Option<String> {
    Form::Location.line(value)
}
