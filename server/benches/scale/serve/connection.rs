//! One kept-alive HTTP connection. It does as little as it can, since it shares its cores with the
//! server.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use rustix::event::{PollFd, PollFlags, poll};
use serde_json::{Value, json};

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub fn open(address: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::with_capacity(1 << 16, stream))
    }

    /// Asks for row-level changes, and gives the answer to an action that succeeded.
    pub fn invoke(&mut self, action_id: &str, arguments: Value) -> Value {
        let request = json!({
            "kind": "invoke", "protocol": "axiom.protocol.v1", "changes": "rows",
            "actionId": action_id, "arguments": arguments,
        });
        self.request(&request)
    }

    /// Gives the answer to a request of the protocol, which must succeed.
    pub fn request(&mut self, request: &Value) -> Value {
        self.send(&Self::prepare(request));
        let answer = self.json();
        assert_eq!(answer["ok"], true, "{answer}");
        answer
    }

    /// The text that is sent for a request of the protocol.
    pub fn prepare(request: &Value) -> String {
        let body = request.to_string();
        head("POST /axiom", "application/json", body.len() as u64) + &body
    }

    /// Waits until some of the connections have an answer, and gives their positions.
    pub fn answered(all: &[Self]) -> Vec<usize> {
        let mut sockets: Vec<_> =
            all.iter().map(|it| PollFd::new(it.0.get_ref(), PollFlags::IN)).collect();
        poll(&mut sockets, None).unwrap();
        (0..all.len()).filter(|&at| !sockets[at].revents().is_empty()).collect()
    }

    /// Reads all of an answer, which must be a success. Like pgbench, it parses no row.
    pub fn skim_answer(&mut self) {
        let (mut answer, (_, mut body)) = (Vec::with_capacity(1 << 14), self.answer());
        body.read_to_end(&mut answer).unwrap();
        let is_ok = memchr::memmem::find(&answer, br#""ok":true"#).is_some();
        assert!(is_ok, "{}", String::from_utf8_lossy(&answer));
    }

    /// Gives the reference to the object.
    pub fn upload(
        &mut self,
        path: &str,
        length: u64,
        write_body: impl FnOnce(&mut TcpStream),
    ) -> Value {
        self.send(&head(&format!("POST {path}"), "application/octet-stream", length));
        write_body(self.0.get_mut());
        self.json()["ref"].take()
    }

    /// Gives how many bytes came, or nothing for a refusal.
    pub fn download(&mut self, path: &str) -> Option<u64> {
        self.send(&head(&format!("GET {path}"), "application/octet-stream", 0));
        let (is_ok, mut body) = self.answer();
        Some(io::copy(&mut body, &mut io::sink()).unwrap()).filter(|_| is_ok)
    }

    /// Gives the body of a stream, with its chunks' framing. It has been admitted by then.
    pub fn listen(mut self, path: &str) -> BufReader<TcpStream> {
        self.send(&head(&format!("GET {path}"), "application/json", 0));
        let head: Vec<_> = self
            .0
            .by_ref()
            .lines()
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty())
            .collect();
        assert!(head[0].starts_with("HTTP/1.1 200"), "{head:?}");
        self.0
    }

    pub fn send(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    fn json(&mut self) -> Value {
        let (is_ok, body) = self.answer();
        let text = io::read_to_string(body).unwrap();
        assert!(is_ok, "{text}");
        serde_json::from_str(&text).unwrap()
    }

    fn answer(&mut self) -> (bool, impl Read) {
        let mut lines =
            self.0.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let is_ok =
            lines.next().expect("the server closed the connection").starts_with("HTTP/1.1 200");
        let length =
            lines.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
        (is_ok, self.0.by_ref().take(length.expect("the answer has a length")))
    }
}

fn head(request: &str, media_type: &str, length: u64) -> String {
    format!(
        "{request} HTTP/1.1\r\nhost: localhost\r\ncontent-type: {media_type}\r\ncontent-length: {length}\r\n\r\n"
    )
}
