/// Names one member of a state's collection. The members stand in the order of their ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowId(pub i64);

impl RowId {
    /// The one row of a state whose value is not a collection.
    pub const WHOLE: Self = Self(i64::MIN);
    pub(crate) const LAST: Self = Self(i64::MAX);
}
