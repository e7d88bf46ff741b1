//! What an authority asks of a store that is slow, keeps text, or is shared.

use std::collections::VecDeque;
use std::sync::Arc;

use axiom_runtime::adapter::{
    AdapterError, Commit, CommitOutcome, Completion, EffectStatus, MemoryPersistence, Persistence,
    Stored, Version, VirtualClock,
};
use axiom_runtime::authority::{Authority, DeliveryStatus, Settings};
use axiom_runtime::{KeyOrder, Program};
use axiom_schema::protocol::InvokeRequest;
use parking_lot::Mutex;

use crate::support::*;

/// Holds each commit until it is told to finish it, and stores entries by way of their JSON.
#[derive(Default)]
struct SlowStore {
    inner: MemoryPersistence,
    waiting: Mutex<VecDeque<(Commit, Completion<CommitOutcome>)>>,
}

impl SlowStore {
    /// Returns how many commits it took.
    fn finish_all(&self, authority: &mut Authority) -> usize {
        let commits = std::iter::from_fn(|| {
            let (mut commit, done) = self.waiting.lock().pop_front()?;
            commit.entries =
                serde_json::from_str(&serde_json::to_string(&commit.entries).unwrap()).unwrap();
            self.inner.commit(commit, done);
            authority.settle();
            Some(())
        });
        commits.count()
    }
}

impl Persistence for SlowStore {
    fn load(&self, done: Completion<Stored>) {
        self.inner.load(done);
    }

    fn commit(&self, commit: Commit, done: Completion<CommitOutcome>) {
        self.waiting.lock().push_back((commit, done));
    }

    fn commit_in_place(&self, commit: Commit, done: Completion<CommitOutcome>) {
        self.inner.commit(commit, done);
    }

    fn changes_since(&self, version: Version, done: Completion<Option<Vec<Commit>>>) {
        self.inner.changes_since(version, done);
    }
}

fn succeeds() -> Json {
    json!({"result": {"ok": true, "value": "done"}})
}

fn count(authority: &mut Authority) -> Json {
    json!(authority.state("count"))
}

#[test]
fn turns_that_end_during_a_commit_share_the_next_and_wait_for_it() {
    let store = Arc::new(SlowStore::default());
    let mut authority = started(&counter(), &adapters(store.clone(), &Arc::default(), succeeds()));
    let answers: Vec<_> = (0..20).map(|_| send(&mut authority, request("bump"))).collect();
    let outcomes = (0..20).map(|serial| {
        let (reply, outcome) = reply();
        authority.deliver("feed", value(json!({"serial": serial})), reply);
        outcome
    });
    let outcomes: Vec<_> = outcomes.collect();
    authority.settle();
    assert!(
        answers.iter().all(|it| it.try_recv().is_err())
            && outcomes.iter().all(|it| it.try_recv().is_err())
    );

    assert_eq!(store.finish_all(&mut authority), 2);
    assert!(answers.iter().map(|answer| answer.try_recv().unwrap().revision).eq(1..=20));
    assert!(
        outcomes
            .iter()
            .all(|outcome| outcome.try_recv().unwrap().status == DeliveryStatus::Applied)
    );
    assert_eq!((count(&mut authority), authority.pending()), (json!(40), 0));
}

#[test]
fn only_a_caller_who_stays_alone_commits_in_place() {
    let queued_commits = |may_block| {
        let (store, mut settings) = (Arc::new(SlowStore::default()), Settings::default());
        settings.may_block = may_block;
        let mut authority = Authority::new(
            program(&counter()),
            adapters(store.clone(), &Arc::default(), succeeds()),
            settings,
        )
        .unwrap();
        authority.start(drop);
        authority.settle();
        [1, 1, 1, 5, 1, 5, 1, 1].map(|callers| {
            (0..callers).for_each(|_| {
                authority.invoke(request("bump"), Default::default(), |it| assert!(it.ok))
            });
            authority.settle();
            store.finish_all(&mut authority)
        })
    };
    assert_eq!(queued_commits(true), [1, 0, 0, 2, 1, 2, 1, 0]);
    assert_eq!(queued_commits(false), [1, 1, 1, 2, 1, 2, 1, 1]);
}

#[test]
fn entries_mean_the_same_after_being_text() {
    let (store, clock) = (Arc::new(SlowStore::default()), Arc::default());
    let named = || InvokeRequest { request_id: Some("once".into()), ..request("bump") };
    let mut first =
        started(&counter(), &adapters(store.clone(), &clock, json!({"neverSettle": true})));
    first.deliver("feed", value(json!({"serial": 7})), drop);
    for request in [named(), request("mail")] {
        send(&mut first, request);
    }
    store.finish_all(&mut first);
    drop(first);

    let mut second = started(&counter(), &adapters(store.clone(), &clock, succeeds()));
    let (reply, outcome) = reply();
    second.deliver("feed", value(json!({"serial": 7})), reply);
    let answer = send(&mut second, named());
    store.finish_all(&mut second);
    assert_eq!(outcome.try_recv().unwrap().status, DeliveryStatus::Duplicate);
    assert!(answer.try_recv().unwrap().replayed);
    assert_eq!(
        (second.effect_log()[0].status, count(&mut second)),
        (EffectStatus::Succeeded, json!(3))
    );
}

#[test]
fn an_instance_catches_up_whether_or_not_the_log_reaches_back() {
    let shared = adapters(Arc::new(MemoryPersistence::shared()), &Arc::default(), succeeds());
    let (mut busy, mut idle) = (started(&counter(), &shared), started(&counter(), &shared));
    let mut total = 0;
    for missed in [3, 3000] {
        for _ in 0..missed {
            send(&mut busy, request("bump"));
        }
        total += missed + 1;
        let answer = send(&mut idle, request("bump")).try_recv().unwrap();
        assert_eq!((json!(answer.changes), answer.revision), (json!({"count": total}), total));
    }
}

#[test]
fn one_instance_fires_each_tick_and_holds_an_effect_until_it_goes_quiet() {
    let (store, clock) = (Arc::new(MemoryPersistence::shared()), Arc::new(VirtualClock::default()));
    let ir = with_interval(counter(), 1000.0);
    let mut fleet = Vec::from([json!({"neverSettle": true}), succeeds()].map(|effect| {
        let adapters = adapters(store.clone(), &clock, effect);
        (started(&ir, &adapters), adapters.timers)
    }));
    let run = |fleet: &mut Vec<(Authority, axiom_runtime::adapter::Timers)>,
               seconds: std::ops::RangeInclusive<u32>| {
        for second in seconds {
            clock.move_to(f64::from(second) * 1000.0);
            for (authority, timers) in &mut *fleet {
                timers.fire_due();
                authority.settle();
            }
        }
    };
    send(&mut fleet[0].0, request("mail"));
    run(&mut fleet, 1..=20);
    assert_eq!((count(&mut fleet[1].0), fleet[1].0.effect_log().len()), (json!(20), 0));

    // No tick is missed. The effect's lease ends 70 seconds after its attempt.
    fleet.remove(0);
    run(&mut fleet, 21..=69);
    assert_eq!((count(&mut fleet[0].0), fleet[0].0.effect_log().len()), (json!(69), 0));
    run(&mut fleet, 70..=70);
    assert_eq!(
        (count(&mut fleet[0].0), fleet[0].0.effect_log()[0].status),
        (json!(71), EffectStatus::Succeeded)
    );
}

#[test]
fn a_stream_tells_only_what_is_durable_and_observable() {
    let (store, mut ir) = (Arc::new(SlowStore::default()), counter());
    ir["states"]
        .as_array_mut()
        .unwrap()
        .push(json!({"id": "secret", "valueType": {"kind": "primitive", "primitive": "number"}}));
    let policies = json!({"streamPolicy": [
        {"path": "/count", "transport": "sse", "stateIds": ["count", "secret", "unknown"]},
        {"path": "/readings", "transport": "sse", "eventId": "reading"},
    ]});
    let program =
        Program::admit_with_policies(&ir.to_string(), &policies.to_string(), KeyOrder::Written)
            .unwrap();
    let adapters = adapters(store.clone(), &Arc::default(), succeeds());
    let mut authority = Authority::new(Arc::new(program), adapters, Settings::default()).unwrap();
    authority.start(|started| started.unwrap());
    let watch = |authority: &mut Authority, stream| {
        let ((wake, woken), (reply, view)) = (reply(), reply());
        authority.watch_stream(stream, || wake(()), reply);
        authority.settle();
        (view, woken)
    };
    let of_events = watch(&mut authority, 1);

    authority.deliver("feed", value(json!({"serial": 1})), drop);
    authority.settle();
    let (undone, _) = watch(&mut authority, 0);
    assert!(undone.try_recv().is_err() && count(&mut authority) == 1);
    store
        .waiting
        .lock()
        .pop_front()
        .unwrap()
        .1
        .fail(AdapterError::new("FULL", "The disk is full."));
    authority.settle();
    assert!(undone.try_recv().unwrap().is_err() && of_events.1.try_recv().is_err());

    let before = [watch(&mut authority, 0), of_events];
    authority.deliver("feed", value(json!({"serial": 2})), drop);
    authority.settle();
    store.finish_all(&mut authority);
    let mut told = |stream: usize| -> Vec<Json> {
        let ((before, woken), (now, _)) = (&before[stream], watch(&mut authority, stream));
        woken.try_recv().unwrap();
        let frames = now.try_recv().unwrap().unwrap().since(&before.try_recv().unwrap().unwrap());
        frames.map(|frame| serde_json::from_slice(&frame.json).unwrap()).collect()
    };
    assert_eq!(told(1), [json!({"kind": "event", "id": null, "payload": {"serial": 2}})]);
    assert_eq!(told(0)[0]["changes"], json!({"count": 1}));
    let (reply, opened) = reply();
    authority.open_stream(0, None, reply);
    authority.settle();
    let first = opened.try_recv().unwrap().unwrap().1.next().unwrap();
    assert_eq!(
        serde_json::from_slice::<Json>(&first.json).unwrap()["changes"],
        json!({"count": 1})
    );
}
