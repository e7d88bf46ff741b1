//! Which steps of an earlier graph's workflow a program can still carry out.

use axiom_schema::graph::{StepDef, Workflow, WorkflowStep};
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Id, Role, reserved};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Program;

/// The steps that name something which the program lacks, and all that lead to one of those.
pub(super) fn stranded(program: &Program, workflow: &Workflow) -> FxHashSet<Id> {
    let entities = program.ir().entities.iter();
    let fields = entities.flat_map(|entity| &entity.fields).map(|field| field.id).collect();
    let (mut predecessors, mut pending) = (FxHashMap::<Id, Vec<Id>>::default(), Vec::new());
    for step in &workflow.steps {
        for next in step.successors() {
            predecessors.entry(*next).or_default().push(step.id);
        }
        if !has_all_for(program, &fields, step) {
            pending.push(step.id);
        }
    }
    let mut stranded = FxHashSet::default();
    while let Some(step) = pending.pop() {
        stranded.insert(step);
        pending.extend(predecessors.remove(&step).unwrap_or_default());
    }
    stranded
}

fn has_all_for(program: &Program, fields: &FxHashSet<FieldId>, step: &WorkflowStep) -> bool {
    let ir = program.ir();
    let mut has_all = true;
    step.for_each_mention(|mention| {
        let id = mention.id;
        has_all &= match mention.role {
            Role::Event => ir.events.iter().any(|event| event.id == id),
            Role::Field => fields.contains(&FieldId(id)) || reserved::contains(id.as_str()),
            Role::Expression => ir.expression_defs.iter().any(|all| all.get(id).is_some()),
            _ => true,
        };
    });
    if let StepDef::Action { action: Some(id), arguments, .. } = &step.def {
        let Some(action) = program.action(id.as_str()) else { return false };
        let is_declared = |key: &Id| action.parameters.iter().any(|it| it.id == *key);
        has_all &= arguments.iter().all(|(key, _)| is_declared(key));
        // The step would fail for good, whereas an instance that stays can be helped.
        has_all &=
            action.parameters.iter().all(|it| !it.required || arguments.get(it.id).is_some());
    }
    has_all
}
