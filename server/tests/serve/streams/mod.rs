//! The streams of `fixtures/live-board`.

mod access;
mod chromium;
mod clients;
mod frames;
mod limits;
mod socket;

use std::io::{BufRead, BufReader, Lines};
use std::net::TcpStream;

use reqwest::blocking::{RequestBuilder, Response};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, HandshakeError, Message, WebSocket};

use crate::support::*;

const BOARD: &str = include_str!("../../../../fixtures/live-board.axiom.json");
const POLICIES: &str = include_str!("../../../../fixtures/live-board.policies.json");

/// The board, with `settings` in each of its streams.
fn board(settings: Value) -> Folder {
    let (folder, mut policies) = (Folder::with(BOARD), parse(POLICIES));
    for stream in policies["streamPolicy"].as_array_mut().unwrap() {
        stream.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    }
    folder.write("app.policies.json", policies.to_string());
    folder
}

fn serve(settings: Value) -> (Folder, Server) {
    let folder = board(settings);
    let server = Server::development(&folder);
    (folder, server)
}

#[track_caller]
fn post(server: &Client, credential: &str, text: &str) {
    let answer = server.invoke(credential, "action_post", json!({"param_post_text": text}));
    assert_eq!(answer["ok"], true, "{answer}");
}

fn ban_ann(server: &Client) {
    assert_eq!(
        server.invoke("root", "action_ban", json!({"param_ban_user": "user-ann"}))["ok"],
        true
    );
}

/// The texts of the notes that a frame puts.
fn texts(frame: &Value) -> Vec<&str> {
    let rows = frame["rows"]["state_notes"]["put"].as_array().into_iter().flatten();
    rows.map(|row| row[1]["field_note_text"].as_str().unwrap()).collect()
}

/// A reader of server-sent events or of NDJSON.
struct Feed {
    lines: Lines<BufReader<Response>>,
    last_id: Option<String>,
}

impl Feed {
    #[track_caller]
    fn open(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        assert_eq!(response.status(), 200, "{}", response.text().unwrap());
        Self { lines: BufReader::new(response).lines(), last_id: None }
    }

    #[track_caller]
    fn of_ann(server: &Client, path: &str) -> Self {
        Self::open(server.get(path).bearer_auth("ann"))
    }

    #[track_caller]
    fn frame(&mut self) -> Value {
        self.next().expect("the stream has ended")
    }

    /// The code of the error that comes next and last.
    #[track_caller]
    fn end(self) -> String {
        let [last] = &self.collect::<Vec<_>>()[..] else {
            panic!("there should be one more frame")
        };
        code(last).into()
    }
}

impl Iterator for Feed {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        self.lines.by_ref().map(Result::unwrap).find_map(|line| {
            line.strip_prefix("id: ").inspect(|id| self.last_id = Some(id.to_string()));
            Some(line.trim_start_matches("data: ")).filter(|json| json.starts_with('{')).map(parse)
        })
    }
}

struct Socket {
    wire: WebSocket<TcpStream>,
    subprotocol: Option<String>,
}

impl Socket {
    /// Gives the status of a refusal.
    fn open(server: &Client, headers: &[(&'static str, &str)]) -> Result<Self, u16> {
        let mut request =
            format!("{}/socket", server.url.replace("http", "ws")).into_client_request().unwrap();
        headers.iter().for_each(|(name, value)| {
            _ = request.headers_mut().insert(*name, value.parse().unwrap())
        });
        match tungstenite::client(request, server.raw("")) {
            Ok((wire, answer)) => {
                let subprotocol = answer.headers().get("sec-websocket-protocol");
                Ok(Self {
                    wire,
                    subprotocol: subprotocol.map(|name| name.to_str().unwrap().into()),
                })
            }
            Err(HandshakeError::Failure(tungstenite::Error::Http(answer))) => {
                Err(answer.status().as_u16())
            }
            Err(error) => panic!("{error}"),
        }
    }

    /// One that has had its first frame.
    fn of_ann(server: &Client) -> Self {
        let mut socket = Self::open(server, &[("authorization", "Bearer ann")]).unwrap();
        assert_eq!(socket.frame()["kind"], "changes");
        socket
    }

    fn send(&mut self, text: impl ToString) {
        self.wire.send(text.to_string().into()).unwrap();
    }

    fn message(&mut self) -> Message {
        std::iter::repeat_with(|| self.wire.read().unwrap())
            .find(|message| !message.is_ping())
            .unwrap()
    }

    #[track_caller]
    fn frame(&mut self) -> Value {
        parse(self.message().to_text().unwrap())
    }

    /// The code and the reason of the close that comes next.
    #[track_caller]
    fn end(mut self) -> String {
        match self.message() {
            Message::Close(Some(close)) => format!("{} {}", close.code, close.reason),
            other => panic!("{other:?}"),
        }
    }
}
