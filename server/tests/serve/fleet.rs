//! Several `axiom serve` processes on one PostgreSQL database.

use std::thread;
use std::time::Instant;

use aws_lc_rs::hmac;
use axiom_test_services::{Mosquitto, Postgres};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::journal::*;
use crate::support::*;

fn ids(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}-{number}")).collect()
}

/// Runs `work` on `threads` threads at once.
fn together<T: Send>(threads: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let work = &work;
    thread::scope(|scope| {
        let threads: Vec<_> =
            (0..threads).map(|number| scope.spawn(move || work(number))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_update_is_lost_and_each_effect_is_sent_by_one_instance() {
    let database = Postgres::start();
    let journal = Journal::new().on(&database).patient().deployed();
    let fleet = together(3, |instance| journal.start(instance));
    let written = together(12, |writer| {
        let ids = ids(&format!("writer-{writer}"), 25);
        // No instance is starved, so nothing needs a second try.
        ids.iter().for_each(|id| assert!(is_acknowledged(&fleet[writer % 3], &record(id))));
        ids
    });
    fleet.iter().for_each(|server| journal.assert_holds(server, &written.concat()));
    assert_once_each("sent", journal.receiver.keys(), &written.concat());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_read_on_any_instance_sees_the_last_write() {
    let database = Postgres::start();
    let journal = Journal::new().on(&database).patient().deployed();
    let fleet = together(3, |instance| journal.start(instance));
    for (number, id) in ids("entry", 30).iter().enumerate() {
        assert!(is_acknowledged(&fleet[number % 3], &record(id)));
        for server in &fleet {
            assert_eq!(server.snapshot("")["states"]["state_entries"][number], *id);
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL and Mosquitto"]
fn a_request_a_webhook_or_a_message_that_every_instance_gets_is_applied_once() {
    let (database, broker) = (Postgres::start(), Mosquitto::start());
    let journal = Journal::new().on(&database).fed_by(&broker).patient().deployed();
    let fleet = together(3, |instance| journal.start(instance));
    let (requests, webhooks, messages) =
        (ids("request", 10), ids("webhook", 10), ids("message", 10));
    for id in &requests {
        let answers = together(3, |instance| fleet[instance].ask(&record(id)));
        assert_eq!(
            answers.iter().filter(|answer| answer["replayed"] == true).count(),
            2,
            "{answers:?}"
        );
        assert!(
            answers
                .iter()
                .all(|answer| answer["ok"] == true && answer["revision"] == answers[0]["revision"])
        );
    }
    let reuse = request(&requests[0], "action_record", json!({"param_id": "another"}));
    fleet.iter().for_each(|server| assert_eq!(code(&server.ask(&reuse)), "REQUEST_ID_REUSED"));
    for id in &webhooks {
        let body = json!({"field_entry_id": id}).to_string();
        let tag = hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, WEBHOOK_SECRET.as_bytes()),
            body.as_bytes(),
        );
        let signed = |server: &Server| {
            server.post("/entries").header("x-axiom-signature", BASE64_STANDARD.encode(tag))
        };
        assert_eq!(
            together(3, |it| signed(&fleet[it]).body(body.clone()).send().unwrap().status()),
            [200; 3]
        );
    }
    // The broker deals messages out in turn, so each instance gets a copy, and then one of the last
    // three.
    let last = ids("last", 3);
    let thrice: Vec<_> = messages.iter().flat_map(|id| [id; 3]).chain(&last).cloned().collect();
    assert!(publish(broker.port(), &thrice));
    journal.assert_holds(&fleet[0], &[requests, webhooks, messages, last].concat());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_effects_of_an_instance_that_dies_or_freezes_are_taken_over() {
    let database = Postgres::start();
    let journal = Journal::new().on(&database).deployed();
    let [dying, freezing, survivor] = [0, 1, 2].map(|instance| journal.start(instance));
    let ids = ids("entry", 10);
    journal.receiver.set_silent(true);
    for (id, server) in ids.iter().zip([&dying, &freezing].iter().cycle()) {
        wait_until("it is recorded", || is_acknowledged(server, &record(id)));
    }
    wait_until("each was attempted", || ids.iter().all(|id| journal.receiver.keys().contains(id)));
    drop(dying);
    freezing.signal("STOP");
    journal.receiver.set_silent(false);
    journal.assert_holds(&survivor, &ids);

    // It wakes up believing that it has effects to finish.
    freezing.signal("CONT");
    wait_until("it writes again", || is_acknowledged(&freezing, &record("later")));
    journal.assert_holds(&freezing, &[ids, vec!["later".into()]].concat());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_timer_fires_once_across_the_fleet_and_outlives_its_instance() {
    let database = Postgres::start();
    let journal = Journal::new().on(&database).deployed();
    let ticks = |server: &Server| read_states(server)["state_ticks"].as_u64().unwrap();
    let first = journal.start(0);
    wait_until("the first instance has the timer", || ticks(&first) > 0);
    let others = together(3, |instance| journal.start(instance + 1));
    let watch = |server: &Server| {
        let (since, before) = (Instant::now(), ticks(server));
        wait_until("the timer has fired on", || ticks(server) >= before + 12);
        // A slow machine can only lose ticks. A few may have been on their way.
        let (fired, periods) = (ticks(server) - before, since.elapsed().as_millis() as u64 / 200);
        assert!(fired <= periods + 3, "{fired} ticks in {periods} periods");
    };
    watch(&first);
    drop(first);
    watch(&others[0]);
}
