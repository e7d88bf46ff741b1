//! The tables that queries read, with their indexes, as they were at one moment.
//!
//! Indexes are brought up to date from the difference between two versions of a table. So it does
//! not matter whether an action, an undo or another instance made that difference.

mod index;
mod rank;
mod tree;

use std::sync::Arc;

use imbl::ordmap::DiffItem;

pub(crate) use index::{Entry, Index, Partition};
pub(crate) use rank::Rank;
pub(crate) use tree::Cursor;

use crate::run::Run;
use crate::store::Store;
use crate::{Program, RowId, Table, Value};

/// A snapshot for queries to read, on any thread. It never changes, and a clone costs nothing.
#[derive(Clone)]
pub struct Tables(Arc<Snapshot>);

#[derive(Clone)]
struct Snapshot {
    /// One for each of the program's queried states.
    tables: Vec<Arc<Table>>,
    indexes: Vec<Index>,
}

impl Tables {
    pub(crate) fn of(program: &Arc<Program>, store: &Store) -> Self {
        let tables: Vec<_> = current_tables(program, store).cloned().collect();
        let indexes = Run::without_states(program, &Value::Null, &[], |run| {
            let codes = program.table_indexes.iter();
            codes.map(|code| Index::build(run, code, &tables[code.table])).collect()
        });
        Self(Arc::new(Snapshot { tables, indexes }))
    }

    /// Makes this a snapshot of what the store holds now.
    pub(crate) fn catch_up(&mut self, program: &Arc<Program>, store: &Store) {
        for (position, table) in current_tables(program, store).enumerate() {
            if Arc::ptr_eq(table, &self.0.tables[position]) {
                continue;
            }
            let Snapshot { tables, indexes } = Arc::make_mut(&mut self.0);
            let old = std::mem::replace(&mut tables[position], Arc::clone(table));
            let mut affected: Vec<_> = program.table_indexes.iter().zip(indexes).collect();
            affected.retain(|(code, _)| code.table == position);
            // A row costs several times as much to put in its place as to sort with all others.
            let is_mostly_new = table.rows().len() > 2 * old.rows().len();
            Run::without_states(program, &Value::Null, &[], |run| {
                if is_mostly_new {
                    for (code, index) in affected {
                        *index = Index::build(run, code, table);
                    }
                } else if !affected.is_empty() {
                    for (row, values) in changed_rows(&old, table) {
                        for (code, index) in &mut affected {
                            index.update(run, code, row, values);
                        }
                    }
                }
            });
        }
    }

    pub(crate) fn tables(&self) -> &[Arc<Table>] {
        &self.0.tables
    }

    pub(crate) fn index(&self, position: usize) -> &Index {
        &self.0.indexes[position]
    }
}

fn current_tables<'s>(
    program: &'s Program,
    store: &'s Store,
) -> impl Iterator<Item = &'s Arc<Table>> {
    program.queried_states.iter().map(|&state| &store.states[state].rows.table)
}

/// Each row in which two versions of a table differ, with what the old and the new one hold.
pub(crate) fn changed_rows<'t>(
    old: &'t Table,
    new: &'t Table,
) -> impl Iterator<Item = (RowId, [Option<&'t Value>; 2])> {
    old.rows().diff(new.rows()).map(|difference| match difference {
        DiffItem::Add(row, new) => (*row, [None, Some(new)]),
        DiffItem::Update { old: (row, old), new: (_, new) } => (*row, [Some(old), Some(new)]),
        DiffItem::Remove(row, old) => (*row, [Some(old), None]),
    })
}
