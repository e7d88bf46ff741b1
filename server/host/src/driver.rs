//! The authority, on a thread of its own and on real time.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use axiom_providers::SetupError;
use axiom_runtime::Program;
use axiom_runtime::adapter::{Adapters, Timers};
use axiom_runtime::authority::{Authority, Handle, Settings};
use axiom_runtime::telemetry::Telemetry;
use axiom_schema::Diagnostic;
use parking_lot::RwLock;
use tokio::sync::{mpsc, oneshot};

use crate::rest::Rest;

/// Only the pages that get touched cost memory.
const STACK_BYTES: usize = 256 << 20;
/// A timer that another thread arms wakes nobody, so it can be this late.
const LONGEST_SLEEP_MS: f64 = 250.0;

pub(crate) type Reply<T> = Box<dyn FnOnce(T) + Send>;
/// The outcome of the first start, and of each start after a panic.
pub(crate) type Starts = mpsc::UnboundedReceiver<Result<(), SetupError>>;

pub(crate) struct Driver {
    handle: RwLock<Handle>,
    is_serving: AtomicBool,
    has_ended: AtomicBool,
    /// It outlasts a panic of the authority.
    pub telemetry: Telemetry,
}

impl Driver {
    pub fn start(
        program: Arc<Program>,
        mut adapters: Adapters,
        mut settings: Settings,
    ) -> Result<(Arc<Self>, Starts), SetupError> {
        let mut rest = Rest::default();
        adapters.waker = Some(rest.waker());
        settings.may_block = true;
        let timers = adapters.timers.clone();
        let telemetry = Telemetry::new(program.policies(), timers.clock());
        adapters.telemetry = telemetry.clone();
        let create = move || Authority::new(Arc::clone(&program), adapters.clone(), settings.clone()).map_err(refusal);
        let mut authority = axiom_schema::with_stack(&create)?;
        let (is_serving, has_ended) = Default::default();
        let driver = Arc::new(Self { handle: RwLock::new(authority.handle()), is_serving, has_ended, telemetry });
        let (own, (started, starts)) = (Arc::clone(&driver), mpsc::unbounded_channel());
        let live = move || {
            // A panic may leave an action half done in memory. What was committed is whole, so start again from that.
            while catch_unwind(AssertUnwindSafe(|| own.run(authority, &timers, &mut rest, started.clone()))).is_err()
                && own.is_serving.swap(false, Ordering::AcqRel)
            {
                let Ok(next) = create() else { return };
                tracing::error!("the authority panicked, and starts again from what is stored");
                *own.handle.write() = next.handle();
                authority = next;
            }
        };
        (thread::Builder::new().name("authority".into()).stack_size(STACK_BYTES).spawn(live))
            .map_err(|error| SetupError(format!("cannot start a thread: {error}")))?;
        Ok((driver, starts))
    }

    fn run(
        self: &Arc<Self>,
        mut authority: Authority,
        timers: &Timers,
        rest: &mut Rest,
        started: mpsc::UnboundedSender<Result<(), SetupError>>,
    ) {
        let driver = Arc::clone(self);
        authority.start(move |outcome| {
            driver.is_serving.store(outcome.is_ok(), Ordering::Release);
            _ = started.send(outcome.map_err(refusal));
        });
        while !self.has_ended.load(Ordering::Acquire) {
            timers.fire_due();
            if !authority.step() {
                let wait_ms = timers.next_due_ms().map_or(LONGEST_SLEEP_MS, |due| due - timers.clock().elapsed_ms());
                let limit = Duration::from_secs_f64(wait_ms.clamp(0.0, LONGEST_SLEEP_MS) / 1000.0);
                // While a commit is in flight, the store and the other callers need the cores.
                if authority.pending() == 0 { rest.linger(limit) } else { rest.sleep(limit) }
            }
        }
    }

    pub fn is_serving(&self) -> bool {
        self.is_serving.load(Ordering::Acquire)
    }

    /// Has the authority run `job`, and waits for its reply. `None` if the authority went away first.
    pub async fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Authority, Reply<T>) + Send + 'static,
    ) -> Option<T> {
        let (sender, answer) = oneshot::channel();
        let (trace, reply) = (crate::traces::current(), Box::new(move |value| drop(sender.send(value))));
        self.handle.read().post(move |authority| authority.traced(trace, |authority| job(authority, reply)));
        answer.await.ok()
    }

    /// Ends the thread, once the turns that have ended are durable.
    pub async fn stop(&self) {
        self.is_serving.store(false, Ordering::Release);
        self.ask(|authority, reply| authority.stop(|| reply(()))).await;
        self.has_ended.store(true, Ordering::Release);
    }
}

fn refusal(diagnostics: Vec<Diagnostic>) -> SetupError {
    let causes: Vec<_> = diagnostics.iter().map(|it| format!("{} ({})", it.message, it.code)).collect();
    SetupError(format!("the application did not start: {}", causes.join("; ")))
}

#[cfg(test)]
mod tests {
    use axiom_runtime::KeyOrder;
    use axiom_runtime::adapter::{MemoryPersistence, SystemClock};
    use axiom_schema::protocol::InvokeRequest;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn after_a_panic_it_goes_on_from_what_is_stored() {
        let set = json!({"kind": "set", "target": {"kind": "state", "stateId": "count"},
            "value": {"kind": "literal", "value": 7}});
        let ir = json!({"contract": "axiom.server.v5", "entities": [], "observableStateIds": ["count"],
            "states": [{"id": "count", "valueType": {"kind": "primitive", "primitive": "number"}}],
            "actions": {"set": {"id": "set", "operations": [set]}}});
        let program = Arc::new(Program::admit(&ir.to_string(), KeyOrder::Written).unwrap());
        let timers = Timers::new(Arc::new(SystemClock::default()));
        let adapters = Adapters::new(Arc::new(MemoryPersistence::default()), timers);
        let (driver, mut starts) = Driver::start(program, adapters, Settings::default()).unwrap();
        starts.recv().await.unwrap().unwrap();
        let request = InvokeRequest { action_id: "set".into(), ..InvokeRequest::default() };
        assert!(driver.ask(|authority, reply| authority.invoke(request, Default::default(), reply)).await.unwrap().ok);

        assert!(driver.ask::<()>(|_, _| panic!("on purpose")).await.is_none());
        starts.recv().await.unwrap().unwrap();
        assert!(driver.is_serving());
        assert_eq!(json!(driver.ask(|authority, reply| reply(authority.state("count"))).await), 7);
        driver.stop().await;
        assert!(starts.recv().await.is_none(), "the thread has ended");
    }
}
