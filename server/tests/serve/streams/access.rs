//! Who may listen, from which page, and for how long.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::digest;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::*;
use crate::deployed::{deploy, token};

#[test]
fn a_ban_ends_every_stream_before_its_next_message() {
    let (_folder, server) = serve(json!({}));
    assert_eq!(server.get("/notes").send().unwrap().status(), 403);
    assert_eq!(Socket::open(&server, &[("authorization", "Bearer nobody")]).err(), Some(403));
    let mut feeds = ["/notes", "/notes.ndjson"].map(|path| Feed::of_ann(&server, path));
    feeds.iter_mut().for_each(|feed| _ = feed.frame());
    let (listening, mut speaking) = (Socket::of_ann(&server), Socket::of_ann(&server));
    let mut admin = Feed::open(server.get("/notes").bearer_auth("root"));
    admin.frame();

    ban_ann(&server);
    speaking.send("{}");
    assert_eq!(speaking.end(), "1008 AUTHORIZATION_DENIED");
    post(&server, "root", "not for ann");
    assert_eq!(feeds.map(Feed::end), ["AUTHORIZATION_DENIED"; 2]);
    assert_eq!(listening.end(), "1008 AUTHORIZATION_DENIED");
    assert_eq!(texts(&admin.frame()), ["not for ann"]);
}

#[test]
fn a_token_that_expires_ends_even_a_quiet_and_open_stream() {
    let (folder, secret) = (Folder::with(BOARD), "a secret of more than thirty-two bytes");
    let stream = json!({"path": "/open", "transport": "ndjson", "stateIds": ["state_notes"], "heartbeatMs": 20});
    folder.write("app.policies.json", json!({"streamPolicy": [stream]}).to_string());
    let authentication = json!({"provider": "jwt", "algorithm": "HS256", "key": {"env": "SECRET"}, "issuer": "us",
        "audience": "board", "leewaySeconds": 0, "claims": {"field_user_id": "sub", "field_user_role": "role"}});
    deploy(&folder, json!({"authentication": authentication}));
    let server = Server::deployed(&folder, &[("SECRET", secret)]);
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    wait_until("a token was used in time", || {
        let (expiry, key) =
            (now() + 2, jsonwebtoken::EncodingKey::from_secret(secret.as_bytes()).unwrap());
        let claims =
            json!({"iss": "us", "aud": "board", "sub": "ann", "role": "member", "exp": expiry});
        let token = jsonwebtoken::encode(&Default::default(), &claims, &key).unwrap();
        let response = server.get("/open").bearer_auth(token).send().unwrap();
        let mut feed = Feed { lines: BufReader::new(response).lines(), last_id: None };
        if feed.frame()["kind"] != "changes" {
            return false;
        }
        assert_eq!(feed.end(), "AUTHENTICATION_FAILED");
        true
    });
}

#[test]
fn only_an_exact_origin_may_connect() {
    let folder = board(json!({"origins": ["https://board.example.com"]}));
    deploy(&folder, json!({"allowedOrigins": ["https://other.example.com"]}));
    let (server, cookie) =
        (Server::deployed(&folder, &[]), format!("axiom_credential={}", token("ann")));
    let bearer = format!("Bearer {}", token("ann"));
    let from = |origin| {
        server.get("/notes").header("origin", origin).header("cookie", &cookie).send().unwrap()
    };
    let socket_from =
        |origin| Socket::open(&server, &[("origin", origin), ("authorization", &bearer)]).err();
    for origin in ["https://board.example.com", &server.url] {
        assert_eq!((from(origin).status().as_u16(), socket_from(origin)), (200, None));
    }
    assert_eq!(
        from("https://board.example.com").headers()["access-control-allow-origin"],
        "https://board.example.com"
    );
    let others = [
        "http://board.example.com",
        "https://board.example.com:444",
        "https://board.example.com.example.org",
    ];
    for origin in others.into_iter().chain(["https://other.example.com", "null"]) {
        assert_eq!(
            (code(&status_and_json(from(origin)).1), socket_from(origin)),
            ("ORIGIN_DENIED", Some(403))
        );
    }
    let preflight = server.http.request(reqwest::Method::OPTIONS, format!("{}/notes", server.url));
    let preflight = preflight
        .header("origin", "https://board.example.com")
        .header("access-control-request-method", "GET");
    assert_has(
        preflight.send().unwrap().headers()["access-control-allow-headers"].to_str().unwrap(),
        "last-event-id",
    );
}

#[test]
fn a_socket_takes_the_cookie_only_with_its_proof() {
    let (_folder, server) = serve(json!({}));
    let open = |known: &str| {
        let proof =
            BASE64_URL_SAFE_NO_PAD.encode(digest::digest(&digest::SHA256, known.as_bytes()));
        let offered = format!("axiom.json, axiom.csrf.{proof}");
        Socket::open(
            &server,
            &[("cookie", "axiom_credential=ann"), ("sec-websocket-protocol", &offered)],
        )
    };
    assert_eq!(Socket::open(&server, &[("cookie", "axiom_credential=ann")]).err(), Some(403));
    assert_eq!(open("root").err(), Some(403));
    assert_eq!(open("ann").unwrap().subprotocol.as_deref(), Some("axiom.json"));
}

#[test]
fn a_rule_that_the_server_could_not_evaluate_stops_the_start() {
    let folder = board(
        json!({"authorization": {"kind": "expression-ref", "expressionId": "expression_yes"}}),
    );
    let mut graph = parse(BOARD);
    graph["nodes"]["expression_yes"] = json!({"id": "expression_yes", "kind": "expression", "expression": {"kind": "literal", "value": true}});
    folder.write(GRAPH, graph.to_string());
    assert_has(
        &Server::try_spawn(&mut Server::command(&folder, &[])).err().unwrap(),
        "`expression_yes`",
    );
}
