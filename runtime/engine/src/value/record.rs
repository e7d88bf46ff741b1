use std::cell::RefCell;
use std::hash::Hasher;

use indexmap::IndexMap;
use rustc_hash::FxHasher;
use smallvec::SmallVec;
use smol_str::SmolStr;
use triomphe::ThinArc;

use super::wire::is_plain;
use super::{Size, Value};

/// Up to this many keys, comparing every pair beats hashing.
pub(super) const FEW_KEYS: usize = 16;

/// A map that keeps its keys in the order they were written. Records with the same keys mostly
/// share them, which halves the memory of a table.
#[derive(Clone)]
pub struct Record(ThinArc<Header, Value>);

struct Header {
    keys: Keys,
    size: Size,
}

/// No two are the same. The header says whether JSON can write them all without an escape.
type Keys = ThinArc<bool, SmolStr>;
type Entries = SmallVec<[(SmolStr, Value); 8]>;

const RECENT_SLOTS: usize = 256;
/// Longer lists of keys are not remembered, since a client can make them up.
const MAX_RECENT_BYTES: usize = 8192;

thread_local! {
    static RECENT_KEYS: RefCell<[Option<Keys>; RECENT_SLOTS]> =
        const { RefCell::new([const { None }; RECENT_SLOTS]) };
}

impl Record {
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.position(key).map(|position| &self.0.slice[position])
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&SmolStr, &Value)> {
        self.keys().slice.iter().zip(&self.0.slice)
    }

    pub fn len(&self) -> usize {
        self.0.slice.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.slice.is_empty()
    }

    /// This record with one key set. A key that it has keeps its place.
    pub(crate) fn with(&self, key: &SmolStr, value: Value) -> Self {
        let Some(position) = self.position(key) else {
            let entries = self.iter().map(|(key, value)| (key.clone(), value.clone()));
            return entries.chain([(key.clone(), value)]).collect();
        };
        let mut values: SmallVec<[Value; 8]> = self.0.slice.iter().cloned().collect();
        values[position] = value;
        let header = Header { keys: self.keys().clone(), size: Size::of_members(values.iter()) };
        Self(ThinArc::from_header_and_iter(header, values.into_iter()))
    }

    /// Whether both are the very same allocation, and so equal.
    pub(crate) fn shares(&self, other: &Self) -> bool {
        self.0.as_ptr() == other.0.as_ptr()
    }

    pub(super) fn size(&self) -> Size {
        self.0.header.header.size
    }

    pub(super) fn has_plain_keys(&self) -> bool {
        self.keys().header.header
    }

    fn keys(&self) -> &Keys {
        &self.0.header.header.keys
    }

    #[inline]
    fn position(&self, key: &str) -> Option<usize> {
        self.keys().slice.iter().position(|found| found.as_str() == key)
    }
}

impl Default for Record {
    fn default() -> Self {
        std::iter::empty::<(SmolStr, Value)>().collect()
    }
}

/// A repeated key keeps its first place and takes its last value.
impl<K: Into<SmolStr>> FromIterator<(K, Value)> for Record {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        let mut entries: Entries = entries.into_iter().map(|(key, it)| (key.into(), it)).collect();
        let keys = shared_keys(&mut entries);
        let size = Size::of_members(entries.iter().map(|(_, value)| value));
        let values = entries.iter_mut().map(|(_, value)| std::mem::take(value));
        Self(ThinArc::from_header_and_iter(Header { keys, size }, values))
    }
}

/// The keys of the entries, which are those of a recent record if it had the same. Entries with one
/// key are merged.
fn shared_keys(entries: &mut Entries) -> Keys {
    let (mut hasher, mut bytes) = (FxHasher::default(), 0);
    for (key, _) in entries.iter() {
        hasher.write(key.as_bytes());
        bytes += size_of::<SmolStr>() + key.len();
    }
    RECENT_KEYS.with_borrow_mut(|recent| {
        let slot = &mut recent[hasher.finish() as usize % RECENT_SLOTS];
        if let Some(keys) = slot
            && keys.slice.iter().eq(entries.iter().map(|(key, _)| key))
        {
            return keys.clone();
        }
        let is_repeat = |at: usize| entries[..at].iter().any(|(other, _)| *other == entries[at].0);
        if entries.len() > FEW_KEYS || (1..entries.len()).any(is_repeat) {
            *entries = entries.drain(..).collect::<IndexMap<_, _>>().into_iter().collect();
        }
        let are_plain = entries.iter().all(|(key, _)| is_plain(key));
        let keys =
            Keys::from_header_and_iter(are_plain, entries.iter().map(|(key, _)| key.clone()));
        if bytes <= MAX_RECENT_BYTES {
            *slot = Some(keys.clone());
        }
        keys
    })
}

impl std::fmt::Debug for Record {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_takes_three_words_and_rows_share_their_keys() {
        assert_eq!((size_of::<Value>(), size_of::<Record>()), (24, 8));
        let row = |json| serde_json::from_str::<Record>(json).unwrap();
        let [one, other, reordered] =
            [r#"{"a":1,"b":2}"#, r#"{"a":3,"b":4}"#, r#"{"b":4,"a":3}"#].map(row);
        assert!(one.keys().as_ptr() == other.keys().as_ptr());
        assert_eq!(Value::from(reordered).text(), r#"{"b":4,"a":3}"#);
        assert_eq!(Value::from(row(r#"{"a":1,"b":2,"a":3}"#)).text(), r#"{"a":3,"b":2}"#);
    }
}
