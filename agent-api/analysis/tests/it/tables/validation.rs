//! The errors that Axiom 1.0 gives.

use super::*;

#[test]
fn a_query_is_checked_in_the_order_of_its_parts() {
    let broken = query(json!({
        "authorizationPolicy": "none", "readPolicyId": "own_sites",
        "parameters": [typed("p", "string"), typed("p", "string"), typed("purged", "nothing")],
        "relationships": [{"relationshipId": "none", "bindAs": "p"}],
        "filter": x("length(sites) + length(sites)"),
        "sort": [{"key": x("row.tags")}],
        "projection": {"entityId": "line", "fields": [
            {"id": "label", "value": x("row.hours")}, {"id": "title", "value": x("row.title")}]},
        "groupBy": [x("row")],
        "pagination": {"strategy": "cursor", "maxPageSize": 0},
    }));
    let errors = validate(&graph(&[broken]), None).errors;
    let found: Vec<_> =
        errors.iter().map(|it| (it.code, &it.pointer["/nodes/q".len()..])).collect();
    assert_eq!(
        found,
        [
            ("AUTHORIZATION_UNKNOWN_POLICY", "/authorizationPolicy"),
            ("INVALID_QUERY_PARAMETER", "/parameters/1/id"),
            ("INVALID_QUERY_PARAMETER", "/parameters/1/id"),
            ("INVALID_QUERY_PARAMETER", "/parameters/2/id"),
            ("INVALID_TYPE_REF", "/parameters/2/valueType/entityId"),
            ("UNKNOWN_RELATIONSHIP", "/relationships/0/relationshipId"),
            ("INVALID_QUERY_PARAMETER", "/relationships/0/bindAs"),
            ("QUERY_STATE_REF_NOT_ALLOWED", "/filter/left/arguments/0/targetId"),
            ("INVALID_QUERY_PREDICATE", "/filter"),
            ("INVALID_QUERY_SORT", "/sort/0/key"),
            ("INVALID_QUERY_PROJECTION", "/projection/fields/0/value"),
            ("INVALID_QUERY_PROJECTION", "/projection/fields/1/id"),
            ("INVALID_QUERY_GROUPING", "/groupBy"),
            ("INVALID_QUERY_GROUPING", "/groupBy/0"),
            ("INVALID_QUERY_PARAMETER", "/pagination/maxPageSize"),
            ("INVALID_READ_POLICY", "/readPolicyId"),
        ]
    );
    assert_eq!(json!([errors[10].field_id, errors[11].field_id]), json!(["label", "title"]));
}

#[test]
fn a_key_that_an_aggregate_does_not_take_goes_unchecked() {
    let aggregate = json!([
        {"function": "count", "key": x("nothing"), "as": "a"},
        {"function": "average", "key": x("row.title"), "as": "b"},
        {"function": "max", "key": x("row.title"), "as": ""},
    ]);
    check(
        &[query(json!({"aggregate": aggregate}))],
        &[
            "INVALID_QUERY_AGGREGATE /q/aggregate/0/key",
            "INVALID_QUERY_AGGREGATE /q/aggregate/1/key",
            "INVALID_QUERY_AGGREGATE /q/aggregate/2",
        ],
    );
}

#[test]
fn a_relationship_links_an_identity_with_a_field_of_its_primitive() {
    let link = |cardinality, [from, from_field, to, to_field]: [&str; 4]| {
        json!({"id": "link", "kind": "relationship", "cardinality": cardinality,
            "from": {"entityId": from, "fieldId": from_field},
            "to": {"entityId": to, "fieldId": to_field}})
    };
    let site_jobs = link("to-many", ["site", "site_id", "job", "at_site"]);
    let uses = json!([{"relationshipId": "link", "bindAs": "many"}]);
    let sorted = |key| json!({"source": "site", "relationships": uses, "sort": [{"key": x(key)}]});
    check(&[site_jobs.clone(), query(sorted("length(many)"))], &[]);
    check(&[site_jobs.clone(), query(sorted("many"))], &["INVALID_QUERY_SORT /q/sort/0/key"]);
    check(
        &[site_jobs, query(json!({"relationships": uses}))],
        &["INVALID_RELATIONSHIP /q/relationships/0/relationshipId"],
    );
    for ends in [["job", "due", "site", "site_id"], ["job", "at_site", "site", "code"]] {
        check(&[link("to-one", ends)], &["INVALID_RELATIONSHIP /link/to/fieldId"]);
    }
    check(
        &[link("to-one", ["none", "at_site", "site", "site_id"])],
        &["UNKNOWN_QUERY_ENTITY /link/from/entityId"],
    );
}

#[test]
fn a_second_read_policy_names_the_first() {
    let errors = validate(&graph(&[read_policy("again", "job", "true")]), None).errors;
    assert_eq!(errors[0].details, Some(json!({"entityId": "job", "first": "own_jobs"})));
}

#[test]
fn an_empty_id_does_not_pass_for_no_authorization_policy() {
    for node in [query(json!({})), action("q", &[retitle()])] {
        check(&[with(node.clone(), json!({"authorizationPolicy": null}))], &[]);
        let expected = ["AUTHORIZATION_UNKNOWN_POLICY /q/authorizationPolicy"];
        check(&[with(node, json!({"authorizationPolicy": ""}))], &expected);
    }
}

#[test]
fn an_allow_has_rules_of_its_own() {
    let half = json!({"kind": "binary", "operator": "and", "left": {"kind": "ref"}});
    check(&[allow(half)], &["AUTHORIZATION_INVALID_POLICY /rule/allow/left"]);
    check(&[allow(x("named() && jobs"))], &["AUTHORIZATION_INVALID_POLICY /rule/allow/left"]);
    check(
        &[allow(x("jobs == jobs && now() == now()"))],
        &[
            "AUTHORIZATION_INVALID_SCOPE /rule/allow/left/left/targetId",
            "AUTHORIZATION_NONDETERMINISTIC /rule/allow/right/left/function",
            "OUTSIDE_QUERY_SUBSET /rule/allow/right/right/function",
        ],
    );
}

#[test]
fn only_later_operations_and_the_result_see_the_items_of_a_query() {
    let runs = |more| with(action("act", &[run("list_jobs")]), more);
    check(&[runs(json!({"result": x("found")}))], &[]);
    check(
        &[runs(json!({"guards": [{"condition": x("nonEmpty(found)")}]}))],
        &["INVALID_EXPRESSION_REF /act/guards/0/condition/arguments/0/targetId"],
    );
    check(&[action("act", &[run("jobs")])], &["UNKNOWN_RELATIONSHIP /act/operations/0/queryId"]);
}

#[test]
fn the_arguments_of_a_query_are_reads_of_a_server_action() {
    let typed_text = with(typed("typed_text", "string"), json!({"kind": "state"}));
    let search = with(run("list_jobs"), json!({"arguments": {"search": x("typed_text")}}));
    check(
        &[typed_text, action("act", &[search])],
        &["SERVER_DEPENDS_ON_CLIENT_STATE /act/operations/0/arguments/search/targetId"],
    );
}

#[test]
fn a_record_location_has_the_type_of_its_entity() {
    for (operation, expected) in [
        (
            set_field(row("job", "'a'"), "hours", "'b'"),
            "ASSIGNMENT_TYPE_MISMATCH /act/operations/0/value",
        ),
        (
            set_field(row("job", "'a'"), "code", "'b'"),
            "FIELD_NOT_ON_ENTITY /act/operations/0/target/fieldId",
        ),
        (
            json!({"kind": "remove", "target": row("jobs", "'a'")}),
            "INVALID_PROVIDER_RECORD_LOCATION /act/operations/0/target/sourceEntityId",
        ),
    ] {
        check(&[action("act", &[operation])], &[expected]);
    }
}

#[test]
fn only_the_lints_know_the_types_of_the_functions_of_axiom_1_0() {
    let hours = |value| [action("act", &[set_field(row("job", "'a'"), "hours", value)])];
    check(&hours("trim('1')"), &["TYPE_CONFUSION /act/operations/0/value"]);
    for value in ["uppercase('a')", "dateOf(now())", "split('a', ',')", "item(list('a'), 0)"] {
        check(&hours(value), &["ASSIGNMENT_TYPE_MISMATCH /act/operations/0/value"]);
    }
    check(&hours("round(max(list(1, timeBetween(now(), now(), 'h'))), 2)"), &[]);
}
