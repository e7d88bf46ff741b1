//! The authority, on real time. It has a thread of its own, but a caller who finds it idle may run
//! it instead.

mod bell;
#[cfg(test)]
mod tests;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use axiom_providers::SetupError;
use axiom_runtime::Program;
use axiom_runtime::adapter::{Adapters, Stored, Timers};
use axiom_runtime::authority::{Authority, Handle, Settings};
use axiom_runtime::telemetry::Telemetry;
use axiom_schema::Diagnostic;
use parking_lot::{Mutex, MutexGuard, RwLock};
use tokio::sync::{mpsc, oneshot};
use tokio::task::block_in_place;

use bell::Bell;

/// Only the pages that get touched cost memory.
const STACK_BYTES: usize = 256 << 20;
/// A timer that another thread arms wakes nobody, so it can be this late.
const LONGEST_SLEEP_MS: f64 = 250.0;
/// A request that waits for nothing takes three. A caller does no more than this of other people's
/// work.
const MAX_STEPS_IN_PLACE: usize = 8;

pub(crate) type Reply<T> = Box<dyn FnOnce(T) + Send>;
/// The outcome of the first start, and of each start after a panic.
pub(crate) type Starts = mpsc::UnboundedReceiver<Result<(), SetupError>>;

/// Which thread does a job.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Apart,
    /// The caller's, if the authority is idle: waking a thread and being woken in turn take longer
    /// than an action does. No timeout can cut such a call short.
    HereIfIdle,
}

pub(crate) struct Driver {
    /// Whoever holds it runs it. It is empty after a panic, and after the end.
    authority: Mutex<Option<Authority>>,
    handle: RwLock<Handle>,
    bell: Arc<Bell>,
    timers: Timers,
    is_serving: AtomicBool,
    has_ended: AtomicBool,
    /// It outlasts a panic of the authority.
    pub telemetry: Telemetry,
}

impl Driver {
    pub(crate) fn start(
        program: Arc<Program>,
        mut adapters: Adapters,
        mut settings: Settings,
        mut loaded: Option<Stored>,
    ) -> Result<(Arc<Self>, Starts), SetupError> {
        let (bell, timers) = (Arc::<Bell>::default(), adapters.timers.clone());
        let (rung, telemetry) =
            (Arc::clone(&bell), Telemetry::new(program.policies(), timers.clock()));
        adapters.waker = Some(Arc::new(move || rung.ring()));
        adapters.telemetry = telemetry.clone();
        settings.may_block = true;
        let create = move || {
            Authority::new(Arc::clone(&program), adapters.clone(), settings.clone())
                .map_err(refusal)
        };
        let mut next = axiom_schema::with_stack(&create)?;
        let (handle, (authority, is_serving, has_ended)) =
            (RwLock::new(next.handle()), Default::default());
        let driver =
            Arc::new(Self { authority, handle, bell, timers, is_serving, has_ended, telemetry });
        let (own, (started, starts)) = (Arc::clone(&driver), mpsc::unbounded_channel());
        let live = move || {
            loop {
                _ = catch_unwind(AssertUnwindSafe(|| {
                    own.run(next, loaded.take(), started.clone())
                }));
                // A panic may leave an action half done in memory. What was committed is whole, so
                // start again from that.
                let was_serving = own.is_serving.swap(false, Ordering::AcqRel)
                    && !own.has_ended.load(Ordering::Acquire);
                *own.authority.lock() = None;
                let Some(Ok(created)) = was_serving.then(&create) else { return };
                tracing::error!("the authority panicked, and starts again from what is stored");
                *own.handle.write() = created.handle();
                next = created;
            }
        };
        (thread::Builder::new().name("authority".into()).stack_size(STACK_BYTES).spawn(live))
            .map_err(|error| SetupError(format!("cannot start a thread: {error}")))?;
        Ok((driver, starts))
    }

    /// Until the end, or a panic on any thread.
    fn run(
        self: &Arc<Self>,
        mut authority: Authority,
        loaded: Option<Stored>,
        started: mpsc::UnboundedSender<Result<(), SetupError>>,
    ) {
        let driver = Arc::clone(self);
        loaded.into_iter().for_each(|stored| authority.preload(stored));
        authority.start(move |outcome| {
            driver.is_serving.store(outcome.is_ok(), Ordering::Release);
            _ = started.send(outcome.map_err(refusal));
        });
        let mut seat = self.authority.lock();
        *seat = Some(authority);
        while !self.has_ended.load(Ordering::Acquire) {
            self.timers.fire_due();
            self.bell.reset();
            match step(&mut seat) {
                None => return,
                Some(true) => {}
                Some(false) => {
                    let wait_ms = self.next_due_ms() - self.timers.clock().elapsed_ms();
                    let limit =
                        Duration::from_secs_f64(wait_ms.clamp(0.0, LONGEST_SLEEP_MS) / 1000.0);
                    MutexGuard::unlocked(&mut seat, || self.bell.sleep(limit));
                }
            }
        }
    }

    fn next_due_ms(&self) -> f64 {
        self.timers.next_due_ms().unwrap_or(f64::INFINITY)
    }

    pub(crate) fn is_serving(&self) -> bool {
        self.is_serving.load(Ordering::Acquire)
    }

    /// Has the authority run `job`, and waits for its reply. `None` if the authority went away
    /// first.
    pub(crate) async fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Authority, Reply<T>) + Send + 'static,
    ) -> Option<T> {
        self.ask_at(Place::Apart, job).await
    }

    pub(crate) async fn ask_at<T: Send + 'static>(
        &self,
        place: Place,
        job: impl FnOnce(&mut Authority, Reply<T>) + Send + 'static,
    ) -> Option<T> {
        let (sender, answer) = oneshot::channel();
        let (trace, reply) =
            (crate::traces::current(), Box::new(move |value| drop(sender.send(value))));
        let post = || {
            self.handle.read().post(move |it| it.traced(trace, |authority| job(authority, reply)))
        };
        match self.take_seat(place) {
            // tokio hands this thread's other tasks to another thread meanwhile.
            Some(seat) => block_in_place(|| self.run_in_place(seat, post, || !answer.is_empty())),
            None => post(),
        }
        answer.await.ok()
    }

    fn take_seat(&self, place: Place) -> Option<MutexGuard<'_, Option<Authority>>> {
        let seat = (place == Place::HereIfIdle && !self.bell.has_rung())
            .then(|| self.authority.try_lock())??;
        seat.as_ref().is_some_and(|authority| authority.pending() == 0).then_some(seat)
    }

    /// Leaves to the authority's thread what must wait for an adapter, and what comes after the
    /// answer.
    fn run_in_place(
        &self,
        mut seat: MutexGuard<Option<Authority>>,
        post: impl FnOnce(),
        is_answered: impl Fn() -> bool,
    ) {
        self.bell.muffled(|| {
            let due_ms = self.next_due_ms();
            post();
            let mut outcome = Some(true);
            for _ in 0..MAX_STEPS_IN_PLACE {
                self.bell.reset();
                outcome = step(&mut seat);
                if outcome != Some(true)
                    || (is_answered() && seat.as_ref().is_some_and(|it| it.pending() > 0))
                {
                    break;
                }
            }
            if outcome != Some(false) || self.next_due_ms() < due_ms {
                self.bell.ring();
            }
        });
    }

    /// Ends the thread, once the turns that have ended are durable.
    pub(crate) async fn stop(&self) {
        self.is_serving.store(false, Ordering::Release);
        self.ask(|authority, reply| authority.stop(|| reply(()))).await;
        self.has_ended.store(true, Ordering::Release);
    }
}

/// Whether there was anything to do. A panic empties the seat, and gives `None`.
fn step(seat: &mut Option<Authority>) -> Option<bool> {
    let authority = seat.as_mut()?;
    let outcome = catch_unwind(AssertUnwindSafe(|| authority.step())).ok();
    seat.take_if(|_| outcome.is_none());
    outcome
}

fn refusal(diagnostics: Vec<Diagnostic>) -> SetupError {
    let causes: Vec<_> =
        diagnostics.iter().map(|it| format!("{} ({})", it.message, it.code)).collect();
    SetupError(format!("the application did not start: {}", causes.join("; ")))
}
