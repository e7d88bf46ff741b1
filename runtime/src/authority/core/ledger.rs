//! The authority's copy of the store's entries, indexed by age. Only a commit changes it.

use std::collections::{BTreeMap, HashMap, hash_map};
use std::sync::Arc;

use smol_str::SmolStr;

use crate::adapter::{DeadLetter, Entry, EntryKey, Fact, Outbound, StoredInstance, Table};

/// About what one unit of a value's weight takes.
pub(in crate::authority) const BYTES_PER_WEIGHT: u64 = 32;

/// The kinds of entries whose number the application does not bound, so that each kind is bounded
/// as a whole.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::authority) enum Group {
    Effects,
    /// The receipts of requests that succeeded.
    Receipts,
    /// The receipts of requests that an action refused.
    FailedReceipts,
    DeadLetters,
}

#[derive(Default)]
struct GroupIndex {
    by_serial: BTreeMap<u64, EntryKey>,
    bytes: usize,
}

#[derive(Default)]
pub(in crate::authority) struct Ledger {
    entries: HashMap<EntryKey, Entry>,
    /// The keys in each scope, by serial. The group `Receipts` and the instances of workflows are
    /// left out, since no limit applies to one of their scopes.
    scopes: HashMap<(Table, SmolStr), BTreeMap<u64, SmolStr>>,
    groups: [GroupIndex; 4],
    /// The dead letters that are to be tried again.
    retries: BTreeMap<u64, EntryKey>,
    instance_changes: Vec<InstanceChange>,
    last_serial: u64,
}

/// How the entry of a workflow's instance has changed. Each side has the entry's serial.
pub(in crate::authority) struct InstanceChange {
    pub id: SmolStr,
    pub before: Option<(u64, Arc<StoredInstance>)>,
    pub after: Option<(u64, Arc<StoredInstance>)>,
}

fn instance_in(entry: Option<&Entry>) -> Option<(u64, Arc<StoredInstance>)> {
    let Entry { serial, fact: Fact::Instance(stored) } = entry? else { return None };
    Some((*serial, Arc::clone(stored)))
}

/// What the indexes know of an entry.
#[derive(Clone, Copy, PartialEq)]
struct IndexTerms {
    serial: u64,
    group: Option<Group>,
    bytes: usize,
    is_retry: bool,
}

impl IndexTerms {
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
                let value = receipt.value.as_ref().map_or(0, |it| it.weight() * BYTES_PER_WEIGHT);
                let group = if receipt.ok { Group::Receipts } else { Group::FailedReceipts };
                (
                    Some(group),
                    RECEIPT_BYTES + key.scope.len() + key.key.len() + lists + value as usize,
                )
            }
            _ => (None, 0),
        };
        let is_retry = matches!(&entry.fact, Fact::DeadLetter(letter) if letter.is_retry_asked);
        Self { serial: entry.serial, group, bytes, is_retry }
    }
}

impl Ledger {
    pub(in crate::authority) fn get(&self, key: &EntryKey) -> Option<&Fact> {
        self.entries.get(key).map(|entry| &entry.fact)
    }

    pub(in crate::authority) fn effect(&self, key: &EntryKey) -> Option<&Arc<Outbound>> {
        if let Some(Fact::Effect(outbound)) = self.get(key) { Some(outbound) } else { None }
    }

    pub(in crate::authority) fn dead_letter(&self, key: &EntryKey) -> Option<&Arc<DeadLetter>> {
        if let Some(Fact::DeadLetter(letter)) = self.get(key) { Some(letter) } else { None }
    }

    /// Whether it has any entry that an application's work has left.
    pub(super) fn has_data(&self) -> bool {
        self.entries.keys().any(|key| key.table.is_data())
    }

    pub(in crate::authority) fn serial_of(&self, key: &EntryKey) -> Option<u64> {
        self.entries.get(key).map(|entry| entry.serial)
    }

    /// All changes since this was last asked, oldest first: those of this authority, of others, and
    /// those that took a change back.
    pub(in crate::authority) fn take_instance_changes(&mut self) -> Vec<InstanceChange> {
        std::mem::take(&mut self.instance_changes)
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
        let terms = entry.as_ref().map(|entry| IndexTerms::of(key, entry));
        let after = instance_in(entry.as_ref());
        let before = match entry {
            Some(entry) => self.entries.insert(key.clone(), entry),
            None => self.entries.remove(key),
        };
        if key.table == Table::Instances {
            let (id, before) = (key.key.clone(), instance_in(before.as_ref()));
            self.instance_changes.push(InstanceChange { id, before, after });
        }
        let old_terms = before.as_ref().map(|entry| IndexTerms::of(key, entry));
        if terms != old_terms {
            if let Some(old_terms) = old_terms {
                self.unindex(key, old_terms);
            }
            if let Some(terms) = terms {
                self.index(key, terms);
            }
        }
        before
    }

    fn index(&mut self, key: &EntryKey, IndexTerms { serial, group, bytes, is_retry }: IndexTerms) {
        self.last_serial = self.last_serial.max(serial);
        if group != Some(Group::Receipts) && key.table != Table::Instances {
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

    fn unindex(
        &mut self,
        key: &EntryKey,
        IndexTerms { serial, group, bytes, is_retry }: IndexTerms,
    ) {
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
    pub(in crate::authority) fn scope_of<'a>(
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
    pub(in crate::authority) fn group(
        &self,
        group: Group,
    ) -> impl ExactSizeIterator<Item = &EntryKey> {
        self.groups[group as usize].by_serial.values()
    }

    pub(in crate::authority) fn oldest(&self, group: Group) -> Option<EntryKey> {
        self.group(group).next().cloned()
    }

    pub(in crate::authority) fn bytes(&self, group: Group) -> usize {
        self.groups[group as usize].bytes
    }

    /// The dead letters that are to be tried again, oldest first.
    pub(in crate::authority) fn retries(&self) -> impl ExactSizeIterator<Item = &EntryKey> {
        self.retries.values()
    }
}
