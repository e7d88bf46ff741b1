//! Which item of a changed list was which item of the old one.
//!
//! Values carry no record of where they were read, so this goes by their content and position. It
//! only decides whose unknown keys and layout an item keeps, never what the item says.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use serde_json::Value;

/// Past this many pairs, items that were both edited and shifted count as new.
const MOST_COMPARISONS: usize = 10_000;

/// For each item of `new`, the position of the item of `old` that it comes from, if any. No old
/// item is given twice. `to_json` is called only for the items between the first difference and the
/// last.
pub fn pair_items<'a, T>(
    old: &'a [T],
    new: &'a [T],
    is_same: impl Fn(&T, &T) -> bool,
    to_json: impl Fn(&'a T) -> Cow<'a, Value>,
) -> Vec<Option<usize>> {
    let start = old.iter().zip(new).take_while(|(a, b)| is_same(a, b)).count();
    let from_end = old[start..].iter().rev().zip(new[start..].iter().rev());
    let end = from_end.take_while(|(a, b)| is_same(a, b)).count();
    let (old_end, new_end) = (old.len() - end, new.len() - end);

    let mut origins: Vec<_> = (0..start).map(Some).collect();
    origins.resize(new_end, None);
    origins.extend((old_end..old.len()).map(Some));

    let is_same_length = old.len() == new.len();
    let mut old_left = Vec::from_iter(start..old_end);
    let mut new_left = Vec::from_iter(start..new_end);
    if is_same_length {
        // Every item counts as edited where it stands, unless one turns out to have moved.
        for &position in &new_left {
            origins[position] = Some(position);
        }
        new_left.retain(|&position| !is_same(&old[position], &new[position]));
        old_left.clone_from(&new_left);
    }
    if old_left.is_empty() || new_left.len() <= usize::from(is_same_length) {
        return origins;
    }

    let with_json = |items: &'a [T], positions: &[usize]| -> Vec<Item<'a>> {
        positions.iter().map(|&position| (position, to_json(&items[position]))).collect()
    };
    let (mut old_items, mut new_items) = (with_json(old, &old_left), with_json(new, &new_left));
    let mut pairs = take_equal(&mut old_items, &mut new_items);
    if is_same_length && pairs.is_empty() && !has_moved_id(&old_items, &new_items) {
        return origins;
    }
    pairs.extend(most_alike(&old_items, &new_items));
    for position in new_left {
        origins[position] = None;
    }
    for (from, to) in pairs {
        origins[to] = Some(from);
    }
    origins
}

/// An item's position in its list, and its JSON.
type Item<'a> = (usize, Cow<'a, Value>);

/// Removes the items that are equal from both lists, and returns their old and new positions.
fn take_equal(old: &mut Vec<Item>, new: &mut Vec<Item>) -> Vec<(usize, usize)> {
    let mut unpaired = FxHashMap::<&Value, VecDeque<usize>>::default();
    for (position, json) in old.iter() {
        unpaired.entry(json).or_default().push_back(*position);
    }
    let mut pairs = Vec::new();
    for (to, json) in std::mem::take(new) {
        match unpaired.get_mut(&*json).and_then(VecDeque::pop_front) {
            Some(from) => pairs.push((from, to)),
            None => new.push((to, json)),
        }
    }
    pairs.sort_unstable();
    old.retain(|(position, _)| pairs.binary_search_by_key(position, |(from, _)| *from).is_err());
    pairs
}

/// Whether an `id` stands at a position where it did not stand before.
fn has_moved_id(old: &[Item], new: &[Item]) -> bool {
    let positions: FxHashMap<_, _> =
        old.iter().filter_map(|(position, json)| Some((json.get("id")?, position))).collect();
    old.iter().zip(new).any(|((_, before), (_, after))| {
        let id = after.get("id");
        id != before.get("id") && id.is_some_and(|id| positions.contains_key(id))
    })
}

/// Pairs the items that are most alike first.
fn most_alike(old: &[Item], new: &[Item]) -> Vec<(usize, usize)> {
    if old.len() * new.len() > MOST_COMPARISONS {
        return Vec::new();
    }
    let mut candidates = Vec::new();
    for (from, before) in old {
        for (to, after) in new {
            if let Some(likeness) = likeness(before, after) {
                candidates.push((Reverse(likeness), from.abs_diff(*to), *from, *to));
            }
        }
    }
    candidates.sort_unstable();
    let mut pairs: Vec<(usize, usize)> = Vec::new();
    for (_, _, from, to) in candidates {
        if pairs.iter().all(|pair| pair.0 != from && pair.1 != to) {
            pairs.push((from, to));
        }
    }
    pairs
}

/// How many scalars two items share, if they may be two versions of one item: they have the same
/// `id`, or have none and are of one `kind` and at least half the same.
fn likeness(one: &Value, other: &Value) -> Option<usize> {
    if one.get("id") != other.get("id") || one.get("kind") != other.get("kind") {
        return None;
    }
    let shared = shared_scalars(one, other);
    let smaller = shared_scalars(one, one).min(shared_scalars(other, other));
    (one.get("id").is_some() || (shared > 0 && 2 * shared >= smaller)).then_some(shared)
}

fn shared_scalars(one: &Value, other: &Value) -> usize {
    match (one, other) {
        (Value::Object(one), Value::Object(other)) => {
            one.iter().filter_map(|(key, a)| Some(shared_scalars(a, other.get(key)?))).sum()
        }
        (Value::Array(one), Value::Array(other)) => {
            one.iter().zip(other).map(|(a, b)| shared_scalars(a, b)).sum()
        }
        _ => usize::from(one == other),
    }
}
