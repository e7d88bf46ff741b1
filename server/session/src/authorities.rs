//! The authorities that one session has started. Each runs on a thread of its own, so a slow one
//! holds up neither the graph nor another authority.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};

use axiom_runtime::testbed::Testbed;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::error::CallError;
use crate::recording::Recording;
use crate::wording::quoted;

const MAX_AUTHORITIES: usize = 1_000;

/// How many bytes of requests may wait for one authority. A request counts as the length of its
/// text, plus `REQUEST_BYTES` for its entry in the queues.
const MAX_WAITING_BYTES: usize = 1 << 30;
const REQUEST_BYTES: usize = 512;

/// Does the work of one request and sends its answer. Returns whether the work panicked.
type Job = Box<dyn FnOnce(&mut Testbed) -> bool + Send>;

#[derive(Default)]
pub(crate) struct Authorities {
    /// Dropping a handle ends its thread, once that has answered all that it was sent.
    running: HashMap<String, Handle>,
    /// How many have ever been started. Ids are made from this, so the id of an authority that has
    /// ended never reaches another.
    started: u64,
}

struct Handle {
    jobs: Sender<Job>,
    load: Arc<Load>,
    /// Only the thread of this authority locks it, so the lock is never waited for.
    recording: Arc<Mutex<Recording>>,
}

/// What the session and the thread of one authority both keep track of.
#[derive(Default)]
struct Load {
    waiting_bytes: AtomicUsize,
    has_ended: AtomicBool,
}

impl Authorities {
    /// Runs `start` on a new thread. The future gives the id of the authority once that has
    /// succeeded, but requests for the id may be submitted before then.
    pub(crate) fn start<
        F: FnOnce(&mut Recording) -> Result<Testbed, CallError> + Send + 'static,
    >(
        &mut self,
        start: F,
    ) -> Result<impl Future<Output = Result<String, CallError>> + use<F>, CallError> {
        self.running.retain(|_, handle| !handle.load.has_ended.load(Ordering::Acquire));
        if self.running.len() >= MAX_AUTHORITIES {
            let message = format!(
                "{MAX_AUTHORITIES} authorities are running, which is the limit; dispose of some"
            );
            return Err(
                CallError::refused("LIMIT_EXCEEDED", message).with("limit", MAX_AUTHORITIES)
            );
        }
        crate::huge_pages::resume();
        let id = format!("authority_{}", self.started + 1);
        let ((jobs, queue), (answer, answered)) = (mpsc::channel(), oneshot::channel());
        let load = Arc::<Load>::default();
        let (own_id, own_load) = (id.clone(), Arc::clone(&load));
        let recording = Arc::<Mutex<Recording>>::default();
        let own_recording = Arc::clone(&recording);
        let span = tracing::Span::current();
        let start = move || span.in_scope(|| start(&mut own_recording.lock()));
        let live = move || match guarded(start).flatten() {
            Ok(testbed) => {
                _ = answer.send(Ok(own_id));
                serve(testbed, &queue);
                own_load.has_ended.store(true, Ordering::Release);
            }
            Err(error) => {
                // This is set before the answer is sent, so that a caller who starts another
                // authority at once does not find this one counted towards the limit.
                own_load.has_ended.store(true, Ordering::Release);
                _ = answer.send(Err(error));
            }
        };
        let thread = std::thread::Builder::new().name(id.clone()).stack_size(crate::STACK_BYTES);
        thread.spawn(live).map_err(|error| {
            CallError::refused(
                "LIMIT_EXCEEDED",
                format!("the system has no room for another authority: {error}"),
            )
        })?;
        self.started += 1;
        self.running.insert(id.clone(), Handle { jobs, load, recording });
        Ok(received(answered, id))
    }

    /// Queues `work` behind all that the authority was sent before. `bytes` is how much memory
    /// `work` holds while it waits.
    pub(crate) fn submit<
        T: Send + 'static,
        F: FnOnce(&mut Testbed) -> Result<T, CallError> + Send + 'static,
    >(
        &self,
        id: &str,
        bytes: usize,
        work: F,
    ) -> Result<impl Future<Output = Result<T, CallError>> + use<T, F>, CallError> {
        let Handle { jobs, load, .. } = self.running.get(id).ok_or_else(|| unknown(id))?;
        if load.waiting_bytes.load(Ordering::Relaxed) > MAX_WAITING_BYTES {
            let message = format!(
                "more than {} GiB of requests wait for {id}, which is the limit; read some \
                 answers first",
                MAX_WAITING_BYTES >> 30
            );
            return Err(CallError::refused("LIMIT_EXCEEDED", message));
        }
        let (load, bytes) = (Arc::clone(load), bytes + REQUEST_BYTES);
        load.waiting_bytes.fetch_add(bytes, Ordering::Relaxed);
        let (answer, answered) = oneshot::channel();
        // What the authority logs on its own thread still belongs to the request.
        let span = tracing::Span::current();
        let job = move |testbed: &mut Testbed| {
            let _entered = span.enter();
            let done = guarded(|| work(testbed));
            let has_panicked = done.is_err();
            load.waiting_bytes.fetch_sub(bytes, Ordering::Relaxed);
            _ = answer.send(done.flatten());
            has_panicked
        };
        jobs.send(Box::new(job)).map_err(|_| unknown(id))?;
        Ok(received(answered, id.to_owned()))
    }

    /// The recording of an authority. Lock it only inside work that is submitted to that authority.
    pub(crate) fn recording(&self, id: &str) -> Result<Arc<Mutex<Recording>>, CallError> {
        self.running.get(id).map(|handle| Arc::clone(&handle.recording)).ok_or_else(|| unknown(id))
    }

    pub(crate) fn contains(&self, id: &str) -> bool {
        self.running.contains_key(id)
    }

    pub(crate) fn remove(&mut self, id: &str) {
        self.running.remove(id);
    }

    pub(crate) fn clear(&mut self) {
        self.running.clear();
    }
}

/// Waits for an answer. None comes if the authority has ended, since its thread then drops the jobs
/// that it has not done.
async fn received<T>(
    answer: oneshot::Receiver<Result<T, CallError>>,
    id: String,
) -> Result<T, CallError> {
    answer.await.unwrap_or_else(|_| Err(unknown(&id)))
}

fn unknown(id: &str) -> CallError {
    let causes = "it did not start, it was disposed of, or a graph was opened since";
    CallError::refused(
        "UNKNOWN_AUTHORITY",
        format!("there is no authority {}: {causes}", quoted(id)),
    )
}

/// Turns a panic in `work` into an error.
fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, CallError> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| CallError::panicked(&*panic))
}

/// Runs jobs and timers until the authority's handle is dropped, or it cannot recover from a panic.
fn serve(mut testbed: Testbed, queue: &Receiver<Job>) {
    loop {
        let next = match testbed.until_next_timer() {
            Some(wait) => queue.recv_timeout(wait),
            None => queue.recv().map_err(RecvTimeoutError::from),
        };
        if matches!(next, Err(RecvTimeoutError::Disconnected)) {
            return;
        }
        match guarded(|| testbed.poll()) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!("a timer's work failed: {error}"),
            Err(_) if recover(&mut testbed) => {}
            Err(_) => return,
        }
        let Ok(job) = next else { continue };
        let has_panicked = job(&mut testbed);
        if has_panicked && !recover(&mut testbed) {
            return;
        }
    }
}

/// A panic may leave an action half done in memory. What was committed is whole, so the authority
/// starts again from that. Returns whether it could.
fn recover(testbed: &mut Testbed) -> bool {
    matches!(guarded(|| testbed.restart()), Ok(Ok(())))
}

#[cfg(test)]
mod tests {
    use axiom_runtime::testbed::{Clock, World};
    use axiom_runtime::{KeyOrder, Program, Value};

    use super::*;
    use crate::error::CallErrorKind;

    const IR: &str = r#"{"contract": "axiom.server.v1", "actions": {}, "states": [
        {"id": "count", "kind": "state", "authority": "server", "initialValue": 7,
         "valueType": {"kind": "primitive", "primitive": "number"}}
    ]}"#;

    fn wait<T>(
        answer: Result<impl Future<Output = Result<T, CallError>>, CallError>,
    ) -> Result<T, CallError> {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(answer?)
    }

    fn start(authorities: &mut Authorities) -> Result<String, CallError> {
        let program = Arc::new(Program::admit(IR, KeyOrder::Written).unwrap());
        wait(authorities.start(|_| Ok(Testbed::start(program, World::default(), Clock::Virtual)?)))
    }

    fn count(testbed: &mut Testbed) -> Result<Value, CallError> {
        Ok(testbed.get_state("count")?)
    }

    #[test]
    fn a_panic_costs_its_request_alone() {
        let mut authorities = Authorities::default();
        assert_eq!(
            wait(authorities.start(|_| panic!("on purpose"))).unwrap_err().kind,
            CallErrorKind::Internal
        );
        let id = start(&mut authorities).unwrap();
        let panicked = authorities.submit::<(), _>(&id, 0, |_| panic!("on purpose"));
        assert_eq!(wait(authorities.submit(&id, 0, count)).unwrap(), 7.0.into());
        assert_eq!(wait(panicked).unwrap_err().kind, CallErrorKind::Internal);
    }

    #[test]
    fn a_stuck_authority_holds_up_no_other_and_takes_only_so_much() {
        let mut authorities = Authorities::default();
        let stuck = start(&mut authorities).unwrap();
        let (release, released) = mpsc::channel::<()>();
        let blocked =
            authorities.submit(&stuck, MAX_WAITING_BYTES, move |_| Ok(released.recv().is_err()));
        let other = start(&mut authorities).unwrap();
        assert_eq!(wait(authorities.submit(&other, 0, count)).unwrap(), 7.0.into());
        assert_eq!(
            wait(authorities.submit(&stuck, 0, count)).unwrap_err().kind,
            CallErrorKind::Refused("LIMIT_EXCEEDED")
        );
        drop(release);
        assert!(wait(blocked).unwrap());
        assert_eq!(wait(authorities.submit(&stuck, 0, count)).unwrap(), 7.0.into());
    }

    #[test]
    fn only_running_authorities_count_towards_the_limit() {
        let mut authorities = Authorities::default();
        wait(authorities.start(|_| Err(CallError::invalid_params("on purpose")))).unwrap_err();
        let ids: Vec<_> = (0..MAX_AUTHORITIES).map(|_| start(&mut authorities).unwrap()).collect();
        assert_eq!(
            start(&mut authorities).unwrap_err().kind,
            CallErrorKind::Refused("LIMIT_EXCEEDED")
        );
        authorities.remove(&ids[0]);
        assert!(!ids.contains(&start(&mut authorities).unwrap()));
    }
}
