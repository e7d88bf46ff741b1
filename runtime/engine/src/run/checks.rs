//! The schema and the constraints. All state must meet them, but only what is *suspect* is looked
//! at: the rows and constraints that have not been found valid since something they read changed.

use std::collections::BTreeSet;

use axiom_schema::graph::{Primitive, RuleSeverity, Type};
use axiom_schema::ir::EntityNode;
use axiom_schema::{Diagnostic, Id};
use smallvec::SmallVec;

use super::{Run, detail};
use crate::error::{Outcome, within_limits};
use crate::rows::Apart;
use crate::store::Subject;
use crate::{RowId, Value};

/// A way in which stored data breaks a constraint or the schema.
pub(crate) struct ConstraintError {
    /// `None` for a constraint without an entity.
    pub row: Option<(Id, RowId)>,
    pub dependence: Dependence,
    pub diagnostic: Diagnostic,
}

/// What the value of a constraint depended on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dependence {
    /// On the stored data alone.
    Data,
    /// On `now` or `uuid` too.
    Moment,
    /// Perhaps on the principal too.
    Caller,
}

/// A record to check, and the row that holds it.
struct Instance {
    entity: usize,
    row: (usize, RowId),
    record: Value,
}

pub(super) fn about_rule(rule: Id, mut diagnostic: Diagnostic) -> Diagnostic {
    (diagnostic.node_id, diagnostic.constraint_id) = (Some(rule), Some(rule));
    diagnostic
}

impl Run<'_> {
    pub(super) fn check(&mut self) -> Outcome<()> {
        #[cfg(test)]
        if !self.program.shortcuts.are_taken {
            return self.check_everything();
        }
        self.check_suspects()?;
        self.check_transitions()
    }

    /// Clears every suspect that is valid, and reports nothing. The next action is left with those
    /// that are not.
    pub(crate) fn settle(&mut self) {
        self.settling_since = Some(self.store.period);
        self.index_long_lists();
        // While settling, a limit is reported for the one row that passes it.
        _ = self.check_suspects();
    }

    /// Builds the identity index of each long list, which the next write to that list would
    /// otherwise have to wait for.
    fn index_long_lists(&self) {
        let members = self.store.suspect_rows.iter().filter(|(_, row)| row.is_member());
        let owners: BTreeSet<_> = members.map(|(state, member)| (*state, member.owner())).collect();
        for (state, row) in owners {
            let (value, declared) =
                (self.store.states[state].rows.get(row), self.program.row_type(state, row));
            for apart in Apart::all_in(row, value.unwrap_or(&Value::Null)) {
                let declared =
                    declared.and_then(|declared| self.program.member_type(declared, &apart));
                if let Some((_, field)) =
                    declared.and_then(|declared| self.program.identity_of(declared))
                {
                    apart.members.index_by(field);
                }
            }
        }
    }

    /// Suspects are cleared only at the end, so that passing a limit on the way clears none.
    fn check_suspects(&mut self) -> Outcome<()> {
        let program = self.program;
        let mut instances = SmallVec::<[Instance; 4]>::new();
        for &row in &self.store.suspect_rows {
            self.store.watches.forget(Subject::Row(row.0 as u32, row.1));
            let value = self.store.states[row.0].rows.get(row.1.owner()).unwrap_or(&Value::Null);
            program.for_each_instance_in_row(row, value, |entity, record| {
                instances.push(Instance { entity, row, record: record.clone() });
            });
        }
        self.spend(instances.len() as u64)?;
        instances.sort_by_key(|Instance { entity, row, .. }| {
            (*entity, row.0, row.1.in_document_order())
        });

        let (mut rows_in_doubt, mut rules_in_doubt) = (BTreeSet::new(), BTreeSet::new());
        for instance in &instances {
            if !self.meets_schema(&program.ir().entities[instance.entity], &instance.record) {
                rows_in_doubt.insert(instance.row);
            }
        }
        let mut rules: SmallVec<[(usize, &[Instance]); 8]> =
            self.store.suspect_rules.iter().map(|&rule| (rule, &[][..])).collect();
        for records in instances.chunk_by(|one, other| one.entity == other.entity) {
            rules.extend(
                program.entities[records[0].entity].constraints.iter().map(|&rule| (rule, records)),
            );
        }
        rules.sort_by_key(|(rule, _)| *rule);
        for (rule, records) in rules {
            if records.is_empty() {
                self.store.watches.forget(Subject::Rule(rule as u32));
                if !self.holds_for_good(rule, Subject::Rule(rule as u32), None)? {
                    rules_in_doubt.insert(rule);
                }
            }
            for Instance { row, record, .. } in records {
                if !self.holds_for_good(rule, Subject::Row(row.0 as u32, row.1), Some(record))? {
                    rows_in_doubt.insert(*row);
                }
            }
        }
        // A row of a table may be another tenant's, and must not fail an action that leaves it
        // alone. It is checked again when it, or something that its rules read, is written.
        rows_in_doubt.retain(|(state, _)| !program.states[*state].is_table);
        (self.store.suspect_rows, self.store.suspect_rules) = (rows_in_doubt, rules_in_doubt);
        Ok(())
    }

    /// Unlike `check`, it remembers nothing and has no bound on how much it reports.
    pub(crate) fn find_constraint_errors(&mut self, found: &mut impl FnMut(ConstraintError)) {
        self.settling_since = Some(self.store.period);
        let (program, mut instances) = (self.program, Vec::new());
        let mut rows = Vec::from_iter(self.store.suspect_rows.iter().copied());
        rows.sort_by_key(|(state, row)| (*state, row.in_document_order()));
        for (state, row) in rows {
            let value = self.store.states[state].rows.get(row.owner()).unwrap_or(&Value::Null);
            program.for_each_instance_in_row((state, row), value, |entity, it| {
                instances.push((entity, it.clone()))
            });
            let place = Some((program.ir().states[state].id, row.owner()));
            for (entity, record) in instances.drain(..) {
                self.meets_schema(&program.ir().entities[entity], &record);
                self.tell_errors(place, Dependence::Data, found);
                for &rule in &program.entities[entity].constraints {
                    let dependence = self.check_stored(rule, Some(&record));
                    self.tell_errors(place, dependence, found);
                }
            }
        }
        for rule in self.store.suspect_rules.clone() {
            let dependence = self.check_stored(rule, None);
            self.tell_errors(None, dependence, found);
        }
    }

    fn tell_errors(
        &mut self,
        row: Option<(Id, RowId)>,
        dependence: Dependence,
        found: &mut impl FnMut(ConstraintError),
    ) {
        for diagnostic in self.transaction.errors.drain(..) {
            found(ConstraintError { row, dependence, diagnostic });
        }
    }

    /// Checks a constraint on a budget of its own, and says what the verdict turned on.
    fn check_stored(&mut self, rule: usize, record: Option<&Value>) -> Dependence {
        self.renew_budget();
        self.was_volatile = false;
        if let Err(limit) = self.check_constraint(rule, record) {
            let id = self.program.ir().constraints[rule].id;
            self.report(|| about_rule(id, limit.into_diagnostic()));
        }
        match (self.was_volatile, self.program.asks_who_calls[rule]) {
            (false, _) => Dependence::Data,
            (true, false) => Dependence::Moment,
            (true, true) => Dependence::Caller,
        }
    }

    /// Checks a constraint, and says whether it will report nothing until something that it read
    /// changes.
    fn holds_for_good(
        &mut self,
        rule: usize,
        subject: Subject,
        record: Option<&Value>,
    ) -> Outcome<bool> {
        let errors_before = self.transaction.error_count;
        self.was_volatile = false;
        if self.settling_since.is_some() {
            self.on_behalf_of(Some(subject), |run| run.check_stored(rule, record));
        } else {
            self.on_behalf_of(Some(subject), |run| run.check_constraint(rule, record))?;
        }
        Ok(!self.was_volatile && self.transaction.error_count == errors_before)
    }

    pub(super) fn check_constraint(&mut self, rule: usize, record: Option<&Value>) -> Outcome<()> {
        let (node, code) = (&self.program.ir().constraints[rule], &self.program.constraints[rule]);
        match within_limits(self.in_frame(record.cloned().map(Some), |run| run.evaluate(code)))? {
            Ok(value) if value.is_truthy() => return Ok(()),
            Ok(_) => {}
            Err(error) => self.report(|| about_rule(node.id, error.into_diagnostic())),
        }
        if node.severity != Some(RuleSeverity::Warning) {
            self.report(|| {
                let message =
                    node.message.clone().unwrap_or_else(|| format!("`{}` does not hold", node.id));
                let violation =
                    about_rule(node.id, Diagnostic::error("CONSTRAINT_VIOLATION", message));
                match record {
                    Some(record) => {
                        violation.with("entityId", node.entity_id).with("instance", detail(record))
                    }
                    None => violation,
                }
            });
        }
        Ok(())
    }

    pub(super) fn meets_schema(&mut self, entity: &EntityNode, record: &Value) -> bool {
        let errors_before = self.transaction.error_count;
        for field in &entity.fields {
            let declared = field.value_type.bare();
            let code = match (declared, record.field(field.id.as_str())) {
                (_, Value::Null) if field.required => "REQUIRED_FIELD_MISSING",
                (_, Value::Null)
                | (Type::Primitive { primitive: Primitive::Number }, Value::Number(_))
                | (Type::Primitive { primitive: Primitive::Boolean }, Value::Bool(_)) => continue,
                (Type::Primitive { primitive: Primitive::Number | Primitive::Boolean }, _) => {
                    "TYPE_MISMATCH"
                }
                (Type::Enum { values }, value) => match value.text_in(self.program.keys) {
                    text if values.iter().any(|allowed| *allowed == text) => continue,
                    _ => "ENUM_VALUE_INVALID",
                },
                _ => continue,
            };
            self.report(|| {
                let message =
                    format!("`{}` of a record of `{}` must be {declared}", field.id, entity.id);
                let mut violation = Diagnostic::error(code, message);
                (violation.node_id, violation.field_id) = (Some(entity.id), Some(field.id));
                violation
            });
        }
        self.transaction.error_count == errors_before
    }
}
