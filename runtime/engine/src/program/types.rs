//! Finding the records in a value, along its declared type.

use axiom_schema::graph::Type;
use axiom_schema::ir::EntityNode;
use axiom_schema::{Id, reserved};

use super::Program;
use crate::rows::Apart;
use crate::{RowId, Value};

impl Program {
    /// Visits every record of an entity within the value, depth first.
    pub fn for_each_record(
        &self,
        value: &Value,
        declared: &Type,
        visit: &mut dyn FnMut(Id, &Value),
    ) {
        self.for_each_instance(value, declared, &[], &mut |entity, record| {
            visit(self.ir.entities[entity].id, record)
        });
    }

    /// Visits the records that rules check in one row of a state, each with its entity's position.
    /// Those in a list that is kept apart belong to its member rows, for which `value` is that of
    /// the row that owns them.
    pub(crate) fn for_each_instance_in_row(
        &self,
        (state, row): (usize, RowId),
        value: &Value,
        mut visit: impl FnMut(usize, &Value),
    ) {
        let Some(declared) =
            self.row_type(state, row.owner()).filter(|_| self.states[state].has_instances)
        else {
            return;
        };
        if !row.is_member() {
            return self.for_each_instance(value, declared, &Apart::all_in(row, value), &mut visit);
        }
        if let Some((apart, key)) = Apart::holding(row, value)
            && !apart.path.iter().any(|field| *field == reserved::GROUP_ITEMS)
            && let (Some(member), Some(declared)) =
                (apart.members.get(key), self.member_type(declared, &apart))
        {
            self.for_each_instance(member, declared, &[], &mut visit);
        }
    }

    fn for_each_instance(
        &self,
        value: &Value,
        declared: &Type,
        skipped: &[Apart],
        visit: &mut impl FnMut(usize, &Value),
    ) {
        match (declared.bare(), value) {
            (_, Value::List(list))
                if skipped.iter().any(|apart| std::ptr::eq(apart.list, list)) => {}
            (Type::Collection { item_type }, Value::List(list))
                if item_type.core().entity().is_some() =>
            {
                for item in list.iter() {
                    self.for_each_instance(item, item_type, &[], visit);
                }
            }
            (Type::Entity { entity_id }, Value::Record(_)) => {
                let Some((position, entity)) = self.entity(*entity_id) else { return };
                visit(position, value);
                for field in
                    entity.fields.iter().filter(|field| field.value_type.core().entity().is_some())
                {
                    self.for_each_instance(
                        value.field(field.id.as_str()),
                        &field.value_type,
                        skipped,
                        visit,
                    );
                }
            }
            _ => {}
        }
    }

    /// `None` for a member of a collection in a state that is declared to be none.
    pub(crate) fn row_type(&self, state: usize, row: RowId) -> Option<&Type> {
        let declared = &self.ir.states[state].value_type;
        if row == RowId::WHOLE { Some(declared) } else { declared.item() }
    }

    /// The declared type of the members of a list that a row of the type `owner` keeps apart.
    pub(crate) fn member_type<'t>(&'t self, owner: &'t Type, apart: &Apart) -> Option<&'t Type> {
        let mut declared = owner;
        for (step, key) in apart.path.iter().enumerate() {
            declared = match (declared.bare(), key.as_str()) {
                (Type::Group { item_type, .. }, reserved::GROUP_ITEMS) => {
                    return (step + 1 == apart.path.len()).then_some(item_type);
                }
                (Type::Group { key_type, .. }, reserved::GROUP_KEY) => key_type,
                (holder, key) => {
                    let fields = &self.entity(holder.entity()?)?.1.fields;
                    &fields.iter().find(|field| field.id.as_str() == key)?.value_type
                }
            };
        }
        declared.item()
    }

    /// The entity that this type is, and its identity field, if it has one.
    pub(crate) fn identity_of(&self, declared: &Type) -> Option<(Id, &'static str)> {
        let (_, entity) = self.entity(declared.bare().entity()?)?;
        Some((entity.id, entity.identity_field_id?.as_str()))
    }

    pub(crate) fn entity(&self, id: Id) -> Option<(usize, &EntityNode)> {
        self.names.entities.get(&id).map(|&position| (position, &self.ir.entities[position]))
    }
}
