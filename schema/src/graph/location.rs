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

impl Selector {
    pub(crate) fn expression(&self) -> Option<&Expr> {
        match self {
            Self::Identity { value: expr, .. } | Self::Index { index: expr } => Some(expr),
            Self::Unknown(_) => None,
        }
    }
}

impl Location {
    /// The location that this one is a step into.
    pub fn parent(&self) -> Option<&Self> {
        match self {
            Self::Field { target: parent, .. }
            | Self::CollectionItem { collection: parent, .. } => Some(parent),
            Self::State { .. } | Self::Unknown(_) => None,
        }
    }

    /// This location, then each one that it is a step into, ending at the root.
    pub fn steps(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |step| step.parent())
    }

    /// The state at the bottom. Only a location of unknown kind has none.
    pub fn root(&self) -> Option<&Id> {
        self.steps().find_map(|step| {
            if let Self::State { state_id } = step { Some(state_id) } else { None }
        })
    }

    /// The fields of the trailing `field` steps, last step first.
    pub fn written_fields(&self) -> impl Iterator<Item = FieldId> {
        self.steps().map_while(|step| {
            if let Self::Field { field_id, .. } = step { Some(*field_id) } else { None }
        })
    }

    /// The selectors, root first.
    pub(crate) fn selectors(&self) -> impl Iterator<Item = &Selector> {
        let selectors = self.steps().filter_map(|step| {
            if let Self::CollectionItem { selector, .. } = step { Some(selector) } else { None }
        });
        selectors.collect::<Vec<_>>().into_iter().rev()
    }

    /// The selectors' values and indexes, root first.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.selectors().filter_map(Selector::expression)
    }

    /// The fields that identity selectors compare, root first.
    pub fn selector_fields(&self) -> impl Iterator<Item = FieldId> {
        self.selectors().filter_map(|selector| {
            if let Selector::Identity { field_id, .. } = selector { Some(*field_id) } else { None }
        })
    }
}
