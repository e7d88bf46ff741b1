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

use crate::equality::is_same;
use crate::exact;

/// Declares each kind of policy by its type, its key in the file, and its member of [`Policies`].
macro_rules! kinds {
    ($($kind:ident $key:literal $member:ident.$add:ident,)*) => {
        /// A key of the policies file.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        pub enum PolicyKey { $($kind),* }

        impl PolicyKey {
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$kind => $key),* }
            }
        }

        pub enum TransportPolicy { $($kind($kind)),* }

        impl TransportPolicy {
            fn decode(key: PolicyKey, text: &str) -> Result<(Self, Vec<ShapeError>), SyntaxError> {
                match key {
                    $(PolicyKey::$kind => shape::decode(text).map(|(it, shape_errors)| (Self::$kind(it), shape_errors))),*
                }
            }

            pub fn for_each_mention(&self, visit: impl FnMut(Mention)) {
                match self { $(Self::$kind(it) => it.for_each_mention(visit)),* }
            }

            pub fn settings(&self) -> Vec<Setting<'_>> {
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
    pub fn find(key: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|known| known.as_str() == key)
    }

    /// The member that tells the declarations of a list apart. A key without one holds one
    /// declaration, not a list.
    pub fn target_key(self) -> Option<&'static str> {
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
pub struct DeclarationId {
    pub key: PolicyKey,
    /// Its `operationId` or `path`; empty if it has none.
    pub target: Id,
    /// How many earlier ones have the same key and target. Above 0 only in a broken file.
    pub repeat: u32,
}

impl DeclarationId {
    pub fn new(key: PolicyKey, target: Id) -> Self {
        Self { key, target, repeat: 0 }
    }
}

impl fmt::Display for DeclarationId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.key.target_key() {
            Some(_) => write!(formatter, "`{}` for `{}`", self.key, self.target),
            None => write!(formatter, "`{}`", self.key),
        }
    }
}

pub struct Declaration {
    pub key: PolicyKey,
    pub text: Box<str>,
    pub policy: TransportPolicy,
    pub shape_errors: Box<[ShapeError]>,
}

impl Declaration {
    pub fn new(key: PolicyKey, text: &str) -> Result<Self, SyntaxError> {
        let (policy, shape_errors) = TransportPolicy::decode(key, text)?;
        Ok(Self { key, text: text.into(), policy, shape_errors: shape_errors.into() })
    }

    /// The id that it has if it is the first declaration with its key and target.
    pub fn id(&self) -> DeclarationId {
        let target = match &self.policy {
            TransportPolicy::Outbound(Outbound { operation_id, .. })
            | TransportPolicy::ServerCache(ServerCache { operation_id, .. })
            | TransportPolicy::BatchPolicy(BatchPolicy { operation_id, .. })
            | TransportPolicy::InsertBatch(InsertBatch { operation_id, .. }) => *operation_id,
            TransportPolicy::Multipart(Multipart { path, .. })
            | TransportPolicy::StreamPolicy(StreamPolicy { path, .. }) => Id::new(path),
            TransportPolicy::ServerTelemetry(_) => Id::new(""),
        };
        DeclarationId::new(self.key, target)
    }

    /// All of its JSON, unknown keys included.
    pub fn to_value(&self) -> Value {
        json::parse(&json::well_formed(&self.text))
            .expect("a declaration's text is parsed before it is stored")
    }

    /// Whether both have the same JSON, however it is laid out.
    pub fn same_as(&self, other: &Self) -> bool {
        self.text == other.text || is_same(&exact::parse(&self.text), &exact::parse(&other.text))
    }

    pub fn has_error(&self, kind: ShapeErrorKind) -> bool {
        self.shape_errors.iter().any(|error| error.kind == kind)
    }
}
