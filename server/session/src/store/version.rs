//! Telling whether a file still holds what we last saw in it.

use std::fmt::Display;
use std::fs::{File, Metadata};
use std::io::{self, BufReader, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::Xxh3Default;

/// File times come from a coarse clock: two writes this close together may get the same one.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// Writing more than this takes longer than a tick.
const QUICKLY_WRITTEN_BYTES: u64 = 8 << 20;

/// The device and the inode, which all names of a file share.
pub(super) type Identity = (u64, u64);

/// What one `stat` says. Unlike the modification time, the change time cannot be set back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

    /// Whether `file` can be taken for this version without reading it.
    pub(super) fn is_unchanged(&self, file: &Metadata) -> bool {
        self.settled && self.stamp == Stamp::of(file)
    }
}

/// The digest of `file` from its current offset to its end.
pub(super) fn digest_of(file: &File) -> io::Result<u128> {
    let mut content = Digesting::new(io::sink());
    io::copy(&mut BufReader::with_capacity(64 << 10, file), &mut content)?;
    Ok(content.digest())
}

pub(super) fn digest_of_text(text: &impl Display) -> io::Result<u128> {
    let mut writer = BufWriter::new(Digesting::new(io::sink()));
    write!(writer, "{text}")?;
    Ok(writer.into_inner().map_err(io::IntoInnerError::into_error)?.digest())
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
