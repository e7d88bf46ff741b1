//! What sets what in motion: a subscription its event, that its triggers, those their actions, and
//! so on.

use axiom_analysis::index::List;
use axiom_schema::graph::NodeKind;
use axiom_schema::{Id, Role, with_stack};
use indexmap::IndexMap;

use crate::{Buffer, Sort, Span, Symbol};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// The caller or the callee, whichever was asked for.
    pub other: Symbol,
    /// The mentions that join the two.
    pub spans: Vec<Span>,
}

/// The caller and the callee, if a node's mention of `id` is a call.
fn call(node: Id, kind: NodeKind, id: Id, role: Role) -> Option<[Id; 2]> {
    match (kind, role) {
        (NodeKind::Trigger, Role::Event) => Some([id, node]),
        (NodeKind::Diagnostic, _) => None,
        (
            _,
            Role::Action
            | Role::Event
            | Role::Expression
            | Role::IntegrationOperation
            | Role::Storage,
        ) => Some([node, id]),
        _ => None,
    }
}

impl Buffer {
    /// The node that the id under the cursor names, or else the node that the cursor is in.
    pub fn callable_at(&self, offset: usize) -> Option<Symbol> {
        let named = self
            .definition(offset)
            .map(|link| link.target)
            .filter(|it| matches!(it.sort, Sort::Node(_)));
        named.or_else(|| self.node_symbol(with_stack(|| self.site_at(offset)?.node())?.key()))
    }

    pub fn callers(&self, id: &str) -> Vec<Call> {
        self.calls(id, |[caller, callee]| [callee, caller])
    }

    pub fn callees(&self, id: &str) -> Vec<Call> {
        self.calls(id, |ends| ends)
    }

    /// `turn` puts first the end of a call that `id` should be.
    fn calls(&self, id: &str, turn: fn([Id; 2]) -> [Id; 2]) -> Vec<Call> {
        let Some(id) = Id::existing(id) else { return Vec::new() };
        let mut spans = IndexMap::<Id, Vec<Span>>::new();
        let holders = std::iter::once(id).chain(self.index().list(List::Mentioning(id)));
        with_stack(|| {
            for (node, site) in
                holders.filter_map(|holder| self.index().node(holder).zip(self.site_of(holder)))
            {
                for written in site.written(|mention| node.key() == id || mention.id == id) {
                    match call(node.key(), node.kind(), written.id, written.role).map(turn) {
                        Some([own, other]) if own == id => {
                            spans.entry(other).or_default().push(written.span)
                        }
                        _ => {}
                    }
                }
            }
        });
        spans
            .into_iter()
            .filter_map(|(other, spans)| Some(Call { other: self.node_symbol(other)?, spans }))
            .collect()
    }
}
