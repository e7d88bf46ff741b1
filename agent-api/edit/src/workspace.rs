//! One open graph, with its transactions and its history.

use std::sync::Arc;

use axiom_analysis::compile::{self, CompileTarget, Ir};
use axiom_analysis::database::Database;
use axiom_analysis::query::{self, Answer, Detail, Query};
use axiom_analysis::verdict::{Base, Target, Verdict};
use axiom_schema::{FileId, Finding, Id, with_stack};
use axiom_syntax::graph::Graph;
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::diff::Diff;
use crate::merge::Merge;
use crate::revisions::Revisions;
use crate::transaction::{
    AnyReport, ChangeSet, CommitOptions, Companions, Completed, Conflict, Draft, Followed,
    Operation, Outcome, ReportForm, RunOptions, TransactionId, WorkspaceError, errors_of_neither,
};

const MAX_OPEN_TRANSACTIONS: usize = 100_000;

/// Past this, the history loses its oldest commits, [`FORGOTTEN_AT_ONCE`] at a time.
const MAX_HISTORY: usize = 10_000;
const FORGOTTEN_AT_ONCE: usize = 100;

/// Makes a graph durable. It is called once the gate has passed, and if it fails nothing is
/// committed.
type Save<'a> = &'a mut dyn FnMut(Unsaved) -> Result<(), String>;

/// What there is to save.
#[derive(Clone, Copy)]
pub struct Unsaved<'a> {
    pub graph: &'a Graph,
    /// The history, up to the commit that gave `graph`.
    pub changes: &'a [ChangeSet],
}

struct Transaction {
    draft: Draft,
    /// The revision that the draft builds on. `None` if that has been given other file names since.
    base: Option<u64>,
    /// What the last attempt to commit it said. The next one says the same unless it is told.
    migrate: Option<bool>,
    /// The draft's graph with the migration of that attempt, until more is staged.
    migrated: Option<Graph>,
}

/// A graph that is being worked on. Methods that take an optional transaction answer from its
/// staged graph.
pub struct Workspace {
    graph: Graph,
    /// About `graph`, once someone has needed it. A commit is compared with it, and so costs only
    /// what it changes.
    verdict: Option<Verdict>,
    revision: u64,
    earlier: Revisions,
    /// At whichever graph was last asked about, so every use switches it first.
    database: Database,
    transactions: FxHashMap<TransactionId, Transaction>,
    history: Vec<ChangeSet>,
    /// The graph as it last was elsewhere: what the commits made since then build on.
    beneath: Graph,
    /// Whether the history has lost some of those commits.
    has_forgotten: bool,
    companions: Option<Box<dyn Companions>>,
}

impl Workspace {
    /// Opens a graph, valid or not, without validating it.
    pub fn new(graph: Graph) -> Self {
        let database = Database::new(&graph);
        Self {
            beneath: graph.clone(),
            has_forgotten: false,
            companions: None,
            graph,
            verdict: None,
            revision: 0,
            earlier: Revisions::default(),
            database,
            transactions: FxHashMap::default(),
            history: Vec::new(),
        }
    }

    pub fn graph(&self, transaction: Option<&TransactionId>) -> Result<&Graph, WorkspaceError> {
        let Some(id) = transaction else { return Ok(&self.graph) };
        let Transaction { draft, migrated, .. } = self.transaction(id)?;
        Ok(migrated.as_ref().unwrap_or(draft.graph()))
    }

    /// From here on, the files beside the graph follow its commits.
    pub fn set_companions(&mut self, companions: impl Companions + 'static) {
        self.companions = Some(Box::new(companions));
    }

    /// Works out anew what the commits that are not saved do to those files, as they are now.
    pub fn follow_again(&mut self) {
        let Some(companions) = &self.companions else { return };
        for position in 0..self.history.len() {
            let Some(refactoring) = &self.history[position].refactoring else { continue };
            let files = with_stack(|| companions.follow(refactoring, &self.history[..position]));
            self.history[position].companions =
                files.into_iter().filter_map(|it| it.edit).collect();
        }
    }

    /// The committed graph as it was. Only the latest revisions are kept.
    pub fn graph_at(&self, revision: u64) -> Result<&Graph, WorkspaceError> {
        self.earlier.find(revision, &self.graph)
    }

    /// Between relatives of this workspace's graph, the cost follows what differs.
    pub fn diff(&mut self, old: &Graph, new: &Graph) -> Diff {
        Diff::through(&mut self.database, old, new)
    }

    /// Rises with each commit and each adopted graph.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The commits made here, oldest first. At most the latest 10,000 are kept.
    pub fn history(&self) -> &[ChangeSet] {
        &self.history
    }

    /// For an owner that now keeps the history itself.
    pub fn clear_history(&mut self) {
        with_stack(|| {
            self.history.clear();
            (self.beneath, self.has_forgotten) = (self.graph.clone(), false);
        });
    }

    /// Gives the graph the names of the files that it has been saved to. It stays the same
    /// revision.
    pub fn name_files(&mut self, document: &str, policies: &str) {
        let named = self.graph.named(document, policies);
        if Arc::ptr_eq(named.frame(), self.graph.frame()) {
            return;
        }
        // The policies are read again, since they keep the name that they were read under.
        self.graph = named.with_policies(None).with_policies(named.policies_text());
        self.verdict = None;
        for transaction in self.transactions.values_mut() {
            transaction.base = None;
        }
    }

    pub fn unsaved(&self) -> Unsaved<'_> {
        Unsaved { graph: &self.graph, changes: &self.history }
    }

    /// Takes in a change that was made elsewhere. This is cheapest with a graph from
    /// [`Graph::reparse`].
    pub fn adopt(&mut self, graph: Graph) {
        let unshared = self.graph.node_count();
        with_stack(|| {
            (self.beneath, self.has_forgotten) = (graph.clone(), false);
            self.advance(graph, None, unshared);
        });
    }

    /// Takes in a graph that lacks the `unsaved` latest commits, and carries those onto it. Nothing
    /// changes if they conflict with it, or if the two together have an error that neither has
    /// alone.
    pub fn adopt_beneath(&mut self, graph: Graph, unsaved: usize) -> Result<(), WorkspaceError> {
        with_stack(|| {
            let (combined, errors) = match self.has_forgotten && unsaved >= self.history.len() {
                true => self.merged_with(&graph)?,
                false => self.replayed_onto(&graph, unsaved)?,
            };
            if let Some(first @ Finding { code, message, .. }) = errors.first() {
                let place = first.place();
                return Err(WorkspaceError::SaveFailed(format!(
                    "it was changed in the meantime, and both changes together give {code} at {place}: {message}"
                )));
            }
            self.beneath = graph;
            self.advance(combined, None, self.graph.node_count());
            Ok(())
        })
    }

    /// `graph` with the `unsaved` latest commits, and the errors that only the two together have.
    fn replayed_onto(
        &mut self,
        graph: &Graph,
        unsaved: usize,
    ) -> Result<(Graph, Vec<Finding>), WorkspaceError> {
        let mut draft = Draft::new(graph);
        for change in &self.history[self.history.len().saturating_sub(unsaved)..] {
            draft.append(change.redo(draft.graph())?);
        }
        let errors = errors_of_neither(
            &mut self.database,
            [&self.graph, graph],
            draft.graph(),
            &draft.renames(),
        );
        Ok((draft.graph().clone(), errors))
    }

    /// Likewise, where there are no longer all the records to replay.
    fn merged_with(&self, graph: &Graph) -> Result<(Graph, Vec<Finding>), WorkspaceError> {
        let merge = Merge::of(&self.beneath, &self.graph, graph, None).map_err(|cause| {
            WorkspaceError::SaveFailed(format!("it was changed in the meantime, and {cause}"))
        })?;
        let mut conflict = Conflict::default();
        for clash in &merge.clashes {
            let key = || match clash.file {
                FileId::Policies(_) => Id::new("policies"),
                _ => Id::new(clash.pointer.split('/').nth(1).unwrap_or_default()),
            };
            match clash.node_id {
                Some(id) => conflict.node_ids.insert(id),
                None => conflict.keys.insert(key()),
            };
        }
        if merge.clashes.is_empty() {
            Ok((merge.graph, merge.errors))
        } else {
            Err(WorkspaceError::Conflict(conflict))
        }
    }

    pub fn validate(
        &mut self,
        transaction: Option<&TransactionId>,
        target: Option<Target>,
        form: ReportForm,
    ) -> Result<AnyReport, WorkspaceError> {
        let graph = self.graph(transaction)?.clone();
        with_stack(|| {
            let base = (form == ReportForm::Delta).then(|| self.committed_verdict());
            let verdict = self.verdict_on(&graph);
            let renames =
                transaction.map(|id| self.transactions[id].draft.renames()).unwrap_or_default();
            Ok(self.report(
                &verdict,
                base.as_ref().map(|verdict| Base { verdict, renames: &renames }),
                target,
            ))
        })
    }

    pub fn query(
        &mut self,
        transaction: Option<&TransactionId>,
        query: &Query,
        detail: Detail,
    ) -> Result<Answer, WorkspaceError> {
        let graph = self.graph(transaction)?.clone();
        with_stack(|| {
            self.database.switch_to(&graph);
            Ok(query::answer(&mut self.database, query, detail)?)
        })
    }

    /// Refuses an invalid graph. Lints refuse nothing here: see [`Ir::hazards`].
    pub fn compile(
        &mut self,
        transaction: Option<&TransactionId>,
        target: CompileTarget,
    ) -> Result<Ir, WorkspaceError> {
        let graph = self.graph(transaction)?.clone();
        with_stack(|| {
            self.database.switch_to(&graph);
            Ok(compile::compile(&mut self.database, target)?)
        })
    }

    /// Starts a transaction on the committed graph. It sees no later commit until it tries to
    /// commit itself.
    pub fn begin(&mut self) -> Result<TransactionId, WorkspaceError> {
        self.check_room()?;
        Ok(self.keep(self.open(Draft::new(&self.graph), None)))
    }

    /// Stages all of the operations or none. Returns what each returns.
    pub fn apply(
        &mut self,
        id: &TransactionId,
        operations: Vec<Operation>,
    ) -> Result<Vec<Value>, WorkspaceError> {
        let transaction = self
            .transactions
            .get_mut(id)
            .ok_or_else(|| WorkspaceError::UnknownTransaction(id.clone()))?;
        let results = with_stack(|| transaction.draft.apply(operations, &mut self.database))?;
        transaction.migrated = None;
        Ok(results)
    }

    pub fn rollback(&mut self, id: &TransactionId) -> Result<(), WorkspaceError> {
        with_stack(|| self.transactions.remove(id).map(drop))
            .ok_or_else(|| WorkspaceError::UnknownTransaction(id.clone()))
    }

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

    fn advance(&mut self, graph: Graph, verdict: Option<Verdict>, unshared_nodes: usize) {
        self.earlier.keep(std::mem::replace(&mut self.graph, graph), unshared_nodes);
        self.verdict = verdict;
        self.revision += 1;
    }

    fn transaction(&self, id: &TransactionId) -> Result<&Transaction, WorkspaceError> {
        self.transactions.get(id).ok_or_else(|| WorkspaceError::UnknownTransaction(id.clone()))
    }

    fn check_room(&self) -> Result<(), WorkspaceError> {
        match self.transactions.len() < MAX_OPEN_TRANSACTIONS {
            true => Ok(()),
            false => Err(WorkspaceError::TooManyTransactions(MAX_OPEN_TRANSACTIONS)),
        }
    }

    /// A transaction on the committed graph.
    fn open(&self, draft: Draft, migrate: Option<bool>) -> Transaction {
        Transaction { draft, base: Some(self.revision), migrate, migrated: None }
    }

    fn keep(&mut self, transaction: Transaction) -> TransactionId {
        let id = TransactionId::generate();
        self.transactions.insert(id.clone(), transaction);
        id
    }

    fn verdict_on(&mut self, graph: &Graph) -> Verdict {
        self.database.switch_to(graph);
        self.database.verdict()
    }

    fn committed_verdict(&mut self) -> Verdict {
        let verdict = self.verdict.take().unwrap_or_else(|| self.verdict_on(&self.graph.clone()));
        self.verdict.insert(verdict).clone()
    }

    /// A delta report if there is a `base`. The database is at the graph that `verdict` is about.
    fn report(&self, verdict: &Verdict, base: Option<Base>, target: Option<Target>) -> AnyReport {
        let index = self.database.index();
        match base {
            Some(base) => AnyReport::Delta(verdict.delta_report(base, index, target)),
            None => AnyReport::Full(verdict.report(index, target)),
        }
    }
}
