//! The authority's copy of the store's entries, indexed by age.

use std::collections::{BTreeMap, HashMap, hash_map};

use smol_str::SmolStr;

use crate::adapter::{Entry, EntryKey, Fact, Table};

/// The kinds of entries whose number the application does not bound, so that each kind is bounded
/// as a whole.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Group {
    Effects,
    /// Those of requests that succeeded.
    Receipts,
    /// The receipts of requests that an action refused.
    Refusals,
    DeadLetters,
}

#[derive(Default)]
struct GroupIndex {
    by_serial: BTreeMap<u64, EntryKey>,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Ledger {
    entries: HashMap<EntryKey, Entry>,
    /// All but the group `Receipts`, which no scope bounds.
    scopes: HashMap<(Table, SmolStr), BTreeMap<u64, SmolStr>>,
    groups: [GroupIndex; 4],
    /// The dead letters that are to be tried again.
    retries: BTreeMap<u64, EntryKey>,
    last_serial: u64,
}

/// What the indexes know of an entry.
#[derive(Clone, Copy, PartialEq)]
struct Filing {
    serial: u64,
    group: Option<Group>,
    bytes: usize,
    is_retry: bool,
}

impl Filing {
    fn of(key: &EntryKey, entry: &Entry) -> Self {
        /// About what a receipt takes in memory, apart from its key and its lists.
        const RECEIPT_BYTES: usize = 512;
        const DIAGNOSTIC_BYTES: usize = 512;
        let (group, bytes) = match &entry.fact {
            Fact::Effect(_) => (Some(Group::Effects), 0),
            Fact::DeadLetter(letter) => (Some(Group::DeadLetters), letter.bytes),
            Fact::Receipt(receipt, _) => {
                let diagnostics: usize =
                    receipt.diagnostics.iter().map(|it| DIAGNOSTIC_BYTES + it.message.len()).sum();
                let lists = diagnostics + size_of_val(&receipt.changed_state_ids[..]);
                let group = if receipt.ok { Group::Receipts } else { Group::Refusals };
                (Some(group), RECEIPT_BYTES + key.scope.len() + key.key.len() + lists)
            }
            _ => (None, 0),
        };
        let is_retry = matches!(&entry.fact, Fact::DeadLetter(letter) if letter.is_retry_asked);
        Self { serial: entry.serial, group, bytes, is_retry }
    }
}

impl Ledger {
    pub(super) fn get(&self, key: &EntryKey) -> Option<&Fact> {
        self.entries.get(key).map(|entry| &entry.fact)
    }

    /// The entry that would hold this fact. One that replaces another keeps its age.
    pub(super) fn entry_for(&self, key: &EntryKey, fact: Fact) -> Entry {
        Entry {
            serial: self.entries.get(key).map_or(self.last_serial + 1, |entry| entry.serial),
            fact,
        }
    }

    /// Returns what was there.
    pub(super) fn set(&mut self, key: &EntryKey, entry: Option<Entry>) -> Option<Entry> {
        let filing = entry.as_ref().map(|entry| Filing::of(key, entry));
        let before = match entry {
            Some(entry) => self.entries.insert(key.clone(), entry),
            None => self.entries.remove(key),
        };
        let old_filing = before.as_ref().map(|entry| Filing::of(key, entry));
        if filing != old_filing {
            if let Some(old_filing) = old_filing {
                self.unfile(key, old_filing);
            }
            if let Some(filing) = filing {
                self.file(key, filing);
            }
        }
        before
    }

    fn file(&mut self, key: &EntryKey, Filing { serial, group, bytes, is_retry }: Filing) {
        self.last_serial = self.last_serial.max(serial);
        if group != Some(Group::Receipts) {
            self.scopes
                .entry((key.table, key.scope.clone()))
                .or_default()
                .insert(serial, key.key.clone());
        }
        if let Some(group) = group {
            let index = &mut self.groups[group as usize];
            index.by_serial.insert(serial, key.clone());
            index.bytes += bytes;
        }
        if is_retry {
            self.retries.insert(serial, key.clone());
        }
    }

    fn unfile(&mut self, key: &EntryKey, Filing { serial, group, bytes, is_retry }: Filing) {
        if let hash_map::Entry::Occupied(mut scope) =
            self.scopes.entry((key.table, key.scope.clone()))
        {
            scope.get_mut().remove(&serial);
            if scope.get().is_empty() {
                scope.remove();
            }
        }
        if let Some(group) = group {
            let index = &mut self.groups[group as usize];
            index.by_serial.remove(&serial);
            index.bytes -= bytes;
        }
        if is_retry {
            self.retries.remove(&serial);
        }
    }

    /// The keys that share a scope with this one, oldest first.
    pub(super) fn scope_of<'a>(
        &'a self,
        key: &'a EntryKey,
    ) -> impl ExactSizeIterator<Item = EntryKey> + 'a {
        let keys = self
            .scopes
            .get(&(key.table, key.scope.clone()))
            .map(BTreeMap::values)
            .unwrap_or_default();
        keys.map(|name| EntryKey { key: name.clone(), ..key.clone() })
    }

    /// Oldest first.
    pub(super) fn group(&self, group: Group) -> impl ExactSizeIterator<Item = &EntryKey> {
        self.groups[group as usize].by_serial.values()
    }

    pub(super) fn oldest(&self, group: Group) -> Option<EntryKey> {
        self.group(group).next().cloned()
    }

    pub(super) fn bytes(&self, group: Group) -> usize {
        self.groups[group as usize].bytes
    }

    /// The dead letters that are to be tried again, oldest first.
    pub(super) fn retries(&self) -> impl ExactSizeIterator<Item = &EntryKey> {
        self.retries.values()
    }
}
