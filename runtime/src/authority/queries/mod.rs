//! The turn that a query takes.
//!
//! The turn only takes a snapshot. Once that is known to be durable, a first slice is read from it,
//! which is all that an ordinary page needs. A longer run goes on as a *scan*.

mod run;
mod scans;

use std::sync::Arc;

use axiom_engine::BoundQuery;
use axiom_schema::graph::PaginationStrategy;
use axiom_schema::protocol::{QueryRequest, QueryResult};
use axiom_schema::{Diagnostic, Id};

pub use self::run::QueryRun;
use self::run::{Admitted, Snapshot, Timing};
pub(super) use self::scans::Scans;
use super::Authority;
use super::codes::as_denial;
use super::core::{Core, Work, admit};
use crate::{Program, Value};

/// A query that is ready to be read, or else its refusal.
pub type QueryStart = Result<QueryRun, QueryResult<Value>>;

impl Authority {
    /// Reads a page of a query, or its totals. The answer's diagnostics are unfiltered.
    pub fn query(
        &mut self,
        request: QueryRequest<Value>,
        reply: impl FnOnce(QueryResult<Value>) + Send + 'static,
    ) {
        submit(self, request, |authority, start| match start {
            Ok(mut run) => match run.advance() {
                Some(result) => reply(result),
                None => authority.finish_query(run, reply),
            },
            Err(refusal) => reply(refusal),
        });
    }

    /// As [`query`](Self::query), but leaves the first slice to the host, which can read many
    /// queries at once on its own threads.
    pub fn begin_query(
        &mut self,
        request: QueryRequest<Value>,
        reply: impl FnOnce(QueryStart) + Send + 'static,
    ) {
        submit(self, request, |_, start| reply(start));
    }

    /// Goes on with a run that its first slice did not finish, within the bounds on such scans.
    pub fn finish_query(
        &mut self,
        run: QueryRun,
        reply: impl FnOnce(QueryResult<Value>) + Send + 'static,
    ) {
        self.scans.add(&self.core, run, Box::new(reply));
    }
}

fn submit(
    authority: &mut Authority,
    request: QueryRequest<Value>,
    then: impl FnOnce(&mut Authority, QueryStart) + Send + 'static,
) {
    let QueryRequest { query_id, arguments, cursor, page_size, offset, credential } = request;
    admit(authority, credential, move |authority, principal| {
        let core = &mut authority.core;
        let timing = Timing::start(core, &query_id);
        let bind = || {
            let denial = |why| vec![as_denial(why, core.program.query_id(&query_id))];
            let caller = core.client(principal.map_err(denial)?);
            let query = BoundQuery::new(&core.program, &query_id, &arguments, &caller)?;
            let size = query.page_size(page_size).map_err(|why| vec![why])?;
            Ok((query, caller.principal, size))
        };
        match bind() {
            Ok((query, principal, size)) => {
                let offset = offset.unwrap_or(0);
                let request = Admitted { query, principal, size, offset, cursor, timing };
                core.queue.push(Box::new(QueryWork { request, snapshot: None, then }));
            }
            Err(diagnostics) => {
                let refusal = refusal(core, &timing, diagnostics);
                then(authority, Err(refusal));
            }
        }
    });
}

fn refusal(core: &Core, timing: &Timing, diagnostics: Vec<Diagnostic>) -> QueryResult<Value> {
    timing.ended(QueryResult::refusal(diagnostics, core.commits.durable_revision()))
}

struct QueryWork<F> {
    request: Admitted,
    snapshot: Option<Snapshot>,
    then: F,
}

impl<F: FnOnce(&mut Authority, QueryStart) + Send + 'static> Work for QueryWork<F> {
    fn kind(&self) -> &'static str {
        "query"
    }

    fn subject(&self, _: &Program) -> Option<Id> {
        Some(self.request.query.node().id)
    }

    /// As chores, a steady stream of queries would keep every action from its turn.
    fn waits_in_line(&self) -> bool {
        true
    }

    fn decide(&mut self, authority: &mut Authority) {
        let (Authority { core, cursors, .. }, node) = (authority, self.request.query.node());
        let has_cursors = !node.is_aggregate() && node.strategy() != PaginationStrategy::Offset;
        self.snapshot = Some(Snapshot {
            tables: core.state.tables(),
            revision: core.commits.revision(),
            sealer: match self.request.cursor {
                _ if !has_cursors => None,
                // Without a secret the cursor is a wrong one, which is no reason for a commit.
                Some(_) => cursors.sealer(core),
                None => Some(cursors.stage_sealer(core)),
            },
        });
    }

    fn conclude(self: Box<Self>, authority: &mut Authority) {
        let snapshot = self.snapshot.expect("work is decided before it is concluded");
        let run = QueryRun::new(self.request, Arc::clone(&authority.core.program), snapshot);
        (self.then)(authority, Ok(run));
    }

    fn abort(self: Box<Self>, authority: &mut Authority, why: Diagnostic) {
        let why = why.with("queryId", self.request.query.node().id);
        let refusal = refusal(&authority.core, &self.request.timing, vec![why]);
        (self.then)(authority, Err(refusal));
    }
}
