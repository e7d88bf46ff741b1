//! Forms that never reach their end leave no file.

use std::io::Write;

use axiom_test_services::S3;

use super::*;
use crate::deployed::token;

/// A form that lacks its last bytes, and has a file on the disk.
fn stalled(server: &Server, folder: &Folder, credential: &str) -> (TcpStream, Vec<u8>) {
    let mut body = Form::default()
        .file("text/plain", "paid")
        .text("param_purpose", "Taxi")
        .text("param_amount", "1")
        .body();
    let mut socket = admitted(server, credential, body.len());
    let rest = body.split_off(body.len() - 20);
    socket.write_all(&body).unwrap();
    wait_until("the file is being written", || {
        files(folder, "staged").iter().any(|name| name.ends_with(".part"))
    });
    (socket, rest)
}

fn with_limits(limits: Value) -> (Folder, Server) {
    let folder = expenses(|_, _| ());
    deploy(&folder, json!({"limits": limits}));
    let server = Server::deployed(&folder, &[]);
    (folder, server)
}

#[test]
fn after_a_disconnect_and_after_a_crash() {
    let folder = expenses(|_, _| ());
    let server = Server::development(&folder);
    drop(stalled(&server, &folder, "ann"));
    wait_until("the file is gone", || files(&folder, "staged").is_empty());

    let _sender = stalled(&server, &folder, "ann");
    drop(server);
    assert_eq!(files(&folder, "staged").len(), 1);
    folder.write(&format!("data/blobs/{STORAGE}/staged/mine.part"), "");
    let server = Server::development(&folder);
    assert_eq!(files(&folder, "staged"), ["mine.part"]);
    assert_eq!(server.snapshot("ann")["revision"], 0);
}

#[test]
fn after_a_silence_and_after_the_deadline() {
    for limits in
        [json!({"idleTimeoutMs": 1000}), json!({"bodyTimeoutMs": 100, "idleTimeoutMs": 600_000})]
    {
        let ((folder, server), form) =
            (with_limits(limits), Form::claim().file("text/plain", "paid"));
        let mut socket = server.raw(&head(&token("ann"), form.body().len(), ""));
        socket.write_all(&form.0).unwrap();
        assert_eq!(answer(socket).0, 408);
        assert_eq!(files(&folder, "staged"), [""; 0]);
    }
}

#[test]
fn a_drain_waits_for_a_form_and_then_cuts_it_off() {
    let (folder, mut server) = with_limits(json!({"drainTimeoutMs": 200}));
    let (socket, _) = stalled(&server, &folder, &token("ann"));
    server.stop();
    assert_eq!(answer(socket).0, 503);
    assert_eq!(files(&folder, "staged"), [""; 0]);

    let (folder, mut server) = with_limits(json!({"drainTimeoutMs": 100_000}));
    let (mut socket, rest) = stalled(&server, &folder, &token("ann"));
    server.signal("TERM");
    wait_until("the port is closed", || server.get("/healthz").send().is_err());
    socket.write_all(&rest).unwrap();
    assert_eq!(answer(socket).1["ok"], true);
    assert_eq!(server.wait(), Some(0));
}

/// The action waits for a query that is never answered, so its file is whole and unclaimed.
#[test]
fn after_a_stop_or_a_crash_between_the_file_and_the_action() {
    let folder = expenses(|nodes, _| {
        nodes["integration_bank"] = json!({"id": "integration_bank", "kind": "integration"});
        nodes["operation_rate"] = json!({"id": "operation_rate", "kind": "integration-operation", "mode": "query",
            "integrationId": "integration_bank", "resultType": {"kind": "primitive", "primitive": "number"}});
        let query = json!({"kind": "integration-query", "operationId": "operation_rate", "bindAs": "binding_rate",
            "timeoutMs": 600_000});
        nodes["action_claim"]["operations"].as_array_mut().unwrap().insert(0, query);
    });
    let bank = json!({"provider": "scripted", "query": [{"resolveAfterMs": 600_000, "result": {"ok": true, "value": 1}}]});
    deploy(
        &folder,
        json!({"integrations": {"integration_bank": bank}, "limits": {"drainTimeoutMs": 200}}),
    );
    let whole_files = || {
        files(&folder, "staged")
            .into_iter()
            .filter(|name| name.ends_with(".data"))
            .collect::<Vec<_>>()
    };
    let send = |server: &Server| {
        let (mut socket, rest) = stalled(server, &folder, &token("ann"));
        socket.write_all(&rest).unwrap();
        wait_until("the file is whole", || whole_files().len() == 2);
        socket
    };
    let mut server = Server::deployed(&folder, &[]);
    // A plain upload waits for its claim through any restart.
    assert_eq!(
        server.upload(&token("ann"), STORAGE, "text/plain").body("kept").send().unwrap().status(),
        200
    );
    let plain = whole_files();
    let _sender = send(&server);
    server.stop();
    assert_eq!(files(&folder, "staged"), plain);

    let server = Server::deployed(&folder, &[]);
    let _sender = send(&server);
    drop(server);
    let server = Server::deployed(&folder, &[]);
    wait_until("the sweep has ended", || server.log().contains("swept"));
    assert_eq!(files(&folder, "staged"), plain);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_bucket_keeps_only_the_file_of_a_form_that_succeeded() {
    let (mut bucket, folder) =
        (S3::start(), expenses(|_, policy| policy["maxBytes"] = json!(16 << 20)));
    let storage = json!({"provider": "s3", "bucket": S3::BUCKET, "region": S3::REGION, "endpoint": {"env": "S3"},
        "accessKeyId": {"env": "KEY_ID"}, "secretAccessKey": {"env": "KEY"}});
    deploy(&folder, json!({"storages": {STORAGE: storage}}));
    let (endpoint, ann) = (bucket.endpoint(), token("ann"));
    let variables =
        [("S3", &*endpoint), ("KEY_ID", S3::ACCESS_KEY_ID), ("KEY", S3::SECRET_ACCESS_KEY)];
    let server = Server::deployed(&folder, &variables);
    // More than one part.
    let scan = [PNG, &vec![7; 9 << 20]].concat();
    let form = Form::default().file("image/png", &scan).text("param_purpose", "Hotel");
    assert_eq!(form.clone().text("param_amount", "many").send(&server, &ann).0, 400);
    assert_eq!(
        code(&form.clone().text("param_amount", "0").send(&server, &ann).1),
        "PRECONDITION_FAILED"
    );
    let form = form.text("param_amount", "90");
    let key = form.send(&server, &ann).1["ref"]["field_blob_key"].as_str().unwrap().to_owned();
    wait_until("the file is stored", || server.download(&ann, STORAGE, &key).status() == 200);
    assert!(server.download(&ann, STORAGE, &key).bytes().unwrap() == scan);

    let mut curl = Command::new("curl");
    curl.args([
        "--disable",
        "--silent",
        "--noproxy",
        "*",
        "--aws-sigv4",
        &format!("aws:amz:{}:s3", S3::REGION),
    ]);
    curl.args(["--user", &format!("{}:{}", S3::ACCESS_KEY_ID, S3::SECRET_ACCESS_KEY)]);
    let listing =
        String::from_utf8(curl.arg(format!("{endpoint}/{}", S3::BUCKET)).output().unwrap().stdout)
            .unwrap();
    let names = listing.split("<Key>").skip(1).filter_map(|rest| rest.split('<').next());
    let names: Vec<_> = names.filter(|name| !name.ends_with("format")).collect();
    assert!(!names.is_empty() && names.iter().all(|name| name.contains(&key)), "{listing}");

    bucket.stop();
    let (status, answer) = Form::claim().file("text/plain", "late").send(&server, &ann);
    assert_eq!((status, code(&answer)), (500, "BLOB_OPERATION_FAILED"));
}
