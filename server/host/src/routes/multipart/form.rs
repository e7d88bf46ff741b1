//! Reading a `multipart/form-data` body: one file, and text for the action's other parameters.

use std::time::Duration;

use axiom_runtime::Value;
use axiom_schema::nearest;
use axum::body::{Body, HttpBody};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use futures::{StreamExt, stream};
use http_body_util::BodyExt;
use multer::{Constraints, Field, Multipart, SizeLimit};
use tower_http::timeout::{TimeoutBody, TimeoutError};

use super::content::{Inspection, MediaType};
use super::route::Route;
use super::staging::Staging;
use super::values::{absent, argument};
use crate::routes::answer::HttpError;
use crate::routes::head::refuse_encoded;

/// The limit on the parts of a form, the file among them.
const MAX_PARTS: usize = 16;
const MAX_TEXT_BYTES: usize = 8 << 10;
const MAX_FILENAME_BYTES: usize = 1024;
/// The limit on all that is not the file: each part's text, and as much again for its head.
const MAX_OTHER_BYTES: u64 = (2 * MAX_PARTS * MAX_TEXT_BYTES) as u64;

pub(super) struct Form<'a> {
    route: &'a Route,
    parts: Multipart<'static>,
}

fn too_large(route: &Route) -> HttpError {
    let message = format!("The file may have at most {} bytes.", route.max_bytes);
    HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, "BLOB_TOO_LARGE", message)
}

fn unsupported(code: &'static str, message: String) -> HttpError {
    HttpError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, code, message)
}

impl<'a> Form<'a> {
    /// Checks the head of the request, and reads none of its body.
    pub(super) fn open(
        route: &'a Route,
        head: &HeaderMap,
        body: Body,
        idle_timeout: Duration,
    ) -> Result<Self, HttpError> {
        refuse_encoded(head)?;
        let boundary = head
            .get(CONTENT_TYPE)
            .and_then(|value| multer::parse_boundary(value.to_str().ok()?).ok());
        let boundary = boundary.ok_or_else(|| {
            unsupported(
                "MALFORMED_REQUEST",
                "The Content-Type must be multipart/form-data, with a boundary.".into(),
            )
        })?;
        let limit = route.max_bytes + MAX_OTHER_BYTES;
        if body.size_hint().lower() > limit {
            return Err(too_large(route));
        }
        // multer takes all that is ready before it looks at any. Given the whole body at once it
        // would hold it all, and could meet its end before its first boundary.
        let chunks = Box::pin(TimeoutBody::new(idle_timeout, body).into_data_stream());
        let one_by_one = stream::unfold(chunks, async |mut chunks| {
            tokio::task::yield_now().await;
            Some((chunks.next().await?, chunks))
        });
        let constraints = Constraints::new().size_limit(SizeLimit::new().whole_stream(limit));
        Ok(Self { route, parts: Multipart::with_constraints(one_by_one, boundary, constraints) })
    }

    /// Writes the file to `staging`, and gives the other arguments.
    pub(super) async fn read(
        &mut self,
        staging: &mut Staging,
    ) -> Result<Vec<(&'static str, Value)>, HttpError> {
        let (route, mut names, mut arguments) = (self.route, Vec::new(), Vec::new());
        while let Some(part) =
            self.parts.next_field().await.map_err(|error| parse_error(route, error))?
        {
            let name = part
                .name()
                .ok_or_else(|| HttpError::malformed("A part of the form has no name."))?
                .to_owned();
            refuse_encoded(part.headers())?;
            if names.contains(&name) {
                return Err(HttpError::malformed(format!("The form has the part `{name}` twice.")));
            } else if names.len() == MAX_PARTS {
                return Err(HttpError::malformed(format!(
                    "A form may have at most {MAX_PARTS} parts."
                )));
            } else if name == route.policy.file_field {
                read_file(route, part, staging).await?;
            } else {
                let parameter = route.fields.iter().find(|it| it.id.as_str() == name);
                let parameter = parameter.ok_or_else(|| undeclared(route, &name))?;
                arguments.push((
                    parameter.id.as_str(),
                    argument(parameter, &read_text(route, part, &name).await?)?,
                ));
            }
            names.push(name);
        }
        if !names.contains(&route.policy.file_field) {
            return Err(HttpError::malformed(format!(
                "The form lacks its file, `{}`.",
                route.policy.file_field
            )));
        }
        for parameter in &route.fields {
            let id = parameter.id.as_str();
            if names.iter().all(|name| name != id)
                && let Some(value) = absent(parameter)
            {
                arguments.push((id, value));
            }
        }
        Ok(arguments)
    }
}

fn undeclared(route: &Route, name: &str) -> HttpError {
    let known =
        route.fields.iter().map(|it| it.id.as_str()).chain([route.policy.file_field.as_str()]);
    let guess =
        nearest(name, known).map(|guess| format!(" Did you mean `{guess}`?")).unwrap_or_default();
    HttpError::malformed(format!("The form takes no part `{name:.200}`.{guess}"))
}

fn parse_error(route: &Route, error: multer::Error) -> HttpError {
    match error {
        multer::Error::StreamSizeExceeded { .. } => too_large(route),
        multer::Error::StreamReadFailed(cause) if cause.is::<TimeoutError>() => {
            HttpError::too_slow()
        }
        multer::Error::StreamReadFailed(_) => HttpError::cut_short(),
        multer::Error::IncompleteStream | multer::Error::IncompleteFieldData { .. } => {
            HttpError::malformed(
                "The form lacks a boundary: each is as in the Content-Type, and ends in CRLF or \
                 `--`.",
            )
        }
        _ => HttpError::malformed("The head of a part of the form cannot be read."),
    }
}

async fn read_file(
    route: &Route,
    mut part: Field<'_>,
    staging: &mut Staging,
) -> Result<(), HttpError> {
    // A part that names no type is text, as RFC 7578 has it.
    let declared = match part.headers().get(CONTENT_TYPE) {
        Some(value) => value.to_str().ok().and_then(MediaType::named),
        None => Some(MediaType::Text),
    };
    let media_type = declared.filter(|it| route.media_types.contains(it));
    let media_type = media_type.ok_or_else(|| {
        let accepted: Vec<_> = route.media_types.iter().map(|it| it.mime().to_string()).collect();
        unsupported(
            "BLOB_MEDIA_TYPE_REJECTED",
            format!("The file's type must be one of: {}", accepted.join(", ")),
        )
    })?;
    let filename = part.file_name().filter(|name| !name.is_empty());
    if filename.is_some_and(|name| name.len() > MAX_FILENAME_BYTES) {
        return Err(HttpError::malformed(format!(
            "A filename may have at most {MAX_FILENAME_BYTES} bytes."
        )));
    }
    staging.begin(media_type, filename.map(String::from));
    let (mut inspection, mut size) = (Inspection::new(media_type), 0);
    let rejected = |why| unsupported("BLOB_CONTENT_REJECTED", format!("The file {why}."));
    while let Some(chunk) = part.chunk().await.map_err(|error| parse_error(route, error))? {
        size += chunk.len() as u64;
        if size > route.max_bytes {
            return Err(too_large(route));
        }
        inspection.take(&chunk).map_err(rejected)?;
        staging.write(chunk).await?;
    }
    inspection.finish().map_err(rejected)
}

async fn read_text(route: &Route, mut part: Field<'_>, name: &str) -> Result<String, HttpError> {
    // A browser's `FormData` names a Blob, so any filename means a file.
    if part.file_name().is_some() {
        return Err(HttpError::malformed(format!(
            "The part `{name}` is a file, and must be text."
        )));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = part.chunk().await.map_err(|error| parse_error(route, error))? {
        if bytes.len() + chunk.len() > MAX_TEXT_BYTES {
            let message = format!("The part `{name}` may have at most {MAX_TEXT_BYTES} bytes.");
            return Err(HttpError::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "MALFORMED_REQUEST",
                message,
            ));
        }
        bytes.extend_from_slice(&chunk);
    }
    String::from_utf8(bytes)
        .map_err(|_| HttpError::malformed(format!("The part `{name}` is not UTF-8.")))
}
