//! The inputs of the database: small facts, each under a key. An absent id has facts too.

use std::sync::Arc;

use axiom_schema::graph::Type;
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::{Declaration, DeclarationId, Frame, PoliciesFile, StoredNode};

use super::flow::Flow;
use super::index::{Index, List};
use super::signature::Signature;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// All of a node. Only its own check reads this.
    Node(Id),
    /// A node but for its name and metadata.
    Body(Id),
    Signature(Id),
    Children(Id),
    Flow(Id),
    Field(FieldId),
    All(List),
    Any(List),
    First(List),
    Last(List),
    Frame,
    Theme,
    Principal,
    ServerActionCount,
    PoliciesFile,
    TransportPolicy(DeclarationId),
    InPolicies(Id),
}

/// One declaration of a field id.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FieldDeclaration {
    pub entity_id: Id,
    pub value_type: Type,
    pub required: bool,
}

/// The value under a key. A body, a signature or a list of children is held as some version of its
/// node that has it, so the `Reader` must hand out nothing else of that node.
pub(super) enum Fact {
    Node(Option<Arc<StoredNode>>),
    Flow(Flow),
    Fields(Box<[FieldDeclaration]>),
    Ids(Box<[Id]>),
    Id(Option<Id>),
    Count(usize),
    Frame(Arc<Frame>),
    PoliciesFile(Option<Arc<PoliciesFile>>),
    /// With its [`DeclarationId::repeat`].
    TransportPolicy(Option<(u32, Arc<Declaration>)>),
}

impl Key {
    pub(super) fn fact(self, index: &Index) -> Fact {
        match self {
            Self::Node(id) | Self::Body(id) | Self::Signature(id) | Self::Children(id) => {
                Fact::Node(index.node(id).cloned())
            }
            Self::Flow(id) => Fact::Flow(index.flow(id)),
            Self::Field(id) => {
                let declarations = index.nodes_on(List::EntitiesDeclaring(id)).flat_map(|node| {
                    let fields = node.as_entity().into_iter().flat_map(|entity| &entity.fields);
                    fields.filter(|field| field.id == id).map(|field| FieldDeclaration {
                        entity_id: node.key(),
                        value_type: field.value_type.clone(),
                        required: field.required,
                    })
                });
                Fact::Fields(declarations.collect())
            }
            Self::All(list) => Fact::Ids(index.list(list).collect()),
            Self::Any(list) => Fact::Count(index.list(list).len().min(1)),
            Self::First(list) => Fact::Id(index.list(list).next()),
            Self::Last(list) => Fact::Id(index.list(list).next_back()),
            Self::Frame | Self::Theme => Fact::Frame(index.graph().frame().clone()),
            Self::Principal => Fact::Id(index.graph().header().principal_entity_id),
            Self::ServerActionCount => Fact::Count(index.server_action_count),
            Self::PoliciesFile => Fact::PoliciesFile(index.graph().policy_file().cloned()),
            Self::TransportPolicy(id) => Fact::TransportPolicy(
                index.graph().declaration(id).map(|it| (id.repeat, it.declaration.clone())),
            ),
            Self::InPolicies(id) => Fact::Count(index.is_in_policies(id).into()),
        }
    }

    /// Whether no reader of this key could tell the two apart.
    pub(super) fn is_same(self, old: &Fact, new: &Fact) -> bool {
        match (old, new) {
            (Fact::Node(Some(old)), Fact::Node(Some(new))) => match self {
                Self::Body(_) => old.def == new.def,
                Self::Signature(_) => Signature::of(old) == Signature::of(new),
                Self::Children(_) => {
                    old.as_ui().map(|ui| ui.child_lists()) == new.as_ui().map(|ui| ui.child_lists())
                }
                _ => Arc::ptr_eq(old, new),
            },
            (Fact::Node(None), Fact::Node(None)) => true,
            (Fact::Flow(old), Fact::Flow(new)) => old == new,
            (Fact::Fields(old), Fact::Fields(new)) => old == new,
            (Fact::Ids(old), Fact::Ids(new)) => old == new,
            (Fact::Id(old), Fact::Id(new)) => old == new,
            (Fact::Count(old), Fact::Count(new)) => old == new,
            (Fact::Frame(old), Fact::Frame(new)) if self == Self::Theme => {
                old.header.theme == new.header.theme
            }
            (Fact::Frame(old), Fact::Frame(new)) => Arc::ptr_eq(old, new),
            (Fact::TransportPolicy(Some((_, old))), Fact::TransportPolicy(Some((_, new)))) => {
                old.text == new.text
            }
            _ => false,
        }
    }
}
