//! Where a page ends.

use axiom_schema::{json, with_stack};

use crate::program::OrderKey;
use crate::tables::Rank;
use crate::{RowId, Value};

/// The sort values and the identity of a page's last row. It stays valid when that row is removed.
/// A projection may withhold those values, so a client must not be able to read this.
#[derive(Clone, Debug, PartialEq)]
pub struct Position {
    values: Vec<Value>,
    row: RowId,
}

/// A number is kept by its bits, since JSON has no NaN and no infinity.
type Encoded = (i64, Vec<(Option<u64>, Value)>);

impl Position {
    /// The place between two rows.
    pub(super) fn between(last: &Rank, next: &Rank) -> Self {
        // A row that is removed and added again gets another id, and must not be given twice. So
        // the id counts only where nothing else tells the two apart.
        let row = if last.ties_with(next) { last.row } else { RowId::LAST };
        Self { values: last.values().cloned().collect(), row }
    }

    pub(super) fn into_rank(self, order: &[OrderKey]) -> Rank {
        Rank::new(order, self.values, self.row)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let encode = |value: &Value| match value {
            Value::Number(number) => (Some(number.to_bits()), Value::Null),
            _ => (None, value.clone()),
        };
        let encoded: Encoded = (self.row.0, self.values.iter().map(encode).collect());
        with_stack(|| serde_json::to_vec(&encoded)).expect("values are JSON")
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (row, values) = json::parse::<Encoded>(str::from_utf8(bytes).ok()?).ok()?;
        let decode =
            |(bits, value): (Option<u64>, _)| bits.map_or(value, |it| f64::from_bits(it).into());
        Some(Self { values: values.into_iter().map(decode).collect(), row: RowId(row) })
    }
}
