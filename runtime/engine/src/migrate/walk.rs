//! One operation on one value. Each function gives `None` for what it leaves as it is, so that
//! unchanged parts stay shared.

use axiom_schema::graph::Change;
use axiom_schema::{FieldId, Id, reserved};
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::owners::Entity;
use super::{RewriteError, Rewriter, Step, Trace};
use crate::{List, Record, Value};

type Rewritten<T = Value> = Result<Option<T>, RewriteError>;

impl Rewriter {
    /// `place` is the entity of a record in `value` whose keys do not tell.
    pub(super) fn apply(
        &self,
        step: &Step,
        value: &Value,
        holder: Option<Id>,
        place: Option<Entity>,
        trace: &mut Trace,
    ) -> Rewritten {
        match &step.op.change {
            Change::TransformState { state_id, .. } if holder == Some(*state_id) => {
                let new = step.evaluate(value)?;
                Ok(step.traced(value, (!new.is_identical(value)).then_some(new), trace))
            }
            Change::RenameEnumValue { holder_ids, from, to } => {
                let is_held = holder.is_some_and(|id| holder_ids.contains(&id));
                let changed = Renaming { holder_ids, from, to }.within(value, is_held)?;
                Ok(step.traced(value, changed, trace))
            }
            Change::AddField { populate: Some(_), .. }
            | Change::RemoveField { .. }
            | Change::PopulateField { .. }
            | Change::TransformField { .. }
            | Change::TransformRecord { .. }
            | Change::RenameField { .. } => self.records(step, value, place, trace),
            _ => Ok(None),
        }
    }

    fn records(
        &self,
        step: &Step,
        value: &Value,
        place: Option<Entity>,
        trace: &mut Trace,
    ) -> Rewritten {
        let record = match value {
            Value::List(list) => {
                return with_members(list, |member| self.records(step, member, place, trace));
            }
            Value::Record(record) => record,
            _ => return Ok(None),
        };
        let is_group = record.get(reserved::GROUP_ITEMS).is_some();
        let mut owner: Option<(Entity, &SmolStr)> = None;
        let inner = with_values(record, |key, member| {
            let field = self.owners.field(key, step.position);
            match (owner, field) {
                (None, Some(field)) => owner = Some((field.owner, key)),
                (Some((one, one_key)), Some(other)) if one != other.owner => {
                    let message = format!(
                        "a record has both `{one_key}` of `{}` and `{key}` of `{}`",
                        one.last_id, other.owner.last_id
                    );
                    return Err(step.error("MIGRATION_FAILED", message));
                }
                _ => {}
            }
            let place = if is_group { place } else { field.and_then(|field| field.holds) };
            self.records(step, member, place, trace)
        })?;
        let entity = owner.map(|(entity, _)| entity).or(place.filter(|_| !is_group));
        if let (None, Some(removal), Some(_)) = (entity, step.blind_removal, &step.formula)
            && let Some((key, _)) = record.iter().next().filter(|_| !is_group)
        {
            let message = format!(
                "nothing tells whose field `{key}` is; list the entity's fields in the `fieldIds` \
                 of `{removal}`"
            );
            return Err(step.error("MIGRATION_FAILED", message));
        }
        if entity != step.entity {
            return Ok(inner);
        }
        let old = inner.as_ref().unwrap_or(value);
        let changed = step.record(old)?.map(Value::Record).filter(|new| !new.is_identical(old));
        Ok(step.traced(old, changed, trace).or(inner))
    }
}

impl Step {
    fn traced(&self, old: &Value, changed: Option<Value>, trace: &mut Trace) -> Option<Value> {
        match &changed {
            Some(new) => trace.note(self, old, Some(new)),
            None if self.formula.is_some() => trace.of(self).count += 1,
            None => {}
        }
        changed
    }

    fn evaluate(&self, old: &Value) -> Result<Value, RewriteError> {
        let failed = |message| self.error("MIGRATION_TRANSFORM_FAILED", message);
        let formula = self.formula.as_ref().ok_or_else(|| failed("it has no expression".into()))?;
        let locals: SmallVec<[Value; 4]> =
            [old].into_iter().chain(&self.constants).cloned().collect();
        formula.evaluate(&locals).map_err(|why| failed(format!("{} ({})", why.message, why.code)))
    }

    /// What it makes of a record of its entity.
    fn record(&self, old: &Value) -> Rewritten<Record> {
        let Value::Record(record) = old else { return Ok(None) };
        let entries = record.iter().map(|(key, value)| (key.clone(), value.clone()));
        let key_of = |field: FieldId| SmolStr::new_static(field.as_str());
        let set = |field| Ok(Some(record.with(&key_of(field), self.evaluate(old)?)));
        match &self.op.change {
            Change::AddField { field, .. } => set(field.id),
            Change::PopulateField { field_id, .. } | Change::TransformField { field_id, .. } => {
                set(*field_id)
            }
            Change::RemoveField { field_id, .. } if record.get(field_id.as_str()).is_some() => {
                Ok(Some(entries.filter(|(key, _)| key != field_id.as_str()).collect()))
            }
            Change::RenameField { from, to, .. }
                if from != to && record.get(from.as_str()).is_some() =>
            {
                if !old.field(to.as_str()).is_null() {
                    let message = format!("a record has a value for both `{from}` and `{to}`");
                    return Err(self.error("MIGRATION_FAILED", message));
                }
                let rename = |(key, value): (SmolStr, _)| {
                    (if key == from.as_str() { key_of(*to) } else { key }, value)
                };
                Ok(Some(entries.filter(|(key, _)| key != to.as_str()).map(rename).collect()))
            }
            Change::TransformRecord { removes_fields, .. } => {
                let produced = self.evaluate(old)?;
                let Value::Record(produced) = &produced else {
                    let message =
                        format!("`produce` gave {}, not a record", produced.description());
                    return Err(self.error("MIGRATION_TRANSFORM_FAILED", message));
                };
                let produced = produced.iter().map(|(key, value)| (key.clone(), value.clone()));
                let is_kept = |key: &str| !removes_fields.iter().any(|it| it.as_str() == key);
                Ok(Some(entries.chain(produced).filter(|(key, _)| is_kept(key)).collect()))
            }
            _ => Ok(None),
        }
    }
}

/// A `rename-enum-value`.
pub(super) struct Renaming<'a> {
    pub holder_ids: &'a [Id],
    pub from: &'a str,
    pub to: &'a str,
}

impl Renaming<'_> {
    /// `is_held` says that the value is that of a holder, or a member of it.
    pub(super) fn within(&self, value: &Value, is_held: bool) -> Rewritten {
        match value {
            Value::Text(text) if is_held && text == self.from => Ok(Some(self.to.into())),
            Value::List(list) => with_members(list, |member| self.within(member, is_held)),
            Value::Record(record) => with_values(record, |key, member| {
                self.within(member, self.holder_ids.iter().any(|id| id.as_str() == key))
            }),
            _ => Ok(None),
        }
    }
}

fn with_members(list: &List, mut rewrite: impl FnMut(&Value) -> Rewritten) -> Rewritten {
    let mut members: Option<Vec<Value>> = None;
    for (position, member) in list.iter().enumerate() {
        if let Some(changed) = rewrite(member)? {
            members.get_or_insert_with(|| list.iter().cloned().collect())[position] = changed;
        }
    }
    Ok(members.map(Value::from))
}

fn with_values<'r>(
    record: &'r Record,
    mut rewrite: impl FnMut(&'r SmolStr, &Value) -> Rewritten,
) -> Rewritten {
    let mut changed: Option<Record> = None;
    for (key, member) in record.iter() {
        if let Some(member) = rewrite(key, member)? {
            changed = Some(changed.as_ref().unwrap_or(record).with(key, member));
        }
    }
    Ok(changed.map(Value::Record))
}
