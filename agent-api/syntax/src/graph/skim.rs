//! Finds the nodes of an indented file by their indentation, about ten times as fast as parsing.
//!
//! The result is a guess. It is right if what lies around the nodes is JSON, and each piece is one
//! member that is JSON: the pieces then join up to the same text. Decoding checks just that, so a
//! wrong guess costs a second reading and never changes what a file means.

use memchr::memmem;

use super::layout::WHITESPACE;
use crate::tree::Span;

/// The text of each member of `nodes`, without the commas between them. There is at least one.
pub(super) fn members_of_nodes(text: &str) -> Option<Vec<Span>> {
    let bytes = text.as_bytes();
    let first_key = text.find('"')?;
    let indent = &text[text[..first_key].rfind('\n')? + 1..first_key];
    if indent.is_empty() {
        return None;
    }
    let key = format!("\n{indent}\"nodes\": {{");
    let opening = memmem::find(bytes, key.as_bytes())? + key.len();

    let mut members = Vec::new();
    let mut start = opening;
    let node_line = format!("\n{indent}{indent}\"");
    for line in memmem::find_iter(&bytes[opening..], &node_line).skip(1) {
        let before = text[..opening + line].trim_end_matches(WHITESPACE);
        // Without a comma this line starts some later object, such as `edges`.
        let Some(member) = before.strip_suffix(',') else { break };
        members.push(start..member.len());
        start = before.len();
    }
    let closing = start + memmem::find(&bytes[start..], format!("\n{indent}}}").as_bytes())?;
    let end = text[..closing].trim_end_matches(WHITESPACE).len();
    members.push(start..end);

    // Which files to read is asked before the guess is checked, so it must not hide `include`.
    (start < end && !may_spell_include(&bytes[opening..end])).then_some(members)
}

/// JSON can also write each of its letters as an escape, from `\u0063` to `\u0075`.
fn may_spell_include(text: &[u8]) -> bool {
    let is_letter = |at| matches!(text[at..], [_, b'u', b'0', b'0', b'6' | b'7', ..]);
    memmem::find(text, b"\"include\"").is_some() || memchr::memchr_iter(b'\\', text).any(is_letter)
}
