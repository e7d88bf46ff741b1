//! A message or an effect that could not be carried through. The store keeps it until an operator
//! retries or drops it.

use std::sync::Arc;

use axiom_schema::Id;
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, format_smolstr};
use xxhash_rust::xxh3::xxh3_128;

use super::{EffectRecord, Entry, EntryKey, Fact, Table};
use crate::Value;
use crate::clock::Timestamp;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DeadLetter {
    pub failed_unix_ms: u64,
    pub cause: Cause,
    pub subject: Undelivered,
    /// An operator has asked for another attempt, which the first server to see this makes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_retry_asked: bool,
    /// About what it takes in the store.
    pub bytes: usize,
}

/// Why the last attempt failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cause {
    pub code: String,
    /// The part of a payload that does not fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pointer: Option<String>,
    /// It may quote the payload, or an outside system.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Undelivered {
    Message(Message),
    Effect(EffectRecord),
}

/// A delivery, a webhook's event, or an effect's outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Message {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subscription_id: Option<Id>,
    pub event_id: Id,
    /// The payload with all its keys, since a later graph may declare more of them. It need not be
    /// JSON.
    pub text: String,
    /// The entry that tells a repeat of it, and how many of that kind are kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mark: Option<(EntryKey, usize)>,
    /// The triggers that are not to fire again.
    pub passed: Vec<Id>,
    /// How many effect outcomes led to it.
    pub depth: u32,
}

/// A dead letter as an operator sees it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DeadLetterRecord {
    pub id: SmolStr,
    pub failed_at: Timestamp,
    pub code: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pointer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subscription_id: Option<Id>,
    /// Set for a message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_id: Option<Id>,
    /// Set for an effect: its integration operation, or its storage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation_id: Option<Id>,
    pub is_retry_asked: bool,
    #[serde(flatten)]
    pub contents: Option<Contents>,
}

/// The parts of a dead letter that may hold values of the application.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Contents {
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
}

impl DeadLetter {
    pub(crate) fn key(id: SmolStr) -> EntryKey {
        EntryKey { table: Table::DeadLetters, scope: SmolStr::default(), key: id }
    }

    /// The key that all repeats of a message with this mark share.
    pub(crate) fn key_of_mark(mark: &EntryKey) -> EntryKey {
        let name = serde_json::to_vec(mark).expect("a key is text");
        Self::key(format_smolstr!("{:032x}", xxh3_128(&name)))
    }

    pub(crate) fn new(failed_unix_ms: u64, mut cause: Cause, subject: Undelivered) -> Self {
        const MAX_MESSAGE_BYTES: usize = 1024;
        const OTHER_BYTES: usize = 512;
        cause.message.truncate(cause.message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let subject_bytes = match &subject {
            Undelivered::Message(message) => message.text.len(),
            Undelivered::Effect(record) => record.arguments.canonical().len(),
        };
        let bytes = subject_bytes + cause.message.len() + OTHER_BYTES;
        Self { failed_unix_ms, cause, subject, is_retry_asked: false, bytes }
    }

    pub(crate) fn with_retry_asked(&self) -> Fact {
        Fact::DeadLetter(Arc::new(Self { is_retry_asked: true, ..self.clone() }))
    }

    /// Without its contents.
    pub(crate) fn record(&self, key: &EntryKey) -> DeadLetterRecord {
        let (subscription_id, event_id, operation_id) = match &self.subject {
            Undelivered::Message(message) => {
                (message.subscription_id, Some(message.event_id), None)
            }
            Undelivered::Effect(record) => (None, None, Some(record.operation_id)),
        };
        DeadLetterRecord {
            id: key.key.clone(),
            failed_at: Timestamp::from_unix_ms(self.failed_unix_ms),
            code: self.cause.code.clone(),
            pointer: self.cause.pointer.clone(),
            subscription_id,
            event_id,
            operation_id,
            is_retry_asked: self.is_retry_asked,
            contents: None,
        }
    }

    fn contents(&self) -> Contents {
        let (payload, arguments) = match &self.subject {
            Undelivered::Message(message) => (Some(message.text.clone()), None),
            Undelivered::Effect(record) => (None, Some(record.arguments.clone())),
        };
        Contents { message: self.cause.message.clone(), payload, arguments }
    }
}

impl Entry {
    /// The dead letter that this entry holds, with its contents.
    pub fn dead_letter(&self, key: &EntryKey) -> Option<DeadLetterRecord> {
        let Fact::DeadLetter(letter) = &self.fact else { return None };
        Some(DeadLetterRecord { contents: Some(letter.contents()), ..letter.record(key) })
    }

    /// The entry that has a server try this dead letter again.
    pub fn with_retry_asked(&self) -> Option<Self> {
        let Fact::DeadLetter(letter) = &self.fact else { return None };
        Some(Self { serial: self.serial, fact: letter.with_retry_asked() })
    }
}
