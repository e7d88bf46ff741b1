//! The authority's copy of the store's entries, indexed by age.

use std::collections::{BTreeMap, HashMap};

use smol_str::SmolStr;

use crate::adapter::{Entry, EntryKey, Fact, Table};

#[derive(Default)]
pub(super) struct Ledger {
    entries: HashMap<EntryKey, Entry>,
    scopes: HashMap<(Table, SmolStr), BTreeMap<u64, SmolStr>>,
    /// Only the tables whose scopes are not bounded by the application.
    effects: BTreeMap<u64, EntryKey>,
    receipts: BTreeMap<u64, EntryKey>,
    last_serial: u64,
}

impl Ledger {
    pub(super) fn get(&self, key: &EntryKey) -> Option<&Fact> {
        self.entries.get(key).map(|entry| &entry.fact)
    }

    /// The entry that would hold this fact. One that replaces another keeps its age.
    pub(super) fn entry_for(&self, key: &EntryKey, fact: Fact) -> Entry {
        Entry { serial: self.entries.get(key).map_or(self.last_serial + 1, |entry| entry.serial), fact }
    }

    /// Returns what was there.
    pub(super) fn set(&mut self, key: &EntryKey, entry: Option<Entry>) -> Option<Entry> {
        let serial = entry.as_ref().map(|entry| entry.serial);
        let before = match entry {
            Some(entry) => self.entries.insert(key.clone(), entry),
            None => self.entries.remove(key),
        };
        let old_serial = before.as_ref().map(|entry| entry.serial);
        if serial != old_serial {
            self.reindex(key, old_serial, serial);
        }
        before
    }

    fn reindex(&mut self, key: &EntryKey, old_serial: Option<u64>, serial: Option<u64>) {
        let scope = self.scopes.entry((key.table, key.scope.clone())).or_default();
        let mut table = match key.table {
            Table::Effects => Some(&mut self.effects),
            Table::Receipts => Some(&mut self.receipts),
            _ => None,
        };
        if let Some(old_serial) = old_serial {
            scope.remove(&old_serial);
            table.as_mut().map(|table| table.remove(&old_serial));
        }
        if let Some(serial) = serial {
            scope.insert(serial, key.key.clone());
            table.map(|table| table.insert(serial, key.clone()));
            self.last_serial = self.last_serial.max(serial);
        } else if scope.is_empty() {
            self.scopes.remove(&(key.table, key.scope.clone()));
        }
    }

    /// The keys that share a scope with this one, oldest first.
    pub(super) fn scope_of<'a>(&'a self, key: &'a EntryKey) -> impl ExactSizeIterator<Item = EntryKey> + 'a {
        let keys = self.scopes.get(&(key.table, key.scope.clone())).map(BTreeMap::values).unwrap_or_default();
        keys.map(|name| EntryKey { key: name.clone(), ..key.clone() })
    }

    /// Oldest first.
    pub(super) fn effects(&self) -> impl ExactSizeIterator<Item = &EntryKey> {
        self.effects.values()
    }

    /// Oldest first.
    pub(super) fn receipts(&self) -> impl ExactSizeIterator<Item = &EntryKey> {
        self.receipts.values()
    }
}
