//! A graph file that is being typed in. What it reads as depends on its text alone, never on the
//! edits that led there.

use axiom_analysis::database::Database;
use axiom_analysis::index::Index;
use axiom_schema::{Id, with_stack};
use axiom_syntax::graph::{Graph, Unreadable, nodes_span};
use axiom_syntax::tree::{Token, Tree, tokens};
use rustc_hash::FxHashMap;

use crate::anchors::{Boundary, Opening};
use crate::piece::Piece;
use crate::{Edit, Span};

/// The text of a graph file, valid or not, with all that is known about it. Offsets are in bytes.
pub struct Buffer {
    pub(crate) text: String,
    /// None if no nodes were found, or if the anchors misled and one piece holds them all.
    opening: Option<Opening>,
    /// Between the braces of `nodes`. The pieces cover it. The rest of the text is the shell.
    pub(crate) nodes: Span,
    pub(crate) pieces: Vec<Piece>,
    /// Each node's piece, and its position there. Of a repeated key this has the first.
    pub(crate) places: FxHashMap<Id, (usize, usize)>,
    /// The graph that the shell alone holds, once it is repaired.
    shell: Graph,
    /// Its offset is one in [`Self::shell_text`].
    pub(crate) shell_error: Option<Unreadable>,
    pub(crate) database: Database,
}

fn empty_graph() -> Graph {
    Graph::parse(r#"{"nodes":{}}"#).expect("this is a graph")
}

impl Buffer {
    pub fn new(text: String) -> Self {
        let (shell, (opening, nodes, pieces, places, shell_error)) =
            (empty_graph(), Default::default());
        let database = Database::new(&shell);
        let mut buffer =
            Self { text, opening, nodes, pieces, places, shell, shell_error, database };
        with_stack(|| buffer.read(&(0..0), 0));
        buffer
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// With its broken nodes repaired. It is for asking about and for trying changes on, not for
    /// saving.
    pub fn graph(&self) -> &Graph {
        self.index().graph()
    }

    pub(crate) fn index(&self) -> &Index {
        self.database.index()
    }

    /// Replaces `span`, which is first clamped to the text and its characters.
    pub fn edit(&mut self, span: Span, text: &str) {
        let span = self.clamped(span);
        self.text.replace_range(span.clone(), text);
        with_stack(|| self.read(&span, text.len()));
    }

    /// Replaces all of the text, at the cost of what differs.
    pub fn set_text(&mut self, text: &str) {
        let Edit { span, text } = Edit::between(&self.text, text, 0);
        self.edit(span, &text);
    }

    pub(crate) fn clamped(&self, span: Span) -> Span {
        let end = self.text.floor_char_boundary(span.end);
        self.text.floor_char_boundary(span.start).min(end)..end
    }

    /// Catches up with the text, in which `length` bytes have taken the place of `replaced`.
    fn read(&mut self, replaced: &Span, length: usize) {
        let shift = |offset: usize| offset + length - replaced.len();
        let (old_opening, old_nodes) = (self.opening.clone(), self.nodes.clone());
        let is_opening_kept =
            old_opening.as_ref().is_some_and(|old| old.is_certain && old.offset <= replaced.start);
        if !is_opening_kept {
            self.opening = Opening::find(&self.text);
        }
        // An anchor at the edit may be gone, and then its piece joins the one before.
        let first =
            if is_opening_kept { self.piece_at(replaced.start).saturating_sub(1) } else { 0 };
        let (mut spans, mut kept) = (Vec::new(), self.pieces.len());
        self.nodes = self.text.len()..self.text.len();
        if let Some(opening) = &self.opening {
            let are_anchors_kept = old_opening.is_some_and(|old| old.anchors == opening.anchors);
            let mut start = if is_opening_kept { self.pieces[first].start } else { opening.offset };
            let end = loop {
                let next = match opening.boundary_after(&self.text, start) {
                    Boundary::End(end) => break spans.push_mut((start..end, true)).0.end,
                    Boundary::Node(next) => spans.push_mut((start..next, false)).0.end,
                };
                let was = (are_anchors_kept && next >= replaced.start + length)
                    .then(|| next + replaced.len() - length);
                match was.map(|was| self.pieces.binary_search_by_key(&was, |piece| piece.start)) {
                    Some(Ok(same @ 1..)) => {
                        kept = same;
                        break shift(old_nodes.end);
                    }
                    _ => start = next,
                }
            };
            self.nodes = opening.offset..end;
        }
        self.pieces[kept..].iter_mut().for_each(|piece| piece.start = shift(piece.start));
        let mut are_keys_kept = self.replace_pieces(first..kept, &spans);

        let first_error = self.pieces.iter().find_map(|piece| piece.error.as_ref());
        if let Some(nodes) =
            first_error.filter(|error| !error.is_certain).and_then(|_| nodes_span(&self.text))
        {
            (self.opening, self.nodes, are_keys_kept) = (None, nodes.clone(), false);
            self.replace_pieces(0..self.pieces.len(), &[(nodes, true)]);
        }

        let is_inside = is_opening_kept && self.opening.is_some() && replaced.end <= old_nodes.end;
        let is_shell_kept = is_inside && self.nodes.end == shift(old_nodes.end);
        if !is_shell_kept {
            self.read_shell();
        }
        let mut graph = self.graph().clone();
        if is_shell_kept && are_keys_kept && graph.frame().repeats.is_empty() {
            let read = self.pieces[first..][..spans.len()].iter().flat_map(|piece| &piece.nodes);
            read.for_each(|held| graph.put_node(held.node.clone()));
        } else {
            graph = self.assemble();
        }
        self.database.switch_to(&graph);
    }

    /// Returns whether the new pieces hold the same keys in the same places.
    fn replace_pieces(&mut self, old: Span, spans: &[(Span, bool)]) -> bool {
        let (text, graph) = (&self.text, self.graph());
        let read =
            |(span, is_last): &(Span, bool)| Piece::read(text, span.clone(), *is_last, graph);
        let runs =
            axiom_syntax::parallel::map_runs(spans, |run| run.iter().map(read).collect::<Vec<_>>());
        let new: Vec<_> = runs.into_iter().flatten().collect();
        let keys =
            |piece: &Piece| piece.nodes.iter().map(|held| held.node.key()).collect::<Vec<_>>();
        let are_keys_kept = self.pieces[old.clone()].iter().map(keys).eq(new.iter().map(keys));
        self.pieces.splice(old, new);
        are_keys_kept
    }

    fn assemble(&mut self) -> Graph {
        self.places.clear();
        let mut nodes = Vec::with_capacity(self.pieces.len());
        for (at, piece) in self.pieces.iter().enumerate() {
            for (position, held) in piece.nodes.iter().enumerate() {
                self.places.entry(held.node.key()).or_insert((at, position));
                nodes.push(held.node.clone());
            }
        }
        self.graph().with_nodes_in(None, &nodes, self.shell.frame())
    }

    fn read_shell(&mut self) {
        (self.shell, self.shell_error) = match Graph::parse(&self.shell_text()) {
            Ok(shell) => (shell, None),
            Err(error) => {
                let tree = Tree::value(&self.text, &self.shell_tokens());
                (
                    Graph::parse(&tree.repaired(&tree.root)).unwrap_or_else(|_| empty_graph()),
                    Some(error),
                )
            }
        };
    }

    pub(crate) fn shell_text(&self) -> String {
        [&self.text[..self.nodes.start], &self.text[self.nodes.end..]].concat()
    }

    /// Where an offset in [`Self::shell_text`] lies in the text.
    pub(crate) fn unshelled(&self, offset: usize) -> usize {
        if offset < self.nodes.start { offset } else { offset + self.nodes.len() }
    }

    pub(crate) fn shell_tokens(&self) -> Vec<Token> {
        tokens(&self.text, 0..self.nodes.start)
            .chain(tokens(&self.text, self.nodes.end..self.text.len()))
            .collect()
    }

    /// The last piece that starts at or before `offset`; failing that, the first.
    pub(crate) fn piece_at(&self, offset: usize) -> usize {
        self.pieces.partition_point(|piece| piece.start <= offset).saturating_sub(1)
    }

    pub(crate) fn piece_span(&self, at: usize) -> Span {
        self.pieces[at].start..self.pieces.get(at + 1).map_or(self.nodes.end, |next| next.start)
    }

    pub(crate) fn is_json(&self) -> bool {
        self.shell_error.is_none() && self.pieces.iter().all(|piece| piece.error.is_none())
    }
}
