//! One file that holds nodes, valid or not: the document, or a file that it includes.
//!
//! What lies between the braces of `nodes` is cut into segments, and an edit has only the segments
//! that it touches read again. The rest of the file is called its outer text.

use std::sync::Arc;

use axiom_schema::{FileId, Id};
use axiom_syntax::graph::{
    Around, Frame, Graph, Nodes, Outline, SharedText, Shell, StoredNode, Style, UnreadableError,
    nodes_span,
};
use axiom_syntax::parallel;
use axiom_syntax::tree::{Token, Tree, tokens};
use rustc_hash::FxHashMap;

use crate::Span;
use crate::anchors::{Boundary, NodesStart};
use crate::segment::{Segment, SpannedNode};

pub(crate) struct GraphFile {
    pub id: FileId,
    pub text: SharedText,
    /// `None` if no nodes were found, or if one segment holds them all.
    start: Option<NodesStart>,
    /// Between the braces of `nodes`. The segments cover it.
    pub nodes_span: Span,
    pub segments: Vec<Segment>,
    /// Each node's segment, and its position there. Of a repeated key this has the first.
    places: FxHashMap<Id, (usize, usize)>,
    /// What the outer text holds, once it is repaired.
    pub outer: Outer,
    /// Its offset is one in [`Self::outer_text`].
    pub outer_error: Option<UnreadableError>,
    pub is_readable: bool,
}

/// What a file holds beside its nodes.
pub(crate) enum Outer {
    Document(Arc<Frame>),
    Included(Arc<Shell>),
}

/// What an edit did to a file.
pub(crate) enum Change {
    /// The nodes with these keys gave way to those of these segments.
    Nodes { old_keys: Vec<Id>, segments: Span },
    /// The outer text may differ too.
    Anything,
}

impl Outer {
    fn blank(file: FileId) -> Self {
        if file.is_document() {
            Self::Document(Graph::blank().frame().clone())
        } else {
            Self::Included(Arc::new(Shell::for_nodes(&Style::OneLine)))
        }
    }
}

/// Reads a text as `axiom check` does, without any repair.
fn read_strictly(
    file: FileId,
    text: &SharedText,
    relative: Option<&Graph>,
) -> Result<(Outer, Nodes), UnreadableError> {
    let read = if file.is_document() {
        lower(text, relative).map(|(frame, nodes)| (Outer::Document(Arc::new(frame)), nodes))
    } else {
        lower(text, relative).map(|(shell, nodes)| (Outer::Included(shell), nodes))
    };
    read.map_err(|error| error.in_file(file))
}

fn lower<T: Around>(
    text: &SharedText,
    relative: Option<&Graph>,
) -> Result<(T, Nodes), UnreadableError> {
    let outline = Outline::<T>::of(text)?;
    let texts = &outline.nodes;
    let runs = parallel::map(0..texts.run_count(), |run| texts.decode_run(run, relative));
    outline.finish(runs.iter(), relative)
}

impl GraphFile {
    fn unread(id: FileId, text: SharedText, outer: Outer) -> Self {
        let (start, nodes_span, segments, places, outer_error) = Default::default();
        let is_readable = true;
        Self { id, text, start, nodes_span, segments, places, outer, outer_error, is_readable }
    }

    /// A file that is ready to be typed in. Each node has a copy of its own text, so that the
    /// file's text can change in place.
    pub(crate) fn in_segments(id: FileId, text: SharedText, graph: &Graph) -> Self {
        let mut file = Self::unread(id, text, Outer::blank(id));
        file.follow_edit(&(0..0), 0, graph);
        file
    }

    /// A file as one segment, whose nodes are slices of `text`. Those that `relative` has are
    /// shared with it instead. `None` if the text needs repair.
    pub(crate) fn whole(id: FileId, text: &SharedText, relative: Option<&Graph>) -> Option<Self> {
        let (outer, nodes) = read_strictly(id, text, relative).ok()?;
        let start = NodesStart::find(text).filter(|start| start.is_certain)?.offset;
        let segment = Segment::of_decoded(start, nodes);
        let last_end = start + segment.nodes.last().map_or(0, |last| last.value.end);
        let mut file = Self::unread(id, text.clone(), outer);
        file.nodes_span = start..text.len() - text[last_end..].trim_ascii_start().len();
        file.segments.push(segment);
        file.index_places();
        Some(file)
    }

    /// Whether an edit would have only a part of it read again.
    pub(crate) fn is_in_segments(&self) -> bool {
        self.start.is_some()
    }

    /// Catches up with the text, in which `length` bytes have taken the place of `replaced`. Nodes
    /// whose text is unchanged are shared with `graph`.
    pub(crate) fn follow_edit(&mut self, replaced: &Span, length: usize, graph: &Graph) -> Change {
        let shift = |offset: usize| offset + length - replaced.len();
        let (old_start, old_end) = (self.start.clone(), self.nodes_span.end);
        let is_start_kept =
            old_start.as_ref().is_some_and(|old| old.is_certain && old.offset <= replaced.start);
        if !is_start_kept {
            self.start = NodesStart::find(&self.text);
        }
        // An anchor at the edit may be gone, and then its segment joins the one before.
        let first =
            if is_start_kept { self.segment_at(replaced.start).saturating_sub(1) } else { 0 };

        // Cut new segments, until one starts where an old one did. From there on all are kept.
        let (mut spans, mut first_kept) = (Vec::new(), self.segments.len());
        self.nodes_span = self.text.len()..self.text.len();
        if let Some(start) = &self.start {
            let are_anchors_kept = old_start.is_some_and(|old| old.anchors == start.anchors);
            let mut at = if is_start_kept { self.segments[first].start } else { start.offset };
            let end = loop {
                let next = match start.boundary_after(&self.text, at) {
                    Boundary::Node(next) => next,
                    Boundary::End(end) => {
                        spans.push((at..end, true));
                        break end;
                    }
                };
                spans.push((at..next, false));
                if are_anchors_kept && next >= replaced.start + length {
                    let was = next + replaced.len() - length;
                    if let Ok(same @ 1..) = self.segments.binary_search_by_key(&was, |it| it.start)
                    {
                        first_kept = same;
                        break shift(old_end);
                    }
                }
                at = next;
            };
            self.nodes_span = start.offset..end;
        }
        for segment in &mut self.segments[first_kept..] {
            segment.start = shift(segment.start);
        }
        let old = self.replace_segments(first..first_kept, &spans, graph);
        self.join_segments_if_misled(graph);

        let is_outer_kept = is_start_kept
            && self.start.is_some()
            && replaced.end <= old_end
            && self.nodes_span.end == shift(old_end);
        if !is_outer_kept {
            self.read_outer();
        }
        self.is_readable =
            self.outer_error.is_none() && self.segments.iter().all(|it| it.error.is_none());
        if !is_outer_kept {
            return Change::Anything;
        }
        let old_keys = old.iter().flat_map(Segment::keys).collect();
        Change::Nodes { old_keys, segments: first..first + spans.len() }
    }

    /// Each span comes with whether it is the file's last. Returns the old segments.
    fn replace_segments(
        &mut self,
        old: Span,
        spans: &[(Span, bool)],
        graph: &Graph,
    ) -> Vec<Segment> {
        let read = |(span, is_last): &(Span, bool)| {
            Segment::read(&self.text, span.clone(), *is_last, graph)
        };
        let runs = parallel::map_runs(spans, |run| run.iter().map(read).collect::<Vec<_>>());
        let new: Vec<_> = runs.into_iter().flatten().collect();
        let are_places_kept = old.len() == new.len()
            && self.segments[old.clone()].iter().zip(&new).all(|(a, b)| a.keys().eq(b.keys()));
        let old = self.segments.splice(old, new).collect();
        if !are_places_kept {
            self.index_places();
        }
        old
    }

    /// If segments fail to parse although the file is JSON, the anchors were wrong.
    fn join_segments_if_misled(&mut self, graph: &Graph) {
        let first_error = self.segments.iter().find_map(|segment| segment.error.as_ref());
        if first_error.is_some_and(|error| !error.is_certain)
            && let Some(span) = nodes_span(&self.text)
        {
            (self.start, self.nodes_span) = (None, span.clone());
            self.replace_segments(0..self.segments.len(), &[(span, true)], graph);
        }
    }

    fn index_places(&mut self) {
        self.places.clear();
        for (at, segment) in self.segments.iter().enumerate() {
            for (position, key) in segment.keys().enumerate() {
                self.places.entry(key).or_insert((at, position));
            }
        }
    }

    fn read_outer(&mut self) {
        let read = |text| Ok(read_strictly(self.id, &Arc::new(text), None)?.0);
        (self.outer, self.outer_error) = match read(self.outer_text()) {
            Ok(outer) => (outer, None),
            Err(error) => {
                let tree = Tree::value(&self.text, &self.outer_tokens());
                let repaired = read(tree.repaired(&tree.root));
                (repaired.unwrap_or_else(|_| Outer::blank(self.id)), Some(error))
            }
        };
    }

    /// What `axiom check` says of this file, if it cannot read it.
    pub(crate) fn strict_error(&self, graph: &Graph) -> Option<UnreadableError> {
        if self.is_readable {
            return None;
        }
        read_strictly(self.id, &self.text, Some(graph)).err()
    }

    /// Whether the text seems to hold nodes, although a syntax error keeps them from being found.
    pub(crate) fn hides_nodes(&self) -> bool {
        !self.is_readable && self.places.is_empty() && self.text.contains("\"kind\"")
    }

    /// Whether the outer text has the key `include`, perhaps with one of its quotes missing.
    pub(crate) fn mentions_include(&self) -> bool {
        let outer = self.outer_text();
        ["\"include\"", "\"include:", "include\":"].iter().any(|key| outer.contains(key))
    }

    /// The text with an empty `nodes`.
    pub(crate) fn outer_text(&self) -> String {
        [&self.text[..self.nodes_span.start], &self.text[self.nodes_span.end..]].concat()
    }

    /// Where an offset in [`Self::outer_text`] lies in the file.
    pub(crate) fn offset_of_outer(&self, offset: usize) -> usize {
        if offset < self.nodes_span.start { offset } else { offset + self.nodes_span.len() }
    }

    /// Their spans are those in the file.
    pub(crate) fn outer_tokens(&self) -> Vec<Token> {
        let (before, after) = (0..self.nodes_span.start, self.nodes_span.end..self.text.len());
        tokens(&self.text, before).chain(tokens(&self.text, after)).collect()
    }

    /// The last segment that starts at or before `offset`; failing that, the first.
    pub(crate) fn segment_at(&self, offset: usize) -> usize {
        self.segments.partition_point(|segment| segment.start <= offset).saturating_sub(1)
    }

    pub(crate) fn segment_span(&self, at: usize) -> Span {
        let end = self.segments.get(at + 1).map_or(self.nodes_span.end, |next| next.start);
        self.segments[at].start..end
    }

    /// Every node in the order of the text, those with a repeated key too.
    pub(crate) fn spanned_nodes(
        &self,
    ) -> impl DoubleEndedIterator<Item = (&Segment, &SpannedNode)> {
        self.segments.iter().flat_map(|segment| segment.nodes.iter().map(move |it| (segment, it)))
    }

    /// The first node with each key, in the order of the text.
    pub(crate) fn first_nodes(&self) -> impl Iterator<Item = (&Segment, &SpannedNode)> {
        self.spanned_nodes().filter(|(_, spanned)| {
            self.find(spanned.node.key()).is_some_and(|(_, first)| std::ptr::eq(first, *spanned))
        })
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Arc<StoredNode>> {
        self.spanned_nodes().map(|(_, spanned)| &spanned.node)
    }

    /// How many different keys its nodes have.
    pub(crate) fn key_count(&self) -> usize {
        self.places.len()
    }

    /// The first node with this key.
    pub(crate) fn find(&self, key: Id) -> Option<(&Segment, &SpannedNode)> {
        let (at, position) = *self.places.get(&key)?;
        Some((&self.segments[at], &self.segments[at].nodes[position]))
    }
}
