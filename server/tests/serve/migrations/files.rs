//! The files of a storage that is renamed or removed.

use super::*;

/// A folder whose device feed has one stored file, and that file's key.
fn with_a_file() -> (Folder, String) {
    let folder = Folder::with(DEVICE_FEED);
    let mut server = Server::development(&folder);
    let upload = server.upload("tess", "storage_files", "text/plain").body("log").send().unwrap();
    let file = status_and_json(upload).1["ref"].take();
    let arguments = json!({"param_attach_device": "boiler", "param_attach_file": file});
    assert_eq!(server.invoke("tess", "action_attach", arguments)["ok"], true);
    server.stop();
    (folder, file["field_blob_key"].as_str().unwrap().into())
}

#[test]
fn a_renamed_storage_serves_its_files() {
    let (folder, key) = with_a_file();
    for (from, to) in [("storage_files", "storage_papers"), ("storage_papers", "storage_logs")] {
        change(&folder, json!([rename(from, to)]));
        data(&folder, "migrate GRAPH").exits(0);
        assert_eq!(Server::development(&folder).download("tess", to, &key).text().unwrap(), "log");
    }
}

#[test]
fn a_migration_that_would_lose_the_way_to_the_files_is_refused() {
    let (folder, _) = with_a_file();
    let mut graph = parse(&DEVICE_FEED.replace("storage_files", "storage_papers"));
    graph["schemaVersion"] = 2.into();
    graph["nodes"]["to_2"] = json!({"id": "to_2", "kind": "migration", "fromSchema": 1, "toSchema": 2, "operations": []});
    folder.write(GRAPH, graph.to_string());
    assert_has(
        &data(&folder, "migrate GRAPH").exits(1).stderr,
        "the storage `storage_files` is gone",
    );
}
