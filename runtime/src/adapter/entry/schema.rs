//! What a store keeps about its schema. The JSON of these types is stored, so their keys must not
//! change.

use std::sync::Arc;

use axiom_engine::migrate::hidden_table_entity;
use axiom_schema::Id;
use axiom_schema::evolution::{Projection, version_of};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Entry, EntryKey, Fact, Table};
use crate::Program;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SchemaFact {
    Stamp(Stamp),
    Lock(Lock),
    Checkpoint(Checkpoint),
}

/// The schema that the data is in, and how it got there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Stamp {
    pub version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Completed>,
    /// The token of the last migration's lock. It tells a run whose answer was lost that the commit
    /// was its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<SmolStr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub projection: Option<Projection>,
}

/// A migration that has run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Completed {
    pub migration_id: Id,
    pub from_schema: u32,
    pub to_schema: u32,
    pub operation_ids: Vec<Id>,
    /// Times are milliseconds since 1970.
    pub completed_at: u64,
}

/// Keeps authorities and other migrations from the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lock {
    /// Names the holder to an operator.
    pub holder: String,
    pub acquired_at: u64,
    pub lease_expires_at: u64,
    /// No other run has the same.
    pub token: SmolStr,
    /// The holder's [presence](crate::adapter::Persistence::presence) in the store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub presence: Option<String>,
}

/// Says that a run has begun and not ended. Unlike its lock, it does not expire.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    pub plan_id: String,
    pub target_fingerprint: Option<String>,
    pub operations_hash: String,
    /// How many records the run's transforms had been through. None of that is in the store.
    pub rows_processed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Idle,
    InProgress,
    Checkpointed,
}

/// All that a store says about its schema.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    pub stamp: Option<Stamp>,
    /// It may have expired.
    pub lock: Option<Lock>,
    pub checkpoint: Option<Checkpoint>,
}

const fn key_of(name: &'static str) -> EntryKey {
    EntryKey {
        table: Table::Schema,
        scope: SmolStr::new_static(""),
        key: SmolStr::new_static(name),
    }
}

pub(crate) static STAMP: EntryKey = key_of("stamp");
pub(crate) static LOCK: EntryKey = key_of("lock");
pub(crate) static CHECKPOINT: EntryKey = key_of("checkpoint");

impl SchemaFact {
    pub(crate) fn into_entry(self) -> (EntryKey, Entry) {
        let key = match self {
            Self::Stamp(_) => &STAMP,
            Self::Lock(_) => &LOCK,
            Self::Checkpoint(_) => &CHECKPOINT,
        };
        (key.clone(), Entry { serial: 0, fact: Fact::Schema(Arc::new(self)) })
    }
}

impl Stamp {
    /// One that knows nothing but the version.
    pub fn at(version: u32) -> Self {
        Self { version, fingerprint: None, history: Vec::new(), token: None, projection: None }
    }

    /// This stamp, for data that is now in the schema of `program`.
    pub fn for_program(&self, program: &Program) -> Self {
        Self {
            version: version_of(program.ir().schema_version),
            fingerprint: program.ir().schema_fingerprint.clone(),
            projection: Some(projection_of(program)),
            ..self.clone()
        }
    }

    pub fn into_entry(self) -> (EntryKey, Entry) {
        SchemaFact::Stamp(self).into_entry()
    }
}

/// Hidden tables are left out, since they come and go with queries and are in no graph's schema.
pub(crate) fn projection_of(program: &Program) -> Projection {
    let mut projection = Projection::of_ir(program.ir());
    projection.states.retain(|state| hidden_table_entity(state.id).is_none());
    projection
}

impl Lock {
    pub fn into_entry(self) -> (EntryKey, Entry) {
        SchemaFact::Lock(self).into_entry()
    }

    pub fn is_live(&self, now_unix_ms: u64) -> bool {
        now_unix_ms < self.lease_expires_at
    }
}

impl Status {
    /// The keys of the entries that hold it.
    pub fn keys() -> Vec<EntryKey> {
        vec![STAMP.clone(), LOCK.clone(), CHECKPOINT.clone()]
    }

    pub(crate) fn set(&mut self, key: &EntryKey, fact: Option<&Fact>) {
        match fact {
            Some(Fact::Schema(fact)) => match SchemaFact::clone(fact) {
                SchemaFact::Stamp(stamp) => self.stamp = Some(stamp),
                SchemaFact::Lock(lock) => self.lock = Some(lock),
                SchemaFact::Checkpoint(checkpoint) => self.checkpoint = Some(checkpoint),
            },
            None if *key == STAMP => self.stamp = None,
            None if *key == LOCK => self.lock = None,
            None if *key == CHECKPOINT => self.checkpoint = None,
            _ => {}
        }
    }

    /// Data without a stamp is at version 1.
    pub fn version(&self) -> u32 {
        self.stamp.as_ref().map_or(1, |stamp| stamp.version)
    }

    pub fn live_lock(&self, now_unix_ms: u64) -> Option<&Lock> {
        self.lock.as_ref().filter(|lock| lock.is_live(now_unix_ms))
    }

    pub fn phase(&self, now_unix_ms: u64) -> Phase {
        match (self.live_lock(now_unix_ms), &self.checkpoint) {
            (Some(_), _) => Phase::InProgress,
            (None, Some(_)) => Phase::Checkpointed,
            (None, None) => Phase::Idle,
        }
    }
}
