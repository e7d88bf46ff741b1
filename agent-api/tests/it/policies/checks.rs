use super::*;

#[test]
fn the_example_is_valid_however_it_is_saved_and_its_policies_count_as_uses() {
    let text = shop().policies_text().unwrap().to_owned();
    for text in [
        format!("\u{feff}{}", text.replace("  ", "\t").replace('\n', "\r\n")),
        policies().to_string(),
        text,
    ] {
        let graph = shop().with_policies(Some(&text));
        assert!(validate(&graph, None).valid, "{:#?}", validate(&graph, None).errors);
        assert_eq!(findings(&graph), [""; 0]);
        assert_eq!(graph.policies(), axiom_schema::shape::decode_value(&policies()).0);
        assert_eq!(
            graph.reparse(&document().to_string()).unwrap().reformatted().policies_text(),
            Some(&*text)
        );
    }
    let is_unused = |graph: &Graph| {
        validate(graph, None)
            .lints
            .iter()
            .any(|it| it.message.starts_with("`attach` is an action that"))
    };
    assert!(!is_unused(&shop()) && is_unused(&shop().with_policies(None)));
}

#[test]
fn each_number_is_taken_at_its_limits_and_refused_one_past_them() {
    #[rustfmt::skip]
    let bounds: &[(&str, i64, i64)] = &[
        ("/outbound/0/attempts", 1, 4), ("/outbound/0/backoffMs", 0, 60_000), ("/outbound/0/timeoutMs", 1, 300_000),
        ("/outbound/0/maxResponseBytes", 1, 16 << 20), ("/outbound/0/circuitThreshold", 1, 1000),
        ("/outbound/0/resetAfterMs", 1, 3_600_000), ("/serverCache/0/ttlMs", 1, 86_400_000),
        ("/serverCache/0/maxEntries", 1, 1_000_000), ("/serverCache/0/maxBytes", 1, 1 << 30),
        ("/batchPolicy/0/maxItems", 1, 32), ("/batchPolicy/0/maxBytes", 1024, 65_536), ("/batchPolicy/0/windowMs", 1, 100),
        ("/insertBatch/0/maxItems", 1, 64), ("/multipart/0/maxBytes", 1, 16 << 20), ("/streamPolicy/1/buffer", 1, 8),
        ("/streamPolicy/1/maxFrameBytes", 256, 65_536), ("/streamPolicy/1/maxFrames", 1, 1_000_000_000),
        ("/streamPolicy/1/heartbeatMs", 10, 300_000), ("/streamPolicy/1/stallTimeoutMs", 10, 300_000),
        ("/streamPolicy/1/maxConnections", 1, 64), ("/serverTelemetry/maxSeries", 1, 65_536),
        ("/serverTelemetry/maxEvents", 0, 65_536),
    ];
    for &(pointer, least, most) in bounds {
        for number in [least, most] {
            assert_eq!(findings(&edited(json!({pointer: number}))), [""; 0], "{pointer}");
        }
        for number in [json!(least - 1), json!(most + 1), json!(least as f64 + 0.5)] {
            assert_eq!(
                findings(&edited(json!({pointer: number}))),
                [format!("POLICY_OUT_OF_BOUNDS {pointer}")]
            );
        }
    }
}

#[test]
fn columns_and_form_fields_are_counted() {
    let columns = |count| {
        let values: Value = (0..count)
            .map(|n| (format!("c{n}"), json!({"kind": "item", "field": "code"})))
            .collect();
        findings(&edited(json!({"/insertBatch/0/values": values})))
    };
    assert_eq!([columns(1), columns(128)].concat(), [""; 0]);
    assert_eq!(
        [columns(0), columns(129)].concat(),
        ["POLICY_OUT_OF_BOUNDS /insertBatch/0/values"; 2]
    );
    let fields = |count| {
        let ids = (1..count).map(|n| format!("p{n}")).chain(["photo".to_owned()]);
        findings(&edited(
            json!({"/nodes/attach/parameters": ids.map(|id| json!({"id": id})).collect::<Value>()}),
        ))
    };
    assert_eq!(fields(16), [""; 0]);
    assert_eq!(fields(17), ["POLICY_OUT_OF_BOUNDS /multipart/0/actionId"]);
}

#[test]
fn each_finding_is_reported_at_its_place() {
    let rows = json!({"kind": "collection", "itemType": entity("row")});
    let admits_nobody_known = binary(field("axiom_principal", "firm"), "neq", literal("theirs"));
    let call = |id| json!({"operationId": id, "method": "post", "path": "/", "safety": "unsafe"});
    // An edit, its one finding, and that finding's place unless it is the edit's.
    let cases = json!([
        ["/outbond", [], "UNKNOWN_POLICY_KEY"],
        ["/outbound", {}, "INVALID_SHAPE"],
        ["/outbound/1", 7, "INVALID_SHAPE"],
        ["/outbound/0/method", "GET", "INVALID_SHAPE"],
        ["/outbound/0/attempts", "3", "INVALID_SHAPE"],
        ["/outbound/0/origin", "https://a.example", "UNKNOWN_POLICY_KEY"],
        ["/outbound/-", call("price"), "DUPLICATE_POLICY", "/outbound/2/operationId"],
        ["/outbound/-", call("archive"), "POLICY_CONFLICT", "/insertBatch/0/operationId"],
        ["/outbound/0", call("price"), "POLICY_CONFLICT", "/batchPolicy/0/operationId"],
        ["/outbound/0/operationId", "shop", "UNKNOWN_INTEGRATION_OPERATION"],
        ["/outbound/0/method", "put", "UNSAFE_RETRY", "/outbound/0/safety"],
        ["/outbound/0/safety", "idempotent", "UNSAFE_RETRY"],
        ["/outbound/1", {"operationId": "charge", "method": "post", "path": "/", "safety": "unsafe", "attempts": 2},
            "UNSAFE_RETRY", "/outbound/1/attempts"],
        ["/outbound/0", {"operationId": "price", "method": "get", "path": "/", "safety": "safe", "attempts": 3,
            "backoffMs": 100, "timeoutMs": 300}, "INEFFECTIVE_SETTING", "/outbound/0/attempts"],
        ["/outbound/0/method", "head", "POLICY_TYPE_MISMATCH"],
        ["/nodes/price/parameters/0/valueType", rows, "POLICY_TYPE_MISMATCH", "/outbound/0/method"],
        ["/outbound/0/idempotencyField", "sku", "POLICY_CONFLICT"],
        ["/outbound/1/idempotencyField", null, "UNSAFE_RETRY", "/outbound/1/safety"],
        ["/outbound/1/idempotencyField", "memo", "POLICY_TYPE_MISMATCH"],
        ["/outbound/1/idempotencyField", "sku", "DANGLING_NODE_REF"],
        ["/serverCache/0/operationId", "charge", "INTEGRATION_OPERATION_MODE_MISMATCH"],
        ["/serverCache/0/tenantFieldId", null, "POLICY_CONFLICT", "/serverCache/0/isolation"],
        ["/serverCache/0/tenantFieldId", "code", "FIELD_NOT_ON_ENTITY"],
        ["/serverCache/0/tenantFieldId", "teams", "POLICY_TYPE_MISMATCH"],
        ["/serverCache/0/isolation", "principal", "POLICY_CONFLICT", "/serverCache/0/tenantFieldId"],
        ["/serverCache/0", {"operationId": "price", "isolation": "public"}, "PUBLIC_CACHE_GUARDED", "/serverCache/0/isolation"],
        ["/serverCache/0/invalidateOn/1", "magnify", "POLICY_WRONG_AUTHORITY"],
        ["/serverCache/0/invalidateOn/1", "score", "INVALID_ACTION_REF"],
        ["/batchPolicy/0/operationId", "charge", "INTEGRATION_OPERATION_MODE_MISMATCH"],
        ["/batchPolicy/0/batchPath", "prices", "INVALID_POLICY_VALUE"],
        ["/nodes/archive/mode", "query", "INTEGRATION_OPERATION_MODE_MISMATCH", "/insertBatch/0/operationId"],
        ["/nodes/archive/parameters/0/required", false, "POLICY_TYPE_MISMATCH", "/insertBatch/0/inputField"],
        ["/nodes/archive/resultType", entity("row"), "POLICY_TYPE_MISMATCH", "/insertBatch/0/fields"],
        ["/insertBatch/0/table", "a.b.c", "INVALID_POLICY_VALUE"],
        ["/insertBatch/0/table", "t".repeat(64), "INVALID_POLICY_VALUE"],
        ["/insertBatch/0/values/two words", {"kind": "item", "field": "code"}, "INVALID_POLICY_VALUE"],
        ["/insertBatch/0/values/code/field", "remark", "POLICY_TYPE_MISMATCH"],
        ["/insertBatch/0/values/code/field", "firm", "FIELD_NOT_ON_ENTITY"],
        ["/insertBatch/0/values/code/cast", "text", "UNKNOWN_POLICY_KEY"],
        ["/insertBatch/0/values/firm/field", "code", "FIELD_NOT_ON_ENTITY"],
        ["/insertBatch/0/fields", {"remark": "remark"}, "POLICY_TYPE_MISMATCH"],
        ["/insertBatch/0/fields/firm", "firm", "FIELD_NOT_ON_ENTITY"],
        ["/insertBatch/0/fields/code", "1st", "INVALID_POLICY_VALUE"],
        ["/multipart/0/storageId", "shop", "UNKNOWN_STORAGE"],
        ["/nodes/attach/invocation", {"allowedSources": ["system"]}, "POLICY_WRONG_AUTHORITY", "/multipart/0/actionId"],
        ["/multipart/0/fileParameterId", "caption", "POLICY_TYPE_MISMATCH"],
        ["/multipart/0/fileField", "caption", "POLICY_CONFLICT"],
        ["/multipart/0/fileField", "", "INVALID_POLICY_VALUE"],
        ["/multipart/0/mediaTypes", [], "INVALID_POLICY_VALUE"],
        ["/multipart/0/mediaTypes/1", "image/gif", "INVALID_POLICY_VALUE"],
        ["/multipart/0/mediaTypes/1", "image/jpeg", "POLICY_CONFLICT"],
        ["/streamPolicy/0/path", "/photos", "DUPLICATE_POLICY"],
        ["/streamPolicy/0/stateIds", [], "POLICY_CONFLICT", "/streamPolicy/0"],
        ["/streamPolicy/0/eventId", "added", "POLICY_CONFLICT"],
        ["/streamPolicy/0/stateIds/1", "secret", "SERVER_ONLY_STATE_OBSERVED"],
        ["/streamPolicy/0/stateIds/1", "zoom", "POLICY_WRONG_AUTHORITY"],
        ["/streamPolicy/0/stateIds/1", "added", "UNKNOWN_STATE_REF"],
        ["/streamPolicy/0/actionIds/0", "tick", "POLICY_WRONG_AUTHORITY"],
        ["/streamPolicy/0/transport", "sse", "POLICY_CONFLICT", "/streamPolicy/0/actionIds"],
        ["/streamPolicy/0/idField", "code", "POLICY_CONFLICT"],
        ["/streamPolicy/0/authorisation", true, "UNKNOWN_POLICY_KEY"],
        ["/streamPolicy/0/authorization", read("nobody"), "INVALID_EXPRESSION_REF", "/streamPolicy/0/authorization/targetId"],
        ["/streamPolicy/1/authorization/right", read("caption"), "REF_OUT_OF_SCOPE", "/streamPolicy/1/authorization/right/targetId"],
        ["/streamPolicy/0/authorization", admits_nobody_known, "AUTHORIZATION_ADMITS_ANONYMOUS"],
        ["/nodes/is_open/expression/left", read("zoom"), "SERVER_DEPENDS_ON_CLIENT_STATE",
            "/streamPolicy/0/authorization/expressionId"],
        ["/nodes/opened", null, "POLICY_WRONG_AUTHORITY", "/streamPolicy/0/authorization/expressionId"],
        ["/streamPolicy/1/eventId", "score", "UNKNOWN_EVENT"],
        ["/streamPolicy/1/idField", "firm", "FIELD_NOT_ON_ENTITY"],
        ["/nodes/added/payloadType", primitive("string"), "POLICY_TYPE_MISMATCH", "/streamPolicy/1/idField"],
    ]);
    let wrong = cases.as_array().unwrap().iter().filter_map(|case| {
        let text = |at: usize| case[at].as_str();
        let expected = format!("{} {}", text(2).unwrap(), text(3).or(text(0)).unwrap());
        let found = findings(&edited(json!({text(0).unwrap(): case[1]})));
        (found != [expected]).then(|| format!("{case}: {found:?}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);

    let without_callers = findings(&edited(json!({"/principalEntityId": null})));
    assert_eq!(
        without_callers
            .iter()
            .filter(|it| it.starts_with("AUTHORIZATION_WITHOUT_PRINCIPAL"))
            .count(),
        3
    );
    let inserting = json!({"/nodes/attach/operations/-": {"kind": "invoke", "actionId": "bump"},
        "/nodes/bump/operations/-": {"kind": "integration-effect", "operationId": "archive"}});
    assert_eq!(findings(&edited(inserting)), ["POLICY_CONFLICT /multipart/0/actionId"]);
    let over = json!({"/nodes/files/maxSizeBytes": 10, "/multipart/0/maxBytes": 11});
    assert_eq!(findings(&edited(over)), ["INEFFECTIVE_SETTING /multipart/0/maxBytes"]);
}

#[test]
fn paths_and_origins_have_their_plain_form() {
    let check = |pointer: &str, good: &[&str], bad: &[&str]| {
        for value in good.iter().chain(bad) {
            let expected = Vec::from_iter(
                bad.contains(value).then(|| format!("INVALID_POLICY_VALUE {pointer}")),
            );
            assert_eq!(findings(&edited(json!({pointer: value}))), expected, "{value}");
        }
    };
    let bad = [
        "",
        "a",
        "//a.example/",
        "/a?b=1",
        "/a#b",
        "/a/../b",
        "/%2E%2e",
        "/a b",
        "/a\\b",
        "/é",
        "/%z",
        "/{id}",
    ];
    check("/outbound/0/path", &["/", "/v1/items:lookup/", "/caf%C3%A9"], &bad);
    check(
        "/multipart/0/path",
        &["/axioms", "/a/b.c"],
        &["/", "/axiom", "/axiom/blob/x", "/readyz", "/:id", "/*rest"],
    );
    let good =
        ["http://localhost:3000", "http://[::1]:81", "http://[::1]", "capacitor://localhost"];
    let bad = [
        "*",
        "null",
        "app.example",
        "https://a.example/",
        "https://A.example",
        "https://a.example:443",
        "https://*.a",
    ];
    check("/streamPolicy/0/origins/0", &good, &bad);
}

#[test]
fn text_that_holds_no_policies_is_kept_and_reported() {
    let deep = format!(r#"{{"outbound": [{}{}]}}"#, "[".repeat(100_000), "]".repeat(100_000));
    for (text, code) in [
        ("", "INVALID_JSON"),
        ("{\"outbound\": [,]}", "INVALID_JSON"),
        ("[]", "INVALID_SHAPE"),
        (&deep, "INVALID_JSON"),
    ] {
        let graph = shop().with_policies(Some(text));
        assert_eq!(
            (graph.policies_text(), findings(&graph)),
            (Some(text), vec![format!("{code} ")])
        );
    }
    assert_eq!(
        shop()
            .with_policies(Some("\u{feff}{\"outbound\": [,]}"))
            .unreadable_policies()
            .unwrap()
            .offset,
        17
    );
    let twice = shop().with_policies(Some(r#"{"outbound": [1], "outbound": []}"#));
    assert_eq!(findings(&twice), ["DUPLICATE_KEY /outbound"]);
}

#[test]
fn a_public_cache_needs_an_unguarded_query_with_a_public_answer() {
    let query = |operation: &str| json!({"kind": "integration-query", "operationId": operation, "bindAs": "cost"});
    let keep = json!({"kind": "invoke", "actionId": "keep", "arguments": {"amount": read("cost")}});
    let is_ours = binary(field("axiom_principal", "firm"), "eq", literal("ours"));
    let shown = || vec![query("price"), set("score", read("cost"))];
    for (condition, operations, is_refused) in [
        (named("is_open"), shown(), false),
        (
            literal(true),
            vec![query("price"), set("score", read("cost")), set("secret", literal(1))],
            false,
        ),
        (is_ours.clone(), shown(), true),
        (named("may_ask"), shown(), true),
        (literal(true), vec![query("price"), set("secret", read("cost"))], true),
        (literal(true), vec![query("price"), keep], true),
    ] {
        let graph = edited(json!({
            "/serverCache/0": {"operationId": "price", "isolation": "public"},
            "/nodes/is_ours": {"id": "is_ours", "kind": "expression", "expression": is_ours},
            "/nodes/may_ask": {"id": "may_ask", "kind": "expression", "expression": named("is_ours")},
            "/nodes/keep": {"id": "keep", "kind": "action", "operations": [set("secret", read("amount"))],
                "parameters": [{"id": "amount", "valueType": primitive("number")}]},
            "/nodes/quote": {"id": "quote", "kind": "action", "guards": [{"condition": condition}], "operations": operations},
        }));
        let expected =
            Vec::from_iter(is_refused.then_some("PUBLIC_CACHE_GUARDED /serverCache/0/isolation"));
        assert_eq!(findings(&graph), expected, "{condition} {operations:?}");
    }
}

#[test]
fn a_streamed_outcome_repeats_no_hidden_state() {
    let effect = |operation: &str, key: Value, arguments: Value, outcome: &str| json!({"kind": "integration-effect", "operationId": operation, "idempotencyKey": key, "arguments": arguments, outcome: "added"});
    let keyed = |key| effect("charge", key, json!({}), "failedEventId");
    let inserting =
        |outcome| effect("archive", literal("k"), json!({"rows": read("ledger")}), outcome);
    let each = |operation| json!({"kind": "for-each", "collection": read("ledger"), "scopeId": "line", "operations": [operation]});
    for (operation, is_refused) in [
        (keyed(read("score")), false),
        (
            effect("charge", literal("k"), json!({"memo": read("secret")}), "succeededEventId"),
            false,
        ),
        (each(keyed(literal("k"))), false),
        (inserting("failedEventId"), false),
        (keyed(read("secret")), true),
        (keyed(named("peek")), true),
        (each(keyed(field("line", "code"))), true),
        (inserting("succeededEventId"), true),
        (
            json!({"kind": "blob-commit", "storageId": "files", "blobKey": read("secret"), "succeededEventId": "added"}),
            true,
        ),
    ] {
        let graph = edited(json!({
            "/nodes/peek": {"id": "peek", "kind": "expression", "expression": read("secret")},
            "/nodes/ledger": {"id": "ledger", "kind": "state", "authority": "server", "serverOnly": true,
                "valueType": {"kind": "collection", "itemType": entity("row")}},
            "/nodes/tick/operations/-": operation,
        }));
        let expected = Vec::from_iter(
            is_refused.then_some("SERVER_ONLY_STATE_OBSERVED /streamPolicy/1/eventId"),
        );
        assert_eq!(findings(&graph), expected, "{operation}");
    }
}
