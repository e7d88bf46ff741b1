//! The routes of `multipart` policies: one request stages a file, and invokes an action with it.

mod content;
mod form;
mod route;
mod staging;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axiom_providers::SetupError;
use axiom_runtime::authority::FormPass;
use axiom_runtime::{Program, Value};
use axiom_schema::protocol::{self, InvokeRequest, Request};
use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::post;
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::answer::Refusal;
use super::blobs::{bearer, refusal};
use super::{Host, Shared};
use crate::{HttpSettings, traces};
use form::Form;
use route::Route;
use staging::Staging;

/// A form may take this many times as long as another body, or senders that trickle would hold every place.
const BODY_TIMEOUTS: u32 = 10;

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
        let (mut routes, mut places) = (Vec::new(), HashMap::new());
        let mut taken: Vec<_> = settings.webhooks.iter().map(|webhook| &webhook.path).collect();
        for policy in &program.policies().multipart {
            let route = match taken.contains(&&policy.path) {
                true => Err("has the path of a webhook or of another upload".into()),
                false => Route::new(policy, program, &mut places),
            };
            routes.push(Arc::new(route.map_err(|why| SetupError(format!("the upload {:?} {why}", policy.path)))?));
            taken.push(&policy.path);
        }
        let (deadline, cut_off, running) =
            (settings.body_timeout.saturating_mul(BODY_TIMEOUTS), CancellationToken::new(), TaskTracker::new());
        Ok(Self { routes, deadline, cut_off, running })
    }

    pub(super) fn add_routes(&self, router: Router<Arc<Host>>) -> Router<Arc<Host>> {
        // A policy's path must not be read as a pattern.
        self.routes.iter().fold(router.without_v07_checks(), |router, route| {
            let (forms, own) = (self.clone(), Arc::clone(route));
            let receive = move |State(host): Shared, headers: HeaderMap, body: Body| async move {
                // In a task of its own, so that it cleans up even when its sender hangs up.
                let task =
                    forms.running.clone().spawn(traces::carry(forms.observe(own, Arc::clone(&host), headers, body)));
                let answer = task.await.map_err(|_| Refusal::busy("The upload was broken off."))??;
                Ok::<Response, Refusal>(host.gate.send(super::protocol::status(&answer.response), answer).await)
            };
            router.route(&route.policy.path.replace('{', "{{").replace('}', "}}"), post(receive))
        })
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

    async fn observe(self, route: Arc<Route>, host: Arc<Host>, head: HeaderMap, body: Body) -> Result<Answer, Refusal> {
        let started = Instant::now();
        let answer = self.receive(&route, &host, head, body).await;
        let outcome = match &answer {
            Ok(Answer { r#ref: Some(_), .. }) => "ok",
            Err(Refusal(status, _)) if status.is_client_error() => "refused",
            _ => "failed",
        };
        let (action_id, duration_ms) = (route.policy.action_id.as_str(), started.elapsed().as_secs_f64() * 1000.0);
        host.gate.telemetry().observe("upload", action_id, outcome, duration_ms);
        route.report_level(host.gate.telemetry());
        answer
    }

    async fn receive(self, route: &Route, host: &Host, head: HeaderMap, body: Body) -> Result<Answer, Refusal> {
        let (action_id, storage_id, credential) = (route.policy.action_id, route.policy.storage_id, bearer(&head));
        let caller = credential.clone();
        let pass =
            host.gate.ask((), move |authority, reply| authority.admit_form(action_id, storage_id, caller, reply));
        let FormPass { store, owner, .. } = pass.await?.map_err(refusal)?;
        // Nothing is read, and no `100 Continue` is sent, before this point.
        let mut form = Form::open(route, &head, body, host.gate.idle_timeout)?;
        let _places = (route.begin_upload()?, host.gate.begin_transfer()?);
        route.report_level(host.gate.telemetry());
        let mut staging = Staging::new(Arc::clone(&store), owner);
        let read = tokio::select! {
            read = form.read(&mut staging) => read,
            () = tokio::time::sleep(self.deadline) => Err(Refusal::too_slow()),
            () = self.cut_off.cancelled() => Err(Refusal::busy("The server is stopping.")),
        };
        let (mut arguments, file) = staging.end(read).await?;

        arguments.push((route.policy.file_parameter_id.as_str(), file.blob_ref()));
        let (action_id, arguments) = (action_id.to_string(), Value::Record(arguments.into_iter().collect()));
        let request = Request::Invoke(InvokeRequest { action_id, arguments, credential, request_id: None });
        let response = host.gate.ask((), |authority, reply| authority.request(request, reply)).await;
        // If the store or the authority failed, the action may have been committed. A sweep can tell.
        let (is_taken, is_in_doubt) = match &response {
            Ok(protocol::Response::Result(result)) => {
                (result.ok, result.diagnostics.iter().any(|it| it.code == "PERSISTENCE_FAILED"))
            }
            Ok(_) => (false, false),
            Err(Refusal(_, why)) => (false, why.code != "AUTHORITY_BUSY"),
        };
        if !is_taken && !is_in_doubt {
            staging::delete(&*store, &file.key).await;
        }
        Ok(Answer { response: response?, r#ref: is_taken.then(|| file.blob_ref()) })
    }
}
