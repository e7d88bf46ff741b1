//! Effects and their outcome events.

use super::*;

/// The outcome's trigger passes the id of the integration.
fn noting_integrations(ir: Ir) -> Ir {
    ir.with("/triggers/1/arguments/x", get("ended_conclude.field_effect_integration_id"))
}

fn statuses_of_effects(host: &Host) -> Vec<(EffectStatus, u32)> {
    host.authority.effect_log().iter().map(|record| (record.status, record.attempts)).collect()
}

#[test]
fn a_crash_after_an_effect_loses_no_outcome_event() {
    let mut host = Ir::new().action("conclude", [query(), push("outcomes", get("x"))]).start();
    host.port.set(Call::Query, Mode::Hold);
    host.invoke("order", "a");
    assert_eq!(statuses_of_effects(&host), [(EffectStatus::Succeeded, 1)]);
    assert_eq!(host.outside.texts("outcomes"), NONE);
    host.crash();
    host.crash();
    assert_eq!([host.outside.effect_keys(), host.outside.texts("outcomes")], [["a"], ["a"]]);
}

#[test]
fn a_restart_keeps_the_budget_of_attempts() {
    let mut first = Ir::new().retrying_effects(3).start();
    first.port.set(Call::Effect, Mode::Fail);
    first.invoke("order", "a");
    first.advance(100.0);
    let second = first.twin();
    assert_eq!(first.port.count(Call::Effect), 2);
    drop(first);
    second.port.set(Call::Effect, Mode::Fail);
    let mut second = second.started();
    second.advance(10_000.0);
    assert_eq!(
        (second.port.count(Call::Effect), statuses_of_effects(&second)),
        (1, vec![(EffectStatus::Failed, 3)])
    );
}

#[test]
fn an_effect_without_a_key_sends_its_id_on_every_attempt() {
    let keyless = json!({"kind": "integration-effect", "operationId": "send"});
    let mut host = Ir::new().action("order", [keyless]).retrying_effects(3).start();
    host.port.set(Call::Effect, Mode::FailAfter);
    host.invoke("order", "a");
    host.advance(100.0);
    host.crash();
    assert_eq!(host.outside.effect_keys(), [host.authority.effect_log()[0].id.as_str(); 3]);
    assert!(
        host.outside.effects.lock().iter().map(|call| call.is_resumed).eq([false, false, true])
    );
}

#[test]
fn effects_have_a_deadline_and_only_so_many_run_at_once() {
    let mut host = Ir::new().start_with(|settings| settings.max_concurrent_effects = 2);
    host.port.set(Call::Effect, Mode::Hold);
    for text in ["a", "b", "c"] {
        host.invoke("order", text);
    }
    assert_eq!(host.port.count(Call::Effect), 2);
    host.advance(Settings::default().effect_timeout_ms);
    let [failed, running] = [EffectStatus::Failed, EffectStatus::Running].map(|status| (status, 1));
    assert_eq!(statuses_of_effects(&host), [failed, failed, running]);
    assert_eq!(host.outside.texts("outcomes"), ["a", "b"]);
}

#[test]
fn a_delete_waits_for_the_retried_commit_of_its_object_alone() {
    let mut host = Ir::new().retrying_effects(3).start();
    host.attach("first");
    host.port.set(Call::BlobCommit, Mode::Fail);
    host.attach("second");
    host.invoke("detach", "blob-2");
    host.invoke("detach", "blob-1");
    assert_eq!(
        ["blob-1", "blob-2"].map(|key| host.outside.lifecycle(key)),
        [None, Some(BlobLifecycle::Staged)]
    );
    host.release(Call::BlobCommit);
    host.advance(100.0);
    assert_eq!(
        statuses_of_effects(&host),
        [1, 2, 1, 1].map(|attempts| (EffectStatus::Succeeded, attempts))
    );
    assert_eq!(host.outside.blobs.list(), []);
}

#[test]
fn the_outcome_of_a_blob_effect_fits_the_standard_type() {
    let mut host = noting_integrations(Ir::new())
        .with("/actions/detach/operations/1/succeededEventId", json!("ended"))
        .start();
    host.attach("text");
    host.invoke("detach", "blob-1");
    host.invoke("order", "a");
    assert_eq!(host.outside.texts("outcomes"), ["store", "partner"]);
}

#[test]
fn an_outcome_that_does_not_fit_its_event_is_reported_and_kept() {
    let mut host = Ir::new().with("/events/1/payloadType", entity("message")).start();
    host.invoke("order", "a");
    assert_eq!(host.reported(ReportKind::EffectOutcomeRejected), ["EVENT_PAYLOAD_INVALID"]);
    assert_eq!(host.outside.stored().entries.len(), 1);
    assert_eq!(host.outside.dead_letters()[0]["eventId"], "ended");
}

#[test]
fn an_outcome_takes_the_fields_that_its_event_declares() {
    let only_key =
        json!([{"id": "field_effect_idempotency_key", "valueType": primitive("string")}]);
    let mut host = Ir::new().with("/entities/3/fields", only_key).start();
    host.invoke("order", "a");
    assert_eq!(host.outside.texts("outcomes"), ["a"]);
    assert!(!host.outside.effects.lock()[0].is_result_read);
}

#[test]
fn a_result_is_needed_only_if_something_can_read_it() {
    let given_whole = |ir: Ir, used: Json| {
        let when = json!({"kind": "event", "eventId": "ended"});
        ir.action("look", [push("copies", used)])
            .with("/actions/look/parameters", json!([{"id": "y", "valueType": entity("outcome")}]))
            .add("triggers", json!({"id": "whole", "actionId": "look", "when": when, "arguments": {"y": get("whole")}}))
    };
    for (ir, is_read) in [
        (Ir::new(), false),
        (Ir::new().with("/entities/3/fields/3/required", json!(true)), true),
        (Ir::new().on("ended", "record", "field_effect_result"), true),
        (given_whole(Ir::new(), get("y.field_effect_id")), false),
        (given_whole(Ir::new(), call("to-string", get("y"))), true),
    ] {
        let mut host = ir.start();
        host.invoke("order", "a");
        assert_eq!(host.outside.effects.lock()[0].is_result_read, is_read);
    }
}

#[test]
fn a_server_tries_a_storage_effect_until_the_store_is_back() {
    let mut host = Ir::new().start_with(|settings| settings.retries_storage_effects = true);
    host.port.set(Call::BlobCommit, Mode::Fail);
    host.attach("text");
    host.advance(3_600_000.0);
    assert!((100..200).contains(&host.port.count(Call::BlobCommit)));
    host.release(Call::BlobCommit);
    host.advance(30_000.0);
    assert_eq!(host.download(Some("ann"), "blob-1").unwrap(), "text");
    // The store refuses a key that names nothing for good.
    let mut host = Ir::new()
        .action("claim", [blob_operation("blob-commit", get("x"))])
        .start_with(|settings| settings.retries_storage_effects = true);
    host.invoke("claim", "nothing");
    assert_eq!(host.outside.dead_letters()[0]["code"], "BLOB_NOT_FOUND");
}

#[test]
fn an_adapter_that_panics_or_drops_the_call_has_failed_one_attempt() {
    for mode in [Mode::Panic, Mode::Drop] {
        let mut host = Ir::new().retrying_effects(2).start();
        host.port.set(Call::Effect, mode);
        host.invoke("order", "a");
        host.release(Call::Effect);
        host.advance(100.0);
        assert_eq!(statuses_of_effects(&host), [(EffectStatus::Succeeded, 2)], "{mode:?}");
    }
}

#[test]
fn a_store_that_fails_in_the_background_delays_an_outcome_and_repeats_no_effect() {
    for mode in [Mode::Panic, Mode::Fail, Mode::FailAfter] {
        let mut host = Ir::new().start();
        host.port.set(Call::Effect, Mode::Hold);
        host.invoke("order", "a");
        host.port.set(Call::Commit, mode);
        host.release(Call::Effect);
        host.advance(2500.0);
        host.release(Call::Commit);
        host.advance(2500.0);
        assert_eq!(
            [host.outside.effect_keys(), host.outside.texts("outcomes")],
            [["a"], ["a"]],
            "{mode:?}"
        );
    }
}

#[test]
fn a_failed_effect_is_reported_with_its_code() {
    let mut host = Ir::new().start();
    host.port.set(Call::Effect, Mode::Fail);
    host.port.set(Call::BlobCommit, Mode::Fail);
    host.invoke("order", "a");
    host.attach("text");
    assert_eq!(host.reported(ReportKind::EffectFailed), ["EFFECT_FAILED", "BLOB_OPERATION_FAILED"]);
}

#[test]
fn a_chain_of_outcomes_ends_with_a_report_of_its_depth() {
    let mut host = Ir::new().action("conclude", [push("log", get("x")), effect()]).start();
    host.invoke("order", "a");
    assert_eq!(host.log().len(), 8);
    assert_eq!(
        host.reported(ReportKind::TriggerInvocationFailed),
        ["EVENT_DISPATCH_DEPTH_EXCEEDED"]
    );
}

#[test]
fn logs_keep_the_newest_records_and_the_store_no_finished_effect() {
    let mut host = Ir::new()
        .action("order", [effect()])
        .action("conclude", [set(state("open"), lit(true))])
        .start();
    for number in 1..=1100 {
        host.invoke_as("ann", "order", number.to_string());
    }
    let (effects, mutations) = (host.authority.effect_log(), host.authority.mutation_log());
    assert_eq!(
        (effects.len(), mutations.len(), host.outside.stored().entries.len()),
        (1000, 1000, 0)
    );
    assert_eq!(
        (effects[999].idempotency_key.as_deref(), effects[999].status),
        (Some("1100"), EffectStatus::Succeeded)
    );
    assert_eq!((mutations[999].revision, as_json(&mutations[998].principal)), (2200, json!("ann")));
}

#[test]
fn a_wait_that_the_service_asks_for_outlasts_a_restart() {
    let mut host = Ir::new().retrying_effects(3).start();
    host.port.set(Call::Effect, Mode::Busy(60_000.0));
    host.invoke("order", "a");
    host.advance(30_000.0);
    assert_eq!(host.port.count(Call::Effect), 1);
    host.crash();
    host.advance(29_999.0);
    assert_eq!(host.outside.effect_keys(), NONE);
    host.advance(1.0);
    assert!(host.outside.effects.lock()[0].is_repeat);
}
