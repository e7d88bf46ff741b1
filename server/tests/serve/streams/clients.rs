//! Real clients.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::chromium::Page;
use super::*;

#[test]
#[ignore = "needs curl"]
fn curl_prints_each_frame_as_it_comes() {
    let (folder, server) = serve(json!({"maxFrames": 2, "heartbeatMs": 10}));
    let url = format!("{}/notes.ndjson", server.url);
    let mut curl = folder
        .command("curl", &["-fsSN", "--noproxy", "*", "-H", "Authorization: Bearer ann", &url])
        .spawn()
        .unwrap();
    let lines = BufReader::new(curl.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut frames = lines.filter(|line| !line.is_empty()).map(|line| parse(&line));
    assert_eq!(frames.next().unwrap()["revision"], 0);
    post(&server, "root", "Привет");
    assert_eq!(texts(&frames.next().unwrap()), ["Привет"]);
    assert_eq!(code(&frames.next().unwrap()), "STREAM_ENDED");
    assert!(curl.wait().unwrap().success());
}

#[track_caller]
fn assert_shows(page: &mut Page, notes: &[&str]) {
    for list in ["#by-events", "#by-socket"] {
        let texts = format!(
            "[...document.querySelectorAll('{list} li')].map(it => it.lastChild.data).reverse()"
        );
        page.wait_for(&texts, json!(notes));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_example_page_resumes_after_a_restart_with_nothing_missed() {
    let (folder, mut server) = serve(json!({}));
    let mut notes =
        vec!["Good morning", "<img src=x onerror=\"document.title='taken'\"> & <b>bold</b>"];
    post(&server, "root", notes[0]);
    server.stop();
    folder.write("page.html", include_str!("../../../../fixtures/live-board.html"));
    let start = |address: &str| {
        let options = ["--principals", "principals.json", "--data", "data", "--page", "page.html"];
        Server::try_spawn(
            &mut folder
                .command(AXIOM, &[&["serve", GRAPH, "--listen", address], &options[..]].concat()),
        )
    };
    let mut server = start("127.0.0.1:0").ok();
    let url = server.as_ref().unwrap().url.clone();
    let mut page = Page::open(&url);
    page.submit("#sign-in", "ann");
    assert_shows(&mut page, &notes[..1]);
    page.submit("#post", notes[1]);
    assert_shows(&mut page, &notes);
    page.evaluate("document.querySelectorAll('li').forEach(it => it.className = 'old')");

    for (signal, missed) in
        [("TERM", "Written during a restart"), ("KILL", "Written after a crash: 再见")]
    {
        let mut old = server.take().unwrap();
        old.signal(signal);
        old.wait();
        page.wait_for("document.querySelectorAll('.live').length", json!(0));
        // On another port, where the page cannot hear of it.
        post(&Server::development(&folder), "root", missed);
        notes.push(missed);
        wait_until("the port is free", || {
            server = start(url.trim_start_matches("http://")).ok();
            server.is_some()
        });
        assert_shows(&mut page, &notes);
    }
    notes.push("Live again");
    page.submit("#post", "Live again");
    assert_shows(&mut page, &notes);
    assert_eq!(
        page.evaluate("document.querySelectorAll('.old').length"),
        4,
        "no earlier row was sent again"
    );
    assert_eq!(page.evaluate("[document.title, document.images.length]"), json!(["Live board", 0]));

    let picture = BASE64_STANDARD
        .decode(page.call("Page.captureScreenshot", json!({}))["data"].as_str().unwrap());
    std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/live-board.png"), picture.unwrap())
        .unwrap();
}
