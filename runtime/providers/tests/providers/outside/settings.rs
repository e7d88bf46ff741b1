//! What is refused before anything connects, and the scripted providers.

use super::peer::Http;
use super::rig::{Plan, json, with_arguments};

#[track_caller]
fn refuses(plan: Plan, reason: &str) {
    let refusal = plan.refusal();
    assert!(refusal.contains(reason) && !refusal.contains("s3cret"), "{refusal}");
}

/// These plans are opened and never started.
#[test]
fn an_origin_is_bare_and_encrypted() {
    let client = |origin| Plan::new("httpClient", origin);
    let malformed = [
        "https://a.test/s3cret",
        "https://a.test?s3cret",
        "https://a.test#s3cret",
        "https://s3cret@a.test",
    ];
    for origin in malformed.into_iter().chain(["https://:s3cret@a.test", "s3cret", "ftp://a.test"])
    {
        refuses(client(origin), "the origin in ORIGIN must be https://HOST[:PORT]");
    }
    for origin in ["http://127.0.0.1:1", "http://localhost/", "http://[::1]:1"] {
        refuses(client(origin), "allowLoopback");
        refuses(client(origin).env("allowLoopback", false), "allowLoopback");
        assert!(client(origin).env("allowLoopback", true).open().is_ok());
    }
    for origin in ["http://a.test", "http://127.0.0.1.a.test", "http://localhost.a.test"] {
        refuses(client(origin).env("allowLoopback", true), "is not encrypted");
    }
    for (provider, origin) in
        [("mqtt", "mqtt://a.test"), ("websocket", "ws://a.test"), ("sse", "http://a.test")]
    {
        refuses(Plan::new(provider, origin), "allowPlaintext");
        assert!(Plan::new(provider, origin).set("allowPlaintext", true).open().is_ok());
    }
}

#[test]
fn a_mistake_is_named_at_startup() {
    let client = || Plan::new("httpClient", "http://127.0.0.1:1").env("allowLoopback", true);
    refuses(
        client().env("idempotencySupported", "s3cret"),
        "idempotencySupported must be `true` or `false`",
    );
    refuses(client().env("credential", "s3cret\nx"), "holds a line break");
    refuses(client().set("credential", json!({"env": "TOKEN"})), "TOKEN is not set");
    refuses(
        Plan::new("httpClient", "https://a.test").env("caFile", "Cargo.toml"),
        "no PEM certificate",
    );
    let mut twins = client();
    twins.ir["integrationOperations"]["send"]["name"] = json!("look it UP");
    refuses(twins, "`look` and `send` would both go to /look-it-up");

    let broker = || Plan::new("mqtt", "mqtt://127.0.0.1:1");
    refuses(broker().set("topics", json!({"nwes": "a"})), "names `nwes`, which is not a source");
    refuses(
        broker().set("topics", json!({"news": "a/{site}"})),
        "`{site}` is not an argument of `feed`",
    );
    refuses(broker().set("topics", json!({"news": "a/{site"})), "not closed");
    refuses(broker().set("topics", json!({"news": "a/#/b"})), "no topic filter");
    refuses(broker().set("sharedGroup", "fleet"), "needs a `clientId`");
    refuses(
        Plan::new("sse", "http://127.0.0.1:1").set("feeds", json!({"news": {"path": "a"}})),
        "starts with `/`",
    );
}

#[test]
fn an_argument_that_would_be_more_than_text_never_connects() {
    let server = Http::answering(None, vec![]);
    let topic = Plan::new("mqtt", server.origin.replace("http", "mqtt"))
        .set("topics", json!({"news": "{site}"}));
    let path =
        Plan::new("sse", &server.origin).set("feeds", json!({"news": {"path": "/a/{site}/b"}}));
    for (plan, sites) in
        [(topic, &["#", "+", "a/b", "$SYS", "a\0", ""][..]), (path, &["..", ".", ""])]
    {
        for site in sites.iter().map(|site| json!(site)).chain([json!(null)]) {
            let failure = plan.clone().running(with_arguments(&[("site", site)])).failure();
            assert!(failure.starts_with("the argument `site` "), "{failure}");
        }
    }
}

#[test]
fn scripts_run_on_the_real_clock() {
    let entries = json!([{"kind": "deliver", "payload": "soon"}, {"kind": "deliver", "payload": "late", "afterMs": 20}]);
    let mut plan = Plan::new("scripted", "").set("scripts", json!({"news": {"entries": entries}}));
    plan.integration["query"] =
        json!([{"result": {"ok": true, "value": "answer"}, "resolveAfterMs": 5}]);
    let mut rig = plan.start();
    rig.applied(2);
    assert!(rig.invoke("ask", "").ok);
    assert_eq!(rig.heard(), ["soon", "late", "answer"]);
}
