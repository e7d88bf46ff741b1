//! What a live query tells, and when.

use super::*;

#[test]
fn a_stream_tells_each_change_and_is_silent_otherwise() {
    let mut host = start();
    host.write("ann", "add", order("x", "a", 2));
    let [mut rows, mut statuses, mut groups] =
        ["by_total", "statuses", "by_status"].map(|query| host.listen("ann", query));
    host.write("ann", "add", order("y", "a", 1));
    let insert = json!({"kind": "insert", "key": "y", "index": 1, "value": order("y", "a", 1)});
    assert_eq!(
        rows.read()[0]["delta"],
        json!({"fromRevision": 1, "toRevision": 2, "changes": [insert]})
    );
    assert_eq!(statuses.kinds(), ["reset"]);
    let reset = groups.read().remove(0);
    assert_eq!(
        (&reset["rows"], &reset["keys"]),
        (&json!([{"count": 2, "sum": 3}]), &json!([["open"]]))
    );

    host.write("bob", "add", order("other", "b", 5));
    host.write("ann", "put", order("y", "a", 1));
    host.write("ann", "put", order("y", "a", 3));
    let update = json!({"kind": "update", "key": "y", "value": order("y", "a", 3)});
    let changes = json!([update, {"kind": "move", "key": "x", "index": 1}]);
    let told: Vec<_> = rows.read().iter().map(|message| message["delta"].clone()).collect();
    assert_eq!(told, [json!({"fromRevision": 2, "toRevision": 5, "changes": changes})]);
    assert!(statuses.read().is_empty());
}

#[test]
fn only_a_durable_result_is_told() {
    let mut host = start();
    let mut listener = host.listen("ann", "by_total");
    host.port.set(Call::Commit, Mode::Hold);
    host.invoke_as("ann", "add", order("kept", "a", 1));
    host.invoke_as("ann", "add", order("lost", "a", 2));
    assert_eq!(listener.ids(), "");
    host.release_one(Call::Commit);
    assert_eq!(listener.ids(), "kept");
    host.port.take(Call::Commit).unwrap().fail();
    host.release(Call::Commit);
    assert!(listener.read().is_empty());
}

#[test]
fn a_backlog_past_its_limit_becomes_one_reset() {
    let mut host = start();
    host.write("ann", "add", order("x", "a", 0));
    let mut listener = host.open("ann", "by_total", None).unwrap();
    for total in 1..=256 {
        host.write("ann", "put", order("x", "a", total));
    }
    assert_eq!(host.authority.inspect_live_queries()[0].pending, 257);
    for total in [257, 258] {
        host.write("ann", "put", order("x", "a", total));
    }
    assert_eq!(listener.kinds(), ["initial", "reset", "update"]);
    assert_eq!(as_json(&listener.rows), json!([order("x", "a", 258)]));
}

#[test]
fn no_data_follows_a_denial_and_none_is_told_before_the_check() {
    let mut host = start();
    let [mut banned, mut other] = ["ann", "amy"].map(|user| host.listen(user, "by_total"));
    host.set_claims("ann", "a", "banned");
    host.port.set(Call::Authenticate, Mode::Hold);
    host.invoke_as("amy", "add", order("x", "a", 1));
    host.release_one(Call::Authenticate);
    assert!(host.authority.revision() == 1 && other.read().is_empty());
    host.release(Call::Authenticate);
    assert_eq!(banned.kinds(), ["AUTHORIZATION_DENIED", "closed"]);
    assert_eq!((other.ids(), host.authority.live_totals().streams), ("x".into(), 1));
}

#[test]
fn the_timer_finds_a_changed_claim_and_a_credential_that_has_run_out() {
    let mut host = start();
    host.write("ann", "add", order("of-a", "a", 1));
    host.write("bob", "add", order("of-b", "b", 1));
    let mut listener = host.listen("ann", "by_total");
    let old_cursor = listener.cursor.clone();
    host.set_claims("ann", "b", "staff");
    host.advance(5000.0);
    assert_eq!((listener.kinds(), listener.ids()), (vec!["update".into()], "of-b".into()));
    assert_eq!(
        refusal(host.open("ann", "by_total", Some(&old_cursor))),
        "LIVE_QUERY_CURSOR_INVALID"
    );
    assert!(host.open("ann", "by_total", Some(&listener.cursor)).is_ok());
    host.write("bob", "add", order("next", "b", 0));
    assert_eq!(listener.ids(), "of-b next");

    host.port.set(Call::Authenticate, Mode::Fail);
    host.advance(5000.0);
    let last = listener.read();
    assert_eq!(
        (&last[0]["code"], &last[1]["kind"]),
        (&json!("AUTHORIZATION_DENIED"), &json!("closed"))
    );
    assert!(!json!(last).to_string().contains(PROVIDER_WORDS));
    assert_eq!((host.timers.next_due_ms(), host.authority.live_totals().results), (None, 0));
}

#[test]
fn a_resumed_stream_begins_with_a_reset_under_its_old_id() {
    let [mut first, mut second] = fleet(|_| ());
    let _earlier = first.listen("ann", "sum");
    let Listener { stream, cursor, .. } = first.listen("ann", "by_total");
    first.write("ann", "add", order("x", "a", 1));
    let mut resumed = second.open("ann", "by_total", Some(&cursor)).unwrap();
    assert_eq!((resumed.kinds(), resumed.ids()), (vec!["reset".into()], "x".into()));
    assert_eq!([stream.subscription_id(), resumed.stream.subscription_id()], ["live_2"; 2]);

    first.set_claims("eve", "a", "banned");
    for (user, query, cursor, code) in [
        ("eve", "missing", "forged", "LIVE_QUERY_CURSOR_INVALID"),
        ("eve", "missing", &cursor, "QUERY_NOT_FOUND"),
        ("eve", "by_total", &cursor, "AUTHORIZATION_DENIED"),
        ("amy", "by_total", &cursor, "LIVE_QUERY_CURSOR_INVALID"),
        ("ann", "unsorted", &cursor, "LIVE_QUERY_CURSOR_INVALID"),
    ] {
        assert_eq!(refusal(second.open(user, query, Some(cursor))), code);
    }
    let changed = shop().action("new", []).admit().unwrap();
    let mut upgraded = Host::new(changed, first.outside.clone(), Settings::default()).started();
    let refused = upgraded.open("ann", "by_total", Some(&cursor));
    assert_eq!(refusal(refused), "LIVE_QUERY_CURSOR_INCOMPATIBLE");
}

#[test]
fn a_shared_store_is_polled_while_a_stream_is_open_and_an_outage_is_told_once() {
    let [mut writer, mut reader] = fleet(|_| ());
    let polls_in_900_ms = |host: &mut Host| {
        let before = host.port.count(Call::Commit);
        host.advance(900.0);
        host.port.count(Call::Commit) - before
    };
    assert_eq!(polls_in_900_ms(&mut reader), 0);
    reader.advance(100.0);
    let mut listener = reader.listen("ann", "by_total");
    assert_eq!(polls_in_900_ms(&mut reader), 3);
    writer.write("ann", "add", order("x", "a", 2));
    reader.advance(250.0);
    assert_eq!(listener.ids(), "x");

    reader.port.set(Call::Commit, Mode::Fail);
    writer.write("ann", "add", order("y", "a", 1));
    for expected in [&["LIVE_QUERY_EVALUATION_FAILED"][..], &[]] {
        reader.advance(1000.0);
        assert_eq!(listener.kinds(), expected);
    }
    reader.release(Call::Commit);
    reader.advance(250.0);
    assert_eq!(listener.ids(), "x y");
}

#[test]
fn a_stop_or_a_crash_ends_every_stream() {
    for end in [Host::crash, |host: &mut Host| host.stop().get()] {
        let mut host = start();
        let mut listener = host.listen("ann", "by_total");
        end(&mut host);
        assert_eq!(listener.kinds(), ["AUTHORITY_STOPPED", "closed"]);
    }
}
