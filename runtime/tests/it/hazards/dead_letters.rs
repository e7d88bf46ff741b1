//! Messages and effects that could not be carried through.

use super::*;

/// `record` always commits, and then `copy` fails unless `open` is true.
fn half_closed() -> Ir {
    Ir::new()
        .action("copy", [push("copies", get("x"))])
        .only_while_open("copy")
        .on("heard", "copy", "text")
}

fn retry_all(host: &mut Host) -> usize {
    host.handle_letters(None, Handling::Retry).get().unwrap()
}

#[test]
fn an_undeclared_key_is_dropped_and_an_unfit_value_is_kept_whole() {
    let mut host = Ir::new().start();
    let acks = host.burst([
        json!({"text": "a", "key": null, "firmware": 2}),
        json!({"text": 5, "firmware": 2}),
    ]);
    assert_eq!(statuses(&acks), [Applied, Rejected]);
    let letter = &host.outside.dead_letters()[0];
    assert_eq!(
        (&letter["pointer"], &letter["payload"]),
        (&json!("/text"), &json!(r#"{"text":5,"firmware":2}"#))
    );
    let reports = host.port.reports.lock();
    let rejection =
        reports.iter().find(|report| report.kind == ReportKind::SubscriptionDeliveryRejected);
    assert_eq!(rejection.unwrap().pointer.as_deref(), Some("/text"));
}

#[test]
fn a_message_is_not_acknowledged_before_its_letter_is_durable() {
    let mut host = Ir::new().start();
    host.port.set(Call::Commit, Mode::Fail);
    assert_eq!(statuses(&host.burst([json!({})])), [Refused]);
}

#[test]
fn a_retry_fires_only_the_triggers_that_have_not_committed() {
    let mut host = half_closed().start();
    switch(&mut host, false);
    assert_eq!(host.deliver("a").get().status, Failed);
    let id = host.outside.dead_letters()[0]["id"].take();
    host.crash();
    assert_eq!(retry_all(&mut host), 1);
    let letter = &host.outside.dead_letters()[0];
    assert_eq!(
        (&letter["id"], &letter["code"], &letter["isRetryAsked"]),
        (&id, &json!("PRECONDITION_FAILED"), &json!(false))
    );
    switch(&mut host, true);
    assert_eq!((retry_all(&mut host), retry_all(&mut host)), (1, 0));
    assert_eq!((host.log(), host.outside.texts("copies")), (vec!["a".into()], vec!["a".into()]));
}

#[test]
fn the_repeats_of_a_webhook_share_one_letter_which_goes_when_one_succeeds() {
    let mut host = half_closed().start();
    switch(&mut host, false);
    assert_eq!([(); 2].map(|()| webhook(&mut host, "a").get().status), [Failed; 2]);
    assert_eq!(host.outside.dead_letters().len(), 1);
    switch(&mut host, true);
    assert_eq!(webhook(&mut host, "a").get().status, Applied);
    assert_eq!((host.outside.dead_letters().len(), host.log().len()), (0, 1));
}

#[test]
fn a_retried_message_makes_its_repeat_a_duplicate() {
    let mut host = half_closed().delivery(json!({"deduplicateBy": "key"})).start();
    switch(&mut host, false);
    host.deliver("a");
    switch(&mut host, true);
    retry_all(&mut host);
    assert_eq!(host.deliver("a").get().status, Duplicate);
}

#[test]
fn an_effect_that_is_out_of_attempts_is_retried_under_its_key() {
    let mut host = Ir::new().retrying_effects(2).start();
    host.port.set(Call::Effect, Mode::Fail);
    host.invoke("order", "a");
    host.advance(100.0);
    assert_eq!(host.outside.dead_letters()[0]["operationId"], "send");
    host.crash();
    assert_eq!(host.outside.effect_keys(), NONE);
    retry_all(&mut host);
    assert_eq!(
        (host.outside.effect_keys(), host.outside.stored().entries.len()),
        (vec!["a".into()], 0)
    );
    assert!(host.outside.effects.lock()[0].is_repeat);
}

#[test]
fn the_oldest_letters_make_room_and_each_is_reported() {
    let unfit = |number: usize, bytes| json!({"text": number, "padding": "x".repeat(bytes)});
    let mut host = Ir::new().start_with(|settings| {
        (settings.max_dead_letters, settings.max_dead_letter_bytes) = (3, 10_000)
    });
    let kept = |host: &Host| -> Vec<Json> {
        let payload = |letter: Json| {
            serde_json::from_str::<Json>(letter["payload"].as_str().unwrap()).unwrap()
        };
        host.outside
            .dead_letters()
            .into_iter()
            .map(|letter| payload(letter)["text"].take())
            .collect()
    };
    host.burst((0..5).map(|number| unfit(number, 0)));
    assert_eq!(kept(&host), [2, 3, 4]);
    host.burst([unfit(5, 20_000)]);
    assert_eq!(kept(&host), [2, 3, 4]);
    host.burst([unfit(6, 8500)]);
    assert_eq!(kept(&host), [4, 6]);
    assert_eq!(host.reported(ReportKind::DeadLetterEvicted).len(), 5);
    assert_eq!(host.handle_letters(Some("unknown"), Handling::Drop).get(), Ok(0));
    assert_eq!(host.handle_letters(None, Handling::Drop).get(), Ok(2));
    assert_eq!(host.outside.stored().entries.len(), 0);
}

#[test]
fn no_delivery_overtakes_one_that_the_store_refused() {
    let mut host = Ir::new().start();
    let feed = host.feed().in_order();
    let deliver = |host: &mut Host, feed: &axiom_runtime::adapter::Feed, text| {
        host.ask(|_, reply| feed.deliver((&message(text)).into(), None, reply)).get().status
    };
    host.port.set(Call::Commit, Mode::Fail);
    assert_eq!(deliver(&mut host, &feed, "a"), Refused);
    host.release(Call::Commit);
    assert_eq!(deliver(&mut host, &feed, "b"), Refused);
    let feed = feed.in_order();
    assert_eq!(["a", "b"].map(|text| deliver(&mut host, &feed, text)), [Applied; 2]);
    assert_eq!(host.log(), ["a", "b"]);
}
