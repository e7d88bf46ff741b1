//! The members of every list, in several maps so that the cores can fill them side by side.

use std::hash::BuildHasher;
use std::sync::Arc;

use axiom_schema::Id;
use axiom_syntax::graph::{Order, StoredNode};
use axiom_syntax::parallel;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::list::List;
use super::members::Members;

const SHARDS: usize = 8;

pub(super) struct Lists([FxHashMap<List, Members>; SHARDS]);

/// A map takes its buckets from the lowest bits of the hash and its tags from the highest, so the
/// shard comes from the middle.
fn shard_of(list: List) -> usize {
    (FxBuildHasher.hash_one(list) >> 40) as usize % SHARDS
}

impl Lists {
    /// `nodes` are in document order.
    pub(super) fn of(nodes: &[(Order, &Arc<StoredNode>)]) -> Self {
        let capacity = 2 * nodes.len() / SHARDS;
        let mut shards =
            [(); SHARDS].map(|()| FxHashMap::with_capacity_and_hasher(capacity, FxBuildHasher));
        for batch in parallel::batches(nodes.len()) {
            let runs = parallel::map_runs(&nodes[batch], joined_by);
            parallel::for_each_share(&mut shards, nodes.len(), |at, shard| {
                for (list, member) in runs.iter().flat_map(|run| &run[at]) {
                    let members: &mut Members = shard.entry(*list).or_default();
                    if members.last() != Some(member) {
                        members.push(*member);
                    }
                }
            });
        }
        Self(shards)
    }

    pub(super) fn get(&self, list: List) -> &[(Order, Id)] {
        self.0[shard_of(list)].get(&list).map_or(&[], |members| members)
    }

    /// A list that `change` leaves empty is dropped.
    pub(super) fn update(&mut self, list: List, change: impl FnOnce(&mut Members)) {
        let shard = &mut self.0[shard_of(list)];
        let members = shard.entry(list).or_default();
        change(members);
        if members.is_empty() {
            shard.remove(&list);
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
