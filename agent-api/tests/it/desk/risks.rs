use super::*;

#[track_caller]
pub(super) fn check(list: &[Value], expected: &[&str]) {
    check_after(&[], list, expected);
}

#[track_caller]
pub(super) fn check_after(earlier: &[Value], list: &[Value], expected: &[&str]) {
    let old = edited(&graph(&desk()), earlier);
    let new = edited(&old, list);
    assert_eq!(risks(&old, &new), expected, "{:#?}", Diff::between(&old, &new).risks);
}

fn query(id: &str, source: &str) -> Value {
    add(json!({"id": id, "kind": "query", "source": source, "rowScopeId": "r"}))
}

fn allowing(id: &str, allow: &str) -> Value {
    add(json!({"id": id, "kind": "authorization-policy", "allow": expr(allow)}))
}

fn invoking(id: &str, callee: &str) -> Value {
    patch(id, "/operations/-", json!({"kind": "invoke", "actionId": callee}))
}

const NONE: Value = Value::Null;

#[test]
fn renames_alone_raise_no_risk_to_access_and_hide_none() {
    let old = graph(&desk());
    for id in IDS {
        let found = risks(&old, &edited(&old, &[rename(id, "other")]));
        assert!(!found.iter().any(|it| it.starts_with(['A', 'R'])), "{id}: {found:?}");
    }
    check(
        &[rename("own_team", "a"), rename("guarded", "b"), patch("a", "/predicate", expr("true"))],
        &["ACCESS_CHANGED a"],
    );
    check(&[rename("leads", "a"), patch("a", "/allow", expr("true"))], &["ACCESS_CHANGED a"]);
    check(
        &[patch("effort", "/authorizationPolicy", NONE), rename("effort", "a")],
        &["CLIENT_BREAKING effort", "ACCESS_CHANGED a"],
    );
    check_after(
        &[patch("leads", "/allow", expr("!startsWith(axiom_resource.id, 'pur')"))],
        &[rename("purge", "a")],
        &["ACCESS_CHANGED a", "CLIENT_BREAKING purge"],
    );
}

#[test]
fn read_policies() {
    check(&[remove("own_team")], &["ACCESS_WIDENED own_team"]);
    check(&[patch("own_team", "/entityId", json!("topic"))], &["ACCESS_WIDENED own_team"]);
    check(&[patch("own_team", "/predicate/operator", json!("neq"))], &["ACCESS_CHANGED own_team"]);
    check(
        &[patch("own_team", "/rowScopeId", json!("axiom_principal"))],
        &["ACCESS_CHANGED own_team"],
    );
    check(&[patch("tickets", "/table", NONE)], &["ACCESS_WIDENED tickets"]);
    // It applies whether it is named or not.
    let named = [patch("cards", "/readPolicyId", json!("own_team"))];
    check_after(&named, &[patch("cards", "/readPolicyId", NONE)], &[]);
}

#[test]
fn authorization_policies() {
    let attach = |id: &str| patch(id, "/authorizationPolicy", json!("other"));
    check(&[remove("leads")], &["ACCESS_WIDENED leads"]);
    check(&[patch("leads", "/allow", expr("true"))], &["ACCESS_CHANGED leads"]);
    for id in ["effort", "log"] {
        check(&[patch(id, "/authorizationPolicy", NONE)], &[&format!("ACCESS_WIDENED {id}")]);
        check(&[allowing("other", "true"), attach(id)], &[&format!("ACCESS_CHANGED {id}")]);
    }
    for (allow, admits_anonymous) in [
        ("true", true),
        ("axiom_operation == 'query.read'", true),
        ("axiom_principal == null", true),
        ("isEmpty(axiom_principal)", true),
        ("!(required(axiom_principal) && axiom_principal.user_role == 'banned')", true),
        ("false", false),
        ("axiom_principal != null", false),
        ("!(axiom_principal.user_role == 'banned')", false),
    ] {
        let expected = ["ACCESS_WIDENED cards", "ACCESS_WIDENED touch"];
        check(
            &[allowing("other", allow), attach("cards"), attach("touch")],
            if admits_anonymous { &expected } else { &[] },
        );
    }
    check(&[patch("log", "/authorization", expr("true"))], &[]);
}

#[test]
fn ways_round_a_read_policy() {
    let action = |id| add(json!({"id": id, "kind": "action", "operations": []}));
    let bypass = |id| patch(id, "/bypassReadPolicy", json!(true));
    check(&[bypass("touch")], &["ACCESS_WIDENED touch"]);
    check(&[action("new"), bypass("new")], &["ACCESS_WIDENED new"]);
    check(&[invoking("purge", "touch")], &["ACCESS_WIDENED purge"]);
    let between = [action("between"), invoking("between", "purge")];
    check_after(&between, &[invoking("touch", "between")], &["ACCESS_WIDENED touch"]);
    let below = [action("below"), invoking("purge", "below")];
    check_after(&below, &[invoking("below", "touch")], &["ACCESS_WIDENED below"]);
    check(&[patch("touch", "/result", expr("tickets"))], &["ACCESS_CHANGED touch"]);
    let total = json!({"id": "total", "kind": "state", "authority": "server",
        "valueType": {"$type": "number"}, "derivation": expr("tally()")});
    let tally = json!({"id": "tally", "kind": "expression", "expression": expr("0")});
    let counting = patch("tally", "/expression", expr("count(tickets)"));
    check_after(&[add(tally), add(total)], &[counting], &["ACCESS_CHANGED total"]);
    check(&[patch("purge", "/bypassReadPolicy", NONE), invoking("log", "touch")], &[]);
}

#[test]
fn what_queries_expose() {
    let shown = |id: &str, text: &str| {
        patch("cards", "/projection/fields/-", json!({"id": id, "value": expr(text)}))
    };
    let changed = ["ACCESS_CHANGED cards"];
    check(&[query("topics", "topic")], &["ACCESS_WIDENED topics"]);
    let link = json!([{"relationshipId": "about", "bindAs": "joined"}]);
    check(&[patch("effort", "/relationships", link)], &["ACCESS_WIDENED effort"]);
    let rejoined = patch("about", "/from/fieldId", json!("ticket_code"));
    check(&[rejoined], &["ACCESS_WIDENED cards", changed[0], changed[0]]);
    let elsewhere = patch("about", "/to", json!({"entityId": "user", "fieldId": "user_id"}));
    assert!(
        risks(&graph(&desk()), &edited(&graph(&desk()), &[elsewhere]))
            .contains(&"ACCESS_WIDENED cards".into())
    );

    check(&[patch("cards", "/filter", NONE)], &changed);
    check(&[patch("cards", "/filter/operator", json!("or"))], &changed);
    check(&[shown("card_team", "row.ticket_team")], &changed);
    check(&[shown("card_team", "toString(subject)")], &changed);
    check(&[patch("cards", "/projection/fields/1/value", expr("subject.topic_title"))], &changed);
    check(&[patch("cards", "/projection", NONE)], &["CLIENT_BREAKING cards", changed[0]]);
    check(&[shown("card_team", "uppercase(row.ticket_code)")], &[]);
    check(&[patch("effort", "/filter", expr("counted.ticket_hours > 1"))], &[]);

    // One more query matters only if the others held something back.
    check(&[query("all", "ticket")], &["ACCESS_CHANGED all"]);
    check_after(&[query("all", "ticket")], &[query("again", "ticket")], &[]);
    let own = |id| {
        [
            query(id, "ticket"),
            patch(id, "/filter", expr("r.ticket_code == axiom_principal.user_id")),
        ]
    };
    check_after(&own("mine"), &[query("all", "ticket")], &["ACCESS_CHANGED all"]);
    check_after(&own("mine"), &own("again"), &[]);
    let guarded = [
        query("all", "ticket"),
        remove("cards"),
        patch("all", "/authorizationPolicy", json!("leads")),
    ];
    check_after(&guarded, &[query("again", "ticket")], &["ACCESS_WIDENED again"]);

    let published =
        [query("topics", "topic"), patch("topics", "/filter", expr("r.topic_memo == 'public'"))];
    check_after(&published, &[patch("topics", "/filter", NONE)], &["ACCESS_CHANGED topics"]);
}

#[test]
fn stored_rows() {
    let topic = ["STORED_STATE_INCOMPATIBLE topic"];
    check(&[patch("ticket", "/fields/2/unique", NONE)], &["RULE_REMOVED ticket"]);
    check(
        &[patch("ticket", "/fields/3/unique", json!(true))],
        &["STORED_STATE_INCOMPATIBLE tickets"],
    );
    check(&[patch("topic", "/fields/1/unique", json!(true))], &topic);
    check(&[patch("topic", "/fields/2/required", json!(true))], &topic);
    check(&[rename("topic", "other")], &topic);
    check_after(&[remove("cards")], &[remove("about")], &topic);
    let declared = json!({"id": "topics", "kind": "state", "authority": "server",
        "serverOnly": true, "table": true, "valueType": {"$type": "topic[]"}});
    check(&[add(declared)], &topic);
    let fresh = json!({"id": "fresh", "valueType": {"$type": "string"}, "unique": true});
    check(
        &[patch("topic", "/fields/-", fresh), patch("card", "/fields/0/unique", json!(true))],
        &[],
    );
}

#[test]
fn clients() {
    let parameter =
        |required| json!({"id": "p", "valueType": {"$type": "string"}, "required": required});
    for (id, pointer, value) in [
        ("cards", "/parameters/0/valueType", json!({"$type": "number"})),
        ("cards", "/parameters/-", parameter(NONE)),
        ("cards", "/projection/fields/0", NONE),
        ("cards", "/pagination", json!({"strategy": "offset"})),
        ("cards", "/pagination", json!({"strategy": "cursor", "maxPageSize": 99})),
        ("cards", "/aggregate", json!([{"function": "count", "as": "n"}])),
        ("effort", "/aggregate/0", NONE),
        ("effort", "/groupBy", NONE),
        ("log", "/result", NONE),
    ] {
        check(&[patch(id, pointer, value)], &[&format!("CLIENT_BREAKING {id}")]);
    }
    check(&[remove("effort")], &["CLIENT_BREAKING effort"]);
    check(
        &[patch("card", "/fields/0/valueType", json!({"$type": "number"}))],
        &["CLIENT_BREAKING cards"],
    );
    check(
        &[patch("cards", "/parameters/-", parameter(json!(false))), patch("cards", "/sort", NONE)],
        &[],
    );
}
