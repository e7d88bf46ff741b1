//! Between byte offsets and the protocol's positions.
//!
//! The index holds the position of every few hundredth byte, not the start of every line, so a
//! minified file costs no more than any other. A line ends with LF, CRLF or CR.

use axiom_agent_api::editor::Span;
use tower_lsp::lsp_types::Position;

/// Marks are laid this far apart, and are never more than twice as far.
const STRIDE: usize = if cfg!(test) { 4 } else { 256 };

/// What a column counts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Encoding {
    Utf8,
    #[default]
    Utf16,
}

impl Encoding {
    fn width(self, text: &str) -> u32 {
        let is_bytes = self == Self::Utf8 || text.is_ascii();
        (if is_bytes { text.len() } else { text.encode_utf16().count() }) as u32
    }
}

#[derive(Clone, Copy, Default)]
struct Mark {
    offset: usize,
    position: Position,
}

pub(super) struct Lines {
    encoding: Encoding,
    /// In order. The first is the start of the text.
    marks: Vec<Mark>,
}

impl Lines {
    pub(super) fn new(text: &str, encoding: Encoding) -> Self {
        let mut lines = Self { encoding, marks: vec![Mark::default()] };
        lines.edited(text, 0..0, text.len());
        lines
    }

    /// Takes in that `text` now has `length` bytes where `span` was.
    pub(super) fn edited(&mut self, text: &str, span: Span, length: usize) {
        // A mark depends on the byte after it too, which may complete a CRLF.
        let kept = self.marks.partition_point(|mark| mark.offset < span.start).max(1);
        let moved = self.marks.partition_point(|mark| mark.offset <= span.end);
        let shift = |offset: usize| offset - span.len() + length;
        let end = self.marks.get(moved).map_or(text.len(), |mark| shift(mark.offset));

        let (mut last, mut laid) = (self.marks[kept - 1], Vec::new());
        while end - last.offset > 2 * STRIDE {
            last = self.advance(text, last, text.ceil_char_boundary(last.offset + STRIDE));
            laid.push(last);
        }
        if let Some(&Mark { position: old, .. }) = self.marks.get(moved) {
            let new = self.advance(text, last, end).position;
            for Mark { offset, position } in &mut self.marks[moved..] {
                if position.line == old.line {
                    position.character = position.character - old.character + new.character;
                }
                (*offset, position.line) = (shift(*offset), position.line - old.line + new.line);
            }
        }
        self.marks.splice(kept..moved, laid);
    }

    pub(super) fn position(&self, text: &str, offset: usize) -> Position {
        let offset = text.floor_char_boundary(offset);
        let mark = self.marks[self.marks.partition_point(|mark| mark.offset <= offset) - 1];
        self.advance(text, mark, offset).position
    }

    /// A position past the end of its line or of the text is that end. One inside a character is
    /// its start.
    pub(super) fn offset(&self, text: &str, wanted: Position) -> usize {
        // Strictly before, since the two halves of a CRLF have one position.
        let mut mark =
            self.marks[self.marks.partition_point(|mark| mark.position < wanted).saturating_sub(1)];
        if mark.offset > 0 && text.as_bytes()[mark.offset - 1..].starts_with(b"\r\n") {
            mark.offset -= 1;
        }
        while let Some(next) = text[mark.offset..].chars().next() {
            let after = self.advance(text, mark, mark.offset + next.len_utf8());
            if mark.position.line == wanted.line
                && (matches!(next, '\r' | '\n') || after.position > wanted)
            {
                break;
            }
            mark = after;
        }
        mark.offset
    }

    fn advance(&self, text: &str, from: Mark, offset: usize) -> Mark {
        let (bytes, mut position, mut start) = (text.as_bytes(), from.position, from.offset);
        for at in memchr::memchr2_iter(b'\n', b'\r', &bytes[from.offset..offset])
            .map(|at| from.offset + at)
        {
            if !bytes[at..].starts_with(b"\r\n") {
                (position, start) = (Position::new(position.line + 1, 0), at + 1);
            }
        }
        position.character += self.encoding.width(text[start..offset].trim_end_matches('\r'));
        Mark { offset, position }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each place where a cursor can be, by plain counting.
    fn places(text: &str, encoding: Encoding) -> Vec<(usize, Position)> {
        let (mut places, mut position) = (Vec::new(), Position::default());
        for (offset, next) in text.char_indices() {
            if next == '\n' && text[..offset].ends_with('\r') {
                continue;
            }
            places.push((offset, position));
            match next {
                '\r' | '\n' => position = Position::new(position.line + 1, 0),
                _ if encoding == Encoding::Utf8 => position.character += next.len_utf8() as u32,
                _ => position.character += next.len_utf16() as u32,
            }
        }
        places.push((text.len(), position));
        places
    }

    #[test]
    fn after_any_edits_the_index_agrees_with_counting() {
        const PIECES: [&str; 8] = ["a", "bcdefghijk", "\n", "\r", "\r\n", "é", "漢", "😀"];
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let encoding = if seed % 2 == 0 { Encoding::Utf8 } else { Encoding::Utf16 };
            let (mut text, mut lines) = (String::new(), Lines::new("", encoding));
            for _ in 0..40 {
                let start = text.floor_char_boundary(random.usize(..=text.len()));
                let span = start..text.floor_char_boundary(start + random.usize(..12));
                let new: String =
                    (0..random.usize(..6)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
                text.replace_range(span.clone(), &new);
                lines.edited(&text, span, new.len());

                let places = places(&text, encoding);
                for &(offset, position) in &places {
                    assert_eq!(
                        lines.position(&text, offset),
                        position,
                        "seed {seed}: {text:?} at {offset}"
                    );
                    for extra in [0, 1, 1000] {
                        let wanted = Position::new(position.line, position.character + extra);
                        let nearest =
                            places[places.partition_point(|place| place.1 <= wanted) - 1].0;
                        assert_eq!(
                            lines.offset(&text, wanted),
                            nearest,
                            "seed {seed}: {text:?} at {wanted:?}"
                        );
                    }
                }
                assert_eq!(lines.offset(&text, Position::new(u32::MAX, 0)), text.len());
            }
        }
    }
}
