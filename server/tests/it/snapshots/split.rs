use expect_test::expect;

use super::{COUNTER, check, folder};

#[test]
fn a_split_and_a_change_to_one_of_its_files() {
    let old = COUNTER.replace("/app.", "/old.").replace("\"value\": 10", "\"value\": 5");
    check(
        &folder(&[COUNTER, &old]),
        &[
            "split app.axiom.json --max-nodes 1",
            "cat app.axiom.json",
            "cat app.nodes/02-fill.axiom-nodes.json",
            "split app.axiom.json --max-nodes 1",
            "check app.nodes --allow AUTHORIZATION_WITHOUT_PRINCIPAL",
            "diff old.axiom.json app.axiom.json",
        ],
        expect![[r#"
            $ axiom split app.axiom.json --max-nodes 1
            Wrote app.nodes/01-count.axiom-nodes.json, with 1 node.
            Wrote app.nodes/02-fill.axiom-nodes.json, with 1 node.
            Moved 2 nodes into 2 files, in the same order.
            app.axiom.json includes app.nodes/*.axiom-nodes.json.
            [exit 0]
            $ cat app.axiom.json
            {
              "id": "counter", "name": "Counter", "version": "1",
              "include": [
                "app.nodes/*.axiom-nodes.json"
              ],
              "nodes": {},
              "edges": {}
            }
            $ cat app.nodes/02-fill.axiom-nodes.json
            {
              "nodes": {
                "fill": {
                  "id": "fill", "kind": "action",
                  "operations": [{
                    "kind": "set",
                    "target": {"kind": "state", "stateId": "count"},
                    "value": {"kind": "literal", "value": 10}
                  }]
                }
              }
            }
            $ axiom split app.axiom.json --max-nodes 1
            Nothing to split: no file of app.axiom.json has more than 1 node.
            [exit 0]
            $ axiom check app.nodes --allow AUTHORIZATION_WITHOUT_PRINCIPAL
            warning[UNUSED_NODE]: `fill` is an action that nothing mentions
             --> app.nodes/02-fill.axiom-nodes.json:4:13
              |
            4 |       "id": "fill", "kind": "action",
              |             ^^^^^^ in fill
              |
              = help: Use the node, or remove it.

            Checked 1 file: 0 errors, 1 warning. To learn about a code, run `axiom explain UNUSED_NODE`.
            [exit 0]
            $ axiom diff old.axiom.json app.axiom.json
            ~ fill in app.nodes/02-fill.axiom-nodes.json
                ~ /operations/0/value/value: 5 -> 10

            1 change, 0 risks.
            [exit 0]
        "#]],
    );
}
