//! One node, or the shell around the nodes, with the place of each of its parts. It lives for one
//! request.

use std::sync::Arc;

use axiom_analysis::checker::Notes;
use axiom_schema::graph::{Edge, Header, Type};
use axiom_schema::shape::{self, Part, Path, Shape};
use axiom_schema::{Id, Mention, Role};
use axiom_syntax::graph::StoredNode;
use axiom_syntax::tree::{Entry, Step, Syntax, Tree, tokens};

use crate::{Buffer, Span, meet};

/// An id in the text.
#[derive(Clone)]
pub(crate) struct Written {
    pub id: Id,
    pub role: Role,
    /// Without its quotes.
    pub span: Span,
    /// The object or array that it is written in.
    pub container: Span,
}

pub(crate) struct Site<'b> {
    pub tree: Tree<'b>,
    /// The node, and which member of the tree it is. None for the shell.
    node: Option<(&'b Arc<StoredNode>, usize)>,
}

impl Buffer {
    fn site(&self, at: usize, position: usize) -> Site<'_> {
        let piece = &self.pieces[at];
        let held = &piece.nodes[position];
        // A broken node is read with its whole piece, as it was when it was repaired.
        let range = if piece.error.is_some() {
            self.piece_span(at)
        } else {
            piece.in_text(&(held.key.start..held.value.end))
        };
        let tree = Tree::members(
            &self.text,
            &tokens(&self.text, range.clone()).collect::<Vec<_>>(),
            range,
        );
        let entry = tree
            .root
            .entries()
            .partition_point(|entry| entry.value.span.start < piece.start + held.value.start);
        Site { tree, node: Some((&held.node, entry)) }
    }

    pub(crate) fn shell_site(&self) -> Site<'_> {
        Site { tree: Tree::value(&self.text, &self.shell_tokens()), node: None }
    }

    pub(crate) fn site_of(&self, id: Id) -> Option<Site<'_>> {
        self.places.get(&id).map(|(at, position)| self.site(*at, *position))
    }

    pub(crate) fn site_at(&self, offset: usize) -> Option<Site<'_>> {
        if self.nodes.contains(&offset) {
            self.sites_in(offset..offset).next()
        } else {
            Some(self.shell_site())
        }
    }

    /// The nodes that meet `span`, in order.
    pub(crate) fn sites_in(&self, span: Span) -> impl Iterator<Item = Site<'_>> {
        let pieces = self.pieces.iter().enumerate().skip(self.piece_at(span.start));
        let held =
            pieces.take_while(move |(_, piece)| piece.start <= span.end).flat_map(|(at, piece)| {
                let spans =
                    piece.nodes.iter().map(|held| piece.in_text(&(held.key.start..held.value.end)));
                spans.enumerate().map(move |(position, span)| (at, position, span))
            });
        held.filter(move |(.., held)| meet(held, &span))
            .map(|(at, position, _)| self.site(at, position))
    }

    /// The id under the cursor, which may also stand on either quote.
    pub(crate) fn written_at(&self, offset: usize) -> Option<(Site<'_>, Written)> {
        let site = self.site_at(offset)?;
        let step = *site.tree.root.trail(offset).last()?;
        let part = step.part(step.is_on_key(offset));
        let id = Id::existing(&site.tree.string(part))?;
        let written = site
            .written(|mention| mention.id == id)
            .into_iter()
            .find(|it| it.span == part.inside())?;
        Some((site, written))
    }
}

impl<'b> Site<'b> {
    pub(crate) fn node(&self) -> Option<&'b Arc<StoredNode>> {
        self.node.map(|(node, _)| node)
    }

    pub(crate) fn entry(&self) -> Option<&Entry> {
        self.tree.root.entries().get(self.node?.1)
    }

    /// The node's object, or the document's.
    pub(crate) fn body(&self) -> &Syntax {
        self.entry().map_or(&self.tree.root, |entry| &entry.value)
    }

    /// The members that hold `offset`, from the top of the document or from `nodes`.
    pub(crate) fn trail(&self, offset: usize) -> Vec<Step<'_>> {
        self.tree.root.trail(offset)
    }

    /// The wanted ids, in the order of the text. A node's key counts as a declaration.
    pub(crate) fn written(&self, is_wanted: impl Fn(&Mention) -> bool) -> Vec<Written> {
        let mut found = Vec::new();
        let mut add = |from: &Syntax, mention: Mention| {
            let Some(step) =
                is_wanted(&mention).then(|| self.tree.follow(from, mention.path)).flatten()
            else {
                return;
            };
            let (part, container) = (step.part(mention.is_key), step.container.span.clone());
            // Of a repeated key only the last can be told apart, and a placeholder is written
            // nowhere.
            if self.tree.string(part) == mention.id.as_str()
                && !part.inside().is_empty()
                && !part.is_container()
            {
                found.push(Written {
                    id: mention.id,
                    role: mention.role,
                    span: part.inside(),
                    container,
                });
            }
        };
        match self.node() {
            Some(node) => {
                add(
                    &self.tree.root,
                    Mention::declaring_key(node.key(), &Path::Root.key(node.key().as_str())),
                );
                node.for_each_mention(|mention| add(self.body(), mention));
            }
            None => {
                let edges = self
                    .tree
                    .member(self.body(), "edges")
                    .map_or(&[][..], |edges| edges.value.entries());
                self.decoded::<Header>(self.body())
                    .for_each_mention(|mention| add(self.body(), mention));
                for edge in edges.iter().map(|entry| &entry.value) {
                    self.decoded::<Edge>(edge).for_each_mention(|mention| {
                        if !mention.role.is_declaration() {
                            add(edge, mention);
                        }
                    });
                }
            }
        }
        found.sort_by_key(|written| written.span.start);
        found.dedup_by_key(|written| written.span.start);
        found
    }

    fn decoded<T: Shape>(&self, part: &Syntax) -> T {
        shape::decode_value(&self.tree.to_value(part)).0
    }

    /// The `scopeId` or `bindAs` that `written` is or refers to. `same_id` is all in this node that
    /// has its id.
    pub(crate) fn binder<'w>(
        &self,
        same_id: &'w [Written],
        written: &Written,
    ) -> Option<&'w Written> {
        let is_in_reach = |binder: &&Written| {
            let lasts = self
                .trail(binder.span.start)
                .last()
                .and_then(|step| self.tree.key(step))
                .is_some_and(|key| key == "bindAs");
            binder.span == written.span
                || (written.role == Role::Value
                    && if lasts {
                        binder.container.end <= written.span.start
                    } else {
                        binder.container.contains(&written.span.start)
                    })
        };
        let binders = same_id.iter().filter(|it| it.role == Role::Binder && it.id == written.id);
        binders.filter(is_in_reach).max_by_key(|binder| binder.container.start)
    }

    /// The parts that `pick` takes from the notes of a check, each with its place and type.
    pub(crate) fn typed(
        &self,
        buffer: &Buffer,
        pick: fn(Notes) -> Vec<(Part, Option<Type>)>,
    ) -> Vec<(&Syntax, Option<Type>)> {
        let Some(node) = self.node() else { return Vec::new() };
        let parts = pick(Notes::of(&buffer.database.reader(), node));
        let pointers = node.pointers(parts.iter().map(|(part, _)| *part));
        let placed = |(part, found)| {
            Some((self.tree.follow_pointer(self.body(), pointers.get(&part)?)?, found))
        };
        parts.into_iter().filter_map(placed).collect()
    }
}

/// The node whose parameters are the keys of the object that `trail` ends in.
pub(crate) fn callee(tree: &Tree, trail: &[Step]) -> Option<Id> {
    let call = trail.iter().nth_back(1)?.container;
    let named = ["actionId", "expressionId", "operationId", "routeId"]
        .into_iter()
        .find_map(|key| tree.string_at(call, key));
    Id::existing(&named?)
}
