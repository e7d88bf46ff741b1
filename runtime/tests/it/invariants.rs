//! The eight invariants of subscriptions and storage.

use std::io::Cursor;

use axiom_runtime::adapter::Upload;

use crate::simulation::*;

const DENIED: &str = "BLOB_ACCESS_DENIED";

fn key_of(reference: &Json) -> &str {
    reference["field_blob_key"].as_str().unwrap()
}

/// A delivery is an event like any other: the same type check, triggers and actions. No client can
/// forge one.
#[test]
fn subscription_invariant() {
    let mut host = Ir::new().start();
    let delivered = host.deliver("from the source").get();
    let payload = (&message("from the host")).into();
    let raised = host.ask(|authority, reply| authority.event("heard", payload, None, reply)).get();
    assert_eq!((delivered.status, raised.status), (Applied, Applied));
    let firings =
        json!([{"triggerId": "heard_record", "actionId": "record", "ok": true, "diagnostics": []}]);
    assert_eq!([as_json(delivered.firings), as_json(raised.firings)], [firings.clone(), firings]);

    let unfit = host.burst([json!({"text": 7})])[0].get();
    assert_eq!((unfit.status, unfit.code), (Rejected, Some("EVENT_PAYLOAD_INVALID")));
    assert_eq!(host.invoke("record", "forged").code(), "INVOCATION_SOURCE_NOT_ALLOWED");
    let forged = json!({"kind": "event", "protocol": "axiom.protocol.v1", "eventId": "heard", "payload": message("x")});
    let answer = host.public(crate::support::from_json(forged));
    assert_eq!(answer["diagnostics"][0]["severity"], "error");
    assert_eq!(host.log(), ["from the source", "from the host"]);
}

/// The IR has no word for a file, a socket or a process. A source is a name that only the adapter
/// understands.
#[test]
fn raw_io_invariant() {
    let with_operation = |operation| Ir::new().action("reach_out", [operation]).admit();
    let with_expression = |expression| with_operation(push("log", expression));
    assert!(with_expression(call("to-string", get("x"))).is_ok());
    for word in ["readFile", "read-file", "openSocket", "exec", "spawn"] {
        let as_operation = with_operation(json!({"kind": word, "path": lit("notes.txt")}));
        let as_expression = with_expression(json!({"kind": word, "path": lit("notes.txt")}));
        let as_function = with_expression(call(word, lit("notes.txt")));
        for refusal in [as_operation, as_expression, as_function]
            .map(|admission| as_json(admission.err().expect(word)))
        {
            assert!(refusal.to_string().contains(word), "{refusal}");
        }
    }

    let host = Ir::new().with("/subscriptions/0/source", json!("file:notes.txt")).start();
    assert_eq!(host.port.feeds.lock()[0].0.source, "file:notes.txt");
    assert_eq!(*host.port.calls.lock(), [Call::Load, Call::Connect]);
}

/// At least once; once where there is a key, across a restart too; and in order within a
/// subscription.
#[test]
fn delivery_invariant() {
    let mut keyless = Ir::new().start();
    assert_eq!(statuses(&keyless.burst(["a", "a"].map(message))), [Applied, Applied]);
    assert_eq!(keyless.log(), ["a", "a"]);

    let mut host = Ir::new().delivery(json!({"deduplicateBy": "key"})).start();
    host.port.set(Call::Commit, Mode::Hold);
    let unstored = host.deliver("a");
    assert!(unstored.is_waiting());
    host.crash();
    assert_eq!(unstored.get().status, Stopped);
    assert_eq!(statuses(&host.burst(["a", "b", "a"].map(message))), [Applied, Applied, Duplicate]);

    host.port.set(Call::Commit, Mode::FailAfter);
    assert_eq!(host.deliver("c").get().status, Refused);
    host.crash();
    assert_eq!(
        statuses(&host.burst(["c", "b", "d"].map(message))),
        [Duplicate, Duplicate, Applied]
    );
    assert_eq!(host.log(), ["a", "b", "c", "d"]);

    // The newest query is answered first, so a delivery that could overtake would.
    let mut slow = waiting_on_queries(json!({"deduplicateBy": "key"}));
    let acks = slow.burst([message("a"), json!({"text": "keyless"}), message("b")]);
    while let Some(newest) = { slow.port.held.lock().pop() } {
        newest.finish();
        slow.authority.settle();
    }
    assert_eq!(statuses(&acks), [Applied; 3]);
    assert_eq!(slow.log(), ["a", "keyless", "b"]);
}

/// A host whose every delivery waits for a query that is held.
fn waiting_on_queries(policy: Json) -> Host {
    let host =
        Ir::new().action("record", [query(), push("log", get("x"))]).delivery(policy).start();
    host.port.set(Call::Query, Mode::Hold);
    host
}

/// The queue is bounded, the default loses nothing, and every loss is declared and reported.
#[test]
fn backpressure_invariant() {
    let texts: Vec<_> = (0..200).map(|number| number.to_string()).collect();
    let mut host = waiting_on_queries(json!({}));
    let acks = host.burst(texts.iter().map(|text| message(text)));
    for applied in 0..texts.len() {
        assert_eq!(host.subscription().queued as usize, 64.min(texts.len() - applied - 1));
        host.release_one(Call::Query);
    }
    assert_eq!((statuses(&acks), host.log()), (vec![Applied; texts.len()], texts));

    for (policy, expected, log) in [
        ("block", [Applied; 5], "abcde"),
        ("reject", [Applied, Applied, Applied, Refused, Refused], "abc"),
        ("drop-newest", [Applied, Applied, Applied, Dropped, Dropped], "abc"),
        ("drop-oldest", [Applied, Dropped, Dropped, Applied, Applied], "ade"),
    ] {
        let mut host = waiting_on_queries(
            json!({"maxQueued": 2, "backpressure": policy, "deduplicateBy": "key"}),
        );
        let acks = host.burst(["a", "b", "c", "d", "e"].map(message));
        assert_eq!(host.subscription().queued, 2, "{policy}");
        host.release(Call::Query);
        assert_eq!(
            (statuses(&acks), host.log().concat()),
            (expected.into(), log.into()),
            "{policy}"
        );
        let losses = expected.iter().filter(|status| **status == Dropped).count();
        let reported = host.reported(ReportKind::SubscriptionDeliveryDropped);
        assert_eq!(reported, vec!["SUBSCRIPTION_DELIVERY_DROPPED"; losses], "{policy}");
        assert_eq!(host.subscription().dropped as usize, losses, "{policy}");

        host.burst(["a", "b", "c", "d", "e"].map(message));
        assert_eq!(host.log().len(), 5, "under {policy}, what was turned away is no duplicate");
    }
}

/// Once `stop` has answered, nothing reaches state: not a delivery in dispatch, queued, blocked,
/// repeated or new.
#[test]
fn shutdown_invariant() {
    let mut host = waiting_on_queries(json!({"maxQueued": 1, "deduplicateBy": "key"}));
    let mut acks = host.burst(["in dispatch", "queued", "blocked", "in dispatch"].map(message));
    assert!(acks.iter().all(Ack::is_waiting));
    host.stop().get();
    acks.push(host.deliver("late"));
    acks.push(
        host.ask(|authority, reply| authority.deliver("feed", (&message("by hand")).into(), reply)),
    );
    host.release(Call::Query);
    host.advance(3_600_000.0);
    assert_eq!(statuses(&acks), [Stopped; 6]);
    assert_eq!(
        (host.port.count(Call::Commit), as_json(host.authority.state("log"))),
        (0, json!([]))
    );
    assert_eq!(
        (host.subscription().state, host.port.open_connections()),
        (SubscriptionState::Stopped, 0)
    );

    // A commit cannot be called back, so `stop` waits for it.
    let mut host = Ir::new().start();
    host.port.set(Call::Commit, Mode::Hold);
    let (committing, stopping, late) =
        (host.deliver("committing"), host.stop(), host.deliver("late"));
    assert!(stopping.is_waiting());
    host.release(Call::Commit);
    stopping.get();
    assert_eq!(statuses(&[committing, late]), [Applied, Stopped]);
    assert_eq!(host.log(), ["committing"]);
}

/// State holds a reference of five fields at most. The bytes are in the blob store alone.
#[test]
fn blob_invariant() {
    const BYTES: &str = "the minutes of the meeting";
    let mut host = Ir::new().start();
    let mut upload = Upload::new("text/plain", Cursor::new(BYTES));
    upload.filename = Some("minutes.txt".into());
    let info = host.stage(Some("ann"), upload).get().unwrap();
    host.port.set(Call::BlobCommit, Mode::Hold);
    let answer =
        host.send(request(Some("ann"), Some("first"), "attach", as_json(info.blob_ref()))).get();
    let reference = json!({
        "field_blob_key": info.key, "field_blob_media_type": "text/plain", "field_blob_size": BYTES.len(),
        "field_blob_filename": "minutes.txt", "field_blob_checksum": info.checksum,
    });
    assert_eq!(as_json(host.outside.rows("files")), json!([reference]));

    let stored = format!("{:?}", host.outside.stored());
    let logs = as_json((
        host.authority.blob_log(),
        host.authority.mutation_log(),
        &*host.port.reports.lock(),
    ));
    for seen in [
        stored,
        logs.to_string(),
        as_json(answer).to_string(),
        host.snapshot(Some("ann")).to_string(),
    ] {
        assert!(seen.contains(&info.key) && !seen.contains(BYTES), "{seen}");
    }
    host.release(Call::BlobCommit);
    assert_eq!(host.download(Some("ann"), &info.key).unwrap(), BYTES);
}

/// A key is not a permission, and a refusal does not tell whether the key exists.
#[test]
fn blob_authorization_invariant() {
    let mut host = Ir::new().start();
    let (attached, staged) = (host.attach("attached"), host.upload("ann", "staged"));
    assert_eq!(host.download(Some("ann"), key_of(&attached)).unwrap(), "attached");
    let missing = host.download(Some("bob"), "no such key").unwrap_err();
    assert_eq!(missing.code, DENIED);
    for (user, reference) in [(Some("bob"), &attached), (None, &attached), (Some("ann"), &staged)] {
        assert_eq!(
            as_json(host.download(user, key_of(reference)).unwrap_err()),
            as_json(&missing),
            "{user:?}"
        );
    }
    assert_eq!(host.port.count(Call::BlobRead), 1);
    for reference in [&attached, &staged] {
        assert_eq!(host.invoke_as("bob", "attach", reference.clone()).code(), DENIED);
    }

    // The rule sees the reference too: it admits only what `files` holds.
    host.port.set(Call::BlobDelete, Mode::Hold);
    assert_eq!(host.invoke_as("ann", "detach", key_of(&attached)).code(), "ok");
    assert_eq!(host.download(Some("ann"), key_of(&attached)).unwrap_err().code, DENIED);

    let mut ruleless = Ir::new();
    ruleless.0["storages"][0].as_object_mut().unwrap().remove("readAuthorization");
    let mut host = ruleless.start();
    let attached = host.attach("attached");
    assert_eq!(host.download(Some("ann"), key_of(&attached)).unwrap_err().code, DENIED);
}

/// An object is promoted only after its action is durable. A refusal or a failed delete leaves an
/// orphan, and correct state.
#[test]
fn staged_commit_invariant() {
    let mut host = Ir::new().only_while_open("attach").start();
    let (kept, refused) = (host.upload("ann", "kept"), host.upload("ann", "refused"));
    host.port.set(Call::Commit, Mode::Hold);
    let answer = host.invoke_as("ann", "attach", kept.clone());
    assert_eq!(host.outside.lifecycle(key_of(&kept)), Some(BlobLifecycle::Staged));
    host.release(Call::Commit);
    assert_eq!(answer.code(), "ok");
    assert_eq!(host.outside.lifecycle(key_of(&kept)), Some(BlobLifecycle::Stored));

    host.invoke("switch", false);
    assert_eq!(host.invoke_as("ann", "attach", refused.clone()).code(), "PRECONDITION_FAILED");
    assert_eq!(host.outside.lifecycle(key_of(&refused)), Some(BlobLifecycle::Staged));
    assert_eq!(host.sweep(0.0).get().unwrap(), [key_of(&refused)]);
    host.invoke("switch", true);
    assert_eq!(host.invoke_as("ann", "attach", refused).code(), DENIED);
    assert_eq!(as_json(host.outside.rows("files")), json!([kept]));

    host.port.set(Call::BlobDelete, Mode::Fail);
    assert_eq!(host.invoke_as("ann", "detach", key_of(&kept)).code(), "ok");
    assert!(host.outside.rows("files").is_empty());
    let orphan = host.authority.blob_log().pop().unwrap();
    assert_eq!(
        (orphan.status, orphan.storage.unwrap().key.as_str()),
        (EffectStatus::Failed, key_of(&kept))
    );
    assert_eq!(host.outside.lifecycle(key_of(&kept)), Some(BlobLifecycle::Stored));
}
