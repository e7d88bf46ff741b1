//! Listeners that are too many, or that do not read.

use super::*;

#[test]
fn a_listener_that_never_reads_is_dropped_while_another_is_told_everything() {
    let (_folder, server) = serve(json!({"limits": {"liveStallTimeoutMs": 1000}}));
    add(&server, "ann", "long", 1);
    let [(stalled, _), (mut reading, _)] = [(); 2].map(|()| Channel::following(&server, "ann"));
    let mut number = 0;
    wait_until("the stalled listener is dropped", || {
        number += 1;
        let text = format!("{number:65000}");
        server.invoke(&token("ann"), "edit", json!({"edit_id": "long", "edit_text": text}));
        assert_eq!(reading.change(), "update long");
        admin(&server, "/metrics").contains(r#"outcome="stalled"} 1"#)
    });
    assert_eq!(parse(&admin(&server, "/live-queries"))["streams"], 1);
    assert_eq!(stalled.end(), "1008 STREAM_STALLED");
}

#[test]
fn a_channel_that_answers_no_ping_or_opens_no_stream_is_closed() {
    let limits = json!({"liveHeartbeatMs": 50, "liveStallTimeoutMs": 1000, "idleTimeoutMs": 2000});
    let (_folder, server) = serve(json!({"limits": limits}));
    let (mut deaf, _) = Channel::following(&server, "ann");
    assert_eq!(Channel::of(&server, "ann").end(), "1000 STREAM_ENDED");
    // The bytes are read past the library, which would answer the pings.
    let mut rest = Vec::new();
    std::io::Read::read_to_end(deaf.0.get_mut(), &mut rest).unwrap();
    assert!(rest.ends_with(b"STREAM_STALLED"));
}

#[test]
fn channels_have_a_limit_of_their_own_and_leave_room_for_requests() {
    let (_folder, server) =
        serve(json!({"limits": {"maxConnections": 2, "maxLiveConnections": 3}}));
    let mut channels: Vec<_> = (0..3).map(|_| Channel::following(&server, "ann").0).collect();
    assert_eq!(Channel::connect(&server, &[]).err(), Some(503));
    add(&server, "ann", "first", 1);
    assert!(channels.iter_mut().all(|channel| channel.change() == "insert first"));
    channels.pop();
    wait_until("its place is free", || Channel::connect(&server, &[]).is_ok());
}

#[test]
fn a_low_limit_on_open_files_is_raised_or_else_lowers_that_on_channels() {
    for (limit, is_raised) in [("-Sn", true), ("-n", false)] {
        let folder = deployed(json!({}));
        let serve = Server::deployed_command(&folder, &[]);
        let mut command =
            folder.command("sh", &["-c", &format!("ulimit {limit} 100; exec \"$@\""), "sh", AXIOM]);
        command
            .args(serve.get_args())
            .envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let server = Server::spawn(&mut command);
        let channels: Vec<_> =
            (0..120).filter_map(|_| Channel::connect(&server, &[]).ok()).collect();
        assert_eq!(channels.len(), if is_raised { 120 } else { 50 });
        assert_eq!(server.log().contains("only 100 files"), !is_raised);
        add(&server, "ann", "first", 1);
    }
}
