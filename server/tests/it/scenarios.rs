//! `axiom test`.

use std::fs;

use serde_json::{Value, json};

use crate::feed::{feed, merged};
use crate::support::{AXIOM, Folder, GRAPH, Ran, STARTER, assert_has, parse, repository};

const FILE: &str = "it.axiom-test.json";

/// Runs a scenario on the feed, and requires one failure that starts with each of `expected`, as
/// `where: message`.
#[track_caller]
fn check(scenario: Value, expected: &[&str]) {
    let folder = feed();
    folder.write(FILE, format!("{:#}", merged(json!({"graph": GRAPH}), scenario)));
    let result =
        folder.run(&["test", "--format", "json"]).exits(i32::from(!expected.is_empty())).json();
    let line = |it: &Value| {
        format!("{}: {}", it["where"].as_str().unwrap(), it["message"].as_str().unwrap())
    };
    let failures: Vec<_> =
        result["results"][0]["failures"].as_array().unwrap().iter().map(line).collect();
    let is_as_expected =
        failures.iter().zip(expected).all(|(failure, start)| failure.starts_with(start));
    assert!(is_as_expected && failures.len() == expected.len(), "{failures:#?}");
}

fn fixture(keys: Value) -> Value {
    merged(json!({"conformance": "axiom.conformance.v3", "externalAdapters": {"broker": {}}}), keys)
}

fn record(value: i32, expect: Value) -> Value {
    json!({"kind": "invoke", "actionId": "record", "arguments": {"value": value}, "expect": expect})
}

fn call(method: &str, params: Value, expect: Value) -> Value {
    json!({"kind": "call", "method": format!("authority/{method}"), "params": params, "expect": expect})
}

fn advance(ms: u32) -> Value {
    json!({"kind": "advance", "ms": ms})
}

#[test]
fn a_restart_happens_after_steps_too() {
    let scenario = |expected| {
        fixture(
            json!({"steps": [record(3, json!({}))], "expectedState": expected, "restartAndReassert": true}),
        )
    };
    check(scenario(json!({"last": 3})), &[]);
    check(
        scenario(json!({"starts": 1})),
        &["it after restart: `starts` differs\nexpected: 1\nactual:   2"],
    );
}

#[test]
fn invocations_and_their_count_are_checked_beside_steps() {
    let invocation = |value| json!({"actionId": "record", "arguments": {"value": value}, "expect": {"ok": true}});
    for concurrent in [false, true] {
        let scenario = json!({
            "invocations": [invocation(1), invocation(0)], "concurrent": concurrent, "expect": {"committedCount": 3},
            "steps": [record(2, json!({}))], "expectedState": {"last": 2},
        });
        let count = "it: `committedCount` differs\nexpected: 3\nactual:   2";
        check(fixture(scenario), &["it invocation 1: invoke record: `ok` differs", count]);
    }
}

#[test]
fn a_key_or_a_lifecycle_is_checked_even_when_there_is_no_object() {
    let upload = |media_type| json!({"kind": "upload-blob", "storageId": "files", "mediaType": media_type, "text": "", "expectKey": "blob-1"});
    let held = |present| json!({"kind": "expect-blob", "storageId": "files", "blobKey": "blob-1", "expect": {"present": present, "lifecycle": "staged"}});
    check(
        fixture(
            json!({"steps": [upload("image/png"), held(false), upload("text/plain"), held(true)]}),
        ),
        &[
            "it step 0: upload-blob files: the key differs",
            "it step 1: expect-blob files blob-1: `lifecycle` differs",
        ],
    );
}

#[test]
fn a_failing_store_hides_no_object_and_its_reads_can_be_tried() {
    let store = |operation: &str| {
        let objects = json!([{"key": "a", "mediaType": "text/plain"}]);
        json!({"files": {"objects": objects, "failOn": {operation: {"code": "DOWN", "message": "down"}}}})
    };
    let held = json!({"kind": "expect-blob", "storageId": "files", "blobKey": "a", "expect": {"present": true}});
    check(fixture(json!({"blobStores": store("metadata"), "steps": [held]})), &[]);
    let allowed =
        json!({"kind": "read-blob", "storageId": "files", "blobKey": "a", "expect": {"ok": true}});
    let read = call("readBlob", json!({"storageId": "files", "key": "a"}), json!({"ok": false}));
    check(fixture(json!({"blobStores": store("read"), "steps": [allowed, read]})), &[]);
}

#[test]
fn an_empty_list_of_codes_demands_that_there_are_none() {
    let none = json!({"diagnosticCodes": [], "failureModes": []});
    check(
        fixture(json!({"steps": [record(1, none.clone()), record(0, none)]})),
        &[
            "it step 1: invoke record: `diagnosticCodes` differs",
            "it step 1: invoke record: `failureModes` differs",
        ],
    );
}

#[test]
fn each_key_of_an_expectation_can_fail() {
    let right = json!({"ok": true, "changedStates": ["last"], "replayed": false});
    let wrong = json!({"ok": true, "diagnosticCodes": ["X"], "failureModes": ["x"], "changedStates": ["last"], "replayed": true});
    let event = json!({"kind": "event", "eventId": "reading", "payload": 1, "expect": {"ok": true, "changedStates": []}});
    let counted = json!({"kind": "expect-subscription", "subscriptionId": "readings", "expect": {"state": "active", "applied": 1}});
    let keys = ["ok", "diagnosticCodes", "failureModes", "changedStates", "replayed"];
    let mut expected =
        keys.map(|key| format!("it step 1: invoke record: `{key}` differs")).to_vec();
    expected.push("it step 2: event reading: `changedStates` differs".to_owned());
    expected.push("it step 3: expect-subscription readings: `applied` differs".to_owned());
    expected.push("it: QUERY_REFUSED".to_owned());
    let scenario = json!({"steps": [record(1, right), record(0, wrong), event, counted], "expectedState": {"lost": null}});
    check(scenario, &expected.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn an_unknown_word_is_refused_with_its_place_and_the_nearest_spelling() {
    let status = json!({"kind": "expect-subscription", "subscriptionId": "readings", "expect": {"aplied": 1}});
    for (scenario, message) in [
        (
            json!({"steps": [{"kind": "invok"}]}),
            "/steps/0/kind: unknown value `invok`; did you mean `invoke`?",
        ),
        (
            json!({"steps": [record(1, json!({"Ok": 1}))]}),
            "/steps/0/expect: unknown key `Ok`; did you mean `ok`?",
        ),
        (
            json!({"steps": [advance(0), status]}),
            "/steps/1/expect: unknown key `aplied`; did you mean `applied`?",
        ),
        (
            json!({"steps": [{"kind": "advance", "ms": 1, "expect": {}}]}),
            "/steps/0: unknown key `expect`",
        ),
        (
            json!({"expectedStates": {}}),
            "unknown key `expectedStates`; did you mean `expectedState`?",
        ),
        (
            json!({"externalAdapters": {"broker": {"querry": []}}}),
            "/externalAdapters/broker: unknown key `querry`",
        ),
    ] {
        check(scenario, &[&format!("it: {message}")]);
    }
    check(
        json!({"conformance": "axiom.conformance.v99", "novel": 1}),
        &["conformance: unknown format"],
    );
}

#[test]
fn key_order_does_not_count_in_the_final_state() {
    let folder = Folder::with(STARTER);
    let task = json!({"field_task_done": false, "field_task_title": "Make this application your own", "field_task_id": "task-1"});
    let scenario = json!({"conformance": "axiom.conformance.v1", "graph": GRAPH, "expectedState": {"state_tasks": [task]}});
    folder.pipe(&["test", "-"], scenario.to_string()).exits(0);
}

#[test]
fn a_delay_without_a_result_is_ignored() {
    let ask = json!({"kind": "invoke", "actionId": "ask", "expect": {"ok": false}});
    check(
        fixture(
            json!({"externalAdapters": {"broker": {"query": [{"resolveAfterMs": 5}]}}, "steps": [ask]}),
        ),
        &[],
    );
}

#[test]
fn a_restart_does_not_rewind_the_script_of_a_source() {
    let status = |state| json!({"kind": "expect-subscription", "subscriptionId": "readings", "expect": {"state": state}});
    let steps = [status("reconnecting"), call("restart", json!({}), json!(null)), status("active")];
    let script = json!({"readings": {"entries": [{"kind": "connect-failure"}]}});
    check(fixture(json!({"externalSubscriptions": script, "steps": steps})), &[]);
}

#[test]
fn a_query_that_waits_fails_its_step_unless_the_clock_moves() {
    let ask = json!({"kind": "invoke", "actionId": "ask", "expect": {"ok": true}});
    let slow = json!({"broker": {"query": [{"resolveAfterMs": 5, "result": {"ok": true, "value": "late"}}]}});
    let scenario = |steps| json!({"externalAdapters": slow, "steps": steps});
    check(fixture(scenario(json!([ask]))), &["it step 0: invoke ask: AUTHORITY_STALLED"]);
    check(fixture(scenario(json!([ask, advance(5)]))), &[]);
    check(
        fixture(scenario(json!([ask, call("advance", json!({"ms": 5}), json!({"now": "x"}))]))),
        &["it step 1"],
    );
    // The virtual clock jumps by itself.
    check(scenario(json!([ask])), &[]);
}

#[test]
fn a_scenario_that_does_not_end_fails_at_the_deadline_and_the_next_one_runs() {
    let folder = feed();
    let real = call("start", json!({"clock": "real"}), json!({"authorityId": "authority_2"}));
    let wait = call("advance", json!({"authorityId": "authority_2", "ms": 500_000}), json!(null));
    folder.write(FILE, json!({"graph": GRAPH, "steps": [real, wait]}).to_string());
    folder.write("next.axiom-test.json", json!({"graph": GRAPH}).to_string());
    let ran = folder.run(&["test", "--timeout", "2"]).exits(1);
    assert_has(&ran.stdout, "passed its deadline of 2 s");
    assert_has(&ran.stdout, "Ran 2 scenarios");
}

#[test]
fn a_call_runs_as_over_json_rpc() {
    let deliver = |status| {
        let params = json!({"subscriptionId": "readings", "payloads": [6]});
        call("deliver", params, json!({"outcomes": [{"status": status}]}))
    };
    let steps = [
        record(5, json!({})),
        call("getState", json!({"stateId": "last"}), json!(5)),
        deliver("applied"),
        deliver("failed"),
        call("getState", json!({"stateId": "last"}), json!(null)),
        call("getStat", json!({}), json!(0)),
        call("getState", json!({"state": "last"}), json!(0)),
        json!({"kind": "call", "method": "graph/save"}),
        call("dispose", json!({}), json!(null)),
    ];
    let expected = [
        "it step 3: call authority/deliver: the result differs at /outcomes/0/status",
        "it step 4: call authority/getState: the result differs\nexpected: null\nactual:   6",
        "it step 5: call authority/getStat: unknown method `authority/getStat`; did you mean `authority/getState`?",
        "it step 6: call authority/getState: unknown parameter `state`; did you mean `stateId`?",
        "it step 7: call graph/save: `graph/save` is not an `authority/…` method",
    ];
    check(json!({"steps": steps}), &expected);
}

#[test]
fn a_scenario_that_cannot_start_fails() {
    check(
        json!({"graph": "nothing.axiom.json"}),
        &["it: GRAPH_UNREADABLE: cannot read nothing.axiom.json"],
    );
    check(json!({"serverIR": {}}), &["it: give either `graph` or `serverIR`"]);
    check(json!({"externalAdapters": {}}), &["it: AUTHORITY_START_FAILED"]);
}

#[test]
fn a_failure_shows_its_place_and_its_step_however_the_file_was_saved() {
    let folder = feed();
    let text = format!(
        "{:#}",
        json!({"graph": format!("../{GRAPH}"), "steps": [record(0, json!({"ok": true}))]})
    );
    for saved in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        folder.write("tests/low.axiom-test.json", saved);
        assert_has(
            &folder.run(&["test"]).exits(1).stdout,
            "FAIL low (tests/low.axiom-test.json)

     tests/low.axiom-test.json:11:15: low step 0
       invoke record: `ok` differs
       expected: true
       actual:   false
       PRECONDITION_FAILED: ",
        );
    }
}

#[test]
fn a_folder_gives_its_scenarios_and_fixtures_broken_ones_too() {
    let folder = feed();
    assert_has(&folder.run(&["test"]).exits(2).stderr, "holds no *.axiom-test.json file");
    let whole =
        fixture(json!({"serverIR": folder.run(&["compile", GRAPH, "--target", "server"]).json()}))
            .to_string();
    for (name, text) in [
        ("a.axiom-test.json", "{\n\"steps\": [],\n}"),
        ("cut.json", &whole[..100]),
        ("package.json", r#"{"name": "other"}"#),
        ("suite/empty.json", ""),
        ("suite/manifest.json", r#"{"conformance": "axiom.conformance.v1", "fixtures": []}"#),
        ("whole.json", &whole),
    ] {
        folder.write(name, text);
    }
    let results =
        folder.run(&["test", ".", "missing", "--format", "json"]).exits(2).json()["results"].take();
    let outcomes: Vec<_> =
        results.as_array().unwrap().iter().map(|it| json!([it["name"], it["ok"]])).collect();
    assert_eq!(
        json!(outcomes),
        json!([["a", false], ["cut", false], ["empty", false], ["whole", true]])
    );
    assert_eq!(
        results[0]["failures"],
        json!([{"where": "a", "message": "trailing comma", "line": 2, "column": 12}])
    );
    folder.run(&["test", "suite/manifest.json", "whole.json"]).exits(0);
    folder.run(&["test", "suite/manifest.json"]).exits(2);
}

#[test]
fn junit_keeps_text_as_text() {
    let folder = feed();
    let name = "<a b=\"&\">\u{1b}\u{ffff}";
    folder.write(
        FILE,
        json!({"name": name, "graph": GRAPH, "expectedState": {"label": "]]></failure>"}})
            .to_string(),
    );
    folder.write("ok.axiom-test.json", json!({"graph": GRAPH}).to_string());
    let xml = folder.run(&["test", "--format", "junit"]).exits(1).stdout;
    assert_has(&xml, r#"<testsuite name="axiom test" tests="2" failures="1""#);
    assert_has(&xml, "<testcase name=\"&lt;a b=&quot;&amp;&quot;&gt;\\u{1b}\u{fffd}\"");
    assert_eq!((xml.matches("</failure>").count(), xml.matches("<testcase ").count()), (1, 2));

    let name = "a | b\n::error::c";
    let scenario = json!({"name": name, "graph": GRAPH, "expectedState": {name: 1}});
    folder.write("::error::d.axiom-test.json", scenario.to_string());
    for format in ["junit", "human"] {
        let output = folder.run(&["test", "--format", format]).exits(1).stdout;
        assert_has(&output, r"a | b\n::error::c");
        assert!(output.lines().all(|line| !line.trim_start().starts_with("::")), "{output}");
    }
}

#[test]
fn the_starter_scenario_fits_the_schema() {
    let schema =
        jsonschema::validator_for(&Folder::empty().run(&["schema", "scenario"]).json()).unwrap();
    schema
        .validate(&parse(
            &fs::read_to_string(repository("server/starter/tasks.axiom-test.json")).unwrap(),
        ))
        .unwrap();
    assert!(
        !schema.is_valid(&json!({"steps": [{"kind": "invoke", "actionId": "a", "expects": {}}]}))
    );
}

#[test]
fn scenarios_share_a_compiled_graph_but_no_state() {
    let (folder, steps) =
        (feed(), [record(3, json!({"ok": true, "changedStates": ["last"], "failedStates": []}))]);
    folder.write("other/app.axiom.json", STARTER);
    for (name, graph) in [("a", GRAPH), ("other/b", "../app.axiom.json"), ("z", GRAPH)] {
        folder.write(
            &format!("{name}.axiom-test.json"),
            json!({"graph": graph, "steps": steps}).to_string(),
        );
    }
    folder.write("other/c.axiom-test.json", json!({"graph": GRAPH}).to_string());
    let mut command = folder.command(AXIOM, &["test"]);
    command.env("AXIOM_LOG", "debug");
    let ran = Ran::of(command, b"").exits(0);
    assert_has(&ran.stdout, "4 passed");
    assert_eq!(ran.stderr.matches("compiled for an authority").count(), 2, "{}", ran.stderr);
}

#[test]
fn a_state_that_does_not_fail_is_a_miss_of_failed_states() {
    check(
        json!({"steps": [record(3, json!({"failedStates": ["last"]}))]}),
        &["it step 0: invoke record: `failedStates` differs"],
    );
}
