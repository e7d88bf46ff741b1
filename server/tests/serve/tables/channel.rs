//! The frames of `/axiom/live`, and who may send them.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::digest;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::*;

fn opening(id: impl ToString) -> Value {
    json!({"t": "open", "id": id.to_string(), "queryId": "notes"})
}

#[test]
fn a_stream_is_opened_told_closed_and_resumed_after_a_drain() {
    let (folder, mut server) = serve(json!({}));
    let (mut channel, initial) = Channel::following(&server, "ann");
    add(&server, "root", "of-root", 1);
    add(&server, "ann", "first", 1);
    let row = json!({"id": "first", "owner": "user-ann", "rank": 1, "text": "text"});
    let delta = json!({"fromRevision": 0, "toRevision": 2, "changes": [{"kind": "insert", "key": "first", "index": 0, "value": row}]});
    let update = json!({"kind": "update", "delta": delta, "cursor": initial["cursor"]});
    assert_eq!(channel.frame(), json!({"t": "message", "id": "s", "message": update}));
    let groups = channel.ask(json!({"t": "open", "id": "g", "queryId": "texts"}))["message"].take();
    assert_eq!((&groups["rows"], &groups["keys"]), (&json!([{"count": 1}]), &json!([["text"]])));
    assert_eq!(channel.ask(json!({"t": "close", "id": "g"})), json!({"t": "closed", "id": "g"}));
    let summary = parse(&admin(&server, "/live-queries"));
    assert_eq!(summary["queries"], json!({"notes": {"streams": 1, "pending": 0}}));
    assert_has(&admin(&server, "/metrics"), r#"axiom_live_streams{subject=""} 1"#);

    server.signal("TERM");
    assert_eq!(channel.end(), "1001 AUTHORITY_STOPPED");
    assert_eq!(server.wait(), Some(0));
    let server = start(&folder);
    let resume = json!({"t": "resume", "id": "s", "queryId": "notes", "cursor": initial["cursor"]});
    let reset = Channel::of(&server, "ann").ask(&resume)["message"].take();
    assert_eq!((&reset["kind"], ids(&reset["rows"])), (&json!("reset"), vec!["first"]));
    assert_eq!(Channel::of(&server, "root").ask(&resume)["code"], "LIVE_QUERY_CURSOR_INVALID");
}

#[test]
fn a_bad_frame_is_refused_and_the_channel_goes_on() {
    let (_folder, server) = serve(json!({}));
    let (mut channel, _) = Channel::following(&server, "ann");
    let as_root = json!({"t": "open", "id": "x", "queryId": "notes", "credential": token("root")});
    for (frame, refusal) in [
        (opening("s"), "LIVE_QUERY_STREAM_EXISTS"),
        (opening("x".repeat(257)), "MALFORMED_REQUEST"),
        (json!({"t": "open", "id": "x", "queryId": "missing"}), "QUERY_NOT_FOUND"),
        (
            json!({"t": "open", "id": "x", "queryId": "notes", "arguments": {"y": 1}}),
            "QUERY_ARGUMENT_TYPE_MISMATCH",
        ),
        (json!({"t": "resume", "id": "x", "queryId": "notes"}), "MALFORMED_REQUEST"),
        (json!({"t": "dance", "id": "x"}), "MALFORMED_REQUEST"),
        (json!([]), "MALFORMED_REQUEST"),
        (as_root, "MALFORMED_REQUEST"),
    ] {
        let error = channel.ask(&frame);
        assert_eq!(
            (&error["t"], &error["code"], &error["id"]),
            (&json!("error"), &json!(refusal), &frame["id"])
        );
    }
    for number in 1..64 {
        assert_eq!(channel.ask(opening(number))["message"]["kind"], "initial");
    }
    assert_eq!(channel.ask(opening(64))["code"], "LIVE_QUERY_TOO_MANY_STREAMS");
    add(&server, "ann", "first", 1);
    for _ in 0..64 {
        assert_eq!(channel.change(), "insert first");
    }
    channel.0.send(" ".repeat((64 << 10) + 1).into()).unwrap();
    assert_eq!(channel.end(), "1009 FRAME_TOO_LARGE");
}

#[test]
fn the_credential_comes_from_the_frame_the_header_or_a_proven_cookie() {
    let (_folder, server) = serve(json!({}));
    let mut bare = Channel::connect(&server, &[]).unwrap();
    assert_eq!(bare.ask(opening("s"))["code"], "AUTHORIZATION_DENIED");
    let signed = json!({"t": "open", "id": "s", "queryId": "notes", "credential": token("ann")});
    assert_eq!(bare.ask(signed)["message"]["kind"], "initial");

    let cookie = ("cookie", &*format!("axiom_credential={}", token("ann")));
    let proof =
        BASE64_URL_SAFE_NO_PAD.encode(digest::digest(&digest::SHA256, token("ann").as_bytes()));
    let proof = ("sec-websocket-protocol", &*format!("axiom.json, axiom.csrf.{proof}"));
    let mut of_page = Channel::connect(&server, &[cookie, proof, ("origin", &server.url)]).unwrap();
    assert_eq!(of_page.ask(opening("s"))["message"]["kind"], "initial");
    for (headers, status) in [
        (&[cookie][..], 403),
        (&[cookie, proof, ("origin", "https://other.example.com")], 403),
        (&[cookie, proof, ("authorization", &format!("Bearer {}", token("root")))], 400),
        (&[("authorization", "Bearer forged")], 403),
    ] {
        assert_eq!(Channel::connect(&server, headers).err(), Some(status), "{headers:?}");
    }
    assert_eq!(server.get("/axiom/live").send().unwrap().status(), 400);
}

#[test]
fn a_token_that_expires_ends_a_quiet_stream() {
    let secret = "a secret of more than thirty-two bytes";
    let authentication = json!({"provider": "jwt", "algorithm": "HS256", "key": {"env": "SECRET"}, "issuer": "us",
        "audience": "notes", "claims": {"field_user_id": "sub", "field_user_role": "role"}});
    let folder =
        deployed(json!({"authentication": authentication, "authority": {"liveCheckMs": 250}}));
    let server = Server::deployed(&folder, &[("SECRET", secret)]);
    let mut channel = Channel::connect(&server, &[]).unwrap();
    wait_until("a token was used in time", || {
        let expiry = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + 1;
        let claims =
            json!({"iss": "us", "aud": "notes", "sub": "ann", "role": "member", "exp": expiry});
        let key = jsonwebtoken::EncodingKey::from_secret(secret.as_bytes()).unwrap();
        let mut frame = opening("s");
        frame["credential"] =
            jsonwebtoken::encode(&Default::default(), &claims, &key).unwrap().into();
        channel.ask(frame)["t"] == "message"
    });
    let rest: Vec<_> =
        std::iter::repeat_with(|| channel.frame()).take_while(|it| it["t"] != "closed").collect();
    assert!(
        rest.iter().all(|frame| frame["message"]["code"] == "AUTHORIZATION_DENIED")
            && rest.len() == 1
    );
}
