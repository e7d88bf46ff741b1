//! An action's `result`.

use axiom_runtime::authority::InvokeOptions;

use super::*;

fn echo() -> Ir {
    shop()
        .with("/actions/note/result", get("x"))
        .action("echo", [])
        .with("/actions/echo/result", get("x"))
}

fn call(user: &str, id: &str, action: &str, x: impl Into<Json>) -> Request<Value> {
    Request::Invoke(request(Some(user), Some(id), action, x))
}

#[test]
fn every_way_to_invoke_gives_the_value() {
    let mut host = start_on(&echo(), MemoryPersistence::default(), |_| ());
    assert_eq!(host.public(call("ann", "1", "note", "a"))["value"], "a");
    let rows =
        host.ask(|authority, reply| authority.request_rows(call("ann", "2", "note", "b"), reply));
    assert_eq!(as_json(rows.get())["value"], "b");
    let (request, options) =
        (request(None, None, "note", "c"), InvokeOptions { dry_run: true, as_system: false });
    let dry_run = host.ask(|authority, reply| authority.invoke(request, options, reply));
    assert_eq!((dry_run.get().value, host.log().len()), (Some("c".into()), 2));
    assert_eq!(host.public(call("ann", "3", "switch", true)).get("value"), None);
}

#[test]
fn a_replay_has_no_value_for_a_caller_whose_claims_have_changed() {
    let mut host = start_on(&echo(), MemoryPersistence::default(), |_| ());
    host.public(call("ann", "1", "echo", "of the first tenant"));
    host.set_claims("ann", "another", "staff");
    let answer = host.public(call("ann", "1", "echo", "of the first tenant"));
    assert_eq!((&answer["ok"], &answer["replayed"]), (&json!(true), &json!(true)));
    assert_eq!(answer.get("value"), None);
}

#[test]
fn a_replay_repeats_the_value_on_any_instance_and_for_its_caller_alone() {
    let mut host = start_on(&echo(), MemoryPersistence::shared(), |_| ());
    for (id, value) in [("1", json!({"list": [1, "two"]})), ("2", Json::Null)] {
        let call = |user| call(user, id, "echo", value.clone());
        host.public(call("ann"));
        for answer in [host.public(call("ann")), host.twin().started().public(call("ann"))] {
            assert_eq!((answer.get("value"), &answer["replayed"]), (Some(&value), &json!(true)));
        }
        assert_eq!(host.public(call("bob")).get("replayed"), None);
    }
    // A database keeps an entry as JSON, in which a null value must not pass for none.
    for (_, entry) in host.outside.stored().entries {
        let read: axiom_runtime::adapter::Entry = from_json(as_json(&entry));
        assert!(as_json(&read) == as_json(&entry) && as_json(&read).to_string().contains("value"));
    }
}

#[test]
fn values_count_against_the_bytes_of_receipts() {
    let mut host = start_on(&echo(), Default::default(), |it| it.max_receipt_bytes = 100_000);
    for id in ["1", "2", "3"] {
        host.public(call("ann", id, "echo", "x".repeat(10_000)));
    }
    assert_eq!(host.outside.stored().entries.len(), 2);
}
