//! Pairs the items of a changed list with the items that they were. Diffs and merges both use this.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use axiom_analysis::walk::closure;
use axiom_schema::Id;
use axiom_schema::shape::Shape;
use axiom_syntax::equality::is_same;
use axiom_syntax::graph::Graph;
use imara_diff::{Algorithm, Diff, InternedInput, Interner};
use rustc_hash::{FxHashMap, FxHasher};
use serde_json::Value;

/// Past this many pairs, items that were both edited and shifted count as removed and added.
const MAX_COMPARISONS: usize = 10_000;

/// The keys of objects of different kinds mean different things, so they are not compared one by
/// one.
pub(crate) fn is_same_kind(one: &Value, other: &Value) -> bool {
    // The steps of a workflow have a `type` in place of a `kind`.
    ["kind", "type"].iter().all(|tag| one.get(tag) == other.get(tag))
}

/// The stretches that differ, each as it lies in `old` and in `new`.
pub(crate) fn hunks<T: Hash + Eq>(
    old: impl Iterator<Item = T>,
    new: impl Iterator<Item = T>,
) -> Vec<(Range<usize>, Range<usize>)> {
    let mut input =
        InternedInput { before: Vec::new(), after: Vec::new(), interner: Interner::new(0) };
    input.update_before(old);
    input.update_after(new);
    let widened = |range: Range<u32>| range.start as usize..range.end as usize;
    Diff::compute(Algorithm::Myers, &input)
        .hunks()
        .map(|hunk| (widened(hunk.before), widened(hunk.after)))
        .collect()
}

/// The items of `new` that were added or moved. The rest are in the order of `old`.
pub(crate) fn displaced<T: Copy + Hash + Eq>(old: &[T], new: &[T]) -> Vec<T> {
    hunks(old.iter(), new.iter()).into_iter().flat_map(|(_, added)| &new[added]).copied().collect()
}

/// What an item is known by: one of its keys with that key's value, or else all of it.
#[derive(Clone, Copy)]
pub(crate) struct Identity<'a>(Option<&'a str>, &'a Value);

impl PartialEq for Identity<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 && is_same(self.1, other.1)
    }
}

impl Eq for Identity<'_> {}

impl Hash for Identity<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.1 {
            Value::Object(members) => {
                let digests = members.iter().map(|(key, value)| {
                    let mut hasher = FxHasher::default();
                    (key, Identity(None, value)).hash(&mut hasher);
                    hasher.finish()
                });
                digests.fold(0, u64::wrapping_add).hash(state);
            }
            Value::Array(items) => items.iter().for_each(|item| Identity(None, item).hash(state)),
            // Adding zero turns -0 into 0.
            Value::Number(number) => {
                number.as_f64().map(|number| (number + 0.0).to_bits()).hash(state)
            }
            scalar => scalar.hash(state),
        }
    }
}

/// Pairs the items of the lists in one node.
#[derive(Default)]
pub(crate) struct Aligner {
    /// The identity fields of the records that the node may hold.
    identity_fields: Vec<&'static str>,
}

impl Aligner {
    pub(crate) fn for_node(graph: &Graph, id: Id) -> Self {
        let entity = |id| graph.node(id)?.as_entity();
        let entities = closure([id], |id| {
            let mut next = Vec::new();
            graph.node(id).inspect(|node| node.for_each_mention(|mention| next.push(mention.id)));
            next.retain(|id| entity(*id).is_some());
            next
        });
        let fields = entities.into_iter().filter_map(|id| entity(id)?.identity_field_id);
        Self { identity_fields: fields.map(|field| field.as_str()).collect() }
    }

    pub(crate) fn identity<'a>(&self, item: &'a Value) -> Identity<'a> {
        // With a `kind`, an object that has a `fieldId` is an expression, not the entry of a
        // constructor.
        let entry = item.get("kind").is_none().then_some("fieldId");
        let aggregate = item.get("function").and(Some("as"));
        let link = item.get("relationshipId").and(Some("bindAs"));
        let of_records = self.identity_fields.iter().copied();
        let mut keys =
            aggregate.into_iter().chain(link).chain(of_records).chain(["id"]).chain(entry);
        keys.find_map(|key| Some(Identity(Some(key), item.get(key)?)))
            .unwrap_or(Identity(None, item))
    }

    /// For each item of `new`, the position in `old` of the item that it was. A moved item is found
    /// too.
    pub(crate) fn origins(&self, old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
        let identity = |item| self.identity(item);
        let hunks = hunks(old.iter().map(identity), new.iter().map(identity));
        // An item that a hunk removes is loose: if it turns up in another hunk, it has moved.
        let mut kept = (0..old.len()).map(Some).collect::<Vec<_>>();
        let mut loose = FxHashMap::<Identity, Vec<usize>>::default();
        for at in hunks.iter().flat_map(|(removed, _)| removed.clone()).rev() {
            kept[at] = None;
            loose.entry(identity(&old[at])).or_default().push(at);
        }
        let mut is_taken: Vec<_> = kept.iter().map(Option::is_some).collect();
        let (mut origins, mut kept) =
            (Vec::with_capacity(new.len()), kept.into_iter().filter(Option::is_some));
        for (_, added) in &hunks {
            origins.extend(kept.by_ref().take(added.start - origins.len()));
            for item in &new[added.clone()] {
                let moved = loose.get_mut(&identity(item)).and_then(Vec::pop);
                origins.push(moved.inspect(|at| is_taken[*at] = true));
            }
        }
        origins.extend(kept);

        // What is left was edited or replaced. An item with an id of its own is never taken for
        // another.
        for (removed, added) in hunks {
            let removed: Vec<_> =
                removed.filter(|at| !is_taken[*at] && identity(&old[*at]).0.is_none()).collect();
            let added: Vec<_> = added
                .filter(|at| origins[*at].is_none() && identity(&new[*at]).0.is_none())
                .collect();
            for (from, to) in edited(old, &removed, new, &added) {
                origins[to] = Some(from);
            }
        }
        origins
    }
}

/// Pairs the items at the positions `removed` with those at `added` that they were edited into.
fn edited(old: &[Value], removed: &[usize], new: &[Value], added: &[usize]) -> Vec<(usize, usize)> {
    if removed.len() == added.len() {
        return removed.iter().copied().zip(added.iter().copied()).collect();
    }
    if removed.len() * added.len() > MAX_COMPARISONS {
        return Vec::new();
    }
    let all = removed.iter().flat_map(|from| added.iter().map(move |to| (*from, *to)));
    let mut pairs: Vec<_> = all.filter(|(from, to)| resembles(&old[*from], &new[*to])).collect();
    // An item that resembles two could be either, and a wrong guess would merge an edit into the
    // wrong one.
    let (mut froms, mut tos) =
        (FxHashMap::<usize, usize>::default(), FxHashMap::<usize, usize>::default());
    for (from, to) in &pairs {
        *froms.entry(*from).or_default() += 1;
        *tos.entry(*to).or_default() += 1;
    }
    pairs.retain(|(from, to)| froms[from] == 1 && tos[to] == 1);
    pairs
}

/// Two operations on one target, or two guards with one failure mode.
fn resembles(one: &Value, other: &Value) -> bool {
    const SUBJECTS: [&str; 8] = [
        "target",
        "actionId",
        "operationId",
        "queryId",
        "storageId",
        "scopeId",
        "implementationId",
        "failureMode",
    ];
    let shares = |key: &&str| one.get(key).zip(other.get(key)).is_some_and(|(a, b)| is_same(a, b));
    is_same_kind(one, other) && SUBJECTS.iter().any(shares)
}
