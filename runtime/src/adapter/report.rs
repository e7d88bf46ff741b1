//! What an authority tells its operator.

use axiom_schema::{Diagnostic, Id};
use serde::Serialize;
use smol_str::SmolStr;

use crate::Value;
use crate::telemetry::Span;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ReportKind {
    /// An action ran, whether or not it committed.
    #[default]
    Invoke,
    /// An invocation was refused before its action ran.
    Reject,
    /// Another instance committed first.
    Conflict,
    PersistenceFailed,
    Replay,
    Snapshot,
    TriggerFired,
    TriggerSkippedOverlap,
    TriggerInvocationFailed,
    EffectRequested,
    EffectAttempted,
    EffectSucceeded,
    EffectFailed,
    /// An effect's outcome did not fit its event.
    EffectOutcomeDiscarded,
    EventReceived,
    EventDispatched,
    SubscriptionStarting,
    SubscriptionActive,
    SubscriptionReconnecting,
    SubscriptionFailed,
    SubscriptionStopped,
    SubscriptionDelivery,
    SubscriptionDeliveryRejected,
    SubscriptionDeliveryFailed,
    SubscriptionDeliveryDropped,
    SubscriptionDeliveryDuplicate,
}

macro_rules! report {
    ($($(#[$meta:meta])* $key:ident: $type:ty,)*) => {
        /// Something that happened. What it says of state is durable.
        #[derive(Clone, Debug, Default, Serialize)]
        #[serde(rename_all = "camelCase")]
        #[non_exhaustive]
        pub struct Report {
            pub kind: ReportKind,
            /// The states that an action wrote.
            #[serde(skip_serializing_if = "Vec::is_empty")]
            pub committed: Vec<Id>,
            /// Unfiltered, so they may hold values of the application.
            #[serde(skip_serializing_if = "Vec::is_empty")]
            pub diagnostics: Vec<Diagnostic>,
            $($(#[$meta])* #[serde(skip_serializing_if = "Option::is_none")] pub $key: Option<$type>,)*
        }
    };
}

report! {
    /// Why something failed.
    code: &'static str,
    ok: bool,
    action_id: Id,
    trigger_id: Id,
    event_id: Id,
    subscription_id: Id,
    operation_id: Id,
    effect_id: SmolStr,
    request_id: String,
    /// The caller's identity alone.
    principal: Value,
    revision: u64,
    attempt: u32,
    duration_ms: f64,
    /// With `serverTelemetry`: the invocation's step.
    trace: Span,
}

pub trait ReportSink: Send + Sync {
    fn report(&self, report: Report);
}

impl<F: Fn(Report) + Send + Sync> ReportSink for F {
    fn report(&self, report: Report) {
        self(report);
    }
}
