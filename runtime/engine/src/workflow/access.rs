//! Who may start a workflow or reach its instances, and with which inputs.

use std::sync::Arc;

use axiom_schema::ir::WorkflowNode;
use axiom_schema::{Diagnostic, FieldId, Id, with_stack};
use smol_str::SmolStr;

use super::WorkflowStart;
use crate::decision::Decision;
use crate::program::Rules;
use crate::run::Run;
use crate::step::blob_references;
use crate::{BlobReference, Program, Value};

const MISMATCH: &str = "WORKFLOW_ARGUMENT_MISMATCH";

/// What a caller asks to do with an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstanceOperation {
    Cancel,
    Inspect,
    History,
}

impl InstanceOperation {
    /// What a policy sees as `axiom_operation`.
    pub fn as_str(self) -> &'static str {
        ["workflow.cancel", "workflow.inspect", "workflow.history"][self as usize]
    }
}

impl Program {
    pub fn workflow(&self, id: &str) -> Option<&WorkflowNode> {
        self.workflows.get(id).map(|code| &self.ir().workflows[code.position])
    }

    /// What the workflow's `startPolicy` says, if it has one.
    pub fn decide_start(self: &Arc<Self>, workflow_id: Id, principal: &Value) -> Option<Decision> {
        let rules = &self.workflows.get(workflow_id.as_str())?.start;
        let resource = || {
            let entries = [("id", workflow_id.as_str().into()), ("kind", "workflow".into())];
            Value::Record(entries.into_iter().collect())
        };
        self.decide_alone(rules, principal, "workflow.start", resource)
    }

    /// What the workflow's `instanceAccessPolicy` says, if it has one.
    pub fn decide_access(
        self: &Arc<Self>,
        workflow_id: Id,
        principal: &Value,
        operation: InstanceOperation,
        resource: impl FnOnce() -> Value,
    ) -> Option<Decision> {
        let rules = &self.workflows.get(workflow_id.as_str())?.access;
        self.decide_alone(rules, principal, operation.as_str(), resource)
    }

    /// Whether the workflow's `instanceAccessPolicy` can tell two instances of one status apart.
    pub fn access_turns_on_instance(&self, workflow_id: Id) -> bool {
        let policy_id =
            self.workflow(workflow_id.as_str()).and_then(|it| it.instance_access_policy);
        let policy = self.ir().authorization_policies.iter().find(|it| Some(it.id) == policy_id);
        let Some(allow) = policy.and_then(|policy| policy.allow.as_ref()) else { return false };
        let is_common =
            |field: &FieldId| ["kind", "workflowId", "status"].contains(&field.as_str());
        let (mut uses, mut common_uses) = (0, 0);
        allow.for_each_ref(|id| uses += u32::from(id.as_str() == axiom_schema::reserved::RESOURCE));
        allow.for_each(&mut |expr| {
            common_uses += u32::from(expr.field_of_resource().is_some_and(is_common));
        });
        uses > common_uses
    }

    fn decide_alone(
        self: &Arc<Self>,
        rules: &Rules,
        principal: &Value,
        operation: &str,
        resource: impl FnOnce() -> Value,
    ) -> Option<Decision> {
        if rules.is_empty() {
            return None;
        }
        let locals = || [operation.into(), resource()];
        let decision = Run::without_states(self, principal, &[], |run| run.decide(rules, locals));
        Some(decision.unwrap_or_else(|limit| Decision::failed(limit.into_diagnostic())))
    }

    /// Checks the arguments of a start, as those of an action are checked.
    pub fn bind_inputs(
        &self,
        workflow: &WorkflowNode,
        arguments: &Value,
    ) -> Result<WorkflowStart, Diagnostic> {
        let values = with_stack(|| self.bind(workflow.id, &workflow.inputs, arguments, MISMATCH));
        let values = values.map_err(|mut errors| errors.swap_remove(0))?;
        let keys = workflow.inputs.iter().map(|input| SmolStr::new_static(input.id.as_str()));
        let inputs = keys.zip(values).filter(|(_, value)| !value.is_null()).collect();
        Ok(WorkflowStart { workflow_id: workflow.id, inputs })
    }

    /// The references to blobs among the inputs of a start.
    pub fn blobs_in(&self, start: &WorkflowStart) -> Result<Vec<BlobReference>, Diagnostic> {
        let Some(workflow) = self.workflow(start.workflow_id.as_str()) else {
            return Ok(Vec::new());
        };
        let value = |id: Id| start.inputs.get(id.as_str()).cloned().unwrap_or_default();
        let values: Vec<_> = workflow.inputs.iter().map(|input| value(input.id)).collect();
        blob_references(self, &workflow.inputs, &values)
    }
}
