//! Each bound of a stream, and the ways in which the server ends one.

use super::*;

fn status(server: &Client, path: &str) -> u16 {
    server.get(path).bearer_auth("ann").send().unwrap().status().as_u16()
}

#[test]
fn a_route_and_the_host_have_only_so_many_connections() {
    let (_folder, server) = serve(json!({"maxConnections": 40, "heartbeatMs": 300_000}));
    let mut feeds: Vec<_> = (0..40).map(|_| Feed::of_ann(&server, "/notes")).collect();
    assert_eq!(status(&server, "/notes"), 503);
    let mut sockets: Vec<_> = (0..24).map(|_| Socket::of_ann(&server)).collect();
    assert_eq!(status(&server, "/notes.ndjson"), 503);
    post(&server, "ann", "to all");
    feeds.iter_mut().for_each(|feed| assert_eq!(texts(&feed.nth(1).unwrap()), ["to all"]));
    sockets.iter_mut().for_each(|socket| assert_eq!(texts(&socket.frame()), ["to all"]));

    sockets.pop();
    wait_until("a socket that has gone frees its place", || {
        status(&server, "/notes.ndjson") == 200
    });
    feeds.pop();
    wait_until("a reader that has gone frees its place", || status(&server, "/notes") == 200);
}

#[test]
fn a_connection_ends_after_its_frames() {
    let (_folder, server) = serve(json!({"maxFrames": 2}));
    let (mut feed, mut socket) = (Feed::of_ann(&server, "/notes"), Socket::of_ann(&server));
    feed.frame();
    post(&server, "ann", "the last");
    [feed.frame(), socket.frame()].iter().for_each(|frame| assert_eq!(texts(frame), ["the last"]));
    assert_eq!([feed.end(), socket.end()], ["STREAM_ENDED", "1000 STREAM_ENDED"]);
}

#[test]
fn a_large_change_comes_in_parts_and_a_row_beyond_the_limit_is_left_to_a_snapshot() {
    let (_folder, server) = serve(json!({"maxFrameBytes": 512, "buffer": 1, "maxFrames": 1}));
    ["a".repeat(200), "b".repeat(512), "c".repeat(200)]
        .iter()
        .for_each(|text| post(&server, "ann", text));
    let mut frames: Vec<_> = Feed::of_ann(&server, "/notes").collect();
    assert_eq!(code(&frames.pop().unwrap()), "STREAM_ENDED");
    assert!(frames.iter().all(|frame| frame.to_string().len() <= 512));
    assert_eq!(frames.iter().map(|frame| &frame["more"]).collect::<Vec<_>>(), [true, false]);
    assert_eq!(
        frames.iter().flat_map(texts).collect::<Vec<_>>(),
        ["a".repeat(200), "c".repeat(200)]
    );
    assert_eq!(frames[1]["stale"], json!(["state_notes"]));
}

#[test]
fn silence_is_broken_by_heartbeats() {
    let (_folder, server) = serve(json!({"heartbeatMs": 10, "stallTimeoutMs": 300_000}));
    for (path, heartbeats) in [("/notes", ["", ":", "", ":"]), ("/notes.ndjson", [""; 4])] {
        let mut feed = Feed::of_ann(&server, path);
        feed.frame();
        assert_eq!(feed.lines.take(4).map(Result::unwrap).collect::<Vec<_>>(), heartbeats);
    }
    let mut socket = Socket::of_ann(&server);
    (0..3).for_each(|_| assert!(socket.wire.read().unwrap().is_ping()));
}

#[test]
fn a_reader_that_stalls_loses_its_place_and_holds_up_no_action() {
    let (_folder, server) =
        serve(json!({"maxConnections": 1, "stallTimeoutMs": 200, "heartbeatMs": 300_000}));
    let _feed = Feed::of_ann(&server, "/notes.ndjson");
    let mut socket = Some(Socket::of_ann(&server));
    let (mut is_feed_closed, text) = (false, "x".repeat(60_000));
    wait_until("the system's buffers are full, and both are closed", || {
        let request = json!({"protocol": PROTOCOL, "kind": "invoke", "changes": "rows", "credential": "ann",
            "actionId": "action_post", "arguments": {"param_post_text": text}});
        assert_eq!(server.ask(&request)["ok"], true);
        is_feed_closed = is_feed_closed || status(&server, "/notes.ndjson") == 200;
        socket.take_if(|_| Socket::open(&server, &[("authorization", "Bearer ann")]).is_ok());
        is_feed_closed && socket.is_none()
    });
}

#[test]
fn a_socket_that_answers_no_ping_is_closed() {
    let (_folder, server) = serve(json!({"heartbeatMs": 10, "stallTimeoutMs": 10}));
    let socket = server.raw(
        "GET /socket HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer ann\r\nconnection: keep-alive, Upgrade\r\n\
         upgrade: websocket\r\nsec-websocket-version: 13\r\nsec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n",
    );
    assert!(rest_of(socket).ends_with("STREAM_STALLED"));
}

#[test]
fn a_drain_ends_streams_at_once_and_says_why() {
    let (_folder, mut server) = serve(json!({"heartbeatMs": 300_000}));
    let (mut feed, socket) = (Feed::of_ann(&server, "/notes"), Socket::of_ann(&server));
    feed.frame();
    server.stop();
    assert_eq!([feed.end(), socket.end()], ["AUTHORITY_STOPPED", "1001 AUTHORITY_STOPPED"]);
    assert!(!server.log().contains("ran out of time"));
}
