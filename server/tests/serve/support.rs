//! A running `axiom serve`, and a client of it.
#![allow(dead_code, reason = "some of it serves only the tests that need a service")]

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use reqwest::blocking::{RequestBuilder, Response};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

pub use crate::folder::{AXIOM, Folder, GRAPH, STARTER, assert_has, parse};

pub const DEVICE_FEED: &str = include_str!("../../../fixtures/device-feed.axiom.json");
pub const PROTOCOL: &str = "axiom.protocol.v1";
pub const WAIT_LIMIT: Duration = Duration::from_secs(120);

/// `ann` is a member and `root` an admin of the starter; `tess` and `tom` are technicians of the
/// device feed, and `vic` a viewer.
pub fn principals() -> Value {
    let users = [
        ("ann", "member"),
        ("root", "admin"),
        ("tess", "technician"),
        ("tom", "technician"),
        ("vic", "viewer"),
    ];
    let user = |(name, role)| {
        (name, json!({"field_user_id": format!("user-{name}"), "field_user_role": role}))
    };
    users.map(user).into_iter().collect()
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + WAIT_LIMIT;
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The code of an answer's first diagnostic.
pub fn code(answer: &Value) -> &str {
    answer["diagnostics"][0]["code"].as_str().unwrap_or_default()
}

#[track_caller]
pub fn status_and_json(response: Response) -> (u16, Value) {
    (response.status().as_u16(), parse(&response.text().unwrap()))
}

pub fn invocation(credential: &str, action_id: &str, arguments: Value) -> Value {
    json!({"protocol": PROTOCOL, "kind": "invoke", "credential": credential, "actionId": action_id, "arguments": arguments})
}

/// A payload of the device feed's `event_reading`, for the boiler.
pub fn reading(id: &str, celsius: u32) -> Value {
    json!({"field_reading_id": id, "field_reading_device": "boiler", "field_reading_celsius": celsius})
}

/// Dropping it is a `kill -9`. It derefs to its client.
pub struct Server {
    process: Child,
    log: NamedTempFile,
    pub admin: Option<Client>,
    client: Client,
}

impl Server {
    /// A development server of the folder's [`GRAPH`], with the [`principals`].
    #[track_caller]
    pub fn development(folder: &Folder) -> Self {
        folder.write("principals.json", principals().to_string());
        Self::start(folder, &["--principals", "principals.json"])
    }

    #[track_caller]
    pub fn start(folder: &Folder, arguments: &[&str]) -> Self {
        Self::spawn(&mut Self::command(folder, arguments))
    }

    /// Serves the folder's [`GRAPH`] on a free port, with its data in `data`.
    pub fn command(folder: &Folder, arguments: &[&str]) -> Command {
        folder.command(
            AXIOM,
            &[&["serve", GRAPH, "--listen", "127.0.0.1:0", "--data", "data"], arguments].concat(),
        )
    }

    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        Self::try_spawn(command)
            .unwrap_or_else(|stderr| panic!("the server did not start:\n{stderr}"))
    }

    /// Waits until it listens, or gives its stderr once it has ended.
    pub fn try_spawn(command: &mut Command) -> Result<Self, String> {
        let log = NamedTempFile::new().unwrap();
        let mut process = command.stderr(log.reopen().unwrap()).spawn().unwrap();
        let mut line = String::new();
        let mut stdout = BufReader::new(process.stdout.as_mut().unwrap());
        stdout.read_line(&mut line).unwrap();
        // Both lines come in one write.
        let admin = String::from_utf8_lossy(stdout.buffer())
            .trim_end()
            .strip_prefix("admin on ")
            .map(Client::new);
        let url = line.trim_end().strip_prefix("listening on ");
        let server = Self { process, log, admin, client: Client::new(url.unwrap_or_default()) };
        if url.is_some() { Ok(server) } else { Err(server.log()) }
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Its stderr so far.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// `name` is as `kill -s` takes it.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// The exit status, or `None` if a signal ended it.
    pub fn wait(&mut self) -> Option<i32> {
        wait_until("the server has ended", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap().code()
    }

    /// Sends SIGTERM, and expects a clean exit.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal("TERM");
        assert_eq!(self.wait(), Some(0), "{}", self.log());
    }
}

impl std::ops::Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// A clone may outlive its server.
#[derive(Clone)]
pub struct Client {
    /// `http://HOST:PORT`.
    pub url: String,
    pub http: reqwest::blocking::Client,
}

impl Client {
    pub fn new(url: &str) -> Self {
        // Loading the system's certificates takes longer than most tests.
        let http =
            reqwest::blocking::Client::builder().tls_certs_only([]).no_proxy().timeout(WAIT_LIMIT);
        Self { url: url.into(), http: http.build().unwrap() }
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("{}{path}", self.url))
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.url))
    }

    /// Sends a protocol request. It fails if the server is gone.
    pub fn try_ask(&self, request: &Value) -> reqwest::Result<(u16, Value)> {
        let response = self.post("/axiom").body(request.to_string()).send()?;
        Ok((response.status().as_u16(), parse(&response.text()?)))
    }

    /// The answer, which must come with 200.
    #[track_caller]
    pub fn ask(&self, request: &Value) -> Value {
        let (status, answer) = self.try_ask(request).unwrap();
        assert_eq!(status, 200, "{answer}");
        answer
    }

    #[track_caller]
    pub fn invoke(&self, credential: &str, action_id: &str, arguments: Value) -> Value {
        self.ask(&invocation(credential, action_id, arguments))
    }

    /// `{revision, states}`.
    #[track_caller]
    pub fn snapshot(&self, credential: &str) -> Value {
        self.ask(&json!({"protocol": PROTOCOL, "kind": "snapshot", "credential": credential}))["snapshot"].take()
    }

    pub fn upload(&self, credential: &str, storage_id: &str, media_type: &str) -> RequestBuilder {
        self.post(&format!("/axiom/blob/{storage_id}"))
            .bearer_auth(credential)
            .header("content-type", media_type)
    }

    pub fn download(&self, credential: &str, storage_id: &str, key: &str) -> Response {
        self.get(&format!("/axiom/blob/{storage_id}/{key}")).bearer_auth(credential).send().unwrap()
    }

    /// A connection that has sent `text`, for what a well-behaved client never does.
    pub fn raw(&self, text: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        socket.set_read_timeout(Some(WAIT_LIMIT)).unwrap();
        socket.write_all(text.as_bytes()).unwrap();
        socket
    }

    /// The whole answer to a body of text that does not announce its length. reqwest would lose an
    /// early one.
    pub fn post_chunked(&self, path: &str, credential: &str, body: &str) -> String {
        rest_of(self.raw(&format!(
            "POST {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {credential}\r\nconnection: close\r\n\
             content-type: text/plain\r\ntransfer-encoding: chunked\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n",
            body.len()
        )))
    }

    /// An upload of text to the device feed that was admitted, and waits for its body of 4 bytes.
    pub fn stalled_upload(&self, credential: &str) -> TcpStream {
        let head = format!(
            "POST /axiom/blob/storage_files HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {credential}\r\n\
             content-type: text/plain\r\ncontent-length: 4\r\nexpect: 100-continue\r\nconnection: close\r\n\r\n"
        );
        let mut socket = self.raw(&head);
        let mut interim = [0; 25];
        // The sweep at the start takes a place in the queue.
        wait_until("the upload has a place", || {
            socket.read_exact(&mut interim).unwrap();
            let is_busy = interim.starts_with(b"HTTP/1.1 503");
            if is_busy {
                socket = self.raw(&head);
            }
            !is_busy
        });
        assert_eq!(String::from_utf8_lossy(&interim), "HTTP/1.1 100 Continue\r\n\r\n");
        socket
    }
}

/// All that the server sends until it closes the connection.
pub fn rest_of(mut socket: TcpStream) -> String {
    let mut bytes = Vec::new();
    socket.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}
