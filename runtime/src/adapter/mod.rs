//! What an authority needs from the outside world, and implementations that live in memory.
//!
//! No method may block. One that takes a [`Completion`] answers through it, at once or later and
//! from any thread.

mod blob;
mod call;
mod completion;
mod entry;
mod memory_blobs;
mod persistence;
mod report;
mod source;
mod timers;

use std::collections::HashMap;
use std::sync::Arc;

use axiom_schema::Id;

pub use blob::{BlobInfo, BlobLifecycle, BlobStore, BlobStores, Body, Download, Upload};
pub use call::{Batch, BatchItem, Cancellation, OperationCall};
pub(crate) use call::{Budget, Interest};
pub use completion::{AdapterError, Completion};
pub(crate) use entry::schema;
pub(crate) use entry::{
    Cause, CronMark, DeadLetter, EarlierHistory, Fact, Lease, Message, Outbound, PinnedDefinition,
    Progress, Receipt, Schedule, SealText, StoredInstance, SweepMark, TransactionOutcome,
    Undelivered,
};
pub use entry::{
    Contents, DeadLetterRecord, EffectRecord, EffectStatus, Entry, EntryKey, Import, Profile,
    Purpose, StorageTarget, Table,
};
pub use memory_blobs::{BlobErrors, MemoryBlobStore};
pub(crate) use persistence::MAX_INSERT_BYTES;
pub use persistence::{
    Commit, CommitOutcome, Insert, MemoryPersistence, Persistence, RevisedState, Stored, Version,
    wait,
};
pub use report::{Report, ReportKind, ReportSink};
pub(crate) use source::{Acknowledgement, Delivery, FeedMessage, Sequence};
pub use source::{
    Bookmark, Connection, DeliveryOutcome, DeliveryStatus, Feed, Firing, Offer, Session, Source,
    SourceRequest, Unreadable,
};
pub use timers::{Timer, Timers};

use crate::Value;
pub use crate::clock::{Clock, SystemClock, Timestamp, VirtualClock};
use crate::telemetry::Telemetry;

/// An outside system that answers queries and carries out effects.
pub trait Integration: Send + Sync {
    fn query(&self, call: OperationCall, done: Completion<Value>);

    /// Called only once the action that asked for it is durable.
    fn effect(&self, call: OperationCall, done: Completion<Value>);

    /// Whether `query` understands [`OperationCall::batch`], and sends it once.
    fn takes_batches(&self) -> bool {
        false
    }
}

/// Tells who a caller is.
pub trait Authenticator: Send + Sync {
    /// Answers a record keyed by field id, or null for an anonymous caller. An error refuses the
    /// request.
    fn authenticate(&self, credential: Option<&str>, done: Completion<Value>);
}

/// A fixed table from credential to principal. Any other credential is anonymous.
impl Authenticator for HashMap<String, Value> {
    fn authenticate(&self, credential: Option<&str>, done: Completion<Value>) {
        let principal = credential.filter(|text| !text.is_empty()).and_then(|text| self.get(text));
        done.succeed(principal.cloned().unwrap_or_default());
    }
}

/// A fixed table from credential to principal, which refuses any other credential.
pub struct KnownCredentials(pub HashMap<String, Value>);

impl Authenticator for KnownCredentials {
    fn authenticate(&self, credential: Option<&str>, done: Completion<Value>) {
        match credential.filter(|text| !text.is_empty() && !self.0.contains_key(*text)) {
            Some(_) => done.fail(AdapterError::new(
                "UNKNOWN_CREDENTIAL",
                "The credential is none of the principals'.",
            )),
            None => self.0.authenticate(credential, done),
        }
    }
}

/// The whole outside world of one authority. A clone shares it, which is how an authority is
/// restarted.
#[derive(Clone)]
#[non_exhaustive]
pub struct Adapters {
    pub persistence: Arc<dyn Persistence>,
    /// The clock, and the timers that the host fires.
    pub timers: Timers,
    /// Without one, every caller is anonymous.
    pub authenticator: Option<Arc<dyn Authenticator>>,
    pub reports: Option<Arc<dyn ReportSink>>,
    /// By integration id.
    pub integrations: HashMap<Id, Arc<dyn Integration>>,
    /// By integration id.
    pub sources: HashMap<Id, Arc<dyn Source>>,
    pub blob_stores: BlobStores,
    /// Called from any thread when the authority has something to settle.
    pub waker: Option<Arc<dyn Fn() + Send + Sync>>,
    /// If it is off, the authority makes its own where the policies ask for one.
    pub telemetry: Telemetry,
}

impl Adapters {
    pub fn new(persistence: Arc<dyn Persistence>, timers: Timers) -> Self {
        let (authenticator, reports, integrations, sources, blob_stores, waker, telemetry) =
            Default::default();
        Self {
            persistence,
            timers,
            authenticator,
            reports,
            integrations,
            sources,
            blob_stores,
            waker,
            telemetry,
        }
    }
}
