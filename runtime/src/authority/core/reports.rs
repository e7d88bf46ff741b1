//! What the authority tells its operator: reports, and the telemetry that is counted from them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use axiom_schema::Id;

use super::Core;
use crate::adapter::{Report, ReportKind};
use crate::telemetry::Telemetry;

impl Core {
    /// Whether anyone takes reports. If not, none is made.
    pub(in crate::authority) fn is_reporting(&self) -> bool {
        self.adapters.reports.is_some() || self.adapters.telemetry.is_on()
    }

    /// Reports at once. Work that is being decided should use `stage_report`, so that it is
    /// reported only if it lasts, and only once.
    pub(in crate::authority) fn report(&self, report: impl FnOnce() -> Report) {
        if !self.is_reporting() {
            return;
        }
        let report = report();
        count(&self.adapters.telemetry, &report);
        let Some(sink) = &self.adapters.reports else { return };
        if catch_unwind(AssertUnwindSafe(|| sink.report(report))).is_err() {
            tracing::error!("the report sink panicked");
        }
    }
}

fn count(telemetry: &Telemetry, report: &Report) {
    use ReportKind::*;
    let text = |id: Option<Id>| id.map_or("", Id::as_str);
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
        DeadLetterEvicted => ("dead_letter", report.event_id.or(report.operation_id), "evicted"),
        SubscriptionDelivery => ("delivery", report.subscription_id, "applied"),
        SubscriptionDeliveryRejected => ("delivery", report.subscription_id, "rejected"),
        SubscriptionDeliveryFailed => ("delivery", report.subscription_id, "failed"),
        SubscriptionDeliveryDropped => ("delivery", report.subscription_id, "dropped"),
        SubscriptionDeliveryDuplicate => ("delivery", report.subscription_id, "duplicate"),
        WorkflowEnded => ("workflow", report.workflow_id, "ended"),
        WorkflowFailed => ("workflow", report.workflow_id, "failed"),
        _ => return,
    };
    telemetry.count(name, text(subject), outcome);
}
