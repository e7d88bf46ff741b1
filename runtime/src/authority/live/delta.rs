//! The changes that lead from one list of rows to another, and how a listener applies them.

use std::collections::HashMap;

use axiom_schema::protocol::LiveChange;
use indexmap::IndexMap;
use smol_str::SmolStr;

use crate::Value;

/// What a change calls this row, if it has an identity.
pub fn live_key(row: &Value, identity_field_id: &str) -> Option<String> {
    key_of(row, identity_field_id).map(String::from)
}

fn key_of(row: &Value, identity_field_id: &str) -> Option<SmolStr> {
    row.get(identity_field_id).filter(|identity| !identity.is_null()).map(Value::text)
}

/// `None` if a row has no identity, or two share one.
fn by_key<'a>(rows: &'a [Value], identity_field_id: &str) -> Option<IndexMap<SmolStr, &'a Value>> {
    let mut keyed = IndexMap::with_capacity(rows.len());
    for row in rows {
        if keyed.insert(key_of(row, identity_field_id)?, row).is_some() {
            return None;
        }
    }
    Some(keyed)
}

/// `None` if the rows cannot be told apart, so that only a reset will do.
pub(super) fn changes_between(
    old: &[Value],
    new: &[Value],
    identity_field_id: &str,
    is_ordered: bool,
) -> Option<Vec<LiveChange<Value>>> {
    let (old, new) = (by_key(old, identity_field_id)?, by_key(new, identity_field_id)?);
    let (mut changes, mut survivors) = (Vec::new(), Vec::with_capacity(old.len()));
    for (key, before) in &old {
        let Some((index, _, after)) = new.get_full(key) else {
            changes.push(LiveChange::Remove { key: key.to_string() });
            continue;
        };
        survivors.push(index);
        if before != after {
            changes.push(LiveChange::Update { key: key.to_string(), value: (*after).clone() });
        }
    }
    let mut is_survivor = vec![false; new.len()];
    for &index in &survivors {
        is_survivor[index] = true;
    }
    for (index, (key, value)) in new.iter().enumerate().filter(|(index, _)| !is_survivor[*index]) {
        let (key, index, value) = (key.to_string(), is_ordered.then_some(index), (*value).clone());
        changes.push(LiveChange::Insert { key, index, value });
    }
    if is_ordered && !survivors.is_sorted() {
        let mut is_moved = is_survivor;
        for index in unmoved(&survivors) {
            is_moved[index] = false;
        }
        for (index, key) in new.keys().enumerate().filter(|(index, _)| is_moved[*index]) {
            changes.push(LiveChange::Move { key: key.to_string(), index });
        }
    }
    Some(changes)
}

/// A longest rising subsequence of the survivors' new indexes, which are given in the old order.
///
/// Keys are distinct, so this is a longest common subsequence of the two orders. Where several are
/// as long, the protocol drops the old head for as long as that loses nothing, which comes to
/// taking the lowest possible index at each step.
fn unmoved(new_indexes: &[usize]) -> Vec<usize> {
    // Pile n holds, ascending, the indexes that begin a subsequence of n + 1 and no longer one.
    let mut piles: Vec<Vec<usize>> = Vec::new();
    for &index in new_indexes.iter().rev() {
        let place = piles.partition_point(|pile| pile.last() > Some(&index));
        match piles.get_mut(place) {
            Some(pile) => pile.push(index),
            None => piles.push(vec![index]),
        }
    }
    let mut kept: Vec<usize> = Vec::with_capacity(piles.len());
    for pile in piles.iter().rev() {
        kept.push(pile[pile.partition_point(|index| Some(index) < kept.last())]);
    }
    kept
}

/// Applies a delta as a listener does. It fails, and changes nothing, if the delta does not fit the
/// rows.
pub fn apply_live_changes(
    rows: &mut Vec<Value>,
    identity_field_id: &str,
    changes: &[LiveChange<Value>],
) -> Result<(), String> {
    let held = by_key(rows, identity_field_id).ok_or("the rows have no distinct identities")?;
    let missing = |key: &str| format!("there is no row `{key}` to change");
    let mut staying: HashMap<&str, &Value> =
        held.iter().map(|(key, row)| (key.as_str(), *row)).collect();
    let mut placed = Vec::new();
    for change in changes {
        match change {
            LiveChange::Remove { key } => _ = staying.remove(&**key).ok_or_else(|| missing(key))?,
            LiveChange::Update { key, value } => {
                *staying.get_mut(&**key).ok_or_else(|| missing(key))? = value;
            }
            LiveChange::Insert { key, .. } if held.contains_key(&**key) => {
                return Err(format!("the row `{key}` is there already"));
            }
            LiveChange::Insert { index, value, .. } => placed.push((*index, value)),
            LiveChange::Move { key, index } => {
                placed.push((Some(*index), staying.remove(&**key).ok_or_else(|| missing(key))?));
            }
        }
    }
    let mut applied: Vec<Value> =
        held.keys().filter_map(|key| staying.get(key.as_str()).copied().cloned()).collect();
    placed.sort_by_key(|(index, _)| index.unwrap_or(usize::MAX));
    for (index, row) in placed {
        let index = index.unwrap_or(applied.len());
        if index > applied.len() {
            return Err(format!("the index {index} is past the end of the rows"));
        }
        applied.insert(index, row.clone());
    }
    *rows = applied;
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn longest(old: &[usize], new: &[usize]) -> usize {
        match (old, new) {
            ([a, old @ ..], [b, new @ ..]) if a == b => 1 + longest(old, new),
            ([_, old_rest @ ..], [_, new_rest @ ..]) => {
                longest(old_rest, new).max(longest(old, new_rest))
            }
            _ => 0,
        }
    }

    #[test]
    fn the_rows_that_stay_are_those_that_the_walk_from_the_front_keeps() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let sorted: Vec<usize> = (0..random.usize(..9)).collect();
            let mut shuffled = sorted.clone();
            random.shuffle(&mut shuffled);
            let (mut old, mut new, mut kept) = (&shuffled[..], &sorted[..], Vec::new());
            while let ([a, old_rest @ ..], [b, new_rest @ ..]) = (old, new) {
                if a == b {
                    kept.push(*a);
                    (old, new) = (old_rest, new_rest);
                } else if longest(old, new_rest) > longest(old_rest, new) {
                    new = new_rest;
                } else {
                    old = old_rest;
                }
            }
            assert_eq!(unmoved(&shuffled), kept, "{shuffled:?}");
        }
    }

    fn rows(rows: &[(&str, u32)]) -> Vec<Value> {
        rows.iter().map(|(id, size)| (&json!({"id": id, "size": size})).into()).collect()
    }

    #[test]
    fn removals_and_updates_come_first_then_inserts_then_moves() {
        let mut old = rows(&[("x", 1), ("gone", 1), ("y", 1)]);
        let new = rows(&[("y", 1), ("new", 1), ("x", 2)]);
        let changes = changes_between(&old, &new, "id", true).unwrap();
        let expected = json!([
            {"kind": "update", "key": "x", "value": {"id": "x", "size": 2}},
            {"kind": "remove", "key": "gone"},
            {"kind": "insert", "key": "new", "index": 1, "value": {"id": "new", "size": 1}},
            {"kind": "move", "key": "x", "index": 2},
        ]);
        assert_eq!(json!(changes), expected);
        let unordered = json!(changes_between(&old, &new, "id", false));
        assert_eq!((unordered[2].get("index"), unordered.get(3)), (None, None));
        apply_live_changes(&mut old, "id", &changes).unwrap();
        assert_eq!(old, new);
        assert!(apply_live_changes(&mut old, "id", &changes).is_err());
    }

    #[test]
    fn rows_that_cannot_be_told_apart_have_no_delta() {
        let (one, twice) = (rows(&[("x", 1)]), rows(&[("x", 1), ("x", 2)]));
        assert_eq!(changes_between(&one, &twice, "id", true), None);
        assert_eq!(changes_between(&one, &[], "other", true), None);
    }
}
