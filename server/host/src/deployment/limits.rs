//! The numbers that a deployment may set. One that is left out keeps its default.

use std::convert::identity;
use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use axiom_runtime::authority::Settings;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{HttpSettings, SweepSettings};

macro_rules! overrides {
    ($(#[$doc:meta] $name:ident for $target:ty {
        $($(#[$field_doc:meta])* $key:ident: $type:ty => $field:ident = $convert:expr,)*
    })*) => {$(
        #[$doc]
        #[derive(Default, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub(super) struct $name {
            $($(#[$field_doc])* $key: Option<$type>,)*
        }

        impl $name {
            pub(super) fn apply(&self, settings: &mut $target) {
                $(settings.$field = self.$key.map_or(settings.$field, $convert);)*
            }
        }
    )*};
}

overrides! {
    /// The limits of the HTTP host.
    HttpLimits for HttpSettings {
        /// For a protocol request or a webhook. An upload's limit is its storage's.
        max_body_bytes: NonZeroU32 => max_body_bytes = count,
        /// Beyond this many open connections, the next waits to be accepted.
        max_connections: NonZeroU32 => max_connections = count,
        /// Beyond this many WebSockets of live queries, the next gets 503. They do not count among
        /// `maxConnections`.
        max_live_connections: NonZeroU32 => max_live_connections = count,
        /// The time between the pings of such a WebSocket.
        live_heartbeat_ms: NonZeroU32 => live_heartbeat = duration,
        /// How long its listener may take no bytes, or leave a ping unanswered.
        live_stall_timeout_ms: NonZeroU32 => live_stall_timeout = duration,
        /// Beyond this many uploads and downloads at a time, the next gets 503.
        max_transfers: NonZeroU32 => max_transfers = count,
        /// For the head of a request.
        header_timeout_ms: NonZeroU32 => header_timeout = duration,
        /// How long a connection may be idle between requests. Keep it above the idle timeout of a
        /// load balancer.
        keep_alive_timeout_ms: NonZeroU32 => keep_alive_timeout = duration,
        /// For the whole body of a protocol request or a webhook.
        body_timeout_ms: NonZeroU32 => body_timeout = duration,
        /// How long an upload, a download or an answer may make no progress, and how long a
        /// WebSocket of live queries may have none open.
        idle_timeout_ms: NonZeroU32 => idle_timeout = duration,
        /// How long a shutdown waits for work in progress.
        drain_timeout_ms: NonZeroU32 => drain_timeout = duration,
    }

    /// The bounds and choices of the authority.
    AuthorityLimits for Settings {
        /// Withholds every state from anonymous callers. The default is true if the graph has a
        /// principal entity.
        requires_principal: bool => requires_principal = identity,
        /// Beyond this many unanswered requests, the next gets 503.
        max_pending_requests: NonZeroU32 => max_pending_requests = count,
        /// The most items that a query gives at once, whatever its own `maxPageSize`.
        page_limit: NonZeroU32 => page_limit = count,
        /// Beyond this many queries under way that read many rows, the next such one gets 503.
        max_scans: NonZeroU32 => max_scans = count,
        /// The same for one caller.
        max_scans_per_caller: NonZeroU32 => max_scans_per_caller = count,
        /// Beyond this many open live queries, the next is refused.
        max_live_streams: NonZeroU32 => max_live_streams = count,
        /// The same for one caller.
        max_live_streams_per_caller: NonZeroU32 => max_live_streams_per_caller = count,
        /// The memory for the results and unread messages of live queries. One caller gets a
        /// quarter.
        max_live_bytes: NonZeroU64 => max_live_bytes = bytes,
        /// How often the credential of a live query is checked although nothing has changed.
        live_check_ms: NonZeroU32 => live_check_ms = |ms| Some(milliseconds(ms)),
        /// Beyond this, the receipts of commits go before their 24 hours are over.
        max_receipt_bytes: NonZeroU64 => max_receipt_bytes = bytes,
        /// How many receipts of refused requests are kept, for each caller.
        receipts_per_caller: NonZeroU32 => refusals_per_caller = count,
        /// Beyond this many dead letters, the oldest goes.
        max_dead_letters: NonZeroU32 => max_dead_letters = count,
        /// Beyond this many bytes of dead letters, the oldest goes.
        max_dead_letter_bytes: NonZeroU64 => max_dead_letter_bytes = bytes,
        /// How long a workflow's instance and its idempotency key are kept once it has ended.
        keep_ended_instances_ms: NonZeroU64 => keep_ended_instances_ms = long_time,
        /// Beyond this, the instances that ended first go before their time.
        max_ended_instance_bytes: NonZeroU64 => max_ended_instance_bytes = bytes,
        /// Beyond this many bytes of unfinished instances, the next start of a workflow is refused.
        max_unfinished_instance_bytes: NonZeroU64 => max_unfinished_instance_bytes = bytes,
        /// For a query that declares no timeout, and for authenticating, connecting and looking up
        /// a blob.
        call_timeout_ms: NonZeroU32 => call_timeout_ms = milliseconds,
        /// For one attempt of an effect.
        effect_timeout_ms: NonZeroU32 => effect_timeout_ms = milliseconds,
        /// Beyond this many effect attempts at a time, the next waits.
        max_concurrent_effects: NonZeroU32 => max_concurrent_effects = count,
        /// Beyond this many unfinished effects, an action that asks for another is refused.
        max_pending_effects: NonZeroU32 => max_pending_effects = count,
        /// How often a turn is run again because another instance committed first.
        conflict_retries: u32 => conflict_retries = identity,
        /// How long an instance that has gone quiet keeps its effects and timers. It must cover
        /// their clocks' skew.
        lease_ms: NonZeroU32 => lease_ms = milliseconds,
    }

    /// When the uploads that no action claimed are deleted.
    Sweep for SweepSettings {
        /// The time between sweeps.
        every_ms: NonZeroU32 => every = duration,
        /// How long an upload waits to be claimed.
        older_than_ms: NonZeroU32 => older_than = duration,
    }
}

fn count(number: NonZeroU32) -> usize {
    number.get() as usize
}

fn bytes(number: NonZeroU64) -> usize {
    number.get().try_into().unwrap_or(usize::MAX)
}

fn milliseconds(number: NonZeroU32) -> f64 {
    number.get().into()
}

fn long_time(milliseconds: NonZeroU64) -> Option<f64> {
    Some(milliseconds.get() as f64)
}

fn duration(milliseconds: NonZeroU32) -> Duration {
    Duration::from_millis(milliseconds.get().into())
}
