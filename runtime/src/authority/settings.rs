//! What a host chooses for its authority.

use axiom_engine::PageLimit;

use crate::Program;

/// The bounds and choices of a deployment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Withholds snapshots and `changes` from anonymous callers.
    pub requires_principal: bool,
    /// In a graph with a principal entity, anonymous callers reach only an action or an event's
    /// stream whose own rule admits them.
    pub anonymous_needs_rule: bool,
    /// Beyond this many unanswered requests, the next gets `AUTHORITY_BUSY`.
    pub max_pending_requests: usize,
    /// The most items that a query gives at once, whatever its own `maxPageSize`.
    pub page_limit: usize,
    /// How many queries that one slice did not finish may be under way, in all and for one caller.
    pub max_scans: usize,
    pub max_scans_per_caller: usize,
    /// How many live queries may be open, in all and for one caller.
    pub max_live_streams: usize,
    pub max_live_streams_per_caller: usize,
    /// The memory for the results and unread messages of live queries. One caller gets a quarter.
    pub max_live_bytes: usize,
    /// How often the caller of a live query is checked although nothing has changed. `None` suits
    /// an authenticator whose answers never change.
    pub live_check_ms: Option<f64>,
    /// Beyond this, the oldest receipts are dropped before their 24 hours are over.
    pub max_receipt_bytes: usize,
    /// How many answers to failed requests are kept for replay, for each caller.
    pub refusals_per_caller: usize,
    /// Beyond this many dead letters, or this many bytes of them, the oldest goes.
    pub max_dead_letters: usize,
    pub max_dead_letter_bytes: usize,
    /// How long a workflow's instance and its idempotency key are kept once it has ended.
    pub keep_ended_instances_ms: Option<f64>,
    /// Beyond this, the instances that ended first are dropped before their time.
    pub max_ended_instance_bytes: usize,
    /// Beyond this, a start of a workflow gets `AUTHORITY_BUSY`.
    pub max_unfinished_instance_bytes: usize,
    /// How often a wait for a time of day looks at the clock, which may have been set meanwhile.
    pub clock_check_ms: Option<f64>,
    /// No other authority runs on the store at the same time, though the store would allow that.
    pub is_alone: bool,
    /// For a query that declares none, and for authenticating, connecting and looking up a blob.
    pub call_timeout_ms: f64,
    /// For one attempt of an effect.
    pub effect_timeout_ms: f64,
    pub max_concurrent_effects: usize,
    /// Beyond this many unfinished effects, an action that asks for another gets `AUTHORITY_BUSY`.
    pub max_pending_effects: usize,
    /// How often a turn is run again because another instance committed first.
    pub conflict_retries: u32,
    /// How long an instance that has gone quiet keeps its effects. It must cover the skew between
    /// instances' clocks.
    pub lease_ms: f64,
    /// Whether a store may block the host's thread for a commit while the authority has nothing
    /// else to do.
    pub may_block: bool,
    /// How long a subscription that is out of attempts waits before it starts anew, if it is
    /// required or declares no `reconnect`. Without it, it stays failed.
    pub restart_subscriptions_after_ms: Option<f64>,
    /// Whether timed triggers go on across a restart. If not, each start arms them anew, as Axiom
    /// 0.9 does.
    pub stores_timers: bool,
    /// Whether the effects of a storage without `retry` are tried until they succeed or the store
    /// refuses for good.
    pub retries_storage_effects: bool,
    /// Leaves the integrations' unfinished effects in the store, for a host whose integrations are
    /// stubs.
    pub holds_earlier_effects: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            requires_principal: false,
            max_pending_requests: 10_000,
            anonymous_needs_rule: false,
            page_limit: PageLimit::default().0,
            max_scans: 256,
            max_scans_per_caller: 16,
            max_live_streams: 200_000,
            max_live_streams_per_caller: 20_000,
            max_live_bytes: 1 << 30,
            live_check_ms: Some(5000.0),
            max_receipt_bytes: 256 << 20,
            refusals_per_caller: 256,
            max_dead_letters: 10_000,
            max_dead_letter_bytes: 64 << 20,
            keep_ended_instances_ms: Some(7.0 * 86_400_000.0),
            max_ended_instance_bytes: 1 << 30,
            max_unfinished_instance_bytes: 4 << 30,
            clock_check_ms: Some(60_000.0),
            is_alone: false,
            call_timeout_ms: 30_000.0,
            effect_timeout_ms: 60_000.0,
            max_concurrent_effects: 64,
            max_pending_effects: 100_000,
            conflict_retries: 32,
            lease_ms: 10_000.0,
            may_block: false,
            restart_subscriptions_after_ms: None,
            stores_timers: true,
            retries_storage_effects: false,
            holds_earlier_effects: false,
        }
    }
}

impl Settings {
    /// The defaults of a server, which must keep strangers out and outlast outages by itself.
    pub fn for_server(program: &Program) -> Self {
        Self {
            requires_principal: program.ir().principal_entity_id.is_some(),
            anonymous_needs_rule: true,
            restart_subscriptions_after_ms: Some(5000.0),
            retries_storage_effects: true,
            ..Self::default()
        }
    }
}
