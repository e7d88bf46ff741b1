//! Adapters whose every call can be held, failed, dropped or made to panic.

use std::collections::HashMap;
use std::sync::Arc;

use axiom_runtime::Value;
use axiom_runtime::adapter::*;
use parking_lot::Mutex;

use super::{Json, Later, json};

/// What every injected failure says.
pub const PROVIDER_WORDS: &str = "disk 7 of the provider is on fire";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Call {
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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Answer,
    Hold,
    Fail,
    /// The call takes effect, and then says that it failed.
    FailAfter,
    /// It fails, and asks to be left alone for so many milliseconds.
    Busy(f64),
    /// It fails, and says that another try may not.
    Unavailable,
    Drop,
    Panic,
}

/// What outlives an authority.
pub struct Outside {
    pub clock: Arc<VirtualClock>,
    pub store: MemoryPersistence,
    pub blobs: MemoryBlobStore,
    /// The effects that were carried out.
    pub effects: Mutex<Vec<OperationCall>>,
    /// The principals of the users who have more than a name.
    pub principals: Mutex<HashMap<String, Json>>,
}

impl Outside {
    pub fn new(store: MemoryPersistence) -> Arc<Self> {
        let clock = Arc::new(VirtualClock::default());
        let blobs = MemoryBlobStore::new(clock.clone(), BlobErrors::default());
        Arc::new(Self {
            clock,
            store,
            blobs,
            effects: Mutex::default(),
            principals: Mutex::default(),
        })
    }

    pub fn stored(&self) -> Stored {
        answer_of(|done| self.store.load(done)).unwrap()
    }

    /// The durable members of a collection.
    pub fn rows(&self, state: &str) -> Vec<Value> {
        let states =
            self.stored().states.into_iter().filter(|it| it.write.state_id.as_str() == state);
        states.flat_map(|it| it.write.rows).filter_map(|(_, value)| value).collect()
    }

    pub fn texts(&self, state: &str) -> Vec<String> {
        self.rows(state).iter().map(|value| value.as_text().unwrap().into()).collect()
    }

    /// The durable dead letters, oldest first.
    pub fn dead_letters(&self) -> Vec<Json> {
        let mut entries = self.stored().entries;
        entries.sort_by_key(|(_, entry)| entry.serial());
        entries
            .iter()
            .filter_map(|(key, entry)| entry.dead_letter(key))
            .map(|letter| json!(letter))
            .collect()
    }

    pub fn effect_keys(&self) -> Vec<String> {
        self.effects
            .lock()
            .iter()
            .map(|call| call.idempotency_key.as_deref().unwrap().into())
            .collect()
    }

    pub fn lifecycle(&self, key: &str) -> Option<BlobLifecycle> {
        self.blobs.list().iter().find(|info| info.key == key).map(|info| info.lifecycle)
    }
}

/// Memory adapters answer at once.
fn answer_of<T: Send + 'static>(call: impl FnOnce(Completion<T>)) -> Result<T, AdapterError> {
    Later::of(|reply| call(Completion::new(reply))).get()
}

trait Stages: Send {
    fn take_effect(&mut self);
    fn answer(&mut self);
    fn fail(&mut self);
}

type Work<T> = Box<dyn FnOnce(Completion<T>) + Send>;

struct Typed<T> {
    work: Option<Work<T>>,
    result: Option<Result<T, AdapterError>>,
    done: Option<Completion<T>>,
}

impl<T: Send + 'static> Stages for Typed<T> {
    fn take_effect(&mut self) {
        if let Some(work) = self.work.take() {
            self.result = Some(answer_of(work));
        }
    }

    fn answer(&mut self) {
        self.done
            .take()
            .zip(self.result.take())
            .into_iter()
            .for_each(|(done, result)| done.complete(result));
    }

    fn fail(&mut self) {
        self.done
            .take()
            .into_iter()
            .for_each(|done| done.fail(AdapterError::new("ON_FIRE", PROVIDER_WORDS)));
    }
}

/// A call on its way.
pub struct Held {
    pub call: Call,
    pub has_taken_effect: bool,
    stages: Box<dyn Stages>,
}

impl Held {
    pub fn take_effect(&mut self) {
        self.has_taken_effect = true;
        self.stages.take_effect();
    }

    pub fn finish(mut self) {
        self.take_effect();
        self.stages.answer();
    }

    /// Tells the caller that it failed. It can still take effect afterwards.
    pub fn fail(&mut self) {
        self.stages.fail();
    }
}

/// One authority's way to the outside.
pub struct Port {
    outside: Arc<Outside>,
    modes: Mutex<HashMap<Call, Mode>>,
    pub held: Mutex<Vec<Held>>,
    pub calls: Mutex<Vec<Call>>,
    pub reports: Mutex<Vec<Report>>,
    /// Every attempt to connect.
    pub feeds: Mutex<Vec<(SourceRequest, Feed)>>,
    /// Each open connection holds a clone.
    connections: Arc<()>,
}

impl Port {
    pub fn new(outside: Arc<Outside>) -> Arc<Self> {
        let (modes, held, calls, reports, feeds, connections) = Default::default();
        Arc::new(Self { outside, modes, held, calls, reports, feeds, connections })
    }

    pub fn set(&self, call: Call, mode: Mode) {
        self.modes.lock().insert(call, mode);
    }

    pub fn count(&self, call: Call) -> usize {
        self.calls.lock().iter().filter(|it| **it == call).count()
    }

    /// The oldest held call of a kind.
    pub fn take(&self, call: Call) -> Option<Held> {
        let mut held = self.held.lock();
        held.iter().position(|it| it.call == call).map(|position| held.remove(position))
    }

    pub fn open_connections(&self) -> usize {
        Arc::strong_count(&self.connections) - 1
    }

    fn pass<T: Send + 'static>(
        &self,
        call: Call,
        done: Completion<T>,
        work: impl FnOnce(&Outside, Completion<T>) + Send + 'static,
    ) {
        self.calls.lock().push(call);
        let (outside, mode) = (Arc::clone(&self.outside), self.modes.lock().get(&call).copied());
        if let Some(Mode::Busy(ms)) = mode {
            let mut failure = AdapterError::new("BUSY", PROVIDER_WORDS);
            failure.retry_after_ms = Some(ms);
            return done.fail(failure);
        }
        if let Some(Mode::Unavailable) = mode {
            let mut failure = AdapterError::new("HTTP_503", PROVIDER_WORDS);
            failure.retryable = Some(true);
            return done.fail(failure);
        }
        let stages = Typed {
            work: Some(Box::new(move |done| work(&outside, done))),
            result: None,
            done: Some(done),
        };
        let mut held = Held { call, has_taken_effect: false, stages: Box::new(stages) };
        match mode.unwrap_or(Mode::Answer) {
            Mode::Answer => held.finish(),
            Mode::Hold => self.held.lock().push(held),
            Mode::Fail | Mode::Busy(_) | Mode::Unavailable => held.fail(),
            Mode::FailAfter => {
                held.take_effect();
                held.fail();
            }
            Mode::Drop => drop(held),
            Mode::Panic => panic!("{PROVIDER_WORDS}"),
        }
    }
}

impl Persistence for Port {
    fn load(&self, done: Completion<Stored>) {
        self.pass(Call::Load, done, |outside, done| outside.store.load(done));
    }

    fn commit(&self, commit: Commit, done: Completion<CommitOutcome>) {
        self.pass(Call::Commit, done, |outside, done| outside.store.commit(commit, done));
    }

    fn changes_since(&self, version: Version, done: Completion<Option<Vec<Commit>>>) {
        self.pass(Call::Changes, done, move |outside, done| {
            outside.store.changes_since(version, done)
        });
    }

    fn is_shared(&self) -> bool {
        self.outside.store.is_shared()
    }
}

/// A credential is the name of a user.
impl Authenticator for Port {
    fn authenticate(&self, credential: Option<&str>, done: Completion<Value>) {
        let user = credential.map_or(Json::Null, |name| {
            let known = self.outside.principals.lock().get(name).cloned();
            known.unwrap_or_else(|| json!({"name": name, "password": "hunter2"}))
        });
        self.pass(Call::Authenticate, done, move |_, done| done.succeed((&user).into()));
    }
}

impl Integration for Port {
    fn query(&self, _: OperationCall, done: Completion<Value>) {
        self.pass(Call::Query, done, |_, done| done.succeed("found".into()));
    }

    fn effect(&self, call: OperationCall, done: Completion<Value>) {
        self.pass(Call::Effect, done, |outside, done| {
            outside.effects.lock().push(call);
            done.succeed("sent".into());
        });
    }
}

impl Source for Port {
    fn connect(&self, request: SourceRequest, feed: Feed, done: Completion<Connection>) {
        self.feeds.lock().push((request, feed));
        let token = Arc::clone(&self.connections);
        self.pass(Call::Connect, done, |_, done| done.succeed(Connection::new(|| drop(token))));
    }
}

impl BlobStore for Port {
    fn stage(&self, upload: Upload, done: Completion<BlobInfo>) {
        self.pass(Call::BlobStage, done, |outside, done| outside.blobs.stage(upload, done));
    }

    fn commit(&self, key: &str, done: Completion<BlobInfo>) {
        let key = key.to_owned();
        self.pass(Call::BlobCommit, done, move |outside, done| outside.blobs.commit(&key, done));
    }

    fn metadata(&self, key: &str, done: Completion<BlobInfo>) {
        let key = key.to_owned();
        self.pass(Call::BlobMetadata, done, move |outside, done| {
            outside.blobs.metadata(&key, done)
        });
    }

    fn read(&self, key: &str, done: Completion<Download>) {
        let key = key.to_owned();
        self.pass(Call::BlobRead, done, move |outside, done| outside.blobs.read(&key, done));
    }

    fn delete(&self, key: &str, done: Completion<()>) {
        let key = key.to_owned();
        self.pass(Call::BlobDelete, done, move |outside, done| outside.blobs.delete(&key, done));
    }

    fn list_staged(&self, done: Completion<Vec<BlobInfo>>) {
        self.pass(Call::BlobList, done, |outside, done| outside.blobs.list_staged(done));
    }
}

impl ReportSink for Port {
    fn report(&self, report: Report) {
        self.reports.lock().push(report);
    }
}
