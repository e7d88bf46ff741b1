//! From what a query has read to the answer of the protocol.

use std::sync::Arc;

use axiom_engine::{AggregateRow, BoundQuery, Position, QueryAnswer};
use axiom_schema::protocol::{QueryGroup, QueryPage, QueryResult};
use axiom_schema::{Diagnostic, Id};

use crate::Value;
use crate::authority::core::Core;
use crate::authority::cursors::{MAX_PADDED_BYTES, Sealer};

type Reply = Box<dyn FnOnce(QueryResult<Value>) + Send>;

/// A request that waits for its answer.
pub(super) struct Answering {
    /// The revision that is read.
    pub revision: u64,
    /// Set if the query pages by cursor.
    pub sealer: Option<Arc<Sealer>>,
    cursor_purpose: Option<String>,
    /// With telemetry: the query, if the program has it, and when its request was let in.
    observed: Option<(Option<Id>, f64)>,
    reply: Reply,
}

impl Answering {
    pub(super) fn new(core: &Core, query_id: &str, reply: Reply) -> Self {
        let is_observed = core.adapters.telemetry.is_on();
        let observed =
            is_observed.then(|| (core.program.query_id(query_id), core.clock().elapsed_ms()));
        Self { revision: 0, sealer: None, cursor_purpose: None, observed, reply }
    }

    /// What the cursors of this request are good for. It is worked out once, for the cursor that
    /// comes in and the one that goes out.
    pub(super) fn cursor_purpose(&mut self, core: &Core, query: &BoundQuery) -> &str {
        self.cursor_purpose.get_or_insert_with(|| {
            let mut purpose = query.binding();
            purpose.extend(["\n", core.program.ir().contract.as_str()]);
            purpose
        })
    }

    pub(super) fn refuse(self, core: &Core, diagnostics: Vec<Diagnostic>) {
        self.send(core, QueryResult::refusal(diagnostics, core.commits.durable_revision()));
    }

    pub(super) fn answer(
        mut self,
        core: &Core,
        query: &BoundQuery,
        outcome: Result<QueryAnswer, Diagnostic>,
    ) {
        match outcome.and_then(|answer| self.result_of(core, query, answer)) {
            Ok(result) => self.send(core, result),
            Err(why) => self.refuse(core, vec![why]),
        }
    }

    fn result_of(
        &mut self,
        core: &Core,
        query: &BoundQuery,
        answer: QueryAnswer,
    ) -> Result<QueryResult<Value>, Diagnostic> {
        Ok(match answer {
            QueryAnswer::Rows { items, has_more, next } => {
                let next_cursor = next.map(|next| self.seal(core, query, &next)).transpose()?;
                QueryResult::of_page(QueryPage { items, next_cursor, has_more }, self.revision)
            }
            QueryAnswer::Groups(groups) => {
                let group =
                    |AggregateRow { key, values }| QueryGroup { key: key.map(Value::List), values };
                QueryResult::of_groups(groups.into_iter().map(group).collect(), self.revision)
            }
        })
    }

    fn seal(
        &mut self,
        core: &Core,
        query: &BoundQuery,
        position: &Position,
    ) -> Result<String, Diagnostic> {
        let sealer = self.sealer.take().expect("a query that pages by cursor has a sealer");
        sealer.seal(self.cursor_purpose(core, query), position.to_bytes()).ok_or_else(|| {
            let message = format!(
                "The sort keys of this page's last row do not fit the {MAX_PADDED_BYTES} bytes of \
                 a cursor. Ask for a page of another size, or sort by a shorter value."
            );
            Diagnostic::error("LIMIT_EXCEEDED", message).with("queryId", query.node().id)
        })
    }

    fn send(self, core: &Core, result: QueryResult<Value>) {
        if let Some((query_id, started_ms)) = self.observed {
            let outcome = if result.ok { "ok" } else { "refused" };
            let (subject, now_ms) = (query_id.map_or("", Id::as_str), core.clock().elapsed_ms());
            core.adapters.telemetry.observe("query", subject, outcome, now_ms - started_ms);
        }
        (self.reply)(result);
    }
}
