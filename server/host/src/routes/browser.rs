//! Which web pages may call, and when a cookie counts.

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
use cookie::Cookie;
use percent_encoding::{AsciiSet, percent_decode_str, percent_encode};
use tower_http::cors::{AllowOrigin, CorsLayer};
use url::{Position, Url};

use super::answer::HttpError;
use super::credentials::Credentials;
use super::head::{ENCODED_FILENAME, FILENAME, IDEMPOTENCY_KEY};
use super::{Host, Shared};
use crate::traces::TRACEPARENT;

const CREDENTIAL_COOKIE: &str = "axiom_credential";
const FETCH_SITE: &str = "sec-fetch-site";

pub(crate) fn origins(allowed: &[String]) -> Result<Vec<HeaderValue>, SetupError> {
    exact_origins(allowed, "allowedOrigins")
}

/// Refuses what no browser would send as its `Origin`, since that would silently admit nobody.
/// `setting` names the list in the error.
pub(super) fn exact_origins(
    allowed: &[String],
    setting: &str,
) -> Result<Vec<HeaderValue>, SetupError> {
    let mut origins = Vec::new();
    for given in allowed {
        let origin = origin_of(given).filter(|origin| !origin.contains('*'));
        if origin.as_ref() == Some(given)
            && let Ok(origin) = HeaderValue::from_str(given)
        {
            origins.push(origin);
            continue;
        }
        let example = origin.as_deref().unwrap_or("https://app.example.com");
        return Err(SetupError(format!(
            "{given:?} in {setting} is not one exact origin; write it like {example:?}"
        )));
    }
    Ok(origins)
}

/// The scheme, host and port of a URL. `Url::origin` would give `null` for the scheme of an app or
/// of an extension, such as `capacitor://localhost`.
fn origin_of(address: &str) -> Option<String> {
    let url = Url::parse(address).ok().filter(Url::has_host)?;
    Some(format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort]))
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

/// Refuses a request from a page that is not allowed. CORS would only keep that page from reading
/// the answer.
pub(super) async fn require_allowed_origin(
    State(host): Shared,
    request: Request,
    next: Next,
) -> Result<Response, HttpError> {
    host.check_origin(&host.origins, request.headers())?;
    Ok(next.run(request).await)
}

impl Host {
    pub(super) fn check_origin(
        &self,
        allowed: &[HeaderValue],
        headers: &HeaderMap,
    ) -> Result<(), HttpError> {
        let refuse = |why| Err(HttpError::new(StatusCode::FORBIDDEN, "ORIGIN_DENIED", why));
        if self.is_loopback_only && !headers.get(HOST).is_none_or(names_loopback) {
            return refuse("A development server answers only as localhost or a loopback address.");
        }
        if headers.get(ORIGIN).is_some_and(|origin| !trusts(allowed, origin.as_bytes(), headers)) {
            return refuse(
                "This origin is not in the deployment's allowedOrigins, or in the stream's own \
                 origins.",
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
        // `Sec-Fetch-Site` stays true behind a proxy that rewrites `Host`, and tells http from
        // https.
        Some(site) => site == "same-origin",
        // A browser writes both headers in canonical form, so they are compared as bytes.
        None => {
            let authority = origin.strip_prefix(b"https://").or(origin.strip_prefix(b"http://"));
            authority.zip(headers.get(HOST)).is_some_and(|(authority, host)| host == authority)
        }
    };
    is_own || allowed.iter().any(|allowed| allowed == origin)
}

/// The credentials in a request's cookies, if a trusted page made it. A browser sends the cookie
/// whichever page asks, and for an image or a link it sends no `Origin`.
pub(super) fn cookie_credentials(allowed: &[HeaderValue], headers: &HeaderMap) -> Vec<String> {
    if !is_from_trusted_page(allowed, headers) {
        return Vec::new();
    }
    let mut credentials = Vec::new();
    for line in headers.get_all(COOKIE) {
        // The parser takes only text, and trims Unicode spaces from a name. With every byte outside
        // ASCII escaped, no cookie is lost and no other name passes for ours.
        let line = percent_encode(line.as_bytes(), &AsciiSet::EMPTY).to_string();
        // `split_parse_encoded` would decode names too, and drop a value that is not UTF-8. Such a
        // value must count, so that it is refused as any wrong credential is.
        for cookie in Cookie::split_parse(line.as_str()).flatten() {
            if cookie.name() != CREDENTIAL_COOKIE {
                continue;
            }
            let value = percent_decode_str(cookie.value()).decode_utf8_lossy();
            let value = value.trim_matches('"');
            if !value.is_empty() {
                credentials.push(value.to_owned());
            }
        }
    }
    credentials
}

/// The credentials of a request that opens a stream, and the cookie's if that is the only one.
pub(super) fn listener_credentials(
    allowed: &[HeaderValue],
    headers: &HeaderMap,
) -> Result<(Credentials, Option<String>), HttpError> {
    let (in_headers, cookies) = (Credentials::read(headers)?, cookie_credentials(allowed, headers));
    let cookie = cookies.first().filter(|_| !in_headers.has_token()).cloned();
    Ok((in_headers.with(cookies)?, cookie))
}

fn is_from_trusted_page(allowed: &[HeaderValue], headers: &HeaderMap) -> bool {
    if let Some(origin) = headers.get(ORIGIN) {
        return trusts(allowed, origin.as_bytes(), headers);
    }
    match headers.get(REFERER).and_then(|referrer| origin_of(referrer.to_str().ok()?)) {
        Some(origin) => trusts(allowed, origin.as_bytes(), headers),
        None => headers.get(FETCH_SITE).is_none_or(|site| site == "same-origin" || site == "none"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_cookie_of_the_exact_name_counts_whatever_stands_beside_it() {
        let cases: [(&[u8], &[&str]); _] = [
            (b"a=1;\taxiom_credential=ann ; b", &["ann"]),
            (b"other=\xff; =; axiom_credential=ann", &["ann"]),
            (b"axiom_credential=a; axiom_credential=b", &["a", "b"]),
            (b"axiom_credential=\"a%20b+c==\"", &["a b+c=="]),
            ("axiom_credential=é%C3%A9\u{a0}".as_bytes(), &["éé\u{a0}"]),
            (b"axiom_credential=%ff; axiom_credential=\xff", &["\u{fffd}", "\u{fffd}"]),
            (b"axiom_credential=; axiom_credential=\"\"; axiom_credential", &[]),
            (b"Axiom_Credential=a; axiom%5Fcredential=b; my_axiom_credential=c", &[]),
            ("\u{2000}axiom_credential=a; axiom_credential\u{a0}=b".as_bytes(), &[]),
        ];
        for (line, expected) in cases {
            let headers = HeaderMap::from_iter([(COOKIE, HeaderValue::from_bytes(line).unwrap())]);
            assert_eq!(cookie_credentials(&[], &headers), expected, "{headers:?}");
        }
    }

    #[test]
    fn an_allowed_origin_is_written_exactly_as_a_browser_sends_it() {
        let is_accepted = |origin: &str| origins(&[origin.into()]).is_ok();
        for origin in ["https://app.test", "http://[::1]:8080", "capacitor://localhost"] {
            assert!(is_accepted(origin), "{origin}");
        }
        for origin in [
            "null",
            "file://",
            "https://*.app.test",
            "https://app.test:443",
            "https://ann@app.test",
            "https://app.test/",
            "blob:https://app.test",
        ] {
            assert!(!is_accepted(origin), "{origin}");
        }
    }
}
