//! The Server IR and the policies that an authority is started from.

use std::sync::Arc;

use axiom_agent_api::{CompileTarget, Graph, TransactionId, Workspace};
use axiom_runtime::{KeyOrder, Program, testbed};
use axiom_schema::ir::ExpressionNode;
use parking_lot::Mutex;
use serde_json::value::{RawValue, to_raw_value};

use crate::error::CallError;
use crate::locate::without_bom;

pub struct Compiled {
    pub ir: Box<RawValue>,
    /// The text of a policies file, without a BOM. It is `{}` if there is none.
    pub policies: String,
    /// All the named expressions of a graph that has a workflow, used or not.
    expressions: Vec<ExpressionNode>,
    /// The programs that were admitted from it. A program never changes, so authorities share it.
    programs: Mutex<Vec<(KeyOrder, Arc<Program>)>>,
}

impl Compiled {
    pub fn new(ir: Box<RawValue>, policies: Option<&str>) -> Self {
        Self {
            ir,
            policies: policies.map_or("{}", without_bom).to_owned(),
            expressions: Vec::new(),
            programs: Mutex::default(),
        }
    }

    /// `ir` is what the graph compiles to.
    pub(crate) fn of_graph(ir: Box<RawValue>, graph: &Graph) -> Self {
        let mut compiled = Self::new(ir, graph.policies_text());
        if graph.nodes().any(|(_, node)| node.as_workflow().is_some()) {
            compiled.expressions.extend(graph.nodes().filter_map(|(_, node)| {
                let (id, def) = (node.key(), node.as_expression()?.clone());
                Some(ExpressionNode { id, kind: None, name: None, metadata: None, def })
            }));
        }
        compiled
    }

    /// Compiles the committed graph, or the staged graph of a transaction. The graph and its
    /// policies must be valid.
    pub fn of(
        workspace: &mut Workspace,
        transaction: Option<&TransactionId>,
    ) -> Result<Self, CallError> {
        let ir = to_raw_value(&workspace.compile(transaction, CompileTarget::Server)?)?;
        tracing::debug!(bytes = ir.get().len(), "compiled for an authority");
        Ok(Self::of_graph(ir, workspace.graph(transaction)?))
    }

    /// The program that an authority runs, or why the runtime refuses this IR.
    pub fn admit(&self, keys: KeyOrder) -> Result<Arc<Program>, CallError> {
        let mut programs = self.programs.lock();
        if let Some((_, program)) = programs.iter().find(|(order, _)| *order == keys) {
            return Ok(Arc::clone(program));
        }
        let program = Program::admit_with_policies(self.ir.get(), &self.policies, keys);
        let program = program.map_err(testbed::Error::StartFailed)?;
        let program = Arc::new(program.with_spare_expressions(&self.expressions));
        programs.push((keys, Arc::clone(&program)));
        Ok(program)
    }
}

impl PartialEq for Compiled {
    fn eq(&self, other: &Self) -> bool {
        self.ir.get() == other.ir.get()
            && self.policies == other.policies
            && self.expressions == other.expressions
    }
}
