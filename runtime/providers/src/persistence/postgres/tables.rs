//! The statements of the PostgreSQL store.

use std::pin::pin;
use std::time::Duration;

use axiom_runtime::Program;
use axiom_runtime::adapter::{Commit, CommitOutcome, Failure, Stored, Version};
use futures::{StreamExt, TryStreamExt};
use tokio_postgres::types::{FromSql, ToSql};
use tokio_postgres::{Row, Statement};

use super::connection::{Connection, describe, failure};
use super::inserts::{Statements, USERS_PATH};
use crate::persistence::codec::{self, Encoded, LOG_BYTES, LOG_COMMITS};

/// After a failure its transaction may be open or aborted, so it must be dropped.
pub(super) struct Tables {
    connection: Connection,
    schema: String,
    head: Statement,
    since: Statement,
    write: Statement,
    turn: Turn,
}

/// The loser of a conflict catches up and commits under the writers' lock, or a busy instance would win every race.
#[derive(PartialEq)]
enum Turn {
    Unneeded,
    Due,
    Held,
}

fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T, Failure> {
    row.try_get(index).map_err(|error| failure(describe(&error)))
}

fn version(row: &Row) -> Result<Version, Failure> {
    Ok(Version { sequence: column::<i64>(row, 0)? as u64, revision: column::<i64>(row, 1)? as u64 })
}

impl Tables {
    pub(super) fn new(connection: Connection, schema: &str) -> Result<Self, Failure> {
        connection.check_format(schema)?;
        let prepare = |statement| connection.wait(connection.client.prepare(statement));
        let head = prepare("SELECT sequence, revision FROM log ORDER BY sequence DESC LIMIT 1")?;
        let since = prepare(
            "SELECT sequence, revision, CASE WHEN sequence > $1 THEN changes END
            FROM log WHERE sequence >= $1 ORDER BY sequence",
        )?;
        let write = prepare("SELECT write_commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)")?;
        Ok(Self { connection, schema: schema.into(), head, since, write, turn: Turn::Unneeded })
    }

    pub(super) fn is_closed(&self) -> bool {
        self.connection.client.is_closed()
    }

    pub(super) fn holds_turn(&self) -> bool {
        self.turn == Turn::Held
    }

    /// Whether it has lost a conflict, and not yet had its turn.
    pub(super) fn is_contending(&self) -> bool {
        self.turn != Turn::Unneeded
    }

    pub(super) fn end_turn(&mut self) -> Result<(), Failure> {
        if std::mem::replace(&mut self.turn, Turn::Unneeded) == Turn::Held {
            self.connection.run("COMMIT")?;
        }
        Ok(())
    }

    fn head(&self) -> Result<Version, Failure> {
        version(&self.connection.wait(self.connection.client.query_one(&self.head, &[]))?)
    }

    /// The time limit is on each wait for more rows, so a big store can be read.
    fn for_each(
        &self,
        query: &Statement,
        parameters: &[i64],
        mut visit: impl FnMut(&Row) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let rows = self.connection.wait(self.connection.client.query_raw(query, parameters))?;
        let mut chunks = pin!(rows.ready_chunks(1024).map(|chunk| chunk.into_iter().collect::<Result<Vec<_>, _>>()));
        while let Some(chunk) = self.connection.wait(chunks.try_next())? {
            chunk.iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }

    pub(super) fn load(&mut self) -> Result<Stored, Failure> {
        self.end_turn()?;
        let prepare = |statement| self.connection.wait(self.connection.client.prepare(statement));
        self.connection.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL tcp_user_timeout = 0")?;
        codec::decode_stored(self.head()?, |loader| {
            self.for_each(&prepare("SELECT name, revision FROM states")?, &[], |row| {
                loader.state(column(row, 0)?, column::<i64>(row, 1)? as u64)
            })?;
            self.for_each(&prepare("SELECT state, id, value FROM rows")?, &[], |row| {
                loader.row(column(row, 0)?, column(row, 1)?, column(row, 2)?)
            })?;
            self.for_each(&prepare("SELECT key, entry FROM entries")?, &[], |row| {
                loader.entry(column(row, 0)?, column(row, 1)?)
            })?;
            self.connection.run("COMMIT")
        })
    }

    pub(super) fn plan_inserts(&self, program: &Program) -> Result<Statements, Failure> {
        self.connection.plan_inserts(program, &self.schema)
    }

    /// Takes one round trip, unless it has inserts or ends a turn.
    pub(super) fn commit(&mut self, mut commit: Commit, inserts: &Statements) -> Result<CommitOutcome, Failure> {
        if !commit.inserts.is_empty() {
            self.take_turn()?;
            // The turn stays, so the authority decides again on what it has just been told.
            if self.head()? != commit.base || !self.insert_all(&mut commit, inserts)? {
                return Ok(CommitOutcome::Conflict);
            }
        }
        let was_at_base = if commit.is_empty() { self.head()? == commit.base } else { self.write(&commit)? };
        if !was_at_base && !commit.inserts.is_empty() {
            return Err(failure("the log was written without the writers' lock"));
        }
        self.end_turn()?;
        if was_at_base {
            return Ok(CommitOutcome::Durable);
        }
        self.turn = Turn::Due;
        Ok(CommitOutcome::Conflict)
    }

    fn take_turn(&mut self) -> Result<(), Failure> {
        if self.turn != Turn::Held {
            self.connection.run("BEGIN; LOCK TABLE axiom_format IN EXCLUSIVE MODE")?;
            self.turn = Turn::Held;
        }
        Ok(())
    }

    /// Says whether every insert was accepted. If not, none of them remains.
    fn insert_all(&self, commit: &mut Commit, inserts: &Statements) -> Result<bool, Failure> {
        // A deferred constraint would fail the whole commit, and not say for whom. So would a table that stays locked.
        let limit_ms = self.connection.timeout.as_millis() / 4;
        self.connection.run(&format!(
            "SAVEPOINT inserts; SET CONSTRAINTS ALL IMMEDIATE; {USERS_PATH}; SET LOCAL statement_timeout = {limit_ms}"
        ))?;
        for position in 0..commit.inserts.len() {
            let returned = self.connection.insert(inserts, &commit.inserts[position])?;
            if !commit.answer_insert(position, returned) {
                return self.connection.run("ROLLBACK TO inserts; RELEASE inserts").map(|()| false);
            }
        }
        let restore = format!(r#"SET LOCAL search_path = "{}"; SET LOCAL statement_timeout TO DEFAULT"#, self.schema);
        self.connection.run(&restore).map(|()| true)
    }

    fn write(&self, commit: &Commit) -> Result<bool, Failure> {
        let Encoded { states, entries, log } = &codec::encode(commit);
        let [base_sequence, base_revision, sequence, revision] =
            [commit.base.sequence, commit.base.revision, commit.version.sequence, commit.version.revision]
                .map(|number| number as i64);
        let (names, revisions): (Vec<_>, Vec<_>) = states.iter().map(|(name, it)| (name, it.revision as i64)).unzip();
        let cleared: Vec<_> = states.iter().filter(|(_, change)| change.replace).map(|(name, _)| name).collect();
        let rows = states.iter().flat_map(|(name, it)| it.rows.iter().map(move |(id, value)| (name, id, value)));
        let (row_states, row_ids, row_values): (Vec<&String>, Vec<&i64>, Vec<&Option<String>>) = rows.collect();
        let (entry_keys, entry_values): (Vec<_>, Vec<_>) = entries.iter().unzip();
        #[rustfmt::skip]
        let parameters: [&(dyn ToSql + Sync); _] = [
            &base_sequence, &base_revision, &sequence, &revision, log, &names, &revisions, &cleared,
            &row_states, &row_ids, &row_values, &entry_keys, &entry_values, &LOG_COMMITS, &LOG_BYTES,
        ];
        // A big commit, such as an import, gets a second more for each megabyte or 5,000 rows.
        let micros = row_values.iter().chain(&entry_values).map(|it| 200 + it.as_ref().map_or(0, String::len) as u64);
        let written = self.connection.client.query_one_scalar(&self.write, &parameters);
        self.connection.wait_longer(Duration::from_micros(micros.sum()), written)
    }

    pub(super) fn changes_since(&mut self, since: Version) -> Result<Option<Vec<Commit>>, Failure> {
        if self.turn == Turn::Due {
            self.take_turn()?;
        }
        self.logged_since(since)
    }

    pub(super) fn changes_after_revision(&mut self, revision: u64) -> Result<Option<Vec<Commit>>, Failure> {
        let last = "SELECT sequence, revision FROM log WHERE revision <= $1 ORDER BY sequence DESC LIMIT 1";
        let found = self.connection.wait(self.connection.client.query_opt(last, &[&(revision as i64)]))?;
        found.map_or(Ok(None), |row| self.logged_since(version(&row)?))
    }

    fn logged_since(&self, since: Version) -> Result<Option<Vec<Commit>>, Failure> {
        // The first row is `since` itself, if the log reaches it.
        let (mut is_whole, mut commits) = (None, Vec::new());
        self.for_each(&self.since, &[since.sequence as i64], |row| {
            match (is_whole, column::<Option<&str>>(row, 2)?) {
                (None, _) => is_whole = Some(version(row)? == since),
                (Some(true), Some(changes)) => commits.push(codec::decode_commit(changes)?),
                _ => is_whole = Some(false),
            }
            Ok(())
        })?;
        Ok((is_whole == Some(true)).then_some(commits))
    }
}
