//! Walks of a value along its declared type.

use axiom_schema::graph::{Primitive, Type};
use axiom_schema::ir::EntityNode;
use axiom_schema::shape::Path;
use axiom_schema::{Id, reserved};

use super::Program;
use crate::{Record, RowId, Value};

const MAX_MISFITS: usize = 100;

/// A part of a value that is not of its type. The message quotes no value.
#[derive(Debug)]
pub(crate) struct Misfit {
    pub pointer: String,
    pub message: String,
    /// Set if a record has the wrong keys, or is no record.
    pub entity_id: Option<Id>,
}

struct TypeCheck<'a> {
    program: &'a Program,
    /// Lets pass what any action may write: a number that is not finite, and null in a field that is not required.
    is_stored: bool,
    misfits: Vec<Misfit>,
}

impl TypeCheck<'_> {
    fn run(mut self, value: &Value, declared: &Type) -> Vec<Misfit> {
        self.value(value, declared, Path::Root);
        self.misfits
    }

    fn report(&mut self, at: Path, entity_id: Option<Id>, message: std::fmt::Arguments) {
        if self.misfits.len() < MAX_MISFITS {
            self.misfits.push(Misfit { pointer: at.to_string(), message: message.to_string(), entity_id });
        }
    }

    fn value(&mut self, value: &Value, declared: &Type, at: Path) {
        let fits = match (declared, value) {
            (Type::Optional { .. }, Value::Null) => true,
            (Type::Optional { value_type }, _) => return self.value(value, value_type, at),
            (_, Value::Null) => false,
            (Type::Primitive { primitive: Primitive::Number }, _) => {
                matches!(value, Value::Number(n) if self.is_stored || n.is_finite())
            }
            (Type::Primitive { primitive: Primitive::Boolean }, _) => matches!(value, Value::Bool(_)),
            (Type::Primitive { .. }, _) => matches!(value, Value::Text(_)),
            (Type::Enum { values }, _) => values.iter().any(|allowed| value.as_text() == Some(allowed)),
            (Type::Collection { item_type }, Value::List(list)) => {
                return (list.iter().enumerate())
                    .for_each(|(index, item)| self.value(item, item_type, at.index(index)));
            }
            (Type::Group { key_type, item_type }, Value::Record(_)) => {
                let items_type = Type::Collection { item_type: item_type.clone() };
                return [(reserved::GROUP_KEY, &**key_type), (reserved::GROUP_ITEMS, &items_type)]
                    .into_iter()
                    .for_each(|(key, declared)| self.value(value.field(key), declared, at.key(key)));
            }
            (Type::Collection { .. } | Type::Group { .. }, _) => false,
            (Type::Entity { entity_id }, _) => match (self.program.entity(*entity_id), value) {
                (Some((_, entity)), Value::Record(record)) => return self.record(record, entity, at),
                (found, _) => found.is_none(),
            },
            (Type::Unknown(_), _) => true,
        };
        if !fits {
            let is_other_text = matches!((declared, value), (Type::Enum { .. }, Value::Text(_)));
            let found = if is_other_text { "another string" } else { value.description() };
            let entity_id = declared.entity().filter(|_| !value.is_null());
            self.report(at, entity_id, format_args!("should be {declared}, but is {found}"));
        }
    }

    fn record(&mut self, record: &Record, entity: &EntityNode, at: Path) {
        let id = entity.id;
        for (key, _) in record.iter().filter(|(key, _)| entity.fields.iter().all(|it| it.id.as_str() != *key)) {
            self.report(at.key(key), Some(id), format_args!("is not a field of `{id}`"));
        }
        for field in &entity.fields {
            match record.get(field.id.as_str()) {
                Some(Value::Null) if self.is_stored && !field.required => {}
                Some(member) => self.value(member, &field.value_type, at.key(field.id.as_str())),
                None if field.required && !field.value_type.is_optional() => {
                    self.report(at, Some(id), format_args!("lacks the required field `{}`", field.id));
                }
                None => {}
            }
        }
    }
}

impl Program {
    /// The first hundred ways in which a value from outside is not of its type.
    pub(crate) fn misfits(&self, value: &Value, declared: &Type) -> Vec<Misfit> {
        TypeCheck { program: self, is_stored: false, misfits: Vec::new() }.run(value, declared)
    }

    /// The same for a value that an action wrote.
    pub(crate) fn stored_misfits(&self, value: &Value, declared: &Type) -> Vec<Misfit> {
        TypeCheck { program: self, is_stored: true, misfits: Vec::new() }.run(value, declared)
    }

    /// Each way in which a caller is not a record of the principal entity, with its identity. None quotes a value.
    pub fn principal_misfits(&self, principal: &Value) -> Vec<String> {
        let Some((_, entity)) = self.ir.principal_entity_id.and_then(|id| self.entity(id)) else { return Vec::new() };
        let misfits = self.misfits(principal, &Type::Entity { entity_id: entity.id });
        let mut misfits: Vec<_> = misfits.iter().map(|it| format!("principal{} {}", it.pointer, it.message)).collect();
        if misfits.is_empty() && entity.identity_field_id.is_some_and(|id| principal.field(id.as_str()).is_blank()) {
            misfits.push("principal has no identity".into());
        }
        misfits
    }

    /// Visits every record of an entity within the value, depth first.
    pub(crate) fn for_each_record(&self, value: &Value, declared: &Type, visit: &mut dyn FnMut(Id, &Value)) {
        self.for_each_instance(value, declared, &mut |entity, record| visit(self.ir.entities[entity].id, record));
    }

    /// Visits the records that rules check in one row of a state, each with its entity's position.
    pub(crate) fn for_each_instance_in_row(
        &self,
        (state, row): (usize, RowId),
        value: &Value,
        mut visit: impl FnMut(usize, &Value),
    ) {
        let declared = &self.ir.states[state].value_type;
        let declared = if row == RowId::WHOLE { Some(declared) } else { declared.item() };
        if let Some(declared) = declared.filter(|_| self.states[state].has_instances) {
            self.for_each_instance(value, declared, &mut visit);
        }
    }

    fn for_each_instance(&self, value: &Value, declared: &Type, visit: &mut impl FnMut(usize, &Value)) {
        match (declared.bare(), value) {
            (Type::Collection { item_type }, Value::List(list)) if item_type.core().entity().is_some() => {
                list.iter().for_each(|item| self.for_each_instance(item, item_type, visit));
            }
            (Type::Entity { entity_id }, Value::Record(_)) => {
                let Some((position, entity)) = self.entity(*entity_id) else { return };
                visit(position, value);
                for field in entity.fields.iter().filter(|field| field.value_type.core().entity().is_some()) {
                    self.for_each_instance(value.field(field.id.as_str()), &field.value_type, visit);
                }
            }
            _ => {}
        }
    }

    pub(crate) fn entity(&self, id: Id) -> Option<(usize, &EntityNode)> {
        self.names.entities.get(&id).map(|&position| (position, &self.ir.entities[position]))
    }
}
