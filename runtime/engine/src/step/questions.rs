//! What an invocation asks of the outside before its action runs, and the answers that it has had.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};
use smol_str::SmolStr;

use super::BlobReference;
use crate::program::{ActionCode, Arguments, Code, QueryOperation};
use crate::state::Version;
use crate::{BoundQuery, Caller, Draws, Program, Record, State, Value};

/// How often an invocation asks the outside anew because the rows that it asked about have changed.
const MAX_REPEATS: u8 = 8;

/// Something that only the outside world can tell.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    /// An `integration-query`. Its answer is used as it is given, so one that comes from a real
    /// service should first pass [`Program::accept`].
    Integration {
        operation_id: Id,
        arguments: Record,
        timeout_ms: Option<f64>,
        /// If the operation has a `batchPolicy`: the arguments of later queries that can be sent in
        /// the same batch. Any that [`Waiting::answer_batch`] leaves out is asked in its turn.
        companions: Vec<Record>,
    },
    /// A `blob-metadata`. Its answer is the reference of the stored object.
    BlobMetadata { storage_id: Id, key: SmolStr },
    /// Whether each of [`Waiting::blob_references`] names an object that exists, is as described,
    /// and is the caller's to use. It is always the last question.
    BlobAccess,
}

/// An invocation that waits for the answer to a [`Question`]. A clone can be given another answer.
/// If it is resumed without one, it asks again.
#[derive(Clone)]
pub struct Waiting {
    program: Arc<Program>,
    action_id: Id,
    caller: Caller,
    progress: Progress,
}

impl Waiting {
    pub fn action_id(&self) -> Id {
        self.action_id
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The blobs that the arguments refer to.
    pub fn blob_references(&self) -> &[BlobReference] {
        &self.progress.blobs
    }

    /// Answers a query. An error, which any question may get, aborts the invocation when it is
    /// resumed. A value is ignored if no query is left to answer.
    pub fn answer(&mut self, answer: Result<Value, Diagnostic>) {
        self.answer_batch([answer]);
    }

    /// Answers a query, and then the first few of its companions, in their order.
    pub fn answer_batch(&mut self, answers: impl IntoIterator<Item = Result<Value, Diagnostic>>) {
        let action = self.program.action(self.action_id.as_str()).expect("the action was admitted");
        let local_count = action.parameters.len() + action.queries.len();
        let Progress { locals, early, companions, error, .. } = &mut self.progress;
        let mut answers = answers.into_iter();
        let mut next = answers.next();
        early.extend(companions.drain(..).zip(answers));
        while let Some(answer) = next {
            match answer {
                // The slots after the last query belong to the scopes within the action.
                Ok(_) if locals.len() == local_count => return,
                Ok(value) => locals.push(value),
                Err(why) => return *error = Some(Box::new(why)),
            }
            next = early.remove(&locals.len());
        }
    }

    /// Answers [`Question::BlobAccess`].
    pub fn answer_blob_access(&mut self, is_granted: bool) {
        self.progress.is_blob_access_granted = Some(is_granted);
    }

    pub(super) fn into_parts(self, program: &Arc<Program>) -> (&ActionCode, Caller, Progress) {
        assert!(Arc::ptr_eq(&self.program, program), "a call was resumed on another program");
        let action = program.action(self.action_id.as_str()).expect("the action was admitted");
        (action, self.caller, self.progress)
    }
}

impl fmt::Debug for Waiting {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Waiting")
            .field("action_id", &self.action_id)
            .field("caller", &self.caller)
            .field("locals", &self.progress.locals)
            .finish_non_exhaustive()
    }
}

/// What an invocation whose arguments fit has learned so far.
#[derive(Clone, Default)]
pub(super) struct Progress {
    /// The arguments, then the answers to the queries.
    locals: Vec<Value>,
    /// The answers that came in a batch before their turn, by the local that each binds.
    early: BTreeMap<usize, Result<Value, Diagnostic>>,
    /// The locals that the companions of the open question bind.
    companions: Vec<usize>,
    /// Why the last question got no answer.
    error: Option<Box<Diagnostic>>,
    blobs: Vec<BlobReference>,
    is_blob_access_granted: Option<bool>,
    authorized_on: Option<Version>,
    repeats: u8,
}

impl Progress {
    pub(super) fn new(locals: Vec<Value>, blobs: Vec<BlobReference>) -> Self {
        Self { locals, blobs, ..Self::default() }
    }

    pub(super) fn locals(&self) -> &[Value] {
        &self.locals
    }

    pub(super) fn is_blob_denied(&self) -> bool {
        self.is_blob_access_granted == Some(false)
    }

    pub(super) fn was_authorized_on(&self, state: &State) -> bool {
        self.authorized_on.as_ref().is_some_and(|version| version.is(state.version()))
    }

    /// Sets aside an invocation that is authorized on `state`.
    pub(super) fn wait(
        mut self,
        state: &State,
        action: &ActionCode,
        caller: &Caller,
    ) -> Box<Waiting> {
        self.authorized_on = Some(state.version().clone());
        Box::new(Waiting {
            program: Arc::clone(state.program()),
            action_id: action.id,
            caller: caller.clone(),
            progress: self,
        })
    }

    /// `None` if the action has all that it needs to run.
    pub(super) fn next_question(
        &mut self,
        state: &mut State,
        action: &ActionCode,
        caller: &Caller,
        draws: &mut dyn Draws,
    ) -> Result<Option<Question>, Diagnostic> {
        if let Some(error) = self.error.take() {
            return Err(*error);
        }
        if !self.was_authorized_on(state) {
            self.read_tables_again(state, action, caller, draws)?;
        }
        while let Some(query) = action.queries.get(self.locals.len() - action.parameters.len()) {
            if let Some(answer) = self.early.remove(&self.locals.len()) {
                self.locals.push(answer?);
            } else if let Some(question) = self.ask(query, state, action, caller, draws)? {
                return Ok(Some(question));
            }
        }
        let must_ask = !self.blobs.is_empty() && self.is_blob_access_granted.is_none();
        Ok(must_ask.then_some(Question::BlobAccess))
    }

    /// An action commits on the rows that its queries saw. So after other actions have run, those
    /// queries run again, and what was asked of the outside about their old results is asked anew.
    fn read_tables_again(
        &mut self,
        state: &mut State,
        action: &ActionCode,
        caller: &Caller,
        draws: &mut dyn Draws,
    ) -> Result<(), Diagnostic> {
        let mut changed = Vec::new();
        for (local, query) in (action.parameters.len()..self.locals.len()).zip(&action.queries) {
            if let QueryOperation::Table { query_id, arguments } = query {
                let rows =
                    read_table(*query_id, arguments, &self.locals[..local], state, caller, draws)?;
                if rows != self.locals[local] {
                    self.locals[local] = rows;
                    self.early.clear();
                    changed.push(local);
                }
            } else if query.has(&|code| matches!(code, Code::Local(read) if changed.contains(read)))
            {
                self.locals.truncate(local);
                self.repeats += 1;
                break;
            }
        }
        if self.repeats > MAX_REPEATS {
            let message =
                "The rows that the action reads kept changing while it waited. Try again.";
            return Err(Diagnostic::error("CONCURRENCY_CONFLICT", message));
        }
        Ok(())
    }

    /// `None` if the query needs nothing from outside, and has been answered.
    fn ask(
        &mut self,
        query: &QueryOperation,
        state: &mut State,
        action: &ActionCode,
        caller: &Caller,
        draws: &mut dyn Draws,
    ) -> Result<Option<Question>, Diagnostic> {
        let principal = &caller.principal;
        Ok(Some(match *query {
            QueryOperation::Table { query_id, ref arguments } => {
                let rows = read_table(query_id, arguments, &self.locals, state, caller, draws)?;
                self.locals.push(rows);
                return Ok(None);
            }
            QueryOperation::Integration { operation_id, ref arguments, timeout_ms } => {
                let arguments =
                    state.compute(principal, draws, &self.locals, |run| run.record(arguments))?;
                let batches = &state.program().policies().batch_policy;
                let mut companions = Vec::new();
                if batches.iter().any(|batch| batch.operation_id == operation_id) {
                    let kind = (operation_id, timeout_ms);
                    (self.companions, companions) =
                        self.find_companions(state, action, kind, principal, draws);
                }
                Question::Integration { operation_id, arguments, timeout_ms, companions }
            }
            QueryOperation::BlobMetadata { storage_id, ref key } => {
                let key = state.compute(principal, draws, &self.locals, |run| run.evaluate(key))?;
                Question::BlobMetadata { storage_id, key: key.text() }
            }
        }))
    }

    /// The queries after the next one that can share its batch: their locals, and their arguments.
    /// They have the same `kind`, which is an operation and a deadline, and use no answer that is
    /// yet to come.
    fn find_companions(
        &self,
        state: &mut State,
        action: &ActionCode,
        kind: (Id, Option<f64>),
        principal: &Value,
        draws: &mut dyn Draws,
    ) -> (Vec<usize>, Vec<Record>) {
        let next = self.locals.len();
        let is_known = |local: usize| local < next || matches!(self.early.get(&local), Some(Ok(_)));
        let mut locals = self.locals.clone();
        let (mut bound, mut companions) = (Vec::new(), Vec::new());
        for (local, query) in (next..).zip(&action.queries[next - action.parameters.len()..]) {
            let is_unknown =
                |code: &Code| matches!(*code, Code::Local(read) if read < local && !is_known(read));
            let early = self.early.get(&local);
            match (query, early) {
                (_, Some(Err(_))) => break,
                (QueryOperation::Integration { operation_id, arguments, timeout_ms }, None)
                    if local > next
                        && (*operation_id, *timeout_ms) == kind
                        && !query.has(&is_unknown) =>
                {
                    match state.compute(principal, draws, &locals, |run| run.record(arguments)) {
                        Ok(arguments) => companions.push(arguments),
                        // It will fail again in its turn, so no later answer will be needed.
                        Err(_) => break,
                    }
                    bound.push(local);
                }
                _ => {}
            }
            // Every query takes a slot, answered or not, because the scopes within a later query's
            // arguments are numbered from that query's own local.
            locals.push(early.and_then(|answer| answer.clone().ok()).unwrap_or_default());
        }
        (bound, companions)
    }
}

/// What a `query` operation binds.
fn read_table(
    query_id: Id,
    arguments: &Arguments,
    locals: &[Value],
    state: &mut State,
    caller: &Caller,
    draws: &mut dyn Draws,
) -> Result<Value, Diagnostic> {
    let arguments = state.compute(&caller.principal, draws, locals, |run| run.record(arguments))?;
    let tables = state.tables();
    BoundQuery::run_for_action(
        state.program(),
        query_id.as_str(),
        &arguments.into(),
        caller,
        tables,
    )
    .map_err(|cause| {
        let failure = Diagnostic::error("QUERY_OPERATION_FAILED", cause.message);
        failure.with("queryId", query_id).with("code", cause.code)
    })
}
