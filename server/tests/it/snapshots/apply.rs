//! `axiom apply`.

use expect_test::expect;

use super::{COUNTER, check, folder};

const SCRIPTS: &str = r#"
//- /rename.axiom-tx.json
{"reason": "Say what is counted",
 "operations": [{"op": "renameId", "from": "count", "to": "seats"}]}
//- /retype.axiom-tx.json
{"operations": [{"op": "patchNode", "id": "fill",
  "pointer": "/operations/0/target/stateId", "value": "cont"}]}
//- /relabel.axiom-tx.json
{"operations": [{"op": "patchNode", "id": "fill", "pointer": "/name", "value": "Pour"}]}
//- /unknown.axiom-tx.json
{"operations": [{"op": "removeNode", "id": "fil"}]}
//- /misspelt.axiom-tx.json
{"operations": [{"op": "renameId", "form": "count", "to": "seats"}]}
//- /count.axiom-test.json
{"graph": "app.axiom.json", "expectedState": {"count": 0}}
"#;

#[test]
fn a_script_changes_the_graph_and_its_policies() {
    check(
        &folder(&[COUNTER, SCRIPTS]),
        &[
            "apply app.axiom.json rename.axiom-tx.json --dry-run",
            "apply app.axiom.json rename.axiom-tx.json",
            "cat app.policies.json",
        ],
        expect![[r#"
            $ axiom apply app.axiom.json rename.axiom-tx.json --dry-run
            Say what is counted
              rename-id
              remove-node  count
              add-node     seats
              update-node  fill
              set-policy   streamPolicy
            Follows: count.axiom-test.json
            Dry run: 5 changes would be saved to app.axiom.json.
            [exit 0]
            $ axiom apply app.axiom.json rename.axiom-tx.json
            Say what is counted
              rename-id
              remove-node  count
              add-node     seats
              update-node  fill
              set-policy   streamPolicy
            Follows: count.axiom-test.json
            Saved 5 changes to app.axiom.json.
            [exit 0]
            $ cat app.policies.json
            {"streamPolicy": [{"path": "/feed", "transport": "sse", "stateIds": ["seats"]}]}
        "#]],
    );
}

#[test]
fn a_gate_or_a_scenario_refuses() {
    check(
        &folder(&[COUNTER, &SCRIPTS.replace(r#"{"count": 0}"#, r#"{"tally": 0}"#)]),
        &[
            "apply app.axiom.json retype.axiom-tx.json",
            "apply app.axiom.json relabel.axiom-tx.json --test .",
        ],
        expect![[r#"
            $ axiom apply app.axiom.json retype.axiom-tx.json
            error[UNKNOWN_STATE_REF]: there is no node `cont`; expected a state
              --> app.axiom.json (after the script):12:48
               |
            12 |         "target": {"kind": "state", "stateId": "cont"},
               |                                                ^^^^^^ in fill
               |
               = help: Did you mean `count`?

            Refused: the script would leave 1 error. app.axiom.json is unchanged.
            [exit 1]
            $ axiom apply app.axiom.json relabel.axiom-tx.json --test .
            FAIL count (count.axiom-test.json)

                 count.axiom-test.json:1:56: count
                   QUERY_REFUSED: The authority has no state `tally`.

            Ran 1 scenario: 0 passed, 1 failed.
            Refused: not every scenario passes after the script. app.axiom.json is unchanged.
            [exit 1]
        "#]],
    );
}

#[test]
fn an_error_names_its_place_in_the_script() {
    check(
        &folder(&[COUNTER, SCRIPTS]),
        &[
            "apply app.axiom.json unknown.axiom-tx.json",
            "apply app.axiom.json misspelt.axiom-tx.json --format json",
        ],
        expect![[r#"
            $ axiom apply app.axiom.json unknown.axiom-tx.json
            ! error: unknown.axiom-tx.json:1:17: operation 0 was refused: there is no node `fil`; did you mean `fill`?
            [exit 1]
            $ axiom apply app.axiom.json misspelt.axiom-tx.json --format json
            {
              "committed": false,
              "error": {
                "code": "SCRIPT_UNREADABLE",
                "pointer": "/operations/0/form",
                "suggestion": "from",
                "index": 0,
                "line": 1,
                "column": 44,
                "message": "misspelt.axiom-tx.json:1:44: /operations/0: unknown parameter `form`; did you mean `from`?"
              }
            }
            ! error: misspelt.axiom-tx.json:1:44: /operations/0: unknown parameter `form`; did you mean `from`?
            [exit 1]
        "#]],
    );
}
