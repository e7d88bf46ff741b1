use std::collections::BTreeSet;

use axiom_agent_api::{Detail, Gate, Workspace, validate};
use serde_json::{Value, json};

use super::{commit, gated, open, operations, saved};

const SHOP: &str = include_str!("../editor/shop.axiom.json");

fn rename(from: &str, to: &str) -> Value {
    json!([{"op": "renameId", "from": from, "to": to}])
}

fn text(workspace: &Workspace) -> String {
    workspace.graph(None).unwrap().to_string()
}

fn references(workspace: &mut Workspace, id: &str) -> Value {
    let query = serde_json::from_value(json!({"findReferences": {"id": id}})).unwrap();
    json!(workspace.query(None, &query, Detail::Full).unwrap())
}

fn declared_ids(text: &str) -> BTreeSet<&str> {
    let nodes = &text[text.find("\"nodes\"").unwrap()..text.rfind("\"edges\"").unwrap()];
    let after = |key| nodes.split(key).skip(1).map(|rest: &str| rest.split('"').next().unwrap());
    after("\"id\": \"")
        .chain(after("\"scopeId\": \""))
        .filter(|id| !axiom_schema::reserved::contains(id))
        .collect()
}

#[test]
fn any_rename_keeps_the_findings_and_is_undone_byte_for_byte() {
    for original in [SHOP, include_str!("../../../../fixtures/device-feed.axiom.json")] {
        let mut workspace = open(original);
        for (number, id) in declared_ids(original).into_iter().enumerate() {
            let before = references(&mut workspace, id).as_array().unwrap().len();
            let change = commit(&mut workspace, rename(id, "new \"id\""));
            let report = validate(workspace.graph(None).unwrap(), None);
            assert_eq!([report.errors, report.warnings, report.lints].concat(), [], "{id}");
            assert_eq!(references(&mut workspace, id), json!([]));
            assert_eq!(references(&mut workspace, "new \"id\"").as_array().unwrap().len(), before);
            match number % 2 {
                0 => _ = commit(&mut workspace, rename("new \"id\"", id)),
                _ => assert!(
                    workspace.revert(&change, &gated(Gate::Strict), &mut saved).unwrap().committed
                ),
            }
            assert!(text(&workspace) == original, "{id}");
        }
    }
}

#[test]
fn references_count_keys_and_edges_and_no_free_text() {
    let expected = json!([
        {"nodeId": "orders", "file": "document", "pointer": "/initialValue/0/status", "role": "record-key"},
        {"nodeId": "open_orders", "file": "document", "pointer": "/derivation/predicate/left/fieldId", "role": "field"},
        {"nodeId": "place", "file": "document", "pointer": "/operations/0/value/entries/0/fieldId", "role": "field"},
        {"nodeId": null, "file": "document", "pointer": "/edges/link/metadata/fieldIds/0", "role": "field"},
    ]);
    assert_eq!(references(&mut open(SHOP), "status"), expected);
}

#[test]
fn a_finding_follows_its_node_and_its_field_through_a_rename() {
    let mut workspace = open(&SHOP.replace(", \"status\": \"open\" }]", " }]"));
    commit(
        &mut workspace,
        json!([rename("orders", "a")[0], rename("a", "b")[0], rename("status", "c")[0]]),
    );
    assert!(!text(&workspace).contains("\"orders\""));
}

#[test]
fn a_rename_is_refused_with_its_cause() {
    let mut workspace = open(&SHOP.replace("\"why\"]", "\"lost\"]"));
    for (from, to, cause) in [
        ("orders", "new_id", "taken by a parameter of `place`"),
        ("orders", "each", "taken by a scope of `open_orders`"),
        ("orders", "lost", "`home` mentions it at /children/1"),
        ("orders", "field_effect_code", "reserved"),
        ("axiom_principal", "me", "reserved"),
        ("ordders", "x", "did you mean `orders`?"),
    ] {
        let error = workspace
            .run(operations(rename(from, to)), &gated(Gate::NoNewErrors), &mut saved)
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_default_that_followed_the_id_is_told() {
    let outcome = open(SHOP)
        .run(operations(rename("feed", "inbox")), &gated(Gate::Strict), &mut saved)
        .unwrap();
    assert!(outcome.results.unwrap()[0]["note"].as_str().unwrap().contains("is now `feed`"));
}
