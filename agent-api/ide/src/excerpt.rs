//! A part of a file, parsed so that each of its tokens has a place. It lives for one request.

use std::sync::Arc;

use axiom_analysis::checker::Notes;
use axiom_schema::graph::{Edge, Header, Type};
use axiom_schema::shape::{self, Part, Path, Shape};
use axiom_schema::transport::Policies;
use axiom_schema::{FileId, Id, Mention, Role};
use axiom_syntax::graph::StoredNode;
use axiom_syntax::tree::{Entry, Form, Step, Syntax, Tree, tokens};

use crate::graph_file::GraphFile;
use crate::segment::{Segment, SpannedNode};
use crate::{Application, Span, meet};

/// One place where an id stands in a file.
#[derive(Clone)]
pub(crate) struct WrittenId {
    pub id: Id,
    pub role: Role,
    pub file: FileId,
    /// Without its quotes.
    pub span: Span,
    /// The object or array that it is written in.
    pub container: Span,
}

/// One node, or all of a file but its nodes. The policies have none, so they are one excerpt.
pub(crate) struct Excerpt<'a> {
    pub file: FileId,
    pub tree: Tree<'a>,
    /// The node, and which member of the tree it is.
    node: Option<(&'a Arc<StoredNode>, usize)>,
}

impl Application {
    /// All of a file but its nodes.
    pub(crate) fn outer_excerpt(&self, file: FileId) -> Excerpt<'_> {
        let tree = match self.graph_file(file) {
            Some(file) => Tree::value(&file.text, &file.outer_tokens()),
            None => Tree::parse(self.text(file)),
        };
        Excerpt { file, tree, node: None }
    }

    pub(crate) fn excerpt_of(&self, node: Id) -> Option<Excerpt<'_>> {
        let file = self.file_holding(node);
        file.find(node).map(|(segment, spanned)| Excerpt::of_node(file, segment, spanned))
    }

    pub(crate) fn excerpt_at(&self, file: FileId, offset: usize) -> Option<Excerpt<'_>> {
        if self.graph_file(file).is_some_and(|file| file.nodes_span.contains(&offset)) {
            self.node_excerpts(file, offset..offset).next()
        } else {
            Some(self.outer_excerpt(file))
        }
    }

    /// The nodes that meet `span`, in order.
    pub(crate) fn node_excerpts(
        &self,
        file: FileId,
        span: Span,
    ) -> impl Iterator<Item = Excerpt<'_>> {
        let mut nodes = Vec::new();
        if let Some(file) = self.graph_file(file) {
            let segments = &file.segments[file.segment_at(span.start)..];
            for segment in segments.iter().take_while(|segment| segment.start <= span.end) {
                for spanned in &segment.nodes {
                    if meet(&segment.in_file(&spanned.span()), &span) {
                        nodes.push((file, segment, spanned));
                    }
                }
            }
        }
        nodes.into_iter().map(|(file, segment, spanned)| Excerpt::of_node(file, segment, spanned))
    }

    /// The id under the cursor, which may also stand on either quote.
    pub(crate) fn id_at(&self, file: FileId, offset: usize) -> Option<(Excerpt<'_>, WrittenId)> {
        let excerpt = self.excerpt_at(file, offset)?;
        let step = *excerpt.trail(offset).last()?;
        let part = step.part(step.is_on_key(offset));
        let id = Id::existing(&excerpt.tree.string(part))?;
        let same_id = excerpt.ids(|mention| mention.id == id);
        let written = same_id.into_iter().find(|it| it.span == part.inside())?;
        Some((excerpt, written))
    }
}

impl<'a> Excerpt<'a> {
    pub(crate) fn of_node(
        file: &'a GraphFile,
        segment: &Segment,
        spanned: &'a SpannedNode,
    ) -> Self {
        // A broken node is read with its whole segment, as it was when it was repaired.
        let span = match segment.error {
            Some(_) => file.segment_span(file.segment_at(segment.start)),
            None => segment.in_file(&spanned.span()),
        };
        let all: Vec<_> = tokens(&file.text, span.clone()).collect();
        let tree = Tree::members(&file.text, &all, span);
        let start = segment.in_file(&spanned.value).start;
        let entry = tree.root.entries().partition_point(|entry| entry.value.span.start < start);
        Self { file: file.id, tree, node: Some((&spanned.node, entry)) }
    }

    pub(crate) fn node(&self) -> Option<&'a Arc<StoredNode>> {
        self.node.map(|(node, _)| node)
    }

    fn entry(&self) -> Option<&Entry> {
        self.tree.root.entries().get(self.node?.1)
    }

    /// The node's object, or the file's.
    pub(crate) fn body(&self) -> &Syntax {
        self.entry().map_or(&self.tree.root, |entry| &entry.value)
    }

    /// The members that hold `offset`, from the top of the file or from `nodes`.
    pub(crate) fn trail(&self, offset: usize) -> Vec<Step<'_>> {
        self.tree.root.trail(offset)
    }

    /// The wanted ids, in the order of the text. A node's key counts as a declaration.
    pub(crate) fn ids(&self, is_wanted: impl Fn(&Mention) -> bool) -> Vec<WrittenId> {
        let mut found = Vec::new();
        self.for_each_mention(|from, mention| {
            if is_wanted(&mention) {
                found.extend(self.written(from, &mention));
            }
        });
        found.sort_by_key(|written| written.span.start);
        found.dedup_by_key(|written| written.span.start);
        found
    }

    /// Visits each mention with the value that its path starts from.
    fn for_each_mention(&self, mut visit: impl FnMut(&Syntax, Mention)) {
        let body = self.body();
        match (self.node(), self.file) {
            (Some(node), _) => {
                let path = Path::Root.key(node.key().as_str());
                visit(&self.tree.root, Mention::declaring_key(node.key(), &path));
                node.for_each_mention(|mention| visit(body, mention));
            }
            (None, FileId::Document(_)) => {
                self.decoded::<Header>(body).for_each_mention(|mention| visit(body, mention));
                let edges = self.tree.member(body, "edges");
                for Entry { value, .. } in edges.map_or(&[][..], |edges| edges.value.entries()) {
                    self.decoded::<Edge>(value).for_each_mention(|mention| {
                        if !mention.role.is_declaration() {
                            visit(value, mention);
                        }
                    });
                }
            }
            (None, FileId::Policies(_)) => {
                self.decoded::<Policies>(body).for_each_mention(|mention| visit(body, mention));
            }
            (None, FileId::Nodes(_)) => {}
        }
    }

    fn written(&self, from: &Syntax, mention: &Mention) -> Option<WrittenId> {
        let step = self.tree.follow(from, mention.path)?;
        let part = step.part(mention.is_key);
        // A path leads only to the last of a repeated key, and a placeholder is written nowhere.
        let is_there = !part.is_container()
            && !part.inside().is_empty()
            && self.tree.string(part) == mention.id.as_str();
        is_there.then(|| WrittenId {
            id: mention.id,
            role: mention.role,
            file: self.file,
            span: part.inside(),
            container: step.container.span.clone(),
        })
    }

    fn decoded<T: Shape>(&self, part: &Syntax) -> T {
        shape::decode_value(&self.tree.to_value(part)).0
    }

    /// The `scopeId`, `bindAs` or step id that `written` is or refers to. `same_id` must have every
    /// place in this excerpt where its id stands.
    pub(crate) fn binder<'w>(
        &self,
        same_id: &'w [WrittenId],
        written: &WrittenId,
    ) -> Option<&'w WrittenId> {
        let binders = same_id.iter().filter(|it| it.role == Role::Binder && it.id == written.id);
        let binding = binders.filter(|it| it.span == written.span || self.binds(it, written));
        binding.max_by_key(|binder| binder.container.start)
    }

    /// Which of the workflow's steps `written` is the id of, if any.
    pub(crate) fn step_position(&self, written: &WrittenId) -> Option<usize> {
        self.node()?.as_workflow().filter(|_| written.role == Role::Binder)?;
        let Form::Array(steps) = &self.tree.member(self.body(), "steps")?.value.form else {
            return None;
        };
        steps.binary_search_by_key(&written.container.start, |step| step.span.start).ok()
    }

    /// An operation's `bindAs` holds in what follows it and in the action's `result`, that of a
    /// relationship in its whole query, and a `scopeId` within its own object. The id of a step
    /// holds in its whole workflow, wherever a step is meant.
    fn binds(&self, binder: &WrittenId, written: &WrittenId) -> bool {
        if self.step_position(binder).is_some() {
            return written.role == Role::Step;
        }
        if written.role != Role::Value {
            return false;
        }
        let key = self.trail(binder.span.start).last().and_then(|step| self.tree.key(step));
        if key.is_none_or(|key| key != "bindAs") {
            return binder.container.contains(&written.span.start);
        }
        let result = self.tree.member(self.body(), "result");
        self.node().is_some_and(|node| node.as_query().is_some())
            || binder.container.end <= written.span.start
            || result.is_some_and(|result| result.value.span.contains(&written.span.start))
    }

    /// The parts that `pick` takes from the notes of a check, each with its place and type.
    pub(crate) fn typed_parts(
        &self,
        application: &Application,
        pick: fn(Notes) -> Vec<(Part, Option<Type>)>,
    ) -> Vec<(&Syntax, Option<Type>)> {
        let Some(node) = self.node() else { return Vec::new() };
        let parts = pick(Notes::of(&application.database.reader(), node));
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
    if tree.key(trail.iter().nth_back(1)?).is_some_and(|key| key == "bind") {
        // The keys of a step's `bind` are the bindings of its own workflow.
        return Id::existing(&tree.key(trail.first()?)?);
    }
    let keys =
        ["actionId", "expressionId", "operationId", "queryId", "routeId", "workflowId", "action"];
    Id::existing(&keys.into_iter().find_map(|key| tree.string_at(call, key))?)
}
