//! Finds where nodes start without parsing what lies before them, so that a mistake in one node
//! stays in that node.
//!
//! An anchor is a place where, by the look of the text, a node starts. A wrong guess makes the
//! segments fail to parse; it never makes a valid file read differently.

use axiom_syntax::tree::{Kind, tokens, unescaped};
use memchr::memmem;

/// Where the nodes start, and how to tell one from the next.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodesStart {
    /// Just after the brace.
    pub offset: usize,
    pub anchors: Anchors,
    /// Whether its key is at the top level, in which case no later text can change the result.
    /// Otherwise brackets are missing before it, or it is some other member called `nodes`.
    pub is_certain: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Anchors {
    /// A node's key starts a line, with this indentation twice. The closing brace has it once.
    Indented(String),
    /// A node starts `"ID": {"id": "ID"`, and `"edges"` follows the closing brace.
    Ids,
}

pub(crate) enum Boundary {
    /// The opening quote of its key.
    Node(usize),
    /// The closing brace of `nodes`.
    End(usize),
}

impl NodesStart {
    pub(crate) fn find(text: &str) -> Option<Self> {
        let (mut depth, mut guess) = (0, None);
        for token in tokens(text, 0..text.len()) {
            match token.kind {
                Kind::Open(_) => depth += 1,
                Kind::Close(_) => depth -= 1,
                Kind::Text { is_closed: true }
                    if unescaped(&text[token.span.start + 1..token.span.end - 1]) == "nodes" =>
                {
                    let Some(rest) = after(&text[token.span.end..], &[":", "{"]) else { continue };
                    let anchors = if token.starts_line && token.indent > 0 {
                        let indent = &text[token.span.start - token.indent..token.span.start];
                        Anchors::Indented(indent.to_owned())
                    } else {
                        Anchors::Ids
                    };
                    let found =
                        Self { offset: text.len() - rest.len(), anchors, is_certain: depth == 1 };
                    if found.is_certain {
                        return Some(found);
                    }
                    guess.get_or_insert(found);
                }
                _ => {}
            }
        }
        guess
    }

    /// The boundary that ends the segment which starts at `start`.
    pub(crate) fn boundary_after(&self, text: &str, start: usize) -> Boundary {
        let rest = &text[start..];
        if let Some(beyond) = after(rest, &["}"]) {
            return Boundary::End(text.len() - beyond.len() - 1);
        }
        let found = match &self.anchors {
            Anchors::Indented(indent) => boundary_by_indentation(text, start, indent),
            Anchors::Ids => boundary_by_ids(text, start),
        };
        found.unwrap_or_else(|| Boundary::End(unmatched_closer(text, start)))
    }
}

fn boundary_by_indentation(text: &str, start: usize, indent: &str) -> Option<Boundary> {
    let rest = &text[start..];
    for line_break in memchr::memchr_iter(b'\n', rest.as_bytes()) {
        let Some(line) = rest[line_break + 1..].strip_prefix(indent) else { continue };
        if line.starts_with('}') {
            return Some(Boundary::End(text.len() - line.len()));
        }
        if let Some(key) = line.strip_prefix(indent)
            && after_key(key).is_some()
        {
            return Some(Boundary::Node(text.len() - key.len()));
        }
    }
    None
}

fn boundary_by_ids(text: &str, start: usize) -> Option<Boundary> {
    let rest = &text[start..];
    let mut keys =
        memmem::find_iter(rest.as_bytes(), "\"id\"").filter_map(|at| key_before_id(rest, at));
    let next_node = keys.find(|key| *key > 0);
    // An edge starts as a node does, so the end of `nodes` may lie before that key.
    let segment = &rest[..next_node.unwrap_or(rest.len())];
    for edges in memmem::find_iter(segment.as_bytes(), "\"edges\"") {
        if let Some(nodes) = before(&segment[..edges], &["}", ","]) {
            return Some(Boundary::End(start + nodes.len()));
        }
    }
    next_node.map(|key| Boundary::Node(start + key))
}

/// What follows these marks at the start of `text`, whitespace aside.
fn after<'a>(text: &'a str, marks: &[&str]) -> Option<&'a str> {
    marks.iter().try_fold(text, |text, mark| text.trim_ascii_start().strip_prefix(mark))
}

/// What precedes these marks at the end of `text`, whitespace aside.
fn before<'a>(text: &'a str, marks: &[&str]) -> Option<&'a str> {
    marks.iter().rev().try_fold(text, |text, mark| text.trim_ascii_end().strip_suffix(mark))
}

/// What follows `"KEY": {`.
fn after_key(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('"')?;
    after(rest[rest.find(['"', '\n'])?..].strip_prefix('"')?, &[":", "{"])
}

/// Where the key starts, if the `"id"` at `at` opens an object that is stored under that id.
fn key_before_id(text: &str, at: usize) -> Option<usize> {
    let (id, _) = after(&text[at..], &["\"id\"", ":", "\""])?.split_once('"')?;
    let key = before(&text[..at], &["\"", ":", "{"])?.strip_suffix(id)?.strip_suffix('"')?;
    Some(key.len())
}

fn unmatched_closer(text: &str, start: usize) -> usize {
    let mut depth = 0;
    for token in tokens(text, start..text.len()) {
        match token.kind {
            Kind::Open(_) => depth += 1,
            Kind::Close(_) if depth == 0 => return token.span.start,
            Kind::Close(_) => depth -= 1,
            _ => {}
        }
    }
    text.len()
}
