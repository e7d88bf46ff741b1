//! Who may start, see and cancel.

use axiom_schema::protocol::Request;

use super::*;

fn policy(ir: Ir, key: &str, allow: Json) -> Ir {
    let mut ir = ir.with(&format!("/workflows/0/{key}"), json!(key));
    let policies =
        ir.0.as_object_mut().unwrap().entry("authorizationPolicies").or_insert(json!([]));
    policies.as_array_mut().unwrap().push(json!({"id": key, "allow": allow}));
    ir
}

fn open_to_all() -> Ir {
    policy(flow([wait("w", "end")]), "startPolicy", lit(true))
}

/// What a client gets: the result, or the code of the refusal.
fn ask(host: &mut Host, user: Option<&str>, call: &str, more: Json) -> Json {
    let envelope = json!({"protocol": "axiom.protocol.v1", "kind": "workflow", "call": call, "credential": user});
    let mut answer = host.public(Request::parse(&with(envelope, more).to_string()).unwrap());
    assert_eq!(answer["kind"], "workflow-result");
    if answer["ok"] == true {
        answer["result"].take()
    } else {
        answer["diagnostics"][0]["code"].take()
    }
}

fn start(host: &mut Host, user: Option<&str>, more: Json) -> Json {
    ask(
        host,
        user,
        "startWorkflow",
        with(json!({"workflowId": "flow", "arguments": {"x": "m"}}), more),
    )
}

fn listed(host: &mut Host, user: Option<&str>, limit: u32) -> Vec<Json> {
    let views = ask(host, user, "inspectWorkflows", json!({"limit": limit}));
    views.as_array().unwrap().iter().map(|view| view["instanceId"].clone()).collect()
}

#[test]
fn a_client_starts_only_what_a_policy_opens_to_it() {
    let closed = flow([wait("w", "end")]);
    assert_eq!(start(&mut closed.start(), Some("ann"), json!({})), "AUTHORIZATION_DENIED");
    let host =
        &mut policy(closed, "startPolicy", op(get("axiom_principal.name"), "neq", lit("bob")))
            .start();
    for user in [None, Some("bob")] {
        assert_eq!(start(host, user, json!({"arguments": {}})), "AUTHORIZATION_DENIED");
    }
    for arguments in [json!({}), json!({"x": null}), json!({"x": 5}), json!({"x": "m", "y": 1})] {
        assert_eq!(
            start(host, Some("ann"), json!({"arguments": arguments})),
            "WORKFLOW_ARGUMENT_MISMATCH"
        );
    }
    assert_eq!(start(host, Some("ann"), json!({"workflowId": "none"})), "WORKFLOW_NOT_FOUND");
    assert_eq!(start(host, Some("ann"), json!({}))["status"], "waiting");
}

#[test]
fn without_a_policy_only_the_owner_learns_of_an_instance() {
    let host = &mut open_to_all().start();
    for user in [Some("ann"), Some("bob"), None] {
        start(host, user, json!({}));
    }
    let of = |id| json!({"instanceId": id});
    for (user, id) in [(Some("bob"), "wf_1"), (None, "wf_1"), (None, "wf_3"), (Some("ann"), "wf_9")]
    {
        assert_eq!(ask(host, user, "getWorkflow", of(id)), Json::Null);
        assert_eq!(ask(host, user, "workflowHistory", of(id)), json!([]));
        assert_eq!(ask(host, user, "cancelWorkflow", of(id)), "WORKFLOW_INSTANCE_NOT_FOUND");
    }
    assert_eq!(
        (listed(host, Some("ann"), 1), listed(host, None, 9)),
        (vec![json!("wf_1")], vec![])
    );

    // The owner is known by identity, so a changed claim loses no instance.
    host.outside.principals.lock().insert("ann".into(), json!({"name": "ann", "password": "new"}));
    assert_eq!(ask(host, Some("ann"), "cancelWorkflow", of("wf_1"))["status"], "cancelled");
    assert_eq!(ask(host, Some("bob"), "cancelWorkflow", of("wf_1")), "WORKFLOW_INSTANCE_NOT_FOUND");
}

#[test]
fn a_policy_replaces_the_owner_and_a_list_is_filtered_before_it_is_cut() {
    let is_boss = op(get("axiom_principal.name"), "eq", lit("boss"));
    for (shows, expected) in [
        (op(get("axiom_resource.status"), "eq", lit("waiting")), ["wf_3", "wf_1"]),
        (op(get("axiom_resource.id"), "neq", lit("wf_4")), ["wf_2", "wf_3"]),
    ] {
        let host =
            &mut policy(open_to_all(), "instanceAccessPolicy", op(is_boss.clone(), "and", shows))
                .start();
        for x in ["a", "b", "a", "b"] {
            start(host, Some("ann"), json!({"arguments": {"x": x}}));
            host.advance(1.0);
        }
        host.hear(message("b"), None);
        assert_eq!(listed(host, Some("boss"), 2), expected);
        assert_eq!((listed(host, Some("ann"), 9), listed(host, Some("boss"), 0)), (vec![], vec![]));
    }
}

#[test]
fn a_key_gives_each_owner_one_instance_across_restarts() {
    let host = &mut open_to_all().start();
    let key = || json!({"idempotencyKey": "k"});
    assert_eq!(start(host, Some("ann"), key())["instanceId"], "wf_1");
    assert_eq!(start(host, Some("bob"), key())["instanceId"], "wf_2");
    host.hear(message("m"), None);
    host.deploy(&open_to_all().with("/workflows/0/steps/0/timeout", json!({"seconds": 9})));
    assert_eq!(
        start(host, Some("ann"), key()),
        json!({"instanceId": "wf_1", "status": "completed"})
    );
    assert_eq!(
        start(host, Some("ann"), with(key(), json!({"arguments": {"x": "n"}}))),
        "REQUEST_ID_REUSED"
    );
}

#[test]
fn a_step_runs_as_the_system_with_the_rights_of_its_starter() {
    let ir = flow([step("a", "record", "end")])
        .with("/actions/record/authorization", op(get("axiom_principal.name"), "eq", lit("ann")));
    let host = &mut policy(ir, "startPolicy", lit(true)).start();
    assert_eq!(start(host, Some("bob"), json!({}))["status"], "failed");
    assert_eq!(start(host, Some("ann"), json!({}))["status"], "completed");
    assert_eq!(host.log(), ["m"]);
}

#[test]
fn a_step_writes_no_row_that_is_hidden_from_its_starter_unless_the_system_started_it() {
    let is_own = op(get("row.name"), "eq", get("axiom_principal.name"));
    let password = json!({"kind": "field", "target": member("users", "name", get("x")), "fieldId": "password"});
    let users = json!({"id": "users", "table": true, "valueType": list_of(entity("user")), "initialValue": [{"name": "ann"}, {"name": "bob"}]});
    let ir = flow([step("a", "reset", "end")])
        .add("states", users)
        .with(
            "/readPolicies",
            json!([{"id": "own", "entityId": "user", "rowScopeId": "row", "predicate": is_own}]),
        )
        .action("reset", [set(password, lit("reset"))])
        .action("spawn", [start_workflow("flow")])
        .on("heard", "spawn", "text");
    let mut host = ir.start();
    host.invoke_as("ann", "spawn", "bob");
    host.invoke_as("ann", "spawn", "ann");
    host.hear(message("bob"), None);
    let statuses = ["wf_1", "wf_2", "wf_3"].map(|id| host.view(id)["status"].take());
    assert_eq!(statuses, ["failed", "completed", "completed"]);
}

#[test]
fn an_input_may_refer_only_to_a_blob_of_its_starter_which_no_sweep_then_takes() {
    let ir = flow([timer("t", 9.0, "a"), step("a", "attach", "end")]);
    let mut host = ir.with("/workflows/0/inputs/0/valueType", entity("blob")).start();
    let reference = host.upload("bob", "bytes");
    let mut start_as = |user| {
        let request = start_request(Some(user), reference.clone());
        host.ask(|it, reply| it.start_workflow(request, Asker::Host, reply)).get()
    };
    assert_eq!(start_as("eve").unwrap_err().code, "BLOB_ACCESS_DENIED");
    start_as("bob").unwrap();
    assert_eq!(host.sweep(0.0).get().unwrap().len(), 0);
    host.advance(9000.0);
    assert_eq!(host.outside.rows("files").len(), 1);
}
