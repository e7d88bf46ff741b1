//! The conversation on one WebSocket of live queries.
//!
//! A message is taken from its stream only when the socket has taken those before it. So the
//! backlog of a slow listener stays with the authority, which bounds it.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axiom_runtime::Value;
use axiom_runtime::authority::{LiveStream, public_diagnostic};
use axiom_schema::protocol::{LiveClientFrame, LiveRequest, LiveServerFrame};
use axiom_schema::{Diagnostic, json};
use futures::SinkExt;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{Message, Utf8Bytes};

use super::outgoing::Outgoing;
use crate::connections::TimedSocket;
use crate::routes::Host;
use crate::routes::answer::HttpError;
use crate::routes::credentials::Credentials;
use crate::routes::websocket::{self, Close, Socket, receive};

const MAX_STREAMS: usize = 64;
const MAX_ID_BYTES: usize = 256;
/// The limit on a client's frame.
const MAX_FRAME_BYTES: usize = 64 << 10;
const READ_BUFFER_BYTES: usize = 1 << 10;
/// What the kernel holds for a listener beyond what the network has taken.
const MAX_UNSENT_BYTES: u32 = 32 << 10;
/// A client's frames are read at one in this time, after a burst of [`BURST`].
const FRAME_GAP: Duration = Duration::from_millis(5);
const BURST: u32 = 256;
/// How long the last frames and the close may take.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Channel {
    host: Arc<Host>,
    credentials: Credentials,
    /// Each with the client's id for it. They take turns to send, from the front.
    streams: VecDeque<(String, LiveStream)>,
    has_news: Arc<Notify>,
    outgoing: Outgoing,
    /// When the frames that have been read would have been, at one in each [`FRAME_GAP`].
    paced_until: Instant,
    /// When it last had a stream, or began.
    last_in_use: Instant,
}

impl Channel {
    pub(super) fn new(host: Arc<Host>, credentials: Credentials) -> Self {
        let (streams, has_news, outgoing) = Default::default();
        let (paced_until, last_in_use) = (Instant::now(), Instant::now());
        Self { host, credentials, streams, has_news, outgoing, paced_until, last_in_use }
    }

    pub(super) async fn converse(mut self, socket: &mut TimedSocket) {
        let connection = socket.connection();
        connection.set_write_timeout(self.host.live.stall_timeout);
        connection.limit_unsent(MAX_UNSENT_BYTES);
        self.note_connection("opened", self.host.live.count.fetch_add(1, Relaxed) + 1);
        let mut socket = websocket::open(socket, READ_BUFFER_BYTES, MAX_FRAME_BYTES).await;
        let close = match connection.closing.run_until_cancelled(self.exchange(&mut socket)).await {
            Some(Err(close)) => close,
            None => Close::with(CloseCode::Away, "AUTHORITY_STOPPED"),
        };
        self.streams.clear();
        let outcome = if close.is_stalled() { "stalled" } else { "closed" };
        self.note_connection(outcome, self.host.live.count.fetch_sub(1, Relaxed) - 1);

        // With the limit lifted, the kernel takes the close even for a listener that has stalled,
        // which then finds it if it ever reads on.
        connection.limit_unsent(i32::MAX as u32);
        connection.set_write_timeout(CLOSE_TIMEOUT);
        let say_goodbye = async {
            if self.outgoing.write(&mut socket).await.is_ok() {
                close.send(&mut socket).await;
            }
        };
        _ = timeout(CLOSE_TIMEOUT, say_goodbye).await;
    }

    fn note_connection(&self, outcome: &'static str, count: usize) {
        let telemetry = self.host.capacity.telemetry();
        telemetry.count("live.connection", "", outcome);
        telemetry.level("live.connections", "", count);
    }

    async fn exchange(&mut self, socket: &mut Socket<'_>) -> Result<Infallible, Close> {
        let (heartbeat, stall_timeout) = (self.host.live.heartbeat, self.host.live.stall_timeout);
        let (mut ping_due, mut pong_due) = (Instant::now() + heartbeat, None);
        loop {
            let had_streams = !self.streams.is_empty();
            tokio::select! {
                text = receive_in_turn(socket, self.paced_until, pong_due) => {
                    pong_due = None;
                    self.paced_until = self.paced_until.max(Instant::now()) + FRAME_GAP;
                    if let Some(text) = text? {
                        self.take_frame(&text).await;
                    }
                }
                () = self.has_news.notified() => self.take_news(),
                () = sleep_until(ping_due) => {
                    self.check_in_use()?;
                    socket.feed(Message::Ping(Default::default())).await?;
                    ping_due = Instant::now() + heartbeat;
                    pong_due.get_or_insert(Instant::now() + stall_timeout);
                }
            }
            if had_streams {
                self.last_in_use = Instant::now();
            }
            self.outgoing.write(socket).await?;
        }
    }

    /// A channel needs no credential, so one without a stream must not keep its place for ever.
    fn check_in_use(&self) -> Result<(), Close> {
        if self.streams.is_empty() && self.last_in_use.elapsed() >= self.host.capacity.idle_timeout
        {
            return Err(Close::with(CloseCode::Normal, "STREAM_ENDED"));
        }
        Ok(())
    }

    fn take_news(&mut self) {
        let mut silent_count = 0;
        while silent_count < self.streams.len()
            && let Some((id, stream)) = self.streams.pop_front()
        {
            match stream.take() {
                Some(news) if news.is_end() => self.outgoing.add(&LiveServerFrame::Closed { id }),
                Some(news) => {
                    silent_count = 0;
                    self.outgoing.add_news(&id, news);
                    self.streams.push_back((id, stream));
                }
                None => {
                    silent_count += 1;
                    self.streams.push_back((id, stream));
                }
            }
            if self.outgoing.is_full() {
                return self.has_news.notify_one();
            }
        }
    }

    async fn take_frame(&mut self, text: &str) {
        let text = json::well_formed(text);
        match LiveClientFrame::parse(&text) {
            Ok(LiveClientFrame::Open { id, request } | LiveClientFrame::Resume { id, request }) => {
                match self.open(&id, request).await {
                    Ok(stream) => {
                        self.streams.push_back((id, stream));
                        self.take_news();
                    }
                    Err(why) => self.refuse(Some(id), why),
                }
            }
            Ok(LiveClientFrame::Close { id }) => {
                self.streams.retain(|(other, _)| *other != id);
                self.outgoing.add(&LiveServerFrame::Closed { id });
            }
            Err(mut error) => {
                let id = json::member(&text, "id").and_then(|id| json::parse_shallow(id).ok());
                self.refuse(id, error.diagnostics.remove(0));
            }
        }
    }

    fn refuse(&mut self, id: Option<String>, why: Diagnostic) {
        let Diagnostic { code, message, .. } = public_diagnostic(why);
        self.outgoing.add(&LiveServerFrame::Error { id, code: code.into_owned(), message });
    }

    async fn open(
        &self,
        id: &str,
        mut request: LiveRequest<Value>,
    ) -> Result<LiveStream, Diagnostic> {
        if id.len() > MAX_ID_BYTES {
            let message = format!("The id of a stream may have at most {MAX_ID_BYTES} bytes.");
            return Err(Diagnostic::error("MALFORMED_REQUEST", message));
        }
        if self.streams.iter().any(|(other, _)| other == id) {
            let message = "A stream with this id is open. Close it first, or choose another id.";
            return Err(Diagnostic::error("LIVE_QUERY_STREAM_EXISTS", message));
        }
        if self.streams.len() >= MAX_STREAMS {
            let message = format!("A connection may have {MAX_STREAMS} streams open.");
            return Err(Diagnostic::error("LIVE_QUERY_TOO_MANY_STREAMS", message));
        }
        let credentials = self.credentials.clone().with(request.credential.take());
        request.credential = credentials.map_err(|HttpError(_, why)| why)?.into_credential();
        let has_news = Arc::clone(&self.has_news);
        let _asking = self.host.live.asking.acquire().await;
        let opened = self.host.capacity.ask((), move |authority, reply| {
            authority.open_live_query(request, move || has_news.notify_one(), reply);
        });
        match opened.await {
            Ok(outcome) => outcome,
            Err(HttpError(_, why)) if why.code == "AUTHORITY_BUSY" => Err(why),
            Err(_) => {
                let message = "The authority failed. Open the stream again.";
                Err(Diagnostic::error("LIVE_QUERY_STREAM_FAILED", message))
            }
        }
    }
}

/// A client that sends too fast is read later, and loses nothing.
async fn receive_in_turn(
    socket: &mut Socket<'_>,
    paced_until: Instant,
    pong_due: Option<Instant>,
) -> Result<Option<Utf8Bytes>, Close> {
    let burst = FRAME_GAP * BURST;
    if paced_until > Instant::now() + burst {
        sleep_until(paced_until - burst).await;
    }
    receive(socket, pong_due).await
}
