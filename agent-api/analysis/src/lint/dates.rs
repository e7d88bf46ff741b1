//! Text that stands where a `date` or a `datetime` belongs.

use axiom_schema::graph::{Expr, Primitive, Type};
use axiom_schema::shape::Shape;
use axiom_schema::times::{has_form, in_utc, is_date};

use crate::checker::Check;
use crate::rule::{INVALID_DATE, RawFinding};

const DATE: &str = "0000-00-00";

/// Reports `text` if `wanted` is a date or a datetime, and `text` is not of that form.
pub(super) fn form<'c>(
    cx: &'c mut Check,
    part: &impl Shape,
    text: &str,
    wanted: &Type,
) -> Option<&'c mut RawFinding> {
    let wanted_form = match wanted.bare() {
        // Empty text is how a form says "nothing chosen yet".
        _ if text.is_empty() => return None,
        Type::Primitive { primitive: Primitive::Date } if !is_date(text) => {
            "a real date as `YYYY-MM-DD`"
        }
        Type::Primitive { primitive: Primitive::Datetime } if in_utc(&text.into()).is_none() => {
            "an RFC 3339 datetime, such as `2030-12-31T23:59:00.000Z`"
        }
        _ => return None,
    };
    Some(cx.report(
        &INVALID_DATE,
        part,
        format!("expected {wanted_form}, but this is {}", quoted(text)),
    ))
}

/// Reports empty text that is stored as a field or a member. Only a whole state may have nothing
/// chosen yet.
pub(super) fn blank(cx: &mut Check, part: &impl Shape, wanted: &Type) {
    if let Type::Primitive { primitive: Primitive::Date | Primitive::Datetime } = wanted.bare() {
        cx.report(
            &INVALID_DATE,
            part,
            format!("empty text is no {}, so the server refuses this write", wanted.bare()),
        )
        .help("Write null, in a field that is not required.");
    }
}

/// Reports a datetime that is stored as a date, and the reverse.
pub(super) fn other_kind(cx: &mut Check, expr: &Expr, wanted: &Type) {
    let is_dated = |it: &Type| {
        matches!(it.bare(), Type::Primitive { primitive: Primitive::Date | Primitive::Datetime })
    };
    if !is_dated(wanted) {
        return;
    }
    if let Some(found) =
        cx.infer_precisely(expr).filter(|found| is_dated(found) && found.bare() != wanted.bare())
    {
        let message =
            format!("a {} is no {}, so the server refuses this write", found.bare(), wanted.bare());
        cx.report(&INVALID_DATE, expr, message)
            .help(format!("Declare the place as a {}.", found.bare()));
    }
}

/// Checks a literal that is ordered against a value of the type `other`. A date may bound a
/// datetime and the reverse, and so may a year or a month, since all of these order rightly as
/// text.
pub(super) fn ordered_against(cx: &mut Check, expr: &Expr, other: &Type) {
    let Some(text) = text_of(expr) else { return };
    let starts_with_date = text.get(..DATE.len()).is_some_and(is_date);
    if !starts_with_date && !has_form(text, "0000") && !is_date(&format!("{text}-01")) {
        form(cx, expr, text, other);
    }
}

fn text_of(expr: &Expr) -> Option<&str> {
    if let Expr::Literal { value } = expr { value.as_str() } else { None }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(axiom_schema::shortened(text, 60)).to_string()
}
