//! A run of a migration, and its dry run.

use std::sync::Arc;

use axiom_schema::evolution::{MigrationPlan, version_of};
use axiom_schema::{Id, with_stack};
use xxhash_rust::xxh3::xxh3_128;

use super::error::{FAILED, INCOMPATIBLE, MigrationError};
use super::lock::Hold;
use super::pass::{FileCheck, Migrated, Pass, Progress};
use super::report::Report;
use crate::Program;
use crate::adapter::schema::{Checkpoint, Completed, Stamp, Status};
use crate::adapter::{Clock, Persistence, Stored};

/// One pass is made before the lock, and one under it if a server wrote meanwhile. More are needed
/// only if something writes that knows no lock.
const MAX_PASSES: usize = 4;

#[non_exhaustive]
pub struct Options<'a> {
    pub clock: Arc<dyn Clock>,
    /// The ids of the destructive operations and the dropped states that are approved.
    pub approvals: Vec<String>,
    /// Names this run to another that meets its lock.
    pub holder: String,
    pub lease_ms: u64,
    pub on_progress: Option<&'a dyn Fn(Progress)>,
    /// Sees the migrated data, and may refuse it because the files that it names cannot be found.
    pub check_files: Option<FileCheck<'a>>,
}

impl Options<'_> {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        Self {
            clock,
            approvals: Vec::new(),
            holder: "another run".into(),
            lease_ms: 30_000,
            on_progress: None,
            check_files: None,
        }
    }

    fn tell(&self, progress: Progress) {
        if let Some(tell) = self.on_progress {
            tell(progress);
        }
    }
}

struct Run<'a> {
    program: &'a Arc<Program>,
    options: &'a Options<'a>,
    plan: MigrationPlan,
}

/// What [`migrate`] would do to this data, or why it would refuse. The lock plays no part.
pub fn preview(
    stored: Stored,
    program: &Arc<Program>,
    options: &Options,
) -> Result<Report, MigrationError> {
    let status = Status::of(&stored);
    let Some(run) = Run::new(&status, program, options)?.filter(|_| !is_new(&stored)) else {
        return Ok(at_target(program));
    };
    let resumed = run.resumes(&status)?;
    let Migrated { report, .. } = run.pass(stored, &mut |progress| options.tell(progress))?;
    Ok(Report { resumed, ..report })
}

/// Takes the store to the schema of `program`, and blocks until it is there. Authorities may be
/// running on it: they are barred only once the first pass has found nothing to refuse.
pub fn migrate(
    store: &dyn Persistence,
    program: &Arc<Program>,
    options: &Options,
) -> Result<Report, MigrationError> {
    let mut hold = Hold::new(store, &*options.clock, &options.holder, options.lease_ms)?;
    let Some(run) = Run::new(&hold.status, program, options)? else {
        return Ok(at_target(program));
    };
    let outcome = run.on(&mut hold);
    // If this fails, the store is left as a kill would leave it.
    _ = hold.release();
    outcome
}

/// Gives up a run that was interrupted, so that the old graph can start again. Says whether there
/// was one. Its data is untouched, since a run writes all of it at its end.
pub fn abandon(store: &dyn Persistence, options: &Options) -> Result<bool, MigrationError> {
    Hold::new(store, &*options.clock, &options.holder, options.lease_ms)?.clear()
}

/// The first start stamps such a store with whatever schema it has.
fn is_new(stored: &Stored) -> bool {
    !stored.has_data() && Status::of(stored) == Status::default()
}

fn at_target(program: &Program) -> Report {
    Report::at_target(version_of(program.ir().schema_version))
}

impl<'a> Run<'a> {
    /// `None` if the store is at the target.
    fn new(
        status: &Status,
        program: &'a Arc<Program>,
        options: &'a Options,
    ) -> Result<Option<Self>, MigrationError> {
        if let Some(message) = super::gate::other_history(status, program) {
            return Err(MigrationError::new(super::error::MISMATCH, message));
        }
        let plan = MigrationPlan::new(program.ir(), status.version())?;
        Ok((!plan.steps.is_empty()).then_some(Self { program, options, plan }))
    }

    fn on(&self, hold: &mut Hold) -> Result<Report, MigrationError> {
        // A refusal need not wait for the data, unless one for an approval comes before it.
        let is_approved = |id: Id| self.options.approvals.iter().any(|it| it == id.as_str());
        if self.plan.destructive.iter().all(|step| is_approved(step.operation_id)) {
            hold.check_free()?;
            self.resumes(&hold.status)?;
        }
        let mut resumed = false;
        for _ in 0..MAX_PASSES {
            self.options.tell(Progress::Reading);
            let stored = hold.load()?;
            if is_new(&stored) || !self.is_at_source(&hold.status)? {
                return Ok(at_target(self.program));
            }
            let Migrated { states, mut entries, report } = self.pass(stored, &mut |progress| {
                self.options.tell(progress);
                hold.renew();
            })?;
            if !hold.is_held() {
                resumed = hold.status.checkpoint.is_some();
                hold.take(&self.checkpoint(report.rows_transformed), |hold| {
                    if !self.is_at_source(&hold.status)? {
                        return Ok(false);
                    }
                    hold.check_free()?;
                    self.resumes(&hold.status).map(|_| true)
                })?;
                if !hold.is_held() {
                    return Ok(at_target(self.program));
                }
            }
            let (key, stamp) = self.stamp(hold).into_entry();
            entries.push((key, Some(stamp)));
            self.options.tell(Progress::Writing);
            hold.renew();
            if hold.finish(states, entries)? {
                return Ok(Report { resumed, ..report });
            }
        }
        Err(MigrationError::new(FAILED, "something kept writing to the store in spite of the lock"))
    }

    fn pass(
        &self,
        stored: Stored,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<Migrated, MigrationError> {
        let Options { clock, approvals, check_files, .. } = self.options;
        let (program, plan, check_files) = (self.program, &self.plan, *check_files);
        with_stack(|| {
            Pass { program, plan, clock, approvals, check_files }.run(stored, on_progress)
        })
    }

    /// `false` if another run has taken the store to the target.
    fn is_at_source(&self, status: &Status) -> Result<bool, MigrationError> {
        let version = status.version();
        if version != self.plan.from_version && version != self.plan.to_version {
            let message = format!("another run has taken the data to schema {version}");
            return Err(MigrationError::new(INCOMPATIBLE, message));
        }
        Ok(version == self.plan.from_version)
    }

    /// Whether a run of this plan was interrupted. One of another plan is refused.
    fn resumes(&self, status: &Status) -> Result<bool, MigrationError> {
        let Some(found) = &status.checkpoint else { return Ok(false) };
        if *found != self.checkpoint(found.rows_processed) {
            let message = format!(
                "a run of `{}` was interrupted, and this graph's migrations or schema differ",
                found.plan_id
            );
            return Err(MigrationError::new(MigrationError::CHECKPOINT_INVALID, message));
        }
        Ok(true)
    }

    fn checkpoint(&self, rows_processed: u64) -> Checkpoint {
        let MigrationPlan { from_version, to_version, steps, target_fingerprint, .. } = &self.plan;
        let ids: Vec<_> = steps.iter().map(|step| step.migration_id.as_str()).collect();
        let operations = with_stack(|| serde_json::to_vec(steps)).unwrap_or_default();
        Checkpoint {
            plan_id: format!("{}@{from_version}->{to_version}", ids.join(">")),
            target_fingerprint: target_fingerprint.clone(),
            operations_hash: format!("{:032x}", xxh3_128(&operations)),
            rows_processed,
        }
    }

    fn stamp(&self, hold: &Hold) -> Stamp {
        let mut stamp =
            hold.status.stamp.as_ref().unwrap_or(&Stamp::at(1)).for_program(self.program);
        let completed_at = self.options.clock.unix_ms();
        stamp.token = Some(hold.token.clone());
        stamp.history.extend(self.plan.steps.iter().map(|step| Completed {
            migration_id: step.migration_id,
            from_schema: step.from_schema,
            to_schema: step.to_schema,
            operation_ids: step.operations.iter().map(|op| op.id).collect(),
            completed_at,
        }));
        stamp
    }
}
