//! Integration operations as requests to one origin, which no caller's data can change.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use axiom_runtime::Value;
use axiom_runtime::adapter::{Completion, Failure, Integration, OperationCall};
use axiom_schema::Id;
use axiom_schema::graph::RetryPolicy;
use axiom_schema::ir::{IntegrationOperationNode, ServerIr};
use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::exchange::Exchange;
use crate::remote::{HTTP, Plaintext, Remote, authorization};
use crate::{Context, Env, SetupError};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HttpClientConfig {
    /// `https://HOST[:PORT]`, with no path, query, fragment or user.
    origin: Env,
    /// The whole Authorization header, or an empty string.
    #[serde(skip_serializing_if = "Option::is_none")]
    credential: Option<Env>,
    /// `true` allows `http://` to a loopback host, for development.
    #[serde(skip_serializing_if = "Option::is_none")]
    allow_loopback: Option<Env>,
    /// `true` confirms that the service carries out requests with the same Idempotency-Key once.
    #[serde(skip_serializing_if = "Option::is_none")]
    idempotency_supported: Option<Env>,
    /// A larger answer is a failure. 1 MiB if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_response_bytes: Option<NonZeroUsize>,
    /// A PEM file of the certificate authorities to trust in place of the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    ca_file: Option<Env>,
}

impl HttpClientConfig {
    pub(super) fn open(&self, context: &Context, ir: &ServerIr, integration: Id) -> Result<HttpClient, SetupError> {
        let plaintext = Plaintext::OptedLoopback(flag(context, self.allow_loopback.as_ref())?);
        let remote = Remote::new(context, &self.origin, &HTTP, plaintext, self.ca_file.as_ref())?;
        let is_idempotent = flag(context, self.idempotency_supported.as_ref())?;
        let mut urls = HashMap::new();
        for node in ir.integration_operations.values().filter(|node| node.integration_id == integration) {
            let (operation, path, mut url) = (node.id, path_of(node), remote.origin.clone());
            url.set_path(&path);
            if let Some((other, _)) = urls.iter().find(|(_, taken)| **taken == url) {
                return Err(SetupError(format!("`{other}` and `{operation}` would both go to {path}; rename one")));
            }
            if !is_idempotent && node.retry.as_ref().is_some_and(|retry| retry.policy != RetryPolicy::None) {
                tracing::warn!(operationId = %operation, "a retry may be carried out twice, as `idempotencySupported` is not true");
            }
            urls.insert(operation, url);
        }
        Ok(HttpClient {
            client: remote.http_client(authorization(context, self.credential.as_ref())?)?,
            urls,
            max_response_bytes: self.max_response_bytes.map_or(1 << 20, NonZeroUsize::get),
            tokio: context.tokio.clone(),
        })
    }
}

fn flag(context: &Context, variable: Option<&Env>) -> Result<bool, SetupError> {
    let Some(variable) = variable else { return Ok(false) };
    let unfit = |_| SetupError(format!("the environment variable {} must be `true` or `false`", variable.env));
    context.read(variable)?.trim().parse().map_err(unfit)
}

/// "Page the technician" is `/page-the-technician`. A name of one word, such as `sendEmail`, is kept as it is.
fn path_of(node: &IntegrationOperationNode) -> String {
    let is_letter = |letter: char| letter.is_ascii_alphanumeric() || letter == '_' || !letter.is_ascii();
    let name = node.name.as_deref().filter(|name| name.contains(is_letter)).unwrap_or(node.id.as_str());
    let words: Vec<_> = name.split(|letter| !is_letter(letter)).filter(|word| !word.is_empty()).collect();
    format!("/{}", if let [word] = words[..] { word.to_owned() } else { words.join("-").to_lowercase() })
}

pub(super) struct HttpClient {
    client: reqwest::Client,
    urls: HashMap<Id, Url>,
    max_response_bytes: usize,
    tokio: tokio::runtime::Handle,
}

impl HttpClient {
    fn exchange(&self, call: OperationCall) -> Result<Exchange, Failure> {
        let unfit = |code, why| Failure::new(code, format!("`{}` {why}.", call.operation_id)).retryable(false);
        let url = self.urls.get(&call.operation_id);
        let url = url.ok_or_else(|| unfit("INTEGRATION_OPERATION_UNCONFIGURED", "belongs to another integration"))?;
        let body = serde_json::to_vec(&call.arguments);
        Ok(Exchange {
            method: Method::POST,
            url: url.clone(),
            body: Some(body.map_err(|_| unfit("INTEGRATION_ARGUMENTS_INVALID", "has arguments that are not JSON"))?),
            idempotency_key: call.idempotency_key.map(String::from),
            timeout: Duration::from_millis(call.timeout_ms.ceil() as u64),
            max_response_bytes: self.max_response_bytes,
        })
    }
}

impl Integration for HttpClient {
    fn query(&self, call: OperationCall, done: Completion<Value>) {
        let (client, exchange) = (self.client.clone(), self.exchange(call));
        let answer = async move { Ok(exchange?.perform(&client).await?) };
        self.tokio.spawn(async { done.complete(answer.await) });
    }

    fn effect(&self, call: OperationCall, done: Completion<Value>) {
        self.query(call, done);
    }
}
