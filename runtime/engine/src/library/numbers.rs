//! Rounding, extremes and whole division.

use super::{ArgumentError, Computed, Operands};
use crate::{List, Value};

/// No double has a digit further than this from the point.
const MAX_DIGITS: i64 = 400;

/// Rounds the shortest decimal spelling, so that 1.005 is a half although its double is below one.
pub(super) fn round(operands: Operands) -> Computed {
    let number = operands.number(0)?;
    let places = if operands.has(1) { operands.integer(1)? } else { 0 };
    let places = places.clamp(-MAX_DIGITS, MAX_DIGITS);

    let spelled = format!("{:e}", number.abs());
    let (mantissa, exponent) = spelled.split_once('e').expect("the format has an exponent");
    let digits: Vec<u8> = mantissa.bytes().filter(u8::is_ascii_digit).map(|it| it - b'0').collect();
    let exponent: i64 = exponent.parse().expect("the exponent is an integer");
    let Ok(kept) = usize::try_from(exponent + 1 + places) else { return Ok(0.0.into()) };
    let Some(first_dropped) = digits.get(kept) else { return Ok(number.into()) };

    let truncated =
        digits[..kept].iter().fold(0_u64, |total, digit| total * 10 + u64::from(*digit));
    let whole = truncated + u64::from(*first_dropped >= 5);
    let rounded: f64 = format!("{whole}e{}", -places).parse().expect("that spells a number");
    Ok(if whole == 0 { 0.0 } else { rounded.copysign(number) }.into())
}

/// Null members are passed over, as a query's aggregates do.
pub(super) fn extreme(members: &List, is_greatest: bool) -> Computed {
    let mut best = &Value::Null;
    for member in members.iter() {
        match (best, member) {
            (_, Value::Null) => {}
            (Value::Null, Value::Number(_) | Value::Text(_)) => best = member,
            (Value::Number(_), Value::Number(_)) | (Value::Text(_), Value::Text(_)) => {
                let order = member.total_order(best);
                if order.is_ne() && order.is_gt() == is_greatest {
                    best = member;
                }
            }
            _ => return Err(ArgumentError("needs only numbers, or only strings".into())),
        }
    }
    Ok(best.clone())
}

/// Both the quotient and the remainder come from a division that truncates toward zero.
pub(super) fn divide(operands: Operands, gives_remainder: bool) -> Computed {
    let (dividend, divisor) = (operands.integer(0)?, operands.integer(1)?);
    if divisor == 0 {
        return Err(ArgumentError("cannot divide by zero".into()));
    }
    let result = if gives_remainder { dividend % divisor } else { dividend / divisor };
    Ok((result as f64).into())
}
