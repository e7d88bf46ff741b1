//! What stops a start, and what the refusal says.

use serde_json::{Value, json};

use super::add_operation;
use crate::deployed::*;
use crate::support::*;

#[track_caller]
fn refusal(folder: &Folder, variables: &[(&str, &str)]) -> String {
    Server::try_spawn(&mut Server::deployed_command(folder, variables))
        .err()
        .expect("the server should refuse")
}

#[test]
fn the_commands_that_a_refusal_names_mend_it() {
    let folder = Folder::with(DEVICE_FEED);
    assert_has(&refusal(&folder, &[]), "to write one, run `axiom deployment app.axiom.json`");
    deploy(&folder, json!({}));
    add_operation(&folder);
    let refusal = refusal(&folder, &[]);
    assert_has(&refusal, "deployment.json:3:15: the deployment was reviewed for another plan");
    assert_has(&refusal, "`integration_pager` lacks a grant for operation_ring");
    assert!(!folder.path("data").exists());
    for command in refusal.split('`').filter_map(|quoted| quoted.strip_prefix("axiom ")) {
        folder.run(&command.split(' ').collect::<Vec<_>>()).exits(0);
    }
    Server::deployed(&folder, &[]).stop();
}

#[test]
fn each_fault_is_named_and_no_secret_is() {
    let pager = |binding: Value| json!({"integrations": {"integration_pager": binding}});
    let client = |origin: Value| pager(json!({"provider": "httpClient", "origin": origin}));
    let hook = |path, event| json!({"webhooks": [{"path": path, "secret": {"env": "SET"}, "eventId": event, "deliveryId": {"field": "id"}}]});
    let folder = Folder::with(DEVICE_FEED);
    deploy(&folder, json!({}));
    let good = folder.read(DEPLOYMENT);
    for (keys, cause) in [
        (json!({"version": 2}), "install a newer axiom"),
        (json!({"storages": {}}), "`storage_files` has no provider in `storages`"),
        (json!({"authentication": null}), "`authentication` has no provider"),
        (
            json!({"grants": {"storage_files": ["*"]}}),
            "`storage_files` lacks a grant for stage, commit",
        ),
        (json!({"persistance": {}}), "did you mean `persistence`?"),
        (json!({"persistence": {"provider": "mysql"}}), "`provider` is one of sqlite"),
        (
            json!({"limits": {"maxBodyBytes": 0}}),
            "`limits.maxBodyBytes` is less than the minimum of 1",
        ),
        (json!({"limits": {"maxBodyBytes": 1e12}}), "`limits.maxBodyBytes`"),
        (
            pager(json!({"provider": "httpClient"})),
            "`integrations.integration_pager` lacks \"origin\"",
        ),
        (client(json!("hunter2")), "must be a reference to an environment variable"),
        (client(json!({"env": "user:hunter2"})), "not its value"),
        (client(json!({"env": "AXIOM_UNSET"})), "run `export AXIOM_UNSET=...`"),
        (client(json!({"env": "EMPTY"})), "run `export EMPTY=...`"),
        (client(json!({"env": "SET"})), "`integrations.integration_pager`: "),
        (json!({"allowedOrigins": [{"env": "SET"}]}), "SET must hold one exact origin"),
        (hook("/hook", "event_readin"), "did you mean `event_reading`?"),
        (hook("/healthz", "event_reading"), "a path that the server uses itself"),
    ] {
        folder.write(DEPLOYMENT, &good);
        edit_deployment(&folder, |file| {
            file.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone())
        });
        let refusal = refusal(&folder, &[("SET", "hunter2"), ("EMPTY", "")]);
        assert_has(&refusal, cause);
        assert!(!refusal.contains("hunter2"), "{refusal}");
    }
    for (text, cause) in [
        (good.replacen('{', r#"{"grants": {},"#, 1), "`grants` is written twice"),
        (good.replacen("1,", "1", 1), "deployment.json:3:3: "),
        (DEVICE_FEED.into(), "this is not a deployment file"),
        ("[".repeat(100_000), "deployment.json:1:"),
        (
            good.replacen('{', &format!(r#"{{"a": {}{},"#, "[".repeat(2000), "]".repeat(2000)), 1),
            "deployment.json:1:",
        ),
    ] {
        folder.write(DEPLOYMENT, text);
        assert_has(&refusal(&folder, &[]), cause);
    }
}

#[test]
fn development_tokens_do_not_mix_with_a_deployment() {
    let both = [
        "serve",
        GRAPH,
        "--listen",
        "127.0.0.1:0",
        "--deployment",
        DEPLOYMENT,
        "--principals",
        "p.json",
    ];
    assert_has(&Folder::with(STARTER).run(&both).exits(2).stderr, "cannot be used with");
}
