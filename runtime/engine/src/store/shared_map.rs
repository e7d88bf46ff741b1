//! A map that is cheap to clone, and as fast as the standard one while it has no clone.
//!
//! The maps of `imbl` would share as well, but their iterators allocate, and an index is searched
//! for every row that an action touches.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::RangeBounds;
use std::sync::Arc;

use rustc_hash::FxHashMap;

/// A map that shares its base gets a base of its own once it has this many changes. Until then, a
/// clone copies the changes and a search merges them in.
const MAX_CHANGES: usize = 128;

#[derive(Clone)]
pub(crate) struct SharedMap<K, V, B = BTreeMap<K, V>> {
    base: Arc<B>,
    /// What was written while a clone shared `base`. `None` hides an entry of `base`.
    changes: BTreeMap<K, Option<V>>,
}

pub(crate) type SharedSet<K> = SharedMap<K, ()>;

/// For a large map that is never read in order: a key costs one cache miss, and in a tree several.
pub(crate) type SharedHashMap<K, V> = SharedMap<K, V, FxHashMap<K, V>>;

/// The standard map that holds most of the entries.
pub(crate) trait Base<K, V>: Clone {
    fn len(&self) -> usize;
    fn get(&self, key: &K) -> Option<&V>;
    /// `None` removes the key. Returns what it held.
    fn set(&mut self, key: K, value: Option<V>) -> Option<V>;
}

macro_rules! base {
    ($($map:ident),*) => {$(
        impl<K: Ord + Hash + Clone, V: Clone> Base<K, V> for $map<K, V> {
            fn len(&self) -> usize {
                $map::len(self)
            }

            fn get(&self, key: &K) -> Option<&V> {
                $map::get(self, key)
            }

            fn set(&mut self, key: K, value: Option<V>) -> Option<V> {
                match value {
                    Some(value) => self.insert(key, value),
                    None => self.remove(&key),
                }
            }
        }
    )*};
}

base!(BTreeMap, FxHashMap);

impl<K: Ord + Clone, V: Clone, B: Base<K, V>> SharedMap<K, V, B> {
    /// Returns what the key held.
    pub(crate) fn insert(&mut self, key: K, value: V) -> Option<V> {
        self.set(key, Some(value))
    }

    /// Returns what the key held.
    pub(crate) fn remove(&mut self, key: &K) -> Option<V> {
        self.set(key.clone(), None)
    }

    fn set(&mut self, key: K, value: Option<V>) -> Option<V> {
        match self.own_base() {
            Some(base) => base.set(key, value),
            None => self.change(key, value),
        }
    }

    /// The base, with all changes in it, unless it is better left shared.
    fn own_base(&mut self) -> Option<&mut B> {
        if Arc::strong_count(&self.base) > 1
            && self.changes.len() < MAX_CHANGES.min(self.base.len())
        {
            return None;
        }
        let base = Arc::make_mut(&mut self.base);
        while let Some((key, change)) = self.changes.pop_first() {
            base.set(key, change);
        }
        Some(base)
    }

    fn change(&mut self, key: K, value: Option<V>) -> Option<V> {
        let in_base = self.base.get(&key);
        let earlier_change = if value.is_none() && in_base.is_none() {
            self.changes.remove(&key)
        } else {
            self.changes.insert(key, value)
        };
        earlier_change.unwrap_or_else(|| in_base.cloned())
    }
}

impl<K: Ord, V> SharedMap<K, V> {
    /// In the order of the keys.
    pub(crate) fn range<R: RangeBounds<K> + Clone>(
        &self,
        range: R,
    ) -> impl Iterator<Item = (&K, &V)> + use<'_, K, V, R> {
        let mut changes = self.changes.range(range.clone()).peekable();
        let mut base = self.base.range(range).peekable();
        std::iter::from_fn(move || {
            loop {
                let Some((changed, _)) = changes.peek() else { return base.next() };
                match base.peek().map(|(key, _)| key.cmp(changed)) {
                    Some(Ordering::Less) => return base.next(),
                    Some(Ordering::Equal) => _ = base.next(),
                    Some(Ordering::Greater) | None => {}
                }
                if let Some((key, Some(value))) = changes.next() {
                    return Some((key, value));
                }
            }
        })
    }

    /// The value under the greatest key in the range.
    pub(crate) fn last_in(&self, range: impl RangeBounds<K> + Clone) -> Option<&V> {
        let mut changes = self.changes.range(range.clone());
        let changed = changes.rfind(|(_, change)| change.is_some());
        let unchanged = self.base.range(range).rfind(|(key, _)| !self.changes.contains_key(key));
        match (changed, unchanged) {
            (Some((key, value)), _) if unchanged.is_none_or(|(other, _)| other < key) => {
                value.as_ref()
            }
            _ => unchanged.map(|(_, value)| value),
        }
    }
}

impl<K, V, B: Default> Default for SharedMap<K, V, B> {
    fn default() -> Self {
        Self { base: Arc::default(), changes: BTreeMap::new() }
    }
}

impl<K: Ord, V> FromIterator<(K, V)> for SharedMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self { base: Arc::new(entries.into_iter().collect()), changes: BTreeMap::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_clone_behaves_as_a_map_of_its_own() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let keys = [8, 600][seed as usize % 2];
            let mut maps =
                vec![(SharedMap::<_, _>::default(), SharedHashMap::default(), BTreeMap::new())];
            for value in 0..3000 {
                let chosen = random.usize(..maps.len());
                let (key, other_key) = (random.u16(..keys), random.u16(..keys));
                let (map, hashed, model) = &mut maps[chosen];
                if random.u8(..3) == 0 {
                    assert_eq!([map.remove(&key), hashed.remove(&key)], [model.remove(&key); 2]);
                } else {
                    let held = [map.insert(key, value), hashed.insert(key, value)];
                    assert_eq!(held, [model.insert(key, value); 2]);
                }
                let range = key.min(other_key)..=key.max(other_key);
                assert!(map.range(range.clone()).eq(model.range(range.clone())), "seed {seed}");
                assert_eq!(map.last_in(range.clone()), model.range(range).last().map(|it| it.1));
                match random.u16(..300) {
                    0 => maps.push(maps[chosen].clone()),
                    1 if maps.len() > 1 => drop(maps.swap_remove(chosen)),
                    _ => {}
                }
            }
        }
    }

    #[test]
    fn a_few_writes_to_a_clone_copy_nothing() {
        let original: SharedSet<_> = (0..1000).map(|key| (key, ())).collect();
        let mut clone = original.clone();
        for key in 0..10 {
            clone.remove(&key);
        }
        assert!(Arc::ptr_eq(&original.base, &clone.base));
    }
}
