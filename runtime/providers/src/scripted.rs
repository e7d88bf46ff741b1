//! The runtime's scripted adapters, on the real clock.

use std::sync::Arc;
use std::time::Duration;

use axiom_runtime::Value;
use axiom_runtime::adapter::{
    Completion, Connection, Feed, Integration, OperationCall, Source, SourceRequest, SystemClock, Timers,
};

use crate::Context;

/// Fires the timers that its adapter sets.
pub(crate) struct Clocked<A> {
    adapter: A,
    timers: Timers,
    tokio: tokio::runtime::Handle,
}

impl<A> Clocked<A> {
    pub fn new(context: &Context, adapter: impl FnOnce(Timers) -> A) -> Self {
        let timers = Timers::new(Arc::new(SystemClock::default()));
        Self { adapter: adapter(timers.clone()), timers, tokio: context.tokio.clone() }
    }

    /// Called after every call, since any may have set the earliest timer.
    fn wind(&self) {
        let timers = self.timers.clone();
        self.tokio.spawn(async move {
            while let Some(due_ms) = timers.next_due_ms() {
                tokio::time::sleep(Duration::from_millis((due_ms - timers.clock().elapsed_ms()).ceil() as u64)).await;
                timers.fire_due();
            }
        });
    }
}

impl<A: Source> Source for Clocked<A> {
    fn connect(&self, request: SourceRequest, feed: Feed, done: Completion<Connection>) {
        self.adapter.connect(request, feed, done);
        self.wind();
    }
}

impl<A: Integration> Integration for Clocked<A> {
    fn query(&self, call: OperationCall, done: Completion<Value>) {
        self.adapter.query(call, done);
        self.wind();
    }

    fn effect(&self, call: OperationCall, done: Completion<Value>) {
        self.adapter.effect(call, done);
        self.wind();
    }
}
