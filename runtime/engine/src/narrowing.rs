//! What a filter or a read policy tells about the rows that can pass it.
//!
//! A narrowing may let through more rows than its condition does, but never fewer. So a query still
//! evaluates the whole condition on each row that an index gives it.

use axiom_schema::graph::{BinaryOperator, Entity, Expr, Function, Type, UnaryOperator};
use axiom_schema::{FieldId, Id};
use serde_json::json;

/// `F` stands for an expression that is *fixed*: it has one value for all the rows of a run.
pub(crate) enum Narrowing<F> {
    /// A condition that only the row itself can answer.
    Opaque,
    Never,
    /// All rows pass or none does.
    Fixed(F),
    /// The field equals a value that is not null.
    Equal(FieldId, F),
    /// The field is one of the members of a list.
    Among(FieldId, F),
    /// The field stands in this order to a value.
    Compared(FieldId, BinaryOperator, F),
    Both(Box<[Self; 2]>),
    Either(Box<[Self; 2]>),
    /// The first if the condition is true, and otherwise the second.
    Choice(F, Box<[Self; 2]>),
}

/// The names that a condition is written with.
pub(crate) struct RowScope<'a> {
    pub entity: &'a Entity,
    pub row: Id,
    /// The names of the rows that relationships lead to.
    pub joined: &'a [Id],
}

impl RowScope<'_> {
    pub(crate) fn narrowing<F>(
        &self,
        condition: &Expr,
        fixed: &mut impl FnMut(&Expr) -> F,
    ) -> Narrowing<F> {
        use BinaryOperator::{And, Or};
        let mut pair = |parts: [&Expr; 2]| Box::new(parts.map(|it| self.narrowing(it, fixed)));
        match condition {
            Expr::Literal { value } if value.is_null() || **value == false => Narrowing::Never,
            _ if self.is_fixed(condition) => Narrowing::Fixed(fixed(condition)),
            Expr::Binary { operator: And, left, right } => Narrowing::Both(pair([left, right])),
            Expr::Binary { operator: Or, left, right } => Narrowing::Either(pair([left, right])),
            Expr::Conditional { condition, when_true, when_false } if self.is_fixed(condition) => {
                let branches = pair([when_true, when_false]);
                Narrowing::Choice(fixed(condition), branches)
            }
            Expr::Binary { operator, left, right } => {
                self.comparison(*operator, left, right, fixed).unwrap_or(Narrowing::Opaque)
            }
            _ => match self.membership(condition) {
                Some((field, values)) => Narrowing::Among(field, fixed(&values)),
                None => Narrowing::Opaque,
            },
        }
    }

    fn comparison<F>(
        &self,
        operator: BinaryOperator,
        left: &Expr,
        right: &Expr,
        fixed: &mut impl FnMut(&Expr) -> F,
    ) -> Option<Narrowing<F>> {
        use BinaryOperator::{Eq, Gt, Gte, Lt, Lte};
        let mirrored = match operator {
            Eq => Eq,
            Gt => Lt,
            Gte => Lte,
            Lt => Gt,
            Lte => Gte,
            _ => return None,
        };
        let (field, operator, value) = match (self.field(left), self.field(right)) {
            (Some(field), _) if self.is_fixed(right) => (field, operator, right),
            (_, Some(field)) if self.is_fixed(left) => (field, mirrored, left),
            _ => return None,
        };
        Some(match operator {
            Eq => Narrowing::Equal(field, fixed(value)),
            _ => Narrowing::Compared(field, operator, fixed(value)),
        })
    }

    /// A field, and a fixed list of the values that it can have if the condition is true.
    fn membership(&self, condition: &Expr) -> Option<(FieldId, Expr)> {
        use Function::{Contains, Includes, IsEmpty, List, NonEmpty, OneOf, Required};
        let (is_negated, condition) = match condition {
            Expr::Unary { operator: UnaryOperator::Not, operand } => (true, &**operand),
            _ => (false, condition),
        };
        let literal = |value| Expr::Literal { value: Box::new(value) };
        let Expr::Call { function, arguments } = condition else {
            let field = self.entity.field(self.field(condition)?)?;
            let values = if is_negated { json!([false, null]) } else { json!([true]) };
            return (*field.value_type.bare() == Type::BOOLEAN)
                .then(|| (field.id, literal(values)));
        };
        let (subject, values) = match (is_negated, function, &arguments[..]) {
            (false, Contains | Includes, [values, subject]) => (subject, values.clone()),
            (false, OneOf, [subject, values @ ..]) => {
                (subject, Expr::Call { function: List, arguments: values.to_vec() })
            }
            (false, IsEmpty, [subject]) | (true, NonEmpty, [subject]) => {
                (subject, literal(json!([null, "", []])))
            }
            (true, Required, [subject]) => (subject, literal(json!([null]))),
            _ => return None,
        };
        let field = self.field(subject).filter(|_| self.is_fixed(&values))?;
        // A unique field is looked up by itself, and any number of rows may lack a value in it.
        let seeks_null = matches!(function, IsEmpty | NonEmpty | Required);
        (!(seeks_null && self.entity.is_identified_by(field))).then_some((field, values))
    }

    /// The field, if the expression reads one straight from the row.
    pub(crate) fn field(&self, expr: &Expr) -> Option<FieldId> {
        let Expr::Field { source, field_id } = expr else { return None };
        matches!(**source, Expr::Ref { target_id } if target_id == self.row).then_some(*field_id)
    }

    fn is_fixed(&self, expr: &Expr) -> bool {
        let mut is_fixed = true;
        expr.for_each_ref(|id| is_fixed &= *id != self.row && !self.joined.contains(id));
        is_fixed
    }
}
