//! From one message to its answer.
//!
//! jsonrpsee routes a call and encodes its response. The envelope is read here, because jsonrpsee's
//! reader knows no batches or notifications, and only some ids.

use std::future::ready;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;

use axiom_schema::json;
use futures::FutureExt;
use futures::future::BoxFuture;
use jsonrpsee::types::error::{CALL_EXECUTION_FAILED_CODE, ErrorCode};
use jsonrpsee::types::{ErrorObject, ErrorObjectOwned, Id, Params};
use jsonrpsee::{
    ConnectionId, Extensions, MethodCallback, MethodResponse, Methods, ResponsePayload,
};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tracing::{Instrument, debug_span};

use super::id::RequestId;
use crate::error::{CallError, CallErrorKind};
use crate::locate::without_bom;
use crate::methods::{self, Method, Table};
use crate::session::Session;

/// How many requests one batch may hold.
pub const MAX_BATCH: usize = 100_000;

/// A message that has taken effect. It resolves to its answer, if it is owed one.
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

    /// Starts what one line asks for: a request, a notification or a batch of them.
    pub(super) fn message(&self, line: &[u8]) -> Pending {
        let text = match std::str::from_utf8(line) {
            Ok(text) => without_bom(text).trim_ascii(),
            Err(error) => return not_json(format!("the message is not UTF-8: {error}")),
        };
        if text.is_empty() {
            return Box::pin(ready(None));
        }
        if text.starts_with('[') { self.batch(text) } else { self.request(text) }
    }

    fn batch(&self, text: &str) -> Pending {
        let batch = match json::parse_shallow::<Vec<&RawValue>>(text) {
            Ok(batch) => batch,
            Err(error) => return not_json(error.to_string()),
        };
        if batch.is_empty() {
            return invalid_request(None, "the batch is empty");
        }
        if batch.len() > MAX_BATCH {
            let message = format!("the batch holds more than the limit of {MAX_BATCH} requests");
            return over_limit(None, &message);
        }
        let mut started = Vec::new();
        for request in batch {
            started.push(self.request(request.get()));
        }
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
                Ok(_) => invalid_request(None, "a request is an object"),
                Err(error) => not_json(error.to_string()),
            };
        };
        let member = |name| members.iter().rfind(|(key, _)| key == name).map(|&(_, value)| value);
        let string = |name| member(name).and_then(|text| serde_json::from_str::<String>(text).ok());
        let id = match member("id").map(RequestId::parse) {
            Some(None) => return invalid_request(None, "`id` must be a string, a number or null"),
            id => id.flatten(),
        };
        if string("jsonrpc").as_deref() != Some("2.0") {
            return invalid_request(id, "`jsonrpc` must be \"2.0\"");
        }
        let Some(name) = string("method") else {
            return invalid_request(id, "`method` must be a string");
        };

        let span = debug_span!("request", method = name, id = member("id").map(display));
        // jsonrpsee cannot call a method without an id, so a notification's response is made and
        // then dropped.
        let call_id = id.as_ref().unwrap_or(&RequestId::UNKNOWN).for_jsonrpsee();
        let response = span.in_scope(|| self.call(call_id, &name, Params::new(member("params"))));
        let answer = async move {
            let response = response.await;
            if id.is_none() && response.is_error() {
                let response = response.as_json().get();
                tracing::warn!(method = ?name, ?response, "a notification failed");
            }
            Some(one_line(id?.encode(response)))
        };
        Box::pin(answer.instrument(span))
    }

    fn call(
        &self,
        id: Id<'static>,
        name: &str,
        params: Params,
    ) -> BoxFuture<'static, MethodResponse> {
        tracing::debug!("received");
        let Some(MethodCallback::Async(call)) = self.methods.method(name) else {
            let error = methods::unknown(name, self.methods.method_names());
            return Box::pin(ready(MethodResponse::error(id, error)));
        };
        call(id, params.into_owned(), ConnectionId(0), usize::MAX, Extensions::new())
    }
}

/// The method runs when the callback is called, and not when its future is polled. That is how
/// requests take effect in the order in which they arrive.
fn callback(method: Method, session: Arc<Mutex<Session>>) -> MethodCallback {
    MethodCallback::Async(Arc::new(move |id, params, _, max_response_size, _| {
        let started =
            catch_unwind(AssertUnwindSafe(|| method.call(&mut session.lock(), params.as_str())));
        Box::pin(async move {
            let finished = match started {
                Ok(reply) => AssertUnwindSafe(reply).catch_unwind().await,
                Err(panic) => Err(panic),
            };
            let payload = match finished {
                Ok(Ok(result)) => ResponsePayload::success(result),
                Ok(Err(error)) => ResponsePayload::error(error),
                Err(panic) => ResponsePayload::error(CallError::panicked(&*panic)),
            };
            MethodResponse::response(id, payload, max_response_size)
        })
    }))
}

/// A result may hold slices of the graph's file, with their line breaks. In JSON those are never
/// more than white space.
fn one_line(mut json: String) -> String {
    if memchr::memchr2(b'\n', b'\r', json.as_bytes()).is_some() {
        json.retain(|character| !matches!(character, '\n' | '\r'));
    }
    json
}

/// Answers a message that cannot be run. Unlike a notification, it is answered even without an id.
fn refuse(id: Option<RequestId>, error: ErrorObjectOwned) -> Pending {
    let id = id.unwrap_or(RequestId::UNKNOWN);
    Box::pin(ready(Some(id.encode(MethodResponse::error(id.for_jsonrpsee(), error)))))
}

fn not_json(cause: String) -> Pending {
    let message = format!("not JSON: {cause}");
    refuse(None, ErrorObject::owned(ErrorCode::ParseError.code(), message, None::<()>))
}

fn invalid_request(id: Option<RequestId>, cause: &str) -> Pending {
    let message = format!("invalid request: {cause}");
    refuse(id, ErrorObject::owned(ErrorCode::InvalidRequest.code(), message, None::<()>))
}

/// `id` is JSON text.
pub(super) fn over_limit(id: Option<&str>, message: &str) -> Pending {
    refuse(id.and_then(RequestId::parse), CallError::refused("LIMIT_EXCEEDED", message).into())
}

impl From<CallError> for ErrorObjectOwned {
    fn from(error: CallError) -> Self {
        let code = match error.kind {
            CallErrorKind::UnknownMethod => ErrorCode::MethodNotFound.code(),
            CallErrorKind::InvalidParams => ErrorCode::InvalidParams.code(),
            CallErrorKind::Refused(_) => CALL_EXECUTION_FAILED_CODE,
            CallErrorKind::Internal => ErrorCode::InternalError.code(),
        };
        Self::owned(code, error.message, Some(error.data).filter(|data| !data.is_empty()))
    }
}
