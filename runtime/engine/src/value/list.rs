use std::sync::Arc;

use either::Either;
use imbl::OrdMap;
use triomphe::ThinArc;

use super::{LONG, LongList, RowId, Size, Value};

/// An ordered collection.
#[derive(Clone)]
pub struct List(Members);

#[derive(Clone)]
enum Members {
    Computed(ThinArc<Size, Value>),
    /// The rows of a state, shared with the engine.
    Stored(Arc<Table>),
    /// A list within a row that has at least `LONG` members, or a placeholder, which has none.
    Long(Arc<LongList>),
}

impl List {
    pub fn len(&self) -> usize {
        match &self.0 {
            Members::Computed(members) => members.slice.len(),
            Members::Stored(table) => table.rows.len(),
            Members::Long(long) => long.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = &Value> {
        match &self.0 {
            Members::Computed(members) => Either::Left(members.slice.iter()),
            Members::Stored(table) => Either::Right(Either::Left(table.rows.values())),
            Members::Long(long) => {
                Either::Right(Either::Right(long.iter().map(|(_, member)| member)))
            }
        }
    }

    /// The member at a position, and how many members were passed to reach it.
    pub(crate) fn at(&self, position: usize) -> Option<(&Value, usize)> {
        match &self.0 {
            Members::Computed(members) => Some((members.slice.get(position)?, 0)),
            Members::Stored(table) => {
                let (row, passed) = table.at(position)?;
                Some((table.rows.get(&row)?, passed))
            }
            Members::Long(long) => {
                let (key, passed) = long.key_at(position)?;
                Some((long.get(key)?, passed))
            }
        }
    }

    /// The members under their ids, if this is a state's own collection.
    pub fn stored_rows(&self) -> Option<&OrdMap<RowId, Value>> {
        match &self.0 {
            Members::Computed(..) | Members::Long(_) => None,
            Members::Stored(table) => Some(&table.rows),
        }
    }

    /// The rows of a table, which the list shares and does not copy.
    pub fn of_table(table: Arc<Table>) -> Self {
        Self(Members::Stored(table))
    }

    /// Stands in a stored row for a long list whose members are rows of their own.
    pub fn placeholder() -> Self {
        Self::of_long(LongList::default())
    }

    pub fn is_placeholder(&self) -> bool {
        self.as_long().is_some_and(|long| long.len() == 0)
    }

    pub(crate) fn of_long(members: LongList) -> Self {
        Self(Members::Long(members.into()))
    }

    pub(crate) fn as_long(&self) -> Option<&LongList> {
        if let Members::Long(long) = &self.0 { Some(long) } else { None }
    }

    /// A list in which changing one member is cheap.
    pub(crate) fn editable(members: Vec<Value>) -> Self {
        if members.len() < LONG {
            members.into()
        } else {
            Self::of_long(LongList::of(members.into_iter()))
        }
    }

    /// Each member with its key, which is its position unless the list is long.
    pub(crate) fn keyed(&self) -> impl Iterator<Item = (i64, &Value)> {
        match self.as_long() {
            Some(long) => Either::Left(long.iter()),
            None => Either::Right((0..).zip(self.iter())),
        }
    }

    /// This list with one more member.
    pub(crate) fn with_new(&self, member: Value, at_start: bool) -> Self {
        if let Some(key) = self.as_long().and_then(|long| long.outer_key(at_start)) {
            return self.with(key, Some(member));
        }
        let mut members: Vec<_> = self.iter().cloned().collect();
        members.insert(if at_start { 0 } else { members.len() }, member);
        Self::editable(members)
    }

    /// This list with the member under one of its [keys](Self::keyed) replaced or removed.
    pub(crate) fn with(&self, key: i64, member: Option<Value>) -> Self {
        if let Some(long) = self.as_long().filter(|long| member.is_some() || long.len() > LONG) {
            let mut long = long.clone();
            long.put(key, member);
            return Self::of_long(long);
        }
        let kept = self
            .keyed()
            .filter_map(|(own, held)| if own == key { member.clone() } else { Some(held.clone()) });
        Self::editable(kept.collect())
    }

    /// Whether both are the very same allocation, and so equal.
    pub fn shares(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Members::Computed(one), Members::Computed(other)) => one.as_ptr() == other.as_ptr(),
            (Members::Stored(one), Members::Stored(other)) => Arc::ptr_eq(one, other),
            (Members::Long(one), Members::Long(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }

    pub(super) fn size(&self) -> Size {
        match &self.0 {
            Members::Computed(members) => members.header.header,
            Members::Long(long) => long.size(),
            Members::Stored(table) => Size {
                weight: u32::try_from(table.weight + 1).unwrap_or(u32::MAX),
                depth: table.deepest + 1,
            },
        }
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(members: I) -> Self {
        members.into_iter().collect::<Vec<_>>().into()
    }
}

impl From<Vec<Value>> for List {
    fn from(members: Vec<Value>) -> Self {
        let size = Size::of_members(members.iter());
        Self(Members::Computed(ThinArc::from_header_and_iter(size, members.into_iter())))
    }
}

impl std::fmt::Debug for List {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

/// The members of a state's collection. Changing one row copies only the path to it, and only if a
/// reader still holds the old table.
#[derive(Clone, Default)]
pub struct Table {
    rows: OrdMap<RowId, Value>,
    weight: u64,
    /// The depth of the deepest row since the table was last empty.
    deepest: u32,
}

impl Table {
    pub fn rows(&self) -> &OrdMap<RowId, Value> {
        &self.rows
    }

    /// Sets or deletes a row, and returns what it held.
    pub fn put(&mut self, row: RowId, value: Option<Value>) -> Option<Value> {
        let old = match value {
            Some(value) => {
                self.weight += value.weight();
                self.deepest = self.deepest.max(value.size().depth);
                self.rows.insert(row, value)
            }
            None => self.rows.remove(&row),
        };
        self.weight -= old.as_ref().map_or(0, Value::weight);
        if self.rows.is_empty() {
            self.deepest = 0;
        }
        old
    }

    /// The id that puts a new row before all others.
    pub fn before_first(&self) -> RowId {
        self.rows.get_min().map_or(RowId(0), |(first, _)| RowId(first.0 - 1))
    }

    /// The id that puts a new row after all others.
    pub fn after_last(&self) -> RowId {
        self.rows.get_max().map_or(RowId(0), |(last, _)| RowId(last.0 + 1))
    }

    /// The row at a position, and how many rows were passed to reach it.
    pub(crate) fn at(&self, position: usize) -> Option<(RowId, usize)> {
        let from_end = self.rows.len().checked_sub(position + 1)?;
        let first = self.before_first().0 + 1;
        if self.after_last().0 - first == self.rows.len() as i64 {
            return Some((RowId(first + position as i64), 0));
        }
        let mut ids = self.rows.keys();
        let row = if position <= from_end { ids.nth(position) } else { ids.nth_back(from_end) };
        Some((*row?, position.min(from_end)))
    }
}
