//! The edits of the text that a cascading `removeNode` comes to.

use axiom_edit::transaction::Removal;
use axiom_schema::Id;
use axiom_syntax::tree::{Entry, escaped};
use rustc_hash::FxHashSet;

use crate::{Buffer, Edit, Span};

impl Buffer {
    /// A title, and edits in the order of the text.
    pub(crate) fn removal(&self, id: Id) -> Option<(String, Vec<Edit>)> {
        let Removal { nodes, trims, .. } = Removal::plan(self.index(), id).ok()?;
        let mut members =
            nodes.iter().map(|id| Some(self.node_symbol(*id)?.span)).collect::<Option<Vec<_>>>()?;
        members.extend(self.edges_touching(&nodes));
        let mut edits = self.deletions(members);
        for trim in trims {
            let mut value = trim.node.to_value();
            trim.apply(&mut value).ok()?;
            edits.push(self.rewriting(&trim.node, &value)?);
        }
        edits.sort_by_key(|edit| edit.span.start);
        let title = match nodes.len() - 1 {
            0 => format!("Remove `{id}`"),
            1 => format!("Remove `{id}` and `{}`", nodes[1]),
            more => format!("Remove `{id}` and {more} nodes that go with it"),
        };
        Some((title, edits))
    }

    fn edges_touching(&self, nodes: &[Id]) -> Vec<Span> {
        let shell = self.shell_text();
        if nodes.iter().all(|id| !shell.contains(&escaped(id.as_str()))) {
            return Vec::new();
        }
        let ids: FxHashSet<_> = nodes.iter().map(|id| id.as_str()).collect();
        let tree = self.shell_site().tree;
        let touches = |edge: &&Entry| {
            ["from", "to"]
                .into_iter()
                .any(|end| tree.string_at(&edge.value, end).is_some_and(|id| ids.contains(&*id)))
        };
        let edges = tree.member(&tree.root, "edges").map_or(&[][..], |edges| edges.value.entries());
        edges.iter().filter(touches).map(|edge| edge.key.span.start..edge.value.span.end).collect()
    }

    /// Each run of neighbours takes the comma after it, or at the end of its object the one before.
    fn deletions(&self, mut members: Vec<Span>) -> Vec<Edit> {
        members.sort_by_key(|member| member.start);
        let runs = members.chunk_by(|one, next| self.text[one.end..next.start].trim_ascii() == ",");
        let deletion = |run: &[Span]| {
            let (start, end) = (run[0].start, run[run.len() - 1].end);
            let before = self.text[..start].trim_ascii_end();
            let span = match self.text[end..].trim_ascii_start().strip_prefix(',') {
                Some(rest) => start..self.text.len() - rest.trim_ascii_start().len(),
                None => before.strip_suffix(',').unwrap_or(before).len()..end,
            };
            Edit { span, text: String::new() }
        };
        runs.map(deletion).collect()
    }
}
