//! Declared types.

use axiom_schema::FieldId;
use axiom_schema::graph::{NodeKind, Parameter, Type};

use crate::checker::Check;
use crate::rule;
use crate::signature::Signature;

impl Check<'_> {
    /// `field` is the entity field that has this type, if one does.
    pub(super) fn declared_type(&mut self, declared: &Type, field: Option<FieldId>) {
        match declared {
            Type::Primitive { .. } => {}
            Type::Entity { entity_id } => {
                if let Some(raw) =
                    self.wrong_kind(entity_id, NodeKind::Entity, &rule::INVALID_TYPE_REF)
                {
                    raw.finding.field_id = field;
                }
            }
            Type::Enum { values } if values.is_empty() => {
                let raw = self.report(&rule::INVALID_TYPE_REF, values, "this enum has no values");
                raw.help("List at least one value.").finding.field_id = field;
            }
            Type::Enum { .. } => {}
            Type::Optional { value_type } => self.declared_type(value_type, field),
            Type::Collection { item_type } => self.item_type(item_type, field),
            Type::Group { key_type, item_type } => {
                self.declared_type(key_type, field);
                self.item_type(item_type, field);
            }
            Type::Unknown(kind) => {
                _ = self.unknown_kind(&rule::INVALID_TYPE_REF, declared, "type", *kind, Type::KINDS)
            }
        }
    }

    fn item_type(&mut self, item: &Type, field: Option<FieldId>) {
        if let Some(entity_id) = item.bare().entity()
            && self.read.signature(entity_id) == Some(Signature::Entity { identity: None })
        {
            let message =
                format!("`{entity_id}` is held in a collection, but has no identity field");
            self.report(&rule::MISSING_IDENTITY_FIELD, item, message).finding.node_id =
                Some(entity_id);
        }
        self.declared_type(item, field);
    }

    pub(super) fn parameter_types(&mut self, parameters: &[Parameter]) {
        for declared in parameters.iter().filter_map(|parameter| parameter.value_type.as_ref()) {
            self.declared_type(declared, None);
        }
    }
}
