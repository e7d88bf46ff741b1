//! Adds, replaces and removes single nodes, without moving any other.

use std::sync::Arc;

use axiom_schema::Id;

use super::node::StoredNode;
use super::order::{self, Order};
use super::{Graph, Placed};

/// How far ahead of its follower an inserted node is put, at most. Undoing many removals inserts
/// node after node into one gap, and taking half of it each time would use it up after 24 of them.
const MAX_INSERTION_STEP: Order = 1 << 7;

impl Graph {
    /// Replaces the node with the same key where it stands, or adds this one to the document.
    pub fn put_node(&mut self, node: Arc<StoredNode>) {
        match self.placed(node.key()) {
            Some(placed) => self.place(placed.order, node),
            None => self.append_node(node, None),
        }
    }

    /// Adds a new node at the end of an included file, or without one of the document.
    pub fn append_node(&mut self, node: Arc<StoredNode>, included: Option<Id>) {
        let rank = self.rank(included);
        let last = self.nodes_at(rank).next_back().map(|(order, _)| order);
        self.place(order::after(last.unwrap_or(*order::keys_of(rank).start())), node);
    }

    /// Adds a node ahead of `next`, in whichever file that is. Without that node it goes into
    /// `included`, about where `order` says. It regains `order` if that still fits, so undoing many
    /// removals moves no other node.
    pub fn insert_node(
        &mut self,
        node: Arc<StoredNode>,
        included: Option<Id>,
        order: Order,
        next: Option<Id>,
    ) {
        let next = next.and_then(|next| self.placed(next)).map(|placed| placed.order);
        let keys = order::keys_of(next.map_or_else(|| self.rank(included), order::rank_of));
        let is_in_file = order > *keys.start() && keys.contains(&order);
        let follower = self.in_order.get_next(&order).map(|(order, _)| *order);
        let follower = follower.filter(|follower| is_in_file && keys.contains(follower));
        match next.or(follower) {
            ahead_of if is_in_file && ahead_of == follower && follower != Some(order) => {
                self.place(order, node);
            }
            Some(next) => self.place_before(next, node),
            None => self.append_node(node, included),
        }
    }

    fn place_before(&mut self, next: Order, node: Arc<StoredNode>) {
        let start = *order::keys_of(order::rank_of(next)).start();
        let previous =
            self.in_order.get_prev(&(next - 1)).map_or(0, |(order, _)| *order).max(start);
        let mut order = next - ((next - previous) / 2).min(MAX_INSERTION_STEP);
        let mut moving = self.in_order.get(&order).cloned();
        self.place(order, node);
        // Where the gap is used up, each follower in the way moves along by one.
        while let Some(node) = moving {
            let is_first = self.placed(node.key()).is_some_and(|first| first.order == order);
            order += 1;
            moving = self.in_order.get(&order).cloned();
            if is_first {
                self.place(order, node);
            } else {
                self.in_order.insert(order, node);
            }
        }
    }

    pub fn remove_node(&mut self, id: Id) -> Option<Arc<StoredNode>> {
        let placed = self.by_id.remove(&id.address())?;
        self.in_order.remove(&placed.order)
    }

    fn place(&mut self, order: Order, node: Arc<StoredNode>) {
        let file = self.frame.path_at(order::rank_of(order));
        self.in_order.insert(order, node.clone());
        self.by_id.insert(node.key().address(), Placed { order, file, node });
    }
}
