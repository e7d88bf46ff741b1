//! A file's text, in the protocol's positions.

use axiom_agent_api::editor::{Edit, Span};
use tower_lsp::lsp_types::{Position, Range, TextEdit};

use super::lines::Lines;

#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    text: &'a str,
    lines: &'a Lines,
}

impl<'a> Text<'a> {
    /// `lines` must be those of `text`.
    pub(super) fn new(text: &'a str, lines: &'a Lines) -> Self {
        Self { text, lines }
    }

    pub(super) fn as_str(self) -> &'a str {
        self.text
    }

    pub(super) fn offset(self, position: Position) -> usize {
        self.lines.offset(self.text, position)
    }

    pub(super) fn span(self, range: Range) -> Span {
        let (start, end) = (self.offset(range.start), self.offset(range.end));
        start.min(end)..start.max(end)
    }

    pub(super) fn position(self, offset: usize) -> Position {
        self.lines.position(self.text, offset)
    }

    pub(super) fn range(self, span: &Span) -> Range {
        Range::new(self.position(span.start), self.position(span.end))
    }

    pub(super) fn edit(self, edit: Edit) -> TextEdit {
        TextEdit::new(self.range(&edit.span), edit.text)
    }
}
