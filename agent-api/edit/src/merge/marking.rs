//! Turns the stand-ins of a merged text into conflict markers.
//!
//! One block holds all of a value, so that no choice of blocks blends it. A member that one side
//! lacks takes its comma into the block, so that every choice gives JSON.

use axiom_syntax::graph::{Style, line_of};
use axiom_syntax::markers;
use axiom_syntax::tree::{Form, Span, Syntax, Tree};
use serde_json::Value;

use super::disputes::{Choice, choice_at};

pub(super) fn with_markers(text: &str, open: &[Choice], marker_size: usize) -> String {
    let tree = Tree::parse(text);
    let mut marking = Marking { tree: &tree, text, open, style: Style::OneLine, forks: Vec::new() };
    let entries = marking.entries(&tree.root);
    let lead = entries.iter().map(|entry| marking.gap_before(entry)).find(|gap| gap.contains('\n'));
    marking.style = lead.map_or(Style::OneLine, Style::of_line);
    marking.find_forks(&tree.root);
    marking.write(marker_size)
}

struct Marking<'a> {
    tree: &'a Tree<'a>,
    text: &'a str,
    open: &'a [Choice],
    style: Style,
    /// In the order of the text.
    forks: Vec<Fork>,
}

/// A stretch of the text, and what each side has in its place.
struct Fork {
    span: Span,
    sides: [String; 2],
}

/// A member of an object, or an item of a list.
struct Entry<'a> {
    /// Where its key starts, if it has one.
    start: usize,
    value: &'a Syntax,
    choice: Option<&'a Choice>,
}

impl Entry<'_> {
    fn may_be_absent(&self) -> bool {
        self.choice.is_some_and(|choice| choice.contains(&None))
    }
}

impl<'a> Marking<'a> {
    fn entries(&self, container: &'a Syntax) -> Vec<Entry<'a>> {
        let mut entries = Vec::new();
        for step in container.steps() {
            let is_text = matches!(step.value.form, Form::Text { .. });
            let choice = if is_text {
                choice_at(&self.tree.text[step.value.inside()], self.open)
            } else {
                None
            };
            entries.push(Entry { start: step.part(true).span.start, value: step.value, choice });
        }
        entries
    }

    fn find_forks(&mut self, container: &'a Syntax) {
        let entries = self.entries(container);
        let tail_start =
            entries.iter().rposition(|entry| !entry.may_be_absent()).map_or(0, |last| last + 1);
        let (body, tail) = entries.split_at(tail_start);
        for entry in body {
            match entry.choice {
                Some(choice) => self.forks.push(self.fork_of_entry(entry, choice)),
                None => self.find_forks(entry.value),
            }
        }
        if let Some(last) = tail.last() {
            let start =
                body.last().map_or(container.span.start + 1, |previous| previous.value.span.end);
            let sides = [0, 1].map(|side| self.tail_text(tail, side, !body.is_empty()));
            self.forks.push(Fork { span: start..last.value.span.end, sides });
        }
    }

    fn fork_of_entry(&self, entry: &Entry, choice: &Choice) -> Fork {
        let value = &entry.value.span;
        let mut span = entry.start..value.end;
        if entry.may_be_absent() {
            span.end +=
                self.text[value.end..].find(',').expect("an entry that is always there follows")
                    + 1;
            // Taking its lines along spares the other side an empty one.
            let lines = self.line_start(span.start)..self.line_end(span.end);
            if self.text[lines.clone()].trim_ascii() == &self.text[span.clone()] {
                span = lines;
            }
        }
        let (before, after) =
            (&self.text[span.start..value.start], &self.text[value.end..span.end]);
        let text = |value: &Value| [before, &self.printed(entry, value), after].concat();
        Fork {
            sides: choice.each_ref().map(|value| value.as_ref().map(text).unwrap_or_default()),
            span,
        }
    }

    /// The last entries of a container, if each may be absent. Whether a comma precedes one depends
    /// on the others, so they share a block.
    fn tail_text(&self, tail: &[Entry], side: usize, follows_an_entry: bool) -> String {
        let mut text = String::new();
        for entry in tail {
            let Some(value) = entry.choice.and_then(|choice| choice[side].as_ref()) else {
                continue;
            };
            if follows_an_entry || !text.is_empty() {
                text.push(',');
            }
            let key = &self.text[entry.start..entry.value.span.start];
            text.extend([self.gap_before(entry), key, &self.printed(entry, value)]);
        }
        text
    }

    fn gap_before(&self, entry: &Entry) -> &'a str {
        &self.text[self.text[..entry.start].trim_ascii_end().len()..entry.start]
    }

    fn printed(&self, entry: &Entry, value: &Value) -> String {
        self.style.print(value, line_of(self.gap_before(entry)))
    }

    /// A file of one line is broken at each fork, or one block would hold all of it.
    fn line_start(&self, offset: usize) -> usize {
        match self.style {
            Style::OneLine => offset,
            Style::Indented { .. } => {
                self.text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
            }
        }
    }

    /// Just past the line that ends at or after `offset`.
    fn line_end(&self, offset: usize) -> usize {
        if self.style == Style::OneLine || self.text[..offset].ends_with('\n') {
            return offset;
        }
        self.text[offset..].find('\n').map_or(self.text.len(), |newline| offset + newline + 1)
    }

    /// Each block takes whole lines, so forks that share a line share a block.
    fn write(&self, marker_size: usize) -> String {
        let line_end = markers::line_end_of(self.text);
        let (mut out, mut done) = (String::new(), 0);
        for forks in self
            .forks
            .chunk_by(|one, next| self.line_start(next.span.start) < self.line_end(one.span.end))
        {
            let lines = self.line_start(forks[0].span.start)
                ..self.line_end(forks[forks.len() - 1].span.end);
            let [ours, theirs] = [0, 1].map(|side| {
                let (mut text, mut at) = (String::new(), lines.start);
                for fork in forks {
                    text.extend([&self.text[at..fork.span.start], &fork.sides[side]]);
                    at = fork.span.end;
                }
                text + &self.text[at..lines.end]
            });
            out += &self.text[done..lines.start];
            markers::push_block(&mut out, [&ours, &theirs], marker_size, line_end);
            done = lines.end;
        }
        out + &self.text[done..]
    }
}
