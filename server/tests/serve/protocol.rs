//! The protocol endpoint, and what stands around it.

use serde_json::{Value, json};

use crate::support::*;

pub fn add_task(title: &str) -> Value {
    invocation("ann", "action_add_task", json!({"param_add_title": title}))
}

#[test]
fn an_action_runs_for_those_whom_it_admits() {
    let folder = Folder::with(STARTER);
    let server = Server::development(&folder);
    assert_has(&server.log(), "development server");
    assert_has(&server.log(), "in principal number 3, principal/field_user_role should be");
    for path in ["/healthz", "/readyz"] {
        assert_eq!(server.get(path).send().unwrap().status(), 200);
    }
    let added = server.ask(&add_task("Write"));
    assert_eq!((&added["ok"], &added["revision"]), (&json!(true), &json!(1)));
    assert_eq!(server.snapshot("ann")["states"]["state_tasks"], added["changes"]["state_tasks"]);
    assert_eq!(added["changes"]["state_tasks"][1]["field_task_title"], "Write");
    for (credential, expected) in
        [("", "AUTHORIZATION_DENIED"), ("nobody", "AUTHENTICATION_FAILED")]
    {
        assert_eq!(
            code(&server.invoke(credential, "action_add_task", json!({"param_add_title": "No"}))),
            expected
        );
        let snapshot = server
            .ask(&json!({"protocol": PROTOCOL, "kind": "snapshot", "credential": credential}));
        assert_eq!(code(&snapshot), expected);
    }
}

#[test]
fn a_bad_request_is_told_why_and_costs_nothing() {
    let folder = Folder::with(STARTER);
    let server = Server::development(&folder);
    let nested = |depth| {
        add_task("@").to_string().replace("\"@\"", &("[".repeat(depth) + &"]".repeat(depth)))
    };
    let cases: [(Vec<u8>, u16, &str); 9] = [
        ("".into(), 200, "empty"),
        ("{\"kind\": ".into(), 400, "cut short"),
        (b"\"caf\xe9\"".into(), 400, "not UTF-8"),
        (r#"{"protocol": "v0", "kind": "snapshot"}"#.into(), 200, PROTOCOL),
        (
            format!(r#"{{"protocol": "{PROTOCOL}", "kind": "snapshot", "changes": 1}}"#).into(),
            400,
            "rows",
        ),
        (nested(2000).into(), 200, "param_add_title"),
        (nested(100_000).into(), 400, "2048"),
        (add_task(&"x".repeat(1 << 20)).to_string().into(), 413, "1048576 bytes"),
        (vec![b' '; 8 << 20], 413, "1048576 bytes"),
    ];
    for (body, expected, cause) in cases {
        let (status, answer) = status_and_json(server.post("/axiom").body(body).send().unwrap());
        assert_eq!(status, expected, "{answer}");
        assert_has(answer["diagnostics"][0]["message"].as_str().unwrap(), cause);
    }
    assert_has(&server.post_chunked("/axiom", "", &" ".repeat((1 << 20) + 1)), "HTTP/1.1 413");
    for request in [
        server.get("/axiom"),
        server.get("/"),
        server.post("/healthz"),
        server.post("/axiom/other"),
    ] {
        let (status, answer) = status_and_json(request.send().unwrap());
        assert_eq!((status, &answer["kind"]), (404, &json!("error")));
    }
    assert_has(&rest_of(server.raw("\u{16}\u{3}\u{1} nonsense\r\n\r\n")), "400 Bad Request");
    assert_eq!(server.snapshot("ann")["revision"], 0);

    let saved_by_notepad = format!("\u{feff}{:#}", add_task("日本語")).replace('\n', "\r\n");
    assert_eq!(
        status_and_json(server.post("/axiom?x=1").body(saved_by_notepad).send().unwrap()).1["ok"],
        true
    );
}

#[test]
fn an_answer_too_large_to_buffer_arrives_whole() {
    let id = "é\"".repeat(200_000);
    let folder = Folder::with(STARTER.replace("\"task-1\"", &json!(id).to_string()));
    assert!(
        Server::development(&folder).snapshot("ann")["states"]["state_tasks"][0]["field_task_id"]
            == id
    );
}

#[test]
fn an_event_is_refused_whoever_sends_it() {
    let folder = Folder::with(DEVICE_FEED);
    let server = Server::development(&folder);
    let forged = json!({"protocol": PROTOCOL, "kind": "event", "credential": "tess", "eventId": "event_reading", "payload": reading("r1", 99)});
    assert_eq!(code(&server.ask(&forged)), "MALFORMED_REQUEST");
    let mut direct =
        invocation("tess", "action_record_reading", json!({"param_reading": reading("r1", 99)}));
    (direct["source"], direct["asSystem"]) = (json!("system"), json!(true));
    assert_eq!(code(&server.ask(&direct)), "INVOCATION_SOURCE_NOT_ALLOWED");
    let snapshot = server.snapshot("tess");
    assert_eq!(
        (&snapshot["revision"], &snapshot["states"]["state_hot_count"]),
        (&json!(0), &json!(0))
    );
    assert!(snapshot["states"].get("state_failures").is_none());
}

#[test]
fn the_log_is_json_and_holds_nothing_that_a_caller_wrote() {
    let folder = Folder::with(DEVICE_FEED);
    folder.write(
        "who.json",
        json!({"SECRET": {"field_user_id": "SECRET", "field_user_role": "technician"}}).to_string(),
    );
    let mut server = Server::spawn(
        Server::command(&folder, &["--principals", "who.json"]).env("AXIOM_LOG", "trace"),
    );
    let staged =
        server.upload("SECRET", "storage_files", "text/plain").header("x-axiom-filename", "SECRET");
    let file = status_and_json(staged.body("SECRET").send().unwrap()).1["ref"].take();
    for (action_id, device) in
        [("action_attach", "pump"), ("action_attach", "SECRET"), ("SECRET", "pump")]
    {
        let mut request = invocation(
            "SECRET",
            action_id,
            json!({"param_attach_device": device, "param_attach_file": file}),
        );
        request["requestId"] = json!(format!("SECRET {action_id} {device}"));
        server.ask(&request);
    }
    server.invoke("SECRET", "action_attach", json!({"SECRET": "SECRET"}));
    server.download("SECRET", "storage_files", "SECRET");
    server.download("SECRET", "SECRET", "SECRET");
    server
        .post("/SECRET?SECRET")
        .header("cookie", "axiom_credential=SECRET")
        .body("SECRET")
        .send()
        .unwrap();
    server.post("/axiom").body("{\"SECRET").send().unwrap();
    server.stop();

    let log = server.log();
    assert!(!log.contains("SECRET"), "{log}");
    let lines: Vec<_> = log.lines().map(parse).collect();
    assert!(
        lines.iter().any(|line| line["actionId"] == "action_attach" && line["ok"] == true),
        "{log}"
    );
    assert!(lines.iter().any(|line| line["route"] == "blob" && line["status"] == 403), "{log}");
}

#[test]
fn an_answer_says_so_exactly_when_it_ends_its_connection() {
    let folder = Folder::with(DEVICE_FEED);
    let server = Server::development(&folder);
    for (path, status) in [("/axiom", 413), ("/axiom/blob/storage_files", 403), ("/other", 404)] {
        let head =
            format!("POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9000000\r\n\r\n");
        let answer = rest_of(server.raw(&head));
        assert_has(&answer, &format!("HTTP/1.1 {status}"));
        assert_has(&answer, "connection: close");
    }
    let upload = server.upload("tess", "storage_files", "text/plain").body("text");
    for whole in
        [server.post("/axiom").body("{"), server.post("/axiom"), server.get("/other"), upload]
    {
        assert_eq!(whole.send().unwrap().headers().get("connection"), None);
    }
}

#[test]
fn a_head_is_refused_just_past_its_limit() {
    let folder = Folder::with(DEVICE_FEED);
    let server = Server::development(&folder);
    for (kibibytes, status) in [(127, 404), (128, 431)] {
        let padding = "x".repeat(kibibytes << 10);
        let head = format!(
            "GET /other HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\npadding: {padding}\r\n\r\n"
        );
        assert_has(&rest_of(server.raw(&head)), &format!("HTTP/1.1 {status}"));
    }
}
