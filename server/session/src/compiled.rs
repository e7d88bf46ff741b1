//! The Server IR and the policies that an authority is started from.

use std::sync::Arc;

use axiom_agent_api::{CompileTarget, TransactionId, Workspace};
use axiom_runtime::{KeyOrder, Program, testbed};
use parking_lot::Mutex;
use serde_json::value::{RawValue, to_raw_value};

use crate::error::CallError;
use crate::locate::without_bom;

pub struct Compiled {
    pub ir: Box<RawValue>,
    /// The text of a policies file, without a BOM. It is `{}` if there is none.
    pub policies: String,
    /// The programs that were admitted from it. A program never changes, so authorities share it.
    programs: Mutex<Vec<(KeyOrder, Arc<Program>)>>,
}

impl Compiled {
    pub fn new(ir: Box<RawValue>, policies: Option<&str>) -> Self {
        Self {
            ir,
            policies: policies.map_or("{}", without_bom).to_owned(),
            programs: Mutex::default(),
        }
    }

    /// Compiles the committed graph, or the staged graph of a transaction. The graph and its
    /// policies must be valid.
    pub fn of(
        workspace: &mut Workspace,
        transaction: Option<&TransactionId>,
    ) -> Result<Self, CallError> {
        let ir = to_raw_value(&workspace.compile(transaction, CompileTarget::Server)?)?;
        tracing::debug!(bytes = ir.get().len(), "compiled for an authority");
        Ok(Self::new(ir, workspace.graph(transaction)?.policies_text()))
    }

    /// The program that an authority runs, or why the runtime refuses this IR.
    pub fn admit(&self, keys: KeyOrder) -> Result<Arc<Program>, CallError> {
        let mut programs = self.programs.lock();
        if let Some((_, program)) = programs.iter().find(|(order, _)| *order == keys) {
            return Ok(Arc::clone(program));
        }
        let program = Program::admit_with_policies(self.ir.get(), &self.policies, keys);
        let program = Arc::new(program.map_err(testbed::Error::StartFailed)?);
        programs.push((keys, Arc::clone(&program)));
        Ok(program)
    }
}

impl PartialEq for Compiled {
    fn eq(&self, other: &Self) -> bool {
        self.ir.get() == other.ir.get() && self.policies == other.policies
    }
}
