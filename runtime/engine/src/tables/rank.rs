//! The place of a row in a query's order.

use std::cmp::Ordering;

use smallvec::SmallVec;

use crate::program::OrderKey;
use crate::{RowId, Value};

/// The values of a row's order keys. Rows that tie stand in table order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    keys: SmallVec<[Ranked; 2]>,
    pub row: RowId,
}

/// One value, with the way in which its key is ordered.
#[derive(Clone)]
struct Ranked {
    value: Value,
    is_descending: bool,
    has_nulls_first: bool,
}

impl Rank {
    pub(crate) fn new(
        order: &[OrderKey],
        values: impl IntoIterator<Item = Value>,
        row: RowId,
    ) -> Self {
        let ranked = |(key, value): (&OrderKey, Value)| Ranked {
            value,
            is_descending: key.is_descending,
            has_nulls_first: key.has_nulls_first,
        };
        Self { keys: order.iter().zip(values).map(ranked).collect(), row }
    }

    pub(crate) fn values(&self) -> impl ExactSizeIterator<Item = &Value> {
        self.keys.iter().map(|key| &key.value)
    }

    pub(crate) fn ties_with(&self, other: &Self) -> bool {
        self.keys == other.keys
    }
}

impl OrderKey {
    pub(crate) fn compare(&self, one: &Value, other: &Value) -> Ordering {
        compare(one, other, self.is_descending, self.has_nulls_first)
    }
}

fn compare(one: &Value, other: &Value, is_descending: bool, has_nulls_first: bool) -> Ordering {
    let (order, is_reversed) = match (one.is_null(), other.is_null()) {
        (false, false) => (one.total_order(other), is_descending),
        (one, other) => (one.cmp(&other), has_nulls_first),
    };
    if is_reversed { order.reverse() } else { order }
}

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> Ordering {
        compare(&self.value, &other.value, self.is_descending, self.has_nulls_first)
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Ranked {}
