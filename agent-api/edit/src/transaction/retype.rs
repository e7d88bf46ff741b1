//! The operations that say how stored values become values of a new type: `changeField`,
//! `changeState`, `addMigrationStep`, and the `populate` of `addField`.

use axiom_analysis::rule::Wanted;
use axiom_schema::graph::{
    Change, Def, Entity, Expr, Field, FieldChange, MigrationOp, NodeKind, Primitive, Type,
};
use axiom_schema::shape::Encoder;
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::StoredNode;
use serde_json::Value;

use super::edit::{Edited, Editor};
use super::formula::{check, inlined, typed};
use super::operation::Object;
use super::step::Step;
use crate::diff::holds_all_of;
use crate::transform::{
    as_old_field, coalesce, old_field, old_fields_read, reads_old, written_fields,
};

fn typed_type(written: Object) -> Edited<Type> {
    match typed("valueType", written)?.0 {
        Type::Unknown(_) => Err("`valueType` has no `kind` of a type".to_owned().into()),
        value_type => Ok(value_type),
    }
}

/// Refuses a value that certainly does not fit the field, since only a run would find that out.
fn check_fit(value: &Expr, field: &Field, entity: &Entity) -> Edited<()> {
    let Field { id, value_type, .. } = field;
    let is_needed = field.required && !value_type.is_optional();
    let fits = match (value, as_old_field(value).and_then(|id| entity.field(id))) {
        (_, Some(source)) if is_needed && (!source.required || source.value_type.is_optional()) => {
            let source = source.id;
            let reason = format!("`{id}` is required, and `{source}` may be null");
            return Err(format!("{reason}; end `populate` with `?? VALUE`").into());
        }
        (_, Some(source)) => !source.value_type.clashes_with(value_type),
        (Expr::Literal { value }, _) => match (&**value, value_type.bare()) {
            (Value::Null, _) => !is_needed,
            (Value::String(word), Type::Enum { values }) => values.contains(word),
            (Value::String(_), Type::Primitive { primitive }) => {
                !matches!(primitive, Primitive::Number | Primitive::Boolean)
            }
            (Value::Number(_), bare) => *bare == Type::NUMBER,
            (Value::Bool(_), bare) => *bare == Type::BOOLEAN,
            (Value::Array(_), bare) => bare.item().is_some(),
            (value, bare) => value.is_object() && bare.entity().is_some(),
        },
        _ => true,
    };
    match fits {
        true => Ok(()),
        false => Err(format!("`populate` is no value of `{id}`, a `{value_type}`").into()),
    }
}

impl Editor<'_> {
    /// A `populate`, in the form in which it goes into a migration.
    fn populate(&self, written: Object, entity: Option<(Id, &Entity)>) -> Edited<Expr> {
        let (expression, _) = typed("populate", written)?;
        let step = Step::implied(Change::TransformState { state_id: Id::new(""), expression });
        let op = inlined(&step.op, self.draft.graph())?;
        let value = op.change.transform().expect("it is the transform that was put in");
        check("populate", value, entity)?;
        Ok(value.clone())
    }

    /// The step of an `addField`. `entity` is without the field.
    pub(super) fn new_field_step(
        &self,
        node: &StoredNode,
        field: Field,
        populate: Option<Object>,
    ) -> Edited<Step> {
        let (entity_id, entity) = (node.key(), node.as_entity().expect("its kind was checked"));
        let populate =
            populate.map(|it| self.populate(it, Some((entity_id, entity)))).transpose()?;
        if let Some(value) = &populate {
            check_fit(value, &field, entity)?;
        }
        Ok(Step::implied(Change::AddField { entity_id, field, populate }))
    }

    pub(super) fn change_field(
        &mut self,
        field_id: FieldId,
        value_type: Option<Object>,
        required: Option<bool>,
        populate: Option<Object>,
    ) -> Edited<()> {
        let node = self.entity_declaring(field_id)?;
        let (entity_id, entity) = (node.key(), node.as_entity().expect("it declares a field"));
        let old = entity.field(field_id).expect("it declares this field");
        if value_type.is_none() && required.is_none() && populate.is_none() {
            return Err("give `valueType`, `required` or `populate`".to_owned().into());
        }
        let value_type = match value_type {
            Some(written) => typed_type(written)?,
            // An `optional` type would still let null in.
            None if required == Some(true) => old.value_type.bare().clone(),
            None => old.value_type.clone(),
        };
        let new = Field { value_type, required: required.unwrap_or(old.required), ..old.clone() };

        let (value_type, required) = (Some(new.value_type.clone()), Some(new.required));
        self.imply(Change::ChangeField {
            entity_id,
            field_id,
            to: Some(FieldChange { value_type, required }),
        });
        let mut step = None;
        if let Some(written) = populate {
            let mut value = self.populate(written, Some((entity_id, entity)))?;
            check_fit(&value, &new, entity)?;
            let is_conversion = old_fields_read(&value).contains(&field_id);
            let do_values_fit = holds_all_of(new.value_type.bare(), old.value_type.bare());
            if !is_conversion && do_values_fit {
                value = coalesce(old_field(field_id), value);
            }
            let mut populating =
                Step::implied(Change::PopulateField { entity_id, field_id, value });
            populating.op.destructive = !is_conversion && !do_values_fit;
            step = Some(self.log(populating));
        }
        self.edit(node.clone(), |node, _| {
            if let Def::Entity(entity) = &mut node.def {
                for field in entity.fields.iter_mut().filter(|field| field.id == field_id) {
                    field.clone_from(&new);
                }
            }
        })?;
        step.map_or(Ok(()), |step| self.carry_out(step))
    }

    pub(super) fn change_state(
        &mut self,
        state_id: Id,
        value_type: Option<Object>,
        populate: Object,
    ) -> Edited<()> {
        let node = self.target(state_id, Wanted::Kind(NodeKind::State))?;
        if node.as_state().is_some_and(|state| state.derivation.is_some()) {
            return Err(format!("`{state_id}` is derived, so it has no value to change").into());
        }
        let value_type = value_type.map(typed_type).transpose()?;
        let expression = self.populate(populate, None)?;
        let is_overwritten = !reads_old(&expression);
        let mut step = Step::implied(Change::TransformState { state_id, expression });
        step.op.destructive = is_overwritten;
        let step = self.log(step);
        if let Some(value_type) = value_type {
            self.edit(node, |node, _| {
                if let Def::State(state) = &mut node.def {
                    state.value_type = value_type;
                }
            })?;
        }
        self.rewrite_constants(step)
    }

    pub(super) fn add_migration_step(&mut self, mut operation: Object) -> Edited<()> {
        // The commit gives it an id, once the version is known.
        if operation.get("id").is_none_or(Value::is_null) {
            operation.shift_insert(0, "id".into(), "".into());
        }
        let (written, json) = typed::<MigrationOp>("operation", operation)?;
        if let Change::Unknown(kind) = written.change {
            return Err(format!("`{kind}` is no kind of migration step").into());
        }
        let op = inlined(&written, self.draft.graph())?;
        let Some(value) = op.change.transform() else {
            self.log(Step::written(written, json));
            return Ok(());
        };
        let subject = match op.change {
            Change::TransformState { state_id, .. } => (state_id, NodeKind::State),
            _ => (op.change.entity_id().expect("it transforms records"), NodeKind::Entity),
        };
        let node = self.target(subject.0, Wanted::Kind(subject.1))?;
        check("operation", value, node.as_entity().map(|entity| (subject.0, entity)))?;

        let mut uses_definitions = false;
        written.change.transform().into_iter().for_each(|root| {
            root.for_each(&mut |part| {
                uses_definitions |= matches!(part, Expr::ExpressionRef { .. })
            });
        });
        let step = self.log(match uses_definitions {
            true => Step::written(op.clone(), Encoder::default().encode(&op)),
            false => Step::written(written, json),
        });
        self.carry_out(Step { op, ..step })
    }

    /// Does in the graph what the step does in a store.
    pub(super) fn carry_out(&mut self, step: Step) -> Edited<()> {
        let change = step.op.change.clone();
        self.rewrite_constants(step)?;
        let entity = change.entity_id().and_then(|id| self.draft.graph().node(id)).cloned();
        let Some(entity) = entity else { return Ok(()) };
        let is_declared = |id: FieldId| entity.as_entity().is_some_and(|it| it.field(id).is_some());
        let mut values = written_fields(&change);
        values.retain(|(id, _)| is_declared(*id));
        self.populate_constructors(&entity, &values)
    }
}
