//! From the text of one file to its typed parts. The file is never held as one JSON value.
//!
//! A file is first cut into an [`Outline`], and then its nodes are decoded in runs, so that the
//! runs of a large file can go to several cores.

use std::sync::Arc;

use axiom_schema::json::{self, SyntaxError};
use axiom_schema::{Id, with_stack};
use serde::de::IgnoredAny;

use super::Graph;
use super::frame::{Frame, StoredEdge};
use super::layout::{self, Closing, Member, SharedText, Slice, Split, Style, offset_in, span_in};
use super::node::StoredNode;
use super::shell::{Shell, is_hollow};
use super::unreadable::{Rule, Unreadable, rule};
use crate::parallel::{self, NODES_PER_RUN};
use crate::tree::Span;

/// A file with its nodes found but not yet decoded. `around` is all else that it holds.
pub struct Outline<T> {
    pub around: T,
    pub nodes: NodeTexts,
}

pub struct NodeTexts {
    text: SharedText,
    members: Vec<Member>,
}

impl Outline<Frame> {
    pub fn of_document(text: &SharedText) -> Result<Self, Unreadable> {
        let source = Source(text);
        with_stack(|| {
            let (top, nodes) = source.split(other_document)?;
            Ok(Self { around: source.frame(&top, &nodes)?, nodes: NodeTexts::new(text, &nodes) })
        })
    }
}

impl Outline<Arc<Shell>> {
    pub fn of_included(text: &SharedText) -> Result<Self, Unreadable> {
        let source = Source(text);
        let lacks_nodes = |top: &[Slice]| {
            let has_nodes = top.iter().any(|member| member.key == "nodes");
            (!has_nodes).then_some("an included file holds `{\"nodes\": {…}}`; this has no `nodes`")
        };
        with_stack(|| {
            let (top, nodes) = source.split(lacks_nodes)?;
            let members = source.members(&top.0, |key| key == "nodes")?;
            let around = Arc::new(Shell::new(text, &top, &nodes, members));
            Ok(Self { around, nodes: NodeTexts::new(text, &nodes) })
        })
    }
}

impl NodeTexts {
    fn new(text: &SharedText, (slices, _): &Split) -> Self {
        Self {
            text: text.clone(),
            members: slices.iter().map(|it| it.to_member_of(text)).collect(),
        }
    }

    pub fn run_count(&self) -> usize {
        self.members.len().div_ceil(NODES_PER_RUN)
    }

    /// Decodes one run. A node that `relative` has with the same text is shared with it.
    pub fn decode_run(
        &self,
        run: usize,
        relative: Option<&Graph>,
    ) -> Result<Vec<Arc<StoredNode>>, Unreadable> {
        let members = self.members.chunks(NODES_PER_RUN).nth(run).unwrap_or_default();
        let decode = |member: &Member| {
            let decoded = match relative {
                None => StoredNode::new(member.clone()).map(Arc::new),
                // The few nodes that differ get a copy of their text. Otherwise each version of a
                // file that was ever read would stay in memory.
                Some(graph) => graph.share_or_decode(member.key, member.text(), || member.copied()),
            };
            decoded.map_err(|error| {
                let pointer = format!("/nodes{}", json::pointer_step(member.key.as_str()));
                Source(&self.text).not_json(member.value(), &pointer, &error)
            })
        };
        with_stack(|| members.iter().map(decode).collect())
    }

    pub(super) fn decode(
        &self,
        relative: Option<&Graph>,
    ) -> Result<Vec<Arc<StoredNode>>, Unreadable> {
        let mut nodes = Vec::with_capacity(self.members.len());
        for run in parallel::map(0..self.run_count(), |run| self.decode_run(run, relative)) {
            nodes.extend(run?);
        }
        Ok(nodes)
    }
}

/// The text being read, to which every slice and error refers.
#[derive(Clone, Copy)]
struct Source<'a>(&'a str);

impl<'a> Source<'a> {
    fn refuse(self, rule: &Rule, at: &str, pointer: &str, message: &str) -> Unreadable {
        Unreadable::new(rule, offset_in(self.0, at), pointer, message)
    }

    /// `error` is about `part`, a slice of the text.
    fn not_json(self, part: &str, pointer: &str, error: &SyntaxError) -> Unreadable {
        Unreadable::not_json(
            self.0,
            offset_in(self.0, part) + error.offset,
            pointer,
            &error.message,
        )
    }

    /// Why `body` could not be split: it is not JSON, not an object, or its `nodes` is not one.
    fn explain(self, body: &'a str, error: &SyntaxError) -> Unreadable {
        match json::parse_shallow::<IgnoredAny>(body) {
            Err(error) => self.not_json(body, "", &error),
            Ok(_) if !body.trim_start().starts_with('{') => self.refuse(
                &rule::INVALID_SHAPE,
                body,
                "",
                "not a graph: expected an object with `nodes`",
            ),
            Ok(_) => layout::split(body)
                .ok()
                .and_then(|(top, _)| self.collection(&top, "nodes").err())
                .unwrap_or_else(|| self.not_json(body, "", error)),
        }
    }

    /// The text of `nodes` or of `edges`, which must be one object.
    fn collection(self, top: &[Slice<'a>], key: &str) -> Result<&'a str, Unreadable> {
        let refuse = |rule, at, message: String| {
            Err(self.refuse(rule, at, &json::pointer_step(key), &message))
        };
        let mut found = top.iter().filter(|member| member.key == key);
        match (found.next().map_or("{}", |first| first.value), found.next()) {
            (_, Some(again)) => refuse(
                &rule::DUPLICATE_KEY,
                again.text.trim_start(),
                format!("the key `{key}` is written twice"),
            ),
            (text, _) if text.starts_with('{') => Ok(text),
            (text, _) => refuse(
                &rule::INVALID_SHAPE,
                text,
                format!("expected `{key}` to be an object keyed by id"),
            ),
        }
    }

    fn bad_member(self, parent: &str, slice: &Slice, error: &SyntaxError) -> Unreadable {
        self.not_json(slice.value, &format!("{parent}{}", json::pointer_step(&slice.key)), error)
    }

    /// The top-level members, and those of `nodes`. `other_kind` says what the file is, if it is
    /// not of the kind that is wanted.
    fn split(
        self,
        other_kind: impl Fn(&[Slice]) -> Option<&'static str>,
    ) -> Result<(Split<'a>, Split<'a>), Unreadable> {
        let body = self.body();
        let (top, nodes) =
            layout::split_document(body).map_err(|error| self.explain(body, &error))?;
        if let Some(message) = other_kind(&top.0) {
            return Err(self.refuse(&rule::INVALID_SHAPE, body.trim_start(), "", message));
        }
        self.collection(&top.0, "nodes")?;
        Ok((top, nodes))
    }

    fn body(self) -> &'a str {
        self.0.strip_prefix('\u{feff}').unwrap_or(self.0)
    }

    fn members(
        self,
        top: &[Slice],
        is_hollow: fn(&str) -> bool,
    ) -> Result<Vec<Member>, Unreadable> {
        let mut members = Vec::new();
        for slice in top {
            if is_hollow(&slice.key) {
                members.push(slice.to_hollow_member());
            } else {
                json::parse::<serde_json::Value>(&json::well_formed(slice.value))
                    .map_err(|error| self.bad_member("", slice, &error))?;
                members.push(slice.to_member());
            }
        }
        Ok(members)
    }

    fn frame(self, top: &Split<'a>, nodes: &Split<'a>) -> Result<Frame, Unreadable> {
        let style = Style::of(&top.0);
        let mut members = self.members(&top.0, is_hollow)?;
        // Axiom 0.9 cannot open a document without `edges`.
        if top.0.iter().all(|member| member.key != "edges") {
            members.push(style.hollow_member(Id::new("edges")));
        }

        let edges_text = self.collection(&top.0, "edges")?;
        let (slices, closing) = layout::split(edges_text)
            .map_err(|error| self.not_json(edges_text, "/edges", &error))?;
        let mut edges = Vec::new();
        for slice in &slices {
            let edge = StoredEdge::new(slice.to_member())
                .map_err(|error| self.bad_member("/edges", slice, &error))?;
            if !edge.metadata.as_ref().is_some_and(|metadata| metadata.derived) {
                edges.push(Arc::new(edge));
            }
        }
        let closing = Closing::new(closing, !slices.is_empty(), &style, 1);
        Frame::new(Shell::new(self.0, top, nodes, members), edges, closing)
            .map_err(|error| self.refuse(&rule::INVALID_JSON, self.body(), "", &error.message))
    }
}

/// What the document is, if it is not a graph.
fn other_document(top: &[Slice]) -> Option<&'static str> {
    let has = |key: &str| top.iter().any(|member| member.key == key);
    Some(match () {
        () if has("uiNodes") && has("remoteActionIds") => {
            "this is a compiled client IR, not a graph; give the graph it was compiled from"
        }
        () if has("nodes") => return None,
        () if has("contract") => {
            "this is a compiled Server IR, not a graph; give the graph it was compiled from"
        }
        () if has("serverIR") || has("steps") => "this is a test scenario, not a graph",
        () if has("operations") => "this is a transaction script, not a graph",
        () => "not a graph: it has no `nodes`",
    })
}

/// What lies between the braces of `nodes`, if `text` is JSON and has them.
pub fn nodes_span(text: &str) -> Option<Span> {
    let ((top, _), _) = layout::split_document(Source(text).body()).ok()?;
    let nodes = span_in(text, top.iter().find(|member| member.key == "nodes")?.value);
    Some(nodes.start + 1..nodes.end - 1)
}

impl Graph {
    fn share_or_decode(
        &self,
        key: Id,
        text: &str,
        member: impl FnOnce() -> Member,
    ) -> Result<Arc<StoredNode>, SyntaxError> {
        match self.node(key) {
            Some(node) if node.member().text() == text => Ok(node.clone()),
            _ => StoredNode::new(member()).map(Arc::new),
        }
    }

    /// The nodes that are the members of `object`, each with the span of its key and that of its
    /// value. Those that this graph has with the same text are shared with it.
    pub fn read_nodes(
        &self,
        object: &str,
    ) -> Result<Vec<(Arc<StoredNode>, Span, Span)>, SyntaxError> {
        let mut nodes = Vec::new();
        for slice in layout::split(object)?.0 {
            let value = span_in(object, slice.value);
            let node = self
                .share_or_decode(Id::new(&slice.key), slice.text, || slice.to_member())
                .map_err(|it| SyntaxError::at(object, value.start + it.offset, it.message))?;
            let key =
                object[offset_in(object, slice.text)..value.start].trim_matches(|it| it != '"');
            nodes.push((node, span_in(object, key), value));
        }
        Ok(nodes)
    }
}
