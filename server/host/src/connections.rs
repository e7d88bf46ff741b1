//! Accepts connections, bounds their number and the time that each may stall, and closes them.

use std::future::{pending, poll_fn};
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::Router;
use axum::http::Extensions;
use futures::future::BoxFuture;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, Sleep, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::HttpSettings;

/// The size of hyper's buffer, which is also the limit on the head of a request.
const BUFFER_BYTES: usize = 128 << 10;
/// How long input is read and discarded after the last answer. Closing a socket with unread input
/// resets it, and the sender of a refused body would lose the answer.
const LINGER: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub(crate) struct Connections {
    closing: CancellationToken,
    open: TaskTracker,
}

type UpgradeHandler = Box<dyn for<'a> FnOnce(&'a mut TimedSocket) -> BoxFuture<'a, ()> + Send>;

/// One open connection, as a route sees it. Each request carries its own as an extension.
pub(crate) struct Connection {
    pub closing: CancellationToken,
    socket: Mutex<TcpStream>,
    phase: Mutex<Phase>,
    hung_up: CancellationToken,
    write_timeout: Mutex<Duration>,
    upgrade_handler: Mutex<Option<UpgradeHandler>>,
    /// Its place within a limit on connections, until it has ended.
    permit: Mutex<Option<OwnedSemaphorePermit>>,
}

/// What the bytes that arrive next belong to.
#[derive(Clone, Copy)]
enum Phase {
    /// They begin another request.
    Idle,
    Head {
        due: Instant,
    },
    /// A body, or whatever has taken over the connection. Its reader has timeouts of its own.
    Rest,
}

impl Connection {
    pub(crate) fn of(request: &Extensions) -> Arc<Self> {
        Arc::clone(request.get().expect("every request comes by a connection"))
    }

    /// Closes the connection in the middle of its answer.
    pub(crate) fn hang_up(&self) {
        self.hung_up.cancel();
    }

    pub(crate) fn has_hung_up(&self) -> bool {
        self.hung_up.is_cancelled()
    }

    /// Waits until the peer has ended its side of the connection. Bytes that it sent before that
    /// hide the end.
    pub(crate) async fn input_ended(&self) {
        let peeked =
            poll_fn(|cx| self.socket.lock().poll_peek(cx, &mut ReadBuf::new(&mut [0]))).await;
        if peeked.is_ok_and(|count| count > 0) {
            pending().await
        }
    }

    /// Limits the unsent bytes that the kernel holds. With megabytes waiting there, a slow reader
    /// could not be told from one that has stalled.
    pub(crate) fn keep_little_unsent(&self) {
        self.limit_unsent(256 << 10);
    }

    pub(crate) fn limit_unsent(&self, _bytes: u32) {
        #[cfg(target_os = "linux")]
        drop(socket2::SockRef::from(&*self.socket.lock()).set_tcp_notsent_lowat(_bytes));
    }

    /// Counts the connection against the limit that `permit` is of, and frees its place among the
    /// others.
    pub(crate) fn count_against(&self, permit: OwnedSemaphorePermit) {
        *self.permit.lock() = Some(permit);
    }

    pub(crate) fn set_write_timeout(&self, write_timeout: Duration) {
        *self.write_timeout.lock() = write_timeout;
    }

    /// Hands the socket to `upgrade_handler` once the answer 101 has been sent. Unlike with hyper's
    /// upgrade, the connection still counts against the limit, a drain waits for it, and it
    /// lingers.
    pub(crate) fn take_over(
        &self,
        upgrade_handler: impl FnOnce(&mut TimedSocket) -> BoxFuture<'_, ()> + Send + 'static,
    ) {
        *self.upgrade_handler.lock() = Some(Box::new(upgrade_handler));
    }
}

impl Connections {
    pub(crate) fn accept(listener: TcpListener, router: Router, settings: &HttpSettings) -> Self {
        let mut http = http1::Builder::new();
        // hyper's timeout starts when the last answer ends, so it is the one for an idle
        // connection.
        http.timer(TokioTimer::new())
            .header_read_timeout(settings.keep_alive_timeout.max(settings.header_timeout));
        // A client may end its side once it has sent its request, and still wait for the answer.
        http.half_close(true).max_buf_size(BUFFER_BYTES);
        // The buffer alone would let a longer head through, if one read brought all of it.
        http.max_header_size(BUFFER_BYTES);
        let permits =
            Arc::new(Semaphore::new(settings.max_connections.min(Semaphore::MAX_PERMITS)));
        let (write_timeout, head_timeout) = (settings.idle_timeout, settings.header_timeout);
        let connections = Self::default();
        let own = connections.clone();
        let accept_all = async move {
            while let Ok(permit) = Arc::clone(&permits).acquire_owned().await {
                let socket = next_socket(&listener).await;
                let (http, router, closing, open) =
                    (http.clone(), router.clone(), own.closing.clone(), own.open.token());
                tokio::spawn(async move {
                    let connection = Arc::new(Connection {
                        closing,
                        socket: socket.into(),
                        phase: Phase::Head { due: Instant::now() + head_timeout }.into(),
                        hung_up: CancellationToken::new(),
                        write_timeout: write_timeout.into(),
                        upgrade_handler: None.into(),
                        permit: Some(permit).into(),
                    });
                    let mut socket = TimedSocket {
                        connection,
                        head_timeout,
                        head_deadline: None,
                        write_deadline: None,
                    };
                    serve_requests(&http, &mut socket, router).await;
                    drop(open);
                    _ = timeout(LINGER, tokio::io::copy(&mut socket, &mut tokio::io::sink())).await;
                    drop(socket.connection.permit.lock().take());
                });
            }
        };
        connections.open.spawn(connections.closing.clone().run_until_cancelled_owned(accept_all));
        connections
    }

    /// Takes no more connections, and ends each one after its current answer.
    pub(crate) fn close(&self) {
        self.closing.cancel();
        self.open.close();
    }

    pub(crate) async fn closed(&self) {
        self.open.wait().await;
    }
}

async fn next_socket(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((socket, _)) if socket.set_nodelay(true).is_ok() => return socket,
            Ok(_) => {}
            Err(error) => {
                // Most often the process is out of file descriptors, until a connection ends.
                tracing::warn!(cause = %error, "cannot accept a connection");
                sleep(Duration::from_millis(250)).await;
            }
        }
    }
}

async fn serve_requests(http: &http1::Builder, socket: &mut TimedSocket, router: Router) {
    let (connection, router) = (Arc::clone(&socket.connection), TowerToHyperService::new(router));
    {
        let service = service_fn(|mut request: hyper::Request<_>| {
            request.extensions_mut().insert(Arc::clone(&connection));
            *connection.phase.lock() = Phase::Rest;
            let (response, connection) = (router.call(request), &connection);
            async move { response.await.inspect(|_| *connection.phase.lock() = Phase::Idle) }
        });
        let mut serving = pin!(http.serve_connection(TokioIo::new(&mut *socket), service));
        let serve = async {
            if connection.closing.run_until_cancelled(serving.as_mut()).await.is_none() {
                serving.as_mut().graceful_shutdown();
                _ = serving.await;
            }
        };
        connection.hung_up.run_until_cancelled(serve).await;
    }
    *connection.phase.lock() = Phase::Rest;
    let upgrade_handler = connection.upgrade_handler.lock().take();
    if let Some(upgrade_handler) = upgrade_handler {
        upgrade_handler(socket).await;
    }
    _ = tokio::io::AsyncWriteExt::shutdown(socket).await;
}

/// A socket whose writes fail once the peer has read nothing for a while, and whose reads fail once
/// the head of a request has taken too long.
pub(crate) struct TimedSocket {
    connection: Arc<Connection>,
    head_timeout: Duration,
    head_deadline: Option<Pin<Box<Sleep>>>,
    /// When the write that is waiting fails.
    write_deadline: Option<Pin<Box<Sleep>>>,
}

impl TimedSocket {
    pub(crate) fn connection(&self) -> Arc<Connection> {
        Arc::clone(&self.connection)
    }
}

impl AsyncRead for TimedSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let Self { connection, head_timeout, head_deadline, .. } = &mut *self;
        let read = Pin::new(&mut *connection.socket.lock()).poll_read(cx, buffer);
        let mut phase = connection.phase.lock();
        match (*phase, &read) {
            (Phase::Idle, Poll::Ready(_)) => {
                *phase = Phase::Head { due: Instant::now() + *head_timeout }
            }
            (Phase::Head { due }, Poll::Pending) => {
                head_deadline.take_if(|timer| timer.deadline() != due);
                let timer = head_deadline.get_or_insert_with(|| Box::pin(sleep_until(due)));
                ready!(timer.as_mut().poll(cx));
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            _ => {}
        }
        read
    }
}

impl AsyncWrite for TimedSocket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let Self { connection, write_deadline, .. } = &mut *self;
        if let Poll::Ready(written) =
            Pin::new(&mut *connection.socket.lock()).poll_write_vectored(cx, slices)
        {
            *write_deadline = None;
            return Poll::Ready(written);
        }
        let timer =
            write_deadline.get_or_insert_with(|| Box::pin(sleep(*connection.write_timeout.lock())));
        ready!(timer.as_mut().poll(cx));
        // A WebSocket goes on to write its close frame, which gets a time of its own.
        *write_deadline = None;
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.connection.socket.lock()).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.connection.socket.lock()).poll_shutdown(cx)
    }
}
