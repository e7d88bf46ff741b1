//! Builds a tree from tokens. A missing or surplus bracket, comma or colon does not stop it.

use std::cmp::Ordering;

use axiom_schema::json::MAX_DEPTH;

use super::lexer::{Kind, Token};
use super::{Entry, Form, Syntax};

pub(super) struct Parser<'a> {
    tokens: &'a [Token],
    /// The end of the last token taken.
    end: usize,
    /// The brackets of the containers around the next token.
    open: Vec<u8>,
    /// Opening brackets less closing ones. Until it is zero, indentation tells where a bracket is
    /// missing or extra.
    unclosed: isize,
}

impl<'a> Parser<'a> {
    pub(super) fn new(tokens: &'a [Token], start: usize) -> Self {
        let weight = |token: &Token| match token.kind {
            Kind::Open(_) => 1,
            Kind::Close(_) => -1,
            _ => 0,
        };
        Self { tokens, end: start, open: Vec::new(), unclosed: tokens.iter().map(weight).sum() }
    }

    fn take(&mut self) -> &'a Token {
        let token =
            self.tokens.split_off_first().expect("a token is taken only once it has been seen");
        self.end = self.end.max(token.span.end);
        token
    }

    fn kind(&self, ahead: usize) -> Option<Kind> {
        self.tokens.get(ahead).map(|token| token.kind)
    }

    fn missing(&self) -> Syntax {
        Syntax { span: self.end..self.end, form: Form::Missing }
    }

    fn leaf(&mut self) -> Syntax {
        let token = self.take();
        let form = match token.kind {
            Kind::Text { is_closed } => Form::Text { is_closed },
            Kind::Cursor => Form::Cursor,
            _ => Form::Word,
        };
        Syntax { span: token.span.clone(), form }
    }

    pub(super) fn value(&mut self) -> Syntax {
        match self.kind(0) {
            None | Some(Kind::Close(_) | Kind::Comma | Kind::Colon) => self.missing(),
            Some(Kind::Open(bracket)) if self.open.len() < MAX_DEPTH => {
                let opener = self.take();
                self.open.push(bracket);
                let form = if bracket == b'{' {
                    Form::Object(self.entries(Some(opener)))
                } else {
                    self.items(opener)
                };
                self.open.pop();
                Syntax { span: opener.span.start..self.end, form }
            }
            Some(_) => self.leaf(),
        }
    }

    /// The members of an object. Without an `opener` they run to the last token.
    pub(super) fn entries(&mut self, opener: Option<&Token>) -> Vec<Entry> {
        let mut entries = Vec::new();
        while self.reach_member(opener) {
            let key = if matches!(self.kind(0), Some(Kind::Open(_))) {
                self.missing()
            } else {
                self.leaf()
            };
            let has_colon = self.kind(0) == Some(Kind::Colon);
            if has_colon {
                self.take();
            }
            // A missing value must not swallow the next key, whether that has a colon after it or
            // only starts a new line.
            let is_key =
                self.kind(1) == Some(Kind::Colon) && !matches!(self.kind(0), Some(Kind::Open(_)));
            let is_apart = !has_colon
                && key.form != Form::Missing
                && self.tokens.first().is_some_and(|it| it.starts_line);
            entries.push(Entry {
                key,
                value: if is_key || is_apart { self.missing() } else { self.value() },
            });
        }
        entries
    }

    fn items(&mut self, opener: &Token) -> Form {
        let mut items = Vec::new();
        while self.reach_member(Some(opener)) {
            items.push(self.value());
        }
        Form::Array(items)
    }

    /// Moves to the next member of a container and returns true, or moves past its end.
    fn reach_member(&mut self, opener: Option<&Token>) -> bool {
        while let Some(token) = self.tokens.first() {
            let depth =
                opener.filter(|_| token.starts_line).map(|opener| token.indent.cmp(&opener.indent));
            let is_outside = match token.kind {
                Kind::Close(_) => depth == Some(Ordering::Less),
                _ => depth.is_some_and(Ordering::is_le) && token.indent > 0,
            };
            match token.kind {
                Kind::Comma | Kind::Colon => {}
                _ if self.unclosed > 0 && is_outside => {
                    self.unclosed -= 1;
                    return false;
                }
                Kind::Close(_) if self.unclosed < 0 && depth == Some(Ordering::Greater) => {
                    self.unclosed += 1
                }
                Kind::Close(bracket) if self.open.last() == Some(&bracket) => {
                    self.take();
                    return false;
                }
                Kind::Close(bracket) if self.unclosed > 0 && self.open.contains(&bracket) => {
                    self.unclosed -= 1;
                    return false;
                }
                Kind::Close(_) => self.unclosed += 1,
                _ => return true,
            }
            self.take();
        }
        false
    }
}
