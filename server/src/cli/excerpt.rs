//! A finding for people: its message, and carets under the text that it is about.

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use anstream::{AutoStream, ColorChoice};
use axiom_schema::{Finding, Severity};
use axiom_session::locate::{FileTexts, Place, Position};
use axiom_session::wording::inert;

/// How many characters are shown before the mark, within it and after it. A minified file is all
/// one line.
const REACH: usize = 60;

/// How many more lines are shown of a value that goes on past its first.
const FOLLOWING_LINES: usize = 2;

/// Shows each finding in the file that it lies in, under the name that `name_of` gives for that.
pub(super) fn render_all<'a>(
    texts: &FileTexts,
    located: impl IntoIterator<Item = (&'a Finding, &'a Place)>,
    name_of: impl Fn(&Finding) -> String,
) -> String {
    let mut excerpts = String::new();
    for (finding, place) in located {
        excerpts += &render(finding, &name_of(finding), texts.get(finding.file), place);
    }
    excerpts
}

/// Ends with a blank line. Without `text`, only the position is given.
fn render(finding: &Finding, path: &str, text: Option<&str>, place: &Place) -> String {
    let level = if finding.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let (path, Position { line, column }) = (inert(path), place.start);
    let title = level.primary_title(inert(&finding.message)).id(finding.code);
    let (group, column_in_window) = match text.filter(|text| !text.trim_start().is_empty()) {
        Some(text) => {
            let [before, marked, after] = window(text, place);
            let label = finding.node_id.map(|id| format!("in {}", inert(id.as_str())));
            let mark = AnnotationKind::Primary
                .span(before.len()..before.len() + marked.len())
                .label(label);
            let snippet = Snippet::source(format!("{before}{marked}{after}"))
                .path(&path)
                .line_start(line)
                .fold(false);
            (title.element(snippet.annotation(mark)), before.chars().count() + 1)
        }
        None => (title.element(Origin::path(&path).line(line).char_column(column)), column),
    };
    let group = group.elements(finding.help.as_ref().map(|help| Level::HELP.message(inert(help))));
    let is_plain = AutoStream::choice(&std::io::stdout()) == ColorChoice::Never;
    let renderer = if is_plain { Renderer::plain() } else { Renderer::styled() };
    // The renderer counts columns in the text it is given, and cannot be told that a line was cut.
    let (counted, actual) =
        (format!(":{line}:{column_in_window}\n"), format!(":{line}:{column}\n"));
    renderer.render(&[group]).replacen(&counted, &actual, 1) + "\n\n"
}

/// The text before, in and after the place, found without walking a long line.
fn window(text: &str, place: &Place) -> [String; 3] {
    let before: Vec<_> =
        text[..place.span.start].chars().rev().take_while(|&c| c != '\n').take(REACH + 1).collect();
    let ellipsis = if before.len() > REACH { "…" } else { "" };
    let before =
        inert(&ellipsis.chars().chain(before.into_iter().take(REACH).rev()).collect::<String>());
    let (marked, _) = line_start(&text[place.span.clone()]);
    let (mut after, mut rest) = line_start(&text[place.span.end..]);
    if marked.ends_with(['{', '[']) && after.is_empty() || after.ends_with(['{', '[']) {
        for _ in 0..FOLLOWING_LINES {
            let Some((line, further)) = rest.map(line_start) else { break };
            (after, rest) = (format!("{after}\n{line}"), further);
        }
    }
    [before, marked, after]
}

/// The first line, cut at `REACH` characters past its indentation; and the other lines, if it was
/// not cut.
fn line_start(text: &str) -> (String, Option<&str>) {
    let indentation =
        text.bytes().take(REACH).take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    let head =
        &text[..text.char_indices().nth(indentation + REACH).map_or(text.len(), |(end, _)| end)];
    match head.split_once('\n') {
        Some((line, _)) => (inert(line.trim_end_matches('\r')), Some(&text[line.len() + 1..])),
        None => (
            inert(head.trim_end_matches('\r')) + if head.len() < text.len() { "…" } else { "" },
            None,
        ),
    }
}
