//! The turn that a query takes.
//!
//! The turn reads one slice, which is all that an ordinary page needs. A longer reading keeps its
//! snapshot, and goes on as a *scan* once the turn has shown that snapshot to be durable.

mod answering;
mod scans;

use axiom_engine::{BoundQuery, Page, Position, QueryAnswer, Reading};
use axiom_schema::graph::PaginationStrategy;
use axiom_schema::protocol::{QueryRequest, QueryResult};
use axiom_schema::{Diagnostic, Id};

use self::answering::Answering;
pub(super) use self::scans::Scans;
use super::Authority;
use super::codes::as_denial;
use super::core::{Work, admit};
use crate::{Program, Value};

impl Authority {
    /// Reads a page of a query, or its totals. The answer's diagnostics are unfiltered.
    pub fn query(
        &mut self,
        request: QueryRequest<Value>,
        reply: impl FnOnce(QueryResult<Value>) + Send + 'static,
    ) {
        let QueryRequest { query_id, arguments, cursor, page_size, offset, credential } = request;
        admit(self, credential, move |authority, principal| {
            let core = &mut authority.core;
            let answering = Answering::new(core, &query_id, Box::new(reply));
            let caller = match principal {
                Ok(principal) => core.client(principal),
                Err(why) => {
                    let why = as_denial(why, core.program.query_id(&query_id));
                    return answering.refuse(core, vec![why]);
                }
            };
            let query = match BoundQuery::new(&core.program, &query_id, &arguments, &caller) {
                Ok(query) => query,
                Err(diagnostics) => return answering.refuse(core, diagnostics),
            };
            let size = match query.page_size(page_size) {
                Ok(size) => size,
                Err(why) => return answering.refuse(core, vec![why]),
            };
            core.queue.push(Box::new(QueryWork {
                query,
                principal: caller.principal,
                size,
                offset: offset.unwrap_or(0),
                cursor,
                answering,
                decision: None,
            }));
        });
    }
}

enum Decision {
    Read(Result<QueryAnswer, Diagnostic>),
    Unfinished(Box<Reading>),
}

struct QueryWork {
    query: BoundQuery,
    principal: Value,
    size: usize,
    offset: u64,
    cursor: Option<String>,
    answering: Answering,
    decision: Option<Decision>,
}

impl QueryWork {
    fn begin_reading(&mut self, authority: &mut Authority) -> Result<Reading, Diagnostic> {
        let Authority { core, cursors, .. } = authority;
        let after = match &self.cursor {
            Some(cursor) => {
                let purpose = self.answering.cursor_purpose(core, &self.query);
                let contents = cursors.sealer(core).and_then(|it| it.open(purpose, cursor));
                let position = contents.and_then(|bytes| Position::from_bytes(&bytes));
                Some(position.ok_or_else(|| invalid_cursor(&self.query))?)
            }
            None => None,
        };
        let page = Page { size: self.size, after, offset: self.offset };
        let reading = self.query.clone().read(core.state.tables(), page)?;
        let node = self.query.node();
        if !node.is_aggregate() && node.strategy() != PaginationStrategy::Offset {
            self.answering.sealer = Some(cursors.stage_sealer(core));
        }
        Ok(reading)
    }
}

fn invalid_cursor(query: &BoundQuery) -> Diagnostic {
    let message = "The cursor is not one that this query gave to this caller for these arguments. \
                   Start again from the first page.";
    Diagnostic::error("QUERY_CURSOR_INVALID", message).with("queryId", query.node().id)
}

impl Work for QueryWork {
    fn kind(&self) -> &'static str {
        "query"
    }

    fn subject(&self, _: &Program) -> Option<Id> {
        Some(self.query.node().id)
    }

    /// As chores, a steady stream of queries would keep every action from its turn.
    fn waits_in_line(&self) -> bool {
        true
    }

    fn decide(&mut self, authority: &mut Authority) {
        self.answering.revision = authority.core.commits.revision();
        self.decision = Some(match self.begin_reading(authority) {
            Ok(mut reading) => match reading.advance() {
                Some(outcome) => Decision::Read(outcome),
                None => Decision::Unfinished(Box::new(reading)),
            },
            Err(why) => Decision::Read(Err(why)),
        });
    }

    fn conclude(self: Box<Self>, authority: &mut Authority) {
        let Self { query, principal, answering, decision, .. } = *self;
        let Authority { core, scans, .. } = authority;
        match decision.expect("work is decided before it is concluded") {
            Decision::Read(outcome) => answering.answer(core, &query, outcome),
            Decision::Unfinished(reading) => scans.add(core, &principal, query, reading, answering),
        }
    }

    fn abort(self: Box<Self>, authority: &mut Authority, why: Diagnostic) {
        let why = why.with("queryId", self.query.node().id);
        self.answering.refuse(&authority.core, vec![why]);
    }
}
