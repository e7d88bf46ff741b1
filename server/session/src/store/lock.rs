//! The right to replace an application's files, held by one process at a time.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::parts::Parts;
use super::paths::beside;
use crate::interrupt::TransientFile;

/// The lock is on a file of its own, because each save puts a new file in the document's place.
pub(crate) struct Lock {
    parts: Parts,
    /// This field comes before `_held`, so that the lock file is deleted while it is still locked.
    _name: TransientFile,
    _held: File,
}

impl Lock {
    /// Waits for the lock. The system releases it if its holder dies.
    pub(super) fn acquire(path: &Path) -> io::Result<Self> {
        Self::take(path, File::lock)
    }

    pub(super) fn acquire_if_free(path: &Path) -> io::Result<Option<Self>> {
        match Self::take(path, |file| Ok(file.try_lock()?)) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            taken => taken.map(Some),
        }
    }

    fn take(path: &Path, lock: impl Fn(&File) -> io::Result<()>) -> io::Result<Self> {
        super::fence::check(path)?;
        let parts = Parts::of(path)?;
        let lock_path = beside(&parts.document, "lock");
        super::fence::check(&lock_path)?;
        loop {
            let held = match File::create_new(&lock_path) {
                // Reading is enough to lock, and the file may be another user's.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    match File::open(&lock_path) {
                        Err(error)
                            if error.kind() == ErrorKind::NotFound && !lock_path.is_symlink() =>
                        {
                            continue;
                        }
                        opened => opened?,
                    }
                }
                created => created?,
            };
            lock(&held)?;
            // A holder deletes the lock file before it lets go, and a lock on a deleted file
            // excludes nobody.
            let ours = held.metadata()?;
            if fs::metadata(&lock_path)
                .is_ok_and(|named| (named.dev(), named.ino()) == (ours.dev(), ours.ino()))
            {
                return Ok(Self { parts, _name: TransientFile::new(&lock_path), _held: held });
            }
        }
    }

    pub(super) fn parts(&self) -> &Parts {
        &self.parts
    }
}
