//! What the open live queries take, without their callers and arguments.

use std::collections::BTreeMap;
use std::sync::Arc;

use axiom_runtime::authority::LiveTotals;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Serialize;

use super::{AdminError, NOT_SERVING};
use crate::driver::Driver;
use crate::routes::json;

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    totals: LiveTotals,
    queries: BTreeMap<&'static str, OfQuery>,
}

#[derive(Default, Serialize)]
struct OfQuery {
    streams: usize,
    /// The messages that its listeners have not taken.
    pending: usize,
}

pub(super) async fn summary(State(driver): State<Arc<Driver>>) -> Result<Response, AdminError> {
    let asked = driver
        .ask(|authority, reply| reply((authority.live_totals(), authority.inspect_live_queries())));
    let (totals, streams) = asked.await.ok_or(NOT_SERVING)?;
    let mut queries = BTreeMap::<_, OfQuery>::new();
    for stream in streams {
        let query = queries.entry(stream.query_id.as_str()).or_default();
        query.streams += 1;
        query.pending += stream.pending;
    }
    Ok(json(StatusCode::OK, &Summary { totals, queries }))
}
