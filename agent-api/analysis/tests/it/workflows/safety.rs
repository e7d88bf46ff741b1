//! What a workflow could give away, and whom it could let in.

use super::*;
use crate::tables::{row, run, set_field};

fn passing(value: &str) -> Value {
    action("begin", &[start(json!({"given": x(value)}))])
}

fn open(workflow: Value) -> Value {
    with(workflow, json!({"startPolicy": "rule"}))
}

#[test]
fn hidden_data_is_followed_through_an_input_to_the_end() {
    let shows = taking(flow(&[showing("given")]), "string");
    let at = "/begin/operations/0/arguments/given";
    let title = passing("item(jobs, 0).title");
    let circumvented = format!("~READ_POLICY_CIRCUMVENTED {at}/source/arguments/0/targetId");
    check(&[shows.clone(), title.clone()], &[&circumvented]);
    check(&[taking(flow(&[done()]), "string"), title.clone()], &[]);
    // Nobody owns an instance that the system has started, but an access policy lets others see it.
    check(&[shows.clone(), of_system(title.clone())], &[]);
    let inspected = with(shows.clone(), json!({"instanceAccessPolicy": "admins"}));
    check(&[inspected, of_system(title)], &[&circumvented]);
    let secret = with(shared("secret", "string"), json!({"serverOnly": true}));
    check(&[shows, secret, passing("secret")], &[&format!("~SERVER_ONLY_LEAK {at}/targetId")]);
}

#[test]
fn the_items_of_a_query_may_be_shown_to_the_starter_but_not_to_everyone() {
    let each = json!({"kind": "for-each", "collection": x("found"), "scopeId": "one",
        "operations": [start(json!({"given": x("one.label")}))]});
    let begin = action("begin", &[run("list_jobs"), each]);
    let shows = taking(flow(&[showing("given")]), "string");
    let cut = "~QUERY_RESULT_CUT /begin/operations/1/collection/targetId";
    check(&[shows.clone(), begin.clone()], &[cut]);
    let public = with(shows, json!({"instanceAccessPolicy": "rule"}));
    let leak = "~READ_POLICY_CIRCUMVENTED /begin/operations/1/operations/0/arguments/given/source/targetId";
    check(&[public, begin, allow(x("required(axiom_principal)"))], &[cut, leak]);
}

#[test]
fn hidden_rows_are_followed_into_the_actions_of_the_steps() {
    let writes = taking(flow(&[act("note", json!({"text": x("given")})), done()]), "string");
    let leak = "SERVER_ONLY_LEAK /begin/operations/0/arguments/given/source/arguments/0/targetId";
    check(&[writes, passing("item(jobs, 0).title")], &[leak]);
}

#[test]
fn a_payload_is_shown_only_if_it_is_about_the_starter() {
    let waiting = |test: &str| {
        let step = wait(json!({"where": x(test), "bind": {"got": x("EVENT.title")}}));
        [binding(taking(flow(&[step, showing("got")]), "string"), "string"), passing("'a'")]
    };
    let leak = ["~SERVER_ONLY_LEAK /flow/steps/1/output/shown/targetId"];
    check(&waiting("EVENT.job_id == given"), &leak);
    check(&waiting("EVENT.job_id == given && EVENT.job_org == PRINCIPAL.org"), &[]);
}

#[test]
fn a_client_who_can_start_a_workflow_reaches_its_actions() {
    let free = of_system(with(action("free", &[retitle()]), json!({"bypassReadPolicy": true})));
    let runs = flow(&[act("free", json!({})), done()]);
    let signed_in = allow(x("required(axiom_principal)"));
    check(
        &[free.clone(), open(runs.clone()), signed_in],
        &["~UNGUARDED_ROW_WRITE /flow/steps/0/action"],
    );
    check(&[free.clone(), with(runs.clone(), json!({"startPolicy": "admins"}))], &[]);
    let begin = action("begin", &[start(json!({}))]);
    check(
        &[free, runs.clone(), begin.clone()],
        &["~UNGUARDED_ROW_WRITE /begin/operations/0/workflowId"],
    );

    let copy = set_field(row("job", "'a'"), "title", "item(sites, 0).code");
    let copies = of_system(action("free", &[copy]));
    check(&[copies.clone(), runs.clone()], &[]);
    let copied = "~READ_POLICY_CIRCUMVENTED /free/operations/0/value/source/arguments/0/targetId";
    check(&[copies, runs, begin], &[copied]);
}

#[test]
fn what_follows_an_event_must_not_be_open_without_it() {
    let settle = action("settle", &[set("board", "'paid'")]);
    let after = flow(&[wait(json!({"next": "act"})), act("settle", json!({})), done()]);
    check(&[settle.clone(), after], &["~FORGEABLE_SYSTEM_ACTION /settle/id"]);
    let at_once = flow(&[act("settle", json!({})), done()]);
    check(&[settle.clone(), at_once.clone()], &[]);
    let trigger = json!({"id": "on_finish", "kind": "trigger", "actionId": "settle",
        "when": {"kind": "event", "eventId": "finished"}});
    check(
        &[of_system(settle), trigger, open(at_once), allow(x("true"))],
        &["~FORGEABLE_SYSTEM_ACTION /flow/steps/0/action"],
    );
}

#[test]
fn an_instance_that_a_trigger_starts_has_no_caller() {
    let trigger = json!({"id": "tick", "kind": "trigger", "actionId": "begin",
        "when": {"kind": "schedule", "cron": "0 3 * * *"}});
    let purges = flow(&[act("purge", json!({"purged": x("'a'")})), done()]);
    let begin = of_system(action("begin", &[start(json!({}))]));
    check(&[trigger, purges, begin], &["~TRIGGER_HAS_NO_CALLER /tick/actionId"]);
}

#[test]
fn only_an_instance_has_the_further_fields_of_the_resource() {
    let inspected = with(flow(&[done()]), json!({"instanceAccessPolicy": "rule"}));
    let asking = |rule: &str| [inspected.clone(), allow(x(rule))];
    let good = "axiom_resource.workflowId == 'flow' && axiom_resource.status != 'failed' && \
         axiom_resource.kind == 'workflow-instance' && axiom_operation == 'workflow.inspect'";
    check(&asking(good), &[]);
    for test in ["workflowId == 'flaw'", "status == 'done'", "id == 'flow'"] {
        check(&asking(&format!("axiom_resource.{test}")), &["UNKNOWN_RESOURCE /rule/allow/right"]);
    }
    let starting = |rule: &str| [open(flow(&[done()])), allow(x(rule))];
    check(&starting("axiom_resource.id == 'flow'"), &[]);
    check(
        &starting("axiom_resource.status == 'waiting'"),
        &["FIELD_OF_OTHER_ENTITY /rule/allow/left/fieldId"],
    );
    let leaky = "axiom_operation == 'workflow.start' || axiom_principal.role == 'admin'";
    check(&starting(leaky), &["~AUTHORIZATION_ADMITS_ANONYMOUS /rule/allow"]);
}
