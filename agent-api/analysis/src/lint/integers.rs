//! Integers that a running application would round, so that two ids become one.

use axiom_schema::json;
use serde_json::Value;

use crate::checker::Check;
use crate::rule::ROUNDED_INTEGER;

/// Below this, a double holds every integer.
const TWO_TO_THE_53: f64 = 9_007_199_254_740_992.0;

/// `value` is a seed or a literal.
pub(super) fn constant(cx: &mut Check, value: &Value) {
    if !has_large_number(value) {
        return;
    }
    // Parsing has already rounded an integer past 64 bits, so only the text tells it from one like
    // `1e30`.
    let literals =
        json::number_literals(cx.text).filter(|(_, literal)| json::is_rounded_integer(literal));
    let mut rounded: Vec<f64> = literals.filter_map(|(_, literal)| literal.parse().ok()).collect();
    rounded.sort_by(f64::total_cmp);
    report(cx, value, &rounded);
}

fn has_large_number(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            number.as_f64().is_some_and(|number| number.abs() >= TWO_TO_THE_53)
        }
        Value::Array(items) => items.iter().any(has_large_number),
        Value::Object(members) => members.values().any(has_large_number),
        _ => false,
    }
}

/// `rounded` has, in order, what the text's rounded integers became.
fn report(cx: &mut Check, value: &Value, rounded: &[f64]) {
    let is_rounded = match value {
        Value::Array(items) => {
            for item in items {
                report(cx, item, rounded);
            }
            return;
        }
        Value::Object(members) => {
            for member in members.values() {
                report(cx, member, rounded);
            }
            return;
        }
        Value::Number(number) if number.is_f64() => number
            .as_f64()
            .is_some_and(|double| rounded.binary_search_by(|it| it.total_cmp(&double)).is_ok()),
        _ => json::holds_rounded_integer(value),
    };
    if is_rounded {
        cx.report(&ROUNDED_INTEGER, value, json::ROUNDED_INTEGER);
    }
}
