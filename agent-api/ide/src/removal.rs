//! The edits of the text that a cascading `removeNode` comes to.

use axiom_edit::transaction::Removal;
use axiom_schema::{FileSpan, Id};
use axiom_syntax::tree::{Entry, escaped};
use rustc_hash::FxHashSet;

use crate::{Application, Edit, FileEdit, Span};

impl Application {
    /// A title, and edits by file and then by offset.
    pub(crate) fn removal(&self, id: Id) -> Option<(String, Vec<FileEdit>)> {
        let Removal { nodes, trims, .. } = Removal::plan(self.index(), id).ok()?;
        let mut members = self.edges_touching(&nodes);
        for node in &nodes {
            let symbol = self.node_symbol(*node)?;
            members.push(symbol.file.at(symbol.span));
        }
        let mut edits = self.deletions(members);
        for trim in trims {
            edits.push(self.rewriting(&trim.node, &trim.trimmed)?);
        }
        edits.sort_by_key(|it| (it.file, it.edit.span.start));
        let title = match nodes.len() - 1 {
            0 => format!("Remove `{id}`"),
            1 => format!("Remove `{id}` and `{}`", nodes[1]),
            more => format!("Remove `{id}` and {more} nodes that go with it"),
        };
        Some((title, edits))
    }

    fn edges_touching(&self, nodes: &[Id]) -> Vec<FileSpan> {
        let document = self.document();
        let outer = self.graph_file(document).map(|file| file.outer_text()).unwrap_or_default();
        if nodes.iter().all(|id| !outer.contains(&escaped(id.as_str()))) {
            return Vec::new();
        }
        let ids: FxHashSet<_> = nodes.iter().map(|id| id.as_str()).collect();
        let tree = self.outer_excerpt(document).tree;
        let edges = tree.member(&tree.root, "edges").map_or(&[][..], |edges| edges.value.entries());
        let mut touching = Vec::new();
        for Entry { key, value } in edges {
            let is_removed = |end| tree.string_at(value, end).is_some_and(|id| ids.contains(&*id));
            if is_removed("from") || is_removed("to") {
                touching.push(document.at(key.span.start..value.span.end));
            }
        }
        touching
    }

    fn deletions(&self, mut members: Vec<FileSpan>) -> Vec<FileEdit> {
        members.sort_by_key(|member| (member.file, member.span.start));
        let are_neighbours = |one: &FileSpan, next: &FileSpan| {
            one.file == next.file
                && self.text(one.file)[one.span.end..next.span.start].trim_ascii() == ","
        };
        let mut edits = Vec::new();
        for run in members.chunk_by(are_neighbours) {
            let (file, span) = (run[0].file, run[0].span.start..run[run.len() - 1].span.end);
            let span = with_comma(self.text(file), span);
            edits.push(Edit { span, text: String::new() }.in_file(file));
        }
        edits
    }
}

/// A run of members with the comma after it, or at the end of its object the one before.
fn with_comma(text: &str, Span { start, end }: Span) -> Span {
    let before = text[..start].trim_ascii_end();
    match text[end..].trim_ascii_start().strip_prefix(',') {
        Some(rest) => start..text.len() - rest.trim_ascii_start().len(),
        None => before.strip_suffix(',').unwrap_or(before).len()..end,
    }
}
