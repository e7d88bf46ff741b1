//! What an authority must do where it is easy to lose, repeat or leak something.

mod anonymous;
mod blobs;
mod callers;
mod dead_letters;
mod deliveries;
mod effects;
mod lifecycle;
mod outbound;
mod receipts;
mod schema;
mod telemetry;
mod timers;
mod turns;

use axiom_runtime::authority::{EventKey, EventOutcome};

use crate::simulation::*;

const NONE: [&str; 0] = [];

/// Raises `heard` as a webhook would, with the text as its key.
fn webhook(host: &mut Host, text: &str) -> Later<EventOutcome> {
    let key = EventKey { channel: "/hook".into(), key: text.into() };
    host.ask(|authority, reply| authority.event("heard", (&message(text)).into(), Some(key), reply))
}

fn switch(host: &mut Host, is_open: bool) {
    assert_eq!(host.invoke("switch", is_open).code(), "ok");
}
