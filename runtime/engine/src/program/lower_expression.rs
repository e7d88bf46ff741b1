//! From the IR's expressions to code.

use axiom_schema::graph::{self, BinaryOperator, Direction, Expr, Function, UnaryOperator};
use axiom_schema::ir::{ExpressionNode, ServerIr};
use axiom_schema::{Diagnostic, Id, reserved};

use super::purity::Purity;
use super::{Arguments, Code, Each, EachKind, Names, Shortcuts, key_of};
use crate::KeyOrder;

pub(super) struct Lowering<'a> {
    pub ir: &'a ServerIr,
    pub names: &'a Names,
    pub purity: Purity,
    pub shortcuts: Shortcuts,
    /// The name of each local. A later one shadows an earlier one.
    pub scope: Vec<Id>,
    definitions: Vec<&'a ExpressionNode>,
    keys: KeyOrder,
}

impl<'a> Lowering<'a> {
    pub(super) fn new(
        ir: &'a ServerIr,
        names: &'a Names,
        keys: KeyOrder,
        takes_shortcuts: bool,
    ) -> Self {
        Self {
            ir,
            names,
            purity: Purity::of(ir, names),
            shortcuts: Shortcuts { are_taken: takes_shortcuts, ..Shortcuts::default() },
            scope: Vec::new(),
            definitions: ir
                .expression_defs
                .iter()
                .flat_map(|definitions| definitions.values())
                .collect(),
            keys,
        }
    }

    /// Starts a frame with these locals.
    pub(super) fn within(&mut self, locals: impl IntoIterator<Item = Id>) -> &mut Self {
        self.scope = locals.into_iter().collect();
        self
    }

    pub(super) fn root(&mut self, locals: impl IntoIterator<Item = Id>, expr: &Expr) -> Code {
        self.within(locals).expression(expr)
    }

    pub(super) fn binding<T>(&mut self, local: Id, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.scope.push(local);
        let lowered = lower(self);
        self.scope.pop();
        lowered
    }

    pub(super) fn arguments(&mut self, arguments: &graph::Arguments) -> Arguments {
        let mut lowered: Arguments =
            arguments.iter().map(|(id, expr)| (key_of(*id), self.expression(expr))).collect();
        lowered.sort_by_key(|(key, _)| self.keys.rank(key));
        lowered
    }

    pub(super) fn expression(&mut self, expr: &Expr) -> Code {
        let code = match expr {
            Expr::Literal { value } => Code::Constant((&**value).into()),
            Expr::Ref { target_id } => self.reference(*target_id),
            Expr::Field { source, field_id } => {
                Code::Field(self.expression(source).into(), key_of(*field_id))
            }
            Expr::Object { entries, .. } => Code::Object(
                entries
                    .iter()
                    .map(|it| (key_of(it.field_id), self.expression(&it.value)))
                    .collect(),
            ),
            Expr::Unary { operator: UnaryOperator::Not, operand } => {
                Code::Not(self.expression(operand).into())
            }
            Expr::Unary { operand, .. } => Code::Negate(self.expression(operand).into()),
            Expr::Binary { operator, left, right } => {
                let sides = [self.expression(left), self.expression(right)];
                match operator {
                    BinaryOperator::Unknown(word) => unsupported(sides.into(), "operator", *word),
                    _ => Code::Binary(*operator, sides.into()),
                }
            }
            Expr::Conditional { condition, when_true, when_false } => Code::Conditional(
                [condition, when_true, when_false].map(|part| self.expression(part)).into(),
            ),
            Expr::Call { function, arguments } => {
                let arguments: Vec<_> =
                    arguments.iter().map(|argument| self.expression(argument)).collect();
                match function {
                    Function::Contains => self.contains(arguments),
                    Function::Unknown(word) => unsupported(arguments, "function", *word),
                    _ => Code::Call(*function, arguments),
                }
            }
            Expr::Filter(it) => self.each(EachKind::Filter, &it.source, it.scope_id, &it.predicate),
            Expr::Find(it) => self.each(EachKind::Find, &it.source, it.scope_id, &it.predicate),
            Expr::Every(it) => self.each(EachKind::Every, &it.source, it.scope_id, &it.predicate),
            Expr::Some(it) => self.each(EachKind::Some, &it.source, it.scope_id, &it.predicate),
            Expr::Map { source, scope_id, projection } => {
                self.each(EachKind::Map, source, *scope_id, projection)
            }
            Expr::Group { source, scope_id, by } => {
                self.each(EachKind::Group, source, *scope_id, by)
            }
            Expr::Sort { source, scope_id, by, direction } => {
                let kind = EachKind::Sort {
                    is_descending: *direction == Some(Direction::Desc),
                    draws: false,
                };
                self.each(kind, source, *scope_id, by)
            }
            Expr::Flatten { source } => Code::Flatten(self.expression(source).into()),
            Expr::ExpressionRef { expression_id, arguments } => {
                self.named(*expression_id, arguments)
            }
            Expr::Unknown(kind) => unsupported(Vec::new(), "kind", *kind),
        };
        self.tally(code)
    }

    fn reference(&self, id: Id) -> Code {
        if let Some(slot) = self.scope.iter().rposition(|local| *local == id) {
            return Code::Local(slot);
        }
        if id.as_str() == reserved::PRINCIPAL && self.ir.principal_entity_id.is_some() {
            return Code::Principal;
        }
        match self.names.states.get(id.as_str()) {
            Some(&state) if self.ir.states[state].derivation.is_some() => Code::Derived(state),
            Some(&state) => Code::Stored(state),
            None => {
                let error =
                    Diagnostic::error("UNRESOLVED_REFERENCE", format!("`{id}` has no value here"));
                Code::Error(Vec::new(), error.with("targetId", id).into())
            }
        }
    }

    fn each(&mut self, kind: EachKind, source: &Expr, scope_id: Id, body: &Expr) -> Code {
        let source = self.expression(source);
        let body = self.binding(scope_id, |this| this.expression(body));
        let mut each = Each { kind, source, body, probe: None };
        if let EachKind::Sort { draws, .. } = &mut each.kind {
            *draws = self.purity.of_code(&each.body).draws;
        }
        each.probe = self.probe(&each);
        Code::Each(each.into())
    }

    fn named(&mut self, id: Id, arguments: &graph::Arguments) -> Code {
        let cannot = |message| {
            Diagnostic::error("EXPRESSION_EVALUATION_FAILED", message).with("expressionId", id)
        };
        let Some(&position) = self.names.definitions.get(&id) else {
            return Code::Error(
                Vec::new(),
                cannot(format!("there is no named expression `{id}`")).into(),
            );
        };
        let mut lowered = Vec::new();
        for parameter in self.definitions[position].parameters.iter() {
            let Some(argument) = arguments.get(parameter.id) else {
                let error = cannot(format!("`{id}` needs an argument for `{}`", parameter.id));
                return Code::Error(lowered, error.with("parameterId", parameter.id).into());
            };
            lowered.push(self.expression(argument));
        }
        Code::Use(position, lowered)
    }
}

fn unsupported(operands: Vec<Code>, what: &str, word: Id) -> Code {
    let error = Diagnostic::error("UNSUPPORTED_EXPRESSION", format!("there is no {what} `{word}`"));
    Code::Error(operands, error.with(what, word).into())
}
