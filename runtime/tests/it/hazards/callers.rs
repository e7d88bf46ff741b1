//! Whose call it is, and what a client may do and learn.

use axiom_runtime::adapter::Upload;
use axiom_runtime::authority::public_diagnostic;
use axiom_schema::protocol::{EventRequest, InvokeRequest, Request};

use super::*;

fn as_client(host: &mut Host, action: &str, x: impl Into<Json>) -> Json {
    host.public(Request::Invoke(request(None, None, action, x)))
}

fn caller_or_nobody() -> Json {
    json!({"kind": "call", "function": "coalesce", "arguments": [get("axiom_principal.name"), lit("nobody")]})
}

#[test]
fn a_client_cannot_raise_an_event() {
    let mut host = Ir::new().start();
    let forged = EventRequest { event_id: "heard".into(), payload: (&message("forged")).into() };
    assert_eq!(host.public(Request::Event(forged))["diagnostics"][0]["code"], "MALFORMED_REQUEST");
    assert_eq!(webhook(&mut host, "verified").get().status, Applied);
    assert_eq!(host.log(), ["verified"]);
}

#[test]
fn a_client_learns_nothing_of_the_parameters_of_a_system_action() {
    let mut host =
        Ir::new().with("/actions/record/parameters/0/valueType", primitive("string")).start();
    let (fitting, unfit) = (as_client(&mut host, "record", "a"), as_client(&mut host, "record", 1));
    assert_eq!(fitting["diagnostics"][0]["code"], "INVOCATION_SOURCE_NOT_ALLOWED");
    assert_eq!(unfit, fitting);
}

#[test]
fn an_action_id_is_looked_up_exactly() {
    let mut host = Ir::new().start();
    for id in ["constructor", "__proto__", "Note", "note ", "log", ""] {
        assert_eq!(host.invoke(id, "a").code(), "UNKNOWN_SERVER_ACTION", "{id}");
    }
}

#[test]
fn an_action_keeps_its_caller_while_another_downloads() {
    let mut host = Ir::new().action("sign", [query(), push("log", caller_or_nobody())]).start();
    host.attach("text");
    host.port.set(Call::Query, Mode::Hold);
    let signing = host.invoke_as("bob", "sign", "");
    assert_eq!(host.download(Some("ann"), "blob-1").unwrap(), "text");
    host.release(Call::Query);
    assert_eq!((signing.code(), host.log()), ("ok".into(), vec!["bob".into()]));
}

#[test]
fn triggers_and_subscriptions_never_see_the_last_caller() {
    let ir = Ir::new()
        .with("/triggers/0/arguments/x", caller_or_nobody())
        .with("/triggers/0/enabledWhen", op(caller_or_nobody(), "eq", lit("nobody")))
        .with("/subscriptions/0/arguments", json!({"who": caller_or_nobody()}))
        .with("/subscriptions/0/lifecycle", json!({"autoStart": false}));
    let mut host = ir.start();
    host.invoke_as("ann", "note", "first");
    assert!(host.authority.activate("feed"));
    host.authority.settle();
    host.invoke_as("ann", "note", "second");
    host.deliver("a");
    assert_eq!(host.log(), ["first", "second", "nobody"]);
    assert_eq!(host.port.feeds.lock()[0].0.arguments.get("who"), Some(&"nobody".into()));
}

#[test]
fn a_right_that_is_lost_during_a_query_is_lost() {
    let mut host = Ir::new().with("/actions/ask/authorization", get("open")).start();
    host.port.set(Call::Query, Mode::Hold);
    let asking = host.invoke("ask", "a");
    switch(&mut host, false);
    host.release(Call::Query);
    assert_eq!(asking.code(), "AUTHORIZATION_DENIED");
}

#[test]
fn a_client_never_reads_the_words_of_a_provider() {
    let inspect = json!({"kind": "blob-metadata", "storageId": "store", "blobKey": get("x"), "bindAs": "file"});
    let ir = Ir::new().action("inspect", [inspect]);
    for (call, action, code) in [
        (Call::Query, "ask", "INTEGRATION_QUERY_FAILED"),
        (Call::BlobMetadata, "inspect", "BLOB_METADATA_FAILED"),
        (Call::Commit, "note", "PERSISTENCE_FAILED"),
        (Call::Authenticate, "note", "AUTHENTICATION_FAILED"),
    ] {
        let mut host = ir.start();
        host.port.set(call, Mode::Fail);
        assert!(
            host.invoke(action, "a").get().diagnostics[0].message.contains(PROVIDER_WORDS),
            "{call:?}"
        );
        let answer = as_client(&mut host, action, "a");
        assert_eq!(answer["diagnostics"][0]["code"], code);
        assert!(!answer.to_string().contains(PROVIDER_WORDS), "{answer}");
    }
    let mut host = ir.start();
    host.port.set(Call::BlobStage, Mode::Fail);
    let refusal =
        host.stage(Some("ann"), Upload::new("text/plain", std::io::empty())).get().unwrap_err();
    assert!(refusal.message.contains(PROVIDER_WORDS));
    assert!(!as_json(public_diagnostic(refusal)).to_string().contains(PROVIDER_WORDS));
}

#[test]
fn a_client_never_reads_the_identity_of_a_hidden_row() {
    let users = json!({"id": "users", "valueType": list_of(entity("user")), "initialValue": [{"name": "secret"}]});
    let frozen = json!({
        "id": "frozen", "entityId": "user", "previousScopeId": "old", "proposedScopeId": "new", "expression": lit(false),
    });
    let ir = Ir::new().add("states", users).add("transitionConstraints", frozen);
    let mut host = ir.action("clear", [set(state("users"), lit(json!([])))]).start();
    assert!(as_json(host.invoke("clear", "").get()).to_string().contains("secret"));
    let answer = as_client(&mut host, "clear", "");
    assert_eq!(answer["diagnostics"][0]["code"], "TRANSITION_CONSTRAINT_VIOLATION");
    assert!(!answer.to_string().contains("secret"), "{answer}");
}

#[test]
fn a_deployment_can_hide_state_from_anonymous_callers() {
    let mut host = Ir::new().start_with(|settings| settings.requires_principal = true);
    assert_eq!(as_json(host.invoke_as("ann", "note", "a").get().changes), json!({"log": ["a"]}));
    let answer = as_client(&mut host, "note", "b");
    assert_eq!((&answer["ok"], &answer["changes"]), (&json!(true), &json!({})));
    assert_eq!(host.snapshot(None)["diagnostics"][0]["code"], "AUTHORIZATION_DENIED");
    assert_eq!(host.snapshot(Some("ann"))["snapshot"]["states"]["log"], json!(["a", "b"]));
}

#[test]
fn a_receipt_from_before_state_was_hidden_shows_none_of_it() {
    let (ir, mut settings) = (Ir::new(), Settings::default());
    let named = || -> InvokeRequest<_> { request(None, Some("r"), "note", "a") };
    let mut open = ir.start();
    open.send(named());
    settings.requires_principal = true;
    let mut closed = Host::new(ir.admit().unwrap(), open.outside, settings).started();
    closed.invoke_as("ann", "note", "secret");
    let replay = closed.send(named()).get();
    assert_eq!((replay.replayed, as_json(replay.changes)), (true, json!({})));
}
