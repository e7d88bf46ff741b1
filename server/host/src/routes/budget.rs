//! Sending answers of any size, within a bound on the bytes that slow readers keep in memory.
//!
//! A large answer is written out as its reader takes it, and until then it keeps its values alive.
//! So it takes room, by its size. An answer that exists is never refused, since its action has run.
//! Instead, a request of a kind whose answers have been large waits for room before it runs, and
//! while room is short, a reader that has stalled is cut off.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, Hash, RandomState};
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Response;
use bytes::Bytes;
use futures::stream;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::runtime::Handle;
use tokio::sync::mpsc::error::SendTimeoutError;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, timeout_at};

use super::answer::json_body;
use super::gate::CHUNK_BYTES;
use crate::connections::Line;

/// An answer beyond this is large.
const MAX_BUFFERED_BYTES: usize = 256 << 10;
/// For all large answers together.
const ROOM_BYTES: usize = 64 << 20;
/// No answer counts for more, so that one huge answer does not hold up all others.
const LARGEST_SHARE_BYTES: usize = ROOM_BYTES / 4;
/// The chunks on their way from the writer to the socket.
const OVERHEAD_BYTES: usize = 4 * CHUNK_BYTES;
/// A reader that takes no chunk for this long has stalled.
const STALL: Duration = Duration::from_secs(1);
/// Of a kind that has had no answer yet, this many requests run at once. The others wait to learn
/// the size of the first answer, but only so long, since it may be slow in coming.
const FIRST_REQUESTS: usize = 8;
const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_KINDS: usize = 1024;

#[derive(Default)]
pub(super) struct Outflow {
    ledger: Mutex<Ledger>,
    changed: Notify,
    hasher: RandomState,
}

#[derive(Default)]
struct Ledger {
    taken_bytes: usize,
    /// By kind of request. It is 0 for one whose answers are small.
    expected_bytes: HashMap<u64, usize>,
    /// For each kind that has had no answer yet: when its first request came, and how many have
    /// come.
    unanswered: HashMap<u64, (Instant, usize)>,
    /// The tickets of the requests that wait for room.
    waiting: BTreeSet<u64>,
    last_ticket: u64,
    /// The oldest and the newest take turns: nobody starves, and a crowd of stalled readers delays
    /// a newcomer little.
    is_turn_of_newest: bool,
}

/// The room of one answer, until this is dropped.
pub(super) struct Share {
    outflow: Arc<Outflow>,
    kind: u64,
    bytes: usize,
    /// Set while it waits for room.
    ticket: Option<u64>,
}

impl Outflow {
    /// Waits until there is room for the answer that is to be expected. Requests of one `kind` get
    /// similar answers.
    pub(super) async fn reserve(self: &Arc<Self>, kind: impl Hash) -> Share {
        let mut share = self.unreserved(kind);
        if let Some(deadline) = self.first_answer_deadline(share.kind) {
            _ = timeout_at(
                deadline,
                self.until(|| self.ledger.lock().expected_bytes.contains_key(&share.kind)),
            )
            .await;
        }
        self.until(|| share.try_take()).await;
        share
    }

    async fn until(&self, mut holds: impl FnMut() -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds() {
                return;
            }
            changed.await;
        }
    }

    /// `None` for a request that need not wait for the first answer of its kind.
    fn first_answer_deadline(&self, kind: u64) -> Option<Instant> {
        let mut ledger = self.ledger.lock();
        if ledger.expected_bytes.contains_key(&kind) {
            return None;
        }
        // A caller can make up any number of kinds.
        if ledger.expected_bytes.len() + ledger.unanswered.len() >= MAX_KINDS {
            ledger.expected_bytes.clear();
            ledger.unanswered.clear();
        }
        let (since, count) = ledger.unanswered.entry(kind).or_insert_with(|| (Instant::now(), 0));
        *count += 1;
        (*count > FIRST_REQUESTS).then_some(*since + FIRST_ANSWER_TIMEOUT)
    }

    /// A share that takes its room only once its answer is sent.
    pub(super) fn unreserved(self: &Arc<Self>, kind: impl Hash) -> Share {
        Share {
            outflow: Arc::clone(self),
            kind: self.hasher.hash_one(kind),
            bytes: 0,
            ticket: None,
        }
    }

    fn is_short(&self) -> bool {
        let ledger = self.ledger.lock();
        ledger.taken_bytes > ROOM_BYTES || !ledger.waiting.is_empty()
    }
}

impl Share {
    /// Takes the expected room, or else a place among those who wait.
    fn try_take(&mut self) -> bool {
        let ledger = &mut *self.outflow.ledger.lock();
        let bytes = ledger.expected_bytes.get(&self.kind).copied().unwrap_or(0);
        if bytes == 0 && self.ticket.is_none() {
            return true;
        }
        let ticket = *self.ticket.get_or_insert_with(|| {
            ledger.last_ticket += 1;
            ledger.waiting.insert(ledger.last_ticket);
            ledger.last_ticket
        });
        let next =
            if ledger.is_turn_of_newest { ledger.waiting.last() } else { ledger.waiting.first() };
        if next != Some(&ticket) || ledger.taken_bytes + bytes > ROOM_BYTES {
            return false;
        }
        ledger.waiting.remove(&ticket);
        (ledger.taken_bytes, ledger.is_turn_of_newest) =
            (ledger.taken_bytes + bytes, !ledger.is_turn_of_newest);
        (self.bytes, self.ticket) = (bytes, None);
        self.outflow.changed.notify_waiters();
        true
    }

    /// Takes the room that the answer turns out to need, whether or not it is free. A small answer
    /// needs none.
    fn settle(&mut self, bytes: usize) {
        let mut ledger = self.outflow.ledger.lock();
        let expected = ledger.expected_bytes.get(&self.kind).copied();
        if (expected, self.bytes, bytes) == (Some(0), 0, 0) {
            return;
        }
        ledger.taken_bytes = ledger.taken_bytes - self.bytes + bytes;
        self.bytes = bytes;
        // One small answer, such as a refusal, says little about the next.
        let halved = expected.map(|bytes| bytes / 2).filter(|bytes| *bytes > MAX_BUFFERED_BYTES);
        ledger
            .expected_bytes
            .insert(self.kind, if bytes > 0 { bytes } else { halved.unwrap_or(0) });
        ledger.unanswered.remove(&self.kind);
        self.outflow.changed.notify_waiters();
    }

    pub(super) fn send(
        mut self,
        line: Arc<Line>,
        status: StatusCode,
        answer: impl Serialize + Send + 'static,
    ) -> Response {
        let mut small = Bounded { writer: Vec::with_capacity(512), bytes_left: MAX_BUFFERED_BYTES };
        if serde_json::to_writer(&mut small, &answer).is_ok() {
            self.settle(0);
            return json_body(status, small.writer.into());
        }
        // Until it has been measured, it counts as one of the largest, unless there is a better
        // guess.
        if self.bytes == 0 {
            self.settle(LARGEST_SHARE_BYTES);
        }
        line.keep_little_unsent();
        let (chunks, mut arriving) = mpsc::channel(1);
        let writers_line = Arc::clone(&line);
        tokio::task::spawn_blocking(move || {
            let mut counter =
                Bounded { writer: io::sink(), bytes_left: LARGEST_SHARE_BYTES - OVERHEAD_BYTES };
            let is_counted = serde_json::to_writer(&mut counter, &answer).is_ok();
            self.settle(LARGEST_SHARE_BYTES - if is_counted { counter.bytes_left } else { 0 });
            let mut writer =
                BufWriter::with_capacity(CHUNK_BYTES, Outlet { chunks, outflow: &self.outflow });
            if serde_json::to_writer(&mut writer, &answer).is_err() || writer.flush().is_err() {
                writers_line.hang_up();
            }
            drop((writer.into_parts(), answer));
        });
        let body = stream::poll_fn(move |cx| {
            let chunk = ready!(arriving.poll_recv(cx));
            // A body that ended in the usual way would pass for a whole answer.
            Poll::Ready(if line.has_hung_up() {
                Some(Err(io::Error::other("cut off")))
            } else {
                chunk.map(Ok)
            })
        });
        json_body(status, Body::from_stream(body))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.bytes > 0 || self.ticket.is_some() {
            let mut ledger = self.outflow.ledger.lock();
            ledger.taken_bytes -= self.bytes;
            self.ticket.map(|ticket| ledger.waiting.remove(&ticket));
            self.outflow.changed.notify_waiters();
        }
    }
}

/// Fails the write that would pass its limit.
struct Bounded<W> {
    writer: W,
    bytes_left: usize,
}

impl<W: Write> Write for Bounded<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.bytes_left =
            self.bytes_left.checked_sub(bytes.len()).ok_or(io::ErrorKind::WriteZero)?;
        self.writer.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Hands chunks to a connection, and fails once its reader has gone, or has stalled while room is
/// short.
struct Outlet<'a> {
    chunks: mpsc::Sender<Bytes>,
    outflow: &'a Outflow,
}

impl Write for Outlet<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len().min(CHUNK_BYTES);
        let mut chunk = Bytes::copy_from_slice(&bytes[..length]);
        loop {
            match Handle::current().block_on(self.chunks.send_timeout(chunk, STALL)) {
                Ok(()) => return Ok(length),
                Err(SendTimeoutError::Timeout(unsent)) if !self.outflow.is_short() => {
                    chunk = unsent
                }
                Err(SendTimeoutError::Timeout(_)) => {
                    tracing::info!(
                        "a reader that had stalled was cut off, to make room for other answers"
                    );
                    return Err(io::ErrorKind::TimedOut.into());
                }
                Err(SendTimeoutError::Closed(_)) => return Err(io::ErrorKind::BrokenPipe.into()),
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_burst_of_a_new_kind_waits_to_learn_the_size_of_its_answers() {
        let outflow = Arc::<Outflow>::default();
        let mut first: Vec<_> =
            (0..FIRST_REQUESTS).map(|_| outflow.reserve("new").now_or_never().unwrap()).collect();
        let mut next = Box::pin(outflow.reserve("new"));
        assert!((&mut next).now_or_never().is_none());
        first[0].settle(1 << 20);
        assert_eq!(next.await.bytes, 1 << 20);
    }

    #[test]
    fn only_kinds_with_large_answers_wait_and_both_ends_of_the_queue_move() {
        let outflow = Arc::<Outflow>::default();
        let reserve = |kind: &'static str| Box::pin(outflow.reserve(kind));
        reserve("large").now_or_never().unwrap().settle(LARGEST_SHARE_BYTES);
        let mut held: Vec<_> = (0..4).map(|_| reserve("large").now_or_never().unwrap()).collect();
        assert!(!outflow.is_short());

        let mut waiting: Vec<_> = (0..5).map(|number| (number, reserve("large"))).collect();
        assert!(waiting.iter_mut().all(|(_, share)| share.now_or_never().is_none()));
        assert!(outflow.is_short() && reserve("small").now_or_never().is_some());
        let mut admitted = Vec::new();
        for _ in 0..4 {
            held.remove(0);
            waiting.retain_mut(|(number, share)| {
                let Some(share) = share.now_or_never() else { return true };
                admitted.push(*number);
                held.push(share);
                false
            });
        }
        assert_eq!(admitted, [0, 4, 1, 3]);
        drop((held, waiting));
        assert_eq!((outflow.is_short(), outflow.ledger.lock().taken_bytes), (false, 0));
    }
}
