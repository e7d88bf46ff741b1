//! One HTTP request and its answer. It is never repeated here, and an error holds no URL, header or
//! body.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axiom_runtime::Value;
use axiom_runtime::adapter::AdapterError;
use axiom_runtime::telemetry::Span;
use axiom_schema::IntegerCheck;
use headers::{Date, Header, HeaderMapExt};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, RETRY_AFTER};
use reqwest::{Client, Method, Response, StatusCode};
use url::Url;

use super::unambiguous;
use crate::remote::{cause, json_text};

/// The bytes of an idempotency key that are escaped. With `%` among them, two keys never share a
/// spelling.
const UNFIT_FOR_HEADER: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
const JSON: &str = "application/json";
/// A service that asks for a longer pause is asked again after this one, so a wrong header parks no
/// effect for good.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// How long an answer that nothing reads may take to end, before its connection is closed rather
/// than kept.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Exchange {
    pub method: Method,
    pub url: Url,
    /// The request's body, as JSON.
    pub body: Option<Vec<u8>>,
    pub idempotency_key: Option<String>,
    /// An earlier attempt bore the same idempotency key.
    pub is_repeat: bool,
    pub trace: Option<Span>,
    /// The limit on the time from connecting to the last byte of the answer.
    pub timeout: Duration,
    pub max_response_bytes: usize,
    pub expected: Expected,
}

/// What the body of a successful answer must be.
pub(super) enum Expected {
    /// Nothing reads it.
    Anything,
    Value(Arc<IntegerCheck>),
    Batch(Arc<IntegerCheck>),
}

pub(super) enum ExchangeError {
    /// No connection was made, so the service has seen nothing.
    Unreachable(String),
    /// The service may have carried the request out.
    Interrupted(String),
    /// The service may have carried the request out.
    TimedOut,
    Status {
        status: StatusCode,
        is_transient: bool,
        pause: Option<Duration>,
    },
    /// The service reported success, with an answer that cannot be used.
    Unreadable(String),
}

impl From<reqwest::Error> for ExchangeError {
    fn from(error: reqwest::Error) -> Self {
        if error.is_connect() {
            Self::Unreachable(cause(&error))
        } else if error.is_timeout() {
            Self::TimedOut
        } else {
            Self::Interrupted(cause(&error))
        }
    }
}

impl From<ExchangeError> for AdapterError {
    fn from(error: ExchangeError) -> Self {
        let unavailable = |message| Self::new(Self::UNAVAILABLE, message).retryable(true);
        match error {
            ExchangeError::Unreachable(why) => {
                unavailable(format!("The service cannot be reached: {why}."))
            }
            ExchangeError::Interrupted(why) => {
                unavailable(format!("The service broke off: {why}."))
            }
            ExchangeError::TimedOut => {
                Self::new(Self::TIMED_OUT, "The service did not answer in time.").retryable(true)
            }
            ExchangeError::Status { status, is_transient, pause } => {
                let mut error = Self::new(
                    format!("HTTP_{}", status.as_u16()),
                    format!("The service answered {status}."),
                );
                error.retry_after_ms = pause.map(|pause| pause.as_secs_f64() * 1000.0);
                error.retryable(is_transient)
            }
            ExchangeError::Unreadable(why) => {
                Self::new("INTEGRATION_RESULT_INVALID", format!("The service's answer is {why}."))
                    .retryable(false)
            }
        }
    }
}

impl ExchangeError {
    /// The error for an operation with an `outbound` policy, which must know whether the service
    /// may have seen the request.
    pub(super) fn under_policy(self) -> AdapterError {
        let is_interrupted = matches!(self, Self::Interrupted(_));
        let mut error = AdapterError::from(self);
        if is_interrupted {
            error.code = AdapterError::INTERRUPTED.into();
        }
        error
    }
}

impl Exchange {
    /// An empty answer is null. Dropping the future closes the connection.
    pub(super) async fn perform(self, client: &Client) -> Result<Value, ExchangeError> {
        let mut request =
            client.request(self.method, self.url).timeout(self.timeout).header(ACCEPT, JSON);
        if let Some(body) = self.body {
            request = request.header(CONTENT_TYPE, JSON).body(body);
        }
        if let Some(key) = &self.idempotency_key {
            request = request
                .header("idempotency-key", utf8_percent_encode(key, UNFIT_FOR_HEADER).to_string());
        }
        if let Some(trace) = self.trace {
            request = request.header("traceparent", trace.to_string());
        }
        let mut response = request.send().await?;
        let status = response.status();
        if !status.is_success() {
            // A service answers 409 while it is still working on an earlier request with the same
            // key.
            let is_in_progress =
                status == StatusCode::CONFLICT && self.is_repeat && self.idempotency_key.is_some();
            let is_transient = is_in_progress
                || status.is_server_error()
                || status == StatusCode::TOO_MANY_REQUESTS;
            return Err(ExchangeError::Status {
                status,
                is_transient,
                pause: asked_pause(response.headers()),
            });
        }
        let (Expected::Value(integers) | Expected::Batch(integers)) = &self.expected else {
            tokio::spawn(tokio::time::timeout(DISCARD_TIMEOUT, discard(response)));
            return Ok(Value::Null);
        };
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > self.max_response_bytes {
                return Err(ExchangeError::Unreadable(format!(
                    "larger than {} bytes",
                    self.max_response_bytes
                )));
            }
            body.extend_from_slice(&chunk);
        }
        let unusable = |error: &dyn std::fmt::Display| {
            ExchangeError::Unreadable(format!("not usable JSON: {error}"))
        };
        let text = json_text(&body).map_err(|error| unusable(&error))?;
        if text.trim_ascii().is_empty() {
            return Ok(Value::Null);
        }
        let value = unambiguous::parse(text.trim_ascii()).map_err(|error| unusable(&error))?;
        let exact = match self.expected {
            Expected::Batch(_) => integers.check_batch(&text),
            _ => integers.check(&text),
        };
        exact.map(|()| value).map_err(|error| unusable(&error))
    }
}

/// A connection can carry another request only once its answer has been read.
async fn discard(mut response: Response) {
    while let Ok(Some(_)) = response.chunk().await {}
}

/// What `Retry-After` asks for, in seconds or as a date.
fn asked_pause(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?;
    let pause = match value.to_str().ok()?.parse::<f64>() {
        Ok(seconds) => {
            Duration::try_from_secs_f64(seconds.clamp(0.0, LONGEST_PAUSE.as_secs_f64())).ok()?
        }
        Err(_) => {
            // The date is by the service's clock, which may differ from ours.
            let now = headers.typed_get::<Date>().map_or_else(SystemTime::now, SystemTime::from);
            let then = SystemTime::from(Date::decode(&mut [value].into_iter()).ok()?);
            then.duration_since(now).unwrap_or_default()
        }
    };
    Some(pause.min(LONGEST_PAUSE))
}
