//! What is streamed, and how a listener resumes.

use aws_lc_rs::hmac;
use axiom_test_services::Postgres;

use super::*;
use crate::deployed::{deploy, token};

#[test]
fn a_stream_begins_with_the_state_and_goes_on_with_each_change() {
    let (_folder, server) = serve(json!({}));
    post(&server, "ann", "first");
    for (path, media_type) in
        [("/notes", "text/event-stream"), ("/notes.ndjson", "application/x-ndjson")]
    {
        assert_eq!(
            server.get(path).bearer_auth("ann").send().unwrap().headers()["content-type"],
            media_type
        );
    }
    let mut feeds = ["/notes", "/notes.ndjson"].map(|path| Feed::of_ann(&server, path));
    for first in feeds.each_mut().map(Feed::frame) {
        assert_eq!(
            (texts(&first), &first["rows"]["state_notes"]["replace"]),
            (vec!["first"], &json!(true))
        );
    }
    assert_eq!(server.invoke("ann", "action_post", json!({"param_post_text": ""}))["ok"], false);
    assert_eq!(
        server.invoke("root", "action_ban", json!({"param_ban_user": "a secret"}))["ok"],
        true
    );
    post(&server, "root", "two\n\ndata: lines");
    let note = &server.snapshot("ann")["states"]["state_notes"][1];
    let expected = json!({"kind": "changes", "revision": 3, "more": false, "changes": {"state_note_count": 2},
        "rows": {"state_notes": {"replace": false, "put": [[1, note]], "delete": []}}, "stale": []});
    feeds.iter_mut().for_each(|feed| assert_eq!(feed.frame(), expected));
    assert_eq!(feeds[0].last_id.as_deref(), Some("3"));
}

#[track_caller]
fn assert_resumes(server: &Client, credential: &str) {
    let first = |request: RequestBuilder| Feed::open(request.bearer_auth(credential)).frame();
    let from = |id| first(server.get("/notes?lastEventId=2").header("last-event-id", id));
    for missed in [from("1"), first(server.get("/notes.ndjson?lastEventId=1"))] {
        assert_eq!(
            (texts(&missed), &missed["rows"]["state_notes"]["replace"]),
            (vec!["b", "c"], &json!(false))
        );
        assert_eq!(
            (&missed["revision"], &missed["changes"]),
            (&json!(3), &json!({"state_note_count": 3}))
        );
    }
    assert_eq!((texts(&from("0")), &from("3")["rows"]), (vec!["a", "b", "c"], &json!({})));
    for unknown in ["4", "-1", "yesterday", "99999999999999999999999"].map(from) {
        assert_eq!(
            (texts(&unknown), &unknown["rows"]["state_notes"]["replace"]),
            (vec!["a", "b", "c"], &json!(true))
        );
    }
}

#[test]
fn after_a_crash_a_listener_gets_only_the_rows_that_it_missed() {
    let (folder, server) = serve(json!({}));
    ["a", "b", "c"].iter().for_each(|text| post(&server, "ann", text));
    drop(server);
    assert_resumes(&Server::development(&folder), "ann");
}

#[test]
fn a_listener_beside_many_writers_misses_and_repeats_nothing() {
    let (_folder, server) = serve(json!({"maxFrameBytes": 512, "maxFrames": 3, "buffer": 1}));
    let (mut seen, mut last_id, client) = (Vec::new(), String::new(), &*server);
    std::thread::scope(|scope| {
        for writer in 0..4 {
            scope.spawn(move || {
                (0..25).for_each(|serial| post(client, "ann", &format!("{writer}-{serial}")))
            });
        }
        while last_id != "100" {
            let mut feed = Feed::open(
                client.get("/notes").bearer_auth("ann").header("last-event-id", &last_id),
            );
            while last_id != "100"
                && let Some(frame) = feed.next()
            {
                if frame["rows"]["state_notes"]["replace"] == true {
                    seen.clear();
                }
                seen.extend(texts(&frame).into_iter().map(|text| json!(text)));
                last_id = feed.last_id.clone().unwrap_or(last_id);
            }
        }
    });
    let notes = server.snapshot("ann")["states"]["state_notes"].take();
    assert_eq!(
        seen,
        notes
            .as_array()
            .unwrap()
            .iter()
            .map(|note| note["field_note_text"].clone())
            .collect::<Vec<_>>()
    );
}

#[test]
fn an_event_is_streamed_once_it_is_applied_and_resumes_by_its_id() {
    let (folder, secret) = (board(json!({"maxFrameBytes": 256})), "the secret of the monitor");
    let webhook = json!({"path": "/alerts", "secret": {"env": "SECRET"}, "eventId": "event_alert",
        "deliveryId": {"field": "field_alert_id"}});
    deploy(&folder, json!({"webhooks": [webhook]}));
    let server = Server::deployed(&folder, &[("SECRET", secret)]);
    let alert = |id: &str, text: &str| json!({"field_alert_id": id, "field_alert_text": text});
    let raise = |payload: &Value| {
        let tag = hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
            payload.to_string().as_bytes(),
        );
        let request = server.post("/alerts").header("x-axiom-signature", hex::encode(tag));
        request.body(payload.to_string()).send().unwrap().status().as_u16()
    };
    let frame =
        |id: &str, text: &str| json!({"kind": "event", "id": id, "payload": alert(id, text)});
    let open = |last_id| {
        Feed::open(server.get("/alerts").bearer_auth(token("ann")).header("last-event-id", last_id))
    };

    assert_eq!(raise(&alert("a", "before")), 200);
    let (mut feed, fits) = (open(""), "x".repeat(256 - frame("d", "").to_string().len()));
    let alerts = [
        alert("b", "hot"),
        alert("b", "hot"),
        alert("c", ""),
        alert("d", &fits),
        alert("e", &format!("{fits}x")),
    ];
    assert_eq!(alerts.each_ref().map(raise), [200, 200, 500, 200, 200]);
    let expected = [frame("b", "hot"), frame("d", &fits), json!({"kind": "oversized", "id": "e"})];
    assert_eq!(feed.by_ref().take(3).collect::<Vec<_>>(), expected);
    assert_eq!(feed.last_id.as_deref(), Some("e"));
    assert_eq!(open("b").take(2).collect::<Vec<_>>(), expected[1..]);
    assert_eq!(
        open("forgotten").take(2).collect::<Vec<_>>(),
        [json!({"kind": "gap"}), frame("a", "before")]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_instance_streams_and_resumes_the_commits_of_another() {
    let (database, folder, ann) =
        (Postgres::start(), board(json!({"heartbeatMs": 300_000})), token("ann"));
    deploy(&folder, json!({"persistence": {"provider": "postgres", "url": {"env": "DATABASE"}}}));
    let [writing, streaming] =
        [(); 2].map(|()| Server::deployed(&folder, &[("DATABASE", &database.url())]));
    let mut feed = Feed::open(streaming.get("/notes").bearer_auth(&ann));
    assert_eq!(feed.frame()["revision"], 0);
    for text in ["a", "b", "c"] {
        post(&writing, &ann, text);
        assert_eq!(texts(&feed.frame()), [text]);
    }
    assert_resumes(&streaming, &ann);
}
