//! `outbound`, through `httpClient`, against a service that misbehaves.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::courier::*;
use crate::peer::{header, listen, read_request};
use crate::support::*;

const INDETERMINATE: &str = "outbound_indeterminate";
const HALF_AN_ANSWER: &str = "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n\"s3";

fn cut_short() -> Reply {
    Reply::Bytes(HALF_AN_ANSWER.into())
}

fn retrying_tips(nodes: &mut Value, _: &mut Value) {
    nodes["operation_tip"]["retry"] = json!({"policy": "fixed", "maxAttempts": 3, "delayMs": 1});
}

#[test]
fn each_method_carries_its_arguments() {
    for method in ["get", "head", "post", "put", "patch", "delete"] {
        let courier = Courier::new(|_, policies| {
            (policies[2]["method"], policies[2]["safety"]) = (json!(method), json!("unsafe"));
            policies[2]["attempts"] = json!(1);
        });
        courier.service.will([status("200 OK", "\"done\"")]);
        assert_eq!(outcome(&courier.serve(), "cancel", "../a b&c=é#\r\n"), "ok");
        let (query, body) = match method {
            "get" | "head" => ("?param_pickup=..%2Fa%20b%26c%3D%C3%A9%23%0D%0A", ""),
            _ => ("", r#"{"param_pickup":"../a b&c=é#\r\n"}"#),
        };
        let request = courier.service.requests().remove(0);
        assert!(
            request.starts_with(&format!("{} /pickups{query} HTTP", method.to_uppercase())),
            "{request}"
        );
        assert_eq!(request.split_once("\r\n\r\n").unwrap().1, body);
        assert_eq!(header(&request, "authorization"), Some("Bearer s3cret"));
    }
}

#[test]
fn only_passing_failures_of_a_safe_call_are_retried() {
    let (courier, elsewhere) = (Courier::new(|_, _| ()), Service::start());
    let proxies = ["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, &elsewhere.origin));
    let server = Server::spawn(
        courier.command().envs(proxies).env_remove("NO_PROXY").env_remove("no_proxy"),
    );
    let (failed, invalid) = ("INTEGRATION_QUERY_FAILED", "INTEGRATION_RESULT_INVALID");
    let endless =
        format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n401\r\n{QUOTE:1025}\r\n");
    for (reply, code, attempts) in [
        (status("500 s3cret", "s3cret"), failed, 3),
        (status("429 Slow", ""), failed, 3),
        (Reply::Reset, "INTEGRATION_UNAVAILABLE", 3),
        (cut_short(), "INTEGRATION_UNAVAILABLE", 3),
        (status("404 No", ""), failed, 1),
        (status(&format!("302 Found\r\nlocation: {}/quote", elsewhere.origin), ""), failed, 1),
        (status("200 OK", format!("{QUOTE:1024}")), "ok", 1),
        (status("200 OK", format!("{QUOTE:1025}")), invalid, 1),
        (Reply::Stall(endless.leak()), invalid, 1),
        (status("200 OK", r#"{"field_quote_cents": "s3cret"}"#), invalid, 1),
        (status("200 OK", r#"{"field_quote_cents": 9007199254740993}"#), invalid, 1),
        (status("200 OK", r#"{"field_quote_cents": 1, "more": 9007199254740993}"#), "ok", 1),
        (status("409 Conflict", ""), failed, 1),
        (status("503 Away\r\nretry-after: 301", ""), failed, 1),
        (status("200 OK", r#"{"field_quote_cents": 1, "field_quote_cents": 2}"#), invalid, 1),
    ] {
        courier.service.will([reply]);
        assert_eq!(
            (quote(&server, "s3cret").as_str(), courier.service.requests().len()),
            (code, attempts)
        );
    }
    courier.service.will([status("429 Slow", ""), Reply::Reset, status("200 OK", QUOTE)]);
    assert_eq!(server.ask(&quote_request("Ghent"))["ok"], true);
    assert_eq!((courier.service.requests().len(), elsewhere.requests().len()), (3, 0));
    let log = server.log();
    assert!(
        ["s3cret", "/quote", &courier.service.origin].iter().all(|it| !log.contains(it)),
        "{log}"
    );
}

#[test]
fn the_next_attempt_waits_as_long_as_the_service_asks() {
    let courier = Courier::new(|nodes, policies| {
        nodes["operation_cancel"]["retry"] =
            json!({"policy": "fixed", "maxAttempts": 9, "delayMs": 1});
        policies[2]["timeoutMs"] = json!(900);
    });
    let server = courier.serve();
    let calls: [&dyn Fn() -> String; 2] =
        [&|| quote(&server, "Ghent"), &|| outcome(&server, "cancel", "p1")];
    // The pause passes the deadline of the second call, so the effect's own retry observes it.
    for call in calls {
        courier.service.will([status("429 Slow\r\nretry-after: 1", ""), status("200 OK", QUOTE)]);
        let started = Instant::now();
        assert_eq!(call(), "ok");
        assert!(started.elapsed() >= Duration::from_secs(1));
    }
}

#[test]
fn a_deadline_closes_the_connection() {
    let courier = Courier::new(|_, policies| {
        [0, 3].into_iter().for_each(|at| policies[at]["timeoutMs"] = json!(200))
    });
    let server = courier.serve();
    for start in ["", HALF_AN_ANSWER] {
        courier.service.will([Reply::Stall(start)]);
        // A slow machine may run out of time before it has connected.
        wait_until("a quote has stalled", || {
            quote(&server, "Ghent") == "INTEGRATION_TIMEOUT"
                && !courier.service.requests().is_empty()
        });
        // Nothing reads the answer to a tip, so its head is enough.
        let expected = if start.is_empty() { INDETERMINATE } else { "ok" };
        wait_until("a tip has stalled", || outcome(&server, "tip", 5) == expected);
        wait_until("the server has hung up", || courier.service.stalled.load(SeqCst) == 0);
    }
}

#[test]
fn an_open_circuit_sends_nothing_until_its_probe() {
    let start = |reset_after_ms: u32| {
        let courier = Courier::new(|_, policies| {
            (policies[0]["circuitThreshold"], policies[0]["resetAfterMs"]) =
                (json!(2), json!(reset_after_ms));
        });
        courier.service.will([status("500 Oops", "")]);
        let server = courier.serve();
        assert_eq!([(); 2].map(|()| quote(&server, "Ghent")), ["INTEGRATION_QUERY_FAILED"; 2]);
        (server, courier)
    };
    let (server, courier) = start(3_600_000);
    assert_eq!(
        (quote(&server, "Ghent").as_str(), courier.service.requests().len()),
        ("outbound_circuit_open", 6)
    );

    let (server, courier) = start(50);
    wait_until("a probe has failed", || quote(&server, "Ghent") != "outbound_circuit_open");
    assert_eq!(courier.service.requests().len(), 7);
    courier.service.will([status("200 OK", QUOTE)]);
    wait_until("a probe has succeeded", || quote(&server, "Ghent") == "ok");
    assert_eq!((quote(&server, "Ghent").as_str(), courier.service.requests().len()), ("ok", 2));
    assert_eq!(
        ["opened", "closed"].map(|it| server.log().matches(&format!("a circuit {it}")).count()),
        [1, 1]
    );
}

#[test]
fn retries_count_against_the_sixteen_attempts_of_an_invocation() {
    let courier = Courier::new(|nodes, _| {
        let operations = nodes["action_quote"]["operations"].as_array_mut().unwrap();
        for number in 1..15 {
            operations.insert(number, operations[0].clone());
            operations[number]["bindAs"] = json!(format!("local_quote_{number}"));
        }
    });
    let (server, oops, fine) = (courier.serve(), status("500 Oops", ""), status("200 OK", QUOTE));
    courier.service.will([oops.clone(), fine.clone()]);
    assert_eq!((quote(&server, "Ghent").as_str(), courier.service.requests().len()), ("ok", 16));
    courier.service.will([oops.clone(), oops, fine]);
    assert_eq!(
        (quote(&server, "Ghent").as_str(), courier.service.requests().len()),
        ("outbound_budget_exhausted", 16)
    );
}

#[test]
fn a_key_is_checked_and_borne_by_every_attempt() {
    let courier = Courier::new(|_, _| ());
    let server = courier.serve();
    for key in ["k".repeat(8), "k".repeat(128)] {
        courier.service.will([
            Reply::Bytes(Vec::new()),
            status("429 Slow", ""),
            status("500 Oops", ""),
            status("201 Made", "\"p1\""),
        ]);
        assert_eq!(outcome(&server, "book", &*key), "ok");
        let requests = courier.service.requests();
        assert_eq!(
            requests.iter().map(|it| header(it, "idempotency-key")).collect::<Vec<_>>(),
            [Some(&*key); 4]
        );
    }
    courier.service.will([
        Reply::Bytes(Vec::new()),
        status("409 In progress", ""),
        status("200 OK", "\"p1\""),
    ]);
    assert_eq!(
        (outcome(&server, "book", "in-progress").as_str(), courier.service.requests().len()),
        ("ok", 3)
    );
    courier.service.will([status("409 Taken", "")]);
    assert_eq!(
        (outcome(&server, "book", "conflicting").as_str(), courier.service.requests().len()),
        ("HTTP_409", 1)
    );
    courier.service.will([status("200 OK", "booked")]);
    for key in ["k".repeat(7), "k".repeat(129), "é".repeat(8)] {
        assert_eq!(outcome(&server, "book", key), "outbound_key_invalid");
    }
    assert_eq!(outcome(&server, "book", "answered-in-words"), "ok");
    assert_eq!(courier.service.requests().len(), 1);

    courier.service.will([Reply::Reset]);
    assert_eq!(outcome(&server, "cancel", "p1"), "INTEGRATION_UNAVAILABLE");
    assert_eq!(courier.service.requests().len(), 2);
}

#[test]
fn the_start_refuses_an_unconfirmed_key_and_an_unfit_origin() {
    let courier = Courier::new(|_, _| ());
    for (variable, value, cause) in [
        ("IDEMPOTENT", "false", "once, run `export IDEMPOTENT=true`"),
        ("LOOPBACK", "false", "is not encrypted"),
        ("COURIER", &format!("{}/path", courier.service.origin), "with no path"),
    ] {
        assert_has(
            &Server::try_spawn(courier.command().env(variable, value)).err().unwrap(),
            cause,
        );
    }
}

#[test]
fn an_unsafe_request_is_sent_once_whatever_comes_back() {
    let courier = Courier::new(retrying_tips);
    let server = courier.serve();
    for (reply, code) in [
        (Reply::Reset, INDETERMINATE),
        (Reply::Bytes(Vec::new()), INDETERMINATE),
        (status("500 Oops", ""), INDETERMINATE),
        (status("429 Slow", ""), "HTTP_429"),
        (status("307 Again\r\nlocation: /tips", ""), "HTTP_307"),
        (status("409 Conflict", ""), "HTTP_409"),
        (status("200 OK", "t".repeat(99_999)), "ok"),
        (cut_short(), "ok"),
    ] {
        courier.service.will([reply]);
        assert_eq!(
            (outcome(&server, "tip", 5).as_str(), courier.service.requests().len()),
            (code, 1)
        );
    }
}

/// HTTP libraries tend to repeat a request that met the end of a connection which they had kept
/// open.
#[test]
fn an_unsafe_request_on_a_kept_connection_is_sent_once() {
    let (sender, received) = std::sync::mpsc::channel();
    let port = listen(None, move |_, mut line| {
        for answer in ["HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n\"\"", ""] {
            let Some(request) = read_request(&mut line) else { return };
            _ = (sender.send(request), line.write_all(answer.as_bytes()));
        }
    });
    let courier = Courier::new(retrying_tips);
    let server =
        Server::spawn(courier.command().env("COURIER", format!("http://127.0.0.1:{port}")));
    let tips = (1..20).find(|cents| outcome(&server, "tip", *cents) == INDETERMINATE);
    assert_eq!(tips, Some(received.try_iter().count()));
}

#[test]
fn a_kill_replays_no_unsafe_request_and_loses_none_that_waited() {
    let courier = Courier::new(retrying_tips);
    courier.service.will([Reply::Stall("")]);
    let server = courier.serve();
    (0..17).for_each(|cents| order(&server, "tip", cents));
    wait_until("every place is taken", || courier.service.requests().len() >= 16);
    drop(server);
    assert_eq!(courier.service.requests().len(), 16);

    courier.service.will([status("200 OK", "\"thanks\"")]);
    let server = courier.serve();
    wait_until("all have ended", || {
        failures(&server).len() == 16 && server.log().contains("effect-succeeded")
    });
    assert_eq!(failures(&server), [INDETERMINATE; 16]);
    let requests = courier.service.requests();
    assert!(
        matches!(&requests[..], [last] if last.ends_with(r#"{"param_cents":16}"#)),
        "{requests:?}"
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_instance_that_takes_over_replays_no_unsafe_request() {
    let database = axiom_test_services::Postgres::start();
    let courier = Courier::new(|nodes, policies| {
        retrying_tips(nodes, policies);
        policies[3]["timeoutMs"] = json!(5000);
    });
    crate::deployed::edit_deployment(&courier.folder, |file| {
        file["persistence"] = json!({"provider": "postgres", "url": {"env": "DATABASE_URL"}});
        file["authority"] = json!({"leaseMs": 1000, "effectTimeoutMs": 1000});
    });
    courier.service.will([Reply::Stall("")]);
    let [first, second] =
        [(); 2].map(|()| Server::spawn(courier.command().env("DATABASE_URL", database.url())));
    order(&first, "tip", 5);
    wait_until("the tip has gone out", || !courier.service.requests().is_empty());
    drop(first);
    wait_until("the other has taken over", || !failures(&second).is_empty());
    assert_eq!(
        (failures(&second), courier.service.requests().len()),
        (vec![INDETERMINATE.into()], 1)
    );
}
