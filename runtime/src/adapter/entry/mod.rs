//! The bookkeeping that is committed with the state. A store keeps entries by key, and need not
//! look inside.

mod dead_letter;
mod profile;
pub(crate) mod schema;
mod workflow;

use std::sync::Arc;

use axiom_schema::json::even_if_null;
use axiom_schema::{Diagnostic, Id};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, format_smolstr};

pub(crate) use dead_letter::{Cause, DeadLetter, Message, Undelivered};
pub use dead_letter::{Contents, DeadLetterRecord};
pub use profile::{Import, Profile, Purpose};
pub(crate) use workflow::{EarlierHistory, PinnedDefinition, StoredInstance};

use super::{AdapterError, Bookmark};
use crate::telemetry::Span;
use crate::{StorageOperation, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Table {
    /// The outbox: effects that are unfinished, or whose outcome event has not run.
    Effects,
    /// The keys of deliveries, by subscription.
    Deliveries,
    /// The keys of verified events, by channel.
    Events,
    /// The answers to requests, by caller.
    Receipts,
    /// When each timed trigger is next due.
    Timers,
    /// Staged objects that a sweep has claimed, by storage.
    Swept,
    /// Under which types and rules the data was last accepted, what the store is used for, and the
    /// secret that seals cursors. An export carries none of these as they are.
    Seal,
    /// Messages and effects that could not be carried through, by an id of their own.
    DeadLetters,
    /// What the sources of each subscription keep: their sessions, and their place in a stream.
    Sources,
    /// The schema version of the data, how it got there, and the lock of a migration.
    Schema,
    /// The instances of workflows, by id.
    Instances,
    /// The definitions that instances are pinned to.
    Definitions,
    /// The older parts of long histories, by instance.
    Histories,
}

impl Table {
    /// Whether an entry here shows that an application has run on the store.
    pub(crate) fn is_data(self) -> bool {
        !matches!(self, Self::Seal | Self::Schema)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EntryKey {
    pub table: Table,
    pub scope: SmolStr,
    pub key: SmolStr,
}

impl EntryKey {
    pub(crate) fn of_timer(trigger_id: Id) -> Self {
        let key = SmolStr::new_static(trigger_id.as_str());
        Self { table: Table::Timers, scope: SmolStr::default(), key }
    }

    pub(crate) fn of_cursor_secret() -> Self {
        Self { table: Table::Seal, scope: SmolStr::new_static("cursors"), key: SmolStr::default() }
    }
}

/// One fact. Its serialized form names its own version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Orders entries by their first write.
    pub(crate) serial: u64,
    pub(crate) fact: Fact,
}

impl Entry {
    /// The record, if this entry is of the outbox.
    pub fn effect(&self) -> Option<&EffectRecord> {
        if let Fact::Effect(outbound) = &self.fact { Some(&outbound.record) } else { None }
    }

    /// Orders entries by their first write.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// A receipt of the format that had no time, as if it had been given at `unix_ms`. `None` for
    /// any other entry.
    pub fn with_missing_time(&self, unix_ms: u64) -> Option<Self> {
        let Fact::Receipt(receipt, _) = &self.fact else { return None };
        let dated = || Receipt { at_unix_ms: Some(unix_ms), ..Receipt::clone(receipt) };
        let entry = || Self { serial: self.serial, fact: Fact::Receipt(Arc::new(dated()), None) };
        receipt.at_unix_ms.is_none().then(entry)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Fact {
    #[serde(rename = "effect.v1")]
    Effect(Arc<Outbound>),
    #[serde(rename = "dispatch.v1")]
    Dispatch(Progress),
    /// The second part is not stored. It is the number under which the instance that gave the
    /// answer keeps the whole of it in memory.
    #[serde(rename = "receipt.v2", alias = "receipt.v1")]
    Receipt(Arc<Receipt>, #[serde(skip)] Option<u64>),
    #[serde(rename = "schedule.v1")]
    Schedule(Schedule),
    #[serde(rename = "cron.v1")]
    Cron(CronMark),
    /// What format 1 of the stores kept for a timer. The first start puts a schedule in its place.
    #[serde(rename = "lease.v1")]
    Lease(Lease),
    #[serde(rename = "swept.v1")]
    Swept(SweepMark),
    /// A digest of the types and rules, or under its own key the secret of cursors.
    #[serde(rename = "seal.v1")]
    Seal(SealText),
    #[serde(rename = "profile.v1")]
    Profile(Arc<Profile>),
    #[serde(rename = "dead-letter.v1")]
    DeadLetter(Arc<DeadLetter>),
    /// A source has begun the session that the entry's key names.
    #[serde(rename = "session.v1")]
    Session,
    #[serde(rename = "bookmark.v1")]
    Bookmark(Bookmark),
    #[serde(rename = "schema.v1")]
    Schema(Arc<schema::SchemaFact>),
    #[serde(rename = "instance.v1")]
    Instance(Arc<StoredInstance>),
    #[serde(rename = "definition.v1")]
    Definition(Arc<PinnedDefinition>),
    #[serde(rename = "history.v1")]
    History(EarlierHistory),
    #[serde(rename = "event-count.v1")]
    EventCount(u64),
}

/// It may be a secret, so `Debug` does not show it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct SealText(pub SmolStr);

impl std::fmt::Debug for SealText {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("(withheld)")
    }
}

/// Where a timed trigger stands. It is due one period after `since_unix_ms`, so an edit of the
/// period applies at once.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Schedule {
    pub since_unix_ms: f64,
    /// A delay has fired. It begins anew with the next start.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_spent: bool,
    /// Keeps the other instances from firing it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<Lease>,
}

/// Where a `schedule` trigger stands. It is due at its first time after `since_unix_ms`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CronMark {
    pub since_unix_ms: u64,
    /// The cron expression and the zone. One that is edited has missed nothing.
    pub pattern: SmolStr,
    /// Keeps the other instances from firing it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<Box<Lease>>,
}

/// While an object has this mark, a delete of it may be on its way.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SweepMark {
    /// Tells the object from a later one under the same key.
    pub created_unix_ms: u64,
    /// How many sweeps have chosen it and not spared it.
    pub sweeps: u32,
}

/// How far the dispatch of an event has got.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Progress {
    /// These triggers are not to fire again.
    Partial(Vec<Id>),
    Complete,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Lease {
    pub holder: SmolStr,
    pub until_unix_ms: u64,
}

/// An effect in the outbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Outbound {
    pub record: EffectRecord,
    pub lease: Lease,
    /// The triggers of the outcome event that have run.
    pub fired: Vec<Id>,
    /// The service has asked that no attempt be made before then.
    #[serde(default, rename = "notBeforeUnixMs", skip_serializing_if = "Option::is_none")]
    pub not_before_unix_ms: Option<u64>,
    /// It was a dead letter, so the service may have seen its key.
    #[serde(default, rename = "isRetried", skip_serializing_if = "std::ops::Not::not")]
    pub is_retried: bool,
    /// The step of the action that asked for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Span>,
}

impl Outbound {
    pub(crate) fn new(record: EffectRecord, lease: Lease, trace: Option<Span>) -> Self {
        Self {
            record,
            lease,
            fired: Vec::new(),
            not_before_unix_ms: None,
            is_retried: false,
            trace,
        }
    }
}

/// An answer, without the values of any state.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Receipt {
    /// When the answer was given. `receipt.v1` lacks it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_unix_ms: Option<u64>,
    pub request_hash: SmolStr,
    pub ok: bool,
    pub diagnostics: Vec<Diagnostic>,
    /// The action's `result`, which cannot be worked out again.
    #[serde(default, deserialize_with = "even_if_null", skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// With a `value`: the digest of the principal for whom it was worked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claims_hash: Option<SmolStr>,
    pub revision: u64,
    pub changed_state_ids: Vec<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum EffectStatus {
    Pending,
    /// Between attempts too.
    Running,
    Succeeded,
    Failed,
}

/// What an effect does to a stored object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StorageTarget {
    pub storage_id: Id,
    pub operation: StorageOperation,
    #[schemars(with = "String")]
    pub key: SmolStr,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub(crate) enum TransactionOutcome {
    #[default]
    Committed,
}

/// An effect that a committed action asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EffectRecord {
    #[schemars(with = "String")]
    pub id: SmolStr,
    #[schemars(with = "String")]
    pub transaction_id: SmolStr,
    pub action_id: Id,
    pub(crate) outcome: TransactionOutcome,
    /// The integration operation, or the storage.
    pub operation_id: Id,
    pub arguments: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<StorageTarget>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub idempotency_key: Option<SmolStr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub succeeded_event_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_event_id: Option<Id>,
    pub status: EffectStatus,
    pub attempts: u32,
    /// How many effect outcomes led to the action.
    pub dispatch_depth: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
    /// Why it failed for good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<AdapterError>,
}

impl EffectRecord {
    /// Whether an integration has yet to carry it out.
    pub fn awaits_integration(&self) -> bool {
        self.storage.is_none() && !self.is_finished()
    }

    /// Its key in the outbox.
    pub(crate) fn key(&self) -> EntryKey {
        match &self.storage {
            Some(target) => Self::key_on_object(target.storage_id, &target.key, self.id.clone()),
            None => {
                EntryKey { table: Table::Effects, scope: SmolStr::default(), key: self.id.clone() }
            }
        }
    }

    /// The effects on one object share a scope, which keeps them in order.
    pub(crate) fn key_on_object(storage_id: Id, object_key: &str, effect_id: SmolStr) -> EntryKey {
        let scope = format_smolstr!("{}:{storage_id}/{object_key}", storage_id.as_str().len());
        EntryKey { table: Table::Effects, scope, key: effect_id }
    }

    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.status, EffectStatus::Succeeded | EffectStatus::Failed)
    }
}
