//! Integration operations as requests to one origin, which no caller's data can change.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use axiom_runtime::Value;
use axiom_runtime::adapter::{AdapterError, Completion, Integration, OperationCall};
use axiom_schema::graph::RetryPolicy;
use axiom_schema::ir::ServerIr;
use axiom_schema::transport::{Policies, Safety};
use axiom_schema::{Id, IntegerCheck};
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::exchange::{Exchange, ExchangeError, Expected};
use super::route::Route;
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
    pub(super) fn open(
        &self,
        context: &Context,
        ir: &ServerIr,
        policies: &Policies,
        integration: Id,
    ) -> Result<HttpClient, SetupError> {
        let plaintext = Plaintext::OptedLoopback(flag(context, self.allow_loopback.as_ref())?);
        let remote = Remote::new(context, &self.origin, &HTTP, plaintext, self.ca_file.as_ref())?;
        let is_idempotent = flag(context, self.idempotency_supported.as_ref())?;
        let max_response_bytes = self.max_response_bytes.map_or(1 << 20, NonZeroUsize::get);
        let (mut routes, mut results) = (HashMap::<Id, Route>::new(), HashMap::new());
        for node in
            ir.integration_operations.values().filter(|node| node.integration_id == integration)
        {
            let operation = node.id;
            results.insert(operation, Arc::new(IntegerCheck::new(ir, &node.result_type)));
            if let Some(policy) =
                policies.outbound.iter().find(|policy| policy.operation_id == operation)
            {
                if policy.safety == Safety::IdempotencyKey && !is_idempotent {
                    let mend = match &self.idempotency_supported {
                        Some(Env { env }) => format!("run `export {env}=true`"),
                        None => {
                            let setting = r#""idempotencySupported": {"env": "NAME"}"#;
                            format!("add `{setting}` and run `export NAME=true`")
                        }
                    };
                    return Err(SetupError(format!(
                        "`{operation}` is repeated under an idempotency key; if the service \
                         carries out requests with the same Idempotency-Key once, {mend}"
                    )));
                }
                routes.insert(operation, Route::declared(&remote.origin, policy));
                continue;
            }
            let route = Route::by_name(&remote.origin, node, max_response_bytes);
            if let Some((other, _)) =
                routes.iter().find(|(_, taken)| !taken.has_policy && taken.url == route.url)
            {
                let path = percent_decode_str(route.url.path()).decode_utf8_lossy();
                return Err(SetupError(format!(
                    "`{other}` and `{operation}` would both go to {path}; rename one"
                )));
            }
            if !is_idempotent
                && node.retry.as_ref().is_some_and(|retry| retry.policy != RetryPolicy::None)
            {
                tracing::warn!(
                    operationId = %operation,
                    "a retry may be carried out twice, as `idempotencySupported` is not true"
                );
            }
            routes.insert(operation, route);
        }
        Ok(HttpClient {
            client: remote.http_client(authorization(context, self.credential.as_ref())?)?,
            routes,
            results,
            tokio: context.tokio.clone(),
        })
    }
}

fn flag(context: &Context, variable: Option<&Env>) -> Result<bool, SetupError> {
    let Some(variable) = variable else { return Ok(false) };
    let unfit = |_| {
        SetupError(format!("the environment variable {} must be `true` or `false`", variable.env))
    };
    context.read(variable)?.trim().parse().map_err(unfit)
}

pub(super) struct HttpClient {
    client: reqwest::Client,
    routes: HashMap<Id, Route>,
    /// The check of each operation's result. It has the same keys as `routes`.
    results: HashMap<Id, Arc<IntegerCheck>>,
    tokio: tokio::runtime::Handle,
}

impl HttpClient {
    fn exchange(&self, call: OperationCall) -> Result<Exchange, AdapterError> {
        let unfit = |code, why| {
            AdapterError::new(code, format!("`{}` {why}.", call.operation_id)).retryable(false)
        };
        let route = self.routes.get(&call.operation_id);
        let route = route.ok_or_else(|| {
            unfit("INTEGRATION_OPERATION_UNCONFIGURED", "belongs to another integration")
        })?;
        let batch_route = call.batch.as_ref().map(|batch| route.of_batch(batch));
        let route = batch_route.as_ref().unwrap_or(route);
        let carried = match &call.batch {
            Some(batch) => {
                serde_json::to_vec(&batch.items).map(|body| (route.url.clone(), Some(body)))
            }
            None => route.carrying(&call.arguments),
        };
        let (url, body) = carried.map_err(|_| {
            unfit("INTEGRATION_ARGUMENTS_INVALID", "has arguments that are not JSON")
        })?;
        let result = Arc::clone(&self.results[&call.operation_id]);
        let expected = match call.batch {
            _ if !call.is_result_read => Expected::Anything,
            Some(_) => Expected::Batch(result),
            None => Expected::Value(result),
        };
        Ok(Exchange {
            expected,
            is_repeat: call.is_repeat,
            method: route.method.clone(),
            url,
            body,
            trace: call.trace,
            idempotency_key: call.idempotency_key.map(String::from),
            timeout: Duration::from_millis(call.timeout_ms.ceil() as u64),
            max_response_bytes: route.max_response_bytes,
        })
    }
}

impl Integration for HttpClient {
    fn query(&self, call: OperationCall, done: Completion<Value>) {
        let has_policy = self.routes.get(&call.operation_id).is_some_and(|route| route.has_policy);
        let (client, cancellation, exchange) =
            (self.client.clone(), call.cancellation.clone(), self.exchange(call));
        let into_error = if has_policy { ExchangeError::under_policy } else { AdapterError::from };
        let answer = async move { exchange?.perform(&client).await.map_err(into_error) };
        let task = self.tokio.spawn(async { done.complete(answer.await) });
        cancellation.on_cancel(move || task.abort());
    }

    fn effect(&self, call: OperationCall, done: Completion<Value>) {
        self.query(call, done);
    }

    fn takes_batches(&self) -> bool {
        true
    }
}
