//! The number and the types of the arguments of the functions that convert nothing, and so fail on
//! an argument that does not fit.

use axiom_engine::{Value, constant};
use axiom_schema::graph::{Expr, Function, Primitive, Type};

use super::fit;
use crate::checker::Check;
use crate::rule::TYPE_CONFUSION;

const UNITS: [&str; 7] = ["ms", "s", "min", "h", "d", "month", "year"];

/// What one argument must be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operand {
    Number,
    Integer,
    Divisor,
    Text,
    Time,
    Unit,
    /// A unit that always has the same length.
    FixedUnit,
    Zone,
    List,
    Texts,
    NumbersOrTexts,
    TextOrList,
    Anything,
}

/// What a function takes, and how many of the last of those may be left out. `None` if it converts
/// its arguments or takes any.
pub(super) fn operands_of(function: Function) -> Option<(&'static [Operand], usize)> {
    use {Function as F, Operand::*};
    Some(match function {
        F::AddTime => (&[Time, Number, Unit], 0),
        F::TimeBetween => (&[Time, Time, FixedUnit], 0),
        F::DateOf => (&[Time, Zone], 1),
        F::Round => (&[Number, Integer], 1),
        F::Floor | F::Ceil | F::Abs | F::Finite => (&[Number], 0),
        F::Whole => (&[Integer], 0),
        F::Quotient | F::Remainder => (&[Integer, Divisor], 0),
        F::Min | F::Max => (&[NumbersOrTexts], 0),
        F::Split | F::StartsWith | F::EndsWith => (&[Text, Text], 0),
        F::Uppercase => (&[Text], 0),
        F::Join => (&[Texts, Text], 0),
        F::Item => (&[List, Integer], 0),
        F::Slice => (&[TextOrList, Integer, Integer], 1),
        F::Size => (&[TextOrList], 0),
        F::Includes => (&[TextOrList, Anything], 0),
        F::Required
        | F::IsEmpty
        | F::NonEmpty
        | F::Length
        | F::Contains
        | F::Concat
        | F::Coalesce
        | F::OneOf
        | F::Count
        | F::Sum
        | F::Lowercase
        | F::ToString
        | F::Now
        | F::Uuid
        | F::Trim
        | F::SubstringBefore
        | F::SubstringAfter
        | F::List
        | F::Unknown(_) => return None,
    })
}

impl Operand {
    fn description(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::Integer => "a whole number",
            Self::Divisor => "a whole number other than 0",
            Self::Text => "a string",
            Self::Time => "a date or a datetime",
            Self::Unit => r#"one of the units "ms", "s", "min", "h", "d", "month" and "year""#,
            Self::FixedUnit => r#"one of the units "ms", "s", "min", "h" and "d""#,
            Self::Zone => r#"an IANA time zone, such as "Europe/Oslo""#,
            Self::List => "a collection",
            Self::Texts => "a collection of strings",
            Self::NumbersOrTexts => "a collection of numbers, strings or times",
            Self::TextOrList => "a string or a collection",
            Self::Anything => "a value",
        }
    }

    /// A value that fits, and that makes no other argument fail.
    fn sample(self) -> Value {
        match self {
            Self::Number | Self::Integer => 0.0.into(),
            Self::Divisor => 1.0.into(),
            Self::Text | Self::Anything => "".into(),
            Self::Time => "2030-01-01T00:00:00.000Z".into(),
            Self::Unit | Self::FixedUnit => "ms".into(),
            Self::Zone => "UTC".into(),
            Self::List | Self::Texts | Self::NumbersOrTexts | Self::TextOrList => Vec::new().into(),
        }
    }

    /// Whether some value of this type fits.
    fn may_be(self, found: &Type) -> bool {
        let is_text = |found: &Type| !fit::differ(found, &Type::STRING);
        let is_number = |found: &Type| !fit::differ(found, &Type::NUMBER);
        let is_time = matches!(
            found.bare(),
            Type::Primitive { primitive: Primitive::Date | Primitive::Datetime }
        );
        match self {
            Self::Number | Self::Integer | Self::Divisor => is_number(found),
            Self::Text | Self::Time => is_text(found),
            Self::Unit | Self::FixedUnit | Self::Zone => is_text(found) && !is_time,
            Self::List => found.item().is_some(),
            Self::Texts => found.item().is_some_and(is_text),
            Self::NumbersOrTexts => found.item().is_some_and(|it| is_number(it) || is_text(it)),
            Self::TextOrList => is_text(found) || found.item().is_some(),
            Self::Anything => true,
        }
    }
}

/// There are as many `arguments` as the function takes.
pub(super) fn arguments(cx: &mut Check, function: Function, arguments: &[Expr]) {
    let Some((operands, _)) = operands_of(function) else { return };
    for (position, argument) in arguments.iter().enumerate() {
        Place { function, operands, position }.check(cx, argument);
    }
}

/// The place of one argument.
struct Place {
    function: Function,
    operands: &'static [Operand],
    position: usize,
}

impl Place {
    fn check(&self, cx: &mut Check, argument: &Expr) {
        let wanted = self.operands[self.position];
        let (found, text) = match argument {
            Expr::Conditional { when_true, when_false, .. } => {
                self.check(cx, when_true);
                return self.check(cx, when_false);
            }
            Expr::Literal { value } if self.takes(value) => return,
            Expr::Literal { value } => {
                (axiom_schema::shortened(&value.to_string(), 60).to_string(), value.as_str())
            }
            _ => match cx.infer_precisely(argument) {
                Some(found) if !fit::is_unknown(&found) && !wanted.may_be(&found) => {
                    (found.to_string(), None)
                }
                _ => return,
            },
        };
        let (function, description) = (self.function, wanted.description());
        let message = format!("`{function}` needs {description}, but this is {found}");
        let raw = cx.report(&TYPE_CONFUSION, argument, message);
        raw.help(format!("Pass {description}: this function converts nothing."));
        if let Some(word) = text.filter(|_| matches!(wanted, Operand::Unit | Operand::FixedUnit)) {
            raw.suggest(word, UNITS.into_iter().filter(|unit| self.takes(&(*unit).into())));
        }
    }

    /// Asks the engine, which alone knows the units and the time zones.
    fn takes(&self, constant: &serde_json::Value) -> bool {
        let mut arguments: Vec<_> = self.operands.iter().map(|operand| operand.sample()).collect();
        arguments[self.position] = constant.into();
        constant::call(self.function, arguments).is_some()
    }
}
