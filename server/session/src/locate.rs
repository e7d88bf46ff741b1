//! From a finding's JSON pointer to a place in the text.

use std::collections::HashMap;
use std::ops::Range;

use axiom_agent_api::{Graph, SharedText, Sources, editor};
use axiom_schema::{FileId, Finding, Id, Severity};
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
    pub(crate) const START: Self = Self { span: 0..0, start: Position::START };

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

/// The texts that the findings of one application lie in.
#[derive(Default)]
pub struct FileTexts(HashMap<FileId, SharedText>);

impl FileTexts {
    /// The texts that a graph was read from. They are shared with it, and not copied.
    pub fn of_sources(sources: &Sources) -> Self {
        let mut texts = HashMap::new();
        texts.insert(FileId::Document(Id::new(&sources.document_name)), sources.document.clone());
        for (path, text) in &sources.included {
            texts.insert(FileId::Nodes(*path), text.clone());
        }
        if let Some(text) = &sources.policies {
            texts.insert(FileId::Policies(Id::new(&sources.policies_name)), text.clone().into());
        }
        Self(texts)
    }

    /// The files that hold these findings, as `graph` would be saved.
    pub fn printed(graph: &Graph, findings: &[Finding]) -> Self {
        let mut texts = HashMap::new();
        for Finding { file, .. } in findings {
            if let Some(text) = graph.text_of(*file) {
                texts.entry(*file).or_insert_with(|| text.to_string().into());
            }
        }
        Self(texts)
    }

    /// Without a BOM. `None` if the file is not text.
    pub fn get(&self, file: FileId) -> Option<&str> {
        self.0.get(&file).map(|text| without_bom(text))
    }

    /// The place of each finding of `graph` in its own file. No offset counts a BOM.
    pub fn places<'a>(
        &self,
        graph: &Graph,
        findings: impl IntoIterator<Item = &'a Finding>,
    ) -> Vec<Place> {
        let mut by_file = HashMap::<FileId, Vec<(usize, &Finding)>>::new();
        let mut all = Vec::new();
        for (index, finding) in findings.into_iter().enumerate() {
            by_file.entry(finding.file).or_default().push((index, finding));
            all.push(Place::START);
        }
        for (file, findings) in by_file {
            let Some(text) = self.get(file) else { continue };
            let found = match graph.unreadable_policies().filter(|_| file.is_policies()) {
                // No pointer leads into a text that cannot be parsed, so all go where parsing
                // stopped.
                Some(cause) => vec![self.place_at(file, cause.offset); findings.len()],
                None => places_of(
                    text,
                    editor::spans(text, Some(graph), findings.iter().map(|(_, it)| *it)),
                ),
            };
            for ((index, _), place) in findings.into_iter().zip(found) {
                all[index] = place;
            }
        }
        all
    }

    /// The character at an offset that counts the file's BOM.
    pub(crate) fn place_at(&self, file: FileId, offset: usize) -> Place {
        let Some(with_bom) = self.0.get(&file) else { return Place::START };
        let text = without_bom(with_bom);
        Place::at(text, offset.saturating_sub(with_bom.len() - text.len()))
    }
}

/// The place of each finding in `text`, which is JSON without a BOM.
pub fn places<'a>(text: &str, findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Place> {
    places_of(text, editor::spans(text, None, findings))
}

/// Lines are counted in one pass over the text, however many spans there are.
fn places_of(text: &str, spans: Vec<Range<usize>>) -> Vec<Place> {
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
