//! The rows that a run must look at, as indexes give them.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::hint::black_box;
use std::sync::Arc;

use axiom_schema::graph::BinaryOperator;

use super::branches::Branch;
use crate::error::Outcome;
use crate::program::{IndexCode, OrderKey, Select};
use crate::run::Run;
use crate::tables::{Cursor, Entry, Partition, Rank};
use crate::{Program, Record, RowId, Table, Tables, Value};

/// A search of an index costs about as much as this many expressions.
pub(super) const STEPS_OF_SEEK: u64 = 20;
/// How many rows are taken from a table at a time, since each visit starts at its root.
const BATCH: usize = 64;

/// Gives each row once.
pub(super) struct Candidates {
    /// The order in which the rows come. It is table order if this is empty.
    order: Arc<[OrderKey]>,
    streams: Vec<Stream>,
    /// With several streams: the next row of each, and which has the first of them.
    heads: Vec<Option<Entry>>,
    queue: BinaryHeap<Reverse<(Rank, usize)>>,
    last_row: Option<RowId>,
}

enum Stream {
    Index {
        cursor: Cursor<Entry>,
        partition: Partition,
        range: Range,
        /// How many of the next rows have been fetched into the processor's cache.
        fetched: usize,
    },
    Table {
        table: Arc<Table>,
        batch: std::vec::IntoIter<Entry>,
        unread: Option<RowId>,
    },
}

/// The values of the first order key that can pass a branch.
#[derive(Default)]
struct Range {
    /// Each says on which side of a value the keys are ruled out, and whether that value is too.
    limits: Vec<(Ordering, Value, bool)>,
}

impl Candidates {
    /// If the rows come [in order](Self::is_in_order), they start `after` that rank.
    pub(super) fn open(
        run: &mut Run,
        select: &Select,
        tables: &Tables,
        branches: &[Branch],
        after: Option<&Rank>,
    ) -> Outcome<Self> {
        let program = run.program;
        let chosen: Option<Vec<usize>> =
            branches.iter().map(|branch| best_index(program, select, branch)).collect();
        // All the indexes of one query have the same order.
        let first = chosen.iter().flatten().next();
        let order =
            first.map_or_else(Arc::default, |&it| Arc::clone(&program.table_indexes[it].order));
        let after = after.filter(|_| order.len() == select.order.len());

        let mut streams = Vec::new();
        if let Some(chosen) = chosen {
            for (branch, index) in branches.iter().zip(chosen) {
                let values = program.table_indexes[index].keys.iter();
                let values = values.filter_map(|key| branch.value_of(*key));
                run.spend(STEPS_OF_SEEK + values.clone().map(Value::weight).sum::<u64>())?;
                let (partition, range) = (Partition::of(values), Range::of(branch, &order));
                let cursor = tables.index(index).seek(partition, |entry| {
                    range.place(run, &order, entry).is_lt()
                        || after.is_some_and(|after| entry.compare(run, &order, after).is_le())
                });
                streams.push(Stream::Index { cursor, partition, range, fetched: 0 });
            }
        } else {
            let table = Arc::clone(&tables.tables()[select.table]);
            let unread = after.map_or(Some(RowId::WHOLE), |it| it.row.0.checked_add(1).map(RowId));
            streams.push(Stream::Table { table, batch: Vec::new().into_iter(), unread });
        }

        let (heads, queue) = (Vec::new(), BinaryHeap::new());
        let mut candidates = Self { order, streams, heads, queue, last_row: None };
        if candidates.streams.len() > 1 {
            candidates.heads.resize(candidates.streams.len(), None);
            for stream in 0..candidates.streams.len() {
                candidates.draw_head(run, stream);
            }
        }
        Ok(candidates)
    }

    /// Whether the rows come in the order of the query.
    pub(super) fn is_in_order(&self, select: &Select) -> bool {
        self.order.len() == select.order.len()
    }

    pub(super) fn next(&mut self, run: &mut Run) -> Outcome<Option<Entry>> {
        if let [only] = &mut self.streams[..] {
            run.spend(1)?;
            return Ok(only.next(run, &self.order));
        }
        while let Some(Reverse((rank, stream))) = self.queue.pop() {
            run.spend(4)?;
            let entry = self.heads[stream].take();
            self.draw_head(run, stream);
            // A row that is in several branches comes from all their streams in a row.
            if self.last_row.replace(rank.row) != Some(rank.row) {
                return Ok(entry);
            }
        }
        Ok(None)
    }

    fn draw_head(&mut self, run: &mut Run, stream: usize) {
        if let Some(entry) = self.streams[stream].next(run, &self.order) {
            self.queue.push(Reverse((entry.rank(run, &self.order), stream)));
            self.heads[stream] = Some(entry);
        }
    }
}

/// An index by what the read policy demands is preferred to one with more keys, so that the work of
/// a run does not depend on rows that its caller may not see.
fn best_index(program: &Program, select: &Select, branch: &Branch) -> Option<usize> {
    let of_policy = &branch.pinned[..branch.pinned_by_policy];
    let fits = |code: &IndexCode| code.keys.iter().all(|key| branch.value_of(*key).is_some());
    let usable = select.indexes.iter().copied().filter(|&it| fits(&program.table_indexes[it]));
    usable.max_by_key(|&index| {
        let IndexCode { keys, finds_one_row, .. } = &program.table_indexes[index];
        let guarded = of_policy.iter().filter(|(field, _)| keys.contains(field)).count();
        (*finds_one_row, guarded, keys.len())
    })
}

impl Stream {
    fn next(&mut self, run: &mut Run, order: &[OrderKey]) -> Option<Entry> {
        match self {
            Self::Index { cursor, partition, range, fetched } => {
                if *fetched == 0 {
                    *fetched = fetch(cursor.ahead(), *partition);
                }
                *fetched = fetched.saturating_sub(1);
                cursor.next().filter(|entry| {
                    entry.partition == *partition && range.place(run, order, entry).is_le()
                })
            }
            Self::Table { table, batch, unread } => {
                if batch.len() == 0 {
                    let partition = Partition::of([]);
                    let rows = table.rows().range((*unread)?..).filter_map(|(row, value)| {
                        Some(Entry { partition, row: *row, record: value.as_record()?.clone() })
                    });
                    let rows: Vec<_> = rows.take(BATCH).collect();
                    *unread = rows.last().map(|last| RowId(last.row.0 + 1));
                    *batch = rows.into_iter();
                }
                batch.next()
            }
        }
    }
}

/// Reads a little of the first rows of a partition, and says of how many. Rows lie all over the
/// memory. Asked for together, they arrive in about the time that one alone would take.
fn fetch(entries: &[Entry], partition: Partition) -> usize {
    const ROWS: usize = 26;
    const FIELDS: usize = 16;
    let count = entries.iter().take(ROWS).take_while(|entry| entry.partition == partition).count();
    let records = entries[..count].iter().map(|entry| &entry.record);
    black_box(records.clone().map(Record::len).sum::<usize>());
    let values = records.flat_map(|record| record.iter().take(FIELDS).map(|(_, value)| value));
    black_box(values.filter_map(|value| value.as_text()?.bytes().next()).fold(0, u8::wrapping_add));
    count
}

impl Range {
    fn of(branch: &Branch, order: &[OrderKey]) -> Self {
        use BinaryOperator::{Gt, Gte, Lt};
        let Some(first) = order.first() else { return Self::default() };
        let mut limits = Vec::new();
        for (field, operator, value) in &branch.bounds {
            if first.field() == Some(field.as_str()) {
                let is_start = matches!(operator, Gt | Gte) != first.is_descending;
                let side = if is_start { Ordering::Less } else { Ordering::Greater };
                limits.push((side, value.clone(), matches!(operator, Gt | Lt)));
            }
        }
        Self { limits }
    }

    /// Whether the entry is before the range, within it, or after it.
    fn place(&self, run: &mut Run, order: &[OrderKey], entry: &Entry) -> Ordering {
        let (Some(first), false) = (order.first(), self.limits.is_empty()) else {
            return Ordering::Equal;
        };
        let key = entry.key(run, first);
        if key.is_null() {
            return if first.has_nulls_first { Ordering::Less } else { Ordering::Greater };
        }
        // Limits may contradict each other, and a seek needs all that is "before" to come first.
        for wanted in [Ordering::Less, Ordering::Greater] {
            for (_, value, is_strict) in self.limits.iter().filter(|(side, ..)| *side == wanted) {
                let found = first.compare(&key, value);
                if found == wanted || (*is_strict && found.is_eq()) {
                    return wanted;
                }
            }
        }
        Ordering::Equal
    }
}
