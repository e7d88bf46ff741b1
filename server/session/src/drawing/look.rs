//! What all three formats share: the texts as they are shown, the keys and the colours.

use axiom_agent_api::picture::{Picture, Sort};
use unicode_width::UnicodeWidthChar;

use crate::wording::{counted, inert};

const MOST_COLUMNS: usize = 44;
const MOST_FIELDS: usize = 24;

/// The picture with every text as one short line, which a format has only to escape.
pub(super) fn legible(mut picture: Picture) -> Picture {
    picture.title = line(&picture.title);
    for card in &mut picture.cards {
        (card.title, card.caption) = (line(&card.title), line(&card.caption));
        if card.hidden_arrows > 0 {
            card.caption += &format!(" · {} hidden", card.hidden_arrows);
        }
        if card.fields.len() > MOST_FIELDS {
            let left_out = card.fields.drain(MOST_FIELDS - 1..).count();
            card.fields.push(("…".to_owned(), counted(left_out, "more field")));
        }
        for field in card.fields.iter_mut() {
            *field = (line(&field.0), line(&field.1));
        }
    }
    for arrow in picture.arrows.iter_mut().filter(|arrow| !arrow.label.is_empty()) {
        arrow.label = line(&arrow.label);
    }
    picture
}

/// `text` as one short line. It is never blank, since Graphviz and Mermaid refuse an empty label.
pub(super) fn line(text: &str) -> String {
    // XML has no way to write U+FFFE and U+FFFF.
    let text = inert(text)
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
        .replace(['\t', '\u{2028}', '\u{2029}'], " ");
    let mut columns = 0;
    let overflow = text.char_indices().find(|(_, character)| {
        columns += character.width().unwrap_or(1).max(1);
        columns > MOST_COLUMNS
    });
    match overflow {
        Some((end, _)) => format!("{}…", &text[..end]),
        None if text.trim().is_empty() => "(unnamed)".to_owned(),
        None => text,
    }
}

/// A name for a card that needs no quoting. It holds the id if it can, so that a small change makes
/// a small diff.
pub(super) fn key(picture: &Picture, card: usize) -> String {
    let is_plain = |id: &&str| {
        id.len() <= 64 && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    match picture.cards[card].id.map(|id| id.as_str()).filter(is_plain) {
        Some(id) => format!("n_{id}"),
        None => format!("n{card}"),
    }
}

pub(super) const INK: &str = "#1f2328";
pub(super) const FAINT_INK: &str = "#4d5560";
pub(super) const LINE: &str = "#6e7781";

pub(super) struct Paint {
    pub class: &'static str,
    pub fill: &'static str,
    pub dark_fill: &'static str,
    /// Stands out on light and on dark.
    pub stroke: &'static str,
}

pub(super) const SORTS: [Sort; 11] = [
    Sort::Outside,
    Sort::Event,
    Sort::Action,
    Sort::State,
    Sort::Table,
    Sort::Query,
    Sort::AccessRule,
    Sort::Entity,
    Sort::Workflow,
    Sort::Success,
    Sort::Failure,
];

/// Square corners mark what holds or describes data.
pub(super) fn has_square_corners(sort: Sort) -> bool {
    matches!(sort, Sort::State | Sort::Table | Sort::Entity)
}

pub(super) fn paint(sort: Sort) -> Paint {
    let (class, fill, dark_fill, stroke) = match sort {
        Sort::Outside => ("outside", "#fff1e0", "#3a2610", "#c9741a"),
        Sort::Event => ("event", "#f5ecff", "#2d2044", "#9467d6"),
        Sort::Action => ("action", "#e3f0ff", "#132a47", "#3b82d6"),
        Sort::State => ("state", "#e2f7e6", "#12301c", "#2f9a50"),
        Sort::Table => ("table", "#fdf6c8", "#35300c", "#a38a00"),
        Sort::Query => ("query", "#dcf7f7", "#0f3133", "#1b969c"),
        Sort::AccessRule => ("rule", "#ffe9ec", "#41191f", "#d4506a"),
        Sort::Entity => ("entity", "#f6f8fa", "#1c222b", "#7d8691"),
        Sort::Workflow => ("workflow", "#e6e8ff", "#1f2250", "#5b63d9"),
        Sort::Success => ("success", "#d3f2da", "#0f3a1d", "#1f883d"),
        Sort::Failure => ("failure", "#ffdedb", "#4a1512", "#cf3a30"),
    };
    Paint { class, fill, dark_fill, stroke }
}
