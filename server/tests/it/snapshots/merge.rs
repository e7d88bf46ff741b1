//! `axiom merge`.

use expect_test::expect;

use super::{check, folder};

const VERSIONS: &str = r#"
//- /base.axiom.json
{
  "id": "app",
  "name": "App",
  "version": "1",
  "nodes": {
    "title": {"id": "title", "kind": "text", "value": "Hello"}
  },
  "edges": {}
}
//- /base.policies.json
{"serverTelemetry": {"maxSeries": 10}}
//- /ours.axiom.json
{
  "id": "app",
  "name": "App",
  "version": "1",
  "nodes": {
    "title": {"id": "title", "kind": "text", "value": "Welcome"}
  },
  "edges": {}
}
//- /ours.policies.json
{"serverTelemetry": {"maxSeries": 10}}
//- /apart.axiom.json
{
  "id": "app",
  "name": "Shop",
  "version": "1",
  "nodes": {
    "title": {"id": "title", "kind": "text", "value": "Hello"}
  },
  "edges": {}
}
//- /apart.policies.json
{"serverTelemetry": {"maxSeries": 20}}
//- /clashing.axiom.json
{
  "id": "app",
  "name": "Shop",
  "version": "1",
  "nodes": {
    "title": {"id": "title", "kind": "text", "value": "Hi"}
  },
  "edges": {}
}
//- /clashing.policies.json
{"serverTelemetry": {"maxSeries": 10}}
"#;

#[test]
fn separate_changes_are_both_kept() {
    check(
        &folder(&[VERSIONS]),
        &[
            "merge base.axiom.json ours.axiom.json apart.axiom.json",
            "cat ours.axiom.json",
            "cat ours.policies.json",
        ],
        expect![[r#"
            $ axiom merge base.axiom.json ours.axiom.json apart.axiom.json
            [exit 0]
            $ cat ours.axiom.json
            {
              "id": "app",
              "name": "Shop",
              "version": "1",
              "nodes": {
                "title": {"id": "title", "kind": "text", "value": "Welcome"}
              },
              "edges": {}
            }
            $ cat ours.policies.json
            {"serverTelemetry": {"maxSeries": 20}}
        "#]],
    );
}

#[test]
fn a_conflict_is_marked_and_the_rest_merged() {
    check(
        &folder(&[VERSIONS]),
        &["merge base.axiom.json ours.axiom.json clashing.axiom.json", "cat ours.axiom.json"],
        expect![[r#"
            $ axiom merge base.axiom.json ours.axiom.json clashing.axiom.json
            ! conflict: `title` at /value
            !     base:   "Hello"
            !     ours:   "Welcome"
            !     theirs: "Hi"
            ! error: 1 conflict. All else is merged: settle what the conflict markers hold, then run `axiom check`
            [exit 1]
            $ cat ours.axiom.json
            {
              "id": "app",
              "name": "Shop",
              "version": "1",
              "nodes": {
            <<<<<<< ours
                "title": {"id": "title", "kind": "text", "value": "Welcome"}
            =======
                "title": {"id": "title", "kind": "text", "value": "Hi"}
            >>>>>>> theirs
              },
              "edges": {}
            }
        "#]],
    );
}

#[test]
fn a_preferred_side_settles_a_conflict() {
    check(
        &folder(&[VERSIONS]),
        &[
            "merge base.axiom.json ours.axiom.json clashing.axiom.json --prefer theirs",
            "cat ours.axiom.json",
        ],
        expect![[r#"
            $ axiom merge base.axiom.json ours.axiom.json clashing.axiom.json --prefer theirs
            ! resolved: `title` at /value
            !     base:   "Hello"
            !     ours:   "Welcome"
            !     theirs: "Hi"
            [exit 0]
            $ cat ours.axiom.json
            {
              "id": "app",
              "name": "Shop",
              "version": "1",
              "nodes": {
                "title": {"id": "title", "kind": "text", "value": "Hi"}
              },
              "edges": {}
            }
        "#]],
    );
}
