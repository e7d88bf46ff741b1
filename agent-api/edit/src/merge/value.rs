//! The three-way merge of one JSON value: objects by key, lists by item.

use axiom_schema::Id;
use axiom_schema::shape::Path;
use axiom_syntax::equality::{agree, is_same};
use axiom_syntax::exact;
use axiom_syntax::markers::Side;
use rustc_hash::FxHashMap;
use serde_json::{Map, Value};

use super::disputes::{Choice, Clash, Disputes};
use super::wholes::{BOUND_KEYS, Wholes};
use super::{Versions, ancestor, order};
use crate::align::{Aligner, is_same_kind};

/// An action's conditions and what each tells a caller, which are paired by position.
const PAIRED_KEYS: [&str; 2] = ["preconditions", "failureModes"];

pub(super) struct Merger<'a> {
    pub node_id: Option<Id>,
    pub file: axiom_schema::FileId,
    pub aligner: &'a Aligner,
    pub wholes: &'a Wholes,
    pub disputes: &'a mut Disputes,
}

impl Merger<'_> {
    /// Merges a node or a policy.
    pub(super) fn root(&mut self, versions: Versions) -> Option<Value> {
        let Some(keys) = self.keys_that_would_blend(versions) else {
            return self.value(&Path::Root, versions);
        };
        // One choice must cover all of these keys, so it is between two whole nodes. Each has the
        // rest merged.
        let choice = [(Side::Ours, versions[1]), (Side::Theirs, versions[2])].map(|(side, own)| {
            let mut merged = self.trial(side, &Path::Root, versions).0?;
            for key in keys {
                put(merged.as_object_mut()?, key, own?.get(key).cloned());
            }
            Some(merged)
        });
        self.clash(&Path::Root, versions, choice)
    }

    /// What a merge would give if `side` decided, and its clashes. Nothing is recorded.
    fn trial(&self, side: Side, at: &Path, versions: Versions) -> (Option<Value>, Vec<Clash>) {
        let mut disputes = Disputes::decided_for(side);
        let merged = Merger { disputes: &mut disputes, ..*self }.value(at, versions);
        (merged, disputes.clashes)
    }

    fn keys_that_would_blend(&self, versions: Versions) -> Option<&'static [&'static str]> {
        let [Some(base), Some(ours @ Value::Object(_)), Some(theirs @ Value::Object(_))] = versions
        else {
            return None;
        };
        let differing = |keys: &[&str], one: &Value, other: &Value| {
            keys.iter()
                .filter(|key| !agree(ancestor::member(Some(one), key), other.get(key)))
                .count()
        };
        let are_changed_by_both =
            |keys: &[&str]| differing(keys, base, ours) > 0 && differing(keys, base, theirs) > 0;
        if are_changed_by_both(&PAIRED_KEYS) && self.would_mispair_guards(base, ours, theirs) {
            return Some(&PAIRED_KEYS);
        }
        BOUND_KEYS
            .into_iter()
            .find(|keys| are_changed_by_both(keys) && differing(keys, ours, theirs) > 1)
    }

    /// Whether merging each list by itself could give a condition a failure mode that neither side
    /// gave it.
    fn would_mispair_guards(&self, base: &Value, ours: &Value, theirs: &Value) -> bool {
        let [conditions, modes] = PAIRED_KEYS
            .map(|key| [ancestor::member(Some(base), key), ours.get(key), theirs.get(key)]);
        if [conditions, modes]
            .iter()
            .any(|[_, ours, theirs]| items(*ours).is_empty() && items(*theirs).is_empty())
        {
            return false;
        }
        let written: Vec<_> =
            pairs(conditions[1], modes[1]).chain(pairs(conditions[2], modes[2])).collect();
        for side in [Side::Ours, Side::Theirs] {
            let (merged_conditions, clashes) = self.trial(side, &Path::Root, conditions);
            let (merged_modes, mode_clashes) = self.trial(side, &Path::Root, modes);
            let is_written = |(condition, mode)| {
                written.iter().any(|it| is_same(it.0, condition) && agree(it.1, mode))
            };
            // Clashes are settled one by one, so none may shift a list or depend on how another is
            // settled.
            let is_entangled = |clash: &Clash| {
                !agree(modes[1], modes[2]) || clash.ours.is_none() || clash.theirs.is_none()
            };
            if !mode_clashes.is_empty()
                || clashes.iter().any(is_entangled)
                || !pairs(merged_conditions.as_ref(), merged_modes.as_ref()).all(is_written)
            {
                return true;
            }
        }
        false
    }

    fn value(&mut self, at: &Path, versions @ [base, ours, theirs]: Versions) -> Option<Value> {
        if agree(base, theirs) || agree(ours, theirs) {
            return ours.cloned();
        }
        // If we only respelled a number, the parts are merged, so that our spelling stays.
        if base == ours {
            return theirs.cloned();
        }
        let merged = if self.wholes.has_any(versions) { None } else { self.parts(at, versions) };
        match merged {
            Some(merged) => Some(merged),
            None if agree(base, ours) => theirs.cloned(),
            None => self.clash(at, versions, [ours.cloned(), theirs.cloned()]),
        }
    }

    /// `None` if the versions do not have parts that correspond.
    fn parts(&mut self, at: &Path, [base, ours, theirs]: Versions) -> Option<Value> {
        match (base, ours?, theirs?) {
            (Some(Value::Array(base)), Value::Array(ours), Value::Array(theirs)) => {
                self.list(at, base, ours, theirs)
            }
            (None, Value::Array(ours), Value::Array(theirs)) if !is_choice(at) => {
                self.list(at, &[], ours, theirs)
            }
            (_, ours @ Value::Object(_), theirs @ Value::Object(_))
                if is_same_kind(ours, theirs) =>
            {
                let is_thing = |object: &Value| object.get("kind").or(object.get("id")).is_some();
                let keys_correspond = match base {
                    Some(base) => {
                        ancestor::is_unknown(base) || (base.is_object() && is_same_kind(base, ours))
                    }
                    // Both sides began a group of settings. Two new things with a kind or an id are
                    // not blended.
                    None => {
                        let is_group = matches!(at, Path::Key(..)) && !is_choice(at);
                        is_group && !is_thing(ours) && !is_thing(theirs)
                    }
                };
                keys_correspond.then(|| self.object(at, base, ours, theirs))
            }
            _ => None,
        }
    }

    fn clash(&mut self, at: &Path, versions: Versions, choice: Choice) -> Option<Value> {
        let [base, ours, theirs] = versions.map(|version| version.map(exact::reported));
        self.disputes.settle(
            Clash {
                node_id: self.node_id,
                file: self.file,
                pointer: at.to_string(),
                base,
                ours,
                theirs,
            },
            choice,
        )
    }

    pub(super) fn object(
        &mut self,
        at: &Path,
        base: Option<&Value>,
        ours: &Value,
        theirs: &Value,
    ) -> Value {
        let [base_keys, our_keys, their_keys] = [base, Some(ours), Some(theirs)].map(|side| {
            side.and_then(Value::as_object).into_iter().flat_map(Map::keys).collect::<Vec<_>>()
        });
        let mut merged = Map::new();
        for key in order::merged(&base_keys, &our_keys, &their_keys) {
            let versions = [ancestor::member(base, key), ours.get(key), theirs.get(key)];
            merged.extend(self.value(&at.key(key), versions).map(|value| (key.clone(), value)));
        }
        merged.into()
    }

    fn list(
        &mut self,
        at: &Path,
        base: &[Value],
        ours: &[Value],
        theirs: &[Value],
    ) -> Option<Value> {
        // Each item of any side gets a number: its place in here.
        let mut items: Vec<Versions> = base.iter().map(|item| [Some(item), None, None]).collect();
        let mut added_by_us = FxHashMap::<_, Vec<usize>>::default();
        let [our_order, their_order] = [(1, ours), (2, theirs)].map(|(side, list)| {
            let numbers =
                self.aligner.origins(base, list).into_iter().zip(list).map(|(origin, item)| {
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
        if order::is_disputed(&base_order, &our_order, &their_order)
            || self.has_rival_additions(&items)
        {
            return None;
        }
        let positions: FxHashMap<_, _> =
            [&their_order, &our_order].into_iter().flat_map(|it| it.iter().zip(0..)).collect();
        let order = order::merged(&base_order, &our_order, &their_order);
        Some(
            order
                .iter()
                .filter_map(|number| self.value(&at.index(positions[number]), items[*number]))
                .collect(),
        )
    }

    /// Whether both sides added operations or conditions for one purpose, so that keeping all would
    /// do it twice, or let one side overwrite the other.
    fn has_rival_additions(&self, items: &[Versions]) -> bool {
        let (mut ours, mut theirs, mut is_one_replaced) = (Vec::new(), Vec::new(), false);
        for item in items.iter().filter(|item| self.wholes.has_any(**item)) {
            match *item {
                [None, Some(added), None] => ours.push(added),
                [None, None, Some(added)] => theirs.push(added),
                [Some(_), None, None] => is_one_replaced = true,
                _ => {}
            }
        }
        let set_one_place = |one: &Value, other: &Value| {
            one["kind"] == "set"
                && other["kind"] == "set"
                && is_same(&one["target"], &other["target"])
        };
        ours.iter()
            .any(|one| theirs.iter().any(|other| is_one_replaced || set_one_place(one, other)))
    }
}

/// Parts that allow everything when left out. Joining two new ones would allow what each side meant
/// to forbid.
fn is_choice(at: &Path) -> bool {
    matches!(at, Path::Key(_, "allowedSources" | "acceptedMediaTypes" | "projection"))
}

fn items(list: Option<&Value>) -> &[Value] {
    list.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Each condition with its failure mode, if it has one.
fn pairs<'a>(
    conditions: Option<&'a Value>,
    modes: Option<&'a Value>,
) -> impl Iterator<Item = (&'a Value, Option<&'a Value>)> {
    items(conditions)
        .iter()
        .enumerate()
        .map(move |(at, condition)| (condition, items(modes).get(at)))
}

/// Sets or removes a member.
pub(super) fn put(object: &mut Map<String, Value>, key: &str, value: Option<Value>) {
    match value {
        Some(value) => object.insert(key.to_owned(), value),
        None => object.shift_remove(key),
    };
}
