//! Taking over a store, whose data another version of the application may have written.

use std::path::Path;
use std::sync::Arc;

use axiom_runtime::adapter::{
    AdapterError, Adapters, Commit, CommitOutcome, Entry, Persistence, Profile, Purpose,
    RevisedState, Stored, Table, Version,
};
use axiom_runtime::migration::gate_of;
use axiom_runtime::{Program, StoredDataReport};
use axiom_schema::Id;

use super::{DataError, references, wait};

const COMMIT_ATTEMPTS: usize = 8;

/// A store that an authority may start on.
#[non_exhaustive]
pub struct Adopted {
    /// What the store held before the adoption.
    pub stored: Stored,
    /// The rows that no action could write, but that an earlier release may have stored.
    pub odd_rows: StoredDataReport,
    /// Whether a development server must leave the unfinished effects alone, since a deployment may
    /// have asked for them.
    pub has_foreign_effects: bool,
}

/// Call this before an authority starts. It checks that the data fits the graph, and stores the
/// stamp and the seeds of the states that the store lacks, so that a later edit of a seed changes
/// no live data. `data` is the data folder.
pub fn adopt(
    adapters: &Adapters,
    program: &Arc<Program>,
    purpose: Purpose,
    data: &Path,
) -> Result<Adopted, DataError> {
    let store = &*adapters.persistence;
    let mut stored = wait(|done| store.load(done))?;
    let earlier = Profile::of(&stored).cloned();
    let earlier_purpose = earlier.as_ref().and_then(|profile| profile.purpose);
    if (earlier_purpose, purpose) == (Some(Purpose::Deployment), Purpose::Development) {
        return Err(DataError::Deployed);
    }
    let now_ms = adapters.timers.clock().unix_ms();
    let verdict = gate_of(program, &stored, now_ms);
    if verdict.code.is_some() {
        return Err(DataError::Schema(Box::new(verdict)));
    }
    let retired_state_ids = set_retired_aside(&mut stored, program);
    let mut commit = Commit::default();
    commit.entries.extend(verdict.new_stamp.map(|(key, stamp)| (key, Some(stamp))));
    let odd_rows = if program.has_sealed(&stored) {
        program.odd_rows(&stored)
    } else {
        let (key, seal) = Entry::of_seal(&program.seal());
        commit.entries.push((key, Some(seal)));
        stored.judge(program).map_err(DataError::Unfit)?
    };
    references::check_files(&stored, program, data, || Ok(adapters.blob_stores.clone()))?;

    let has_foreign_effects =
        purpose == Purpose::Development && earlier_purpose.is_none() && awaits_integration(&stored);
    let store_id = earlier
        .as_ref()
        .and_then(|it| it.store_id.clone())
        .or_else(|| Some(adapters.timers.clock().uuid()));
    let profile = Profile {
        store_id,
        purpose: (!has_foreign_effects).then_some(purpose),
        storage_ids: Some(Profile::storage_ids_of(program)),
        last_import: earlier.as_ref().and_then(|it| it.last_import),
        retired_state_ids,
    };
    if earlier.as_ref() != Some(&profile) {
        let (key, entry) = profile.into_entry();
        commit.entries.push((key, Some(entry)));
    }
    for (key, entry) in &stored.entries {
        if let Some(dated) = entry.with_missing_time(now_ms) {
            commit.entries.push((key.clone(), Some(dated)));
        }
    }
    commit.states = stored.missing_seeds(program);
    // The next start does all of this again, so a full disk is no reason to refuse this one.
    if let Err(error) = commit_on_top(store, commit, stored.version) {
        tracing::warn!("cannot store the seeds, or record that the data fits the graph: {error}");
    }
    Ok(Adopted { stored, odd_rows, has_foreign_effects })
}

fn awaits_integration(stored: &Stored) -> bool {
    stored
        .entries
        .iter()
        .filter_map(|(_, entry)| entry.effect())
        .any(|effect| effect.awaits_integration())
}

/// Takes out the states that the graph lacks and that hold only a seed, and gives the ids of all
/// such. A retired state that the graph has gained again is no longer among them, and gets its new
/// seed.
pub(super) fn set_retired_aside(stored: &mut Stored, program: &Program) -> Vec<Id> {
    let is_lost = |id: Id| program.initial_value(id).is_none();
    let mut retired = stored.drop_retired();
    retired.retain(|id| is_lost(*id));
    let lost = stored.states.extract_if(.., |state| {
        state.revision == RevisedState::UNWRITTEN && is_lost(state.write.state_id)
    });
    retired.extend(lost.map(|state| state.write.state_id));
    retired.sort_by_key(|id| id.as_str());
    retired
}

/// Commits after whatever other instances commit meanwhile. A state that one of them writes is left
/// as it wrote it.
fn commit_on_top(
    store: &dyn Persistence,
    mut commit: Commit,
    mut base: Version,
) -> Result<(), AdapterError> {
    for _ in 0..COMMIT_ATTEMPTS {
        (commit.base, commit.version) = (base, Version { sequence: base.sequence + 1, ..base });
        if commit.is_empty()
            || wait(|done| store.commit(commit.clone(), done))? == CommitOutcome::Durable
        {
            return Ok(());
        }
        let missed = wait(|done| store.changes_since(base, done))?.unwrap_or_default();
        let Some(latest) = missed.last() else { break };
        // A migration has begun, or another instance has stamped the store. The authority's own
        // gate tells which.
        if missed.iter().flat_map(|it| &it.entries).any(|(key, _)| key.table == Table::Schema) {
            return Ok(());
        }
        base = latest.version;
        for written in missed.iter().flat_map(|other| &other.states) {
            commit.states.retain(|seed| seed.write.state_id != written.write.state_id);
        }
    }
    Err(AdapterError::new("CONCURRENCY_CONFLICT", "other instances kept committing first"))
}
