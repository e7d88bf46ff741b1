//! A buffer, asked what an editor would ask.

mod completion;
mod fixes;
mod navigation;
mod typing;

use axiom_agent_api::editor::{Buffer, Edit};

const SHOP: &str = include_str!("shop.axiom.json");

/// The shop with the first `old` made `new`. A `|` in `new` is the cursor.
#[track_caller]
fn changed(old: &str, new: &str) -> (Buffer, usize) {
    assert!(SHOP.contains(old), "no {old}");
    let text = SHOP.replacen(old, new, 1);
    (Buffer::new(text.replacen('|', "", 1)), text.find('|').unwrap_or_default())
}

/// The shop, and the place of the `|` in `marked`.
#[track_caller]
fn at(marked: &str) -> (Buffer, usize) {
    changed(&marked.replace('|', ""), marked)
}

fn apply(buffer: &mut Buffer, edits: &[Edit]) {
    edits.iter().rev().for_each(|edit| buffer.edit(edit.span.clone(), &edit.text));
}

/// Each finding's code, and the text that it marks.
fn marks(buffer: &mut Buffer) -> Vec<(&'static str, String)> {
    let shown = buffer.diagnostics(usize::MAX).shown.into_iter();
    shown.map(|it| (it.finding.code, buffer.text()[it.span].to_owned())).collect()
}
