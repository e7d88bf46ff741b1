//! From a finding's JSON pointer to the token that it is about, in valid JSON.

use std::borrow::Cow;

use axiom_schema::{Finding, Id, json};
use axiom_syntax::graph::{Graph, Slice, offset_in, split_document};
use rustc_hash::FxHashMap;
use serde_json::value::RawValue;

use crate::Span;

/// The findings that are about a key, whatever its value.
const ABOUT_KEYS: [&str; 5] = [
    "UNKNOWN_POLICY_KEY",
    "DUPLICATE_KEY",
    "DUPLICATE_NODE_ID",
    "MISSPELT_KEY",
    "INITIAL_VALUE_UNKNOWN_FIELD",
];

/// The token that each finding is about in `text`, which is JSON. No part of the text is scanned
/// once per finding. If `graph` was read from this very text, its nodes say where they lie, and a
/// finding in one of them needs no scan of the rest.
pub fn spans<'a>(
    text: &str,
    graph: Option<&Graph>,
    findings: impl IntoIterator<Item = &'a Finding>,
) -> Vec<Span> {
    let mut locator = Locator::new(text);
    let mut spans = Vec::new();
    for finding in findings {
        spans.push(match graph.and_then(|graph| holder_within(text, graph, finding)) {
            Some((key, value)) => locator.span_in_node(key, value, finding),
            None => locator.span(finding),
        });
    }
    spans
}

/// The key and the value of the node that holds a finding, if that node is a slice of `text`.
fn holder_within(text: &str, graph: &Graph, finding: &Finding) -> Option<(Span, Span)> {
    let mut keys = json::pointer_keys(&finding.pointer);
    keys.next().filter(|key| key == "nodes" && !is_repeated_node(finding))?;
    let member = graph.node(Id::existing(&keys.next()?)?)?.member();
    if !text.as_bytes().as_ptr_range().contains(&member.text().as_ptr()) {
        return None;
    }
    let span = |part: &str| offset_in(text, part)..offset_in(text, part) + part.len();
    let before_value = &member.text()[..offset_in(member.text(), member.value())];
    Some((span(before_value.trim_matches(|it| it != '"')), span(member.value())))
}

/// A member of an object or an array, as slices of the text.
#[derive(Clone, Copy)]
struct Part<'a> {
    /// With its quotes. An array's items have none.
    key: Option<&'a str>,
    value: &'a str,
}

/// The members of a container by key or index. Of a repeated key this has the first and the last.
type Parts<'a> = FxHashMap<Cow<'a, str>, (Part<'a>, Part<'a>)>;

/// Splits only the containers that a pointer passes, since a tree of a whole file would take many
/// times its size.
pub(crate) struct Locator<'a> {
    text: &'a str,
    /// By the offset at which each starts.
    containers: FxHashMap<usize, Parts<'a>>,
}

impl<'a> Locator<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, containers: FxHashMap::default() }
    }

    pub(crate) fn span(&mut self, finding: &Finding) -> Span {
        let root = self.text.trim_start_matches('\u{feff}').trim_start();
        if !self.containers.contains_key(&offset_in(self.text, root)) {
            self.split_with_nodes(root);
        }
        self.below(Part { key: None, value: root }, 0, finding)
    }

    /// Splits the root and its `nodes` in one pass, since `nodes` is nearly all of a graph.
    fn split_with_nodes(&mut self, root: &'a str) {
        let Ok(((top, _), (nodes, _))) = split_document(root) else { return };
        let nodes =
            top.iter().rfind(|member| member.key == "nodes").map(|member| (member.value, nodes));
        for (object, slices) in nodes.into_iter().chain([(root, top)]) {
            let members = slices.into_iter().map(|Slice { key, value, .. }| (key, value));
            self.containers.insert(offset_in(self.text, object), keyed(object, members));
        }
    }

    /// For a finding in the node with this key and value. The rest of the text need not be JSON.
    pub(crate) fn span_in_node(&mut self, key: Span, value: Span, finding: &Finding) -> Span {
        self.below(Part { key: Some(&self.text[key]), value: &self.text[value] }, 2, finding)
    }

    /// A scalar is marked whole, a container by its key or its opening bracket.
    fn below(&mut self, mut part: Part<'a>, steps_taken: usize, finding: &Finding) -> Span {
        let steps: Vec<_> = json::pointer_keys(&finding.pointer).collect();
        for (depth, step) in steps.iter().enumerate().skip(steps_taken) {
            let parts = self
                .containers
                .entry(offset_in(self.text, part.value))
                .or_insert_with(|| parts(part.value));
            let Some(&(first, last)) = parts.get(step.as_str()) else { break };
            // Of two nodes under one key the first counts; anywhere else the last does.
            part = if depth == 1 && steps[0] == "nodes" && !is_repeated_node(finding) {
                first
            } else {
                last
            };
        }
        let is_container = part.value.starts_with(['{', '[']);
        let marked = match part.key {
            Some(key) if is_container || ABOUT_KEYS.contains(&finding.code) => key,
            _ if is_container => &part.value[..1],
            _ => part.value,
        };
        let start = offset_in(self.text, marked);
        start..start + marked.len()
    }
}

/// Whether the finding is about a key of `nodes` that repeats an earlier one.
pub(crate) fn is_repeated_node(finding: &Finding) -> bool {
    finding.code == "DUPLICATE_NODE_ID" && finding.pointer.matches('/').count() == 2
}

fn parts(container: &str) -> Parts<'_> {
    if !container.starts_with('[') {
        return keyed(container, json::members(container).unwrap_or_default());
    }
    let items = json::parse_shallow::<Vec<&RawValue>>(container).unwrap_or_default();
    let parts = items.into_iter().map(|item| Part { key: None, value: item.get() });
    parts.enumerate().map(|(index, part)| (index.to_string().into(), (part, part))).collect()
}

fn keyed<'a>(
    object: &'a str,
    members: impl IntoIterator<Item = (Cow<'a, str>, &'a str)>,
) -> Parts<'a> {
    let (mut parts, mut previous_end) = (Parts::default(), 0);
    for (name, value) in members {
        let start = offset_in(object, value);
        let part =
            Part { key: Some(object[previous_end..start].trim_matches(|c| c != '"')), value };
        parts.entry(name).or_insert((part, part)).1 = part;
        previous_end = start + value.len();
    }
    parts
}
