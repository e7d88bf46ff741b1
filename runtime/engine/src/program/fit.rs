//! Whether a value is of its type. What enters, what commits and what a store holds are all judged
//! by this one walk.

use std::collections::HashSet;
use std::fmt::Arguments;

use axiom_schema::graph::{Primitive, Type};
use axiom_schema::ir::EntityNode;
use axiom_schema::shape::Path;
use axiom_schema::{FieldId, Id, reserved, times};
use rustc_hash::FxHashSet;

use super::Program;
use crate::value::Key;
use crate::{List, Record, RowId, Value};

/// The ways in which a part of a value can be wrong.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FitErrorKind {
    OtherType,
    OtherWord,
    MissingField,
    UndeclaredKey,
    /// In a list or a state. Null in a required field is a missing field.
    Null,
    NotFinite,
    NoTime,
    /// A valid time that is not spelled as `now()` spells it.
    TimeSpelling {
        is_too_fine: bool,
    },
    RepeatedIdentity,
    /// In a field that is `unique`.
    RepeatedValue,
}

/// A part of a value that is wrong. The message quotes no value.
pub(crate) struct FitErrorRef<'a> {
    pub kind: FitErrorKind,
    pub at: Path<'a>,
    pub message: Arguments<'a>,
    /// Set if a record has the wrong keys or a repeated identity, or is no record.
    pub entity_id: Option<Id>,
    /// Whether the way to it leads through one of the `redeclared` fields.
    pub is_redeclared: bool,
}

/// Fields by their entity's id and their own. An entity's id twice stands for the list of its
/// fields.
pub(crate) type Fields = FxHashSet<(Id, Id)>;

pub(crate) struct TypeCheck<'a> {
    program: &'a Program,
    found: &'a mut dyn FnMut(FitErrorRef),
    /// Only in stored data must the identities in a list differ.
    is_stored: bool,
    /// Lists whose members are not looked at.
    pub skipped: &'a [&'a List],
    pub redeclared: Option<&'a Fields>,
    is_redeclared: bool,
}

impl<'a> TypeCheck<'a> {
    pub(super) fn of_entering(program: &'a Program, found: &'a mut dyn FnMut(FitErrorRef)) -> Self {
        Self {
            program,
            found,
            is_stored: false,
            skipped: &[],
            redeclared: None,
            is_redeclared: false,
        }
    }

    pub(crate) fn of_stored(program: &'a Program, found: &'a mut dyn FnMut(FitErrorRef)) -> Self {
        Self { is_stored: true, ..Self::of_entering(program, found) }
    }

    /// Judges one row of a state that is no draft. Whether its identity repeats that of another row
    /// is not known here.
    pub(crate) fn row(&mut self, state: usize, row: RowId, value: &Value) {
        let declared = &self.program.ir.states[state].value_type;
        match declared.item() {
            // A state of an entity starts as null, and one of a date as the empty text.
            _ if row == RowId::WHOLE && self.program.is_unset(state, value) => {}
            _ if row == RowId::WHOLE => self.value(value, declared, Path::Root),
            Some(item) => self.value(value, item, Path::Root),
            None => {}
        }
    }

    pub(crate) fn value(&mut self, value: &Value, declared: &Type, at: Path) {
        use FitErrorKind::*;
        let kind = match (declared, value) {
            (Type::Optional { .. }, Value::Null) => return,
            (Type::Optional { value_type }, _) => return self.value(value, value_type, at),
            (_, Value::Null) => Null,
            (Type::Primitive { primitive }, _) => match (primitive, value) {
                (Primitive::Number, Value::Number(number)) if number.is_finite() => return,
                (Primitive::Number, Value::Number(_)) => NotFinite,
                (Primitive::Boolean, Value::Bool(_)) => return,
                (Primitive::Number | Primitive::Boolean, _) => OtherType,
                (Primitive::Date, Value::Text(text)) if !times::is_date(text) => {
                    return self.report(
                        NoTime,
                        at,
                        None,
                        format_args!("should be {}", times::DATE_FORM),
                    );
                }
                (Primitive::Datetime, Value::Text(text)) => return self.datetime(text, at),
                (_, Value::Text(_)) => return,
                _ => OtherType,
            },
            (Type::Enum { values }, Value::Text(text))
                if values.iter().any(|allowed| allowed == text) =>
            {
                return;
            }
            (Type::Enum { .. }, _) => OtherWord,
            (Type::Collection { item_type }, Value::List(list)) => {
                return self.list(list, item_type, at);
            }
            (Type::Group { key_type, item_type }, Value::Record(_)) => {
                let items_type = Type::Collection { item_type: item_type.clone() };
                self.value(value.field(reserved::GROUP_KEY), key_type, at.key(reserved::GROUP_KEY));
                return self.value(
                    value.field(reserved::GROUP_ITEMS),
                    &items_type,
                    at.key(reserved::GROUP_ITEMS),
                );
            }
            (Type::Collection { .. } | Type::Group { .. }, _) => OtherType,
            (Type::Entity { entity_id }, _) => match (self.program.entity(*entity_id), value) {
                (Some((_, entity)), Value::Record(record)) => {
                    return self.record(record, entity, at);
                }
                (Some(_), _) => OtherType,
                (None, _) => return,
            },
            (Type::Unknown(_), _) => return,
        };
        let found = if kind == OtherWord && value.as_text().is_some() {
            "another string"
        } else {
            value.description()
        };
        let entity_id = declared.entity().filter(|_| !value.is_null());
        self.report(kind, at, entity_id, format_args!("should be {declared}, but is {found}"));
    }

    pub(crate) fn repeated_identity(&mut self, (entity_id, field): (Id, &str), at: Path) {
        let message = format_args!("has the same `{field}` as another member of its collection");
        self.report(FitErrorKind::RepeatedIdentity, at, Some(entity_id), message);
    }

    pub(crate) fn repeated_value(&mut self, entity_id: Id, field: FieldId) {
        self.is_redeclared =
            self.redeclared.is_some_and(|it| it.contains(&(entity_id, field.into())));
        let (kind, message) =
            (FitErrorKind::RepeatedValue, "is unique, but another row has that value");
        self.report(
            kind,
            Path::Root.key(field.as_str()),
            Some(entity_id),
            format_args!("{message}"),
        );
        self.is_redeclared = false;
    }

    pub(crate) fn list_in_place_of(&mut self, declared: &Type) {
        self.report(
            FitErrorKind::OtherType,
            Path::Root,
            None,
            format_args!("should be {declared}, but is a list"),
        );
    }

    fn report(&mut self, kind: FitErrorKind, at: Path, entity_id: Option<Id>, message: Arguments) {
        (self.found)(FitErrorRef {
            kind,
            at,
            message,
            entity_id,
            is_redeclared: self.is_redeclared,
        });
    }

    fn datetime(&mut self, text: &smol_str::SmolStr, at: Path) {
        match times::in_utc(text) {
            Some(spelled) if spelled == *text => {}
            Some(_) => {
                let kind =
                    FitErrorKind::TimeSpelling { is_too_fine: times::is_finer_than_kept(text) };
                self.report(
                    kind,
                    at,
                    None,
                    format_args!("is finer than a millisecond, so no new time equals it"),
                );
            }
            None => self.report(
                FitErrorKind::NoTime,
                at,
                None,
                format_args!("should be {}", times::DATETIME_FORM),
            ),
        }
    }

    fn list(&mut self, list: &List, item_type: &Type, at: Path) {
        if self.skipped.iter().any(|skipped| std::ptr::eq(*skipped, list)) {
            return;
        }
        // A record that keeps a list apart may be shared with a member of this list, where it keeps
        // none apart.
        let skipped = std::mem::take(&mut self.skipped);
        let identity =
            self.program.identity_of(item_type).filter(|_| self.is_stored && list.len() > 1);
        #[expect(
            clippy::mutable_key_type,
            reason = "the index of a long list has no part in its hash"
        )]
        let mut seen = HashSet::new();
        for (index, member) in list.iter().enumerate() {
            self.value(member, item_type, at.index(index));
            if let Some(identity @ (_, field)) = identity
                && !member.field(field).is_null()
                && !seen.insert(Key(member.field(field)))
            {
                self.repeated_identity(identity, at.index(index));
            }
        }
        self.skipped = skipped;
    }

    fn record(&mut self, record: &Record, entity: &EntityNode, at: Path) {
        let (id, outer, redeclared) = (entity.id, self.is_redeclared, self.redeclared);
        let is_redeclared =
            |part: Id| outer || redeclared.is_some_and(|fields| fields.contains(&(id, part)));
        for (key, _) in
            record.iter().filter(|(key, _)| entity.fields.iter().all(|it| it.id.as_str() != *key))
        {
            self.is_redeclared = is_redeclared(id);
            self.report(
                FitErrorKind::UndeclaredKey,
                at.key(key),
                Some(id),
                format_args!("is not a field of `{id}`"),
            );
        }
        for field in &entity.fields {
            self.is_redeclared = is_redeclared(field.id.into());
            let (key, declared) = (field.id.as_str(), &field.value_type);
            match record.get(key) {
                Some(Value::Null) | None if !field.required || declared.is_optional() => {}
                Some(Value::Null) => {
                    let message = format_args!("should be {declared}, but is null");
                    self.report(FitErrorKind::MissingField, at.key(key), None, message);
                }
                Some(member) => self.value(member, declared, at.key(key)),
                None => {
                    let message = format_args!("lacks the required field `{key}`");
                    self.report(FitErrorKind::MissingField, at, Some(id), message);
                }
            }
        }
        self.is_redeclared = outer;
    }
}
