//! The routes of `multipart` policies: one request stages a file, and invokes an action with it.

mod content;
mod form;
mod repeats;
mod route;
mod staging;
mod values;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axiom_providers::SetupError;
use axiom_runtime::adapter::BlobInfo;
use axiom_runtime::authority::FormPass;
use axiom_runtime::{Program, Value};
use axiom_schema::protocol::{self, InvokeRequest, Request};
use axum::Router;
use axum::body::Body;
use axum::extract::{self, State};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::post;
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::answer::HttpError;
use super::blobs::blob_error;
use super::credentials::Credentials;
use super::head::{IDEMPOTENCY_KEY, header_text};
use super::{Host, Shared};
use crate::connections::Connection;
use crate::{HttpSettings, traces};
use form::Form;
use repeats::MAX_KEY_BYTES;
use route::Route;
use staging::Staging;

/// A form may take this many times as long as another body. Without a limit, senders that trickle
/// would hold every permit.
const BODY_TIMEOUTS: u32 = 10;
const REUSED: &str = "REQUEST_ID_REUSED";

/// The routes, and the uploads that are in progress on them.
#[derive(Clone)]
pub(crate) struct Forms {
    routes: Vec<Arc<Route>>,
    deadline: Duration,
    cut_off: CancellationToken,
    running: TaskTracker,
}

#[derive(Serialize)]
struct Answer {
    #[serde(flatten)]
    response: protocol::Response<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#ref: Option<Value>,
}

impl Forms {
    pub(crate) fn new(program: &Program, settings: &HttpSettings) -> Result<Self, SetupError> {
        let (mut routes, mut permits) = (Vec::new(), HashMap::new());
        let mut taken: Vec<_> = settings.webhooks.iter().map(|webhook| &webhook.path).collect();
        for policy in &program.policies().multipart {
            let invalid = |why: &str| SetupError(format!("the upload {:?} {why}", policy.path));
            if taken.contains(&&policy.path) {
                return Err(invalid("has the path of a webhook or of another upload"));
            }
            let route = Route::new(policy, program, &mut permits).map_err(|why| invalid(&why))?;
            routes.push(Arc::new(route));
            taken.push(&policy.path);
        }
        Ok(Self {
            routes,
            deadline: settings.body_timeout.saturating_mul(BODY_TIMEOUTS),
            cut_off: CancellationToken::new(),
            running: TaskTracker::new(),
        })
    }

    pub(super) fn add_routes(&self, router: Router<Arc<Host>>) -> Router<Arc<Host>> {
        // A policy's path must not be read as a pattern, so it may hold `:` and `*`, and its braces
        // are escaped.
        let mut router = router.without_v07_checks();
        for route in &self.routes {
            let literal = route.policy.path.replace('{', "{{").replace('}', "}}");
            let (forms, route) = (self.clone(), Arc::clone(route));
            let handler = move |State(host): Shared, request: extract::Request| {
                forms.answer(route, host, request)
            };
            router = router.route(&literal, post(handler));
        }
        router
    }

    async fn answer(
        self,
        route: Arc<Route>,
        host: Arc<Host>,
        request: extract::Request,
    ) -> Result<Response, HttpError> {
        let (head, body) = request.into_parts();
        let (connection, kind) = (Connection::of(&head.extensions), route.policy.action_id);
        // The form gets a task of its own, so that it cleans up even when its sender hangs up.
        let work = self.clone().observe(route, Arc::clone(&host), head.headers, body);
        let task = self.running.spawn(traces::carry(work).in_current_span());
        let answer = task.await.map_err(|_| HttpError::busy("The upload was broken off."))??;
        let status = super::protocol::status(&answer.response);
        // An upload may take minutes, so nothing was reserved for its answer meanwhile.
        Ok(host.budget.unreserved(kind).send(connection, status, answer))
    }

    /// Gives up on the bodies that are still arriving.
    pub(crate) fn cut_off(&self) {
        self.cut_off.cancel();
        self.running.close();
    }

    /// Waits until every upload has ended, and has deleted what it must.
    pub(crate) async fn ended(&self) {
        self.running.wait().await;
    }

    async fn observe(
        self,
        route: Arc<Route>,
        host: Arc<Host>,
        head: HeaderMap,
        body: Body,
    ) -> Result<Answer, HttpError> {
        let started = Instant::now();
        let answer = self.receive(&route, &host, head, body).await;
        let outcome = match &answer {
            Ok(Answer { r#ref: Some(_), .. }) => "ok",
            Err(HttpError(status, _)) if status.is_client_error() => "refused",
            _ => "failed",
        };
        let (action_id, duration_ms) =
            (route.policy.action_id.as_str(), started.elapsed().as_secs_f64() * 1000.0);
        host.capacity.telemetry().observe("upload", action_id, outcome, duration_ms);
        route.report_level(host.capacity.telemetry());
        answer
    }

    async fn receive(
        self,
        route: &Route,
        host: &Host,
        head: HeaderMap,
        body: Body,
    ) -> Result<Answer, HttpError> {
        let (action_id, storage_id) = (route.policy.action_id, route.policy.storage_id);
        let (credential, request_id) =
            (Credentials::read(&head)?.into_credential(), request_id(&head)?);
        let caller = credential.clone();
        let pass = host.capacity.ask((), move |authority, reply| {
            authority.admit_form(action_id, storage_id, caller, reply)
        });
        let FormPass { store, owner, .. } = pass.await?.map_err(blob_error)?;
        // Nothing is read, and no `100 Continue` is sent, before this point.
        let mut form = Form::open(route, &head, body, host.capacity.idle_timeout)?;
        let _permits = (route.begin_upload()?, host.capacity.begin_transfer()?);
        route.report_level(host.capacity.telemetry());
        let mut staging = Staging::new(Arc::clone(&store), owner);
        let read = tokio::select! {
            read = form.read(&mut staging) => read,
            () = tokio::time::sleep(self.deadline) => Err(HttpError::too_slow()),
            () = self.cut_off.cancelled() => Err(HttpError::busy("The server is stopping.")),
        };
        let (arguments, file) = staging.end(read).await?;

        let invoke = |file: &BlobInfo| {
            let file = (route.policy.file_parameter_id.as_str(), file.blob_ref());
            let arguments = Value::Record(arguments.iter().cloned().chain([file]).collect());
            let (action_id, credential, request_id) =
                (action_id.to_string(), credential.clone(), request_id.clone());
            let request =
                Request::Invoke(InvokeRequest { action_id, arguments, credential, request_id });
            host.capacity.ask((), |authority, reply| authority.request(request, reply))
        };
        let earlier_files =
            request_id.as_ref().map(|id| route.sent_files.add(id, &file)).unwrap_or_default();
        let response = invoke(&file).await;
        // If the store or the authority failed, the action may have been committed. The file is
        // then left to a sweep, which can tell.
        let is_in_doubt = match &response {
            Ok(response) => has_code(response, "PERSISTENCE_FAILED"),
            Err(HttpError(_, why)) => why.code != "AUTHORITY_BUSY",
        };
        if !is_in_doubt && !response.as_ref().is_ok_and(is_success) {
            staging::delete(&*store, &file.key).await;
        }
        let response = response?;
        if has_code(&response, REUSED) {
            route.sent_files.forget(&file);
            for earlier in earlier_files {
                let replay = invoke(&earlier).await?;
                if !has_code(&replay, REUSED) {
                    return Ok(Answer::new(replay, &earlier));
                }
            }
        }
        Ok(Answer::new(response, &file))
    }
}

impl Answer {
    fn new(response: protocol::Response<Value>, file: &BlobInfo) -> Self {
        Self { r#ref: is_success(&response).then(|| file.blob_ref()), response }
    }
}

fn is_success(response: &protocol::Response<Value>) -> bool {
    matches!(response, protocol::Response::Result(result) if result.ok)
}

fn has_code(response: &protocol::Response<Value>, code: &str) -> bool {
    let protocol::Response::Result(result) = response else { return false };
    result.diagnostics.iter().any(|diagnostic| diagnostic.code == code)
}

fn request_id(head: &HeaderMap) -> Result<Option<String>, HttpError> {
    let key = head.get(IDEMPOTENCY_KEY).map(header_text).filter(|key| !key.is_empty());
    if key.as_ref().is_some_and(|key| key.len() > MAX_KEY_BYTES) {
        return Err(HttpError::malformed(format!(
            "An Idempotency-Key may have at most {MAX_KEY_BYTES} bytes."
        )));
    }
    Ok(key)
}
