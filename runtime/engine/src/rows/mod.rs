//! State as it is stored and committed: in rows, so that a commit is as big as its change.

mod members;

use axiom_schema::Id;

pub(crate) use members::{Apart, MemberRows, changed_members, keeping_lists_apart};

use crate::{RowId, Value};

/// The rows of one state that a commit changes.
#[derive(Clone, Debug, PartialEq)]
pub struct StateWrite {
    pub state_id: Id,
    /// Whether every earlier row is dropped first. A state with no rows is an empty collection.
    pub replace: bool,
    /// `None` deletes the row. A write that does not replace also lists the
    /// [members](RowId::is_member) that changed in the long lists of these rows. If it was read
    /// from a store's log, a placeholder stands for each such list.
    pub rows: Vec<(RowId, Option<Value>)>,
}

impl StateWrite {
    /// The write that gives a state this value, whatever it held.
    pub fn whole(state_id: Id, value: &Value) -> Self {
        let row =
            |(row, value): (RowId, &Value)| (row, Some(keeping_lists_apart(row, value.clone())));
        let rows = match value {
            Value::List(list) => (0..).map(RowId).zip(list.iter()).map(row).collect(),
            _ => vec![row((RowId::WHOLE, value))],
        };
        Self { state_id, replace: true, rows }
    }

    /// Adds the rows of another replacing write after those of this one.
    pub fn append(&mut self, other: Self) {
        self.rows.retain(|(row, _)| *row != RowId::WHOLE);
        let first = self.rows.last().map_or(0, |(last, _)| last.0 + 1);
        for (row, (_, value)) in (first..).map(RowId).zip(other.rows) {
            self.rows.push((row, value.map(|value| keeping_lists_apart(row, value))));
        }
    }

    /// The value that a replacing write gives its state.
    pub fn value(&self) -> Value {
        match &self.rows[..] {
            [(RowId::WHOLE, Some(value))] => value.clone(),
            rows => Value::List(rows.iter().filter_map(|(_, value)| value.clone()).collect()),
        }
    }

    /// Whether a replacing write gives its state null or an empty collection.
    pub fn is_blank(&self) -> bool {
        matches!(self.rows[..], [] | [(RowId::WHOLE, Some(Value::Null))])
    }

    /// Whether one of the written rows holds a list so long that its members are rows of their own.
    pub fn has_long_list(&self) -> bool {
        let mut owners = self.rows.iter().filter(|(row, _)| !row.is_member());
        owners.any(|(row, value)| {
            value.as_ref().is_some_and(|value| !Apart::all_in(*row, value).is_empty())
        })
    }
}

/// Such as `state_tasks/17 (field_task_id "t-18")`. The one row of a state that is no collection
/// has no position.
pub(crate) fn row_name(
    state_id: Id,
    position: Option<usize>,
    identity_field: Option<&str>,
    row: Option<&Value>,
) -> String {
    let place = position.map(|position| format!("/{position}")).unwrap_or_default();
    let identity = identity_field
        .and_then(|field| Some(format!(" ({field} {:.100})", row?.get(field)?.canonical())));
    format!("{state_id}{place}{}", identity.unwrap_or_default())
}
