//! Cached and batched queries, against a service that answers when a test says so.

mod batch;
mod cache;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use axiom_runtime::adapter::{
    AdapterError, Adapters, Clock, Completion, Integration, MemoryPersistence, OperationCall,
    Timers, VirtualClock,
};
use axiom_runtime::authority::{Authority, Settings};
use axiom_runtime::{KeyOrder, Program, Value};
use axiom_schema::Id;
use axiom_schema::protocol::{InvokeRequest, InvokeResult};
use parking_lot::Mutex;

use crate::support::{Json, json, request, send, value};

#[derive(Default)]
struct Service {
    calls: Mutex<Vec<(OperationCall, Option<Completion<Value>>)>>,
    refuses_batches: bool,
}

impl Integration for Service {
    fn query(&self, call: OperationCall, done: Completion<Value>) {
        self.calls.lock().push((call, Some(done)));
    }

    fn effect(&self, call: OperationCall, done: Completion<Value>) {
        self.query(call, done);
    }

    fn takes_batches(&self) -> bool {
        !self.refuses_batches
    }
}

fn get(id: &str) -> Json {
    json!({"kind": "ref", "targetId": id})
}

fn text(value: &str) -> Json {
    json!({"kind": "literal", "value": value})
}

fn look(about: Json) -> Json {
    json!({"kind": "integration-query", "operationId": "look", "arguments": {"about": about}})
}

fn within(timeout_ms: u32, mut query: Json) -> Json {
    query["timeoutMs"] = timeout_ms.into();
    query
}

/// An action that takes `key`, binds its queries to `a0`, `a1` and so on, and adds their answers to
/// `seen`.
fn reader(id: &str, queries: impl IntoIterator<Item = Json>) -> Json {
    let operations = queries.into_iter().enumerate().flat_map(|(number, mut query)| {
        let name = format!("a{number}");
        query["bindAs"] = json!(name);
        [query, json!({"kind": "insert", "target": {"kind": "state", "stateId": "seen"}, "value": get(&name)})]
    });
    json!({"id": id, "parameters": [{"id": "key"}], "operations": operations.collect::<Vec<_>>()})
}

/// `read` looks its key up. A credential is `NAME TENANT ROLE`, and a tenant of `-` is none.
fn application(actions: impl IntoIterator<Item = Json>) -> Json {
    let [string, boolean] =
        ["string", "boolean"].map(|name| json!({"kind": "primitive", "primitive": name}));
    let fields = ["name", "tenant", "role"].map(|id| json!({"id": id, "valueType": string}));
    let operation =
        |id, mode| json!({"id": id, "integrationId": "far", "mode": mode, "resultType": string});
    let actions = actions.into_iter().chain([reader("read", [look(get("key"))])]);
    json!({
        "contract": "axiom.server.v5",
        "principalEntityId": "user",
        "entities": [{"id": "user", "identityFieldId": "name", "fields": fields}],
        "states": [
            {"id": "seen", "valueType": {"kind": "collection", "itemType": string}},
            {"id": "is_open", "valueType": boolean, "initialValue": true},
        ],
        "observableStateIds": [],
        "actions": actions.map(|action| (action["id"].as_str().unwrap().to_owned(), action)).collect::<Json>(),
        "integrations": [{"id": "far"}],
        "integrationOperations": {
            "look": operation("look", "query"), "peek": operation("peek", "query"), "edit": operation("edit", "effect"),
        },
    })
}

fn program(ir: &Json, policies: &Json) -> Arc<Program> {
    Arc::new(
        Program::admit_with_policies(&ir.to_string(), &policies.to_string(), KeyOrder::Written)
            .unwrap(),
    )
}

fn authority(
    ir: &Json,
    policies: &Json,
    service: &Arc<Service>,
    timers: &Timers,
) -> Result<Authority, String> {
    let principal = |credential: &str| {
        let fields = ["name", "tenant", "role"].into_iter().zip(credential.split(' '));
        (credential.to_owned(), value(fields.filter(|(_, word)| *word != "-").collect()))
    };
    let callers = [
        "ann a user",
        "bob a user",
        "cat a admin",
        "dan b user",
        "ann a admin",
        "eve - user",
        "fay - user",
    ];
    let mut adapters = Adapters::new(Arc::new(MemoryPersistence::default()), timers.clone());
    adapters.authenticator = Some(Arc::new(HashMap::from(callers.map(principal))));
    adapters.integrations.insert(Id::new("far"), service.clone());
    Authority::new(program(ir, policies), adapters, Settings::default())
        .map_err(|why| why[0].code.to_string())
}

struct Rig {
    authority: Authority,
    service: Arc<Service>,
    clock: Arc<VirtualClock>,
    timers: Timers,
}

struct Pending(Receiver<InvokeResult<Value>>);

impl Pending {
    /// `waiting`, `ok`, or the provider's code if there is one, and else ours.
    fn outcome(&self) -> String {
        let Ok(result) = self.0.try_recv() else { return "waiting".into() };
        let Some(diagnostic) = result.diagnostics.first().map(|it| json!(it)) else {
            return "ok".into();
        };
        diagnostic["details"]["providerCode"]
            .as_str()
            .or(diagnostic["code"].as_str())
            .unwrap()
            .to_owned()
    }
}

impl Rig {
    fn new(policies: Json, actions: impl IntoIterator<Item = Json>) -> Self {
        let (service, clock) = (Arc::default(), Arc::new(VirtualClock::default()));
        let timers = Timers::new(clock.clone());
        let mut authority = authority(&application(actions), &policies, &service, &timers).unwrap();
        authority.start(|started| started.unwrap());
        authority.settle();
        Self { authority, service, clock, timers }
    }

    fn invoke_as(&mut self, credential: &str, action_id: &str, key: &str) -> Pending {
        let (credential, arguments) = (Some(credential.into()), value(json!({"key": key})));
        Pending(send(
            &mut self.authority,
            InvokeRequest { credential, arguments, ..request(action_id) },
        ))
    }

    fn invoke(&mut self, action_id: &str, key: &str) -> Pending {
        self.invoke_as("ann a user", action_id, key)
    }

    fn calls(&self) -> usize {
        self.service.calls.lock().len()
    }

    fn call(&self, number: usize) -> OperationCall {
        self.service.calls.lock()[number].0.clone()
    }

    fn is_cancelled(&self, number: usize) -> bool {
        self.call(number).cancellation.is_cancelled()
    }

    fn complete(&mut self, number: usize, answer: Result<Value, AdapterError>) {
        let done = self.service.calls.lock()[number].1.take().unwrap();
        done.complete(answer);
        self.authority.settle();
    }

    fn answer(&mut self, number: usize, answer: impl Into<Json>) {
        self.complete(number, Ok(value(answer.into())));
    }

    fn advance(&mut self, ms: f64) {
        let until_ms = self.clock.elapsed_ms() + ms;
        while let Some(due_ms) = self.timers.next_due_ms().filter(|due_ms| *due_ms <= until_ms) {
            self.clock.move_to(due_ms);
            self.timers.fire_next(due_ms);
            self.authority.settle();
        }
        self.clock.move_to(until_ms);
    }

    fn seen(&mut self) -> Json {
        json!(self.authority.state("seen"))
    }

    fn status(&mut self) -> Json {
        json!(self.authority.operation_status("look"))
    }
}

fn with(mut policy: Json, settings: Json) -> Json {
    policy.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    policy
}

fn cache(settings: Json) -> Json {
    with(json!({"operationId": "look", "isolation": "principal"}), settings)
}

fn batch(settings: Json) -> Json {
    with(json!({"operationId": "look", "batchPath": "/many"}), settings)
}

#[test]
fn without_a_policy_queries_go_one_by_one_and_nothing_is_kept() {
    let mut rig = Rig::new(json!({}), [reader("two", [look(text("a")), look(text("a"))])]);
    let two = rig.invoke("two", "");
    assert_eq!(rig.calls(), 1);
    rig.answer(0, "1");
    rig.answer(1, "2");
    assert_eq!(
        (two.outcome().as_str(), rig.seen(), rig.status()),
        ("ok", json!(["1", "2"]), json!({}))
    );
}

#[test]
fn a_stop_answers_every_waiter_and_cancels_every_request() {
    let (caches, batches) = (json!([cache(json!({}))]), json!([batch(json!({}))]));
    let both = json!({"serverCache": caches, "batchPolicy": batches});
    for policies in [json!({"serverCache": caches}), json!({"batchPolicy": batches}), both] {
        let mut rig = Rig::new(policies, []);
        let waiters = [rig.invoke("read", "a"), rig.invoke("read", "a")];
        rig.authority.stop(|| ());
        rig.authority.settle();
        assert_eq!(waiters.map(|waiter| waiter.outcome()), ["AUTHORITY_STOPPED"; 2]);
        assert!(
            rig.is_cancelled(0)
                && rig.authority.pending() == 0
                && rig.timers.next_due_ms().is_none()
        );
    }
}

#[test]
fn policies_change_no_answer() {
    for seed in 0..200 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let query = |number: usize| {
            let earlier = (number > 0 && random.u8(..3) == 0)
                .then(|| get(&format!("a{}", random.usize(..number))));
            let mut query =
                look(earlier.unwrap_or_else(|| {
                    text(["a", "b", "c", "d", "e", "f", "!"][random.usize(..7)])
                }));
            query["operationId"] = ["look", "look", "peek"][random.usize(..3)].into();
            query
        };
        let action = reader("many", (0..8).map(query));
        let caches = [cache(json!({"maxBytes": 200, "maxEntries": random.u8(1..8)}))];
        let batches = [batch(json!({"maxItems": random.u8(1..5)}))];
        let both = json!({"serverCache": caches, "batchPolicy": batches});
        let outbound =
            json!({"operationId": "look", "method": "get", "path": "/one", "safety": "safe"});
        let all = with(both.clone(), json!({"outbound": [outbound]}));
        let [plain, others @ ..] =
            [json!({}), json!({"serverCache": caches}), json!({"batchPolicy": batches}), both, all]
                .map(|policies| {
                    let mut rig = Rig::new(policies, [action.clone()]);
                    let outcomes = [(); 2].map(|()| {
                        let many = rig.invoke("many", "");
                        rig.echo_in_any_order(random);
                        many.outcome().replace("ITEM_", "")
                    });
                    assert_eq!(rig.authority.pending(), 0, "seed {seed}");
                    (outcomes, rig.seen())
                });
        assert!(
            others.iter().all(|other| *other == plain),
            "seed {seed}: {plain:?}, but {others:?}"
        );
    }
}

impl Rig {
    /// Answers each key with itself and a `+`, and fails for `!`.
    fn echo_in_any_order(&mut self, random: &mut fastrand::Rng) {
        let echo = |input: Json| {
            input["about"].as_str().filter(|key| *key != "!").map(|key| format!("{key}+"))
        };
        loop {
            let open: Vec<_> = (0..self.calls())
                .filter(|&number| self.service.calls.lock()[number].1.is_some())
                .collect();
            let Some(number) = random.choice(open) else { return };
            let call = self.call(number);
            let Some(batch) = call.batch else {
                let answer = echo(json!(call.arguments))
                    .map(Value::from)
                    .ok_or_else(|| AdapterError::new("bad", ""));
                self.complete(number, answer);
                continue;
            };
            let items = batch.items.iter().map(|item| match echo(json!(item.input)) {
                Some(value) => json!({"itemId": item.item_id, "value": value}),
                None => json!({"itemId": item.item_id, "failure": {"code": "bad"}}),
            });
            let mut items: Vec<_> = items.collect();
            random.shuffle(&mut items);
            self.answer(number, items);
        }
    }
}
