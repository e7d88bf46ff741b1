//! What Axiom 0.9 makes of a rule when the principal is null, as far as that holds whatever the
//! state is.
//!
//! This module only reasons about what is unknown. The engine computes on every known value.

use axiom_engine::{Value, constant};
use axiom_schema::graph::{Arguments, BinaryOperator, Expr, Function, Type, UnaryOperator};
use axiom_schema::{Id, reserved};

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

    fn value(&self) -> Option<&Value> {
        if let Exactly(value) = self { Some(value) } else { None }
    }

    fn truth(&self) -> Option<bool> {
        self.value().map(Value::is_truthy)
    }

    fn is_null(&self) -> Option<bool> {
        match self {
            Exactly(value) => Some(value.is_null()),
            NotNull | ListWithoutNull => Some(false),
            Nothing => None,
        }
    }

    fn equals(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Exactly(one), Exactly(other)) => {
                Some(constant::binary(BinaryOperator::Eq, one, other)?.is_truthy())
            }
            (Exactly(Value::Null), other) | (other, Exactly(Value::Null)) => other.is_null(),
            _ => None,
        }
    }

    /// What `contains` gives when one of the two is not known exactly.
    fn contains(&self, part: &Self) -> Option<bool> {
        match self {
            Exactly(Value::List(members)) => {
                any(members.iter().map(|member| Exactly(member.clone()).equals(part)))
            }
            ListWithoutNull => part.is_null()?.then_some(false),
            // Any text contains whatever the empty text contains.
            NotNull => {
                let found = constant::call(Function::Contains, ["".into(), part.value()?.clone()])?;
                found.is_truthy().then_some(true)
            }
            _ => None,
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
            Expr::Literal { value } => Exactly(Value::from(&**value)),
            Expr::Ref { target_id } => match self.scope.iter().rfind(|(id, _)| id == target_id) {
                Some((_, known)) => known.clone(),
                None => self
                    .read
                    .state(*target_id)
                    .map_or(Nothing, |state| Known::of_type(state.value_type)),
            },
            Expr::Field { source, field_id } => match (self.of(source), self.read.field(*field_id))
            {
                (Exactly(record), _) => Exactly(record.field(field_id.as_str()).clone()),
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
                    (Expr::Filter(_), Some(false)) => Exactly(Vec::new().into()),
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
        BinaryOperator::Gt | BinaryOperator::Gte | BinaryOperator::Lt | BinaryOperator::Lte => {
            Some(constant::binary(operator, left.value()?, right.value()?)?.is_truthy())
        }
        _ => None,
    }
}

/// `None` if nothing is known of the result.
fn call(function: Function, arguments: &[Known]) -> Option<Known> {
    use Function::*;
    let (first, rest) = arguments.split_first()?;
    match (function, first) {
        (Contains, _) => match (first, rest.first()?) {
            (Exactly(whole), Exactly(part)) => {
                constant::call(function, [whole.clone(), part.clone()]).map(Exactly)
            }
            (whole, part) => Some(Known::boolean(whole.contains(part))),
        },
        (Required | IsEmpty | NonEmpty | Length | Count | Lowercase | ToString, Exactly(value)) => {
            constant::call(function, [value.clone()]).map(Exactly)
        }
        (Required, _) => Some(Known::boolean(not(first.is_null()))),
        // These two can have a known result though some of their arguments are unknown.
        (OneOf, _) => Some(Known::boolean(any(rest.iter().map(|choice| first.equals(choice))))),
        (Coalesce, _) => {
            let chosen = arguments.iter().find(|argument| argument.is_null() != Some(true));
            Some(chosen.unwrap_or(first).clone())
        }
        _ => None,
    }
}
