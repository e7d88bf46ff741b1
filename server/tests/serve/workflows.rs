//! Workflows on a server: what a client may do, and what the operator may.

use serde_json::{Value, json};

use crate::support::*;

/// Anyone who is signed in may start `workflow_open`. Only `action_begin` starts `workflow_closed`.
fn application() -> Folder {
    let folder = Folder::with(STARTER);
    let steps = |seconds: f64| {
        json!([
            {"id": "sleep", "type": "timer", "after": {"seconds": seconds}, "next": "end"},
            {"id": "end", "type": "complete", "output": {"by": {"$expr": "PRINCIPAL.field_user_id"}}},
        ])
    };
    let nodes = [
        json!({"id": "policy_known", "kind": "authorization-policy", "allow": {"$expr": "axiom_principal.field_user_id != \"\""}}),
        json!({"id": "workflow_open", "kind": "workflow", "startPolicy": "policy_known", "entry": "sleep", "steps": steps(1.0)}),
        json!({"id": "workflow_closed", "kind": "workflow", "entry": "sleep", "steps": steps(9999.0)}),
        json!({"id": "action_begin", "kind": "action", "operations": [{"kind": "start-workflow", "workflowId": "workflow_closed"}]}),
    ];
    let operations = nodes.map(|node| json!({"op": "addNode", "node": node}));
    folder.pipe(&["apply", GRAPH, "-"], json!({"operations": operations}).to_string()).exits(0);
    let user = |id| json!({"field_user_id": id, "field_user_role": "member"});
    folder.write("users.json", json!({"ann": user("ann"), "bob": user("bob")}).to_string());
    folder
}

fn serve(folder: &Folder) -> Server {
    Server::start(folder, &["--principals", "users.json", "--admin", "127.0.0.1:0"])
}

fn call(server: &Server, user: &str, call: &str, (key, value): (&str, &Value)) -> Value {
    let request = json!({"protocol": PROTOCOL, "kind": "workflow", "call": call, key: value});
    let request = server.post("/axiom").body(request.to_string());
    let request = if user.is_empty() { request } else { request.bearer_auth(user) };
    status_and_json(request.send().unwrap()).1
}

#[test]
fn an_instance_outlives_a_kill_and_shows_itself_to_its_starter_alone() {
    let folder = application();
    let server = serve(&folder);
    let start = |user, id: &str| call(&server, user, "startWorkflow", ("workflowId", &json!(id)));
    assert_eq!(code(&start("", "workflow_open")), "AUTHORIZATION_DENIED");
    assert_eq!(code(&start("ann", "workflow_closed")), "AUTHORIZATION_DENIED");
    let started = start("ann", "workflow_open")["result"].take();
    assert_eq!(
        (&started["status"], started["instanceId"].as_str().unwrap().len()),
        (&json!("waiting"), 23)
    );
    drop(server);

    let server = serve(&folder);
    let get = |user| {
        call(&server, user, "getWorkflow", ("instanceId", &started["instanceId"]))["result"].take()
    };
    wait_until("the timer fires", || get("ann")["status"] == "completed");
    assert_eq!((get("ann")["output"].take(), get("bob")), (json!({"by": "ann"}), Value::Null));
    let listed = server.admin.as_ref().unwrap().get("/workflows").send().unwrap().text().unwrap();
    assert!(listed.contains("completed") && !listed.contains("\"ann\""), "{listed}");
}

#[test]
fn the_operator_finds_and_cancels_an_instance_whose_workflow_is_gone() {
    let folder = application();
    let server = serve(&folder);
    assert_eq!(server.invoke("ann", "action_begin", json!({}))["ok"], true);
    drop(server);
    let removals =
        ["action_begin", "workflow_closed"].map(|id| json!({"op": "removeNode", "id": id}));
    folder.pipe(&["apply", GRAPH, "-"], json!({"operations": removals}).to_string()).exits(0);

    let server = serve(&folder);
    assert_has(&server.log(), "1 unfinished instance(s) of `workflow_closed`");
    let admin = server.admin.as_ref().unwrap();
    let get = |path: &str| status_and_json(admin.get(path).send().unwrap()).1;
    let path =
        format!("/workflows/{}", get("/workflows/incompatible")[0]["instanceId"].as_str().unwrap());
    assert_eq!(
        status_and_json(admin.post(&format!("{path}/cancel")).send().unwrap()).1["status"],
        "cancelled"
    );
    assert_eq!(
        (get(&path)[2]["kind"].take(), get("/workflows/incompatible")),
        (json!("cancelled"), json!([]))
    );
    assert_eq!(admin.post("/workflows/wf_none/cancel").send().unwrap().status(), 404);
}
