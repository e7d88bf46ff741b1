//! The arguments that a form's text stands for, as a browser's controls write it.

use axiom_runtime::Value;
use axiom_schema::graph::{Parameter, Primitive, Type};
use axiom_schema::json;
use axum::http::StatusCode;

use crate::routes::answer::HttpError;

/// The authority checks the value against the parameter's type.
pub(super) fn argument(parameter: &Parameter, text: &str) -> Result<Value, HttpError> {
    let Some(declared) = &parameter.value_type else { return Ok(text.into()) };
    let rounded = || format!("cannot be read: {}", json::ROUNDED_INTEGER);
    let value = match declared.bare() {
        Type::Primitive { primitive: Primitive::String } => Ok(text.into()),
        // What a browser sends for an input that was left empty, and for a ticked box.
        _ if text.is_empty() => Ok(Value::Null),
        Type::Primitive { primitive: Primitive::Boolean } if text == "on" => Ok(true.into()),
        Type::Primitive { primitive: Primitive::Datetime } if lacks_offset(text) => {
            Err("is a time without an offset, which could be in any zone; send \
                 `new Date(text).toISOString()`"
                .into())
        }
        Type::Primitive {
            primitive: Primitive::Date | Primitive::Datetime | Primitive::Binary,
        }
        | Type::Enum { .. } => Ok(text.into()),
        Type::Primitive { primitive: Primitive::Number }
            if json::is_rounded_integer(text.trim()) =>
        {
            Err(rounded())
        }
        // A number input keeps what was typed, such as `.5` or `007`, which JSON does not allow.
        Type::Primitive { primitive: Primitive::Number } if let Some(number) = finite(text) => {
            Ok(number.into())
        }
        _ if json::check_integers(text).is_err() => Err(rounded()),
        _ => json::parse(&json::well_formed(text))
            .map_err(|_| format!("should be {declared}, written as JSON")),
    };
    value.map_err(|why| {
        HttpError::new(
            StatusCode::BAD_REQUEST,
            "ARGUMENT_TYPE_MISMATCH",
            format!("The part `{}` {why}.", parameter.id),
        )
    })
}

/// The argument for a parameter that has no part. A browser sends none for a box that is not
/// ticked.
pub(super) fn absent(parameter: &Parameter) -> Option<Value> {
    let is_boolean =
        parameter.value_type.as_ref().is_some_and(|declared| *declared.bare() == Type::BOOLEAN);
    (parameter.required && is_boolean).then_some(false.into())
}

fn finite(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

/// Whether it is what a `datetime-local` input sends.
fn lacks_offset(text: &str) -> bool {
    text.split_once('T')
        .is_some_and(|(_, time)| time.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.')))
}
