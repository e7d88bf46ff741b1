//! From a finding's JSON pointer to a place in the text.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use axiom_schema::{Finding, json};
use serde::Serialize;
use serde_json::value::RawValue;

/// Both count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Position {
    pub(crate) line: usize,
    pub(crate) column: usize,
}

impl Position {
    pub(crate) const START: Self = Self { line: 1, column: 1 };

    pub(crate) fn after(self, text: &str) -> Self {
        match text.rsplit_once('\n') {
            Some((lines, last)) => {
                Self { line: self.line + 1 + lines.matches('\n').count(), column: 1 + last.chars().count() }
            }
            None => Self { column: self.column + text.chars().count(), ..self },
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Place {
    /// In bytes, within one line.
    pub(crate) span: Range<usize>,
    pub(crate) start: Position,
}

/// The place of each finding in `text`, which is JSON without a BOM. No part of the text is scanned once per finding.
pub(crate) fn places<'a>(text: &str, findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Place> {
    let mut index = Index { text, containers: HashMap::new() };
    let mut places: Vec<_> =
        findings.into_iter().map(|finding| Place { span: index.span(finding), start: Position::START }).collect();
    let mut in_text_order: Vec<_> = places.iter_mut().collect();
    in_text_order.sort_by_key(|place| place.span.start);
    let (mut offset, mut position) = (0, Position::START);
    for place in in_text_order {
        position = position.after(&text[offset..place.span.start]);
        (offset, place.start) = (place.span.start, position);
    }
    places
}

#[derive(Clone, Copy)]
struct Part<'a> {
    /// With its quotes. An array's items have none.
    key: Option<&'a str>,
    value: &'a str,
}

/// The first and the last part under each step.
type Parts<'a> = HashMap<Cow<'a, str>, (Part<'a>, Part<'a>)>;

struct Index<'a> {
    text: &'a str,
    /// By the offset at which each starts.
    containers: HashMap<usize, Parts<'a>>,
}

impl Index<'_> {
    /// A scalar is marked whole, a container by its key or its opening bracket.
    fn span(&mut self, finding: &Finding) -> Range<usize> {
        let is_repeat = matches!(finding.code, "DUPLICATE_KEY" | "DUPLICATE_NODE_ID");
        let steps: Vec<_> = finding.pointer.split('/').skip(1).collect();
        let mut part = Part { key: None, value: self.text.trim_start() };
        for (depth, step) in steps.iter().enumerate() {
            let parts = self.containers.entry(offset(self.text, part.value)).or_insert_with(|| parts(part.value));
            let Some(&(first, last)) = parts.get(step.replace("~1", "/").replace("~0", "~").as_str()) else { break };
            // Of two nodes under one key the first counts; anywhere else the last does.
            let is_node = depth == 1 && steps[0] == "nodes";
            let is_the_repeat = finding.code == "DUPLICATE_NODE_ID" || (is_repeat && steps.len() == 2);
            part = if is_node && !is_the_repeat { first } else { last };
        }
        let is_container = part.value.starts_with(['{', '[']);
        let marked = match part.key {
            Some(key) if is_container || is_repeat => key,
            _ if is_container => &part.value[..1],
            _ => part.value,
        };
        let start = offset(self.text, marked);
        start..start + marked.len()
    }
}

fn parts(container: &str) -> Parts<'_> {
    let mut parts = Parts::new();
    if container.starts_with('[') {
        let items = json::parse_shallow::<Vec<&RawValue>>(container).unwrap_or_default();
        for (index, item) in items.into_iter().enumerate() {
            let part = Part { key: None, value: item.get() };
            parts.insert(index.to_string().into(), (part, part));
        }
        return parts;
    }
    let mut previous_end = 0;
    for (name, value) in json::members(container).unwrap_or_default() {
        let start = offset(container, value);
        let part = Part { key: Some(container[previous_end..start].trim_matches(|c| c != '"')), value };
        parts.entry(name).or_insert((part, part)).1 = part;
        previous_end = start + value.len();
    }
    parts
}

fn offset(text: &str, slice: &str) -> usize {
    slice.as_ptr().addr() - text.as_ptr().addr()
}

#[cfg(test)]
mod tests {
    use axiom_schema::Severity;

    use super::*;

    const TEXT: &str = "{\"nodes\": {\r\n\"é\": {\"a/b\": [1, {\"x\": 2}], \"k\": 3, \"k\": 4},\n\"é\": {\"k\": 5}}}";

    fn marked(code: &'static str, pointer: &str) -> (&'static str, usize, usize) {
        let finding = Finding::new(code, Severity::Error, String::new(), pointer.to_owned());
        let Place { span, start } = places(TEXT, [&finding]).remove(0);
        (&TEXT[span], start.line, start.column)
    }

    #[test]
    fn pointers_lead_to_the_deepest_part_that_exists() {
        assert_eq!(marked("X", ""), ("{", 1, 1));
        assert_eq!(marked("X", "/nodes/é/a~1b/1/x"), ("2", 2, 24));
        assert_eq!(marked("X", "/nodes/é/a~1b/1/y/z"), ("{", 2, 18));
        assert_eq!(marked("X", "/nodes/é/a~1b/7"), ("\"a/b\"", 2, 7));
    }

    #[test]
    fn repeated_keys_lead_to_the_one_that_is_meant() {
        assert_eq!(marked("X", "/nodes/é/k"), ("4", 2, 42));
        assert_eq!(marked("DUPLICATE_KEY", "/nodes/é/k"), ("\"k\"", 2, 37));
        assert_eq!(marked("DUPLICATE_NODE_ID", "/nodes/é"), ("\"é\"", 3, 1));
    }
}
