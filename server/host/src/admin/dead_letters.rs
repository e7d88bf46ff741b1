//! The admin port's routes for dead letters. They show no payload: `axiom data dead-letters list`
//! does.

use std::sync::Arc;

use axiom_runtime::authority::Handling;
use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{delete, get, post};

use super::{AdminError, UNAVAILABLE};
use crate::driver::Driver;
use crate::routes::json;

pub(super) fn routes() -> Router<Arc<Driver>> {
    let for_one = |handling| move |State(driver), Path(id)| handle(driver, Some(id), handling);
    let for_all = |handling| move |State(driver)| handle(driver, None, handling);
    Router::new()
        .route("/dead-letters", get(list).delete(for_all(Handling::Drop)))
        .route("/dead-letters/retry", post(for_all(Handling::Retry)))
        .route("/dead-letters/{id}", delete(for_one(Handling::Drop)))
        .route("/dead-letters/{id}/retry", post(for_one(Handling::Retry)))
}

async fn list(State(driver): State<Arc<Driver>>) -> Result<Response, AdminError> {
    let records = driver.ask(|authority, reply| authority.dead_letters(reply)).await;
    Ok(json(StatusCode::OK, &records.and_then(Result::ok).ok_or(UNAVAILABLE)?))
}

async fn handle(
    driver: Arc<Driver>,
    id: Option<String>,
    handling: Handling,
) -> Result<Response, AdminError> {
    let names_one = id.is_some();
    let count = driver
        .ask(move |authority, reply| authority.handle_dead_letters(id.as_deref(), handling, reply))
        .await;
    match count.and_then(Result::ok).ok_or(UNAVAILABLE)? {
        0 if names_one => Err((
            StatusCode::NOT_FOUND,
            "There is no such dead letter. GET /dead-letters lists them.\n",
        )),
        count => Ok(json(StatusCode::OK, &serde_json::json!({"count": count}))),
    }
}
