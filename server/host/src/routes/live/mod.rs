//! `GET /axiom/live`: a WebSocket, or *channel*, that carries several live queries.

mod channel;
mod outgoing;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::Response;
use tokio::sync::Semaphore;

use self::channel::Channel;
use super::answer::{HttpError, stream_error};
use super::websocket::Handshake;
use super::{Shared, browser};
use crate::HttpSettings;
use crate::connections::Connection;

/// How many channels may wait for the authority at once. When all listeners connect again together,
/// the others wait here and leave its queue to other requests.
const MAX_ASKING: usize = 256;

/// What all channels share.
pub(super) struct Channels {
    permits: Arc<Semaphore>,
    max_count: usize,
    count: AtomicUsize,
    asking: Semaphore,
    heartbeat: Duration,
    stall_timeout: Duration,
}

impl Channels {
    pub(super) fn new(settings: &HttpSettings) -> Self {
        let max_count = settings.max_live_connections.min(Semaphore::MAX_PERMITS);
        Self {
            permits: Arc::new(Semaphore::new(max_count)),
            max_count,
            count: AtomicUsize::new(0),
            asking: Semaphore::new(MAX_ASKING),
            heartbeat: settings.live_heartbeat,
            stall_timeout: settings.live_stall_timeout,
        }
    }
}

/// The router has checked the request's origin.
pub(super) async fn connect(State(host): Shared, request: Request) -> Result<Response, HttpError> {
    let (head, _) = request.into_parts();
    let (credentials, cookie) = browser::listener_credentials(&host.origins, &head.headers)?;
    let handshake = Handshake::read(&head.headers, cookie.as_deref())?;
    // The credential is checked first, so that a caller who is refused takes no permit.
    if let credential @ Some(_) = credentials.clone().into_credential() {
        let _asking = host.live.asking.acquire().await;
        let verdict = host.capacity.ask((), |it, reply| it.check_credential(credential, reply));
        verdict.await?.map_err(stream_error)?;
    }
    let Ok(permit) = Arc::clone(&host.live.permits).try_acquire_owned() else {
        let limit = host.live.max_count;
        return Err(HttpError::busy(&format!(
            "This server has its {limit} connections for live queries."
        )));
    };
    let connection = Connection::of(&head.extensions);
    connection.count_against(permit);
    let channel = Channel::new(host, credentials);
    Ok(handshake.accept(&connection, |socket| Box::pin(channel.converse(socket))))
}
