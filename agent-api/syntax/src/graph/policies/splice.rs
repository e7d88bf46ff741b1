//! Edits of the policies' text. Each replaces one stretch of it, and new text looks like the text
//! around it.

use axiom_schema::shape::{Json, ShapeErrorKind};
use axiom_schema::with_stack;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Listed, PolicyKey};
use crate::exact;
use crate::graph::Graph;
use crate::graph::layout::rewrite::{line_of, rewrite};
use crate::graph::layout::{self, Style, WHITESPACE, offset_in};
use crate::tree::Span;

/// An edit that can be undone. The empty text stands for no file.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Splice {
    at: usize,
    removed: String,
    inserted: String,
}

impl Splice {
    pub fn inverse(self) -> Self {
        Self { at: self.at, removed: self.inserted, inserted: self.removed }
    }
}

impl Listed {
    pub fn replaced_by(&self, text: String) -> Splice {
        Splice { at: self.span.start, removed: self.declaration.text.to_string(), inserted: text }
    }
}

/// The text of a readable policies file, cut into its top-level members.
pub struct Page<'a> {
    graph: &'a Graph,
    text: &'a str,
    style: Style,
    members: Vec<layout::Slice<'a>>,
}

impl Graph {
    /// `None` if the text is not the one that the splice was made for.
    pub fn spliced(&self, Splice { at, removed, inserted }: &Splice) -> Option<Self> {
        let (before, rest) = self.policies_text().unwrap_or_default().split_at_checked(*at)?;
        let text = [before, inserted, rest.strip_prefix(removed)?].concat();
        Some(self.with_policies(Some(&*text).filter(|text| !text.is_empty())))
    }

    /// The policies, ready to be edited. Fails if they cannot be read, or have a key twice.
    pub fn policies_page(&self) -> Result<Page<'_>, String> {
        let Some(file) = self.policy_file() else {
            return Ok(Page {
                graph: self,
                text: "",
                style: self.style().clone(),
                members: Vec::new(),
            });
        };
        let repeat =
            file.shape_errors.iter().find(|error| error.kind == ShapeErrorKind::DuplicateKey);
        if let Some(cause) = file
            .unreadable
            .as_ref()
            .map(ToString::to_string)
            .or(repeat.map(|it| it.message.clone()))
        {
            return Err(format!("the policies file must be mended first ({cause})"));
        }
        let (members, _) = layout::split(file.text.trim_start_matches('\u{feff}'))
            .map_err(|error| error.message)?;
        let style = if members.is_empty() { self.style().clone() } else { Style::of(&members) };
        Ok(Page { graph: self, text: &file.text, style, members })
    }
}

impl Page<'_> {
    /// The whole file as JSON, with every digit of its numbers.
    pub fn to_value(&self) -> Value {
        self.members.iter().map(|member| (&*member.key, exact::parse(member.value))).collect()
    }

    /// Gives the whole file another value. The parts that stay the same keep their text.
    pub fn rewriting_all(&self, value: &Value) -> Splice {
        let object = self.text.trim_start_matches('\u{feff}').trim_matches(WHITESPACE);
        let (line, mut text) = (self.style.line_start(0), String::new());
        match object {
            "" => text = with_stack(|| self.style.print(value, Some(&line))) + &line,
            _ => with_stack(|| {
                let old = self.to_value();
                rewrite(&mut text, &self.style, Some(&line), object, &Json::from(&old), value)
            }),
        }
        self.splice(self.span_of(object), text)
    }

    pub fn rewriting(&self, listed: &Listed, value: &Value) -> Splice {
        let (old, line, mut text) =
            (&listed.declaration, self.line_at(listed.span.start), String::new());
        match old.has_error(ShapeErrorKind::DuplicateKey) {
            true => text = with_stack(|| self.style.print(value, line)),
            false => with_stack(|| {
                rewrite(
                    &mut text,
                    &self.style,
                    line,
                    &old.text,
                    &Json::from(&old.to_value()),
                    value,
                )
            }),
        }
        listed.replaced_by(text)
    }

    /// A `position` past the end of the list is its end.
    pub fn adding(&self, key: PolicyKey, value: &Value, position: usize) -> Result<Splice, String> {
        let print = |value: &Value, line| with_stack(|| self.style.print(value, line));
        let siblings = self.spans_under(key);
        if let Some(last) = siblings.last() {
            let line = self.line_at(last.start);
            let (gap, item) = (line.unwrap_or(self.style.space()), print(value, line));
            return Ok(match siblings.get(position) {
                Some(next) => self.splice(next.start..next.start, format!("{item},{gap}")),
                None => self.splice(last.end..last.end, format!(",{gap}{item}")),
            });
        }
        let value = if key.target_key().is_some() { json!([value]) } else { value.clone() };
        let line = self.style.line_start(1);
        match (self.members.iter().find(|member| member.key == key.as_str()), self.members.last()) {
            (Some(member), _) if member.value != "null" && !member.value.starts_with('[') => {
                Err(format!("`{key}` in the policies file is not a list; mend that first"))
            }
            (Some(member), _) => {
                Ok(self.splice(self.span_of(member.value), print(&value, Some(&line))))
            }
            (None, Some(last)) => {
                let (end, space) = (self.span_of(last.value).end, self.style.space());
                Ok(self.splice(
                    end..end,
                    format!(",{line}\"{key}\":{space}{}", print(&value, Some(&line))),
                ))
            }
            (None, None) => Ok(self.rewriting_all(&json!({key.as_str(): value}))),
        }
    }

    /// Removing the last declaration under a key removes the key too.
    pub fn removing(&self, listed: &Listed) -> Splice {
        let key = listed.declaration.key;
        let (mut siblings, mut position) = (self.spans_under(key), listed.position);
        if siblings.len() == 1 {
            siblings = self
                .members
                .iter()
                .map(|member| self.span_of(member.text.trim_matches(WHITESPACE)))
                .collect();
            position = self
                .members
                .iter()
                .position(|member| member.key == key.as_str())
                .expect("it has a key");
        }
        let span = match (position.checked_sub(1), siblings.get(position + 1)) {
            (Some(previous), _) => siblings[previous].end..siblings[position].end,
            (None, Some(next)) => siblings[position].start..next.start,
            (None, None) => return self.rewriting_all(&json!({})),
        };
        self.splice(span, String::new())
    }

    fn spans_under(&self, key: PolicyKey) -> Vec<Span> {
        self.graph
            .declarations()
            .filter(|(id, _)| id.key == key)
            .map(|(_, listed)| listed.span.clone())
            .collect()
    }

    /// The line break and indentation of what starts here, unless it shares a line with its
    /// siblings.
    fn line_at(&self, start: usize) -> Option<&str> {
        let own_key = self.members.iter().find(|member| self.span_of(member.value).start == start);
        let lead = own_key.map_or(self.text[..start].trim_end_matches(WHITESPACE).len(), |it| {
            self.span_of(it.text).start
        });
        line_of(&self.text[lead..start])
    }

    fn span_of(&self, part: &str) -> Span {
        offset_in(self.text, part)..offset_in(self.text, part) + part.len()
    }

    fn splice(&self, span: Span, inserted: String) -> Splice {
        Splice { at: span.start, removed: self.text[span].to_owned(), inserted }
    }
}
