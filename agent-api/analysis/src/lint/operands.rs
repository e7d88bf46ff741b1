//! The types and the number of operands, and the types of conditions.

use axiom_schema::graph::{
    BinaryOperator, Expr, Function, Kind, Primitive, Type, UnaryOperator, Widget,
};

use super::fit::{self, Slot};
use super::{dates, functions};
use crate::checker::Check;
use crate::rule::{NON_BOOLEAN_CONDITION, TYPE_CONFUSION};

pub(super) fn node(cx: &mut Check) {
    cx.node.for_each_condition(&mut |rule| condition(cx, rule));
    if let Some(Widget::Repeat { source, .. }) = cx.node.as_widget() {
        member_type(cx, source);
    }
}

pub(super) fn expression(cx: &mut Check, expr: &Expr) {
    use BinaryOperator::{Add, And, Divide, Eq, Gt, Gte, Lt, Lte, Multiply, Neq, Or, Subtract};
    match expr {
        Expr::Binary { operator, left, right } => match operator {
            And | Or => {
                for operand in [left, right] {
                    condition(cx, operand);
                }
            }
            Eq | Neq => equality(cx, left, right),
            Gt | Gte | Lt | Lte => order(cx, left, right),
            Add | Subtract | Multiply | Divide => {
                for operand in [left, right] {
                    number(cx, operand);
                }
            }
            BinaryOperator::Unknown(_) => {}
        },
        Expr::Unary { operator: UnaryOperator::Negate, operand } => number(cx, operand),
        Expr::Unary { operator: UnaryOperator::Not, operand: rule }
        | Expr::Conditional { condition: rule, .. } => condition(cx, rule),
        Expr::Call { function, arguments } => call(cx, expr, *function, arguments),
        Expr::Flatten { source } => _ = member_type(cx, source),
        _ => {
            if let Some(each) = expr.iteration() {
                member_type(cx, each.source);
            }
        }
    }
}

fn known_type(cx: &Check, expr: &Expr) -> Option<Type> {
    cx.infer_precisely(expr).filter(|found| !fit::is_unknown(found))
}

/// Testing whether an optional value or a record is there is usual, so neither is reported.
pub(super) fn condition(cx: &mut Check, rule: &Expr) {
    let is_suspect =
        |found: &Type| *found != Type::BOOLEAN && !found.is_optional() && found.entity().is_none();
    if let Some(found) = known_type(cx, rule).filter(is_suspect) {
        cx.report(
            &NON_BOOLEAN_CONDITION,
            rule,
            format!("a condition is true or false, but this is {found}"),
        );
    }
}

/// Reports a source that is no collection.
pub(super) fn member_type(cx: &mut Check, source: &Expr) -> Option<Type> {
    let found = known_type(cx, source)?;
    if found.item().is_none() {
        cx.report(&TYPE_CONFUSION, source, format!("expected a collection, but this is {found}"))
            .help("Read a collection here, such as a state or a field that holds one.");
    }
    found.item().cloned()
}

fn number(cx: &mut Check, operand: &Expr) {
    let Some(found) = known_type(cx, operand).filter(|found| *found.bare() != Type::NUMBER) else {
        return;
    };
    let is_numeric = |text: &str| text.trim().is_empty() || text.trim().parse::<f64>().is_ok();
    let may_convert = match (operand, found.bare()) {
        (Expr::Literal { value }, _) => value.as_str().is_none_or(is_numeric),
        (_, Type::Primitive { primitive }) => {
            matches!(primitive, Primitive::String | Primitive::Boolean)
        }
        (_, Type::Enum { values }) => values.iter().any(|value| is_numeric(value)),
        _ => false,
    };
    let raw = cx.report(
        &TYPE_CONFUSION,
        operand,
        format!("arithmetic needs a number, but this is {found}"),
    );
    raw.help("Use a number. `concat` joins text, and `count` counts a collection.");
    if may_convert {
        raw.warning();
    }
}

fn equality(cx: &mut Check, left: &Expr, right: &Expr) {
    let (subject, other) =
        if matches!(left, Expr::Literal { .. }) { (right, left) } else { (left, right) };
    if let Some(found) = known_type(cx, subject) {
        comparable(cx, other, &found);
    }
}

fn comparable(cx: &mut Check, expr: &Expr, wanted: &Type) {
    match expr {
        Expr::Literal { .. } => fit::expression(cx, expr, wanted, Slot::Loose),
        _ => {
            if let Some(found) = known_type(cx, expr).filter(|found| fit::differ(found, wanted)) {
                cx.report(
                    &TYPE_CONFUSION,
                    expr,
                    format!("this is {found}, which never equals {wanted}"),
                )
                .help("Compare values of one type: equality converts nothing.");
            }
        }
    }
}

fn order(cx: &mut Check, left: &Expr, right: &Expr) {
    let (Some(one), Some(other)) = (known_type(cx, left), known_type(cx, right)) else { return };
    dates::ordered_against(cx, left, &other);
    dates::ordered_against(cx, right, &one);
    if fit::differ(&one, &other) {
        let raw = cx.report(
            &TYPE_CONFUSION,
            right,
            format!("{one} and {other} are ordered as text, not by value"),
        );
        raw.help("Compare two numbers, or two strings.");
        if [one, other]
            .iter()
            .all(|found| matches!(found.bare(), Type::Primitive { .. } | Type::Enum { .. }))
        {
            raw.warning();
        }
    }
}

fn call(cx: &mut Check, call: &Expr, function: Function, arguments: &[Expr]) {
    let (arity, wanted) = match function {
        Function::Concat | Function::Coalesce | Function::List | Function::Unknown(_) => return,
        Function::Now | Function::Uuid => (0..=0, "no arguments"),
        Function::Contains | Function::SubstringBefore | Function::SubstringAfter => {
            (2..=2, "two arguments")
        }
        Function::OneOf => (2..=usize::MAX, "a value and at least one candidate"),
        _ => match functions::operands_of(function).map(|(all, optional)| (all.len(), optional)) {
            Some((3, 0)) => (3..=3, "three arguments"),
            Some((3, _)) => (2..=3, "two or three arguments"),
            Some((2, 0)) => (2..=2, "two arguments"),
            Some((2, _)) => (1..=2, "one or two arguments"),
            _ => (1..=1, "one argument"),
        },
    };
    if !arity.contains(&arguments.len()) {
        cx.report(
            &TYPE_CONFUSION,
            call,
            format!("`{function}` takes {wanted}, but is given {}", arguments.len()),
        )
        .help(format!("Give it {wanted}."));
        return;
    }
    functions::arguments(cx, function, arguments);
    match (function, arguments) {
        (Function::Count, [source]) => _ = member_type(cx, source),
        (Function::Sum, [source]) => {
            fit::expression(cx, source, &Type::collection_of(Type::NUMBER), Slot::Loose)
        }
        (Function::OneOf, [value, candidates @ ..]) => {
            for candidate in candidates {
                equality(cx, value, candidate);
            }
        }
        (Function::Contains | Function::Includes, [whole @ Expr::Literal { value }, part])
            if value.is_array() =>
        {
            if let Some(found) = known_type(cx, part) {
                fit::expression(cx, whole, &Type::collection_of(found), Slot::Loose);
            }
        }
        (Function::Contains, [whole, part]) => {
            match known_type(cx, whole).as_ref().and_then(Type::item) {
                Some(member) => comparable(cx, part, member),
                None => text(cx, function, whole),
            }
        }
        (Function::Includes, [whole, part]) => match known_type(cx, whole) {
            Some(found) if !fit::differ(&found, &Type::STRING) => {
                fit::expression(cx, part, &Type::STRING, Slot::Loose);
            }
            found => {
                if let Some(member) = found.as_ref().and_then(Type::item) {
                    comparable(cx, part, member);
                }
            }
        },
        (Function::Length, [whole])
            if known_type(cx, whole).is_some_and(|found| found.item().is_some()) => {}
        (
            Function::Length
            | Function::Lowercase
            | Function::Trim
            | Function::SubstringBefore
            | Function::SubstringAfter,
            [whole, ..],
        ) => text(cx, function, whole),
        _ => {}
    }
}

fn text(cx: &mut Check, function: Function, argument: &Expr) {
    if let Some(found) = known_type(cx, argument).filter(|found| fit::differ(found, &Type::STRING))
    {
        cx.report(
            &TYPE_CONFUSION,
            argument,
            format!("`{function}` works on the JSON text of this {found}"),
        )
        .warning()
        .help("Pass text. If the conversion is meant, spell it with `to-string`.");
    }
}
