//! Which web pages may call, and when a cookie counts.

use std::borrow::Cow;
use std::net::IpAddr;
use std::time::Duration;

use axiom_providers::SetupError;
use axum::extract::{Request, State};
use axum::http::header::{
    ACCEPT_RANGES, AUTHORIZATION, CONTENT_DISPOSITION, CONTENT_RANGE, CONTENT_TYPE, COOKIE, ETAG,
    HOST, IF_RANGE, ORIGIN, RANGE, REFERER, RETRY_AFTER,
};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use percent_encoding::percent_decode;
use tower_http::cors::{AllowOrigin, CorsLayer};
use url::Url;

use super::answer::Refusal;
use super::blobs::{ENCODED_FILENAME, FILENAME};
use super::multipart::IDEMPOTENCY_KEY;
use super::{Host, Shared};
use crate::traces::TRACEPARENT;

const CREDENTIAL_COOKIE: &[u8] = b"axiom_credential=";
const FETCH_SITE: &str = "sec-fetch-site";

pub(crate) fn origins(allowed: &[String]) -> Result<Vec<HeaderValue>, SetupError> {
    exact_origins(allowed, "allowedOrigins")
}

/// Refuses what no browser would send as its `Origin`, since that would silently admit nobody.
pub(super) fn exact_origins(
    allowed: &[String],
    place: &str,
) -> Result<Vec<HeaderValue>, SetupError> {
    let check = |given: &String| {
        let origin = origin_of(given);
        let exact = origin.as_ref().filter(|origin| *origin == given && !given.contains('*'));
        exact.and_then(|origin| HeaderValue::from_str(origin).ok()).ok_or_else(|| {
            let example = origin
                .filter(|it| !it.contains('*'))
                .unwrap_or_else(|| "https://app.example.com".into());
            SetupError(format!(
                "{given:?} in {place} is not one exact origin; write it like {example:?}"
            ))
        })
    };
    allowed.iter().map(check).collect()
}

fn origin_of(address: &str) -> Option<String> {
    let url = Url::parse(address).ok()?;
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!("{}://{}{port}", url.scheme(), url.host_str()?))
}

pub(super) fn cors(origins: &[HeaderValue]) -> CorsLayer {
    CorsLayer::new()
        .allow_origin(AllowOrigin::list(origins.iter().cloned()))
        .allow_credentials(true)
        .allow_methods([Method::GET, Method::POST])
        .allow_headers([
            AUTHORIZATION,
            CONTENT_TYPE,
            FILENAME,
            ENCODED_FILENAME,
            IDEMPOTENCY_KEY,
            IF_RANGE,
            RANGE,
            TRACEPARENT,
        ])
        .expose_headers([ACCEPT_RANGES, CONTENT_DISPOSITION, CONTENT_RANGE, ETAG, RETRY_AFTER])
        .max_age(Duration::from_secs(600))
}

/// CORS only keeps a page from reading the answer. This keeps its request from running.
pub(super) async fn refuse_strangers(
    State(host): Shared,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    host.refuse_stranger(&host.origins, request.headers())?;
    Ok(next.run(request).await)
}

impl Host {
    pub(super) fn refuse_stranger(
        &self,
        allowed: &[HeaderValue],
        headers: &HeaderMap,
    ) -> Result<(), Refusal> {
        let refuse = |why| Err(Refusal::new(StatusCode::FORBIDDEN, "ORIGIN_DENIED", why));
        if self.is_loopback_only && !headers.get(HOST).is_none_or(names_loopback) {
            return refuse("A development server answers only as localhost or a loopback address.");
        }
        if headers.get(ORIGIN).is_some_and(|origin| !trusts(allowed, origin.as_bytes(), headers)) {
            return refuse(
                "This origin is not in the deployment's allowedOrigins, or in the stream's own origins.",
            );
        }
        Ok(())
    }
}

pub(crate) fn names_loopback(host: &HeaderValue) -> bool {
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']).to_ascii_lowercase();
        name.rsplit('.').next() == Some("localhost")
            || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    })
}

fn trusts(allowed: &[HeaderValue], origin: &[u8], headers: &HeaderMap) -> bool {
    let is_own = match headers.get(FETCH_SITE) {
        // The browser's word holds behind a proxy that rewrites `Host`, and tells http from https.
        Some(site) => site == "same-origin",
        None => (origin.strip_prefix(b"https://").or_else(|| origin.strip_prefix(b"http://")))
            .is_some_and(|authority| headers.get(HOST).is_some_and(|host| host == authority)),
    };
    is_own || allowed.iter().any(|allowed| allowed == origin)
}

/// A browser sends the cookie whichever page asks, and for an image or a link it sends no `Origin`.
pub(super) fn cookie_credentials(allowed: &[HeaderValue], headers: &HeaderMap) -> Vec<String> {
    let referrer = || {
        origin_of(headers.get(REFERER)?.to_str().ok()?)
            .map(|origin| Cow::Owned(origin.into_bytes()))
    };
    let is_trusted = match headers
        .get(ORIGIN)
        .map(|origin| Cow::Borrowed(origin.as_bytes()))
        .or_else(referrer)
    {
        Some(origin) => trusts(allowed, &origin, headers),
        None => headers.get(FETCH_SITE).is_none_or(|site| site == "same-origin" || site == "none"),
    };
    if !is_trusted {
        return Vec::new();
    }
    let cookies =
        headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    let values = cookies.filter_map(|cookie| cookie.trim_ascii().strip_prefix(CREDENTIAL_COOKIE));
    // One that is not UTF-8 still counts, and is refused as any wrong credential is.
    let values =
        values.map(|value| percent_decode(value).decode_utf8_lossy().trim_matches('"').to_owned());
    values.filter(|value| !value.is_empty()).collect()
}
