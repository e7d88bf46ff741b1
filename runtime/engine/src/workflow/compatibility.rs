//! Which steps of an earlier graph's workflow a program can still carry out.

use std::any::Any;

use axiom_schema::graph::{Expr, StepDef, Workflow, WorkflowStep};
use axiom_schema::shape::Shape;
use axiom_schema::{FieldId, Id, Role, reserved};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Program, Record, Sender};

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

/// Whether the arguments are of the types that the action's parameters have now.
pub(super) fn takes(program: &Program, action_id: Id, arguments: &Record) -> bool {
    let action = program.action(action_id.as_str());
    action.into_iter().flat_map(|it| it.parameters.iter()).all(|parameter| {
        let value = arguments.get(parameter.id.as_str()).filter(|it| !it.is_null());
        let pair = value.zip(parameter.value_type.as_ref());
        pair.is_none_or(|(value, declared)| program.accept(value, declared, Sender::Client).is_ok())
    })
}

fn has_all_for(program: &Program, fields: &FxHashSet<FieldId>, step: &WorkflowStep) -> bool {
    let ir = program.ir();
    let mut has_all = true;
    step.for_each_mention(|mention| {
        let id = mention.id;
        has_all &= match mention.role {
            Role::Event => ir.events.iter().any(|event| event.id == id),
            Role::Field => fields.contains(&FieldId(id)) || reserved::contains(id.as_str()),
            _ => true,
        };
    });
    step.for_each_part(|part: &dyn Any, _| {
        if let Some(Expr::ExpressionRef { expression_id, arguments }) = part.downcast_ref() {
            has_all &= program.formulas().definition(*expression_id).is_some_and(|named| {
                named.parameters.len() == arguments.iter().count()
                    && named.parameters.iter().all(|it| arguments.get(it.id).is_some())
            });
        }
        true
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
