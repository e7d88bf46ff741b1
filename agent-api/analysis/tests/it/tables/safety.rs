//! The mistakes that would leave rows open, or an action unable to run, without any other sign.

use axiom_analysis::totals::reads_of_totals;

use super::answers::ask_in;
use super::*;

const OWN_JOBS: &str = "filter(jobs, one => one.job_org == axiom_principal.org)";

fn hidden(id: &str, value_type: &str) -> Value {
    with(shared(id, value_type), json!({"serverOnly": true}))
}

fn derived(state: Value, derivation: &str) -> Value {
    with(state, json!({"derivation": x(derivation)}))
}

fn each(collection: &str, operation: Value) -> Value {
    json!({"kind": "for-each", "collection": x(collection), "scopeId": "each",
        "operations": [operation]})
}

fn of_system(action: Value) -> Value {
    with(action, json!({"invocation": {"allowedSources": ["system"]}}))
}

/// Requires exactly this finding, or none if `place` is empty.
#[track_caller]
fn check_one(changes: &[Value], code: &str, place: &str) {
    check(changes, &[format!("{code} {place}").as_str()][..usize::from(!place.is_empty())]);
}

#[test]
fn a_key_that_only_looks_like_protection_is_an_error_on_what_axiom_0_9_lacks() {
    let joins = json!([{"relationshipId": "job_site", "bindAs": "it", "where": x("false")}]);
    let rule = json!({"authorizationPolicy": "admins"});
    let secret = with(typed("secret", "string"), json!({"serverOnly": true}));
    for (node, expected) in [
        (query(json!({"authorization": x("false")})), "IGNORED_RULE /q/authorization"),
        (query(json!({"guards": []})), "IGNORED_RULE /q/guards"),
        (query(json!({"invocation": {}})), "IGNORED_RULE /q/invocation"),
        (query(json!({"relationships": joins})), "IGNORED_RULE /q/relationships/0/where"),
        (query(json!({"limit": 1})), "~INEFFECTIVE_SETTING /q/limit"),
        (with(table("jobs", "job"), rule.clone()), "IGNORED_RULE /jobs/authorizationPolicy"),
        (with(shared("n", "number"), rule), "~IGNORED_RULE /n/authorizationPolicy"),
        (
            json!({"id": "e", "kind": "entity", "fields": [secret]}),
            "~IGNORED_RULE /e/fields/0/serverOnly",
        ),
        (
            with(action("act", &[retitle()]), json!({"readPolicyId": "own_jobs"})),
            "~IGNORED_RULE /act/readPolicyId",
        ),
    ] {
        check(&[node], &[expected]);
    }
    check(&[query(json!({"metadata": {"where": 1}, "name": "guards", "allow": null}))], &[]);
}

#[test]
fn a_shared_state_that_gets_what_rows_hold_is_an_error() {
    let titles = json!({"id": "titles", "kind": "expression",
        "expression": x("map(jobs, one => one.title)")});
    let kept = derived(hidden("kept", "string[]"), "titles()");
    let all = derived(shared("all", "string[]"), "kept");
    check(
        &[titles.clone(), kept.clone(), all.clone()],
        &["SERVER_ONLY_LEAK /all/derivation/targetId"],
    );
    let open = read_policy("own_jobs", "job", "true");
    check(
        &[
            titles,
            kept,
            all,
            open,
            json!({"id": "add_job"}),
            json!({"id": "purge"}),
            json!({"id": "list_jobs"}),
        ],
        &[],
    );
    let sums = json!({"id": "sums", "kind": "entity", "fields": [typed("n", "number")]});
    let total = derived(shared("all", "sums"), "sums {n: count(jobs)}");
    check(
        &[sums, total],
        &["~READ_POLICY_CIRCUMVENTED /all/derivation/entries/0/value/arguments/0/targetId"],
    );

    let (error, warning) = ("SERVER_ONLY_LEAK", "~READ_POLICY_CIRCUMVENTED");
    let first = "item(jobs, 0).title";
    for (operations, code, place) in [
        (vec![set("last", first)], error, "0/value/source/arguments/0"),
        (
            vec![run("list_jobs"), set("last", "item(found, 0).label")],
            error,
            "1/value/source/arguments/0",
        ),
        (vec![each("jobs", set("last", "each.title"))], error, "0/operations/0/value/source"),
        (vec![set("note", first), set("last", "note")], error, "1/value"),
        (vec![each("jobs", set("last", "'a'"))], warning, "0/collection"),
        (vec![set("last", "isEmpty(jobs) ? 'a' : 'b'")], warning, "0/value/condition/arguments/0"),
    ] {
        let nodes =
            [shared("last", "string"), hidden("note", "string"), action("act", &operations)];
        check_one(&nodes, code, &format!("/act/operations/{place}/targetId"));
    }
}

#[test]
fn a_result_is_followed_through_what_the_call_has_stored() {
    let fill = set("note", "item(jobs, 0).title");
    for (operations, result, place) in [
        (vec![fill.clone()], "note", "/act/result/targetId"),
        (vec![invoke("fill")], "note", "/act/result/targetId"),
        (vec![fill.clone()], "loud", "/act/result/targetId"),
        (vec![fill.clone(), set("note", "uuid()")], "note", ""),
        (vec![run("list_jobs"), set("note", "item(found, 0).label")], "note", ""),
    ] {
        let nodes = [
            hidden("note", "string"),
            derived(hidden("loud", "string"), "uppercase(note)"),
            action("fill", std::slice::from_ref(&fill)),
            with(action("act", &operations), json!({"result": x(result)})),
        ];
        check_one(&nodes, "~READ_POLICY_CIRCUMVENTED", place);
    }
}

#[test]
fn a_row_that_may_be_hidden_is_not_copied_into_another() {
    let copy = |value: &str| action("act", &[set_field(row("job", "'a'"), "title", value)]);
    let other = "find(jobs, one => one.job_id == 'b').title";
    let place = "/act/operations/0/value/source/source/targetId";
    let guard = "some(jobs, one => one.job_id == 'b' && one.job_org == axiom_principal.org)";
    for (nodes, place) in [
        (vec![copy(other)], place),
        (vec![copy("find(jobs, one => required(axiom_principal)).title")], place),
        (vec![of_system(copy(other)), action("outer", &[invoke("act")])], place),
        (vec![of_system(copy(other))], ""),
        (vec![with(copy(other), json!({"guards": [{"condition": x(guard)}]}))], ""),
        (vec![copy("find(jobs, one => one.job_id == 'a').title")], ""),
        (vec![copy(&format!("item({OWN_JOBS}, 0).title"))], ""),
        (vec![action("act", &[set("jobs", "filter(jobs, one => one.hours > 1)")])], ""),
    ] {
        check_one(&nodes, "~READ_POLICY_CIRCUMVENTED", place);
    }
}

#[test]
fn a_clients_loop_that_sets_rows_must_keep_to_the_callers() {
    let raise = set("jobs[job_id = each.job_id].hours", "each.hours + 1");
    let over = |collection| action("act", &[each(collection, raise.clone())]);
    let remove = json!({"kind": "remove", "target": row("job", "each.job_id")});
    for (node, place) in [
        (over("jobs"), "/act/operations/0/collection/targetId"),
        (
            over("filter(jobs, one => one.hours > 1)"),
            "/act/operations/0/collection/source/targetId",
        ),
        (over(OWN_JOBS), ""),
        (of_system(over("jobs")), ""),
        (
            with(over("jobs"), json!({"bypassReadPolicy": true, "authorizationPolicy": "admins"})),
            "",
        ),
        (action("act", &[each("jobs", remove)]), ""),
    ] {
        check_one(&[node], "~LOOP_OVER_HIDDEN_ROWS", place);
    }
}

#[test]
fn a_trigger_cannot_pass_a_rule_that_needs_a_caller() {
    let tick = json!({"id": "tick", "kind": "trigger", "actionId": "act",
        "when": {"kind": "interval", "everyMs": 5}});
    let ruled = |id, rule| with(action(id, &[retitle()]), rule);
    let admins = json!({"authorizationPolicy": "admins"});
    let asks = [action("act", &[run("q")]), query(json!({}))];
    let under = |predicate| [&asks[..], &[read_policy("own_jobs", "job", predicate)]].concat();
    for (mut nodes, is_stuck) in [
        (vec![ruled("act", admins.clone())], true),
        (vec![ruled("act", json!({"authorization": x("required(axiom_principal)")}))], true),
        (vec![ruled("inner", admins), action("act", &[invoke("inner")])], true),
        (vec![action("act", &[run("total_hours")])], true),
        (asks.to_vec(), true),
        (under("row.job_org == axiom_principal.org || row.job_org == 'public'"), false),
        (under("row.job_org == coalesce(axiom_principal.org, 'public')"), false),
        (vec![ruled("act", json!({}))], false),
    ] {
        nodes.push(tick.clone());
        check_one(&nodes, "~TRIGGER_HAS_NO_CALLER", if is_stuck { "/tick/actionId" } else { "" });
    }
}

#[test]
fn being_signed_in_is_no_rule_about_whose_row_it_is() {
    let bypassing = with(action("act", &[retitle()]), json!({"bypassReadPolicy": true}));
    let place = "/act/operations/0/target/target/sourceEntityId";
    for (rule, place) in [
        ("required(axiom_principal)", place),
        ("!isEmpty(axiom_principal.org)", place),
        ("axiom_principal.role == 'admin' || required(axiom_principal)", place),
        ("required(axiom_principal) && axiom_principal.role == 'admin'", ""),
    ] {
        let own = with(bypassing.clone(), json!({"authorization": x(rule)}));
        check_one(&[own], "~UNGUARDED_ROW_WRITE", place);
        let named = with(bypassing.clone(), json!({"authorizationPolicy": "rule"}));
        check_one(&[named, allow(x(rule))], "~UNGUARDED_ROW_WRITE", place);
    }
}

#[test]
fn a_text_that_is_compared_with_the_resource_must_name_one() {
    for (rule, place) in [
        ("axiom_resource.id != 'list_job'", "/rule/allow/right"),
        ("'jobs' == axiom_resource.id", "/rule/allow/left"),
        ("oneOf(axiom_resource.id, 'purge', 'prge')", "/rule/allow/arguments/2"),
        ("contains(['purge', 'prge'], axiom_resource.id)", "/rule/allow/arguments/0"),
        ("axiom_resource.kind != 'querry'", "/rule/allow/right"),
        ("oneOf(axiom_resource.id, 'purge', 'list_jobs')", ""),
    ] {
        check_one(&[allow(x(rule))], "UNKNOWN_RESOURCE", place);
    }
}

fn site_jobs(cardinality: &str) -> Value {
    json!({"id": "site_jobs", "kind": "relationship", "cardinality": cardinality,
        "from": {"entityId": "site", "fieldId": "site_id"},
        "to": {"entityId": "job", "fieldId": "at_site"}})
}

#[test]
fn a_join_that_can_give_nothing_is_an_error() {
    check(&[site_jobs("many")], &["INVALID_QUERY_SETTING /site_jobs/cardinality"]);
    for (size, place) in [(0.5, "/q/relationships/0/maxPageSize"), (1.0, "")] {
        let joins = json!([{"relationshipId": "site_jobs", "bindAs": "its", "maxPageSize": size}]);
        let sites = query(json!({"source": "site", "relationships": joins}));
        check_one(&[site_jobs("to-many"), sites], "INVALID_QUERY_SETTING", place);
    }
}

#[test]
fn a_query_that_projects_joined_rows_whole_reads_their_fields() {
    for (value, is_reader) in [("its", true), ("slice(its, 1)", true), ("length(its)", false)] {
        let sites = query(json!({"source": "site",
            "relationships": [{"relationshipId": "site_jobs", "bindAs": "its"}],
            "projection": {"entityId": "line", "fields": [{"id": "label", "value": x(value)}]}}));
        let mut database =
            axiom_analysis::database::Database::new(&graph(&[site_jobs("to-many"), sites]));
        let readers = ask_in(&mut database, "getFieldReaders", json!({"fieldId": "tags"}));
        assert_eq!(readers, if is_reader { json!(["q"]) } else { json!([]) }, "{value}");
    }
}

#[test]
fn an_action_reads_the_totals_that_it_binds() {
    let answers =
        |query, result| [with(action("act", &[run(query)]), json!({"result": x(result)}))];
    let summing = answers("total_hours", "sum(map(found, one => one.values.total))");
    check(&summing, &[]);
    let reads = reads_of_totals(&graph(&summing));
    let fields: Vec<_> = reads.iter().map(|(_, field, _)| field.as_str()).collect();
    assert_eq!(fields, ["total", "values"]);
    assert_eq!(reads[0].2, "/result/arguments/0/projection/fieldId");
    check(&answers("total_hours", "item(found, 0).key"), &[]);
    for (query, result, expected) in [
        ("total_hours", "item(found, 0).values.totl", "DANGLING_FIELD_REF /act/result/fieldId"),
        ("list_jobs", "item(found, 0).values", "DANGLING_FIELD_REF /act/result/fieldId"),
        ("total_hours", "axiom_principal.total", "DANGLING_FIELD_REF /act/result/fieldId"),
        (
            "total_hours",
            "trim(item(found, 0).values.total)",
            "~TYPE_CONFUSION /act/result/arguments/0",
        ),
    ] {
        check(&answers(query, result), &[expected]);
    }
    let namesake = json!({"id": "other", "kind": "entity", "fields": [typed("total", "string")]});
    check(&[namesake, summing[0].clone()], &[]);
}
