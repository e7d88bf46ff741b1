//! All of a file's text but its nodes and its edges.

use std::fmt;

use super::layout::{Closing, Member, Slice, Style, offset_in};

/// Whether a shell keeps only the key of this top-level member, and not its value.
pub fn is_hollow(key: &str) -> bool {
    matches!(key, "nodes" | "edges")
}

#[derive(Clone)]
pub struct Shell {
    pub(super) style: Style,
    /// The top-level members. Those that [`Self::write`] fills in have no value.
    pub(super) members: Vec<Member>,
    /// The BOM and whitespace before the opening brace.
    opening: String,
    /// From the end of the last member to the end of the file.
    ending: String,
    nodes_closing: Closing,
}

impl Shell {
    /// `top` has the members of the file, and the whitespace before its closing brace;
    /// `nodes_closing` is that of `nodes`. `members` are those of `top`, as they are to be kept.
    pub(super) fn new(
        text: &str,
        (top, closing): &(Vec<Slice>, &str),
        (has_nodes, nodes_closing): (bool, &str),
        members: Vec<Member>,
    ) -> Self {
        let style = Style::of(top);
        Self {
            members,
            opening: text[..offset_in(text, top[0].text) - 1].into(),
            ending: text[offset_in(text, closing)..].into(),
            nodes_closing: Closing::new(nodes_closing, has_nodes, &style, 1),
            style,
        }
    }

    /// That of a new file of nodes.
    pub fn for_nodes(style: &Style) -> Self {
        let line_end = if *style == Style::OneLine { "\n".into() } else { style.line_start(0) };
        Self {
            members: vec![style.hollow_member(axiom_schema::Id::new("nodes"))],
            opening: String::new(),
            ending: format!("{}}}{line_end}", style.line_start(0)),
            nodes_closing: Closing::new("", false, style, 1),
            style: style.clone(),
        }
    }

    pub fn style(&self) -> &Style {
        &self.style
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// `edges` writes the value of a hollow `edges`, which only a document has.
    pub(super) fn write<'a>(
        &self,
        out: &mut fmt::Formatter,
        mut nodes: impl Iterator<Item = &'a Member>,
        edges: impl Fn(&mut fmt::Formatter) -> fmt::Result,
    ) -> fmt::Result {
        out.write_str(&self.opening)?;
        for (index, member) in self.members.iter().enumerate() {
            let (before, after) = member.surroundings();
            write!(out, "{}{before}", if index == 0 { '{' } else { ',' })?;
            match (member.key.as_str(), member.value()) {
                ("nodes", _) => self.nodes_closing.write_object(out, &mut nodes)?,
                ("edges", "") => edges(out)?,
                (_, value) => out.write_str(value)?,
            }
            out.write_str(after)?;
        }
        out.write_str(&self.ending)
    }
}
