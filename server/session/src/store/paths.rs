//! Where a link leads, and the names of the hidden files beside a graph.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Like `canonicalize`, but the file at the end need not exist.
pub(super) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..40 {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(ErrorKind::IsADirectory.into());
        };
        match fs::read_link(&path) {
            Ok(link) => path = folder.join(link),
            Err(_) => return Ok(folder.canonicalize()?.join(name)),
        }
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

/// `path` with the links of its folder followed. The file itself may be a link, or absent.
pub(crate) fn in_real_folder(path: &Path) -> Option<PathBuf> {
    let folder = Path::new(".").join(path.parent()?).canonicalize().ok()?;
    Some(folder.join(path.file_name()?))
}

pub(super) fn temporary_of(target: &Path) -> PathBuf {
    beside(target, "tmp")
}

/// The hidden file `.NAME.EXTENSION` in the folder of `target`.
pub(super) fn beside(target: &Path, extension: &str) -> PathBuf {
    let mut name = OsString::from(".");
    name.extend([target.file_name().unwrap_or_default(), ".".as_ref(), extension.as_ref()]);
    target.with_file_name(name)
}

/// For a bare name, this is the empty path.
pub(super) fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}
