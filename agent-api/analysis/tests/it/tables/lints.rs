//! The forms and near misses of the lints, beyond the example on each page.

use super::*;

fn bypassing(action: Value) -> Value {
    with(action, json!({"bypassReadPolicy": true}))
}

fn of_system(action: Value) -> Value {
    with(action, json!({"invocation": {"allowedSources": ["system"]}}))
}

#[test]
fn each_way_to_misdeclare_a_table_is_an_error() {
    for flaw in
        [json!({"draft": true}), json!({"serverOnly": false}), json!({"derivation": x("[]")})]
    {
        let report = validate(&graph(&[with(table("sites", "site"), flaw)]), None);
        assert!(report.lints.iter().any(|it| it.code == "INVALID_TABLE"), "{report:?}");
    }
    check(&[table("more", "job")], &["INVALID_TABLE /more/table"]);
    check(&[table("words", "string")], &["INVALID_TABLE /words/table"]);
    check(
        &[table("lines", "line")],
        &["~MISSING_IDENTITY_FIELD /lines/valueType/itemType", "INVALID_TABLE /lines/table"],
    );
}

#[test]
fn a_joined_table_needs_a_read_policy_too() {
    let expected = ["MISSING_READ_POLICY /list_jobs/relationships/0/relationshipId"];
    check(&[json!({"id": "own_sites"})], &expected);
    check(&[read_policy("own_sites", "site", "true")], &[]);
    check(&[json!({"id": "own_sites"}), json!({"id": "sites"})], &[]);
}

#[test]
fn a_scan_is_blamed_on_what_causes_it() {
    let open = read_policy("own_sites", "site", "true");
    let of_sites = |more| query(with(json!({"source": "site"}), more));
    let search = of_sites(json!({"filter": x("contains(row.code, 'a')")}));
    check(std::slice::from_ref(&search), &[]);
    check(&[open.clone(), search], &["~QUERY_MUST_SCAN /q/filter"]);
    let by_caller = json!({"sort": [{"key": x("row.site_org == axiom_principal.org")}]});
    check(&[open, of_sites(by_caller)], &["~QUERY_MUST_SCAN /q/sort"]);
    let loose = read_policy("own_sites", "site", "row.site_org != axiom_principal.org");
    check(&[loose, of_sites(json!({}))], &["~QUERY_MUST_SCAN /q/source"]);
}

#[test]
fn what_a_query_cannot_evaluate_or_ignores_is_reported() {
    for (more, expected) in [
        (json!({"filter": x("some(row.tags, t => t == 'a')")}), "OUTSIDE_QUERY_SUBSET /q/filter"),
        (json!({"filter": x("row.title == purged")}), "REF_OUT_OF_SCOPE /q/filter/right/targetId"),
        (json!({"filter": x("row.code == 'a'")}), "FIELD_OF_OTHER_ENTITY /q/filter/left/fieldId"),
        (
            json!({"pagination": {"strategy": "pages"}}),
            "INVALID_QUERY_SETTING /q/pagination/strategy",
        ),
        (
            json!({"aggregate": [{"function": "median", "key": x("row.hours"), "as": "n"}]}),
            "INVALID_QUERY_SETTING /q/aggregate/0/function",
        ),
        (
            json!({"aggregate": [{"function": "count", "as": "n"}], "sort": [{"key": x("row.due")}]}),
            "~INEFFECTIVE_SETTING /q/sort",
        ),
        (
            json!({"projection": {"entityId": "line", "fields": []}}),
            "~INCOMPLETE_RECORD /q/projection/fields",
        ),
    ] {
        check(&[query(more)], &[expected]);
    }
}

#[test]
fn an_allow_that_can_never_hold_is_an_error() {
    for (rule, expected) in [
        ("axiom_principal.rank == 1", "FIELD_OF_OTHER_ENTITY /rule/allow/left/fieldId"),
        ("axiom_principal.title == 'a'", "FIELD_OF_OTHER_ENTITY /rule/allow/left/fieldId"),
        ("axiom_resource.title == 'a'", "FIELD_OF_OTHER_ENTITY /rule/allow/left/fieldId"),
        ("axiom_principal.role == 'amdin'", "TYPE_CONFUSION /rule/allow/right"),
        ("axiom_operation == 'action.run'", "TYPE_CONFUSION /rule/allow/right"),
        ("!required(axiom_principal)", "~AUTHORIZATION_ADMITS_ANONYMOUS /rule/allow"),
    ] {
        check(&[allow(x(rule))], &[expected]);
    }
    let unknown = json!({"kind": "call", "function": "is-admin", "arguments": []});
    check(&[allow(unknown)], &["OUTSIDE_QUERY_SUBSET /rule/allow/function"]);
    let other = json!({"id": "other", "kind": "entity", "fields": [typed("kind", "number")]});
    check(
        &[other, allow(x("axiom_resource.kind == 'query' && axiom_resource.id == 'list_jobs'"))],
        &[],
    );
}

#[test]
fn an_authorization_policy_keeps_a_client_from_forging_an_event() {
    let event = with(
        json!({"id": "happened", "kind": "event"}),
        json!({"payloadType": {"$type": "string"}}),
    );
    let trigger = json!({"id": "on", "kind": "trigger", "actionId": "act",
        "when": {"kind": "event", "eventId": "happened"}});
    let act = with(action("act", &[retitle()]), json!({"authorizationPolicy": "rule"}));
    let nodes = |rule| [event.clone(), trigger.clone(), act.clone(), allow(x(rule))];
    check(&nodes("true"), &["~FORGEABLE_SYSTEM_ACTION /act/id"]);
    // It keeps the trigger out too.
    check(&nodes("axiom_principal.role == 'admin'"), &["~TRIGGER_HAS_NO_CALLER /on/actionId"]);
}

#[test]
fn writes_through_a_record_location_are_judged_like_those_to_server_state() {
    let whole =
        json!({"kind": "set", "target": row("job", "'a'"), "value": x("job {job_id: 'a'}")});
    for (operation, expected) in [
        (whole, "INCOMPLETE_RECORD /act/operations/0/value"),
        (
            set_field(row("job", "'a'"), "title", "null"),
            "INCOMPLETE_RECORD /act/operations/0/value",
        ),
        (
            set_field(row("job", "'a'"), "due", "dateOf(now())"),
            "INVALID_DATE /act/operations/0/value",
        ),
        (
            set_field(row("job", "'a'"), "job_id", "'b'"),
            "IMPOSSIBLE_WRITE /act/operations/0/target/fieldId",
        ),
        (
            set_field(row("job", "1"), "title", "'b'"),
            "TYPE_CONFUSION /act/operations/0/target/target/identityValue",
        ),
    ] {
        check(&[action("act", &[operation])], &[expected]);
    }
    check(&[action("act", &[set("sites[code = 'a'].site_org", "'b'")])], &[]);
    let location = json!({"kind": "field", "target": row("job", "'a'"), "fieldId": "title"});
    check(
        &[
            json!({"id": "edit", "kind": "input", "label": "Title", "binding": {"location": location}}),
        ],
        &[
            "~UNREACHABLE_UI_NODE /edit/id",
            "AUTHORITY_MISMATCH /edit/binding/location/target/sourceEntityId",
        ],
    );
}

#[test]
fn an_action_that_runs_a_query_cannot_be_invoked() {
    let asks = action("asks", &[run("list_jobs")]);
    for operations in [&[invoke("asks")][..], &[invoke("asks"), retitle()]] {
        let expected = ["AUTHORITY_MISMATCH /act/operations/0/actionId"];
        check(&[asks.clone(), action("act", operations)], &expected);
    }
    check(&[action("writes", &[retitle()]), action("act", &[invoke("writes")])], &[]);
}

#[test]
fn a_write_that_escapes_the_read_policy_needs_a_rule_about_the_caller() {
    let inner = of_system(action("inner", &[retitle()]));
    let outer = action("act", &[invoke("inner")]);
    let expected = ["~UNGUARDED_ROW_WRITE /act/operations/0/actionId"];
    check(&[inner.clone(), outer.clone()], &[]);
    check(&[bypassing(inner.clone()), outer.clone()], &expected);
    check(&[inner.clone(), bypassing(outer.clone())], &expected);
    let guard = json!({"guards": [{"condition": x("axiom_principal.role == 'admin'")}]});
    check(&[with(inner, guard), bypassing(outer)], &[]);

    let [hidden, writes] =
        [json!({"id": "sites"}), action("act", &[set_field(row("site", "'a'"), "code", "'b'")])];
    let rule = json!({"id": "own", "kind": "transition-constraint", "entityId": "site",
        "previousScopeId": "old", "proposedScopeId": "new",
        "expression": x("old.site_org == axiom_principal.org")});
    let expected = ["~UNGUARDED_ROW_WRITE /act/operations/0/target/target/sourceEntityId"];
    check(&[hidden.clone(), writes.clone()], &expected);
    check(&[hidden, writes, rule], &[]);
}

#[test]
fn rows_that_go_around_their_read_policy_are_followed() {
    let total = shared("total", "number");
    let counted = json!({"id": "counted", "kind": "expression", "expression": x("count(jobs)")});
    let secret =
        with(shared("secret", "number"), json!({"serverOnly": true, "derivation": x("counted()")}));
    let store =
        with(action("store", &[set("total", "n")]), json!({"parameters": [typed("n", "number")]}));
    let passing = |value| with(invoke("store"), json!({"arguments": {"n": x(value)}}));
    let answering = |result| with(action("act", &[retitle()]), json!({"result": x(result)}));
    let each = json!({"kind": "for-each", "collection": x("jobs"), "scopeId": "each",
        "operations": [set("total", "total + 1")]});
    for (node, place) in [
        (
            with(total.clone(), json!({"id": "all", "derivation": x("secret")})),
            "/all/derivation/targetId",
        ),
        (action("act", &[set("total", "counted()")]), "/act/operations/0/value/expressionId"),
        (action("act", &[each]), "/act/operations/0/collection/targetId"),
        (
            action("act", &[run("list_jobs"), set("total", "count(found)")]),
            "/act/operations/1/value/arguments/0/targetId",
        ),
        (action("act", &[passing("secret")]), "/act/operations/0/arguments/n/targetId"),
        (
            json!({"id": "tick", "kind": "trigger", "when": {"kind": "interval", "everyMs": 5},
            "actionId": "store", "arguments": {"n": x("secret")}}),
            "/tick/arguments/n/targetId",
        ),
        (answering("jobs"), "/act/result/targetId"),
        (answering("counted()"), "/act/result/expressionId"),
        (answering("secret"), "/act/result/targetId"),
        (action("act", &[set_field(row("job", "'a'"), "hours", "secret"), passing("1")]), ""),
    ] {
        let mut nodes = vec![total.clone(), counted.clone(), secret.clone(), store.clone(), node];
        let expected = format!("~READ_POLICY_CIRCUMVENTED {place}");
        check(&nodes, &[expected.as_str()][..usize::from(!place.is_empty())]);
        nodes.extend(["job", "site"].map(|it| read_policy(&format!("own_{it}s"), it, "true")));
        let lints = validate(&graph(&nodes), None).lints;
        assert!(lints.iter().all(|it| it.code != "READ_POLICY_CIRCUMVENTED"), "{lints:?}");
    }
}

#[test]
fn a_loop_over_a_page_is_reported_unless_the_page_holds_everything() {
    let each = json!({"kind": "for-each", "collection": x("filter(found, one => one.hours > 1)"),
        "scopeId": "each", "operations": [{"kind": "remove", "target": row("job", "each.job_id")}]});
    let act = action("act", &[run("q"), each]);
    let expected = ["~QUERY_RESULT_CUT /act/operations/1/collection/source/targetId"];
    check(&[query(json!({})), act.clone()], &expected);
    check(&[query(json!({"filter": x("row.job_id == 'a'")})), act], &[]);
}

#[test]
fn settings_without_effect_are_reported() {
    let answers = |action| with(action, json!({"result": x("1")}));
    let line = with(typed("label", "string"), json!({"unique": true}));
    for (node, place) in [
        (answers(action("act", &[])), "/act/result"),
        (answers(of_system(action("act", &[retitle()]))), "/act/result"),
        (bypassing(action("act", &[run("list_jobs")])), "/act/bypassReadPolicy"),
        (bypassing(of_system(action("act", &[retitle()]))), "/act/bypassReadPolicy"),
        (
            json!({"id": "line", "kind": "entity", "fields": [line, typed("place", "string")]}),
            "/line/fields/0/unique",
        ),
        (read_policy("own_lines", "line", "true"), "/own_lines/entityId"),
    ] {
        check(&[node], &[&format!("~INEFFECTIVE_SETTING {place}")]);
    }
}

#[test]
fn the_arguments_of_a_function_are_counted_and_typed() {
    let defined = |text| [json!({"id": "it", "kind": "expression", "expression": x(text)})];
    for (text, place) in [
        ("addTime(now(), 1)", ""),
        ("substringAfter('a')", ""),
        ("addTime(now(), 1, 'days')", "/arguments/2"),
        ("addTime('tomorrow', 1, 'd')", "/arguments/0"),
        ("timeBetween(now(), now(), true ? 'd' : 'month')", "/arguments/2/whenFalse"),
        ("dateOf(now(), 'Europe/Olso')", "/arguments/1"),
        ("floor(uuid())", "/arguments/0"),
        ("quotient(1, 0)", "/arguments/1"),
        ("slice('abc', 0.5)", "/arguments/1"),
        ("join(list(1), ',')", "/arguments/0"),
        ("min(jobs)", "/arguments/0"),
        ("includesExactly('a', 1)", "/arguments/1"),
    ] {
        check(&defined(text), &[&format!("TYPE_CONFUSION /it/expression{place}")]);
    }
    for text in [
        "dateOf(addTime('2030-01-31', -1.5, 'd'), 'Europe/Oslo')",
        "addTime(null, 1, 'year')",
        "includesExactly(slice(split('a,b', ','), 1), 'b')",
        "max(map(jobs, each => each.due))",
        "list(null, 1)",
    ] {
        check(&defined(text), &[]);
    }
}

#[test]
fn hidden_tables_alone_give_a_graph_a_server() {
    let route = json!({"id": "page", "kind": "route", "path": "/:n", "viewId": "view",
        "parameters": [{"id": "number", "name": "n"}]});
    let view = json!({"id": "view", "kind": "view", "children": []});
    let rule = json!({"id": "rule", "kind": "constraint", "expression": x("number == '1'")});
    let mut nodes = ["jobs", "sites", "add_job", "purge"].map(|id| json!({"id": id})).to_vec();
    nodes.extend([route, view, rule]);
    check(&nodes, &["REF_OUT_OF_SCOPE /rule/expression/left/targetId"]);
}
