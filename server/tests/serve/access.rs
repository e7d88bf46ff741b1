//! What only a deployment sets up: webhooks, tokens, other origins and limits.

use std::io::Write;
use std::process::Command;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use crate::deployed::deploy;
use crate::support::*;
use crate::transfers::{attach, key, staged};

const SECRET: &str = "a secret of more than thirty-two bytes";

/// Serves the device feed with these keys in its deployment.
fn command(folder: &Folder, mut settings: Value) -> Command {
    settings["authentication"] = json!({"provider": "jwt", "algorithm": "HS256", "key": {"env": "SECRET"},
        "issuer": "us", "audience": "feed", "claims": {"field_user_id": "sub", "field_user_role": "role"}});
    deploy(folder, settings);
    Server::deployed_command(folder, &[("SECRET", SECRET)])
}

fn deployed(settings: Value) -> (Folder, Server) {
    let folder = Folder::with(DEVICE_FEED);
    let server = Server::spawn(&mut command(&folder, settings));
    (folder, server)
}

fn tag(secret: &str, text: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), text.as_bytes())
}

fn token_of(algorithm: &str, expiry: u64, secret: Option<&str>) -> String {
    let claims =
        json!({"iss": "us", "aud": "feed", "sub": "tess", "role": "technician", "exp": expiry});
    let text = [json!({"alg": algorithm}), claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    format!(
        "{text}.{}",
        secret.map(|secret| BASE64_URL_SAFE_NO_PAD.encode(tag(secret, &text))).unwrap_or_default()
    )
}

fn token() -> String {
    token_of("HS256", 1 << 40, Some(SECRET))
}

fn webhook(path: &str, delivery_id: Value) -> Value {
    json!({"path": path, "secret": {"env": "SECRET"}, "eventId": "event_reading", "deliveryId": delivery_id})
}

fn by_field() -> Value {
    json!({"webhooks": [webhook("/hooks/reading", json!({"field": "field_reading_id"}))]})
}

fn deliver(server: &Client, body: &str, signature: &str) -> u16 {
    let request = server.post("/hooks/reading").header("x-axiom-signature", signature);
    request.body(body.to_owned()).send().unwrap().status().as_u16()
}

fn signed(server: &Client, payload: &Value) -> u16 {
    deliver(server, &payload.to_string(), &hex::encode(tag(SECRET, &payload.to_string())))
}

fn boiler(server: &Client) -> (u64, Option<u64>) {
    let snapshot = server.snapshot(&token());
    (
        snapshot["revision"].as_u64().unwrap(),
        snapshot["states"]["state_devices"][0]["field_device_celsius"].as_u64(),
    )
}

#[test]
fn a_webhook_needs_its_signature_in_any_usual_spelling() {
    let (_folder, server) = deployed(by_field());
    let body = reading("r1", 20).to_string();
    let right = hex::encode(tag(SECRET, &body));
    for wrong in [
        "",
        "sha256=",
        &right[..32],
        &hex::encode(tag("other", &body)),
        &hex::encode(tag(SECRET, "{}")),
    ] {
        assert_eq!(deliver(&server, &body, wrong), 401);
    }
    assert_eq!(server.post("/hooks/reading").body(body.clone()).send().unwrap().status(), 401);
    assert_eq!(server.get("/hooks/reading").send().unwrap().status(), 404);
    assert_eq!(boiler(&server), (0, None));
    for spelling in [
        format!("sha256={right}"),
        right.to_uppercase(),
        BASE64_STANDARD.encode(tag(SECRET, &body)),
    ] {
        assert_eq!(deliver(&server, &body, &spelling), 200);
    }
    assert_eq!(boiler(&server), (1, Some(20)));
}

#[test]
fn a_replayed_webhook_is_applied_once_even_after_a_crash() {
    let (folder, server) = deployed(by_field());
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(signed(&server, &reading("r1", 20)), 200));
        }
    });
    assert_eq!(signed(&server, &reading("r2", 30)), 200);
    drop(server);
    let server = Server::spawn(&mut command(&folder, by_field()));
    assert_eq!(signed(&server, &reading("r1", 20)), 200);
    assert_eq!(boiler(&server), (2, Some(30)));
}

#[test]
fn a_delivery_that_was_not_applied_is_not_acknowledged_and_may_come_again() {
    let (_folder, server) = deployed(by_field());
    for (field, value, status) in [
        ("field_reading_device", json!("PRIVATE"), 500),
        ("field_reading_celsius", json!("PRIVATE"), 400),
        ("field_reading_id", Value::Null, 400),
    ] {
        let mut payload = reading("r1", 20);
        payload[field] = value;
        assert_eq!([signed(&server, &payload), signed(&server, &payload)], [status; 2]);
    }
    assert_eq!(deliver(&server, "{\"PRIVATE", &hex::encode(tag(SECRET, "{\"PRIVATE"))), 400);
    assert_eq!(signed(&server, &reading("r1", 20)), 200);
    assert_eq!(boiler(&server), (1, Some(20)));
    assert_has(&server.log(), "trigger_reading");
    assert!(!server.log().contains("PRIVATE") && !server.log().contains(SECRET));
}

#[test]
fn an_id_in_a_header_can_be_covered_by_the_signature() {
    let hooks = [
        webhook("/signed", json!({"signedHeader": "X-Id"})),
        webhook("/plain", json!({"header": "X-Id"})),
    ];
    let (_folder, server) = deployed(json!({"webhooks": hooks}));
    let post = |path, id, prefix: &str, celsius| {
        let body = reading("r", celsius).to_string();
        let signature = hex::encode(tag(SECRET, &format!("{prefix}{body}")));
        let request =
            server.post(path).header("x-id", id).header("x-axiom-signature", signature).body(body);
        (request.send().unwrap().status().as_u16(), boiler(&server).1.unwrap())
    };
    assert_eq!(post("/signed", "1", "1.", 10), (200, 10));
    assert_eq!(post("/plain", "1", "", 20), (200, 20));
    assert_eq!(post("/signed", "2", "1.", 10), (401, 20));
    assert_eq!(post("/signed", "1", "1.", 10), (200, 20));
    assert_eq!(post("/plain", "1", "", 30), (200, 20));
    assert_eq!(post("/plain", "", "", 30), (400, 20));
}

#[test]
fn a_webhook_or_an_origin_that_cannot_work_refuses_the_start() {
    let (folder, at) = (Folder::with(DEVICE_FEED), |path| webhook(path, json!({"header": "x-id"})));
    for (settings, cause) in [
        (json!({"webhooks": [at("/axiom")]}), "uses itself"),
        (json!({"webhooks": [at("/a?b")]}), "without a query"),
        (json!({"webhooks": [at("/a"), at("/a")]}), "twice"),
        (json!({"webhooks": [webhook("/a", json!({"header": "x id"}))]}), "x id"),
        (json!({"allowedOrigins": ["https://App.test/"]}), "https://app.test"),
        (json!({"allowedOrigins": ["*"]}), "one exact origin"),
    ] {
        assert_has(&Server::try_spawn(&mut command(&folder, settings)).err().unwrap(), cause);
    }
}

#[test]
fn an_expired_or_unsigned_token_is_refused_everywhere() {
    let (_folder, server) = deployed(json!({"authority": {"requiresPrincipal": true}}));
    let upload = |token: &str| {
        server.upload(token, "storage_files", "text/plain").body("text").send().unwrap()
    };
    let snapshot = |token: Option<&str>| {
        server.ask(&json!({"protocol": PROTOCOL, "kind": "snapshot", "credential": token}))
    };
    for bad in [
        token_of("HS256", 1000, Some(SECRET)),
        token_of("none", 1 << 40, None),
        token_of("HS256", 1 << 40, None),
        token_of("HS256", 1 << 40, Some("other")),
    ] {
        assert_eq!(code(&server.invoke(&bad, "action_attach", json!({}))), "AUTHENTICATION_FAILED");
        assert_eq!(code(&snapshot(Some(&bad))), "AUTHENTICATION_FAILED");
        for response in [upload(&bad), server.download(&bad, "storage_files", "key")] {
            let (status, answer) = status_and_json(response);
            assert_eq!((status, code(&answer)), (403, "AUTHENTICATION_FAILED"));
        }
        assert!(!server.log().contains(&bad));
    }
    assert_eq!(code(&snapshot(None)), "AUTHORIZATION_DENIED");
    assert_eq!(snapshot(Some(&token()))["kind"], "snapshot");
    assert_eq!(upload(&token()).status(), 200);
}

#[test]
fn cors_admits_exactly_the_allowed_origins() {
    let (_folder, server) = deployed(json!({"allowedOrigins": ["https://app.test"]}));
    let origins = [
        "https://app.test",
        "http://app.test",
        "https://app.test:8443",
        "https://app.test.other.test",
    ];
    for (origin, is_allowed) in origins.into_iter().zip([true, false, false, false]) {
        let preflight =
            server.http.request(reqwest::Method::OPTIONS, format!("{}/axiom", server.url));
        let preflight = preflight.header("access-control-request-method", "POST");
        for request in [preflight, server.post("/axiom")] {
            let response = request.header("origin", origin).send().unwrap();
            let admitted = response
                .headers()
                .get("access-control-allow-origin")
                .map(|it| it.to_str().unwrap());
            assert_eq!(admitted, is_allowed.then_some(origin));
            assert!(!is_allowed || response.status() == 200);
        }
        assert_eq!(
            server.post("/axiom").header("origin", origin).send().unwrap().status() == 403,
            !is_allowed
        );
    }
}

#[test]
fn a_full_queue_answers_503_until_there_is_room() {
    let (_folder, server) = deployed(json!({"authority": {"maxPendingRequests": 2}}));
    let uploads = [server.stalled_upload(&token()), server.stalled_upload(&token())];
    let busy = server
        .post("/axiom")
        .body(json!({"protocol": PROTOCOL, "kind": "snapshot"}).to_string())
        .send()
        .unwrap();
    assert_eq!(busy.headers()["retry-after"], "1");
    let (status, answer) = status_and_json(busy);
    assert_eq!((status, code(&answer)), (503, "AUTHORITY_BUSY"));
    let health =
        || ["/healthz", "/readyz"].map(|path| server.get(path).send().unwrap().status().as_u16());
    assert_eq!(health(), [200, 503]);
    for mut upload in uploads {
        upload.write_all(b"text").unwrap();
        assert_has(&rest_of(upload), "200 OK");
    }
    assert_eq!(health(), [200, 200]);
}

#[test]
fn transfers_have_a_bound_of_their_own_and_cannot_hold_up_a_stop() {
    let (_folder, mut server) =
        deployed(json!({"limits": {"maxTransfers": 1, "drainTimeoutMs": 50}}));
    let _upload = server.stalled_upload(&token());
    assert_eq!(server.download(&token(), "storage_files", "key").status(), 503);
    assert_eq!(boiler(&server), (0, None));
    server.stop();
    assert_has(&server.log(), "ran out of time");
}

#[test]
fn a_sender_that_stalls_is_cut_off() {
    let (_folder, server) = deployed(json!({"limits": {"bodyTimeoutMs": 50, "idleTimeoutMs": 50}}));
    let half = server.raw("POST /axiom HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\n{");
    for socket in [half, server.stalled_upload(&token())] {
        assert_has(&rest_of(socket), "408 Request Timeout");
    }
    let (_folder, server) =
        deployed(json!({"limits": {"headerTimeoutMs": 50, "maxConnections": 1}}));
    for _ in 0..2 {
        assert_eq!(rest_of(server.raw("")), "");
    }
}

#[test]
fn a_reader_that_stalls_gives_up_its_place() {
    const SIZE: usize = 32 << 20;
    let folder = Folder::with(DEVICE_FEED.replace("1048576", &SIZE.to_string()));
    let server = Server::spawn(&mut command(&folder, json!({})));
    let file =
        staged(server.upload(&token(), "storage_files", "text/plain").body(vec![b'x'; SIZE]));
    assert_eq!(attach(&server, &token(), &file)["ok"], true);
    wait_until("it is stored", || {
        server.download(&token(), "storage_files", key(&file)).status() == 200
    });
    drop(server);

    let server = Server::spawn(&mut command(
        &folder,
        json!({"limits": {"maxTransfers": 1, "idleTimeoutMs": 50}}),
    ));
    let (key, token) = (key(&file), token());
    let stalled = server.raw(&format!(
        "GET /axiom/blob/storage_files/{key} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {token}\r\n\r\n"
    ));
    stalled.peek(&mut [0]).unwrap();
    wait_until("the place is free", || {
        server.download(&token, "storage_files", "other").status() == 403
    });
    let received = rest_of(stalled);
    assert!(received.starts_with("HTTP/1.1 200") && received.len() < SIZE);
}

#[test]
fn an_upload_that_nobody_claims_is_swept() {
    let (_folder, server) = deployed(json!({"sweep": {"everyMs": 20, "olderThanMs": 1}}));
    let file = staged(server.upload(&token(), "storage_files", "text/plain").body("text"));
    wait_until("it is swept", || server.log().contains("\"swept\""));
    assert_eq!(code(&attach(&server, &token(), &file)), "BLOB_ACCESS_DENIED");
}
