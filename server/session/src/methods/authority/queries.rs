//! The methods that read tables as a client does: queries, and live queries.

use axiom_runtime::authority::LiveStatus;
use axiom_runtime::testbed::Testbed;
use axiom_runtime::{Record, Value};
use axiom_schema::protocol::{self, LiveMessage, LiveRequest, QueryRequest, QueryResult};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::calls::{Refusable, parameters};
use crate::cursors::{OPEN_LIVE_QUERY, QUERY, READ_LIVE_QUERY};
use crate::error::CallError;
use crate::methods::Table;

pub(super) fn register(table: &mut Table) {
    table.add_call(QUERY, query);
    table.add_call(OPEN_LIVE_QUERY, open);
    table.add_call(READ_LIVE_QUERY, |testbed, ReadLiveQuery { subscription_id }| {
        Ok(LiveMessages { messages: testbed.read_live_query(&subscription_id, usize::MAX)? })
    });
    table.add_call("authority/closeLiveQuery", |testbed, CloseLiveQuery { subscription_id }| {
        Ok(testbed.close_live_query(&subscription_id)?)
    });
    table.add_call("authority/inspectLiveQueries", inspect);
}

parameters! {
    /// Runs a `query` node as a caller, under the read policy. It gives a `page` of rows, or
    /// `aggregate` for totals. A refusal is an answer with `ok: false`.
    struct Query {
        query_id: String,
        /// By parameter id.
        arguments: Option<Record>,
        /// A key of `principals`; anonymous if left out.
        credential: Option<String>,
        /// The `nextCursor` of the page before, which the same caller got with the same arguments.
        cursor: Option<String>,
        /// The query's `defaultPageSize` if left out.
        #[serde(default, deserialize_with = "protocol::page_size")]
        #[schemars(!default)]
        page_size: Option<u64>,
        /// How many rows to skip, if the query's strategy is `offset`.
        #[serde(default, deserialize_with = "protocol::offset")]
        #[schemars(!default)]
        offset: Option<u64>,
    }

    /// Follows a query's result as rows change. `readLiveQuery` then gives its messages, of which
    /// the first holds the whole result. A refusal is an answer with `error`.
    struct OpenLiveQuery {
        query_id: String,
        /// By parameter id.
        arguments: Option<Record>,
        /// A key of `principals`; anonymous if left out.
        credential: Option<String>,
        /// Resumes the live query that sent this cursor, under its id and with a `reset`.
        cursor: Option<String>,
    }

    /// Takes the messages that wait in a live query: none, if its result has not changed.
    struct ReadLiveQuery {
        subscription_id: String,
    }

    /// Ends a live query.
    struct CloseLiveQuery {
        subscription_id: String,
    }

    /// The open live queries, and how much waits in each.
    struct InspectLiveQueries {}
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct LiveOpening {
    subscription_id: String,
}

#[derive(Serialize, JsonSchema)]
struct LiveMessages {
    /// Oldest first.
    messages: Vec<LiveMessage<Value>>,
}

fn query(testbed: &mut Testbed, params: Query) -> Result<QueryResult<Value>, CallError> {
    let Query { query_id, arguments, credential, cursor, page_size, offset } = params;
    let arguments = arguments.map(Value::from).unwrap_or_default();
    Ok(testbed.query(QueryRequest {
        query_id,
        arguments,
        cursor,
        page_size,
        offset,
        credential,
    })?)
}

fn open(testbed: &mut Testbed, params: OpenLiveQuery) -> Result<Refusable<LiveOpening>, CallError> {
    let OpenLiveQuery { query_id, arguments, credential, cursor } = params;
    let arguments = arguments.map(Value::from).unwrap_or_default();
    let opened =
        testbed.open_live_query(LiveRequest { query_id, arguments, credential, cursor })?;
    Ok(opened.map(|subscription_id| LiveOpening { subscription_id }).into())
}

fn inspect(testbed: &mut Testbed, _: InspectLiveQueries) -> Result<Vec<LiveStatus>, CallError> {
    Ok(testbed.inspect_live_queries())
}
