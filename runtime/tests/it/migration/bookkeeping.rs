//! What an authority has under way goes on after a migration.

use axiom_runtime::adapter::Table;

use super::*;

fn rename_text() -> Json {
    json!({"kind": "rename-field", "entityId": "message", "from": "text", "to": "body"})
}

/// Migrates the store of a host that is no longer driven, and starts the new application on it.
fn upgrade(host: &mut Host, ir: &Ir, approvals: &[&str]) -> Report {
    let report = migrate(&host.outside.store, ir, approvals).unwrap();
    *host = Host::new(ir.program(), host.outside.clone(), Settings::default()).started();
    report
}

fn keys(host: &Host, table: Table) -> Vec<String> {
    let entries = host.outside.stored().entries.into_iter().filter(|(key, _)| key.table == table);
    entries.map(|(key, _)| format!("{}/{}", key.scope, key.key)).collect()
}

#[test]
fn delivery_keys_timers_and_dead_letters_follow_their_nodes() {
    let ir = Ir::new().delivery(json!({"deduplicateBy": "key"})).only_while_open("record").trigger(
        "tick",
        "note",
        json!({"kind": "interval", "everyMs": 1e6}),
    );
    let mut host = ir.start();
    host.deliver("first");
    host.invoke("switch", false);
    host.deliver("second");
    host.invoke("switch", true);
    assert_eq!(host.outside.dead_letters().len(), 1);

    let renames = [("feed", "inbox"), ("tick", "tock"), ("heard", "told")];
    let next = renames.iter().fold(ir.respelled("text", "body"), |ir, it| ir.respelled(it.0, it.1));
    let operations =
        renames.map(|(from, to)| rename_id(from, to)).into_iter().chain([rename_text()]);
    upgrade(&mut host, &next.migrated(operations), &[]);
    assert_eq!(keys(&host, Table::Timers), ["/tock"]);
    assert!(keys(&host, Table::Deliveries).iter().all(|key| key.starts_with("inbox/")));
    let letter = host.outside.dead_letters().remove(0);
    assert_eq!((&letter["subscriptionId"], &letter["eventId"]), (&json!("inbox"), &json!("told")));
    assert_eq!(letter["payload"], r#"{"body":"second","key":"second"}"#);

    // The first is known, and a repeat of the second takes its letter away.
    let acks = host.burst(["first", "second"].map(|text| json!({"body": text, "key": text})));
    assert_eq!(statuses(&acks), [Duplicate, Applied]);
    assert_eq!(
        (host.log(), host.outside.dead_letters().len()),
        (vec!["first".into(), "second".into()], 0)
    );
}

#[test]
fn an_unfinished_effect_keeps_its_key_and_gets_the_new_arguments() {
    let mut sending = effect();
    sending["arguments"] = json!({"mail": lit(json!({"text": "hello"}))});
    let ir = Ir::new()
        .with(
            "/integrationOperations/send/parameters",
            json!([{"id": "mail", "valueType": entity("message")}]),
        )
        .retrying_effects(3)
        .action("order", [sending]);
    let mut host = ir.start();
    host.port.set(Call::Effect, Mode::Hold);
    host.invoke("order", "k");

    let without = ir.clone().with("/integrationOperations", json!({})).with("/actions", json!({}));
    let without = without.with("/triggers", json!([])).migrated([]);
    let error = migrate(&host.outside.store, &without, &[]).unwrap_err();
    assert!(error.problems[0].contains("needs `send`"), "{error:?}");

    let next = ir.respelled("text", "body").respelled("send", "post").respelled("mail", "letter");
    let next =
        next.migrated([rename_text(), rename_id("send", "post"), rename_id("mail", "letter")]);
    assert_eq!(upgrade(&mut host, &next, &[]).attempted_effects, 1);
    host.advance(200_000.0);
    let sent = host.outside.effects.lock().last().map(|call| as_json(&call.arguments));
    assert_eq!(sent, Some(json!({"letter": {"body": "hello"}})));
    assert_eq!(host.outside.texts("outcomes"), ["k"]);
}

#[test]
fn a_waiting_instance_outlives_renames_and_one_that_cannot_is_counted() {
    let is_ours = op(get("EVENT.text"), "eq", get("x"));
    let wait =
        json!({"id": "w", "type": "wait-event", "event": "heard", "where": is_ours, "next": "a"});
    let ir = Ir::new()
        .action("copy", [push("copies", get("x"))])
        .workflow("flow", [wait, step("a", "copy", "end")])
        .action("begin", [start_workflow("flow")]);
    let mut host = ir.start();
    host.invoke("begin", "m");
    host.invoke("begin", "n");

    let renames = [("flow", "process"), ("copy", "keep"), ("w", "pause")];
    let next = renames.iter().fold(ir.respelled("text", "body"), |ir, it| ir.respelled(it.0, it.1));
    let operations =
        renames.map(|(from, to)| rename_id(from, to)).into_iter().chain([rename_text()]);
    let next = next.migrated(operations);
    assert_eq!(upgrade(&mut host, &next, &[]).incompatible_instances, 0);
    assert_eq!(keys(&host, Table::Definitions).len(), 1);
    host.burst([json!({"body": "m"})]);
    assert_eq!(host.outside.texts("copies"), ["m"]);

    let last = next.with("/workflows", json!([])).action("begin", []).migrated([]);
    assert_eq!(upgrade(&mut host, &last, &[]).incompatible_instances, 1);
}

#[test]
fn files_that_no_row_names_any_more_are_listed() {
    let mut host = Ir::new().start();
    let key = host.attach("kept")["field_blob_key"].take();
    let emptying =
        json!({"kind": "transform-state", "stateId": "files", "expression": lit(json!([]))});
    let report = upgrade(&mut host, &Ir::new().migrated([emptying]), &[]);
    assert_eq!(as_json(report.unreferenced_files), json!([key]));
    assert!(host.outside.lifecycle(key.as_str().unwrap()).is_some());
}
