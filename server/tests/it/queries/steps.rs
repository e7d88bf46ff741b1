use serde_json::{Value, json};

use super::{book, check, library, reprint, shelf, world};
use crate::feed::merged;
use crate::support::GRAPH;

fn scenario(steps: &[Value]) -> Value {
    merged(world(), json!({"graph": GRAPH, "steps": steps}))
}

fn query(more: Value) -> Value {
    shelf("eve", merged(json!({"kind": "query"}), more))
}

fn page(cursor: &str, isbn: &str, pages: u32) -> Value {
    query(json!({"cursor": cursor, "pageSize": 1.0, "expect": {"items": [book(isbn, pages)]}}))
}

#[test]
fn a_cursor_is_named_by_the_step_that_got_it() {
    let steps = [
        page("$prev", "a", 10),
        page("$prev", "b", 20),
        page("$prev", "c", 30),
        page("$prev", "a", 10),
        page("$1", "c", 30),
        page("$2", "a", 10),
        page("$previous", "a", 10),
    ];
    check(
        &library(),
        &scenario(&steps),
        &["it step 5: query shelf: the cursor `$2` names no", "it step 6: query shelf: the cursor"],
    );
}

#[test]
fn each_expectation_of_a_query_can_fail() {
    let totals = |expect| json!({"kind": "query", "queryId": "totals", "credential": "lib", "expect": expect});
    let steps = [
        query(
            json!({"expect": {"ok": true, "diagnosticCodes": [], "hasMore": false, "hasNextCursor": false}}),
        ),
        totals(json!({"aggregateRows": [{"values": {"all": 60}}]})),
        query(json!({"expect": {"ok": false}})),
        query(json!({"expect": {"diagnosticCodes": ["QUERY_NOT_FOUND"]}})),
        query(json!({"expect": {"items": [book("b", 20), book("a", 10), book("c", 30)]}})),
        query(json!({"expect": {"hasMore": true, "hasNextCursor": true}})),
        totals(json!({"aggregateRows": [{"values": {"all": 65}}]})),
        query(json!({"cursor": "torn", "expect": {"items": []}})),
    ];
    let failures = [
        "it step 2: query shelf: `ok` differs",
        "it step 3: query shelf: `diagnosticCodes` differs",
        "it step 4: query shelf: `items` differs at /0/isbn",
        "it step 5: query shelf: `hasMore` differs",
        "it step 5: query shelf: `hasNextCursor` differs",
        "it step 6: query totals: `aggregateRows` differs at /0/values/all",
        "it step 7: query shelf: the answer has no `items`\nQUERY_CURSOR_INVALID",
    ];
    let folder = library();
    check(&folder, &scenario(&steps), &failures);
    let fixture = merged(scenario(&steps), json!({"conformance": "axiom.conformance.v4"}));
    check(&folder, &fixture, &failures);
    check(&folder, &scenario(&[query(json!({"expect": {"item": []}}))]), &["it: /steps/0/expect"]);
}

#[test]
fn a_value_is_compared_whole() {
    let invoke =
        |value| merged(reprint("a", 10), json!({"kind": "invoke", "expect": {"value": value}}));
    let discard = json!({"kind": "invoke", "actionId": "discard", "arguments": {"gone": "a"}, "expect": {"value": null}});
    let all = json!([book("a", 10), book("b", 20), book("c", 30)]);
    check(
        &library(),
        &scenario(&[invoke(all), invoke(json!([{"isbn": "a"}])), discard]),
        &[
            "it step 1: invoke reprint: `value` differs",
            "it step 2: invoke discard: the answer has no `value`",
        ],
    );
}
