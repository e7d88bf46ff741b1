//! Locations.

use axiom_schema::graph::{Location, NodeKind, Selector, Type};
use axiom_schema::{FieldId, Id};

use crate::checker::Check;
use crate::lint;
use crate::rule::{self, Rule, did_you_mean};
use crate::signature::Signature;
use crate::types::Precision;

impl Check<'_> {
    pub(super) fn location(&mut self, location: &Location) {
        lint::location(self, location);
        if self.steps(location)
            && let Some(root) = location.root()
            && self.read.state(*root).is_some_and(|state| state.is_derived)
        {
            self.report(
                &rule::DERIVED_STATE_WRITE,
                root,
                format!("`{root}` is derived, so it cannot be written"),
            );
        }
        self.expressions(location.expressions());
    }

    /// Checks every step, root first. Returns whether all are sound.
    fn steps(&mut self, location: &Location) -> bool {
        let are_inner_sound = location.parent().is_none_or(|inner| self.steps(inner));
        let parent = location.parent().and_then(|inner| self.location_type(inner));
        let parent = parent.as_ref().map(Type::less_one_optional);
        self.note_step(location, parent);
        let is_sound = match location {
            Location::State { state_id } => {
                self.expect_kind(state_id, NodeKind::State, &rule::UNKNOWN_STATE_REF)
            }
            Location::Field { field_id, .. } => {
                self.expect_field(field_id) && self.field_step(parent, field_id)
            }
            Location::CollectionItem { collection, selector } => match parent {
                Some(Type::Collection { item_type }) => {
                    self.selector(selector, item_type.less_one_optional().entity())
                }
                None => self.selector(selector, None),
                Some(other) => {
                    self.report(
                        &rule::SELECTOR_ON_NON_COLLECTION,
                        collection,
                        format!("a selector needs a collection, but this is {other}"),
                    );
                    false
                }
            },
            Location::ProviderRecord { source_entity_id, identity_field_id, .. } => {
                self.record_step(source_entity_id, identity_field_id)
            }
            Location::Unknown(kind) => {
                self.unknown_kind(
                    &rule::UNKNOWN_STATE_REF,
                    location,
                    "location",
                    *kind,
                    Location::KINDS,
                );
                false
            }
        };
        are_inner_sound && is_sound
    }

    fn record_step(&mut self, entity_id: &Id, field_id: &FieldId) -> bool {
        let rule = &rule::INVALID_PROVIDER_RECORD_LOCATION;
        let Some(Signature::Entity { identity }) = self.read.signature(*entity_id) else {
            return self.expect_kind(entity_id, NodeKind::Entity, rule);
        };
        self.note_field(field_id, *entity_id);
        if identity == Some(*field_id) {
            return true;
        }
        let help = match identity {
            Some(identity) => did_you_mean(identity.as_str()),
            None => "Give the entity an `identityFieldId`.".to_owned(),
        };
        let message = format!("`{field_id}` is not the identity field of `{entity_id}`");
        self.report(rule, field_id, message).field(*field_id).help(help);
        false
    }

    fn field_step(&mut self, parent: Option<&Type>, field_id: &FieldId) -> bool {
        match parent {
            None => true,
            Some(Type::Entity { entity_id }) => {
                self.expect_field_of(*entity_id, field_id, &rule::FIELD_NOT_ON_ENTITY)
            }
            Some(other) => {
                let message =
                    format!("only a record has fields, but `{field_id}` is taken from {other}");
                self.report(&rule::FIELD_ON_NON_ENTITY, field_id, message).field(*field_id);
                false
            }
        }
    }

    fn selector(&mut self, selector: &Selector, entity_id: Option<Id>) -> bool {
        match selector {
            Selector::Identity { field_id, .. } => {
                self.expect_field(field_id)
                    && entity_id.is_none_or(|entity_id| {
                        self.expect_field_of(entity_id, field_id, &rule::IDENTITY_FIELD_MISMATCH)
                    })
            }
            Selector::Index { index } => {
                // Axiom 0.9 leaves the locals out here.
                let found = self.types.of(index, &[], Precision::Compatible);
                let wrong = found.filter(|found| *found.less_one_optional() != Type::NUMBER);
                wrong
                    .map(|found| {
                        self.report(
                            &rule::INVALID_SELECTOR_TYPE,
                            index,
                            format!("an index is a number, but this is {found}"),
                        )
                    })
                    .is_none()
            }
            Selector::Unknown(_) => true,
        }
    }

    fn expect_field_of(&mut self, entity_id: Id, field_id: &FieldId, rule: &'static Rule) -> bool {
        let other = self
            .read
            .field(*field_id)
            .map(|field| field.entity_id)
            .filter(|owner| *owner != entity_id);
        other
            .map(|owner| {
                self.report(
                    rule,
                    field_id,
                    format!("`{field_id}` belongs to `{owner}`, not to `{entity_id}`"),
                )
                .field(*field_id)
            })
            .is_none()
    }
}
