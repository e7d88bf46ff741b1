use super::support::*;
use crate::{Caller, admit};

fn admits(rule: &Json, principal: Json) -> bool {
    let mut app = Ir::new()
        .named("isAllowed", op(get("x.role"), "neq", lit("banned")))
        .named("ignores", lit(true))
        .derived("isWelcome", op(get("axiom_principal.role"), "neq", lit("banned")))
        .action("it", json!({"authorization": rule}))
        .start()
        .holding("rows", json!([{"id": "a"}, {"n": 1}]));
    // A value cached for a plain reader must not answer for a rule.
    app.read("isWelcome");
    let caller = Caller { principal: (&principal).into(), ..Default::default() };
    let Err(denial) = admit(&mut app.state, "it", &caller, &mut app.counter) else {
        return true;
    };
    assert_eq!(denial.message, "The caller may not invoke `it`.");
    false
}

#[test]
fn a_rule_that_turns_on_what_the_caller_lacks_denies() {
    let role = || get("axiom_principal.role");
    let is_banned = || op(role(), "eq", lit("banned"));
    for rule in [
        op(role(), "neq", lit("banned")),
        not(is_banned()),
        not(call("one-of", [role(), lit("banned")])),
        op(call("lowercase", [role()]), "neq", lit("banned")),
        json!({"kind": "conditional", "condition": is_banned(), "whenTrue": lit(false), "whenFalse": lit(true)}),
        op(lit(true), "and", not(is_banned())),
        not(op(is_banned(), "or", lit(false))),
        not(each("some", get("rows"), "r", op(get("r.id"), "eq", role()))),
        each("every", get("rows"), "r", op(get("r.id"), "neq", role())),
        use_of("isAllowed", get("axiom_principal")),
        get("isWelcome"),
        op(get("axiom_principal.team.name"), "neq", lit("banned")),
    ] {
        assert!(admits(&rule, json!({"role": "guest", "team": {"name": "blue"}})), "{rule}");
        for stranger in [Json::Null, json!({}), json!({"role": null, "team": {}})] {
            assert!(!admits(&rule, stranger.clone()), "{stranger} passes {rule}");
        }
    }
}

#[test]
fn a_rule_that_holds_whoever_calls_admits_a_stranger() {
    let role = || get("axiom_principal.role");
    for rule in [
        lit(true),
        op(op(role(), "eq", lit("admin")), "or", lit(true)),
        not(op(role(), "and", lit(false))),
        not(call("required", [get("axiom_principal")])),
        call("is-empty", [role()]),
        op(call("coalesce", [role(), lit("guest")]), "eq", lit("guest")),
        each("some", lit([0, 1]), "i", op(get("i"), "or", role())),
        use_of("ignores", role()),
    ] {
        assert!(admits(&rule, Json::Null), "{rule}");
    }
}

#[test]
fn a_nested_action_checks_its_own_authorization_but_not_its_sources() {
    let inner = json!({
        "authorization": op(get("axiom_principal.role"), "eq", lit("admin")),
        "invocation": {"allowedSources": ["system"]},
        "operations": [set(whole("limit"), lit(1))],
    });
    let mut app = Ir::new().action("inner", inner).does("outer", [invoke("inner")]).start();
    assert_eq!(app.codes("outer", 0), ["AUTHORIZATION_DENIED"]);
    app.principal = (&json!({"role": "admin"})).into();
    assert_eq!(app.codes("outer", 0), NONE);
}

#[test]
fn an_action_with_queries_cannot_be_nested() {
    let query = json!({"kind": "blob-metadata", "storageId": "files", "blobKey": lit("k"), "bindAs": "file"});
    let mut app = Ir::new().does("inner", [query]).does("outer", [invoke("inner")]).start();
    assert_eq!(app.codes("outer", 0), ["UNSUPPORTED_OPERATION"]);
}
