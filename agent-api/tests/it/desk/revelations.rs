//! The risks in values that are computed from a table, and in what runs under `bypassReadPolicy`.

use super::risks::{check, check_after};
use super::*;

fn state(id: &str, is_hidden: bool) -> Value {
    add(json!({"id": id, "kind": "state", "authority": "server", "serverOnly": is_hidden,
        "valueType": {"$type": "string"}}))
}

fn set(target: &str, value: &str) -> Value {
    json!({"kind": "set", "target": {"$loc": target}, "value": expr(value)})
}

fn doing(id: &str, operation: Value) -> Value {
    patch(id, "/operations/-", operation)
}

fn action(id: &str, parameter: &str, operations: Value) -> Value {
    add(json!({"id": id, "kind": "action", "operations": operations,
        "parameters": [{"id": parameter, "valueType": {"$type": "string"}, "required": true}]}))
}

fn passing(callee: &str, parameter: &str, value: &str) -> Value {
    json!({"kind": "invoke", "actionId": callee, "arguments": {parameter: expr(value)}})
}

fn each(collection: &str, operation: Value) -> Value {
    json!({"kind": "for-each", "collection": expr(collection), "scopeId": "one",
        "operations": [operation]})
}

fn guard(id: &str, condition: &str, message: &str) -> Value {
    patch(
        id,
        "/guards",
        json!([{"condition": expr(condition),
        "failureMode": {"code": "no", "message": message}}]),
    )
}

/// `codes()` and `hidden` are computed from every ticket.
fn base() -> Vec<Value> {
    let codes = "join(map(tickets, t => t.ticket_code), ',')";
    vec![
        state("shown", false),
        state("scratch", true),
        add(json!({"id": "codes", "kind": "expression", "expression": expr(codes)})),
        state("hidden", true),
        patch("hidden", "/derivation", expr("codes()")),
        action("note", "what", json!([set("shown", "what")])),
        action("retitle", "title", json!([set(TOPIC, "title")])),
    ]
}

fn base_and(more: &[Value]) -> Vec<Value> {
    [&base(), more].concat()
}

const TOPIC: &str = "tickets[ticket_id = 'a'].ticket_topic";
const TOUCH: &[&str] = &["ACCESS_CHANGED touch"];
const LOG: &[&str] = &["ACCESS_CHANGED log"];
const PURGE: &[&str] = &["ACCESS_CHANGED purge"];

#[test]
fn a_value_that_newly_reads_a_table() {
    for value in ["find(tickets, t => t.ticket_id == 'b').ticket_code", "codes()", "hidden"] {
        for target in ["shown", "scratch", TOPIC, "table(ticket)[ticket_id = 'a'].ticket_code"] {
            check_after(&base(), &[doing("touch", set(target, value))], TOUCH);
        }
        check_after(&base(), &[doing("touch", passing("note", "what", value))], TOUCH);
        check_after(&base(), &[patch("touch", "/result", expr(value))], TOUCH);
    }
    for operation in [set(TOPIC, "one.ticket_code"), set("shown", "concat(shown, '.')")] {
        check_after(&base(), &[doing("touch", each("tickets", operation))], TOUCH);
    }
    let trigger = json!({"id": "hourly", "kind": "trigger", "actionId": "note",
        "when": {"kind": "interval", "everyMs": 1000}, "arguments": {"what": expr("hidden")}});
    check_after(&base(), &[add(trigger)], &["ACCESS_CHANGED hourly"]);
}

#[test]
fn a_table_that_is_read_through_a_stored_state_or_a_parameter() {
    let stored = base_and(&[doing("log", set("scratch", "codes()"))]);
    check_after(&stored, &[patch("touch", "/result", expr("scratch"))], TOUCH);
    let sent = [state("sent", false), patch("sent", "/derivation", expr("scratch"))];
    check_after(&stored, &sent, &["ACCESS_CHANGED sent"]);
    check_after(&base(), &sent, &[]);

    let passed = base_and(&[doing("touch", passing("retitle", "title", "hidden"))]);
    check_after(&passed, &[doing("retitle", set("shown", "title"))], &["ACCESS_CHANGED retitle"]);
}

#[test]
fn the_rows_of_a_query_are_for_its_caller_alone() {
    let value = "item(found, 0).card_code";
    for operation in [set("shown", value), set("scratch", value), passing("note", "what", value)] {
        check_after(&base(), &[doing("log", operation)], LOG);
    }
    for operation in [set(TOPIC, value), passing("retitle", "title", value)] {
        check_after(&base(), &[doing("log", operation)], &[]);
    }
    check(&[patch("log", "/result", expr("found"))], &[]);
    let stored = base_and(&[doing("log", set("scratch", value))]);
    check_after(&stored, &[patch("touch", "/result", expr("scratch"))], TOUCH);
    check_after(&stored, &[patch("log", "/operations/0/arguments/prefix", expr("''"))], LOG);
    check_after(&stored, &[patch("cards", "/sort/0/direction", json!("desc"))], LOG);
}

#[test]
fn a_read_of_a_table_that_differs() {
    let own = "count(filter(tickets, t => t.ticket_team == axiom_principal.user_team))";
    let result = |text: &str| [patch("touch", "/result", expr(text))];
    check_after(&result(own), &result("count(tickets)"), TOUCH);
    check_after(&result(own), &result("0"), &[]);
    check_after(&result(own), &result(&own.replace("t => t.", "u => u.")), &[]);
    let rewritten = [patch("codes", "/expression", expr("toString(tickets)"))];
    for value in ["codes()", "hidden"] {
        check_after(&base_and(&result(value)), &rewritten, TOUCH);
        let written = base_and(&[doing("touch", set(TOPIC, value))]);
        check_after(&written, &rewritten, TOUCH);
        check_after(&written, &[patch("touch", "/operations/1", set("shown", value))], TOUCH);
    }
}

#[test]
fn what_runs_under_a_bypass() {
    check(&[doing("purge", set("tickets", "[]"))], PURGE);
    let guarded = base_and(&[guard("purge", "hidden == ''", "No.")]);
    check_after(&guarded, &[guard("purge", "hidden != 'a'", "No.")], PURGE);
    check_after(&guarded, &[patch("codes", "/expression", expr("''"))], PURGE);
    check_after(&guarded, &[guard("purge", "hidden == ''", "Not yet.")], &[]);
    check(&[guard("purge", "count(tickets) > 1", "No.")], &[]);

    let invoking = |id, callee| doing(id, json!({"kind": "invoke", "actionId": callee}));
    let edit = [patch("touch", "/operations/0/value", expr("1"))];
    check_after(&[invoking("purge", "touch")], &edit, TOUCH);
    check(&edit, &[]);
    let gate = [invoking("touch", "purge"), guard("touch", "count(tickets) > 1", "No.")];
    check_after(&gate, &[guard("touch", "count(tickets) > 0", "No.")], TOUCH);
}

#[test]
fn ordinary_edits_raise_no_risk() {
    let hours = "find(tickets, t => t.ticket_id == chosen).ticket_hours + 1";
    let closing = set("tickets[ticket_id = one.ticket_id].ticket_hours", "0");
    let operations = json!([
        set("tickets[ticket_id = chosen].ticket_hours", hours),
        set("table(ticket)[ticket_id = chosen].ticket_hours", hours),
        each("tickets", closing),
        set("scratch", "uuid()"),
        set(TOPIC, "scratch"),
    ]);
    let new = [action("new", "chosen", operations), patch("new", "/result", expr("scratch"))];
    check_after(&base(), &new, &[]);

    let insert = json!({"kind": "insert", "target": {"$loc": "tickets"},
        "value": expr("ticket { ticket_id: uuid(), ticket_team: 'a', ticket_code: codes() }")});
    let edits = [
        patch("touch", "/operations/1/value/entries/1/value", expr("'b'")),
        guard("touch", "count(tickets) < 9", "Full."),
        patch("touch", "/operations/0", Value::Null),
    ];
    check_after(&base_and(&[doing("touch", insert)]), &edits, &[]);
}

#[test]
fn renames_raise_no_risk_alone_or_all_at_once() {
    let reading = base_and(&[
        doing("log", set("scratch", "concat(item(found, 0).card_code, which, hidden)")),
        doing("log", passing("note", "what", "scratch")),
        doing("purge", each("tickets", set(TOPIC, "one.ticket_code"))),
        doing("purge", passing("retitle", "title", "codes()")),
        guard("purge", "some(tickets, t => t.ticket_team == axiom_principal.user_team)", "No."),
        patch("touch", "/result", expr("scratch")),
    ]);
    let old = edited(&graph(&desk()), &reading);
    let more =
        ["shown", "scratch", "codes", "hidden", "note", "what", "which", "title", "one", "t"];
    let mut lists: Vec<_> = IDS.iter().chain(&more).map(|id| vec![rename(id, "other")]).collect();
    let together =
        ["log", "which", "found", "purge", "tickets", "one", "touch", "scratch", "codes"];
    lists.push(together.map(|id| rename(id, &format!("{id}_2"))).into());
    for list in lists {
        let found = risks(&old, &edited(&old, &list));
        assert!(!found.iter().any(|it| it.starts_with('A')), "{list:?}: {found:?}");
    }
}
