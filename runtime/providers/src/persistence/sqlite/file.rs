//! Opening the SQLite file: its lock, its permissions and its format.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

/// "AXIO", in the header of the file.
const APPLICATION_ID: i32 = 0x4158_494F;
const FORMAT: i32 = 1;

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error(
        "another axiom process has it open; stop that one, give another --data folder, or share a `postgres` store"
    )]
    InUse,
    #[error("it is another program's database; give another --data folder")]
    Foreign,
    #[error("it has format {0}, and this axiom reads format {FORMAT}; use the axiom that wrote it, or a newer one")]
    Format(i32),
    #[error("there is no store there; give the --data folder of `axiom serve`")]
    Absent,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
}

/// The one connection that writes. The lock is released after the connection has closed.
pub(super) struct Writer {
    pub database: Connection,
    _lock: File,
}

pub(super) fn open_writer(folder: &Path, name: &str) -> Result<Writer, Refusal> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let (path, mut private) = (folder.join(name), File::options());
    private.write(true).mode(0o600);
    // SQLite gives its log the permissions of this file. A file that exists is not opened: closing it would drop the
    // locks that SQLite holds on it in this process.
    match private.clone().create_new(true).open(&path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
        _ => {}
    }
    // A lock of our own, and not SQLite's exclusive mode, so that a backup can read while the server runs.
    let path = path.canonicalize()?;
    let lock = private.create(true).open(path.with_added_extension("lock"))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => Refusal::InUse,
        TryLockError::Error(error) => error.into(),
    })?;

    let database = connect(&path)?;
    let is_new = !is_store(&database)?;
    database.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -16384;",
    )?;
    if is_new {
        let (tables, header) = (include_str!("schema.sql"), format!("PRAGMA application_id = {APPLICATION_ID}"));
        database.execute_batch(&format!("BEGIN; {tables}; {header}; PRAGMA user_version = {FORMAT}; COMMIT;"))?;
        // SQLite makes the file's name durable, but not the folder's.
        File::open(folder.join(".."))?.sync_all()?;
    }
    Ok(Writer { database, _lock: lock })
}

pub(super) fn open_reader(path: &Path) -> Result<Connection, Refusal> {
    if !path.try_exists()? {
        return Err(Refusal::Absent);
    }
    let database = connect(&path.canonicalize()?)?;
    if is_store(&database)? { Ok(database) } else { Err(Refusal::Absent) }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)
}

/// False for an empty database.
fn is_store(database: &Connection) -> Result<bool, Refusal> {
    let query = "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
        FROM pragma_application_id, pragma_user_version";
    match database.query_row(query, [], |row| row.try_into())? {
        (0, 0, false) => Ok(false),
        (APPLICATION_ID, FORMAT, _) => Ok(true),
        (APPLICATION_ID, format, _) => Err(Refusal::Format(format)),
        _ => Err(Refusal::Foreign),
    }
}
