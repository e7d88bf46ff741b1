//! Changes the spelling of an id in a text, and nothing else.

use axiom_schema::{Id, Mention};

use crate::tree::{Tree, escaped};

/// `text` with `to` for each mention that `is_meant`, if it has any. `mentions` walks the typed
/// view of `text`.
pub fn respelled(
    text: &str,
    is_meant: impl Fn(&Mention) -> bool,
    to: Id,
    mentions: impl FnOnce(&mut dyn FnMut(Mention)),
) -> Option<String> {
    let tree = Tree::parse(text);
    let mut spans = Vec::new();
    mentions(&mut |mention| {
        if is_meant(&mention)
            && let Some(step) = tree.follow(&tree.root, mention.path)
        {
            spans.push(step.part(mention.is_key).inside());
        }
    });
    if spans.is_empty() {
        return None;
    }
    spans.sort_by_key(|span| span.start);
    let (mut respelled, mut copied, to) = (String::new(), 0, escaped(to.as_str()));
    for span in &spans {
        respelled.extend([&text[copied..span.start], &to]);
        copied = span.end;
    }
    Some(respelled + &text[copied..])
}
