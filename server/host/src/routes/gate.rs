//! The bounds between the network and the authority: on waiting requests, on their bytes, and on
//! transfers.

use std::sync::Arc;
use std::time::Duration;

use axiom_runtime::authority::Authority;
use axiom_runtime::telemetry::Telemetry;
use axum::body::{Body, HttpBody};
use axum::http::{HeaderMap, StatusCode};
use futures::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::answer::Refusal;
use super::head::refuse_encoded;
use crate::HttpSettings;
use crate::driver::{Driver, Place, Reply};

/// For the bodies of all the requests that are being read or wait for an answer.
const MAX_WAITING_BYTES: usize = 64 << 20;
pub(super) const CHUNK_BYTES: usize = 128 << 10;

pub(super) struct Gate {
    driver: Arc<Driver>,
    requests: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
    transfers: Arc<Semaphore>,
    max_body_bytes: usize,
    body_timeout: Duration,
    pub idle_timeout: Duration,
}

/// The room that a body takes, until this is dropped.
pub(super) type Room = Option<OwnedSemaphorePermit>;

impl Gate {
    pub(super) fn new(driver: Arc<Driver>, settings: &HttpSettings, max_waiting: usize) -> Self {
        let bound = |count: usize| Arc::new(Semaphore::new(count.min(Semaphore::MAX_PERMITS)));
        let HttpSettings { max_body_bytes, body_timeout, idle_timeout, max_transfers, .. } =
            *settings;
        Self {
            driver,
            requests: bound(max_waiting),
            bytes: bound(MAX_WAITING_BYTES.max(max_body_bytes.saturating_mul(16))),
            transfers: bound(max_transfers),
            max_body_bytes,
            body_timeout,
            idle_timeout,
        }
    }

    /// The job keeps its place in the queue, and `held`, until it is answered: even if its caller
    /// has hung up.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        held: impl Send + 'static,
        job: impl FnOnce(&mut Authority, Reply<T>) + Send + 'static,
    ) -> Result<T, Refusal> {
        self.ask_at(Place::Apart, held, job).await
    }

    pub(super) async fn ask_at<T: Send + 'static>(
        &self,
        place: Place,
        held: impl Send + 'static,
        job: impl FnOnce(&mut Authority, Reply<T>) + Send + 'static,
    ) -> Result<T, Refusal> {
        if !self.driver.is_serving() {
            return Err(Refusal::busy("The server is starting or stopping."));
        }
        let ticket = Arc::clone(&self.requests).try_acquire_owned();
        let ticket = ticket.map_err(|_| Refusal::busy("Too many requests are waiting."))?;
        let answer = self.driver.ask_at(place, |authority, reply| {
            let release = move |value| {
                drop((ticket, held));
                reply(value);
            };
            job(authority, Box::new(release));
        });
        answer.await.ok_or_else(|| {
            let message = "The authority failed. Repeat the request with the same request id.";
            Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "AUTHORITY_STOPPED", message)
        })
    }

    pub(super) fn telemetry(&self) -> &Telemetry {
        &self.driver.telemetry
    }

    pub(super) fn begin_transfer(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        let place = Arc::clone(&self.transfers).try_acquire_owned();
        place.map_err(|_| Refusal::busy("Too many uploads and downloads are in progress."))
    }

    /// Room is taken as the bytes arrive, so announcing a body holds none.
    pub(super) async fn read(
        &self,
        headers: &HeaderMap,
        body: Body,
    ) -> Result<(Vec<u8>, Room), Refusal> {
        refuse_encoded(headers)?;
        let limit = self.max_body_bytes;
        let too_large = || {
            let message = format!("A body may have at most {limit} bytes.");
            Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "MALFORMED_REQUEST", message)
        };
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let read_all = async {
            let (mut chunks, mut bytes, mut room) =
                (body.into_data_stream(), Vec::new(), Room::None);
            while let Some(chunk) = chunks.next().await {
                let chunk = chunk.map_err(|_| Refusal::cut_short())?;
                if bytes.len() + chunk.len() > limit {
                    return Err(too_large());
                }
                let more = Arc::clone(&self.bytes).try_acquire_many_owned(chunk.len() as u32);
                let mut more = more.map_err(|_| Refusal::busy("Too many bytes are waiting."))?;
                room.take().into_iter().for_each(|earlier| more.merge(earlier));
                room = Some(more);
                bytes.extend_from_slice(&chunk);
            }
            Ok((bytes, room))
        };
        tokio::time::timeout(self.body_timeout, read_all).await.map_err(|_| Refusal::too_slow())?
    }
}

pub(super) fn text(body: &[u8]) -> Result<&str, Refusal> {
    let text = str::from_utf8(body).map_err(|error| {
        Refusal::malformed(format!("The body is not UTF-8, from byte {} on.", error.valid_up_to()))
    })?;
    Ok(text.trim_start_matches('\u{feff}'))
}
