//! Starts a server, runs it until a signal or an error, and drains it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axiom_providers::SetupError;
use axiom_runtime::adapter::{Completion, Persistence};
use axiom_schema::Id;
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::connections::Connections;
use crate::driver::{Driver, Starts};
use crate::routes::{self, Forms, Webhooks};
use crate::{Setup, SweepSettings, descriptors, logs, spans, traces};

/// Enough to read, write and drop the deepest value. Only the pages that get touched cost memory.
const STACK_BYTES: usize = 64 << 20;
const BACKLOG: u32 = 4096;
/// A live feed never runs dry, so effects and deliveries in progress get no longer than this to
/// finish.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a shutdown waits for the last commit, and then for the answers that it releases.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);
const CHECKPOINT_TIMEOUT: Duration = Duration::from_secs(10);

/// The runtime that providers are opened on, and that [`serve`] runs on.
pub fn runtime() -> Result<Runtime, SetupError> {
    (Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build())
        .map_err(|error| SetupError(format!("cannot start threads: {error}")))
}

/// Serves until SIGTERM or Ctrl-C, then drains. `on_ready` is called with the address once requests
/// are taken.
pub async fn serve(
    setup: Setup,
    address: SocketAddr,
    on_ready: impl FnOnce(SocketAddr),
) -> Result<(), SetupError> {
    let Setup { program, mut adapters, settings, mut http, sweep, admin, loaded } = setup;
    descriptors::make_room(&mut http, !program.ir().queries.is_empty());
    let mut signals =
        Signals::new().map_err(|error| SetupError(format!("cannot handle signals: {error}")))?;
    // Starting the authority fires triggers, so every setting is checked before that.
    let webhooks = Webhooks::new(&http.webhooks, program.ir())?;
    let forms = Forms::new(&program, &http)?;
    let streams = routes::Streams::new(&program)?;
    let origins = routes::origins(&http.allowed_origins)?;
    let (listener, address) = listen(address).map_err(|error| {
        SetupError(format!(
            "cannot listen on {address}: {error}; choose another address with --listen"
        ))
    })?;

    adapters.reports.get_or_insert_with(|| Arc::new(logs::log_report));
    let store = Arc::clone(&adapters.persistence);
    let storages = program.ir().storages.iter().map(|storage| storage.id).collect();
    let max_waiting = settings.max_pending_requests;
    let (driver, starts) = Driver::start(Arc::clone(&program), adapters, settings, loaded)?;
    let router =
        routes::router(Arc::clone(&driver), &http, webhooks, &forms, streams, origins, max_waiting);
    let router = traces::traced(router, &driver.telemetry, program.policies());
    // The paths of webhooks are left out, since a sender may have been given a secret one.
    let stream_paths = program.policies().stream_policy.iter().map(|stream| stream.path.clone());
    let router = spans::with_spans(router, stream_paths.collect());
    let connections = Connections::accept(listener, router, &http);
    let admin = admin.map(|admin| admin.accept(Arc::clone(&driver))).transpose()?;

    let mut sweeper = None;
    let on_started = || {
        sweeper = Some(AbortOnDropHandle::new(tokio::spawn(sweep_on_schedule(
            Arc::clone(&driver),
            storages,
            sweep,
        ))));
        on_ready(address);
    };
    let outcome = tokio::select! {
        error = watch(starts, on_started) => Err(error),
        () = signals.next() => Ok(()),
    };
    drop(sweeper);
    connections.close();
    if outcome.is_ok() && driver.is_serving() {
        tracing::info!("draining");
        let drain_in_time = timeout(http.drain_timeout, drain(&connections, &driver));
        tokio::select! {
            drained = drain_in_time => if drained.is_err() {
                tracing::warn!(
                    "the drain ran out of time, so the requests in progress are cut off"
                );
            },
            () = signals.next() => tracing::warn!("a second signal cut the drain short"),
        }
    }
    if let Some(admin) = &admin {
        admin.close();
    }
    forms.cut_off();
    if timeout(STOP_TIMEOUT, driver.stop()).await.is_err() {
        tracing::warn!("the last commit did not end in time; nobody was told that it had");
    }
    checkpoint(&*store).await;
    _ = timeout(STOP_TIMEOUT, forms.ended()).await;
    _ = timeout(STOP_TIMEOUT, connections.closed()).await;
    outcome.inspect(|()| tracing::info!("stopped"))
}

async fn checkpoint(store: &dyn Persistence) {
    let (sender, answer) = oneshot::channel();
    store.checkpoint(Completion::new(|outcome| drop(sender.send(outcome))));
    let cause = match timeout(CHECKPOINT_TIMEOUT, answer).await {
        Ok(Ok(Ok(()))) => return,
        Ok(Ok(Err(error))) => error.message,
        _ => "it did not end in time".into(),
    };
    tracing::warn!(
        cause,
        "the checkpoint failed, so the latest commits are in the store's write-ahead log"
    );
}

fn listen(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    let address = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, address))
}

/// Calls `on_started` after the first start, and returns only if a start fails.
async fn watch(mut starts: Starts, on_started: impl FnOnce()) -> SetupError {
    let mut on_started = Some(on_started);
    loop {
        match starts.recv().await {
            Some(Ok(())) => {
                if let Some(on_started) = on_started.take() {
                    on_started();
                }
            }
            Some(Err(error)) => return error,
            None => return SetupError("the authority panicked while it started".into()),
        }
    }
}

async fn drain(connections: &Connections, driver: &Driver) {
    connections.closed().await;
    let settle = async {
        while let Some(1..) = driver.ask(|authority, reply| reply(authority.pending())).await {
            sleep(Duration::from_millis(10)).await;
        }
    };
    // What is left waits in the store, or at its source, for the next start.
    _ = timeout(SETTLE_TIMEOUT, settle).await;
}

/// The first sweep is at the start, or a server that is often restarted would never make one.
async fn sweep_on_schedule(driver: Arc<Driver>, storages: Vec<Id>, settings: SweepSettings) {
    let older_than_ms = settings.older_than.as_secs_f64() * 1000.0;
    loop {
        for storage_id in storages.iter().map(|id| id.as_str()) {
            let swept = driver.ask(move |authority, reply| {
                authority.sweep_staged(storage_id, older_than_ms, reply)
            });
            match swept.await {
                Some(Ok(keys)) if !keys.is_empty() => {
                    tracing::info!(storageId = storage_id, count = keys.len(), "swept")
                }
                Some(Err(why)) => {
                    tracing::warn!(storageId = storage_id, cause = why.message, "a sweep failed")
                }
                _ => {}
            }
        }
        sleep(settings.every).await;
    }
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
