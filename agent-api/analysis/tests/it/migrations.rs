//! Migrations, tried on the application of the tests of tables.

use axiom_analysis::compile::{CompileTarget, compile};
use axiom_analysis::database::{Database, validate};
use axiom_analysis::query::{Detail, Query, answer};
use axiom_schema::evolution::Projection;
use axiom_syntax::graph::Graph;
use expect_test::expect;
use serde_json::{Value, json};

use crate::tables::answers::{ask, lines};
use crate::tables::{check, graph, shared, typed, with, x};

/// The migration `move`.
pub(crate) fn migration(from: u32, operations: &[Value]) -> Value {
    json!({"id": "move", "kind": "migration", "fromSchema": from, "toSchema": from + 1,
        "operations": operations})
}

pub(crate) fn populate(field: &str, value: &str) -> Value {
    json!({"id": "fill", "kind": "populate-field", "entityId": "job", "fieldId": field,
        "value": x(value)})
}

pub(crate) fn removal(field: &str) -> Value {
    json!({"id": "drop", "kind": "remove-field", "entityId": "job", "fieldId": field,
        "destructive": true})
}

fn at_version(version: impl Into<Value>) -> Value {
    json!({"schemaVersion": version.into()})
}

#[track_caller]
fn check_operations(operations: &[Value], expected: &[&str]) {
    check(&[at_version(2), migration(1, operations)], expected);
}

#[test]
fn the_errors_come_last_in_passes_and_with_their_details() {
    let required = with(typed("size", "number"), json!({"required": true}));
    let operations = [
        json!({"id": "add", "kind": "add-field", "entityId": "job", "field": required}),
        json!({"id": "wipe", "kind": "remove-state", "stateId": "old"}),
        json!({"id": "add", "kind": "transform-record", "entityId": "job", "produce": x("1")}),
        populate("title", "concat(now(), uuid(), first, map([1], n => n), last)"),
        json!({"id": "turn", "kind": "transform-field", "entityId": "job", "fieldId": "hours",
            "fromType": {"$type": "number"}, "toType": {"$type": "string"}, "expression": x("1")}),
    ];
    let nodes = [
        at_version(2),
        migration(1, &operations),
        with(migration(1, &[]), json!({"id": "twin"})),
        with(migration(2, &[]), json!({"id": "early"})),
        with(migration(1, &[]), json!({"id": "odd", "fromSchema": "1"})),
        shared("late", "nothing"),
    ];
    let errors = validate(&graph(&nodes), None).errors;
    let line = |it: &axiom_schema::Finding| {
        format!("{} {} {}\n", it.code, json!(it.node_id), json!(it.details))
    };
    expect![[r#"
        INVALID_TYPE_REF "late" null
        MIGRATION_CHAIN_FORK "twin" {"fromSchema":1,"first":"move"}
        INVALID_MIGRATION_VERSION "early" {"fromSchema":2,"toSchema":3,"schemaVersion":2}
        INVALID_MIGRATION_VERSION "odd" {"fromSchema":"1","toSchema":2}
        MIGRATION_PATH_NOT_FOUND null {"from":1,"to":2}
        DUPLICATE_MIGRATION_OPERATION_ID "move" {"operationId":"add"}
        MIGRATION_REQUIRED_FIELD_WITHOUT_DEFAULT "move" {"operationId":"add","fieldId":"size"}
        MIGRATION_DESTRUCTIVE_UNMARKED "move" {"operationId":"wipe","kind":"remove-state"}
        INVALID_MIGRATION_OPERATION "move" {"operationId":"add"}
        MIGRATION_TRANSFORM_IMPURE "move" {"operationId":"fill"}
        MIGRATION_TRANSFORM_IMPURE "move" {"operationId":"fill","scope":"last"}
        MIGRATION_TRANSFORM_TYPE_MISMATCH "move" {"operationId":"turn","fieldId":"hours"}
    "#]]
    .assert_eq(&errors.iter().map(line).collect::<String>());
}

#[test]
fn an_operation_of_the_wrong_shape_gets_its_own_code() {
    for members in [
        json!({"kind": "change-field", "entityId": "e", "fieldId": "f", "to": 1}),
        json!({"kind": "transform-record", "entityId": "e", "produce": "all"}),
        json!({"kind": "add-relationship", "relationship": {"kind": "entity"}}),
        json!({"kind": "remove-relationship", "relationshipId": ""}),
    ] {
        let node = migration(1, &[with(json!({"id": "op"}), members)]);
        let document = json!({"schemaVersion": 2, "nodes": {"move": node}});
        let errors = validate(&Graph::parse(&document.to_string()).unwrap(), None).errors;
        assert_eq!(
            Vec::from_iter(errors.iter().map(|it| it.code)),
            ["INVALID_MIGRATION_OPERATION"]
        );
    }
}

#[test]
fn what_a_run_would_refuse_is_a_lint() {
    let at = "/move/operations/0";
    check_operations(
        &[json!({"id": "op", "kind": "drop-all"})],
        &[&format!("MIGRATION_CANNOT_RUN {at}/kind")],
    );
    check_operations(&[populate("gone", "1")], &[&format!("MIGRATION_CANNOT_RUN {at}/fieldId")]);
    check_operations(&[populate("gone", "1"), removal("gone")], &[]);
    check_operations(&[populate("hours", "'many'")], &[&format!("TYPE_CONFUSION {at}/value")]);
    check_operations(
        &[populate("title", "trim('a', 'b')")],
        &[&format!("TYPE_CONFUSION {at}/value")],
    );
    let astray = populate("title", "concat(map([1], n => 1), n)");
    check_operations(&[astray], &[&format!("REF_OUT_OF_SCOPE {at}/value/arguments/1/targetId")]);
    let elsewhere = with(populate("title", "'a'"), json!({"entityId": "jobb"}));
    check_operations(&[elsewhere], &[&format!("~INEFFECTIVE_SETTING {at}/entityId")]);
    let some = with(populate("title", "'a'"), json!({"where": x("true")}));
    check_operations(&[some], &[&format!("IGNORED_RULE {at}/where")]);
    for version in [json!(0), json!(1.5), json!("2")] {
        check(&[at_version(version)], &["INVALID_SCHEMA_VERSION /schemaVersion"]);
    }
    check(&[shared("axiom_migration_old", "number")], &["~NAME_COLLISION /axiom_migration_old/id"]);
}

#[test]
fn a_transform_reads_the_fields_of_the_past() {
    // Before this step, `hours` was a text and there was a `name`.
    let joined =
        populate("title", "concat(lowercase(axiom_migration_old.hours), axiom_migration_old.name)");
    check_operations(&[joined.clone(), removal("name")], &[]);
    check_operations(
        &[joined],
        &["~FIELD_OF_OTHER_ENTITY /move/operations/0/value/arguments/1/fieldId"],
    );
}

#[test]
fn a_later_rename_excuses_an_earlier_step() {
    let turn = json!({"id": "turn", "kind": "transform-field", "entityId": "user", "fieldId": "role",
        "fromType": {"$type": "string"}, "toType": {"$type": "enum(member, boss)"},
        "expression": x("'boss'")});
    let first = migration(1, &[turn, populate("heading", "'a'")]);
    let later = |operations: &[Value]| with(migration(2, operations), json!({"id": "later"}));
    check(
        &[at_version(3), first.clone(), later(&[])],
        &[
            "MIGRATION_TRANSFORM_TYPE_MISMATCH /move/operations/0/toType",
            "~MIGRATION_CANNOT_RUN /move/operations/1/fieldId",
        ],
    );
    let renames = [
        json!({"id": "a", "kind": "rename-enum-value", "holderIds": ["role"], "from": "boss", "to": "admin"}),
        json!({"id": "b", "kind": "rename-field", "entityId": "job", "from": "heading", "to": "title"}),
    ];
    check(&[at_version(3), first, later(&renames)], &[]);
}

#[test]
fn the_server_gets_the_migration_without_what_is_for_authors() {
    let noted = |more| json!({"metadata": with(json!({"axiomAuthoring": 1}), more)});
    let operations = [
        with(populate("title", "helper()"), noted(json!({}))),
        with(removal("old"), noted(json!({"why": 2}))),
    ];
    let helper = json!({"id": "helper", "kind": "expression", "expression": x("'a'")});
    let nodes = [at_version(2), with(migration(1, &operations), noted(json!({}))), helper];
    let ir = |target| json!(compile(&mut Database::new(&graph(&nodes)), target).unwrap());
    let server = ir(CompileTarget::Server);
    let compiled = &server["migrations"][0];
    let holders = [compiled, &compiled["operations"][0], &compiled["operations"][1]];
    assert_eq!(holders.map(|it| it.get("metadata")), [None, None, Some(&json!({"why": 2}))]);
    assert_eq!(server["expressionDefs"]["helper"]["id"], "helper");
    assert_eq!(
        server["schemaFingerprint"],
        ask(&nodes, "inspectSchema", json!({}))["schemaFingerprint"]
    );
    assert!(ir(CompileTarget::Client)["nodes"].get("move").is_none());
    assert_eq!(ask(&nodes, "getExpressionConsumers", json!({"id": "helper"})), json!(["move"]));
}

#[test]
fn an_unknown_key_counts_for_the_fingerprint_only_on_a_primitive_or_an_entity() {
    let item = json!({"kind": "primitive", "primitive": "string", "longest": 9.0});
    let list = json!({"kind": "collection", "itemType": item, "note": 1});
    let document = json!({"nodes": {"s": {"id": "s", "kind": "state", "valueType": list}}});
    let mut database = Database::new(&Graph::parse(&document.to_string()).unwrap());
    let found = json!(answer(&mut database, &Query::InspectSchema {}, Detail::Id).unwrap());
    let hashed = json!({"kind": "collection", "itemType": with(item, json!({"longest": 9}))});
    let projection = json!({"fingerprintVersion": 1, "schemaVersion": 1, "entities": [],
        "relationships": [], "readPolicies": [],
        "states": [{"id": "s", "type": hashed, "derived": false, "draft": false, "authority": "client"}]});
    assert_eq!(found["schemaFingerprint"], Projection::fingerprint_of(projection));
}

fn impact(changes: &[Value]) -> Value {
    let mut query = serde_json::from_value::<Query>(json!({"migrationImpact": {}})).unwrap();
    query.previous_mut().unwrap().set(&graph(&[]));
    json!(answer(&mut Database::new(&graph(changes)), &query, Detail::Id).unwrap())
}

#[test]
fn the_impact_says_what_is_covered_and_what_is_concerned() {
    let line = json!({"id": "line", "kind": "entity", "fields": [
        with(typed("label", "string"), json!({"required": true})),
        with(typed("place", "string"), json!({"required": true}))]});
    let fill = with(populate("place", "'here'"), json!({"entityId": "line"}));
    let mut covered = impact(&[line.clone(), at_version(2), migration(1, &[fill])]);
    covered.as_object_mut().unwrap().shift_remove("diff");
    expect![[r#"
        fromVersion: 1
        toVersion: 2
        verdict: "migration-required"
        covered: true
        coverageMode: "step"
        uncovered: []
        unmatched: []
        steps[]: {"migrationId": "move", "fromSchema": 1, "toSchema": 2, "operationCount": 1}
        dataLossPossible: false
        affectedEntities: ["line"]
        affectedFields: ["place"]
        affectedQueries: ["list_jobs"]
        affectedActions: []
        affectedReadPolicies: []
        affectedConstraints: []
        affectedUiNodes: []
        authorizationChanges: []
    "#]]
    .assert_eq(&lines(&covered));
    let summary = |changes: &[Value]| {
        let found = impact(&[std::slice::from_ref(&line), changes].concat());
        let count = |key: &str| found[key].as_array().unwrap().len();
        json!([found["coverageMode"], found["covered"], count("uncovered"), count("unmatched")])
    };
    assert_eq!(
        summary(&[at_version(2), migration(1, &[removal("old")])]),
        json!(["step", false, 1, 1])
    );
    assert_eq!(summary(&[at_version(3), migration(1, &[])]), json!(["chain", false, 1, 0]));
    assert_eq!(summary(&[]), json!(["none", true, 1, 0]));
}

#[test]
fn the_schema_is_inspected() {
    let found = ask(&[at_version(3), migration(1, &[removal("old")])], "inspectSchema", json!({}));
    expect![[r#"
        chainComplete: false
        schemaVersion: 3
        schemaFingerprint: "67b687a19b7ea20aa306164946b5eb4648efb87aa0a5906c1bc5eb265fbe6ba9"
        entities[]: {"id": "job", "identityFieldId": "job_id", "fieldCount": 7, "requiredFieldCount": 3}
        entities[]: {"id": "line", "identityFieldId": null, "fieldCount": 2, "requiredFieldCount": 1}
        entities[]: {"id": "site", "identityFieldId": "site_id", "fieldCount": 3, "requiredFieldCount": 2}
        entities[]: {"id": "user", "identityFieldId": null, "fieldCount": 2, "requiredFieldCount": 0}
        persistedStates[]: {"id": "jobs", "derived": false, "authority": "server"}
        persistedStates[]: {"id": "sites", "derived": false, "authority": "server"}
        relationships[]: {"id": "job_site", "from": {"entityId": "job", "fieldId": "at_site"}, "to": {"entityId": "site", "fieldId": "site_id"}, "cardinality": "to-one"}
        readPolicies[]: {"id": "own_jobs", "entityId": "job"}
        readPolicies[]: {"id": "own_sites", "entityId": "site"}
        migrations[]: {"id": "move", "fromSchema": 1, "toSchema": 2, "operationCount": 1, "destructiveOperationCount": 1}
    "#]].assert_eq(&lines(&found));
}
