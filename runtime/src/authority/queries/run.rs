//! From a query that has had its turn to the answer of the protocol.

use std::sync::Arc;

use axiom_engine::{AggregateRow, BoundQuery, Page, Position, QueryAnswer, Reading, Tables};
use axiom_schema::protocol::{QueryGroup, QueryPage, QueryResult};
use axiom_schema::{Diagnostic, Id};

use crate::authority::core::Core;
use crate::authority::cursors::{MAX_PADDED_BYTES, Sealer};
use crate::clock::Clock;
use crate::telemetry::Telemetry;
use crate::{Program, Value};

/// A query whose caller is admitted, with a snapshot of durable rows. It needs the authority no
/// more, so any thread can read it while the authority goes on.
pub struct QueryRun {
    pub(super) request: Admitted,
    program: Arc<Program>,
    revision: u64,
    /// Set if the query pages by cursor.
    sealer: Option<Arc<Sealer>>,
    cursor_purpose: Option<String>,
    tables: Tables,
    reading: Option<Reading>,
}

/// A request that has passed every check which needs no state.
pub(super) struct Admitted {
    pub query: BoundQuery,
    pub principal: Value,
    pub size: usize,
    pub offset: u64,
    pub cursor: Option<String>,
    pub timing: Timing,
}

/// What a query's turn takes from the authority.
pub(super) struct Snapshot {
    pub tables: Tables,
    pub revision: u64,
    pub sealer: Option<Arc<Sealer>>,
}

impl QueryRun {
    pub(super) fn new(request: Admitted, program: Arc<Program>, snapshot: Snapshot) -> Self {
        let Snapshot { tables, revision, sealer } = snapshot;
        Self { request, program, revision, sealer, cursor_purpose: None, tables, reading: None }
    }

    /// Reads one slice, and gives the answer if that was the last. An ordinary page takes one. The
    /// answer's diagnostics are unfiltered.
    pub fn advance(&mut self) -> Option<QueryResult<Value>> {
        Some(match self.read_slice().transpose()? {
            Ok(result) => self.request.timing.ended(result),
            Err(why) => self.refusal(why),
        })
    }

    pub(super) fn refusal(&self, why: Diagnostic) -> QueryResult<Value> {
        let why = why.with("queryId", self.request.query.node().id);
        self.request.timing.ended(QueryResult::refusal(vec![why], self.revision))
    }

    fn read_slice(&mut self) -> Result<Option<QueryResult<Value>>, Diagnostic> {
        let reading = match self.reading.take() {
            Some(reading) => reading,
            None => self.begin_reading()?,
        };
        let Some(answer) = self.reading.insert(reading).advance() else { return Ok(None) };
        Ok(Some(match answer? {
            QueryAnswer::Rows { items, has_more, next } => {
                let next_cursor = next.map(|next| self.seal(&next)).transpose()?;
                QueryResult::of_page(QueryPage { items, next_cursor, has_more }, self.revision)
            }
            QueryAnswer::Groups(groups) => {
                let group =
                    |AggregateRow { key, values }| QueryGroup { key: key.map(Value::List), values };
                QueryResult::of_groups(groups.into_iter().map(group).collect(), self.revision)
            }
        }))
    }

    fn begin_reading(&mut self) -> Result<Reading, Diagnostic> {
        let after = self.request.cursor.take().map(|cursor| self.open(&cursor)).transpose()?;
        let Admitted { query, size, offset, .. } = &self.request;
        query.clone().read(self.tables.clone(), Page { size: *size, after, offset: *offset })
    }

    fn open(&mut self, cursor: &str) -> Result<Position, Diagnostic> {
        let contents = self.sealer_and_purpose().and_then(|(it, purpose)| it.open(purpose, cursor));
        contents.and_then(|bytes| Position::from_bytes(&bytes)).ok_or_else(|| {
            let message = "The cursor is not one that this query gave to this caller for these \
                arguments. Start again from the first page.";
            Diagnostic::error("QUERY_CURSOR_INVALID", message)
        })
    }

    fn seal(&mut self, position: &Position) -> Result<String, Diagnostic> {
        let (sealer, purpose) =
            self.sealer_and_purpose().expect("a query that pages by cursor has a sealer");
        sealer.seal(purpose, position.to_bytes()).ok_or_else(|| {
            let message = format!(
                "The sort keys of this page's last row do not fit the {MAX_PADDED_BYTES} bytes of \
                 a cursor. Ask for a page of another size, or sort by a shorter value."
            );
            Diagnostic::error("LIMIT_EXCEEDED", message)
        })
    }

    /// The purpose is what the cursors of this request are good for. It is worked out once, for the
    /// cursor that comes in and the one that goes out.
    fn sealer_and_purpose(&mut self) -> Option<(&Sealer, &str)> {
        let sealer = self.sealer.as_deref()?;
        let purpose = self.cursor_purpose.get_or_insert_with(|| {
            let mut purpose = self.request.query.binding();
            let ir = self.program.ir();
            purpose.extend([
                "\n",
                &ir.contract,
                ir.schema_fingerprint.as_deref().unwrap_or_default(),
            ]);
            purpose
        });
        Some((sealer, purpose))
    }
}

/// Tells telemetry how long a request took. It holds nothing while that is off.
pub(super) struct Timing(Option<Started>);

struct Started {
    telemetry: Telemetry,
    clock: Arc<dyn Clock>,
    /// `None` if the program has no such query.
    query_id: Option<Id>,
    at_ms: f64,
}

impl Timing {
    pub(super) fn start(core: &Core, query_id: &str) -> Self {
        Self(core.adapters.telemetry.is_on().then(|| Started {
            telemetry: core.adapters.telemetry.clone(),
            clock: Arc::clone(core.adapters.timers.clock()),
            query_id: core.program.query_id(query_id),
            at_ms: core.clock().elapsed_ms(),
        }))
    }

    pub(super) fn ended(&self, result: QueryResult<Value>) -> QueryResult<Value> {
        if let Some(Started { telemetry, clock, query_id, at_ms }) = &self.0 {
            let outcome = if result.ok { "ok" } else { "refused" };
            let subject = query_id.map_or("", Id::as_str);
            telemetry.observe("query", subject, outcome, clock.elapsed_ms() - at_ms);
        }
        result
    }
}
