//! What an authority tells its operator.

use axiom_schema::{Diagnostic, Id};
use serde::Serialize;
use smol_str::SmolStr;

use super::EffectRecord;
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
    /// The store has been migrated, so this authority can do nothing more.
    SchemaMoved,
    Replay,
    Snapshot,
    TriggerFired,
    TriggerSkippedOverlap,
    TriggerInvocationFailed,
    EffectRequested,
    EffectAttempted,
    /// Another attempt will follow.
    EffectAttemptFailed,
    EffectSucceeded,
    EffectFailed,
    /// An effect's outcome did not fit its event.
    EffectOutcomeRejected,
    /// A service's answer to a query did not fit its type.
    AnswerRejected,
    DeadLetterKept,
    /// A dead letter made room for a newer one.
    DeadLetterEvicted,
    /// Receipts made room for newer ones before their time.
    ReceiptsEvicted,
    EventReceived,
    EventDispatched,
    SubscriptionStarting,
    SubscriptionActive,
    SubscriptionReconnecting,
    SubscriptionFailed,
    SubscriptionStopped,
    /// The broker had forgotten the session, and with it the messages that it held.
    SubscriptionSessionLost,
    SubscriptionSessionShortened,
    SubscriptionDelivery,
    SubscriptionDeliveryRejected,
    SubscriptionDeliveryFailed,
    SubscriptionDeliveryDropped,
    SubscriptionDeliveryDuplicate,
    /// An instance of a workflow has completed, or has been cancelled.
    WorkflowEnded,
    WorkflowFailed,
    /// At a start: some instances need what the graph lacks.
    WorkflowIncompatible,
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
            $(
                $(#[$meta])*
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $key: Option<$type>,
            )*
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
    workflow_id: Id,
    instance_id: SmolStr,
    step_id: Id,
    effect_id: SmolStr,
    dead_letter_id: SmolStr,
    /// The part of a value from outside that does not fit. It is made of field ids and positions
    /// alone.
    pointer: String,
    request_id: String,
    /// The caller's identity alone.
    principal: Value,
    revision: u64,
    attempt: u32,
    duration_ms: f64,
    /// With `serverTelemetry`: the invocation's step.
    trace: Span,
}

impl Report {
    pub(crate) fn of_effect(kind: ReportKind, record: &EffectRecord) -> Self {
        Self {
            kind,
            action_id: Some(record.action_id),
            effect_id: Some(record.id.clone()),
            operation_id: Some(record.operation_id),
            attempt: Some(record.attempts).filter(|attempts| *attempts > 0),
            ..Self::default()
        }
    }
}

pub trait ReportSink: Send + Sync {
    fn report(&self, report: Report);
}

impl<F: Fn(Report) + Send + Sync> ReportSink for F {
    fn report(&self, report: Report) {
        self(report);
    }
}
