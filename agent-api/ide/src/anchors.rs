//! Finds where nodes start without parsing what lies before them, so that a mistake in one node
//! stays in that node.
//!
//! An anchor is a guess from the look of the text. A wrong guess makes the pieces fail to parse; it
//! never makes a valid file read differently.

use axiom_syntax::tree::{Kind, tokens, unescaped};
use memchr::memmem;

/// Where the nodes start, and how to tell one from the next.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Opening {
    /// Just after the brace.
    pub offset: usize,
    pub anchors: Anchors,
    /// Whether it follows from the text before it alone.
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

impl Opening {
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
                    let anchors = match token.starts_line && token.indent > 0 {
                        true => Anchors::Indented(
                            text[token.span.start - token.indent..token.span.start].to_owned(),
                        ),
                        false => Anchors::Ids,
                    };
                    let opening =
                        Self { offset: text.len() - rest.len(), anchors, is_certain: depth == 1 };
                    if opening.is_certain {
                        return Some(opening);
                    }
                    guess.get_or_insert(opening);
                }
                _ => {}
            }
        }
        guess
    }

    /// The boundary that ends the piece which starts at `start`.
    pub(crate) fn boundary_after(&self, text: &str, start: usize) -> Boundary {
        let rest = &text[start..];
        if let Some(beyond) = after(rest, &["}"]) {
            return Boundary::End(text.len() - beyond.len() - 1);
        }
        let found = match &self.anchors {
            Anchors::Indented(indent) => {
                memchr::memchr_iter(b'\n', rest.as_bytes()).find_map(|line_break| {
                    let line = rest[line_break + 1..].strip_prefix(indent)?;
                    if line.starts_with('}') {
                        return Some(Boundary::End(text.len() - line.len()));
                    }
                    let key = line.strip_prefix(indent)?;
                    after_key(key).map(|_| Boundary::Node(text.len() - key.len()))
                })
            }
            Anchors::Ids => {
                let mut keys = memmem::find_iter(rest.as_bytes(), "\"id\"")
                    .filter_map(|at| key_before_id(rest, at));
                let node = keys.find(|key| *key > 0);
                let piece = &rest[..node.unwrap_or(rest.len())];
                let end = memmem::find_iter(piece.as_bytes(), "\"edges\"")
                    .find_map(|at| before(&piece[..at], &["}", ","]));
                end.map(|before| Boundary::End(start + before.len()))
                    .or(node.map(|key| Boundary::Node(start + key)))
            }
        };
        found.unwrap_or_else(|| Boundary::End(unmatched_closer(text, start)))
    }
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
    let closer = tokens(text, start..text.len()).find(|token| {
        match token.kind {
            Kind::Open(_) => depth += 1,
            Kind::Close(_) => depth -= 1,
            _ => {}
        }
        depth < 0
    });
    closer.map_or(text.len(), |token| token.span.start)
}
