//! Telling whether a file still holds what we last saw in it.

use std::fs::{File, Metadata};
use std::io::{self, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

/// File times come from a coarse clock: two writes this close together may get the same one.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// Writing more than this takes longer than a tick.
const QUICKLY_WRITTEN_BYTES: u64 = 8 << 20;

/// The device and the inode, which all names of a file share.
pub(super) type Identity = (u64, u64);

/// What one `stat` says. Unlike the modification time, the change time cannot be set back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Stamp {
    pub(super) identity: Identity,
    pub(super) size: u64,
    modified: (i64, i64),
    changed: Duration,
}

impl Stamp {
    pub(super) fn of(file: &Metadata) -> Self {
        Self {
            identity: (file.dev(), file.ino()),
            size: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32),
        }
    }

    /// Whether this is the same file as `earlier`, not written since. A rename sets only the change
    /// time.
    pub(super) fn is_renamed(self, earlier: Self) -> bool {
        Self { changed: earlier.changed, ..self } == earlier
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Version {
    pub(super) stamp: Stamp,
    pub(super) digest: u128,
    /// Whether any later write is sure to change the stamp.
    settled: bool,
}

impl Version {
    pub(super) fn new(file: &Metadata, digest: u128) -> Self {
        let stamp = Stamp::of(file);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let settled =
            stamp.size > QUICKLY_WRITTEN_BYTES || now.abs_diff(stamp.changed) > CLOCK_TICK;
        Self { stamp, digest, settled }
    }

    /// That of a text which is not in its file yet.
    pub(super) fn unsure(text: &str) -> Self {
        let stamp = Stamp { size: text.len() as u64, ..Stamp::default() };
        Self { stamp, digest: xxh3_128(text.as_bytes()), settled: false }
    }

    /// Whether a file with this stamp can be taken for this version without reading it.
    pub(super) fn is_unchanged(&self, stamp: Stamp) -> bool {
        self.settled && self.stamp == stamp
    }
}

/// The digest of `file` from its current offset to its end.
pub(super) fn digest_of(file: &File) -> io::Result<u128> {
    let mut content = Digesting::new(io::sink());
    io::copy(&mut BufReader::with_capacity(64 << 10, file), &mut content)?;
    Ok(content.digest())
}

pub(super) fn hex_digest_of(text: &str) -> String {
    hex(xxh3_128(text.as_bytes()))
}

/// The digest of a file, in the form that the history stores. `None` if there is no file to read.
pub(super) fn digest_on_disk(path: &Path) -> Option<String> {
    super::open_regular(path).and_then(|file| digest_of(&file)).ok().map(hex)
}

pub(super) fn hex(digest: u128) -> String {
    format!("{digest:032x}")
}

/// A writer that hashes what passes through it.
pub(super) struct Digesting<W> {
    inner: W,
    hasher: Xxh3Default,
}

impl<W> Digesting<W> {
    pub(super) fn new(inner: W) -> Self {
        Self { inner, hasher: Xxh3Default::new() }
    }

    pub(super) fn digest(&self) -> u128 {
        self.hasher.digest128()
    }
}

impl<W: Write> Write for Digesting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
