//! `axiom test --update`.

use serde_json::json;

use crate::feed::feed;
use crate::support::{Folder, GRAPH, assert_has, parse};

const SCENARIO: &str = "feed.axiom-test.json";

/// Its layout is one that no printer gives.
const WRITTEN: &str = "\u{feff}{\r\n\t\"graph\": \"app.axiom.json\",   \"description\": \"caf\\u00e9\",\r\n\t\"steps\": [\r\n\
    \t\t{\"kind\": \"invoke\", \"actionId\": \"record\", \"arguments\": {\"value\": 0.0}, \"expect\": {\"ok\": true, \"diagnosticCodes\": []}},\r\n\
    \t\t{\"kind\": \"call\", \"method\": \"authority/invoke\", \"params\": {\"actionId\": \"record\", \"arguments\": {\"value\": 4}}, \"expect\": {\"ok\": false}}\r\n\
    \t],\r\n\t\"expectedState\": {\"last\": 1, \"gone\": 2}\r\n}\r\n";

#[test]
fn it_rewrites_what_fails_and_keeps_every_other_byte() {
    let folder = feed();
    folder.write(SCENARIO, WRITTEN);
    folder.run(&["test", SCENARIO]).exits(1);
    let report = folder.run(&["test", "--update", SCENARIO]).exits(0).stdout;
    for part in ["UPDATED feed", "expected: true\n       actual:   false", "0 passed, 1 updated"] {
        assert_has(&report, part);
    }
    let expected = WRITTEN
        .replace("{\"ok\": false}", "{\"ok\": true}")
        .replace(
            "true, \"diagnosticCodes\": []",
            "false, \"diagnosticCodes\": [\"PRECONDITION_FAILED\"]",
        )
        .replace("1, \"gone\": 2", "4");
    assert_eq!(folder.read(SCENARIO), expected);
    let again = folder.run(&["test", "--update", "--format", "json", SCENARIO]).exits(0).json();
    assert_eq!((again["results"][0].get("updated"), folder.read(SCENARIO)), (None, expected));
}

#[test]
fn it_leaves_a_file_that_no_expectation_can_mend_and_any_fixture() {
    let folder = feed();
    let broken_step = WRITTEN.replace("authority/invoke", "authority/invoek");
    let fixture = WRITTEN
        .replace("\"description\": \"caf\\u00e9\"", "\"conformance\": \"axiom.conformance.v3\"");
    for text in [broken_step, fixture] {
        folder.write(SCENARIO, &text);
        assert_has(&folder.run(&["test", "--update", SCENARIO]).exits(1).stdout, "FAIL feed");
        assert_eq!(folder.read(SCENARIO), text);
    }
}

#[test]
fn a_recording_expects_only_the_states_that_its_calls_changed() {
    let folder = Folder::empty();
    folder.run(&["init"]).exits(0);
    let mut client = folder.serve();
    let ada = json!({"field_user_id": "ada", "field_user_role": "member"});
    let seeded = json!([{"stateId": "state_new_task_id", "value": "from the world"}]);
    let mut call =
        client.call("authority/start", json!({"principals": {"ada": ada}, "initialState": seeded}));
    let authority = call.clone();
    assert_eq!(client.call("authority/record", authority.clone())["expectedState"], json!({}));
    (call["actionId"], call["credential"]) = (json!("action_complete_task"), json!("ada"));
    call["arguments"] = json!({"param_complete_task": "task-1"});
    assert_eq!(client.call("authority/invoke", call)["ok"], true);
    let scenario = client.call("authority/record", authority);
    assert!(scenario["expectedState"].as_object().unwrap().keys().eq(["state_tasks"]));

    // A new field changes every row, which one update takes in.
    folder.write(SCENARIO, format!("{scenario:#}"));
    let field = json!({"id": "field_rank", "valueType": {"$type": "number"}});
    client.commit(
        json!({"op": "addField", "entityId": "entity_task", "field": field, "seedValue": 7}),
    );
    folder.run(&["test", "--update", SCENARIO]).exits(0);
    let updated = parse(&folder.read(SCENARIO));
    assert_eq!(
        (&updated["expectedState"]["state_tasks"][0]["field_rank"], &updated["graph"]),
        (&json!(7), &json!(GRAPH))
    );
}
