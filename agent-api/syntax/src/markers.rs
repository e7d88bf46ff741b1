//! Git's conflict markers in a JSON text. No line of JSON starts as one does, so markers of any
//! length are recognised.

use crate::tree::Span;

/// Git's usual length of a marker.
pub const USUAL_SIZE: usize = 7;

/// One of the two branches of a merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Ours,
    Theirs,
}

/// The lines from one `<<<<<<<` to its `>>>>>>>`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block {
    pub span: Span,
    pub ours: Span,
    pub theirs: Span,
}

/// The complete, outermost blocks. The ancestor's lines, which the `diff3` style adds, belong to
/// neither side.
pub fn find(text: &str) -> Vec<Block> {
    let (mut blocks, mut block) = (Vec::new(), Block::default());
    let (mut our_end, mut their_start) = (None, None);
    // A merge of ancestors that conflicted leaves blocks inside blocks.
    let (mut depth, mut end) = (0_usize, 0);
    for line in text.split_inclusive('\n') {
        let start = end;
        end += line.len();
        match (line.as_bytes()[0], depth) {
            (b'<', 0) => {
                (block.span.start, block.ours.start) = (start, end);
                (our_end, their_start, depth) = (None, None, 1);
            }
            (b'<', _) => depth += 1,
            (b'|', 1) => our_end = our_end.or(Some(start)),
            (b'=', 1) => (our_end, their_start) = (our_end.or(Some(start)), Some(end)),
            (b'>', 1) => {
                depth = 0;
                if let (Some(our_end), Some(their_start)) = (our_end, their_start) {
                    (block.span.end, block.ours.end, block.theirs) =
                        (end, our_end, their_start..start);
                    blocks.push(block.clone());
                }
            }
            (b'>', 2..) => depth -= 1,
            _ => {}
        }
    }
    blocks
}

/// `text` with one side's lines in place of each block.
pub fn resolved(text: &str, side: Side) -> String {
    let (mut resolved, mut done) = (String::new(), 0);
    for block in find(text) {
        resolved += &text[done..block.span.start];
        resolved += &text[if side == Side::Ours { block.ours } else { block.theirs }];
        done = block.span.end;
    }
    resolved + &text[done..]
}

/// One block that holds two whole files.
pub fn around_files(ours: &str, theirs: &str, size: usize) -> String {
    let mut text = String::new();
    push_block(&mut text, [ours, theirs], size, line_end_of(ours));
    text
}

pub fn line_end_of(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// Appends one conflict block, with each marker on a line of its own.
pub fn push_block(out: &mut String, [ours, theirs]: [&str; 2], size: usize, line_end: &str) {
    for (sign, label, lines) in [("<", " ours", ours), ("=", "", theirs), (">", " theirs", "")] {
        if !out.is_empty() && !out.ends_with('\n') {
            out.push_str(line_end);
        }
        out.extend([&sign.repeat(size), label, line_end, lines]);
    }
}
