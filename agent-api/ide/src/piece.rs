//! The text between two anchors: nearly always one node.

use std::sync::Arc;

use axiom_schema::json::SyntaxError;
use axiom_syntax::graph::{Graph, StoredNode};
use axiom_syntax::tree::{Entry, Form, Tree, quoted, tokens};

use crate::Span;

/// Offsets in a piece count from its start, so that an edit before it changes one number.
pub(crate) struct Piece {
    pub start: usize,
    pub nodes: Vec<Held>,
    pub error: Option<Break>,
}

pub(crate) struct Held {
    /// Decoded from repaired text, if the piece is broken.
    pub node: Arc<StoredNode>,
    pub key: Span,
    pub value: Span,
}

pub(crate) struct Break {
    pub offset: usize,
    pub cause: String,
    /// Otherwise the file may be valid, and the anchors wrong.
    pub is_certain: bool,
}

impl Piece {
    /// `graph` lends the nodes whose text is unchanged.
    pub(crate) fn read(text: &str, span: Span, is_last: bool, graph: &Graph) -> Self {
        let body = &text[span.clone()];
        // A stand-in for the next node asks for the comma before it.
        let object = ["{", body, if is_last { "}" } else { "\"\":{}}" }].concat();
        let (nodes, error) = match graph.read_nodes(&object) {
            Ok(nodes) => {
                let in_body = |span: Span| span.start - 1..span.end - 1;
                let held = nodes.into_iter().filter(|(_, key, _)| key.start <= body.len());
                (
                    held.map(|(node, key, value)| Held {
                        node,
                        key: in_body(key),
                        value: in_body(value),
                    })
                    .collect(),
                    None,
                )
            }
            Err(error) => (recovered(text, span.clone(), graph), Some(Break::new(body, error))),
        };
        Self { start: span.start, nodes, error }
    }

    pub(crate) fn in_text(&self, span: &Span) -> Span {
        self.start + span.start..self.start + span.end
    }
}

impl Break {
    /// `error` is about `body` between braces.
    fn new(body: &str, error: SyntaxError) -> Self {
        let offset = error.offset.saturating_sub(1);
        let last = body.floor_char_boundary(body.trim_ascii_end().len().saturating_sub(1));
        match error.message.as_str() {
            "trailing characters" => {
                let offset = body[..offset.min(body.len())].rfind('}').unwrap_or(last);
                Self {
                    offset,
                    cause: "this node has a closing brace too many".to_owned(),
                    is_certain: false,
                }
            }
            _ if offset > body.len() => Self {
                offset: last,
                cause: "a brace or bracket in this node is not closed".to_owned(),
                is_certain: false,
            },
            _ => Self { offset, is_certain: offset < last, cause: error.message },
        }
    }
}

fn recovered(text: &str, span: Span, graph: &Graph) -> Vec<Held> {
    let tree = Tree::members(text, &tokens(text, span.clone()).collect::<Vec<_>>(), span.clone());
    let in_piece = |part: &Span| part.start - span.start..part.end - span.start;
    let held = |entry: &Entry| {
        Some(Held {
            node: repaired_node(&tree, entry, graph)?,
            key: in_piece(&entry.key.span),
            value: in_piece(&entry.value.span),
        })
    };
    tree.root.entries().iter().filter_map(held).collect()
}

/// The node that a member of `nodes` is on its way to being.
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
