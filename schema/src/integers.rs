//! Finds the integers of an outside system's JSON that a number would round. Those under undeclared
//! keys do not count, since the authority drops them: many services send a long id both as a number
//! and as text.

use std::collections::HashMap;

use serde_json::value::RawValue;

use crate::graph::{Field, Type};
use crate::ir::ServerIr;
use crate::{Id, json};

/// For JSON of one declared type.
pub struct IntegerCheck {
    declared: Type,
    /// Of the entities that `declared` reaches.
    fields: HashMap<Id, Vec<Field>>,
}

impl IntegerCheck {
    pub fn new(ir: &ServerIr, declared: &Type) -> Self {
        let (mut fields, mut unvisited) = (HashMap::new(), vec![declared]);
        while let Some(reached) = unvisited.pop() {
            let entity =
                ir.entities.iter().find(|entity| Some(entity.id) == reached.core().entity());
            if let Some(entity) = entity.filter(|entity| !fields.contains_key(&entity.id)) {
                fields.insert(entity.id, entity.fields.to_vec());
                unvisited.extend(entity.fields.iter().map(|field| &field.value_type));
            }
        }
        Self { declared: declared.clone(), fields }
    }

    /// For JSON that has been parsed. The error names the place and quotes nothing.
    pub fn check(&self, text: &str) -> Result<(), String> {
        self.check_at(String::new(), text)
    }

    /// As `check`, for the values in the reply to a batch.
    pub fn check_batch(&self, text: &str) -> Result<(), String> {
        if json::check_integers(text).is_ok() {
            return Ok(());
        }
        for (index, item) in items(text).enumerate() {
            for (_, value) in
                json::members(item).into_iter().flatten().filter(|(key, _)| key == "value")
            {
                self.check_at(format!("/{index}/value"), value)?;
            }
        }
        Ok(())
    }

    fn check_at(&self, pointer: String, text: &str) -> Result<(), String> {
        let mut unvisited = vec![(pointer, text, &self.declared)];
        while let Some((pointer, text, declared)) = unvisited.pop() {
            if json::check_integers(text).is_ok() {
                continue;
            }
            match declared.bare() {
                Type::Collection { item_type } if text.trim_start().starts_with('[') => {
                    let members = items(text).enumerate();
                    unvisited.extend(
                        members.map(|(index, item)| {
                            (format!("{pointer}/{index}"), item, &**item_type)
                        }),
                    );
                }
                Type::Entity { entity_id } if text.trim_start().starts_with('{') => {
                    let fields = self.fields.get(entity_id).map_or(&[][..], Vec::as_slice);
                    for (key, value) in json::members(text).into_iter().flatten() {
                        if let Some(field) = fields.iter().find(|field| field.id.as_str() == key) {
                            unvisited.push((
                                format!("{pointer}{}", json::pointer_step(&key)),
                                value,
                                &field.value_type,
                            ));
                        }
                    }
                }
                _ => return Err(format!("at `body{pointer}`, {}", json::ROUNDED_INTEGER)),
            }
        }
        Ok(())
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    json::parse_shallow::<Vec<&RawValue>>(list).into_iter().flatten().map(RawValue::get)
}
