//! A cursor over compact text, which reads its words, strings and numbers.

use std::fmt;

use axiom_schema::json::{self, SyntaxError};
use serde_json::Number;

use super::words::{KEYWORDS, leading_word};

/// Boxed, to keep the parser's stack frames small.
#[derive(Debug)]
pub(super) struct ParseError(pub Box<SyntaxError>);

impl fmt::Display for ParseError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let SyntaxError { line, column, message, .. } = &*self.0;
        if *line > 1 {
            write!(formatter, "line {line}, ")?;
        }
        write!(formatter, "column {column}: {message}")
    }
}

pub(super) type Read<T> = Result<T, ParseError>;

/// A position in the text, always at the start of a token. To look ahead, move a copy of it.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, rest: text.trim_start_matches('\u{feff}').trim_start() }
    }

    pub(super) fn rest(&self) -> &'a str {
        self.rest
    }

    pub(super) fn skip(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
    }

    /// Empty if the next token is not a bare word.
    pub(super) fn word(&self) -> &'a str {
        leading_word(self.rest)
    }

    /// Whether a symbol, or a whole word, comes next.
    pub(super) fn sees(&self, token: &str) -> bool {
        self.rest.starts_with(token) && (leading_word(token).is_empty() || self.word() == token)
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let is_next = self.sees(token);
        if is_next {
            self.skip(token.len());
        }
        is_next
    }

    pub(super) fn expect(&mut self, token: &str) -> Read<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub(super) fn error(&self, message: impl Into<String>) -> ParseError {
        ParseError(Box::new(SyntaxError::at(self.text, self.text.len() - self.rest.len(), message)))
    }

    pub(super) fn expected(&self, wanted: &str) -> ParseError {
        let Some(next) = self.rest.chars().next() else {
            return self.error(format!("expected {wanted}, found the end of the text"));
        };
        let found = match self.word() {
            "" if next.is_ascii_graphic() => format!("`{next}`"),
            "" => format!("U+{:04X}", u32::from(next)),
            word => shown(word),
        };
        let hint = match next {
            _ if self.sees("=>") => "; `x => …` follows the collection, as in `filter(xs, x => …)`",
            '=' if !self.sees("==") => "; equality is `==`",
            '&' | '|' => "; conditions are joined by `&&` and `||`",
            '‘' | '’' | '“' | '”' | '„' => "; strings take straight quotes",
            '-' if !self.sees("->") => "; an id with `-` in it goes in backticks",
            _ => "",
        };
        self.error(format!("expected {wanted}, found {found}{hint}"))
    }

    /// Whether an item of a list follows, having taken the comma before it or the `close` of the
    /// list.
    pub(super) fn has_item(&mut self, is_first: bool, close: &str) -> Read<bool> {
        if !is_first && !self.sees(close) && !self.eat(",") {
            return Err(self.expected(&format!("`,` or `{close}`")));
        }
        Ok(!self.eat(close))
    }

    pub(super) fn sees_id(&self) -> bool {
        self.sees("`") || !(self.word().is_empty() || KEYWORDS.contains(&self.word()))
    }

    pub(super) fn sees_string(&self) -> bool {
        self.rest.starts_with(['"', '\''])
    }

    /// A bare word, or any text in backticks.
    pub(super) fn id(&mut self, wanted: &str) -> Read<String> {
        match self.word() {
            "" if self.sees("`") => self.quoted(),
            "" => Err(self.expected(wanted)),
            word => {
                self.skip(word.len());
                Ok(word.to_owned())
            }
        }
    }

    /// An id, or a string in quotes: where only a name can stand, the two mean the same.
    pub(super) fn key(&mut self, wanted: &str) -> Read<String> {
        if self.sees_string() { self.quoted() } else { self.id(wanted) }
    }

    /// The text up to the next quote like the one at the cursor.
    pub(super) fn quoted(&mut self) -> Read<String> {
        let (mut chars, mut text) = (self.rest.chars(), String::new());
        let quote = chars.next();
        loop {
            let here = Self { rest: chars.as_str(), ..*self };
            match chars.next() {
                None => {
                    return Err(self.error(
                        "expected a closing quote for the one here, found the end of the text",
                    ));
                }
                Some('\\') => text.push(escape(&mut chars).ok_or_else(|| here.error(BAD_ESCAPE))?),
                found if found == quote => break,
                Some(found) => text.push(found),
            }
        }
        self.rest = chars.as_str().trim_start();
        Ok(text)
    }

    pub(super) fn sees_number(&self) -> bool {
        self.rest
            .strip_prefix('-')
            .unwrap_or(self.rest)
            .starts_with(|found: char| found.is_ascii_digit())
    }

    pub(super) fn number(&mut self) -> Read<Number> {
        let bytes = self.rest.as_bytes();
        let continues = |at: &usize| match bytes[*at] {
            b'.' => bytes.get(at + 1).is_some_and(u8::is_ascii_digit),
            b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E'),
            byte => byte.is_ascii_alphanumeric() || byte == b'_',
        };
        let written = &self.rest[..1 + (1..bytes.len()).take_while(continues).count()];
        if json::is_rounded_integer(written) {
            return Err(
                self.error(format!("expected an exact number, but {}", json::ROUNDED_INTEGER))
            );
        }
        let number = written.parse().map_err(|_| {
            let hint = "an id that starts with a digit goes in backticks";
            self.error(format!(
                "expected a finite number as JSON writes it, found {}; {hint}",
                shown(written)
            ))
        })?;
        self.skip(written.len());
        Ok(number)
    }
}

const BAD_ESCAPE: &str =
    "expected one of JSON's escapes, for a whole character; a backslash is written `\\\\`";

/// The character that an escape stands for. `chars` is just past the backslash.
fn escape(chars: &mut std::str::Chars) -> Option<char> {
    let mut unit = |prefix: &str| {
        let (digits, rest) = chars.as_str().strip_prefix(prefix)?.split_at_checked(4)?;
        let unit = u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
        *chars = rest.chars();
        Some(unit)
    };
    if let Some(first) = unit("u") {
        return char::from_u32(first.into())
            .or_else(|| char::decode_utf16([first, unit("\\u")?]).next()?.ok());
    }
    Some(match chars.next()? {
        'b' => '\u{8}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        same @ ('"' | '\'' | '`' | '\\' | '/') => same,
        _ => return None,
    })
}

/// A word in backticks for a message, cut short if it is very long.
pub(super) fn shown(word: &str) -> String {
    format!("`{}`", axiom_schema::shortened(word, 60).escape_debug())
}
