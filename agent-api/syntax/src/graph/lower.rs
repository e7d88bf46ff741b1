//! From the text of one file to its typed parts. The file is never held as one JSON value.
//!
//! A file is first cut into an [`Outline`], and then its nodes are decoded in runs, so that the
//! runs of a large file can go to several cores.

use std::sync::Arc;

use axiom_schema::json::{self, SyntaxError};
use axiom_schema::{Id, with_stack};
use serde::de::IgnoredAny;

use super::frame::{Frame, StoredEdge};
use super::layout::{self, Closing, Member, SharedText, Slice, Split, Style, offset_in, span_in};
use super::node::StoredNode;
use super::shell::{Shell, is_hollow};
use super::unreadable::{Rule, UnreadableError, rule};
use super::{Graph, skim};
use crate::parallel::{self, NODES_PER_RUN};
use crate::tree::Span;

/// A file with its nodes found but not yet decoded. `around` is all else that it holds.
pub struct Outline<T> {
    pub around: T,
    pub nodes: NodeTexts,
}

pub struct NodeTexts {
    text: SharedText,
    members: Vec<Span>,
    is_guessed: bool,
}

/// What a file holds beside its nodes: a [`Frame`] in a document, a [`Shell`] in an included file.
pub trait Around: Clone {
    /// Also gives the members of `nodes`. With `has_nodes`, those were cut out of the text.
    fn read(text: &str, has_nodes: bool) -> Result<(Self, Vec<Slice<'_>>), UnreadableError>;
}

impl Around for Frame {
    fn read(text: &str, has_nodes: bool) -> Result<(Self, Vec<Slice<'_>>), UnreadableError> {
        let (top, (nodes, closing)) = Source(text).split(other_document)?;
        Ok((Source(text).frame(&top, (has_nodes || !nodes.is_empty(), closing))?, nodes))
    }
}

impl Around for Arc<Shell> {
    fn read(text: &str, has_nodes: bool) -> Result<(Self, Vec<Slice<'_>>), UnreadableError> {
        let lacks_nodes = |top: &[Slice]| {
            let is_there = top.iter().any(|member| member.key == "nodes");
            (!is_there).then_some("an included file holds `{\"nodes\": {…}}`; this has no `nodes`")
        };
        let (top, (nodes, closing)) = Source(text).split(lacks_nodes)?;
        let members = Source(text).members(&top.0, |key| key == "nodes")?;
        let shell = Shell::new(text, &top, (has_nodes || !nodes.is_empty(), closing), members);
        Ok((Arc::new(shell), nodes))
    }
}

pub type Nodes = Vec<Arc<StoredNode>>;

impl<T: Around> Outline<T> {
    /// Until [`Self::finish`] has confirmed it, this may be a wrong guess.
    pub fn of(text: &SharedText) -> Result<Self, UnreadableError> {
        with_stack(|| Self::guessed(text).map_or_else(|| Self::parsed(text), Ok))
    }

    fn guessed(text: &SharedText) -> Option<Self> {
        let members = skim::members_of_nodes(text)?;
        let (start, end) = (members.first()?.start, members.last()?.end);
        let without_nodes = [&text[..start], &text[end..]].concat();
        nodes_span(&without_nodes).filter(|nodes| nodes.start == start)?;
        let (around, _) = T::read(&without_nodes, true).ok()?;
        Some(Self { around, nodes: NodeTexts { text: text.clone(), members, is_guessed: true } })
    }

    fn parsed(text: &SharedText) -> Result<Self, UnreadableError> {
        let (around, slices) = T::read(text, false)?;
        let members = slices.iter().map(|slice| span_in(text, slice.text)).collect();
        Ok(Self { around, nodes: NodeTexts { text: text.clone(), members, is_guessed: false } })
    }

    /// All that the file holds, given what [`NodeTexts::decode_run`] made of each run.
    pub fn finish<'a>(
        &self,
        runs: impl Iterator<Item = &'a Result<Nodes, UnreadableError>>,
        relative: Option<&Graph>,
    ) -> Result<(T, Nodes), UnreadableError> {
        let mut nodes = Vec::with_capacity(self.nodes.members.len());
        for run in runs {
            match run {
                Ok(run) => nodes.extend_from_slice(run),
                Err(error) if !self.nodes.is_guessed => return Err(error.clone()),
                Err(_) => {
                    let parsed = with_stack(|| Self::parsed(&self.nodes.text))?;
                    let numbers = 0..parsed.nodes.run_count();
                    let runs: Vec<_> =
                        numbers.map(|it| parsed.nodes.decode_run(it, relative)).collect();
                    return parsed.finish(runs.iter(), relative);
                }
            }
        }
        Ok((self.around.clone(), nodes))
    }

    /// All that a text holds, decoded on every core.
    pub(super) fn lower(
        text: &str,
        relative: Option<&Graph>,
    ) -> Result<(T, Nodes), UnreadableError> {
        let outline = Self::of(&Arc::new(text.to_owned()))?;
        let nodes = &outline.nodes;
        let runs = parallel::map(0..nodes.run_count(), |run| nodes.decode_run(run, relative));
        outline.finish(runs.iter(), relative)
    }
}

impl NodeTexts {
    pub fn run_count(&self) -> usize {
        self.members.len().div_ceil(NODES_PER_RUN)
    }

    /// Decodes one run. A node that `relative` has with the same text is shared with it.
    pub fn decode_run(
        &self,
        run: usize,
        relative: Option<&Graph>,
    ) -> Result<Nodes, UnreadableError> {
        let spans = self.members.chunks(NODES_PER_RUN).nth(run).unwrap_or_default();
        let mut nodes = Vec::with_capacity(spans.len());
        with_stack(|| {
            for span in spans {
                nodes.push(self.decode(span.clone(), relative)?);
            }
            Ok(nodes)
        })
    }

    fn decode(
        &self,
        span: Span,
        relative: Option<&Graph>,
    ) -> Result<Arc<StoredNode>, UnreadableError> {
        // After a guess, any error only makes the file be read again. So it gets no line and
        // column, which would take a pass over all the text before it.
        let wrong_guess =
            || UnreadableError::new(&rule::INVALID_JSON, span.start, "", "not a node");
        let member = Member::within(&self.text, span.clone()).ok_or_else(wrong_guess)?;
        let (key, value) = (member.key, offset_in(&self.text, member.value()));
        let decoded = match relative {
            None => StoredNode::new(member).map(Arc::new),
            // The few nodes that differ get a copy of their text. Otherwise each version of a file
            // that was ever read would stay in memory.
            Some(graph) => graph.share_or_decode(key, member.text(), || member.copied()),
        };
        decoded.map_err(|error| {
            if self.is_guessed {
                return wrong_guess();
            }
            let pointer = format!("/nodes{}", json::pointer_step(key.as_str()));
            UnreadableError::not_json(&self.text, value + error.offset, &pointer, &error.message)
        })
    }
}

/// The text being read, to which every slice and error refers.
#[derive(Clone, Copy)]
struct Source<'a>(&'a str);

impl<'a> Source<'a> {
    fn refuse(self, rule: &Rule, at: &str, pointer: &str, message: &str) -> UnreadableError {
        UnreadableError::new(rule, offset_in(self.0, at), pointer, message)
    }

    /// `error` is about `part`, a slice of the text.
    fn not_json(self, part: &str, pointer: &str, error: &SyntaxError) -> UnreadableError {
        UnreadableError::not_json(
            self.0,
            offset_in(self.0, part) + error.offset,
            pointer,
            &error.message,
        )
    }

    /// Why `body` could not be split: it is not JSON, not an object, or its `nodes` is not one.
    fn explain(self, body: &'a str, error: &SyntaxError) -> UnreadableError {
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
    fn collection(self, top: &[Slice<'a>], key: &str) -> Result<&'a str, UnreadableError> {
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

    fn bad_member(self, parent: &str, slice: &Slice, error: &SyntaxError) -> UnreadableError {
        self.not_json(slice.value, &format!("{parent}{}", json::pointer_step(&slice.key)), error)
    }

    /// The top-level members, and those of `nodes`. `other_kind` says what the file is, if it is
    /// not of the kind that is wanted.
    fn split(
        self,
        other_kind: impl Fn(&[Slice]) -> Option<&'static str>,
    ) -> Result<(Split<'a>, Split<'a>), UnreadableError> {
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
    ) -> Result<Vec<Member>, UnreadableError> {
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

    fn frame(self, top: &Split<'a>, nodes: (bool, &str)) -> Result<Frame, UnreadableError> {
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
