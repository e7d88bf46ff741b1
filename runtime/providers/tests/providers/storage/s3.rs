use std::io::Cursor;

use axiom_runtime::adapter::Upload;
use axiom_test_services::S3;
use axum::http::{HeaderMap, Request, StatusCode};
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::HttpRequestBody;
use serde_json::{Value, json};

use super::{Process, contract};

fn config() -> Value {
    json!({
        "provider": "s3", "bucket": S3::BUCKET, "region": S3::REGION, "prefix": "apps/one", "endpoint": {"env": "ORIGIN"},
        "accessKeyId": {"env": "KEY"}, "secretAccessKey": {"env": "SECRET"},
    })
}

fn with(field: &str, value: Value) -> Value {
    let mut config = config();
    config[field] = value;
    config
}

fn process(endpoint: &str) -> Process {
    let mut process = Process::new();
    for (name, value) in
        [("ORIGIN", endpoint), ("KEY", S3::ACCESS_KEY_ID), ("SECRET", S3::SECRET_ACCESS_KEY)]
    {
        process.set(name, value);
    }
    process
}

/// Asks the server itself, past the store.
fn ask(process: &Process, server: &S3, method: &str, path: &str, body: &'static str) -> String {
    let (key_id, secret_key) = (S3::ACCESS_KEY_ID.into(), S3::SECRET_ACCESS_KEY.into());
    let url = format!("{}/{}{path}", server.endpoint(), S3::BUCKET);
    let mut signed = Request::builder()
        .method(method)
        .uri(&url)
        .body(HttpRequestBody::from(body.to_owned()))
        .unwrap();
    AwsAuthorizer::new(&AwsCredential { key_id, secret_key, token: None }, "s3", S3::REGION)
        .try_authorize(&mut signed, None)
        .unwrap();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let request =
        client.request(signed.method().clone(), url).headers(signed.headers().clone()).body(body);
    process
        .context
        .tokio
        .block_on(async { request.send().await?.error_for_status()?.text().await })
        .unwrap()
}

#[test]
#[ignore = "needs SeaweedFS"]
fn it_keeps_the_contract() {
    let server = S3::start();
    contract::check(&process(&server.endpoint()), &config());
}

#[test]
#[ignore = "needs SeaweedFS"]
fn neither_a_broken_upload_nor_a_deleted_object_leaves_anything() {
    let server = S3::start();
    let process = process(&server.endpoint());
    let store = process.open(&config());
    let count = |query| ask(&process, &server, "GET", query, "").matches("<Key>").count();
    let break_off = store.stall(17 << 20);
    assert_eq!(count("?uploads="), 1);
    break_off();
    store.delete(&store.put(b"brief").key);
    assert_eq!(
        (count("?uploads="), count("?list-type=2")),
        (0, 1),
        "the format file alone is left"
    );
}

#[test]
#[ignore = "needs SeaweedFS"]
fn processes_share_a_bucket_and_outlast_its_restart() {
    let mut server = S3::start();
    let process = process(&server.endpoint());
    let (one, other) = (process.open(&config()), process.open(&config()));
    let info = other.commit(&one.put(b"shared").key).unwrap();
    assert_eq!(one.metadata(&info.key).unwrap(), info);
    server.stop();
    let upload = Upload::new("text/plain", Cursor::new("lost"));
    for failure in [one.metadata(&info.key).unwrap_err(), one.stage(upload).unwrap_err()] {
        assert_eq!((&*failure.code, failure.retryable), ("BLOB_STORE_UNAVAILABLE", None));
        assert!(!failure.message.contains("127.0.0.1"), "{failure}");
    }
    server.restart();
    assert_eq!(one.metadata(&info.key).unwrap(), info);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn the_first_layout_opens_and_a_later_one_or_a_wrong_secret_is_refused() {
    let server = S3::start();
    let (mut process, key) = (process(&server.endpoint()), "7f3c1e0a9b5d4c28a6e1f04b2d9c8a37");
    let put = |name: &str, body| {
        ask(&process, &server, "PUT", &format!("/apps/one/storage_files/{name}"), body)
    };
    put("format", "axiom-blobs 1\n");
    put(&format!("staged/{key}"), "");
    put(&format!("data/{key}"), "boot ok\n");
    put(&format!("records/{key}"), include_str!("../../samples/blobs-1/record.json"));
    let store = process.open(&config());
    let (info, bytes) = store.read(key).unwrap();
    assert_eq!((info.filename.as_deref(), &*bytes), (Some("журнал.txt"), &b"boot ok\n"[..]));
    assert_eq!(store.staged(), [info]);
    put("format", "axiom-blobs 2\n");
    process.assert_refuses(&config(), "version 2");
    process.set("SECRET", "mistyped");
    process.assert_refuses(&config(), "SignatureDoesNotMatch");
}

/// Every endpoint here is this test's own server, which refuses each request and quotes it.
#[test]
fn bad_settings_are_refused_without_showing_a_secret() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let mut process = process(&format!("http://{address}"));
    listener.set_nonblocking(true).unwrap();
    let quote = async |headers: HeaderMap| (StatusCode::FORBIDDEN, format!("{headers:?}"));
    process.context.tokio.spawn(async move {
        axum::serve(
            tokio::net::TcpListener::from_std(listener).unwrap(),
            axum::Router::new().fallback(quote),
        )
        .await
    });

    process.set("TOKEN", "short-lived");
    process.assert_refuses(
        &with("sessionToken", json!({"env": "TOKEN"})),
        r#""x-amz-security-token": "$TOKEN""#,
    );
    process.assert_refuses(&with("secretAccessKey", json!({"env": "UNSET"})), "UNSET is not set");
    process.assert_refuses(&with("bucket", json!("a/b")), "`bucket` must be");
    process.assert_refuses(&with("region", json!("")), "`region` must be");
    process.assert_refuses(&with("prefix", json!("a/../b")), "`prefix` is not a path");
    for origin in [
        format!("{address}"),
        format!("http://{address}/axiom"),
        format!("http://me:pass@{address}"),
    ] {
        process.set("ORIGIN", origin);
        process.assert_refuses(&config(), "$ORIGIN must be an origin");
    }
    process.set("KEY", "pasted\r\n");
    process.assert_refuses(&config(), "$KEY holds a space, a line break");
}
