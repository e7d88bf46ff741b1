//! Taking a running testbed, with its data, to another version of its application.

use std::collections::HashMap;
use std::sync::Arc;

use axiom_engine::migrate::{Rewriter, Trace};
use axiom_schema::Id;
use axiom_schema::evolution::{MigrationPlan, Projection, version_of};

use super::{Error, ScriptedIntegration, Testbed};
use crate::adapter::{Commit, Entry, MemoryBlobStore, RevisedState, Stored, Version, wait};
use crate::migration::{self, MigrationError, Options, Report, Stamp, Status};
use crate::{Program, Value};

impl Testbed {
    /// Migrates the data to the schema of `program`, and restarts on that. A dry run or a refusal
    /// leaves the authority as it is.
    pub fn migrate(
        &mut self,
        program: Arc<Program>,
        approvals: Vec<String>,
        is_dry_run: bool,
    ) -> Result<Result<Report, MigrationError>, Error> {
        self.settle()?;
        let mut options = Options::new(self.spare_clock());
        options.approvals = approvals;
        let previewed = self.preview(&program, &options);
        if is_dry_run || previewed.is_err() {
            return Ok(previewed);
        }
        self.stop()?;
        let migrated = self.migrate_store(&program, &options);
        let program = if migrated.is_ok() { program } else { Arc::clone(self.program()) };
        self.restart_as(program)?;
        Ok(migrated)
    }

    /// What the store holds, and what a server would have added at its start: the seeds, and what
    /// it knows of the schema.
    fn as_served(&self) -> Result<(Stored, Commit), MigrationError> {
        let stored = wait(|done| self.environment.adapters.persistence.load(done))?;
        let (base, program) = (stored.version, self.program());
        let stamp = Status::of(&stored).stamp.unwrap_or_else(|| Stamp::at(1)).for_program(program);
        let entries = [stamp.into_entry(), Entry::of_seal(&program.seal())];
        let commit = Commit {
            base,
            version: Version { sequence: base.sequence + 1, ..base },
            states: stored.missing_seeds(program),
            entries: entries.map(|(key, entry)| (key, Some(entry))).into(),
            ..Commit::default()
        };
        Ok((stored, commit))
    }

    fn preview(&self, program: &Arc<Program>, options: &Options) -> Result<Report, MigrationError> {
        let (mut stored, Commit { states, entries, .. }) = self.as_served()?;
        stored.states.extend(states);
        for (key, entry) in entries {
            stored.entries.retain(|(other, _)| *other != key);
            stored.entries.extend(entry.map(|entry| (key, entry)));
        }
        if Status::of(&stored).version() == version_of(program.ir().schema_version) {
            // No migration runs, so the data must do as it is.
            if let Some(why) = migration::gate_of(program, &stored, 0).refusal() {
                return Err(why.into());
            }
            let is_lost_seed = |it: &RevisedState| {
                it.revision == RevisedState::UNWRITTEN
                    && program.initial_value(it.write.state_id).is_none()
            };
            stored.states.retain(|state| !is_lost_seed(state));
            stored.judge(program).map_err(|it| MigrationError {
                problems: it.listed,
                ..MigrationError::new(
                    MigrationError::VALIDATION_FAILED,
                    "the data does not fit the graph, and no migration says how it should",
                )
            })?;
        }
        migration::preview(stored, program, options)
    }

    fn migrate_store(
        &mut self,
        program: &Arc<Program>,
        options: &Options,
    ) -> Result<Report, MigrationError> {
        let principals = self.migrated_principals(program)?;
        let (store, (_, commit)) = (&*self.environment.adapters.persistence, self.as_served()?);
        wait(|done| store.commit(commit, done))?;
        let report = migration::migrate(store, program, options)?;
        self.environment.set_principals(program, principals);
        self.follow_renames(program);
        Ok(report)
    }

    /// The callers are records too, whose fields a migration may have renamed.
    fn migrated_principals(
        &self,
        program: &Program,
    ) -> Result<HashMap<String, Value>, MigrationError> {
        let old = self.program().ir();
        let plan = MigrationPlan::new(program.ir(), version_of(old.schema_version))?;
        let (source, target) = (Projection::of_ir(old), Projection::of_ir(program.ir()));
        let rewriter =
            Rewriter::new(plan.operations(), &target, Some(&source), program.formulas())?;
        let mut principals = self.environment.principals.clone();
        for principal in principals.values_mut() {
            if let Some(rewritten) = rewriter.value(principal, None, None, &mut Trace::default())? {
                *principal = rewritten;
            }
        }
        Ok(principals)
    }

    /// A node keeps its adapter through a rename, and a new one gets an idle adapter.
    fn follow_renames(&mut self, new: &Program) {
        let old = Arc::clone(self.program());
        let old_ids = old.ir().integrations.iter().map(|it| it.id);
        let old_ids = old_ids.chain(old.ir().storages.iter().map(|it| it.id));
        let by_first_id: HashMap<Id, Id> = old_ids.map(|id| (old.first_id(id), id)).collect();
        let earlier = |id| by_first_id.get(&new.first_id(id));

        let environment = &mut self.environment;
        let adapters = &mut environment.adapters;
        let (integrations, stores) = (adapters.integrations.clone(), environment.stores.clone());
        for id in new.ir().integrations.iter().map(|it| it.id) {
            let kept = earlier(id).and_then(|id| integrations.get(id)).cloned();
            let idle = || {
                Arc::new(ScriptedIntegration::new(Default::default(), adapters.timers.clone())) as _
            };
            let integration = kept.unwrap_or_else(idle);
            adapters.integrations.insert(id, integration);
            adapters.sources.insert(id, Arc::clone(&environment.source) as _);
        }
        for id in new.ir().storages.iter().map(|it| it.id) {
            let clock = Arc::clone(adapters.timers.clock());
            let kept = earlier(id).and_then(|id| stores.get(id)).cloned();
            let store =
                kept.unwrap_or_else(|| Arc::new(MemoryBlobStore::new(clock, Default::default())));
            adapters.blob_stores.insert(id, Arc::clone(&store) as _);
            environment.stores.insert(id, store);
        }
    }
}
