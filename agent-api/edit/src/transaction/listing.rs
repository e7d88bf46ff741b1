//! A repeat that lists a state, parted into what a query can do and what the screen must still do.

use axiom_analysis::checker::Notes;
use axiom_analysis::database::Database;
use axiom_analysis::index::{Index, List};
use axiom_schema::Id;
use axiom_schema::graph::{
    BinaryOperator, Direction, Expr, Function, NullsOrder, Primitive, SortKey, Type, UnaryOperator,
    Widget,
};
use axiom_schema::shape::Part;
use rustc_hash::FxHashMap;

use crate::table::conjuncts;

pub(super) struct Listing {
    pub repeat: Id,
    pub filter: Option<Expr>,
    pub sort: Vec<SortKey>,
    /// The `filter`s and `sort`s that the query does not take over whole, innermost first.
    kept: Vec<Expr>,
}

impl Listing {
    /// The repeats whose source is the state under any number of `filter`s and `sort`s. `row` is
    /// the name of the row in the queries.
    pub(super) fn all_of(database: &Database, state_id: Id, row: Id) -> Vec<Self> {
        let mut listings = Vec::new();
        for node in database.index().nodes_on(List::Mentioning(state_id)) {
            let Some(Widget::Repeat { source, .. }) = node.as_widget() else { continue };
            let Some(steps) = steps_over(source, state_id) else { continue };
            let types = Notes::of(&database.reader(), node).expressions.into_iter().collect();
            let translator = Translator { index: database.index(), types, row, member: row };
            listings.push(Self::new(node.key(), &steps, translator));
        }
        listings
    }

    /// `steps` are outermost first, which is also the rank of their sort keys.
    fn new(repeat: Id, steps: &[&Expr], mut translator: Translator) -> Self {
        let (mut conditions, mut sort, mut kept) = (Vec::new(), Vec::new(), Vec::new());
        for step in steps.iter().rev() {
            let Some(each) = step.iteration() else { continue };
            translator.member = *each.scope_id;
            if let Expr::Sort { direction, .. } = step {
                sort.insert(0, translator.sort_key(each.body, *direction));
                kept.push(*step);
                continue;
            }
            let parts: Vec<_> =
                conjuncts(each.body).into_iter().map(|it| translator.condition(it)).collect();
            if parts.contains(&None) {
                kept.push(*step);
            }
            conditions.extend(parts.into_iter().flatten());
        }
        // A sort on the screen would undo the order of the query, so all go or all stay.
        if !sort.contains(&None) {
            kept.retain(|step| !matches!(step, Expr::Sort { .. }));
        }
        Self {
            repeat,
            filter: conditions.into_iter().reduce(|all, one| binary(all, BinaryOperator::And, one)),
            sort: sort.into_iter().map_while(|key| key).collect(),
            kept: kept.into_iter().cloned().collect(),
        }
    }

    /// The repeat's source, once the state `items` holds what the query gives.
    pub(super) fn source_over(&self, items: Id) -> Expr {
        let mut whole = Expr::Ref { target_id: items };
        for mut step in self.kept.iter().cloned() {
            match &mut step {
                Expr::Filter(search) => *search.source = whole,
                Expr::Sort { source, .. } => **source = whole,
                _ => unreachable!("a step is a filter or a sort"),
            }
            whole = step;
        }
        whole
    }
}

fn steps_over(mut source: &Expr, state_id: Id) -> Option<Vec<&Expr>> {
    let mut steps = Vec::new();
    while matches!(source, Expr::Filter(_) | Expr::Sort { .. }) {
        steps.push(source);
        source = source.iteration()?.source;
    }
    (*source == Expr::Ref { target_id: state_id }).then_some(steps)
}

/// Turns an expression about a repeat's member into a clause that gives the same for every row. A
/// query treats null, truth, case and blank text differently from a screen. Each method gives
/// `None` if there is no such clause.
struct Translator<'a> {
    index: &'a Index,
    types: FxHashMap<Part, Option<Type>>,
    member: Id,
    row: Id,
}

impl Translator<'_> {
    fn type_of(&self, expr: &Expr) -> Option<&Type> {
        self.types.get(&Part::of(expr))?.as_ref().map(Type::bare)
    }

    fn sort_key(&self, by: &Expr, direction: Option<Direction>) -> Option<SortKey> {
        let is_orderable = match self.type_of(by) {
            Some(Type::Primitive { primitive }) => *primitive != Primitive::Binary,
            Some(other) => matches!(other, Type::Enum { .. }),
            None => true,
        };
        // On a screen, null is below every value.
        let lowest =
            if direction == Some(Direction::Desc) { NullsOrder::Last } else { NullsOrder::First };
        let nulls = self.may_be_null(by).then_some(lowest);
        Some(SortKey { key: self.value(by).filter(|_| is_orderable)?, direction, nulls })
    }

    /// In a query, 0 and the empty text are true.
    fn condition(&self, expr: &Expr) -> Option<Expr> {
        let boolean = Type::Primitive { primitive: Primitive::Boolean };
        self.value(expr).filter(|_| self.type_of(expr) == Some(&boolean))
    }

    fn value(&self, expr: &Expr) -> Option<Expr> {
        use BinaryOperator::{Add, And, Divide, Multiply, Or, Subtract};
        let boxed = |operand: Option<Expr>| operand.map(Box::new);
        Some(match expr {
            _ if !expr.is_in_query_subset() => return None,
            Expr::Literal { .. } => expr.clone(),
            Expr::Ref { target_id } if *target_id == self.member => {
                Expr::Ref { target_id: self.row }
            }
            Expr::Field { source, field_id } => {
                Expr::Field { source: boxed(self.value(source))?, field_id: *field_id }
            }
            Expr::Unary { operator: UnaryOperator::Not, operand } => not(self.condition(operand)?),
            Expr::Unary { operator, operand } => {
                Expr::Unary { operator: *operator, operand: boxed(self.value(operand))? }
            }
            Expr::Binary { operator, left, right } => match operator {
                And | Or => binary(self.condition(left)?, *operator, self.condition(right)?),
                Add | Subtract | Multiply | Divide => {
                    binary(self.value(left)?, *operator, self.value(right)?)
                }
                _ => self.comparison(left, *operator, right)?,
            },
            Expr::Conditional { condition, when_true, when_false } => Expr::Conditional {
                condition: boxed(self.condition(condition))?,
                when_true: boxed(self.value(when_true))?,
                when_false: boxed(self.value(when_false))?,
            },
            Expr::Call { function, arguments } => self.call(*function, arguments)?,
            _ => return None,
        })
    }

    /// In a query, every comparison with null is false.
    fn comparison(&self, left: &Expr, operator: BinaryOperator, right: &Expr) -> Option<Expr> {
        use BinaryOperator::{Eq, Gt, Gte, Lt, Lte, Neq};
        if is_null(left) || is_null(right) {
            return null_test(&binary(self.value(left)?, operator, self.value(right)?));
        }
        let compared = |operator| Some(binary(self.value(left)?, operator, self.value(right)?));
        // Where a screen finds it true of null, the opposite comparison is denied.
        match (self.may_be_null(left), operator, self.may_be_null(right)) {
            (true, _, true) => None,
            (true, Neq, _) | (_, Neq, true) => compared(Eq).map(not),
            (true, Lt, _) => compared(Gte).map(not),
            (true, Lte, _) => compared(Gt).map(not),
            (_, Gt, true) => compared(Lte).map(not),
            (_, Gte, true) => compared(Lt).map(not),
            _ => compared(operator),
        }
    }

    fn call(&self, function: Function, written: &[Expr]) -> Option<Expr> {
        let arguments = written.iter().map(|it| self.value(it)).collect::<Option<Vec<_>>>()?;
        let normalizer = match function {
            Function::Contains => Function::Lowercase,
            Function::IsEmpty | Function::NonEmpty => Function::Trim,
            _ => return Some(call(function, arguments)),
        };
        if self.type_of(written.first()?)?.item().is_some() {
            return Some(call(function, arguments));
        }
        let normalized = arguments.into_iter().map(|text| call(normalizer, vec![text]));
        Some(call(function, normalized.collect()))
    }

    fn may_be_null(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Literal { value } => value.is_null(),
            Expr::Field { source, field_id } => {
                let entity = self.index.nodes_on(List::EntitiesDeclaring(*field_id)).next();
                let field = entity.and_then(|entity| entity.as_entity()?.field(*field_id));
                field.is_none_or(|it| !it.required || it.value_type.is_optional())
                    || self.may_be_null(source)
            }
            Expr::Binary { operator: BinaryOperator::Divide, .. } => true,
            Expr::Call { function: Function::Coalesce, arguments } => {
                arguments.iter().all(|argument| self.may_be_null(argument))
            }
            _ => {
                let mut has_null = false;
                expr.for_each_operand(|operand| has_null |= self.may_be_null(operand));
                has_null
            }
        }
    }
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
    matches!(expr, Expr::Literal { value } if value.is_null())
}

fn binary(left: Expr, operator: BinaryOperator, right: Expr) -> Expr {
    Expr::Binary { operator, left: left.into(), right: right.into() }
}

fn not(operand: Expr) -> Expr {
    Expr::Unary { operator: UnaryOperator::Not, operand: operand.into() }
}

fn call(function: Function, arguments: Vec<Expr>) -> Expr {
    Expr::Call { function, arguments }
}
