//! Events that the host raises, such as those of webhooks.

use axiom_schema::Diagnostic;
use axiom_schema::protocol::EventResult;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Dispatch, Firing, Origin, PAYLOAD_INVALID, Verdict};
use crate::Value;
use crate::adapter::{EntryKey, Table};
use crate::authority::{Authority, DeliveryStatus};

/// Senders repeat a webhook for days.
const EVENT_KEY_WINDOW: usize = 100_000;

/// What became of a verified event.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct EventOutcome {
    #[serde(flatten)]
    pub result: EventResult,
    pub firings: Vec<Firing>,
    /// A sender should try again unless this is `Applied`, `Duplicate` or `Rejected`.
    #[serde(skip)]
    pub status: DeliveryStatus,
}

/// Identifies an event that may be sent more than once.
#[derive(Clone, Debug)]
pub struct EventKey {
    /// Chosen by the host, such as a webhook's path. Each channel remembers its newest 100,000
    /// keys.
    pub channel: String,
    pub key: String,
}

pub(super) fn event_outcome(verdict: Verdict, firings: Vec<Firing>) -> EventOutcome {
    let status = verdict.status();
    let diagnostics = if let Verdict::Invalid(why) | Verdict::Aborted(why) = verdict {
        vec![why]
    } else {
        Vec::new()
    };
    EventOutcome { result: EventResult::new(diagnostics), firings, status }
}

impl Authority {
    /// Raises an event whose origin the host has verified. With a key, a repeat fires only the
    /// triggers that have not succeeded yet.
    pub fn event(
        &mut self,
        event_id: &str,
        payload: Value,
        key: Option<EventKey>,
        reply: impl FnOnce(EventOutcome) + Send + 'static,
    ) {
        self.raise(event_id, (payload, None), key, reply);
    }

    /// Keeps as a dead letter the text of a verified event that cannot be read. `why` quotes
    /// nothing of it.
    pub fn unreadable_event(
        &mut self,
        event_id: &str,
        (text, why): (&str, &str),
        key: EventKey,
        reply: impl FnOnce(EventOutcome) + Send + 'static,
    ) {
        self.raise(event_id, (text.into(), Some(why.into())), Some(key), reply);
    }

    fn raise(
        &mut self,
        event_id: &str,
        (payload, unreadable): (Value, Option<Box<str>>),
        key: Option<EventKey>,
        reply: impl FnOnce(EventOutcome) + Send + 'static,
    ) {
        let event = self.wiring.events.get(event_id).cloned().ok_or_else(|| {
            let hint = axiom_schema::nearest(event_id, self.wiring.events.keys().copied());
            let hint = hint.map(|id| format!(" Did you mean `{id}`?")).unwrap_or_default();
            Verdict::Invalid(Diagnostic::error(
                PAYLOAD_INVALID,
                format!("There is no event `{event_id:.200}`.{hint}"),
            ))
        });
        let key = key.map(|EventKey { channel, key }| EntryKey {
            table: Table::Events,
            scope: channel.into(),
            key: key.into(),
        });
        let trace = self.incoming_trace;
        self.admit_trusted(move |authority, admission| {
            match admission.map_err(Verdict::Aborted).and(event) {
                Ok(event) => {
                    let mut dispatch =
                        Dispatch::of_event(event, payload, Origin::Event(Box::new(reply)));
                    (dispatch.trace, dispatch.mark) =
                        (trace, key.map(|key| (key, EVENT_KEY_WINDOW)));
                    dispatch.unreadable = unreadable;
                    authority.enqueue(Box::new(dispatch));
                }
                Err(verdict) => reply(event_outcome(verdict, Vec::new())),
            }
        });
    }
}
