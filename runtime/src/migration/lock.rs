//! A run's hold on a store. Every commit names the version at which the run last saw its own token
//! in the lock, so a run that has lost the lock can write nothing.

use smol_str::{SmolStr, ToSmolStr};

use super::entries::EntryWrites;
use super::error::{FAILED, IN_PROGRESS, MigrationError};
use crate::adapter::schema::{CHECKPOINT, Checkpoint, LOCK, Lock, SchemaFact, Status};
use crate::adapter::{
    AdapterError, Clock, Commit, CommitOutcome, Entry, EntryKey, Persistence, RevisedState, Stored,
    Table, Version, wait,
};

/// A shared store lets the loser of a conflict write next, so few are ever needed.
const ATTEMPTS: usize = 32;
const ATTEMPTS_AFTER_ERRORS: usize = 3;

pub(super) struct Hold<'a> {
    store: &'a dyn Persistence,
    clock: &'a dyn Clock,
    holder: &'a str,
    lease_ms: u64,
    pub token: SmolStr,
    /// The latest version that it has seen, and the status there.
    version: Version,
    pub status: Status,
    /// Whether data may have changed since the last load.
    pub is_stale: bool,
    /// Whether a commit that takes the lock has been sent.
    has_asked: bool,
}

impl<'a> Hold<'a> {
    pub(super) fn new(
        store: &'a dyn Persistence,
        clock: &'a dyn Clock,
        holder: &'a str,
        lease_ms: u64,
    ) -> Result<Self, AdapterError> {
        // The clock's ids belong to the application, and a virtual clock repeats them.
        let token = uuid::Uuid::new_v4().simple().to_smolstr();
        let (version, status) = Default::default();
        let (is_stale, has_asked) = (true, false);
        let mut hold =
            Self { store, clock, holder, lease_ms, token, version, status, is_stale, has_asked };
        hold.read_status()?;
        Ok(hold)
    }

    fn read_status(&mut self) -> Result<(), AdapterError> {
        let stored = wait(|done| self.store.load_entries(Status::keys(), done))?;
        (self.version, self.status, self.is_stale) = (stored.version, Status::of(&stored), true);
        Ok(())
    }

    pub(super) fn load(&mut self) -> Result<Stored, AdapterError> {
        let stored = wait(|done| self.store.load(done))?;
        (self.version, self.status, self.is_stale) = (stored.version, Status::of(&stored), false);
        Ok(stored)
    }

    fn catch_up(&mut self) -> Result<(), AdapterError> {
        let Some(commits) = wait(|done| self.store.changes_since(self.version, done))? else {
            return self.read_status();
        };
        for Commit { version, states, entries, .. } in commits {
            self.is_stale |=
                !states.is_empty() || entries.iter().any(|(key, _)| key.table != Table::Schema);
            self.take_in(version, &entries);
        }
        Ok(())
    }

    fn take_in(&mut self, version: Version, entries: &[(EntryKey, Option<Entry>)]) {
        self.version = version;
        for (key, entry) in entries.iter().filter(|(key, _)| key.table == Table::Schema) {
            self.status.set(key, entry.as_ref().map(|entry| &entry.fact));
        }
    }

    pub(super) fn is_held(&self) -> bool {
        self.status.lock.as_ref().is_some_and(|lock| lock.token == self.token)
    }

    /// Refuses if another run holds the lock, and may be alive.
    pub(super) fn check_free(&self) -> Result<(), MigrationError> {
        let now = self.clock.unix_ms();
        let Some(lock) = self.status.live_lock(now).filter(|_| !self.is_held()) else {
            return Ok(());
        };
        if let Some(presence) = &lock.presence
            && wait(|done| self.store.has_left(presence, done))?
        {
            return Ok(());
        }
        let seconds = (lock.lease_expires_at - now).div_ceil(1000);
        let message = format!(
            "{} is migrating the store. If it has died, its lock expires in {seconds} s",
            lock.holder
        );
        Err(MigrationError::new(IN_PROGRESS, message))
    }

    /// Commits what `decide` gives for the latest status, unless that is nothing.
    fn write(
        &mut self,
        mut decide: impl FnMut(&mut Self) -> Result<EntryWrites, MigrationError>,
    ) -> Result<(), MigrationError> {
        let mut errors = 0;
        for _ in 0..ATTEMPTS {
            let entries = decide(self)?;
            if entries.is_empty() {
                return Ok(());
            }
            let version = Version { sequence: self.version.sequence + 1, ..self.version };
            let commit = Commit {
                base: self.version,
                version,
                entries: entries.clone(),
                ..Commit::default()
            };
            match wait(|done| self.store.commit(commit, done)) {
                Ok(CommitOutcome::Durable) => {
                    self.take_in(version, &entries);
                    return Ok(());
                }
                Ok(CommitOutcome::Conflict) => {}
                Err(error) if errors + 1 == ATTEMPTS_AFTER_ERRORS => return Err(error.into()),
                Err(_) => errors += 1,
            }
            self.catch_up()?;
        }
        Err(MigrationError::new(FAILED, "other processes kept writing to the store first"))
    }

    fn lock_entry(&self, presence: Option<String>) -> (EntryKey, Option<Entry>) {
        let now = self.clock.unix_ms();
        let own = self.status.lock.as_ref().filter(|_| self.is_held());
        let lock = Lock {
            holder: self.holder.to_owned(),
            acquired_at: own.map_or(now, |lock| lock.acquired_at),
            lease_expires_at: now.saturating_add(self.lease_ms),
            token: self.token.clone(),
            presence,
        };
        let (key, entry) = lock.into_entry();
        (key, Some(entry))
    }

    /// Takes the lock and writes the checkpoint, unless `is_wanted` says no to the latest status.
    pub(super) fn take(
        &mut self,
        checkpoint: &Checkpoint,
        is_wanted: impl Fn(&Self) -> Result<bool, MigrationError>,
    ) -> Result<(), MigrationError> {
        self.write(|hold| {
            if !is_wanted(hold)? {
                return Ok(Vec::new());
            }
            hold.has_asked = true;
            let (key, entry) = SchemaFact::Checkpoint(checkpoint.clone()).into_entry();
            let presence = wait(|done| hold.store.presence(done))?;
            Ok(vec![hold.lock_entry(presence), (key, Some(entry))])
        })
    }

    /// Renews the lease if a third of it has passed. Should that fail, the final commit still finds
    /// out whether the lock was lost.
    pub(super) fn renew(&mut self) {
        let due = self.clock.unix_ms().saturating_add(self.lease_ms / 3 * 2);
        if self.is_held() && self.status.lock.as_ref().is_some_and(|lock| !lock.is_live(due)) {
            _ = self.write(|hold| {
                let presence = wait(|done| hold.store.presence(done))?;
                Ok(hold.is_held().then(|| hold.lock_entry(presence)).into_iter().collect())
            });
        }
    }

    /// Commits the new data, and frees the store. `false` if the store has moved on, and the work
    /// must be done again.
    pub(super) fn finish(
        &mut self,
        states: Vec<RevisedState>,
        mut entries: EntryWrites,
    ) -> Result<bool, MigrationError> {
        if self.is_stale || !self.is_held() {
            return Ok(false);
        }
        entries.extend(unlocking());
        let Version { revision, sequence } = self.version;
        let version = Version { revision: revision + 1, sequence: sequence + 1 };
        let commit = Commit { base: self.version, version, states, entries, ..Commit::default() };
        let outcome = wait(|done| self.store.commit(commit, done));
        if let Ok(CommitOutcome::Durable) = outcome {
            (self.status.lock, self.has_asked) = (None, false);
            return Ok(true);
        }
        // A commit that failed may yet arrive. Freeing the store on the same base settles that,
        // since only one of the two can be stored.
        if outcome.is_err() {
            self.release()?;
        } else {
            self.catch_up()?;
        }
        let is_done =
            self.status.stamp.as_ref().is_some_and(|it| it.token.as_ref() == Some(&self.token));
        if is_done { Ok(true) } else { Ok(outcome.map(|_| false)?) }
    }

    /// Frees the store, if this run has the lock.
    pub(super) fn release(&mut self) -> Result<(), MigrationError> {
        if self.has_asked && !self.is_held() {
            self.catch_up()?;
        }
        self.write(|hold| Ok(if hold.is_held() { unlocking() } else { Vec::new() }))?;
        self.has_asked = false;
        Ok(())
    }

    /// Frees the store of what a dead run has left, and says whether there was anything.
    pub(super) fn clear(&mut self) -> Result<bool, MigrationError> {
        let has_remains =
            |hold: &Self| hold.status.lock.is_some() || hold.status.checkpoint.is_some();
        let had_remains = has_remains(self);
        self.write(|hold| {
            hold.check_free()?;
            Ok(if has_remains(hold) { unlocking() } else { Vec::new() })
        })?;
        Ok(had_remains)
    }
}

fn unlocking() -> EntryWrites {
    vec![(LOCK.clone(), None), (CHECKPOINT.clone(), None)]
}
