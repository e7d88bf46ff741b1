use std::fmt;
use std::sync::Arc;

use super::{keywords, tagged};
use crate::Id;

keywords! {
    /// A scalar. A `date` is text as `YYYY-MM-DD`, a `datetime` is RFC 3339 text, and `binary`
    /// content is any text.
    #[shape(unknown = Untypable)]
    Primitive { String, Number, Boolean, Date, Datetime, Binary }
}

tagged! {
    /// The type of a value.
    #[derive(Eq, Hash, serde::Serialize)]
    #[shape(unknown = Validated)]
    pub enum Type {
        /// A scalar.
        Primitive { primitive: Primitive },
        /// A record keyed by the entity's field ids, embedded by value.
        Entity {
            #[shape(names = Entity)]
            entity_id: Id,
        },
        /// An array.
        Collection { item_type: Arc<Type> },
        /// `null`, or a value of the inner type.
        Optional { value_type: Arc<Type> },
        /// One of a fixed list of strings.
        Enum { values: Arc<[String]> },
        /// One result of a `group` expression, with the fields `field_group_key` and
        /// `field_group_items`.
        Group { key_type: Arc<Type>, item_type: Arc<Type> },
    }
}

impl Type {
    pub const BOOLEAN: Self = Self::Primitive { primitive: Primitive::Boolean };
    pub const NUMBER: Self = Self::Primitive { primitive: Primitive::Number };
    pub const STRING: Self = Self::Primitive { primitive: Primitive::String };

    pub fn collection_of(item: Self) -> Self {
        Self::Collection { item_type: Arc::new(item) }
    }

    /// The type without its outermost `optional`, if it has one.
    pub fn less_one_optional(&self) -> &Self {
        if let Self::Optional { value_type } = self { value_type } else { self }
    }

    /// The type without any outer `optional`.
    pub fn bare(&self) -> &Self {
        let mut bare = self;
        while let Self::Optional { value_type } = bare {
            bare = value_type;
        }
        bare
    }

    /// The type under every `collection` and `optional`.
    pub fn core(&self) -> &Self {
        let mut core = self.bare();
        while let Self::Collection { item_type } = core {
            core = item_type.bare();
        }
        core
    }

    /// The type of a member, if this is a collection or an optional one.
    pub fn item(&self) -> Option<&Self> {
        if let Self::Collection { item_type } = self.bare() { Some(item_type) } else { None }
    }

    /// The entity, if this very type is one.
    pub fn entity(&self) -> Option<Id> {
        if let Self::Entity { entity_id } = self { Some(*entity_id) } else { None }
    }

    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Optional { .. })
    }

    /// Whether a value of one type can never stand for the other. Being optional makes no
    /// difference.
    pub fn clashes_with(&self, other: &Self) -> bool {
        use Primitive::{Date, Datetime, String};
        match (self.bare(), other.bare()) {
            (Self::Primitive { primitive: one }, Self::Primitive { primitive: other }) => {
                one != other
                    && ![one, other]
                        .iter()
                        .all(|primitive| matches!(primitive, String | Date | Datetime))
            }
            (Self::Enum { .. }, Self::Enum { .. } | Self::Primitive { primitive: String })
            | (Self::Primitive { primitive: String }, Self::Enum { .. }) => false,
            (Self::Collection { item_type: one }, Self::Collection { item_type: other }) => {
                one.clashes_with(other)
            }
            (
                Self::Group { key_type, item_type },
                Self::Group { key_type: other_key, item_type: other_item },
            ) => key_type.clashes_with(other_key) || item_type.clashes_with(other_item),
            (one, other) => one != other,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // What stands in for a part that is missing or malformed has no name.
        let mut named = |name: &str| {
            formatter.write_str(if name.is_empty() { "(malformed type)" } else { name })
        };
        match self {
            Self::Primitive { primitive } => named(primitive.as_str()),
            Self::Entity { entity_id } => named(entity_id.as_str()),
            Self::Collection { item_type } => write!(formatter, "{item_type}[]"),
            Self::Optional { value_type } => write!(formatter, "{value_type}?"),
            Self::Enum { values } => write!(formatter, "enum({})", values.join(", ")),
            Self::Group { key_type, item_type } => {
                write!(formatter, "group({key_type}, {item_type})")
            }
            Self::Unknown(kind) => named(kind.as_str()),
        }
    }
}
