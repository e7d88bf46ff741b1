//! Uploads and downloads, as streams.

use std::io::{self, Read};
use std::sync::{Arc, OnceLock};

use axiom_runtime::Value;
use axiom_runtime::adapter::{self, Download, Upload};
use axiom_schema::Diagnostic;
use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::header::{
    AUTHORIZATION, CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream};
use http_body_util::BodyExt;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, utf8_percent_encode};
use serde::Serialize;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tower_http::timeout::{TimeoutBody, TimeoutError};

use super::answer::{self, Refusal, is_passing};
use super::gate::CHUNK_BYTES;
use super::{BLOBS, Shared};

pub(super) const FILENAME: HeaderName = HeaderName::from_static("x-axiom-filename");
/// A browser can put only Latin-1 in a header.
pub(super) const ENCODED_FILENAME: HeaderName = HeaderName::from_static("x-axiom-filename-encoded");
const ANY_BYTES: &str = "application/octet-stream";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Serialize)]
struct Staged {
    kind: &'static str,
    protocol: &'static str,
    r#ref: Value,
}

pub(super) async fn upload(State(host): Shared, uri: Uri, headers: HeaderMap, body: Body) -> Result<Response, Refusal> {
    let (storage_id, None) = address(&uri)? else { return Ok(answer::not_found()) };
    let filename = match headers.get(ENCODED_FILENAME) {
        Some(encoded) => Some(decoded(encoded.as_bytes(), ENCODED_FILENAME.as_str())?),
        None => headers.get(FILENAME).map(header_text),
    };
    let media_type =
        headers.get(CONTENT_TYPE).filter(|it| !it.is_empty()).map_or_else(|| ANY_BYTES.into(), header_text);
    let (size, has_timed_out) = (body.size_hint().exact(), Arc::<OnceLock<bool>>::default());
    let breakage = Arc::clone(&has_timed_out);
    let chunks = TimeoutBody::new(host.gate.idle_timeout, body).into_data_stream().map_err(move |error| {
        breakage.get_or_init(|| error.is::<TimeoutError>());
        io::Error::other(error)
    });
    // Nothing is read, and no `100 Continue` is sent, until the store asks for bytes.
    let mut upload = Upload::new(media_type, SyncIoBridge::new(StreamReader::new(Box::pin(chunks))));
    (upload.size, upload.filename) = (size, filename.filter(|name| !name.is_empty()));
    let (credential, place) = (bearer(&headers), host.gate.begin_transfer()?);
    let staged =
        host.gate.ask(place, move |authority, reply| authority.stage_blob(&storage_id, credential, upload, reply));
    let info = staged.await?.map_err(|why| match has_timed_out.get() {
        Some(true) => Refusal::too_slow(),
        Some(false) => Refusal::cut_short(),
        None => refusal(why),
    })?;
    Ok(answer::json(StatusCode::OK, &Staged { kind: "blob", protocol: "axiom.protocol.v1", r#ref: info.blob_ref() }))
}

pub(super) async fn download(State(host): Shared, uri: Uri, headers: HeaderMap) -> Result<Response, Refusal> {
    let (storage_id, Some(key)) = address(&uri)? else { return Ok(answer::not_found()) };
    let credential = bearer(&headers).or_else(|| super::browser::cookie_credential(&host.origins, &headers));
    let place = host.gate.begin_transfer()?;
    let opened = host.gate.ask((), move |authority, reply| authority.read_blob(&storage_id, &key, credential, reply));
    let Download { info, body } = opened.await?.map_err(refusal)?;
    let fixed = HeaderValue::from_static;
    // An upload is anyone's bytes, so no browser may run it as a page of this origin.
    let headers = [
        (CONTENT_TYPE, HeaderValue::from_str(&info.media_type).unwrap_or(fixed(ANY_BYTES))),
        (CONTENT_LENGTH, info.size.into()),
        (CONTENT_DISPOSITION, disposition(info.filename.as_deref())),
        (X_CONTENT_TYPE_OPTIONS, fixed("nosniff")),
        (CONTENT_SECURITY_POLICY, fixed("sandbox")),
        (CACHE_CONTROL, fixed("private, no-store")),
    ];
    Ok((headers, Body::from_stream(chunks(body, place))).into_response())
}

/// A slow reader holds no thread between two chunks.
fn chunks(body: adapter::Body, place: OwnedSemaphorePermit) -> impl Stream<Item = io::Result<Bytes>> {
    let read_one = |(mut body, place): (adapter::Body, _)| {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let count = body.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk)?;
        io::Result::Ok((count > 0).then(|| (chunk.into(), (body, place))))
    };
    stream::try_unfold(
        (body, place),
        move |open| async move { tokio::task::spawn_blocking(move || read_one(open)).await? },
    )
    .inspect_err(|error| tracing::warn!(cause = %error.kind(), "a blob store failed in the middle of a download"))
}

pub(super) fn refusal(why: Diagnostic) -> Refusal {
    let status = match &*why.code {
        _ if is_passing(&why) => StatusCode::SERVICE_UNAVAILABLE,
        "BLOB_TOO_LARGE" => StatusCode::PAYLOAD_TOO_LARGE,
        "BLOB_MEDIA_TYPE_REJECTED" => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        "BLOB_NOT_FOUND" => StatusCode::NOT_FOUND,
        "MALFORMED_REQUEST" => StatusCode::BAD_REQUEST,
        "BLOB_OPERATION_FAILED" => {
            tracing::error!(cause = why.message, "a blob store failed");
            StatusCode::INTERNAL_SERVER_ERROR
        }
        _ => StatusCode::FORBIDDEN,
    };
    Refusal(status, why)
}

/// The storage's id, and the key if there is one.
fn address(uri: &Uri) -> Result<(String, Option<String>), Refusal> {
    let segments = uri.path().strip_prefix(BLOBS).unwrap_or_default().split('/').filter(|segment| !segment.is_empty());
    let segments = segments.map(|segment| decoded(segment.as_bytes(), "The path")).collect::<Result<Vec<_>, _>>()?;
    Ok(segments.split_first().map_or_else(Default::default, |(storage_id, key)| {
        (storage_id.clone(), (!key.is_empty()).then(|| key.join("/")))
    }))
}

fn decoded(encoded: &[u8], what: &str) -> Result<String, Refusal> {
    let is_escape = |rest: &[u8]| rest.get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    let is_well_escaped = encoded.split(|&byte| byte == b'%').skip(1).all(is_escape);
    let text = percent_decode(encoded).decode_utf8().ok().filter(|_| is_well_escaped);
    text.map(String::from).ok_or_else(|| Refusal::malformed(format!("{what} is not percent-encoded UTF-8.")))
}

/// curl sends UTF-8, and browsers and Python send Latin-1.
fn header_text(value: &HeaderValue) -> String {
    let bytes = value.as_bytes();
    str::from_utf8(bytes).map_or_else(|_| bytes.iter().copied().map(char::from).collect(), String::from)
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<String> {
    let value = header_text(headers.get(AUTHORIZATION)?);
    Some(match value.split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim_start().to_owned(),
        _ => value,
    })
}

/// RFC 6266: a plain name that any reader takes, and the exact one where that differs.
fn disposition(filename: Option<&str>) -> HeaderValue {
    let mut value = String::from("attachment");
    if let Some(name) = filename.filter(|name| !name.is_empty()) {
        let plain = name.replace(|it| !matches!(it, ' '..='~') || matches!(it, '"' | '\\' | '%'), "_");
        value += &format!("; filename=\"{plain}\"");
        if plain != name {
            value += &format!("; filename*=UTF-8''{}", utf8_percent_encode(name, ESCAPED));
        }
    }
    HeaderValue::from_str(&value).expect("it is printable ASCII")
}
