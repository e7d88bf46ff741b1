//! A long list inside a row. Changing one member copies only the path to it, and two versions are
//! compared in the time of their difference.

use std::sync::OnceLock;

use imbl::ordmap::DiffItem;
use imbl::{OrdMap, OrdSet};
use smol_str::SmolStr;

use super::{Size, Value};

/// A list with this many members is long. Unit tests use few, so that their small random lists
/// cross the line.
pub(crate) const LONG: usize = if cfg!(test) { 3 } else { 256 };
/// The key of a member is at least the negative of this, and less than this.
pub(crate) const KEY_BOUND: i64 = 1 << 27;

/// A member equals another only if no program can tell them apart, so that a comparison of two
/// lists misses no change.
#[derive(Clone)]
struct Member(Value);

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        self.0.is_identical(&other.0)
    }
}

/// The members stand in the order of their keys.
#[derive(Clone, Default)]
pub(crate) struct LongList {
    members: OrdMap<i64, Member>,
    weight: u64,
    /// The depth of the deepest member that it has ever had.
    deepest: u32,
    /// The first field that was searched by, and each member's key under the fingerprint of that
    /// field.
    index: OnceLock<(SmolStr, OrdSet<(u64, i64)>)>,
}

impl LongList {
    pub(super) fn of(members: impl Iterator<Item = Value>) -> Self {
        let mut list = Self::default();
        for (key, member) in (0..).zip(members) {
            list.put(key, Some(member));
        }
        list
    }

    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (i64, &Value)> {
        self.members.iter().map(|(key, member)| (*key, &member.0))
    }

    pub(crate) fn get(&self, key: i64) -> Option<&Value> {
        self.members.get(&key).map(|member| &member.0)
    }

    pub(super) fn size(&self) -> Size {
        Size { weight: u32::try_from(self.weight + 1).unwrap_or(u32::MAX), depth: self.deepest + 1 }
    }

    /// Sets or deletes a member.
    pub(crate) fn put(&mut self, key: i64, value: Option<Value>) {
        let old = match value.clone() {
            Some(value) => {
                self.weight += value.weight();
                self.deepest = self.deepest.max(value.size().depth);
                self.members.insert(key, Member(value))
            }
            None => self.members.remove(&key),
        };
        self.weight -= old.as_ref().map_or(0, |old| old.0.weight());
        if let Some((field, index)) = self.index.get_mut() {
            if let Some(old) = old {
                index.remove(&(old.0.field(field).fingerprint(), key));
            }
            if let Some(value) = value {
                index.insert((value.field(field).fingerprint(), key));
            }
        }
    }

    /// The key that puts a new member before or after all others, unless the keys on that side are
    /// used up.
    pub(super) fn outer_key(&self, at_start: bool) -> Option<i64> {
        let key =
            if at_start { self.members.get_min()?.0 - 1 } else { self.members.get_max()?.0 + 1 };
        (-KEY_BOUND..KEY_BOUND).contains(&key).then_some(key)
    }

    /// The key at a position, and how many members were passed to reach it.
    pub(crate) fn key_at(&self, position: usize) -> Option<(i64, usize)> {
        let from_end = self.len().checked_sub(position.checked_add(1)?)?;
        let (first, last) = (self.members.get_min()?.0, self.members.get_max()?.0);
        if last - first + 1 == self.len() as i64 {
            return Some((first + position as i64, 0));
        }
        let mut keys = self.members.keys();
        let key = if position <= from_end { keys.nth(position) } else { keys.nth_back(from_end) };
        Some((*key?, position.min(from_end)))
    }

    /// The index, which is built now if there is none. `None` if it is over another field.
    pub(crate) fn index_by(&self, field: &str) -> Option<&OrdSet<(u64, i64)>> {
        let (indexed, index) = self.index.get_or_init(|| {
            (
                field.into(),
                self.iter().map(|(key, member)| (member.field(field).fingerprint(), key)).collect(),
            )
        });
        (indexed == field).then_some(index)
    }

    /// In order, the keys of the members whose `field` may equal `sought`. `None` if another field
    /// has the index.
    pub(crate) fn candidates(
        &self,
        field: &str,
        sought: &Value,
    ) -> Option<impl Iterator<Item = i64> + use<'_>> {
        let fingerprint = sought.fingerprint();
        Some(
            self.index_by(field)?
                .range((fingerprint, i64::MIN)..=(fingerprint, i64::MAX))
                .map(|entry| entry.1),
        )
    }

    /// Each key under which the two differ, with what `self` and `newer` hold there.
    pub(crate) fn differences<'a>(
        &'a self,
        newer: &'a Self,
    ) -> impl Iterator<Item = (i64, [Option<&'a Value>; 2])> {
        self.members.diff(&newer.members).map(|difference| match difference {
            DiffItem::Add(key, new) => (*key, [None, Some(&new.0)]),
            DiffItem::Update { old: (key, old), new: (_, new) } => {
                (*key, [Some(&old.0), Some(&new.0)])
            }
            DiffItem::Remove(key, old) => (*key, [Some(&old.0), None]),
        })
    }
}
