//! Uploads and downloads, as streams.

use std::io::{self, Read};
use std::sync::{Arc, OnceLock};

use axiom_runtime::Value;
use axiom_runtime::adapter::{self, BlobInfo, Download, Upload};
use axiom_schema::Diagnostic;
use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream};
use headers::{AcceptRanges, ContentRange, HeaderMapExt};
use http_body_util::BodyExt;
use mime::APPLICATION_OCTET_STREAM;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, utf8_percent_encode};
use serde::Serialize;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tower_http::timeout::{TimeoutBody, TimeoutError};

use super::Shared;
use super::answer::{self, HttpError, is_transient};
use super::browser::cookie_credentials;
use super::capacity::CHUNK_BYTES;
use super::credentials::Credentials;
use super::head::{ENCODED_FILENAME, FILENAME, header_text, refuse_encoded};
use super::ranges::{self, RangeRequest, Wanted};
use crate::paths::BLOBS;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Serialize)]
struct Staged {
    kind: &'static str,
    protocol: &'static str,
    r#ref: Value,
}

pub(super) async fn upload(
    State(host): Shared,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, HttpError> {
    let (storage_id, None) = address(&uri)? else { return Ok(answer::not_found()) };
    refuse_encoded(&headers)?;
    let filename = match headers.get(ENCODED_FILENAME) {
        Some(encoded) => Some(decoded(encoded.as_bytes(), ENCODED_FILENAME.as_str())?),
        None => headers.get(FILENAME).map(header_text),
    };
    let media_type = match headers.get(CONTENT_TYPE) {
        Some(declared) if !declared.is_empty() => header_text(declared),
        _ => APPLICATION_OCTET_STREAM.to_string(),
    };
    let size = body.size_hint().exact();
    // The store reports every broken body alike, so the cause is noted here. It stays unset while
    // the body is whole.
    let has_timed_out = Arc::<OnceLock<bool>>::default();
    let breakage = Arc::clone(&has_timed_out);
    let chunks = TimeoutBody::new(host.capacity.idle_timeout, body).into_data_stream().map_err(
        move |error| {
            breakage.get_or_init(|| error.is::<TimeoutError>());
            io::Error::other(error)
        },
    );
    // Nothing is read, and no `100 Continue` is sent, until the store asks for bytes.
    let mut upload =
        Upload::new(media_type, SyncIoBridge::new(StreamReader::new(Box::pin(chunks))));
    (upload.size, upload.filename) = (size, filename.filter(|name| !name.is_empty()));
    let (credential, permit) =
        (Credentials::read(&headers)?.into_credential(), host.capacity.begin_transfer()?);
    let staged = host.capacity.ask(permit, move |authority, reply| {
        authority.stage_blob(&storage_id, credential, upload, reply)
    });
    let info = staged.await?.map_err(|why| match has_timed_out.get() {
        Some(true) => HttpError::too_slow(),
        Some(false) => HttpError::cut_short(),
        None => blob_error(why),
    })?;
    Ok(answer::json(
        StatusCode::OK,
        &Staged { kind: "blob", protocol: "axiom.protocol.v1", r#ref: info.blob_ref() },
    ))
}

pub(super) async fn download(
    State(host): Shared,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, HttpError> {
    let (storage_id, Some(key)) = address(&uri)? else { return Ok(answer::not_found()) };
    let credential = Credentials::read(&headers)?
        .with(cookie_credentials(&host.origins, &headers))?
        .into_credential();
    let is_head = method == Method::HEAD;
    let range = if is_head { RangeRequest::default() } else { RangeRequest::read(&headers) };
    let asked = range.clone();
    let choose = move |info: &BlobInfo| match asked.of(info) {
        Wanted::Whole if !is_head => 0..info.size,
        Wanted::Part(part) => part,
        _ => 0..0,
    };
    let permit = host.capacity.begin_transfer()?;
    let opened = host.capacity.ask((), move |authority, reply| {
        authority.download_blob(&storage_id, &key, credential, choose, reply)
    });
    let Download { info, body } = opened.await?.map_err(blob_error)?;
    let mut headers = describe(&info);
    let (status, length) = match range.of(&info) {
        Wanted::Whole => (StatusCode::OK, info.size),
        Wanted::Part(part) => {
            headers.typed_insert(
                ContentRange::bytes(part.clone(), info.size).expect("the range has both ends"),
            );
            (StatusCode::PARTIAL_CONTENT, part.end - part.start)
        }
        Wanted::Unsatisfiable => {
            let message = format!(
                "The range starts past the end of the object, which has {} bytes.",
                info.size
            );
            let mut response =
                HttpError::new(StatusCode::RANGE_NOT_SATISFIABLE, "MALFORMED_REQUEST", message)
                    .into_response();
            response.headers_mut().typed_insert(ContentRange::unsatisfied_bytes(info.size));
            return Ok(response);
        }
    };
    headers.insert(CONTENT_LENGTH, length.into());
    Ok((status, headers, Body::from_stream(chunks(body, permit))).into_response())
}

/// The headers of a download, whichever bytes it has.
fn describe(info: &BlobInfo) -> HeaderMap {
    let fixed = HeaderValue::from_static;
    let media_type =
        HeaderValue::from_str(&info.media_type).unwrap_or(fixed(APPLICATION_OCTET_STREAM.as_ref()));
    // An upload is anyone's bytes, so no browser may run it as a page of this origin.
    let mut headers = HeaderMap::from_iter([
        (CONTENT_TYPE, media_type),
        (CONTENT_DISPOSITION, disposition(info.filename.as_deref())),
        (X_CONTENT_TYPE_OPTIONS, fixed("nosniff")),
        (CONTENT_SECURITY_POLICY, fixed("sandbox")),
        (CACHE_CONTROL, fixed("private, no-store")),
    ]);
    headers.typed_insert(AcceptRanges::bytes());
    if let Some(etag) = ranges::etag(info) {
        headers.typed_insert(etag);
    }
    if let Some(time) = ranges::last_modified(info) {
        headers.typed_insert(time);
    }
    headers
}

/// Reads each chunk in a blocking task of its own, so that a slow reader holds no thread between
/// two chunks.
fn chunks(
    body: adapter::Body,
    permit: OwnedSemaphorePermit,
) -> impl Stream<Item = io::Result<Bytes>> {
    let read_one = |(mut body, permit): (adapter::Body, _)| {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let count = body.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk)?;
        io::Result::Ok((count > 0).then(|| (chunk.into(), (body, permit))))
    };
    stream::try_unfold((body, permit), move |open| async move {
        tokio::task::spawn_blocking(move || read_one(open)).await?
    })
    .inspect_err(|error| {
        tracing::warn!(cause = %error.kind(), "a blob store failed in the middle of a download")
    })
}

pub(super) fn blob_error(why: Diagnostic) -> HttpError {
    let status = match &*why.code {
        _ if is_transient(&why) => StatusCode::SERVICE_UNAVAILABLE,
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
    HttpError(status, why)
}

/// The storage's id, and the key if there is one.
fn address(uri: &Uri) -> Result<(String, Option<String>), HttpError> {
    let mut segments = Vec::new();
    for segment in uri.path().strip_prefix(BLOBS).unwrap_or_default().split('/') {
        if !segment.is_empty() {
            segments.push(decoded(segment.as_bytes(), "The path")?);
        }
    }
    let Some((storage_id, key)) = segments.split_first() else { return Ok(Default::default()) };
    Ok((storage_id.clone(), (!key.is_empty()).then(|| key.join("/"))))
}

/// `what` names the text in the error.
fn decoded(encoded: &[u8], what: &str) -> Result<String, HttpError> {
    // `percent_decode` passes on a `%` that begins no escape, so that is checked here.
    let is_escape =
        |rest: &[u8]| rest.get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    let is_well_escaped = encoded.split(|&byte| byte == b'%').skip(1).all(is_escape);
    match percent_decode(encoded).decode_utf8() {
        Ok(text) if is_well_escaped => Ok(text.into_owned()),
        _ => Err(HttpError::malformed(format!("{what} is not percent-encoded UTF-8."))),
    }
}

/// The `Content-Disposition` of RFC 6266: an ASCII name that any client takes, and the exact name
/// if that differs.
fn disposition(filename: Option<&str>) -> HeaderValue {
    let mut value = String::from("attachment");
    if let Some(name) = filename.filter(|name| !name.is_empty()) {
        let plain =
            name.replace(|it| !matches!(it, ' '..='~') || matches!(it, '"' | '\\' | '%'), "_");
        value += &format!("; filename=\"{plain}\"");
        if plain != name {
            value += &format!("; filename*=UTF-8''{}", utf8_percent_encode(name, ESCAPED));
        }
    }
    HeaderValue::from_str(&value).expect("it is printable ASCII")
}
