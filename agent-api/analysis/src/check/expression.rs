//! Expressions and scope.

use axiom_schema::graph::{Arguments, Expr, Function, NodeKind, Type};
use axiom_schema::{FieldId, Id, reserved};
use axiom_syntax::graph::a_kind;
use serde_json::json;

use crate::checker::{Check, stray_arguments};
use crate::index::List;
use crate::lint;
use crate::rule::{self, Wanted};
use crate::signature::Signature;
use crate::types::Local;

impl Check<'_> {
    pub(super) fn expressions<'e>(&mut self, all: impl IntoIterator<Item = &'e Expr>) {
        for expr in all {
            self.expression(expr);
        }
    }

    pub(super) fn expression(&mut self, expr: &Expr) {
        self.note_expression(expr);
        lint::expression(self, expr);
        if let Some(each) = expr.iteration() {
            return self.iterate(each.source, each.scope_id, |cx| {
                if matches!(expr, Expr::Filter(_) | Expr::Find(_) | Expr::Every(_) | Expr::Some(_))
                {
                    lint::predicate(cx, each.body);
                }
                cx.expression(each.body);
            });
        }
        match expr {
            Expr::Ref { target_id } => self.reference(target_id),
            Expr::Field { source, field_id } => self.field_read(source, field_id),
            Expr::Object { entity_id, entries } => {
                if let Some(id) = entity_id {
                    self.expect_kind(id, NodeKind::Entity, &rule::DANGLING_NODE_REF);
                }
                for entry in entries {
                    self.expect_field(&entry.field_id);
                }
            }
            Expr::Call { function: function @ Function::Unknown(name), .. } => {
                self.report(
                    &rule::UNSUPPORTED_EXPRESSION,
                    function,
                    format!("there is no function `{name}`"),
                )
                .help(format!("Use one of {}.", Function::WORDS.join(", ")))
                .suggest(name.as_str(), Function::WORDS.iter().copied());
                return;
            }
            Expr::Call { function: Function::Sum, arguments } => self.sum(expr, arguments.first()),
            Expr::Flatten { source } => {
                if let Some(item) = self.member_type(source).filter(|item| item.item().is_none()) {
                    self.report(
                        &rule::NOT_A_COLLECTION,
                        source,
                        format!("`flatten` needs collections as members, but these are {item}"),
                    );
                }
            }
            Expr::Conditional { when_true, when_false, .. } => {
                if let (Some(one), Some(other)) = (self.infer(when_true), self.infer(when_false))
                    && one.clashes_with(&other)
                {
                    self.report(
                        &rule::ASSIGNMENT_TYPE_MISMATCH,
                        when_false,
                        format!("one branch is {one} and the other is {other}"),
                    )
                    .help("Give both branches the same type.");
                }
            }
            Expr::ExpressionRef { expression_id, arguments }
                if !self.named_expression(expression_id, arguments) =>
            {
                return;
            }
            Expr::Unknown(kind) => {
                _ = self.unknown_kind(
                    &rule::UNSUPPORTED_EXPRESSION,
                    expr,
                    "expression",
                    *kind,
                    Expr::KINDS,
                )
            }
            _ => {}
        }
        expr.for_each_operand(|operand| self.expression(operand));
    }

    /// Checks `source`, then runs `body` with `scope_id` bound to its member.
    pub(super) fn iterate(&mut self, source: &Expr, scope_id: &Id, body: impl FnOnce(&mut Self)) {
        self.expression(source);
        let compatible = self.member_type(source);
        let best = self.infer_precisely(source).and_then(|source| source.item().cloned());
        self.bind(scope_id, Local { id: *scope_id, compatible, best });
        body(self);
        self.locals.pop();
    }

    /// Brings a name into scope, even if it is reported.
    pub(super) fn bind(&mut self, binder: &Id, local: Local) {
        if self.is_local(*binder) {
            self.report(
                &rule::SCOPE_SHADOWING,
                binder,
                format!("`{binder}` is already in scope here"),
            );
        }
        if let Some(kind) = self.read.kind(*binder) {
            self.report(
                &rule::SCOPE_COLLIDES_WITH_NODE,
                binder,
                format!("`{binder}` is already the id of {}", a_kind(kind)),
            );
        }
        self.note_binder(binder, local.best.as_ref());
        self.locals.push(local);
    }

    /// The type of a member of `source`. Reports a source that is known not to be a collection.
    fn member_type(&mut self, source: &Expr) -> Option<Type> {
        let found = self.infer(source)?;
        if found.item().is_none() {
            self.report(
                &rule::NOT_A_COLLECTION,
                source,
                format!("expected a collection, but this is {found}"),
            );
        }
        found.item().cloned()
    }

    /// Whether the id names the caller, or a parameter of any route or action.
    pub(super) fn is_global_without_node(&self, id: Id) -> bool {
        id.as_str() == reserved::PRINCIPAL
            || self.read.any(List::RoutesDeclaring(id))
            || self.read.any(List::ActionsDeclaring(id))
    }

    fn reference(&mut self, id: &Id) {
        if self.is_local(*id) {
            return;
        }
        let in_definition = self.node.as_expression().is_some();
        let kind = self.read.kind(*id);
        let is_global = || {
            matches!(kind, Some(NodeKind::Entity | NodeKind::Repeat))
                || self.is_global_without_node(*id)
        };
        if kind == Some(NodeKind::State) || (!in_definition && is_global()) {
            return;
        }
        let (owner, message) = (
            self.id,
            match kind {
                _ if in_definition => {
                    format!(
                        "`{id}` is not in scope: a named expression sees only its parameters and \
                         states"
                    )
                }
                Some(kind) => format!("`{id}` is {}, which has no value here", a_kind(kind)),
                None => format!("nothing named `{id}` is in scope here"),
            },
        );
        self.report(&rule::INVALID_EXPRESSION_REF, id, message).unknown(*id, Wanted::Value(owner));
    }

    fn field_read(&mut self, source: &Expr, field_id: &FieldId) {
        // Totals have no type, so a value that has one is something else.
        if self.types.is_field_of_totals(*field_id) && self.infer_precisely(source).is_none() {
            return;
        }
        let source = self.infer(source);
        let is_group = source.as_ref().map(|source| matches!(source.bare(), Type::Group { .. }));
        let message = match (field_id.is_group_field(), is_group, source) {
            (true, Some(false), Some(source)) => {
                format!("only a group has `{field_id}`, and this is {source}")
            }
            (true, ..) => return,
            (false, Some(true), _) => {
                format!(
                    "a group has `{}` and `{}`, not `{field_id}`",
                    reserved::GROUP_KEY,
                    reserved::GROUP_ITEMS
                )
            }
            (false, ..) => {
                self.expect_field(field_id);
                return;
            }
        };
        self.report(&rule::INVALID_GROUP_FIELD, field_id, message).field(*field_id);
    }

    fn sum(&mut self, call: &Expr, argument: Option<&Expr>) {
        let Some(argument) = argument else {
            self.report(
                &rule::INVALID_AGGREGATION,
                call,
                "`sum` needs a collection of numbers, and has no argument",
            );
            return;
        };
        if let Some(found) =
            self.infer(argument).filter(|found| found.item().map(Type::bare) != Some(&Type::NUMBER))
        {
            self.report(
                &rule::INVALID_AGGREGATION,
                argument,
                format!("`sum` needs a collection of numbers, but this is {found}"),
            );
        }
    }

    /// Returns whether the definition exists.
    fn named_expression(&mut self, id: &Id, arguments: &Arguments) -> bool {
        let Some(Signature::Expression { parameters, .. }) = self.read.signature(*id) else {
            let raw = self.wrong_kind(id, NodeKind::Expression, &rule::UNKNOWN_EXPRESSION_DEF);
            raw.map(|raw| raw.details(json!({"expressionId": id})));
            return false;
        };
        for missing in parameters
            .iter()
            .map(|parameter| parameter.id)
            .filter(|id| arguments.get(*id).is_none())
        {
            self.report(
                &rule::MISSING_EXPRESSION_ARGUMENT,
                id,
                format!("`{id}` needs an argument for `{missing}`"),
            )
            .details(json!({"expressionId": id, "parameterId": missing}));
        }
        for key in stray_arguments(parameters, arguments) {
            self.stray_argument(&rule::UNKNOWN_EXPRESSION_ARGUMENT, *id, parameters, key)
                .details(json!({"expressionId": id, "parameterId": key}));
        }
        true
    }
}
