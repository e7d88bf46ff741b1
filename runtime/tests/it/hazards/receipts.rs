//! Requests that are sent again under the same id.

use axiom_runtime::authority::InvokeOptions;

use super::*;

fn note(host: &mut Host, user: &str, id: &str, text: &str) -> Answer {
    host.send(request(Some(user), Some(id), "note", text))
}

#[test]
fn a_replay_is_exact_in_memory_and_current_after_a_restart() {
    let mut host = Ir::new().start();
    note(&mut host, "ann", "r", "secret");
    host.invoke("note", "later");
    let replay = |host: &mut Host| {
        let answer = note(host, "ann", "r", "secret").get();
        assert_eq!((answer.ok, answer.replayed, answer.revision), (true, true, 1));
        as_json(answer.changes)
    };
    assert_eq!(replay(&mut host), json!({"log": ["secret"]}));
    host.crash();
    assert_eq!(replay(&mut host), json!({"log": ["secret", "later"]}));
    let entries = host.outside.stored().entries;
    assert!(entries.len() == 1 && !format!("{entries:?}").contains("secret"), "{entries:?}");
}

#[test]
fn a_receipt_is_stored_with_its_change() {
    let mut host = Ir::new().start();
    host.port.set(Call::Commit, Mode::FailAfter);
    assert_eq!(note(&mut host, "ann", "r", "a").code(), "PERSISTENCE_FAILED");
    host.crash();
    assert!(note(&mut host, "ann", "r", "a").get().replayed);
    assert_eq!(host.log(), ["a"]);
}

#[test]
fn refusals_evict_only_the_refusals_of_their_caller() {
    let mut host =
        Ir::new().only_while_open("note").start_with(|settings| settings.refusals_per_caller = 2);
    note(&mut host, "bob", "commit", "a");
    switch(&mut host, false);
    note(&mut host, "ann", "1", "a");
    for id in ["1", "2", "3"] {
        assert!(!note(&mut host, "bob", id, "a").get().replayed);
    }
    assert!(note(&mut host, "bob", "commit", "a").get().replayed);
    assert!(note(&mut host, "ann", "1", "a").get().replayed);
    assert!(note(&mut host, "bob", "2", "a").get().replayed);
    assert!(!note(&mut host, "bob", "1", "a").get().replayed);
}

#[test]
fn the_receipt_of_a_commit_lasts_a_day_however_many_follow() {
    const DAY_MS: f64 = 24.0 * 3_600_000.0;
    let mut host = Ir::new().start();
    let flip = |host: &mut Host, id: &str| {
        host.send(request(Some("ann"), Some(id), "switch", true)).get().replayed
    };
    flip(&mut host, "mine");
    host.advance(DAY_MS);
    (0..1000).for_each(|number| _ = flip(&mut host, &number.to_string()));
    host.crash();
    assert!(flip(&mut host, "mine"));
    host.advance(1.0);
    flip(&mut host, "next");
    assert_eq!(host.outside.stored().entries.len(), 1001);
    assert!(!flip(&mut host, "mine") && host.reported(ReportKind::ReceiptsEvicted).is_empty());
}

#[test]
fn receipts_past_their_bytes_go_oldest_first_and_that_is_reported_once_a_minute() {
    let mut host = Ir::new().start_with(|settings| settings.max_receipt_bytes = 2000);
    (0..10).for_each(|number| drop(note(&mut host, "ann", &number.to_string(), "a")));
    let kept: Vec<_> =
        host.outside.stored().entries.into_iter().map(|(key, _)| key.key.to_string()).collect();
    assert!(
        kept.len() == 3 && kept.iter().all(|id| ["7", "8", "9"].contains(&id.as_str())),
        "{kept:?}"
    );
    assert_eq!(host.reported(ReportKind::ReceiptsEvicted).len(), 1);
}

#[test]
fn the_values_that_receipts_hold_are_bounded() {
    let mut host = Ir::new().start();
    let long = "x".repeat(1 << 20);
    (0..3).for_each(|number| drop(note(&mut host, "ann", &number.to_string(), &long)));
    host.invoke("note", "later");
    let replayed_rows = |host: &mut Host, id| {
        as_json(note(host, "ann", id, &long).get().changes)["log"].as_array().unwrap().len()
    };
    assert_eq!((replayed_rows(&mut host, "0"), replayed_rows(&mut host, "2")), (4, 3));
}

#[test]
fn the_system_shares_no_request_id_with_anonymous_callers() {
    let mut host = Ir::new().start();
    let as_system = |host: &mut Host, id, action| {
        let options = InvokeOptions { as_system: true, ..InvokeOptions::default() };
        host.ask(|authority, reply| {
            authority.invoke(request(None, Some(id), action, "a"), options, reply)
        })
        .get()
    };
    assert!(as_system(&mut host, "1", "record").ok);
    assert_eq!(
        host.send(request(None, Some("1"), "record", "a")).code(),
        "INVOCATION_SOURCE_NOT_ALLOWED"
    );
    host.send(request(None, Some("2"), "note", "squatter"));
    assert!(as_system(&mut host, "2", "record").ok);
    assert!(as_system(&mut host, "2", "record").replayed);
}

#[test]
fn an_id_is_refused_for_another_action_or_other_arguments() {
    let mut host = Ir::new().start();
    note(&mut host, "ann", "r", "a");
    for _ in 0..2 {
        assert_eq!(note(&mut host, "ann", "r", "b").code(), "REQUEST_ID_REUSED");
        assert_eq!(
            host.send(request(Some("ann"), Some("r"), "order", "a")).code(),
            "REQUEST_ID_REUSED"
        );
        host.crash();
    }
    assert_eq!(host.log(), ["a"]);
}

#[test]
fn a_passing_failure_is_not_replayed() {
    for call in [Call::Query, Call::Commit] {
        let mut host = Ir::new().start();
        let ask = || request(None, Some("r"), "ask", "a");
        host.port.set(call, Mode::Fail);
        assert!(!host.send(ask()).get().ok);
        host.release(call);
        let answer = host.send(ask()).get();
        assert!(answer.ok && !answer.replayed, "{call:?}: {answer:?}");
        assert_eq!(host.log(), ["a"]);
    }
}

#[test]
fn the_refusal_of_an_action_is_kept_and_moves_no_revision() {
    let mut host = Ir::new().only_while_open("note").start();
    switch(&mut host, false);
    assert_eq!(note(&mut host, "ann", "r", "a").code(), "PRECONDITION_FAILED");
    host.crash();
    assert_eq!(host.authority.revision(), 1);
    switch(&mut host, true);
    assert_eq!(note(&mut host, "ann", "r", "a").code(), "PRECONDITION_FAILED");
}
