//! The read-only pass: from all that a store holds to the commit that migrates it.

use std::collections::BTreeSet;
use std::sync::Arc;

use axiom_engine::migrate::{Rewriter, Trace, Written, hidden_table_entity};
use axiom_schema::Id;
use axiom_schema::evolution::MigrationPlan;
use smol_str::SmolStr;

use super::entries::{EntryPass, EntryWrites};
use super::error::MigrationError;
use super::report::{Approval, Report};
use super::states::StatePass;
use crate::adapter::schema::{Status, projection_of};
use crate::adapter::{Entry, Profile, RevisedState, Stored};
use crate::clock::{Clock, ClockDraws};
use crate::{Program, StateWrite};

const SAMPLES: usize = 3;
/// The progress is told after this many rows.
const ROWS_PER_TICK: u64 = 500;

/// How far a run has got.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Reading,
    Transforming { done: u64, rows: u64 },
    Checking,
    Writing,
}

pub(super) type FileCheck<'a> = &'a dyn Fn(&Stored) -> Result<(), MigrationError>;

pub(super) struct Pass<'a> {
    pub program: &'a Arc<Program>,
    pub plan: &'a MigrationPlan,
    pub clock: &'a Arc<dyn Clock>,
    pub approvals: &'a [String],
    pub check_files: Option<FileCheck<'a>>,
}

/// All that the final commit holds, apart from the stamp and the lock.
pub(super) struct Migrated {
    pub states: Vec<RevisedState>,
    pub entries: EntryWrites,
    pub report: Report,
}

impl Pass<'_> {
    pub(super) fn run(
        &self,
        stored: Stored,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<Migrated, MigrationError> {
        let mut report = Report::of(self.plan);
        for step in &self.plan.destructive {
            report.approvals.push(self.approval(step.operation_id, step.reason.clone()));
        }
        // The pass is made without the approvals too, so that the refusal can show what they lose.
        let outcome = self.rewrite(stored, &mut report, on_progress);
        let missing = report.approvals.iter().filter(|approval| !approval.is_given);
        let missing: Vec<_> = missing.map(|it| format!("`{}` ({})", it.id, it.reason)).collect();
        if missing.is_empty() {
            return outcome.map(|(states, entries)| Migrated { states, entries, report });
        }
        let message = format!("the migration loses data, so approve {}", missing.join(" and "));
        let mut error = MigrationError::new(MigrationError::APPROVAL_REQUIRED, message);
        error.report = Some(Box::new(report));
        Err(error)
    }

    fn approval(&self, id: Id, reason: String) -> Approval {
        Approval { id, reason, is_given: self.approvals.iter().any(|given| given == id.as_str()) }
    }

    fn rewrite(
        &self,
        mut stored: Stored,
        report: &mut Report,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<(Vec<RevisedState>, EntryWrites), MigrationError> {
        let (program, revision) = (self.program, stored.version.revision + 1);
        let source = Status::of(&stored).stamp.and_then(|stamp| stamp.projection);
        let (source, target) = (source.as_ref(), projection_of(program));
        let rewriter = &Rewriter::new(self.plan.operations(), &target, source, program.formulas())?;
        let mut retired_state_ids = stored.drop_retired();
        let mut files = BTreeSet::<SmolStr>::new();
        stored.for_each_file(|_, key| _ = files.insert(key.into()));

        let (mut trace, mut written) =
            (Trace { max_samples: SAMPLES, ..Trace::default() }, rewriter.written());
        let (mut done, rows) = (0, stored.states.iter().map(|it| it.write.rows.len() as u64).sum());
        let on_row = || {
            done += 1;
            if done % ROWS_PER_TICK == 0 {
                on_progress(Progress::Transforming { done: done.min(rows), rows });
            }
        };
        let states = std::mem::take(&mut stored.states);
        let states = StatePass { program, rewriter, source }.run(
            states,
            &mut written,
            &mut trace,
            on_row,
        )?;
        for &id in &states.dropped {
            let reason = match hidden_table_entity(id) {
                Some(entity) => {
                    format!("it deletes the rows of `{entity}`, which has no table now")
                }
                None => "it deletes this state, which the graph no longer stores".into(),
            };
            report.approvals.push(self.approval(id, reason));
        }
        let mut entries =
            EntryPass { program, rewriter, trace: &mut trace, report }.run(&mut stored.entries)?;
        report.take_in(self.plan, trace);
        report.moved_states = states.moved;

        let (kept, are_changed): (_, Vec<bool>) = states.kept.into_values().unzip();
        stored.states = kept;
        // The seeds are judged too, since the next start will find them in the store.
        let seeds = stored.missing_seeds(program);
        stored.states.extend(seeds);
        on_progress(Progress::Checking);
        self.check(&stored, &written)?;
        if !files.is_empty() {
            stored.for_each_file(|_, key| _ = files.remove(key));
            report.unreferenced_files = files.iter().map(SmolStr::to_string).collect();
        }

        retired_state_ids.extend(&states.vacated);
        retired_state_ids.retain(|id| stored.states.iter().all(|it| it.write.state_id != *id));
        retired_state_ids.sort_unstable();
        let emptied = states.vacated.iter().filter(|id| retired_state_ids.contains(id));
        let emptied = emptied.map(|&state_id| RevisedState {
            revision: RevisedState::UNWRITTEN,
            write: StateWrite { state_id, replace: true, rows: Vec::new() },
        });
        let mut writes: Vec<_> = emptied.collect();
        let earlier = Profile::of(&stored).cloned().unwrap_or_default();
        for (position, state) in stored.states.into_iter().enumerate() {
            match are_changed.get(position) {
                Some(false) => {}
                None if !states.vacated.contains(&state.write.state_id) => writes.push(state),
                _ => writes.push(RevisedState { revision, ..state }),
            }
        }
        let storage_ids = Some(Profile::storage_ids_of(program));
        let profile = Profile { storage_ids, retired_state_ids, ..earlier };
        let own = [Entry::of_seal(&program.seal()), profile.into_entry()];
        entries.extend(own.map(|(key, entry)| (key, Some(entry))));
        Ok((writes, entries))
    }

    /// The whole check that a start makes.
    fn check(&self, stored: &Stored, written: &Written) -> Result<(), MigrationError> {
        let mut draws = ClockDraws::new(Arc::clone(self.clock));
        let mut refused = self.program.refusals_of_migrated(stored, written, &mut draws);
        stored.add_stranded_effects(self.program, &mut refused);
        if refused.count > 0 {
            return Err(MigrationError::unfit(refused));
        }
        self.check_files.map_or(Ok(()), |check| check(stored))
    }
}
