use super::*;

#[track_caller]
fn check(edits: Value, expected: &[&str]) {
    let risks = diff(edits).risks;
    let found: Vec<_> = risks.iter().map(|risk| format!("{} {}", risk.code, risk.node_id)).collect();
    assert_eq!(found, expected, "{risks:#?}");
}

#[test]
fn access() {
    check(json!({"reset/authorization": null}), &["ACCESS_WIDENED reset"]);
    check(json!({"secret/serverOnly": false}), &["ACCESS_WIDENED secret"]);
    check(json!({"tick/invocation": null}), &["ACCESS_WIDENED tick"]);
    check(json!({"files/uploadAuthorization": literal(true)}), &["ACCESS_WIDENED files"]);
    check(json!({"reset/authorization": literal(true)}), &["ACCESS_CHANGED reset"]);
    check(json!({"is_admin/expression/operator": "neq"}), &["ACCESS_CHANGED reset", "ACCESS_CHANGED files"]);
    check(json!({"/principalEntityId": "line"}), &["ACCESS_CHANGED line"]);
    check(
        json!({"is_admin/name": "Admin", "files/readAuthorization": null, "wipe/authorization": named("is_admin")}),
        &[],
    );
}

#[test]
fn rules() {
    check(json!({"reset/guards/0": null}), &["RULE_REMOVED reset"]);
    check(json!({"reset/guards/0": {"condition": literal(true)}}), &["RULE_REMOVED reset"]);
    check(json!({"reset/guards/0/condition": literal(true)}), &["RULE_REMOVED reset"]);
    check(json!({"positive/expression": literal(true)}), &["RULE_REMOVED positive"]);
    check(json!({"positive": null, "final": null}), &["RULE_REMOVED positive", "RULE_REMOVED final"]);
    check(json!({"positive/severity": "warning"}), &["RULE_REMOVED positive"]);
    check(json!({"reset/guards/0/condition/operator": "gte", "reset/guards/1/failureMode/code": "big"}), &[]);

    let nodes = &document()["nodes"];
    let conditions = [0, 1].map(|at| &nodes["reset"]["guards"][at]["condition"]);
    check(json!({"reset/guards": null, "reset/preconditions": conditions}), &[]);
    check(json!({"positive": null, "renamed": nodes["positive"], "renamed/id": "renamed"}), &[]);
}

#[test]
fn a_warning_that_is_gone_counts_too() {
    let [old, new] = [json!({"positive/severity": "warning"}), json!({"positive": null})].map(|it| graph(&edited(it)));
    assert_eq!(json!(Diff::between(&old, &new).risks)[0]["code"], "RULE_REMOVED");
}

#[test]
fn a_new_id_neither_raises_a_risk_nor_hides_one() {
    let after_renaming = |id: &str, edits: Value| {
        let old = edited(json!({"feed/name": "Feed", "files/name": "Files"}));
        let mut new = edited(edits);
        ["feed", "files"].iter().for_each(|id| new["nodes"][id]["name"] = old["nodes"][id]["name"].clone());
        let new = Graph::parse(&new.to_string().replace(&format!("\"{id}\""), "\"new\"")).unwrap();
        let risks = Diff::between(&graph(&old), &new).risks;
        risks.iter().map(|risk| format!("{} {}", risk.code, risk.node_id)).collect::<Vec<_>>().join(", ")
    };
    for id in ["order", "user", "tick", "feed", "files", "final"] {
        assert_eq!(after_renaming(id, json!({})), "", "{id}");
    }
    for (id, edits, expected) in [
        ("tick", json!({"tick/invocation": null}), "ACCESS_WIDENED new"),
        ("reset", json!({"reset/guards/0": null}), "RULE_REMOVED new, CLIENT_BREAKING reset"),
        ("secret", json!({"secret/serverOnly": null}), "ACCESS_WIDENED new, STORED_STATE_INCOMPATIBLE secret"),
        ("zoom", json!({}), "STORED_STATE_INCOMPATIBLE zoom"),
        ("zoom", json!({"zoom/persistence/key": "shop:zoom"}), ""),
        ("feed", json!({"feed/delivery": null}), "DELIVERY_WEAKENED new"),
        ("files", json!({"files/readAuthorization": literal(true)}), "ACCESS_CHANGED new"),
        ("order", json!({"final/entityId": "line"}), "RULE_REMOVED final"),
    ] {
        assert_eq!(after_renaming(id, edits), expected);
    }
}

#[test]
fn stored_state() {
    let (stored, read) = ("STORED_STATE_INCOMPATIBLE orders", "CLIENT_BREAKING orders");
    check(json!({"line/fields/+1": {"id": "tax", "valueType": primitive("number"), "required": true}}), &[stored]);
    check(json!({"order/fields/1/required": true}), &[stored]);
    check(json!({"order/fields/1/valueType/values/1": null}), &[stored]);
    check(json!({"order/fields/2/valueType": entity("line")}), &[stored]);
    check(json!({"order/identityFieldId": "status"}), &[stored]);
    check(json!({"line/fields/0": null}), &[stored, read]);
    check(json!({"line/fields/0/valueType": primitive("string")}), &[stored, read]);
    check(json!({"orders": null}), &[stored, read]);
    check(json!({"zoom/persistence/key": "other"}), &["STORED_STATE_INCOMPATIBLE zoom"]);
    check(json!({"zoom/persistence/key": "shop:zoom", "secret/valueType": optional(primitive("number"))}), &[]);
    check(json!({"order/fields/1/valueType/values/+2": "lost", "user/fields/0/required": true}), &[]);
    // An entity that holds itself, and one under another id.
    check(json!({"line/fields/+1": {"id": "next", "valueType": optional(entity("line"))}}), &[]);
    check(json!({"row": document()["nodes"]["line"], "order/fields/2/valueType/valueType/entityId": "row"}), &[]);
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
