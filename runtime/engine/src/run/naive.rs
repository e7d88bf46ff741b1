//! The checks as the language defines them: over all state, every time. Tests hold the real checks
//! against these.

use super::Run;
use crate::Value;
use crate::error::Outcome;

impl Run<'_> {
    pub(super) fn check_everything(&mut self) -> Outcome<()> {
        let ir = self.program.ir();
        let (before, after) = (self.all_instances(true), self.all_instances(false));
        let of = |instances: &[(_, Value)], entity| -> Vec<Value> {
            instances
                .iter()
                .filter(|(id, _)| *id == entity)
                .map(|(_, record)| record.clone())
                .collect()
        };
        for entity in &ir.entities {
            for record in &of(&after, entity.id) {
                self.meets_schema(entity, record);
            }
        }
        for (position, rule) in ir.constraints.iter().enumerate() {
            match rule.entity_id {
                Some(entity) => of(&after, entity)
                    .iter()
                    .try_for_each(|it| self.check_constraint(position, Some(it)))?,
                None => self.check_constraint(position, None)?,
            }
        }
        for (position, rule) in ir.transition_constraints.iter().enumerate() {
            let Some(field) =
                self.program.entity(rule.entity_id).and_then(|it| it.1.identity_field_id)
            else {
                continue;
            };
            let identity = |record: &Value| record.field(field.as_str()).text();
            for previous in of(&before, rule.entity_id) {
                let proposed = of(&after, rule.entity_id)
                    .into_iter()
                    .rfind(|it| identity(it) == identity(&previous));
                if proposed.as_ref() != Some(&previous) {
                    self.check_transition(position, &previous, &proposed.unwrap_or_default())?;
                }
            }
        }
        Ok(())
    }

    fn all_instances(&self, at_entry: bool) -> Vec<(axiom_schema::Id, Value)> {
        let mut instances = Vec::new();
        for (position, state) in
            self.program.ir().states.iter().enumerate().filter(|it| it.1.is_canonical())
        {
            let mut rows = self.store.states[position].rows.clone();
            for ((_, row), old) in
                self.transaction.old_rows.iter().filter(|it| at_entry && it.0.0 == position)
            {
                rows.put(*row, old.clone());
            }
            let mut keep = |entity, record: &Value| instances.push((entity, record.clone()));
            self.program.for_each_record(&rows.value(), &state.value_type, &mut keep);
        }
        instances
    }
}
