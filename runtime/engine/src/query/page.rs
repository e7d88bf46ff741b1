//! Picks the rows of one page from those that pass.

use std::collections::{BTreeMap, VecDeque};

use super::rows::RowReader;
use crate::error::Outcome;
use crate::tables::Rank;
use crate::{RowId, Value};

/// It picks one row more than the page holds, which tells whether another page follows.
pub(super) struct Picker {
    wanted: usize,
    offset: u64,
    picked: Picked,
}

enum Picked {
    /// The rows come in the query's order, and from the page's position on.
    InOrder(VecDeque<(RowId, Value)>),
    /// They come in another order. These are the first so far, with those that the offset skips.
    Sorted { after: Option<Rank>, first: BTreeMap<Rank, Value> },
}

impl Picker {
    pub(super) fn new(size: usize, offset: u64, after: Option<Rank>, is_in_order: bool) -> Self {
        let picked = if is_in_order {
            Picked::InOrder(VecDeque::with_capacity(size.min(128) + 1))
        } else {
            Picked::Sorted { after, first: BTreeMap::new() }
        };
        Self { wanted: size + 1, offset, picked }
    }

    /// Takes a row that the reader has just kept, and says whether it needs no more.
    pub(super) fn offer(
        &mut self,
        reader: &mut RowReader,
        row: RowId,
        value: Value,
    ) -> Outcome<bool> {
        /// Finding a row's place among the others costs about as much as this many expressions.
        const STEPS_OF_SORTING: u64 = 10;
        match &mut self.picked {
            Picked::InOrder(_) if self.offset > 0 => self.offset -= 1,
            Picked::InOrder(rows) => {
                rows.push_back((row, value));
                return Ok(rows.len() == self.wanted);
            }
            Picked::Sorted { after, first } => {
                let rank = reader.rank(row)?;
                let is_full = first.len() as u64 == self.offset.saturating_add(self.wanted as u64);
                if after.as_ref().is_some_and(|after| rank <= *after)
                    || (is_full && first.last_key_value().is_some_and(|(last, _)| rank > *last))
                {
                    return Ok(false);
                }
                reader.run.spend(STEPS_OF_SORTING)?;
                if is_full {
                    first.pop_last();
                }
                first.insert(rank, value);
            }
        }
        Ok(false)
    }

    /// The rows of the page, and the one after them if there is one.
    pub(super) fn take(&mut self) -> VecDeque<(RowId, Value)> {
        match &mut self.picked {
            Picked::InOrder(rows) => std::mem::take(rows),
            Picked::Sorted { first, .. } => {
                let rows = std::mem::take(first).into_iter().map(|(rank, value)| (rank.row, value));
                rows.skip(usize::try_from(self.offset).unwrap_or(usize::MAX)).collect()
            }
        }
    }
}
