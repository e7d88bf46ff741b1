//! Random runs in which every adapter call is slow, any may fail, and authorities crash in the
//! middle of them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;
use std::sync::Arc;

use axiom_runtime::Program;
use axiom_runtime::adapter::{BlobInfo, Clock, EntryKey, MemoryPersistence, Table, Upload};
use axiom_schema::Diagnostic;
use fastrand::Rng;

use super::seeds::Tally;
use super::{Call::*, *};

const STEPS: usize = 300;
const TICK_MS: f64 = 2000.0;
pub const CALLS: [Call; 13] = [
    Load,
    Commit,
    Changes,
    Authenticate,
    Query,
    Effect,
    Connect,
    BlobStage,
    BlobCommit,
    BlobMetadata,
    BlobRead,
    BlobDelete,
    BlobList,
];
const SUBSCRIPTIONS: [&str; 2] = ["feed", "slow_feed"];

/// Every message goes to `log` and `copies`, and asks for an effect. Those of `slow_feed` wait for
/// a query in between. Every outcome goes to `outcomes`, and by a second trigger to `echoes`.
/// Copying fails unless `open` is true, which makes dead letters. A timer adds to `ticks`, and a
/// schedule to `minutes`. With each effect goes an instance of `follow`.
pub fn application() -> Ir {
    let reconnect = json!({"reconnect": {"policy": "fixed", "maxAttempts": 1000, "delayMs": 50}});
    let delivery = json!({"deduplicateBy": "key", "maxQueued": 2, "maxAttempts": 2});
    let slow_feed = json!({
        "id": "slow_feed", "integrationId": "partner", "eventId": "slow", "lifecycle": reconnect, "delivery": delivery,
    });
    let texts = |id| json!({"id": id, "valueType": list_of(primitive("string"))});
    let follow = || start_workflow("follow");
    Ir::new()
        .retrying_effects(3)
        .delivery(delivery)
        .with("/subscriptions/0/lifecycle", reconnect)
        .add("subscriptions", slow_feed)
        .add("events", json!({"id": "slow", "payloadType": entity("message")}))
        .add("states", texts("echoes"))
        .action("copy", [push("copies", get("x")), effect(), follow()])
        .action("copy_slowly", [query(), push("copies", get("x")), effect(), follow()])
        .action("echo", [push("echoes", get("x"))])
        .action("order", [push("log", get("x")), push("copies", get("x")), effect(), follow()])
        .only_while_open("copy")
        .only_while_open("copy_slowly")
        .add("states", texts("ticks"))
        .action("count", [push("ticks", get("x"))])
        .trigger("tick", "count", json!({"kind": "interval", "everyMs": TICK_MS}))
        .add("states", texts("minutes"))
        .action("count_minute", [push("minutes", get("x"))])
        .trigger("minute", "count_minute", json!({"kind": "schedule", "cron": "* * * * *"}))
        .add("states", texts("followed"))
        .add("states", texts("finished"))
        .action("mark", [push("followed", get("x"))])
        .action("finish", [push("finished", get("x"))])
        .action("finish_slowly", [query(), push("finished", get("x"))])
        .workflow("follow", steps_of_follow())
        .with_loose_references()
        .on("heard", "copy", "text")
        .on("slow", "record", "text")
        .on("slow", "copy_slowly", "text")
        .on("ended", "echo", "field_effect_idempotency_key")
}

/// It waits for the outcome of the effect, adds to `followed`, sleeps, and then adds to `finished`:
/// after a query, or without one if that keeps failing.
fn steps_of_follow() -> [Json; 5] {
    let is_ours = op(get("EVENT.field_effect_idempotency_key"), "eq", get("x"));
    let mut slowly = step("slowly", "finish_slowly", "end");
    slowly["onError"] = json!("at_once");
    slowly["retry"] = json!({"maxAttempts": 2, "initialDelaySeconds": 1, "backoffMultiplier": 1, "maxDelaySeconds": 1});
    [
        json!({"id": "outcome", "type": "wait-event", "event": "ended", "where": is_ours, "next": "first"}),
        step("first", "mark", "sleep"),
        json!({"id": "sleep", "type": "timer", "after": {"seconds": 1}, "next": "slowly"}),
        slowly,
        step("at_once", "finish", "end"),
    ]
}

enum Awaited {
    Delivery(String, Ack),
    Order(String, Answer),
    Upload(Later<Result<BlobInfo, Diagnostic>>),
    Attachment(Answer),
    Sweep(Later<Result<Vec<String>, Diagnostic>>),
}

struct Run<'a> {
    rng: Rng,
    tally: &'a mut Tally,
    outside: Arc<Outside>,
    hosts: Vec<Host>,
    /// Calls whose caller has crashed or been told of a failure, and which may yet take effect.
    strays: Vec<Held>,
    awaited: Vec<Awaited>,
    /// What was sent and is not acknowledged: by its text, the subscription, or none for a request.
    unacknowledged: BTreeMap<String, Option<&'static str>>,
    sent: usize,
    uploads: Vec<BlobInfo>,
    /// The effects whose adapter was made to fail or to time out may end without being carried out.
    may_skip_effects: bool,
    /// By trigger: its durable schedule when it was last looked at, and how often it had fired by
    /// then.
    timers: BTreeMap<&'static str, (f64, usize)>,
}

/// Panics if a guarantee is broken.
pub fn simulate(seed: u64, program: &Arc<Program>, tally: &mut Tally) {
    let mut run = Run::new(seed, program, tally);
    let target = (CALLS[run.rng.usize(..CALLS.len())], run.rng.bool());
    run.play(Some(target));
    run.heal();
    run.check_end();
    run.retry_failed_effects();
    run.restart_often();
}

impl<'a> Run<'a> {
    fn new(seed: u64, program: &Arc<Program>, tally: &'a mut Tally) -> Self {
        let is_shared = seed % 3 == 2;
        tally.count("runs with two authorities", is_shared.into());
        let outside = Outside::new(if is_shared {
            MemoryPersistence::shared()
        } else {
            MemoryPersistence::default()
        });
        let mut settings = Settings::default();
        (settings.max_concurrent_effects, settings.conflict_retries) = (3, 3);
        let host = |_| boot(Host::new(Arc::clone(program), Arc::clone(&outside), settings.clone()));
        let hosts = (0..=usize::from(is_shared)).map(host).collect();
        let (strays, awaited, unacknowledged, sent, uploads) = Default::default();
        let (rng, may_skip_effects) = (Rng::with_seed(seed), seed % 2 == 1);
        Self {
            rng,
            tally,
            outside,
            hosts,
            strays,
            awaited,
            unacknowledged,
            sent,
            uploads,
            may_skip_effects,
            timers: BTreeMap::new(),
        }
    }

    /// The first crash is at `target` if the run gets there; the others come at any time.
    fn play(&mut self, mut target: Option<(Call, bool)>) {
        for _ in 0..STEPS {
            let at = self.rng.usize(..self.hosts.len());
            match self.rng.u32(..100) {
                0 => self.crash(at),
                1..=2 => self.advance(at),
                3 => self.land_stray(),
                4..=22 if self.hosts[at].authority.is_serving() => self.use_application(at),
                _ => self.move_a_call(at),
            }
            self.hosts[at].authority.settle();
            self.read_answers();
            self.check_timers();
            let is_hit = self.hosts[at]
                .port
                .held
                .lock()
                .iter()
                .any(|it| Some((it.call, it.has_taken_effect)) == target);
            if is_hit {
                target = None;
                self.crash(at);
            } else if self.hosts[at].authority.is_stopped() {
                self.crash(at);
            }
        }
    }

    fn crash(&mut self, at: usize) {
        self.tally.count("crashes", 1);
        let unfinished = self.outside.rows("followed").len() - self.outside.rows("finished").len();
        self.tally.count("instances that a crash met between two actions", unfinished);
        let twin = self.hosts[at].twin();
        let port = std::mem::replace(&mut self.hosts[at], twin).port;
        self.tally.count("conflicts", conflicts(&port));
        for held in port.held.lock().drain(..) {
            *self.tally.crash_points.entry((held.call, held.has_taken_effect)).or_default() += 1;
            if !held.has_taken_effect && self.rng.bool() {
                self.strays.push(held);
            }
        }
        let twin = self.hosts.remove(at);
        self.hosts.insert(at, boot(twin));
    }

    fn advance(&mut self, at: usize) {
        let is_long = self.may_skip_effects && self.rng.u32(..4) == 0;
        self.pass_time(if is_long { 61_000.0 } else { 1100.0 });
        if self.rng.u32(..4) == 0 && !self.hosts[at].port.feeds.lock().is_empty() {
            self.hosts[at].feed().connection_lost("cut");
        }
    }

    fn pass_time(&mut self, ms: f64) {
        self.outside.clock.move_to(self.outside.clock.elapsed_ms() + ms);
        for host in &mut self.hosts {
            host.timers.fire_due();
            host.authority.settle();
        }
    }

    fn land_stray(&mut self) {
        if let Some(mut stray) = self.strays.pop() {
            let before = self.outside.stored().version;
            stray.take_effect();
            self.tally.count(
                "commits that landed late",
                (self.outside.stored().version != before).into(),
            );
            self.check_references();
        }
    }

    fn move_a_call(&mut self, at: usize) {
        let port = Arc::clone(&self.hosts[at].port);
        let mut calls = port.held.lock();
        let Some(position) = self.rng.choice(0..calls.len()) else { return };
        let call = calls[position].call;
        if self.rng.u32(..25) == 0 && (call != Effect || self.may_skip_effects) {
            let mut held = calls.remove(position);
            held.fail();
            self.tally
                .count(if call == Commit { "failed commits" } else { "other failed calls" }, 1);
            if !held.has_taken_effect && self.rng.bool() {
                self.strays.push(held);
            }
        } else if calls[position].has_taken_effect {
            calls.remove(position).finish();
        } else {
            calls[position].take_effect();
            if matches!(call, Commit | BlobDelete) {
                self.check_references();
            }
        }
    }

    fn use_application(&mut self, at: usize) {
        let upload = self.rng.choice(self.uploads.iter().rev().take(2)).cloned();
        let host = &mut self.hosts[at];
        match (self.rng.u32(..23), upload) {
            (20, _) => drop(host.invoke("switch", self.rng.u32(..3) == 0)),
            (21..=22, _) => self.retry_messages(at),
            (0..=5, _) => {
                self.sent += 1;
                let (text, way) =
                    (format!("m{}", self.sent), SUBSCRIPTIONS.get(self.rng.usize(..3)).copied());
                self.unacknowledged.insert(text.clone(), way);
                self.send(at, text, way);
            }
            (6..=8, _) => {
                if let Some((text, way)) = self.rng.choice(&self.unacknowledged) {
                    self.tally.count("repeats", 1);
                    self.send(at, text.clone(), *way);
                }
            }
            (9..=10, _) => self.awaited.push(Awaited::Sweep(host.sweep(0.0))),
            (11..=14, Some(info)) => {
                let action = if self.rng.bool() { "attach" } else { "keep" };
                self.awaited.push(Awaited::Attachment(host.invoke_as(
                    "ann",
                    action,
                    as_json(info.blob_ref()),
                )));
            }
            (15..=17, Some(info)) => {
                let rows = self.outside.rows("files");
                let key = rows
                    .first()
                    .and_then(|row| row.get("field_blob_key")?.as_text())
                    .unwrap_or(&info.key);
                host.authority.read_blob("store", key, Some("ann".into()), drop);
            }
            (18, Some(_)) => drop(host.invoke("unlink", "")),
            _ => {
                let upload = Upload::new("text/plain", Cursor::new("bytes"));
                self.awaited.push(Awaited::Upload(host.stage(Some("ann"), upload)));
            }
        }
    }

    fn send(&mut self, at: usize, text: String, way: Option<&str>) {
        let host = &mut self.hosts[at];
        let Some(subscription) = way else {
            let answer = host.send(request(Some("ann"), Some(&text), "order", text.as_str()));
            return self.awaited.push(Awaited::Order(text, answer));
        };
        let feeds = host.port.feeds.lock();
        if let Some((_, feed)) =
            feeds.iter().rfind(|(it, _)| it.subscription_id.as_str() == subscription)
        {
            let ack = Later::of(|reply| feed.deliver((&message(&text)).into(), None, reply));
            self.awaited.push(Awaited::Delivery(text, ack));
        }
    }

    fn read_answers(&mut self) {
        for awaited in std::mem::take(&mut self.awaited) {
            match awaited {
                Awaited::Delivery(text, ack) if !ack.is_waiting() => match ack.get().status {
                    Applied => self.acknowledge(&text, "applied deliveries"),
                    Duplicate => self.acknowledge(&text, "duplicate deliveries"),
                    Failed => self.acknowledge_failure(&text),
                    status => assert!(matches!(status, Refused | Stopped), "{text} was {status:?}"),
                },
                Awaited::Order(text, answer) if !answer.is_waiting() => match answer.get() {
                    result if result.replayed => self.acknowledge(&text, "replayed requests"),
                    result if result.ok => self.acknowledge(&text, "applied requests"),
                    _ => {}
                },
                Awaited::Upload(answer) if !answer.is_waiting() => {
                    self.uploads.extend(answer.get())
                }
                Awaited::Attachment(answer) if !answer.is_waiting() => match answer.code().as_str()
                {
                    "ok" => self.tally.count("attachments", 1),
                    "BLOB_ACCESS_DENIED" => self.tally.count("attachments that lost to a sweep", 1),
                    _ => {}
                },
                Awaited::Sweep(answer) if !answer.is_waiting() => {
                    self.tally.count("swept objects", answer.get().map_or(0, |keys| keys.len()));
                }
                waiting => self.awaited.push(waiting),
            }
        }
    }

    /// One acknowledgement in five is lost on its way to the sender.
    fn acknowledge(&mut self, text: &str, event: &'static str) {
        self.tally.count(event, 1);
        for state in ["log", "copies"] {
            let times = self.outside.texts(state).iter().filter(|it| *it == text).count();
            assert_eq!(times, 1, "{text} is acknowledged, and durable {times} times in {state}");
        }
        if self.rng.u32(..5) != 0 {
            self.unacknowledged.remove(text);
        }
    }

    /// A source forgets a message that has failed, so the store must have it, unless a repeat has
    /// been applied since.
    fn acknowledge_failure(&mut self, text: &str) {
        self.tally.count("messages that became dead letters", 1);
        let payload = message(text).to_string();
        let is_kept = self.outside.dead_letters().iter().any(|letter| letter["payload"] == payload);
        assert!(
            is_kept || self.outside.texts("copies").iter().any(|it| it == text),
            "{text} failed, and is gone"
        );
        if self.rng.u32(..5) != 0 {
            self.unacknowledged.remove(text);
        }
    }

    fn failed_messages(&self) -> Vec<Json> {
        self.outside
            .dead_letters()
            .into_iter()
            .filter(|letter| letter["eventId"].is_string())
            .collect()
    }

    fn retry_messages(&mut self, at: usize) {
        for letter in self.failed_messages() {
            self.tally.count("retries of dead letters", 1);
            self.hosts[at].handle_letters(letter["id"].as_str(), Handling::Retry);
        }
    }

    /// A tick and its schedule are stored together, and no tick is stored twice.
    fn check_timers(&mut self) {
        let entries = self.outside.stored().entries;
        for (trigger, fact, state) in
            [("tick", "schedule.v1", "ticks"), ("minute", "cron.v1", "minutes")]
        {
            let is_it = |key: &EntryKey| key.table == Table::Timers && key.key == trigger;
            let Some((_, entry)) = entries.iter().find(|(key, _)| is_it(key)) else { continue };
            let since_ms = as_json(entry)["fact"][fact]["sinceUnixMs"].as_f64().unwrap();
            let ticks = self.outside.rows(state).len();
            if let Some((earlier_ms, earlier_ticks)) =
                self.timers.insert(trigger, (since_ms, ticks))
            {
                let (moved, fired) = (since_ms.total_cmp(&earlier_ms), ticks.cmp(&earlier_ticks));
                assert_eq!(moved, fired, "the schedule and the {state} part ways");
                self.tally.count(state, ticks - earlier_ticks);
            }
        }
        let minutes = self.outside.rows("minutes").len();
        assert!(
            minutes as f64 <= self.outside.clock.elapsed_ms() / 60_000.0,
            "a minute fired twice"
        );
    }

    /// Every effect that was never carried out is a dead letter, and a retry carries it out.
    fn retry_failed_effects(&mut self) {
        let failed = self
            .outside
            .dead_letters()
            .iter()
            .filter(|letter| letter["operationId"] == "send")
            .count();
        self.tally.count("effects that became dead letters", failed);
        self.hosts[0].handle_letters(None, Handling::Retry).get().unwrap();
        let carried_out: BTreeSet<_> = self.outside.effect_keys().into_iter().collect();
        assert_eq!(carried_out.len(), self.sent, "effects: {carried_out:?}");
    }

    /// No authority lives for a whole period, and the timer fires all the same.
    fn restart_often(&mut self) {
        let before = self.outside.rows("ticks").len();
        for _ in 0..8 {
            self.hosts.iter_mut().for_each(Host::crash);
            self.pass_time(TICK_MS * 0.4);
            self.check_timers();
        }
        let ticks = self.outside.rows("ticks").len() - before;
        assert!((2..=4).contains(&ticks), "{ticks} ticks in 3.2 periods");
    }

    fn check_references(&self) {
        for file in self.outside.rows("files") {
            let key = file.get("field_blob_key").and_then(|key| key.as_text()).unwrap();
            assert!(
                self.outside.lifecycle(key).is_some(),
                "state refers to {key}, which was swept"
            );
        }
    }

    /// The world heals, and senders repeat themselves. No restart helps an authority that is
    /// running.
    fn heal(&mut self) {
        self.strays.clear();
        for round in 0.. {
            for at in 0..self.hosts.len() {
                if self.hosts[at].authority.is_stopped() {
                    self.crash(at);
                }
                CALLS.into_iter().for_each(|call| self.hosts[at].release(call));
            }
            // This also has an authority that believes itself alone learn of a late commit.
            self.hosts[0].invoke("switch", true);
            self.pass_time(100_000.0);
            let at = self.rng.usize(..self.hosts.len());
            self.unacknowledged
                .clone()
                .into_iter()
                .for_each(|(text, way)| self.send(at, text, way));
            self.retry_messages(at);
            self.hosts[at].authority.settle();
            self.read_answers();
            let entries = self.outside.stored().entries;
            let effects: Vec<_> = entries.iter().filter_map(|(_, entry)| entry.effect()).collect();
            if effects.is_empty()
                && self.unacknowledged.is_empty()
                && self.failed_messages().is_empty()
                && self.outside.rows("finished").len() >= self.sent
            {
                break;
            }
            assert!(
                round < 30,
                "stuck with {effects:?}, and {:?} unacknowledged",
                self.unacknowledged
            );
        }
    }

    fn check_end(&mut self) {
        let sent: BTreeSet<_> = (1..=self.sent).map(|number| format!("m{number}")).collect();
        for state in ["log", "copies", "outcomes", "echoes", "followed", "finished"] {
            let mut texts = self.outside.texts(state);
            texts.sort();
            assert!(
                texts.iter().eq(&sent),
                "{state} should hold {sent:?} once each, and holds {texts:?}"
            );
        }
        let carried_out = self.outside.effect_keys();
        let distinct: BTreeSet<_> = carried_out.iter().cloned().collect();
        assert!(
            distinct.is_subset(&sent) && (self.may_skip_effects || distinct == sent),
            "effects: {distinct:?}"
        );
        self.check_references();
        let durable = as_json(self.outside.texts("log"));
        for host in &mut self.hosts {
            assert_eq!(host.snapshot(None)["snapshot"]["states"]["log"], durable);
            assert_eq!(host.authority.pending(), 0);
            self.tally.count("conflicts", conflicts(&host.port));
        }
        self.tally.count("effects and outcomes", sent.len());
        self.tally.count("effects carried out again", carried_out.len() - distinct.len());
    }
}

fn conflicts(port: &Port) -> usize {
    port.reports.lock().iter().filter(|report| report.kind == ReportKind::Conflict).count()
}

fn boot(mut host: Host) -> Host {
    CALLS.into_iter().for_each(|call| host.port.set(call, Mode::Hold));
    host.start();
    host
}
