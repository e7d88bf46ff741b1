//! Opening the SQLite file: its lock, its permissions and its format.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::tables;
use crate::file_lock::FileLock;

/// "AXIO", in the header of the file.
const APPLICATION_ID: i32 = 0x4158_494F;
const FORMAT: i32 = 2;
/// Format 1 has the same tables. Format 2 adds kinds of rows and entries, which a reader of format
/// 1 must not meet.
const FIRST_FORMAT: i32 = 1;
/// Says that the folder's store has had a commit. Its name is unlike the database's, so that they
/// are not deleted together.
const MARKER: &str = "axiom-store";

#[derive(Debug, thiserror::Error)]
pub(super) enum OpenError {
    #[error(
        "another axiom process has it open; stop that one, give another --data folder, or share a \
         `postgres` store"
    )]
    InUse,
    #[error("it is another program's database; give another --data folder")]
    Foreign,
    #[error(
        "it has format {0}, and this axiom reads formats up to {FORMAT}; use the axiom that wrote \
         it, or a newer one"
    )]
    Format(i32),
    #[error("there is no store there; give the --data folder of `axiom serve`")]
    Absent,
    #[error(
        "it is missing or empty, though this folder has held a store; put the file back, or \
         restore an export with `axiom data import`. To start afresh, give another --data folder"
    )]
    Lost,
    #[error(
        "{0}; put a copy back, or move the file away and restore an export with `axiom data import`"
    )]
    Damaged(rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sqlite(rusqlite::Error),
}

impl From<rusqlite::Error> for OpenError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error),
            _ => Self::Sqlite(error),
        }
    }
}

/// The one connection that writes. The lock is released after the connection has closed.
pub(super) struct Writer {
    pub database: Connection,
    is_of_first_format: bool,
    /// The folder, until it has the marker.
    unmarked: Option<PathBuf>,
    _lock: FileLock,
}

impl Writer {
    /// The database, marked with the present format. Until the first commit it keeps its own, so
    /// that a start which is refused leaves it to the axiom that wrote it.
    pub(super) fn for_commit(&mut self) -> rusqlite::Result<&mut Connection> {
        if self.is_of_first_format {
            self.database.pragma_update(None, "user_version", FORMAT)?;
            self.is_of_first_format = false;
        }
        Ok(&mut self.database)
    }

    /// Writes the marker after the first commit. If that fails, the next call tries again.
    pub(super) fn mark_folder(&mut self) {
        let Some(folder) = &self.unmarked else { return };
        match private().open(folder.join(MARKER)).and_then(|_| File::open(folder)?.sync_all()) {
            Ok(()) => self.unmarked = None,
            Err(cause) => tracing::warn!("cannot write `{MARKER}` in the data folder: {cause}"),
        }
    }
}

fn private() -> fs::OpenOptions {
    let mut options = File::options();
    options.write(true).create(true).mode(0o600);
    options
}

/// What to do if the folder has held a store, and the database is missing or empty.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::persistence) enum IfLost {
    Refuse,
    Create,
}

pub(super) fn open_writer(folder: &Path, name: &str, if_lost: IfLost) -> Result<Writer, OpenError> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let path = folder.join(name);
    // This is checked first, since another process that is creating the store makes the database
    // before any other trace.
    let has_traces = has_held_store(folder, &path)?;
    if !path.try_exists()? {
        if has_traces && if_lost == IfLost::Refuse {
            return Err(OpenError::Lost);
        }
        create(folder, &path)?;
    }
    // A lock of our own, and not SQLite's exclusive mode, so that a backup can read while the
    // server runs.
    let path = path.canonicalize()?;
    let lock = private().open(path.with_added_extension("lock"))?;
    let lock = FileLock::try_take(lock).map_err(|error| match error {
        TryLockError::WouldBlock => OpenError::InUse,
        TryLockError::Error(error) => error.into(),
    })?;
    // This is checked before SQLite opens the file, since it would delete the log that lies beside
    // an empty one.
    if path.metadata()?.len() == 0 && if_lost == IfLost::Refuse {
        return Err(OpenError::Lost);
    }

    let database = connect(&path)?;
    let format = format_of(&database)?;
    let is_marked = folder.join(MARKER).try_exists()?;
    // A file without commits is what is left when the log was deleted after a crash.
    if if_lost == IfLost::Refuse
        && (format.is_none() || is_marked && !tables::has_commits(&database)?)
    {
        return Err(OpenError::Lost);
    }
    database.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -16384;",
    )?;
    if format.is_none() {
        make_tables(&database)?;
    }
    let unmarked = (!is_marked).then(|| folder.to_owned());
    Ok(Writer { database, is_of_first_format: format == Some(FIRST_FORMAT), unmarked, _lock: lock })
}

/// A folder of format 1 has no marker, but has the lock file, the log or stored blobs.
fn has_held_store(folder: &Path, database: &Path) -> io::Result<bool> {
    let traces = [folder.join(MARKER), database.with_added_extension("lock"), log_of(database)];
    let has_objects = |storage: fs::DirEntry| {
        fs::read_dir(storage.path().join("stored")).is_ok_and(|mut it| it.next().is_some())
    };
    let has_blobs = fs::read_dir(folder.join("blobs"))
        .is_ok_and(|storages| storages.flatten().any(has_objects));
    // A symbolic link that leads nowhere is a volume that is not mounted.
    let is_link = fs::symlink_metadata(database).is_ok_and(|found| found.is_symlink());
    if has_blobs || is_link {
        return Ok(true);
    }
    for trace in traces {
        if trace.try_exists()? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn log_of(database: &Path) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push("-wal");
    name.into()
}

/// The file gets its name only once it is whole, so an empty one is never of our making.
fn create(folder: &Path, path: &Path) -> Result<(), OpenError> {
    // Its mode is 0600, which SQLite gives its log too.
    let draft = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
    make_tables(&connect(&draft)?)?;
    // SQLite would play the log of the lost database into the new one.
    if !path.try_exists()? && log_of(path).try_exists()? {
        fs::rename(log_of(path), log_of(path).with_added_extension("lost"))?;
    }
    if let Err(tempfile::PathPersistError { error, .. }) = draft.persist_noclobber(path)
        && error.kind() != io::ErrorKind::AlreadyExists
    {
        return Err(error.into());
    }
    File::open(folder)?.sync_all()?;
    Ok(File::open(folder.join(".."))?.sync_all()?)
}

fn make_tables(database: &Connection) -> rusqlite::Result<()> {
    let (tables, header) =
        (include_str!("schema.sql"), format!("PRAGMA application_id = {APPLICATION_ID}"));
    database.execute_batch(&format!(
        "BEGIN; {tables}; {header}; PRAGMA user_version = {FORMAT}; COMMIT;"
    ))
}

pub(super) fn open_reader(path: &Path) -> Result<Connection, OpenError> {
    if !path.try_exists()? {
        return Err(OpenError::Absent);
    }
    if path.metadata()?.len() == 0 {
        return Err(OpenError::Lost);
    }
    let database = connect(&path.canonicalize()?)?;
    format_of(&database)?.map(|_| database).ok_or(OpenError::Absent)
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(
        path,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )
}

/// `None` for an empty database.
fn format_of(database: &Connection) -> Result<Option<i32>, OpenError> {
    let query = "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    match database.query_row(query, [], |row| row.try_into())? {
        (0, 0, false) => Ok(None),
        (APPLICATION_ID, format @ FIRST_FORMAT..=FORMAT, _) => Ok(Some(format)),
        (APPLICATION_ID, format, _) => Err(OpenError::Format(format)),
        _ => Err(OpenError::Foreign),
    }
}
