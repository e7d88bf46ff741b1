//! One order from two orders that both grew out of a third.

use std::hash::Hash;

use rustc_hash::FxHashSet;

use crate::align::displaced;

/// Each item of either side once. What a side added or moved stands where that side put it; in one
/// gap, ours come first. Removals are left to the caller, who knows whether the other side edited
/// the item.
pub(super) fn merged<T: Copy + Hash + Eq>(base: &[T], ours: &[T], theirs: &[T]) -> Vec<T> {
    let set = |items: &[T]| items.iter().copied().collect::<FxHashSet<_>>();
    let (in_ours, in_theirs) = (set(ours), set(theirs));
    let (placed_by_us, placed_by_them) =
        (set(&displaced(base, ours)), set(&displaced(base, theirs)));
    let follows_them = |item: &T| {
        !in_ours.contains(item) || (placed_by_them.contains(item) && !placed_by_us.contains(item))
    };
    // These are in the same order on both sides, and so cut both into the same number of gaps.
    let is_fixed = |item: &T| {
        in_ours.contains(item)
            && in_theirs.contains(item)
            && !placed_by_us.contains(item)
            && !placed_by_them.contains(item)
    };
    let (mut order, mut fixed) =
        (Vec::with_capacity(ours.len()), ours.iter().filter(|item| is_fixed(item)));
    for (our_gap, their_gap) in ours.split(is_fixed).zip(theirs.split(is_fixed)) {
        order.extend(our_gap.iter().filter(|item| !follows_them(item)));
        order.extend(their_gap.iter().filter(|item| follows_them(item)));
        order.extend(fixed.next());
    }
    order
}

/// Whether both sides reordered the items that all three have, and differently.
pub(super) fn is_disputed<T: Copy + Hash + Eq>(base: &[T], ours: &[T], theirs: &[T]) -> bool {
    let sets = [base, ours, theirs].map(|items| items.iter().collect::<FxHashSet<_>>());
    let [base, ours, theirs] = [base, ours, theirs].map(|items| {
        items.iter().filter(|item| sets.iter().all(|set| set.contains(item))).collect::<Vec<_>>()
    });
    base != ours && base != theirs && ours != theirs
}
