//! `axiom test`.

use expect_test::expect;

use super::{COUNTER, check, folder};

const SCENARIOS: &str = r#"
//- /fills.axiom-test.json
{
  "graph": "app.axiom.json",
  "steps": [{"kind": "invoke", "actionId": "fill", "expect": {"ok": true}}],
  "expectedState": {"count": 10}
}
//- /hopeful.axiom-test.json
{
  "graph": "app.axiom.json",
  "steps": [{"kind": "invoke", "actionId": "fill", "expect": {"ok": false}}],
  "expectedState": {"count": 11}
}
//- /misspelt.axiom-test.json
{"graph": "app.axiom.json", "steps": [{"kind": "invoke", "action": "fill"}]}
"#;

#[test]
fn verdicts_for_people() {
    check(
        &folder(&[COUNTER, SCENARIOS]),
        &["test"],
        expect![[r#"
        $ axiom test
        ok   fills (fills.axiom-test.json)
        FAIL hopeful (hopeful.axiom-test.json)

             hopeful.axiom-test.json:3:69: hopeful step 0
               invoke fill: `ok` differs
               expected: false
               actual:   true

             hopeful.axiom-test.json:4:30: hopeful
               `count` differs
               expected: 11
               actual:   10

        FAIL misspelt (misspelt.axiom-test.json)

             misspelt.axiom-test.json:1:68: misspelt
               /steps/0: unknown key `action`; did you mean `actionId`?

        Ran 3 scenarios: 1 passed, 2 failed.
        [exit 1]
    "#]],
    );
}

#[test]
fn verdicts_as_json() {
    check(
        &folder(&[COUNTER, SCENARIOS]),
        &["test fills.axiom-test.json hopeful.axiom-test.json --format json"],
        expect![[r#"
            $ axiom test fills.axiom-test.json hopeful.axiom-test.json --format json
            {
              "results": [
                {
                  "name": "fills",
                  "ok": true,
                  "failures": [],
                  "path": "fills.axiom-test.json"
                },
                {
                  "name": "hopeful",
                  "ok": false,
                  "failures": [
                    {
                      "where": "hopeful step 0",
                      "message": "invoke fill: `ok` differs\nexpected: false\nactual:   true",
                      "line": 3,
                      "column": 69
                    },
                    {
                      "where": "hopeful",
                      "message": "`count` differs\nexpected: 11\nactual:   10",
                      "line": 4,
                      "column": 30
                    }
                  ],
                  "path": "hopeful.axiom-test.json"
                }
              ]
            }
            [exit 1]
        "#]],
    );
}
