//! A Mermaid flowchart.

use axiom_agent_api::picture::Picture;

use super::look::{INK, Paint, SORTS, has_square_corners, key, paint};

pub(super) fn render(picture: &Picture) -> String {
    let mut text = "flowchart LR\n".to_owned();
    for (at, card) in picture.cards.iter().enumerate() {
        let mut label = format!("<b>{}</b><br>{}", escaped(&card.title), escaped(&card.caption));
        for (name, type_name) in &card.fields {
            label += &format!("<br>{}: <i>{}</i>", escaped(name), escaped(type_name));
        }
        let (open, close) = if has_square_corners(card.sort) { ('[', ']') } else { ('(', ')') };
        text += &format!(
            "  {}{open}\"{label}\"{close}:::{}\n",
            key(picture, at),
            paint(card.sort).class
        );
        if card.is_focus {
            text += &format!("  style {} stroke-width:3px\n", key(picture, at));
        }
    }
    for arrow in &picture.arrows {
        let line = if arrow.is_deferred { "-.->" } else { "-->" };
        let label = if arrow.label.is_empty() {
            String::new()
        } else {
            format!("|\"{}\"|", escaped(&arrow.label))
        };
        text +=
            &format!("  {} {line}{label} {}\n", key(picture, arrow.from), key(picture, arrow.to));
    }
    for sort in SORTS.into_iter().filter(|sort| picture.cards.iter().any(|card| card.sort == *sort))
    {
        let Paint { class, fill, stroke, .. } = paint(sort);
        text += &format!("  classDef {class} fill:{fill},stroke:{stroke},color:{INK}\n");
    }
    text
}

/// A label is read as Mermaid, as Markdown and as HTML, so only what is harmless in all three is
/// left as it is.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        let is_harmless = match character {
            // Mermaid finds `direction TB` even inside quotes.
            ' ' => !escaped.is_empty() && !escaped.ends_with("direction"),
            // Emphasis cannot open inside a word.
            '_' | '-' => escaped.ends_with(char::is_alphanumeric),
            _ => character.is_alphanumeric() || ",?[]·…".contains(character),
        };
        if is_harmless {
            escaped.push(character);
        } else {
            escaped += &format!("#{};", u32::from(character));
        }
        // Mermaid looks for `\n`, `$$` and its own placeholders after decoding, so an unseen joiner
        // breaks them up.
        if matches!(character, '\\' | '$' | 'ﬂ' | '¶') {
            escaped += "#8288;";
        }
    }
    escaped
}
