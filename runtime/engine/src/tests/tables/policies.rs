//! Read policies and authorization policies fail closed.

use super::*;

fn sees(predicate: Json, principal: Json) -> bool {
    let app = shop().read_policy(predicate).query("q", json!({})).start().signed_in(principal);
    app.holding("orders", json!([{"id": "o"}])).ids("q", json!({})) == "o"
}

#[test]
fn a_claim_that_the_caller_lacks_hides_the_row() {
    let not_banned = not(op(get("axiom_principal.role"), "eq", lit("banned")));
    assert!(sees(not_banned.clone(), ann()));
    for principal in [Json::Null, json!({"id": "bob"}), json!({"id": "bob", "role": null})] {
        assert!(!sees(not_banned.clone(), principal.clone()));
        assert!(!sees(eq("p.org", "axiom_principal.org"), principal.clone()));
        assert!(sees(op(not_banned.clone(), "or", lit(true)), principal));
    }
}

fn guarded(allow: Json) -> Ir {
    let mut ir = shop()
        .query("q", json!({"authorizationPolicy": "allow"}))
        .action("act", json!({"authorizationPolicy": "allow"}))
        .does("outer", [invoke("act")]);
    ir.0["authorizationPolicies"] = json!([{"id": "allow", "allow": allow}]);
    ir
}

fn reason(ir: &Ir, action: &str, principal: Json) -> String {
    match ir.start().signed_in(principal).run(action, 0) {
        Ok(_) => "allowed".into(),
        Err(why) => why[0].details.as_ref().unwrap()["reason"].as_str().unwrap().into(),
    }
}

#[test]
fn only_true_allows_and_nothing_makes_an_unknown_known() {
    let (absent, error) = (get("axiom_principal.orgs"), get("orders"));
    for (allow, expected) in [
        (op(get("axiom_operation"), "eq", lit("action.invoke")), "allowed"),
        (op(get("axiom_resource.id"), "eq", lit("act")), "allowed"),
        (op(absent.clone(), "or", lit(true)), "allowed"),
        (op(lit(true), "or", error.clone()), "allowed"),
        (op(field(object([]), "none"), "eq", lit(Json::Null)), "allowed"),
        (lit(1), "policy-denied"),
        (op(absent.clone(), "neq", lit("x")), "policy-denied"),
        (not(call("required", [absent.clone()])), "policy-denied"),
        (call("coalesce", [absent.clone(), lit(true)]), "policy-denied"),
        (op(get("axiom_resource.owner"), "neq", lit("x")), "policy-denied"),
        (call("contains", [get("axiom_principal.role"), lit("STAFF")]), "policy-denied"),
        (op(error.clone(), "or", lit(true)), "policy-error"),
        (op(absent, "eq", error), "policy-error"),
        (call("non-empty", [call("now", [])]), "policy-error"),
        (Json::Null, "policy-error"),
    ] {
        for action in ["act", "outer"] {
            assert_eq!(reason(&guarded(allow.clone()), action, ann()), expected, "{allow}");
        }
    }
    let is_anonymous = guarded(not(call("required", [get("axiom_principal")])));
    assert_eq!(reason(&is_anonymous, "act", Json::Null), "allowed");
}

#[test]
fn an_action_with_both_rules_must_pass_both() {
    for (allow, rule, expected) in [
        (true, lit(1), "allowed"),
        (false, get("gone"), "policy-denied"),
        (true, get("gone"), "legacy-error"),
        (true, op(get("axiom_principal.orgs"), "neq", lit(1)), "legacy-denied"),
    ] {
        let mut ir = guarded(lit(allow));
        ir.0["actions"]["act"]["authorization"] = rule;
        assert_eq!(reason(&ir, "act", ann()), expected);
    }
}

#[test]
fn a_caller_who_is_denied_learns_nothing_of_the_parameters() {
    let mut app = guarded(op(get("axiom_principal.role"), "eq", lit("staff"))).start();
    let why = app.bound("q", &json!({"z": 1})).err().unwrap();
    assert_eq!(
        Json::from(why[0].details.clone()),
        json!({"queryId": "q", "operation": "query.read", "reason": "policy-denied"})
    );
    app = app.signed_in(ann());
    assert_eq!(app.ask("q", json!({"z": 1})), "QUERY_ARGUMENT_TYPE_MISMATCH");
}

#[test]
fn on_a_server_only_an_authorization_policy_opens_a_query_to_strangers() {
    let app = guarded(lit(true)).read_policy(lit(true)).query("plain", json!({})).start();
    let stranger = Caller { anonymous_needs_rule: true, ..Caller::default() };
    let bind = |id| BoundQuery::new(app.state.program(), id, &Value::Null, &stranger);
    assert!(bind("q").is_ok());
    assert_eq!(bind("plain").err().unwrap()[0].code, "AUTHORIZATION_DENIED");
}
