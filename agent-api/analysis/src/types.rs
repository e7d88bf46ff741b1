//! Static types. Inference is partial: `None` is "unknown", and unknown never causes a finding.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use axiom_schema::graph::{
    Arguments, BinaryOperator, Expr, Function, Iteration, Location, Node, NodeKind, Primitive,
    Search, Type, UnaryOperator, Widget,
};
use axiom_schema::{FieldId, Id, reserved, with_stack};
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::db::{Db, Input, Reader, Recorded};
use crate::index::Key;
use crate::signature::Signature;
use crate::totals::{TotalField, VALUES, fields_of_totals};

/// How deep named expressions and repeats are followed, and how many for one node. Past that a type
/// is unknown, so that a chain which doubles at every step cannot stall a check.
const EXPANSION_DEPTH: usize = 256;
const EXPANSIONS: usize = 20_000;
/// How many expansions the queries that one node asks may make in all.
const DELEGATED_EXPANSIONS: usize = 512;
/// A larger type that an expression builds is unknown: each `group` can double it, and comparing or
/// printing it visits every part.
const TYPE_PARTS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Precision {
    /// Exactly what Axiom 0.9 infers.
    Compatible,
    /// Also knows repeat members, the principal, a query's items and every function, and never
    /// takes one parameter's type for another's.
    Best,
}

/// A name in scope.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Local {
    pub id: Id,
    pub compatible: Option<Type>,
    pub best: Option<Type>,
}

impl Local {
    pub fn new(id: Id, value_type: Option<Type>) -> Self {
        Self { id, compatible: value_type.clone(), best: value_type }
    }
}

/// The names in scope: those that the check passed in, and inside them those that inference has
/// bound on its way down the expression.
#[derive(Clone, Copy)]
enum Scope<'a> {
    Outer(&'a [Local]),
    Inner(&'a Scope<'a>, Id, Option<&'a Type>),
}

impl<'a> Scope<'a> {
    /// `None` if the id is not a local, `Some(None)` if it is one of unknown type.
    fn get(mut self, wanted: Id, precision: Precision) -> Option<Option<&'a Type>> {
        loop {
            match self {
                Self::Inner(_, id, value_type) if id == wanted => return Some(value_type),
                Self::Inner(outer, ..) => self = *outer,
                Self::Outer(locals) => {
                    let local = locals.iter().rfind(|local| local.id == wanted)?;
                    return Some(
                        if precision == Precision::Best { &local.best } else { &local.compatible }
                            .as_ref(),
                    );
                }
            }
        }
    }

    fn is_resource(self, expr: &Expr) -> bool {
        let Expr::Ref { target_id: id } = expr else { return false };
        id.as_str() == reserved::RESOURCE && self.get(*id, Precision::Best) == Some(None)
    }
}

/// The type that covers every alternative whose type is known.
fn common_type(alternatives: impl IntoIterator<Item = Option<Type>>) -> Option<Type> {
    let mut known = alternatives.into_iter().flatten();
    let first = known.next()?;
    known.try_fold(first, |common, other| match common.bare() {
        _ if common.clashes_with(&other) => None,
        Type::Enum { .. } if common.bare() != other.bare() => Some(Type::STRING),
        _ => Some(common),
    })
}

/// `budget` less the number of parts in a type, or `None` if the type has more parts than that.
fn left_after(found: &Type, budget: usize) -> Option<usize> {
    let budget = budget.checked_sub(1)?;
    match found {
        Type::Collection { item_type: inner } | Type::Optional { value_type: inner } => {
            left_after(inner, budget)
        }
        Type::Group { key_type, item_type } => left_after(item_type, left_after(key_type, budget)?),
        _ => Some(budget),
    }
}

/// The type of what a function gives. `infer` is asked only about the arguments that decide it.
fn of_call<'e>(
    function: Function,
    arguments: &'e [Expr],
    precision: Precision,
    infer: impl Fn(&'e Expr) -> Option<Type>,
) -> Option<Type> {
    use Function::*;
    let first = || infer(arguments.first()?);
    match function {
        NonEmpty | Trim | SubstringBefore | SubstringAfter if precision != Precision::Best => None,
        Required | IsEmpty | NonEmpty | Contains | OneOf | Includes | StartsWith | EndsWith => {
            Some(Type::BOOLEAN)
        }
        Length | Count | Sum | TimeBetween | Round | Floor | Ceil | Abs | Size | Quotient
        | Remainder | Whole | Finite => Some(Type::NUMBER),
        Concat | Lowercase | ToString | Uuid | Trim | SubstringBefore | SubstringAfter
        | Uppercase | Join => Some(Type::STRING),
        Now => Some(Type::Primitive { primitive: Primitive::Datetime }),
        DateOf => Some(Type::Primitive { primitive: Primitive::Date }),
        Split => Some(Type::collection_of(Type::STRING)),
        Coalesce => Some(first()?.less_one_optional().clone()),
        // A date, a datetime and their text stand for one another, so the first clashes only if it
        // is none of these.
        AddTime => first().filter(|time| !time.clashes_with(&Type::STRING)),
        Slice => first().map(|whole| if whole.item().is_some() { whole } else { Type::STRING }),
        Item | Min | Max => {
            Some(Type::Optional { value_type: Arc::new(first()?.item()?.bare().clone()) })
        }
        List => {
            let built = Type::collection_of(common_type(arguments.iter().map(infer))?);
            left_after(&built, TYPE_PARTS).map(|_| built)
        }
        Unknown(_) => None,
    }
}

/// A named expression with the types of its arguments, or a repeat.
type Expansion = (Id, Precision, Vec<Local>);

pub(crate) struct Inference<'a> {
    read: &'a Reader<'a>,
    expanding: RefCell<Vec<Id>>,
    expanded: RefCell<FxHashMap<Expansion, Option<Type>>>,
    /// How many expansions were made, for each `Precision`. The lints, which use `Best`, thus
    /// cannot use up validation's share.
    expansions: [Cell<usize>; 2],
    /// Likewise, those that [`type_of_node`] made for this inference.
    delegated: [Cell<usize>; 2],
    /// The fields of the totals that the node's `query` operations bind.
    totals: Vec<TotalField>,
    /// In a migration, a field may have had another type than it has now.
    is_in_past: bool,
}

impl<'a> Inference<'a> {
    pub(crate) fn new(read: &'a Reader<'a>) -> Self {
        Self {
            read,
            expanding: RefCell::default(),
            expanded: RefCell::default(),
            expansions: Default::default(),
            delegated: Default::default(),
            totals: Vec::new(),
            is_in_past: false,
        }
    }

    pub(crate) fn within(read: &'a Reader<'a>, node: &Node) -> Self {
        let aggregate_query = |id| match read.signature(id)? {
            Signature::Query { item_entity_id: None, .. } => read.body(id)?.as_query(),
            _ => None,
        };
        let is_in_past = node.as_migration().is_some();
        Self { totals: fields_of_totals(node, aggregate_query), is_in_past, ..Self::new(read) }
    }

    pub(crate) fn is_field_of_totals(&self, id: FieldId) -> bool {
        self.totals.iter().any(|(field, _)| *field == id)
    }

    /// Whether a field of a value of unknown type is taken for one of the totals. Where entities
    /// declare the ids, validation goes by those, as that of Axiom 1.0 does.
    fn reads_total(&self, source: &Expr, id: FieldId, precision: Precision) -> bool {
        let is_undeclared = |id| self.read.field(id).is_none();
        let is_of_values = || matches!(source, Expr::Field { field_id, .. } if field_id.as_str() == VALUES && is_undeclared(*field_id));
        self.is_field_of_totals(id)
            && (precision == Precision::Best || is_undeclared(id) || is_of_values())
    }

    /// Unknown if two of the node's queries give the name different types.
    fn type_of_total(&self, id: FieldId) -> Option<Type> {
        let mut types = self.totals.iter().filter(|(field, _)| *field == id).map(|(_, it)| it);
        let first = types.next()?;
        first.clone().filter(|_| types.all(|other| other == first))
    }

    pub(crate) fn of(&self, expr: &Expr, locals: &[Local], precision: Precision) -> Option<Type> {
        self.infer(expr, Scope::Outer(locals), precision)
    }

    pub(crate) fn of_location(&self, location: &Location) -> Option<Type> {
        match location {
            Location::State { state_id } => Some(self.read.state(*state_id)?.value_type.clone()),
            Location::Field { target, field_id } => match self.of_location(target) {
                Some(parent) if matches!(parent.bare(), Type::Group { .. }) => None,
                parent => self.field(parent.as_ref(), *field_id),
            },
            Location::CollectionItem { collection, .. } => {
                self.of_location(collection)?.item().cloned()
            }
            Location::ProviderRecord { source_entity_id: id, .. } => (self.read.kind(*id)?
                == NodeKind::Entity)
                .then_some(Type::Entity { entity_id: *id }),
            Location::Unknown(_) => None,
        }
    }

    fn infer(&self, expr: &Expr, scope: Scope, precision: Precision) -> Option<Type> {
        let infer = |expr| self.infer(expr, scope, precision);
        match expr {
            Expr::Conditional { when_true, when_false, .. } if precision == Precision::Best => {
                common_type([infer(when_true), infer(when_false)])
            }
            Expr::Call { function: Function::Coalesce, arguments }
                if precision == Precision::Best =>
            {
                common_type(arguments.iter().map(|it| Some(infer(it)?.less_one_optional().clone())))
            }
            Expr::Literal { value } => match **value {
                Value::String(_) => Some(Type::STRING),
                Value::Number(_) => Some(Type::NUMBER),
                Value::Bool(_) => Some(Type::BOOLEAN),
                _ => None,
            },
            Expr::Ref { target_id } => match scope.get(*target_id, precision) {
                Some(local) if local.is_some() || precision == Precision::Best => local.cloned(),
                _ => self.global(*target_id, precision),
            },
            // The `id` and `kind` of a resource are no entity's fields, even if one has those ids.
            Expr::Field { source, .. } if scope.is_resource(source) => None,
            Expr::Field { source, field_id } => match infer(source) {
                None if self.reads_total(source, *field_id, precision) => {
                    self.type_of_total(*field_id)
                }
                holder => self.field(holder.as_ref(), *field_id),
            },
            Expr::Object { entity_id, .. } => entity_id.map(|entity_id| Type::Entity { entity_id }),
            Expr::Binary { operator, .. } => {
                use BinaryOperator::{Add, Divide, Multiply, Subtract};
                Some(if matches!(operator, Add | Subtract | Multiply | Divide) {
                    Type::NUMBER
                } else {
                    Type::BOOLEAN
                })
            }
            Expr::Unary { operator: UnaryOperator::Not, .. } | Expr::Every(_) | Expr::Some(_) => {
                Some(Type::BOOLEAN)
            }
            Expr::Unary { .. } => Some(Type::NUMBER),
            Expr::Call { function, arguments } => of_call(*function, arguments, precision, infer),
            Expr::Filter(Search { source, .. }) | Expr::Sort { source, .. } => infer(source),
            Expr::Find(search) => Some(Type::Optional {
                value_type: Arc::new(infer(&search.source)?.item()?.clone()),
            }),
            Expr::Flatten { source } => infer(source)?.item().cloned(),
            Expr::Map { .. } | Expr::Group { .. } => {
                let Iteration { source, scope_id, body } = expr.iteration()?;
                let source = infer(source);
                let item = source.as_ref().and_then(Type::item);
                let body = self.infer(body, Scope::Inner(&scope, *scope_id, item), precision)?;
                let built = Type::collection_of(match expr {
                    Expr::Map { .. } => body,
                    _ => {
                        Type::Group { key_type: Arc::new(body), item_type: Arc::new(item?.clone()) }
                    }
                });
                left_after(&built, TYPE_PARTS).map(|_| built)
            }
            Expr::Conditional { when_true, when_false, .. } => {
                infer(when_true).or_else(|| infer(when_false))
            }
            Expr::ExpressionRef { expression_id, arguments } => {
                self.named(*expression_id, arguments, scope, precision)
            }
            Expr::Unknown(_) => None,
        }
    }

    fn global(&self, id: Id, precision: Precision) -> Option<Type> {
        match self.read.signature(id) {
            Some(Signature::State(state)) => Some(state.value_type.clone()),
            Some(Signature::Entity { .. }) => Some(Type::Entity { entity_id: id }),
            Some(Signature::Ui(_)) if precision == Precision::Best => {
                self.expand((id, precision, Vec::new()))?.item().cloned()
            }
            _ if precision == Precision::Best && id.as_str() == reserved::PRINCIPAL => {
                Some(Type::Optional {
                    value_type: Arc::new(Type::Entity {
                        entity_id: self.read.principal_entity_id()?,
                    }),
                })
            }
            _ => self.read.parameter(id)?.value_type.clone(),
        }
    }

    fn field(&self, source: Option<&Type>, id: FieldId) -> Option<Type> {
        match source.map(Type::bare) {
            None | Some(Type::Entity { .. }) if self.is_in_past => None,
            None => Some(self.read.field(id)?.value_type.clone()),
            Some(Type::Entity { entity_id }) => {
                Some(self.read.field_of(*entity_id, id)?.value_type.clone())
            }
            Some(Type::Group { key_type, item_type }) => match id.as_str() {
                reserved::GROUP_KEY => Some(Type::clone(key_type)),
                reserved::GROUP_ITEMS => Some(Type::Collection { item_type: item_type.clone() }),
                _ => None,
            },
            Some(_) => None,
        }
    }

    fn named(
        &self,
        id: Id,
        arguments: &Arguments,
        scope: Scope,
        precision: Precision,
    ) -> Option<Type> {
        let Signature::Expression { parameters, value_type } = self.read.signature(id)? else {
            return None;
        };
        if value_type.is_some() {
            return value_type.cloned();
        }
        let bound = parameters.iter().map(|parameter| {
            let supplied = || self.infer(arguments.get(parameter.id)?, scope, precision);
            Local::new(parameter.id, parameter.value_type.clone().or_else(supplied))
        });
        self.expand((id, precision, bound.collect()))
    }

    /// The type of a named expression's body, or of a repeat's source.
    fn expand(&self, expansion: Expansion) -> Option<Type> {
        if let Some(known) = self.expanded.borrow().get(&expansion) {
            return known.clone();
        }
        let (id, precision, ref locals) = expansion;
        let spent = &self.expansions[precision as usize];
        let depth = self.expanding.borrow().len();
        if depth == EXPANSION_DEPTH
            || spent.get() >= EXPANSIONS
            || self.expanding.borrow().contains(&id)
        {
            return None;
        }
        // Only the start of a chain is a query of its own. Further down, the answer depends on the
        // way there, which cuts cycles and long chains short.
        // Those queries share no work with one another, so a node that needs much of them does the
        // rest itself, where `expanded` lets chains share their tails.
        let delegated = &self.delegated[precision as usize];
        let inferred = if depth == 0 && locals.is_empty() && delegated.get() < DELEGATED_EXPANSIONS
        {
            let (inferred, expansions) = self.read.derived(
                id,
                |db, node| type_of_node(db, node, precision),
                || infer_node(self.read, id, precision),
            );
            delegated.set(delegated.get() + expansions);
            inferred
        } else {
            self.infer_body(id, locals, precision)
        };
        self.expanded.borrow_mut().insert(expansion, inferred.clone());
        inferred
    }

    fn infer_body(&self, id: Id, locals: &[Local], precision: Precision) -> Option<Type> {
        let node = self.read.body(id)?;
        let body = match node.as_widget() {
            Some(Widget::Repeat { source, .. }) => source,
            _ => &node.as_expression()?.expression,
        };
        let spent = &self.expansions[precision as usize];
        spent.set(spent.get() + 1);
        self.expanding.borrow_mut().push(id);
        let inferred = with_stack(|| self.of(body, locals, precision));
        self.expanding.borrow_mut().pop();
        inferred
    }
}

/// The type of a named expression without parameters or of a repeat's source, and how many
/// expansions that took.
type NodeType = (Option<Type>, usize);

fn infer_node(read: &Reader, id: Id, precision: Precision) -> NodeType {
    let inference = Inference::new(read);
    (inference.infer_body(id, &[], precision), inference.expansions[precision as usize].get())
}

#[salsa::tracked(returns(ref))]
fn type_of_node(db: &dyn Db, node: Input, precision: Precision) -> Recorded<NodeType> {
    let Key::Node(id) = node.key(db) else { unreachable!("only a node has a type") };
    Reader::recorded(db, |read| infer_node(read, id, precision))
}
