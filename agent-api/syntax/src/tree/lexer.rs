//! Tokens of text that is meant to be JSON. Any text has some.

use super::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// With its bracket.
    Open(u8),
    /// With the bracket that it closes.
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
    /// That of its line, in bytes.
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
            b'"' => loop {
                at = run(at, |byte| !matches!(byte, b'"' | b'\\' | b'\r' | b'\n'));
                match bytes.get(at) {
                    Some(b'\\') => {
                        at += 1 + usize::from(matches!(bytes.get(at + 1), Some(b'"' | b'\\')))
                    }
                    Some(b'"') => {
                        let lost = lost_quote(bytes, at);
                        at = lost.unwrap_or(at + 1);
                        break Kind::Text { is_closed: lost.is_none() };
                    }
                    _ => {
                        // A key that has lost its closing quote must not take the bracket of its
                        // value with it.
                        at -= if matches!(bytes[start..at], [.., b':', b' ', b'{' | b'[']) {
                            3
                        } else {
                            0
                        };
                        break Kind::Text { is_closed: false };
                    }
                }
            },
            _ => {
                at = run(at, |byte| !byte.is_ascii_whitespace() && !b"{}[]:,\"".contains(&byte));
                Kind::Word
            }
        };
        Some(Token { kind, span: start..at, indent, starts_line: line_break.is_some() })
    })
}

/// Where a string's closing quote is missing, if the one at `quote` rather opens the next string.
/// In JSON no word follows a string, so valid text never reads this way.
fn lost_quote(bytes: &[u8], quote: usize) -> Option<usize> {
    bytes
        .get(quote + 1)
        .filter(|next| next.is_ascii_alphanumeric() || b"_$".contains(next) || !next.is_ascii())?;
    let end = bytes[..quote].iter().rposition(|byte| !b"{}[]:, \t".contains(byte))? + 1;
    bytes[end..quote].iter().any(|byte| b":,".contains(byte)).then_some(end)
}
