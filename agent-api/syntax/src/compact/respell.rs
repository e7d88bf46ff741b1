//! Changes one word of a compact text, and keeps the rest as it is written.

use std::ops::Range;

use super::print;
use super::scan::Scanner;
use super::words::Builtin;

#[derive(PartialEq)]
enum Token {
    Id(String),
    Text(String),
    Other(char),
}

/// The tokens up to the first that cannot be read.
fn tokens(text: &str) -> Vec<(Token, Range<usize>)> {
    let (mut scanner, mut found) = (Scanner::new(text), Vec::new());
    while let Some(next) = scanner.rest().chars().next() {
        let (start, word) = (text.len() - scanner.rest().len(), scanner.word());
        let token = if scanner.sees_string() {
            scanner.quoted().map(Token::Text)
        } else if next == '`' || !word.is_empty() {
            scanner.id("an id").map(Token::Id)
        } else {
            scanner.skip(next.len_utf8());
            Ok(Token::Other(next))
        };
        let Ok(token) = token else { break };
        let is_builtin =
            scanner.sees("(") && Builtin::named(word).is_some_and(Builtin::is_reserved);
        let end = text[..text.len() - scanner.rest().len()].trim_end().len();
        found.push((if is_builtin { Token::Other(next) } else { token }, start..end));
    }
    found
}

fn replaced(text: &str, spans: Vec<Range<usize>>, spell: impl Fn(&str) -> String) -> String {
    let mut result = text.to_owned();
    for span in spans.into_iter().rev() {
        result.replace_range(span.clone(), &spell(&text[span]));
    }
    result
}

/// `text` with `to` wherever `from` stands as an id.
pub fn with_id_renamed(text: &str, from: &str, to: &str) -> String {
    let meant = tokens(text).into_iter().filter(|it| matches!(&it.0, Token::Id(id) if id == from));
    replaced(text, meant.map(|it| it.1).collect(), |_| print::id(to))
}

/// `text` with `to` for each string `from` that directly follows a holder and a `==`, a `!=` or
/// the `:` of a constructor.
pub fn with_value_renamed(
    text: &str,
    is_holder: impl Fn(&str) -> bool,
    from: &str,
    to: &str,
) -> String {
    let (mut follows_holder, mut spans) = (false, Vec::new());
    for (token, span) in tokens(text) {
        follows_holder = match token {
            Token::Id(id) => is_holder(&id),
            Token::Other('=' | '!' | ':') => follows_holder,
            Token::Text(word) if follows_holder && word == from => {
                spans.push(span);
                false
            }
            _ => false,
        };
    }
    replaced(text, spans, |old| print::string(to, old.chars().next().unwrap_or('"')))
}
