//! The runtime's scripted adapters, on the real clock.

use std::sync::Arc;
use std::time::Duration;

use axiom_runtime::Value;
use axiom_runtime::adapter::{
    Completion, Connection, Feed, Integration, OperationCall, Source, SourceRequest, SystemClock,
    Timers,
};
use tokio::sync::watch;

use crate::Context;

/// Wraps a scripted adapter, and fires the timers that it sets.
pub(crate) struct Clocked<A> {
    adapter: A,
    /// Signalled after every call, since any may have set the earliest timer.
    calls: watch::Sender<()>,
}

impl<A> Clocked<A> {
    pub(crate) fn new(context: &Context, adapter: impl FnOnce(Timers) -> A) -> Self {
        let (timers, (calls, mut called)) =
            (Timers::new(Arc::new(SystemClock::default())), watch::channel(()));
        let adapter = adapter(timers.clone());
        context.tokio.spawn(async move {
            loop {
                timers.fire_due();
                let wait_ms =
                    timers.next_due_ms().unwrap_or(f64::INFINITY) - timers.clock().elapsed_ms();
                let wait = Duration::from_millis(wait_ms.ceil() as u64);
                if let Ok(Err(_dropped)) = tokio::time::timeout(wait, called.changed()).await {
                    break;
                }
            }
        });
        Self { adapter, calls }
    }
}

impl<A: Source> Source for Clocked<A> {
    fn connect(&self, request: SourceRequest, feed: Feed, done: Completion<Connection>) {
        self.adapter.connect(request, feed, done);
        self.calls.send_replace(());
    }
}

impl<A: Integration> Integration for Clocked<A> {
    fn query(&self, call: OperationCall, done: Completion<Value>) {
        self.adapter.query(call, done);
        self.calls.send_replace(());
    }

    fn effect(&self, call: OperationCall, done: Completion<Value>) {
        self.adapter.effect(call, done);
        self.calls.send_replace(());
    }

    fn takes_batches(&self) -> bool {
        self.adapter.takes_batches()
    }
}
