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

use super::answer::HttpError;
use super::head::refuse_encoded;
use crate::HttpSettings;
use crate::driver::{Driver, ResultCallback, RunOn};

/// The limit on the bodies of all requests that are being read or wait for an answer.
const MAX_WAITING_BYTES: usize = 64 << 20;
pub(super) const CHUNK_BYTES: usize = 128 << 10;

pub(super) struct Capacity {
    driver: Arc<Driver>,
    requests: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
    transfers: Arc<Semaphore>,
    max_body_bytes: usize,
    body_timeout: Duration,
    pub idle_timeout: Duration,
}

/// A body's share of `MAX_WAITING_BYTES`, which it holds until this is dropped.
pub(super) type BodyPermit = Option<OwnedSemaphorePermit>;

impl Capacity {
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

    /// Has the authority run `job`. The job counts as waiting and keeps `held` until it is
    /// answered, even if its caller has hung up.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        held: impl Send + 'static,
        job: impl FnOnce(&mut Authority, ResultCallback<T>) + Send + 'static,
    ) -> Result<T, HttpError> {
        self.ask_at(RunOn::AuthorityThread, held, job).await
    }

    pub(super) async fn ask_at<T: Send + 'static>(
        &self,
        run_on: RunOn,
        held: impl Send + 'static,
        job: impl FnOnce(&mut Authority, ResultCallback<T>) + Send + 'static,
    ) -> Result<T, HttpError> {
        if !self.driver.is_serving() {
            return Err(HttpError::busy("The server is starting or stopping."));
        }
        let ticket = Arc::clone(&self.requests).try_acquire_owned();
        let ticket = ticket.map_err(|_| HttpError::busy("Too many requests are waiting."))?;
        let answer = self.driver.ask_at(run_on, |authority, reply| {
            let release = move |value| {
                drop((ticket, held));
                reply(value);
            };
            job(authority, Box::new(release));
        });
        answer.await.ok_or_else(|| {
            let message = "The authority failed. Repeat the request with the same request id.";
            HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, "AUTHORITY_STOPPED", message)
        })
    }

    pub(super) fn telemetry(&self) -> &Telemetry {
        &self.driver.telemetry
    }

    pub(super) fn begin_transfer(&self) -> Result<OwnedSemaphorePermit, HttpError> {
        let permit = Arc::clone(&self.transfers).try_acquire_owned();
        permit.map_err(|_| HttpError::busy("Too many uploads and downloads are in progress."))
    }

    /// Reads a whole body. Its bytes count as they arrive, so that announcing a large body takes
    /// nothing from others.
    pub(super) async fn read(
        &self,
        headers: &HeaderMap,
        body: Body,
    ) -> Result<(Vec<u8>, BodyPermit), HttpError> {
        refuse_encoded(headers)?;
        let limit = self.max_body_bytes;
        let too_large = || {
            let message = format!("A body may have at most {limit} bytes.");
            HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, "MALFORMED_REQUEST", message)
        };
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let read_all = async {
            let (mut chunks, mut bytes, mut body_permit) =
                (body.into_data_stream(), Vec::new(), BodyPermit::None);
            while let Some(chunk) = chunks.next().await {
                let chunk = chunk.map_err(|_| HttpError::cut_short())?;
                if bytes.len() + chunk.len() > limit {
                    return Err(too_large());
                }
                let more = Arc::clone(&self.bytes).try_acquire_many_owned(chunk.len() as u32);
                let mut more = more.map_err(|_| HttpError::busy("Too many bytes are waiting."))?;
                if let Some(earlier) = body_permit.take() {
                    more.merge(earlier);
                }
                body_permit = Some(more);
                bytes.extend_from_slice(&chunk);
            }
            Ok((bytes, body_permit))
        };
        tokio::time::timeout(self.body_timeout, read_all)
            .await
            .map_err(|_| HttpError::too_slow())?
    }
}

pub(super) fn text(body: &[u8]) -> Result<&str, HttpError> {
    let text = str::from_utf8(body).map_err(|error| {
        HttpError::malformed(format!(
            "The body is not UTF-8, from byte {} on.",
            error.valid_up_to()
        ))
    })?;
    Ok(text.trim_start_matches('\u{feff}'))
}
