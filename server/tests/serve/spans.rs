//! The `tracing` spans of requests, as the log shows them.

use reqwest::Method;
use serde_json::{Value, json};

use crate::deployed::deploy;
use crate::support::*;

const KEY: &str = "a secret of more than thirty-two bytes";

fn request(id: u64, method: &str, route: &str) -> Value {
    json!({"name": "request", "id": id, "method": method, "route": route})
}

/// The log of a server that is sent one request of each kind, some with `PRIVATE` in them.
fn log_at(filter: Option<&str>) -> Vec<Value> {
    let folder = Folder::with(include_str!("../../../fixtures/live-board.axiom.json"));
    folder.write("app.policies.json", include_str!("../../../fixtures/live-board.policies.json"));
    let authentication = json!({
        "provider": "jwt", "algorithm": "HS256", "key": {"env": "KEY"}, "issuer": "us",
        "audience": "board", "claims": {"field_user_id": "sub", "field_user_role": "role"},
    });
    deploy(&folder, json!({"authentication": authentication}));
    let mut command = Server::deployed_command(&folder, &[("KEY", KEY)]);
    command.args(["--admin", "127.0.0.1:0"]);
    if let Some(filter) = filter {
        command.env("AXIOM_LOG", filter);
    }
    let mut server = Server::spawn(&mut command);

    let claims = json!({
        "iss": "us", "aud": "board", "sub": "PRIVATE", "role": "member", "exp": 1_u64 << 40,
    });
    let key = jsonwebtoken::EncodingKey::from_secret(KEY.as_bytes()).unwrap();
    let token = jsonwebtoken::encode(&Default::default(), &claims, &key).unwrap();
    let answer = server.invoke(&token, "action_post", json!({"param_post_text": "PRIVATE"}));
    assert_eq!(answer["ok"], true, "{answer}");
    server.get("/notes?lastEventId=PRIVATE").bearer_auth("PRIVATE").send().unwrap();
    server.download(&token, "PRIVATE", "PRIVATE");
    let method = Method::from_bytes(b"PRIVATE").unwrap();
    server.http.request(method, format!("{}/PRIVATE", server.url)).send().unwrap();
    server.admin.as_ref().unwrap().post("/dead-letters/PRIVATE/retry").send().unwrap();
    server.stop();

    let log = server.log();
    assert!(!log.contains("PRIVATE") && !log.contains(&token), "{log}");
    log.lines().map(parse).collect()
}

#[test]
fn a_request_has_a_span_that_holds_its_turn_and_its_providers_lines() {
    let lines = log_at(Some("warn,axiom=debug"));
    let spans_of = |key: &str, value: &str| -> Vec<_> {
        lines.iter().filter(|line| line[key] == value).map(|line| &line["spans"]).collect()
    };
    let (invocation, stream) = (request(1, "POST", "/axiom"), request(2, "GET", "/notes"));
    assert_eq!(
        spans_of("message", "request"),
        [
            &json!([invocation]),
            &json!([stream]),
            &json!([request(3, "GET", "/axiom/blob/{*object}")]),
            &json!([request(4, "other", "other")]),
        ]
    );
    let reported = spans_of("actionId", "action_post")[0];
    assert_eq!((&reported[0], &reported[1]["name"]), (&invocation, &json!("turn")), "{reported}");
    assert_eq!(spans_of("message", "a credential was refused"), [&json!([stream])]);
}

#[test]
fn a_blob_stores_line_is_in_the_span_of_its_request() {
    let folder = Folder::with(DEVICE_FEED);
    folder.write("principals.json", principals().to_string());
    let mut command = Server::command(&folder, &["--principals", "principals.json"]);
    let server = Server::spawn(command.env("AXIOM_LOG", "warn,axiom=debug"));
    let key = "0123456789abcdef0123456789abcdef";
    folder.write(&format!("data/blobs/storage_files/stored/{key}.data"), "damaged");
    server.download("tess", "storage_files", key);

    let log = server.log();
    let line = log.lines().map(parse).find(|line| line["code"] == "BLOB_DAMAGED").expect(&log);
    assert_eq!(line["spans"][0], request(1, "GET", "/axiom/blob/{*object}"), "{log}");
}

#[test]
fn no_line_has_a_span_at_the_default_level() {
    let lines = log_at(None);
    assert!(lines.iter().any(|line| line["message"] == "request"), "{lines:?}");
    for line in lines {
        assert!(line.get("span").is_none() && line.get("spans").is_none(), "{line}");
    }
}
