//! The members of every list, in several shards so that the cores can fill them side by side.

use std::hash::BuildHasher;
use std::sync::Arc;

use axiom_schema::Id;
use axiom_syntax::graph::{Order, StoredNode};
use axiom_syntax::parallel;
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::list::List;
use super::members::Members;

const SHARDS: usize = 8;

pub(super) struct Lists([Shard; SHARDS]);

/// A graph has two or three lists for each node, and a hash table is up to half empty. So the table
/// holds only positions, and the lists lie close together.
struct Shard {
    positions: HashTable<u32>,
    lists: Vec<(List, Members)>,
}

fn hash(list: List) -> u64 {
    FxBuildHasher.hash_one(list)
}

/// A table takes its buckets from the lowest bits of the hash and its tags from the highest, so the
/// shard comes from the middle.
fn shard_of(list: List) -> usize {
    (hash(list) >> 40) as usize % SHARDS
}

impl Lists {
    /// `nodes` are in document order.
    pub(super) fn of(nodes: &[(Order, &Arc<StoredNode>)]) -> Self {
        let mut shards = [(); SHARDS].map(|()| Shard::with_capacity(3 * nodes.len() / SHARDS));
        for batch in parallel::batches(nodes.len()) {
            let runs = parallel::map_runs(&nodes[batch], joined_by);
            parallel::for_each_share(&mut shards, nodes.len(), |at, shard| {
                for (list, member) in runs.iter().flat_map(|run| &run[at]) {
                    let members = shard.get_or_add(*list);
                    if members.last() != Some(member) {
                        members.push(*member);
                    }
                }
            });
        }
        Self(shards)
    }

    pub(super) fn get(&self, list: List) -> &[(Order, Id)] {
        let shard = &self.0[shard_of(list)];
        shard.position(list).map_or(&[], |at| &shard.lists[at].1)
    }

    /// A list that `change` leaves empty is dropped.
    pub(super) fn update(&mut self, list: List, change: impl FnOnce(&mut Members)) {
        let shard = &mut self.0[shard_of(list)];
        let members = shard.get_or_add(list);
        change(members);
        if members.is_empty() {
            shard.remove(list);
        }
    }
}

impl Shard {
    fn with_capacity(lists: usize) -> Self {
        Self { positions: HashTable::with_capacity(lists), lists: Vec::with_capacity(lists) }
    }

    fn position(&self, list: List) -> Option<usize> {
        let found = self.positions.find(hash(list), |at| self.lists[*at as usize].0 == list);
        found.map(|at| *at as usize)
    }

    fn get_or_add(&mut self, list: List) -> &mut Members {
        let at = self.position(list).unwrap_or_else(|| {
            let (at, lists) = (self.lists.len(), &mut self.lists);
            lists.push((list, Members::new()));
            self.positions.insert_unique(hash(list), at as u32, |at| hash(lists[*at as usize].0));
            at
        });
        &mut self.lists[at].1
    }

    /// The last list takes the place of the removed one.
    fn remove(&mut self, list: List) {
        let Some(at) = self.position(list) else { return };
        if let Ok(entry) = self.positions.find_entry(hash(list), |found| *found as usize == at) {
            entry.remove();
        }
        self.lists.swap_remove(at);
        let last = self.lists.len();
        if let Some((moved, _)) = self.lists.get(at)
            && let Some(position) = self.positions.find_mut(hash(*moved), |it| *it as usize == last)
        {
            *position = at as u32;
        }
    }
}

/// By shard, each list that one of the nodes joins.
fn joined_by(nodes: &[(Order, &Arc<StoredNode>)]) -> [Vec<(List, (Order, Id))>; SHARDS] {
    let mut joined = [(); SHARDS].map(|()| Vec::with_capacity(nodes.len()));
    for (order, node) in nodes {
        List::for_each_of(node, |list| joined[shard_of(list)].push((list, (*order, node.key()))));
    }
    joined
}
