//! Joins the lowered files of an application into a [`Graph`].
//!
//! It edits a copy of an earlier version rather than starting afresh, so that the two share what
//! did not change and are cheap to compare.

use std::sync::Arc;

use axiom_schema::Id;
use imbl::OrdMap;
use imbl::ordmap::Entry;
use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::{Frame, IncludedFile, Repeat};
use super::node::StoredNode;
use super::order::{self, Order, Rank};
use super::shell::Shell;
use super::{Graph, Placed};

/// What an included file holds.
#[derive(Clone)]
pub struct NodesFile {
    pub path: Id,
    pub shell: Arc<Shell>,
    pub nodes: Arc<[Arc<StoredNode>]>,
}

impl Graph {
    /// The application with this frame, these nodes in its document, and those of `files` that the
    /// frame includes. It keeps the policies of `relative`. There may be at most
    /// [`crate::include::MAX_INCLUDED_FILES`] files, each with a path of its own.
    pub fn assemble(
        mut frame: Frame,
        own_nodes: &[Arc<StoredNode>],
        files: Vec<NodesFile>,
        relative: Option<&Self>,
    ) -> Self {
        let mut keyed = Vec::new();
        for file in files {
            if let Some(key) = frame.includes.sort_key(file.path.as_str()) {
                keyed.push((key, file));
            }
        }
        keyed.sort_by_key(|(key, _)| *key);
        let files: Vec<_> = keyed.into_iter().map(|(_, file)| file).collect();

        let old_files = relative.map_or(&[][..], |old| &old.frame.included);
        let old_ranks: FxHashMap<_, _> = old_files.iter().map(|it| (it.path, it.rank)).collect();
        let kept: Vec<_> = files.iter().map(|file| old_ranks.get(&file.path).copied()).collect();
        let ranks = order::ranks(&kept);

        let mut turnover = Turnover { old: relative, left: Vec::new(), joined: Vec::new() };
        turnover.replace_file(None, 0, true, own_nodes);
        let mut staying = FxHashSet::default();
        for ((file, rank), old_rank) in files.iter().zip(&ranks).zip(kept) {
            let same_rank = old_rank.filter(|old| old == rank);
            staying.extend(same_rank);
            turnover.replace_file(Some(file.path), *rank, same_rank.is_some(), &file.nodes);
        }
        for gone in old_files.iter().filter(|file| !staying.contains(&file.rank)) {
            turnover.replace_file(None, gone.rank, true, &[]);
        }

        let ranked = files.iter().zip(ranks);
        frame.included = ranked
            .map(|(file, rank)| IncludedFile { path: file.path, shell: file.shell.clone(), rank })
            .collect();
        turnover.apply(frame)
    }

    /// A relative of this graph with these nodes in one of its files: an included one, or without a
    /// path the document. All that lies around the document's nodes is as in `frame`.
    pub fn with_nodes_in(
        &self,
        included: Option<Id>,
        nodes: &[Arc<StoredNode>],
        frame: &Frame,
    ) -> Self {
        let mut turnover = Turnover { old: Some(self), left: Vec::new(), joined: Vec::new() };
        let rank = self.rank(included);
        turnover.replace_file(included, rank, true, nodes);
        turnover.apply(Frame {
            included: self.frame.included.clone(),
            skipped: self.frame.skipped.clone(),
            document_file: self.frame.document_file,
            policies_file: self.frame.policies_file,
            ..frame.clone()
        })
    }

    /// What each included file holds, in order.
    pub fn nodes_files(&self) -> Vec<NodesFile> {
        let content = |file: &IncludedFile| NodesFile {
            path: file.path,
            shell: file.shell.clone(),
            nodes: self.nodes_at(file.rank).map(|(_, node)| node.clone()).collect(),
        };
        self.frame.included.iter().map(content).collect()
    }

    /// The nodes of an included file, or without a path those of the document. Repeats too.
    pub fn nodes_in(&self, included: Option<Id>) -> Vec<Arc<StoredNode>> {
        self.nodes_at(self.rank(included)).map(|(_, node)| node.clone()).collect()
    }

    /// This graph with other included files. Those that its `include` does not match are left out.
    pub fn with_nodes_files(&self, files: Vec<NodesFile>) -> Self {
        Self::assemble(Frame::clone(&self.frame), &self.nodes_in(None), files, Some(self))
    }
}

/// The places that an earlier graph must lose and gain.
struct Turnover<'a> {
    old: Option<&'a Graph>,
    left: Vec<(Order, Id)>,
    joined: Vec<Placed>,
}

impl Turnover<'_> {
    /// Gives the file with this rank these nodes. If it `had_rank` in the old graph too, its nodes
    /// that have not changed stay in place.
    fn replace_file(
        &mut self,
        file: Option<Id>,
        rank: Rank,
        had_rank: bool,
        nodes: &[Arc<StoredNode>],
    ) {
        let old = self.old.filter(|_| had_rank);
        let old_nodes = || old.into_iter().flat_map(|old| old.nodes_at(rank));
        if old_nodes().map(|(_, node)| Arc::as_ptr(node)).eq(nodes.iter().map(Arc::as_ptr)) {
            return;
        }
        self.joined.reserve(nodes.len());
        let keys = order::keys_of(rank);
        let last_old = old_nodes().next_back().map_or(0, |(order, _)| order);
        let mut old_nodes = old_nodes().peekable();
        let mut order = *keys.start();
        for node in nodes {
            let was = old.and_then(|old| old.placed(node.key())).map(|placed| placed.order);
            order = match was.filter(|was| *was > order && keys.contains(was)) {
                Some(was) => was,
                // The smallest step, so that the old nodes that follow can keep their keys.
                None if order < last_old => order + 1,
                None => order::after(order),
            };
            let mut stays = false;
            while let Some((at, old_node)) = old_nodes.next_if(|(at, _)| *at <= order) {
                stays = at == order && Arc::ptr_eq(old_node, node);
                if !stays {
                    self.left.push((at, old_node.key()));
                }
            }
            if !stays {
                self.joined.push(Placed { order, file, node: node.clone() });
            }
        }
        self.left.extend(old_nodes.map(|(order, node)| (order, node.key())));
    }

    fn apply(self, mut frame: Frame) -> Graph {
        let Self { old, left, mut joined } = self;
        let mut in_order = old.map_or_else(OrdMap::new, |old| old.in_order.clone());
        let mut by_id = old.map_or_else(OrdMap::new, |old| old.by_id.clone());
        for (order, id) in left {
            in_order.remove(&order);
            if by_id.get(&id.address()).is_some_and(|first| first.order == order) {
                by_id.remove(&id.address());
            }
        }
        // A repeat that stays may have become the first of its id, so it is placed again.
        let mut old_repeats = Vec::new();
        if old.is_some_and(|old| !old.frame.repeats.is_empty()) {
            for (&order, node) in &in_order {
                if by_id.get(&node.key().address()).is_none_or(|first| first.order != order) {
                    let file = frame.path_at(order::rank_of(order));
                    old_repeats.push(Placed { order, file, node: node.clone() });
                }
            }
        }
        for placed in in_two_passes(&joined) {
            in_order.insert(placed.order, placed.node.clone());
        }
        joined.extend(old_repeats);

        // Inserting in the map's own order touches far less memory.
        joined.sort_unstable_by_key(|placed| placed.node.key().address());
        let mut repeats = Vec::new();
        for placed in in_two_passes(&joined).cloned() {
            match by_id.entry(placed.node.key().address()) {
                Entry::Vacant(free) => _ = free.insert(placed),
                Entry::Occupied(first) if first.get().order < placed.order => repeats.push(placed),
                Entry::Occupied(mut later) => repeats.push(later.insert(placed)),
            }
        }
        repeats.sort_by_key(|placed| placed.order);
        let repeat = |Placed { file, node, .. }: &Placed| Repeat {
            id: node.key(),
            file: frame.file(*file),
            first_file: frame.file(by_id[&node.key().address()].file),
        };
        frame.repeats = repeats.iter().map(repeat).collect();
        let policies = old.and_then(|old| old.policies.clone());
        Graph { by_id, in_order, frame: Arc::new(frame), policies }
    }
}

/// The items at even positions, then the others. Sorted keys that are inserted one after another
/// leave each leaf of a B-tree half empty, and the second pass fills it.
fn in_two_passes<T>(sorted: &[T]) -> impl Iterator<Item = &T> {
    sorted.iter().step_by(2).chain(sorted.iter().skip(1).step_by(2))
}
