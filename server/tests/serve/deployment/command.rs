//! `axiom compile --target plan` and `axiom deployment`.

use serde_json::{Value, json};

use super::{add_operation, edit_graph};
use crate::deployed::*;
use crate::support::*;

fn plan(folder: &Folder) -> Value {
    folder.run(&["compile", GRAPH, "--target", "plan"]).exits(0).json()
}

/// The sample is never written again: were its hash to change, an upgrade would stop every deployed
/// server.
#[test]
fn a_first_version_file_still_fits_its_graph_and_serves() {
    let folder = Folder::with(include_str!("v1.graph.json"));
    folder.write(DEPLOYMENT, include_str!("v1.deployment.json"));
    assert_eq!(plan(&folder)["policies"], json!({}));
    folder.run(&["deployment", GRAPH, "--check"]).exits(0);
    assert_eq!(Server::deployed(&folder, &[]).snapshot("")["states"]["state_count"], 7);
}

#[test]
fn the_hash_follows_what_the_server_runs() {
    let folder = Folder::with(STARTER);
    let first = plan(&folder);
    assert_eq!(first["serverIR"], folder.run(&["compile", GRAPH, "--target", "server"]).json());
    edit_graph(&folder, |nodes| {
        nodes["button_add_task"]["label"] = json!("Add");
        nodes["action_add_task"].sort_all_objects();
    });
    assert_eq!(plan(&folder)["planHash"], first["planHash"]);
    edit_graph(&folder, |nodes| {
        nodes["action_delete_task"]["authorization"]["right"]["value"] = json!("member")
    });
    assert_ne!(plan(&folder)["planHash"], first["planHash"]);
}

#[test]
fn the_scaffold_fits_the_schema_and_grants_nothing() {
    let folder = Folder::with(DEVICE_FEED);
    assert_has(&folder.run(&["deployment", GRAPH]).exits(0).stderr, "--update --grant");
    let text = folder.read(DEPLOYMENT);
    let file = parse(&text);
    jsonschema::validate(&folder.run(&["schema", "deployment"]).json(), &file).unwrap();
    assert_eq!((&file["planHash"], &file["grants"]), (&plan(&folder)["planHash"], &json!({})));
    let needed = json!({
        "integration_pager": ["operation_page"],
        "integration_gateway": ["subscription_readings", "subscription_signals"],
        "storage_files": ["stage", "commit", "metadata", "read", "delete"],
    });
    assert_eq!(file["grantsNeeded"], needed);
    folder.run(&["deployment", GRAPH, "--check"]).exits(1);
    assert_has(&folder.run(&["deployment", GRAPH]).exits(2).stderr, "already exists");
    let wrong = folder.run(&[
        "deployment",
        GRAPH,
        "--update",
        "--grant",
        "storage_files",
        "--grant",
        "pager",
    ]);
    assert_has(&wrong.exits(2).stderr, "it needs integration_pager:operation_page");
    assert_eq!(folder.read(DEPLOYMENT), text);
}

#[test]
fn an_update_keeps_what_was_reviewed_and_leaves_a_new_operation_ungranted() {
    let folder = Folder::with(DEVICE_FEED);
    deploy(&folder, json!({"limits": {"maxBodyBytes": 4096}}));
    let update = |more: &[&str]| {
        folder.run(&[&["deployment", GRAPH, "--update"], more].concat()).exits(0).stdout
    };
    let mut expected = parse(&folder.read(DEPLOYMENT));
    assert_eq!(update(&[]), "deployment.json is up to date.\n");

    add_operation(&folder);
    assert_has(&update(&[]), "the plan now needs integration_pager:operation_ring");
    expected["planHash"] = plan(&folder)["planHash"].take();
    expected["grantsNeeded"]["integration_pager"] = json!(["operation_page", "operation_ring"]);
    assert_eq!(parse(&folder.read(DEPLOYMENT)), expected);
    folder.run(&["deployment", GRAPH, "--check"]).exits(1);
    update(&["--grant", "integration_pager:operation_ring"]);
    folder.run(&["deployment", GRAPH, "--check"]).exits(0);

    folder.write(GRAPH, DEVICE_FEED);
    assert_has(&update(&[]), "revoked the unneeded integration_pager:operation_ring");
    assert_eq!(parse(&folder.read(DEPLOYMENT))["grants"], expected["grants"]);
}

#[test]
fn a_check_finds_what_does_not_fit_with_no_variable_set() {
    let folder = Folder::with(DEVICE_FEED);
    let hook = |path| json!({"path": path, "secret": {"env": "S"}, "eventId": "event_reading", "deliveryId": {"field": "a"}});
    let webhooks = [hook("/axiom"), hook("/a"), hook("/a"), hook("/b")];
    deploy(&folder, json!({"webhooks": webhooks, "allowedOrigins": ["*", {"env": "UNSET"}]}));
    edit_deployment(&folder, |file| {
        file["authentication"]["tokens"][0]["principal"]["field_user_role"] = json!("x")
    });
    let refusal = folder.run(&["deployment", GRAPH, "--check"]).exits(1).stderr;
    for part in [
        "`authentication`: for the token",
        "`webhooks.0`",
        "`webhooks.2`",
        "`allowedOrigins.0`",
        "4 problems",
    ] {
        assert_has(&refusal, part);
    }
}

#[test]
fn ids_that_look_alike_get_variables_of_their_own() {
    let folder = Folder::with(DEVICE_FEED);
    add_operation(&folder);
    edit_graph(&folder, |nodes| {
        nodes["Pager"] = json!({"id": "Pager", "kind": "integration"});
        nodes["operation_ring"]["integrationId"] = json!("Pager");
    });
    folder.run(&["deployment", GRAPH]).exits(0);
    let bound = parse(&folder.read(DEPLOYMENT))["integrations"].take();
    let names = ["integration_pager", "Pager"].map(|id| &bound[id]["origin"]["env"]);
    assert_eq!(names, ["AXIOM_PAGER_ORIGIN", "AXIOM_PAGER_ORIGIN_2"]);
}

#[test]
fn a_scaffolded_client_needs_only_its_variables() {
    let folder = Folder::with(include_str!("../../../../fixtures/courier.axiom.json"));
    folder.write("app.policies.json", include_str!("../../../../fixtures/courier.policies.json"));
    folder.run(&["deployment", GRAPH, "--grant", "integration_courier"]).exits(0);
    edit_deployment(&folder, |file| file["authentication"]["algorithm"] = json!("HS256"));
    let service = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", service.local_addr().unwrap());
    let variables = [
        ("AXIOM_COURIER_ORIGIN", &*origin),
        ("AXIOM_COURIER_CREDENTIAL", ""),
        ("AXIOM_JWT_KEY", "a secret of at least thirty-two bytes"),
        ("AXIOM_COURIER_ALLOW_LOOPBACK", "true"),
        ("AXIOM_COURIER_IDEMPOTENCY_SUPPORTED", "true"),
    ];
    let refusal = Server::try_spawn(&mut Server::deployed_command(&folder, &[])).err().unwrap();
    variables.iter().for_each(|(name, _)| assert_has(&refusal, &format!("export {name}=")));
    assert_eq!(Server::deployed(&folder, &variables).get("/readyz").send().unwrap().status(), 200);
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let folder = Folder::with(DEVICE_FEED);
    deploy(&folder, json!({}));
    let text =
        format!("\u{feff}{}", folder.read(DEPLOYMENT).replace('\n', "\r\n").replace("  ", "\t"));
    folder.write(DEPLOYMENT, &text);
    folder.run(&["deployment", GRAPH, "--check"]).exits(0);
    folder.run(&["deployment", GRAPH, "--update"]).exits(0);
    assert_eq!(folder.read(DEPLOYMENT), text);
}

#[test]
fn no_wrong_value_anywhere_is_a_crash_or_is_quoted() {
    fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
        let members = value.as_object().into_iter().flatten();
        members.for_each(|(key, value)| pointers(value, format!("{at}/{key}"), all));
        all.push(at);
    }
    let folder = Folder::with(STARTER);
    deploy(&folder, json!({"limits": {"maxBodyBytes": 1}, "webhooks": [], "storages": {}}));
    let (good, mut all) = (parse(&folder.read(DEPLOYMENT)), Vec::new());
    pointers(&good, String::new(), &mut all);
    for (at, wrong) in
        all.iter().flat_map(|at| [(at, json!("hunter2")), (at, json!([["hunter2"]]))])
    {
        let mut file = good.clone();
        *file.pointer_mut(at).unwrap() = wrong;
        folder.write(DEPLOYMENT, file.to_string());
        let refusal = folder.run(&["deployment", GRAPH, "--check"]).exits(1).stderr;
        assert!(!refusal.contains("hunter2"), "{at}: {refusal}");
        let updated = folder.run(&["deployment", GRAPH, "--update"]);
        assert!(
            updated.status <= 1 && !(updated.stdout + &updated.stderr).contains("hunter2"),
            "{file}"
        );
    }
}

#[test]
fn an_update_settles_a_conflict_in_what_it_derives_and_names_any_other() {
    let folder = Folder::with(DEVICE_FEED);
    deploy(&folder, json!({}));
    folder.run(&["deployment", GRAPH, "--update"]).exits(0);
    let ours = format!("{:#}\n", parse(&folder.read(DEPLOYMENT)));
    let mut theirs = parse(&ours);
    (theirs["planHash"], theirs["grantsNeeded"]) = (json!("sha256:0"), json!({}));
    let conflict = |theirs: &Value| {
        format!("<<<<<<< HEAD\n{ours}||||||| base\n{{}}\n=======\n{theirs:#}\n>>>>>>> other\n")
    };
    folder.write(DEPLOYMENT, conflict(&theirs));
    assert_has(
        &folder.run(&["deployment", GRAPH, "--update"]).exits(0).stdout,
        "settled the merge conflict",
    );
    assert_eq!(folder.read(DEPLOYMENT), ours);

    theirs["grants"]["integration_pager"] = json!(["hunter2"]);
    folder.write(DEPLOYMENT, conflict(&theirs));
    let refusal = folder.run(&["deployment", GRAPH, "--update"]).exits(1).stderr;
    assert_has(&refusal, "differ at `/grants/integration_pager`;");
    assert!(!refusal.contains("hunter2"), "{refusal}");
    assert_eq!(folder.read(DEPLOYMENT), conflict(&theirs));
}
