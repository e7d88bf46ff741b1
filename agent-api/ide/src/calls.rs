//! What sets what in motion: a subscription its event, that its triggers, those their actions, and
//! so on.

use axiom_analysis::index::List;
use axiom_schema::graph::{Kind, NodeKind};
use axiom_schema::{FileId, FileSpan, Id, Role, with_stack};
use axiom_syntax::graph::StoredNode;
use indexmap::IndexMap;

use crate::{Application, Sort, Symbol};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// The caller or the callee, whichever was asked for.
    pub other: Symbol,
    /// The mentions that join the two. They lie in the caller, except that a trigger or a workflow
    /// mentions the event that calls it.
    pub mentions: Vec<FileSpan>,
}

/// The caller and the callee, if a node's mention of `id` is a call.
fn call(node: &StoredNode, id: Id, role: Role) -> Option<[Id; 2]> {
    match role {
        Role::Event if node.facts().listens_to == Some(id) => Some([id, node.key()]),
        Role::Event if node.as_workflow().is_some() => Some([id, node.key()]),
        // A diagnostic only shows why its action failed.
        Role::Action if node.kind() == NodeKind::Diagnostic => None,
        Role::Action
        | Role::Event
        | Role::Expression
        | Role::IntegrationOperation
        | Role::Query
        | Role::Workflow
        | Role::Storage => Some([node.key(), id]),
        Role::Nothing
        | Role::Declaration
        | Role::Binder
        | Role::Value
        | Role::Field
        | Role::RecordKey
        | Role::Parameter
        | Role::Entity
        | Role::State
        | Role::Route
        | Role::View
        | Role::Integration
        | Role::Relationship
        | Role::ReadPolicy
        | Role::AuthorizationPolicy
        | Role::Step
        | Role::Child
        | Role::Node => None,
    }
}

impl Application {
    /// The node that the id under the cursor names, or else the node that the cursor is in.
    pub fn callable_at(&self, file: FileId, offset: usize) -> Option<Symbol> {
        if let Some(link) = self.definition(file, offset)
            && matches!(link.target.sort, Sort::Node(_))
        {
            return Some(link.target);
        }
        self.node_symbol(with_stack(|| self.excerpt_at(file, offset)?.node())?.key())
    }

    pub fn callers(&self, id: &str) -> Vec<Call> {
        with_stack(|| self.calls(id, |[caller, callee]| [callee, caller]))
    }

    pub fn callees(&self, id: &str) -> Vec<Call> {
        with_stack(|| self.calls(id, |ends| ends))
    }

    /// `own_end_first` orders a caller and a callee so that the one that `id` should be is first.
    fn calls(&self, id: &str, own_end_first: fn([Id; 2]) -> [Id; 2]) -> Vec<Call> {
        let Some(id) = Id::existing(id) else { return Vec::new() };
        let mut by_other = IndexMap::<Id, Vec<FileSpan>>::new();
        for holder in std::iter::once(id).chain(self.index().list(List::Mentioning(id))) {
            let Some(excerpt) = self.excerpt_of(holder) else { continue };
            let Some(node) = excerpt.node() else { continue };
            for written in excerpt.ids(|mention| holder == id || mention.id == id) {
                let ends = call(node, written.id, written.role);
                if let Some([own, other]) = ends.map(own_end_first)
                    && own == id
                {
                    by_other.entry(other).or_default().push(written.file.at(written.span));
                }
            }
        }
        let call = |(other, mentions)| Some(Call { other: self.node_symbol(other)?, mentions });
        by_other.into_iter().filter_map(call).collect()
    }
}
