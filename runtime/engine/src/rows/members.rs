//! A long list in a row is *kept apart*: each member is stored, logged and checked as a row of its
//! own, so that changing one costs the same whatever the length of the list.
//!
//! The id of such a *member row* is made of the id of the row that owns it, the list's *slot* in
//! that row, and the member's key. Slots count the values in a row that are reached through records
//! alone. A list for which these numbers are too big stays in its row, and so does a list within
//! another list. A change to any of this is a new format of every store.

use std::collections::BTreeMap;

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{RowId, StateWrite};
use crate::value::{KEY_BOUND, LONG, LongList};
use crate::{List, Record, Value};

const KEYS: i64 = 2 * KEY_BOUND;
const SLOTS: i64 = 1 << 7;
const OWNERS: i64 = 1 << 27;
/// The number that stands for the whole row as an owner. No member row has a lower one.
const WHOLE_OWNER: i64 = 1;

impl RowId {
    /// Whether this names a member of a long list within a row, and not a row of the state's own
    /// collection.
    pub fn is_member(self) -> bool {
        self.as_member().is_some()
    }

    /// The row that holds this member, or else this very row.
    pub(crate) fn owner(self) -> Self {
        self.as_member().map_or(self, |(owner, ..)| owner)
    }

    /// A key by which each row comes just before its members.
    pub(crate) fn in_document_order(self) -> (Self, Self) {
        self.as_member().map_or((self, Self::WHOLE), |(owner, ..)| (owner, self))
    }

    /// The owner, the slot and the key.
    fn as_member(self) -> Option<(Self, i64, i64)> {
        let number = self.0.checked_sub(i64::MIN)?;
        let owner = match number / KEYS / SLOTS {
            WHOLE_OWNER => Self::WHOLE,
            owner if (WHOLE_OWNER..OWNERS).contains(&owner) => Self(owner - OWNERS / 2),
            _ => return None,
        };
        Some((owner, number / KEYS % SLOTS, number % KEYS - KEY_BOUND))
    }

    /// The id of the member with the key 0 in a slot of this row, if there is such an id.
    fn origin_of(self, slot: i64) -> Option<i64> {
        let owner = match self {
            Self::WHOLE => WHOLE_OWNER,
            _ => self
                .0
                .checked_add(OWNERS / 2)
                .filter(|owner| (WHOLE_OWNER + 1..OWNERS).contains(owner))?,
        };
        (slot < SLOTS).then(|| i64::MIN + (owner * SLOTS + slot) * KEYS + KEY_BOUND)
    }
}

/// A list that is kept apart from its row.
pub(crate) struct Apart<'v> {
    /// The fields that lead from the row to the list.
    pub path: SmallVec<[&'v SmolStr; 2]>,
    pub list: &'v List,
    pub members: &'v LongList,
    origin: i64,
}

impl<'v> Apart<'v> {
    /// The lists that a row keeps apart.
    #[inline]
    pub(crate) fn all_in(row: RowId, value: &'v Value) -> Vec<Self> {
        let mut found = Vec::new();
        if value.weight() > LONG as u64 {
            Self::collect(row, value, &mut SmallVec::new(), &mut 0, &mut found);
        }
        found
    }

    /// The list that holds a member row, and the member's key. `owner` is the value of the row that
    /// owns it.
    pub(crate) fn holding(member: RowId, owner: &'v Value) -> Option<(Self, i64)> {
        let (row, _, key) = member.as_member()?;
        Some((
            Self::all_in(row, owner).into_iter().find(|apart| apart.origin + key == member.0)?,
            key,
        ))
    }

    fn collect(
        row: RowId,
        value: &'v Value,
        path: &mut SmallVec<[&'v SmolStr; 2]>,
        slot: &mut i64,
        found: &mut Vec<Self>,
    ) {
        if let Value::Record(record) = value {
            for (key, member) in record.iter() {
                path.push(key);
                Self::collect(row, member, path, slot, found);
                path.pop();
            }
            return;
        }
        if let Value::List(list) = value
            && let (Some(members), Some(origin)) = (list.as_long(), row.origin_of(*slot))
        {
            found.push(Self { path: path.clone(), list, members, origin });
        }
        *slot += 1;
    }

    fn rows(&self) -> impl Iterator<Item = (RowId, &'v Value)> {
        self.members.iter().map(|(key, member)| (RowId(self.origin + key), member))
    }
}

/// The member rows that differ between two values of a row. `None` is one that is gone.
#[inline]
pub(crate) fn changed_members(
    row: RowId,
    old: Option<&Value>,
    new: Option<&Value>,
) -> Vec<(RowId, Option<Value>)> {
    let is_small = |value: Option<&Value>| value.is_none_or(|value| value.weight() <= LONG as u64);
    if is_small(old) && is_small(new) { Vec::new() } else { differing_members(row, old, new) }
}

fn differing_members(
    row: RowId,
    old: Option<&Value>,
    new: Option<&Value>,
) -> Vec<(RowId, Option<Value>)> {
    let [old, new] =
        [old, new].map(|value| value.map(|value| Apart::all_in(row, value)).unwrap_or_default());
    let is_same_place =
        |one: &Apart, other: &Apart| one.origin == other.origin && one.path == other.path;
    let mut changes = BTreeMap::new();
    for gone in old.iter().filter(|before| !new.iter().any(|after| is_same_place(before, after))) {
        changes.extend(gone.rows().map(|(id, _)| (id, None)));
    }
    for after in &new {
        let Some(before) = old.iter().find(|before| is_same_place(before, after)) else {
            changes.extend(after.rows().map(|(id, member)| (id, Some(member.clone()))));
            continue;
        };
        for (key, [_, member]) in before.members.differences(after.members) {
            changes.insert(RowId(after.origin + key), member.cloned());
        }
    }
    changes.into_iter().collect()
}

/// The row with the lists for which `change` gives another, or `None` if it gives none. It is told
/// the list's origin.
fn with_lists(
    row: RowId,
    value: &Value,
    mut change: impl FnMut(i64, &List) -> Option<List>,
) -> Option<Value> {
    fn walk(
        value: &Value,
        slot: &mut i64,
        change: &mut impl FnMut(i64, &List) -> Option<List>,
    ) -> Option<Value> {
        let Value::Record(record) = value else {
            *slot += 1;
            return change(*slot - 1, value.as_list()?).map(Value::List);
        };
        let mut changed: Option<Record> = None;
        for (key, member) in record.iter() {
            if let Some(member) = walk(member, slot, change) {
                changed = Some(changed.as_ref().unwrap_or(record).with(key, member));
            }
        }
        changed.map(Value::Record)
    }
    walk(value, &mut 0, &mut |slot, list| change(row.origin_of(slot)?, list))
}

/// The same value, with every list that is long enough kept apart.
pub(crate) fn keeping_lists_apart(row: RowId, value: Value) -> Value {
    if value.weight() <= LONG as u64 {
        return value;
    }
    let as_long = |_, list: &List| {
        (list.len() >= LONG && list.as_long().is_none())
            .then(|| List::editable(list.iter().cloned().collect()))
    };
    with_lists(row, &value, as_long).unwrap_or(value)
}

/// The member rows of one write.
pub(crate) struct MemberRows<'w>(BTreeMap<RowId, &'w Option<Value>>);

impl<'w> MemberRows<'w> {
    pub(crate) fn of(write: &'w StateWrite) -> Self {
        Self(
            write
                .rows
                .iter()
                .filter(|(row, _)| row.is_member())
                .map(|(row, member)| (*row, member))
                .collect(),
        )
    }

    /// The row with each [placeholder](List::placeholder) filled, from what the row held before and
    /// from these members.
    pub(crate) fn fill(&self, row: RowId, value: &Value, before: Option<&Value>) -> Value {
        let filled = with_lists(row, value, |origin, list| {
            if !list.is_placeholder() {
                return None;
            }
            let earlier = before.into_iter().flat_map(|before| Apart::all_in(row, before));
            let earlier = earlier
                .filter(|apart| apart.origin == origin)
                .map(|apart| apart.members.clone())
                .next();
            let mut members = earlier.unwrap_or_default();
            for (id, member) in self.0.range(RowId(origin - KEY_BOUND)..RowId(origin + KEY_BOUND)) {
                members.put(id.0 - origin, (*member).clone());
            }
            Some(List::of_long(members))
        });
        filled.unwrap_or_else(|| value.clone())
    }
}

impl StateWrite {
    /// The rows as a database keeps them: a [placeholder](List::placeholder) stands for each list
    /// that is kept apart, and the members that it must write are rows.
    pub fn taken_apart(&self) -> Vec<(RowId, Option<Value>)> {
        let mut rows = Vec::with_capacity(self.rows.len());
        for (row, value) in &self.rows {
            let Some(value) = value.as_ref().filter(|value| value.weight() > LONG as u64) else {
                rows.push((*row, value.clone()));
                continue;
            };
            if self.replace {
                rows.extend(changed_members(*row, None, Some(value)));
            }
            let hollow =
                with_lists(*row, value, |_, list| list.as_long().map(|_| List::placeholder()));
            rows.push((*row, hollow.or_else(|| Some(value.clone()))));
        }
        rows
    }

    /// Undoes [`taken_apart`](Self::taken_apart) for a replacing write. The error is a row that
    /// lacks its members, or a member row that no list claims.
    pub fn put_together(&mut self) -> Result<(), RowId> {
        let members = MemberRows::of(self);
        let mut rows = Vec::with_capacity(self.rows.len() - members.0.len());
        for (row, value) in self.rows.iter().filter(|(row, _)| !row.is_member()) {
            let value = value.as_ref().map(|value| members.fill(*row, value, None));
            let is_short = |list: &List| list.as_long().is_some_and(|long| long.len() < LONG);
            let find_short =
                |value| with_lists(*row, value, |_, list| is_short(list).then(|| list.clone()));
            if value.as_ref().and_then(find_short).is_some() {
                return Err(*row);
            }
            rows.push((*row, value));
        }
        let mut unclaimed = members.0;
        for (row, value) in &rows {
            for (member, _) in changed_members(*row, None, value.as_ref()) {
                unclaimed.remove(&member);
            }
        }
        if let Some(stray) = unclaimed.into_keys().next() {
            return Err(stray);
        }
        self.rows = rows;
        Ok(())
    }
}
