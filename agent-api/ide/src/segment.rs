//! The text between two anchors, which is parsed by itself. It nearly always holds one node.

use std::sync::Arc;

use axiom_schema::Id;
use axiom_schema::json::SyntaxError;
use axiom_syntax::graph::{Graph, StoredNode, offset_in};
use axiom_syntax::tree::{Entry, Form, Tree, quoted, tokens};

use crate::Span;

/// Offsets in a segment count from its start, so that an edit before it changes one number.
pub(crate) struct Segment {
    pub start: usize,
    pub nodes: Vec<SpannedNode>,
    pub error: Option<SegmentError>,
}

/// A node, and where its key and its value stand in their segment.
pub(crate) struct SpannedNode {
    /// Decoded from repaired text, if the segment is broken.
    pub node: Arc<StoredNode>,
    pub key: Span,
    pub value: Span,
}

/// Why a segment is not JSON.
pub(crate) struct SegmentError {
    pub offset: usize,
    pub cause: String,
    /// Whether the file is sure to be broken. If not, it may be valid and the anchors wrong.
    pub is_certain: bool,
}

impl Segment {
    /// A node that `graph` has with the same text is shared with it.
    pub(crate) fn read(text: &str, span: Span, is_last: bool, graph: &Graph) -> Self {
        let (start, body) = (span.start, &text[span.clone()]);
        // A stand-in for the next node makes the parser ask for the comma before it.
        let object = ["{", body, if is_last { "}" } else { "\"\":{}}" }].concat();
        let members = match graph.read_nodes(&object) {
            Ok(members) => members,
            Err(error) => {
                let error = Some(SegmentError::new(body, error));
                return Self { start, nodes: repaired_nodes(text, span, graph), error };
            }
        };
        let in_body = |span: Span| span.start - 1..span.end - 1;
        let mut nodes = Vec::with_capacity(1);
        for (node, key, value) in members {
            let is_stand_in = key.start > body.len();
            if !is_stand_in {
                nodes.push(SpannedNode { node, key: in_body(key), value: in_body(value) });
            }
        }
        Self { start, nodes, error: None }
    }

    /// All the nodes of a valid file as one segment. Their texts, with a comma between each two,
    /// are what stands at `start`.
    pub(crate) fn of_decoded(start: usize, decoded: Vec<Arc<StoredNode>>) -> Self {
        let (mut nodes, mut at) = (Vec::with_capacity(decoded.len()), 0);
        for node in decoded {
            let (text, value) = (node.member().text(), node.member().value());
            let key = text[..offset_in(text, value)].trim_matches(|it| it != '"');
            let [key, value] = [key, value].map(|part| {
                let start = at + offset_in(text, part);
                start..start + part.len()
            });
            at += text.len() + 1;
            nodes.push(SpannedNode { node, key, value });
        }
        Self { start, nodes, error: None }
    }

    /// Where a span of this segment lies in the file.
    pub(crate) fn in_file(&self, span: &Span) -> Span {
        self.start + span.start..self.start + span.end
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = Id> {
        self.nodes.iter().map(|spanned| spanned.node.key())
    }
}

impl SpannedNode {
    /// From its key to the end of its value.
    pub(crate) fn span(&self) -> Span {
        self.key.start..self.value.end
    }
}

impl SegmentError {
    /// `error` is about `body` between braces.
    fn new(body: &str, error: SyntaxError) -> Self {
        let offset = error.offset.saturating_sub(1);
        let last = body.floor_char_boundary(body.trim_ascii_end().len().saturating_sub(1));
        let uncertain =
            |offset, cause: &str| Self { offset, cause: cause.to_owned(), is_certain: false };
        if error.message == "trailing characters" {
            let brace = body[..offset.min(body.len())].rfind('}').unwrap_or(last);
            uncertain(brace, "this node has a closing brace too many")
        } else if offset > body.len() {
            uncertain(last, "a brace or bracket in this node is not closed")
        } else {
            Self { offset, is_certain: offset < last, cause: error.message }
        }
    }
}

fn repaired_nodes(text: &str, span: Span, graph: &Graph) -> Vec<SpannedNode> {
    let tree = Tree::members(text, &tokens(text, span.clone()).collect::<Vec<_>>(), span.clone());
    let in_segment = |part: &Span| part.start - span.start..part.end - span.start;
    let mut nodes = Vec::new();
    for entry in tree.root.entries() {
        if let Some(node) = repaired_node(&tree, entry, graph) {
            let (key, value) = (in_segment(&entry.key.span), in_segment(&entry.value.span));
            nodes.push(SpannedNode { node, key, value });
        }
    }
    nodes
}

/// The node that a member of `nodes` most likely is, once its syntax is mended.
pub(crate) fn repaired_node(tree: &Tree, entry: &Entry, graph: &Graph) -> Option<Arc<StoredNode>> {
    let Form::Object(_) = entry.value.form else { return None };
    let key = tree.string(&entry.key);
    // While a quote of the key is missing, the id is the better guess.
    let id = tree
        .string_at(&entry.value, "id")
        .filter(|_| entry.key.form != Form::Text { is_closed: true });
    let object = format!("{{{}:{}}}", quoted(&id.unwrap_or(key)), tree.repaired(&entry.value));
    Some(graph.read_nodes(&object).ok()?.pop()?.0)
}
