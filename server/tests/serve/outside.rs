//! From a feed, through the store, to an outside service.

use std::sync::mpsc;

use axiom_test_services::Mosquitto;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{Message, accept};

use crate::deployed::{deploy, token};
use crate::journal::{assert_once_each, list, publish, read_states};
use crate::peer::{Http, answer, header, listen};
use crate::support::*;

const CREDENTIAL: &str = "Bearer s3cret";

/// The device feed, which pages above 120 °C. The pager is busy once.
fn start(provider: &str, origin: &str) -> (Folder, Server, Http) {
    let folder = Folder::with(DEVICE_FEED);
    let pager =
        Http::answering(None, vec![answer("503 Busy", "s3cret"), answer("200 OK", "\"sent\"")]);
    let (credential, yes) = (json!({"env": "CREDENTIAL"}), json!({"env": "YES"}));
    let source =
        json!({"provider": provider, "origin": {"env": "GATEWAY"}, "credential": credential});
    let client = json!({"provider": "httpClient", "origin": {"env": "PAGER"}, "credential": credential, "allowLoopback": yes});
    deploy(
        &folder,
        json!({"sources": {"integration_gateway": source}, "integrations": {"integration_pager": client}}),
    );
    let settings = [("CREDENTIAL", CREDENTIAL), ("YES", "true"), ("AXIOM_LOG", "warn,axiom=debug")];
    let server = Server::deployed(
        &folder,
        &[&settings[..], &[("GATEWAY", origin), ("PAGER", &pager.origin)]].concat(),
    );
    (folder, server, pager)
}

/// What two connections send. The second repeats a reading, and ends with one whose id was cut
/// inside an emoji.
fn connections() -> [Vec<String>; 2] {
    let hot = reading("s3cret-hot", 130).to_string();
    let cut = reading("CUT", 64).to_string().replace("CUT", r"\ud83d");
    [
        vec!["s3cret is not JSON".into(), json!({"s3cret": 1}).to_string(), hot.clone()],
        vec![hot, cut],
    ]
}

fn boiler(server: &Server) -> Value {
    server.snapshot(&token("tess"))["states"]["state_devices"][0]["field_device_celsius"].take()
}

fn assert_paged_once(mut server: Server, pager: &Http, origin: &str) {
    wait_until("the last reading shows", || boiler(&server) == 64);
    wait_until("the page has gone out", || server.log().contains("effect-succeeded"));
    server.stop();
    let (pages, log) = (pager.requests.lock(), server.log());
    assert_eq!((pages.len(), log.matches("effect-requested").count()), (2, 1), "{log}");
    for page in pages.iter() {
        assert!(page.starts_with("POST /page-the-technician "), "{page}");
        assert!(page.ends_with(r#"{"param_page_text":"boiler is overheating"}"#), "{page}");
        let headers = ["authorization", "idempotency-key"].map(|name| header(page, name));
        assert_eq!(headers, [Some(CREDENTIAL), Some("s3cret-hot")]);
    }
    for told in ["it is not JSON", "EVENT_PAYLOAD_INVALID", "a source lost its connection"] {
        assert_has(&log, told);
    }
    assert!(
        ["s3cret", "overheating\"}", origin, &pager.origin].iter().all(|it| !log.contains(it)),
        "{log}"
    );
}

#[test]
fn server_sent_events_reach_a_service() {
    let streams = connections().map(|messages| {
        let events =
            messages.iter().enumerate().map(|(id, data)| format!("id: {id}\ndata: {data}\n\n"));
        answer("200 OK\r\ncontent-type: text/event-stream", events.collect::<String>())
    });
    let gateway = Http::answering(None, streams.into());
    let (_folder, server, pager) = start("sse", &gateway.origin);
    assert_paged_once(server, &pager, &gateway.origin);
    let resumed = gateway.request(1).unwrap();
    assert!(resumed.starts_with("GET /readings?") && resumed.contains("unit=celsius"), "{resumed}");
    assert_eq!(
        ["authorization", "last-event-id"].map(|name| header(&resumed, name)),
        [Some(CREDENTIAL), Some("2")]
    );
}

#[test]
fn a_required_feed_outlasts_its_attempts() {
    let stream = |events: String| answer("200 OK\r\ncontent-type: text/event-stream", events);
    let (down, back) =
        (answer("503 Busy", ""), stream(format!("data: {}\n\n", reading("late", 64))));
    let gateway =
        Http::answering(None, [vec![stream(String::new())], vec![down; 3], vec![back]].concat());
    let (_folder, server, _pager) = start("sse", &gateway.origin);
    wait_until("the reading shows", || boiler(&server) == 64);
    assert_has(&server.log(), "subscription-failed");
}

#[test]
fn a_websocket_reaches_a_service() {
    let (end, ended) = mpsc::channel();
    let port = listen(None, move |number, line| {
        let Ok(mut line) = accept(line) else { return };
        let messages =
            connections().into_iter().nth(number).into_iter().flatten().map(Message::text);
        messages
            .chain((number == 0).then_some(Message::Close(None)))
            .for_each(|message| _ = line.send(message));
        while line.read().is_ok() {}
        _ = end.send(number);
    });
    let origin = format!("ws://127.0.0.1:{port}");
    let (_folder, server, pager) = start("websocket", &origin);
    assert_paged_once(server, &pager, &origin);
    assert_eq!([(); 2].map(|()| ended.recv_timeout(WAIT_LIMIT).unwrap()), [0, 1]);
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_restart_under_a_feed_repeats_nothing_even_without_deduplication() {
    let (broker, mut graph) =
        (Mosquitto::start(), parse(include_str!("journal/journal.axiom.json")));
    graph["nodes"]["subscription_entries"]["delivery"] = json!({"maxQueued": 32});
    let folder = Folder::with(graph.to_string());
    let source = json!({"provider": "mqtt", "origin": {"env": "BROKER"}});
    deploy(
        &folder,
        json!({"sources": {"integration_feed": source}, "limits": {"drainTimeoutMs": 100}}),
    );
    let origin = format!("mqtt://127.0.0.1:{}", broker.port());
    let start = || Server::deployed(&folder, &[("BROKER", &origin)]);
    start().stop();
    let ids: Vec<_> = (0..3000).map(|number| number.to_string()).collect();
    assert!(publish(broker.port(), &ids));
    (0..4).for_each(|_| start().stop());
    let server = start();
    let entries = || list(&read_states(&server)["state_entries"]);
    wait_until("the feed has run dry", || entries().last() == ids.last());
    assert_once_each("recorded", entries(), &ids);
}
