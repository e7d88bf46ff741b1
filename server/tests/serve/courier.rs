//! The courier example, deployed against a service that misbehaves as a test says.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::deployed::{deploy, token};
use crate::peer::{answer, listen, read_request};
use crate::support::*;

pub const QUOTE: &str = r#"{"field_quote_cents": 450}"#;

#[derive(Clone)]
pub enum Reply {
    Bytes(Vec<u8>),
    /// Sends this much, and waits for the client to hang up.
    Stall(&'static str),
    /// Closing with unread input makes the system send a reset.
    Reset,
}

pub fn status(head: &str, body: impl AsRef<[u8]>) -> Reply {
    Reply::Bytes(answer(head, body))
}

pub struct Service {
    pub origin: String,
    /// For the next requests, in order. The last one stays.
    replies: Arc<Mutex<Vec<Reply>>>,
    requests: Arc<Mutex<Vec<String>>>,
    pub stalled: Arc<AtomicUsize>,
}

impl Service {
    pub fn start() -> Self {
        let (replies, requests, stalled) = Default::default();
        let service = Self { origin: String::new(), replies, requests, stalled };
        let (replies, requests, stalled) =
            (service.replies.clone(), service.requests.clone(), service.stalled.clone());
        let port = listen(None, move |_, mut line| {
            let mut script = replies.lock();
            let reply = if script.len() > 1 {
                script.remove(0)
            } else {
                script.first().cloned().unwrap_or(Reply::Reset)
            };
            drop(script);
            let request = if let Reply::Reset = reply {
                line.read(&mut [0]).ok().map(|_| "reset".into())
            } else {
                read_request(&mut line)
            };
            let Some(request) = request else { return };
            let is_stall = usize::from(matches!(reply, Reply::Stall(_)));
            stalled.fetch_add(is_stall, SeqCst);
            requests.lock().push(request);
            _ = match reply {
                Reply::Bytes(bytes) => line.write_all(&bytes),
                Reply::Stall(start) => {
                    line.write_all(start.as_bytes()).and_then(|()| line.read(&mut [0]).map(drop))
                }
                Reply::Reset => Ok(()),
            };
            stalled.fetch_sub(is_stall, SeqCst);
        });
        Self { origin: format!("http://127.0.0.1:{port}"), ..service }
    }

    /// Also forgets the requests so far.
    pub fn will<const N: usize>(&self, replies: [Reply; N]) {
        *self.replies.lock() = replies.into();
        self.requests.lock().clear();
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().clone()
    }
}

pub struct Courier {
    pub folder: Folder,
    pub service: Service,
}

impl Courier {
    /// Unless `edit` says otherwise, nothing times out however slow the machine, and no circuit
    /// opens. It gets the graph's nodes and the policies of quote, book, cancel and tip.
    pub fn new(edit: impl FnOnce(&mut Value, &mut Value)) -> Self {
        let mut graph = parse(include_str!("../../../fixtures/courier.axiom.json"));
        let mut policies = parse(include_str!("../../../fixtures/courier.policies.json"));
        for policy in policies["outbound"].as_array_mut().unwrap() {
            (policy["timeoutMs"], policy["backoffMs"], policy["circuitThreshold"]) =
                (json!(300_000), json!(1), json!(1000));
        }
        policies["streamPolicy"] =
            json!([{"path": "/failures", "transport": "sse", "stateIds": ["state_failures"]}]);
        edit(&mut graph["nodes"], &mut policies["outbound"]);
        let folder = Folder::with(graph.to_string());
        folder.write(&GRAPH.replace(".axiom.", ".policies."), policies.to_string());
        let client = json!({"provider": "httpClient", "origin": {"env": "COURIER"}, "credential": {"env": "CREDENTIAL"},
            "allowLoopback": {"env": "LOOPBACK"}, "idempotencySupported": {"env": "IDEMPOTENT"}});
        deploy(&folder, json!({"integrations": {"integration_courier": client}}));
        Self { folder, service: Service::start() }
    }

    pub fn command(&self) -> std::process::Command {
        let variables = [
            ("COURIER", self.service.origin.as_str()),
            ("CREDENTIAL", "Bearer s3cret"),
            ("LOOPBACK", "true"),
            ("IDEMPOTENT", "true"),
            ("AXIOM_LOG", "warn,axiom=debug"),
        ];
        Server::deployed_command(&self.folder, &variables)
    }

    pub fn serve(&self) -> Server {
        Server::spawn(&mut self.command())
    }
}

pub fn quote_request(town: &str) -> Value {
    invocation(&token("ann"), "action_quote", json!({"param_quote_town": town}))
}

/// `ok`, the policy's code, or else the diagnostic's.
pub fn quote(client: &Client, town: &str) -> String {
    let answer = client.ask(&quote_request(town));
    let policys = answer["diagnostics"][0]["details"]["code"].as_str();
    if answer["ok"] == true { "ok" } else { policys.unwrap_or(code(&answer)) }.into()
}

pub fn failures(server: &Server) -> Vec<String> {
    crate::journal::list(&server.snapshot(&token("ann"))["states"]["state_failures"])
}

/// Asks for the effect `book`, `cancel` or `tip`.
pub fn order(server: &Server, name: &str, argument: impl Into<Value>) {
    let parameter = match name {
        "book" => "param_book_reference",
        "cancel" => "param_cancel_pickup",
        _ => "param_tip_cents",
    };
    let answer = server.invoke(
        &token("ann"),
        &format!("action_{name}"),
        json!({parameter: argument.into()}),
    );
    assert_eq!(answer["ok"], true, "{answer}");
}

/// Orders an effect, and waits for `ok` or its failure's code.
pub fn outcome(server: &Server, name: &str, argument: impl Into<Value>) -> String {
    let successes = || server.log().matches("effect-succeeded").count();
    let before = (successes(), failures(server).len());
    order(server, name, argument);
    wait_until("the effect has ended", || (successes(), failures(server).len()) != before);
    failures(server).into_iter().nth(before.1).unwrap_or_else(|| "ok".into())
}
