//! Expressions that see only the values which they are given: those of migrations and workflows.

use std::sync::Arc;

use axiom_schema::graph::Expr;
use axiom_schema::ir::{ExpressionNode, ServerIr};
use axiom_schema::shape::{Entries, Shape};
use axiom_schema::transport::Policies;
use axiom_schema::{Diagnostic, Id, with_stack};

use super::{Code, Digests, Lowering, Program};
use crate::KeyOrder;

/// Makes formulas that may use the named expressions of one application.
#[derive(Clone)]
pub struct Formulas(Arc<Program>);

/// An expression that reads no state, caller or clock. One that tries to fails.
pub struct Formula {
    /// It has the named expressions and nothing else.
    pub(crate) program: Arc<Program>,
    pub(crate) code: Code,
}

impl Formulas {
    pub fn new(definitions: Option<Entries<ExpressionNode>>, keys: KeyOrder) -> Self {
        let ir = ServerIr { expression_defs: definitions, ..ServerIr::fallback() };
        let (policies, digests) = (Policies::fallback(), Digests::default());
        Self(Arc::new(with_stack(|| Program::lower(ir, policies, digests, keys, false))))
    }

    /// With those of the program, and with the `spare` ones that it lacks.
    pub(super) fn of(program: &Program, spare: &[ExpressionNode]) -> Self {
        let own = program.ir.expression_defs.iter().flat_map(Entries::values);
        let spare = spare.iter().filter(|it| !program.names.definitions.contains_key(&it.id));
        let all = own.chain(spare).map(|it| (it.id, it.clone())).collect();
        Self::new(Some(all), program.keys)
    }

    pub(crate) fn definition(&self, id: Id) -> Option<&ExpressionNode> {
        self.0.ir.expression_defs.as_ref()?.get(id)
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
