//! Whether two JSON values mean the same.

use serde_json::{Number, Value};

/// Key order is ignored, and `1.0` is `1`. Two integers differ even if they round to the same
/// double.
pub fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len()
                && one.iter().all(|(key, a)| other.get(key).is_some_and(|b| is_same(a, b)))
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(a, b)| is_same(a, b))
        }
        (Value::Number(one), Value::Number(other)) => is_same_number(one, other),
        _ => one == other,
    }
}

pub(crate) fn is_same_number(one: &Number, other: &Number) -> bool {
    let whole = |number: &Number| number.as_i128().or(number.as_f64().map(|double| double as i128));
    one.as_f64() == other.as_f64() && whole(one) == whole(other)
}

/// [`is_same`] for values that may be absent.
pub fn agree(one: Option<&Value>, other: Option<&Value>) -> bool {
    one.zip(other).map_or(one.is_none() && other.is_none(), |(one, other)| is_same(one, other))
}
