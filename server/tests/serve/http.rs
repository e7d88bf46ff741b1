//! Requests that ordinary clients and proxies send, and readers that stall.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use aws_lc_rs::hmac;
use serde_json::{Value, json};

use crate::deployed::{deploy, token};
use crate::protocol::add_task;
use crate::support::*;

const ROUNDED: u64 = (1 << 53) + 1;

fn on_the_wire(request: &Value) -> String {
    let body = request.to_string();
    format!(
        "POST /axiom HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn half_closed(socket: TcpStream) -> TcpStream {
    socket.shutdown(Shutdown::Write).unwrap();
    socket
}

#[test]
fn a_half_closed_request_is_answered() {
    let folder = Folder::with(STARTER);
    let server = Server::development(&folder);
    for revision in 1..=10 {
        let answer = rest_of(half_closed(server.raw(&on_the_wire(&add_task("Write")))));
        assert_has(&answer, &format!("\"revision\":{revision}"));
    }
}

#[test]
fn a_half_closed_listener_is_served_until_it_has_gone() {
    let folder = Folder::with(include_str!("../../../fixtures/live-board.axiom.json"));
    let stream = json!({"path": "/notes", "transport": "ndjson", "stateIds": ["state_notes"], "maxConnections": 1,
        "heartbeatMs": 300_000});
    folder.write("app.policies.json", json!({"streamPolicy": [stream]}).to_string());
    let server = Server::development(&folder);
    let socket = half_closed(
        server.raw("GET /notes HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer ann\r\n\r\n"),
    );
    let mut frames =
        BufReader::new(socket).lines().map(Result::unwrap).filter(|line| line.starts_with('{'));
    assert_eq!(parse(&frames.next().unwrap())["revision"], 0);
    server.invoke("ann", "action_post", json!({"param_post_text": "Still there"}));
    assert_has(&frames.next().unwrap(), "Still there");
    drop(frames);
    wait_until("its place is free", || {
        server.get("/notes").bearer_auth("ann").send().unwrap().status() == 200
    });
}

#[test]
fn an_idle_connection_outlasts_the_time_that_a_head_may_take() {
    let folder = Folder::with(STARTER);
    deploy(&folder, json!({"limits": {"headerTimeoutMs": 500}}));
    let (server, request) =
        (Server::deployed(&folder, &[]), "GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n");
    let mut socket = server.raw(request);
    let is_answered =
        |socket: &TcpStream| BufReader::new(socket).lines().any(|line| line.unwrap() == "ok");
    assert!(is_answered(&socket));
    // A connection that is opened later and stays silent shows that the time for a head has passed.
    assert_eq!(rest_of(server.raw("")), "");
    socket.write_all(request.as_bytes()).unwrap();
    assert!(is_answered(&socket));
    socket.write_all(b"GET /healthz HT").unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    assert_eq!(rest_of(socket), "");
}

#[test]
fn an_encoded_body_and_a_rounded_integer_are_refused() {
    let folder = Folder::with(DEVICE_FEED);
    let webhook = json!({"path": "/hook", "secret": {"env": "TOKEN_vic"}, "eventId": "event_reading",
        "deliveryId": {"field": "delivery"}});
    deploy(&folder, json!({"webhooks": [webhook]}));
    let server = Server::deployed(&folder, &[]);
    let snapshot = json!({"protocol": PROTOCOL, "kind": "snapshot", "credential": token("vic")});
    for (path, encoding, status) in
        [("/axiom", "gzip", 415), ("/hook", "identity, br", 415), ("/axiom", "Identity", 200)]
    {
        let request =
            server.post(path).header("content-encoding", encoding).body(snapshot.to_string());
        assert_eq!(request.send().unwrap().status(), status);
    }

    let refused = server.invoke(
        &token("tess"),
        "action_attach",
        json!({"param_attach_file": {"size": [ROUNDED]}}),
    );
    assert_eq!(code(&refused), "MALFORMED_REQUEST");
    assert_has(
        &refused.to_string(),
        "in `arguments`, at line 1 column 158: this integer is past 2^53",
    );
    for field in ["field_reading_celsius", "delivery"] {
        let mut payload = reading("r1", 20);
        payload["delivery"] = json!(1);
        payload[field] = json!(ROUNDED);
        let body = payload.to_string();
        let tag = hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, token("vic").as_bytes()),
            body.as_bytes(),
        );
        let (status, answer) = status_and_json(
            server
                .post("/hook")
                .header("x-axiom-signature", hex::encode(tag))
                .body(body)
                .send()
                .unwrap(),
        );
        assert_eq!(status, 400);
        assert_has(&answer.to_string(), &format!("at `body/{field}`, this integer is past 2^53"));
        assert_has(&server.log(), &format!("body/{field}"));
    }
    assert_eq!(server.ask(&snapshot)["snapshot"]["revision"], 0);
    let letters = folder.run(&["data", "dead-letters", "list", "--data", "data"]).exits(0).stdout;
    assert_eq!(letters.matches(&ROUNDED.to_string()).count(), 2, "{letters}");
}

#[test]
fn stalled_readers_of_large_answers_make_room_for_one_that_reads() {
    const SIZE: usize = 15 << 20;
    let folder = Folder::with(STARTER.replace("\"task-1\"", &json!("x".repeat(SIZE)).to_string()));
    deploy(&folder, json!({"limits": {"idleTimeoutMs": 600_000}}));
    let server = Server::deployed(&folder, &[]);
    let request =
        on_the_wire(&json!({"protocol": PROTOCOL, "kind": "snapshot", "credential": token("ann")}));
    // Four such answers fill the room.
    let stalled = [(); 4].map(|()| {
        let socket = server.raw(&request);
        socket.peek(&mut [0]).unwrap();
        half_closed(socket)
    });
    assert_eq!(
        server.snapshot(&token("ann"))["states"]["state_tasks"][0]["field_task_id"]
            .as_str()
            .unwrap()
            .len(),
        SIZE
    );
    let is_cut_off = |mut socket: &TcpStream| {
        let mut bytes = Vec::new();
        _ = socket.read_to_end(&mut bytes);
        bytes.len() < SIZE && !bytes.ends_with(b"0\r\n\r\n")
    };
    assert!(stalled.iter().any(is_cut_off));
}
