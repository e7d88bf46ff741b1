//! The routes of the `streamPolicy` declarations.
//!
//! A route's `hub` takes views of the authority, each `listener` turns them into batches of frames,
//! and `body` and `socket` carry those.

mod batch;
mod body;
mod hub;
mod listener;
mod socket;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use axiom_providers::SetupError;
use axiom_runtime::Program;
use axiom_runtime::telemetry::Telemetry;
use axiom_schema::Id;
use axiom_schema::graph::Expr;
use axiom_schema::transport::{StreamPolicy, Transport};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{ACCESS_CONTROL_REQUEST_METHOD, AUTHORIZATION};
use axum::http::{HeaderName, HeaderValue, Method};
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::answer::{HttpError, stream_error};
use super::credentials::Credentials;
use super::websocket::Handshake;
use super::{Host, browser};
use crate::connections::Connection;
use crate::paths;
use listener::Listener;

const MAX_CONNECTIONS: usize = 64;
const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

/// Each stream's policy, with the origins that it names.
pub(crate) struct Streams(Vec<(StreamPolicy, Vec<HeaderValue>)>);

struct Route {
    host: Arc<Host>,
    /// Its position among the stream policies.
    position: usize,
    policy: StreamPolicy,
    origins: Vec<HeaderValue>,
    permits: Arc<Semaphore>,
    host_permits: Arc<Semaphore>,
    telemetry: Telemetry,
    /// The hub runs only while the route has listeners.
    hub: Mutex<Weak<hub::Hub>>,
}

impl Streams {
    pub(crate) fn new(program: &Program) -> Result<Self, SetupError> {
        let mut streams = Vec::new();
        for policy in &program.policies().stream_policy {
            let path = &policy.path;
            if paths::is_reserved(path) {
                return Err(SetupError(format!(
                    "the stream {path:?} has a path that the server uses itself"
                )));
            }
            if let Some(id) = missing_definition(policy, program) {
                return Err(SetupError(format!(
                    "the rule of the stream {path:?} uses `{id}`, which is not in the Server IR \
                     because nothing else on the server uses it; write the expression out in the \
                     rule"
                )));
            }
            let setting = format!("the origins of the stream {path:?}");
            streams.push((policy.clone(), browser::exact_origins(&policy.origins, &setting)?));
        }
        Ok(Self(streams))
    }

    /// Takes the streams' requests before `router` and its CORS see them. A path is text, and no
    /// pattern.
    pub(super) fn add_to<S: Clone + Send + Sync + 'static>(
        self,
        router: Router<S>,
        host: &Arc<Host>,
        telemetry: &Telemetry,
    ) -> Router<S> {
        if self.0.is_empty() {
            return router;
        }
        let host_permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let mut by_path = HashMap::new();
        for (position, (policy, origins)) in self.0.into_iter().enumerate() {
            let origins = if origins.is_empty() { host.origins.clone() } else { origins };
            let cors = browser::cors(&origins)
                .allow_methods([Method::GET])
                .allow_headers([AUTHORIZATION, LAST_EVENT_ID]);
            let (path, permits) =
                (policy.path.clone(), Arc::new(Semaphore::new(policy.max_connections() as usize)));
            let (host, host_permits) = (Arc::clone(host), Arc::clone(&host_permits));
            let route = Route {
                host,
                position,
                policy,
                origins,
                permits,
                host_permits,
                telemetry: telemetry.clone(),
                hub: Mutex::default(),
            };
            let service =
                Router::new().fallback(connect).layer(cors).with_state::<()>(Arc::new(route));
            by_path.insert(path, TowerToHyperService::new(service));
        }
        let by_path = Arc::new(by_path);
        router.layer(from_fn(move |request: Request, next: Next| {
            let stream =
                by_path.get(request.uri().path()).filter(|_| asks_to_get(&request)).cloned();
            async move {
                match stream {
                    Some(stream) => stream.call(request).await,
                    None => Ok(next.run(request).await),
                }
            }
        }))
    }
}

/// An expression definition that the rule uses and the Server IR lacks. A rule that cannot be
/// evaluated would silently admit nobody.
fn missing_definition(policy: &StreamPolicy, program: &Program) -> Option<Id> {
    let known = || program.ir().expression_defs.iter().flat_map(|definitions| definitions.iter());
    let mut missing = None;
    policy.authorization.as_ref()?.for_each(&mut |expr| match expr {
        Expr::ExpressionRef { expression_id, .. } if known().all(|(id, _)| id != expression_id) => {
            missing = Some(*expression_id)
        }
        _ => {}
    });
    missing
}

fn asks_to_get(request: &Request) -> bool {
    let is_preflight = || {
        request.headers().get(ACCESS_CONTROL_REQUEST_METHOD).is_some_and(|method| method == "GET")
    };
    request.method() == Method::GET || (request.method() == Method::OPTIONS && is_preflight())
}

async fn connect(State(route): State<Arc<Route>>, request: Request) -> Result<Response, HttpError> {
    let (head, _) = request.into_parts();
    route.host.check_origin(&route.origins, &head.headers)?;
    let (credentials, cookie) = browser::listener_credentials(&route.origins, &head.headers)?;
    let handshake = match route.policy.transport {
        Transport::Websocket => Some(Handshake::read(&head.headers, cookie.as_deref())?),
        _ => None,
    };
    // A browser sets the header when it reconnects by itself, and a page can only set the query.
    let from_header =
        head.headers.get(LAST_EVENT_ID).map(|id| String::from_utf8_lossy(id.as_bytes()));
    let mut query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    let last_id =
        from_header.or_else(|| query.find(|(key, _)| key == "lastEventId").map(|(_, id)| id));
    let last_id = last_id.filter(|id| !id.is_empty()).map(String::from);

    let connection = Connection::of(&head.extensions);
    let listener =
        Listener::open(Arc::clone(&route), credentials, last_id, connection.closing.clone())
            .await?;
    connection.set_write_timeout(route.stall_timeout());
    Ok(match handshake {
        Some(handshake) => {
            handshake.accept(&connection, |socket| Box::pin(socket::converse(socket, listener)))
        }
        None => body::respond(listener, connection),
    })
}

impl Route {
    fn stall_timeout(&self) -> Duration {
        Duration::from_millis(self.policy.stall_timeout_ms())
    }
}
