//! Where each part of a JSON text stands. Unlike serde, this reads text that someone is in the
//! middle of typing.

mod lexer;
mod parser;

use std::borrow::Cow;
use std::ops::Range;

use axiom_schema::json;
use axiom_schema::shape::Path;
use serde_json::Value;

pub use lexer::{Kind, Token, tokens};
use parser::Parser;

/// A stretch of text, in bytes.
pub type Span = Range<usize>;

/// Completion puts this text in place of the token at the cursor, and looks for it in the decoded
/// node. No real id has this spelling.
pub const CURSOR: &str = "\u{1}\u{1}\u{1}\u{1}";

/// One value or key, with its place in the text.
#[derive(Debug, PartialEq)]
pub struct Syntax {
    pub span: Span,
    pub form: Form,
}

#[derive(Debug, PartialEq)]
pub enum Form {
    Object(Vec<Entry>),
    Array(Vec<Syntax>),
    Text { is_closed: bool },
    Word,
    Cursor,
    Missing,
}

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub key: Syntax,
    pub value: Syntax,
}

/// One member of a container.
#[derive(Clone, Copy)]
pub struct Step<'t> {
    pub container: &'t Syntax,
    /// An array's items have none.
    pub key: Option<&'t Syntax>,
    pub value: &'t Syntax,
}

impl Syntax {
    pub fn entries(&self) -> &[Entry] {
        if let Form::Object(entries) = &self.form { entries } else { &[] }
    }

    pub fn steps(&self) -> impl Iterator<Item = Step<'_>> {
        let items = if let Form::Array(items) = &self.form { &items[..] } else { &[] };
        let keyed = self.entries().iter().map(|entry| (Some(&entry.key), &entry.value));
        keyed.chain(items.iter().map(|item| (None, item))).map(|(key, value)| Step {
            container: self,
            key,
            value,
        })
    }

    pub fn is_container(&self) -> bool {
        matches!(self.form, Form::Object(_) | Form::Array(_))
    }

    /// A string without its quotes.
    pub fn inside(&self) -> Span {
        match self.form {
            Form::Text { is_closed } => self.span.start + 1..self.span.end - usize::from(is_closed),
            _ => self.span.clone(),
        }
    }

    /// The members that hold `offset` in their key or their value, outermost first.
    pub fn trail(&self, offset: usize) -> Vec<Step<'_>> {
        let (mut trail, mut container) = (Vec::new(), self);
        let holds = |step: &Step| step.is_on_key(offset) || step.value.span.contains(&offset);
        while let Some(step) = container.steps().find(holds) {
            trail.push(step);
            if step.is_on_key(offset) {
                break;
            }
            container = step.value;
        }
        trail
    }

    /// Visits each member at any depth, with those around it, outermost first.
    pub fn walk<'t>(&'t self, trail: &mut Vec<Step<'t>>, visit: &mut impl FnMut(&[Step<'t>])) {
        for step in self.steps() {
            trail.push(step);
            visit(trail);
            step.value.walk(trail, visit);
            trail.pop();
        }
    }
}

impl<'t> Step<'t> {
    pub fn is_on_key(&self, offset: usize) -> bool {
        self.key.is_some_and(|key| key.span.contains(&offset))
    }

    /// The key if `is_key`, and otherwise the value.
    pub fn part(&self, is_key: bool) -> &'t Syntax {
        self.key.filter(|_| is_key).unwrap_or(self.value)
    }
}

/// A parsed text. Even if only a part of it was read, spans count from the start of `text`.
pub struct Tree<'a> {
    pub text: &'a str,
    pub root: Syntax,
}

impl<'a> Tree<'a> {
    pub fn parse(text: &'a str) -> Self {
        Self::value(text, &tokens(text, 0..text.len()).collect::<Vec<_>>())
    }

    pub fn value(text: &'a str, tokens: &[Token]) -> Self {
        Self { text, root: Parser::new(tokens, 0).value() }
    }

    /// Reads members as those of an object whose braces lie outside `range`.
    pub fn members(text: &'a str, tokens: &[Token], range: Span) -> Self {
        let entries = Parser::new(tokens, range.start).entries(None);
        Self { text, root: Syntax { span: range, form: Form::Object(entries) } }
    }

    /// The content of a string, with its escapes decoded, or the text of a word.
    pub fn string(&self, part: &Syntax) -> Cow<'a, str> {
        match part.form {
            Form::Cursor => CURSOR.into(),
            Form::Text { .. } | Form::Word => unescaped(&self.text[part.inside()]),
            _ => "".into(),
        }
    }

    /// Of a repeated key the last counts, as in decoding.
    pub fn member<'t>(&self, object: &'t Syntax, key: &str) -> Option<Step<'t>> {
        let entry = object.entries().iter().rfind(|entry| self.string(&entry.key) == key)?;
        Some(Step { container: object, key: Some(&entry.key), value: &entry.value })
    }

    pub fn string_at(&self, object: &Syntax, key: &str) -> Option<Cow<'a, str>> {
        let value = self.member(object, key)?.value;
        matches!(value.form, Form::Text { .. }).then(|| self.string(value))
    }

    pub fn key(&self, step: &Step) -> Option<Cow<'a, str>> {
        step.key.map(|key| self.string(key))
    }

    pub fn follow<'t>(&self, from: &'t Syntax, path: &Path) -> Option<Step<'t>> {
        let container = |path: &Path| match path {
            Path::Root => Some(from),
            path => Some(self.follow(from, path)?.value),
        };
        match path {
            Path::Root => None,
            Path::Key(parent, key) => self.member(container(parent)?, key),
            Path::Index(parent, index) => item(container(parent)?, *index),
        }
    }

    pub fn follow_pointer<'t>(&self, from: &'t Syntax, pointer: &str) -> Option<&'t Syntax> {
        json::pointer_keys(pointer).try_fold(from, |container, key| {
            Some(self.member(container, &key).or_else(|| item(container, key.parse().ok()?))?.value)
        })
    }

    /// Valid JSON with the same members in the same places. A missing or unreadable value becomes
    /// `null`.
    pub fn repaired(&self, part: &Syntax) -> String {
        let mut out = String::new();
        self.repair(part, &mut out);
        out
    }

    pub fn to_value(&self, part: &Syntax) -> Value {
        json::parse(&self.repaired(part)).unwrap_or_default()
    }

    fn repair(&self, part: &Syntax, out: &mut String) {
        let brackets = match part.form {
            Form::Object(_) => ['{', '}'],
            Form::Array(_) => ['[', ']'],
            Form::Text { .. } | Form::Cursor => return out.push_str(&quoted(&self.string(part))),
            // After an inserted cursor, its span may lie past the end of the text, or inside a
            // character.
            Form::Missing => return out.push_str("null"),
            Form::Word => {
                let word = &self.text[part.span.clone()];
                return out.push_str(if serde_json::from_str::<Value>(word).is_ok() {
                    word
                } else {
                    "null"
                });
            }
        };
        out.push(brackets[0]);
        for (index, step) in part.steps().enumerate() {
            if index > 0 {
                out.push(',');
            }
            if let Some(key) = self.key(&step) {
                out.extend([&quoted(&key), ":"]);
            }
            self.repair(step.value, out);
        }
        out.push(brackets[1]);
    }
}

fn item(container: &Syntax, index: usize) -> Option<Step<'_>> {
    let Form::Array(items) = &container.form else { return None };
    Some(Step { container, key: None, value: items.get(index)? })
}

/// The text between a string's quotes, with its escapes decoded. If one is broken, none is.
pub fn unescaped(inside: &str) -> Cow<'_, str> {
    if !inside.contains('\\') {
        return Cow::Borrowed(inside);
    }
    let decoded = serde_json::from_str(&json::well_formed(&format!("\"{inside}\"")));
    decoded.map_or(Cow::Borrowed(inside), Cow::Owned)
}

pub fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// `text` as it stands between quotes.
pub fn escaped(text: &str) -> String {
    let quoted = quoted(text);
    quoted[1..quoted.len() - 1].to_owned()
}
