//! The admin port's routes for the instances of workflows. No policy applies here, and they show no
//! value of the application.

use std::sync::Arc;

use axiom_runtime::authority::{Asker, WorkflowView};
use axiom_schema::Diagnostic;
use axiom_schema::protocol::{InspectWorkflows, InstanceRequest};
use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};

use super::{AdminError, UNAVAILABLE};
use crate::driver::Driver;
use crate::routes::json;

const LIST_LENGTH: u64 = 1000;
const NOT_FOUND: AdminError =
    (StatusCode::NOT_FOUND, "There is no such instance. GET /workflows lists them.\n");

pub(super) fn routes() -> Router<Arc<Driver>> {
    let listing = |is_wanted| get(move |State(driver)| list(driver, is_wanted));
    Router::new()
        .route("/workflows", listing(|_| true))
        .route("/workflows/failed", listing(|view| view.status.as_str() == "failed"))
        .route("/workflows/incompatible", listing(|view| !view.compatible))
        .route("/workflows/{id}", get(history))
        .route("/workflows/{id}/cancel", post(cancel))
}

fn answered<T>(answer: Option<Result<T, Diagnostic>>) -> Result<T, AdminError> {
    let error_of = |why: Diagnostic| {
        if why.code == "WORKFLOW_INSTANCE_NOT_FOUND" { NOT_FOUND } else { UNAVAILABLE }
    };
    answer.ok_or(UNAVAILABLE)?.map_err(error_of)
}

async fn list(
    driver: Arc<Driver>,
    is_wanted: fn(&WorkflowView) -> bool,
) -> Result<Response, AdminError> {
    let request = InspectWorkflows { limit: Some(LIST_LENGTH), credential: None };
    let asked = driver.ask(move |authority, reply| {
        authority.inspect_workflows_where(request, Asker::Operator, is_wanted, reply);
    });
    let mut views = answered(asked.await)?;
    for view in &mut views {
        (view.output, view.failure) = (None, None);
    }
    Ok(json(StatusCode::OK, &views))
}

async fn history(
    State(driver): State<Arc<Driver>>,
    Path(instance_id): Path<String>,
) -> Result<Response, AdminError> {
    let request = InstanceRequest { instance_id, credential: None };
    let asked = driver.ask(|it, reply| it.workflow_history(request, Asker::Operator, reply));
    let entries = answered(asked.await)?;
    if entries.is_empty() { Err(NOT_FOUND) } else { Ok(json(StatusCode::OK, &entries)) }
}

async fn cancel(
    State(driver): State<Arc<Driver>>,
    Path(instance_id): Path<String>,
) -> Result<Response, AdminError> {
    let request = InstanceRequest { instance_id, credential: None };
    let asked = driver.ask(|it, reply| it.cancel_workflow(request, Asker::Operator, reply));
    Ok(json(StatusCode::OK, &answered(asked.await)?))
}
