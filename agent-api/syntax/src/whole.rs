//! Whole numbers in parameters.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// Takes `2.0` for `2`, as JSON Schema's `integer` does. A position or depth past 2³¹ means the
/// same as that.
pub fn whole<'de, D: Deserializer<'de>, T: TryFrom<i64>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let Some(number) = Option::<f64>::deserialize(deserializer)? else { return Ok(None) };
    let bounded = i64::from(number as i32);
    let converted = T::try_from(bounded).ok().filter(|_| number.fract() == 0.0);
    converted.map(Some).ok_or_else(|| {
        D::Error::custom(format!("expected a whole number in range, found {number}"))
    })
}
