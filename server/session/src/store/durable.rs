//! Writing a new file, and making sure that it has reached the disk.

use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;
use std::thread;

use super::access::{Template, create_like};
use super::open::regular;
use super::paths::folder_of;
use super::version::Digesting;

/// The metadata of `target` if it exists, or an error if it is write-protected. That has to be
/// asked, because a rename would replace it regardless.
pub(super) fn writable(target: &Path) -> io::Result<Option<Metadata>> {
    let old = match fs::metadata(target) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => regular(found?)?,
    };
    rustix::fs::access(target, rustix::fs::Access::WRITE_OK)?;
    Ok(Some(old))
}

pub(super) fn flush_folder_of(file: &Path) {
    flush_folder(&Path::new(".").join(folder_of(file)));
}

pub(super) fn flush_folder(folder: &Path) {
    if let Err(error) = File::open(folder).and_then(|folder| folder.sync_all()) {
        tracing::warn!("cannot flush the folder {folder:?}: {error}");
    }
}

pub(super) fn write_new(
    path: &Path,
    content: &impl Display,
    like: Option<Template>,
) -> io::Result<()> {
    write_unflushed(path, content, like)?.0.sync_all()
}

/// Flushes `file` on another thread while `work` runs, so that two flushes whose order does not
/// matter wait for the disk together.
pub(super) fn while_flushing<T>(
    file: &File,
    work: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    thread::scope(|scope| {
        let flush = thread::Builder::new().spawn_scoped(scope, || file.sync_all())?;
        let done = work()?;
        flush.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(|()| done)
    })
}

/// The new file, and the digest of its content.
pub(super) fn write_unflushed(
    path: &Path,
    content: &impl Display,
    like: Option<Template>,
) -> io::Result<(File, u128)> {
    let file = create_like(path, like)?;
    let mut writer = BufWriter::with_capacity(256 << 10, Digesting::new(&file));
    write!(writer, "{content}")?;
    let digest = writer.into_inner().map_err(io::IntoInnerError::into_error)?.digest();
    Ok((file, digest))
}
