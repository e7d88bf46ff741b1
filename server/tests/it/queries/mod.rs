//! Queries and live queries, over JSON-RPC, in scenarios and in conformance fixtures.

mod calls;
mod fixtures;
mod recording;
mod steps;

use serde_json::{Value, json};

use crate::feed::merged;
use crate::support::{Client, Folder, GRAPH};

/// Books in a hidden table, of which each caller sees those of their own branch. `shelf` lists
/// them by their pages, and `totals` is for librarians. `reprint` sets a book's pages and gives the
/// shelf as it was, and `discard` removes a book.
fn library() -> Folder {
    let folder =
        Folder::with(r#"{"id": "library", "name": "Library", "version": "1", "nodes": {}}"#);
    let field = |id, kind| json!({"id": id, "valueType": {"$type": kind}, "required": true});
    let book = |id| {
        json!({"kind": "provider-record", "sourceEntityId": "book", "identityFieldId": "isbn",
            "identityValue": {"$expr": id}})
    };
    let nodes = [
        json!({"id": "member", "kind": "entity", "fields": [field("home", "string"), field("role", "string")]}),
        json!({"id": "book", "kind": "entity", "identityFieldId": "isbn",
            "fields": [field("isbn", "string"), field("branch", "string"), field("pages", "number")]}),
        json!({"id": "own_branch", "kind": "read-policy", "entityId": "book", "rowScopeId": "b",
            "predicate": {"$expr": "b.branch == axiom_principal.home"}}),
        json!({"id": "librarians", "kind": "authorization-policy",
            "allow": {"$expr": "axiom_principal.role == 'librarian'"}}),
        json!({"id": "shelf", "kind": "query", "source": "book", "rowScopeId": "b",
            "sort": [{"key": {"$expr": "b.pages"}}], "pagination": {"strategy": "cursor", "maxPageSize": 500,
            "defaultPageSize": 500}}),
        json!({"id": "totals", "kind": "query", "source": "book", "rowScopeId": "b", "authorizationPolicy": "librarians",
            "aggregate": [{"function": "sum", "key": {"$expr": "b.pages"}, "as": "all"}]}),
        json!({"id": "reprint", "kind": "action", "authorizationPolicy": "librarians",
            "parameters": [field("which", "string"), field("length", "number")],
            "operations": [{"kind": "query", "queryId": "shelf", "bindAs": "before"},
                {"kind": "set", "target": {"kind": "field", "target": book("which"), "fieldId": "pages"},
                    "value": {"$expr": "length"}}],
            "result": {"$expr": "before"}}),
        json!({"id": "discard", "kind": "action", "parameters": [field("gone", "string")],
            "operations": [{"kind": "remove", "target": book("gone")}]}),
    ];
    let mut operations = Vec::from(nodes.map(|node| json!({"op": "addNode", "node": node})));
    operations
        .push(json!({"op": "setGraphProperty", "key": "principalEntityId", "value": "member"}));
    let script = json!({"gate": "valid", "operations": operations});
    folder.pipe(&["apply", GRAPH, "-"], script.to_string()).exits(0);
    folder
}

/// A book of the east branch.
fn book(isbn: &str, pages: u32) -> Value {
    json!({"isbn": isbn, "branch": "east", "pages": pages})
}

fn books() -> Value {
    json!({"book": [book("b", 20), book("a", 10), {"isbn": "w", "branch": "west", "pages": 5}, book("c", 30)]})
}

fn principals() -> Value {
    json!({"lib": {"home": "east", "role": "librarian"}, "eve": {"home": "east", "role": "reader"},
        "wes": {"home": "west", "role": "reader"}})
}

fn world() -> Value {
    json!({"principals": principals(), "dataset": books()})
}

fn reprint(isbn: &str, pages: u32) -> Value {
    json!({"actionId": "reprint", "credential": "lib", "arguments": {"which": isbn, "length": pages}})
}

fn shelf(credential: &str, more: Value) -> Value {
    merged(json!({"queryId": "shelf", "credential": credential}), more)
}

/// Calls a method of the first authority.
#[track_caller]
fn on(client: &mut Client, method: &str, params: Value) -> Value {
    client
        .call(&format!("authority/{method}"), merged(json!({"authorityId": "authority_1"}), params))
}

/// Runs a scenario on the library, and requires one failure that starts with each of `expected`, as
/// `where: message`.
#[track_caller]
fn check(folder: &Folder, scenario: &Value, expected: &[&str]) {
    folder.write("it.axiom-test.json", format!("{scenario:#}"));
    let ran = folder.run(&["test", "--format", "json"]).exits(i32::from(!expected.is_empty()));
    let mut failures = Vec::new();
    for it in ran.json()["results"][0]["failures"].as_array().unwrap() {
        failures.push(format!(
            "{}: {}",
            it["where"].as_str().unwrap(),
            it["message"].as_str().unwrap()
        ));
    }
    let is_as_expected = failures.iter().zip(expected).all(|(it, start)| it.starts_with(start));
    assert!(is_as_expected && failures.len() == expected.len(), "{failures:#?}");
}
