//! The ways in which a draft becomes the committed graph.

use std::sync::Arc;

use axiom_analysis::verdict::Base;
use axiom_schema::with_stack;
use serde_json::Value;

use super::{Transaction, Unsaved, Workspace};
use crate::transaction::{
    ChangeSet, CommitOptions, Completed, Draft, Followed, Operation, Outcome, ReportForm,
    RunOptions, TransactionId, WorkspaceError,
};

/// Past this, the history loses its oldest commits, [`FORGOTTEN_AT_ONCE`] at a time.
const MAX_HISTORY: usize = 10_000;
const FORGOTTEN_AT_ONCE: usize = 100;

/// Makes a graph durable. It is called once the gate has passed, and if it fails nothing is
/// committed.
type Save<'a> = &'a mut dyn FnMut(Unsaved) -> Result<(), String>;

impl Workspace {
    /// Carries the transaction onto the committed graph, and commits it if the gate passes.
    /// Otherwise it stays open.
    pub fn commit(
        &mut self,
        id: &TransactionId,
        options: &CommitOptions,
        save: Save,
    ) -> Result<Outcome, WorkspaceError> {
        self.attempt(id, options, Some(save))
    }

    /// As [`Self::commit`], but it stays open in any case. Its staged graph then has the migration.
    pub fn rehearse(
        &mut self,
        id: &TransactionId,
        options: &CommitOptions,
    ) -> Result<Outcome, WorkspaceError> {
        self.attempt(id, options, None)
    }

    fn attempt(
        &mut self,
        id: &TransactionId,
        options: &CommitOptions,
        save: Option<Save>,
    ) -> Result<Outcome, WorkspaceError> {
        with_stack(|| {
            let Transaction { draft, base, migrate, .. } = self.transaction(id)?;
            let draft = if *base == Some(self.revision) {
                draft.clone()
            } else {
                draft.rebase(&self.graph)?
            };
            let mut transaction = self.open(draft, options.migrate.or(*migrate));
            let outcome = self.settle(&mut transaction, options, save)?;
            // The findings are about the rebased graph, so that is the one to repair.
            match outcome.committed {
                true => self.transactions.remove(id),
                false => self.transactions.insert(id.clone(), transaction),
            };
            Ok(outcome)
        })
    }

    /// Begins, applies and commits.
    pub fn run(
        &mut self,
        operations: Vec<Operation>,
        options: &RunOptions,
        save: Save,
    ) -> Result<Outcome, WorkspaceError> {
        with_stack(|| {
            let mut draft = Draft::new(&self.graph);
            let results = draft.apply(operations, &mut self.database)?;
            self.finish(draft, results, options, save)
        })
    }

    /// Commits the inverse of a change in the history, unless what it would undo has changed since.
    pub fn revert(
        &mut self,
        change_id: &str,
        options: &RunOptions,
        save: Save,
    ) -> Result<Outcome, WorkspaceError> {
        let change = self.history.iter().rfind(|change| change.id == change_id).cloned();
        self.undo(
            &change.ok_or_else(|| WorkspaceError::UnknownChange(change_id.to_owned()))?,
            options,
            save,
        )
    }

    /// Like [`Self::revert`], for a change that may have been made anywhere.
    pub fn undo(
        &mut self,
        change: &ChangeSet,
        options: &RunOptions,
        save: Save,
    ) -> Result<Outcome, WorkspaceError> {
        let mut options = options.clone();
        options.commit.reason.get_or_insert_with(|| format!("Revert {}", change.id));
        with_stack(|| {
            let draft;
            (draft, options.commit.migrate) =
                change.undo(&self.graph, options.commit.migrate, &mut self.database)?;
            self.finish(draft, Vec::new(), &options, save)
        })
    }

    fn finish(
        &mut self,
        draft: Draft,
        results: Vec<Value>,
        options: &RunOptions,
        save: Save,
    ) -> Result<Outcome, WorkspaceError> {
        let mut transaction = self.open(draft, options.commit.migrate);
        let mut outcome =
            self.settle(&mut transaction, &options.commit, (!options.dry_run).then_some(save))?;
        outcome.results = Some(results);
        if options.keep_open && !outcome.committed {
            self.check_room()?;
            outcome.transaction_id = Some(self.keep(transaction));
        }
        Ok(outcome)
    }

    /// Judges a draft of the committed graph, and commits it if it passes. Without `save` it is a
    /// dry run.
    fn settle(
        &mut self,
        transaction: &mut Transaction,
        options: &CommitOptions,
        save: Option<Save>,
    ) -> Result<Outcome, WorkspaceError> {
        let committed_verdict = self.committed_verdict();
        let Completed { draft, migration, refusals } =
            transaction.draft.completed(&self.graph, transaction.migrate, &mut self.database)?;
        transaction.migrated = migration.is_some().then(|| draft.graph().clone());
        let base = Base { verdict: &committed_verdict, renames: &draft.renames() };
        let verdict = self.verdict_on(draft.graph());
        let blocking =
            [refusals, options.gate.blocking(&verdict, base, self.database.index())].concat();
        let result =
            self.report(&verdict, (options.report == ReportForm::Delta).then_some(base), None);
        let accepted = blocking.is_empty();
        let companions = self.companions.as_ref().filter(|_| accepted);
        let refactoring = companions.and_then(|_| draft.refactoring(&self.graph));
        let mut files: Vec<Followed> = (companions.zip(refactoring.as_ref()))
            .map(|(companions, refactoring)| companions.follow(refactoring, &self.history))
            .unwrap_or_default();
        let mut change = None;
        if let Some(save) = save.filter(|_| accepted) {
            let made = self.history.push_mut(ChangeSet::new(&draft, options));
            made.companions = files.iter_mut().filter_map(|file| file.edit.take()).collect();
            made.refactoring = refactoring.map(Arc::new);
            change = Some(made.in_form(options.report));
            if let Err(cause) = save(Unsaved { graph: draft.graph(), changes: &self.history }) {
                self.history.pop();
                return Err(WorkspaceError::SaveFailed(cause));
            }
            self.advance(draft.graph().clone(), Some(verdict), 0);
            if self.history.len() > MAX_HISTORY {
                self.history.drain(..FORGOTTEN_AT_ONCE);
                self.has_forgotten = true;
            }
        }
        let (committed, revision) = (change.is_some(), self.revision);
        Ok(Outcome {
            committed,
            accepted,
            results: None,
            change,
            migration,
            files,
            result,
            blocking,
            revision,
            transaction_id: None,
        })
    }
}
