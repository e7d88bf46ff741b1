//! Answers in JSON, and their statuses.

use axiom_runtime::authority::public_diagnostic;
use axiom_schema::Diagnostic;
use axiom_schema::protocol::ErrorResponse;
use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

/// Why a request was not carried out, with the status to answer.
pub(super) struct HttpError(pub StatusCode, pub Diagnostic);

impl HttpError {
    pub(super) fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self(status, Diagnostic::error(code, message))
    }

    pub(super) fn malformed(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "MALFORMED_REQUEST", message)
    }

    pub(super) fn busy(what: &str) -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "AUTHORITY_BUSY",
            format!("{what} Try again later."),
        )
    }

    pub(super) fn too_slow() -> Self {
        Self::new(
            StatusCode::REQUEST_TIMEOUT,
            "MALFORMED_REQUEST",
            "The body did not arrive in time.",
        )
    }

    pub(super) fn cut_short() -> Self {
        Self::malformed("The body was cut short.")
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        json(self.0, &ErrorResponse::new(public_diagnostic(self.1)))
    }
}

/// Whether the same request may succeed a moment later, or on another instance.
pub(super) fn is_transient(diagnostic: &Diagnostic) -> bool {
    matches!(
        &*diagnostic.code,
        "AUTHORITY_BUSY"
            | "AUTHORITY_STOPPED"
            | "MIGRATION_IN_PROGRESS"
            | "SCHEMA_INCOMPATIBLE"
            | "PERSISTENCE_FAILED"
            | "BLOB_STORAGE_UNAVAILABLE"
    )
}

/// Refuses a listener before its stream has begun.
pub(super) fn stream_error(why: Diagnostic) -> HttpError {
    let is_denial = matches!(&*why.code, "AUTHORIZATION_DENIED" | "AUTHENTICATION_FAILED");
    HttpError(if is_denial { StatusCode::FORBIDDEN } else { StatusCode::SERVICE_UNAVAILABLE }, why)
}

pub(super) fn not_found() -> Response {
    let mut error = ErrorResponse::malformed("");
    error.diagnostics.clear();
    json(StatusCode::NOT_FOUND, &error)
}

pub(crate) fn json(status: StatusCode, value: &impl Serialize) -> Response {
    json_body(status, serde_json::to_vec(value).expect("an answer has only text keys").into())
}

pub(super) fn json_body(status: StatusCode, body: Body) -> Response {
    let mut response =
        (status, [(CONTENT_TYPE, HeaderValue::from_static("application/json"))], body)
            .into_response();
    if status == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}
