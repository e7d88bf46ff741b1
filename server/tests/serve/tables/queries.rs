//! Queries over HTTP, and what of them outlasts a restart.

use super::*;

const LABELS: &str = "axiom_provider_staging_label";

fn import(folder: &Folder, states: Value) {
    let export = json!({"format": "axiom.data.v2", "states": states});
    folder.pipe(&["data", "import", GRAPH, "-", "--data", "data"], export.to_string()).exits(0);
}

#[test]
fn a_cursor_and_a_value_outlast_a_restart_and_the_secret_is_in_no_export() {
    let (folder, server) = serve(json!({}));
    let mut first = addition("ann", "first", 1);
    first["requestId"] = "once".into();
    let answer = server.ask(&first);
    assert_eq!((&answer["value"], &answer["changes"]), (&json!("first"), &json!({})));
    add(&server, "root", "of-root", 2);
    add(&server, "ann", "second", 3);
    let page = query(&server, "ann", "notes", json!({"pageSize": 1}))["page"].take();
    assert_eq!(ids(&page["items"]), ["first"]);
    assert_eq!(server.snapshot(&token("ann")), json!({"revision": 3, "states": {}}));
    assert_has(&admin(&server, "/metrics"), r#"axiom_query_total{subject="notes",outcome="ok"} 1"#);

    drop(server);
    let server = start(&folder);
    let next = query(&server, "ann", "notes", json!({"cursor": page["nextCursor"]}));
    assert_eq!(ids(&next["page"]["items"]), ["second"]);
    let replay = server.ask(&first);
    assert_eq!((&replay["value"], &replay["replayed"]), (&json!("first"), &json!(true)));
    let export = folder.run(&["data", "export", "--data", "data"]).exits(0).json().to_string();
    assert!(export.contains(r#""value":"first""#) && !export.contains("seal.v1"), "{export}");
}

#[test]
fn a_table_that_no_state_declares_is_imported_written_and_exported() {
    let folder = deployed(json!({}));
    import(&folder, json!({LABELS: [{"label_id": "l", "label_text": "old"}]}));
    let server = start(&folder);
    let answer =
        server.invoke(&token("ann"), "relabel", json!({"relabel_id": "l", "relabel_text": "new"}));
    assert_eq!((&answer["ok"], &answer["changes"]), (&json!(true), &json!({})), "{answer}");
    let rows = json!([{"label_id": "l", "label_text": "new"}]);
    assert_eq!(query(&server, "ann", "labels", json!({}))["page"]["items"], rows);
    let export = folder.run(&["data", "export", "--data", "data"]).exits(0).json();
    assert_eq!(export["states"][LABELS], rows);
}

#[test]
fn each_excess_is_refused_clearly_while_another_caller_is_served() {
    let folder = deployed(json!({"authority": {"pageLimit": 20}}));
    let note = |number: u32| json!({"id": number.to_string(), "owner": "user-ann", "rank": number, "text": number.to_string()});
    import(&folder, json!({"all_notes": (0..10_001).map(note).collect::<Value>()}));
    let server = start(&folder);
    add(&server, "root", "of-root", 1);
    for (query_id, keys, refusal, words) in [
        ("notes", json!({"cursor": "A".repeat(900_000)}), "QUERY_CURSOR_INVALID", "first page"),
        ("notes", json!({"pageSize": 1_000_000}), "QUERY_PAGE_SIZE_EXCEEDED", "at most 20"),
        ("notes", json!({"pageSize": -1}), "MALFORMED_REQUEST", "pageSize"),
        (
            "search",
            json!({"arguments": {"within": "x".repeat(500_000)}}),
            "LIMIT_EXCEEDED",
            "too many rows",
        ),
        ("texts", json!({}), "LIMIT_EXCEEDED", "groups"),
    ] {
        std::thread::scope(|scope| {
            let excess = scope.spawn(|| query(&server, "ann", query_id, keys));
            assert_eq!(
                ids(&query(&server, "root", "notes", json!({}))["page"]["items"]),
                ["of-root"]
            );
            let answer = excess.join().unwrap();
            assert_eq!(code(&answer), refusal);
            assert_has(answer["diagnostics"][0]["message"].as_str().unwrap(), words);
        });
    }
}

#[test]
fn a_query_needs_one_credential_that_is_accepted() {
    let (_folder, server) = serve(json!({}));
    let request = |credential: &str| json!({"protocol": PROTOCOL, "kind": "query", "queryId": "notes", "credential": credential});
    for (credential, reason) in [("", "anonymous"), ("forged", "authentication-error")] {
        let answer = server.ask(&request(credential));
        assert_eq!(code(&answer), "AUTHORIZATION_DENIED");
        assert_eq!(answer["diagnostics"][0]["details"]["reason"], reason);
    }
    let two =
        server.post("/axiom").bearer_auth(token("ann")).body(request(&token("root")).to_string());
    assert_eq!(two.send().unwrap().status(), 400);
}
