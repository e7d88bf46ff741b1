//! The queries that actions put to integrations, with their caches and their batches.
//!
//! A query of an operation that has neither goes straight to its adapter. Any other forms a *group*
//! with the later queries of its invocation that can share its batch. Each query of a group is
//! answered from the cache, or waits for a *fill* of the cache, or is fetched for itself.

mod answers;
mod fetch;
mod groups;
mod invalidation;

use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use self::groups::{Group, Progress};
use self::invalidation::Invalidators;
use super::Authority;
use super::core::{Core, Deadline};
use super::integrations::Integrations;
use crate::adapter::{Budget, Cancellation};
use crate::telemetry::Span;
use crate::transport::batch::{BatchStatus, Batcher};
use crate::transport::cache::{Cache, CacheStatus, FillId, Lookup, MAX_FILL_MS};
use crate::transport::outbound::CircuitState;
use crate::{Program, Record, Value};

type Answer = Result<Value, Diagnostic>;

/// A query of an invocation.
pub(super) struct Query {
    pub operation_id: Id,
    pub arguments: Record,
    /// The arguments of later queries that may be sent in the same batch.
    pub companions: Vec<Record>,
    /// As the action declares it.
    pub timeout_ms: Option<f64>,
    /// Decides which cached answers it may share.
    pub principal: Value,
    pub budget: Budget,
    pub trace: Option<Span>,
}

/// What all the requests for one [`Query`] have in common.
#[derive(Clone)]
struct Context {
    operation_id: Id,
    timeout_ms: f64,
    /// Whether the action declares the timeout.
    is_declared: bool,
    budget: Budget,
    trace: Option<Span>,
}

/// Names one query of a group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct QueryId {
    group: u64,
    position: usize,
}

/// Who gets an answer that is being fetched.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Recipient {
    Query(QueryId),
    Fill(FillId),
}

/// Keeps a request, or the wait before one, from being cancelled. The recipients of a batch share
/// one, so the batch is cancelled when the last of them goes away.
type KeepAlive = Arc<dyn Send + Sync>;

/// What the policies of one integration operation have done. A part is absent if its policy is.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct OperationStatus {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<CacheStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<BatchStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub circuit: Option<CircuitState>,
}

pub(super) struct Reads {
    integrations: Arc<Integrations>,
    /// By operation, as are the batchers.
    caches: FxHashMap<Id, Cache<QueryId>>,
    batchers: FxHashMap<Id, Batcher>,
    invalidators: Invalidators,
    groups: FxHashMap<u64, Group>,
    last_group: u64,
    /// Everyone who still waits for an answer of an operation.
    wanted: FxHashMap<(Id, Recipient), Option<KeepAlive>>,
    /// A cancelled batch counts until its adapter has answered.
    open_batches: usize,
}

impl Reads {
    pub(super) fn new(program: &Program, integrations: Arc<Integrations>) -> Self {
        let (mut caches, mut batchers) = (FxHashMap::default(), FxHashMap::default());
        for policy in &program.policies().server_cache {
            let cache = Cache::new(policy.clone(), program.identity_field_id());
            caches.insert(policy.operation_id, cache);
        }
        for policy in &program.policies().batch_policy {
            let batcher = Batcher { policy: policy.clone(), status: BatchStatus::default() };
            batchers.insert(policy.operation_id, batcher);
        }
        Self {
            integrations,
            caches,
            batchers,
            invalidators: Invalidators::new(program),
            groups: FxHashMap::default(),
            last_group: 0,
            wanted: FxHashMap::default(),
            open_batches: 0,
        }
    }

    /// `then` gets the answer to the query, and then those to its companions in order. They end at
    /// the first error, or before the first companion that the cache has no room for.
    pub(super) fn query(
        &mut self,
        core: &mut Core,
        query: Query,
        then: impl FnOnce(&mut Authority, Vec<Answer>) + Send + 'static,
    ) {
        let Query { operation_id, arguments, companions, timeout_ms, principal, budget, trace } =
            query;
        let default_ms = self.integrations.timeout_ms(operation_id, core.settings.call_timeout_ms);
        let (timeout_ms, is_declared) = (timeout_ms.unwrap_or(default_ms), timeout_ms.is_some());
        let context = Context { operation_id, timeout_ms, is_declared, budget, trace };
        if self.caches.contains_key(&operation_id) || self.batchers.contains_key(&operation_id) {
            let queries = std::iter::once(arguments).chain(companions);
            return self.open_group(core, context, &principal, queries, then);
        }
        let (cancellation, interest) = Cancellation::new();
        fetch::send(core, context, arguments, None, cancellation, move |authority, answer| {
            drop(interest);
            let integrations = &authority.reads.integrations;
            let answer = answers::check(&authority.core, integrations, operation_id, answer);
            then(authority, vec![answer]);
        });
    }

    fn open_group(
        &mut self,
        core: &mut Core,
        mut context: Context,
        principal: &Value,
        queries: impl Iterator<Item = Record>,
        then: impl FnOnce(&mut Authority, Vec<Answer>) + Send + 'static,
    ) {
        self.last_group += 1;
        let Context { operation_id, timeout_ms, is_declared, .. } = context;
        let group = self.last_group;
        // The group waits as a call to an adapter does, so that a deadline or a stop ends it too.
        let mut done = None;
        core.ask(
            Deadline::Operation { timeout_ms, is_declared },
            |completion| done = Some(completion),
            move |authority, ended| {
                let Authority { core, reads, .. } = authority;
                let mut answers = reads.close_group(group);
                if let Err(error) = ended {
                    answers.push(answers::check(
                        core,
                        &reads.integrations,
                        operation_id,
                        Err(error),
                    ));
                }
                then(authority, answers);
            },
        );
        // A stopped authority makes no call.
        let Some(done) = done else { return };

        let (mut progress, mut to_fetch) = (Vec::new(), Vec::new());
        let queries = (0..).map(|position| QueryId { group, position }).zip(queries);
        if let Some(cache) = self.caches.get_mut(&operation_id) {
            let (namespace, now_ms) = (cache.namespace(principal), core.clock().elapsed_ms());
            for (id, arguments) in queries {
                // A companion that is left out is asked in its turn, whereas one that the cache
                // refused now would fail the invocation.
                if id.position > 0 && cache.is_full() {
                    break;
                }
                let lookup = cache.look_up(&namespace, &arguments, id, now_ms);
                core.adapters.telemetry.count("cache.lookup", operation_id.as_str(), lookup.word());
                match lookup {
                    Lookup::Hit(value) => progress.push(Progress::Answered(Ok(value))),
                    Lookup::Shared(fill) => progress.push(Progress::Filling(fill)),
                    Lookup::Miss(fill) => {
                        progress.push(Progress::Filling(fill));
                        to_fetch.push((Recipient::Fill(fill), arguments));
                    }
                    Lookup::Refused(error) => {
                        let answer =
                            answers::check(core, &self.integrations, operation_id, Err(error));
                        progress.push(Progress::Answered(answer));
                        break;
                    }
                }
            }
            context.timeout_ms = timeout_ms.min(MAX_FILL_MS);
        } else {
            for (id, arguments) in queries {
                progress.push(Progress::Fetching);
                to_fetch.push((Recipient::Query(id), arguments));
            }
        }
        self.groups.insert(group, Group::new(operation_id, progress, done));
        self.fetch(core, context, to_fetch);
    }

    fn status(&mut self, operation_id: Id, now_ms: f64) -> OperationStatus {
        OperationStatus {
            cache: self.caches.get_mut(&operation_id).map(|cache| cache.status(now_ms)),
            batch: self.batchers.get(&operation_id).map(|batcher| batcher.status.clone()),
            circuit: self.integrations.circuit(operation_id),
        }
    }
}

impl Authority {
    /// `None` if there is no such operation.
    pub fn operation_status(&mut self, operation_id: &str) -> Option<OperationStatus> {
        let id =
            Id::existing(operation_id).filter(|id| self.core.program.operation(*id).is_some())?;
        Some(self.reads.status(id, self.core.clock().elapsed_ms()))
    }
}
