use std::sync::Arc;

use indexmap::IndexMap;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{Size, Value};

/// Up to this many keys, comparing every pair beats hashing.
pub(super) const FEW_KEYS: usize = 16;

/// A map that keeps its keys in the order they were written.
#[derive(Clone)]
pub struct Record {
    entries: Arc<[(SmolStr, Value)]>,
    size: Size,
}

impl Record {
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries.iter().find(|(found, _)| found.as_str() == key).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&SmolStr, &Value)> {
        self.entries.iter().map(|(key, value)| (key, value))
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// This record with one key set. A key that it has keeps its place.
    pub(crate) fn with(&self, key: &SmolStr, value: Value) -> Self {
        let mut entries: SmallVec<[_; 8]> = self.entries.iter().cloned().collect();
        match entries.iter_mut().find(|(found, _)| found == key) {
            Some(entry) => entry.1 = value,
            None => entries.push((key.clone(), value)),
        }
        Self::of_distinct(entries)
    }

    /// Whether both are the very same allocation, and so equal.
    pub(crate) fn shares(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.entries, &other.entries)
    }

    pub(super) fn size(&self) -> Size {
        self.size
    }

    fn of_distinct(mut entries: SmallVec<[(SmolStr, Value); 8]>) -> Self {
        let size = Size::of_members(entries.iter().map(|(_, value)| value));
        // A mapped slice has a length that `Arc` trusts, so this allocates once.
        Self { entries: entries.iter_mut().map(std::mem::take).collect(), size }
    }
}

impl Default for Record {
    fn default() -> Self {
        Self::of_distinct(SmallVec::new())
    }
}

/// A repeated key keeps its first place and takes its last value.
impl<K: Into<SmolStr>> FromIterator<(K, Value)> for Record {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        let entries: SmallVec<[(SmolStr, Value); 8]> =
            entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        let is_repeat =
            |at: usize| entries[..at].iter().any(|(earlier, _)| *earlier == entries[at].0);
        if entries.len() <= FEW_KEYS && !(1..entries.len()).any(is_repeat) {
            return Self::of_distinct(entries);
        }
        Self::of_distinct(entries.into_iter().collect::<IndexMap<_, _>>().into_iter().collect())
    }
}

impl std::fmt::Debug for Record {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_map().entries(self.iter()).finish()
    }
}
