//! What a store remembers of the servers that have used it, so that a later start can tell what has
//! changed.

use std::sync::Arc;

use axiom_schema::Id;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Entry, EntryKey, Fact, Table};
use crate::Program;

/// The kind of server that runs on a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    /// Its integrations are stubs, which fail every effect.
    Development,
    Deployment,
}

/// An import never lowers a store's revision, so the same data has one revision in its file and
/// another in the store.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Import {
    pub file_revision: u64,
    pub store_revision: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    /// Drawn at the first start. Uploads bear it, so that a sweep spares those of another store in
    /// the same bucket.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store_id: Option<SmolStr>,
    /// `None` while the store holds unfinished effects that an unknown kind of server asked for.
    pub purpose: Option<Purpose>,
    /// The [first ids](Program::first_id) of the storages that hold the files which the states
    /// refer to. `None` for imported data that did not say.
    pub storage_ids: Option<Vec<Id>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_import: Option<Import>,
    /// The states that the graph lost before any action wrote them, or that a migration emptied. A
    /// store cannot forget a state, so these stay, and do not count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retired_state_ids: Vec<Id>,
}

impl Profile {
    pub fn key() -> EntryKey {
        EntryKey {
            table: Table::Seal,
            scope: SmolStr::new_static("profile"),
            key: SmolStr::default(),
        }
    }

    /// What `storage_ids` is for an application.
    pub fn storage_ids_of(program: &Program) -> Vec<Id> {
        program.ir().storages.iter().map(|storage| program.first_id(storage.id)).collect()
    }

    pub fn into_entry(self) -> (EntryKey, Entry) {
        (Self::key(), Entry { serial: 0, fact: Fact::Profile(Arc::new(self)) })
    }
}
