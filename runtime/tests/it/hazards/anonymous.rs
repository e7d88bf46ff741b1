//! What a server lets a caller without a credential reach.

use axiom_runtime::adapter::MemoryPersistence;

use super::*;

/// `note` has no rule, and `order` admits everyone. So it is with the two streams of states, and
/// the two of an event.
fn server(change: impl FnOnce(&mut Settings)) -> Host {
    let streams = json!([
        {"path": "/a", "transport": "sse", "stateIds": ["log"]},
        {"path": "/b", "transport": "sse", "stateIds": ["log"], "authorization": lit(true)},
        {"path": "/c", "transport": "sse", "eventId": "heard"},
        {"path": "/d", "transport": "sse", "eventId": "heard", "authorization": lit(true)},
    ]);
    let program = Ir::new()
        .with("/actions/order/authorization", lit(true))
        .admit_with(&json!({"streamPolicy": streams}));
    let mut settings = Settings::for_server(&program);
    change(&mut settings);
    Host::new(program, Outside::new(MemoryPersistence::default()), settings).started()
}

fn open_streams(host: &mut Host, user: Option<&str>) -> [bool; 4] {
    [0, 1, 2, 3].map(|stream| {
        host.ask(|authority, reply| {
            authority.admit_listener(stream, user.map(Into::into), false, reply)
        })
        .get()
        .is_ok()
    })
}

#[test]
fn they_read_nothing_and_reach_only_what_a_rule_opens() {
    let mut host = server(|_| ());
    assert_eq!(host.snapshot(None)["diagnostics"][0]["code"], "AUTHORIZATION_DENIED");
    assert_eq!(host.invoke("note", "a").code(), "AUTHORIZATION_DENIED");
    let answer = host.invoke("order", "b").get();
    assert!(answer.ok && answer.changes.0.is_empty(), "{answer:?}");
    assert_eq!(open_streams(&mut host, None), [false, true, false, true]);

    assert_eq!(open_streams(&mut host, Some("ann")), [true; 4]);
    assert_eq!(host.invoke_as("ann", "note", "c").code(), "ok");
    assert_eq!(host.deliver("d").get().status, Applied);
    assert_eq!(host.snapshot(Some("ann"))["snapshot"]["states"]["log"], json!(["b", "c", "d"]));
}

#[test]
fn opening_the_states_opens_nothing_else() {
    let mut host = server(|settings| settings.requires_principal = false);
    assert_eq!(host.snapshot(None)["snapshot"]["states"]["log"], json!([]));
    assert_eq!(host.invoke("note", "a").code(), "AUTHORIZATION_DENIED");
    assert_eq!(open_streams(&mut host, None), [true, true, false, true]);
    host.port.set(Call::Authenticate, Mode::Fail);
    assert_eq!(host.snapshot(Some("forged"))["diagnostics"][0]["code"], "AUTHENTICATION_FAILED");
}
