//! From a finding's JSON pointer to a place in the text.

use std::ops::Range;

use axiom_agent_api::{Graph, editor, in_policies};
use axiom_schema::Finding;
use serde::Serialize;

use crate::store::without_bom;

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
                let breaks = 1 + memchr::memchr_iter(b'\n', lines.as_bytes()).count();
                Self { line: self.line + breaks, column: 1 + last.chars().count() }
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

impl Place {
    /// The character at which reading stopped. `text` has no BOM.
    pub(crate) fn at(text: &str, offset: usize) -> Self {
        let start = text.floor_char_boundary(offset);
        let width = text[start..]
            .chars()
            .next()
            .filter(|next| !next.is_whitespace())
            .map_or(0, char::len_utf8);
        Self { span: start..start + width, start: Position::START.after(&text[..start]) }
    }
}

/// The place of each of the findings of `graph`: in `text`, which is its own, or in that of its
/// policies. Neither counts a BOM.
pub(crate) fn places_in_both<'a>(
    graph: &Graph,
    text: &str,
    findings: impl IntoIterator<Item = &'a Finding>,
) -> Vec<Place> {
    let findings: Vec<_> = findings.into_iter().collect();
    let is_beside = |finding: &Finding| in_policies(&finding.pointer).is_some();
    let of = |wanted| findings.iter().copied().filter(move |finding| is_beside(finding) == wanted);
    let whole = graph.policies_text().unwrap_or_default();
    let policies = without_bom(whole);
    let beside = match graph.unreadable_policies() {
        Some(cause) => {
            vec![
                Place::at(policies, cause.offset.saturating_sub(whole.len() - policies.len()));
                of(true).count()
            ]
        }
        None => places(policies, of(true)),
    };
    let mut found = [places(without_bom(text), of(false)), beside].map(Vec::into_iter);
    findings.iter().filter_map(|finding| found[usize::from(is_beside(finding))].next()).collect()
}

/// The place of each finding in `text`, which is JSON without a BOM. No part of the text is scanned
/// once per finding.
pub(crate) fn places<'a>(
    text: &str,
    findings: impl IntoIterator<Item = &'a Finding>,
) -> Vec<Place> {
    let spans = editor::spans(text, findings);
    let mut places: Vec<_> =
        spans.into_iter().map(|span| Place { span, start: Position::START }).collect();
    let mut in_text_order: Vec<_> = places.iter_mut().collect();
    in_text_order.sort_by_key(|place| place.span.start);
    let (mut offset, mut position) = (0, Position::START);
    for place in in_text_order {
        position = position.after(&text[offset..place.span.start]);
        (offset, place.start) = (place.span.start, position);
    }
    places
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
