//! Writes a changed value over its old text. What did not change keeps its spelling: layout,
//! escapes, and numbers that a double cannot hold.

use std::borrow::Cow;

use axiom_schema::json;
use axiom_schema::shape::{Json, pair_items};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Style, WHITESPACE, offset_in};
use crate::equality::is_same_number;

type Members<'a> = [(Cow<'a, str>, Json<'a>)];

/// `text` holds `old`. `line` is the line break and indentation ahead of it, unless it shares a
/// line with its siblings.
pub(in crate::graph) fn rewrite(
    out: &mut String,
    style: &Style,
    line: Option<&str>,
    text: &str,
    old: &Json,
    new: &Value,
) {
    any(out, style, line, text, old, &Json::from(new));
}

/// The text of a whole file, which holds `old`, with `new` in its place.
pub fn rewritten_text(text: &str, old: &Value, new: &Value) -> String {
    let value = text.trim_start_matches('\u{feff}').trim_matches(WHITESPACE);
    let start = offset_in(text, value);
    let first_break = value.find('\n').map_or(0, |at| at + 1);
    let indent = value[first_break..].find(|it| it != ' ' && it != '\t').unwrap_or_default();
    let style = Style::of_line(&value[..first_break + indent]);
    let mut out = text[..start].to_owned();
    let line = style.line_start(0);
    axiom_schema::with_stack(|| {
        rewrite(&mut out, &style, Some(&line), value, &Json::from(old), new)
    });
    out + &text[start + value.len()..]
}

fn any(out: &mut String, style: &Style, line: Option<&str>, text: &str, old: &Json, new: &Json) {
    if is_identical(old, new) {
        return out.push_str(text);
    }
    let done = match (old, new) {
        (Json::Object(old), Json::Object(new)) if !new.is_empty() => {
            object(out, style, text, old, new)
        }
        (Json::Array(old), Json::Array(new)) if !new.is_empty() => {
            array(out, style, text, old, new)
        }
        _ => None,
    };
    if done.is_none() {
        out.push_str(&style.print(&new.to_value(), line));
    }
}

/// Equal, as `9` and `9.0` are, and in the same key order.
fn is_identical(one: &Json, other: &Json) -> bool {
    match (one, other) {
        (Json::Object(one), Json::Object(other)) => {
            one.len() == other.len()
                && one.iter().zip(other).all(|(a, b)| a.0 == b.0 && is_identical(&a.1, &b.1))
        }
        (Json::Array(one), Json::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(a, b)| is_identical(a, b))
        }
        (Json::String(one), Json::String(other)) => one == other,
        (Json::Number(one), Json::Number(other)) => is_same_number(one, other),
        (Json::Bool(one), Json::Bool(other)) => one == other,
        (Json::Null, Json::Null) => true,
        _ => false,
    }
}

fn object(out: &mut String, style: &Style, text: &str, old: &Members, new: &Members) -> Option<()> {
    let members = json::members(text).ok().filter(|members| members.len() == old.len())?;
    let container = Container::of(text, members.iter().map(|(_, value)| *value), style)?;
    let positions: rustc_hash::FxHashMap<_, _> =
        old.iter().enumerate().map(|(at, (key, old))| (&**key, (at, old))).collect();
    // A new key at the position of one that is gone takes over its layout, as a renamed one should.
    let renamed = |at: usize| {
        let (gone, value) = old.get(at).filter(|_| old.len() == new.len())?;
        new.iter().all(|(key, _)| key != gone).then_some((at, value))
    };
    let entries = new.iter().enumerate().map(|(at, (key, value))| match positions.get(&**key) {
        Some(same) => (None, value, Some(*same)),
        None => (Some(&**key), value, renamed(at)),
    });
    container.write(out, entries);
    Some(())
}

fn array(out: &mut String, style: &Style, text: &str, old: &[Json], new: &[Json]) -> Option<()> {
    let items: Vec<&RawValue> = json::parse_shallow(text).ok()?;
    let container = Container::of(text, items.iter().map(|item| item.get()), style)?;
    let mut origins = pair_items(old, new, is_identical, |item| Cow::Owned(item.to_value()));

    // An item that takes the place of an unrelated one still takes over its layout.
    let mut is_taken = vec![false; old.len()];
    for &from in origins.iter().flatten() {
        is_taken[from] = true;
    }
    for (position, origin) in origins.iter_mut().enumerate().take(old.len()) {
        if origin.is_none() && !is_taken[position] {
            *origin = Some(position);
        }
    }

    let entries = new.iter().zip(origins);
    container.write(out, entries.map(|(item, from)| (None, item, from.map(|at| (at, &old[at])))));
    Some(())
}

/// The text of an object or array that is not empty.
struct Container<'a> {
    style: &'a Style,
    entries: Vec<Entry<'a>>,
    closing: &'a str,
}

struct Entry<'a> {
    /// From the previous value: the opening bracket or a comma, with its whitespace.
    gap: &'a str,
    /// With its colon; empty in an array.
    key: &'a str,
    value: &'a str,
}

/// A key if it is a new one, a value, and the position and value of the old entry that it replaces.
type NewEntry<'v> = (Option<&'v str>, &'v Json<'v>, Option<(usize, &'v Json<'v>)>);

impl<'a> Container<'a> {
    fn of(text: &'a str, values: impl Iterator<Item = &'a str>, style: &'a Style) -> Option<Self> {
        let mut end = 0;
        let mut entries = Vec::new();
        for value in values {
            let before = &text[end..offset_in(text, value)];
            end += before.len() + value.len();
            let (gap, key) = before.split_at(before.find('"').unwrap_or(before.len()));
            entries.push(Entry { gap, key, value });
        }
        (!entries.is_empty()).then(|| Self { style, entries, closing: &text[end..] })
    }

    fn write<'v>(&self, out: &mut String, entries: impl Iterator<Item = NewEntry<'v>>) {
        let opening = self.entries[0].gap;
        let comma = match (self.entries[1..].last(), line_of(opening)) {
            (Some(last), _) => last.gap.to_owned(),
            (None, Some(line)) => format!(",{line}"),
            (None, None) => format!(",{}", self.style.space()),
        };
        for (position, (key, value, old)) in entries.enumerate() {
            let gap = match old {
                _ if position == 0 => opening,
                Some((at, _)) if at > 0 => self.entries[at].gap,
                _ => &comma,
            };
            out.push_str(gap);
            if let Some((at, old)) = old {
                let written = self.entries[at].key;
                match key.zip(written.rfind('"')) {
                    Some((key, end)) => {
                        out.extend([&Value::from(key).to_string(), &written[end + 1..]])
                    }
                    None => out.push_str(written),
                }
                any(out, self.style, line_of(gap), self.entries[at].value, old, value);
            } else {
                if let Some(key) = key {
                    out.push_str(&format!("{}:{}", Value::from(key), self.style.space()));
                }
                out.push_str(&self.style.print(&value.to_value(), line_of(gap)));
            }
        }
        out.push_str(self.closing);
    }
}

/// The last line break in `gap`, with the indentation after it.
pub fn line_of(gap: &str) -> Option<&str> {
    let newline = gap.rfind('\n')?;
    let line = &gap[newline - usize::from(gap[..newline].ends_with('\r'))..];
    Some(&line[..line.len() - line.trim_start_matches(WHITESPACE).len()])
}
