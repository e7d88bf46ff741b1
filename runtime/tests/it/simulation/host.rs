//! Drives one authority. Each method settles, unless it says otherwise.

use std::io::{Cursor, Read};
use std::sync::Arc;

use axiom_runtime::adapter::{Adapters, BlobInfo, Clock, Feed, MemoryPersistence, Timers, Upload};
use axiom_runtime::authority::{
    Authority, DeliveryOutcome, DeliveryStatus, Handling, SubscriptionRecord,
};
use axiom_runtime::{Program, Value};
use axiom_schema::protocol::{InvokeRequest, InvokeResult, Request, Response, SnapshotRequest};
use axiom_schema::{Diagnostic, Id};
use parking_lot::Mutex;

use super::{Call, Ir, Json, Mode, Outside, Port, ReportKind, Settings, json};

/// An answer that may not have come yet.
pub struct Later<T>(Arc<Mutex<Option<T>>>);

impl<T: Send + 'static> Later<T> {
    pub fn of(ask: impl FnOnce(Box<dyn FnOnce(T) + Send>)) -> Self {
        let slot = Arc::new(Mutex::new(None));
        let later = Self(Arc::clone(&slot));
        ask(Box::new(move |answer| *slot.lock() = Some(answer)));
        later
    }

    pub fn is_waiting(&self) -> bool {
        self.0.lock().is_none()
    }

    #[track_caller]
    pub fn get(&self) -> T {
        self.0.lock().take().expect("no answer has come")
    }
}

pub type Answer = Later<InvokeResult<Value>>;

impl Answer {
    /// `ok`, or the code of the first diagnostic.
    #[track_caller]
    pub fn code(&self) -> String {
        let result = self.get();
        if result.ok { "ok".into() } else { result.diagnostics[0].code.to_string() }
    }
}

pub type Ack = Later<DeliveryOutcome>;

pub fn statuses(acks: &[Ack]) -> Vec<DeliveryStatus> {
    acks.iter().map(|ack| ack.get().status).collect()
}

pub fn as_json(value: impl serde::Serialize) -> Json {
    serde_json::to_value(value).unwrap()
}

/// A message whose key is its text.
pub fn message(text: &str) -> Json {
    json!({"text": text, "key": text})
}

pub fn request(
    user: Option<&str>,
    id: Option<&str>,
    action: &str,
    x: impl Into<Json>,
) -> InvokeRequest<Value> {
    let (credential, request_id) = (user.map(Into::into), id.map(Into::into));
    InvokeRequest {
        action_id: action.into(),
        arguments: (&json!({"x": x.into()})).into(),
        credential,
        request_id,
    }
}

pub struct Host {
    pub authority: Authority,
    pub outside: Arc<Outside>,
    pub port: Arc<Port>,
    pub timers: Timers,
    settings: Settings,
}

impl Ir {
    pub fn unstarted(&self) -> Host {
        Host::new(
            self.admit().unwrap(),
            Outside::new(MemoryPersistence::default()),
            Settings::default(),
        )
    }

    pub fn start(&self) -> Host {
        self.unstarted().started()
    }

    pub fn start_under(&self, policies: Json) -> Host {
        Host::new(
            self.admit_with(&policies),
            Outside::new(MemoryPersistence::default()),
            Settings::default(),
        )
        .started()
    }

    pub fn start_with(&self, change: impl FnOnce(&mut Settings)) -> Host {
        let mut settings = Settings::default();
        change(&mut settings);
        Host::new(self.admit().unwrap(), Outside::new(MemoryPersistence::default()), settings)
            .started()
    }
}

impl Host {
    pub fn new(program: Arc<Program>, outside: Arc<Outside>, settings: Settings) -> Self {
        let (port, timers) = (Port::new(Arc::clone(&outside)), Timers::new(outside.clock.clone()));
        let mut adapters = Adapters::new(port.clone(), timers.clone());
        adapters.authenticator = Some(port.clone());
        adapters.reports = Some(port.clone());
        adapters.integrations.insert(Id::new("partner"), port.clone());
        adapters.sources.insert(Id::new("partner"), port.clone());
        adapters.blob_stores.insert(Id::new("store"), port.clone());
        let authority = Authority::new(program, adapters, settings.clone()).unwrap();
        Self { authority, outside, port, timers, settings }
    }

    pub fn ask<T: Send + 'static>(
        &mut self,
        ask: impl FnOnce(&mut Authority, Box<dyn FnOnce(T) + Send>),
    ) -> Later<T> {
        let later = Later::of(|reply| ask(&mut self.authority, reply));
        self.authority.settle();
        later
    }

    pub fn start(&mut self) -> Later<Result<(), Vec<Diagnostic>>> {
        self.ask(Authority::start)
    }

    pub fn started(mut self) -> Self {
        self.start().get().unwrap();
        self
    }

    pub fn stop(&mut self) -> Later<()> {
        self.ask(|authority, reply| authority.stop(|| reply(())))
    }

    /// Another authority in the same world, not yet started.
    pub fn twin(&self) -> Self {
        Self::new(
            Arc::clone(self.authority.program()),
            Arc::clone(&self.outside),
            self.settings.clone(),
        )
    }

    /// Drops the authority with no stop, and starts another.
    pub fn crash(&mut self) {
        *self = self.twin();
        self.start().get().unwrap();
    }

    /// Lets the held calls of a kind through, and all later ones.
    pub fn release(&mut self, call: Call) {
        self.port.set(call, Mode::Answer);
        while let Some(held) = self.port.take(call) {
            held.finish();
        }
        self.authority.settle();
    }

    pub fn release_one(&mut self, call: Call) {
        self.port.take(call).unwrap().finish();
        self.authority.settle();
    }

    pub fn advance(&mut self, ms: f64) {
        let target = self.outside.clock.elapsed_ms() + ms;
        while let Some(due) = self.timers.next_due_ms().filter(|due| *due <= target) {
            self.outside.clock.move_to(due);
            self.timers.fire_next(due);
            self.authority.settle();
        }
        self.outside.clock.move_to(target);
    }

    pub fn send(&mut self, request: InvokeRequest<Value>) -> Answer {
        self.ask(|authority, reply| authority.invoke(request, Default::default(), reply))
    }

    pub fn invoke(&mut self, action: &str, x: impl Into<Json>) -> Answer {
        self.send(request(None, None, action, x))
    }

    pub fn invoke_as(&mut self, user: &str, action: &str, x: impl Into<Json>) -> Answer {
        self.send(request(Some(user), None, action, x))
    }

    /// The answer that a client gets.
    pub fn public(&mut self, request: Request<Value>) -> Json {
        as_json(
            self.ask::<Response<Value>>(|authority, reply| authority.request(request, reply)).get(),
        )
    }

    pub fn snapshot(&mut self, user: Option<&str>) -> Json {
        self.public(Request::Snapshot(SnapshotRequest {
            credential: user.map(Into::into),
            since_revision: None,
        }))
    }

    /// The feed of the newest attempt to connect.
    pub fn feed(&self) -> Feed {
        self.port.feeds.lock().last().unwrap().1.clone()
    }

    /// Hands them all over before any is applied.
    pub fn burst(&mut self, payloads: impl IntoIterator<Item = Json>) -> Vec<Ack> {
        let feed = self.feed();
        let deliver =
            |payload: Json| Later::of(|reply| feed.deliver((&payload).into(), None, reply));
        let acks = payloads.into_iter().map(deliver).collect();
        self.authority.settle();
        acks
    }

    pub fn deliver(&mut self, text: &str) -> Ack {
        self.burst([message(text)]).remove(0)
    }

    pub fn subscription(&self) -> SubscriptionRecord {
        self.authority.subscription_status("feed").unwrap()
    }

    pub fn stage(
        &mut self,
        user: Option<&str>,
        upload: Upload,
    ) -> Later<Result<BlobInfo, Diagnostic>> {
        self.ask(|authority, reply| {
            authority.stage_blob("store", user.map(Into::into), upload, reply)
        })
    }

    /// Gives the reference.
    pub fn upload(&mut self, user: &str, text: &'static str) -> Json {
        as_json(
            self.stage(Some(user), Upload::new("text/plain", Cursor::new(text)))
                .get()
                .unwrap()
                .blob_ref(),
        )
    }

    /// Uploads and attaches as `ann`, and gives the reference.
    pub fn attach(&mut self, text: &'static str) -> Json {
        let reference = self.upload("ann", text);
        assert_eq!(self.invoke_as("ann", "attach", reference.clone()).code(), "ok");
        reference
    }

    pub fn download(&mut self, user: Option<&str>, key: &str) -> Result<String, Diagnostic> {
        let download = self
            .ask(|authority, reply| authority.read_blob("store", key, user.map(Into::into), reply));
        let mut text = String::new();
        download.get()?.body.read_to_string(&mut text).unwrap();
        Ok(text)
    }

    pub fn sweep(&mut self, older_than_ms: f64) -> Later<Result<Vec<String>, Diagnostic>> {
        self.ask(|authority, reply| authority.sweep_staged("store", older_than_ms, reply))
    }

    /// Of one dead letter, or of all.
    pub fn handle_letters(
        &mut self,
        id: Option<&str>,
        handling: Handling,
    ) -> Later<Result<usize, Diagnostic>> {
        self.ask(|authority, reply| authority.handle_dead_letters(id, handling, reply))
    }

    /// The durable texts of `log`.
    pub fn log(&self) -> Vec<String> {
        self.outside.texts("log")
    }

    /// The code of each report of a kind.
    pub fn reported(&self, kind: ReportKind) -> Vec<&'static str> {
        self.port
            .reports
            .lock()
            .iter()
            .filter(|it| it.kind == kind)
            .map(|it| it.code.unwrap_or_default())
            .collect()
    }
}
