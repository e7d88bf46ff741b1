//! The methods that drive an authority and read what happened.

use axiom_runtime::authority::{DeliveryOutcome, InvokeOptions};
use axiom_runtime::testbed::Testbed;
use axiom_runtime::{Record, Value};
use axiom_schema::protocol::{InvokeRequest, InvokeResult, SnapshotRequest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::CallError;
use crate::methods::Table;
use crate::tables::state_or_rows;

pub(super) fn register(table: &mut Table) {
    // `changes` holds whole states, which a recording expects once, at its end.
    table.add_call_with_summary("authority/invoke", invoke, |result| {
        let mut summary = json!({"ok": result.ok, "diagnostics": result.diagnostics});
        if let Some(value) = &result.value {
            summary["value"] = json!(value);
        }
        if result.replayed {
            summary["replayed"] = true.into();
        }
        if !result.failed.is_empty() {
            summary["failed"] = json!(result.failed);
        }
        Some(summary)
    });
    table.add_call("authority/event", |testbed, Event { event_id, payload }| {
        Ok(testbed.event(&event_id, payload)?)
    });
    table.add_call("authority/snapshot", |testbed, Snapshot { credential, since_revision }| {
        Ok(testbed.snapshot(SnapshotRequest { since_revision, credential })?)
    });
    table.add_call("authority/getState", |testbed, GetState { state_id }| {
        Ok(state_or_rows(testbed, &state_id)?)
    });
    table.add_call("authority/advance", |testbed, Advance { ms }| {
        if ms < 0.0 {
            let message = format!("/ms: expected at least 0, found {ms}");
            return Err(CallError::invalid_params(message).with("pointer", "/ms"));
        }
        Ok(testbed.advance(ms)?)
    });
    table.add_call("authority/deliver", |testbed, Deliver { subscription_id, payloads, burst }| {
        Ok(Delivered {
            outcomes: testbed.deliver(&subscription_id, payloads, burst.unwrap_or_default())?,
        })
    });
    table.add_call("authority/activate", |testbed, it: Activate| {
        Ok(testbed.activate(&it.subscription_id)?)
    });
    table.add_call("authority/disconnect", |testbed, it: Disconnect| {
        Ok(testbed.disconnect(&it.subscription_id)?)
    });
    table.add_call(
        "authority/subscriptionStatus",
        |testbed, SubscriptionStatus { subscription_id }| {
            Ok(testbed.subscription_status(&subscription_id)?)
        },
    );
    table.add_call("authority/subscriptionLog", |testbed, SubscriptionLog {}| {
        Ok(testbed.subscription_log())
    });
    table.add_call("authority/operationStatus", |testbed, OperationStatus { operation_id }| {
        Ok(testbed.operation_status(&operation_id)?)
    });
    table.add_call("authority/effectLog", |testbed, EffectLog {}| Ok(testbed.effect_log()));
    table.add_call("authority/blobLog", |testbed, BlobLog {}| Ok(testbed.blob_log()));
    table.add_call("authority/mutationLog", |testbed, MutationLog {}| Ok(testbed.mutation_log()));
    // Trace ids are random, so a recording cannot expect them.
    table.add_call_with_summary("authority/telemetry", telemetry, |snapshot| {
        Some(json!({"overflow": snapshot.overflow}))
    });
    table.add_call("authority/restart", |testbed, Restart {}| Ok(testbed.restart()?));
    table.add_call("authority/stop", |testbed, Stop {}| Ok(testbed.stop()?));
}

macro_rules! parameters {
    ($($(#[$doc:meta])* struct $name:ident $fields:tt)*) => {$(
        $(#[$doc])*
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        struct $name $fields
    )*};
}

pub(super) use parameters;

/// An answer, or the refusal in its place.
#[derive(serde::Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub(super) enum Refusable<T> {
    Given(T),
    Refused { error: Refusal },
}

#[derive(serde::Serialize, JsonSchema)]
pub(super) struct Refusal {
    code: String,
    message: String,
}

impl<T> From<Result<T, axiom_schema::Diagnostic>> for Refusable<T> {
    fn from(outcome: Result<T, axiom_schema::Diagnostic>) -> Self {
        outcome.map_or_else(
            |why| Self::Refused { error: Refusal { code: why.code.into(), message: why.message } },
            Self::Given,
        )
    }
}

parameters! {
    /// Runs an action, and gives its `result` as `value`. A refusal is an answer with `ok: false`,
    /// and its diagnostics are not filtered.
    struct Invoke {
        action_id: String,
        /// By parameter id.
        arguments: Option<Record>,
        /// A key of `principals`; anonymous if left out.
        credential: Option<String>,
        /// A repeat of a request with this id gets the first answer again.
        request_id: Option<String>,
        /// `system` runs it as a trigger would, with no principal; `client` if left out.
        source: Option<InvokeSource>,
        /// Answers as usual, and keeps nothing.
        dry_run: Option<bool>,
    }

    /// The counters and the newest trace events, if the policies declare `serverTelemetry`.
    struct Telemetry {}

    /// Raises a verified external event, and runs its triggers.
    struct Event {
        event_id: String,
        payload: Value,
    }

    /// The state that a client may see.
    struct Snapshot {
        credential: Option<String>,
        /// Leaves out the stored states that have not changed since.
        since_revision: Option<u64>,
    }

    /// The value of one state, derived or `serverOnly` too. A derivation that fails is refused,
    /// with its cause.
    struct GetState {
        /// An entity's id gives all the rows of its table, whatever the read policy says.
        state_id: String,
    }

    /// Moves the clock. Timers fire in order, and the work of each finishes before the next fires.
    struct Advance {
        #[schemars(range(min = 0))]
        ms: f64,
    }

    /// Has a subscription's source offer payloads, each after the outcome of the one before.
    struct Deliver {
        subscription_id: String,
        payloads: Vec<Value>,
        /// Offers all at once, to exercise backpressure.
        burst: Option<bool>,
    }

    /// Starts a subscription that has `autoStart: false`, or that a failure has paused.
    struct Activate {
        subscription_id: String,
    }

    /// Has a subscription's source lose its connection.
    struct Disconnect {
        subscription_id: String,
    }

    /// The state and counters of one subscription.
    struct SubscriptionStatus {
        subscription_id: String,
    }

    /// The state and counters of every subscription.
    struct SubscriptionLog {}

    /// The cache, the batches and the circuit of one integration operation, as far as its policies
    /// give it any.
    struct OperationStatus {
        operation_id: String,
    }

    /// The integration effects that actions have asked for, and how far each has got.
    struct EffectLog {}

    /// The blob commits and deletions that actions have asked for, and how far each has got.
    struct BlobLog {}

    /// The latest writes to state.
    struct MutationLog {}

    /// Stops, and starts again on the same persistence, stores and clock.
    struct Restart {}

    /// Stops the subscriptions and timers. Logs and state stay readable.
    struct Stop {}
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum InvokeSource {
    Client,
    System,
}

#[derive(Serialize, JsonSchema)]
struct Delivered {
    /// One for each payload.
    outcomes: Vec<DeliveryOutcome>,
}

fn telemetry(
    testbed: &mut Testbed,
    Telemetry {}: Telemetry,
) -> Result<axiom_runtime::telemetry::Snapshot, CallError> {
    let off = || {
        CallError::refused(
            "QUERY_REFUSED",
            "Telemetry is off. Add `\"serverTelemetry\": {}` to the policies.",
        )
    };
    testbed.telemetry().ok_or_else(off)
}

fn invoke(testbed: &mut Testbed, params: Invoke) -> Result<InvokeResult<Value>, CallError> {
    let Invoke { action_id, arguments, credential, request_id, source, dry_run } = params;
    let request = InvokeRequest {
        action_id,
        arguments: arguments.map(Value::from).unwrap_or_default(),
        credential,
        request_id,
    };
    let options = InvokeOptions {
        as_system: source == Some(InvokeSource::System),
        dry_run: dry_run.unwrap_or_default(),
    };
    Ok(testbed.invoke(request, options)?)
}
