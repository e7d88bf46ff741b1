//! Steps that build on earlier steps, run on stored rows.

use serde_json::{Value, json};

use super::{expr, rename};
use crate::support::{Folder, GRAPH, assert_has};

fn field(id: &str, declared: &str) -> Value {
    json!({"id": id, "valueType": {"$type": declared}})
}

fn add_field(entity: &str, id: &str, declared: &str, populate: &str) -> Value {
    json!({"op": "addField", "entityId": entity, "field": field(id, declared), "populate": expr(populate)})
}

fn entity(id: &str, fields: Value) -> Value {
    json!({"op": "addEntity", "entity": {"id": id, "fields": fields}})
}

/// The state `people` holds the one row.
fn stored(row: Value) -> Folder {
    let folder = Folder::with(r#"{"id": "app", "name": "App", "version": "1", "nodes": {}}"#);
    let people = json!({"id": "people", "kind": "state", "authority": "server", "valueType": {"$type": "person[]"}});
    let nodes = json!([
        entity("badge", json!([field("number", "string")])),
        entity("person", json!([field("home", "string"), field("pass", "badge")])),
        {"op": "addNode", "node": people},
    ]);
    folder.run_script(nodes, &[]).exits(0);
    let export = json!({"format": "axiom.data.v3", "states": {"people": [row]}});
    folder.pipe(&["data", "import", GRAPH, "-"], export.to_string()).exits(0);
    folder
}

impl Folder {
    /// Commits each transaction, and then migrates the store once.
    #[track_caller]
    fn row_after(&self, transactions: &[Value]) -> Value {
        let mut approvals = Vec::new();
        for operations in transactions {
            let answer = self.run_script(operations.clone(), &["--migrate"]).exits(0).json();
            let ids = answer["migration"]["needsApproval"].as_array().into_iter().flatten();
            approvals.extend(ids.map(|id| format!("--approve={}", id.as_str().unwrap())));
        }
        let words = ["data", "migrate", GRAPH].into_iter();
        self.run(&words.chain(approvals.iter().map(String::as_str)).collect::<Vec<_>>()).exits(0);
        self.run(&["data", "export"]).json()["states"]["people"][0].take()
    }
}

#[test]
fn a_step_reaches_the_records_of_an_entity_that_a_later_migration_removes() {
    let flatten = json!({"kind": "transform-record", "entityId": "person", "addsFields": ["tint"],
        "produce": expr("{tint: axiom_migration_old.pass.colour}"), "removesFields": ["pass"]});
    let row = stored(json!({"pass": {"number": "7"}})).row_after(&[
        json!([add_field("badge", "colour", "string", "'red'")]),
        json!([
            {"op": "addField", "entityId": "person", "field": field("tint", "string")},
            {"op": "addMigrationStep", "operation": flatten},
            {"op": "removeField", "fieldId": "pass", "cascade": true},
            {"op": "removeNode", "id": "badge", "cascade": true},
        ]),
    ]);
    assert_eq!(row, json!({"tint": "red"}));
}

#[test]
fn a_written_removal_replaces_the_implied_one_and_hides_no_record_from_earlier_steps() {
    let folder = stored(json!({"pass": {"number": "7"}}));
    let colour = json!([add_field("badge", "colour", "string", "'red'")]);
    folder.run_script(colour, &["--migrate"]).exits(0);
    let removal =
        json!({"id": "drop", "kind": "remove-entity", "entityId": "badge", "destructive": true});
    let operations = json!([
        {"op": "removeField", "fieldId": "pass", "cascade": true},
        {"op": "addMigrationStep", "operation": removal},
        {"op": "removeNode", "id": "badge", "cascade": true},
    ]);
    let answer = folder.run_script(operations, &["--migrate"]).exits(0).json();
    assert_eq!(super::kinds(&answer), ["remove-field", "remove-entity"]);
    let words = ["data", "migrate", GRAPH, "--approve=v3_remove_pass", "--approve=drop"];
    assert_has(&folder.run(&words).exits(1).stderr, "fields in the `fieldIds` of `drop`");
}

#[test]
fn what_a_step_has_written_follows_the_rest_of_its_transaction() {
    let after = |operations| stored(json!({"home": "Elm"})).row_after(&[operations]);
    let size = add_field("person", "size", "enum(s, m)", "'s'");
    let word =
        |from, to| json!({"op": "renameEnumValue", "fieldId": "size", "from": from, "to": to});
    assert_eq!(after(json!([size, word("s", "small")]))["size"], "small");
    assert_eq!(after(json!([size, word("s", "t"), word("m", "s"), word("t", "m")]))["size"], "m");

    let operations = json!([
        entity("address", json!([field("street", "string")])),
        {"op": "changeField", "fieldId": "home", "valueType": {"$type": "address"},
            "populate": expr("{street: axiom_migration_old.home}")},
        rename("street", "line"),
        add_field("address", "country", "string", "'NO'"),
        rename("address", "place"),
    ]);
    assert_eq!(after(operations)["home"], json!({"line": "Elm", "country": "NO"}));
}

#[test]
fn a_store_that_took_another_way_to_the_version_is_refused() {
    let folder = stored(json!({"home": "Elm"}));
    let first = folder.read(GRAPH);
    folder.row_after(&[json!([add_field("person", "size", "string", "'s'")])]);
    folder.write(GRAPH, first);
    let lower = json!({"op": "changeField", "fieldId": "home", "populate": expr("lowercase(axiom_migration_old.home)")});
    let size = json!({"op": "addField", "entityId": "person", "field": field("size", "string")});
    folder.run_script(json!([size, lower]), &["--migrate"]).exits(0);
    for words in [&["data", "migrate", GRAPH][..], &["serve", GRAPH, "--listen", "127.0.0.1:0"]] {
        let ran = folder.run(words);
        assert!(!ran.stdout.contains("listening"));
        assert_has(&ran.stderr, "the data came to schema 2 by the steps [v2_add_size]");
    }
}
