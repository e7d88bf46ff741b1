//! From a screen's conditions and sort keys to the clauses of a query.
//!
//! A query treats null, truth, case and blank text differently from a screen. So only a few forms
//! are translated, each of which gives the same for every row that fits its entity.

use axiom_analysis::index::{Index, List};
use axiom_schema::Id;
use axiom_schema::graph::{
    BinaryOperator, Direction, Expr, Function, NullsOrder, Primitive, SortKey, Type, UnaryOperator,
};
use serde_json::Value;

/// Each method gives `None` for an expression that must stay on the screen.
pub(super) struct Translator<'a> {
    pub index: &'a Index,
    /// The name of the row on the screen.
    pub member: Id,
    /// Its name in the query.
    pub row: Id,
}

/// Values of one class are ordered alike on a screen and in a query.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Boolean,
    Number,
    Text,
    List,
    /// Only whether it is there can be asked.
    Other,
}

/// A constant or a field of the row, as the query spells it.
struct Operand {
    clause: Expr,
    class: Class,
    may_be_null: bool,
}

impl Operand {
    fn is_ordered(&self) -> bool {
        matches!(self.class, Class::Boolean | Class::Number | Class::Text)
    }

    /// A screen takes a missing text for the empty one, except in `==` and `!=`.
    fn or_empty_text(self) -> Expr {
        match self.may_be_null {
            true => call(Function::Coalesce, vec![self.clause, literal("".into())]),
            false => self.clause,
        }
    }
}

impl Translator<'_> {
    pub(super) fn sort_key(&self, by: &Expr, direction: Option<Direction>) -> Option<SortKey> {
        let key = self.operand(by).filter(Operand::is_ordered)?;
        if key.class == Class::Text {
            return Some(SortKey { key: key.or_empty_text(), direction, nulls: None });
        }
        // On a screen, null is below every number and boolean.
        let lowest =
            if direction == Some(Direction::Desc) { NullsOrder::Last } else { NullsOrder::First };
        Some(SortKey { key: key.clause, direction, nulls: key.may_be_null.then_some(lowest) })
    }

    pub(super) fn condition(&self, expr: &Expr) -> Option<Expr> {
        use BinaryOperator::{And, Or};
        match expr {
            Expr::Unary { operator: UnaryOperator::Not, operand } => {
                self.condition(operand).map(not)
            }
            Expr::Binary { operator: operator @ (And | Or), left, right } => {
                Some(binary(self.condition(left)?, *operator, self.condition(right)?))
            }
            Expr::Binary { operator, left, right } => self.comparison(left, *operator, right),
            Expr::Call { function, arguments } => self.test(*function, arguments),
            // In a query, 0 and the empty text are true.
            _ => self.operand(expr).filter(|it| it.class == Class::Boolean).map(|it| it.clause),
        }
    }

    /// In a query, every comparison with null is false.
    fn comparison(&self, left: &Expr, operator: BinaryOperator, right: &Expr) -> Option<Expr> {
        use BinaryOperator::{Eq, Gt, Gte, Lt, Lte, Neq};
        let (mirrored, opposite) = match operator {
            Eq => (Eq, Neq),
            Neq => (Neq, Eq),
            Lt => (Gt, Gte),
            Lte => (Gte, Gt),
            Gt => (Lt, Lte),
            Gte => (Lte, Lt),
            _ => return None,
        };
        if constant(left).is_some() && constant(right).is_none() {
            return self.comparison(right, mirrored, left);
        }
        let one = self.operand(left)?;
        if is_null(right) {
            return null_test(&binary(one.clause, operator, right.clone()));
        }
        let other = self.operand(right).filter(|it| it.is_ordered() && it.class == one.class)?;
        if !one.may_be_null && !other.may_be_null {
            return Some(binary(one.clause, operator, other.clause));
        }
        // A screen orders null as the empty text, which is below every other constant.
        let is_empty = *constant(right)? == "";
        let holds_of_null = match operator {
            Neq | Lte => true,
            Lt => !is_empty,
            Gte => is_empty,
            _ => false,
        };
        Some(match holds_of_null {
            true => not(binary(one.clause, opposite, other.clause)),
            false => binary(one.clause, operator, other.clause),
        })
    }

    fn test(&self, function: Function, arguments: &[Expr]) -> Option<Expr> {
        use Function::{Contains, IsEmpty, Lowercase, NonEmpty, OneOf, Required, Trim};
        let (first, others) = arguments.split_first()?;
        let Operand { clause, class, .. } = self.operand(first)?;
        let constants: Vec<_> = others.iter().map(constant).collect::<Option<_>>()?;
        let fits =
            |other| is_null(other) || self.operand(other).is_some_and(|it| it.class == class);
        let lowered = |text| call(Lowercase, vec![text]);
        let arguments = match (function, class, &constants[..]) {
            (OneOf, _, _) if others.iter().all(fits) => [&[clause], others].concat(),
            (Required, _, []) | (IsEmpty | NonEmpty, Class::List, []) => {
                vec![clause]
            }
            (IsEmpty | NonEmpty, Class::Text, []) => vec![call(Trim, vec![clause])],
            // On a screen, null contains the empty text.
            (Contains, _, [Value::String(text)]) if text.is_empty() => return None,
            (Contains, Class::List, [Value::String(_) | Value::Number(_)]) => {
                vec![clause, others[0].clone()]
            }
            (Contains, Class::Text, [Value::String(_)]) => {
                vec![lowered(clause), lowered(others[0].clone())]
            }
            _ => return None,
        };
        Some(call(function, arguments))
    }

    fn operand(&self, expr: &Expr) -> Option<Operand> {
        match expr {
            Expr::Literal { value } => {
                let class = match **value {
                    Value::Bool(_) => Class::Boolean,
                    Value::Number(_) => Class::Number,
                    Value::String(_) => Class::Text,
                    _ => return None,
                };
                Some(Operand { clause: expr.clone(), class, may_be_null: false })
            }
            Expr::Ref { target_id } if *target_id == self.member => {
                let clause = Expr::Ref { target_id: self.row };
                Some(Operand { clause, class: Class::Other, may_be_null: false })
            }
            Expr::Field { source, field_id } => {
                let source = self.operand(source)?;
                let entity = self.index.nodes_on(List::EntitiesDeclaring(*field_id)).next()?;
                let field = entity.as_entity()?.field(*field_id)?;
                Some(Operand {
                    clause: Expr::Field { source: source.clause.into(), field_id: *field_id },
                    class: class_of(&field.value_type),
                    may_be_null: source.may_be_null
                        || !field.required
                        || field.value_type.is_optional(),
                })
            }
            Expr::Call { function: Function::Lowercase, arguments } => {
                let [text] = &arguments[..] else { return None };
                let text = self.operand(text).filter(|it| it.class == Class::Text)?;
                let clause = call(Function::Lowercase, vec![text.or_empty_text()]);
                Some(Operand { clause, class: Class::Text, may_be_null: false })
            }
            _ => None,
        }
    }
}

fn class_of(value_type: &Type) -> Class {
    use Primitive::{Boolean, Date, Datetime, Number, String};
    match value_type.bare() {
        Type::Primitive { primitive: Boolean } => Class::Boolean,
        Type::Primitive { primitive: Number } => Class::Number,
        Type::Primitive { primitive: String | Date | Datetime } | Type::Enum { .. } => Class::Text,
        Type::Collection { .. } => Class::List,
        _ => Class::Other,
    }
}

fn constant(expr: &Expr) -> Option<&Value> {
    if let Expr::Literal { value } = expr { Some(value) } else { None }
}

fn literal(value: Value) -> Expr {
    Expr::Literal { value: value.into() }
}

/// What `x == null` or `x != null` means, in a form that holds in a query too.
pub fn null_test(comparison: &Expr) -> Option<Expr> {
    let Expr::Binary { operator, left, right } = comparison else { return None };
    let tested = if is_null(left) { right } else { is_null(right).then_some(left)? };
    let is_present = call(Function::Required, vec![Expr::clone(tested)]);
    match operator {
        BinaryOperator::Eq => Some(not(is_present)),
        BinaryOperator::Neq => Some(is_present),
        _ => None,
    }
}

fn is_null(expr: &Expr) -> bool {
    constant(expr).is_some_and(Value::is_null)
}

pub(super) fn binary(left: Expr, operator: BinaryOperator, right: Expr) -> Expr {
    Expr::Binary { operator, left: left.into(), right: right.into() }
}

fn not(operand: Expr) -> Expr {
    Expr::Unary { operator: UnaryOperator::Not, operand: operand.into() }
}

fn call(function: Function, arguments: Vec<Expr>) -> Expr {
    Expr::Call { function, arguments }
}
