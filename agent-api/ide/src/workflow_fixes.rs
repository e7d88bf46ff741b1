//! Edits that mend a finding about a step of a workflow.

use std::sync::Arc;

use axiom_schema::graph::{Def, Expr, Node, StepDef, Type, Workflow, WorkflowBinding};
use axiom_schema::{Id, json, reserved};

use crate::Application;

impl Application {
    /// Mends the node, and gives the fix's title. `pointer` leads from the node to the finding.
    pub(crate) fn mend_workflow(
        &self,
        node: &mut Node,
        code: &str,
        pointer: &str,
    ) -> Option<String> {
        let Def::Workflow(workflow) = &mut node.def else { return None };
        let keys: Vec<_> = json::pointer_keys(pointer).collect();
        let keys: Vec<_> = keys.iter().map(String::as_str).collect();
        let ["steps", position, inner @ ..] = &keys[..] else { return None };
        let position = position.parse::<usize>().ok().filter(|at| *at < workflow.steps.len())?;
        match (code, inner) {
            ("WORKFLOW_UNREACHABLE_STEP", _) => remove_step(workflow, position),
            ("WORKFLOW_BINDING_NOT_FOUND", ["bind", key]) => {
                self.declare_binding(workflow, position, Id::new(key))
            }
            _ => None,
        }
    }

    /// Only the payload and its fields have a type that is plain to see.
    fn declare_binding(&self, workflow: &mut Workflow, position: usize, id: Id) -> Option<String> {
        let step = &workflow.steps[position];
        let StepDef::WaitEvent { event, bind, .. } = &step.def else { return None };
        let payload = &self.index().node((*event)?)?.as_event()?.payload_type;
        let value_type = Some(self.type_within(payload, bind.get(id)?)?.clone());
        let binding = WorkflowBinding { id, value_type, produced_by: Some(step.id) };
        workflow.bindings = workflow.bindings.iter().cloned().chain([binding]).collect::<Arc<_>>();
        Some(format!("Declare the binding `{id}`"))
    }

    fn type_within<'a>(&'a self, payload: &'a Type, value: &Expr) -> Option<&'a Type> {
        match value {
            Expr::Ref { target_id } if target_id.as_str() == reserved::WORKFLOW_EVENT => {
                Some(payload)
            }
            Expr::Field { source, field_id } => {
                let entity_id = self.type_within(payload, source)?.bare().entity()?;
                Some(&self.index().node(entity_id)?.as_entity()?.field(*field_id)?.value_type)
            }
            _ => None,
        }
    }
}

/// Leaves a step that something names, and any step while `entry` is wrong.
fn remove_step(workflow: &mut Workflow, position: usize) -> Option<String> {
    workflow.step(workflow.entry?)?;
    let id = workflow.steps[position].id;
    let producers = workflow.bindings.iter().filter_map(|binding| binding.produced_by.as_ref());
    let successors = workflow.steps.iter().flat_map(|step| step.successors());
    if successors.chain(producers).any(|named| *named == id) {
        return None;
    }
    workflow.steps.remove(position);
    Some(format!("Remove the step `{id}`"))
}
