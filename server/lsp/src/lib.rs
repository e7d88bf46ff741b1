//! `axiom lsp`: the wire between an editor and `axiom_agent_api::editor`.
//!
//! tower-lsp gives the lifecycle, the routing and the types. Its transport is not used, because it
//! ends at the first message that it cannot decode, and keeps running after `exit`. Here one thread
//! reads, and another runs each handler to its end. So messages take effect in order, and what is
//! sent keeps its order too.

#![warn(unreachable_pub)]

mod backend;
mod capabilities;
mod document;
mod documents;
mod dry_run;
mod editing;
mod frame;
mod generation;
mod lines;
mod look;
mod navigation;
mod paths;
mod project;
mod quirks;
mod state;
mod text;
mod view;

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use axiom_session::CallError;
use axiom_session::stdio::{Output, Reservation, Skipped};
use futures::executor::block_on;
use serde::Serialize;
use tower_lsp::LspService;
use tower_lsp::jsonrpc::{Error, Id, Request, Response};
use tower_service::Service;
use tracing::debug_span;

use backend::Backend;
use frame::Incoming;
use quirks::UriSpellings;

/// How many messages are read ahead of the one that runs.
const READ_AHEAD: usize = 256;

/// Diagnostics wait for a pause in the input, but no longer than this.
const LONGEST_DELAY: Duration = Duration::from_millis(250);

/// How long the input must be idle before the files that were not typed in are judged again. That
/// can take time in proportion to an application, so it is not done between keystrokes.
const IDLE_PAUSE: Duration = Duration::from_millis(100);

/// Not every client watches files, and none does outside its workspace, so included files are also
/// looked at by the clock. The pause between two looks is this many times as long as the last took,
/// within the two bounds below.
const RESCAN_FACTOR: u32 = 50;
const SHORTEST_RESCAN_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_RESCAN_PAUSE: Duration = Duration::from_secs(10);

#[derive(Debug, PartialEq)]
pub enum Ending {
    Orderly,
    ExitWithoutShutdown,
}

/// Serves until `exit` or the end of the input.
pub fn serve_stdio() -> io::Result<Ending> {
    let output = Output::stdout()?;
    let ending = serve(BufReader::new(io::stdin()), |bytes| output.send_bytes(bytes));
    output.finish();
    ending
}

/// As [`serve_stdio`], on any input. `write` is given each message with its header.
pub fn serve(
    mut source: impl BufRead + Send + 'static,
    write: impl FnMut(Vec<u8>) -> io::Result<()>,
) -> io::Result<Ending> {
    let (sender, input) = mpsc::sync_channel(READ_AHEAD);
    // Never joined: after `exit` it may still be waiting for input.
    std::thread::Builder::new().name("input".into()).spawn(move || {
        std::iter::from_fn(|| frame::read(&mut source)).try_for_each(|message| sender.send(message))
    })?;
    let (service, _) = LspService::new(|_| Backend::default());
    Worker::new(service, write).run(&input)
}

/// How many messages the server would find in `source`. None of them is run, which lets a fuzzer
/// test the framing alone.
pub fn count_messages(mut source: impl BufRead) -> usize {
    std::iter::from_fn(|| frame::read(&mut source)).count()
}

struct Worker<W> {
    service: LspService<Backend>,
    write: W,
    spellings: UriSpellings,
    queue: VecDeque<(Incoming, Reservation)>,
    /// The memory reserved for the messages that have run. It is kept until diagnostics are
    /// published, since a text takes most of its memory when it is checked.
    reservations: Vec<Reservation>,
    next_rescan: Instant,
}

impl<W: FnMut(Vec<u8>) -> io::Result<()>> Worker<W> {
    fn new(service: LspService<Backend>, write: W) -> Self {
        Self {
            service,
            write,
            spellings: UriSpellings::default(),
            queue: VecDeque::new(),
            reservations: Vec::new(),
            next_rescan: Instant::now() + SHORTEST_RESCAN_PAUSE,
        }
    }

    fn run(mut self, input: &Receiver<(Incoming, Reservation)>) -> io::Result<Ending> {
        let mut published = Instant::now();
        loop {
            self.queue.extend(input.try_iter().take(READ_AHEAD - self.queue.len()));
            if self.queue.is_empty() || published.elapsed() > LONGEST_DELAY {
                self.between_messages(state::State::publish)?;
                self.reservations.clear();
                published = Instant::now();
            }
            let (message, reservation) = match self.queue.pop_front() {
                Some(message) => message,
                None => {
                    let Some(message) = self.wait(input)? else { return Ok(Ending::Orderly) };
                    published = Instant::now();
                    message
                }
            };
            self.reservations.push(reservation);
            match message {
                Incoming::Call(call) if call.method() == "exit" => {
                    let is_shut_down = self.service.inner().state().is_shut_down;
                    return Ok(if is_shut_down {
                        Ending::Orderly
                    } else {
                        Ending::ExitWithoutShutdown
                    });
                }
                Incoming::Call(call) => self.handle(call)?,
                Incoming::Unreadable(response) => self.send(response)?,
                Incoming::Skipped(skipped) => self.refuse(skipped)?,
                Incoming::Answer => {}
            }
        }
    }

    fn wait(
        &mut self,
        input: &Receiver<(Incoming, Reservation)>,
    ) -> io::Result<Option<(Incoming, Reservation)>> {
        // A client that never pauses must hear of changes on disk too.
        self.rescan_if_due()?;
        let mut received = input.recv_timeout(IDLE_PAUSE);
        if matches!(received, Err(RecvTimeoutError::Timeout)) {
            self.between_messages(state::State::catch_up)?;
        }
        while matches!(received, Err(RecvTimeoutError::Timeout)) {
            if !self.depends_on_included_files() {
                return Ok(input.recv().ok());
            }
            self.rescan_if_due()?;
            received =
                input.recv_timeout(self.next_rescan.saturating_duration_since(Instant::now()));
        }
        Ok(received.ok())
    }

    fn depends_on_included_files(&self) -> bool {
        self.service.inner().state().documents.depends_on_included_files()
    }

    fn rescan_if_due(&mut self) -> io::Result<()> {
        let start = Instant::now();
        if start >= self.next_rescan && self.depends_on_included_files() {
            self.between_messages(state::State::rescan)?;
            let pause = start.elapsed() * RESCAN_FACTOR;
            self.next_rescan =
                Instant::now() + pause.clamp(SHORTEST_RESCAN_PAUSE, LONGEST_RESCAN_PAUSE);
        }
        Ok(())
    }

    fn handle(&mut self, call: Request) -> io::Result<()> {
        let id = call.id().cloned();
        let span = debug_span!("request", method = call.method(), id = id.as_ref().map(display));
        let _entered = span.enter();
        tracing::debug!("received");
        if let Some(id) = id.as_ref().filter(|id| self.is_cancelled(id)) {
            return self.send(Response::from_error(id.clone(), Error::request_cancelled()));
        }
        let closed = self.spellings.note(&call);
        let handled = catch_unwind(AssertUnwindSafe(|| {
            block_on(self.service.call(quirks::normalized(call)))
        }));
        let response = match handled {
            Ok(Ok(Some(response))) => Some(response),
            // tower-lsp leaves a request for an unknown `$/` method unanswered.
            Ok(_) => id.map(|id| Response::from_error(id, Error::method_not_found())),
            Err(panic) => {
                self.service.inner().state().documents.forget_analyses();
                let error = Error {
                    message: CallError::panicked(&*panic).message.into(),
                    ..Error::internal_error()
                };
                id.map(|id| {
                    self.release(&id);
                    Response::from_error(id, error)
                })
            }
        };
        self.flush()?;
        self.spellings.forget(closed);
        response.map_or(Ok(()), |response| self.send(response))
    }

    /// Answers a message that was too large to take.
    fn refuse(&mut self, skipped: Skipped) -> io::Result<()> {
        let outline: serde_json::Value = serde_json::from_str(&skipped.outline).unwrap_or_default();
        if matches!(
            outline["method"].as_str(),
            Some("textDocument/didOpen" | "textDocument/didChange")
        ) && let Ok(uri) =
            serde_json::from_value(outline["params"]["textDocument"]["uri"].clone())
        {
            self.service.inner().state().lose_track_of(uri, &skipped.cause);
            self.flush()?;
        }
        let id = skipped.id().and_then(|id| serde_json::from_str(id).ok()).unwrap_or(Id::Null);
        self.send(Response::from_error(
            id,
            Error { message: skipped.cause.into(), ..Error::invalid_request() },
        ))
    }

    /// Cancels a request that panicked. tower-lsp would otherwise count it as still running, and
    /// refuse its id from then on.
    fn release(&mut self, id: &Id) {
        let cancel =
            Request::build("$/cancelRequest").params(serde_json::json!({"id": id})).finish();
        block_on(self.service.call(cancel)).ok();
    }

    fn is_cancelled(&self, id: &Id) -> bool {
        self.queue.iter().any(|(message, _)| match message {
            Incoming::Call(call) if call.method() == "$/cancelRequest" => {
                call.params().is_some_and(|params| params["id"] == serde_json::json!(id))
            }
            _ => false,
        })
    }

    /// Runs work that no message asked for, and sends what it puts in the outbox.
    fn between_messages(&mut self, work: fn(&mut state::State)) -> io::Result<()> {
        let mut state = self.service.inner().state();
        if !state.is_shut_down && catch_unwind(AssertUnwindSafe(|| work(&mut state))).is_err() {
            state.documents.forget_analyses();
        }
        drop(state);
        self.flush()
    }

    fn flush(&mut self) -> io::Result<()> {
        let outbox = std::mem::take(&mut self.service.inner().state().outbox);
        outbox.into_iter().try_for_each(|message| self.send(message))
    }

    fn send(&mut self, message: impl Serialize) -> io::Result<()> {
        (self.write)(frame::framed(&self.spellings.write(&message)?))
    }
}

#[cfg(test)]
mod tests;
