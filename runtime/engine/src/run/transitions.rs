//! Transition constraints. Only a record in a changed row, or one that shares its identity, can
//! have a new form.

use axiom_schema::Diagnostic;
use axiom_schema::graph::RuleSeverity;

use super::checks::about_rule;
use super::{Run, detail};
use crate::Value;
use crate::error::{Outcome, within_limits};
use crate::rows::changed_members;
use crate::store::for_each_identified;

impl Run<'_> {
    pub(super) fn check_transitions(&mut self) -> Outcome<()> {
        let program = self.program;
        if program.transition_constraints.is_empty() {
            return Ok(());
        }
        let mut rows = self.store.identities.contested_rows();
        for (&(state, row), old) in &self.transaction.old_rows {
            let members =
                changed_members(row, old.as_ref(), self.store.states[state].rows.get(row));
            rows.insert((state, row));
            rows.extend(members.into_iter().map(|(member, _)| (state, member)));
        }
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_key(|(state, row)| (*state, row.in_document_order()));
        self.spend(rows.len() as u64)?;
        let mut transitions = Vec::new();
        for row in rows {
            let owner = row.1.owner();
            let entry = self.transaction.old_rows.get(&(row.0, owner)).map(Option::as_ref);
            let Some(value) = entry.unwrap_or_else(|| self.store.states[row.0].rows.get(owner))
            else {
                continue;
            };
            for_each_identified(program, row, value, |identity, previous| {
                let proposed = self.store.identities.last(&identity).unwrap_or(&Value::Null);
                if proposed != previous {
                    let rules = &program.entities[identity.0].transition_constraints;
                    transitions.extend(
                        rules.iter().map(|&rule| (rule, previous.clone(), proposed.clone())),
                    );
                }
            });
        }
        transitions.sort_by_key(|(rule, ..)| *rule);
        for (rule, previous, proposed) in &transitions {
            self.check_transition(*rule, previous, proposed)?;
        }
        Ok(())
    }

    pub(super) fn check_transition(
        &mut self,
        rule: usize,
        previous: &Value,
        proposed: &Value,
    ) -> Outcome<()> {
        let program = self.program;
        let (node, code) =
            (&program.ir().transition_constraints[rule], &program.transition_constraints[rule]);
        let locals = [Some(previous.clone()), Some(proposed.clone())];
        match within_limits(self.in_frame(locals, |run| run.evaluate(code)))? {
            Err(error) => self.report(|| about_rule(node.id, error.into_diagnostic())),
            Ok(value) if value.is_truthy() || node.severity == Some(RuleSeverity::Warning) => {}
            Ok(_) => self.report(|| {
                let message = node
                    .message
                    .clone()
                    .unwrap_or_else(|| format!("`{}` forbids this change", node.id));
                let mut violation = about_rule(
                    node.id,
                    Diagnostic::error("TRANSITION_CONSTRAINT_VIOLATION", message),
                )
                .with("transitionConstraintId", node.id)
                .with("entityId", node.entity_id);
                let identity_field =
                    program.entity(node.entity_id).and_then(|(_, entity)| entity.identity_field_id);
                if let Some(identity) =
                    identity_field.and_then(|field| previous.get(field.as_str()))
                {
                    violation = violation.with("identity", detail(identity));
                }
                violation
                    .with("previousValue", detail(previous))
                    .with("proposedValue", detail(proposed))
            }),
        }
        Ok(())
    }
}
