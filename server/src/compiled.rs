//! All that an authority is started from.

use std::path::Path;
use std::sync::Arc;

use axiom_runtime::{KeyOrder, Program, testbed};
use serde_json::value::RawValue;

use crate::failure::Failure;
use crate::store::{policies, without_bom};

pub(crate) struct Compiled {
    pub(crate) ir: Box<RawValue>,
    /// As in a policies file.
    pub(crate) policies: String,
}

impl Compiled {
    pub(crate) fn new(ir: Box<RawValue>, policies: Option<&str>) -> Self {
        Self { ir, policies: policies.map_or("{}", without_bom).to_owned() }
    }

    /// With the policies beside the file `graph`.
    pub(crate) fn beside(ir: Box<RawValue>, graph: Option<&Path>) -> Result<Self, Failure> {
        let read = |path: &Path| policies::read(path).map_err(|it| it.refusal("GRAPH_UNREADABLE", path.display()));
        let text = graph.map(|graph| read(&policies::path_beside(graph))).transpose()?.flatten();
        Ok(Self::new(ir, text.as_deref()))
    }

    pub(crate) fn admit(&self, keys: KeyOrder) -> Result<Arc<Program>, Failure> {
        let program = Program::admit_with_policies(self.ir.get(), &self.policies, keys);
        Ok(Arc::new(program.map_err(testbed::Error::StartFailed)?))
    }
}

impl PartialEq for Compiled {
    fn eq(&self, other: &Self) -> bool {
        self.ir.get() == other.ir.get() && self.policies == other.policies
    }
}
