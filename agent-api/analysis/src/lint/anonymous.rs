//! What Axiom 0.9 makes of a rule when the principal is null, as far as that holds whatever the
//! state is.

use std::cmp::Ordering;

use axiom_schema::graph::{
    Arguments, BinaryOperator, Expr, Function, Type, UnaryOperator, is_blank,
};
use axiom_schema::{Id, reserved};
use serde_json::Value;

use crate::db::Reader;

/// How many expressions one rule may visit. Definitions can double at each step, or loop.
const STEPS: usize = 2_000;

/// `None` if the verdict depends on state.
pub(super) fn verdict_without_principal(read: &Reader, rule: &Expr) -> Option<bool> {
    let scope = vec![(Id::new(reserved::PRINCIPAL), Known::Exactly(Value::Null))];
    Evaluation { read, scope, steps: 0 }.of(rule).truth()
}

#[derive(Clone)]
enum Known {
    Exactly(Value),
    NotNull,
    ListWithoutNull,
    Nothing,
}

use Known::{Exactly, ListWithoutNull, NotNull, Nothing};

impl Known {
    fn of_type(declared: &Type) -> Self {
        match declared {
            Type::Primitive { .. } | Type::Enum { .. } => NotNull,
            Type::Collection { item_type } if !item_type.is_optional() => ListWithoutNull,
            _ => Nothing,
        }
    }

    fn boolean(truth: Option<bool>) -> Self {
        truth.map_or(Nothing, |truth| Exactly(truth.into()))
    }

    fn truth(&self) -> Option<bool> {
        let Exactly(value) = self else { return None };
        Some(match value {
            Value::Null => false,
            Value::Bool(truth) => *truth,
            Value::Number(number) => number.as_f64() != Some(0.0),
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(_) => true,
        })
    }

    fn text(&self) -> Option<String> {
        match self {
            Exactly(Value::Null) => Some(String::new()),
            Exactly(Value::String(text)) => Some(text.clone()),
            Exactly(value) => Some(value.to_string()),
            _ => None,
        }
    }

    fn number(&self) -> Option<f64> {
        if let Exactly(value) = self { value.as_f64() } else { None }
    }

    fn is_null(&self) -> Option<bool> {
        match self {
            Exactly(value) => Some(value.is_null()),
            NotNull | ListWithoutNull => Some(false),
            Nothing => None,
        }
    }

    fn is_empty(&self) -> Option<bool> {
        match self {
            Exactly(Value::Array(items)) => Some(items.is_empty()),
            _ => Some(is_blank(&self.text()?)),
        }
    }

    fn equals(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Exactly(Value::Null), other) | (other, Exactly(Value::Null)) => other.is_null(),
            (Exactly(Value::Number(one)), Exactly(Value::Number(other))) => {
                Some(one.as_f64() == other.as_f64())
            }
            (Exactly(one), Exactly(other)) => Some(one == other),
            _ => None,
        }
    }

    fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self.number(), other.number()) {
            (Some(one), Some(other)) => one.partial_cmp(&other),
            _ => Some(self.text()?.cmp(&other.text()?)),
        }
    }

    fn contains(&self, part: &Self) -> Option<bool> {
        match self {
            Exactly(Value::Array(items)) => {
                any(items.iter().map(|item| Exactly(item.clone()).equals(part)))
            }
            ListWithoutNull => part.is_null()?.then_some(false),
            NotNull => part.text()?.is_empty().then_some(true),
            _ => Some(self.text()?.to_lowercase().contains(&part.text()?.to_lowercase())),
        }
    }
}

/// `or` in three-valued logic.
fn any(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut verdict = Some(false);
    for truth in truths {
        match truth {
            Some(true) => return truth,
            Some(false) => {}
            None => verdict = None,
        }
    }
    verdict
}

fn not(truth: Option<bool>) -> Option<bool> {
    truth.map(|truth| !truth)
}

struct Evaluation<'a> {
    read: &'a Reader<'a>,
    scope: Vec<(Id, Known)>,
    steps: usize,
}

impl Evaluation<'_> {
    fn of(&mut self, expr: &Expr) -> Known {
        self.steps += 1;
        if self.steps > STEPS {
            return Nothing;
        }
        match expr {
            Expr::Literal { value } => Exactly(Value::clone(value)),
            Expr::Ref { target_id } => match self.scope.iter().rfind(|(id, _)| id == target_id) {
                Some((_, known)) => known.clone(),
                None => self
                    .read
                    .state(*target_id)
                    .map_or(Nothing, |state| Known::of_type(state.value_type)),
            },
            Expr::Field { source, field_id } => match (self.of(source), self.read.field(*field_id))
            {
                (Exactly(record), _) => Exactly(record[field_id.as_str()].clone()),
                (_, Some(field)) if field.required => Known::of_type(&field.value_type),
                _ => Nothing,
            },
            Expr::Unary { operator: UnaryOperator::Not, operand } => {
                Known::boolean(not(self.of(operand).truth()))
            }
            Expr::Binary { operator, left, right } => {
                Known::boolean(binary(*operator, &self.of(left), &self.of(right)))
            }
            Expr::Call { function, arguments } => {
                let arguments: Vec<_> =
                    arguments.iter().map(|argument| self.of(argument)).collect();
                call(*function, &arguments).unwrap_or(Nothing)
            }
            Expr::Conditional { condition, when_true, when_false } => {
                match self.of(condition).truth() {
                    Some(truth) => self.of(if truth { when_true } else { when_false }),
                    None => match (self.of(when_true), self.of(when_false)) {
                        (one, other) if one.equals(&other) == Some(true) => one,
                        _ => Nothing,
                    },
                }
            }
            Expr::Some(search)
            | Expr::Every(search)
            | Expr::Find(search)
            | Expr::Filter(search) => {
                let member = match self.of(&search.source) {
                    ListWithoutNull => NotNull,
                    // Searching null fails, and a rule that fails refuses.
                    Exactly(Value::Null) => return Nothing,
                    _ => Nothing,
                };
                self.scope.push((search.scope_id, member));
                let truth = self.of(&search.predicate).truth();
                self.scope.pop();
                match (expr, truth) {
                    (Expr::Some(_), Some(false)) | (Expr::Every(_), Some(true)) => {
                        Known::boolean(truth)
                    }
                    (Expr::Find(_), Some(false)) => Exactly(Value::Null),
                    (Expr::Filter(_), Some(false)) => Exactly(Value::Array(Vec::new())),
                    _ => Nothing,
                }
            }
            Expr::ExpressionRef { expression_id, arguments } => {
                self.named(*expression_id, arguments)
            }
            _ => Nothing,
        }
    }

    fn named(&mut self, id: Id, arguments: &Arguments) -> Known {
        let Some(definition) = self.read.body(id).and_then(|node| node.as_expression()) else {
            return Nothing;
        };
        let inner = arguments.iter().map(|(id, argument)| (*id, self.of(argument))).collect();
        let outer = std::mem::replace(&mut self.scope, inner);
        let known = self.of(&definition.expression);
        self.scope = outer;
        known
    }
}

fn binary(operator: BinaryOperator, left: &Known, right: &Known) -> Option<bool> {
    match operator {
        BinaryOperator::Or => any([left.truth(), right.truth()]),
        BinaryOperator::And => not(any([not(left.truth()), not(right.truth())])),
        BinaryOperator::Eq => left.equals(right),
        BinaryOperator::Neq => not(left.equals(right)),
        BinaryOperator::Gt => left.compare(right).map(Ordering::is_gt),
        BinaryOperator::Gte => left.compare(right).map(Ordering::is_ge),
        BinaryOperator::Lt => left.compare(right).map(Ordering::is_lt),
        BinaryOperator::Lte => left.compare(right).map(Ordering::is_le),
        _ => None,
    }
}

fn call(function: Function, arguments: &[Known]) -> Option<Known> {
    let (first, rest) = arguments.split_first()?;
    Some(match (function, first) {
        (Function::Required, _) => Known::boolean(not(first.is_null())),
        (Function::IsEmpty, _) => Known::boolean(first.is_empty()),
        (Function::NonEmpty, _) => Known::boolean(not(first.is_empty())),
        (Function::Contains, _) => Known::boolean(first.contains(rest.first()?)),
        (Function::OneOf, _) => {
            Known::boolean(any(rest.iter().map(|candidate| first.equals(candidate))))
        }
        (Function::Coalesce, _) => arguments
            .iter()
            .find(|argument| argument.is_null() != Some(true))
            .unwrap_or(first)
            .clone(),
        (Function::Length | Function::Count, Exactly(Value::Array(items))) => {
            Exactly(items.len().into())
        }
        (Function::Length, _) => Exactly(first.text()?.encode_utf16().count().into()),
        (Function::Lowercase, _) => Exactly(first.text()?.to_lowercase().into()),
        (Function::ToString, _) => Exactly(first.text()?.into()),
        _ => return None,
    })
}
