//! A file on its way into a store. The store is told its end only once the whole form has passed,
//! so until then any failure, a crash too, leaves no object.

use std::io;
use std::sync::Arc;

use axiom_runtime::adapter::{AdapterError, BlobInfo, BlobStore, Completion, Upload};
use axiom_schema::Diagnostic;
use bytes::Bytes;
use futures::stream;
use tokio::sync::{mpsc, oneshot};
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::content::MediaType;
use crate::routes::answer::HttpError;
use crate::routes::blobs::blob_error;

pub(super) struct Staging {
    store: Arc<dyn BlobStore>,
    owner: String,
    transfer: Option<Transfer>,
}

struct Transfer {
    /// `None` is the end. If the sender is dropped before that, the store reads an error.
    chunks: mpsc::Sender<Option<Bytes>>,
    staged: oneshot::Receiver<Result<BlobInfo, AdapterError>>,
}

fn store_failed(cause: impl std::fmt::Display) -> HttpError {
    blob_error(Diagnostic::error("BLOB_OPERATION_FAILED", cause.to_string()))
}

fn not_taken() -> HttpError {
    store_failed("the store did not take the file")
}

impl Staging {
    pub(super) fn new(store: Arc<dyn BlobStore>, owner: String) -> Self {
        Self { store, owner, transfer: None }
    }

    pub(super) fn begin(&mut self, media_type: MediaType, filename: Option<String>) {
        let ((chunks, arriving), (answer, staged)) = (mpsc::channel(2), oneshot::channel());
        let body = stream::unfold(
            Some(arriving),
            async |arriving: Option<mpsc::Receiver<Option<Bytes>>>| {
                let mut arriving = arriving?;
                match arriving.recv().await {
                    Some(chunk) => Some((Ok(chunk?), Some(arriving))),
                    None => Some((Err(io::Error::other("the form was refused")), None)),
                }
            },
        );
        let body = StreamReader::new(Box::pin(futures::StreamExt::fuse(body)));
        let mut upload = Upload::new(media_type.mime().to_string(), SyncIoBridge::new(body));
        (upload.filename, upload.owner) = (filename, Some(self.owner.clone()));
        self.store.stage(upload, Completion::new(|outcome| drop(answer.send(outcome))));
        self.transfer = Some(Transfer { chunks, staged });
    }

    pub(super) async fn write(&mut self, chunk: Bytes) -> Result<(), HttpError> {
        let transfer = self.transfer.as_ref().expect("a file begins before it is written");
        if transfer.chunks.send(Some(chunk)).await.is_ok() {
            return Ok(());
        }
        // The store has let go of the body, so it has failed.
        Err(self.finish(false).await.err().unwrap_or_else(not_taken))
    }

    /// Stages the file if its form was read, and otherwise waits until the store has dropped it.
    pub(super) async fn end<T>(
        mut self,
        read: Result<T, HttpError>,
    ) -> Result<(T, BlobInfo), HttpError> {
        let staged = self.finish(read.is_ok()).await;
        match (read, staged) {
            (Ok(read), Ok(Some(info))) => Ok((read, info)),
            (Err(why), _) | (_, Err(why)) => Err(why),
            (Ok(_), Ok(None)) => Err(not_taken()),
        }
    }

    /// Ends the transfer. Gives `None` if no file had begun, or if the store dropped a file that
    /// was not whole.
    async fn finish(&mut self, is_whole: bool) -> Result<Option<BlobInfo>, HttpError> {
        let Some(Transfer { chunks, staged }) = self.transfer.take() else { return Ok(None) };
        if is_whole {
            _ = chunks.send(None).await;
        }
        drop(chunks);
        match staged.await.map_err(store_failed)? {
            Err(error) if !is_whole && error.code == "BLOB_BODY_UNREADABLE" => Ok(None),
            staged => staged.map(Some).map_err(store_failed),
        }
    }
}

/// An error is ignored here: the store logs it, and the file then waits for a sweep.
pub(super) async fn delete(store: &dyn BlobStore, key: &str) {
    let (answer, deleted) = oneshot::channel();
    store.delete(key, Completion::new(|outcome| drop(answer.send(outcome))));
    _ = deleted.await;
}
