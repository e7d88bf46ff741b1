//! What the operator is told: the graph's ids, codes and numbers. Nothing that a caller wrote is
//! logged.

use std::time::Instant;

use axiom_runtime::adapter::{Report, ReportKind};
use axiom_schema::{Diagnostic, Id};
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;

use crate::paths::route_name;

pub(crate) fn log_report(report: Report) {
    use ReportKind::*;
    macro_rules! log {
        ($level:ident) => {
            tracing::$level!(
                code = report.code,
                ok = report.ok,
                actionId = report.action_id.map(Id::as_str),
                triggerId = report.trigger_id.map(Id::as_str),
                eventId = report.event_id.map(Id::as_str),
                subscriptionId = report.subscription_id.map(Id::as_str),
                operationId = report.operation_id.map(Id::as_str),
                workflowId = report.workflow_id.map(Id::as_str),
                instanceId = report.instance_id.as_deref(),
                stepId = report.step_id.map(Id::as_str),
                effectId = report.effect_id.as_deref(),
                deadLetterId = report.dead_letter_id.as_deref(),
                pointer = report.pointer.as_deref(),
                traceId = report.trace.map(|span| span.trace_id()),
                revision = report.revision,
                attempt = report.attempt,
                durationMs = report.duration_ms,
                diagnostics = codes(&report.diagnostics),
                cause = cause(&report),
                "{}",
                serde_json::to_value(report.kind).unwrap_or_default().as_str().unwrap_or_default()
            )
        };
    }
    match report.kind {
        PersistenceFailed
        | SchemaMoved
        | SubscriptionFailed
        | SubscriptionSessionLost
        | DeadLetterEvicted => {
            log!(error)
        }
        TriggerInvocationFailed
        | EffectFailed
        | EffectOutcomeRejected
        | AnswerRejected
        | DeadLetterKept
        | ReceiptsEvicted
        | WorkflowFailed
        | WorkflowIncompatible
        | SubscriptionSessionShortened
        | SubscriptionReconnecting
        | SubscriptionDeliveryRejected
        | SubscriptionDeliveryFailed => log!(warn),
        SubscriptionActive | SubscriptionStopped | EffectAttemptFailed => log!(info),
        _ => log!(debug),
    }
}

fn codes(diagnostics: &[Diagnostic]) -> Option<String> {
    let mut codes: Vec<_> = diagnostics.iter().map(|diagnostic| &*diagnostic.code).collect();
    codes.dedup();
    (!codes.is_empty()).then(|| codes.join(","))
}

/// The message of a report, for the kinds whose message is safe to log. Others can quote a payload,
/// or the answer of an outside system.
fn cause(report: &Report) -> Option<&str> {
    use ReportKind::*;
    let first = report.diagnostics.first()?;
    match report.kind {
        PersistenceFailed | SchemaMoved | ReceiptsEvicted | WorkflowIncompatible => {
            Some(&first.message)
        }
        SubscriptionFailed
        | SubscriptionReconnecting
        | SubscriptionSessionLost
        | SubscriptionSessionShortened => Some(&first.message),
        // This message names a place in the payload, and quotes nothing.
        DeadLetterKept if first.code == "MESSAGE_UNREADABLE" => Some(&first.message),
        EffectFailed | EffectAttemptFailed => first.details.as_ref()?.get("code")?.as_str(),
        _ => None,
    }
}

/// Logs the time until the head of the answer, which leaves out a body that is streamed.
pub(crate) async fn log_request(request: Request, next: Next) -> Response {
    let (route, started) = (route_name(request.uri().path()), Instant::now());
    let response = next.run(request).await;
    let (status, duration_ms) =
        (response.status().as_u16(), started.elapsed().as_micros() as f64 / 1000.0);
    match status {
        ..400 => tracing::debug!(route, status, durationMs = duration_ms, "request"),
        400..500 => tracing::info!(route, status, durationMs = duration_ms, "request"),
        _ => tracing::warn!(route, status, durationMs = duration_ms, "request"),
    }
    response
}
