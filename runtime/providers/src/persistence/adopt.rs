//! Taking over a store, whose data another version of the application may have written.

use std::sync::Arc;

use axiom_runtime::adapter::{Commit, CommitOutcome, Failure, Persistence, Stored, Version};
use axiom_runtime::{Objections, Program};

use super::wait;

const SEAL_ATTEMPTS: usize = 8;

/// Why data was not taken. Unless the store failed, nothing has changed.
#[derive(Debug, thiserror::Error)]
pub enum DataError {
    #[error("the data does not fit the graph")]
    Unfit(Objections),
    #[error("the store holds data already")]
    Occupied,
    #[error("a server is writing to the store")]
    Busy,
    #[error("the store failed: {}", .0.message)]
    Store(#[from] Failure),
}

/// To call before an authority starts on the store. Gives what it read there.
pub fn adopt(store: &dyn Persistence, program: &Arc<Program>) -> Result<Stored, DataError> {
    let stored = wait(|done| store.load(done))?;
    if !program.has_sealed(&stored) {
        program.check_stored(&stored).map_err(DataError::Unfit)?;
        // Without a seal the next start checks again, so a full disk is no reason to refuse this one.
        if let Err(failure) = seal(store, program, stored.version) {
            tracing::warn!("cannot record that the data fits the graph: {failure}");
        }
    }
    Ok(stored)
}

fn seal(store: &dyn Persistence, program: &Program, mut base: Version) -> Result<(), Failure> {
    let (key, entry) = program.seal();
    for _ in 0..SEAL_ATTEMPTS {
        let mut commit = Commit::default();
        (commit.base, commit.version) = (base, Version { sequence: base.sequence + 1, ..base });
        commit.entries.push((key.clone(), Some(entry.clone())));
        if wait(|done| store.commit(commit, done))? == CommitOutcome::Durable {
            return Ok(());
        }
        let missed = wait(|done| store.changes_since(base, done))?;
        let Some(latest) = missed.as_deref().and_then(<[_]>::last) else { break };
        base = latest.version;
    }
    Err(Failure::new("CONCURRENCY_CONFLICT", "other instances kept committing first"))
}
