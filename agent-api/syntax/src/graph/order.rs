//! The keys that keep nodes in order. They leave gaps, so that an edit moves no other node or file.

use std::ops::RangeInclusive;

/// A node's place in the application: the rank of its file, then its position in that file.
pub type Order = u64;

/// A file's place. The document has rank 0.
pub(super) type Rank = u16;

const POSITION_BITS: u32 = Order::BITS - Rank::BITS;

/// Between nodes that are added at the end of a file.
const GAP: Order = 1 << 24;

pub(super) fn rank_of(order: Order) -> Rank {
    (order >> POSITION_BITS) as Rank
}

/// All the keys of one file. No node has the first, so there is always room ahead of a node.
pub(super) fn keys_of(rank: Rank) -> RangeInclusive<Order> {
    let start = Order::from(rank) << POSITION_BITS;
    start..=start | ((1 << POSITION_BITS) - 1)
}

/// The key for a node that follows the last of its file.
pub(super) fn after(last: Order) -> Order {
    // Millions of additions and removals can use up half of a file's keys. The other half then
    // lasts for 2^47 more.
    let is_crowded = last & (1 << (POSITION_BITS - 1)) != 0;
    last + if is_crowded { 1 } else { GAP }
}

/// Rising ranks for a list of files. Each keeps the rank that it had, if all of those still fit.
pub(super) fn ranks(old: &[Option<Rank>]) -> Vec<Rank> {
    let mut ranks = Vec::with_capacity(old.len());
    for run in old.split_inclusive(Option::is_some) {
        let below = ranks.last().map_or(0, |rank| usize::from(*rank));
        let kept = run.last().copied().flatten();
        let above = kept.map_or(1 << Rank::BITS, usize::from);
        let new_files = run.len() - usize::from(kept.is_some());
        let step = above.saturating_sub(below) / (new_files + 1);
        if step == 0 {
            assert!(old.len() < 1 << Rank::BITS, "the number of files is limited");
            return self::ranks(&vec![None; old.len()]);
        }
        ranks.extend((1..=new_files).map(|count| (below + count * step) as Rank));
        ranks.extend(kept);
    }
    ranks
}

#[cfg(test)]
mod tests {
    use super::ranks;

    #[test]
    fn files_keep_their_ranks_while_there_is_room() {
        assert_eq!(ranks(&[None, Some(10), None, None, Some(40)]), [5, 10, 20, 30, 40]);
        assert_eq!(ranks(&[Some(10), None, Some(11)]), [16384, 32768, 49152]);
        assert_eq!(ranks(&[Some(11), Some(10)]), [21845, 43690]);
    }
}
