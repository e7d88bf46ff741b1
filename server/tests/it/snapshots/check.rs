//! `axiom check`.

use expect_test::expect;

use super::{COUNTER, check, folder};

/// An error and a warning in the graph, and an error in its policies.
const WRONG: &str = r#"
//- /app.axiom.json
{
  "id": "counter", "name": "Counter", "version": "1",
  "nodes": {
    "count": {
      "id": "count", "kind": "state", "authority": "server",
      "valueType": {"kind": "primitive", "primitive": "number"}
    },
    "home": {"id": "home", "kind": "route", "path": "/", "viewId": "page"},
    "page": {"id": "page", "kind": "view", "children": ["titel"]},
    "title": {"id": "title", "kind": "text", "value": "Counter"}
  },
  "edges": {}
}
//- /app.policies.json
{
  "streamPolicy": [{"path": "/feed", "transport": "sse", "stateIds": ["cuont"]}]
}
"#;

const NO_GRAPHS: &str = r#"
//- /old/torn.axiom.json
{"nodes": {},
}
//- /old/renamed.policies.json
{}
//- /docs/notes.txt
"#;

#[test]
fn findings_for_people() {
    check(
        &folder(&[WRONG]),
        &["check"],
        expect![[r#"
        $ axiom check
        error[INVALID_UI_CHILD]: there is no node `titel`; expected a UI node
         --> app.axiom.json:9:57
          |
        9 |     "page": {"id": "page", "kind": "view", "children": ["titel"]},
          |                                                         ^^^^^^^ in page
          |
          = help: Did you mean `title`?

        error[UNKNOWN_STATE_REF]: there is no node `cuont`; expected a state
         --> app.policies.json:2:71
          |
        2 | …olicy": [{"path": "/feed", "transport": "sse", "stateIds": ["cuont"]}]
          |                                                              ^^^^^^^
          |
          = help: Did you mean `count`?

        warning[AUTHORIZATION_WITHOUT_PRINCIPAL]: the graph has server state, and no action has `authorization`: no rule limits who may run them
         --> app.axiom.json:1:1
          |
        1 | {
          | ^
        2 |   "id": "counter", "name": "Counter", "version": "1",
        3 |   "nodes": {
          |
          = help: Set `principalEntityId`, and give the server actions an `authorization`.

        warning[UNREACHABLE_UI_NODE]: no route shows `title`
          --> app.axiom.json:10:21
           |
        10 |     "title": {"id": "title", "kind": "text", "value": "Counter"}
           |                     ^^^^^^^ in title
           |
           = help: Add it to the children of a node that is shown, give its view a route, or remove it.

        warning[UNUSED_NODE]: `count` is a state that nothing mentions
         --> app.axiom.json:5:13
          |
        5 |       "id": "count", "kind": "state", "authority": "server",
          |             ^^^^^^^ in count
          |
          = help: Use the node, or remove it.

        Checked 1 file: 2 errors, 3 warnings. To learn about a code, run `axiom explain INVALID_UI_CHILD`.
        [exit 1]
    "#]],
    );
}

#[test]
fn findings_as_json() {
    check(
        &folder(&[WRONG]),
        &["check --format json"],
        expect![[r#"
            $ axiom check --format json
            {
              "files": [
                {
                  "path": "app.axiom.json",
                  "valid": false,
                  "errors": [
                    {
                      "code": "INVALID_UI_CHILD",
                      "severity": "error",
                      "message": "there is no node `titel`; expected a UI node",
                      "help": "Did you mean `title`?",
                      "nodeId": "page",
                      "file": "app.axiom.json",
                      "pointer": "/nodes/page/children/0",
                      "line": 9,
                      "column": 57
                    },
                    {
                      "code": "UNKNOWN_STATE_REF",
                      "severity": "error",
                      "message": "there is no node `cuont`; expected a state",
                      "help": "Did you mean `count`?",
                      "file": "app.policies.json",
                      "pointer": "/streamPolicy/0/stateIds/0",
                      "path": "app.policies.json",
                      "line": 2,
                      "column": 71
                    }
                  ],
                  "warnings": [
                    {
                      "code": "AUTHORIZATION_WITHOUT_PRINCIPAL",
                      "severity": "warning",
                      "message": "the graph has server state, and no action has `authorization`: no rule limits who may run them",
                      "help": "Set `principalEntityId`, and give the server actions an `authorization`.",
                      "details": {
                        "serverActions": 0
                      },
                      "file": "app.axiom.json",
                      "pointer": "",
                      "line": 1,
                      "column": 1
                    },
                    {
                      "code": "UNREACHABLE_UI_NODE",
                      "severity": "warning",
                      "message": "no route shows `title`",
                      "help": "Add it to the children of a node that is shown, give its view a route, or remove it.",
                      "nodeId": "title",
                      "file": "app.axiom.json",
                      "pointer": "/nodes/title/id",
                      "line": 10,
                      "column": 21
                    }
                  ],
                  "lints": [
                    {
                      "code": "UNUSED_NODE",
                      "severity": "warning",
                      "message": "`count` is a state that nothing mentions",
                      "help": "Use the node, or remove it.",
                      "nodeId": "count",
                      "file": "app.axiom.json",
                      "pointer": "/nodes/count/id",
                      "line": 5,
                      "column": 13
                    }
                  ]
                }
              ]
            }
            [exit 1]
        "#]],
    );
}

#[test]
fn findings_for_github() {
    check(
        &folder(&[WRONG]),
        &["check --format github"],
        expect![[r#"
        $ axiom check --format github
        ::error file=app.axiom.json,line=9,col=57,title=INVALID_UI_CHILD::there is no node `titel`; expected a UI node%0Ahelp: Did you mean `title`?
        ::error file=app.policies.json,line=2,col=71,title=UNKNOWN_STATE_REF::there is no node `cuont`; expected a state%0Ahelp: Did you mean `count`?
        ::warning file=app.axiom.json,line=1,col=1,title=AUTHORIZATION_WITHOUT_PRINCIPAL::the graph has server state, and no action has `authorization`: no rule limits who may run them%0Ahelp: Set `principalEntityId`, and give the server actions an `authorization`.
        ::warning file=app.axiom.json,line=10,col=21,title=UNREACHABLE_UI_NODE::no route shows `title`%0Ahelp: Add it to the children of a node that is shown, give its view a route, or remove it.
        ::warning file=app.axiom.json,line=5,col=13,title=UNUSED_NODE::`count` is a state that nothing mentions%0Ahelp: Use the node, or remove it.
        [exit 1]
    "#]],
    );
}

#[test]
fn findings_as_sarif() {
    check(
        &folder(&[WRONG]),
        &["check --format sarif"],
        expect![[r#"
            $ axiom check --format sarif
            {
              "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
              "version": "2.1.0",
              "runs": [
                {
                  "tool": {
                    "driver": {
                      "name": "axiom",
                      "version": "VERSION",
                      "rules": [
                        {
                          "id": "AUTHORIZATION_WITHOUT_PRINCIPAL",
                          "shortDescription": {
                            "text": "An action has `authorization`, and the graph has no `principalEntityId`."
                          },
                          "fullDescription": {
                            "text": "An action has `authorization`, and the graph has no `principalEntityId`. It is a warning, with no node, when the graph has server state and no action has `authorization` or an authorization policy, and no declared table has a read policy. To mend it: Set `principalEntityId` to the entity that describes a caller."
                          },
                          "help": {
                            "text": "An action has `authorization`, and the graph has no `principalEntityId`.",
                            "markdown": "An action has `authorization`, and the graph has no `principalEntityId`.\n\nIt is a warning, with no node, when the graph has server state and no action has `authorization` or an authorization\npolicy, and no declared table has a read policy.\n\nTo mend it: Set `principalEntityId` to the entity that describes a caller.\n\nWrong:\n\n```json\n[\n  {\"id\": \"count\", \"kind\": \"state\", \"valueType\": {\"kind\": \"primitive\", \"primitive\": \"number\"}, \"authority\": \"server\"},\n  {\"id\": \"user\", \"kind\": \"entity\",\n    \"fields\": [{\"id\": \"email\", \"valueType\": {\"kind\": \"primitive\", \"primitive\": \"string\"}}]},\n  {\"id\": \"reset\", \"kind\": \"action\",\n    \"operations\": [\n      {\"kind\": \"set\", \"target\": {\"kind\": \"state\", \"stateId\": \"count\"}, \"value\": {\"kind\": \"literal\", \"value\": 0}}],\n    \"authorization\": {\"kind\": \"call\", \"function\": \"required\",\n      \"arguments\": [{\"kind\": \"ref\", \"targetId\": \"axiom_principal\"}]}}\n]\n```\n\nRight:\n\n```json\n[\n  {\"principalEntityId\": \"user\"}\n]\n```\n"
                          },
                          "defaultConfiguration": {
                            "level": "error"
                          }
                        },
                        {
                          "id": "INVALID_UI_CHILD",
                          "shortDescription": {
                            "text": "A child is not a UI node, or a form's submit button is not a button inside it."
                          },
                          "fullDescription": {
                            "text": "A child is not a UI node, or a form's submit button is not a button inside it. To mend it: Name a UI node, or take the id out of the list."
                          },
                          "help": {
                            "text": "A child is not a UI node, or a form's submit button is not a button inside it.",
                            "markdown": "A child is not a UI node, or a form's submit button is not a button inside it.\n\nTo mend it: Name a UI node, or take the id out of the list.\n\nWrong:\n\n```json\n[\n  {\"id\": \"count\", \"kind\": \"state\", \"valueType\": {\"kind\": \"primitive\", \"primitive\": \"number\"}},\n  {\"id\": \"home\", \"kind\": \"view\", \"children\": [\"count\"]}\n]\n```\n\nRight:\n\n```json\n[\n  {\"id\": \"note\", \"kind\": \"text\", \"value\": {\"kind\": \"ref\", \"targetId\": \"count\"}},\n  {\"id\": \"home\", \"kind\": \"view\", \"children\": [\"note\"]}\n]\n```\n"
                          },
                          "defaultConfiguration": {
                            "level": "error"
                          }
                        },
                        {
                          "id": "UNKNOWN_STATE_REF",
                          "shortDescription": {
                            "text": "A location does not start at a state, or an input has no location."
                          },
                          "fullDescription": {
                            "text": "A location does not start at a state, or an input has no location. To mend it: Correct the id, or add the state."
                          },
                          "help": {
                            "text": "A location does not start at a state, or an input has no location.",
                            "markdown": "A location does not start at a state, or an input has no location.\n\nTo mend it: Correct the id, or add the state.\n\nWrong:\n\n```json\n[\n  {\"id\": \"reset\", \"kind\": \"action\",\n    \"operations\": [\n      {\"kind\": \"set\", \"target\": {\"kind\": \"state\", \"stateId\": \"count\"}, \"value\": {\"kind\": \"literal\", \"value\": 0}}]}\n]\n```\n\nRight:\n\n```json\n[\n  {\"id\": \"count\", \"kind\": \"state\", \"valueType\": {\"kind\": \"primitive\", \"primitive\": \"number\"}}\n]\n```\n"
                          },
                          "defaultConfiguration": {
                            "level": "error"
                          }
                        },
                        {
                          "id": "UNREACHABLE_UI_NODE",
                          "shortDescription": {
                            "text": "No route shows a UI node."
                          },
                          "fullDescription": {
                            "text": "No route shows a UI node. To mend it: Add it to the children of a node that is shown, give its view a route, or remove it."
                          },
                          "help": {
                            "text": "No route shows a UI node.",
                            "markdown": "No route shows a UI node.\n\nTo mend it: Add it to the children of a node that is shown, give its view a route, or remove it.\n\nWrong:\n\n```json\n[\n  {\"id\": \"home\", \"kind\": \"view\", \"children\": []},\n  {\"id\": \"route\", \"kind\": \"route\", \"path\": \"/\", \"viewId\": \"home\"},\n  {\"id\": \"note\", \"kind\": \"text\", \"value\": \"Hello\"}\n]\n```\n\nRight:\n\n```json\n[\n  {\"id\": \"home\", \"kind\": \"view\", \"children\": [\"note\"]}\n]\n```\n"
                          },
                          "defaultConfiguration": {
                            "level": "warning"
                          }
                        },
                        {
                          "id": "UNUSED_NODE",
                          "shortDescription": {
                            "text": "Nothing mentions a state, action, event, named expression, entity, relationship or authorization policy."
                          },
                          "fullDescription": {
                            "text": "Nothing mentions a state, action, event, named expression, entity, relationship or authorization policy. A server action or an observable server state may still be used by a client outside the graph. A table counts as mentioned if a query, a relationship or a record location names its entity. A workflow is unused if it has no `startPolicy` and no action starts it. To mend it: Use the node, or remove it."
                          },
                          "help": {
                            "text": "Nothing mentions a state, action, event, named expression, entity, relationship or authorization policy.",
                            "markdown": "Nothing mentions a state, action, event, named expression, entity, relationship or authorization policy.\n\nA server action or an observable server state may still be used by a client outside the graph. A table counts as\nmentioned if a query, a relationship or a record location names its entity.\n\nA workflow is unused if it has no `startPolicy` and no action starts it.\n\nTo mend it: Use the node, or remove it.\n\nWrong:\n\n```json\n[\n  {\"id\": \"state_count\", \"kind\": \"state\", \"valueType\": {\"kind\": \"primitive\", \"primitive\": \"number\"}},\n  {\"id\": \"state_old\", \"kind\": \"state\", \"valueType\": {\"kind\": \"primitive\", \"primitive\": \"number\"}},\n  {\"id\": \"constraint_count\", \"kind\": \"constraint\",\n    \"expression\": {\"kind\": \"binary\", \"operator\": \"gte\", \"left\": {\"kind\": \"ref\", \"targetId\": \"state_count\"},\n      \"right\": {\"kind\": \"literal\", \"value\": 0}}}\n]\n```\n\nRight:\n\n```json\n[\n  {\"id\": \"state_old\"}\n]\n```\n"
                          },
                          "defaultConfiguration": {
                            "level": "warning"
                          }
                        }
                      ]
                    }
                  },
                  "columnKind": "unicodeCodePoints",
                  "results": [
                    {
                      "ruleId": "INVALID_UI_CHILD",
                      "level": "error",
                      "message": {
                        "text": "there is no node `titel`; expected a UI node\nhelp: Did you mean `title`?"
                      },
                      "locations": [
                        {
                          "physicalLocation": {
                            "artifactLocation": {
                              "uri": "app.axiom.json"
                            },
                            "region": {
                              "startLine": 9,
                              "startColumn": 57
                            }
                          }
                        }
                      ],
                      "properties": {
                        "pointer": "/nodes/page/children/0"
                      }
                    },
                    {
                      "ruleId": "UNKNOWN_STATE_REF",
                      "level": "error",
                      "message": {
                        "text": "there is no node `cuont`; expected a state\nhelp: Did you mean `count`?"
                      },
                      "locations": [
                        {
                          "physicalLocation": {
                            "artifactLocation": {
                              "uri": "app.policies.json"
                            },
                            "region": {
                              "startLine": 2,
                              "startColumn": 71
                            }
                          }
                        }
                      ],
                      "properties": {
                        "pointer": "/streamPolicy/0/stateIds/0"
                      }
                    },
                    {
                      "ruleId": "AUTHORIZATION_WITHOUT_PRINCIPAL",
                      "level": "warning",
                      "message": {
                        "text": "the graph has server state, and no action has `authorization`: no rule limits who may run them\nhelp: Set `principalEntityId`, and give the server actions an `authorization`."
                      },
                      "locations": [
                        {
                          "physicalLocation": {
                            "artifactLocation": {
                              "uri": "app.axiom.json"
                            },
                            "region": {
                              "startLine": 1,
                              "startColumn": 1
                            }
                          }
                        }
                      ],
                      "properties": {
                        "pointer": ""
                      }
                    },
                    {
                      "ruleId": "UNREACHABLE_UI_NODE",
                      "level": "warning",
                      "message": {
                        "text": "no route shows `title`\nhelp: Add it to the children of a node that is shown, give its view a route, or remove it."
                      },
                      "locations": [
                        {
                          "physicalLocation": {
                            "artifactLocation": {
                              "uri": "app.axiom.json"
                            },
                            "region": {
                              "startLine": 10,
                              "startColumn": 21
                            }
                          }
                        }
                      ],
                      "properties": {
                        "pointer": "/nodes/title/id"
                      }
                    },
                    {
                      "ruleId": "UNUSED_NODE",
                      "level": "warning",
                      "message": {
                        "text": "`count` is a state that nothing mentions\nhelp: Use the node, or remove it."
                      },
                      "locations": [
                        {
                          "physicalLocation": {
                            "artifactLocation": {
                              "uri": "app.axiom.json"
                            },
                            "region": {
                              "startLine": 5,
                              "startColumn": 13
                            }
                          }
                        }
                      ],
                      "properties": {
                        "pointer": "/nodes/count/id"
                      }
                    }
                  ]
                }
              ]
            }
            [exit 1]
        "#]],
    );
}

#[test]
fn levels() {
    check(
        &folder(&[WRONG]),
        &[
            "check --format github --deny warnings",
            "check --format github --allow unreachable-ui-node,INVALID_UI_CHILD",
            "check --allow UNUSED_NODE --deny UNUSED_NODE",
        ],
        expect![[r#"
            $ axiom check --format github --deny warnings
            ::error file=app.axiom.json,line=9,col=57,title=INVALID_UI_CHILD::there is no node `titel`; expected a UI node%0Ahelp: Did you mean `title`?
            ::error file=app.policies.json,line=2,col=71,title=UNKNOWN_STATE_REF::there is no node `cuont`; expected a state%0Ahelp: Did you mean `count`?
            ::error file=app.axiom.json,line=1,col=1,title=AUTHORIZATION_WITHOUT_PRINCIPAL::the graph has server state, and no action has `authorization`: no rule limits who may run them%0Ahelp: Set `principalEntityId`, and give the server actions an `authorization`.
            ::error file=app.axiom.json,line=10,col=21,title=UNREACHABLE_UI_NODE::no route shows `title`%0Ahelp: Add it to the children of a node that is shown, give its view a route, or remove it.
            ::error file=app.axiom.json,line=5,col=13,title=UNUSED_NODE::`count` is a state that nothing mentions%0Ahelp: Use the node, or remove it.
            [exit 1]
            $ axiom check --format github --allow unreachable-ui-node,INVALID_UI_CHILD
            ::error file=app.axiom.json,line=9,col=57,title=INVALID_UI_CHILD::there is no node `titel`; expected a UI node%0Ahelp: Did you mean `title`?
            ::error file=app.policies.json,line=2,col=71,title=UNKNOWN_STATE_REF::there is no node `cuont`; expected a state%0Ahelp: Did you mean `count`?
            ::warning file=app.axiom.json,line=1,col=1,title=AUTHORIZATION_WITHOUT_PRINCIPAL::the graph has server state, and no action has `authorization`: no rule limits who may run them%0Ahelp: Set `principalEntityId`, and give the server actions an `authorization`.
            ::warning file=app.axiom.json,line=5,col=13,title=UNUSED_NODE::`count` is a state that nothing mentions%0Ahelp: Use the node, or remove it.
            ! note: INVALID_UI_CHILD makes a graph invalid, so --allow does not hide it
            [exit 1]
            $ axiom check --allow UNUSED_NODE --deny UNUSED_NODE
            ! error: UNUSED_NODE is both allowed and denied
            [exit 2]
        "#]],
    );
}

#[test]
fn files_that_are_no_graphs_hide_no_other() {
    check(
        &folder(&[COUNTER, NO_GRAPHS]),
        &["check app.policies.json", "check missing.axiom.json docs ."],
        expect![[r#"
            $ axiom check app.policies.json
            warning[AUTHORIZATION_WITHOUT_PRINCIPAL]: the graph has server state, and no action has `authorization`: no rule limits who may run them
             --> app.axiom.json:1:1
              |
            1 | {
              | ^
            2 |   "id": "counter", "name": "Counter", "version": "1",
            3 |   "nodes": {
              |
              = help: Set `principalEntityId`, and give the server actions an `authorization`.

            warning[UNUSED_NODE]: `fill` is an action that nothing mentions
             --> app.axiom.json:9:13
              |
            9 |       "id": "fill", "kind": "action",
              |             ^^^^^^ in fill
              |
              = help: Use the node, or remove it.

            Checked 1 file: 0 errors, 2 warnings. To learn about a code, run `axiom explain AUTHORIZATION_WITHOUT_PRINCIPAL`.
            [exit 0]
            $ axiom check missing.axiom.json docs .
            warning[AUTHORIZATION_WITHOUT_PRINCIPAL]: the graph has server state, and no action has `authorization`: no rule limits who may run them
             --> app.axiom.json:1:1
              |
            1 | {
              | ^
            2 |   "id": "counter", "name": "Counter", "version": "1",
            3 |   "nodes": {
              |
              = help: Set `principalEntityId`, and give the server actions an `authorization`.

            warning[UNUSED_NODE]: `fill` is an action that nothing mentions
             --> app.axiom.json:9:13
              |
            9 |       "id": "fill", "kind": "action",
              |             ^^^^^^ in fill
              |
              = help: Use the node, or remove it.

            error[POLICIES_WITHOUT_GRAPH]: renamed.policies.json applies to nothing, because there is no renamed.axiom.json beside it
            --> old/renamed.policies.json:1:1
             = help: if the graph was renamed or moved, do the same to this file; otherwise delete it

            error[INVALID_JSON]: not JSON: trailing comma at line 1 column 13
             --> old/torn.axiom.json:1:13
              |
            1 | {"nodes": {},
              |             ^
              |
              = help: Correct the text at that place.

            Checked 3 files: 2 errors, 2 warnings. To learn about a code, run `axiom explain AUTHORIZATION_WITHOUT_PRINCIPAL`.
            ! error: cannot read missing.axiom.json: No such file or directory (os error 2)
            ! error: the folder docs holds no *.axiom.json file
            [exit 2]
        "#]],
    );
}
