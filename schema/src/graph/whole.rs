//! Nodes of one known kind, as an IR or a migration holds them.

use super::{Entity, NodeKind, Relationship, records};
use crate::Id;
use crate::shape::Opaque;

macro_rules! whole_nodes {
    ($($name:ident($def:ident): $kind:literal,)*) => {$(
        records! {
            /// A node of the graph, copied whole.
            pub struct $name {
                #[shape(names = Declaration)]
                pub id: Id,
                #[schemars(with = "String", extend("const" = $kind))]
                pub kind: Option<NodeKind>,
                pub name: Option<String>,
                pub metadata: Option<Opaque>,
                #[serde(flatten)]
                pub def: $def,
            }
        }

        impl std::ops::Deref for $name {
            type Target = $def;

            fn deref(&self) -> &$def {
                &self.def
            }
        }
    )*};
}
pub(crate) use whole_nodes;

whole_nodes! {
    EntityNode(Entity): "entity",
    RelationshipNode(Relationship): "relationship",
}
