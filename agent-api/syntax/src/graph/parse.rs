//! From the text of a file to a [`Graph`], node by node. The document is never held as one JSON
//! value.

use std::sync::Arc;
use std::thread;

use axiom_schema::json::{self, SyntaxError};
use axiom_schema::{Finding, Id, with_stack};
use imbl::OrdMap;
use rustc_hash::FxHashSet;
use serde::de::IgnoredAny;

use super::frame::{self, Frame, StoredEdge};
use super::layout::{self, Closing, Slice, Style, offset_in};
use super::{Graph, ORDER_GAP, Placed, StoredNode};
use crate::tree::Span;

/// Below this, starting a thread costs more than it saves.
const NODES_PER_THREAD: usize = 256;
/// With this much, `with_stack` maps no more, which could only fail by a panic.
const WORKER_STACK_BYTES: usize = 64 << 20;

/// Text that holds no graph, not even a broken one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", finding.message)]
#[non_exhaustive]
pub struct Unreadable {
    pub finding: Box<Finding>,
    /// Where in the text, in bytes.
    pub offset: usize,
    /// If the text is not JSON, the message without its line and column.
    pub cause: Option<String>,
}

/// A finding that reading raises. Its page in the manual has the same code and advice.
pub(super) struct Rule {
    code: &'static str,
    help: &'static str,
}

pub(super) mod rule {
    use super::Rule;

    pub(crate) const INVALID_JSON: Rule =
        Rule { code: "INVALID_JSON", help: "Correct the text at that place." };
    pub(crate) const DUPLICATE_KEY: Rule =
        Rule { code: "DUPLICATE_KEY", help: "Keep one of the two." };
    pub(crate) const INVALID_SHAPE: Rule = Rule {
        code: "INVALID_SHAPE",
        help: "Write what is expected; `axiom schema graph` describes every member.",
    };
}

impl Unreadable {
    pub(super) fn new(rule: &Rule, offset: usize, pointer: &str, message: &str) -> Self {
        let mut finding =
            Finding::new(rule.code, axiom_schema::Severity::Error, message.into(), pointer.into());
        finding.help = Some(rule.help.to_owned());
        Self { finding: Box::new(finding), offset, cause: None }
    }

    pub fn not_json(text: &str, offset: usize, pointer: &str, cause: &str) -> Self {
        let body = text.trim_start_matches('\u{feff}');
        let placed = SyntaxError::at(body, offset.saturating_sub(offset_in(text, body)), cause);
        let unreadable =
            Self::new(&rule::INVALID_JSON, offset, pointer, &format!("not JSON: {placed}"));
        Self { cause: Some(cause.to_owned()), ..unreadable }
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

    fn nodes(
        self,
        slices: &[Slice],
        old: Option<&Graph>,
    ) -> Result<Vec<Arc<StoredNode>>, Unreadable> {
        let node = |slice: &Slice| {
            node(slice, old).map_err(|error| self.bad_member("/nodes", slice, &error))
        };
        in_parallel(slices, node).into_iter().collect()
    }

    fn graph(self, old: Option<&Graph>) -> Result<Graph, Unreadable> {
        let body = self.0.strip_prefix('\u{feff}').unwrap_or(self.0);
        let ((top, closing), (node_slices, nodes_closing)) =
            layout::split_document(body).map_err(|error| self.explain(body, &error))?;
        if let Some(message) = other_document(&top) {
            return Err(self.refuse(&rule::INVALID_SHAPE, body.trim_start(), "", message));
        }
        self.collection(&top, "nodes")?;
        let style = Style::of(&top);
        let mut members = Vec::new();
        for slice in &top {
            if frame::is_hollow(&slice.key) {
                members.push(slice.to_hollow_member());
            } else {
                json::parse::<serde_json::Value>(&json::well_formed(slice.value))
                    .map_err(|error| self.bad_member("", slice, &error))?;
                members.push(slice.to_member());
            }
        }
        // Axiom 0.9 cannot open a document without `edges`.
        if top.iter().all(|member| member.key != "edges") {
            members.push(style.hollow_member(Id::new("edges")));
        }
        let (header, header_errors) = frame::decode_header(&members)
            .map_err(|error| self.refuse(&rule::INVALID_JSON, body, "", &error.message))?;

        let edges_text = self.collection(&top, "edges")?;
        let (edge_slices, edges_closing) = layout::split(edges_text)
            .map_err(|error| self.not_json(edges_text, "/edges", &error))?;
        let mut edges = Vec::new();
        for slice in &edge_slices {
            let edge = StoredEdge::new(slice.to_member())
                .map_err(|error| self.bad_member("/edges", slice, &error))?;
            if !edge.metadata.as_ref().is_some_and(|metadata| metadata.derived) {
                edges.push(Arc::new(edge));
            }
        }

        let frame = Frame {
            header: Arc::new(header),
            header_errors,
            edges,
            repeated_ids: Vec::new(),
            members,
            opening: self.0[..offset_in(self.0, top[0].text) - 1].into(),
            ending: self.0[offset_in(self.0, closing)..].into(),
            nodes_closing: Closing::new(nodes_closing, !node_slices.is_empty(), &style, 1),
            edges_closing: Closing::new(edges_closing, !edge_slices.is_empty(), &style, 1),
            style,
        };
        Ok(assemble(frame, self.nodes(&node_slices, old)?, old))
    }
}

fn node(slice: &Slice, old: Option<&Graph>) -> Result<Arc<StoredNode>, SyntaxError> {
    match old.and_then(|old| old.node(Id::new(&slice.key))) {
        Some(node) if node.member().text() == slice.text => Ok(node.clone()),
        _ => StoredNode::new(slice.to_member()).map(Arc::new),
    }
}

/// Decodes nodes on every core, if there are enough of them.
pub fn in_parallel<T: Sync, U: Send>(items: &[T], decode: impl Fn(&T) -> U + Sync) -> Vec<U> {
    in_chunks(items, |chunk| chunk.iter().map(&decode).collect())
}

/// Gives each core a run of the nodes, if there are enough of them. The results keep their order.
pub fn in_chunks<T: Sync, U: Send>(items: &[T], work: impl Fn(&[T]) -> Vec<U> + Sync) -> Vec<U> {
    let work = |chunk: &[T]| with_stack(|| work(chunk));
    if items.len() < 2 * NODES_PER_THREAD {
        return work(items);
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut chunks = items.chunks(items.len().div_ceil(cores).max(NODES_PER_THREAD));
    thread::scope(|scope| {
        let first = chunks.next().unwrap_or_default();
        let start = |chunk| {
            let worker = thread::Builder::new().stack_size(WORKER_STACK_BYTES);
            worker.spawn_scoped(scope, move || work(chunk)).map_err(|_| chunk)
        };
        let workers: Vec<_> = chunks.map(start).collect();
        let mut results = work(first);
        for worker in workers {
            results.extend(match worker {
                Ok(worker) => {
                    worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                }
                Err(unstarted) => work(unstarted),
            });
        }
        results
    })
}

/// What lies between the braces of `nodes`, if `text` is JSON and has them.
pub fn nodes_span(text: &str) -> Option<Span> {
    let ((top, _), _) =
        layout::split_document(text.strip_prefix('\u{feff}').unwrap_or(text)).ok()?;
    let nodes = top.iter().find(|member| member.key == "nodes")?.value;
    Some(offset_in(text, nodes) + 1..offset_in(text, nodes) + nodes.len() - 1)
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

/// Edits a copy of `old` rather than starting afresh, so that the two share what did not change.
fn assemble(mut frame: Frame, nodes: Vec<Arc<StoredNode>>, old: Option<&Graph>) -> Graph {
    let mut by_id = old.map_or_else(OrdMap::new, |old| old.by_id.clone());
    let mut in_order = OrdMap::new();
    let mut seen = FxHashSet::with_capacity_and_hasher(nodes.len(), Default::default());
    let last_old_order = old.and_then(|old| old.in_order.get_max()).map_or(0, |(order, _)| *order);
    let mut order = 0;
    for node in nodes {
        let id = node.key();
        let before = old.and_then(|old| old.placed(id));
        let step = if order < last_old_order { 1 } else { ORDER_GAP };
        order =
            before.map(|placed| placed.order).filter(|kept| *kept > order).unwrap_or(order + step);
        in_order.insert(order, node.clone());
        let placed = Placed { order, node };
        if !seen.insert(id) {
            frame.repeated_ids.push(id);
        } else if before != Some(&placed) {
            by_id.insert(id.address(), placed);
        }
    }
    for (_, gone) in
        old.into_iter().flat_map(Graph::nodes).filter(|(_, node)| !seen.contains(&node.key()))
    {
        by_id.remove(&gone.key().address());
    }
    Graph {
        by_id,
        in_order,
        frame: Arc::new(frame),
        policies: old.and_then(|old| old.policies.clone()),
    }
}

impl Graph {
    /// Reads the text of a graph file. A graph with mistakes is read all the same; validation
    /// reports them.
    pub fn parse(text: &str) -> Result<Self, Unreadable> {
        with_stack(|| Source(text).graph(None))
    }

    /// What stands in for a version that does not exist: no nodes, and no header.
    pub fn blank() -> Self {
        Self::parse(r#"{"nodes":{}}"#).expect("this is a graph")
    }

    /// Reads a later version of this graph's file. Nodes whose text is unchanged are neither
    /// decoded nor checked again. The policies stay.
    pub fn reparse(&self, text: &str) -> Result<Self, Unreadable> {
        with_stack(|| Source(text).graph(Some(self)))
    }

    /// The nodes that are the members of `object`, each with the span of its key and that of its
    /// value. Those that this graph has with the same text are shared with it.
    pub fn read_nodes(
        &self,
        object: &str,
    ) -> Result<Vec<(Arc<StoredNode>, Span, Span)>, SyntaxError> {
        let span = |part: &str| offset_in(object, part)..offset_in(object, part) + part.len();
        let read = |slice: &Slice| {
            let value = span(slice.value);
            let node = node(slice, Some(self)).map_err(|error| {
                SyntaxError::at(object, value.start + error.offset, error.message)
            })?;
            Ok((
                node,
                span(object[span(slice.text).start..value.start].trim_matches(|it| it != '"')),
                value,
            ))
        };
        layout::split(object)?.0.iter().map(read).collect()
    }

    /// A relative of this graph with these nodes, and all else as in `around`.
    pub fn with_nodes(&self, around: &Self, nodes: Vec<Arc<StoredNode>>) -> Self {
        assemble(
            Frame { repeated_ids: Vec::new(), ..Frame::clone(&around.frame) },
            nodes,
            Some(self),
        )
    }
}
