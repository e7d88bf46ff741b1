//! One step, applied to JSON that is written down: seeds, literals and the rows in scenarios. The
//! engine does the work, so they change exactly as stored data does.

use axiom_engine::migrate::{Rewriter, Trace};
use axiom_engine::{Formulas, KeyOrder};
use axiom_schema::evolution::{ProjectedEntity, ProjectedMember, Projection};
use axiom_schema::graph::{Change, Type};
use axiom_schema::{FieldId, Id};
use axiom_syntax::equality::is_same;
use serde_json::{Value, json};

use super::step::{Carrier, Step};
use crate::transform::{old_fields_read, removed_fields, written_fields};

/// One step of a change, ready to be applied to values.
pub struct Rewriting {
    step: Step,
    rewriter: Rewriter,
}

impl Rewriting {
    /// The step uses no named expression.
    pub(super) fn new(step: Step) -> Result<Self, String> {
        let mut schema = Projection::of_nodes(1, []);
        if let Some(id) = step.op.change.entity_id() {
            let member = |&id| ProjectedMember { id, value_type: Type::STRING, required: false };
            let fields = step.keys.iter().map(member).collect();
            schema.entities.push(ProjectedEntity { id, identity_field_id: None, fields });
        }
        let formulas = Formulas::new(None, KeyOrder::Written);
        let rewriter = Rewriter::new([&step.op], &schema, None, &formulas);
        Ok(Self { rewriter: rewriter.map_err(|error| error.message)?, step })
    }

    pub fn change(&self) -> &Change {
        &self.step.op.change
    }

    /// Whether this holds the enum whose value the step renames. An `owner` that is not known
    /// matches any.
    pub fn is_carrier(&self, Carrier { owner, id }: Carrier) -> bool {
        let is_same_owner = |other: Option<Id>| owner.zip(other).is_none_or(|(a, b)| a == b);
        self.step.carriers.iter().any(|carrier| carrier.id == id && is_same_owner(carrier.owner))
    }

    /// For a value whose records are whole. `holder` is the state that has it, if one does.
    pub fn apply(&self, value: &mut Value, holder: Option<Id>) -> Result<(), String> {
        self.apply_as(value, holder, None)
    }

    /// `declared` tells whose record `{}` is.
    pub(super) fn apply_as(
        &self,
        value: &mut Value,
        holder: Option<Id>,
        declared: Option<&Type>,
    ) -> Result<(), String> {
        let changed =
            self.rewriter.value(&(&*value).into(), holder, declared, &mut Trace::default());
        if let Some(changed) = changed.map_err(|error| error.message)? {
            write_over(value, json!(changed));
        }
        Ok(())
    }

    /// For a value whose records may leave out fields. A field whose new value cannot be told from
    /// those that are there is left out too.
    pub fn apply_to_part(&self, value: &mut Value) {
        let change = self.change();
        let mut touched: Vec<FieldId> = written_fields(change).iter().map(|it| it.0).collect();
        touched.extend(removed_fields(change));
        let read = change.transform().map(old_fields_read).unwrap_or_default();
        let mut pending = vec![value];
        while let Some(part) = pending.pop() {
            let has = |field: &FieldId| part.get(field.as_str()).is_some();
            if !touched.iter().any(has) {
                match part {
                    Value::Array(items) => pending.extend(items),
                    Value::Object(members) => pending.extend(members.values_mut()),
                    _ => {}
                }
            } else if (!read.iter().all(has) || self.apply(part, None).is_err())
                && let Value::Object(members) = part
            {
                members.retain(|key, _| touched.iter().all(|field| field.as_str() != key));
            }
        }
    }
}

/// The engine's numbers are doubles, so what it left alone must not be taken from it.
fn write_over(old: &mut Value, new: Value) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let mut before = std::mem::take(old);
            for (key, value) in new {
                let mut member = before.get_mut(&key).map(Value::take).unwrap_or_default();
                write_over(&mut member, value);
                old.insert(key, member);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (item, value) in old.iter_mut().zip(new) {
                write_over(item, value);
            }
        }
        (old, new) => {
            if !is_same(old, &new) {
                *old = new;
            }
        }
    }
}
