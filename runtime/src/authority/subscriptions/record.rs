//! What an operator sees of a subscription.

use axiom_schema::Id;
use axiom_schema::ir::SubscriptionNode;
use schemars::JsonSchema;
use serde::Serialize;

use crate::adapter::{Report, ReportKind};
use crate::clock::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SubscriptionState {
    Inactive,
    Starting,
    Active,
    Reconnecting,
    /// Out of attempts, or paused by a delivery that failed.
    Failed,
    Stopped,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
#[schemars(rename = "LastFailure")]
pub struct LastError {
    pub code: &'static str,
    pub message: String,
    pub at: Timestamp,
}

/// How a subscription has fared since this authority started.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SubscriptionRecord {
    pub subscription_id: Id,
    pub integration_id: Id,
    pub event_id: Id,
    pub source: String,
    pub state: SubscriptionState,
    /// Attempts to connect.
    pub attempts: u64,
    /// Deliveries that entered the queue.
    pub received: u64,
    pub applied: u64,
    /// Invalid, duplicate and refused deliveries.
    pub rejected: u64,
    pub failed: u64,
    pub dropped: u64,
    /// How often the broker had forgotten the session, with the messages that it held.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub sessions_lost: u64,
    /// How often the broker would keep the session for less time than was asked for.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub sessions_shortened: u64,
    /// The deliveries that wait, without the one being dispatched.
    pub queued: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_delivery_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<LastError>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl SubscriptionRecord {
    pub(super) fn new(node: &SubscriptionNode) -> Self {
        Self {
            subscription_id: node.id,
            integration_id: node.integration_id,
            event_id: node.event_id,
            source: node.source.clone().unwrap_or_else(|| node.id.to_string()),
            state: SubscriptionState::Inactive,
            attempts: 0,
            received: 0,
            applied: 0,
            rejected: 0,
            failed: 0,
            dropped: 0,
            sessions_lost: 0,
            sessions_shortened: 0,
            queued: 0,
            last_delivery_at: None,
            last_failure: None,
        }
    }

    pub(super) fn report(&self, kind: ReportKind, code: Option<&'static str>) -> Report {
        let (subscription_id, event_id) = (Some(self.subscription_id), Some(self.event_id));
        Report { kind, code, subscription_id, event_id, ..Report::default() }
    }
}
