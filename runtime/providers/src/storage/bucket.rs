//! Objects in a bucket, which has no rename and which several processes share.
//!
//! An object is `data/KEY` and `records/KEY`, which never change, and it exists while its record
//! does. It is staged while the empty `staged/KEY` is there, so a commit is one deletion. That mark
//! is written first and deleted last, so whatever a crash leaves can be found from it.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use axiom_runtime::adapter::BlobLifecycle::{Staged, Stored};
use axiom_runtime::adapter::{
    AdapterError, BlobInfo, BlobStore, Clock, Completion, Download, SystemClock, Upload,
};
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{
    Error, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutPayload, WriteMultipart,
};
use tokio::runtime::Handle;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tracing::Instrument;

use super::object::{FORMAT, FORMAT_FILE, Key, MeasuredUpload, Record, check_format};
use super::object::{checked, damaged, is_not_found, listed, logged, not_found, unavailable};

const DATA: &str = "data";
const RECORDS: &str = "records";
const MARKS: &str = "staged";
/// S3 takes 10,000 parts, so an object can have 78 GiB.
const PART_BYTES: usize = 8 << 20;
const PARTS_IN_FLIGHT: usize = 2;
const LOOKUPS_IN_FLIGHT: usize = 16;
/// A live upload has a mark and no record only during its last few requests.
const ORPHAN_AGE_MS: u64 = 24 * 60 * 60 * 1000;

/// Values that no message may hold, each with the words to show in its place.
pub(super) type Hidden = Arc<[(String, String)]>;

#[derive(Clone)]
pub(super) struct Bucket {
    objects: Arc<dyn ObjectStore>,
    hidden: Hidden,
    tokio: Handle,
}

fn path(folder: &str, key: Key) -> Path {
    Path::from(format!("{folder}/{key}"))
}

impl Bucket {
    pub(super) fn new(objects: Arc<dyn ObjectStore>, hidden: Hidden, tokio: Handle) -> Self {
        Self { objects, hidden, tokio }
    }

    /// Checks the version of the layout, or writes it. This also shows at startup that the bucket
    /// is there and takes the credentials.
    pub(super) async fn check_format(&self) -> Result<(), String> {
        let file = Path::from(FORMAT_FILE);
        match async { self.objects.get(&file).await?.bytes().await }.await {
            Ok(found) => check_format(&found),
            Err(Error::NotFound { .. }) => {
                self.put(&file, FORMAT.into()).await.map_err(|error| error.message)
            }
            Err(error) => Err(self.redacted(error).message),
        }
    }

    /// Hides secrets and keys in an error. The client's errors quote the address and the server's
    /// answer, which may quote the request.
    fn redacted(&self, error: Error) -> AdapterError {
        let mut text = error.to_string();
        for (value, name) in self.hidden.iter() {
            text = text.replace(value, name);
        }
        // Where a rule lets anyone read, a key is all that guards an object.
        let mut message = text.clone();
        for word in text.split(|it: char| !it.is_ascii_hexdigit()) {
            if Key::parse(word).is_ok() {
                message = message.replace(word, "KEY");
            }
        }
        unavailable(message)
    }

    fn if_present<T>(&self, outcome: Result<T, Error>) -> Result<Option<T>, AdapterError> {
        match outcome {
            Err(Error::NotFound { .. }) => Ok(None),
            outcome => outcome.map(Some).map_err(|error| self.redacted(error)),
        }
    }

    fn run<T: 'static, F>(&self, done: Completion<T>, work: impl FnOnce(Self) -> F)
    where
        F: Future<Output = Result<T, AdapterError>> + Send + 'static,
    {
        let work = work(self.clone());
        self.tokio.spawn(async move { done.complete(logged(work.await)) }.in_current_span());
    }

    async fn put(&self, path: &Path, payload: PutPayload) -> Result<(), AdapterError> {
        self.objects.put(path, payload).await.map(drop).map_err(|error| self.redacted(error))
    }

    async fn remove(&self, folder: &str, key: Key) -> Result<(), AdapterError> {
        self.if_present(self.objects.delete(&path(folder, key)).await).map(drop)
    }

    async fn remove_object(&self, key: Key) -> Result<(), AdapterError> {
        for folder in [RECORDS, DATA, MARKS] {
            self.remove(folder, key).await?;
        }
        Ok(())
    }

    async fn record(&self, key: Key) -> Result<Record, AdapterError> {
        let json = async { self.objects.get(&path(RECORDS, key)).await?.bytes().await }.await;
        Record::decode(key, &self.if_present(json)?.ok_or_else(not_found)?)
    }

    /// The mark is read first: the other way round, a staged object that is being deleted could
    /// pass for a stored one.
    async fn info(&self, key: Key) -> Result<BlobInfo, AdapterError> {
        let mark = self.if_present(self.objects.head(&path(MARKS, key)).await)?;
        Ok(self.record(key).await?.into_info(key, if mark.is_some() { Staged } else { Stored }))
    }

    async fn download(
        &self,
        key: Key,
        range: Option<Range<u64>>,
    ) -> Result<Download, AdapterError> {
        let info = self.info(key).await?;
        let options = GetOptions::new().with_range(range.clone());
        let data = self
            .if_present(self.objects.get_opts(&path(DATA, key), options).await)?
            .ok_or_else(not_found)?;
        if data.meta.size != info.size {
            return Err(damaged(key));
        }
        let bucket = self.clone();
        let chunks =
            data.into_stream().map_err(move |error| io::Error::other(bucket.redacted(error)));
        let body =
            Box::new(SyncIoBridge::new_with_handle(StreamReader::new(chunks), self.tokio.clone()));
        Ok(if range.is_some() { Download { info, body } } else { checked(key, info, body) })
    }

    /// The body is read outside `block_on`, since reading it may itself wait on tokio.
    fn store_upload(
        &self,
        key: Key,
        mut measured: MeasuredUpload,
    ) -> Result<BlobInfo, AdapterError> {
        let first = measured.next(PART_BYTES)?;
        let stored = if first.len() < PART_BYTES {
            self.tokio.block_on(async {
                self.put(&path(MARKS, key), PutPayload::new()).await?;
                self.put(&path(DATA, key), first.into()).await
            })
        } else {
            self.put_in_parts(key, first, &mut measured)
        };
        let record = measured.finish();
        self.tokio.block_on(async {
            let recorded = match stored {
                Ok(()) => self.put(&path(RECORDS, key), record.encode().into()).await,
                failed => failed,
            };
            if recorded.is_err() {
                // If this fails too, the mark stays, and a later listing goes on from there.
                drop(self.remove_object(key).await);
            }
            recorded.map(|()| record.into_info(key, Staged))
        })
    }

    fn put_in_parts(
        &self,
        key: Key,
        mut part: Vec<u8>,
        measured: &mut MeasuredUpload,
    ) -> Result<(), AdapterError> {
        let hide = |error| self.redacted(error);
        let upload =
            self.tokio.block_on(self.objects.put_multipart(&path(DATA, key))).map_err(hide)?;
        let mut writer = WriteMultipart::new_with_chunk_size(upload, PART_BYTES);
        let send = || {
            loop {
                let is_last = part.len() < PART_BYTES;
                let sent = async {
                    writer
                        .wait_for_capacity(PARTS_IN_FLIGHT)
                        .await
                        .map(|()| writer.put(part.into()))
                };
                self.tokio.block_on(sent).map_err(hide)?;
                if is_last {
                    return self.tokio.block_on(self.put(&path(MARKS, key), PutPayload::new()));
                }
                part = measured.next(PART_BYTES)?;
            }
        };
        let sent = send();
        self.tokio.block_on(async {
            if sent.is_ok() {
                return writer.finish().await.map(drop).map_err(hide);
            }
            // A part that arrived after the abort would be kept.
            while writer.wait_for_capacity(0).await.is_err() {}
            if let Err(error) = writer.abort().await.map_err(hide) {
                tracing::warn!(
                    failure = %error,
                    "the parts of a failed upload are left in the bucket"
                );
            }
            sent
        })
    }

    async fn staged(&self, now_unix_ms: u64) -> Result<Vec<BlobInfo>, AdapterError> {
        let marks = self.objects.list(Some(&MARKS.into())).map_err(|error| self.redacted(error));
        let infos =
            marks.map_ok(|mark| self.marked(mark, now_unix_ms)).try_buffered(LOOKUPS_IN_FLIGHT);
        Ok(infos.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    /// The object that a mark stands for. Removes what a crash left of one.
    async fn marked(
        &self,
        mark: ObjectMeta,
        now_unix_ms: u64,
    ) -> Result<Option<BlobInfo>, AdapterError> {
        let Ok(key) = Key::parse(mark.location.filename().unwrap_or_default()) else {
            return Ok(None);
        };
        let age_ms =
            now_unix_ms.saturating_sub(mark.last_modified.timestamp_millis().cast_unsigned());
        match self.record(key).await {
            Err(error) if is_not_found(&error) && age_ms > ORPHAN_AGE_MS => {
                self.remove_object(key).await.map(|()| None)
            }
            record => listed(record.map(|record| record.into_info(key, Staged))),
        }
    }
}

impl BlobStore for Bucket {
    fn stage(&self, upload: Upload, done: Completion<BlobInfo>) {
        let bucket = self.clone();
        MeasuredUpload::start(upload, done, move |measured| {
            bucket.store_upload(Key::generate(), measured)
        });
    }

    fn commit(&self, key: &str, done: Completion<BlobInfo>) {
        let key = Key::parse(key);
        self.run(done, |bucket| async move {
            let key = key?;
            let record = bucket.record(key).await?;
            bucket.remove(MARKS, key).await.map(|()| record.into_info(key, Stored))
        });
    }

    fn metadata(&self, key: &str, done: Completion<BlobInfo>) {
        let key = Key::parse(key);
        self.run(done, |bucket| async move { bucket.info(key?).await });
    }

    fn read(&self, key: &str, done: Completion<Download>) {
        let key = Key::parse(key);
        self.run(done, |bucket| async move { bucket.download(key?, None).await });
    }

    fn read_range(&self, key: &str, range: Range<u64>, done: Completion<Download>) {
        let key = Key::parse(key);
        self.run(done, |bucket| async move { bucket.download(key?, Some(range)).await });
    }

    fn delete(&self, key: &str, done: Completion<()>) {
        let Ok(key) = Key::parse(key) else { return done.succeed(()) };
        self.run(done, |bucket| async move { bucket.remove_object(key).await });
    }

    fn list_staged(&self, done: Completion<Vec<BlobInfo>>) {
        self.run(
            done,
            |bucket| async move { bucket.staged(SystemClock::default().unix_ms()).await },
        );
    }
}

#[cfg(test)]
mod tests {
    use object_store::memory::InMemory;

    use super::*;

    #[tokio::test]
    async fn what_a_crash_left_is_removed_once_it_is_old() {
        let (bucket, key) = (
            Bucket::new(Arc::new(InMemory::new()), Arc::default(), Handle::current()),
            Key::generate(),
        );
        for folder in [MARKS, DATA] {
            bucket.put(&path(folder, key), PutPayload::new()).await.unwrap();
        }
        for (later_ms, left) in [(ORPHAN_AGE_MS / 2, 2), (ORPHAN_AGE_MS * 2, 0)] {
            assert_eq!(
                bucket.staged(SystemClock::default().unix_ms() + later_ms).await.unwrap(),
                []
            );
            assert_eq!(
                bucket.objects.list(None).try_collect::<Vec<_>>().await.unwrap().len(),
                left
            );
        }
    }
}
