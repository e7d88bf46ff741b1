//! What a browser sends.

use crate::protocol::add_task;
use crate::support::*;
use crate::transfers::{key, published, staged};

#[test]
fn the_page_is_served_and_no_other_page_can_act() {
    let folder = Folder::with(STARTER);
    folder.write("page.html", "\u{feff}<p>Привет</p>");
    folder.write("principals.json", format!("\u{feff}{:#}", principals()).replace('\n', "\r\n"));
    let server =
        Server::start(&folder, &["--page", "page.html", "--principals", "principals.json"]);
    for path in ["/", "/index.html?a=b"] {
        let page = server.get(path).send().unwrap();
        assert_eq!(page.headers()["content-type"], "text/html; charset=utf-8");
        assert_eq!(page.text().unwrap(), "<p>Привет</p>");
    }
    let add = |name, value| {
        server.post("/axiom").header(name, value).body(add_task("A").to_string()).send().unwrap()
    };
    for (name, value) in
        [("origin", "https://other.test"), ("origin", "null"), ("host", "rebound.test")]
    {
        let (status, answer) = status_and_json(add(name, value));
        assert_eq!((status, code(&answer)), (403, "ORIGIN_DENIED"));
    }
    assert_eq!(server.snapshot("ann")["revision"], 0);
    assert_eq!(status_and_json(add("origin", &server.url)).1["ok"], true);
}

#[test]
fn the_cookie_counts_for_a_download_by_our_own_pages_alone() {
    let folder = Folder::with(DEVICE_FEED);
    let server = Server::development(&folder);
    let file = staged(server.upload("tess", "storage_files", "text/plain").body("text"));
    published(&server, &file);
    let (cookie, own_page) =
        ("theme=dark; axiom_credential=tess", format!("{}/index.html", server.url));
    for (name, value, status) in [
        ("sec-fetch-site", "none", 200),
        ("sec-fetch-site", "same-origin", 200),
        ("referer", &own_page, 200),
        ("origin", &server.url, 200),
        ("sec-fetch-site", "cross-site", 403),
        ("sec-fetch-site", "same-site", 403),
        ("referer", "https://other.test/", 403),
        ("origin", "https://other.test", 403),
    ] {
        let download = server
            .get(&format!("/axiom/blob/storage_files/{}", key(&file)))
            .header("cookie", cookie);
        assert_eq!(
            download.header(name, value).send().unwrap().status(),
            status,
            "{name}: {value}"
        );
    }
    let upload = server
        .post("/axiom/blob/storage_files")
        .header("cookie", cookie)
        .header("content-type", "text/plain");
    assert_eq!(upload.send().unwrap().status(), 403);
}
