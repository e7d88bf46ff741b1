//! Taking a value in: from a client, or from an outside system.

use axiom_schema::graph::{Primitive, Type};
use axiom_schema::shape::Path;
use axiom_schema::{Id, reserved, times, with_stack};

use super::Program;
use super::fit::{FitErrorKind, FitErrorRef, TypeCheck};
use crate::{Record, Value};

const MAX_FIT_ERRORS: usize = 100;

/// Who wrote a value that enters the authority.
#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    /// A client is written against this graph, so a key that is not declared is an error.
    Client,
    /// An outside system may add keys at any time, so those that are not declared are dropped.
    Outside,
}

/// A part of a value that is not of its type. The message quotes no value.
#[derive(Debug)]
pub struct FitError {
    pub pointer: String,
    pub message: String,
    /// Set if a record has the wrong keys, or is no record.
    pub entity_id: Option<Id>,
}

impl Program {
    /// The value as the authority keeps it, or the first hundred ways in which it is not of its
    /// type.
    pub fn accept(
        &self,
        value: &Value,
        declared: &Type,
        sender: Sender,
    ) -> Result<Value, Vec<FitError>> {
        let (mut fit_errors, mut is_untidy) = (Vec::new(), false);
        let mut note = |FitErrorRef { kind, at, message, entity_id, .. }: FitErrorRef| match kind {
            FitErrorKind::TimeSpelling { .. } => is_untidy = true,
            FitErrorKind::UndeclaredKey if sender == Sender::Outside => is_untidy = true,
            _ if fit_errors.len() == MAX_FIT_ERRORS => {}
            _ => fit_errors.push(FitError {
                pointer: at.to_string(),
                message: message.to_string(),
                entity_id,
            }),
        };
        TypeCheck::of_entering(self, &mut note).value(value, declared, Path::Root);
        if !fit_errors.is_empty() {
            return Err(fit_errors);
        }
        let tidied = if is_untidy { self.tidied(value, declared, sender) } else { None };
        Ok(tidied.unwrap_or_else(|| value.clone()))
    }

    /// Each way in which a caller is not a record of the principal entity, or lacks an identity. No
    /// message quotes a value.
    pub fn principal_fit_errors(&self, principal: &Value) -> Vec<String> {
        let Some((_, entity)) = self.ir.principal_entity_id.and_then(|id| self.entity(id)) else {
            return Vec::new();
        };
        match self.accept(principal, &Type::Entity { entity_id: entity.id }, Sender::Client) {
            Err(fit_errors) => fit_errors
                .iter()
                .map(|it| format!("principal{} {}", it.pointer, it.message))
                .collect(),
            Ok(_)
                if entity
                    .identity_field_id
                    .is_some_and(|id| principal.field(id.as_str()).is_blank()) =>
            {
                vec!["principal has no identity".into()]
            }
            Ok(_) => Vec::new(),
        }
    }

    /// The caller as rules see it: with each valid time spelled as `now()` spells it.
    pub fn principal_in_utc(&self, principal: Value) -> Value {
        let Some(entity_id) = self.ir.principal_entity_id else { return principal };
        self.in_utc(principal, &Type::Entity { entity_id })
    }

    /// A value for a state, with each valid time in it spelled as `now()` spells it. Nothing is
    /// refused.
    pub fn state_in_utc(&self, state_id: &str, value: &Value) -> Value {
        let Some(state) = self.state_position(state_id) else { return value.clone() };
        with_stack(|| self.in_utc(value.clone(), &self.ir.states[state].value_type))
    }

    pub(crate) fn in_utc(&self, value: Value, declared: &Type) -> Value {
        self.tidied(&value, declared, Sender::Client).unwrap_or(value)
    }

    /// The value with its times in UTC, and without the undeclared keys of an outside sender.
    /// `None` if it is so already.
    fn tidied(&self, value: &Value, declared: &Type, sender: Sender) -> Option<Value> {
        match (declared.bare(), value) {
            (Type::Primitive { primitive: Primitive::Datetime }, Value::Text(text)) => {
                times::in_utc(text).filter(|spelled| spelled != text).map(Value::Text)
            }
            (Type::Collection { item_type }, Value::List(list)) => {
                let mut members: Option<Vec<Value>> = None;
                for (position, member) in list.iter().enumerate() {
                    if let Some(tidied) = self.tidied(member, item_type, sender) {
                        members.get_or_insert_with(|| list.iter().cloned().collect())[position] =
                            tidied;
                    }
                }
                members.map(Value::from)
            }
            (Type::Entity { entity_id }, Value::Record(record)) => {
                let fields = &self.entity(*entity_id)?.1.fields;
                let type_of = |key: &str| {
                    fields.iter().find(|it| it.id.as_str() == key).map(|it| &it.value_type)
                };
                self.tidied_record(record, type_of, sender)
            }
            (Type::Group { key_type, item_type }, Value::Record(record)) => {
                let items_type = Type::Collection { item_type: item_type.clone() };
                let type_of = |key: &str| match key {
                    reserved::GROUP_KEY => Some(&**key_type),
                    reserved::GROUP_ITEMS => Some(&items_type),
                    _ => None,
                };
                self.tidied_record(record, type_of, sender)
            }
            _ => None,
        }
    }

    fn tidied_record<'t>(
        &self,
        record: &Record,
        type_of: impl Fn(&str) -> Option<&'t Type>,
        sender: Sender,
    ) -> Option<Value> {
        let mut changed: Option<Record> = None;
        if sender == Sender::Outside && record.iter().any(|(key, _)| type_of(key).is_none()) {
            let declared = record.iter().filter(|(key, _)| type_of(key).is_some());
            changed = Some(declared.map(|(key, member)| (key.clone(), member.clone())).collect());
        }
        for (key, member) in record.iter() {
            if let Some(tidied) =
                type_of(key).and_then(|declared| self.tidied(member, declared, sender))
            {
                changed = Some(changed.as_ref().unwrap_or(record).with(key, tidied));
            }
        }
        changed.map(Value::Record)
    }
}
