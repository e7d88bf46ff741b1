//! From one message to its answer.
//!
//! jsonrpsee routes a call and encodes its response. The envelope is read here, because its own
//! reader knows no batches or notifications, and only some ids.

use std::future::{poll_fn, ready};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use axiom_schema::json;
use jsonrpsee::types::error::{CALL_EXECUTION_FAILED_CODE, ErrorCode};
use jsonrpsee::types::{ErrorObject, ErrorObjectOwned, Id, Params};
use jsonrpsee::{
    ConnectionId, Extensions, MethodCallback, MethodResponse, Methods, ResponsePayload,
};
use parking_lot::Mutex;
use serde_json::value::RawValue;

use crate::failure::{Failure, Kind};
use crate::methods::{self, Method, Reply, Table};
use crate::session::Session;
use crate::store::without_bom;

pub(crate) const MAX_BATCH: usize = 100_000;

/// A message that has taken effect, and its answer if it is owed one.
pub(super) type Pending = Pin<Box<dyn Future<Output = Option<String>> + Send>>;

pub(super) struct Dispatcher {
    methods: Methods,
}

impl Dispatcher {
    pub(super) fn new(table: Table, session: Session) -> Self {
        let session = Arc::new(Mutex::new(session));
        let mut methods = Methods::new();
        for method in table {
            let name = method.name;
            methods
                .verify_and_insert(name, callback(method, Arc::clone(&session)))
                .expect("method names are distinct");
        }
        Self { methods }
    }

    pub(super) fn message(&self, line: &[u8]) -> Pending {
        let text = match std::str::from_utf8(line) {
            Ok(text) => without_bom(text).trim_ascii(),
            Err(error) => return not_json(format!("the message is not UTF-8: {error}")),
        };
        if text.is_empty() {
            return Box::pin(ready(None));
        }
        if !text.starts_with('[') {
            return self.request(text);
        }
        let batch = match json::parse_shallow::<Vec<&RawValue>>(text) {
            Ok(batch) if batch.is_empty() => return invalid_request("null", "the batch is empty"),
            Ok(batch) if batch.len() > MAX_BATCH => {
                return over_limit(
                    "null",
                    &format!("the batch holds more than the limit of {MAX_BATCH} requests"),
                );
            }
            Ok(batch) => batch,
            Err(error) => return not_json(error.to_string()),
        };
        let started: Vec<_> =
            batch.into_iter().map(|request| self.request(request.get())).collect();
        Box::pin(async move {
            let mut answers = Vec::new();
            for pending in started {
                answers.extend(pending.await);
            }
            (!answers.is_empty()).then(|| format!("[{}]", answers.join(",")))
        })
    }

    fn request(&self, text: &str) -> Pending {
        let Ok(members) = json::members(text) else {
            return match json::parse_shallow::<&RawValue>(text) {
                Ok(_) => invalid_request("null", "a request is an object"),
                Err(error) => not_json(error.to_string()),
            };
        };
        let member =
            |name| members.iter().rev().find(|(key, _)| key == name).map(|&(_, value)| value);
        let string = |name| member(name).and_then(|text| serde_json::from_str::<String>(text).ok());
        let id = member("id");
        if id.is_some_and(|id| id.starts_with(['{', '[', 't', 'f'])) {
            return invalid_request("null", "`id` must be a string, a number or null");
        }
        if string("jsonrpc").as_deref() != Some("2.0") {
            return invalid_request(id.unwrap_or("null"), "`jsonrpc` must be \"2.0\"");
        }
        let Some(name) = string("method") else {
            return invalid_request(id.unwrap_or("null"), "`method` must be a string");
        };
        tracing::debug!(method = ?name, ?id, "request");
        let response = match self.methods.method(&name) {
            Some(MethodCallback::Async(call)) => {
                let params = Params::new(member("params")).into_owned();
                call(Id::Null, params, ConnectionId(0), usize::MAX, Extensions::new())
            }
            _ => Box::pin(ready(MethodResponse::error(
                Id::Null,
                methods::unknown(&name, self.methods.method_names()),
            ))),
        };
        let id = id.map(str::to_owned);
        Box::pin(async move {
            let response = response.await;
            if id.is_none() && response.is_error() {
                tracing::warn!(method = ?name, response = ?response.as_json().get(), "a notification failed");
            }
            id.map(|id| addressed(response, &id))
        })
    }
}

/// The method runs when the callback is called, not when its future is polled: that is what keeps
/// arrival order.
fn callback(method: Method, session: Arc<Mutex<Session>>) -> MethodCallback {
    MethodCallback::Async(Arc::new(move |id, params, _, max_response_size, _| {
        let started =
            catch_unwind(AssertUnwindSafe(|| method.call(&mut session.lock(), params.as_str())));
        let mut reply: Reply =
            started.unwrap_or_else(|panic| Box::pin(ready(Err(Failure::panicked(&*panic)))));
        Box::pin(async move {
            let result = poll_fn(|context| {
                let polled = catch_unwind(AssertUnwindSafe(|| reply.as_mut().poll(context)));
                polled.unwrap_or_else(|panic| Poll::Ready(Err(Failure::panicked(&*panic))))
            });
            let payload =
                result.await.map_or_else(ResponsePayload::error, ResponsePayload::success);
            MethodResponse::response(id, payload, max_response_size)
        })
    }))
}

/// Puts the id's own text in place of `null`. jsonrpsee's ids cannot hold `-1`, `1.50` or
/// `"\u0041"` as they were sent.
fn addressed(response: MethodResponse, id: &str) -> String {
    const BEFORE_ID: &str = r#"{"jsonrpc":"2.0","id":"#;
    let mut line = String::from(Box::<str>::from(response.into_json()));
    debug_assert!(line.strip_prefix(BEFORE_ID).is_some_and(|rest| rest.starts_with("null")));
    line.replace_range(BEFORE_ID.len()..BEFORE_ID.len() + "null".len(), id);
    // A result may hold slices of the graph's file. In JSON, a raw line end is never more than
    // white space.
    if line.as_bytes().contains(&b'\n') || line.as_bytes().contains(&b'\r') {
        line.retain(|character| !matches!(character, '\n' | '\r'));
    }
    line
}

fn error(id: &str, error: ErrorObjectOwned) -> Pending {
    Box::pin(ready(Some(addressed(MethodResponse::error(Id::Null, error), id))))
}

fn not_json(cause: String) -> Pending {
    error(
        "null",
        ErrorObject::owned(ErrorCode::ParseError.code(), format!("not JSON: {cause}"), None::<()>),
    )
}

fn invalid_request(id: &str, cause: &str) -> Pending {
    error(
        id,
        ErrorObject::owned(
            ErrorCode::InvalidRequest.code(),
            format!("invalid request: {cause}"),
            None::<()>,
        ),
    )
}

pub(super) fn over_limit(id: &str, message: &str) -> Pending {
    error(id, Failure::refused("LIMIT_EXCEEDED", message).into())
}

impl From<Failure> for ErrorObjectOwned {
    fn from(failure: Failure) -> Self {
        let code = match failure.kind {
            Kind::UnknownMethod => ErrorCode::MethodNotFound.code(),
            Kind::InvalidParams => ErrorCode::InvalidParams.code(),
            Kind::Refused(_) => CALL_EXECUTION_FAILED_CODE,
            Kind::Internal => ErrorCode::InternalError.code(),
        };
        Self::owned(code, failure.message, Some(failure.data).filter(|data| !data.is_empty()))
    }
}
