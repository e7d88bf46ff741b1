//! What an editor shows beside the text: hovers, hints, colours and folds.

use tower_lsp::lsp_types::*;

use super::documents::Reader;
use super::look::{markup, token_type};
use super::state::State;

/// Editors ask for all tokens after every edit. Past this size they get those of the range that
/// they show.
const MAX_FULLY_COLOURED_BYTES: usize = 4 << 20;

/// VS Code's own limit, for clients that state none.
const MAX_FOLDS: u32 = 5000;

impl State {
    pub(super) fn hover(&mut self, at: TextDocumentPositionParams) -> Option<Hover> {
        self.documents.read(&at.text_document.uri, |reading| {
            let offset = reading.text.offset(at.position);
            let hover = match reading.reader {
                Reader::Member(application, file) => application.hover(file, offset),
                Reader::Companion(companion) => companion.hover(offset),
            }?;
            let contents =
                HoverContents::Markup(markup(hover.markdown, self.client.markdown_hover));
            Some(Hover { contents, range: Some(reading.text.range(&hover.span)) })
        })
    }

    pub(super) fn hints(&mut self, uri: &Url, range: Range) -> Option<Vec<InlayHint>> {
        let (files, file) = self.documents.member(uri)?;
        let text = files.text(file);
        let hints =
            files.application.hints(file, text.span(range)).into_iter().map(|hint| InlayHint {
                position: text.position(hint.offset),
                label: hint.label.into(),
                kind: hint.is_type.then_some(InlayHintKind::TYPE),
                text_edits: None,
                tooltip: None,
                padding_left: Some(true),
                padding_right: None,
                data: None,
            });
        Some(hints.collect())
    }

    pub(super) fn tokens(&mut self, uri: &Url, range: Option<Range>) -> Option<SemanticTokens> {
        let (files, file) = self.documents.member(uri)?;
        let text = files.text(file);
        let whole =
            Some(0..text.as_str().len()).filter(|whole| whole.end <= MAX_FULLY_COLOURED_BYTES);
        let (mut data, mut previous) = (Vec::new(), Range::default());
        for token in files.application.tokens(file, range.map(|range| text.span(range)).or(whole)?)
        {
            let range @ Range { start, end } = text.range(&token.span);
            // Semantic tokens cannot span lines, be empty or overlap.
            if start.line != end.line || start == end || start < previous.end {
                continue;
            }
            let delta_line = start.line - previous.start.line;
            data.push(SemanticToken {
                delta_line,
                delta_start: start.character
                    - if delta_line == 0 { previous.start.character } else { 0 },
                length: end.character - start.character,
                token_type: token_type(token.sort)?,
                token_modifiers_bitset: token.is_declaration.into(),
            });
            previous = range;
        }
        Some(SemanticTokens { result_id: None, data })
    }

    pub(super) fn folds(&mut self, uri: &Url) -> Option<Vec<FoldingRange>> {
        let limit = self.client.fold_limit.unwrap_or(MAX_FOLDS) as usize;
        self.documents.read(uri, |reading| {
            let spans = match reading.reader {
                Reader::Member(application, file) => application.folds(file, limit),
                Reader::Companion(companion) => companion.folds(limit),
            };
            // The brackets stay in sight.
            let inside = spans
                .iter()
                .map(|span| reading.text.range(&(span.start + 1..span.end.saturating_sub(1))));
            let folds = inside.map(|Range { start, end }| {
                if self.client.folds_whole_lines {
                    FoldingRange {
                        start_line: start.line,
                        end_line: end.line.saturating_sub(1),
                        ..Default::default()
                    }
                } else {
                    FoldingRange {
                        start_line: start.line,
                        start_character: Some(start.character),
                        end_line: end.line,
                        end_character: Some(end.character),
                        ..Default::default()
                    }
                }
            });
            Some(folds.filter(|fold| fold.start_line < fold.end_line).collect())
        })
    }
}
