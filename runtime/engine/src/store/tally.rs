//! A total over the rows of a state, which is kept up as single rows change.

use std::collections::BTreeSet;

use super::shared_map::SharedHashMap;
use crate::RowId;
use crate::value::Key;

/// Doubles add without rounding, and so in any order, while they are whole and their magnitudes
/// total less than this.
const EXACT_BELOW: u64 = 1 << f64::MANTISSA_DIGITS;

/// What one row adds to a tally.
#[derive(Clone)]
pub(crate) enum Share {
    Whole(i64),
    /// To a count of groups it adds one, unless another row has the same key.
    Key(Key),
    /// The row fails, or adds what is not a small whole number.
    Irregular,
}

impl Share {
    pub(crate) fn of(number: f64) -> Self {
        let is_exact = number.fract() == 0.0 && number.abs() < EXACT_BELOW as f64;
        if is_exact { Self::Whole(number as i64) } else { Self::Irregular }
    }
}

/// The sum of what each row of a state contributes to a `count`, `sum`, `every` or `some`.
#[derive(Clone)]
pub(crate) struct Tally {
    /// Rows that add nothing are left out.
    shares: SharedHashMap<RowId, Share>,
    /// The rows whose share has yet to be worked out.
    unknown_rows: BTreeSet<RowId>,
    total: i128,
    magnitude: i128,
    irregular: i64,
    /// How many rows have each key. Callers choose the keys, so the hash is the keyed one.
    groups: imbl::HashMap<Key, i64>,
}

impl Tally {
    pub(crate) fn over(rows: BTreeSet<RowId>) -> Self {
        Self {
            shares: SharedHashMap::default(),
            unknown_rows: rows,
            total: 0,
            magnitude: 0,
            irregular: 0,
            groups: imbl::HashMap::new(),
        }
    }

    pub(crate) fn first_unknown_row(&self) -> Option<RowId> {
        self.unknown_rows.first().copied()
    }

    /// Takes a row's share out. If the row exists, the next read works it out again.
    pub(crate) fn withdraw(&mut self, row: RowId, exists: bool) {
        if let Some(share) = self.shares.remove(&row) {
            self.count(&share, -1);
        }
        if exists {
            self.unknown_rows.insert(row);
        } else {
            self.unknown_rows.remove(&row);
        }
    }

    pub(crate) fn deposit(&mut self, row: RowId, share: Share) {
        self.unknown_rows.remove(&row);
        if !matches!(share, Share::Whole(0)) {
            self.count(&share, 1);
            self.shares.insert(row, share);
        }
    }

    fn count(&mut self, share: &Share, sign: i64) {
        match share {
            Share::Whole(share) => {
                self.total += i128::from(sign * share);
                self.magnitude += i128::from(sign * share.abs());
            }
            Share::Key(key) => {
                let rows = self.groups.entry(key.clone()).or_default();
                *rows += sign;
                if *rows == 0 {
                    self.groups.remove(key);
                }
                self.total = self.groups.len() as i128;
            }
            Share::Irregular => self.irregular += sign,
        }
    }

    /// `None` if the total must be computed from all the rows, in their order.
    pub(crate) fn exact_total(&self) -> Option<f64> {
        (self.irregular == 0 && self.magnitude < EXACT_BELOW.into()).then_some(self.total as f64)
    }
}
