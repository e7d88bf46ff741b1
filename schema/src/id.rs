//! Interned ids: one word each, copied freely, compared and hashed by address.

use std::borrow::{Borrow, Cow};
use std::cell::Cell;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use dashmap::DashMap;
use foldhash::fast::RandomState;
use rustc_hash::FxBuildHasher;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Each distinct id is stored once for the life of the process, so run-time data must never be
/// turned into ids.
static INTERNED: LazyLock<DashMap<ByText, (), RandomState>> = LazyLock::new(DashMap::default);

/// An id that is hashed and compared by its text, so that the table needs one word for each.
#[derive(Clone, Copy, Eq)]
struct ByText(Id);

impl Borrow<str> for ByText {
    fn borrow(&self) -> &str {
        self.0.as_str()
    }
}

impl PartialEq for ByText {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl Hash for ByText {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_str().hash(state);
    }
}

const RECENT_SLOTS: usize = 1024;

thread_local! {
    /// Neighbouring nodes mention the same few ids. Finding them here takes no lock that cores
    /// would contend for.
    static RECENT: [Cell<Option<Id>>; RECENT_SLOTS] = const { [const { Cell::new(None) }; _] };
}

/// The id of a node, parameter, scope or edge. Any text is an id.
#[derive(Clone, Copy)]
pub struct Id(&'static &'static str);

impl Id {
    pub fn new(text: &str) -> Self {
        RECENT.with(|recent| {
            let slot = &recent[FxBuildHasher.hash_one(text) as usize % RECENT_SLOTS];
            let known = slot.get().filter(|id| id.as_str() == text);
            let id = known.or_else(|| Self::existing(text)).unwrap_or_else(|| Self::intern(text));
            slot.set(Some(id));
            id
        })
    }

    fn intern(text: &str) -> Self {
        let text: &'static str = Box::leak(text.into());
        // If another thread got there first, its id is the one that counts.
        INTERNED.entry(ByText(Self(Box::leak(Box::new(text))))).or_default().key().0
    }

    /// The id with this text, if one was ever made. Unlike `new`, it is safe to call with run-time
    /// data.
    pub fn existing(text: &str) -> Option<Self> {
        INTERNED.get(text).map(|known| known.key().0)
    }

    #[inline]
    pub fn as_str(self) -> &'static str {
        self.0
    }

    /// A number that no other id has in this process. It orders ids cheaply, but differently in
    /// every run.
    #[inline]
    pub fn address(self) -> usize {
        std::ptr::from_ref(self.0).addr()
    }
}

impl PartialEq for Id {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

impl Eq for Id {}

impl Hash for Id {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

impl Ord for Id {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other.as_str())
    }
}

impl PartialOrd for Id {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The id of an entity's field. It is unique across the graph, and records are keyed by it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FieldId(pub Id);

impl FieldId {
    pub fn new(text: &str) -> Self {
        Self(Id::new(text))
    }

    #[inline]
    pub fn as_str(self) -> &'static str {
        self.0.as_str()
    }

    /// Whether this is one of the two fields of a group.
    pub fn is_group_field(self) -> bool {
        matches!(self.as_str(), reserved::GROUP_KEY | reserved::GROUP_ITEMS)
    }
}

macro_rules! written_as_text {
    ($($name:ident),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.as_str().fmt(formatter)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.as_str().fmt(formatter)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer).map(|text| Self::new(&text))
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                String::json_schema(generator)
            }
        }
    )*};
}

written_as_text!(Id, FieldId);

/// Ids that have a meaning in every graph.
pub mod reserved {
    /// The `ref` target for the caller.
    pub const PRINCIPAL: &str = "axiom_principal";
    /// What an authorization policy is asked about, such as `action.invoke`.
    pub const OPERATION: &str = "axiom_operation";
    /// The action, query, workflow or instance that an authorization policy is asked about.
    pub const RESOURCE: &str = "axiom_resource";
    pub const RESOURCE_FIELDS: [&str; 2] = ["id", "kind"];
    /// What the resource also has if it is an instance of a workflow.
    pub const INSTANCE_FIELDS: [&str; 3] = ["workflowId", "status", "ownerFingerprint"];
    /// With an entity's id after it, this is the id of the table that no state declares.
    pub const HIDDEN_TABLE_PREFIX: &str = "axiom_provider_staging_";
    /// What a transform of a migration is given: the record, or the state's value.
    pub const MIGRATION_OLD: &str = "axiom_migration_old";
    /// In a workflow: the caller who started the instance.
    pub const WORKFLOW_PRINCIPAL: &str = "PRINCIPAL";
    /// In the `where` and `bind` of a workflow's step: the payload.
    pub const WORKFLOW_EVENT: &str = "EVENT";
    pub const GROUP_KEY: &str = "field_group_key";
    pub const GROUP_ITEMS: &str = "field_group_items";
    pub const BLOB_KEY: &str = "field_blob_key";
    pub const BLOB_MEDIA_TYPE: &str = "field_blob_media_type";
    pub const BLOB_SIZE: &str = "field_blob_size";
    pub const BLOB_FILENAME: &str = "field_blob_filename";
    pub const BLOB_CHECKSUM: &str = "field_blob_checksum";
    /// What a storage's entity must declare.
    pub const BLOB_FIELDS: [&str; 5] =
        [BLOB_KEY, BLOB_MEDIA_TYPE, BLOB_SIZE, BLOB_FILENAME, BLOB_CHECKSUM];
    /// What the payload of an effect's outcome event may hold.
    const EFFECT_FIELDS: [&str; 9] = [
        "field_effect_id",
        "field_effect_integration_id",
        "field_effect_operation_id",
        "field_effect_result",
        "field_effect_code",
        "field_effect_message",
        "field_effect_retryable",
        "field_effect_idempotency_key",
        "field_effect_correlation_id",
    ];

    pub fn contains(id: &str) -> bool {
        id.starts_with(HIDDEN_TABLE_PREFIX)
            || [PRINCIPAL, OPERATION, RESOURCE, GROUP_KEY, GROUP_ITEMS]
                .iter()
                .chain(&BLOB_FIELDS)
                .chain(&EFFECT_FIELDS)
                .any(|known| *known == id)
    }
}
