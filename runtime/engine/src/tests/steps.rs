//! What `step` does before an action runs: admission, arguments and questions.

use axiom_schema::{Diagnostic, Id};

use super::support::*;
use crate::{Call, Caller, Detail, Question, Step, Value, Waiting, step};

fn outcome(step: Step) -> String {
    match step {
        Step::Refused(diagnostics) => format!("refused {}", diagnostics[0].code),
        Step::Asks(..) => "asks".into(),
        Step::Aborted(diagnostic) => format!("aborted {}", diagnostic.code),
        Step::Failed(diagnostics) => format!("failed {}", diagnostics[0].code),
        Step::Applied(_) => "applied".into(),
    }
}

fn resume(app: &mut App, waiting: Box<Waiting>) -> String {
    outcome(step(&mut app.state, Call::resume(waiting, &mut app.counter)))
}

fn asked(app: &mut App, action: &str, x: impl Into<Json>) -> (Box<Waiting>, Question) {
    match app.step(action, x, Detail::Nothing) {
        Step::Asks(waiting, question) => (waiting, question),
        other => panic!("{other:?}"),
    }
}

/// `fetch` stores the answer to a query in `limit`, and is authorized while `limit` is below 10.
fn fetching() -> App {
    let query = json!({
        "kind": "integration-query", "operationId": "look", "arguments": {"for": get("x")},
        "bindAs": "seen",
    });
    let fetch = json!({
        "authorization": op(get("limit"), "lt", lit(10)),
        "operations": [query, set(whole("limit"), get("seen"))],
    });
    Ir::new().action("fetch", fetch).does("put", [set(whole("limit"), get("x"))]).start()
}

#[test]
fn the_source_then_the_sign_in_then_the_arguments_then_the_rule_are_checked() {
    let mut app = Ir::new()
        .action("internal", json!({"invocation": {"allowedSources": ["system"]}}))
        .action("open", json!({}))
        .action("closed", json!({"authorization": lit(false)}))
        .start();
    let stranger = Caller { anonymous_needs_rule: true, ..Caller::default() };
    let system = Caller { is_system: true, ..stranger.clone() };
    let (fitting, undeclared) = (Value::Null, Value::from(&json!({"y": 1})));
    for (action, arguments, caller, expected) in [
        ("missing", &fitting, &system, "refused UNKNOWN_SERVER_ACTION"),
        ("internal", &undeclared, &stranger, "refused INVOCATION_SOURCE_NOT_ALLOWED"),
        ("internal", &fitting, &system, "applied"),
        ("open", &undeclared, &stranger, "refused AUTHORIZATION_DENIED"),
        ("open", &fitting, &Caller::default(), "applied"),
        ("closed", &undeclared, &stranger, "refused ARGUMENT_TYPE_MISMATCH"),
        ("closed", &fitting, &system, "refused AUTHORIZATION_DENIED"),
    ] {
        let call = Call::new(action, arguments, caller, &mut app.counter);
        assert_eq!(outcome(step(&mut app.state, call)), expected, "{action} for {caller:?}");
    }
}

#[test]
fn a_query_comes_out_as_data_and_each_clone_can_take_another_answer() {
    let mut app = fetching();
    let (waiting, question) = asked(&mut app, "fetch", "it");
    let expected = Question::Integration {
        operation_id: Id::new("look"),
        arguments: [("for", "it".into())].into_iter().collect(),
        timeout_ms: None,
        companions: Vec::new(),
    };
    assert_eq!(question, expected);
    assert_eq!(resume(&mut app, waiting.clone()), "asks");
    for (answer, expected, limit) in [
        (Ok(3.0.into()), "applied", 3),
        (Ok("three".into()), "failed TYPE_MISMATCH", 0),
        (Err(Diagnostic::error("INTEGRATION_TIMEOUT", "")), "aborted INTEGRATION_TIMEOUT", 0),
    ] {
        let (mut app, mut waiting) = (app.clone(), waiting.clone());
        waiting.answer(answer);
        assert_eq!(resume(&mut app, waiting), expected);
        assert_eq!(app.json("limit"), limit);
    }
}

#[test]
fn a_call_that_resumes_on_other_data_is_authorized_again() {
    let mut app = fetching();
    let mut sibling = app.clone();
    // Both have had one action, so they could not be told apart by a count.
    app.run("put", 1).unwrap();
    sibling.run("put", 10).unwrap();
    let (mut waiting, _) = asked(&mut app, "fetch", "it");
    waiting.answer(Ok(3.0.into()));
    assert_eq!(resume(&mut sibling, waiting.clone()), "refused AUTHORIZATION_DENIED");
    let undo = app.run("put", 10).unwrap().undo;
    assert_eq!(resume(&mut app, waiting.clone()), "refused AUTHORIZATION_DENIED");
    app.state.undo(undo);
    assert_eq!(resume(&mut app, waiting), "applied");
}

#[test]
fn a_blob_among_the_arguments_needs_the_consent_of_the_outside() {
    let mut ir = Ir::new().does("attach", [set(whole("limit"), lit(1))]);
    ir.0["storages"] = json!([{"id": "files", "blobEntityId": "part"}]);
    ir.0["actions"]["attach"]["parameters"][0]["valueType"] =
        json!({"kind": "entity", "entityId": "row"});
    let mut app = ir.start();
    let (waiting, question) = asked(&mut app, "attach", json!({"id": "a", "parts": [{"id": "b"}]}));
    assert_eq!((question, waiting.blob_references().len()), (Question::BlobAccess, 1));
    for (is_granted, expected, limit) in
        [(false, "aborted BLOB_ACCESS_DENIED", 0), (true, "applied", 1)]
    {
        let mut waiting = waiting.clone();
        waiting.answer_blob_access(is_granted);
        assert_eq!(resume(&mut app, waiting), expected);
        assert_eq!(app.json("limit"), limit);
    }
}

#[test]
fn an_answer_too_many_does_not_reach_the_action() {
    let query = json!({"kind": "integration-query", "operationId": "look", "bindAs": "seen"});
    let found = each("find", lit([7]), "member", get("member"));
    let mut app = Ir::new().does("fetch", [query, set(whole("limit"), found)]).start();
    let (mut waiting, _) = asked(&mut app, "fetch", 0);
    waiting.answer(Ok(1.0.into()));
    waiting.answer(Ok(0.0.into()));
    assert_eq!(resume(&mut app, waiting), "applied");
    assert_eq!(app.json("limit"), 7);
}
