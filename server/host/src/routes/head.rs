//! What several routes read from the head of a request.

use axum::http::header::{CONTENT_ENCODING, TRANSFER_ENCODING};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use super::answer::HttpError;

pub(super) const FILENAME: HeaderName = HeaderName::from_static("x-axiom-filename");
/// The file's name in percent-encoded UTF-8, since a browser can put only Latin-1 in a header.
pub(super) const ENCODED_FILENAME: HeaderName = HeaderName::from_static("x-axiom-filename-encoded");
pub(super) const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// Each header that can say a body is encoded, with the words of it that leave the bytes as they
/// are.
const PLAIN_ENCODINGS: [(HeaderName, &[&str]); 3] = [
    (CONTENT_ENCODING, &["identity"]),
    (TRANSFER_ENCODING, &["identity", "chunked"]),
    (HeaderName::from_static("content-transfer-encoding"), &["7bit", "8bit", "binary"]),
];

/// Reads a header as UTF-8, which curl sends, or else as Latin-1, which browsers and Python send.
pub(super) fn header_text(value: &HeaderValue) -> String {
    let bytes = value.as_bytes();
    str::from_utf8(bytes)
        .map_or_else(|_| bytes.iter().copied().map(char::from).collect(), String::from)
}

/// Refuses a request, or a part of a form, whose body is encoded. Nothing here decodes a body, so
/// its encoded bytes would pass for its content.
pub(super) fn refuse_encoded(headers: &HeaderMap) -> Result<(), HttpError> {
    for (name, value) in headers {
        let Some((_, plain)) = PLAIN_ENCODINGS.into_iter().find(|(known, _)| known == name) else {
            continue;
        };
        let is_plain =
            |word: &str| word.is_empty() || plain.iter().any(|it| it.eq_ignore_ascii_case(word));
        if !header_text(value).split(',').map(str::trim).all(is_plain) {
            let message = format!(
                "The header `{name}` says that the body is encoded. Send its bytes as they are."
            );
            return Err(HttpError::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "MALFORMED_REQUEST",
                message,
            ));
        }
    }
    Ok(())
}
