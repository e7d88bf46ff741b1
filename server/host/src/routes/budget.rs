//! Sending answers of any size, within a bound on the bytes that slow readers keep in memory.
//!
//! A large answer is written out as its reader takes it, and until then it keeps its values alive.
//! So it counts against a budget, by its size. An answer that exists is never refused, since its
//! action has run. Instead, a request of a kind whose answers have been large waits for its share
//! of the budget before it runs, and while the budget is short, a reader that has stalled is cut
//! off.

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
use super::capacity::CHUNK_BYTES;
use crate::connections::Connection;

/// An answer of more bytes than this is large.
pub(super) const MAX_BUFFERED_BYTES: usize = 256 << 10;
/// The budget for all large answers together.
const BUDGET_BYTES: usize = 64 << 20;
/// No answer counts for more, so that one huge answer does not hold up all others.
const LARGEST_SHARE_BYTES: usize = BUDGET_BYTES / 4;
/// The chunks on their way from the writer to the socket.
const OVERHEAD_BYTES: usize = 4 * CHUNK_BYTES;
/// A reader that takes no chunk for this long has stalled.
const STALL_TIMEOUT: Duration = Duration::from_secs(1);
/// Of a kind that has had no answer yet, this many requests run at once. The others wait to learn
/// the size of the first answer, but only so long, since it may be slow in coming.
const FIRST_REQUESTS: usize = 8;
const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_KINDS: usize = 1024;

#[derive(Default)]
pub(super) struct AnswerBudget {
    usage: Mutex<Usage>,
    changed: Notify,
    hasher: RandomState,
}

#[derive(Default)]
struct Usage {
    taken_bytes: usize,
    /// The size to expect of an answer, by kind of request. It is 0 for a kind whose answers are
    /// small.
    expected_bytes: HashMap<u64, usize>,
    /// For each kind that has had no answer yet: when its first request came, and how many have
    /// come.
    unanswered: HashMap<u64, (Instant, usize)>,
    /// The tickets of the requests that wait for their share.
    waiting: BTreeSet<u64>,
    last_ticket: u64,
    /// The oldest and the newest take turns: nobody starves, and a crowd of stalled readers delays
    /// a newcomer little.
    is_turn_of_newest: bool,
}

/// One answer's share of the budget, which it holds until this is dropped.
pub(super) struct Reservation {
    budget: Arc<AnswerBudget>,
    kind: u64,
    bytes: usize,
    /// Set while it waits for its share.
    ticket: Option<u64>,
}

impl AnswerBudget {
    /// Waits until the budget allows the answer that is to be expected. Requests of one `kind` get
    /// similar answers.
    pub(super) async fn reserve(self: &Arc<Self>, kind: impl Hash) -> Reservation {
        let mut reservation = self.unreserved(kind);
        if let Some(deadline) = self.first_answer_deadline(reservation.kind) {
            _ = timeout_at(
                deadline,
                self.until(|| self.usage.lock().expected_bytes.contains_key(&reservation.kind)),
            )
            .await;
        }
        self.until(|| reservation.try_take()).await;
        reservation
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
        let mut usage = self.usage.lock();
        if usage.expected_bytes.contains_key(&kind) {
            return None;
        }
        // A caller can make up any number of kinds.
        if usage.expected_bytes.len() + usage.unanswered.len() >= MAX_KINDS {
            usage.expected_bytes.clear();
            usage.unanswered.clear();
        }
        let (since, count) = usage.unanswered.entry(kind).or_insert_with(|| (Instant::now(), 0));
        *count += 1;
        (*count > FIRST_REQUESTS).then_some(*since + FIRST_ANSWER_TIMEOUT)
    }

    /// A reservation that takes its share only once its answer is sent.
    pub(super) fn unreserved(self: &Arc<Self>, kind: impl Hash) -> Reservation {
        Reservation {
            budget: Arc::clone(self),
            kind: self.hasher.hash_one(kind),
            bytes: 0,
            ticket: None,
        }
    }

    fn is_short(&self) -> bool {
        let usage = self.usage.lock();
        usage.taken_bytes > BUDGET_BYTES || !usage.waiting.is_empty()
    }
}

impl Reservation {
    /// Takes the expected share, or else joins those who wait. Says whether it has the share.
    fn try_take(&mut self) -> bool {
        let usage = &mut *self.budget.usage.lock();
        let bytes = usage.expected_bytes.get(&self.kind).copied().unwrap_or(0);
        if bytes == 0 && self.ticket.is_none() {
            return true;
        }
        let ticket = *self.ticket.get_or_insert_with(|| {
            usage.last_ticket += 1;
            usage.waiting.insert(usage.last_ticket);
            usage.last_ticket
        });
        let next =
            if usage.is_turn_of_newest { usage.waiting.last() } else { usage.waiting.first() };
        if next != Some(&ticket) || usage.taken_bytes + bytes > BUDGET_BYTES {
            return false;
        }
        usage.waiting.remove(&ticket);
        (usage.taken_bytes, usage.is_turn_of_newest) =
            (usage.taken_bytes + bytes, !usage.is_turn_of_newest);
        (self.bytes, self.ticket) = (bytes, None);
        self.budget.changed.notify_waiters();
        true
    }

    /// Takes the share that the answer turns out to need, even beyond the budget. A small answer
    /// needs none.
    fn settle(&mut self, bytes: usize) {
        let mut usage = self.budget.usage.lock();
        let expected = usage.expected_bytes.get(&self.kind).copied();
        if (expected, self.bytes, bytes) == (Some(0), 0, 0) {
            return;
        }
        usage.taken_bytes = usage.taken_bytes - self.bytes + bytes;
        self.bytes = bytes;
        // One small answer, such as an error, says little about the next, so the expected size is
        // only halved.
        let halved = expected.map(|bytes| bytes / 2).filter(|bytes| *bytes > MAX_BUFFERED_BYTES);
        usage.expected_bytes.insert(self.kind, if bytes > 0 { bytes } else { halved.unwrap_or(0) });
        usage.unanswered.remove(&self.kind);
        self.budget.changed.notify_waiters();
    }

    /// Sends JSON of at most [`MAX_BUFFERED_BYTES`].
    pub(super) fn send_small(mut self, status: StatusCode, json: Vec<u8>) -> Response {
        self.settle(0);
        json_body(status, json.into())
    }

    pub(super) fn send(
        mut self,
        connection: Arc<Connection>,
        status: StatusCode,
        answer: impl Serialize + Send + 'static,
    ) -> Response {
        let mut small = Bounded { writer: Vec::with_capacity(512), bytes_left: MAX_BUFFERED_BYTES };
        if serde_json::to_writer(&mut small, &answer).is_ok() {
            return self.send_small(status, small.writer);
        }
        // Until it has been measured, it counts as one of the largest, unless there is a better
        // guess.
        if self.bytes == 0 {
            self.settle(LARGEST_SHARE_BYTES);
        }
        connection.keep_little_unsent();
        let (chunks, mut arriving) = mpsc::channel(1);
        let writers_connection = Arc::clone(&connection);
        tokio::task::spawn_blocking(move || {
            let mut counter =
                Bounded { writer: io::sink(), bytes_left: LARGEST_SHARE_BYTES - OVERHEAD_BYTES };
            let is_counted = serde_json::to_writer(&mut counter, &answer).is_ok();
            self.settle(LARGEST_SHARE_BYTES - if is_counted { counter.bytes_left } else { 0 });
            let mut writer =
                BufWriter::with_capacity(CHUNK_BYTES, ChunkWriter { chunks, budget: &self.budget });
            if serde_json::to_writer(&mut writer, &answer).is_err() || writer.flush().is_err() {
                writers_connection.hang_up();
            }
            drop((writer.into_parts(), answer));
        });
        let body = stream::poll_fn(move |cx| {
            let chunk = ready!(arriving.poll_recv(cx));
            // A body that ended in the usual way would pass for a whole answer.
            Poll::Ready(if connection.has_hung_up() {
                Some(Err(io::Error::other("cut off")))
            } else {
                chunk.map(Ok)
            })
        });
        json_body(status, Body::from_stream(body))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.bytes > 0 || self.ticket.is_some() {
            let mut usage = self.budget.usage.lock();
            usage.taken_bytes -= self.bytes;
            if let Some(ticket) = self.ticket {
                usage.waiting.remove(&ticket);
            }
            self.budget.changed.notify_waiters();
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

/// Hands chunks to a connection, and fails once its reader has gone, or has stalled while the
/// budget is short.
struct ChunkWriter<'a> {
    chunks: mpsc::Sender<Bytes>,
    budget: &'a AnswerBudget,
}

impl Write for ChunkWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len().min(CHUNK_BYTES);
        let mut chunk = Bytes::copy_from_slice(&bytes[..length]);
        loop {
            match Handle::current().block_on(self.chunks.send_timeout(chunk, STALL_TIMEOUT)) {
                Ok(()) => return Ok(length),
                Err(SendTimeoutError::Timeout(unsent)) if !self.budget.is_short() => chunk = unsent,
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
        let budget = Arc::<AnswerBudget>::default();
        let mut first: Vec<_> =
            (0..FIRST_REQUESTS).map(|_| budget.reserve("new").now_or_never().unwrap()).collect();
        let mut next = Box::pin(budget.reserve("new"));
        assert!((&mut next).now_or_never().is_none());
        first[0].settle(1 << 20);
        assert_eq!(next.await.bytes, 1 << 20);
    }

    #[test]
    fn only_kinds_with_large_answers_wait_and_both_ends_of_the_queue_move() {
        let budget = Arc::<AnswerBudget>::default();
        let reserve = |kind: &'static str| Box::pin(budget.reserve(kind));
        reserve("large").now_or_never().unwrap().settle(LARGEST_SHARE_BYTES);
        let mut held: Vec<_> = (0..4).map(|_| reserve("large").now_or_never().unwrap()).collect();
        assert!(!budget.is_short());

        let mut waiting: Vec<_> = (0..5).map(|number| (number, reserve("large"))).collect();
        assert!(waiting.iter_mut().all(|(_, reservation)| reservation.now_or_never().is_none()));
        assert!(budget.is_short() && reserve("small").now_or_never().is_some());
        let mut admitted = Vec::new();
        for _ in 0..4 {
            held.remove(0);
            waiting.retain_mut(|(number, reservation)| {
                let Some(reservation) = reservation.now_or_never() else { return true };
                admitted.push(*number);
                held.push(reservation);
                false
            });
        }
        assert_eq!(admitted, [0, 4, 1, 3]);
        drop((held, waiting));
        assert_eq!((budget.is_short(), budget.usage.lock().taken_bytes), (false, 0));
    }
}
