//! From a finding's JSON pointer to a place in the text.

use std::ops::Range;
use std::path::Path;

use axiom_agent_api::{Graph, editor};
use axiom_schema::{Finding, Severity};
use serde::Serialize;

/// Lines and columns are counted without a byte order mark (BOM), as editors count them.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// A line and a column. Both count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub(crate) const START: Self = Self { line: 1, column: 1 };

    /// The position at the end of `text`, if that starts here.
    pub fn after(self, text: &str) -> Self {
        match text.rsplit_once('\n') {
            Some((lines, last)) => {
                let breaks = 1 + memchr::memchr_iter(b'\n', lines.as_bytes()).count();
                Self { line: self.line + breaks, column: 1 + last.chars().count() }
            }
            None => Self { column: self.column + text.chars().count(), ..self },
        }
    }
}

/// The part of a text that a finding is about.
#[derive(Clone, Debug)]
pub struct Place {
    /// In bytes, within one line.
    pub span: Range<usize>,
    pub start: Position,
}

impl Place {
    /// The character at the byte `offset`, such as the one at which parsing stopped. `text` has no
    /// BOM.
    pub fn at(text: &str, offset: usize) -> Self {
        let start = text.floor_char_boundary(offset);
        let width = text[start..]
            .chars()
            .next()
            .filter(|next| !next.is_whitespace())
            .map_or(0, char::len_utf8);
        Self { span: start..start + width, start: Position::START.after(&text[..start]) }
    }
}

/// The texts that the findings of one graph lie in, for showing excerpts.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    /// The graph's file.
    pub path: &'a Path,
    /// `None` if the file is not text.
    pub graph: Option<&'a str>,
    pub policies: Option<&'a str>,
}

impl<'a> Sources<'a> {
    /// `text` is what `graph` was read from.
    pub fn of(path: &'a Path, text: &'a str, graph: &'a Graph) -> Self {
        Self { path, graph: Some(text), policies: graph.policies_text() }
    }
}

/// The place of each finding of `graph`. It lies in `text`, which the graph was read from, or in
/// the text of its policies. No offset counts a BOM.
pub fn places_in_both<'a>(
    graph: &Graph,
    text: &str,
    findings: impl IntoIterator<Item = &'a Finding>,
) -> Vec<Place> {
    let findings: Vec<_> = findings.into_iter().collect();
    let is_in_policies = |finding: &&Finding| finding.file.is_policies();
    let (of_policies, of_graph): (Vec<_>, Vec<_>) =
        findings.iter().copied().partition(is_in_policies);
    let mut graph_places = places(without_bom(text), of_graph).into_iter();
    let mut policies_places = places_in_policies(graph, of_policies).into_iter();
    let mut all = Vec::new();
    for finding in &findings {
        let places = if is_in_policies(finding) { &mut policies_places } else { &mut graph_places };
        all.extend(places.next());
    }
    all
}

fn places_in_policies(graph: &Graph, findings: Vec<&Finding>) -> Vec<Place> {
    let with_bom = graph.policies_text().unwrap_or_default();
    let text = without_bom(with_bom);
    let Some(cause) = graph.unreadable_policies() else { return places(text, findings) };
    // No pointer leads into a text that cannot be parsed, so all go where parsing stopped.
    let offset = cause.offset.saturating_sub(with_bom.len() - text.len());
    vec![Place::at(text, offset); findings.len()]
}

/// The place of each finding in `text`, which is JSON without a BOM. Lines are counted in one pass
/// over the text, however many findings there are.
pub fn places<'a>(text: &str, findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Place> {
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

/// Where each of the JSON pointers leads in `text`, which is JSON without a BOM.
pub fn positions(text: &str, pointers: impl IntoIterator<Item = String>) -> Vec<Position> {
    let finding_at = |pointer| Finding::new("", Severity::Error, String::new(), pointer);
    let findings: Vec<_> = pointers.into_iter().map(finding_at).collect();
    places(text, &findings).into_iter().map(|place| place.start).collect()
}

pub fn position(text: &str, pointer: &str) -> Position {
    positions(text, [pointer.to_owned()])[0]
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "{\"nodes\": {\r\n\"é\": {\"a/b\": [1, {\"x\": 2}], \"k\": 3, \"k\": \
        4},\n\"é\": {\"k\": 5}}}";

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
