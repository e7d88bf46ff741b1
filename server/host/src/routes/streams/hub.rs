//! Follows the authority for all the listeners of one route, at a pace that leaves the processor to
//! actions.

use std::sync::{Arc, Weak};
use std::time::Duration;

use axiom_runtime::stream::View;
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::batch::Batch;
use super::{MAX_CONNECTIONS, Route};

/// A round costs each listener an authorization and a write, so the pause after one grows with the
/// number of listeners on all routes.
const PAUSE_PER_LISTENER: Duration = Duration::from_millis(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
/// How often a shared store is asked for the commits of other instances.
const SHARED_POLL: Duration = Duration::from_millis(100);
/// How often a store that is not shared is read. Nothing else wakes the hub after a read that
/// failed, or when the authority has started again.
const OWN_POLL: Duration = Duration::from_secs(1);

/// A view, and the batches that lead to it.
pub(super) struct Round {
    pub view: View,
    batches: Mutex<Vec<(Weak<Round>, Arc<Batch>)>>,
}

impl Round {
    pub(super) fn new(view: View) -> Arc<Self> {
        Arc::new(Self { view, batches: Mutex::default() })
    }

    /// What has changed since `earlier`. It is encoded once for all the listeners that come from
    /// the same round.
    pub(super) async fn since(&self, earlier: &Arc<Self>, route: &Route) -> Arc<Batch> {
        let (mut batches, key) = (self.batches.lock().await, Arc::downgrade(earlier));
        if let Some((_, batch)) = batches.iter().find(|(other, _)| other.ptr_eq(&key)) {
            return Arc::clone(batch);
        }
        let batch = Batch::encode(self.view.since(&earlier.view), &route.policy);
        batches.push((key, Arc::clone(&batch)));
        batch
    }
}

pub(super) type Rounds = watch::Receiver<Option<Arc<Round>>>;

pub(super) struct Hub {
    pub rounds: Rounds,
    _task: AbortOnDropHandle<()>,
}

impl Hub {
    pub(super) fn of(route: &Arc<Route>) -> Arc<Self> {
        let mut running = route.hub.lock();
        running.upgrade().unwrap_or_else(|| {
            let (sender, rounds) = watch::channel(None);
            let hub = Arc::new(Self {
                rounds,
                _task: AbortOnDropHandle::new(tokio::spawn(follow(route.clone(), sender))),
            });
            *running = Arc::downgrade(&hub);
            hub
        })
    }
}

async fn follow(route: Arc<Route>, rounds: watch::Sender<Option<Arc<Round>>>) {
    let (stream, changed) = (route.position, Arc::new(Notify::new()));
    loop {
        let wake = Arc::clone(&changed);
        let read = route.host.capacity.ask((), move |authority, reply| {
            let poll = if authority.shares_store() { SHARED_POLL } else { OWN_POLL };
            authority.watch_stream(
                stream,
                move || wake.notify_one(),
                move |view| reply((view.ok(), poll)),
            );
        });
        let (view, poll) = read.await.unwrap_or((None, OWN_POLL));
        let is_news = |view: &View| {
            rounds.borrow().as_ref().is_none_or(|last| view.is_later_than(&last.view))
        };
        if let Some(view) = view.filter(is_news) {
            rounds.send_replace(Some(Round::new(view)));
        }
        let listeners = MAX_CONNECTIONS - route.host_permits.available_permits();
        let pause = SHORTEST_PAUSE.max(PAUSE_PER_LISTENER * listeners as u32);
        sleep(pause).await;
        _ = timeout(poll.saturating_sub(pause), changed.notified()).await;
    }
}
