//! A query's turn, and its cursors.

use super::*;

fn stocked(mut host: Host) -> Host {
    for number in 1..=3 {
        host.write("ann", "add", order(format!("a{number}"), "a", number));
    }
    host
}

fn first_cursor(host: &mut Host) -> Json {
    host.query("ann", "by_total", json!({"pageSize": 1}))["page"]["nextCursor"].take()
}

#[test]
fn a_page_and_totals_have_the_shapes_of_the_protocol() {
    let mut host = stocked(start());
    let page = json!({"items": [order("a2", "a", 2)], "nextCursor": null, "hasMore": true});
    assert_eq!(
        host.query("ann", "by_offset", json!({"pageSize": 1, "offset": 1})),
        json!({"kind": "query-result", "protocol": "axiom.protocol.v1", "ok": true, "diagnostics": [],
            "page": page, "revision": 3})
    );
    let values = json!({"count": 3, "sum": 6});
    assert_eq!(
        host.query("ann", "sum", json!({}))["aggregate"],
        json!({"rows": [{"values": values}]})
    );
    let groups = host.query("ann", "by_status", json!({}));
    assert_eq!(groups["aggregate"], json!({"rows": [{"key": ["open"], "values": values}]}));
    assert_eq!(host.query("bob", "by_total", json!({}))["page"]["items"], json!([]));
}

#[test]
fn the_first_check_that_fails_answers() {
    let mut host = start_with(|settings| settings.page_limit = 10);
    host.set_claims("eve", "a", "banned");
    let mut keys = json!({"arguments": {"x": 1}, "pageSize": 11, "cursor": "forged"});
    assert_eq!(code(&host.query("eve", "missing", keys.clone())), "QUERY_NOT_FOUND");
    let denial = host.query("eve", "by_total", keys.clone());
    assert_eq!(
        denial["diagnostics"][0]["details"],
        json!({"queryId": "by_total", "operation": "query.read", "reason": "policy-denied", "principal": "eve"})
    );
    assert_eq!((denial.get("page"), denial.get("aggregate")), (None, None));
    for (key, refusal) in [
        ("arguments", "QUERY_ARGUMENT_TYPE_MISMATCH"),
        ("pageSize", "QUERY_PAGE_SIZE_EXCEEDED"),
        ("cursor", "QUERY_CURSOR_INVALID"),
    ] {
        assert_eq!(code(&host.query("ann", "by_total", keys.clone())), refusal);
        keys[key] = Json::Null;
    }
    assert_eq!(code(&host.query("ann", "by_total", keys)), "ok");
}

#[test]
fn a_page_size_or_an_offset_must_be_an_integer_that_is_not_negative() {
    for key in ["pageSize", "offset"] {
        for wrong in [json!(-1), json!(1.5), json!("2"), json!(true)] {
            let request = json!({"protocol": "axiom.protocol.v1", "kind": "query", "queryId": "q", key: wrong});
            let refusal = Request::<Value>::parse(&request.to_string()).unwrap_err();
            assert!(refusal.diagnostics[0].message.contains(key), "{refusal:?}");
        }
    }
    let huge = start().query("ann", "by_total", json!({"pageSize": 1e300}));
    assert_eq!(code(&huge), "QUERY_PAGE_SIZE_EXCEEDED");
}

#[test]
fn an_authenticator_that_fails_denies_without_its_words() {
    let mut host = start();
    host.port.set(Call::Authenticate, Mode::Panic);
    let answer = host.query("ann", "by_total", json!({}));
    let details = json!({"operation": "authentication", "reason": "authentication-error", "queryId": "by_total"});
    assert_eq!(
        (code(&answer), &answer["diagnostics"][0]["details"]),
        ("AUTHORIZATION_DENIED", &details)
    );
    host.port.set(Call::Authenticate, Mode::Fail);
    assert!(!host.query("ann", "by_total", json!({})).to_string().contains(PROVIDER_WORDS));
}

#[test]
fn a_query_answers_only_what_is_durable() {
    let mut host = stocked(start());
    host.port.set(Call::Commit, Mode::Hold);
    host.invoke_as("ann", "add", order("lost", "a", 9));
    let request = query_request("ann", "sum", json!({}));
    let answer = host.ask(|authority, reply| authority.query(request, reply));
    assert!(answer.is_waiting());
    host.port.take(Call::Commit).unwrap().fail();
    host.release(Call::Commit);
    assert_eq!(code(&as_json(answer.get())), "PERSISTENCE_FAILED");
    assert_eq!(ids(&host.fresh("ann", "by_total", 9)), "a3 a2 a1");
}

#[test]
fn a_cursor_is_good_only_for_its_query_its_arguments_and_its_caller() {
    let mut host = stocked(start());
    let cursor = first_cursor(&mut host);
    let live_cursor = host.listen("ann", "by_total").cursor;
    host.crash();
    let next = host.query("ann", "by_total", json!({"cursor": cursor, "arguments": {"x": null}}));
    assert_eq!(ids(&next["page"]["items"]), "a2 a1");
    for (user, query, keys) in [
        ("amy", "by_total", json!({"cursor": cursor})),
        ("ann", "statuses", json!({"cursor": cursor})),
        ("ann", "sum", json!({"cursor": cursor})),
        ("ann", "by_total", json!({"cursor": cursor, "arguments": {"x": "other"}})),
        ("ann", "by_total", json!({"cursor": live_cursor})),
        ("ann", "by_total", json!({"cursor": "A".repeat(1 << 20)})),
        ("ann", "by_total", json!({"cursor": first_cursor(&mut stocked(start()))})),
    ] {
        assert_eq!(code(&host.query(user, query, keys)), "QUERY_CURSOR_INVALID", "{user} {query}");
    }
    host.set_claims("ann", "a", "admin");
    let promoted = host.query("ann", "by_total", json!({"cursor": cursor}));
    assert_eq!(code(&promoted), "QUERY_CURSOR_INVALID");
}

#[test]
fn the_secret_is_stored_once_by_the_first_query_that_needs_it_and_is_never_shown() {
    let mut host = stocked(start());
    host.query("ann", "sum", json!({}));
    assert_eq!(
        code(&host.query("ann", "by_total", json!({"cursor": "x"}))),
        "QUERY_CURSOR_INVALID"
    );
    assert!(host.outside.stored().entries.is_empty());
    for _ in 0..2 {
        first_cursor(&mut host);
    }
    let stored = host.outside.stored();
    assert_eq!((stored.version.revision, stored.version.sequence), (3, 4));
    assert_eq!(axiom_runtime::adapter::Clock::uuid(&*host.outside.clock), "id-1");

    // Format 2 of the stores has this form of entry already.
    let entries = as_json(&stored.entries);
    assert_eq!(entries[0][0], json!({"table": "seal", "scope": "cursors", "key": ""}));
    let secret = entries[0][1]["fact"]["seal.v1"].as_str().unwrap();
    assert!(secret.len() == 43 && !format!("{stored:?}").contains(secret));
}

#[test]
fn two_instances_that_need_the_secret_at_once_agree_on_it() {
    let [first, mut second] = fleet(|_| ());
    let mut first = stocked(first);
    second.query("ann", "sum", json!({}));
    let answers = [&mut first, &mut second].map(|host| {
        host.port.set(Call::Commit, Mode::Hold);
        let request = query_request("ann", "by_total", json!({"pageSize": 1}));
        host.ask(|authority, reply| authority.query(request, reply))
    });
    first.release(Call::Commit);
    second.release(Call::Commit);
    for (answer, other) in answers.into_iter().zip([&mut second, &mut first]) {
        let cursor = answer.get().page.unwrap().next_cursor;
        let next = other.query("ann", "by_total", json!({"cursor": cursor}));
        assert_eq!(ids(&next["page"]["items"]), "a2 a1");
    }
}

#[test]
fn nothing_of_a_table_is_in_a_snapshot_or_an_answer() {
    let mut host = start();
    let add = |id| Request::Invoke(request(Some("ann"), Some(id), "add", order(id, "a", 1)));
    let mut answers = vec![host.public(add("secret-1"))];
    for request in [add("secret-2"), Request::Snapshot(Default::default())] {
        answers.push(as_json(host.ask(|it, reply| it.request_rows(request, reply)).get()));
    }
    host.crash();
    answers.extend([host.public(add("secret-1")), host.snapshot(Some("bob"))]);
    for answer in answers {
        assert!(code(&answer) == "ok" && !answer.to_string().contains("orders"), "{answer}");
    }
}

#[test]
fn a_file_that_only_a_hidden_table_names_is_not_swept() {
    let record = json!({"kind": "provider-record", "sourceEntityId": "folder", "identityFieldId": "id", "identityValue": lit("one")});
    let fields = json!([{"id": "id", "valueType": primitive("string")}, {"id": "file", "valueType": entity("blob")}]);
    let ir = shop()
        .add("entities", json!({"id": "folder", "identityFieldId": "id", "fields": fields}))
        .action(
            "file",
            [set(json!({"kind": "field", "target": record, "fieldId": "file"}), get("x"))],
        )
        .with("/actions/file/parameters/0/valueType", entity("blob"));
    let mut host =
        Host::new(ir.admit().unwrap(), Outside::new(Default::default()), Settings::default());
    let table = host.authority.program().table_of(axiom_schema::Id::new("folder")).unwrap();
    let mut stored = host.outside.stored();
    let write = axiom_runtime::StateWrite::whole(table, &(&json!([{"id": "one"}])).into());
    stored.states.push(axiom_runtime::adapter::RevisedState { revision: 0, write });
    host.authority.preload(stored);
    let mut host = host.started();
    let (kept, unused) = (host.upload("ann", "kept"), host.upload("ann", "unused"));
    assert_eq!(host.invoke_as("bob", "file", kept.clone()).code(), "BLOB_ACCESS_DENIED");
    host.write("ann", "file", kept);
    assert_eq!(json!(host.sweep(0.0).get().unwrap()), json!([unused["field_blob_key"]]));
}
