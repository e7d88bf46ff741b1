//! One open graph, with its transactions and its history.

mod commit;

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
    AnyReport, ChangeSet, Conflict, Draft, Followed, Operation, Refactoring, ReportForm,
    TransactionId, WorkspaceError, errors_of_neither,
};

const MAX_OPEN_TRANSACTIONS: usize = 100_000;

/// What there is to save.
#[derive(Clone, Copy)]
pub struct Unsaved<'a> {
    pub graph: &'a Graph,
    /// The history, up to the commit that gave `graph`.
    pub changes: &'a [ChangeSet],
}

/// Reads and rewrites the files beside a graph, which this crate knows nothing of.
pub trait Companions: Send {
    /// What becomes of them. `unsaved` are the earlier commits, whose edits they do not have yet.
    fn follow(&self, refactoring: &Refactoring, unsaved: &[ChangeSet]) -> Vec<Followed>;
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
