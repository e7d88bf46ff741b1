//! One connection's place in a stream, whatever carries it.

use std::sync::Arc;
use std::time::Duration;

use axiom_runtime::authority::public_diagnostic;
use axiom_schema::Diagnostic;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::batch::{Batch, Delivery};
use super::hub::{Hub, Round, Rounds};
use super::{Credentials, HttpError, MAX_CONNECTIONS, Route, stream_error};

pub(super) struct Listener {
    pub route: Arc<Route>,
    pub credentials: Credentials,
    /// A credential that named a principal and no longer does has been revoked.
    has_principal: bool,
    /// The round that it has reached once it has taken `waiting` and the rest of that batch.
    round: Arc<Round>,
    waiting: Option<Arc<Batch>>,
    rounds: Rounds,
    frames_left: u64,
    is_spent: bool,
    last_output: Instant,
    closing: CancellationToken,
    _hub: Arc<Hub>,
    permits: Option<[OwnedSemaphorePermit; 2]>,
}

pub(super) enum Output {
    Frames(Delivery),
    Heartbeat,
}

/// Why the server ends a connection.
pub(super) enum End {
    /// It has had its `maxFrames`.
    Spent,
    Draining,
    Refused(HttpError),
}

impl End {
    pub(super) fn into_diagnostic(self) -> Diagnostic {
        match self {
            Self::Spent => Diagnostic::error(
                "STREAM_ENDED",
                "This connection has had its frames. Connect again.",
            ),
            Self::Draining => {
                Diagnostic::error("AUTHORITY_STOPPED", "The server is stopping. Connect again.")
            }
            Self::Refused(HttpError(_, why)) => public_diagnostic(why),
        }
    }
}

impl Route {
    async fn admit(
        &self,
        credentials: &Credentials,
        needs_principal: bool,
    ) -> Result<bool, HttpError> {
        let (stream, capacity, credential) =
            (self.position, &self.host.capacity, credentials.clone().into_credential());
        let verdict = capacity.ask((), move |authority, reply| {
            authority.admit_listener(stream, credential, needs_principal, reply)
        });
        verdict.await?.map_err(stream_error)
    }
}

impl Listener {
    pub(super) async fn open(
        route: Arc<Route>,
        credentials: Credentials,
        last_id: Option<String>,
        closing: CancellationToken,
    ) -> Result<Self, HttpError> {
        // The caller is authorized first, so that one who is refused takes no permit.
        let has_principal = route.admit(&credentials, false).await?;
        let full =
            |what, limit| HttpError::busy(&format!("This {what} has its {limit} connections."));
        let permits = [
            Arc::clone(&route.permits)
                .try_acquire_owned()
                .map_err(|_| full("stream", route.policy.max_connections()))?,
            Arc::clone(&route.host_permits)
                .try_acquire_owned()
                .map_err(|_| full("server", MAX_CONNECTIONS as u64))?,
        ];
        let (hub, stream) = (Hub::of(&route), route.position);
        let opened = route
            .host
            .capacity
            .ask((), move |authority, reply| authority.open_stream(stream, last_id, reply));
        let (view, frames) = opened.await?.map_err(stream_error)?;
        let listener = Self {
            credentials,
            has_principal,
            round: Round::new(view),
            waiting: Some(Batch::encode(frames, &route.policy)).filter(|batch| !batch.is_empty()),
            rounds: hub.rounds.clone(),
            frames_left: route.policy.max_frames(),
            is_spent: false,
            last_output: Instant::now(),
            closing,
            _hub: hub,
            permits: Some(permits),
            route,
        };
        listener.note_connection("opened");
        Ok(listener)
    }

    fn note_connection(&self, outcome: &'static str) {
        let Route { policy, permits, telemetry, .. } = &*self.route;
        telemetry.count("stream.connection", &policy.path, outcome);
        let open = policy.max_connections() as usize - permits.available_permits();
        telemetry.level("stream.listeners", &policy.path, open);
    }

    pub(super) fn revision(&self) -> u64 {
        self.round.view.revision()
    }

    /// Waits until `next` has something to say. It may be cancelled.
    pub(super) async fn due(&mut self) {
        let heartbeat = self.last_output + Duration::from_millis(self.route.policy.heartbeat_ms());
        while self.waiting.is_none() && !self.is_spent {
            let is_later = |round: &&Arc<Round>| round.view.is_later_than(&self.round.view);
            let later = self.rounds.borrow_and_update().as_ref().filter(is_later).cloned();
            if let Some(later) = later {
                self.waiting = Some(later.since(&self.round, &self.route).await)
                    .filter(|batch| !batch.is_empty());
                self.round = later;
                continue;
            }
            tokio::select! {
                biased;
                () = self.closing.cancelled() => return,
                () = sleep_until(heartbeat) => return,
                Ok(()) = self.rounds.changed() => {}
            }
        }
    }

    /// What to write next. The caller is authorized after the view was taken, so no frame shows
    /// what came after a right was taken away.
    pub(super) async fn next(&mut self) -> Result<Output, End> {
        self.authorize().await?;
        self.last_output = Instant::now();
        let Some(batch) = self.waiting.take() else { return Ok(Output::Heartbeat) };
        self.waiting =
            (!batch.rest.is_empty()).then(|| Batch::encode(batch.rest.clone(), &self.route.policy));
        let (delivery, is_last) = batch.within(self.frames_left);
        self.frames_left = self.frames_left.saturating_sub(delivery.count as u64);
        self.is_spent = is_last;
        self.route.telemetry.count("stream.write", &self.route.policy.path, "frames");
        Ok(Output::Frames(delivery))
    }

    /// Whether the connection may go on.
    pub(super) async fn authorize(&self) -> Result<(), End> {
        if self.is_spent {
            return Err(End::Spent);
        }
        if self.closing.is_cancelled() {
            return Err(End::Draining);
        }
        self.authorize_output().await
    }

    /// Checks the caller alone, since an invocation that has begun is still answered while the
    /// server drains.
    pub(super) async fn authorize_output(&self) -> Result<(), End> {
        self.route
            .admit(&self.credentials, self.has_principal)
            .await
            .map(drop)
            .map_err(End::Refused)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.permits = None;
        self.note_connection("closed");
    }
}
