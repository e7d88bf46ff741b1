//! The functions that depend on their arguments alone, and mean the same wherever they are called.

mod numbers;
mod sequences;
mod time;

use axiom_schema::graph::Function;

use crate::{List, Value};

/// Why a function has no value for its arguments. It quotes none of them.
pub(crate) struct ArgumentError(pub String);

type Computed<T = Value> = Result<T, ArgumentError>;

/// One that is left out reads as null.
#[derive(Clone, Copy)]
struct Operands<'a>(&'a [Value]);

impl<'a> Operands<'a> {
    fn get(self, position: usize) -> &'a Value {
        self.0.get(position).unwrap_or(&Value::Null)
    }

    fn has(self, position: usize) -> bool {
        position < self.0.len()
    }

    fn mismatch(self, position: usize, wanted: &str) -> ArgumentError {
        let found = self.get(position).description();
        ArgumentError(format!("needs {wanted} as argument {}, but was given {found}", position + 1))
    }

    fn number(self, position: usize) -> Computed<f64> {
        match self.get(position) {
            Value::Number(number) if number.is_finite() => Ok(*number),
            _ => Err(self.mismatch(position, "a finite number")),
        }
    }

    fn integer(self, position: usize) -> Computed<i64> {
        const LARGEST_EXACT: f64 = ((1_u64 << f64::MANTISSA_DIGITS) - 1) as f64;
        match self.number(position)? {
            number if number.fract() == 0.0 && number.abs() <= LARGEST_EXACT => Ok(number as i64),
            _ => Err(ArgumentError(format!(
                "needs a whole number below 2^53 as argument {}",
                position + 1
            ))),
        }
    }

    fn text(self, position: usize) -> Computed<&'a str> {
        self.get(position).as_text().ok_or_else(|| self.mismatch(position, "a string"))
    }

    fn list(self, position: usize) -> Computed<&'a List> {
        self.get(position).as_list().ok_or_else(|| self.mismatch(position, "a collection"))
    }
}

/// The steps that a call takes at most. It is known before the call, so a limit can refuse it.
pub(crate) fn cost(function: Function, arguments: &[Value]) -> u64 {
    let operands = Operands(arguments);
    let weight: u64 = arguments.iter().map(Value::weight).sum();
    match (function, operands.get(0)) {
        (Function::List, _) | (Function::Size, Value::List(_)) => 0,
        (Function::Item, _) => sequences::item(operands).map_or(0, |(_, passed)| passed as u64),
        (Function::Join, Value::List(list)) => {
            weight + list.len() as u64 * operands.get(1).weight()
        }
        // Each byte may become a member of its own.
        (Function::Split, _) => 8 * weight,
        _ => weight,
    }
}

/// Calls a function whose origin is [`Addition`](axiom_schema::graph::Origin::Addition).
pub(crate) fn call(function: Function, arguments: &[Value]) -> Computed {
    use Function::*;
    let operands = Operands(arguments);
    match (function, operands.get(0)) {
        (List, _) => return Ok(arguments.to_vec().into()),
        (Includes, Value::List(list)) => {
            return Ok(list.iter().any(|member| member.equals(operands.get(1))).into());
        }
        _ if arguments.iter().any(Value::is_null) => return Ok(Value::Null),
        _ => {}
    }
    Ok(match function {
        AddTime => time::add(operands)?,
        TimeBetween => time::between(operands)?,
        DateOf => time::date_of(operands)?,
        Round => numbers::round(operands)?,
        Floor => operands.number(0)?.floor().into(),
        Ceil => operands.number(0)?.ceil().into(),
        Abs => operands.number(0)?.abs().into(),
        Min | Max => numbers::extreme(operands.list(0)?, function == Max)?,
        Quotient | Remainder => numbers::divide(operands, function == Remainder)?,
        Whole => (operands.integer(0)? as f64).into(),
        Finite => operands.number(0)?.into(),
        Split => sequences::split(operands.text(0)?, operands.text(1)?),
        Join => sequences::join(operands.list(0)?, operands.text(1)?)?,
        Item => sequences::item(operands)?.0.clone(),
        Slice => sequences::slice(operands)?,
        Size => (sequences::size(operands)? as f64).into(),
        Uppercase => operands.text(0)?.to_uppercase().into(),
        Includes => operands.text(0)?.contains(operands.text(1)?).into(),
        StartsWith => operands.text(0)?.starts_with(operands.text(1)?).into(),
        EndsWith => operands.text(0)?.ends_with(operands.text(1)?).into(),
        _ => unreachable!("the evaluator has the functions of Axiom itself"),
    })
}
