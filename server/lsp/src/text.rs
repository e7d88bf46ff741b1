//! A file's text, with its positions and whatever has been worked out from it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use axiom_agent_api::editor::{Buffer, Edit, Span};
use tower_lsp::lsp_types::{Position, Range, TextEdit};

use super::dry_run::Sandbox;
use super::generation::Generation;
use super::lines::{Encoding, Lines};

enum Content {
    Plain(String),
    /// From the first time that the text is asked about as a graph.
    Analysed(Box<Buffer>),
}

pub(super) struct Text {
    content: Content,
    lines: Lines,
    generation: Generation,
    sandbox: Sandbox,
    /// If this is a graph, the text of its policies file.
    policies: Option<String>,
}

impl Text {
    pub(super) fn new(text: String, encoding: Encoding) -> Self {
        let lines = Lines::new(&text, encoding);
        Self {
            content: Content::Plain(text),
            lines,
            generation: Generation::next(),
            sandbox: Sandbox::default(),
            policies: None,
        }
    }

    pub(super) fn as_str(&self) -> &str {
        match &self.content {
            Content::Plain(text) => text,
            Content::Analysed(buffer) => buffer.text(),
        }
    }

    pub(super) fn generation(&self) -> Generation {
        self.generation
    }

    pub(super) fn analyse(&mut self) -> &mut Buffer {
        if let Content::Plain(text) = &self.content {
            // The buffer gets a copy, so that the text survives if the analysis panics.
            let mut buffer = Box::new(Buffer::new(text.clone()));
            buffer.set_policies(self.policies.as_deref());
            self.content = Content::Analysed(buffer);
        }
        match &mut self.content {
            Content::Analysed(buffer) => buffer,
            Content::Plain(_) => unreachable!("it was analysed above"),
        }
    }

    /// Gives a graph the text of its policies. Returns whether that has changed.
    pub(super) fn set_policies(&mut self, text: Option<String>) -> bool {
        if self.policies == text {
            return false;
        }
        (self.policies, self.generation) = (text, Generation::next());
        if let Content::Analysed(buffer) = &mut self.content {
            buffer.set_policies(self.policies.as_deref());
        }
        true
    }

    /// What [`Self::analyse`] made.
    pub(super) fn buffer(&self) -> Option<&Buffer> {
        match &self.content {
            Content::Analysed(buffer) => Some(buffer),
            Content::Plain(_) => None,
        }
    }

    /// Where scripts are tried on this graph.
    pub(super) fn sandbox(&mut self) -> &mut Sandbox {
        let mut sandbox = std::mem::take(&mut self.sandbox);
        sandbox.follow(self.as_str(), self.policies.as_deref(), self.generation);
        self.sandbox = sandbox;
        &mut self.sandbox
    }

    /// After a panic, only the text is trusted.
    pub(super) fn forget_analysis(&mut self) {
        (self.content, self.sandbox) =
            (Content::Plain(self.as_str().to_owned()), Sandbox::default());
    }

    pub(super) fn replace_all(&mut self, new: String) {
        (self.lines, self.generation) =
            (Lines::new(&new, self.lines.encoding()), Generation::next());
        let is_taken = match &mut self.content {
            Content::Analysed(buffer) => {
                catch_unwind(AssertUnwindSafe(|| buffer.set_text(&new))).is_ok()
            }
            Content::Plain(_) => false,
        };
        if !is_taken {
            self.content = Content::Plain(new);
        }
    }

    /// The text changes even if its analysis panics: the client's next edit builds on this one.
    pub(super) fn replace(&mut self, range: Range, new: &str) {
        let span = self.span(range);
        let length = self.as_str().len() - span.len() + new.len();
        match &mut self.content {
            Content::Plain(text) => text.replace_range(span.clone(), new),
            Content::Analysed(buffer) => {
                if catch_unwind(AssertUnwindSafe(|| buffer.edit(span.clone(), new))).is_err() {
                    let mut text = buffer.text().to_owned();
                    if text.len() != length || !text[span.start..].starts_with(new) {
                        text.replace_range(span.clone(), new);
                    }
                    self.content = Content::Plain(text);
                }
            }
        }
        let text = match &self.content {
            Content::Plain(text) => text,
            Content::Analysed(buffer) => buffer.text(),
        };
        self.lines.edited(text, span, new.len());
        self.generation = Generation::next();
    }

    pub(super) fn offset(&self, position: Position) -> usize {
        self.lines.offset(self.as_str(), position)
    }

    pub(super) fn span(&self, range: Range) -> Span {
        let (start, end) = (self.offset(range.start), self.offset(range.end));
        start.min(end)..start.max(end)
    }

    pub(super) fn position(&self, offset: usize) -> Position {
        self.lines.position(self.as_str(), offset)
    }

    pub(super) fn range(&self, span: &Span) -> Range {
        Range::new(self.position(span.start), self.position(span.end))
    }

    pub(super) fn edit(&self, edit: Edit) -> TextEdit {
        TextEdit::new(self.range(&edit.span), edit.text)
    }
}
