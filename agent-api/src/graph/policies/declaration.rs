//! One entry of a policies file: its text, which is the truth, and the typed view of it.

use std::fmt;

use axiom_schema::json::{self, SyntaxError};
use axiom_schema::shape::{self, Shape, ShapeError, ShapeErrorKind};
use axiom_schema::transport::{
    BatchPolicy, InsertBatch, Multipart, Outbound, Policies, ServerCache, ServerTelemetry, Setting,
    StreamPolicy,
};
use axiom_schema::{Id, Mention};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::align::is_same;
use crate::exact;

/// Declares each kind of policy by its type, its key in the file, and its member of [`Policies`].
macro_rules! kinds {
    ($($kind:ident $key:literal $member:ident.$add:ident,)*) => {
        /// A key of the policies file.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        #[non_exhaustive]
        pub enum PolicyKey { $($kind),* }

        impl PolicyKey {
            pub(crate) const ALL: &[Self] = &[$(Self::$kind),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$kind => $key),* }
            }
        }

        pub(crate) enum Policy { $($kind($kind)),* }

        impl Policy {
            fn decode(key: PolicyKey, text: &str) -> Result<(Self, Vec<ShapeError>), SyntaxError> {
                match key {
                    $(PolicyKey::$kind => shape::decode(text).map(|(it, problems)| (Self::$kind(it), problems))),*
                }
            }

            pub(crate) fn for_each_mention(&self, visit: impl FnMut(Mention)) {
                match self { $(Self::$kind(it) => it.for_each_mention(visit)),* }
            }

            pub(crate) fn settings(&self) -> Vec<Setting<'_>> {
                match self { $(Self::$kind(it) => it.settings()),* }
            }

            pub(super) fn add_to(&self, all: &mut Policies) {
                match self { $(Self::$kind(it) => _ = all.$member.$add(it.clone())),* }
            }
        }
    };
}

kinds! {
    Outbound "outbound" outbound.push,
    ServerCache "serverCache" server_cache.push,
    BatchPolicy "batchPolicy" batch_policy.push,
    InsertBatch "insertBatch" insert_batch.push,
    Multipart "multipart" multipart.push,
    StreamPolicy "streamPolicy" stream_policy.push,
    ServerTelemetry "serverTelemetry" server_telemetry.replace,
}

impl PolicyKey {
    pub(crate) fn find(key: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|known| known.as_str() == key)
    }

    /// The member that tells the declarations of a list apart. A key without one holds one
    /// declaration, not a list.
    pub(crate) fn target_key(self) -> Option<&'static str> {
        match self {
            Self::Multipart | Self::StreamPolicy => Some("path"),
            Self::ServerTelemetry => None,
            _ => Some("operationId"),
        }
    }
}

impl fmt::Display for PolicyKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// What a declaration is known by, wherever it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct PolicyId {
    pub key: PolicyKey,
    /// Its `operationId` or `path`; empty if it has none.
    pub target: Id,
    /// How many earlier ones have the same key and target. Above 0 only in a broken file.
    pub repeat: u32,
}

impl PolicyId {
    pub(crate) fn new(key: PolicyKey, target: Id) -> Self {
        Self { key, target, repeat: 0 }
    }
}

impl fmt::Display for PolicyId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.key.target_key() {
            Some(_) => write!(formatter, "`{}` for `{}`", self.key, self.target),
            None => write!(formatter, "`{}`", self.key),
        }
    }
}

pub(crate) struct Declaration {
    pub key: PolicyKey,
    pub text: Box<str>,
    pub policy: Policy,
    pub problems: Box<[ShapeError]>,
}

impl Declaration {
    pub(crate) fn new(key: PolicyKey, text: &str) -> Result<Self, SyntaxError> {
        let (policy, problems) = Policy::decode(key, text)?;
        Ok(Self { key, text: text.into(), policy, problems: problems.into() })
    }

    /// That of the first declaration with its key and target.
    pub(crate) fn id(&self) -> PolicyId {
        let target = match &self.policy {
            Policy::Outbound(Outbound { operation_id, .. })
            | Policy::ServerCache(ServerCache { operation_id, .. })
            | Policy::BatchPolicy(BatchPolicy { operation_id, .. })
            | Policy::InsertBatch(InsertBatch { operation_id, .. }) => *operation_id,
            Policy::Multipart(Multipart { path, .. })
            | Policy::StreamPolicy(StreamPolicy { path, .. }) => Id::new(path),
            Policy::ServerTelemetry(_) => Id::new(""),
        };
        PolicyId::new(self.key, target)
    }

    /// All of its JSON, unknown keys included.
    pub(crate) fn to_value(&self) -> Value {
        json::parse(&json::well_formed(&self.text))
            .expect("a declaration's text is parsed before it is stored")
    }

    /// Whether both have the same JSON, however it is laid out.
    pub(crate) fn same_as(&self, other: &Self) -> bool {
        self.text == other.text || is_same(&exact::parse(&self.text), &exact::parse(&other.text))
    }

    pub(crate) fn has_problem(&self, kind: ShapeErrorKind) -> bool {
        self.problems.iter().any(|problem| problem.kind == kind)
    }
}
