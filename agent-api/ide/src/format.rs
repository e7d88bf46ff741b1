//! Lays JSON out anew. Only whitespace changes: every number, escape and repeated key stays as it
//! is spelled.

use axiom_schema::json;
use axiom_syntax::tree::{Kind, tokens};
use serde::de::IgnoredAny;

use crate::Edit;

/// The edit that puts one member on each line, with the line ends that `text` has. None if it is
/// not JSON, or is laid out so already.
pub fn format(text: &str, indent: &str) -> Option<Edit> {
    let body = text.trim_start_matches('\u{feff}');
    json::parse::<IgnoredAny>(body).ok()?;
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let (mut out, mut depth, mut previous) = (text[..text.len() - body.len()].to_owned(), 0, None);
    for token in tokens(body, 0..body.len()) {
        depth -= usize::from(matches!(token.kind, Kind::Close(_)));
        match (previous, token.kind) {
            (Some(Kind::Open(_)), Kind::Close(_)) => {}
            (Some(Kind::Open(_) | Kind::Comma), _) | (_, Kind::Close(_)) => {
                out.extend(std::iter::once(line_end).chain(std::iter::repeat_n(indent, depth)));
            }
            (Some(Kind::Colon), _) => out.push(' '),
            _ => {}
        }
        out.push_str(&body[token.span]);
        depth += usize::from(matches!(token.kind, Kind::Open(_)));
        previous = Some(token.kind);
    }
    out.push_str(line_end);
    (out != text).then(|| Edit::between(text, &out, 0))
}
