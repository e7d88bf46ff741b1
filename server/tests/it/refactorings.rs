//! Each refactoring is one small call.

use serde_json::json;

use crate::support::{Folder, GRAPH, assert_has, repository};

fn cold_chain() -> String {
    std::fs::read_to_string(repository("fixtures/cold-chain.axiom.json")).unwrap()
}

#[test]
fn a_refactoring_and_its_answer_take_under_two_kilobytes() {
    let original = cold_chain();
    let folder = Folder::with(&original);
    let mut client = folder.serve();
    let declared = json!({"id": "priority", "valueType": {"$type": "number"}, "required": true});
    for operation in [
        json!({"op": "renameId", "from": "entity_shipment", "to": "entity_consignment"}),
        json!({"op": "renameId", "from": "field_shipment_id", "to": "field_consignment_id"}),
        json!({"op": "renameId", "from": "param_audit_text", "to": "param_audit_message"}),
        json!({"op": "addField", "entityId": "entity_shipment", "field": declared, "seedValue": 0, "constructorValue": {"$expr": "0"}}),
        json!({"op": "addParameter", "actionId": "action_record_audit", "parameter": declared, "argument": {"$expr": "0"}}),
        json!({"op": "removeNode", "id": "subscription_temperature", "cascade": true}),
        json!({"op": "removeNode", "id": "event_reading_received", "cascade": true}),
        json!({"op": "moveNode", "id": "trigger_send_alert", "before": "trigger_record_reading"}),
        json!({"op": "patchNode", "id": "trigger_poll_batteries", "pointer": "/when/everyMs", "value": 1000, "expect": 60000}),
    ] {
        let params = json!({"operations": [operation], "report": "delta"});
        let answer = client.ask("transaction/run", params.clone());
        let request =
            json!({"jsonrpc": "2.0", "id": 1, "method": "transaction/run", "params": params});
        assert_eq!(answer["result"]["committed"], true, "{answer}");
        assert!(request.to_string().len() + answer.to_string().len() < 2000, "{answer}");
        assert!(folder.read(GRAPH) != original);
        client.call("graph/revert", json!({"changeId": answer["result"]["change"]["id"]}));
        assert!(folder.read(GRAPH) == original, "{operation}");
    }
}

#[test]
fn a_refused_cascade_names_its_references_whatever_they_are_called() {
    let folder = Folder::with(cold_chain());
    let mut client = folder.serve();
    let name = "\"<a>|/~\n::error::";
    client.commit(json!({"op": "renameId", "from": "text_total_weight", "to": name}));
    let operations =
        json!({"operations": [{"op": "removeNode", "id": "state_total_weight", "cascade": true}]});
    let error = client.ask("transaction/run", operations)["error"].take();
    assert_eq!(error["data"]["references"][0]["nodeId"], name);
    assert_has(error["message"].as_str().unwrap(), "need a decision");
}
