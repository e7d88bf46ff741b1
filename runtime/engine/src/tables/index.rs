//! One index of a table. An entry shares its row and holds no key, so it takes 24 bytes.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{DefaultHasher, Hash, Hasher};

use axiom_schema::FieldId;

use super::rank::Rank;
use super::tree::{Cursor, Tree};
use crate::program::{IndexCode, OrderKey};
use crate::run::Run;
use crate::{Record, RowId, Table, Value};

/// Names the rows that have the same values in some fields. It is a hash, so on rare occasions it
/// takes in others too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Partition(u64);

impl Partition {
    /// The hash is SipHash, because callers choose what is hashed.
    pub(crate) fn of<'v>(values: impl IntoIterator<Item = &'v Value>) -> Self {
        let mut hasher = DefaultHasher::new();
        for value in values {
            value.hash(&mut hasher);
        }
        Self(hasher.finish())
    }

    pub(crate) fn of_row(record: &Record, keys: &[FieldId]) -> Self {
        Self::of(keys.iter().map(|key| record.get(key.as_str()).unwrap_or(&Value::Null)))
    }
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub partition: Partition,
    pub row: RowId,
    pub record: Record,
}

#[derive(Clone)]
pub(crate) struct Index(Tree<Entry>);

impl Index {
    pub(super) fn build(run: &mut Run, code: &IndexCode, table: &Table) -> Self {
        let mut entries = Vec::with_capacity(table.rows().len());
        for (row, value) in table.rows() {
            entries.extend(entry_of(code, *row, Some(value)));
        }
        entries.sort_unstable_by_key(|entry| (entry.partition, entry.row));
        if !code.order.is_empty() {
            for group in entries.chunk_by_mut(|one, other| one.partition == other.partition) {
                group.sort_by_cached_key(|entry| entry.rank(run, &code.order));
            }
        }
        Self(Tree::from_sorted(entries))
    }

    pub(super) fn update(
        &mut self,
        run: &mut Run,
        code: &IndexCode,
        row: RowId,
        values: [Option<&Value>; 2],
    ) {
        let [old, new] = values.map(|value| {
            let entry = entry_of(code, row, value)?;
            Some(((entry.partition, entry.rank(run, &code.order)), entry))
        });
        let mut compare = |entry: &Entry, (partition, rank): &(Partition, Rank)| {
            entry.partition.cmp(partition).then_with(|| entry.compare(run, &code.order, rank))
        };
        if let Some((place, _)) = old
            && new.as_ref().is_none_or(|(new_place, _)| *new_place != place)
        {
            self.0.remove(&mut |entry| compare(entry, &place));
        }
        if let Some((place, entry)) = new {
            self.0.put(entry, &mut |other| compare(other, &place));
        }
    }

    /// Starts at the first entry of the partition that is not before what is sought. The cursor
    /// goes on into other partitions.
    pub(crate) fn seek(
        &self,
        partition: Partition,
        mut is_before: impl FnMut(&Entry) -> bool,
    ) -> Cursor<Entry> {
        self.0.seek(|entry| match entry.partition.cmp(&partition) {
            Ordering::Equal => is_before(entry),
            order => order.is_lt(),
        })
    }
}

/// What is not a record is no row of a query.
fn entry_of(code: &IndexCode, row: RowId, value: Option<&Value>) -> Option<Entry> {
    let record = value?.as_record()?.clone();
    Some(Entry { partition: Partition::of_row(&record, &code.keys), row, record })
}

impl Entry {
    /// The keys must read only the row.
    pub(crate) fn rank(&self, run: &mut Run, order: &[OrderKey]) -> Rank {
        Rank::new(order, order.iter().map(|key| self.key(run, key).into_owned()), self.row)
    }

    pub(crate) fn compare(&self, run: &mut Run, order: &[OrderKey], rank: &Rank) -> Ordering {
        for (key, value) in order.iter().zip(rank.values()) {
            let order = key.compare(&self.key(run, key), value);
            if order.is_ne() {
                return order;
            }
        }
        self.row.cmp(&rank.row)
    }

    pub(crate) fn key(&self, run: &mut Run, key: &OrderKey) -> Cow<'_, Value> {
        match key.field() {
            Some(field) => Cow::Borrowed(self.record.get(field).unwrap_or(&Value::Null)),
            None => Cow::Owned(run.key_of_row(&key.code, self.record.clone().into())),
        }
    }
}
