use serde_json::{Value, json};

use super::{book, books, check, library, principals, reprint, shelf, world};
use crate::feed::merged;
use crate::support::{Folder, GRAPH};

fn fixture(folder: &Folder, version: u8, keys: Value) -> Value {
    let ir = folder.run(&["compile", GRAPH, "--target", "server"]).exits(0).json();
    merged(json!({"conformance": format!("axiom.conformance.v{version}"), "serverIR": ir}), keys)
}

#[test]
fn a_live_fixture_checks_each_message() {
    let folder = library();
    let live = |keys| fixture(&folder, 7, merged(world(), keys));
    let step = |isbn, pages, expect| json!({"invoke": reprint(isbn, pages), "expect": expect});
    let update = |kinds: &[&str]| {
        let changes: Vec<_> = kinds.iter().map(|kind| json!({"kind": kind, "key": "a"})).collect();
        json!({"kind": "update", "changes": changes})
    };
    let steps = [
        step("a", 10, json!({"kind": "none"})),
        step("a", 99, update(&["move", "update"])),
        step("a", 98, update(&["move", "update"])),
        step("a", 97, json!({"kind": "none"})),
        step("a", 97, update(&["update"])),
        step("x", 1, json!({"kind": "none"})),
    ];
    let rows = [book("a", 10), book("b", 20), book("c", 30)];
    check(
        &folder,
        &live(json!({"open": shelf("eve", json!({})), "expectInitial": rows, "steps": steps})),
        &[
            "it step 2: invoke reprint: `changes` differs",
            "it step 3: invoke reprint: the message differs",
            "it step 4: invoke reprint: the message differs",
            "it step 5: invoke reprint: `ok` differs",
        ],
    );

    let totals = |credential| json!({"queryId": "totals", "credential": credential});
    let reset = |all| json!({"kind": "reset", "rows": [{"all": all}]});
    let steps = [step("a", 11, reset(61)), step("a", 12, reset(61)), step("a", 13, update(&[]))];
    check(
        &folder,
        &live(json!({"open": totals("lib"), "expectInitial": [], "steps": steps})),
        &[
            "it open: open totals: the result differs",
            "it step 1: invoke reprint: the result differs",
            "it step 2: invoke reprint: the message differs",
        ],
    );

    let denied = json!({"errorCode": "AUTHORIZATION_DENIED"});
    let differs = ["it open: open totals: the refusal differs"];
    check(&folder, &live(json!({"open": totals("eve"), "expectInitial": denied})), &[]);
    check(&folder, &live(json!({"open": totals("lib"), "expectInitial": denied})), &differs);
    check(&folder, &live(json!({"open": totals("eve"), "expectInitial": []})), &differs);
    let misspelt = json!({"open": totals("eve"), "expectInitial": denied, "step": []});
    check(&folder, &live(misspelt), &["it: unknown key `step`"]);
}

#[test]
fn an_authorization_fixture_checks_each_decision() {
    let folder = library();
    let (allow, deny) = (json!({"decision": "ALLOW"}), json!({"decision": "DENY"}));
    let rows = |ids: &[&str]| json!({"decision": "ALLOW", "rowIds": ids});
    let step = |what, query, credential, expect: &Value| json!({"do": what, "query": query, "credential": credential, "expect": expect});
    let invoke = |credential, expect: &Value| {
        json!({"do": "invoke", "action": "reprint", "arguments": {"which": "a", "length": 1},
            "credential": credential, "expect": expect})
    };
    let resume = |credential, expect| {
        merged(step("resume-live-query", "totals", credential, expect), json!({"from": "sums"}))
    };
    let steps = [
        resume("lib", &allow),
        invoke("lib", &allow),
        invoke("eve", &json!({"decision": "DENY", "reason": "policy-denied"})),
        step("query", "shelf", "eve", &rows(&["c", "a", "b"])),
        step("open-live-query", "shelf", "wes", &rows(&["w"])),
        merged(step("open-live-query", "totals", "lib", &allow), json!({"as": "sums"})),
        resume("lib", &allow),
        resume("eve", &deny),
        invoke("eve", &json!({"decision": "DENY", "reason": "legacy-denied"})),
        step("query", "shelf", "wes", &rows(&["a"])),
        step("query", "nothing", "eve", &deny),
        step("open-live-query", "totals", "eve", &allow),
        json!({"do": "start-workflow", "workflow": "lending", "expect": deny}),
    ];
    let keys = json!({"principals": principals(), "providerRows": books(), "steps": steps,
        "expectFinalState": {"book": []}});
    check(
        &folder,
        &fixture(&folder, 9, keys),
        &[
            "it step 0: resume-live-query totals: no earlier step opened",
            "it step 8: invoke reprint: `reason` differs",
            "it step 9: query shelf: `rowIds` differs",
            "it step 10: query nothing: `decision` differs",
            "it step 11: open-live-query totals: `decision` differs",
            "it step 12: start-workflow lending: `decision` differs",
            "it: `book` differs",
        ],
    );
}

#[test]
fn an_authorization_fixture_has_pages_of_200_rows() {
    let folder = library();
    let ids: Vec<_> = (0..201).map(|number| format!("{number:03}")).collect();
    let rows: Vec<_> = ids.iter().map(|id| book(id, 1)).collect();
    let expect = json!({"decision": "ALLOW", "rowIds": ids[..200]});
    let keys = json!({"principals": principals(), "providerRows": {"book": rows},
        "steps": [{"do": "query", "query": "shelf", "credential": "eve", "expect": expect}]});
    check(&folder, &fixture(&folder, 9, keys), &[]);
}

#[test]
fn an_admission_fixture_checks_the_verdict_and_its_codes() {
    let folder = library();
    let sound = fixture(&folder, 11, json!({"semanticRule": "A compiled graph is admitted."}));
    let judged = |ir: Value, admissible, codes: &[&str]| {
        let expect = json!({"admissible": admissible, "admissionCodes": codes});
        merged(sound.clone(), json!({"serverIR": ir, "expect": expect}))
    };
    let ir = || sound["serverIR"].clone();
    let broken = || merged(ir(), json!({"queries": {}}));
    check(&folder, &judged(ir(), true, &[]), &[]);
    check(&folder, &judged(Value::Null, false, &["SERVER_IR_NOT_OBJECT"]), &[]);
    check(&folder, &judged(broken(), false, &["SERVER_IR_INVALID_COLLECTION"]), &[]);
    check(&folder, &judged(ir(), false, &[]), &["it: `admissible` differs"]);
    check(&folder, &judged(broken(), true, &[]), &["it: `admissible` differs"]);
    check(
        &folder,
        &judged(broken(), false, &["SERVER_IR_NOT_OBJECT"]),
        &["it: `admissionCodes` differs"],
    );
}

#[test]
fn a_misspelt_key_is_named_with_its_place() {
    let folder = library();
    let step =
        json!({"do": "query", "query": "shelf", "expect": {"decision": "ALLOW", "rowids": []}});
    let scenario = fixture(&folder, 9, json!({"steps": [step]}));
    check(&folder, &scenario, &["it: /steps/0/expect: unknown key `rowids`"]);
    let keys = json!({"open": {"queryId": "shelf"}, "expectInitial": {"errorcode": "X"}});
    check(&folder, &fixture(&folder, 7, keys), &["it: /expectInitial: unknown key `errorcode`"]);
}

#[test]
fn a_list_of_one_row_is_no_refusal() {
    let folder = library();
    let keys = json!({"open": {"queryId": "totals"}, "expectInitial": ["AUTHORIZATION_DENIED"]});
    check(&folder, &fixture(&folder, 7, keys), &["it open: open totals: the refusal differs"]);
}
