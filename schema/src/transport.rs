//! Transport policies: how a host carries an application. They stand in a file beside the graph,
//! and change neither IR.
//!
//! Durations are milliseconds. A number that is left out takes the default of its [`Bound`].

use crate::graph::{Expr, keywords, records, tagged};
use crate::shape::Entries;
use crate::{FieldId, Id};

/// The whole numbers that a setting may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bound {
    pub least: u64,
    pub most: u64,
    pub default: u64,
}

/// One numeric setting of a declaration, as it is written.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Setting<'a> {
    pub key: &'static str,
    pub written: Option<&'a f64>,
    pub bound: Bound,
}

impl Setting<'_> {
    pub fn is_in_bounds(self) -> bool {
        let range = self.bound.least as f64..=self.bound.most as f64;
        self.written.is_none_or(|number| number.fract() == 0.0 && range.contains(number))
    }

    fn value(self) -> u64 {
        self.written.map_or(self.bound.default, |&number| {
            (number as u64).clamp(self.bound.least, self.bound.most)
        })
    }
}

/// Declares a policy. Each row of its bounds gives a member, its description, its range in the JSON
/// Schema, its entry in `settings`, and a method that answers its value or its default.
macro_rules! policy {
    (
        $(#[$meta:meta])*
        pub struct $name:ident { $($members:tt)* }
        bounds {$(
            #[doc = $doc:literal]
            $member:ident $key:literal: $least:literal..=$most:literal, $default:literal;
        )*}
    ) => {
        records! {
            $(#[$meta])*
            pub struct $name {
                $($members)*
                $(
                    #[doc = $doc]
                    #[schemars(with = "Option<u64>", range(min = $least, max = $most))]
                    #[schemars(extend("default" = $default))]
                    pub $member: Option<f64>,
                )*
            }
        }

        impl $name {
            pub fn settings(&self) -> Vec<Setting<'_>> {
                vec![$(policy!(@setting self.$member, $key, $least, $most, $default)),*]
            }

            $(
                #[doc = $doc]
                pub fn $member(&self) -> u64 {
                    policy!(@setting self.$member, $key, $least, $most, $default).value()
                }
            )*
        }
    };
    (@setting $written:expr, $key:literal, $least:literal, $most:literal, $default:literal) => {
        Setting {
            key: $key,
            written: $written.as_ref(),
            bound: Bound { least: $least, most: $most, default: $default },
        }
    };
}

keywords! {
    /// An HTTP method. `get` and `head` send the arguments as query values, the others as a JSON
    /// body.
    #[shape(unknown = Malformed)]
    Method { Get, Head, Post, Put, Patch, Delete }
}

keywords! {
    /// When a call may be repeated.
    #[shape(unknown = Malformed)]
    Safety {
        /// A `get` or `head`.
        Safe,
        /// A `put` or `delete`.
        Idempotent,
        /// The other side recognises a repeat by the argument that `idempotencyField` names.
        #[serde(rename = "idempotencyKey")]
        #[shape(camel_case)]
        IdempotencyKey,
        /// One attempt, which is never replayed.
        Unsafe,
    }
}

keywords! {
    /// Who shares a cached answer.
    #[shape(unknown = Malformed)]
    Isolation { Principal, Tenant, Public }
}

keywords! {
    /// How frames reach a client.
    #[shape(unknown = Malformed)]
    Transport { Sse, Ndjson, Websocket }
}

tagged! {
    /// Where a column's value comes from.
    #[shape(unknown = Malformed)]
    pub enum ColumnValue {
        /// A required field of the item.
        Item {
            #[shape(names = Field)]
            field: FieldId,
        },
        /// A field of the verified caller, such as the tenant.
        Principal {
            #[shape(names = Field)]
            field: FieldId,
        },
    }
}

policy! {
    /// How `httpClient` performs one integration operation.
    pub struct Outbound {
        #[shape(names = IntegrationOperation)]
        pub operation_id: Id,
        pub method: Method,
        /// Follows the origin that the deployment gives.
        pub path: String,
        pub safety: Safety,
        /// For `idempotencyKey`: the required string parameter that holds 8 to 128 ASCII
        /// characters.
        #[shape(names = Parameter)]
        pub idempotency_field: Option<Id>,
    }
    bounds {
        /// Attempts for one call.
        attempts "attempts": 1..=4, 1;
        /// The wait before the second attempt. It doubles for each later one.
        backoff_ms "backoffMs": 0..=60_000, 50;
        /// The deadline of a call, with all its attempts and waits.
        timeout_ms "timeoutMs": 1..=300_000, 2_000;
        /// A longer answer is a failure.
        max_response_bytes "maxResponseBytes": 1..=16_777_216, 65_536;
        /// This many failed calls in a row open the circuit.
        circuit_threshold "circuitThreshold": 1..=1_000, 5;
        /// How long an open circuit refuses calls before it lets one probe through.
        reset_after_ms "resetAfterMs": 1..=3_600_000, 1_000;
    }
}

policy! {
    /// Keeps the successful answers of a query operation, in one process.
    pub struct ServerCache {
        #[shape(names = IntegrationOperation)]
        pub operation_id: Id,
        pub isolation: Isolation,
        /// For `tenant`: the principal's field that names the tenant.
        #[shape(names = Field)]
        pub tenant_field_id: Option<FieldId>,
        /// Actions whose success empties the cache.
        #[serde(default)]
        #[shape(names = Action)]
        pub invalidate_on: Vec<Id>,
    }
    bounds {
        /// How long an answer is kept.
        ttl_ms "ttlMs": 1..=86_400_000, 30_000;
        /// The most answers that are kept, and the most fills under way.
        max_entries "maxEntries": 1..=1_000_000, 256;
        /// The most that keys and answers take together, as JSON.
        max_bytes "maxBytes": 1..=1_073_741_824, 1_048_576;
    }
}

policy! {
    /// Sends the independent calls of one invocation to a query operation as one request.
    pub struct BatchPolicy {
        #[shape(names = IntegrationOperation)]
        pub operation_id: Id,
        /// Takes a POST of `{itemId, input}` items.
        pub batch_path: String,
    }
    bounds {
        /// The most calls in one request.
        max_items "maxItems": 1..=32, 8;
        /// The most that a request's items take, as JSON.
        max_bytes "maxBytes": 1_024..=65_536, 65_536;
        /// The longest that a call waits for others.
        window_ms "windowMs": 1..=100, 100;
    }
}

policy! {
    /// Carries out an effect operation as one insert, inside the action's PostgreSQL transaction.
    pub struct InsertBatch {
        #[shape(names = IntegrationOperation)]
        pub operation_id: Id,
        /// `TABLE` or `SCHEMA.TABLE`.
        pub table: String,
        /// The operation's required parameter that holds the list of records.
        #[shape(names = Parameter)]
        pub input_field: Id,
        /// The value of each column, by its name: 1 to 128 of them.
        pub values: Entries<ColumnValue>,
        /// The column that gives each field of the records in the operation's result.
        #[serde(default)]
        #[shape(names = Field)]
        pub fields: Entries<String>,
    }
    bounds {
        /// The most records in one call.
        max_items "maxItems": 1..=64, 32;
    }
}

policy! {
    /// A route that takes a form with one file, stages the file, and invokes an action with it.
    pub struct Multipart {
        pub path: String,
        #[shape(names = Action)]
        pub action_id: Id,
        #[shape(names = Storage)]
        pub storage_id: Id,
        /// The name of the form's file part. The other parts are named by the action's parameter
        /// ids.
        pub file_field: String,
        /// The action's parameter that takes the file's reference.
        #[shape(names = Parameter)]
        pub file_parameter_id: Id,
        /// Some of `text/plain`, `image/png`, `image/jpeg` and `application/pdf`.
        pub media_types: Vec<String>,
    }
    bounds {
        /// The largest file.
        max_bytes "maxBytes": 1..=16_777_216, 1_048_576;
    }
}

policy! {
    /// A route that streams the committed changes of states, or the payloads of an event.
    pub struct StreamPolicy {
        pub path: String,
        pub transport: Transport,
        /// Observable states. Give these or `eventId`.
        #[serde(default)]
        #[shape(names = State)]
        pub state_ids: Vec<Id>,
        #[shape(names = Event)]
        pub event_id: Option<Id>,
        /// The actions that a WebSocket's client may invoke.
        #[serde(default)]
        #[shape(names = Action)]
        pub action_ids: Vec<Id>,
        /// Who may listen; every known caller if left out. It is judged again for each message.
        pub authorization: Option<Expr>,
        /// The exact origins of the pages that may connect.
        #[serde(default)]
        pub origins: Vec<String>,
        /// For an event: the payload's field that gives a frame its id.
        #[shape(names = Field)]
        pub id_field: Option<FieldId>,
    }
    bounds {
        /// The most frames that wait for one reader.
        buffer "buffer": 1..=8, 8;
        /// The largest frame, in either direction.
        max_frame_bytes "maxFrameBytes": 256..=65_536, 65_536;
        /// A connection ends after this many frames.
        max_frames "maxFrames": 1..=1_000_000_000, 1_000_000;
        /// The longest silence.
        heartbeat_ms "heartbeatMs": 10..=300_000, 10_000;
        /// A reader that takes no frame for this long is closed.
        stall_timeout_ms "stallTimeoutMs": 10..=300_000, 5_000;
        /// The most connections to this route.
        max_connections "maxConnections": 1..=64, 16;
    }
}

policy! {
    /// Counters and recent traces, for the host's operator.
    pub struct ServerTelemetry {}
    bounds {
        /// Further series are counted together, as the overflow.
        max_series "maxSeries": 1..=65_536, 256;
        /// How many of the newest trace events are kept.
        max_events "maxEvents": 0..=65_536, 64;
    }
}

records! {
    /// How a host carries the application in the graph file of the same name.
    #[derive(Default)]
    #[schemars(title = "Axiom policies")]
    pub struct Policies {
        #[serde(default)]
        pub outbound: Vec<Outbound>,
        #[serde(default)]
        pub server_cache: Vec<ServerCache>,
        #[serde(default)]
        pub batch_policy: Vec<BatchPolicy>,
        #[serde(default)]
        pub insert_batch: Vec<InsertBatch>,
        #[serde(default)]
        pub multipart: Vec<Multipart>,
        #[serde(default)]
        pub stream_policy: Vec<StreamPolicy>,
        pub server_telemetry: Option<ServerTelemetry>,
    }
}
