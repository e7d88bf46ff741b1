use axiom_runtime::adapter::{EffectRecord, EffectStatus};
use axiom_schema::protocol::InvokeRequest;
use axiom_test_services::Certificate;

use super::peer::{Http, answer, header, listen, read_request};
use super::rig::{Json, Plan, Rig, json};

fn plan(server: &Http) -> Plan {
    Plan::new("httpClient", &server.origin)
        .env("allowLoopback", true)
        .env("credential", "Bearer s3cret")
}

/// As `plan`, with an event that passes on the result of the effect.
fn plan_that_reads_results(server: &Http) -> Plan {
    let mut plan = plan(server);
    let result = json!({"id": "field_effect_result", "required": true, "valueType": {"kind": "primitive", "primitive": "string"}});
    plan.ir["entities"] = json!([{"id": "outcome", "fields": [result]}]);
    let event = json!({"id": "sent", "payloadType": {"kind": "entity", "entityId": "outcome"}});
    plan.ir["events"].as_array_mut().unwrap().push(event);
    plan.ir["actions"]["tell"]["operations"][0]["succeededEventId"] = json!("sent");
    plan
}

fn tell(rig: &mut Rig, text: &str) -> EffectRecord {
    assert!(rig.invoke("tell", text).ok);
    let has_ended = |effect: &EffectRecord| {
        matches!(effect.status, EffectStatus::Succeeded | EffectStatus::Failed)
    };
    rig.wait_for(|rig| rig.authority.effect_log().pop().filter(has_ended))
}

#[test]
fn a_query_is_one_post_of_its_arguments() {
    let server = Http::answering(None, vec![answer("200 OK", "\u{feff}\"found\"\r\n")]);
    let mut rig = plan(&server).start();
    assert!(rig.invoke("ask", "a \"b\"").ok);
    assert_eq!(rig.heard(), ["found"]);
    let request = server.request(0).unwrap();
    assert!(
        request.starts_with("POST /look-it-up HTTP") && request.ends_with(r#"{"about":"a \"b\""}"#),
        "{request}"
    );
    let headers =
        ["authorization", "content-type", "idempotency-key"].map(|name| header(&request, name));
    assert_eq!(headers, [Some("Bearer s3cret"), Some("application/json"), None]);
}

#[test]
fn an_answer_that_was_cut_inside_an_emoji_is_read() {
    let mut rig = plan(&Http::answering(None, vec![answer("200 OK", r#""hot \ud83d""#)])).start();
    assert!(rig.invoke("ask", "").ok);
    assert_eq!(rig.heard(), ["hot \u{fffd}"]);
}

#[test]
fn every_attempt_of_an_effect_bears_its_key() {
    let server =
        Http::answering(None, vec![answer("503 Busy", ""), vec![], answer("204 No Content", "")]);
    let mut plan = plan(&server).env("credential", "");
    plan.ir["integrationOperations"]["send"]["retry"] =
        json!({"policy": "fixed", "maxAttempts": 3, "delayMs": 1});
    assert_eq!(tell(&mut plan.start(), "é%\r\nx: 1").status, EffectStatus::Succeeded);
    for request in (0..3).map(|number| server.request(number).unwrap()) {
        assert!(request.starts_with("POST /sendMail HTTP"));
        let headers = ["idempotency-key", "authorization"].map(|name| header(&request, name));
        assert_eq!(headers, [Some("%C3%A9%25%0D%0Ax:%201"), None]);
    }
}

#[test]
fn failures_say_whether_to_retry_and_give_nothing_away() {
    let elsewhere = Http::answering(None, vec![]);
    let text_of = |bytes| format!("{:1$}", "\"s3cret\"", bytes);
    let cases = [
        (answer("400 s3cret", "s3cret"), "HTTP_400", false),
        (answer("409 Conflict", ""), "HTTP_409", false),
        (answer("429 Slow", ""), "HTTP_429", true),
        (answer("500 Oops", "s3cret"), "HTTP_500", true),
        (answer(&format!("307 Moved\r\nlocation: {}", elsewhere.origin), ""), "HTTP_307", false),
        (answer("200 OK", "s3cret"), "INTEGRATION_RESULT_INVALID", false),
        (answer("200 OK", r#"[{"s3cret": 1, "s3cret": 2}]"#), "INTEGRATION_RESULT_INVALID", false),
        (answer("200 OK", text_of(65)), "INTEGRATION_RESULT_INVALID", false),
        (answer("200 OK", text_of(64))[..80].to_vec(), "INTEGRATION_UNAVAILABLE", true),
        (b"s3cret\r\n\r\n".to_vec(), "INTEGRATION_UNAVAILABLE", true),
    ];
    let answers = cases.iter().map(|case| case.0.clone()).chain([answer("200 OK", text_of(64))]);
    let server = Http::answering(None, answers.collect());
    let mut rig = plan_that_reads_results(&server).set("maxResponseBytes", 64).start();
    for (number, (_, code, is_retryable)) in cases.into_iter().enumerate() {
        let failure = tell(&mut rig, &number.to_string()).last_error.unwrap();
        assert_eq!((&*failure.code, failure.retryable), (code, Some(is_retryable)), "{failure}");
        assert!(
            ["s3cret", "127.0.0.1", "sendMail"].iter().all(|it| !failure.message.contains(it)),
            "{failure}"
        );
    }
    assert_eq!(tell(&mut rig, "at the limit").status, EffectStatus::Succeeded);
    assert_eq!(elsewhere.request(0), None);
}

#[test]
fn a_conflict_is_retried_once_the_key_has_been_sent() {
    let server = Http::answering(
        None,
        vec![b"\r\n".to_vec(), answer("409 In progress", ""), answer("200 OK", "")],
    );
    let mut plan = plan(&server);
    plan.ir["integrationOperations"]["send"]["retry"] =
        json!({"policy": "fixed", "maxAttempts": 5, "delayMs": 1});
    let effect = tell(&mut plan.start(), "key");
    assert_eq!((effect.status, effect.attempts), (EffectStatus::Succeeded, 3));
}

#[test]
fn an_effect_whose_result_nothing_reads_succeeds_on_any_2xx() {
    let cut_short = answer("200 OK", "x".repeat(64))[..80].to_vec();
    let answers = vec![
        answer("200 OK", "ok"),
        answer("202 Taken", b"\xff"),
        answer("200 OK", "1".repeat(99)),
        cut_short,
    ];
    let mut rig = plan(&Http::answering(None, answers)).set("maxResponseBytes", 64).start();
    for key in ["a", "b", "c", "d"] {
        assert_eq!(tell(&mut rig, key).last_error, None);
    }
}

#[test]
fn a_failure_says_how_long_the_service_asks_to_be_left_alone() {
    let date = "date: Sun, 06 Nov 1994 08:49:37 GMT\r\nretry-after:";
    let cases = [
        ("retry-after: 7".into(), Some(7000.0)),
        ("retry-after: 99999999999999999999999".into(), Some(3_600_000.0)),
        (format!("{date} Sun, 06 Nov 1994 08:51:37 GMT"), Some(120_000.0)),
        (format!("{date} Sun, 06 Nov 1994 08:00:00 GMT"), Some(0.0)),
        ("retry-after: Fri, 31 Dec 9999 23:59:59 GMT".into(), Some(3_600_000.0)),
        ("retry-after: soon".into(), None),
        ("retry-after: NaN".into(), None),
    ];
    let answers = cases.iter().map(|(head, _)| answer(&format!("503 Busy\r\n{head}"), ""));
    let mut rig = plan(&Http::answering(None, answers.collect())).start();
    for (head, expected) in cases {
        assert_eq!(tell(&mut rig, &head).last_error.unwrap().retry_after_ms, expected, "{head}");
    }
}

#[test]
fn an_answer_is_refused_for_an_integer_that_would_be_rounded_and_kept() {
    let bodies =
        [r#"[{"id": 1}, {"id": 9007199254740993}]"#, r#"[{"id": 1, "other": 9007199254740993}]"#];
    let mut plan = plan_that_reads_results(&Http::answering(
        None,
        bodies.map(|body| answer("200 OK", body)).into(),
    ));
    let row = json!({"id": "row", "fields": [{"id": "id", "valueType": {"kind": "primitive", "primitive": "number"}}]});
    plan.ir["entities"].as_array_mut().unwrap().push(row);
    plan.ir["integrationOperations"]["send"]["resultType"] =
        json!({"kind": "collection", "itemType": {"kind": "entity", "entityId": "row"}});
    let mut rig = plan.start();
    let failure = tell(&mut rig, "a").last_error.unwrap();
    assert_eq!(failure.code, "INTEGRATION_RESULT_INVALID");
    assert!(
        failure.message.contains("`body/1/id`") && failure.message.contains("send it as text"),
        "{failure}"
    );
    assert_eq!(tell(&mut rig, "b").last_error, None);
}

#[test]
fn a_stalled_service_times_out() {
    let mut plan = plan(&Http::answering(None, vec![]));
    plan.ir["actions"]["ask"]["operations"][0]["timeoutMs"] = Json::from(30);
    assert_eq!(plan.start().invoke("ask", "").diagnostics[0].code, "INTEGRATION_TIMEOUT");
}

#[test]
fn a_call_that_nobody_waits_for_closes_its_connection() {
    let (sender, steps) = std::sync::mpsc::channel();
    let port = listen(None, move |_, mut line| {
        read_request(&mut line).unwrap();
        _ = (sender.send("asked"), line.read(&mut [0]), sender.send("hung up"));
    });
    let mut plan =
        Plan::new("httpClient", format!("http://127.0.0.1:{port}")).env("allowLoopback", true);
    plan.ir["actions"]["ask"]["operations"][0]["timeoutMs"] = Json::from(3_600_000);
    let mut rig = plan.start();
    let arguments = (&json!({"x": ""})).into();
    let request = InvokeRequest { action_id: "ask".into(), arguments, ..Default::default() };
    rig.authority.invoke(request, Default::default(), drop);
    assert_eq!(rig.wait_for(|_| steps.try_recv().ok()), "asked");
    rig.authority.stop(|| ());
    assert_eq!(rig.wait_for(|_| steps.try_recv().ok()), "hung up");
}

#[test]
#[ignore = "needs openssl"]
fn https_needs_a_trusted_certificate() {
    let (certificate, stranger) =
        (Certificate::new("IP:127.0.0.1"), Certificate::new("IP:127.0.0.1"));
    let server = Http::answering(Some(&certificate), vec![answer("200 OK", "\"found\"")]);
    let trusting = |it: &Certificate| {
        Plan::new("httpClient", &server.origin).env("caFile", it.authority().display())
    };
    assert!(trusting(&certificate).start().invoke("ask", "").ok);
    assert!(
        trusting(&stranger).start().invoke("ask", "").diagnostics[0]
            .message
            .contains("is not trusted")
    );
}
