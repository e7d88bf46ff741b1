//! The statements of the PostgreSQL store.

use std::time::Duration;

use axiom_runtime::Program;
use axiom_runtime::StateWrite;
use axiom_runtime::adapter::{
    AdapterError, Commit, CommitOutcome, EntryKey, Stored, Table, Version,
};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::connection::{Connection, Parameters, column, postgres_error};
use super::format::incomplete;
use super::history::Seen;
use super::inserts::{Statements, USERS_PATH};
use super::mark::{CommitMark, new_token, version};
use crate::persistence::codec::{self, Encoded, LOG_BYTES, LOG_COMMITS};

/// A connection to a prepared store. After an error its transaction may be open or aborted, so it
/// must be dropped.
pub(super) struct Tables {
    pub connection: Connection,
    writers_lock: WritersLock,
}

/// Whether an instance holds the writers' lock. The loser of a conflict catches up and commits
/// under that lock, or a busy instance would win every race.
#[derive(PartialEq)]
enum WritersLock {
    Unneeded,
    Due,
    Held,
}

/// All that a store of any known format holds. It needs no right to write, and a standby will do.
pub(super) fn read(connection: &Connection) -> Result<Stored, AdapterError> {
    // This names what is wrong with a store whose tables cannot even be locked.
    connection.format()?;
    connection.begin_reading()?;
    connection.format()?;
    let head = format!(
        "SELECT sequence, revision FROM {}.log ORDER BY sequence DESC LIMIT 1",
        connection.schema
    );
    finish_reading(connection, version(&connection.row(&head, &[])?.ok_or_else(incomplete)?)?)
}

/// Reads the states and the entries, and ends the transaction.
fn finish_reading(connection: &Connection, version: Version) -> Result<Stored, AdapterError> {
    let schema = &connection.schema;
    codec::decode_stored(version, |loader| {
        connection.for_each(
            &format!("SELECT name, revision FROM {schema}.states"),
            &[],
            |row| loader.state(column(row, 0)?, column::<i64>(row, 1)? as u64),
        )?;
        connection.for_each(
            &format!("SELECT state, id, value FROM {schema}.rows"),
            &[],
            |row| loader.row(column(row, 0)?, column(row, 1)?, column(row, 2)?),
        )?;
        connection.for_each(&format!("SELECT key, entry FROM {schema}.entries"), &[], |row| {
            loader.entry(column(row, 0)?, column(row, 1)?)
        })?;
        connection.run("COMMIT")
    })
}

impl Tables {
    /// Only an instance's first connection may make the store. If it is gone later, its data is
    /// missing, not new.
    pub(super) fn new(connection: Connection, seen: &mut Seen) -> Result<Self, AdapterError> {
        let store = connection.prepare_store(seen.store.is_none())?;
        seen.store.get_or_insert(store);
        Ok(Self { connection, writers_lock: WritersLock::Unneeded })
    }

    pub(super) fn is_closed(&self) -> bool {
        self.connection.client.is_closed()
    }

    pub(super) fn holds_lock(&self) -> bool {
        self.writers_lock == WritersLock::Held
    }

    /// Whether it has lost a conflict, and has yet to commit under the writers' lock.
    pub(super) fn is_contending(&self) -> bool {
        self.writers_lock != WritersLock::Unneeded
    }

    fn take_lock(&mut self) -> Result<(), AdapterError> {
        if self.writers_lock != WritersLock::Held {
            let schema = &self.connection.schema;
            self.connection
                .begin_writing(&format!("LOCK TABLE {schema}.axiom_format IN EXCLUSIVE MODE"))?;
            self.writers_lock = WritersLock::Held;
        }
        Ok(())
    }

    pub(super) fn release_lock(&mut self) -> Result<(), AdapterError> {
        if std::mem::replace(&mut self.writers_lock, WritersLock::Unneeded) == WritersLock::Held {
            self.connection.run("COMMIT")?;
        }
        Ok(())
    }

    pub(super) fn load(&mut self, seen: &mut Seen) -> Result<Stored, AdapterError> {
        self.release_lock()?;
        let mut head = self.begin_loading(seen)?;
        if let Some(latest) = seen.latest
            && self.connection.has_lost(latest, head)?
        {
            self.connection.run("COMMIT")?;
            self.take_lock()?;
            let skip = self.connection.skip_revisions(latest.version)?;
            self.release_lock()?;
            seen.latest = Some(skip);
            tracing::warn!(
                lostRevision = latest.version.revision,
                foundRevision = head.version.revision,
                nextRevision = skip.version.revision,
                "the database went back in time, by a restore or a failover, and lost commits; \
                 reloading its state"
            );
            head = self.begin_loading(seen)?;
        }
        let stored = finish_reading(&self.connection, head.version)?;
        seen.latest = Some(head);
        Ok(stored)
    }

    /// It is one statement, and so sees one moment. It leaves the writers' lock as it is.
    pub(super) fn load_entries(&self, keys: &[EntryKey]) -> Result<Stored, AdapterError> {
        let schema = &self.connection.schema;
        let query = format!(
            "SELECT head.sequence, head.revision, key, entry
            FROM (SELECT * FROM {schema}.log ORDER BY sequence DESC LIMIT 1) AS head
            LEFT JOIN {schema}.entries ON key_hash = ANY (ARRAY(
              SELECT pg_catalog.sha256(pg_catalog.convert_to(wanted, 'UTF8'))
              FROM pg_catalog.unnest($1) AS wanted))"
        );
        let (keys, mut head): (Vec<_>, _) = (keys.iter().map(codec::key_text).collect(), None);
        let mut stored = codec::decode_stored(Version::default(), |loader| {
            self.connection.for_each(&query, &[(&keys, Type::TEXT_ARRAY)], |row| {
                head = Some(version(row)?);
                let key: Option<&str> = column(row, 2)?;
                key.map_or(Ok(()), |key| loader.entry(key, column(row, 3)?))
            })
        })?;
        stored.version = head.ok_or_else(incomplete)?;
        Ok(stored)
    }

    fn begin_loading(&self, seen: &Seen) -> Result<CommitMark, AdapterError> {
        self.connection.begin_reading()?;
        self.connection.format()?;
        if seen.store != Some(self.connection.store_id()?) {
            return Err(postgres_error(
                "the store that this instance started on was replaced by a new one; \
                 restore it, or restart the instance to use the new one",
            ));
        }
        self.connection.head()
    }

    pub(super) fn plan_inserts(&self, program: &Program) -> Result<Statements, AdapterError> {
        self.connection.plan_inserts(program)
    }

    /// Takes one round trip, unless it is big, has inserts or releases the writers' lock.
    pub(super) fn commit(
        &mut self,
        mut commit: Commit,
        inserts: &Statements,
        seen: &mut Seen,
    ) -> Result<CommitOutcome, AdapterError> {
        let base_token = seen.token_for(commit.base);
        if !commit.inserts.is_empty() {
            self.take_lock()?;
            // After a conflict the lock is kept, so that nothing changes before the authority has
            // decided again.
            if !self.is_at(commit.base, base_token)? || !self.insert_all(&mut commit, inserts)? {
                return Ok(CommitOutcome::Conflict);
            }
        }
        let token = (!commit.is_empty()).then(new_token);
        let was_at_base = match token {
            Some(token) => self.write(&commit, base_token, token)?,
            None => self.is_at(commit.base, base_token)?,
        };
        if !was_at_base && !commit.inserts.is_empty() {
            return Err(postgres_error("the log was written without the writers' lock"));
        }
        self.release_lock()?;
        if !was_at_base {
            self.writers_lock = WritersLock::Due;
            return Ok(CommitOutcome::Conflict);
        }
        if let Some(token) = token {
            seen.latest = Some(CommitMark { version: commit.version, token });
        }
        Ok(CommitOutcome::Durable)
    }

    fn is_at(&self, version: Version, token: Option<i64>) -> Result<bool, AdapterError> {
        let head = self.connection.head()?;
        Ok(head.version == version && token.is_none_or(|token| token == head.token))
    }

    /// Says whether every insert was accepted. If not, none of them remains.
    fn insert_all(&self, commit: &mut Commit, inserts: &Statements) -> Result<bool, AdapterError> {
        // A deferred constraint would fail the whole commit, and not say for whom. So would a table
        // that stays locked.
        let limit_ms = self.connection.timeout.as_millis() / 4;
        self.connection.run(&format!(
            "SAVEPOINT inserts; SET CONSTRAINTS ALL IMMEDIATE; {USERS_PATH}; \
             SET LOCAL statement_timeout = {limit_ms}"
        ))?;
        for position in 0..commit.inserts.len() {
            let returned = self.connection.insert(inserts, &commit.inserts[position])?;
            if !commit.answer_insert(position, returned) {
                return self.connection.run("ROLLBACK TO inserts; RELEASE inserts").map(|()| false);
            }
        }
        self.connection.run("SET LOCAL statement_timeout TO DEFAULT").map(|()| true)
    }

    fn write(
        &mut self,
        commit: &Commit,
        base_token: Option<i64>,
        token: i64,
    ) -> Result<bool, AdapterError> {
        let Encoded { states, entries, log, bulk } = &codec::encode(commit);
        if !bulk.is_empty() {
            // Its transaction makes one commit of the statements.
            self.take_lock()?;
        }
        let [base_sequence, base_revision, sequence, revision] = [
            commit.base.sequence,
            commit.base.revision,
            commit.version.sequence,
            commit.version.revision,
        ]
        .map(|number| number as i64);
        let (names, revisions): (Vec<_>, Vec<_>) =
            states.iter().map(|(name, it)| (name, it.revision as i64)).unzip();
        let cleared: Vec<_> =
            states.iter().filter(|(_, change)| change.replace).map(|(name, _)| name).collect();
        let rows = states
            .iter()
            .flat_map(|(name, it)| it.rows.iter().map(move |(id, value)| (name, id, value)));
        let (row_states, row_ids, row_values): (Vec<&String>, Vec<&i64>, Vec<&Option<String>>) =
            rows.collect();
        let (entry_keys, entry_values): (Vec<_>, Vec<_>) = entries.iter().unzip();
        let lock_limit_ms = self.connection.lock_limit_ms().to_string();
        let parameters: &Parameters = &[
            (&base_sequence, Type::INT8),
            (&base_revision, Type::INT8),
            (&base_token, Type::INT8),
            (&sequence, Type::INT8),
            (&revision, Type::INT8),
            (&token, Type::INT8),
            (log, Type::TEXT),
            (&names, Type::TEXT_ARRAY),
            (&revisions, Type::INT8_ARRAY),
            (&cleared, Type::TEXT_ARRAY),
            (&row_states, Type::TEXT_ARRAY),
            (&row_ids, Type::INT8_ARRAY),
            (&row_values, Type::TEXT_ARRAY),
            (&entry_keys, Type::TEXT_ARRAY),
            (&entry_values, Type::TEXT_ARRAY),
            (&LOG_COMMITS, Type::INT8),
            (&LOG_BYTES, Type::INT8),
            (&lock_limit_ms, Type::TEXT),
        ];
        let call = format!(
            "SELECT {}.write_commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, \
             $15, $16, $17, $18)",
            self.connection.schema
        );
        let written = async {
            match self.connection.call(&call, parameters).await {
                // It runs at the role's isolation level. Above `read committed`, a conflict is this
                // error.
                Err(error) if error.code() == Some(&SqlState::T_R_SERIALIZATION_FAILURE) => {
                    Ok(false)
                }
                answer => answer?.map_or(Ok(false), |row| row.try_get(0)),
            }
        };
        // A big commit, such as an import, gets a second more for each megabyte or 5,000 rows.
        let micros = row_values
            .iter()
            .chain(&entry_values)
            .map(|it| 200 + it.as_ref().map_or(0, String::len) as u64);
        let of_bulk = bulk.iter().map(|write| 200 * write.rows.len() as u64);
        let extra = Duration::from_micros(micros.chain(of_bulk).sum());
        let was_at_base = self.connection.wait_longer(extra, written)?;
        if was_at_base {
            bulk.iter().try_for_each(|write| self.insert_rows(write))?;
        }
        Ok(was_at_base)
    }

    fn insert_rows(&self, write: &StateWrite) -> Result<(), AdapterError> {
        let (schema, (name, parts)) = (&self.connection.schema, codec::bulk_rows(write));
        let insert = format!(
            "INSERT INTO {schema}.rows SELECT $1, pg_catalog.unnest($2), pg_catalog.unnest($3)"
        );
        for part in parts {
            let (ids, values): (Vec<_>, Vec<_>) = part.into_iter().unzip();
            let extra = Duration::from_micros(values.iter().map(|it| it.len() as u64).sum());
            let parameters: &Parameters =
                &[(&name, Type::TEXT), (&ids, Type::INT8_ARRAY), (&values, Type::TEXT_ARRAY)];
            self.connection.wait_longer(extra, self.connection.call(&insert, parameters))?;
        }
        Ok(())
    }

    pub(super) fn changes_since(
        &mut self,
        since: Version,
        seen: &mut Seen,
    ) -> Result<Option<Vec<Commit>>, AdapterError> {
        if self.writers_lock == WritersLock::Due {
            self.take_lock()?;
        }
        let logged = self.logged_since(since, seen)?;
        // An instance that a migration bars has no commit to follow, and must not keep the turn to
        // write from that migration.
        let is_of_schema =
            |it: &Commit| it.entries.iter().any(|(key, _)| key.table == Table::Schema);
        if logged.as_ref().is_none_or(|(commits, _)| commits.iter().any(is_of_schema)) {
            self.release_lock()?;
        }
        let Some((commits, head)) = logged else { return Ok(None) };
        seen.latest = Some(head);
        Ok(Some(commits))
    }

    pub(super) fn changes_after_revision(
        &self,
        revision: u64,
        seen: &Seen,
    ) -> Result<Option<Vec<Commit>>, AdapterError> {
        let schema = &self.connection.schema;
        let last = format!(
            "SELECT sequence, revision FROM {schema}.log WHERE revision <= $1 ORDER BY 1 DESC \
             LIMIT 1"
        );
        let Some(row) = self.connection.row(&last, &[(&(revision as i64), Type::INT8)])? else {
            return Ok(None);
        };
        Ok(self.logged_since(version(&row)?, seen)?.map(|(commits, _)| commits))
    }

    /// The commits after `since`, and the store's last. The log must hold `since`, and the latest
    /// commit that was seen.
    fn logged_since(
        &self,
        since: Version,
        seen: &Seen,
    ) -> Result<Option<(Vec<Commit>, CommitMark)>, AdapterError> {
        let first = seen
            .latest
            .map_or(since.sequence, |latest| latest.version.sequence.min(since.sequence));
        let query = format!("SELECT * FROM {}.read_log($1, $2)", self.connection.schema);
        let parameters: &Parameters =
            &[(&(first as i64), Type::INT8), (&(since.sequence as i64), Type::INT8)];
        let (mut is_whole, mut has_seen) = (false, seen.latest.is_none());
        let (mut commits, mut head) = (Vec::new(), None);
        self.connection.for_each(&query, parameters, |row| {
            let mark = CommitMark::of(row)?;
            head = Some(mark);
            has_seen |= head == seen.latest;
            match column::<Option<&str>>(row, 3)? {
                Some(changes) if is_whole => commits.push(codec::decode_commit(changes)?),
                _ => is_whole = mark.version == since,
            }
            Ok(())
        })?;
        Ok(head.filter(|_| is_whole && has_seen).map(|head| (commits, head)))
    }
}
