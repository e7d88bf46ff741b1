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
    server.invoke(
        credential,
        "action_attach",
        json!({"param_attach_device": "pump", "param_attach_file": file}),
    )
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
        let file = staged(
            server.upload("tess", FILES, "image/png").body(Body::new(Cursor::new(bytes.clone()))),
        );
        assert_eq!(file["field_blob_size"], size);
        let download = published(&server, &file);
        let headers = [
            "content-type",
            "content-disposition",
            "x-content-type-options",
            "content-security-policy",
        ];
        assert_eq!(
            headers.map(|name| &download.headers()[name]),
            ["image/png", "attachment", "nosniff", "sandbox"]
        );
        assert!(download.bytes().unwrap() == bytes);
    }
}

#[test]
fn a_range_is_served_unless_its_condition_fails() {
    let folder = Folder::with(DEVICE_FEED);
    let (server, all) = (Server::development(&folder), "0123456789");
    let file = staged(server.upload("tess", FILES, "text/plain").body(all));
    let whole = published(&server, &file).headers().clone();
    let [unit, etag, time] =
        ["accept-ranges", "etag", "last-modified"].map(|name| whole[name].to_str().unwrap());
    assert_eq!((unit, etag), ("bytes", file["field_blob_checksum"].to_string().as_str()));
    let path = format!("/axiom/blob/{FILES}/{}", key(&file));
    let seen = |request: RequestBuilder| {
        let response = request.bearer_auth("vic").send().unwrap();
        let range = response
            .headers()
            .get("content-range")
            .map_or("-", |range| range.to_str().unwrap())
            .to_owned();
        format!("{} {range} {}", response.status().as_u16(), response.text().unwrap())
    };
    for (range, expected) in [
        ("bytes=2-4", "206 bytes 2-4/10 234"),
        ("bytes=9-9", "206 bytes 9-9/10 9"),
        ("bytes=7-", "206 bytes 7-9/10 789"),
        ("bytes=7-18446744073709551615", "206 bytes 7-9/10 789"),
        ("bytes=-2", "206 bytes 8-9/10 89"),
        ("bytes=-99", "206 bytes 0-9/10 0123456789"),
    ] {
        assert_eq!(seen(server.get(&path).header("range", range)), expected);
    }
    for range in ["bytes=10-", "bytes=10-20", "bytes=-0"] {
        assert_has(&seen(server.get(&path).header("range", range)), "416 bytes */10 {");
    }
    for range in ["bytes=4-2", "bytes=0-1,4-5", "bytes=-", "bytes=a-b", "lines=1-2"] {
        assert_eq!(
            seen(server.get(&path).header("range", range)),
            format!("200 - {all}"),
            "{range}"
        );
    }
    let resumed = |condition: &str| {
        seen(server.get(&path).header("range", "bytes=8-").header("if-range", condition))
    };
    assert_eq!([etag, time].map(resumed), ["206 bytes 8-9/10 89"; 2]);
    for condition in
        ["\"other\"", &format!("W/{etag}"), "Sun, 06 Nov 1994 08:49:37 GMT", "nonsense"]
    {
        assert_eq!(resumed(condition), format!("200 - {all}"), "{condition}");
    }
    let head = server.http.head(format!("{}{path}", server.url)).bearer_auth("vic").send().unwrap();
    assert_eq!(
        (head.status().as_u16(), head.headers()["content-length"].to_str().unwrap()),
        (200, "10")
    );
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
        let (plain, rest) =
            disposition.strip_prefix("attachment; filename=\"").unwrap().split_once('"').unwrap();
        let exact = rest.strip_prefix("; filename*=UTF-8''");
        assert_eq!(
            exact.map_or(plain.into(), |it| percent_decode_str(it).decode_utf8().unwrap()),
            name
        );
        assert!(!plain.contains('\\') && exact.is_some() != rest.is_empty(), "{disposition}");
    };
    for name in [
        "log 1.txt",
        "отчёт.txt",
        "報告書 🎉.txt",
        "تقرير.txt",
        "a \"b\"; c='d'\\.txt",
        "100%41.txt",
        "../../x",
    ] {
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
        (
            server.upload("tess", FILES, "text/html; as=text/plain"),
            (415, "BLOB_MEDIA_TYPE_REJECTED"),
        ),
        (text("tess").header("content-encoding", "gzip").body("LEFT"), (415, "MALFORMED_REQUEST")),
        (text("tess").body(too_much.clone()), (413, "BLOB_TOO_LARGE")),
        (text("tess").header("x-axiom-filename", "x".repeat(1025)), (400, "MALFORMED_REQUEST")),
        (text("tess").header("x-axiom-filename-encoded", "%ff"), (400, "MALFORMED_REQUEST")),
        (server.get("/axiom/blob/storage_files/%zz"), (400, "MALFORMED_REQUEST")),
    ] {
        let (status, answer) = status_and_json(upload.send().unwrap());
        assert_eq!((status, code(&answer)), expected);
    }
    assert_has(
        &server.post_chunked("/axiom/blob/storage_files", "tess", &too_much),
        "HTTP/1.1 413",
    );
    let head =
        "POST /axiom/blob/storage_files HTTP/1.1\r\nhost: localhost\r\ncontent-length: 4\r\n";
    let unasked =
        rest_of(server.raw(&format!("{head}expect: 100-continue\r\nconnection: close\r\n\r\n")));
    assert!(unasked.starts_with("HTTP/1.1 403"), "{unasked}");
    let mut cut = server.stalled_upload("tess");
    cut.write_all(b"LEF").and_then(|()| cut.shutdown(Shutdown::Write)).unwrap();
    assert!(!rest_of(cut).contains("200 OK"));

    let is_left = |entry: walkdir::DirEntry| {
        std::fs::read(entry.path()).is_ok_and(|it| it.windows(3).any(|it| it == b"LEF"))
    };
    let blobs = || walkdir::WalkDir::new(folder.path("data/blobs")).into_iter().flatten();
    assert!(blobs().count() > 0);
    wait_until("nothing is left", || !blobs().any(is_left));
}

#[test]
fn a_missing_a_guessed_a_staged_and_a_forbidden_key_look_the_same() {
    let folder = Folder::with(DEVICE_FEED);
    let server = Server::development(&folder);
    let [stored, waiting] =
        ["one", "two"].map(|text| staged(server.upload("tess", FILES, "text/plain").body(text)));
    published(&server, &stored);
    let seen = |credential: &str, key: &str| {
        let mut request =
            server.get(&format!("/axiom/blob/{FILES}/{key}")).header("range", "bytes=99-");
        if credential != "stranger" {
            request = request.bearer_auth(credential);
        }
        let mut response = request.send().unwrap();
        response.headers_mut().remove("date");
        (response.status().as_u16(), response.headers().clone(), response.text().unwrap())
    };
    let forbidden = seen("stranger", key(&stored));
    assert_eq!((forbidden.0, code(&parse(&forbidden.2))), (403, "BLOB_ACCESS_DENIED"));
    let missing: String = key(&stored).chars().rev().collect();
    for key in
        [&missing, "blob-1", key(&waiting), "..%2F..%2Fstate.sqlite", "%00", &"k".repeat(5000)]
    {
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
    assert_eq!(server.snapshot("tess")["revision"], 0);
    assert_eq!(published(&server, &file).text().unwrap(), "text");
}
