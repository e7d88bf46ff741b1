//! The paths that the public port uses itself, and those that a declared route may have.

use axum::http::Uri;

pub(crate) const BLOBS: &str = "/axiom/blob/";
pub(crate) const LIVE: &str = "/axiom/live";
/// Stands in a log or a label for what a caller chose, such as an unknown path.
pub(crate) const OTHER: &str = "other";

/// A name for the log, which never holds a path: one may carry a key or a token.
pub(crate) fn route_name(path: &str) -> &'static str {
    match path {
        "/axiom" => "protocol",
        LIVE => "live",
        "/" | "/index.html" => "page",
        "/healthz" => "health",
        "/readyz" => "readiness",
        _ if path.starts_with(BLOBS) => "blob",
        _ => OTHER,
    }
}

/// Whether the server uses this path itself.
pub(crate) fn is_reserved(path: &str) -> bool {
    route_name(path) != OTHER
}

/// Whether a request can have exactly this path: it is absolute and ASCII, and has no query.
pub(crate) fn is_plain(path: &str) -> bool {
    path.starts_with('/')
        && path.is_ascii()
        && path.parse::<Uri>().is_ok_and(|uri| uri.path() == path)
}
