//! WebSocket and SSE sources.

use std::sync::mpsc;

use axiom_test_services::Certificate;
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};
use tokio_tungstenite::tungstenite::{Message, accept_hdr};

use super::peer::{Http, answer, header, listen};
use super::rig::{Plan, application, json, numbers, with_arguments};

fn events(text: impl AsRef<[u8]>) -> Vec<u8> {
    answer("200 OK\r\ncontent-type: Text/Event-Stream; charset=utf-8", text)
}

fn numbered(range: std::ops::Range<usize>) -> Vec<u8> {
    events(range.map(|number| format!("id: {number}\ndata: \"{number}\"\n\n")).collect::<String>())
}

#[test]
fn sse_resumes_after_the_last_whole_event() {
    let bad = [
        &b"id: 4\ndata: \xff\n\nevent: other\ndata: \"no\"\n\nid: 5\ndata: \""[..],
        &[b'x'; 99],
        b"\"\n\n",
    ]
    .concat();
    let answers = vec![
        events("id: 1\ndata: \"a\"\n\ndata: \"b\"\n\nid: 2\ndata: \"cut"),
        answer("503 Busy", ""),
        events(bad),
        events("id\ndata:\ndata: \"c\"\n\n"),
    ];
    let server = Http::answering(None, answers);
    let plan =
        Plan::new("sse", &server.origin).set("maxMessageBytes", 100).env("credential", "Bearer t");
    let mut rig = plan.set("feeds", json!({"news": {"event": "message"}})).launch();
    rig.wait_for(|_| server.request(4));
    assert_eq!(rig.heard(), ["a", "b", "c"]);
    let requests = server.requests.lock();
    let ids: Vec<_> = requests.iter().map(|request| header(request, "last-event-id")).collect();
    assert_eq!(ids, [None, Some("1"), Some("1"), Some("5"), None]);
    assert!(requests[0].starts_with("GET /news HTTP"));
    assert_eq!(header(&requests[0], "authorization"), Some("Bearer t"));
}

#[test]
fn an_event_id_is_sent_only_to_the_stream_that_gave_it() {
    let count = json!({"kind": "call", "function": "count", "arguments": [{"kind": "ref", "targetId": "heard"}]});
    for (path, last_id) in [("/news", Some("0")), ("/news?page={page}", None)] {
        let server = Http::answering(None, vec![numbered(0..1)]);
        let mut plan =
            Plan::new("sse", &server.origin).set("feeds", json!({"news": {"path": path}}));
        plan.ir["subscriptions"][0]["arguments"] = json!({"page": count});
        let request = plan.launch().wait_for(|_| server.request(1));
        assert!(request.starts_with("GET /news?page=1 "), "{request}");
        assert_eq!(header(&request, "last-event-id"), last_id);
    }
}

#[test]
fn an_event_id_in_any_script_resumes_the_stream() {
    let server = Http::answering(None, vec![events("id: 東京-7\ndata: \"a\"\n\n")]);
    let request = Plan::new("sse", &server.origin).launch().wait_for(|_| server.request(1));
    assert_eq!(header(&request, "last-event-id"), Some("東京-7"));
}

#[test]
fn sse_resumes_after_a_crash_where_the_store_stands() {
    let server = Http::answering(None, vec![numbered(0..3)]);
    let plan = Plan::new("sse", &server.origin);
    plan.launch().applied(3);
    let other = Http::answering(None, vec![numbered(3..4)]);
    let mut rig = Plan { store: plan.store.clone(), ..Plan::new("sse", &other.origin) }.launch();
    assert_eq!(rig.applied(1), numbers(0..4));
    assert_eq!(header(&other.request(0).unwrap(), "last-event-id"), Some("2"));
}

#[test]
fn a_failing_store_loses_nothing_and_keeps_the_order() {
    let server = Http::answering(None, vec![numbered(0..30)]);
    let plan = Plan::new("sse", &server.origin);
    *plan.store.failures_left.lock() = 3;
    let mut rig = plan.launch();
    let resumed = rig.wait_for(|_| server.request(1));
    assert_eq!((rig.heard(), header(&resumed, "last-event-id")), (numbers(0..30), Some("29")));
    assert!(rig.feed().rejected >= 3);
}

#[test]
fn a_burst_never_overfills_the_queue() {
    let (server, mut ir) = (Http::answering(None, vec![numbered(0..500)]), application());
    ir["subscriptions"][0]["delivery"] =
        json!({"maxQueued": 3, "backpressure": "reject", "onFailure": "pause"});
    let mut rig = Plan::new("sse", &server.origin).running(ir).launch();
    assert_eq!((rig.applied(500), rig.feed().rejected), (numbers(0..500), 0));
}

#[test]
fn sse_takes_nothing_but_an_event_stream() {
    let elsewhere = Http::answering(None, vec![]);
    let redirect = answer(&format!("307 Moved\r\nlocation: {}", elsewhere.origin), "");
    let page = answer("200 OK\r\ncontent-type: text/html", "data: \"a\"\n\n");
    for (answer, reason) in [(redirect, "answered 307"), (page, "not text/event-stream")] {
        let failure = Plan::new("sse", Http::answering(None, vec![answer]).origin).failure();
        assert!(failure.contains(reason), "{failure}");
    }
    assert_eq!(elsewhere.request(0), None);
}

#[test]
fn arguments_stay_text_in_a_url() {
    let server = Http::answering(None, vec![]);
    let arguments = [
        ("a", json!("../é?#%")),
        ("b", json!("1&c=2 {a}")),
        ("d&", json!(2.5)),
        ("e", json!(null)),
    ];
    let plan = Plan::new("sse", &server.origin).running(with_arguments(&arguments));
    let request = plan
        .set("feeds", json!({"feed": {"path": "/v1/{a}?b={b}"}}))
        .launch()
        .wait_for(|_| server.request(0));
    let expected = "GET /v1/..%2F%C3%A9%3F%23%25?b=1%26c%3D2%20%7Ba%7D&d%26=2.5 HTTP/1.1";
    assert_eq!(request.lines().next(), Some(expected));
}

/// Each connection is sent back its first message, then `messages`, and is closed.
fn websocket(
    certificate: Option<&Certificate>,
    messages: Vec<Message>,
) -> (Plan, mpsc::Receiver<Request>) {
    let (log, requests) = mpsc::channel();
    let port = listen(certificate, move |_, line| {
        let note = |request: &Request, response: Response| {
            _ = log.send(request.clone());
            Ok(response)
        };
        let Ok(mut line) = accept_hdr(line, note) else { return };
        for message in line.read().into_iter().chain(messages.clone()).chain([Message::Close(None)])
        {
            _ = line.send(message);
        }
        while line.read().is_ok() {}
    });
    let plan =
        Plan::new("websocket", format!("ws{}://127.0.0.1:{port}", certificate.map_or("", |_| "s")));
    (plan.set("feeds", json!({"news": {"send": ["hello"]}})), requests)
}

#[test]
fn a_websocket_skips_what_it_cannot_read_and_asks_again_after_a_reconnect() {
    let large = Message::text(json!("x".repeat(99)).to_string());
    let messages = vec![
        Message::text("{oops"),
        large,
        Message::Ping("?".into()),
        Message::binary(&b"\"bytes\""[..]),
    ];
    let (plan, requests) = websocket(None, messages);
    let plan = plan.running(with_arguments(&[("unit", json!("°C"))])).set("maxMessageBytes", 100);
    let mut rig = plan.env("credential", "Bearer t").launch();
    assert_eq!(rig.applied(4)[..4], ["hello", "bytes", "hello", "bytes"]);
    let request = requests.recv().unwrap();
    assert_eq!(request.uri(), "/news?unit=%C2%B0C");
    assert_eq!(request.headers()["authorization"], "Bearer t");
}

#[test]
#[ignore = "needs openssl"]
fn tls_checks_the_name() {
    let (right, wrong) = (Certificate::new("IP:127.0.0.1"), Certificate::new("DNS:other.test"));
    let plans = |certificate: &Certificate| {
        let server = Http::answering(Some(certificate), vec![events("data: \"hello\"\n\n")]);
        let plans = [websocket(Some(certificate), vec![]).0, Plan::new("sse", server.origin)];
        plans.map(|plan| plan.env("caFile", certificate.authority().display()))
    };
    for (trusted, misnamed) in plans(&right).into_iter().zip(plans(&wrong)) {
        assert_eq!(trusted.launch().applied(1)[0], "hello");
        assert_eq!(
            misnamed.failure(),
            "the server's certificate is not trusted, has expired, or is for another name"
        );
    }
}
