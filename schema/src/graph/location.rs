use super::{Expr, tagged};
use crate::{FieldId, Id};

tagged! {
    /// A place in state that can be written.
    #[shape(unknown = Validated)]
    pub enum Location {
        /// A whole state.
        State {
            #[shape(names = State)]
            state_id: Id,
        },
        /// One field of a record.
        Field {
            target: Box<Location>,
            #[shape(names = Field)]
            field_id: FieldId,
        },
        /// One member of a collection.
        CollectionItem { collection: Box<Location>, selector: Selector },
        /// The row of an entity's table that has this identity. The identity cannot be changed
        /// through it.
        ProviderRecord {
            #[shape(names = Entity)]
            source_entity_id: Id,
            #[shape(names = Field)]
            identity_field_id: FieldId,
            identity_value: Expr,
        },
    }
}

tagged! {
    /// Which member of a collection is meant.
    #[shape(unknown = Malformed)]
    pub enum Selector {
        /// The first member whose field has this value.
        Identity {
            #[shape(names = Field)]
            field_id: FieldId,
            value: Expr,
        },
        /// The member at this position, counted from 0.
        Index { index: Expr },
    }
}

impl Location {
    /// The location that this one is a step into.
    pub fn parent(&self) -> Option<&Self> {
        match self {
            Self::Field { target: parent, .. }
            | Self::CollectionItem { collection: parent, .. } => Some(parent),
            Self::State { .. } | Self::ProviderRecord { .. } | Self::Unknown(_) => None,
        }
    }

    /// This location, then each one that it is a step into, ending at the root.
    pub fn steps(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |step| step.parent())
    }

    /// The state at the bottom, or the entity of a record location. Only a location of unknown kind
    /// has neither.
    pub fn root(&self) -> Option<&Id> {
        self.steps().find_map(|step| match step {
            Self::State { state_id: id } | Self::ProviderRecord { source_entity_id: id, .. } => {
                Some(id)
            }
            _ => None,
        })
    }

    /// The entity, if this is a record location or a step into one.
    pub fn record_entity(&self) -> Option<&Id> {
        match self.steps().last()? {
            Self::ProviderRecord { source_entity_id, .. } => Some(source_entity_id),
            _ => None,
        }
    }

    /// The fields of the trailing `field` steps, last step first.
    pub fn written_fields(&self) -> impl Iterator<Item = FieldId> {
        self.steps().map_while(|step| {
            if let Self::Field { field_id, .. } = step { Some(*field_id) } else { None }
        })
    }

    /// For each step that selects a member, root first: the field that it compares, if it does, and
    /// the identity or the index.
    fn selections(&self) -> impl Iterator<Item = (Option<FieldId>, &Expr)> {
        let selections = self.steps().filter_map(|step| match step {
            Self::CollectionItem { selector: Selector::Identity { field_id, value }, .. }
            | Self::ProviderRecord { identity_field_id: field_id, identity_value: value, .. } => {
                Some((Some(*field_id), value))
            }
            Self::CollectionItem { selector: Selector::Index { index }, .. } => Some((None, index)),
            _ => None,
        });
        selections.collect::<Vec<_>>().into_iter().rev()
    }

    /// The selectors' values and indexes, root first.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.selections().map(|(_, expr)| expr)
    }

    /// The fields that identity selectors compare, root first.
    pub fn selector_fields(&self) -> impl Iterator<Item = FieldId> {
        self.selections().filter_map(|(field, _)| field)
    }
}
