use super::*;

#[track_caller]
fn check(edits: Value, expected: &[&str]) {
    let risks = diff(edits).risks;
    let found: Vec<_> =
        risks.iter().map(|risk| format!("{} {}", risk.code, risk.node_id)).collect();
    assert_eq!(found, expected, "{risks:#?}");
}

#[test]
fn access() {
    let is_admin = binary(field("axiom_principal", "role"), "eq", literal("admin"));
    check(json!({"reset/authorization": null}), &["ACCESS_WIDENED reset"]);
    check(json!({"secret/serverOnly": false}), &["ACCESS_WIDENED secret"]);
    check(json!({"tick/invocation": null}), &["ACCESS_WIDENED tick"]);
    check(json!({"files/uploadAuthorization": literal(true)}), &["ACCESS_WIDENED files"]);
    check(json!({"reset/authorization": literal(true)}), &["ACCESS_CHANGED reset"]);
    check(
        json!({"is_admin/expression/operator": "neq"}),
        &["ACCESS_CHANGED reset", "ACCESS_CHANGED files"],
    );
    check(json!({"wipe/authorization": literal(true)}), &["ACCESS_WIDENED wipe"]);
    check(json!({"tick/authorization": literal(true), "wipe/authorization": literal(false)}), &[]);
    check(json!({"/principalEntityId": null}), &["ACCESS_WIDENED user"]);
    check(json!({"/principalEntityId": "line"}), &["ACCESS_CHANGED line"]);
    check(
        json!({"is_admin/name": "Admin", "files/readAuthorization": null, "wipe/authorization": is_admin}),
        &[],
    );
}

#[test]
fn rules() {
    check(json!({"reset/guards/0": null}), &["RULE_REMOVED reset"]);
    check(json!({"reset/guards/0": {"condition": literal(true)}}), &["RULE_REMOVED reset"]);
    check(json!({"reset/guards/0/condition": literal(true)}), &["RULE_REMOVED reset"]);
    check(json!({"positive/expression": literal(true)}), &["RULE_REMOVED positive"]);
    check(
        json!({"positive": null, "final": null}),
        &["RULE_REMOVED positive", "RULE_REMOVED final"],
    );
    check(json!({"positive/severity": "warning"}), &["RULE_REMOVED positive"]);
    check(
        json!({"reset/guards/0/condition/operator": "gte", "reset/guards/1/failureMode/code": "big"}),
        &[],
    );

    let nodes = &document()["nodes"];
    let conditions = [0, 1].map(|at| &nodes["reset"]["guards"][at]["condition"]);
    check(json!({"reset/guards": null, "reset/preconditions": conditions}), &[]);
    check(json!({"positive": null, "renamed": nodes["positive"], "renamed/id": "renamed"}), &[]);
}

#[test]
fn a_warning_that_is_gone_counts_too() {
    let [old, new] = [json!({"positive/severity": "warning"}), json!({"positive": null})]
        .map(|it| graph(&edited(it)));
    assert_eq!(json!(Diff::between(&old, &new).risks)[0]["code"], "RULE_REMOVED");
}

#[test]
fn a_new_id_neither_raises_a_risk_nor_hides_one() {
    let after_renaming = |id: &str, edits: Value| {
        let old = edited(json!({"feed/name": "Feed", "files/name": "Files"}));
        let mut new = edited(edits);
        for id in ["feed", "files"].iter() {
            new["nodes"][id]["name"] = old["nodes"][id]["name"].clone();
        }
        let new = Graph::parse(&new.to_string().replace(&format!("\"{id}\""), "\"new\"")).unwrap();
        let risks = Diff::between(&graph(&old), &new).risks;
        risks
            .iter()
            .map(|risk| format!("{} {}", risk.code, risk.node_id))
            .collect::<Vec<_>>()
            .join(", ")
    };
    for id in ["order", "user", "tick", "ordered", "final"] {
        assert_eq!(after_renaming(id, json!({})), "", "{id}");
    }
    for (id, edits, expected) in [
        ("tick", json!({"tick/invocation": null}), "ACCESS_WIDENED new"),
        ("reset", json!({"reset/guards/0": null}), "RULE_REMOVED new, CLIENT_BREAKING reset"),
        (
            "secret",
            json!({"secret/serverOnly": null}),
            "ACCESS_WIDENED new, STORED_STATE_INCOMPATIBLE secret",
        ),
        ("zoom", json!({}), "STORED_STATE_INCOMPATIBLE zoom"),
        ("zoom", json!({"zoom/persistence/key": "shop:zoom"}), ""),
        ("feed", json!({}), "DELIVERY_WEAKENED feed"),
        ("feed", json!({"feed/delivery": null}), "DELIVERY_WEAKENED new, DELIVERY_WEAKENED feed"),
        ("files", json!({}), "STORED_STATE_INCOMPATIBLE files"),
        (
            "files",
            json!({"files/readAuthorization": literal(true)}),
            "ACCESS_CHANGED new, STORED_STATE_INCOMPATIBLE files",
        ),
        ("order", json!({"final/entityId": "line"}), "RULE_REMOVED final"),
    ] {
        assert_eq!(after_renaming(id, edits), expected);
    }
}

#[test]
fn stored_state() {
    let (stored, read) = ("STORED_STATE_INCOMPATIBLE orders", "CLIENT_BREAKING orders");
    let sent = "DELIVERY_WEAKENED ordered";
    check(
        json!({"line/fields/+1": {"id": "tax", "valueType": primitive("number"), "required": true}}),
        &[stored, sent],
    );
    check(json!({"order/fields/1/required": true}), &[stored, sent]);
    check(json!({"order/fields/1/valueType/values/1": null}), &[stored, sent]);
    check(json!({"order/fields/2/valueType": entity("line")}), &[stored]);
    check(json!({"order/identityFieldId": "status"}), &[stored]);
    check(json!({"line/fields/0": null}), &[stored, read]);
    check(json!({"line/fields/0/valueType": primitive("string")}), &[stored, read, sent]);
    check(json!({"orders": null}), &[stored, read]);
    check(json!({"zoom/persistence/key": "other"}), &["STORED_STATE_INCOMPATIBLE zoom"]);
    check(
        json!({"zoom/persistence/key": "shop:zoom", "secret/valueType": optional(primitive("number"))}),
        &[],
    );
    check(
        json!({"order/fields/1/valueType/values/+2": "lost", "user/fields/0/required": true}),
        &[],
    );
    // An entity that holds itself, and one under another id.
    check(json!({"line/fields/+1": {"id": "next", "valueType": optional(entity("line"))}}), &[]);
    check(
        json!({"row": document()["nodes"]["line"], "order/fields/2/valueType/valueType/entityId": "row"}),
        &[],
    );
}

#[test]
fn clients() {
    let reset = ["CLIENT_BREAKING reset"];
    check(json!({"wipe": null}), &["CLIENT_BREAKING wipe"]);
    check(json!({"reset/invocation": {"allowedSources": ["system"]}}), &reset);
    check(json!({"reset/parameters": []}), &reset);
    check(json!({"reset/parameters/0/required": true}), &reset);
    check(json!({"reset/parameters/0/valueType": primitive("string")}), &reset);
    check(json!({"reset/parameters/+1": {"id": "why", "required": true}}), &reset);
    check(json!({"orders/serverOnly": true}), &["CLIENT_BREAKING orders"]);
    check(json!({"reset/operations": []}), &["CLIENT_BREAKING reset", "CLIENT_BREAKING wipe"]);
    check(json!({"reset/parameters/+1": {"id": "why"}, "tick": null, "magnify": null}), &[]);
}

#[test]
fn delivery() {
    check(json!({"feed/delivery": null}), &["DELIVERY_WEAKENED feed"]);
    check(json!({"feed/delivery/backpressure": "drop-newest"}), &["DELIVERY_WEAKENED feed"]);
    check(json!({"feed/delivery/backpressure": "reject"}), &[]);
}

#[test]
fn a_subscription_that_forgets_or_starts_another_session() {
    for edits in [
        json!({"feed": null}),
        json!({"/id": "store", "zoom/persistence/key": "shop:zoom"}),
        json!({"feed/source": "other"}),
        json!({"feed/arguments": {"site": literal("north")}}),
        json!({"feed/integrationId": "other", "other": {"id": "other", "kind": "integration"}}),
        json!({"feed/delivery/deduplicateBy": "status"}),
        json!({"feed/delivery/deduplicationWindow": 8}),
    ] {
        check(edits, &["DELIVERY_WEAKENED feed"]);
    }
    check(
        json!({"feed/source": "feed", "feed/name": "Feed", "feed/delivery/deduplicationWindow": 9999}),
        &[],
    );
}

#[test]
fn what_comes_from_outside_may_only_widen() {
    let risks = |before: Value, after: Value| {
        let [old, new] = [before, after].map(|fields| {
            graph(&edited(json!({
                "inner": {"id": "inner", "kind": "entity", "fields": fields},
                "outer": {"id": "outer", "kind": "entity",
                    "fields": [{"id": "all", "valueType": {"kind": "collection", "itemType": entity("inner")}}]},
                "hooked": {"id": "hooked", "kind": "event", "payloadType": entity("outer")},
                "ask": {"id": "ask", "kind": "integration-operation", "integrationId": "shop", "mode": "query",
                    "resultType": entity("outer")},
            })))
        });
        Diff::between(&old, &new)
            .risks
            .iter()
            .map(|it| format!("{} {}", it.code, it.node_id))
            .collect::<Vec<_>>()
    };
    let one =
        |value_type, required| json!([{"id": "a", "valueType": value_type, "required": required}]);
    let text = || primitive("string");
    for (wide, narrow) in [
        (one(text(), false), one(text(), true)),
        (one(optional(text()), true), one(text(), true)),
        (one(text(), true), one(primitive("date"), true)),
        (json!([]), one(text(), true)),
    ] {
        assert_eq!(
            risks(wide.clone(), narrow.clone()),
            ["DELIVERY_WEAKENED hooked", "DELIVERY_WEAKENED ask"]
        );
        assert_eq!(risks(narrow, wide), [""; 0]);
    }
    assert_eq!(risks(one(optional(text()), false), one(text(), false)), [""; 0]);
    let other = json!({"id": "other", "kind": "event", "payloadType": text()});
    check(json!({"other": other, "feed/eventId": "other"}), &["DELIVERY_WEAKENED feed"]);
}

#[test]
fn a_storage_may_go_only_if_nothing_stored_refers_to_it() {
    check(json!({"files": null}), &["STORED_STATE_INCOMPATIBLE files"]);
    let commit = json!({"kind": "blob-commit", "storageId": "files", "blobKey": literal("key")});
    for (operation, count) in [(set("zoom", literal(1)), 0), (commit, 1)] {
        let mut document =
            edited(json!({"files/blobEntityId": "user", "tick/operations/+1": operation}));
        let old = graph(&document);
        document["nodes"].as_object_mut().unwrap().shift_remove("files");
        assert_eq!(Diff::between(&old, &graph(&document)).risks.len(), count);
    }
}
