//! Starts that would lose something which the store holds.

use std::fs;

use serde_json::json;

use crate::deployed::{deploy, token};
use crate::support::*;

fn refusal_of_development(folder: &Folder) -> String {
    Server::try_spawn(&mut Server::command(folder, &[])).err().expect("it started")
}

#[test]
fn a_development_server_refuses_a_deployed_store_and_takes_a_copy() {
    let (folder, copy) = (Folder::with(DEVICE_FEED), Folder::with(DEVICE_FEED));
    drop(Server::development(&folder));
    deploy(&folder, json!({}));
    assert!(Server::deployed(&folder, &[]).snapshot(&token("tess"))["states"].is_object());
    assert_has(&refusal_of_development(&folder), "a deployment has used this store");

    let exported = folder.run(&["data", "export", "--data", "data"]).exits(0).stdout;
    folder
        .pipe(&["data", "import", GRAPH, "-", "--data", "data", "--replace"], exported.clone())
        .exits(0);
    assert_has(&refusal_of_development(&folder), "a deployment has used this store");
    copy.pipe(&["data", "import", GRAPH, "-", "--data", "data"], exported).exits(0);
    Server::development(&copy).stop();
}

#[test]
fn a_development_server_leaves_effects_of_unknown_origin_alone() {
    let folder = Folder::with(DEVICE_FEED);
    let record = json!({"id": "e-1", "transactionId": "tx_1", "actionId": "action", "outcome": "committed",
        "operationId": "operation_page", "arguments": {}, "status": "pending", "attempts": 0, "dispatchDepth": 0});
    let fact = json!({"effect.v1": {"record": record, "lease": {"holder": "gone", "untilUnixMs": 0}, "fired": []}});
    let entry =
        json!([{"table": "effects", "scope": "", "key": "e-1"}, {"serial": 1, "fact": fact}]);
    let export = json!({"format": "axiom.data.v1", "states": {}, "bookkeeping": [entry]});
    folder.pipe(&["data", "import", GRAPH, "-", "--data", "data"], export.to_string()).exits(0);
    for _ in 0..2 {
        let mut server = Server::development(&folder);
        server.stop();
        assert_has(&server.log(), "they wait for one");
    }
    assert_has(
        &folder.run(&["data", "export", "--data", "data"]).stdout,
        r#""status":"pending","attempts":0"#,
    );
}

#[test]
fn a_renamed_storage_starts_only_once_its_files_have_moved() {
    let folder = Folder::with(DEVICE_FEED);
    let mut server = Server::development(&folder);
    let (_, upload) = status_and_json(
        server.upload("tess", "storage_files", "text/plain").body("log").send().unwrap(),
    );
    let arguments = json!({"param_attach_device": "boiler", "param_attach_file": upload["ref"]});
    assert_eq!(server.invoke("tess", "action_attach", arguments)["ok"], true);
    server.stop();

    folder.write(GRAPH, DEVICE_FEED.replace("storage_files", "storage_papers"));
    for _ in 0..2 {
        assert_has(
            &refusal_of_development(&folder),
            "`state_devices` refers to files that no storage of the graph holds",
        );
    }
    // As a store of format 1, it then does not say which storages it had.
    let database = rusqlite::Connection::open(folder.path("data/state.sqlite")).unwrap();
    assert_eq!(
        database.execute("DELETE FROM entries WHERE entry LIKE '%storageIds%'", []).unwrap(),
        1
    );
    assert_has(&refusal_of_development(&folder), "the storage `storage_files` is gone");
    fs::remove_dir_all(folder.path("data/blobs/storage_papers")).unwrap();
    fs::rename(folder.path("data/blobs/storage_files"), folder.path("data/blobs/storage_papers"))
        .unwrap();
    let key = upload["ref"]["field_blob_key"].as_str().unwrap();
    assert_eq!(
        Server::development(&folder).download("tess", "storage_papers", key).text().unwrap(),
        "log"
    );
}

#[test]
fn a_sweep_spares_the_uploads_of_another_store() {
    let (blobs, folders) = (Folder::empty(), [(); 2].map(|()| Folder::with(DEVICE_FEED)));
    let root = blobs.path("").canonicalize().unwrap().join("blobs");
    let start = |folder, older_than_ms: u32| {
        let storages =
            json!({"storage_files": {"provider": "localDirectory", "root": {"env": "ROOT"}}});
        deploy(
            folder,
            json!({"storages": storages, "sweep": {"everyMs": 20, "olderThanMs": older_than_ms}}),
        );
        Server::deployed(folder, &[("ROOT", root.to_str().unwrap())])
    };
    let upload = |server: &Server| {
        let request = server.upload(&token("tess"), "storage_files", "text/plain").body("log");
        let key = status_and_json(request.send().unwrap()).1["ref"]["field_blob_key"].take();
        root.join(format!("storage_files/staged/{}.data", key.as_str().unwrap()))
    };
    let theirs = upload(&start(&folders[0], 3_600_000));
    let server = start(&folders[1], 1);
    let ours = upload(&server);
    wait_until("our own upload is swept", || server.log().contains("swept"));
    assert_eq!((theirs.exists(), ours.exists()), (true, false));
}
