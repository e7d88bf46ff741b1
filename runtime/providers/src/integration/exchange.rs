//! One HTTP request and its answer. It is never repeated here, and a failure holds no URL, header or body.

use std::time::Duration;

use axiom_runtime::Value;
use axiom_runtime::adapter::Failure;
use axiom_runtime::telemetry::Span;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, Method, StatusCode};
use url::Url;

use super::unambiguous;
use crate::remote::{cause, without_bom};

/// With `%` among them, two keys never share a spelling.
const UNFIT_FOR_HEADER: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
const JSON: &str = "application/json";

pub(super) struct Exchange {
    pub method: Method,
    pub url: Url,
    /// JSON.
    pub body: Option<Vec<u8>>,
    pub idempotency_key: Option<String>,
    pub trace: Option<Span>,
    /// From connecting to the last byte of the answer.
    pub timeout: Duration,
    pub max_response_bytes: usize,
}

pub(super) enum Fault {
    /// No connection was made, so the service has seen nothing.
    Unreachable(String),
    /// The service may have carried the request out.
    Interrupted(String),
    /// The service may have carried the request out.
    TimedOut,
    Status(StatusCode),
    /// The service reported success, with an answer that cannot be used.
    Unreadable(String),
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        match (error.is_timeout(), error.is_connect()) {
            (_, true) => Self::Unreachable(cause(&error)),
            (true, _) => Self::TimedOut,
            _ => Self::Interrupted(cause(&error)),
        }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let unavailable = |message| Self::new(Self::UNAVAILABLE, message).retryable(true);
        match fault {
            Fault::Unreachable(why) => unavailable(format!("The service cannot be reached: {why}.")),
            Fault::Interrupted(why) => unavailable(format!("The service broke off: {why}.")),
            Fault::TimedOut => Self::new(Self::TIMED_OUT, "The service did not answer in time.").retryable(true),
            Fault::Status(status) => {
                Self::new(format!("HTTP_{}", status.as_u16()), format!("The service answered {status}."))
                    .retryable(status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS)
            }
            Fault::Unreadable(why) => {
                Self::new("INTEGRATION_RESULT_INVALID", format!("The service's answer is {why}.")).retryable(false)
            }
        }
    }
}

impl Fault {
    /// An `outbound` policy must know whether the service may have seen the request.
    pub(super) fn under_policy(self) -> Failure {
        let (is_interrupted, mut failure) = (matches!(self, Self::Interrupted(_)), Failure::from(self));
        if is_interrupted {
            failure.code = Failure::INTERRUPTED.into();
        }
        failure
    }
}

impl Exchange {
    /// An empty answer is null. Dropping the future closes the connection.
    pub(super) async fn perform(self, client: &Client) -> Result<Value, Fault> {
        let mut request = client.request(self.method, self.url).timeout(self.timeout).header(ACCEPT, JSON);
        if let Some(body) = self.body {
            request = request.header(CONTENT_TYPE, JSON).body(body);
        }
        if let Some(key) = self.idempotency_key {
            request = request.header("idempotency-key", utf8_percent_encode(&key, UNFIT_FOR_HEADER).to_string());
        }
        if let Some(trace) = self.trace {
            request = request.header("traceparent", trace.to_string());
        }
        let mut response = request.send().await?;
        if !response.status().is_success() {
            return Err(Fault::Status(response.status()));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > self.max_response_bytes {
                return Err(Fault::Unreadable(format!("larger than {} bytes", self.max_response_bytes)));
            }
            body.extend_from_slice(&chunk);
        }
        match without_bom(&body).trim_ascii() {
            [] => Ok(Value::Null),
            json => unambiguous::parse(json).map_err(|error| Fault::Unreadable(format!("not usable JSON: {error}"))),
        }
    }
}
