//! Taking over a store, whose data another version of the application may have written.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use axiom_runtime::adapter::{
    AdapterError, Adapters, Commit, CommitOutcome, Entry, Persistence, Profile, Purpose,
    RevisedState, Stored, Version,
};
use axiom_runtime::{Program, StateWrite, StoredDataReport};
use axiom_schema::Id;

use super::{DataError, references, wait};

const COMMIT_ATTEMPTS: usize = 8;
/// The revision of a state that holds its seed. Every action's is higher.
pub(super) const UNWRITTEN: u64 = 0;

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
/// seeds of the states that the store lacks, so that a later edit of a seed changes no live data.
/// `data` is the data folder.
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
    let retired_state_ids = set_retired_aside(&mut stored, program);
    let mut commit = Commit::default();
    let odd_rows = if program.has_sealed(&stored) {
        program.odd_rows(&stored)
    } else {
        let (key, seal) = Entry::of_seal(&program.seal());
        commit.entries.push((key, Some(seal)));
        stored.judge(program).map_err(DataError::Unfit)?
    };
    let storage_ids: Vec<_> = program.ir().storages.iter().map(|storage| storage.id).collect();
    match earlier.as_ref().and_then(|it| it.storage_ids.as_deref()) {
        Some(earlier_ids) => {
            references::check(&stored, earlier_ids, &storage_ids, &adapters.blob_stores)?
        }
        None => references::check_folder(&stored, data, &storage_ids, &adapters.blob_stores)?,
    }

    let has_foreign_effects =
        purpose == Purpose::Development && earlier_purpose.is_none() && awaits_integration(&stored);
    let store_id = earlier
        .as_ref()
        .and_then(|it| it.store_id.clone())
        .or_else(|| Some(adapters.timers.clock().uuid()));
    let profile = Profile {
        store_id,
        purpose: (!has_foreign_effects).then_some(purpose),
        storage_ids: Some(storage_ids),
        last_import: earlier.as_ref().and_then(|it| it.last_import),
        retired_state_ids,
    };
    if earlier.as_ref() != Some(&profile) {
        let (key, entry) = profile.into_entry();
        commit.entries.push((key, Some(entry)));
    }
    let now_ms = adapters.timers.clock().unix_ms();
    for (key, entry) in &stored.entries {
        if let Some(dated) = entry.with_missing_time(now_ms) {
            commit.entries.push((key.clone(), Some(dated)));
        }
    }
    commit.states = missing_seeds(&stored, program);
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

/// Takes out the states that an earlier start retired, unless an instance of an older graph has
/// written them since.
pub(super) fn drop_retired(stored: &mut Stored) -> Vec<Id> {
    let retired =
        Profile::of(stored).map(|profile| profile.retired_state_ids.clone()).unwrap_or_default();
    let is_retired = |state: &mut RevisedState| {
        state.revision == UNWRITTEN && retired.contains(&state.write.state_id)
    };
    stored.states.extract_if(.., is_retired).map(|state| state.write.state_id).collect()
}

/// Takes out the states that the graph lacks and that hold only a seed, and gives the ids of all
/// such. A retired state that the graph has gained again is no longer among them, and gets its new
/// seed.
pub(super) fn set_retired_aside(stored: &mut Stored, program: &Program) -> Vec<Id> {
    let is_lost = |id: Id| program.initial_value(id).is_none();
    let mut retired = drop_retired(stored);
    retired.retain(|id| is_lost(*id));
    let lost = stored
        .states
        .extract_if(.., |state| state.revision == UNWRITTEN && is_lost(state.write.state_id));
    retired.extend(lost.map(|state| state.write.state_id));
    retired.sort_by_key(|id| id.as_str());
    retired
}

fn missing_seeds(stored: &Stored, program: &Program) -> Vec<RevisedState> {
    let held: HashSet<_> = stored.states.iter().map(|state| state.write.state_id).collect();
    let mut seeds = Vec::new();
    for state in &program.ir().states {
        if state.is_server()
            && !state.ephemeral
            && !held.contains(&state.id)
            && let Some(seed) = program.initial_value(state.id)
        {
            seeds.push(RevisedState {
                revision: UNWRITTEN,
                write: StateWrite::whole(state.id, &seed),
            });
        }
    }
    seeds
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
        base = latest.version;
        for written in missed.iter().flat_map(|other| &other.states) {
            commit.states.retain(|seed| seed.write.state_id != written.write.state_id);
        }
    }
    Err(AdapterError::new("CONCURRENCY_CONFLICT", "other instances kept committing first"))
}
