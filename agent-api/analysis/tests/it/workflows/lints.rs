//! The mistakes in a workflow that Axiom's validation lets pass.

use super::*;

fn named(body: &str) -> Value {
    json!({"id": "helper", "kind": "expression", "expression": x(body)})
}

#[test]
fn a_step_needs_an_action_that_the_server_runs_for_the_system() {
    let step = flow(&[act("other", json!({})), done()]);
    let at = ["AUTHORITY_MISMATCH /flow/steps/0/action"];
    check(&[action("other", &[]), step.clone()], &at);
    let of_clients = json!({"invocation": {"allowedSources": ["client"]}});
    check(&[with(action("other", &[retitle()]), of_clients), step], &at);
}

#[test]
fn the_arguments_of_a_step_are_compared_with_the_parameters() {
    let passing = |arguments| [taking(flow(&[act("note", arguments), done()]), "number")];
    check(&passing(json!({})), &["MISSING_ARGUMENT /flow/steps/0/action"]);
    check(&passing(json!({"text": x("given")})), &["TYPE_CONFUSION /flow/steps/0/arguments/text"]);
    check(
        &passing(json!({"text": x("'a'"), "more": x("1")})),
        &["UNKNOWN_ARGUMENT /flow/steps/0/arguments/more"],
    );
}

#[test]
fn the_payload_and_the_starter_have_their_types() {
    let waiting = |more| [binding(flow(&[wait(more), done()]), "number")];
    let testing = |test| waiting(json!({"where": x(test), "bind": {"got": x("EVENT.hours")}}));
    let at = "/flow/steps/0/where";
    check(&testing("EVENT.org == 'a'"), &[&format!("FIELD_OF_OTHER_ENTITY {at}/left/fieldId")]);
    check(&testing("EVENT.nowhere == 1"), &[&format!("FIELD_OF_OTHER_ENTITY {at}/left/fieldId")]);
    check(&testing("PRINCIPAL.role == 'boss'"), &[&format!("TYPE_CONFUSION {at}/right")]);
    check(&testing("EVENT.title"), &[&format!("~NON_BOOLEAN_CONDITION {at}")]);
    check(
        &waiting(json!({"bind": {"got": x("EVENT.title")}})),
        &["TYPE_CONFUSION /flow/steps/0/bind/got"],
    );
    let unknown = json!({"kind": "call", "function": "shout", "arguments": []});
    let step = with(done(), json!({"output": {"a": unknown}}));
    check(&[flow(&[step])], &["TYPE_CONFUSION /flow/steps/0/output/a/function"]);
}

#[test]
fn a_timer_waits_for_a_datetime_or_a_number() {
    let until = |at: &str, value_type| {
        let step = json!({"id": "t", "type": "timer", "at": x(at), "next": "done"});
        [taking(flow(&[step, done()]), value_type)]
    };
    for value_type in ["number", "datetime", "datetime?"] {
        check(&until("given", value_type), &[]);
    }
    for value_type in ["date", "boolean", "job"] {
        check(&until("given", value_type), &["TYPE_CONFUSION /flow/steps/0/at"]);
    }
    check(&until("'noon'", "number"), &["INVALID_DATE /flow/steps/0/at"]);
}

#[test]
fn a_named_expression_in_a_step_must_exist_and_be_pure() {
    let user = flow(&[showing("helper()")]);
    let at = "/flow/steps/0/output/shown/expressionId";
    check(&[named("count(filter([1], n => n > 0))"), user.clone()], &[]);
    check(std::slice::from_ref(&user), &[&format!("REF_OUT_OF_SCOPE {at}")]);
    for body in ["board", "now()"] {
        let inner = with(named(body), json!({"id": "inner"}));
        check(
            &[inner, named("inner()"), user.clone()],
            &[&format!("IMPURE_NAMED_EXPRESSION {at}")],
        );
    }
}

#[test]
fn a_binding_is_read_only_where_its_event_is_certain() {
    let timed =
        json!({"bind": {"got": x("EVENT.hours")}, "timeout": {"seconds": 1}, "onTimeout": "done"});
    let reading =
        |value, value_type| [binding(flow(&[wait(timed.clone()), showing(value)]), value_type)];
    check(&reading("got", "number"), &["~UNASSIGNED_BINDING /flow/steps/1/output/shown/targetId"]);
    check(&reading("got", "number?"), &[]);
    check(&reading("coalesce(got, 0)", "number"), &[]);
    let unbound = binding(flow(&[wait(json!({})), showing("got")]), "number");
    check(&[unbound], &["~UNASSIGNED_BINDING /flow/bindings/0/id"]);
}

#[test]
fn what_is_written_and_never_read_is_reported() {
    let waiting = |more| [flow(&[wait(more), done()])];
    check(
        &waiting(json!({"onTimeout": "done"})),
        &["~INEFFECTIVE_SETTING /flow/steps/0/onTimeout"],
    );
    check(&waiting(json!({"onError": "done"})), &["~INEFFECTIVE_SETTING /flow/steps/0/onError"]);
    check(&waiting(json!({"filter": x("true")})), &["IGNORED_RULE /flow/steps/0/filter"]);
    check(&waiting(json!({"timeOut": {"seconds": 1}})), &["~MISSPELT_KEY /flow/steps/0/timeOut"]);
    let guarded = with(flow(&[done()]), json!({"authorizationPolicy": "admins"}));
    check(&[guarded], &["IGNORED_RULE /flow/authorizationPolicy"]);
    let twice =
        json!({"inputs": [typed("a", "number"), typed("a", "number"), typed("EVENT", "number")]});
    check(
        &[with(flow(&[done()]), twice)],
        &["~NAME_COLLISION /flow/inputs/1/id", "~NAME_COLLISION /flow/inputs/2/id"],
    );
}

#[test]
fn a_workflow_that_nothing_starts_is_unused() {
    let is_unused = |changes: &[Value]| {
        let lints = validate(&graph(changes), None).lints;
        lints.iter().any(|it| it.code == "UNUSED_NODE" && it.pointer == "/nodes/flow/id")
    };
    assert!(is_unused(&[flow(&[done()])]));
    assert!(!is_unused(&[flow(&[done()]), action("begin", &[start(json!({}))])]));
    assert!(!is_unused(&[with(flow(&[done()]), json!({"startPolicy": "admins"}))]));
}

#[test]
fn a_restart_is_followed_through_invoke_and_other_workflows() {
    let other = with(flow(&[act("begin", json!({})), done()]), json!({"id": "other"}));
    let onward = with(start(json!({})), json!({"workflowId": "other"}));
    let mut nodes = vec![
        action("begin", &[start(json!({}))]),
        action("outer", &[invoke("inner")]),
        action("inner", &[onward]),
        flow(&[act("outer", json!({})), done()]),
        other,
    ];
    let lints = validate(&graph(&nodes), None).lints;
    let found = lints.iter().find(|it| it.code == "WORKFLOW_RESTARTS_ITSELF").unwrap();
    let cycle = ["flow", "outer", "inner", "other", "begin", "flow"];
    assert_eq!(found.details, Some(json!({"cycle": cycle})));
    nodes[3] = flow(&[timer("pause", "act"), act("outer", json!({})), done()]);
    check(&nodes, &[]);
}
