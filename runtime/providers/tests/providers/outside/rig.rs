//! An authority that runs on the test's thread, over a store that can be made to stall or fail.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use axiom_providers::{Context, IntegrationConfig, SetupError, SourceConfig};
use axiom_runtime::adapter::{
    AdapterError, Adapters, Commit, CommitOutcome, Completion, MemoryPersistence, Persistence,
    Stored, SystemClock, Timers, Version,
};
use axiom_runtime::authority::{
    Authority, InvokeOptions, Settings, SubscriptionRecord, SubscriptionState,
};
use axiom_runtime::{KeyOrder, Program, Value};
use axiom_schema::Id;
use axiom_schema::protocol::{InvokeRequest, InvokeResult};
use parking_lot::Mutex;
pub use serde_json::{Value as Json, json};

/// `feed` adds each text that it is sent to `heard`, and so does `ask` with its answer. `tell` asks
/// for an effect.
pub fn application() -> Json {
    let text = json!({"kind": "primitive", "primitive": "string"});
    let get = |id| json!({"kind": "ref", "targetId": id});
    let hear = |id| json!({"kind": "insert", "target": {"kind": "state", "stateId": "heard"}, "value": get(id)});
    let operation = |id, name, mode| {
        json!({"id": id, "name": name, "integrationId": "partner", "mode": mode, "resultType": text,
            "parameters": [{"id": "about", "valueType": text}]})
    };
    let action = |id, operations| json!({"id": id, "parameters": [{"id": "x", "valueType": text}], "operations": operations});
    json!({
        "contract": "axiom.server.v5",
        "states": [{"id": "heard", "valueType": {"kind": "collection", "itemType": text}}],
        "actions": {
            "hear": action("hear", json!([hear("x")])),
            "ask": action("ask", json!([
                {"kind": "integration-query", "operationId": "look", "arguments": {"about": get("x")}, "bindAs": "answer"},
                hear("answer"),
            ])),
            "tell": action("tell", json!([
                {"kind": "integration-effect", "operationId": "send", "arguments": {"about": get("x")}, "idempotencyKey": get("x")},
            ])),
        },
        "integrations": [{"id": "partner"}],
        "integrationOperations": {
            "look": operation("look", "Look it up?", "query"),
            "send": operation("send", "sendMail", "effect"),
        },
        "events": [{"id": "said", "payloadType": text}],
        "triggers": [{"id": "on", "actionId": "hear", "when": {"kind": "event", "eventId": "said"}, "arguments": {"x": get("on")}}],
        "subscriptions": [{
            "id": "feed", "integrationId": "partner", "eventId": "said", "source": "news",
            "lifecycle": {"reconnect": {"policy": "fixed", "maxAttempts": 100_000, "delayMs": 20}},
            "delivery": {"maxQueued": 4},
        }],
    })
}

pub fn with_arguments(arguments: &[(&str, Json)]) -> Json {
    let mut ir = application();
    let literals =
        arguments.iter().map(|(name, value)| (*name, json!({"kind": "literal", "value": value})));
    ir["subscriptions"][0]["arguments"] = literals.collect();
    ir
}

type WaitingCommit = (Commit, Completion<CommitOutcome>);

#[derive(Default)]
pub struct Store {
    memory: MemoryPersistence,
    /// While it is there, commits wait in it.
    pub stalled: Mutex<Option<Vec<WaitingCommit>>>,
    pub failures_left: Mutex<usize>,
}

impl Store {
    pub fn stall(&self) {
        *self.stalled.lock() = Some(Vec::new());
    }

    pub fn resume(&self) {
        let waiting = self.stalled.lock().take();
        waiting.into_iter().flatten().for_each(|(commit, done)| self.commit(commit, done));
    }
}

impl Persistence for Store {
    fn load(&self, done: Completion<Stored>) {
        self.memory.load(done);
    }

    fn commit(&self, commit: Commit, done: Completion<CommitOutcome>) {
        let mut failures_left = self.failures_left.lock();
        match &mut *self.stalled.lock() {
            Some(waiting) => waiting.push((commit, done)),
            None if *failures_left == 0 => self.memory.commit(commit, done),
            None => {
                *failures_left -= 1;
                done.fail(AdapterError::new("FULL", "the disk is full"));
            }
        }
    }

    fn changes_since(&self, version: Version, done: Completion<Option<Vec<Commit>>>) {
        self.memory.changes_since(version, done);
    }
}

/// A deployment of one integration. Its `origin` is the variable `ORIGIN`.
#[derive(Clone)]
pub struct Plan {
    pub ir: Json,
    pub source: Json,
    pub integration: Json,
    pub variables: Vec<(&'static str, String)>,
    pub store: Arc<Store>,
}

impl Plan {
    pub fn new(provider: &str, origin: impl Into<String>) -> Self {
        let (mut source, mut integration) =
            (json!({"provider": "scripted"}), json!({"provider": "scripted"}));
        if provider != "scripted" {
            let config = if provider == "httpClient" { &mut integration } else { &mut source };
            *config = json!({"provider": provider, "origin": {"env": "ORIGIN"}});
        }
        Self {
            ir: application(),
            source,
            integration,
            variables: vec![("ORIGIN", origin.into())],
            store: Arc::default(),
        }
    }

    pub fn running(self, ir: Json) -> Self {
        Self { ir, ..self }
    }

    pub fn set(mut self, key: &str, value: impl Into<Json>) -> Self {
        let config = if self.integration["provider"] == "scripted" {
            &mut self.source
        } else {
            &mut self.integration
        };
        config[key] = value.into();
        self
    }

    /// Sets `key` through a variable of the same name.
    pub fn env(mut self, key: &'static str, value: impl ToString) -> Self {
        self.variables.push((key, value.to_string()));
        self.set(key, json!({"env": key}))
    }

    pub fn open(&self) -> Result<Rig, SetupError> {
        let tokio = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let mut context = Context::new(tokio.handle().clone(), "unused".into());
        context.variables =
            self.variables.iter().map(|(name, value)| (name.to_string(), value.clone())).collect();
        let program = Arc::new(Program::admit(&self.ir.to_string(), KeyOrder::Written).unwrap());
        let (timers, partner) = (Timers::new(Arc::new(SystemClock::default())), Id::new("partner"));
        let mut adapters = Adapters::new(self.store.clone(), timers.clone());
        let source: SourceConfig = serde_json::from_value(self.source.clone()).unwrap();
        adapters.sources.insert(partner, source.open(&context, &program, partner)?);
        let integration: IntegrationConfig =
            serde_json::from_value(self.integration.clone()).unwrap();
        adapters.integrations.insert(partner, integration.open(&context, &program, partner)?);
        let authority = Authority::new(program, adapters, Settings::default()).unwrap();
        Ok(Rig { tokio, context, authority, timers })
    }

    pub fn refusal(&self) -> String {
        self.open().err().expect("a refusal").0
    }

    pub fn launch(&self) -> Rig {
        let mut rig = self.open().unwrap();
        rig.authority.start(drop);
        rig
    }

    pub fn start(&self) -> Rig {
        let mut rig = self.launch();
        rig.until(|rig| {
            rig.authority.is_serving() && rig.feed().state == SubscriptionState::Active
        });
        rig
    }

    /// Why the subscription's first connection failed.
    pub fn failure(&self) -> String {
        self.launch().wait_for(|rig| rig.feed().last_failure).message
    }
}

/// Dropping it is a crash: its sockets close first, with no goodbye.
pub struct Rig {
    tokio: tokio::runtime::Runtime,
    context: Context,
    pub authority: Authority,
    timers: Timers,
}

impl Rig {
    #[track_caller]
    pub fn wait_for<T>(&mut self, mut find: impl FnMut(&mut Self) -> Option<T>) -> T {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            self.timers.fire_due();
            self.authority.settle();
            if let Some(found) = find(self) {
                return found;
            }
            assert!(Instant::now() < deadline, "still waiting, with {:?}", self.feed());
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    #[track_caller]
    pub fn until(&mut self, mut holds: impl FnMut(&mut Self) -> bool) {
        self.wait_for(|rig| holds(rig).then_some(()));
    }

    /// Ends as a host does.
    pub fn stop(mut self) {
        let (reply, stopped) = mpsc::channel();
        self.authority.stop(move || _ = reply.send(()));
        self.wait_for(|_| stopped.try_recv().ok());
        self.authority.settle();
        self.tokio.block_on(self.context.sources_closed());
    }

    pub fn feed(&self) -> SubscriptionRecord {
        self.authority.subscription_status("feed").unwrap()
    }

    pub fn heard(&mut self) -> Vec<String> {
        serde_json::from_value(json!(self.authority.state("heard"))).unwrap()
    }

    /// All that was heard, once this run has committed `count` deliveries.
    #[track_caller]
    pub fn applied(&mut self, count: u64) -> Vec<String> {
        self.until(|rig| rig.feed().applied >= count);
        self.heard()
    }

    pub fn invoke(&mut self, action: &str, x: &str) -> InvokeResult<Value> {
        let (reply, answer) = mpsc::channel();
        let request = InvokeRequest {
            action_id: action.into(),
            arguments: (&json!({"x": x})).into(),
            ..Default::default()
        };
        self.authority
            .invoke(request, InvokeOptions::default(), move |result| drop(reply.send(result)));
        self.wait_for(|_| answer.try_recv().ok())
    }
}

pub fn numbers(range: std::ops::Range<usize>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}
