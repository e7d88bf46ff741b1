//! What the queries of the agent API say about tables, queries and policies.

use axiom_analysis::database::Database;
use axiom_analysis::error::QueryError;
use axiom_analysis::query::{Detail, answer};
use expect_test::expect;

use super::*;

pub(crate) fn ask_in(database: &mut Database, name: &str, parameters: Value) -> Value {
    let query = serde_json::from_value(json!({name: parameters})).unwrap();
    json!(answer(database, &query, Detail::Id).unwrap())
}

pub(crate) fn ask(changes: &[Value], name: &str, parameters: Value) -> Value {
    ask_in(&mut Database::new(&graph(changes)), name, parameters)
}

fn about(name: &str, id: &str) -> Value {
    ask(&[], name, json!({"id": id}))
}

/// One line for each member of an object, or for each item of a member that lists objects.
pub(crate) fn lines(answer: &Value) -> String {
    let mut text = String::new();
    for (key, value) in answer.as_object().unwrap() {
        match value.as_array().filter(|items| items.first().is_some_and(Value::is_object)) {
            Some(items) => {
                text.extend(items.iter().map(|it| format!("{key}[]: {}\n", compact::readable(it))));
            }
            None => text += &format!("{key}: {}\n", compact::readable(value)),
        }
    }
    text
}

#[test]
fn the_edges_are_those_of_axiom_and_those_to_declared_tables() {
    let mut text = String::new();
    for id in ["list_jobs", "total_hours", "job_site", "own_jobs", "add_job", "purge"] {
        for edge in about("getEdges", id).as_array().unwrap().iter().filter(|it| it["from"] == id) {
            text += &format!("{} {}\n", edge["id"].as_str().unwrap(), edge["metadata"]["fieldIds"]);
        }
    }
    expect![[r#"
        list_jobs:references:job null
        list_jobs:references:job_site null
        list_jobs:reads:jobs ["title","due"]
        list_jobs:reads:sites ["code"]
        total_hours:references:job null
        total_hours:reads:jobs ["hours"]
        total_hours:references:admins null
        job_site:references:job ["at_site"]
        job_site:references:site ["site_id"]
        own_jobs:constrains:job null
        own_jobs:reads:jobs ["job_org"]
        add_job:references:list_jobs null
        add_job:writes:jobs ["job_id","job_org","title","due"]
        purge:writes:job null
        purge:writes:jobs null
        purge:reads:job ["job_id"]
        purge:reads:jobs ["job_id"]
        purge:references:admins null
    "#]]
    .assert_eq(&text);
}

#[test]
fn each_lookup_has_its_answer_and_an_unknown_id_an_empty_one() {
    for (name, id, expected) in [
        ("getQuery", "list_jobs", json!("list_jobs")),
        ("getRelationship", "job_site", json!("job_site")),
        ("getRelationshipsForEntity", "site", json!(["job_site"])),
        ("getReadPolicyForEntity", "site", json!("own_sites")),
        ("getReadPolicyForQuery", "list_jobs", json!("own_jobs")),
        ("isAggregateQuery", "total_hours", json!(true)),
        ("getQueryResultEntity", "list_jobs", json!("line")),
        ("getQueryEntities", "list_jobs", json!(["job", "site"])),
        ("getQueryRelationships", "list_jobs", json!(["job_site"])),
        ("getQueryFields", "list_jobs", json!(["title", "due", "code"])),
        ("getQueryParameters", "list_jobs", plain(&application()[10])["parameters"].take()),
        ("getActionsInvalidatingQuery", "total_hours", json!(["add_job", "purge"])),
        ("getQueriesInvalidatedByAction", "purge", json!(["list_jobs", "total_hours"])),
    ] {
        assert_eq!(about(name, id), expected, "{name}");
        assert!([json!(null), json!([]), json!(false)].contains(&about(name, "none")), "{name}");
    }
    assert_eq!(ask(&[], "requiredServerContract", json!({})), "axiom.server.x1");
}

#[test]
fn a_query_is_explained_with_its_indexes() {
    expect![[r#"
        queryId: "list_jobs"
        source: "job"
        parameters[]: {"id": "search", "valueType": string, "required": false}
        filter: isEmpty(search) || contains(row.title, search)
        readPolicyPredicate: row.job_org == axiom_principal.org
        sort[]: {"key": row.due, "direction": "desc", "nulls": "first"}
        identityTieBreaker: "job_id"
        relationships[]: {"relationshipId": "job_site", "cardinality": "to-one", "bindAs": "its_site"}
        projection: {"entityId": "line", "fields": ["label", "place"]}
        aggregates: []
        groupBy: []
        pagination: {"strategy": "cursor", "maxPageSize": 100}
        entities: ["job", "site"]
        fields: ["title", "due", "code"]
        invalidatingActions: ["add_job", "purge"]
        authorization: {"kind": "read-policy", "readPolicyId": "own_jobs"}
        liveCapability: "live-capable"
        plan: {"indexes": [["job_org"]], "ordered": true}
    "#]].assert_eq(&lines(&about("explainQuery", "list_jobs")));
    let open = [read_policy("own_jobs", "job", "true")];
    let plan = ask(&open, "explainQuery", json!({"id": "list_jobs"}))["plan"].take();
    assert_eq!([&plan["indexes"], &plan["scan"]["cause"]], [&json!([[]]), &json!("filter")]);
}

#[test]
fn a_live_query_is_analysed_and_any_other_id_refused() {
    expect![[r#"
        queryId: "total_hours"
        capability: {"capability": "live-capable-reset-only", "reason": "it gives totals, which have no identity to key changes by"}
        ordered: false
        aggregate: true
        identityFieldId: null
        dependencies: {"entityIds": ["job", "site"], "stateIds": [], "unsupportedStateRefs": [], "broad": true, "readPolicyId": "own_jobs"}
        cursorBinding: ["the query", "its arguments", "the caller's whole record", "the predicate of the read policy", "the Server IR"]
        delivery: {"guarantee": "at-least-once-logical", "updateIdentity": "subscriptionId + toRevision", "ordering": "per-subscription-monotonic-by-revision", "revisionsMayBeCoalesced": true, "cursorAcknowledgement": "server-sent-no-ack"}
        reason: "it gives totals, which have no identity to key changes by"
    "#]].assert_eq(&lines(&about("analyzeLiveQuery", "total_hours")));
    assert_eq!(about("analyzeLiveQuery", "list_jobs")["identityFieldId"], "job_id");
    let query = serde_json::from_value(json!({"analyzeLiveQuery": {"id": "jobs"}})).unwrap();
    let error = answer(&mut Database::new(&graph(&[])), &query, Detail::Id).unwrap_err();
    assert!(matches!(error, QueryError::Query(why) if why == "`jobs` is a state, not a query"));
}

#[test]
fn every_operation_is_listed_with_its_protection() {
    let rule = allow(x("axiom_resource.id == jobs && axiom_operation == 'query.read'"));
    expect![[r#"
        usesAuthorizationVocabulary: true
        policies[]: {"policyId": "admins", "principalFields": ["role"], "resourceFields": [], "readsOperation": false, "constant": null, "summary": "Allows a caller if axiom_principal.role == \"admin\".", "problems": []}
        policies[]: {"policyId": "rule", "principalFields": [], "resourceFields": ["id"], "readsOperation": true, "constant": null, "summary": "Allows a caller if axiom_resource.id == jobs && axiom_operation == \"query.read\".", "problems": ["[AUTHORIZATION_INVALID_SCOPE] `allow` sees only `axiom_principal`, `axiom_operation`, `axiom_resource`, not `jobs`"]}
        operations[]: {"operation": "action.invoke", "nodeId": "add_job", "nodeKind": "action", "protection": {"kind": "public"}, "unresolved": true}
        operations[]: {"operation": "action.invoke", "nodeId": "purge", "nodeKind": "action", "protection": {"kind": "policy", "policyId": "admins"}, "unresolved": false}
        operations[]: {"operation": "query.read", "nodeId": "list_jobs", "nodeKind": "query", "protection": {"kind": "read-policy", "readPolicyId": "own_jobs"}, "unresolved": false}
        operations[]: {"operation": "query.read", "nodeId": "total_hours", "nodeKind": "query", "protection": {"kind": "policy+read-policy", "policyId": "admins", "readPolicyId": "own_jobs"}, "unresolved": false}
        workflows: []
        unprotected[]: {"operation": "action.invoke", "nodeId": "add_job", "nodeKind": "action"}
    "#]].assert_eq(&lines(&ask(&[rule], "analyzeAuthorization", json!({}))));
}

#[test]
fn a_decision_gives_the_result_of_each_rule() {
    let rules =
        json!({"authorizationPolicy": "admins", "authorization": x("axiom_principal.org == 'a'")});
    let both = with(action("act", &[retitle()]), rules);
    let decide = |act: &Value, principal: Value| {
        let parameters = json!({"actionId": "act", "principal": principal});
        ask(std::slice::from_ref(act), "explainAuthorizationDecision", parameters)
    };
    assert_eq!(
        decide(&both, json!({"role": "admin"})),
        json!({"operation": "action.invoke", "decision": "DENY", "reason": "legacy-denied",
            "policyId": "admins", "policyResult": {"evaluated": true, "ok": true, "value": true},
            "legacyResult": {"evaluated": true, "ok": true, "value": false}})
    );
    assert_eq!(decide(&both, json!({"role": "admin", "org": "a"}))["decision"], "ALLOW");
    assert_eq!(decide(&both, json!(null))["reason"], "policy-denied");
    let reads_state = with(action("act", &[]), json!({"authorization": x("isEmpty(jobs)")}));
    assert_eq!(
        decide(&reads_state, json!({}))["legacyResult"],
        json!({"evaluated": true, "ok": false})
    );
    let of_query = |id| ask(&[], "explainAuthorizationDecision", json!({"queryId": id}));
    assert_eq!(
        [&of_query("list_jobs")["reason"], &of_query("purge")],
        [&json!("no-policy"), &json!(null)]
    );
}

#[test]
fn the_access_matrix_says_which_rows_each_caller_reads_and_writes() {
    let of_system = json!({"invocation": {"allowedSources": ["system"]}});
    let nodes = [
        with(action("inner", &[retitle()]), of_system.clone()),
        action("outer", &[invoke("inner")]),
        with(action("nightly", &[set("jobs", "filter(jobs, each => each.hours > 0)")]), of_system),
        json!({"id": "tick", "kind": "trigger", "actionId": "nightly",
            "when": {"kind": "interval", "everyMs": 1000}}),
        json!({"id": "sites"}),
        action("recode", &[set_field(row("site", "'a'"), "code", "'b'")]),
    ];
    let mut matrix = ask(&nodes, "getAccessMatrix", json!({}));
    let tables = matrix.as_object_mut().unwrap().shift_remove("tables").unwrap();
    let text: String = tables.as_array().unwrap().iter().chain([&matrix]).map(lines).collect();
    expect![[r#"
        id: "site"
        entityId: "site"
        readPolicy: {"id": "own_sites", "predicate": "row.site_org == axiom_principal.org"}
        queries[]: {"queryId": "list_jobs", "joinedBy": ["job_site"], "reachedBy": [{"source": "client", "path": ["list_jobs"], "rules": {}}, {"source": "client", "path": ["add_job", "list_jobs"], "rules": {}}]}
        writers[]: {"actionId": "recode", "direct": true, "guard": "hidden-table", "reachedBy": [{"source": "client", "path": ["recode"], "rules": {}}]}
        id: "jobs"
        entityId: "job"
        readPolicy: {"id": "own_jobs", "predicate": "row.job_org == axiom_principal.org"}
        queries[]: {"queryId": "list_jobs", "reachedBy": [{"source": "client", "path": ["list_jobs"], "rules": {}}, {"source": "client", "path": ["add_job", "list_jobs"], "rules": {}}]}
        queries[]: {"queryId": "total_hours", "reachedBy": [{"source": "client", "path": ["total_hours"], "rules": {"admins": "axiom_principal.role == \"admin\""}}]}
        writers[]: {"actionId": "add_job", "direct": true, "guard": "read-policy", "reachedBy": [{"source": "client", "path": ["add_job"], "rules": {}}]}
        writers[]: {"actionId": "purge", "direct": true, "guard": "bypassed", "reachedBy": [{"source": "client", "path": ["purge"], "rules": {"admins": "axiom_principal.role == \"admin\""}}]}
        writers[]: {"actionId": "inner", "direct": true, "guard": "read-policy", "reachedBy": [{"source": "client", "path": ["outer", "inner"], "rules": {}}]}
        writers[]: {"actionId": "outer", "direct": false, "guard": "read-policy", "reachedBy": [{"source": "client", "path": ["outer"], "rules": {}}]}
        writers[]: {"actionId": "nightly", "direct": true, "guard": "system", "reachedBy": [{"source": "timer", "path": ["tick", "nightly"], "rules": {}}]}
        readWholeBy[]: {"source": "timer", "path": ["tick", "nightly"], "rules": {}}
        actions[]: {"id": "add_job", "reachedBy": [{"source": "client", "path": ["add_job"], "rules": {}}], "writes": ["jobs"], "queries": ["list_jobs"]}
        actions[]: {"id": "purge", "reachedBy": [{"source": "client", "path": ["purge"], "rules": {"admins": "axiom_principal.role == \"admin\""}}], "writes": ["jobs"]}
        actions[]: {"id": "inner", "reachedBy": [{"source": "client", "path": ["outer", "inner"], "rules": {}}], "writes": ["jobs"]}
        actions[]: {"id": "outer", "reachedBy": [{"source": "client", "path": ["outer"], "rules": {}}], "writes": ["jobs"]}
        actions[]: {"id": "nightly", "reachedBy": [{"source": "timer", "path": ["tick", "nightly"], "rules": {}}], "writes": ["jobs"], "reveals": ["jobs"]}
        actions[]: {"id": "recode", "reachedBy": [{"source": "client", "path": ["recode"], "rules": {}}], "writes": ["site"]}
        states: []
        storages: []
        queries[]: {"id": "list_jobs", "reachedBy": [{"source": "client", "path": ["list_jobs"], "rules": {}}, {"source": "client", "path": ["add_job", "list_jobs"], "rules": {}}], "admitsAnonymous": false, "tables": ["jobs", "site"]}
        queries[]: {"id": "total_hours", "reachedBy": [{"source": "client", "path": ["total_hours"], "rules": {"admins": "axiom_principal.role == \"admin\""}}], "admitsAnonymous": false, "tables": ["jobs"]}
        authorizationPolicies[]: {"id": "admins", "allow": "axiom_principal.role == \"admin\"", "protects": ["total_hours", "purge"]}
    "#]].assert_eq(&text);
    assert_eq!(ask(&nodes, "getAccessMatrix", json!({"id": "job"}))["tables"][0]["id"], "jobs");
}

#[test]
fn impact_queries_see_through_record_locations_and_joins() {
    let replace =
        json!({"kind": "set", "target": row("site", "'a'"), "value": x("item(sites, 0)")});
    let nodes = [action("replace", &[replace]), action("outer", &[invoke("replace")])];
    let ask = |name, parameters| ask(&nodes, name, parameters);
    let writers = json!(["replace", "outer"]);
    assert_eq!(ask("getFieldWriters", json!({"fieldId": "code"})), writers);
    assert_eq!(ask("getActionsForEntity", json!({"entityId": "site"})), writers);
    assert_eq!(ask("getWriters", json!({"stateId": "sites"})), json!(["replace"]));
    assert_eq!(
        ask("getFieldReaders", json!({"fieldId": "at_site"})),
        json!(["job_site", "list_jobs", "add_job"])
    );
    assert_eq!(ask("getReach", json!({"id": "outer"}))["states"][0]["id"], "sites");
    assert_eq!(ask("findDestructiveActions", json!({})), json!(["purge"]));
    assert_eq!(
        ask("getUnauthorizedServerActions", json!({})),
        json!(["add_job", "replace", "outer"])
    );
    assert_eq!(ask("getOverview", json!({}))["surface"]["tables"], json!(["sites", "jobs"]));
    assert_eq!(
        ask("findReferences", json!({"id": "admins"}))[0]["pointer"],
        "/authorizationPolicy"
    );

    let by_record = json!({"kind": "field", "target": row("site", "'a'"), "fieldId": "code"});
    for location in [by_record, json!({"$loc": "sites[site_id = 'a'].code"})] {
        let impact = ask("getMutationImpact", json!({"location": location}));
        assert_eq!(
            [&impact["directWriters"], &impact["affectedQueries"]],
            [&writers, &json!(["list_jobs"])]
        );
        let rules = ask("getRulesProtecting", json!({"location": location}));
        assert_eq!(
            [&rules["readPolicies"], &rules["uniqueFieldIds"]],
            [&json!(["own_sites"]), &json!(["code"])]
        );
    }
}
