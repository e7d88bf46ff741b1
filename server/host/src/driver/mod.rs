//! The authority, on real time. It has a thread of its own, but a caller who finds it idle may run
//! it instead.

#[cfg(test)]
mod tests;
mod wakeup;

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

use wakeup::Wakeup;

/// The stack of the authority's thread. Only the pages that get touched cost memory.
const STACK_BYTES: usize = 256 << 20;
/// A timer that another thread arms wakes nobody, so it can be this late.
const LONGEST_SLEEP_MS: f64 = 250.0;
/// The most steps that a caller runs on its own thread, since some may be other callers' work. A
/// request that waits for no adapter takes three.
const MAX_STEPS_IN_PLACE: usize = 8;
/// A query takes one step, and a second finds that nothing is left.
const MAX_STEPS_OF_READER: usize = 2;
/// How long a reader waits for another that is running the authority. That one takes microseconds,
/// unless it has come upon other work.
const LONGEST_WAIT_OF_READER: Duration = Duration::from_micros(500);

/// What a job calls with its result.
pub(crate) type ResultCallback<T> = Box<dyn FnOnce(T) + Send>;
/// The outcome of the first start, and of each start after a panic.
pub(crate) type Starts = mpsc::UnboundedReceiver<Result<(), SetupError>>;

/// Which thread does a job.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RunOn {
    AuthorityThread,
    /// The caller's thread, if the authority is idle: waking a thread and being woken in turn take
    /// longer than an action does. No timeout can cut such a call short.
    CallerIfIdle,
    /// The same for a job that only reads. It never waits for the store on that thread, so tokio
    /// need not hand the thread's other tasks to another one, which takes longer than a query does.
    ReaderIfIdle,
}

pub(crate) struct Driver {
    /// The thread that holds this lock runs the authority. It is `None` after a panic, and after
    /// the end.
    authority: Mutex<Option<Authority>>,
    /// Readers take this first, so that two of them take turns and wake no third thread.
    readers: Mutex<()>,
    is_store_shared: bool,
    handle: RwLock<Handle>,
    wakeup: Arc<Wakeup>,
    timers: Timers,
    is_serving: AtomicBool,
    has_ended: AtomicBool,
    /// It is kept here so that it outlasts a panic of the authority.
    pub telemetry: Telemetry,
}

impl Driver {
    pub(crate) fn start(
        program: Arc<Program>,
        mut adapters: Adapters,
        mut settings: Settings,
        mut loaded: Option<Stored>,
    ) -> Result<(Arc<Self>, Starts), SetupError> {
        let (wakeup, timers) = (Arc::<Wakeup>::default(), adapters.timers.clone());
        let telemetry = Telemetry::new(program.policies(), timers.clock());
        let waker = Arc::clone(&wakeup);
        adapters.waker = Some(Arc::new(move || waker.signal()));
        adapters.telemetry = telemetry.clone();
        settings.may_block = true;
        let is_store_shared = adapters.persistence.is_shared();
        let create = move || {
            Authority::new(Arc::clone(&program), adapters.clone(), settings.clone())
                .map_err(start_error)
        };
        let mut next = axiom_schema::with_stack(&create)?;
        let driver = Arc::new(Self {
            authority: Mutex::new(None),
            readers: Mutex::new(()),
            is_store_shared,
            handle: RwLock::new(next.handle()),
            wakeup,
            timers,
            is_serving: AtomicBool::new(false),
            has_ended: AtomicBool::new(false),
            telemetry,
        });
        let own = Arc::clone(&driver);
        let (started, starts) = mpsc::unbounded_channel();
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
                if !was_serving {
                    return;
                }
                let Ok(created) = create() else { return };
                tracing::error!("the authority panicked, and starts again from what is stored");
                *own.handle.write() = created.handle();
                next = created;
            }
        };
        (thread::Builder::new().name("authority".into()).stack_size(STACK_BYTES).spawn(live))
            .map_err(|error| SetupError(format!("cannot start a thread: {error}")))?;
        Ok((driver, starts))
    }

    /// Runs the authority until it is stopped, or panics on any thread.
    fn run(
        self: &Arc<Self>,
        mut authority: Authority,
        loaded: Option<Stored>,
        started: mpsc::UnboundedSender<Result<(), SetupError>>,
    ) {
        let driver = Arc::clone(self);
        if let Some(stored) = loaded {
            authority.preload(stored);
        }
        authority.start(move |outcome| {
            driver.is_serving.store(outcome.is_ok(), Ordering::Release);
            _ = started.send(outcome.map_err(start_error));
        });
        let mut slot = self.authority.lock();
        *slot = Some(authority);
        while !self.has_ended.load(Ordering::Acquire) {
            self.timers.fire_due();
            self.wakeup.reset();
            match step(&mut slot) {
                None => return,
                Some(true) => {}
                Some(false) => {
                    let wait_ms = self.next_due_ms() - self.timers.clock().elapsed_ms();
                    let limit =
                        Duration::from_secs_f64(wait_ms.clamp(0.0, LONGEST_SLEEP_MS) / 1000.0);
                    MutexGuard::unlocked(&mut slot, || self.wakeup.sleep(limit));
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
        job: impl FnOnce(&mut Authority, ResultCallback<T>) + Send + 'static,
    ) -> Option<T> {
        self.ask_at(RunOn::AuthorityThread, job).await
    }

    pub(crate) async fn ask_at<T: Send + 'static>(
        &self,
        run_on: RunOn,
        job: impl FnOnce(&mut Authority, ResultCallback<T>) + Send + 'static,
    ) -> Option<T> {
        let (sender, answer) = oneshot::channel();
        let reply = Box::new(move |value| drop(sender.send(value)));
        let (trace, span) = (crate::traces::current(), tracing::Span::current());
        let traced_job = move |authority: &mut Authority| {
            span.in_scope(|| authority.traced(trace, |authority| job(authority, reply)));
        };
        let post = || self.handle.read().post(traced_job);
        let is_answered = || !answer.is_empty();
        // On a shared store even a read waits for the database.
        if run_on == RunOn::ReaderIfIdle && !self.is_store_shared {
            self.read_in_place(post, is_answered);
        } else if let Some(mut slot) = self.lock_if_idle(run_on) {
            // tokio hands this thread's other tasks to another thread meanwhile.
            block_in_place(move || {
                self.run_in_place(&mut slot, MAX_STEPS_IN_PLACE, post, is_answered)
            });
        } else {
            post();
        }
        answer.await.ok()
    }

    fn read_in_place(&self, post: impl FnOnce(), is_answered: impl Fn() -> bool) {
        let _in_line = self.readers.try_lock_for(LONGEST_WAIT_OF_READER);
        let Some(mut slot) = self.lock_if_idle(RunOn::ReaderIfIdle) else { return post() };
        let allow_blocking = |slot: &mut Option<Authority>, may_block| {
            if let Some(authority) = slot {
                authority.set_may_block(may_block);
            }
        };
        allow_blocking(&mut slot, false);
        self.run_in_place(&mut slot, MAX_STEPS_OF_READER, post, is_answered);
        allow_blocking(&mut slot, true);
    }

    fn lock_if_idle(&self, run_on: RunOn) -> Option<MutexGuard<'_, Option<Authority>>> {
        if run_on == RunOn::AuthorityThread || self.wakeup.is_signalled() {
            return None;
        }
        let slot = self.authority.try_lock()?;
        slot.as_ref().is_some_and(|authority| authority.pending() == 0).then_some(slot)
    }

    /// Posts a job and runs the authority on this thread. What must wait for an adapter, and what
    /// comes after the answer, is left to the authority's thread.
    fn run_in_place(
        &self,
        slot: &mut Option<Authority>,
        max_steps: usize,
        post: impl FnOnce(),
        is_answered: impl Fn() -> bool,
    ) {
        self.wakeup.deferred(|| {
            let due_ms = self.next_due_ms();
            post();
            let mut outcome = Some(true);
            for _ in 0..max_steps {
                self.wakeup.reset();
                outcome = step(slot);
                if outcome != Some(true)
                    || (is_answered() && slot.as_ref().is_some_and(|it| it.pending() > 0))
                {
                    break;
                }
            }
            if outcome != Some(false) || self.next_due_ms() < due_ms {
                self.wakeup.signal();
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

/// Runs one step, and says whether there was anything to do. A panic drops the authority, and gives
/// `None`.
fn step(slot: &mut Option<Authority>) -> Option<bool> {
    let authority = slot.as_mut()?;
    let outcome = catch_unwind(AssertUnwindSafe(|| authority.step())).ok();
    if outcome.is_none() {
        *slot = None;
    }
    outcome
}

fn start_error(diagnostics: Vec<Diagnostic>) -> SetupError {
    let causes: Vec<_> =
        diagnostics.iter().map(|it| format!("{} ({})", it.message, it.code)).collect();
    SetupError(format!("the application did not start: {}", causes.join("; ")))
}
