//! The graph and transaction methods, as a client sees them.

use serde_json::{Value, json};

use crate::support::{AXIOM, Client, Folder, GRAPH, STARTER, addition, parse};

#[test]
fn a_transaction_is_staged_queried_committed_and_reverted() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    let id = client.stage(addition("c"));
    assert_eq!(
        client.call("query/getNode", json!({"id": "c", "transactionId": id, "detail": "id"})),
        "c"
    );
    assert_eq!(
        client.call("graph/document", json!({"transactionId": id}))["nodes"]["c"]["kind"],
        "constraint"
    );
    assert_eq!((client.node("c"), folder.read(GRAPH)), (Value::Null, STARTER.to_owned()));

    let change = client
        .call("transaction/commit", json!({"transactionId": id, "reason": "why", "actor": "who"}))
        ["change"]
        .take();
    assert_eq!((&change["reason"], &change["actor"]), (&json!("why"), &json!("who")));
    assert!(folder.has_node(GRAPH, "c"));
    assert_eq!(client.call("graph/history", json!({})), json!([change]));
    client.refused("UNKNOWN_TRANSACTION", "transaction/rollback", json!({"transactionId": id}));

    assert_eq!(client.call("graph/revert", json!({"changeId": change["id"]}))["committed"], true);
    assert_eq!(folder.read(GRAPH), STARTER);
}

#[test]
fn what_does_not_commit_leaves_the_file_alone() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    let dry =
        client.call("transaction/run", json!({"operations": [addition("c")], "dryRun": true}));
    assert_eq!((&dry["committed"], &dry["result"]["valid"]), (&json!(false), &json!(true)));

    let breaking = json!({"op": "removeNode", "id": "state_tasks"});
    let kept = client.call("transaction/run", json!({"operations": [breaking], "keepOpen": true}));
    assert_eq!(kept["committed"], false);
    assert_eq!(
        client.call("graph/validate", json!({"transactionId": kept["transactionId"]}))["valid"],
        false
    );

    let operations = json!({"operations": [addition("c"), {"op": "removeNode", "id": "nothing"}]});
    assert_eq!(
        client.refused("OPERATION_REFUSED", "transaction/run", operations)["data"]["index"],
        1
    );
    assert_eq!((folder.read(GRAPH), folder.names()), (STARTER.to_owned(), vec![GRAPH.to_owned()]));
}

#[test]
fn opening_drops_transactions_unless_it_fails() {
    let folder = Folder::with(STARTER);
    let mut client = Client::start(folder.command(AXIOM, &["rpc"]));
    client.refused("NO_GRAPH_OPEN", "query/listStorages", json!({}));
    let opened = client.call("graph/open", json!({"path": GRAPH}));
    assert_eq!(
        (&opened["graphId"], &opened["name"], &opened["nodeCount"]),
        (&json!("tasks"), &json!("Tasks"), &json!(25))
    );

    let old = json!({"transactionId": client.stage(addition("c"))});
    client.refused("GRAPH_UNREADABLE", "graph/open", json!({"path": "missing.axiom.json"}));
    client.refused(
        "GRAPH_UNREADABLE",
        "graph/open",
        json!({"document": {"contract": "axiom.server.v1"}}),
    );
    assert_eq!(client.call("graph/validate", old.clone())["valid"], true);

    client.call("graph/open", json!({"document": parse(STARTER)}));
    client.stage(addition("d"));
    client.refused("UNKNOWN_TRANSACTION", "graph/validate", old);
}

#[test]
fn a_document_gets_its_file_from_the_first_save_and_later_paths_get_copies() {
    let folder = Folder::empty();
    let mut client = Client::start(folder.command(AXIOM, &["rpc"]));
    client.call("graph/open", json!({"document": parse(STARTER)}));
    client.refused("SAVE_FAILED", "graph/save", json!({}));
    assert_eq!(client.call("graph/save", json!({"path": GRAPH})), json!({"path": GRAPH}));
    assert_eq!(folder.read(GRAPH), STARTER.trim_end());

    client.call("graph/save", json!({"path": "copy.json"}));
    client.commit(addition("c"));
    assert!(folder.has_node(GRAPH, "c") && !folder.has_node("copy.json", "c"));
}
