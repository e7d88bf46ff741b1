//! Answers that come before the end of their request.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::HeaderValue;
use axum::http::header::CONNECTION;
use axum::middleware::Next;
use axum::response::Response;
use bytes::Bytes;
use hyper::body::{Frame, SizeHint};

/// Adds `Connection: close` if the request's body was not read to its end. hyper closes such a
/// connection without saying so, and a client would lose its next request on it.
pub(super) async fn announce_close(request: Request, next: Next) -> Response {
    let has_ended = Arc::new(AtomicBool::new(request.body().is_end_stream()));
    let request =
        request.map(|body| Body::new(Watched { body, has_ended: Arc::clone(&has_ended) }));
    let mut response = next.run(request).await;
    if !has_ended.load(Ordering::Acquire) {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

struct Watched {
    body: Body,
    has_ended: Arc<AtomicBool>,
}

impl HttpBody for Watched {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        self.has_ended.store(frame.is_none() || self.body.is_end_stream(), Ordering::Release);
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
