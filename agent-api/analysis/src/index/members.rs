//! The nodes on one list of the index, in document order.

use axiom_schema::Id;
use axiom_syntax::graph::Order;
use smallvec::SmallVec;

pub(super) type Members = SmallVec<[(Order, Id); 1]>;

/// The nodes that leave one list, and those that join it, when the index moves to another graph.
#[derive(Default)]
pub(super) struct Turnover {
    pub left: SmallVec<[Order; 2]>,
    pub joined: Members,
}

impl Turnover {
    /// However many come and go, those that stay are shifted at most twice. A node that takes the
    /// place of another, as in a rename, is written over it and shifts none.
    pub(super) fn apply(self, members: &mut Members) {
        let Self { mut left, mut joined } = self;
        let position = |members: &[(Order, Id)], order| {
            members.binary_search_by_key(&order, |member| member.0)
        };
        left.sort_unstable();
        joined.sort_unstable_by_key(|member| member.0);
        // A newcomer with the order key of a member replaces it, and so neither leaves nor joins.
        left.retain(|order| position(&joined, *order).is_err());
        joined.retain(|new| position(members, new.0).map(|at| members[at] = *new).is_err());

        // Close the gaps, front to back.
        let gaps = left.iter().filter_map(|order| position(members, *order).ok());
        let gaps: SmallVec<[_; 4]> = gaps.chain([members.len()]).collect();
        for (closed, pair) in gaps.windows(2).enumerate() {
            members.copy_within(pair[0] + 1..pair[1], pair[0] - closed);
        }
        let mut unmoved = members.len() + 1 - gaps.len();
        members.truncate(unmoved);
        // Grow the list, then merge the newcomers in from the back, so that no member moves twice.
        members.extend_from_slice(&joined);
        for (earlier, new) in joined.into_iter().enumerate().rev() {
            let at = members[..unmoved].partition_point(|member| member.0 < new.0);
            members.copy_within(at..unmoved, at + earlier + 1);
            (members[at + earlier], unmoved) = (new, at);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_list_follows_an_ordered_map() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut members, mut model) = (Members::new(), BTreeMap::new());
        for round in 0..500 {
            let (mut turnover, id) = (Turnover::default(), Id::new(&format!("node{round}")));
            let mut orders: Vec<Order> = (0..30).collect();
            random.shuffle(&mut orders);
            for &order in &orders[..random.usize(..=30)] {
                turnover.left.extend(model.remove(&order).map(|_| order));
                if random.bool() {
                    turnover.joined.push((order, id));
                    model.insert(order, id);
                }
            }
            turnover.apply(&mut members);
            assert_eq!(members.to_vec(), Vec::from_iter(model.clone()));
        }
    }
}
