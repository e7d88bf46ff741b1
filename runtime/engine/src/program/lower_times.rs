//! Finds where a time that an action writes must be put into UTC.

use axiom_schema::graph::{Function, Location, Primitive, Type};
use rustc_hash::FxHashSet;

use super::lower_expression::Lowering;
use super::{Code, EachKind};
use crate::Value;

impl<'a> Lowering<'a> {
    pub(super) fn type_at(&self, location: &Location) -> Option<&'a Type> {
        match location {
            Location::State { state_id } => {
                Some(&self.ir.states[*self.names.states.get(state_id.as_str())?].value_type)
            }
            Location::Field { field_id, .. } => {
                self.field_type(self.type_at(location.parent()?)?, field_id.as_str())
            }
            Location::ProviderRecord { source_entity_id, .. } => {
                self.ir.states[*self.names.tables.get(source_entity_id)?].value_type.item()
            }
            _ => self.type_at(location.parent()?)?.item(),
        }
    }

    /// Makes code whose value is written to a place of the `declared` type give its times in UTC. A
    /// time that is only copied from stored data is left as it is, or an old spelling would make a
    /// row look changed to the rules. `locals` has the type of each local that is known to be
    /// stored data.
    pub(super) fn put_in_utc(
        &self,
        code: &mut Code,
        declared: &Type,
        locals: &mut Vec<Option<&'a Type>>,
    ) {
        if !self.holds_times(declared)
            || self.stored_type(code, locals).is_some_and(|it| it.bare() == declared.bare())
        {
            return;
        }
        match (&mut *code, declared.bare()) {
            (Code::Call(Function::Now, _), _) => {}
            (Code::Call(Function::Coalesce, choices), _) => {
                for choice in choices.iter_mut() {
                    self.put_in_utc(choice, declared, locals);
                }
            }
            (Code::Conditional(parts), _) => {
                for branch in parts[1..].iter_mut() {
                    self.put_in_utc(branch, declared, locals);
                }
            }
            (Code::Object(entries), Type::Entity { .. }) => {
                for (key, value) in entries {
                    if let Some(declared) = self.field_type(declared, key) {
                        self.put_in_utc(value, declared, locals);
                    }
                }
            }
            (Code::Each(each), Type::Collection { item_type }) if each.kind == EachKind::Map => {
                locals.push(self.stored_type(&each.source, locals).and_then(Type::item));
                self.put_in_utc(&mut each.body, item_type, locals);
                locals.pop();
            }
            _ => {
                let value = std::mem::replace(code, Code::Constant(Value::Null));
                *code = Code::InUtc(value.into(), declared.clone().into());
            }
        }
    }

    /// The declared type of the code's value, if that is a part of stored data.
    fn stored_type(&self, code: &Code, locals: &[Option<&'a Type>]) -> Option<&'a Type> {
        match code {
            Code::Stored(state) => Some(&self.ir.states[*state].value_type),
            Code::Local(slot) => *locals.get(*slot)?,
            Code::Field(source, key) => self.field_type(self.stored_type(source, locals)?, key),
            Code::Each(each) => match each.kind {
                EachKind::Filter | EachKind::Sort { .. } => self.stored_type(&each.source, locals),
                EachKind::Find => self.stored_type(&each.source, locals)?.item(),
                _ => None,
            },
            _ => None,
        }
    }

    fn field_type(&self, record: &Type, key: &str) -> Option<&'a Type> {
        let entity = &self.ir.entities[*self.names.entities.get(&record.bare().entity()?)?];
        entity.fields.iter().find(|field| field.id.as_str() == key).map(|field| &field.value_type)
    }

    /// Whether a value of this type can have a `datetime` in it.
    fn holds_times(&self, declared: &Type) -> bool {
        let (mut pending, mut seen) = (vec![declared], FxHashSet::default());
        while let Some(declared) = pending.pop() {
            match declared.core() {
                Type::Primitive { primitive: Primitive::Datetime } => return true,
                Type::Group { key_type, item_type } => pending.extend([&**key_type, &**item_type]),
                Type::Entity { entity_id } if seen.insert(*entity_id) => {
                    let entity =
                        self.names.entities.get(entity_id).map(|&entity| &self.ir.entities[entity]);
                    pending.extend(
                        entity
                            .iter()
                            .flat_map(|entity| &entity.fields)
                            .map(|field| &field.value_type),
                    );
                }
                _ => {}
            }
        }
        false
    }
}
