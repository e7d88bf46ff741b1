//! `axiom diff`.

use expect_test::expect;

use super::{COUNTER, check, folder};

const CHANGED: &str = r#"
//- /new.axiom.json
{
  "id": "counter", "name": "Tally", "version": "1",
  "nodes": {
    "count": {
      "id": "count", "kind": "state", "authority": "server", "initialValue": "none",
      "valueType": {"kind": "primitive", "primitive": "string"}
    },
    "title": {"id": "title", "kind": "text", "value": "Tally"}
  },
  "edges": {}
}
//- /new.policies.json
{"streamPolicy": [{"path": "/feed", "transport": "websocket", "stateIds": ["count"]}]}
"#;

#[test]
fn changes_for_people() {
    check(
        &folder(&[COUNTER, CHANGED]),
        &["diff app.axiom.json new.axiom.json", "diff app.axiom.json app.axiom.json"],
        expect![[r#"
            $ axiom diff app.axiom.json new.axiom.json
            ~ (document)
                ~ /name: "Counter" -> "Tally"
            ~ count
                ~ /initialValue: 0 -> "none"
                ~ /valueType/primitive: "number" -> "string"
            - action fill
                - /operations/0: {"kind": "set", "target": count, "value": 10}
            + text title
                + /value: "Tally"
            ~ (policies)
                ~ /streamPolicy/0/transport: "sse" -> "websocket"

            risk[STORED_STATE_INCOMPATIBLE] count: stored data may not fit: its type changes from `number` to `string`
            risk[CLIENT_BREAKING] count: clients read this state: its type changes from `number` to `string`
            risk[CLIENT_BREAKING] fill: clients invoke this action, and it is gone
            risk[CLIENT_BREAKING] count: `/feed` is now `websocket`, not `sse`
            6 changes, 4 risks.
            [exit 0]
            $ axiom diff app.axiom.json app.axiom.json
            No changes.
            [exit 0]
        "#]],
    );
}

#[test]
fn changes_for_a_pull_request() {
    check(
        &folder(&[COUNTER, CHANGED]),
        &["diff app.axiom.json new.axiom.json --format markdown --deny-risks"],
        expect![[r#"
            $ axiom diff app.axiom.json new.axiom.json --format markdown --deny-risks
            ### `new.axiom.json`

            6 changes, 4 risks.

            | Risk | Node | Why |
            |---|---|---|
            | **STORED_STATE_INCOMPATIBLE** | `count` | stored data may not fit: its type changes from `number` to `string` |
            | **CLIENT_BREAKING** | `count` | clients read this state: its type changes from `number` to `string` |
            | **CLIENT_BREAKING** | `fill` | clients invoke this action, and it is gone |
            | **CLIENT_BREAKING** | `count` | `/feed` is now `websocket`, not `sse` |

            | Node | Change | Where | Before | After |
            |---|---|---|---|---|
            | (document) | changed | `/name` | `"Counter"` | `"Tally"` |
            | `count` | changed | `/initialValue` | `0` | `"none"` |
            | `count` | changed | `/valueType/primitive` | `"number"` | `"string"` |
            | `fill` | removed |  | `{"id": "fill", "kind": "action", "operations": [{"kind": "set", "target": count, "value": 10}]}` |  |
            | `title` | added |  |  | `{"id": "title", "kind": "text", "value": "Tally"}` |
            | (policies) | changed | `/streamPolicy/0/transport` | `"sse"` | `"websocket"` |
            [exit 1]
        "#]],
    );
}

#[test]
fn policies_alone_as_json() {
    check(
        &folder(&[COUNTER, CHANGED]),
        &["diff app.policies.json new.policies.json --format json"],
        expect![[r#"
            $ axiom diff app.policies.json new.policies.json --format json
            {
              "changes": [
                {
                  "nodeId": null,
                  "kind": "changed",
                  "file": "new.policies.json",
                  "pointer": "/streamPolicy/0/transport",
                  "before": "sse",
                  "after": "websocket"
                }
              ],
              "risks": [
                {
                  "code": "CLIENT_BREAKING",
                  "nodeId": "count",
                  "file": "document",
                  "message": "`/feed` is now `websocket`, not `sse`"
                }
              ]
            }
            [exit 0]
        "#]],
    );
}
