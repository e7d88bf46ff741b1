//! What the authority's own work adds to the telemetry.

use axiom_schema::Id;

use super::Authority;
use crate::adapter::{Report, ReportKind};
use crate::telemetry::{Span, Telemetry};

impl Authority {
    pub fn telemetry(&self) -> &Telemetry {
        &self.adapters.telemetry
    }

    /// The invocations and events that `submit` asks for are steps under `parent`.
    pub fn traced(&mut self, parent: Option<Span>, submit: impl FnOnce(&mut Self)) {
        self.incoming_trace = parent;
        submit(self);
        self.incoming_trace = None;
    }

    /// A report is of durable work, so a turn that is run again after a conflict counts once.
    pub(super) fn observe_report(&self, report: &Report) {
        use ReportKind::*;
        let (telemetry, text) = (self.telemetry(), |id: Option<Id>| id.map_or("", Id::as_str));
        let (name, subject, outcome) = match report.kind {
            Invoke | Reject | Replay => {
                let outcome = match report.kind {
                    Reject => "refused",
                    Replay => "replayed",
                    _ if report.ok == Some(true) => "ok",
                    _ => "failed",
                };
                let duration_ms = report.duration_ms.unwrap_or(0.0);
                return telemetry.end(
                    report.trace,
                    "action",
                    text(report.action_id),
                    outcome,
                    duration_ms,
                );
            }
            Conflict => ("commit", None, "conflict"),
            PersistenceFailed => ("commit", None, "failed"),
            TriggerFired => ("trigger", report.trigger_id, "fired"),
            TriggerSkippedOverlap => ("trigger", report.trigger_id, "skipped"),
            TriggerInvocationFailed => ("trigger", report.trigger_id, "failed"),
            EffectRequested => ("effect", report.operation_id, "requested"),
            EffectSucceeded => ("effect", report.operation_id, "ok"),
            EffectFailed => ("effect", report.operation_id, "failed"),
            SubscriptionActive => ("subscription", report.subscription_id, "connected"),
            SubscriptionFailed => ("subscription", report.subscription_id, "failed"),
            SubscriptionSessionLost => ("subscription", report.subscription_id, "session_lost"),
            SubscriptionSessionShortened => {
                ("subscription", report.subscription_id, "session_shortened")
            }
            DeadLetterKept => ("dead_letter", report.event_id.or(report.operation_id), "kept"),
            DeadLetterEvicted => {
                ("dead_letter", report.event_id.or(report.operation_id), "evicted")
            }
            SubscriptionDelivery => ("delivery", report.subscription_id, "applied"),
            SubscriptionDeliveryRejected => ("delivery", report.subscription_id, "rejected"),
            SubscriptionDeliveryFailed => ("delivery", report.subscription_id, "failed"),
            SubscriptionDeliveryDropped => ("delivery", report.subscription_id, "dropped"),
            SubscriptionDeliveryDuplicate => ("delivery", report.subscription_id, "duplicate"),
            _ => return,
        };
        telemetry.count(name, text(subject), outcome);
    }
}
