//! Uploads and downloads on S3.

use axiom_test_services::S3;
use serde_json::{Value, json};

use crate::deployed::{deploy, token};
use crate::support::*;

const STORAGE: &str = "storage_files";

#[test]
#[ignore = "needs SeaweedFS"]
fn a_file_outlives_the_server_and_an_outage_is_logged() {
    let mut bucket = S3::start();
    let mut graph = parse(DEVICE_FEED);
    graph["nodes"][STORAGE]["maxSizeBytes"] = json!(10 << 20);
    let (folder, endpoint, tess) =
        (Folder::with(graph.to_string()), bucket.endpoint(), token("tess"));
    let storage = json!({"provider": "s3", "bucket": S3::BUCKET, "region": S3::REGION, "endpoint": {"env": "S3"},
        "accessKeyId": {"env": "KEY_ID"}, "secretAccessKey": {"env": "KEY"}});
    deploy(&folder, json!({"storages": {STORAGE: storage}}));
    let command = |key| {
        Server::deployed_command(
            &folder,
            &[("S3", &endpoint), ("KEY_ID", S3::ACCESS_KEY_ID), ("KEY", key)],
        )
    };
    let refusal = Server::try_spawn(&mut command("a-wrong-key")).err().unwrap();
    assert_has(&refusal, "cannot keep blobs in the bucket `axiom`");
    assert!(!refusal.contains("a-wrong-key") && !refusal.contains(&endpoint), "{refusal}");

    // More than one part.
    let bytes: Vec<_> = (0..9 << 20).map(|at| (at % 251) as u8).collect();
    let upload = |server: &Server, bytes: &[u8]| {
        let request = server
            .upload(&tess, STORAGE, "image/png")
            .header("x-axiom-filename", "отчёт.png".as_bytes());
        status_and_json(request.body(bytes.to_vec()).send().unwrap())
    };
    let mut server = Server::spawn(&mut command(S3::SECRET_ACCESS_KEY));
    let file = upload(&server, &bytes).1["ref"].take();
    let key = file["field_blob_key"].as_str().unwrap();
    let attach = |server: &Server, caller: &str| -> Value {
        server.invoke(
            caller,
            "action_attach",
            json!({"param_attach_device": "boiler", "param_attach_file": file}),
        )
    };
    assert_eq!(server.download(&tess, STORAGE, key).status(), 403);
    assert_eq!(code(&attach(&server, &token("tom"))), "BLOB_ACCESS_DENIED");
    assert_eq!(attach(&server, &tess)["ok"], true);
    server.stop();

    let server = Server::spawn(&mut command(S3::SECRET_ACCESS_KEY));
    wait_until("the file is stored", || server.download(&tess, STORAGE, key).status() == 200);
    let download = server.download(&token("vic"), STORAGE, key);
    assert_has(
        download.headers()["content-disposition"].to_str().unwrap(),
        "%D0%BE%D1%82%D1%87%D1%91%D1%82.png",
    );
    assert!(download.bytes().unwrap() == bytes);
    let part = server
        .get(&format!("/axiom/blob/{STORAGE}/{key}"))
        .bearer_auth(&tess)
        .header("range", "bytes=8388600-8388699");
    assert!(part.send().unwrap().bytes().unwrap() == bytes[8_388_600..8_388_700]);

    bucket.stop();
    let [present, missing] =
        [key, &"0".repeat(32)].map(|key| status_and_json(server.download(&tess, STORAGE, key)));
    assert_eq!((present.0, code(&present.1)), (503, "BLOB_STORAGE_UNAVAILABLE"));
    assert_eq!(present, missing);
    assert_has(&server.log(), "BLOB_STORE_UNAVAILABLE");
    let (status, answer) = upload(&server, b"late");
    assert_eq!((status, code(&answer)), (500, "BLOB_OPERATION_FAILED"));
    let told = format!("{answer} {}", server.log());
    assert!([key, &endpoint, S3::SECRET_ACCESS_KEY].iter().all(|it| !told.contains(it)), "{told}");
}
