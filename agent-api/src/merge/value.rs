//! The three-way merge of one JSON value: objects by key, lists by item.

use axiom_schema::Id;
use axiom_schema::shape::Path;
use rustc_hash::FxHashMap;
use serde_json::{Map, Value};

use super::{Clash, Side, order};
use crate::align::{Aligner, is_same, is_same_kind};

/// Base, ours, theirs. `None` is absent.
pub(super) type Versions<'a> = [Option<&'a Value>; 3];

pub(super) struct Merger<'a> {
    pub node_id: Option<Id>,
    pub aligner: Aligner,
    pub prefer: Option<Side>,
    pub clashes: &'a mut Vec<Clash>,
}

fn agree(one: Option<&Value>, other: Option<&Value>) -> bool {
    one.zip(other).map_or(one.is_none() && other.is_none(), |(one, other)| is_same(one, other))
}

impl Merger<'_> {
    pub(super) fn value(&mut self, at: &Path, versions @ [base, ours, theirs]: Versions) -> Option<Value> {
        if agree(base, theirs) || agree(ours, theirs) {
            return ours.cloned();
        }
        // If we only respelled a number, the parts are merged, so that our spelling stays.
        if base == ours {
            return theirs.cloned();
        }
        let merged = match (base, ours, theirs) {
            (Some(a @ Value::Object(base)), Some(b @ Value::Object(ours)), Some(c @ Value::Object(theirs))) => {
                (keys_match(a, b) && keys_match(a, c)).then(|| self.object(at, base, ours, theirs)).flatten()
            }
            (Some(Value::Array(base)), Some(Value::Array(ours)), Some(Value::Array(theirs))) => {
                self.list(at, base, ours, theirs)
            }
            // Both sides began a list or a group of settings. Two new things with a kind or an id are not blended.
            (None, Some(Value::Array(ours)), Some(Value::Array(theirs))) if !is_choice(at) => {
                self.list(at, &[], ours, theirs)
            }
            (None, Some(Value::Object(ours)), Some(Value::Object(theirs))) if matches!(at, Path::Key(..)) => {
                let is_thing = [ours, theirs].iter().any(|it| it.contains_key("kind") || it.contains_key("id"));
                (!is_thing).then(|| self.object(at, &Map::new(), ours, theirs)).flatten()
            }
            _ => None,
        };
        merged.or_else(|| if agree(base, ours) { theirs.cloned() } else { self.clash(at, versions) })
    }

    fn clash(&mut self, at: &Path, versions @ [_, our_value, their_value]: Versions) -> Option<Value> {
        let [base, ours, theirs] = versions.map(Option::<&Value>::cloned);
        self.clashes.push(Clash { node_id: self.node_id, pointer: at.to_string(), base, ours, theirs });
        if self.prefer == Some(Side::Theirs) { their_value.cloned() } else { our_value.cloned() }
    }

    fn object(
        &mut self,
        at: &Path,
        base: &Map<String, Value>,
        ours: &Map<String, Value>,
        theirs: &Map<String, Value>,
    ) -> Option<Value> {
        let sides = [base, ours, theirs];
        let [base_keys, our_keys, their_keys] = sides.map(|side| side.keys().collect::<Vec<_>>());
        let (earlier, mut merged) = (self.clashes.len(), Map::new());
        for key in order::merged(&base_keys, &our_keys, &their_keys) {
            merged.extend(self.value(&at.key(key), sides.map(|side| side.get(key))).map(|value| (key.clone(), value)));
        }
        if matches!(at, Path::Root) && mispairs_guards(&merged, ours, theirs) {
            self.clashes.truncate(earlier);
            return None;
        }
        Some(merged.into())
    }

    fn list(&mut self, at: &Path, base: &[Value], ours: &[Value], theirs: &[Value]) -> Option<Value> {
        // Each item of any side gets a number: its place in here.
        let mut items: Vec<Versions> = base.iter().map(|item| [Some(item), None, None]).collect();
        let mut added_by_us = FxHashMap::<_, Vec<usize>>::default();
        let [our_order, their_order] = [(1, ours), (2, theirs)].map(|(side, list)| {
            let numbers = self.aligner.origins(base, list).into_iter().zip(list).map(|(origin, item)| {
                let number = origin.unwrap_or_else(|| {
                    let twins = added_by_us.entry(self.aligner.identity(item)).or_default();
                    twins.extend((side == 1).then_some(items.len()));
                    let twin = (side == 2).then(|| twins.pop()).flatten();
                    twin.unwrap_or_else(|| {
                        items.push([None; 3]);
                        items.len() - 1
                    })
                });
                items[number][side] = Some(item);
                number
            });
            numbers.collect::<Vec<_>>()
        });
        let base_order: Vec<_> = (0..base.len()).collect();
        if order::is_disputed(&base_order, &our_order, &their_order) {
            return None;
        }
        let positions: FxHashMap<_, _> =
            [&their_order, &our_order].into_iter().flat_map(|it| it.iter().zip(0..)).collect();
        let order = order::merged(&base_order, &our_order, &their_order);
        Some(order.iter().filter_map(|number| self.value(&at.index(positions[number]), items[*number])).collect())
    }
}

/// Whether each key still means what it did. After `a && b` became `(a && b) && c`, the other side's edit of the
/// operator would land on the wrong one.
fn keys_match(base: &Value, side: &Value) -> bool {
    is_same_kind(base, side) && (base.get("kind").is_none() || !(holds(side, base) || holds(base, side)))
}

/// Only parts of the right size are compared, which keeps a deep expression from costing the square of its size.
fn holds(outer: &Value, inner: &Value) -> bool {
    fn size(value: &Value, visit: &mut impl FnMut(&Value, usize)) -> usize {
        let members = value.as_object().into_iter().flat_map(Map::values);
        let parts = members.chain(value.as_array().into_iter().flatten());
        let count = 1 + parts.map(|part| size(part, visit)).sum::<usize>();
        visit(value, count);
        count
    }
    let (wanted, mut is_found) = (size(inner, &mut |_, _| {}), false);
    size(outer, &mut |part, count| is_found |= count == wanted && is_same(part, inner));
    is_found
}

/// Lists that allow everything when left out. Joining two new ones would allow what each side meant to forbid.
fn is_choice(at: &Path) -> bool {
    matches!(at, Path::Key(_, "allowedSources" | "acceptedMediaTypes"))
}

/// `preconditions` and `failureModes` are paired by position, which merging each on its own can upset.
fn mispairs_guards(merged: &Map<String, Value>, ours: &Map<String, Value>, theirs: &Map<String, Value>) -> bool {
    let lengths = |action: &Map<String, Value>| {
        ["preconditions", "failureModes"].map(|key| action.get(key).and_then(Value::as_array).map_or(0, Vec::len))
    };
    let merged @ [conditions, modes] = lengths(merged);
    modes > 0 && modes != conditions && merged != lengths(ours) && merged != lengths(theirs)
}
