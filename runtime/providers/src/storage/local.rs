//! Objects as files. One file holds the bytes, then the record, then the record's length, so one
//! rename moves it all.
//!
//! A file goes from `staged/KEY.part` to `staged/KEY.data` to `stored/KEY.data`, and never back.
//! Whatever looks for it in that order cannot miss it, so nothing here takes a lock.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;

use axiom_runtime::adapter::BlobLifecycle::{self, Staged, Stored};
use axiom_runtime::adapter::{AdapterError, BlobInfo, BlobStore, Completion, Download, Upload};
use rustix::fs::OFlags;
use tokio::runtime::Handle;

use super::object::{
    Key, MeasuredUpload, Record, checked, damaged, is_not_found, listed, logged, not_found,
    unavailable,
};
use super::root::{Folder, PART, sync_folder};

pub(super) const DATA: &str = ".data";
const CHUNK_BYTES: usize = 256 << 10;
/// The record's length is ten decimal digits on a line of their own.
const FOOTER_BYTES: usize = 12;
/// Far above the size of any file name and media type that the authority admits.
const MAX_RECORD_BYTES: u64 = 1 << 20;

pub(super) struct LocalStore {
    folder: Arc<Folder>,
    tokio: Handle,
}

impl LocalStore {
    pub(super) fn new(folder: Folder, tokio: Handle) -> Self {
        Self { folder: Arc::new(folder), tokio }
    }

    fn run<T: 'static>(
        &self,
        done: Completion<T>,
        work: impl FnOnce(&Folder) -> Result<T, AdapterError> + Send + 'static,
    ) {
        let folder = Arc::clone(&self.folder);
        let span = tracing::Span::current();
        self.tokio.spawn_blocking(move || {
            let answer = span.in_scope(|| logged(work(&folder)));
            // Whoever has the answer may close the store and open it again.
            drop(folder);
            done.complete(answer);
        });
    }
}

impl BlobStore for LocalStore {
    fn stage(&self, upload: Upload, done: Completion<BlobInfo>) {
        let folder = Arc::clone(&self.folder);
        MeasuredUpload::start(upload, done, move |measured| folder.stage(measured));
    }

    fn commit(&self, key: &str, done: Completion<BlobInfo>) {
        let key = Key::parse(key);
        self.run(done, |folder| folder.commit(key?));
    }

    fn metadata(&self, key: &str, done: Completion<BlobInfo>) {
        let key = Key::parse(key);
        self.run(done, |folder| Ok(folder.find(key?)?.0));
    }

    fn read(&self, key: &str, done: Completion<Download>) {
        let key = Key::parse(key);
        self.run(done, |folder| {
            let key = key?;
            let (info, file) = folder.find(key)?;
            let body = Box::new(file.take(info.size));
            Ok(checked(key, info, body))
        });
    }

    fn read_range(&self, key: &str, range: Range<u64>, done: Completion<Download>) {
        let key = Key::parse(key);
        self.run(done, move |folder| {
            let (info, mut file) = folder.find(key?)?;
            file.seek(SeekFrom::Start(range.start)).map_err(unavailable)?;
            // The record follows the bytes, and is no part of them.
            let length = range.end.min(info.size).saturating_sub(range.start);
            Ok(Download { info, body: Box::new(file.take(length)) })
        });
    }

    fn delete(&self, key: &str, done: Completion<()>) {
        let key = Key::parse(key);
        self.run(done, |folder| key.map_or(Ok(()), |key| folder.delete(key).map_err(unavailable)));
    }

    fn list_staged(&self, done: Completion<Vec<BlobInfo>>) {
        self.run(done, |folder| {
            let mut infos = Vec::new();
            for key in folder.staged_keys(DATA).map_err(unavailable)? {
                if let Some(info) = listed(folder.open_as(key, Staged).map(|(info, _)| info))? {
                    infos.push(info);
                }
            }
            Ok(infos)
        });
    }
}

impl Folder {
    fn path(&self, key: Key, lifecycle: BlobLifecycle) -> PathBuf {
        if lifecycle == Staged { &self.staged } else { &self.stored }.join(format!("{key}{DATA}"))
    }

    fn stage(&self, mut measured: MeasuredUpload) -> Result<BlobInfo, AdapterError> {
        let key = Key::generate();
        let (part, whole) = (self.staged.join(format!("{key}{PART}")), self.path(key, Staged));
        let mut file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&part)
            .map_err(unavailable)?;
        let write = || {
            loop {
                let chunk = measured.next(CHUNK_BYTES)?;
                file.write_all(&chunk).map_err(unavailable)?;
                if chunk.len() < CHUNK_BYTES {
                    break;
                }
            }
            let record = measured.finish();
            let mut tail = record.encode();
            tail.extend(format!("\n{:010}\n", tail.len()).bytes());
            file.write_all(&tail).and_then(|()| file.sync_all()).map_err(unavailable)?;
            fs::rename(&part, &whole)
                .and_then(|()| sync_folder(&self.staged))
                .map_err(unavailable)?;
            Ok(record.into_info(key, Staged))
        };
        // What cannot be removed now goes at the next start, or in a sweep.
        write().inspect_err(|_| drop(fs::remove_file(&part).or_else(|_| fs::remove_file(&whole))))
    }

    fn commit(&self, key: Key) -> Result<BlobInfo, AdapterError> {
        if_present(fs::rename(self.path(key, Staged), self.path(key, Stored)))
            .map_err(unavailable)?;
        // The folders are synced on a repeat too, since the first attempt may have ended before
        // this.
        sync_folder(&self.stored).and_then(|()| sync_folder(&self.staged)).map_err(unavailable)?;
        Ok(self.find(key)?.0)
    }

    fn delete(&self, key: Key) -> io::Result<()> {
        if_present(fs::remove_file(self.path(key, Staged)))?;
        if_present(fs::remove_file(self.path(key, Stored)))?;
        sync_folder(&self.staged).and_then(|()| sync_folder(&self.stored))
    }

    fn find(&self, key: Key) -> Result<(BlobInfo, File), AdapterError> {
        match self.open_as(key, Staged) {
            Err(error) if is_not_found(&error) => self.open_as(key, Stored),
            found => found,
        }
    }

    fn open_as(
        &self,
        key: Key,
        lifecycle: BlobLifecycle,
    ) -> Result<(BlobInfo, File), AdapterError> {
        let no_links = OFlags::NOFOLLOW.bits().cast_signed();
        let file =
            OpenOptions::new().read(true).custom_flags(no_links).open(self.path(key, lifecycle));
        let file = if_present(file).map_err(unavailable)?.ok_or_else(not_found)?;
        Ok((read_record(key, &file)?.into_info(key, lifecycle), file))
    }
}

fn read_record(key: Key, file: &File) -> Result<Record, AdapterError> {
    let before = |end: u64, length: u64| {
        let start = end
            .checked_sub(length)
            .filter(|_| length <= MAX_RECORD_BYTES)
            .ok_or_else(|| damaged(key))?;
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, start).map(|()| (start, bytes)).map_err(unavailable)
    };
    let (record_end, footer) =
        before(file.metadata().map_err(unavailable)?.len(), FOOTER_BYTES as u64)?;
    let length = String::from_utf8_lossy(&footer).trim().parse().map_err(|_| damaged(key))?;
    let (size, json) = before(record_end, length)?;
    Some(Record::decode(key, &json)?)
        .filter(|record| record.size == size)
        .ok_or_else(|| damaged(key))
}

fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
