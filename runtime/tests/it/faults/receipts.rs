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
fn a_caller_can_evict_only_their_own_receipts() {
    let mut host = Ir::new().start_with(|settings| settings.receipts_per_caller = 2);
    note(&mut host, "ann", "1", "a");
    for id in ["1", "2", "3"] {
        assert!(!note(&mut host, "bob", id, "a").get().replayed);
    }
    assert!(note(&mut host, "ann", "1", "a").get().replayed);
    assert!(note(&mut host, "bob", "2", "a").get().replayed);
    assert!(!note(&mut host, "bob", "1", "a").get().replayed);
}

#[test]
fn the_system_shares_no_request_id_with_anonymous_callers() {
    let mut host = Ir::new().start();
    let as_system = |host: &mut Host, id, action| {
        let options = InvokeOptions { as_system: true, ..InvokeOptions::default() };
        host.ask(|authority, reply| authority.invoke(request(None, Some(id), action, "a"), options, reply)).get()
    };
    assert!(as_system(&mut host, "1", "record").ok);
    assert_eq!(host.send(request(None, Some("1"), "record", "a")).code(), "INVOCATION_SOURCE_NOT_ALLOWED");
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
        assert_eq!(host.send(request(Some("ann"), Some("r"), "order", "a")).code(), "REQUEST_ID_REUSED");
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
