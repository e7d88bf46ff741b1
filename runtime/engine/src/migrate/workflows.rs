//! Carries renames and new fields into the definition of a workflow to which instances are pinned.

use axiom_schema::graph::{
    Change, Expr, ObjectEntry, StepDef, Type, Workflow, WorkflowBinding, WorkflowStep,
};
use axiom_schema::shape::{Encoder, Entries, Path, Shape, decode_value};
use axiom_schema::{Id, reserved, with_stack};
use serde_json::Value as Json;

use super::walk::Renaming;
use super::{Rewriter, Step};
use crate::Value;

impl Rewriter {
    /// The workflow with the ids and the enum values that the target has.
    pub fn workflow(&self, workflow: &Workflow) -> Workflow {
        let mut workflow = workflow.clone();
        with_stack(|| {
            for step in &self.steps {
                if let Some((from, to)) = step.op.change.renaming() {
                    workflow = with_id_renamed(&workflow, from, to);
                } else if let Change::RenameEnumValue { holder_ids, from, to } = &step.op.change {
                    Renaming { holder_ids, from, to }.in_workflow(&mut workflow);
                } else {
                    workflow.for_each_mut(|expr: &mut Expr, _| self.populate(step, expr));
                }
            }
        });
        workflow
    }

    /// Gives a constructor the field that a step gives to stored records, if it lacks that.
    fn populate(&self, step: &Step, expr: &mut Expr) {
        let (field_id, populate) = match &step.op.change {
            Change::AddField { field, populate: Some(value), .. } => (field.id, value),
            Change::PopulateField { field_id, value, .. } => (*field_id, value),
            _ => return,
        };
        let owner = |it: &ObjectEntry| self.owners.field(it.field_id.as_str(), step.position);
        let Expr::Object { entries, .. } = expr else { return };
        if entries.iter().find_map(owner).map(|field| field.owner) != step.entity
            || entries.iter().any(|entry| entry.field_id == field_id)
        {
            return;
        }
        let (old, mut value) = (expr.clone(), populate.clone());
        value.for_each_mut(|part: &mut Expr, _| {
            let Expr::Ref { target_id } = *part else { return };
            if let Some(constant) = step.op.constants.iter().find(|it| it.id == target_id) {
                *part = Expr::Literal { value: constant.value.clone().into() };
            } else if target_id.as_str() == reserved::MIGRATION_OLD {
                part.clone_from(&old);
            }
        });
        if let Expr::Object { entries, .. } = expr {
            entries.push(ObjectEntry { field_id, value });
        }
    }
}

fn with_id_renamed(workflow: &Workflow, from: Id, to: Id) -> Workflow {
    let mut places = Vec::new();
    workflow.for_each_mention(|mention| match mention.path {
        _ if mention.id != from => {}
        Path::Key(parent, _) if mention.is_key => places.push((true, parent.to_string())),
        path => places.push((false, path.to_string())),
    });
    // Keys come last and the innermost first, since renaming one changes the way to all below it.
    places.sort_by_key(|(is_key, pointer)| (*is_key, std::cmp::Reverse(pointer.len())));
    let mut json = Encoder::default().encode(workflow);
    for (is_key, pointer) in places {
        match json.pointer_mut(&pointer) {
            Some(Json::Object(members)) if is_key => {
                let rename = |(key, value): (String, Json)| {
                    (if key == from.as_str() { to.to_string() } else { key }, value)
                };
                *members = std::mem::take(members).into_iter().map(rename).collect();
            }
            Some(text @ Json::String(_)) => *text = to.as_str().into(),
            _ => {}
        }
    }
    decode_value(&json).0
}

impl Renaming<'_> {
    fn in_workflow(&self, workflow: &mut Workflow) {
        for input in std::sync::Arc::make_mut(&mut workflow.inputs.0) {
            self.in_type(input.id, &mut input.value_type);
        }
        workflow.for_each_mut(|binding: &mut WorkflowBinding, _| {
            self.in_type(binding.id, &mut binding.value_type);
        });
        for step in &mut workflow.steps {
            if let StepDef::Action { arguments: named, .. }
            | StepDef::WaitEvent { bind: named, .. } = &mut step.def
            {
                self.in_arguments(named);
            }
        }
        workflow.steps.iter_mut().for_each(|step| self.in_expressions(step));
    }

    fn in_expressions(&self, step: &mut WorkflowStep) {
        let mut holder_ids = self.holder_ids.to_vec();
        if step.event_id().is_some_and(|id| holder_ids.contains(id)) {
            holder_ids.push(Id::new(reserved::WORKFLOW_EVENT));
        }
        // The variable of a loop over a list of the enum holds it too.
        for expr in step.expressions() {
            expr.for_each(&mut |expr| {
                let over_enum = expr.iteration().filter(|it| self.is_carried_by(it.source));
                holder_ids.extend(over_enum.map(|it| *it.scope_id));
            });
        }
        let wider = Renaming { holder_ids: &holder_ids, ..*self };
        step.for_each_mut(|expr: &mut Expr, _| wider.in_operands(expr));
    }

    fn in_type(&self, holder: Id, declared: &mut Option<Type>) {
        if self.holder_ids.contains(&holder) {
            declared.for_each_mut(|part: &mut Type, _| {
                if let Type::Enum { values } = part {
                    let rename =
                        |word: &String| if word == self.from { self.to } else { word }.into();
                    *values = values.iter().map(rename).collect();
                }
            });
        }
    }

    fn in_arguments(&self, arguments: &mut Entries<Expr>) {
        let rename = |(id, expr): &(Id, Expr)| {
            let mut expr = expr.clone();
            if self.holder_ids.contains(id) {
                self.in_result(&mut expr);
            }
            (*id, expr)
        };
        *arguments = arguments.iter().map(rename).collect();
    }

    /// Renames the literals that `expr` compares with a holder, or gives to one.
    fn in_operands(&self, expr: &mut Expr) {
        let operands: Vec<&mut Expr> = match expr {
            Expr::Binary { left, right, .. } => vec![left, right],
            Expr::Call { arguments, .. } => arguments.iter_mut().collect(),
            Expr::Conditional { when_true, when_false, .. } => vec![when_true, when_false],
            Expr::ExpressionRef { arguments, .. } => return self.in_arguments(arguments),
            Expr::Literal { value } => return self.in_literal(value, false),
            Expr::Object { entries, .. } => {
                for entry in
                    entries.iter_mut().filter(|it| self.holder_ids.contains(&it.field_id.0))
                {
                    self.in_result(&mut entry.value);
                }
                return;
            }
            _ => return,
        };
        if operands.iter().any(|operand| self.is_carried_by(operand)) {
            operands.into_iter().for_each(|operand| self.in_result(operand));
        }
    }

    /// Whether the value of `expr` is that of a holder, or a list of such.
    fn is_carried_by(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Ref { target_id } => self.holder_ids.contains(target_id),
            Expr::Field { field_id, .. } => self.holder_ids.contains(&field_id.0),
            Expr::Map { projection: inner, .. }
            | Expr::Sort { source: inner, .. }
            | Expr::Flatten { source: inner } => self.is_carried_by(inner),
            Expr::Filter(search) | Expr::Find(search) => self.is_carried_by(&search.source),
            Expr::Conditional { when_true, when_false, .. } => {
                self.is_carried_by(when_true) || self.is_carried_by(when_false)
            }
            Expr::Call { function, arguments } if function.as_str() == "coalesce" => {
                arguments.iter().any(|argument| self.is_carried_by(argument))
            }
            _ => false,
        }
    }

    /// Renames the literals that can be the value of `expr`.
    fn in_result(&self, expr: &mut Expr) {
        match expr {
            Expr::Literal { value } => self.in_literal(value, true),
            Expr::Conditional { when_true, when_false, .. } => {
                self.in_result(when_true);
                self.in_result(when_false);
            }
            Expr::Call { function, arguments } if function.as_str() == "coalesce" => {
                arguments.iter_mut().for_each(|argument| self.in_result(argument));
            }
            _ => {}
        }
    }

    fn in_literal(&self, literal: &mut Json, is_held: bool) {
        if let Ok(Some(renamed)) = self.within(&Value::from(&*literal), is_held)
            && let Ok(json) = serde_json::to_value(renamed)
        {
            *literal = json;
        }
    }
}
