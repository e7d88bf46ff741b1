//! Expressions that see only the values which they are given: those of migrations and workflows.

use std::sync::Arc;

use axiom_schema::graph::Expr;
use axiom_schema::ir::{ExpressionNode, ServerIr};
use axiom_schema::shape::{Entries, Shape};
use axiom_schema::transport::Policies;
use axiom_schema::{Diagnostic, Id, with_stack};

use super::{Code, Digests, Lowering, Program};
use crate::error::EvaluationError;
use crate::run::{Mode, Run};
use crate::{KeyOrder, Value};

/// Makes formulas that may use the named expressions of one application.
#[derive(Clone)]
pub struct Formulas(Arc<Program>);

/// An expression that reads no state, caller or clock. One that tries to fails.
pub struct Formula {
    /// It has the named expressions and nothing else.
    program: Arc<Program>,
    code: Code,
}

impl Formulas {
    pub fn new(definitions: Option<Entries<ExpressionNode>>, keys: KeyOrder) -> Self {
        let ir = ServerIr { expression_defs: definitions, ..ServerIr::fallback() };
        let (policies, digests) = (Policies::fallback(), Digests::default());
        Self(Arc::new(with_stack(|| Program::lower(ir, policies, digests, keys, false))))
    }

    pub fn of(program: &Program) -> Self {
        Self::new(program.ir.expression_defs.clone(), program.keys)
    }

    /// `locals` are the ids that it may name, in the order in which their values are given.
    pub fn compile(&self, locals: impl IntoIterator<Item = Id>, expr: &Expr) -> Formula {
        let Program { ir, names, keys, .. } = &*self.0;
        let code = with_stack(|| {
            let mut lower = Lowering::new(ir, names, *keys, false);
            let code = lower.root(locals, expr);
            if !lower.purity.of_code(&code).draws {
                return code;
            }
            let message = "`now` and `uuid` have no value here, nor has an expression in a cycle";
            Code::Error(Vec::new(), Diagnostic::error("UNSUPPORTED_EXPRESSION", message).into())
        });
        Formula { program: Arc::clone(&self.0), code }
    }
}

impl Formula {
    pub fn evaluate(&self, locals: &[Value]) -> Result<Value, Diagnostic> {
        let outcome = Run::without_states(&self.program, &Value::Null, locals, |run| {
            run.in_mode(Mode::Ordinary, |run| run.evaluate(&self.code))
        });
        outcome.map_err(EvaluationError::into_diagnostic)
    }
}
