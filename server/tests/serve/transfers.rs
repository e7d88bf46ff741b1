//! Uploads and downloads.

use std::io::{Cursor, Write};
use std::net::Shutdown;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::blocking::{Body, RequestBuilder, Response};
use serde_json::{Value, json};

use crate::support::*;

const FILES: &str = "storage_files";

#[track_caller]
pub fn staged(upload: RequestBuilder) -> Value {
    let (status, mut answer) = status_and_json(upload.send().unwrap());
    assert_eq!((status, &answer["kind"]), (200, &json!("blob")), "{answer}");
    answer["ref"].take()
}

pub fn key(file: &Value) -> &str {
    file["field_blob_key"].as_str().unwrap()
}

pub fn attach(server: &Client, credential: &str, file: &Value) -> Value {
    server.invoke(credential, "action_attach", json!({"param_attach_device": "pump", "param_attach_file": file}))
}

/// Attaches what `tess` staged, and downloads it.
#[track_caller]
pub fn published(server: &Client, file: &Value) -> Response {
    assert_eq!(attach(server, "tess", file)["ok"], true);
    wait_until("the blob is stored", || server.download("vic", FILES, key(file)).status() == 200);
    server.download("vic", FILES, key(file))
}

#[test]
fn a_file_of_the_largest_size_comes_back_and_cannot_run_as_a_page() {
    let folder = Folder::with(DEVICE_FEED.replace("1048576", "3000000"));
    let server = Server::development(&folder);
    let mut random = fastrand::Rng::with_seed(1);
    for size in [0, 3_000_000] {
        let bytes: Vec<_> = (0..size).map(|_| random.u8(..)).collect();
        let file = staged(server.upload("tess", FILES, "image/png").body(Body::new(Cursor::new(bytes.clone()))));
        assert_eq!(file["field_blob_size"], size);
        let download = published(&server, &file);
        let headers = ["content-type", "content-disposition", "x-content-type-options", "content-security-policy"];
        assert_eq!(headers.map(|name| &download.headers()[name]), ["image/png", "attachment", "nosniff", "sandbox"]);
        assert!(download.bytes().unwrap() == bytes);
    }
}

#[test]
fn a_filename_in_any_script_survives() {
    let folder = Folder::with(DEVICE_FEED);
    let server = Server::development(&folder);
    let upload = || server.upload("tess", FILES, "text/plain").body("text");
    let survives = |upload: RequestBuilder, name: &str| {
        let file = staged(upload);
        assert_eq!(file["field_blob_filename"], name);
        let download = published(&server, &file);
        let disposition = download.headers()["content-disposition"].to_str().unwrap();
        let (plain, rest) = disposition.strip_prefix("attachment; filename=\"").unwrap().split_once('"').unwrap();
        let exact = rest.strip_prefix("; filename*=UTF-8''");
        assert_eq!(exact.map_or(plain.into(), |it| percent_decode_str(it).decode_utf8().unwrap()), name);
        assert!(!plain.contains('\\') && exact.is_some() != rest.is_empty(), "{disposition}");
    };
    for name in
        ["log 1.txt", "отчёт.txt", "報告書 🎉.txt", "تقرير.txt", "a \"b\"; c='d'\\.txt", "100%41.txt", "../../x"]
    {
        survives(upload().header("x-axiom-filename", name.as_bytes()), name);
    }
    survives(upload().header("x-axiom-filename", &b"caf\xe9.txt"[..]), "café.txt");
    for name in ["報告書.txt", "a\r\nset-cookie: b"] {
        let encoded = utf8_percent_encode(name, NON_ALPHANUMERIC).to_string();
        survives(upload().header("x-axiom-filename-encoded", encoded), name);
    }
}

#[test]
fn a_media_type_matches_whatever_its_case_and_parameters() {
    let folder = Folder::with(DEVICE_FEED);
    let server = Server::development(&folder);
    for media_type in ["text/plain; charset=utf-8", "TEXT/Plain", "Image/PNG ;a=\"b;c\""] {
        let file = staged(server.upload("tess", FILES, media_type).body("text"));
        assert_eq!(published(&server, &file).headers()["content-type"], media_type);
    }
}

#[test]
fn a_refused_upload_is_told_why_and_leaves_no_bytes() {
    let folder = Folder::with(DEVICE_FEED);
    let server = Server::development(&folder);
    let (text, too_much) = (|who| server.upload(who, FILES, "text/plain"), "LEFT".repeat(1 << 19));
    for (upload, expected) in [
        (text("vic").body("LEFT"), (403, "BLOB_ACCESS_DENIED")),
        (server.upload("tess", "storage_other", "text/plain"), (403, "BLOB_STORE_MISSING")),
        (server.upload("tess", FILES, "text/html; as=text/plain"), (415, "BLOB_MEDIA_TYPE_REJECTED")),
        (text("tess").body(too_much.clone()), (413, "BLOB_TOO_LARGE")),
        (text("tess").header("x-axiom-filename", "x".repeat(1025)), (400, "MALFORMED_REQUEST")),
        (text("tess").header("x-axiom-filename-encoded", "%ff"), (400, "MALFORMED_REQUEST")),
        (server.get("/axiom/blob/storage_files/%zz"), (400, "MALFORMED_REQUEST")),
    ] {
        let (status, answer) = status_and_json(upload.send().unwrap());
        assert_eq!((status, code(&answer)), expected);
    }
    assert_has(&server.post_chunked("/axiom/blob/storage_files", "tess", &too_much), "HTTP/1.1 413");
    let head = "POST /axiom/blob/storage_files HTTP/1.1\r\nhost: localhost\r\ncontent-length: 4\r\n";
    let unasked = rest_of(server.raw(&format!("{head}expect: 100-continue\r\nconnection: close\r\n\r\n")));
    assert!(unasked.starts_with("HTTP/1.1 403"), "{unasked}");
    let mut cut = server.stalled_upload("tess");
    cut.write_all(b"LEF").and_then(|()| cut.shutdown(Shutdown::Write)).unwrap();
    assert!(!rest_of(cut).contains("200 OK"));

    let is_left =
        |entry: walkdir::DirEntry| std::fs::read(entry.path()).is_ok_and(|it| it.windows(3).any(|it| it == b"LEF"));
    let blobs = || walkdir::WalkDir::new(folder.path("data/blobs")).into_iter().flatten();
    assert!(blobs().count() > 0);
    wait_until("nothing is left", || !blobs().any(is_left));
}

#[test]
fn a_missing_a_guessed_a_staged_and_a_forbidden_key_look_the_same() {
    let folder = Folder::with(DEVICE_FEED);
    let server = Server::development(&folder);
    let [stored, waiting] = ["one", "two"].map(|text| staged(server.upload("tess", FILES, "text/plain").body(text)));
    published(&server, &stored);
    let seen = |credential: &str, key: &str| {
        let mut response = server.download(credential, FILES, key);
        response.headers_mut().remove("date");
        (response.status().as_u16(), response.headers().clone(), response.text().unwrap())
    };
    let forbidden = seen("stranger", key(&stored));
    assert_eq!((forbidden.0, code(&parse(&forbidden.2))), (403, "BLOB_ACCESS_DENIED"));
    let missing: String = key(&stored).chars().rev().collect();
    for key in [&missing, "blob-1", key(&waiting), "..%2F..%2Fstate.sqlite", "%00", &"k".repeat(5000)] {
        for credential in ["tess", "stranger"] {
            assert_eq!(seen(credential, key), forbidden, "{credential} {key}");
        }
    }
}

#[test]
fn only_its_uploader_can_attach_a_staged_file_and_only_as_it_is() {
    let folder = Folder::with(DEVICE_FEED);
    let server = Server::development(&folder);
    let file = staged(server.upload("tess", FILES, "text/plain").body("text"));
    let with = |field: &str, value: Value| {
        let mut changed = file.clone();
        changed[field] = value;
        changed
    };
    let stolen = attach(&server, "tom", &file);
    assert_eq!(code(&stolen), "BLOB_ACCESS_DENIED");
    assert_eq!(attach(&server, "tom", &with("field_blob_key", json!("blob-1"))), stolen);
    assert_eq!(attach(&server, "tess", &with("field_blob_size", json!(1)))["ok"], false);
    assert_eq!(server.snapshot("")["revision"], 0);
    assert_eq!(published(&server, &file).text().unwrap(), "text");
}
