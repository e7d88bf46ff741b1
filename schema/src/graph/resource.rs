//! What the `allow` of an authorization policy says about `axiom_resource`.
//!
//! A text that it compares with the resource's `id` or `workflowId` names a node, so it is a
//! mention. The resource's own fields are no mentions, even if an entity has fields of those names.

use std::any::Any;

use rustc_hash::FxHashSet;
use serde_json::Value;

use super::{BinaryOperator, Expr, Function};
use crate::shape::{Mention, Part, Path, Shape, Visitor};
use crate::{FieldId, Id, Role, reserved};

impl Expr {
    /// The field, if this is one of `axiom_resource`.
    pub fn field_of_resource(&self) -> Option<&FieldId> {
        let Self::Field { source, field_id } = self else { return None };
        matches!(**source, Self::Ref { target_id } if target_id.as_str() == reserved::RESOURCE)
            .then_some(field_id)
    }

    /// If this tests whether `axiom_resource.id` is one of some constants, those constants.
    pub fn resource_candidates(&self) -> Option<Vec<&Value>> {
        self.candidates_for("id")
    }

    fn candidates_for(&self, field: &str) -> Option<Vec<&Value>> {
        use BinaryOperator::{Eq, Neq};
        let is_id = |expr: &Self| expr.field_of_resource().is_some_and(|it| it.as_str() == field);
        match self {
            Self::Binary { operator: Eq | Neq, left, right } if is_id(left) => {
                constants([&**right])
            }
            Self::Binary { operator: Eq | Neq, left, right } if is_id(right) => {
                constants([&**left])
            }
            Self::Call { function, arguments } => match (function, &arguments[..]) {
                (Function::OneOf, [sought, others @ ..]) if is_id(sought) => constants(others),
                (Function::Contains | Function::Includes, [list, sought]) if is_id(sought) => {
                    match list {
                        Self::Literal { value } => Some(value.as_array()?.iter().collect()),
                        Self::Call { function: Function::List, arguments } => constants(arguments),
                        _ => None,
                    }
                }
                _ => None,
            },
            _ => None,
        }
    }
}

/// The literals among `operands`, if there are any.
fn constants<'a>(operands: impl IntoIterator<Item = &'a Expr>) -> Option<Vec<&'a Value>> {
    let mut found = Vec::new();
    for operand in operands {
        if let Expr::Literal { value } = operand {
            found.push(&**value);
        }
    }
    (!found.is_empty()).then_some(found)
}

pub(super) fn walk_allow(allow: &Option<Expr>, at: &Path, visitor: &mut impl Visitor) {
    let mut walk = AllowWalk { visitor, texts: FxHashSet::default(), fields: FxHashSet::default() };
    if let Some(allow) = allow {
        allow.for_each(&mut |expr| {
            for field in ["id", "workflowId"] {
                walk.texts.extend(expr.candidates_for(field).into_iter().flatten().map(Part::of));
            }
            let field = expr.field_of_resource();
            let own = field.filter(|it| {
                reserved::RESOURCE_FIELDS.contains(&it.as_str())
                    || reserved::INSTANCE_FIELDS.contains(&it.as_str())
            });
            walk.fields.extend(own.map(Part::of));
        });
    }
    allow.visit(at, Role::Nothing, &mut walk);
}

/// Passes a walk on to `visitor`, with `texts` as mentions and without those of `fields`.
struct AllowWalk<'a, V> {
    visitor: &'a mut V,
    texts: FxHashSet<Part>,
    fields: FxHashSet<Part>,
}

impl<V: Visitor> Visitor for AllowWalk<'_, V> {
    fn part(&mut self, part: Part, at: &Path) {
        self.visitor.part(part, at);
    }

    fn mention(&mut self, mention: Mention) {
        self.visitor.mention(mention);
    }

    fn enters(&mut self, part: &dyn Any, path: &Path) -> bool {
        if let Some(value @ Value::String(text)) = part.downcast_ref()
            && self.texts.contains(&Part::of(value))
        {
            self.mention(Mention { id: Id::new(text), role: Role::Node, is_key: false, path });
        }
        let is_own = |field: &FieldId| self.fields.contains(&Part::of(field));
        self.visitor.enters(part, path) && !part.downcast_ref().is_some_and(is_own)
    }
}
