//! Messages between their `Content-Length` headers.

use std::io::{self, BufRead, Read};

use axiom_schema::json;
use axiom_session::stdio::{Message, MessageBuffer, Reservation, Skipped};
use serde_json::Value;
use tower_lsp::jsonrpc::{Error, Id, Request, Response};

const MAX_HEADER_BYTES: u64 = 8 << 10;

/// The outline of a skipped message is deep enough to hold `params.textDocument.uri`.
const OUTLINE_DEPTH: usize = 3;

pub(super) enum Incoming {
    /// A request or a notification.
    Call(Request),
    /// The answer to a request that we sent. None of those needs its result.
    Answer,
    /// A message that cannot be decoded, with the error to answer it with.
    Unreadable(Response),
    /// Too large to take.
    Skipped(Skipped),
}

pub(super) fn framed(body: &[u8]) -> Vec<u8> {
    [format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

/// The next message and the memory that is promised to it, until the input ends.
pub(super) fn read(input: &mut impl BufRead) -> Option<(Incoming, Reservation)> {
    let Some(length) = read_headers(input)? else {
        let message = "a message has no valid Content-Length header".into();
        return Some((unreadable(Id::Null, Error::parse_error(), message), Reservation::default()));
    };
    let mut buffer = MessageBuffer::new(OUTLINE_DEPTH);
    if io::copy(&mut input.take(length), &mut buffer).ok()? < length {
        return None;
    }
    Some(match buffer.finish() {
        Ok(Message { bytes, reservation }) => (decode(&bytes), reservation),
        Err(skipped) => (Incoming::Skipped(skipped), Reservation::default()),
    })
}

/// Reads the next block of headers. Gives `None` at the end of the input, and `Some(None)` if the
/// block has no valid length.
fn read_headers(input: &mut impl BufRead) -> Option<Option<u64>> {
    let (mut length, mut has_begun) = (None, false);
    loop {
        let mut line = Vec::new();
        if input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).ok()? == 0 {
            return None;
        }
        let line = String::from_utf8_lossy(&line).trim().to_ascii_lowercase();
        if line.is_empty() && has_begun {
            return Some(length);
        }
        has_begun |= !line.is_empty();
        // After a length that was too short, the rest of that body stands before the header.
        if let Some((_, digits)) = line.rsplit_once("content-length:") {
            length = digits.trim().parse().ok();
        }
    }
}

fn decode(body: &[u8]) -> Incoming {
    // An editor's buffer can hold bytes that are not UTF-8, or half an emoji. Dropping the edit
    // would lose the text.
    let message: Value =
        match serde_json::from_str(&json::well_formed(&String::from_utf8_lossy(body))) {
            Ok(message) => message,
            Err(error) => {
                return unreadable(
                    Id::Null,
                    Error::parse_error(),
                    format!("the message is not JSON: {error}"),
                );
            }
        };
    let id = serde_json::from_value(message["id"].clone()).unwrap_or(Id::Null);
    match message.get("method") {
        None if message.get("result").or(message.get("error")).is_some() => Incoming::Answer,
        None => unreadable(
            id,
            Error::invalid_request(),
            "a message is an object with a `method`".into(),
        ),
        Some(_) => serde_json::from_value(message).map_or_else(
            |error| {
                unreadable(
                    id,
                    Error::invalid_request(),
                    format!("the message is not JSON-RPC 2.0: {error}"),
                )
            },
            Incoming::Call,
        ),
    }
}

fn unreadable(id: Id, error: Error, message: String) -> Incoming {
    Incoming::Unreadable(Response::from_error(id, Error { message: message.into(), ..error }))
}
