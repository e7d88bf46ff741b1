//! Listing, retrying and dropping dead letters in a store itself, with or without a server on it.

use axiom_runtime::adapter::{
    Commit, CommitOutcome, DeadLetterRecord, Persistence, Stored, Table, Version,
};
use axiom_runtime::authority::Handling;

use super::{DataError, wait};

const COMMIT_ATTEMPTS: usize = 8;

/// The dead letters of a store, oldest first and with their contents.
pub fn dead_letters(mut stored: Stored) -> Vec<DeadLetterRecord> {
    stored.entries.sort_by_key(|(_, entry)| entry.serial());
    stored.entries.iter().filter_map(|(key, entry)| entry.dead_letter(key)).collect()
}

/// Retries or drops the dead letters that `is_chosen` picks by id, and gives their ids. A retry is
/// made by a server: within a second by one that shares the store, and otherwise by the next to
/// start.
pub fn handle_dead_letters(
    store: &dyn Persistence,
    is_chosen: impl Fn(&str) -> bool,
    handling: Handling,
) -> Result<Vec<String>, DataError> {
    let Stored { mut version, entries, .. } = wait(|done| store.load(done))?;
    let mut letters: Vec<_> = entries
        .into_iter()
        .filter(|(key, _)| key.table == Table::DeadLetters && is_chosen(&key.key))
        .collect();
    for _ in 0..COMMIT_ATTEMPTS {
        let mut commit = Commit::default();
        (commit.base, commit.version) =
            (version, Version { sequence: version.sequence + 1, ..version });
        for (key, entry) in &letters {
            commit.entries.push((
                key.clone(),
                entry.with_retry_asked().filter(|_| handling == Handling::Retry),
            ));
        }
        if commit.is_empty() || wait(|done| store.commit(commit, done))? == CommitOutcome::Durable {
            return Ok(letters.iter().map(|(key, _)| key.key.to_string()).collect());
        }
        // Loading again would lose every race with a busy server, so only what it has committed is
        // taken in.
        for missed in wait(|done| store.changes_since(version, done))?.ok_or(DataError::Busy)? {
            version = missed.version;
            for (key, entry) in
                missed.entries.into_iter().filter(|(key, _)| key.table == Table::DeadLetters)
            {
                if let Some(position) = letters.iter().position(|(chosen, _)| *chosen == key) {
                    letters.remove(position);
                    if let Some(entry) = entry {
                        letters.push((key, entry));
                    }
                }
            }
        }
    }
    Err(DataError::Busy)
}
