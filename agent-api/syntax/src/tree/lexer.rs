//! Cuts text that is meant to be JSON into tokens. It never fails, however broken the text is.

use super::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `{` or `[`.
    Open(u8),
    /// `}` or `]`. It holds the opening bracket that it belongs to, so that the two compare equal.
    Close(u8),
    Colon,
    Comma,
    /// A string. One that is not closed ends with its line, or before the punctuation that leads to
    /// the next string.
    Text {
        is_closed: bool,
    },
    /// A number, `true`, `false`, `null`, or anything else outside quotes.
    Word,
    /// Stands in for the string that is being typed.
    Cursor,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
    /// The indentation of its line, in bytes.
    pub indent: usize,
    pub starts_line: bool,
}

pub fn tokens(text: &str, range: Span) -> impl Iterator<Item = Token> {
    let bytes = &text.as_bytes()[..range.end];
    let run = move |from: usize, test: fn(u8) -> bool| {
        from + bytes[from..].iter().take_while(|it| test(**it)).count()
    };
    let mut at = range.start + if text[range.start..].starts_with('\u{feff}') { 3 } else { 0 };
    let mut indent =
        bytes[..range.start].iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    std::iter::from_fn(move || {
        let start = run(at.min(bytes.len()), |byte| byte.is_ascii_whitespace());
        let first = *bytes.get(start)?;
        let line_break = bytes[at..start].iter().rev().position(|byte| *byte == b'\n');
        indent = line_break.unwrap_or(indent);
        at = start + 1;
        let kind = match first {
            b'{' | b'[' => Kind::Open(first),
            b'}' => Kind::Close(b'{'),
            b']' => Kind::Close(b'['),
            b':' => Kind::Colon,
            b',' => Kind::Comma,
            b'"' => {
                let (end, is_closed) = end_of_string(bytes, start);
                at = end;
                Kind::Text { is_closed }
            }
            _ => {
                at = run(at, |byte| !byte.is_ascii_whitespace() && !b"{}[]:,\"".contains(&byte));
                Kind::Word
            }
        };
        Some(Token { kind, span: start..at, indent, starts_line: line_break.is_some() })
    })
}

/// Where the string that opens at `start` ends, and whether it has its closing quote.
fn end_of_string(bytes: &[u8], start: usize) -> (usize, bool) {
    let mut at = start + 1;
    loop {
        match bytes.get(at) {
            Some(b'\\') if matches!(bytes.get(at + 1), Some(b'"' | b'\\')) => at += 2,
            Some(b'"') => return lost_quote(bytes, at).map_or((at + 1, true), |end| (end, false)),
            None | Some(b'\r' | b'\n') => break,
            Some(_) => at += 1,
        }
    }
    // A key that has lost its closing quote must not take the bracket of its value with it.
    let opens_value = matches!(bytes[start..at], [.., b':', b' ', b'{' | b'[']);
    (if opens_value { at - ": {".len() } else { at }, false)
}

/// If the quote at `quote` really opens the next string, the place where this string should have
/// closed. In JSON no word follows a string, so valid text never reads this way.
fn lost_quote(bytes: &[u8], quote: usize) -> Option<usize> {
    bytes
        .get(quote + 1)
        .filter(|next| next.is_ascii_alphanumeric() || b"_$".contains(next) || !next.is_ascii())?;
    let end = bytes[..quote].iter().rposition(|byte| !b"{}[]:, \t".contains(byte))? + 1;
    bytes[end..quote].iter().any(|byte| b":,".contains(byte)).then_some(end)
}
