mod connecting;
mod formats;
mod pooler;
mod restores;

use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use axiom_providers::{Context, PersistenceConfig, SetupError, wait};
use axiom_runtime::StateWrite;
use axiom_runtime::adapter::{CommitOutcome, Persistence, Stored, Version};
use axiom_schema::Id;
use axiom_test_services::Postgres;
use serde_json::{Value, json};

use super::contract::{self, apply, commit, contents, lease, row};

const EMPTY: Version = Version { revision: 0, sequence: 0 };

fn configure(url: &str, mut settings: Value) -> (PersistenceConfig, Context) {
    (settings["provider"], settings["url"]) = (json!("postgres"), json!({"env": "DATABASE_URL"}));
    let tokio = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let mut context = Context::new(tokio.handle().clone(), "unused".into());
    context.variables.insert("DATABASE_URL".into(), url.into());
    (serde_json::from_value(settings).unwrap(), context)
}

fn open_with(url: &str, settings: Value) -> Result<Arc<dyn Persistence>, SetupError> {
    let (config, context) = configure(url, settings);
    config.open(&context)
}

fn open(database: &Postgres, schema: &str) -> Arc<dyn Persistence> {
    open_with(&database.url(), json!({"schema": schema, "timeoutMs": 120_000})).unwrap()
}

/// As an export reads it.
fn read(url: &str, settings: Value) -> Result<Stored, SetupError> {
    let (config, context) = configure(url, settings);
    config.read(&context)
}

#[track_caller]
fn assert_refused(url: &str, settings: Value, cause: &str) {
    let refusal = open_with(url, settings).err().expect("it was opened").0;
    assert!(
        refusal.contains(cause)
            && refusal.contains("$DATABASE_URL")
            && !refusal.contains("hunter2"),
        "{refusal}"
    );
}

fn write(store: &dyn Persistence, base: Version) -> Version {
    apply(store, commit(base, vec![row("a", 0, base.sequence as f64)], vec![]))
}

fn until(database: &Postgres, condition: &str) {
    let holds = |_| {
        database.sql(&format!("SELECT {condition}")) == "t"
            || (thread::sleep(Duration::from_millis(20)), false).1
    };
    assert!((0..3000).any(holds), "never true: {condition}");
}

/// The names of its schemas begin with `prefix`.
fn check_contract(database: &Postgres, url: &str, prefix: &str) {
    contract::check(&|name| {
        let schema = format!("{prefix}{name}");
        let store = open_with(url, json!({"schema": schema, "timeoutMs": 120_000})).unwrap();
        // Young commits are spared.
        database.sql(&format!(
            r#"ALTER TABLE "{schema}".log ALTER kept_until SET DEFAULT '-infinity'"#
        ));
        database.sql(&format!(r#"UPDATE "{schema}".log SET kept_until = DEFAULT"#));
        store
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_keeps_the_contract() {
    let database = Postgres::start();
    check_contract(&database, &database.url(), "");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn instances_that_start_together_lose_no_update_and_none_is_left_behind() {
    let (database, start) = (Postgres::start(), Barrier::new(6));
    // The store must not depend on these.
    database.sql("ALTER ROLE axiom SET default_transaction_isolation = serializable");
    let count_to_200 = |id: i64| {
        start.wait();
        let (store, mut version, mut conflicts) = (open(&database, "axiom"), EMPTY, 0);
        start.wait();
        for count in 1..=200 {
            let next = |base| commit(base, vec![row("counts", id, f64::from(count))], vec![]);
            while wait(|done| store.commit(next(version), done)).unwrap() == CommitOutcome::Conflict
            {
                let commits = wait(|done| store.changes_since(version, done)).unwrap().unwrap();
                (version, conflicts) = (commits.last().unwrap().version, conflicts + 1);
            }
            version = next(version).version;
        }
        conflicts
    };
    let conflicts = thread::scope(|scope| {
        [0, 1, 2, 3, 4, 5]
            .map(|id| scope.spawn(move || count_to_200(id)))
            .map(|it| it.join().unwrap())
    });
    // A commit loses once at most, unless its thread is paused for the whole of its turn.
    assert!(
        conflicts.iter().all(|count| *count <= 220) && conflicts.iter().any(|count| *count > 0),
        "{conflicts:?}"
    );
    assert_eq!(database.sql("SELECT count(*) FROM axiom.rows WHERE value = '200'"), "6");
    let all = wait(|done| open(&database, "axiom").changes_since(EMPTY, done)).unwrap();
    assert_eq!(all.map(|commits| commits.len()), Some(1200));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_turn_that_is_not_used_is_given_up() {
    let database = Postgres::start();
    let (winner, loser) = (&*open(&database, "axiom"), &*open(&database, "axiom"));
    let first = write(winner, EMPTY);
    assert_eq!(
        wait(|done| loser.commit(commit(EMPTY, vec![], vec![]), done)),
        Ok(CommitOutcome::Conflict)
    );
    wait(|done| loser.changes_since(EMPTY, done)).unwrap();
    write(loser, write(winner, first));
    assert!(!database.log().contains("idle-in-transaction"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn it_fails_while_the_database_is_down_and_then_reconnects() {
    let mut database = Postgres::start();
    database.sql("ALTER ROLE axiom SET synchronous_commit = off");
    let store = &*open(&database, "axiom");
    let version = (0..20).fold(EMPTY, |base, _| write(store, base));
    database.crash();
    assert_eq!(wait(|done| store.load(done)).unwrap_err().code, "POSTGRES_FAILED");
    database.restart();
    let version = write(store, version);
    database.restart();
    write(store, version);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_that_fails_or_hangs_halfway_leaves_nothing() {
    let database = Postgres::start();
    let patient = &*open(&database, "axiom");
    let hasty = &*open_with(&database.url(), json!({"timeoutMs": 3000})).unwrap();
    let both = commit(EMPTY, vec![row("a", 7, "secret")], vec![lease("k", Some("secret"))]);
    database.sql("ALTER TABLE axiom.entries ADD CONSTRAINT no_room CHECK (false)");
    let message = wait(|done| patient.commit(both.clone(), done)).unwrap_err().message;
    assert!(message.contains("no_room") && !message.contains("secret"), "{message}");
    database
        .sql("ALTER TABLE axiom.entries DROP CONSTRAINT no_room, ADD CONSTRAINT slow CHECK (pg_sleep(600) IS NULL)");
    assert!(
        wait(|done| hasty.commit(both.clone(), done))
            .unwrap_err()
            .message
            .contains("did not answer within")
    );
    until(
        &database,
        "count(pg_terminate_backend(pid)) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
    );
    database.sql("ALTER TABLE axiom.entries DROP CONSTRAINT slow");
    assert_eq!(contents(patient), (EMPTY, vec![]));
    apply(patient, both);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_reads_a_few_rows_however_the_store_has_grown() {
    let database = Postgres::start();
    let store = open(&database, "axiom");
    let remove = |base| {
        let removal = StateWrite {
            rows: vec![(axiom_runtime::RowId(base as i64), None)],
            ..row("big", 0, true)
        };
        (vec![removal, row("big", 99, true)], vec![lease("k", None)])
    };
    let change = |base: Version, _| {
        let (writes, entries) = remove(base.sequence);
        apply(&*store, commit(base, writes, entries))
    };
    database.sql("ANALYZE");
    let version = (0..10).fold(EMPTY, change);
    let rows: Vec<_> = (0..20_000).map(|row| format!("row {row}").into()).collect();
    let version = apply(
        &*store,
        commit(version, vec![StateWrite::whole(Id::new("big"), &rows.into())], vec![]),
    );
    (0..10).fold(version, change);
    drop(store);
    until(
        &database,
        "n_tup_ins >= 20000 AND n_tup_del > 10 FROM pg_stat_user_tables WHERE relname = 'rows'",
    );
    let read = database.sql("SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables");
    assert!(read.parse::<u32>().unwrap() < 1000, "{read} rows");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lone_commit_or_read_is_one_statement() {
    let database = Postgres::start();
    database.sql("ALTER ROLE axiom SET log_statement = 'all'");
    let store = &*open(&database, "axiom");
    let statements = || database.log().matches(" LOG:  ").count();
    let before = statements();
    let version = (0..5).fold(EMPTY, |base, _| write(store, base));
    apply(store, commit(version, vec![], vec![]));
    assert_eq!(statements() - before, 6, "{}", database.log());
    let is_prepared = |line: &str| line.contains("write_commit(") && line.contains("execute s");
    assert_eq!(
        database.log().lines().filter(|line| is_prepared(line)).count(),
        5,
        "{}",
        database.log()
    );
}
