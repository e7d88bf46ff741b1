//! The text of an object, cut into members so that it can be put together again byte for byte.

pub(super) mod rewrite;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use axiom_schema::json::{self, SyntaxError};
use axiom_schema::shape::Json;
use axiom_schema::{Id, with_stack};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::ser::PrettyFormatter;
use serde_json::value::RawValue;

use crate::exact;
use crate::tree::quoted;
use rewrite::{line_of, rewrite};

pub(super) const WHITESPACE: [char; 4] = [' ', '\t', '\r', '\n'];

/// The text of a whole file, which its nodes share.
pub type SharedText = Arc<String>;

/// One `"key": value` with the whitespace around it: all that stands between two commas.
#[derive(Clone)]
pub struct Member {
    pub key: Id,
    /// Holds this member's text, and perhaps all of its file. Copying each node out of a large file
    /// would need the memory for that file twice.
    source: SharedText,
    text: Range<u32>,
    value: Range<u32>,
}

/// Texts are refused long before they reach 4 GiB.
fn compact(span: Range<usize>) -> Range<u32> {
    let narrow = |offset| u32::try_from(offset).expect("a text is shorter than 4 GiB");
    narrow(span.start)..narrow(span.end)
}

impl Member {
    /// `value` is a span of `text`.
    fn new(key: Id, mut text: String, value: Range<usize>) -> Self {
        text.shrink_to_fit();
        Self { key, text: compact(0..text.len()), value: compact(value), source: Arc::new(text) }
    }

    /// The member at `span` of `source`, without a copy. Its value is not looked at.
    pub(super) fn within(source: &SharedText, span: Range<usize>) -> Option<Self> {
        let text = &source[span.clone()];
        let mut keys = serde_json::Deserializer::from_str(text).into_iter::<json::Key>();
        let key = Id::new(&keys.next()?.ok()?.0);
        let value = text[keys.byte_offset()..].trim_start_matches(WHITESPACE).strip_prefix(':')?;
        let value = span_in(source, value.trim_matches(WHITESPACE));
        Some(Self { key, source: source.clone(), text: compact(span), value: compact(value) })
    }

    /// The member whose [`Self::text`] this is, if it is one.
    pub fn parse(text: &str) -> Option<Self> {
        // Another member follows, so that trailing whitespace counts as this one's.
        let object = format!("{{{text},\"\":0}}");
        let member = split(&object).ok()?.0.first().filter(|slice| slice.text == text)?.to_member();
        json::parse::<Value>(&json::well_formed(member.value())).is_ok().then_some(member)
    }

    pub fn value(&self) -> &str {
        self.between(self.value.start, self.value.end)
    }

    pub fn to_value(&self) -> Value {
        json::parse(&json::well_formed(self.value()))
            .expect("a member's text is parsed before it is stored")
    }

    /// With a stand-in for each number that [`Self::to_value`] would round.
    pub fn to_exact_value(&self) -> Value {
        exact::parse(self.value())
    }

    pub fn text(&self) -> &str {
        self.between(self.text.start, self.text.end)
    }

    /// The same, holding on to no more text than its own.
    pub(super) fn copied(&self) -> Self {
        Self::new(self.key, self.text().to_owned(), span_in(self.text(), self.value()))
    }

    /// Another key and value in the same whitespace.
    pub(super) fn with_text(&self, key: Id, value: &str) -> Self {
        let (before, after) = self.surroundings();
        let mut text = before.to_owned();
        if let Some((open, close)) =
            before.find('"').zip(before.rfind('"')).filter(|_| key != self.key)
        {
            text.replace_range(open..=close, &quoted(key.as_str()));
        }
        let span = text.len()..text.len() + value.len();
        Self::new(key, text + value + after, span)
    }

    fn between(&self, start: u32, end: u32) -> &str {
        &self.source[start as usize..end as usize]
    }

    /// The text before the value and after it.
    pub(super) fn surroundings(&self) -> (&str, &str) {
        (
            self.between(self.text.start, self.value.start),
            self.between(self.value.end, self.text.end),
        )
    }
}

/// A [`Member`] that only borrows from the text in which it was found.
pub struct Slice<'a> {
    pub key: Cow<'a, str>,
    pub text: &'a str,
    pub value: &'a str,
}

impl Slice<'_> {
    pub(super) fn to_member(&self) -> Member {
        Member::new(Id::new(&self.key), self.text.to_owned(), span_in(self.text, self.value))
    }

    /// The member with its value cut out.
    pub(super) fn to_hollow_member(&self) -> Member {
        let value = span_in(self.text, self.value);
        let text = [&self.text[..value.start], &self.text[value.end..]].concat();
        Member::new(Id::new(&self.key), text, value.start..value.start)
    }
}

/// Where `inner`, a slice of `outer`, lies.
pub(super) fn span_in(outer: &str, inner: &str) -> Range<usize> {
    let start = offset_in(outer, inner);
    start..start + inner.len()
}

/// Where `inner`, a slice of `outer`, starts.
pub fn offset_in(outer: &str, inner: &str) -> usize {
    inner.as_ptr().addr() - outer.as_ptr().addr()
}

/// The members of an object, and the whitespace before its closing brace.
pub(crate) type Split<'a> = (Vec<Slice<'a>>, &'a str);

pub(super) fn split(text: &str) -> Result<Split<'_>, SyntaxError> {
    json::members(text).map(|members| cut(text, members))
}

/// Splits a document and its `nodes` in one pass, since `nodes` is nearly all of the text.
pub fn split_document(text: &str) -> Result<(Split<'_>, Split<'_>), SyntaxError> {
    let (mut top, mut nodes) = (Vec::new(), Split::default());
    let end_of = |value: &str| offset_in(text, value) + value.len();
    let next =
        |brace, from: usize| from + text[from..].find(brace).expect("the parser saw this brace");
    let mut position = 0;
    for (key, value) in json::parse_shallow::<TopLevel>(text)?.0 {
        let value = match value {
            TopValue::Text(value) => value,
            TopValue::Nodes(json::Members(members)) => {
                let open = next('{', position.max(next('{', 0) + 1));
                let object =
                    &text[open..=next('}', members.last().map_or(open, |(_, last)| end_of(last)))];
                nodes = cut(object, members);
                object
            }
        };
        position = end_of(value);
        top.push((key, value));
    }
    Ok((cut(text, top), nodes))
}

enum TopValue<'a> {
    Text(&'a str),
    Nodes(json::Members<'a>),
}

#[derive(Default)]
struct TopLevel<'a>(Vec<(Cow<'a, str>, TopValue<'a>)>);

impl<'de> Deserialize<'de> for TopLevel<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for TopLevel<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(json::Key(key)) = map.next_key()? {
            let value = match &*key {
                "nodes" => TopValue::Nodes(map.next_value()?),
                _ => TopValue::Text(map.next_value::<&RawValue>()?.get()),
            };
            self.0.push((key, value));
        }
        Ok(self)
    }
}

/// Widens each of the `members` of the object in `text` to the commas on both sides of it.
fn cut<'a>(text: &'a str, members: Vec<(Cow<'a, str>, &'a str)>) -> Split<'a> {
    let inside = text.trim_matches(WHITESPACE);
    let inside = &inside[1..inside.len() - 1];
    let content = inside.trim_end_matches(WHITESPACE);
    let mut start = 0;
    let slices = members.into_iter().map(|(key, value)| {
        let value_end = offset_in(content, value) + value.len();
        let end = content[value_end..].find(',').map_or(content.len(), |comma| value_end + comma);
        let text = &content[start..end];
        start = end + 1;
        Slice { key, text, value }
    });
    (slices.collect(), &inside[content.len()..])
}

/// The whitespace before an object's closing brace, for when it has members and for when it has
/// none.
#[derive(Clone)]
pub(super) struct Closing {
    filled: String,
    empty: String,
}

impl Closing {
    pub(super) fn new(found: &str, had_members: bool, style: &Style, depth: usize) -> Self {
        if had_members {
            Self { filled: found.into(), empty: String::new() }
        } else {
            Self { filled: style.line_start(depth), empty: found.into() }
        }
    }

    pub(super) fn write_object<'a>(
        &self,
        out: &mut fmt::Formatter,
        members: impl Iterator<Item = &'a Member>,
    ) -> fmt::Result {
        out.write_str("{")?;
        let mut separator = "";
        for member in members {
            out.write_str(separator)?;
            out.write_str(member.text())?;
            separator = ",";
        }
        write!(out, "{}}}", if separator.is_empty() { &self.empty } else { &self.filled })
    }
}

/// How a document is laid out, so that new text looks like the old.
#[derive(Clone, PartialEq)]
pub enum Style {
    OneLine,
    Indented { line_end: &'static str, indent: String },
}

impl Style {
    /// The style of a document with these top-level members.
    pub(super) fn of(members: &[Slice]) -> Self {
        let mut leads = members.iter().filter_map(|member| member.text.split('"').next());
        leads.find(|lead| lead.contains('\n')).map_or(Self::OneLine, Self::of_line)
    }

    /// The style in which this whitespace leads up to a top-level member.
    pub fn of_line(lead: &str) -> Self {
        lead.rsplit_once('\n').map_or(Self::OneLine, |(before, indent)| Self::Indented {
            line_end: if before.ends_with('\r') { "\r\n" } else { "\n" },
            indent: indent.into(),
        })
    }

    pub fn line_start(&self, depth: usize) -> String {
        match self {
            Self::OneLine => String::new(),
            Self::Indented { line_end, indent } => format!("{line_end}{}", indent.repeat(depth)),
        }
    }

    /// What follows a colon, or a comma within a line.
    pub(super) fn space(&self) -> &'static str {
        if *self == Self::OneLine { "" } else { " " }
    }

    /// A value that starts on `line`, which is a line break and its indentation. Without one it
    /// takes no more lines.
    pub fn print(&self, value: &Value, line: Option<&str>) -> String {
        let (Self::Indented { indent, .. }, Some(line)) = (self, line) else {
            return exact::with_numbers(value.to_string());
        };
        let mut printed = Vec::new();
        let formatter = PrettyFormatter::with_indent(indent.as_bytes());
        let written =
            value.serialize(&mut serde_json::Serializer::with_formatter(&mut printed, formatter));
        written.expect("writing to memory cannot fail");
        // A line break in printed JSON is never inside a string.
        exact::with_numbers(
            String::from_utf8(printed).expect("serde_json writes UTF-8").replace('\n', line),
        )
    }

    /// A member of an object, `depth` levels into the document.
    pub fn member(&self, key: Id, value: &Value, depth: usize) -> Member {
        let line = self.line_start(depth);
        let printed = with_stack(|| self.print(value, Some(&line)));
        let text = format!("{line}{}:{}{printed}", Value::from(key.as_str()), self.space());
        let span = text.len() - printed.len()..text.len();
        Member::new(key, text, span)
    }

    /// `old` with another value. The parts that stay the same keep their text.
    pub fn rewritten(&self, old: &Member, value: &Value) -> Member {
        with_stack(|| self.rewritten_from(old, &Json::from(&old.to_value()), value))
    }

    /// Likewise and quicker, where `old` is known to have no key twice.
    pub(super) fn rewritten_without_repeats(&self, old: &Member, value: &Value) -> Member {
        let text = json::well_formed(old.value());
        with_stack(|| {
            let tree = json::parse(&text).expect("a member's text is parsed before it is stored");
            self.rewritten_from(old, &tree, value)
        })
    }

    /// Likewise, for a value that was read with every digit of its numbers.
    pub fn rewritten_exactly(&self, old: &Member, value: &Value) -> Member {
        with_stack(|| self.rewritten_from(old, &Json::from(&old.to_exact_value()), value))
    }

    fn rewritten_from(&self, old: &Member, old_value: &Json, value: &Value) -> Member {
        let (before, after) = old.surroundings();
        let mut text = before.to_owned();
        rewrite(&mut text, self, line_of(before), old.value(), old_value, value);
        let span = before.len()..text.len();
        Member::new(old.key, text + after, span)
    }

    pub(crate) fn hollow_member(&self, key: Id) -> Member {
        let member = self.member(key, &Value::Null, 1);
        Slice { key: key.as_str().into(), text: member.text(), value: member.value() }
            .to_hollow_member()
    }
}
