use serde_json::Value;

use super::{Function, keywords, records, tagged};
use crate::shape::Entries;
use crate::{FieldId, Id};

/// Expressions, each under the id of the parameter that it supplies.
pub type Arguments = Entries<Expr>;

keywords! {
    /// An operator with two operands. `add` is arithmetic; `concat` joins text.
    #[shape(unknown = Untypable)]
    BinaryOperator { Eq, Neq, Gt, Gte, Lt, Lte, And, Or, Add, Subtract, Multiply, Divide }
}

keywords! {
    /// An operator with one operand.
    #[shape(unknown = Untypable)]
    UnaryOperator { Not, Negate }
}

keywords! {
    /// The order of a sort; `asc` if left out.
    Direction { Asc, Desc }
}

records! {
    /// One field of a record that is being built.
    pub struct ObjectEntry {
        #[shape(names = Field)]
        pub field_id: FieldId,
        pub value: Expr,
    }

    /// A test of each member of a collection.
    pub struct Search {
        pub source: Box<Expr>,
        /// The name of the current member inside `predicate`.
        #[shape(names = Binder)]
        pub scope_id: Id,
        pub predicate: Box<Expr>,
    }
}

tagged! {
    /// A computation without effects.
    #[shape(unknown = Validated)]
    #[schemars(rename = "Expression")]
    pub enum Expr {
        /// A constant.
        Literal {
            #[serde(default)]
            #[shape(always, names = RecordKey)]
            value: Box<Value>,
        },
        /// The value of a state, a parameter, a scope, a repeat's member or `axiom_principal`.
        Ref {
            #[shape(names = Value)]
            target_id: Id,
        },
        /// One field of a record.
        Field {
            source: Box<Expr>,
            #[shape(names = Field)]
            field_id: FieldId,
        },
        /// A new record.
        Object {
            #[shape(names = Entity)]
            entity_id: Option<Id>,
            entries: Vec<ObjectEntry>,
        },
        /// A comparison, a logical connective or arithmetic.
        Binary { operator: BinaryOperator, left: Box<Expr>, right: Box<Expr> },
        /// Logical or arithmetic negation.
        Unary { operator: UnaryOperator, operand: Box<Expr> },
        /// A built-in function applied to arguments.
        Call { function: Function, arguments: Vec<Expr> },
        /// The members that pass the predicate.
        Filter(Search),
        /// The first member that passes the predicate, or `null`.
        Find(Search),
        /// Whether all members pass the predicate.
        Every(Search),
        /// Whether any member passes the predicate.
        Some(Search),
        /// The projection of each member.
        Map {
            source: Box<Expr>,
            /// The name of the current member inside `projection`.
            #[shape(names = Binder)]
            scope_id: Id,
            projection: Box<Expr>,
        },
        /// The members in the order of a key. Ties keep their order.
        Sort {
            source: Box<Expr>,
            /// The name of the current member inside `by`.
            #[shape(names = Binder)]
            scope_id: Id,
            by: Box<Expr>,
            direction: Option<Direction>,
        },
        /// The members gathered by a key.
        Group {
            source: Box<Expr>,
            /// The name of the current member inside `by`.
            #[shape(names = Binder)]
            scope_id: Id,
            by: Box<Expr>,
        },
        /// A collection of collections, joined into one.
        Flatten { source: Box<Expr> },
        /// One of two values. Only the chosen one is evaluated.
        Conditional { condition: Box<Expr>, when_true: Box<Expr>, when_false: Box<Expr> },
        /// A use of a named expression.
        ExpressionRef {
            #[shape(names = Expression)]
            expression_id: Id,
            #[serde(default)]
            #[shape(names = Parameter)]
            arguments: Arguments,
        },
    }
}

/// What the seven kinds with a `scopeId` have in common.
#[derive(Clone, Copy)]
pub struct Iteration<'a> {
    pub source: &'a Expr,
    pub scope_id: &'a Id,
    /// The `predicate`, `projection` or `by`, in which `scope_id` is bound.
    pub body: &'a Expr,
}

impl Expr {
    pub fn iteration(&self) -> Option<Iteration<'_>> {
        match self {
            Self::Filter(Search { source, scope_id, predicate: body })
            | Self::Find(Search { source, scope_id, predicate: body })
            | Self::Every(Search { source, scope_id, predicate: body })
            | Self::Some(Search { source, scope_id, predicate: body })
            | Self::Map { source, scope_id, projection: body }
            | Self::Sort { source, scope_id, by: body, .. }
            | Self::Group { source, scope_id, by: body } => {
                Some(Iteration { source, scope_id, body })
            }
            _ => None,
        }
    }

    /// Visits the direct sub-expressions in order. The body that an `expression-ref` names is not
    /// one.
    pub fn for_each_operand<'a>(&'a self, mut visit: impl FnMut(&'a Self)) {
        match self {
            Self::Field { source: operand, .. }
            | Self::Flatten { source: operand }
            | Self::Unary { operand, .. } => {
                visit(operand);
            }
            Self::Object { entries, .. } => {
                for entry in entries {
                    visit(&entry.value);
                }
            }
            Self::Binary { left, right, .. } => {
                visit(left);
                visit(right);
            }
            Self::Call { arguments, .. } => arguments.iter().for_each(visit),
            Self::Conditional { condition, when_true, when_false } => {
                visit(condition);
                visit(when_true);
                visit(when_false);
            }
            Self::ExpressionRef { arguments, .. } => arguments.values().for_each(visit),
            _ => {
                if let Some(each) = self.iteration() {
                    visit(each.source);
                    visit(each.body);
                }
            }
        }
    }

    /// Visits this expression and then, depth first, all that it is made of.
    pub fn for_each<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.for_each_operand(|operand| operand.for_each(visit));
    }

    /// Visits the target of each `ref` written in this expression.
    pub fn for_each_ref<'a>(&'a self, mut visit: impl FnMut(&'a Id)) {
        self.for_each(&mut |expr| {
            if let Self::Ref { target_id } = expr {
                visit(target_id);
            }
        });
    }

    /// Whether a `ref` written in this expression has this target.
    pub fn refers_to(&self, name: Id) -> bool {
        let mut is_found = false;
        self.for_each_ref(|id| is_found |= *id == name);
        is_found
    }

    /// The conditions that must all hold for this one to, as written.
    pub fn conjuncts(&self) -> Vec<&Self> {
        let (mut found, mut pending) = (Vec::new(), vec![self]);
        while let Some(part) = pending.pop() {
            match part {
                Self::Binary { operator: BinaryOperator::And, left, right } => {
                    pending.extend([&**right, &**left]);
                }
                _ => found.push(part),
            }
        }
        found
    }
}
