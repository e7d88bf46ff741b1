//! A Graphviz graph.

use axiom_agent_api::picture::{Card, Picture};
use quick_xml::escape::escape;

use super::look::{FAINT_INK, INK, LINE, Paint, has_square_corners, key, paint};

pub(super) fn render(picture: &Picture) -> String {
    let mut text = format!(
        "digraph {{
  graph [rankdir=LR, nodesep=0.2, ranksep=0.4]
  node [shape=box, fontname=Helvetica, fontsize=12, fontcolor=\"{INK}\"]
  edge [fontname=Helvetica, fontsize=10, fontcolor=\"{FAINT_INK}\", color=\"{LINE}\", arrowsize=0.7]
"
    );
    for (at, card) in picture.cards.iter().enumerate() {
        let Paint { fill, stroke, .. } = paint(card.sort);
        let corners = if has_square_corners(card.sort) { "" } else { ",rounded" };
        let pen = if card.is_focus { ", penwidth=3" } else { "" };
        let look =
            format!("style=\"filled{corners}\", fillcolor=\"{fill}\", color=\"{stroke}\"{pen}");
        text += &format!("  {} [{look}, label=<{}>]\n", key(picture, at), table(card));
    }
    for arrow in &picture.arrows {
        let mut look = Vec::new();
        if !arrow.label.is_empty() {
            look.push(format!("label=<{}>", escaped(&arrow.label)));
        }
        if arrow.is_deferred {
            look.push("style=dashed".to_owned());
        }
        let look = if look.is_empty() { String::new() } else { format!(" [{}]", look.join(", ")) };
        text += &format!("  {} -> {}{look}\n", key(picture, arrow.from), key(picture, arrow.to));
    }
    text + "}\n"
}

fn table(card: &Card) -> String {
    let small =
        |text| format!(r#"<font point-size="10" color="{FAINT_INK}">{}</font>"#, escaped(text));
    let mut rows = format!(
        r#"<tr><td colspan="2"><b>{}</b></td></tr><tr><td colspan="2">{}</td></tr>"#,
        escaped(&card.title),
        small(&card.caption)
    );
    for (name, type_name) in &card.fields {
        let (name, type_name) = (escaped(name), small(type_name));
        rows +=
            &format!(r#"<tr><td align="left">{name}  </td><td align="left">{type_name}</td></tr>"#);
    }
    format!(r#"<table border="0" cellspacing="0" cellpadding="1">{rows}</table>"#)
}

/// Graphviz expands `\N` and its like in HTML labels too.
fn escaped(text: &str) -> String {
    escape(text).replace('\\', "\\\\")
}
