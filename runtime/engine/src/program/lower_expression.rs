//! From the IR's expressions to code.

use axiom_schema::graph::{self, BinaryOperator, Direction, Expr, Function, UnaryOperator};
use axiom_schema::ir::{ExpressionNode, ServerIr};
use axiom_schema::{Diagnostic, Id, reserved};
use indexmap::IndexSet;

use super::purity::Purity;
use super::{Arguments, Code, Each, EachKind, IndexCode, Names, Shortcuts, key_of};
use crate::{KeyOrder, Value};

/// What the expression that is being lowered may read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    States,
    /// Its locals and the principal, and any other id is null. That is so in a query and in a read
    /// policy.
    Row,
    /// Its locals and the principal, and any other id is an error.
    AuthorizationPolicy,
}

pub(super) struct Lowering<'a> {
    pub ir: &'a ServerIr,
    pub names: &'a Names,
    pub purity: Purity,
    pub shortcuts: Shortcuts,
    /// The name of each local. A later one shadows an earlier one.
    pub scope: Vec<Id>,
    /// The states that are the tables which queries read, and the indexes of those.
    pub queried_states: IndexSet<usize>,
    pub table_indexes: Vec<IndexCode>,
    reach: Reach,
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
            queried_states: IndexSet::new(),
            table_indexes: Vec::new(),
            reach: Reach::States,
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

    /// Lowers what reads no state. The locals of the current frame are kept.
    pub(super) fn reaching<T>(&mut self, reach: Reach, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (std::mem::replace(&mut self.reach, reach), self.scope.clone());
        let lowered = lower(self);
        (self.reach, self.scope) = outer;
        lowered
    }

    /// The position of a state that the graph declares. Nothing can name a hidden table.
    pub(super) fn state(&self, id: Id) -> Option<usize> {
        self.names.states.get(id.as_str()).copied().filter(|&it| it < self.names.declared_states)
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
        if self.reach != Reach::States && !expr.is_in_query_subset() {
            let message = "a query or a policy cannot iterate, draw or use a named expression";
            return Code::Error(
                Vec::new(),
                Diagnostic::error("UNSUPPORTED_EXPRESSION", message).into(),
            );
        }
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
                    Function::Contains if self.reach == Reach::States => self.contains(arguments),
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
        let has_principal = self.ir.principal_entity_id.is_some() || self.reach != Reach::States;
        if id.as_str() == reserved::PRINCIPAL && has_principal {
            return Code::Principal;
        }
        match (self.state(id), self.reach) {
            (Some(state), Reach::States) if self.ir.states[state].derivation.is_some() => {
                Code::Derived(state)
            }
            (Some(state), Reach::States) => Code::Stored(state),
            (None, Reach::Row) => Code::Constant(Value::Null),
            _ => {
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
