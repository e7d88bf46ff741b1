//! Opening a file for reading, if it is a regular one that this process may use.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;

use super::fence;

/// Refuses anything but a regular file before it opens it, since opening a pipe could wait forever.
pub(super) fn open_regular(path: &Path) -> io::Result<File> {
    fence::check(path)?;
    regular(fs::metadata(path)?)?;
    File::open(path)
}

pub(super) fn regular(file: Metadata) -> io::Result<Metadata> {
    match file.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => {
            Err(io::Error::other("it is a folder (directory), not a graph file"))
        }
        _ => Err(io::Error::other("it is not a regular file")),
    }
}
