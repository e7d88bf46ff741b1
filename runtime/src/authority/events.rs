//! Events that the host raises, such as those of webhooks.

use axiom_schema::Diagnostic;
use axiom_schema::protocol::EventResult;
use schemars::JsonSchema;
use serde::Serialize;

use super::Authority;
use super::codes::PAYLOAD_INVALID;
use super::core::admit_trusted;
use super::dispatch::{Dispatch, DispatchEnd, Origin};
use crate::Value;
use crate::adapter::{DeliveryStatus, EntryKey, Firing, Table};

/// How many keys a channel remembers. It is large because senders repeat a webhook for days.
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
        raise(self, event_id, payload, None, key, reply);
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
        raise(self, event_id, text.into(), Some(why.into()), Some(key), reply);
    }
}

fn raise(
    authority: &mut Authority,
    event_id: &str,
    payload: Value,
    unreadable: Option<Box<str>>,
    key: Option<EventKey>,
    reply: impl FnOnce(EventOutcome) + Send + 'static,
) {
    let event = authority.events.get(event_id).ok_or_else(|| {
        let hint = axiom_schema::nearest(event_id, authority.events.ids());
        let hint = hint.map(|id| format!(" Did you mean `{id}`?")).unwrap_or_default();
        let message = format!("There is no event `{event_id:.200}`.{hint}");
        DispatchEnd::Invalid(Diagnostic::error(PAYLOAD_INVALID, message))
    });
    let mark = key.map(|EventKey { channel, key }| {
        (
            EntryKey { table: Table::Events, scope: channel.into(), key: key.into() },
            EVENT_KEY_WINDOW,
        )
    });
    let (trace, origin) = (authority.core.admission.trace, Raised(Box::new(reply)));
    admit_trusted(authority, move |authority, admission| {
        match admission.map_err(DispatchEnd::Aborted).and(event) {
            Ok(event) => {
                let mut dispatch = Dispatch::of_event(event, payload, origin);
                (dispatch.trace, dispatch.mark, dispatch.unreadable) = (trace, mark, unreadable);
                authority.core.queue.push(Box::new(dispatch));
            }
            Err(ending) => origin.end(authority, ending, Vec::new()),
        }
    });
}

/// An event whose host waits for the outcome.
struct Raised(Box<dyn FnOnce(EventOutcome) + Send>);

impl Origin for Raised {
    const KIND: &str = "event";
    // Whoever raises an event without a key is waiting, and is told that it failed.
    const KEEPS_UNMARKED_MESSAGES: bool = false;

    fn end(self, _: &mut Authority, ending: DispatchEnd, firings: Vec<Firing>) {
        let status = ending.status();
        let diagnostics = match ending {
            DispatchEnd::Invalid(why) | DispatchEnd::Aborted(why) => vec![why],
            _ => Vec::new(),
        };
        self.0(EventOutcome { result: EventResult::new(diagnostics), firings, status });
    }
}
