//! `axiom query`.

use expect_test::expect;

use super::{COUNTER, check, folder};

#[test]
fn answers() {
    check(
        &folder(&[COUNTER]),
        &[
            r#"query app.axiom.json getWriters {"stateId":"count","detail":"summary"}"#,
            r#"query app.axiom.json getNode {"id":"fill","detail":"compact"}"#,
            r#"query app.axiom.json findDestructiveActions {"detail":"id"}"#,
            "query app.axiom.json query/listStorages",
        ],
        expect![[r#"
            $ axiom query app.axiom.json getWriters {"stateId":"count","detail":"summary"}
            [
              {
                "id": "fill",
                "kind": "action"
              }
            ]
            [exit 0]
            $ axiom query app.axiom.json getNode {"id":"fill","detail":"compact"}
            {
              "id": "fill",
              "kind": "action",
              "operations": [
                {
                  "kind": "set",
                  "target": {
                    "$loc": "count"
                  },
                  "value": {
                    "$expr": "10"
                  }
                }
              ]
            }
            [exit 0]
            $ axiom query app.axiom.json findDestructiveActions {"detail":"id"}
            []
            [exit 0]
            $ axiom query app.axiom.json query/listStorages
            []
            [exit 0]
        "#]],
    );
}

#[test]
fn errors() {
    check(
        &folder(&[COUNTER]),
        &[
            r#"query app.axiom.json getFormStructure {"formId":"count"}"#,
            "query app.axiom.json getNod",
            "query app.axiom.json getNode {id:1}",
            "query app.axiom.json getNode",
            r#"query app.axiom.json getNode {"id":"count","detail":"sumary"}"#,
        ],
        expect![[r#"
            $ axiom query app.axiom.json getFormStructure {"formId":"count"}
            ! error: count is not a form
            [exit 1]
            $ axiom query app.axiom.json getNod
            ! error: unknown query `getNod`; did you mean `getNode`?
            [exit 2]
            $ axiom query app.axiom.json getNode {id:1}
            ! error: the parameters are not JSON: key must be a string at line 1 column 2
            [exit 2]
            $ axiom query app.axiom.json getNode
            ! error: missing parameter `id`
            [exit 2]
            $ axiom query app.axiom.json getNode {"id":"count","detail":"sumary"}
            ! error: /detail: unknown value `sumary`; did you mean `summary`?
            [exit 2]
        "#]],
    );
}
