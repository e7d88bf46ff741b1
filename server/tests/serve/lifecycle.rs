//! Starting, and stopping.

use std::io::Write;

use serde_json::json;

use crate::protocol::add_task;
use crate::support::*;

#[test]
fn a_start_that_cannot_work_says_what_mends_it() {
    let folder = Folder::with(STARTER);
    let server = Server::development(&folder);
    folder.write("list.json", r#"["ann"]"#);
    folder.write("text.json", r#"{"SECRET": "ann"}"#);
    let taken = server.url.trim_start_matches("http://");
    for (listen, more, status, cause) in [
        (taken, &[][..], 2, "choose another address with --listen"),
        ("0.0.0.0:0", &[], 2, "loopback only"),
        ("8080", &[], 2, "like 127.0.0.1:8080"),
        ("127.0.0.1:0", &["--page", "none.html"], 2, "none.html"),
        ("127.0.0.1:0", &["--principals", "list.json"], 1, "list.json"),
        ("127.0.0.1:0", &["--principals", "text.json"], 1, "principal number 1"),
    ] {
        let ran = folder
            .run(&[&["serve", GRAPH, "--data", "other", "--listen", listen], more].concat())
            .exits(status);
        assert_has(&ran.stderr, cause);
        assert!(ran.stdout.is_empty() && !ran.stderr.contains("SECRET"), "{}", ran.stderr);
    }
}

#[test]
fn a_drain_finishes_what_has_begun_and_waits_for_no_idle_connection() {
    let folder = Folder::with(DEVICE_FEED);
    let mut server = Server::development(&folder);
    let (idle, mut upload) = (server.raw(""), server.stalled_upload("tess"));
    server.signal("TERM");
    assert_eq!(rest_of(idle), "");
    upload.write_all(b"text").unwrap();
    assert_has(&rest_of(upload), "200 OK");
    assert_eq!(server.wait(), Some(0));
    assert!(!server.log().contains("ran out of time"));
}

#[test]
fn a_second_signal_ends_the_drain() {
    let folder = Folder::with(DEVICE_FEED);
    let mut server = Server::development(&folder);
    let _upload = server.stalled_upload("tess");
    server.signal("INT");
    wait_until("it drains", || server.log().contains("draining"));
    server.stop();
    assert_has(&server.log(), "cut the drain short");
}

#[test]
fn what_was_answered_outlives_the_process_and_is_not_done_twice() {
    let folder = Folder::with(STARTER);
    let mut request = add_task("Once");
    request["requestId"] = json!("first");
    let first = Server::development(&folder).ask(&request);
    let again = Server::development(&folder).ask(&request);
    assert_eq!((&again["replayed"], &again["changes"]), (&json!(true), &first["changes"]));
}
