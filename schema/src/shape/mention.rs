//! The one walk over every id that a node mentions.

use crate::Id;
use crate::shape::{Path, Shape, Visitor};

/// What an id stands for at the place where it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, schemars::JsonSchema)]
#[schemars(rename = "MentionRole")]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Free text; never reported.
    Nothing,
    /// The `id` of the node itself, of a field or of a parameter.
    Declaration,
    /// A `scopeId` or `bindAs`, which declares a local name.
    Binder,
    /// The target of a `ref`.
    Value,
    Field,
    /// A key of a record in a seed or a literal.
    RecordKey,
    /// A key of `arguments`, or of a navigation's `parameters`.
    Parameter,
    Entity,
    State,
    Action,
    Route,
    View,
    Expression,
    Integration,
    IntegrationOperation,
    Event,
    Storage,
    Query,
    Relationship,
    ReadPolicy,
    AuthorizationPolicy,
    Workflow,
    /// A step of the workflow in which it is written.
    Step,
    /// A UI node that this one shows.
    Child,
    /// Any other pointer at a node: a focus target, a submit button, a remote source.
    Node,
}

impl Role {
    /// Whether the id gets its meaning here, rather than being used.
    pub fn is_declaration(self) -> bool {
        matches!(self, Self::Declaration | Self::Binder)
    }
}

/// An id, and where it is written.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Mention<'a> {
    pub id: Id,
    pub role: Role,
    /// Whether the id is the key of the member at `path` rather than its value.
    pub is_key: bool,
    /// Displays as a JSON pointer.
    pub path: &'a Path<'a>,
}

impl<'a> Mention<'a> {
    /// The key that a node is stored under, which lies outside the node and so outside its walk.
    pub fn declaring_key(id: Id, path: &'a Path<'a>) -> Self {
        Self { id, role: Role::Declaration, is_key: true, path }
    }
}

pub(crate) fn for_each_mention(part: &impl Shape, visit: impl FnMut(Mention)) {
    struct Mentions<F>(F);
    impl<F: FnMut(Mention)> Visitor for Mentions<F> {
        fn mention(&mut self, mention: Mention) {
            if mention.role != Role::Nothing {
                self.0(mention);
            }
        }
    }
    part.visit(&Path::Root, Role::Nothing, &mut Mentions(visit));
}
