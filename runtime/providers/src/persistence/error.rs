//! Why a store or an export cannot be used.

use std::fmt;

use axiom_runtime::StoredDataReport;
use axiom_runtime::adapter::AdapterError;
use axiom_runtime::migration::Verdict;
use axiom_schema::Id;

/// Why data was not taken. Unless the store failed, nothing has changed.
#[derive(Debug, thiserror::Error)]
pub enum DataError {
    #[error("the data does not fit the graph")]
    Unfit(StoredDataReport),
    /// The data is in another schema than the graph, or is being migrated.
    #[error("{}", .0.message)]
    Schema(Box<Verdict>),
    #[error("{0}")]
    Orphans(Orphans),
    #[error(
        "a deployment has used this store, and a development server would spend its effects on \
         stubs"
    )]
    Deployed,
    #[error("the store holds data already")]
    Occupied,
    /// What the store has gained since an export was made.
    #[error("the store is newer than the export")]
    Newer { commits: u64, dead_letters: usize },
    #[error("a server is writing to the store")]
    Busy,
    #[error("the store failed: {}", .0.message)]
    Store(#[from] AdapterError),
}

/// References whose files no storage of the graph holds.
#[derive(Debug)]
pub struct Orphans {
    /// A state that holds one.
    pub(super) state_id: Id,
    pub(super) lost_storage_ids: Vec<Id>,
}

impl fmt::Display for Orphans {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "`{}` refers to files that no storage of the graph holds",
            self.state_id
        )?;
        for id in &self.lost_storage_ids {
            write!(formatter, ", and the storage `{id}` is gone")?;
        }
        Ok(())
    }
}
