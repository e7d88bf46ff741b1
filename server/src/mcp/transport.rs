//! One message per line, as for `axiom rpc`.
//!
//! rmcp's own transport passes over a line that nests deeper than 128 or holds half a surrogate pair, which leaves the
//! client waiting, and gives up on answers a few seconds after the input ends.

use std::collections::HashSet;
use std::future::ready;
use std::io;
use std::sync::Arc;

use axiom_schema::json;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ErrorData, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::service::RoleServer;
use rmcp::transport::Transport;
use serde::de::IgnoredAny;
use tokio::sync::{mpsc, watch};

use crate::rpc::output::Output;
use crate::rpc::read_line;
use crate::store::without_bom;

pub(super) struct Lines {
    input: mpsc::Receiver<Result<Vec<u8>, String>>,
    output: Arc<Output>,
    unanswered: watch::Sender<HashSet<RequestId>>,
}

impl Lines {
    pub(super) fn from_stdin(output: Arc<Output>) -> io::Result<Self> {
        let (lines, input) = mpsc::channel(1);
        std::thread::Builder::new().name("input".into()).spawn(move || {
            let mut stdin = io::stdin().lock();
            while read_line(&mut stdin).ok().flatten().is_some_and(|line| lines.blocking_send(line).is_ok()) {}
        })?;
        Ok(Self { input, output, unanswered: watch::Sender::default() })
    }

    fn write(&self, message: &ServerJsonRpcMessage) -> io::Result<()> {
        self.output.send(serde_json::to_string(message)?)
    }

    fn refuse(&self, error: ErrorData, id: Option<RequestId>) -> Option<ClientJsonRpcMessage> {
        // A closed output ends the server at its next answer.
        _ = self.write(&JsonRpcMessage::error(error, id));
        None
    }

    fn decode(&self, line: &[u8]) -> Option<ClientJsonRpcMessage> {
        let text = match std::str::from_utf8(line) {
            Ok(text) => without_bom(text).trim_ascii(),
            Err(error) => return self.refuse(ErrorData::parse_error(format!("not UTF-8: {error}"), None), None),
        };
        let error = match json::parse(&json::well_formed(text)) {
            Ok(message) => return Some(message),
            Err(_) if text.is_empty() => return None,
            Err(error) => error,
        };
        if let Err(error) = json::parse_shallow::<IgnoredAny>(text) {
            return self.refuse(ErrorData::parse_error(format!("not JSON: {error}"), None), None);
        }
        let members = json::members(text).unwrap_or_default();
        let member = |name| members.iter().find(|(key, _)| key == name).map(|&(_, value)| value);
        if member("method").is_some() && member("id").is_none() {
            return None;
        }
        let id = member("id").and_then(|id| json::parse_shallow(id).ok());
        self.refuse(ErrorData::invalid_request(format!("invalid request: {:.300}", error.message), None), id)
    }

    fn settle(&self, id: Option<&RequestId>) {
        self.unanswered.send_if_modified(|ids| id.is_some_and(|id| ids.remove(id)));
    }
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        match &message {
            JsonRpcMessage::Response(response) => self.settle(Some(&response.id)),
            JsonRpcMessage::Error(error) => self.settle(error.id.as_ref()),
            _ => {}
        }
        // A client that has hung up is no failure: the closed input ends the server.
        let written = self.write(&message).inspect_err(|_| self.input.close());
        ready(written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) }))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while let Some(line) = self.input.recv().await {
            let message = match line {
                Ok(line) => self.decode(&line),
                Err(cause) => self.refuse(ErrorData::invalid_request(cause, None), None),
            };
            match &message {
                Some(JsonRpcMessage::Request(request)) => {
                    self.unanswered.send_modify(|ids| _ = ids.insert(request.id.clone()));
                }
                Some(JsonRpcMessage::Notification(sent)) => {
                    if let ClientNotification::CancelledNotification(cancelled) = &sent.notification {
                        self.settle(cancelled.params.request_id.as_ref());
                    }
                }
                // We ask nothing, and a stray answer would end rmcp's handshake.
                _ => continue,
            }
            return message;
        }
        _ = self.unanswered.subscribe().wait_for(HashSet::is_empty).await;
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
