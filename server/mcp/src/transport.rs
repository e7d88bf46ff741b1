//! One message per line, as for `axiom rpc`.
//!
//! rmcp's own transport passes over a line that nests deeper than 128 or holds half a surrogate
//! pair, which leaves the client waiting, and gives up on answers a few seconds after the input
//! ends.

use std::collections::{HashSet, VecDeque};
use std::future::ready;
use std::io;
use std::sync::Arc;

use axiom_schema::json;
use axiom_session::CallError;
use axiom_session::locate::without_bom;
use axiom_session::params::check_integers;
use axiom_session::rpc::MAX_BATCH;
use axiom_session::stdio::{Message, Output, Reservation, Skipped, read_line};
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, ErrorData, GetExtensions,
    JsonRpcMessage, ProtocolVersion, RequestId, ServerJsonRpcMessage, ServerResult,
};
use rmcp::service::RoleServer;
use rmcp::transport::Transport;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tokio::sync::{mpsc, watch};

use super::batches::Batches;

/// The one version of the protocol that has batches. A server of that version must take them.
const VERSION_WITH_BATCHES: ProtocolVersion = ProtocolVersion::V_2025_03_26;

/// Attached to a call whose arguments hold an integer that would be rounded. Only their text shows
/// that, and rmcp passes on parsed values.
#[derive(Clone)]
pub(super) struct RoundedArgument(pub CallError);

pub(super) struct LineTransport {
    input: mpsc::Receiver<Result<Message, Skipped>>,
    output: Arc<Output>,
    /// What was read, and rmcp has yet to get.
    decoded: VecDeque<ClientJsonRpcMessage>,
    unanswered: watch::Sender<HashSet<RequestId>>,
    takes_batches: bool,
    batches: Batches,
}

impl LineTransport {
    pub(super) fn from_stdin(output: Arc<Output>) -> io::Result<Self> {
        let (lines, input) = mpsc::channel(1);
        std::thread::Builder::new().name("input".into()).spawn(move || {
            let mut stdin = io::stdin().lock();
            while let Ok(Some(line)) = read_line(&mut stdin) {
                if lines.blocking_send(line).is_err() {
                    break;
                }
            }
        })?;
        let (decoded, unanswered, batches) = Default::default();
        Ok(Self { input, output, decoded, unanswered, takes_batches: false, batches })
    }

    /// For a line that does not come from rmcp. A closed output ends the server at its next answer.
    fn write(&self, line: Option<String>) {
        if let Some(line) = line {
            _ = self.output.send(line);
        }
    }

    /// Queues the messages of a line. Gives the line to answer with at once, if there is one.
    fn take_in(&mut self, Message { bytes, reservation }: Message) -> Option<String> {
        let text = match std::str::from_utf8(&bytes) {
            Ok(text) => json::well_formed(without_bom(text).trim_ascii()),
            Err(error) => {
                return Some(error_line(
                    ErrorData::parse_error(format!("not UTF-8: {error}"), None),
                    None,
                ));
            }
        };
        let reservation = Arc::new(reservation);
        if text.starts_with('[')
            && let Ok(items) = json::parse_shallow::<Vec<&RawValue>>(&text)
        {
            return self.take_in_batch(&items, &reservation);
        }
        decode(&text, &reservation).map(|message| self.decoded.extend(message)).err()
    }

    fn take_in_batch(
        &mut self,
        items: &[&RawValue],
        reservation: &Arc<Reservation>,
    ) -> Option<String> {
        if !self.takes_batches {
            return Some(invalid(
                &format!("a batch needs a session of version {VERSION_WITH_BATCHES}"),
                None,
            ));
        } else if items.is_empty() || items.len() > MAX_BATCH {
            return Some(invalid(&format!("a batch holds from 1 to {MAX_BATCH} messages"), None));
        }
        let (mut answers, mut requests) = (Vec::new(), HashSet::new());
        for item in items {
            let message = decode(item.get(), reservation).unwrap_or_else(|error_line| {
                answers.push(error_line);
                None
            });
            if let Some(JsonRpcMessage::Request(request)) = &message {
                let id = &request.id;
                if matches!(request.request, ClientRequest::InitializeRequest(_)) {
                    answers
                        .push(invalid("`initialize` cannot be part of a batch", Some(id.clone())));
                    continue;
                } else if self.unanswered.borrow().contains(id) || !requests.insert(id.clone()) {
                    answers.push(invalid(
                        "another request that has no answer yet has this id",
                        Some(id.clone()),
                    ));
                    continue;
                }
            }
            self.decoded.extend(message);
        }
        self.batches.begin(answers, requests.into_iter().collect())
    }

    /// Gives the line that is due once this request has its answer, or is cancelled.
    fn settle(&mut self, id: Option<&RequestId>, answer: Option<String>) -> Option<String> {
        let Some(id) = id else { return answer };
        self.unanswered.send_if_modified(|ids| ids.remove(id));
        self.batches.settle(id, answer)
    }

    fn answer(&mut self, message: &ServerJsonRpcMessage) -> io::Result<()> {
        let id = match message {
            JsonRpcMessage::Response(response) => {
                if let ServerResult::InitializeResult(session) = &response.result {
                    self.takes_batches = session.protocol_version == VERSION_WITH_BATCHES;
                }
                Some(&response.id)
            }
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        let line = self.settle(id, Some(serde_json::to_string(message)?));
        line.map_or(Ok(()), |line| self.output.send(line))
    }
}

/// The message, or the answer that refuses it. A notification that cannot be read gets neither.
fn decode(
    text: &str,
    reservation: &Arc<Reservation>,
) -> Result<Option<ClientJsonRpcMessage>, String> {
    let arguments =
        json::member(text, "params").and_then(|params| json::member(params, "arguments"));
    // Some clients write an empty map as null, which rmcp refuses.
    if let Some(null @ "null") = arguments {
        let (before, rest) = text.split_at(null.as_ptr().addr() - text.as_ptr().addr());
        return decode(&[before, "{}", &rest[null.len()..]].concat(), reservation);
    }
    let error = match json::parse::<ClientJsonRpcMessage>(text) {
        Ok(mut message) => {
            if let JsonRpcMessage::Request(request) = &mut message {
                let extensions = request.request.extensions_mut();
                extensions.insert(Arc::clone(reservation));
                if let Some(Err(error)) = arguments.map(|arguments| check_integers(arguments, "")) {
                    extensions.insert(RoundedArgument(error));
                }
            }
            return Ok(Some(message));
        }
        Err(_) if text.is_empty() => return Ok(None),
        Err(error) => error,
    };
    if let Err(error) = json::parse_shallow::<IgnoredAny>(text) {
        return Err(error_line(ErrorData::parse_error(format!("not JSON: {error}"), None), None));
    }
    match json::member(text, "id") {
        None if json::member(text, "method").is_some() => Ok(None),
        id => Err(invalid(&error.message, id.and_then(|id| json::parse_shallow(id).ok()))),
    }
}

fn invalid(cause: &str, id: Option<RequestId>) -> String {
    error_line(ErrorData::invalid_request(format!("invalid request: {cause:.300}"), None), id)
}

fn error_line(error: ErrorData, id: Option<RequestId>) -> String {
    serde_json::json!(ServerJsonRpcMessage::error(error, id)).to_string()
}

impl Transport<RoleServer> for LineTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        // A client that has hung up is not an error. Closing the input ends the server.
        let written = self.answer(&message).inspect_err(|_| self.input.close());
        ready(written.or_else(|error| {
            if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) }
        }))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            let Some(message) = self.decoded.pop_front() else {
                let line = match self.input.recv().await {
                    Some(Ok(message)) => self.take_in(message),
                    Some(Err(skipped)) => Some(invalid(
                        &skipped.cause,
                        skipped.id().and_then(|id| json::parse_shallow(id).ok()),
                    )),
                    None => break,
                };
                self.write(line);
                continue;
            };
            match &message {
                JsonRpcMessage::Request(request) => {
                    self.unanswered.send_modify(|ids| _ = ids.insert(request.id.clone()));
                }
                JsonRpcMessage::Notification(sent) => {
                    if let ClientNotification::CancelledNotification(cancelled) = &sent.notification
                    {
                        let line = self.settle(cancelled.params.request_id.as_ref(), None);
                        self.write(line);
                    }
                }
                // We ask nothing, and a stray answer would end rmcp's handshake.
                _ => continue,
            }
            return Some(message);
        }
        _ = self.unanswered.subscribe().wait_for(HashSet::is_empty).await;
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
