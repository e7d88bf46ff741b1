//! The bounds of `serverTelemetry`, and its traces.

use axiom_runtime::telemetry::Span;

use super::*;

const PARENT: &str = "00-1f2e3d4c5b6a79880123456789abcdef-00c0ffee00c0ffee-01";

fn seen(host: &Host) -> Json {
    as_json(host.authority.telemetry().snapshot())
}

fn column(rows: &Json, key: &str) -> Json {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn series_and_events_stay_within_their_bounds() {
    let ir = Ir::new().with("/subscriptions", json!([]));
    let mut host = ir.start_under(json!({"serverTelemetry": {"maxSeries": 2, "maxEvents": 3}}));
    for action in ["note", "ask", "note"] {
        host.invoke(action, "a");
    }
    assert_eq!(
        (column(&seen(&host)["series"], "count"), &seen(&host)["overflow"]),
        (json!([1, 2]), &json!(0))
    );
    host.invoke("switch", true);
    host.invoke("s3cret", "s3cret");
    let seen = seen(&host);
    assert_eq!(
        (column(&seen["series"], "subject"), &seen["overflow"]),
        (json!(["ask", "note"]), &json!(2))
    );
    assert_eq!(column(&seen["events"], "subject"), json!(["note", "switch", ""]));
}

#[test]
fn without_the_policy_nothing_is_kept_or_sent() {
    let mut host = Ir::new().start();
    host.invoke("order", "a");
    assert_eq!((seen(&host), host.outside.effects.lock()[0].trace), (Json::Null, None));
}

#[test]
fn a_trace_follows_an_effect_across_a_crash_to_its_outcome() {
    let mut host = Ir::new().start_under(json!({"serverTelemetry": {}}));
    host.port.set(Call::Effect, Mode::Hold);
    let order = request(None, None, "order", "a");
    host.ask(|it, reply| {
        it.traced(Span::parse(PARENT), |it| it.invoke(order, Default::default(), reply))
    })
    .get();
    let action = seen(&host)["events"][0].take();
    assert_eq!(action["parentSpanId"], PARENT[36..52]);
    host.crash();
    let events = seen(&host)["events"].take();
    assert_eq!(column(&events, "subject"), json!(["send", "conclude"]));
    assert_eq!(column(&events, "traceId"), json!([PARENT[3..35], PARENT[3..35]]));
    assert_eq!(column(&events, "parentSpanId"), json!([action["spanId"], action["spanId"]]));
    let sent = host.outside.effects.lock()[0].trace.unwrap().to_string();
    assert_eq!(sent, PARENT.replace(&PARENT[36..52], events[0]["spanId"].as_str().unwrap()));

    host.invoke("note", "a");
    assert_ne!(seen(&host)["events"][2]["traceId"], PARENT[3..35]);
}

#[test]
fn only_a_well_formed_traceparent_is_taken() {
    let later = format!("01{}-more", &PARENT[2..]);
    assert_eq!([PARENT, &later].map(|text| Span::parse(text).unwrap().to_string()), [PARENT; 2]);
    for text in [
        PARENT.to_uppercase(),
        format!("{PARENT}-more"),
        format!("ff{}", &PARENT[2..]),
        PARENT.replace(&PARENT[3..35], &"0".repeat(32)),
        PARENT.replace(&PARENT[36..52], &"0".repeat(16)),
        PARENT.replace("-1f", "-+f"),
        PARENT.replace("-1f", "-é"),
        PARENT[..54].into(),
        String::new(),
    ] {
        assert_eq!(Span::parse(&text), None, "{text}");
    }
}
