//! The tracing spans of turns. A subscriber that is set for one thread misses spans that another
//! thread reaches first, so no other test in this binary may run an authority.

use std::io;
use std::sync::Arc;

use axiom_schema::protocol::InvokeRequest;
use parking_lot::Mutex;
use serde_json::json;
use tracing::Level;

use super::{Authority, InvokeOptions, Settings};
use crate::adapter::{Adapters, MemoryPersistence, Report, Timers, VirtualClock};
use crate::{KeyOrder, Program};

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What is logged while `note` and then an unknown action are invoked, by the report sink and by
/// the callers' callbacks.
fn logged_at(level: Level) -> Vec<String> {
    let ir = json!({
        "contract": "axiom.server.v5",
        "states": [{"id": "text", "valueType": {"kind": "primitive", "primitive": "string"}}],
        "actions": {"note": {"id": "note", "parameters": [{"id": "x"}], "operations": [{
            "kind": "set",
            "target": {"kind": "state", "stateId": "text"},
            "value": {"kind": "ref", "targetId": "x"},
        }]}},
    });
    let program = Arc::new(Program::admit(&ir.to_string(), KeyOrder::Written).unwrap());
    let timers = Timers::new(Arc::new(VirtualClock::default()));
    let mut adapters = Adapters::new(Arc::new(MemoryPersistence::default()), timers);
    adapters.reports = Some(Arc::new(|report: Report| tracing::info!("{:?}", report.kind)));
    let mut authority = Authority::new(program, adapters, Settings::default()).unwrap();

    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(level)
        .without_time()
        .with_level(false)
        .with_target(false)
        .with_ansi(false)
        .with_writer(move || writer.clone())
        .finish();
    tracing::subscriber::with_default(subscriber, || {
        authority.start(Result::unwrap);
        for action_id in ["note", "a secret name"] {
            let request = InvokeRequest {
                action_id: action_id.into(),
                arguments: (&json!({"x": "a secret argument"})).into(),
                credential: Some("a secret credential".into()),
                request_id: Some(format!("a secret id for {action_id}")),
            };
            authority.invoke(request, InvokeOptions::default(), |_| tracing::info!("answered"));
            authority.settle();
        }
    });
    let text = String::from_utf8(log.0.lock().clone()).unwrap();
    text.lines().map(|line| line.trim().to_owned()).collect()
}

#[test]
fn what_a_turn_logs_carries_its_span_at_debug_level_and_nothing_that_a_caller_wrote() {
    assert_eq!(
        logged_at(Level::DEBUG),
        [
            r#"turn{kind="invoke" subject="note" revision=0 conflicts=0}: Invoke"#,
            r#"turn{kind="invoke" subject="note" revision=0 conflicts=0}: answered"#,
            r#"turn{kind="invoke" revision=1 conflicts=0}: Reject"#,
            r#"turn{kind="invoke" revision=1 conflicts=0}: answered"#,
        ]
    );
    assert_eq!(logged_at(Level::INFO), ["Invoke", "answered", "Reject", "answered"]);
}
