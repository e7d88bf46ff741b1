//! The statements of the SQLite store.

use axiom_runtime::adapter::{AdapterError, Commit, CommitOutcome, EntryKey, Stored, Version};
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior};

use crate::persistence::codec::{self, Encoded, LOG_BYTES, LOG_COMMITS};

pub(super) struct Error(pub AdapterError);

impl From<AdapterError> for Error {
    fn from(error: AdapterError) -> Self {
        Self(error)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self(AdapterError::new("SQLITE_FAILED", error.to_string()))
    }
}

#[derive(Default)]
struct Head {
    version: Version,
    total_bytes: i64,
}

fn head(database: &Connection) -> rusqlite::Result<Head> {
    let read = |row: &Row| {
        let (sequence, revision, total_bytes): (i64, i64, i64) = row.try_into()?;
        Ok(Head {
            version: Version { revision: revision as u64, sequence: sequence as u64 },
            total_bytes,
        })
    };
    let last = "SELECT sequence, revision, total_bytes FROM log ORDER BY sequence DESC LIMIT 1";
    Ok(database.prepare_cached(last)?.query_row([], read).optional()?.unwrap_or_default())
}

pub(super) fn has_commits(database: &Connection) -> rusqlite::Result<bool> {
    Ok(head(database)?.version != Version::default())
}

fn text<'a>(row: &'a Row, column: usize) -> rusqlite::Result<&'a str> {
    Ok(row.get_ref(column)?.as_str()?)
}

fn for_each(
    database: &Connection,
    query: &str,
    mut visit: impl FnMut(&Row) -> Result<(), Error>,
) -> Result<(), Error> {
    database.prepare(query)?.query_and_then([], |row| visit(row))?.collect()
}

pub(super) fn load(database: &mut Connection) -> Result<Stored, Error> {
    let moment = &database.transaction()?;
    codec::decode_stored(head(moment)?.version, |loader| {
        for_each(moment, "SELECT name, revision FROM states", |row| {
            Ok(loader.state(text(row, 0)?, row.get::<_, i64>(1)? as u64)?)
        })?;
        for_each(moment, "SELECT state, id, value FROM rows", |row| {
            Ok(loader.row(text(row, 0)?, row.get(1)?, text(row, 2)?)?)
        })?;
        for_each(moment, "SELECT key, entry FROM entries", |row| {
            Ok(loader.entry(text(row, 0)?, text(row, 1)?)?)
        })
    })
}

pub(super) fn load_entries(database: &mut Connection, keys: &[EntryKey]) -> Result<Stored, Error> {
    let moment = &database.transaction()?;
    codec::decode_stored(head(moment)?.version, |loader| {
        let mut find = moment.prepare_cached("SELECT entry FROM entries WHERE key = ?")?;
        for key in keys.iter().map(codec::key_text) {
            if let Some(entry) = find.query_row([&key], |row| row.get::<_, String>(0)).optional()? {
                loader.entry(&key, &entry)?;
            }
        }
        Ok(())
    })
}

pub(super) fn commit(database: &mut Connection, commit: &Commit) -> Result<CommitOutcome, Error> {
    let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let head = head(&transaction)?;
    if head.version != commit.base {
        return Ok(CommitOutcome::Conflict);
    }
    if !commit.is_empty() {
        let encoded = codec::encode(commit);
        write(&transaction, &encoded)?;
        log(&transaction, &head, commit.version, encoded.log.as_deref())?;
        transaction.commit()?;
    }
    Ok(CommitOutcome::Durable)
}

fn write(database: &Connection, encoded: &Encoded) -> rusqlite::Result<()> {
    let Encoded { states, entries, bulk, .. } = encoded;
    let mut put_state = database.prepare_cached("REPLACE INTO states VALUES (?, ?)")?;
    let mut put_row = database.prepare_cached("REPLACE INTO rows VALUES (?, ?, ?)")?;
    for (name, change) in states {
        put_state.execute((name, change.revision as i64))?;
        if change.replace {
            database.prepare_cached("DELETE FROM rows WHERE state = ?")?.execute([name])?;
        }
        for (row, value) in &change.rows {
            match value {
                Some(value) => put_row.execute((name, row, value))?,
                None => database
                    .prepare_cached("DELETE FROM rows WHERE state = ? AND id = ?")?
                    .execute((name, row))?,
            };
        }
    }
    for (name, parts) in bulk.iter().map(|write| codec::bulk_rows(write)) {
        for (row, value) in parts.flatten() {
            put_row.execute((&name, row, value))?;
        }
    }
    for (key, entry) in entries {
        match entry {
            Some(entry) => database
                .prepare_cached("REPLACE INTO entries VALUES (?, ?)")?
                .execute([key, entry])?,
            None => database.prepare_cached("DELETE FROM entries WHERE key = ?")?.execute([key])?,
        };
    }
    Ok(())
}

fn log(
    database: &Connection,
    before: &Head,
    version: Version,
    changes: Option<&str>,
) -> rusqlite::Result<()> {
    /// Trimming dirties pages of its own, so it is done for many commits at a time.
    const TRIM_COMMITS: i64 = 64;
    const TRIM_BYTES: i64 = 1 << 20;
    let (sequence, total_bytes) =
        (version.sequence as i64, before.total_bytes + changes.map_or(0, str::len) as i64);
    let row = (sequence, version.revision as i64, total_bytes, changes);
    database.prepare_cached("INSERT INTO log VALUES (?, ?, ?, ?)")?.execute(row)?;
    if sequence % TRIM_COMMITS == 0 || total_bytes / TRIM_BYTES != before.total_bytes / TRIM_BYTES {
        let trim = "DELETE FROM log WHERE sequence <
            (SELECT sequence FROM log WHERE sequence > ? AND total_bytes > ? ORDER BY sequence
              LIMIT 1)";
        database
            .prepare_cached(trim)?
            .execute((sequence - LOG_COMMITS + TRIM_COMMITS, total_bytes - LOG_BYTES))?;
    }
    Ok(())
}

/// Moves every commit from the write-ahead log into the file itself.
pub(super) fn checkpoint(database: &mut Connection) -> Result<(), Error> {
    let is_blocked: bool =
        database.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    if is_blocked {
        Err(Error(AdapterError::new("SQLITE_FAILED", "another program is reading the file")))
    } else {
        Ok(())
    }
}

pub(super) fn changes_after_revision(
    database: &mut Connection,
    revision: u64,
) -> Result<Option<Vec<Commit>>, Error> {
    let last =
        "SELECT sequence, revision FROM log WHERE revision <= ? ORDER BY sequence DESC LIMIT 1";
    let found = database
        .prepare_cached(last)?
        .query_row([revision as i64], |row| row.try_into())
        .optional()?;
    let (sequence, revision): (i64, i64) = found.unwrap_or_default();
    changes_since(database, Version { revision: revision as u64, sequence: sequence as u64 })
}

pub(super) fn changes_since(
    database: &mut Connection,
    version: Version,
) -> Result<Option<Vec<Commit>>, Error> {
    let mut later =
        database.prepare_cached("SELECT changes FROM log WHERE sequence > ? ORDER BY sequence")?;
    let (mut commits, mut reached) = (Vec::new(), version);
    for changes in
        later.query_map([version.sequence as i64], |row| row.get::<_, Option<String>>(0))?
    {
        let commit = changes?.as_deref().map(codec::decode_commit).transpose()?;
        let Some(commit) = commit.filter(|commit| commit.base == reached) else { return Ok(None) };
        reached = commit.version;
        commits.push(commit);
    }
    Ok((reached == head(database)?.version).then_some(commits))
}
