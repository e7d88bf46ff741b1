//! The admin port: metrics, traces and subscriptions.

use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use crate::courier::*;
use crate::deployed::{deploy, token};
use crate::peer::header;
use crate::support::*;

const ADMIN: [&str; 2] = ["--admin", "127.0.0.1:0"];
const TRACE_ID: &str = "1f2e3d4c5b6a79880123456789abcdef";

fn status_of(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}

fn read(server: &Server, path: &str) -> String {
    server
        .admin
        .as_ref()
        .unwrap()
        .get(path)
        .send()
        .unwrap()
        .error_for_status()
        .unwrap()
        .text()
        .unwrap()
}

#[test]
fn a_trace_runs_from_the_caller_to_the_service_and_holds_no_secret() {
    let courier = Courier::new(|_, _| ());
    let server = Server::spawn(courier.command().args(ADMIN));
    courier.service.will([status("500 s3cret", "s3cret"), status("200 OK", QUOTE)]);
    let request = server.post("/axiom").body(quote_request("s3cret").to_string());
    assert_eq!(
        status_of(request.header("traceparent", format!("00-{TRACE_ID}-00c0ffee00c0ffee-01"))),
        200
    );

    let seen = parse(&read(&server, "/telemetry"));
    let [failed, retry, call, action, request] = &seen["events"].as_array().unwrap()[..] else {
        panic!("{seen}")
    };
    let caller = json!({"spanId": "00c0ffee00c0ffee"});
    for (step, parent) in
        [(failed, call), (retry, call), (call, action), (action, request), (request, &caller)]
    {
        assert_eq!(
            (&step["traceId"], &step["parentSpanId"]),
            (&json!(TRACE_ID), &parent["spanId"])
        );
    }
    for (step, sent) in [failed, retry].into_iter().zip(courier.service.requests()) {
        let expected = format!("00-{TRACE_ID}-{}-01", step["spanId"].as_str().unwrap());
        assert_eq!(header(&sent, "traceparent"), Some(&*expected));
    }
    assert_has(&server.log(), TRACE_ID);

    server.invoke("s3cret", "s3cret", json!({}));
    assert_eq!(
        ["/s3cret", "/metrics", "/telemetry", "/subscriptions"].map(|it| status_of(server.get(it))),
        [404; 4]
    );
    status_of(server.get("/failures?s3cret").bearer_auth(token("ann")));
    let page = read(&server, "/metrics");
    for line in [
        "# TYPE axiom_outbound_attempt_total counter",
        r#"axiom_outbound_attempt_total{subject="operation_quote",outcome="failed"} 1"#,
        r#"axiom_action_seconds_bucket{subject="action_quote",outcome="ok",le="+Inf"} 1"#,
        r#"axiom_outbound_circuit_open{subject="operation_quote"} 0"#,
        r#"axiom_request_total{subject="other",outcome="refused"} 4"#,
        r#"axiom_request_total{subject="/failures",outcome="ok"} 1"#,
        "axiom_overflow_total 0",
    ] {
        assert!(page.lines().any(|it| it == line), "{line} is not in\n{page}");
    }
    let all = page + &read(&server, "/telemetry");
    assert!(
        ["s3cret", "user-ann", "127.0.0.1", "/quote"].iter().all(|it| !all.contains(it)),
        "{all}"
    );
}

#[test]
fn it_is_off_by_default_and_refuses_pages_and_strangers() {
    let folder = Folder::with(STARTER);
    assert!(Server::start(&folder, &[]).admin.is_none());
    let server = Server::start(&folder, &ADMIN);
    let admin = server.admin.clone().unwrap();
    let list = || admin.get("/subscriptions");
    let requests = [
        list(),
        list().header("origin", "https://page.example"),
        list().header("host", "page.example"),
    ];
    assert_eq!(requests.map(status_of), [200, 403, 403]);
    assert_has(&admin.get("/metrics").send().unwrap().text().unwrap(), "serverTelemetry");
    drop(server);

    assert_has(
        &folder
            .run(&["serve", GRAPH, "--listen", "127.0.0.1:0", "--admin", "0.0.0.0:0"])
            .exits(2)
            .stderr,
        "AXIOM_ADMIN_TOKEN",
    );
    let with_token = |token: &str| {
        Server::try_spawn(Server::command(&folder, &ADMIN).env("AXIOM_ADMIN_TOKEN", token))
    };
    assert_has(&with_token(&"t".repeat(15)).err().unwrap(), "at least 16");
    let server = with_token(&"t".repeat(16)).unwrap();
    let list = || server.admin.as_ref().unwrap().get("/subscriptions");
    let requests = [list(), list().bearer_auth("t".repeat(17)), list().bearer_auth("t".repeat(16))];
    assert_eq!(requests.map(status_of), [401, 401, 200]);
}

#[test]
fn it_activates_a_subscription_that_has_not_started_or_is_paused() {
    let mut graph = parse(include_str!("journal/journal.axiom.json"));
    let nodes = &mut graph["nodes"];
    nodes["subscription_entries"]["lifecycle"] = json!({"autoStart": false});
    nodes["subscription_entries"]["delivery"] = json!({"onFailure": "pause"});
    nodes["action_record"]["preconditions"] = json!([{"kind": "binary", "operator": "neq",
        "left": {"kind": "ref", "targetId": "param_id"}, "right": {"kind": "literal", "value": "s3cret"}}]);
    let (folder, feed) = (Folder::with(graph.to_string()), Service::start());
    deploy(
        &folder,
        json!({"sources": {"integration_feed": {"provider": "sse", "origin": {"env": "FEED"}}}}),
    );
    let server =
        Server::spawn(Server::deployed_command(&folder, &[("FEED", &feed.origin)]).args(ADMIN));
    let activate = |id: &str| {
        status_of(server.admin.as_ref().unwrap().post(&format!("/subscriptions/{id}/activate")))
    };
    let record = || -> Value { parse(&read(&server, "/subscriptions"))[0].take() };
    let stream = |id: &str| {
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n";
        Reply::Stall(format!("{head}data: {}\n\n", json!({"field_entry_id": id})).leak())
    };
    feed.will([stream("s3cret"), stream("fine")]);
    assert_eq!(
        (&record()["state"], feed.requests().len(), activate("unknown")),
        (&json!("inactive"), 0, 404)
    );

    assert_eq!(activate("subscription_entries"), 200);
    wait_until("the delivery has paused it", || record()["state"] == "failed");
    assert_eq!(record()["lastFailure"]["message"], "(withheld)");

    assert_eq!(activate("subscription_entries"), 200);
    wait_until("the next delivery is applied", || record()["applied"] == 1);
    assert_eq!(
        (activate("subscription_entries"), &record()["state"], feed.requests().len()),
        (200, &json!("active"), 2)
    );
}
