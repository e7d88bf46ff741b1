//! What an expression asks of the caller.

use axiom_schema::graph::{BinaryOperator, Expr, Function};
use axiom_schema::{Id, reserved};

use crate::db::Reader;

/// How many named expressions one question enters. Past that, one counts as a real test.
const DEFINITIONS_ENTERED: usize = 16;

/// Whether it reads more of the caller than that there is one, or that a claim is present.
pub(super) fn tells_callers_apart(read: &Reader, expr: &Expr) -> bool {
    tells_apart(read, expr, Id::new(reserved::PRINCIPAL), &mut 0)
}

/// The same for the expression of a step, which knows the caller who started its instance.
pub(super) fn tells_starters_apart(read: &Reader, expr: &Expr) -> bool {
    tells_apart(read, expr, Id::new(reserved::WORKFLOW_PRINCIPAL), &mut 0)
}

/// `caller` is the name under which the expression knows the caller.
fn tells_apart(read: &Reader, expr: &Expr, caller: Id, entered: &mut usize) -> bool {
    let is_caller = |expr: &Expr| matches!(expr, Expr::Ref { target_id } if *target_id == caller);
    match expr {
        _ if presence_test(expr, caller).is_some() => false,
        Expr::Field { .. } if is_claim(expr, caller) => true,
        // Whoever is signed in passes by that side, whatever the other asks.
        Expr::Binary { operator: BinaryOperator::Or, left, right }
            if [left, right].iter().any(|side| presence_test(side, caller) == Some(true)) =>
        {
            false
        }
        Expr::Binary { operator: BinaryOperator::Eq | BinaryOperator::Neq, left, right }
            if is_caller(left) || is_caller(right) =>
        {
            true
        }
        Expr::Call { arguments, .. } if arguments.iter().any(is_caller) => true,
        Expr::ExpressionRef { expression_id, arguments } => {
            arguments.iter().any(|(parameter, argument)| {
                if !is_caller(argument) {
                    return tells_apart(read, argument, caller, entered);
                }
                *entered += 1;
                let definition = || read.body(*expression_id)?.as_expression();
                *entered > DEFINITIONS_ENTERED
                    || definition()
                        .is_some_and(|it| tells_apart(read, &it.expression, *parameter, entered))
            })
        }
        _ => {
            let mut is_found = false;
            expr.for_each_operand(|it| {
                is_found = is_found || tells_apart(read, it, caller, entered)
            });
            is_found
        }
    }
}

/// Whether it is the caller, or a field of the caller.
fn is_claim(expr: &Expr, caller: Id) -> bool {
    match expr {
        Expr::Ref { target_id } => *target_id == caller,
        Expr::Field { source, .. } => is_claim(source, caller),
        _ => false,
    }
}

/// If it only tests whether the caller or a claim is there: what it gives when that is so.
fn presence_test(expr: &Expr, caller: Id) -> Option<bool> {
    use BinaryOperator::{Eq, Neq};
    use Function::{IsEmpty, NonEmpty, Required};
    let is_blank =
        |expr: &Expr| matches!(expr, Expr::Literal { value } if value.is_null() || **value == "");
    match expr {
        Expr::Call { function: function @ (Required | NonEmpty | IsEmpty), arguments } => {
            is_claim(arguments.first()?, caller).then_some(*function != IsEmpty)
        }
        Expr::Binary { operator: operator @ (Eq | Neq), left, right } => {
            let is_test = (is_claim(left, caller) && is_blank(right))
                || (is_claim(right, caller) && is_blank(left));
            is_test.then_some(*operator == Neq)
        }
        _ => None,
    }
}

/// Whether a read policy's predicate shows no row at all when there is no principal.
pub(super) fn hides_all_without_caller(predicate: &Expr) -> bool {
    let never = hides_all_without_caller;
    match predicate {
        Expr::Literal { value } => value.is_null() || **value == false,
        Expr::Binary { operator: BinaryOperator::And, left, right } => never(left) || never(right),
        Expr::Binary { operator: BinaryOperator::Or, left, right } => never(left) && never(right),
        Expr::Conditional { condition, when_true, when_false } => {
            is_unknown(condition) || (never(when_false) && (never(when_true) || never(condition)))
        }
        Expr::Call { function: Function::Required | Function::NonEmpty, arguments } => {
            arguments.first().is_some_and(is_unknown)
        }
        _ => is_unknown(predicate),
    }
}

/// Whether a missing principal makes it unknown, whatever the row is.
fn is_unknown(expr: &Expr) -> bool {
    use Function::{Coalesce, IsEmpty, NonEmpty, Required};
    match expr {
        Expr::Ref { target_id } => target_id.as_str() == reserved::PRINCIPAL,
        Expr::Call { function: Required | IsEmpty | NonEmpty | Coalesce, .. } => false,
        Expr::Binary { operator: BinaryOperator::And | BinaryOperator::Or, left, right } => {
            is_unknown(left) && is_unknown(right)
        }
        Expr::Conditional { condition, .. } => is_unknown(condition),
        _ => {
            let mut is_found = false;
            expr.for_each_operand(|operand| is_found |= is_unknown(operand));
            is_found
        }
    }
}
