//! Opening a storage's folder: private, free of symbolic links, and held by one process.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::object::{FORMAT, FORMAT_FILE, Key, check_format};
use crate::file_lock::FileLock;
use crate::{Context, Env, SetupError};

/// Ends the name of an upload that is still being written.
pub(super) const PART: &str = ".part";

pub(super) struct Folder {
    pub staged: PathBuf,
    pub stored: PathBuf,
    _lock: FileLock,
}

impl Folder {
    pub(super) fn open(
        context: &Context,
        root: Option<&Env>,
        name: &str,
    ) -> Result<Self, SetupError> {
        // Messages name the variable, and not its value.
        let (shown, root) = match root {
            Some(variable) => {
                (format!("${}", variable.env), canonical(Path::new(context.read(variable)?)))
            }
            None => (context.data.join("blobs").display().to_string(), default_root(&context.data)),
        };
        let setup_error =
            |place: &str, cause| SetupError(format!("cannot keep blobs in {place}: {cause}"));
        let root = root.and_then(make_private).map_err(|cause| setup_error(&shown, cause))?;
        Self::claim(root.join(name)).map_err(|cause| setup_error(&format!("{shown}/{name}"), cause))
    }

    fn claim(folder: PathBuf) -> io::Result<Self> {
        let folder = make_private(folder)?;
        let lock = FileLock::try_take(File::open(&folder)?).map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other(
                "another process is using it; stop that one, or bind the storage to `s3` to \
                 share it",
            ),
            TryLockError::Error(error) => error,
        })?;
        match fs::read(folder.join(FORMAT_FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => write_format(&folder)?,
            found => check_format(&found?).map_err(io::Error::other)?,
        }
        let inner = |name: &str| {
            make_private(folder.join(name))
                .map_err(|cause| io::Error::other(format!("in `{name}`, {cause}")))
        };
        let folder = Self { staged: inner("staged")?, stored: inner("stored")?, _lock: lock };
        for key in folder.staged_keys(PART)? {
            fs::remove_file(folder.staged.join(format!("{key}{PART}")))?;
        }
        Ok(folder)
    }

    /// Passes over every name that was not generated.
    pub(super) fn staged_keys(&self, suffix: &str) -> io::Result<Vec<Key>> {
        let key = |entry: fs::DirEntry| {
            Key::parse(entry.file_name().to_str()?.strip_suffix(suffix)?).ok()
        };
        fs::read_dir(&self.staged)?.filter_map(|entry| entry.map(key).transpose()).collect()
    }
}

/// Makes the names in a folder durable.
pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

fn default_root(data: &Path) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(data)?;
    Ok(data.canonicalize()?.join("blobs"))
}

/// The root may be missing, but not its parent, which may be a volume that is not mounted.
fn canonical(root: &Path) -> io::Result<PathBuf> {
    let Some((parent, name)) = root.parent().zip(root.file_name()).filter(|_| root.is_absolute())
    else {
        return Err(io::Error::other(
            "it must be the absolute path of a folder; set it to what `realpath` prints",
        ));
    };
    let real = parent
        .canonicalize()
        .map_err(|cause| io::Error::other(format!("its parent folder: {cause}")))?;
    if real != parent {
        return Err(io::Error::other(
            "the path holds a symbolic link or `..`; set it to what `realpath` prints",
        ));
    }
    Ok(real.join(name))
}

/// Makes the folder, or checks the one that is there.
fn make_private(folder: PathBuf) -> io::Result<PathBuf> {
    match DirBuilder::new().mode(0o700).create(&folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        made => made.and_then(|()| folder.parent().map_or(Ok(()), sync_folder))?,
    }
    let found = fs::symlink_metadata(&folder)?;
    let why = match found.mode() & 0o777 {
        _ if found.is_symlink() => "it is a symbolic link; use the folder itself".into(),
        _ if !found.is_dir() => "it is not a folder".into(),
        _ if found.uid() != rustix::process::geteuid().as_raw() => {
            "another user owns it; run `chown` on it".into()
        }
        0o700 => return Ok(folder),
        mode => format!("its mode is {mode:04o}; run `chmod 700` on it"),
    };
    Err(io::Error::other(why))
}

fn write_format(folder: &Path) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(FORMAT.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(folder.join(FORMAT_FILE))?;
    sync_folder(folder)
}
